import pytest


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    """Tests run side by side, and torch's threads would spin waiting for each other."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield
