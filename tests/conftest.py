import pytest

from tests.support import SHARED


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"the real data sets are not at {SHARED}; SEQFLOCK_SHARED names their folder")
    return SHARED


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write
