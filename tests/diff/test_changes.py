import numpy as np
import pytest

from tests import builders
from tests.simulated_runs import change, judged, ones, rule, run
from trigpoint.core.measurement import Measurement
from trigpoint.core.record import Pins
from trigpoint.core.sketch import Sketch
from trigpoint.gate.power import power_of_baseline


def codes(diff):
    return [remark.code for remark in diff.remarks]


@pytest.mark.parametrize(("ids", "named"), [(True, "worse"), (False, "noise")])
def test_pairing_sees_what_an_unpaired_test_cannot_and_the_diff_says_which_it_used(ids, named):
    diff = judged(run({"a": ones(770, 1000)}, ids=ids, revision="v2"), run({"a": ones(800, 1000)}, ids=ids)).diff
    found = change(diff, "tpr", "a")
    assert (found.change, found.paired, found.delta) == (named, ids, pytest.approx(-0.03))
    assert ("unpaired" in codes(diff)) != ids


def test_a_figure_with_no_interval_is_untested_and_never_noise():
    old, new = (builders.record(Measurement(check="c", metric="bleu", value=value)) for value in (30, 2))
    assert change(judged(new, old).diff, "bleu").change == "untested"


def test_the_model_is_not_blamed_when_the_instrument_moved():
    old = run({"a": ones(800, 1000)}, check={"pins": Pins(instrument={"judge": "one"})})
    diff = judged(run({"a": ones(500, 1000)}, check={"pins": Pins(instrument={"judge": "two"})}), old).diff
    assert (diff.changed, codes(diff)) == (("settings",), ["incomparable"])
    assert [(pin.pin, pin.old, pin.new) for pin in diff.pins] == [("judge", "one", "two")]
    assert {each.change for each in diff.metrics} == {"incomparable"}


@pytest.mark.parametrize(
    ("hits", "revision", "code"), [(700, "v1", "same-revision-other-outputs"), (800, "v2", "new-revision-same-outputs")]
)
def test_a_swapped_model_and_a_stale_file_are_called_out(hits, revision, code):
    assert codes(judged(run({"a": ones(hits, 1000)}, revision=revision), run({"a": ones(800, 1000)})).diff) == [code]


@pytest.mark.parametrize(("coincidence", "code"), [(1, "new-items"), (0, "same-revision-other-outputs")])
def test_rolling_samples_with_the_same_quotas_are_not_the_same_rows(coincidence, code):
    sketch = Sketch(method="table-sketch/1", rows=200, coincidence=coincidence)
    rolling = {"rolling": True, "sketch": sketch}
    old = run({"a": ones(160, 200)}, ids=False, check=rolling)
    new = run({"a": ones(152, 200)}, ids=False, check=rolling)
    found = judged(new, old)
    assert code in codes(found.diff)
    assert found.diff.changed == (("data",) if coincidence else ("model",))


def test_a_change_on_rolling_data_is_split_into_mix_and_within():
    """Kitagawa by hand: shares go from 3:1 to 1:3, group a stays at 0.8 and group b falls from 0.4 to 0.3."""
    old = run({"a": ones(240, 300), "b": ones(40, 100)}, check={"rolling": True})
    new = run({"a": ones(80, 100), "b": ones(90, 300)}, check={"rolling": True}, window="next")
    split = next(each for each in judged(new, old).diff.mix if each.metric == "tpr")
    assert (split.within, split.mix) == pytest.approx((0.5 * -0.1, -0.5 * 0.8 + 0.5 * 0.35))


@pytest.mark.slow
@pytest.mark.parametrize("paired", [True, False])
def test_the_power_estimate_tells_what_the_gate_then_does(paired):
    n, draw, policy = 1500, np.random.default_rng(0), [rule(max_regression=0.02)]
    before = ones(1050, n)
    check = {"artifacts": {"outcomes": {"sha256": "0" * 64, "size": 1}}} if paired else {"rolling": True}
    (prospect,) = power_of_baseline(run({"a": before}, check=check, policy=policy)[0])[0].prospects

    def gate(drop):
        old = before if paired else draw.random(n) < 0.7
        chance = np.where(old, 1 - (0.01 + drop) / 0.7, 0.01 / 0.3) if paired else 0.7 - drop
        sides = ((draw.random(n) < chance, "v2"), (old, "v1"))
        runs = [
            run({"a": bits}, ids=paired, check=check, rows="" if paired else name, policy=policy, revision=name)
            for bits, name in sides
        ]
        return judged(*runs).gate

    assert np.mean([gate(prospect.detectable).decision != "pass" for _ in range(150)]) == pytest.approx(0.8, abs=0.1)
    assert np.mean([gate(0).undecided for _ in range(150)]) == pytest.approx(prospect.undecided, abs=0.1)


def test_the_power_estimate_says_that_a_small_group_can_never_pass():
    check = {"artifacts": {"outcomes": {"sha256": "0" * 64, "size": 1}}}
    record, _ = run(
        {"a": ones(800, 1000), "b": ones(16, 20)}, check=check, policy=[rule(by=["g"], max_regression=0.03)]
    )
    assert [each.decidable for each in power_of_baseline(record)[0].prospects] == [True, False]
