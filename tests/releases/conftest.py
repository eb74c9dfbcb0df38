import pytest

from tests.releases.team import team_in


@pytest.fixture
def team(registry, tmp_path, trigpoint, clock, monkeypatch):
    with team_in(tmp_path, trigpoint, clock, monkeypatch) as found:
        yield found
