import pytest

from tests.releases.team import team_in


@pytest.fixture
def kind():
    """Each of these tests makes several real runs, so only those marked `on_both` are repeated on a bucket."""
    return "folder"


@pytest.fixture
def team(registry, tmp_path, trigpoint, clock, monkeypatch):
    with team_in(tmp_path, trigpoint, clock, monkeypatch) as found:
        yield found
