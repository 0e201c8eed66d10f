"""What an earlier release saved opens whole, and goes on as it would have."""

import json
import lzma

import msgspec
import numpy as np
import pytest

from seqflock import ProcessClustering, SeqClu
from tests.stored.buckets import JOBS, resumed, stopped_job
from tests.stored.reading import FORMATS, as_stored
from tests.support import final_results


@pytest.mark.parametrize("folder", FORMATS, ids=lambda path: path.name)
@pytest.mark.parametrize("kind", [SeqClu, ProcessClustering])
def test_a_saved_model_opens(kind, folder):
    expected = json.loads((folder / "models.json").read_text())[kind.__name__]
    model = kind.load(folder / f"{kind.__name__}.model").partial_fit(expected["X"])
    np.testing.assert_allclose(model.transform(expected["X"]), expected["transform"], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", JOBS)
def test_stored_buckets_go_on_as_they_would_have(name):
    """Those of each format that has buckets, and those that the present code writes."""
    files = [path for folder in FORMATS for path in folder.glob(f"buckets/{name}.msgpack.xz")]
    for data in [*(lzma.decompress(path.read_bytes()) for path in files), msgspec.msgpack.encode(stopped_job(name))]:
        case = msgspec.msgpack.decode(data)
        expected = final_results(case["after"])
        assert expected
        assert as_stored(final_results(resumed(case)), expected) == expected
