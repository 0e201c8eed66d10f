"""What an earlier release saved opens whole, and goes on as it would have."""

import json

import numpy as np
import pytest

from seqflock import ProcessClustering, SeqClu
from tests.support import ROOT


@pytest.mark.parametrize("folder", sorted((ROOT / "tests" / "stored").glob("format-*")), ids=lambda path: path.name)
@pytest.mark.parametrize("kind", [SeqClu, ProcessClustering])
def test_a_saved_model_opens(kind, folder):
    expected = json.loads((folder / "models.json").read_text())[kind.__name__]
    model = kind.load(folder / f"{kind.__name__}.model").partial_fit(expected["X"])
    np.testing.assert_allclose(model.transform(expected["X"]), expected["transform"], rtol=1e-4, atol=1e-6)
