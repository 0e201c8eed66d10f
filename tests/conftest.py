import pytest

from tests.support import SHARED


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"the real data sets are not at {SHARED}; SEQFLOCK_SHARED names their folder")
    return SHARED
