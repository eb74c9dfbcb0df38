import json

import pytest

from tests.probing import write_plan
from trigpoint.adapters.locks import LOCKFILES


@pytest.mark.slow
def test_tools_are_installed_listed_and_pruned(tmp_path, probe, cli, monkeypatch):
    def state():
        return json.loads(cli("tools", "info", "probe", "--json", expect=0).stdout)[0]["state"]

    def built():
        return sum(path.is_dir() for path in (tmp_path / "cache/environments").iterdir())

    monkeypatch.setenv("TRIGPOINT_CACHE", str(tmp_path / "cache"))
    assert state() == "not installed"
    cli("tools", "install", "probe", expect=0)
    assert state() == "installed"
    write_plan(tmp_path)
    cli("run", "--direct", "--as-baseline", "first", expect=0, env={"UV_OFFLINE": "1"})

    monkeypatch.setenv("PROBE_LOCK_SUFFIX", "# a later release\n")
    cli("tools", "install", "probe", expect=0)
    assert "Nothing to remove" in cli("tools", "prune", expect=0).stdout
    assert built() == 2
    cli("tools", "prune", "--registry", "another", expect=0)
    assert built() == 1


def test_the_listing_gives_each_pin_and_licence(cli):
    row = next(line for line in cli("tools", expect=0).stdout.splitlines() if line.startswith("fairlearn"))
    assert row.split()[2:4] == ["0.15.0", "MIT"]
    assert 'Did you mean "fairlearn"?' in cli("tools", "info", "fairlean", expect=2).stderr


def test_every_lock_can_list_its_packages(trigpoint):
    """A requirement that does not fit a lock is answered with this command."""
    names = [source.stem for source in LOCKFILES.glob("*.in")]
    assert "mitigation" in names
    for name in names:
        assert f"Lock {name}: " in trigpoint("tools", "info", name, "--packages").out


@pytest.mark.parametrize("arguments", [("--registry", "there", "tools"), ("tools", "--registry", "there")])
def test_pruning_spares_the_baselines_of_the_registry_wherever_it_is_named(trigpoint, monkeypatch, arguments):
    asked = []
    monkeypatch.setattr("trigpoint.services.tools.prune", lambda registry, everything: asked.append(registry) or [])
    trigpoint(*arguments, "prune")
    assert [str(registry) for registry in asked] == ["there"]
