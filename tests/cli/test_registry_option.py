"""Which registry a command reads: its own flag's, the root flag's, TRIGPOINT_REGISTRY's, or ./evidence."""

import os

import pytest


@pytest.mark.parametrize("command", ["history", "key list"])
@pytest.mark.parametrize(
    ("line", "variable", "chosen"),
    [
        ("--registry from-root {} --registry from-own", "from-variable", "from-own"),
        ("--registry from-root {}", "from-variable", "from-root"),
        ("--registry from-root {}", None, "from-root"),
        ("{}", "from-variable", "from-variable"),
        ("{}", None, "evidence"),
    ],
)
def test_the_nearest_setting_wins_and_the_environment_is_unchanged(
    trigpoint, monkeypatch, command, line, variable, chosen
):
    opened = []

    def open_reader(path):
        opened.append(path.name)
        raise SystemExit(0)

    monkeypatch.setattr("trigpoint.registry.opening.open_reader", open_reader)
    if variable:
        monkeypatch.setenv("TRIGPOINT_REGISTRY", variable)
    before = dict(os.environ)
    trigpoint(*line.format(command).split())
    assert opened == [chosen]
    assert dict(os.environ) == before
