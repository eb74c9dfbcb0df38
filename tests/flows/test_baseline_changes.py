"""An admin accepts another baseline while a run is under way."""

import pandas
import pytest

from tests import builders
from tests.lender import month, store
from tests.registry.scenes import made, run
from trigpoint.core.errors import InputError
from trigpoint.flows import window
from trigpoint.flows.steps import store as storing


@pytest.mark.parametrize(
    ("module", "step"), [(window, "pin_inputs"), (window, "measure_checks"), (storing, "_decided")]
)
def test_the_run_is_judged_by_the_new_baseline(registry, lender, trigpoint, monkeypatch, module, step):
    """April is as bad as January, and worse than February."""
    store(lender.folder, pandas.concat([month(1, harm=0.3), month(2), month(4, harm=0.3)]))
    lender.baseline()
    lender.run("--window", "2026-02")
    better = registry.find().id
    original = getattr(module, step)

    def overtaken(*given):
        monkeypatch.setattr(module, step, original)
        registry.accept_baseline(better, "Fairer")
        return original(*given)

    monkeypatch.setattr(module, step, overtaken)
    lender.run("--window", "2026-04", expect=1)
    assert registry.find().diff.baseline == better
    assert "Run it again" not in "".join(trigpoint("gate", expect=1))


@pytest.mark.parametrize("has_baseline", [True, False])
def test_a_record_that_lands_late_clears_nothing(registry, trigpoint, has_baseline):
    """As one does that waited in the spool, or in a result file."""
    old, new = run(registry, revision="v1"), run(registry, revision="v2")
    if has_baseline:
        registry.accept_baseline(old.id, "First")
    late, contents = made(against=old if has_baseline else None, revision="v3")
    registry.start_run(late)
    registry.accept_baseline(new.id, "Better")
    registry.add_record(late, contents)
    assert "has not judged it" in "".join(trigpoint("gate", "--revision", "v3", expect=4))
    assert "has not judged it" in trigpoint("gate", late.id, expect=2).err
    trigpoint("deploy", "v3", expect=4)
    run(registry, against=new, revision="v3")
    trigpoint("gate", "--revision", "v3")


@pytest.mark.parametrize("accepted", ["the same", "another stage's"])
def test_a_baseline_that_leaves_its_checks_alone_holds_nothing_back(registry, trigpoint, accepted):
    old = run(registry, revision="v1", stage="release", checks={"lending": builders.check_record(stage="release")})
    registry.accept_baseline(old.id, "First")
    live = run(registry, revision="v1", stage="monitor", checks={"live": builders.check_record(stage="monitor")})
    late, contents = made(against=old, revision="v2", stage="release")
    registry.start_run(late)
    registry.accept_baseline(old.id if accepted == "the same" else live.id, "Again")
    registry.add_record(late, contents)
    trigpoint("gate", "--revision", "v2")


def test_an_import_that_was_judged_by_the_former_baseline_is_not_logged(registry):
    old, new = run(registry), run(registry)
    registry.accept_baseline(old.id, "First")
    registry.accept_baseline(new.id, "Better")
    with pytest.raises(InputError, match="Import it again"):
        registry.add_record(*made(against=old), imported=True, released=True)
    assert registry.add_record(*made(against=new), imported=True, released=True)
