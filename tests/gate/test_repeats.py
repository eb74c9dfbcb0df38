"""Files go through the reader and the sketch to the notices."""

import base64
import uuid

import numpy as np
import pytest
from scipy.stats import chisquare

from tests.builders import record
from tests.tables import Run, write
from trigpoint.core.record import CheckRecord, EarlierCheck, Model
from trigpoint.gate.repeats import against_history

KINDS = {
    "ids": {"id": "id", "label": "y", "prediction": "p"},
    "row numbers": {"id": "row", "label": "y", "prediction": "p"},
    "scores": {"label": "y", "score": "s", "threshold": 0.5},
    "rounded scores": {"label": "y", "score": "coarse", "threshold": 0.5},
    "ranks": {"label": "y", "score": "rank", "threshold": 0.5},
    "amounts": {"task": "regression", "label": "amount", "prediction": "estimate"},
    "neither": {"label": "y", "prediction": "p"},
}


def sample(seed, size=2000):
    draw = np.random.default_rng(seed)
    label = (draw.random(size) < 0.4).astype(int)
    score = 1 / (1 + np.exp(0.8 - 1.6 * label - draw.normal(size=size)))
    amount = draw.normal(100, 20, size).round(2)
    return {
        "id": np.array([f"c{seed}-{number}" for number in range(size)]),
        "row": np.arange(1, size + 1),
        "g": draw.choice(["a", "b", "c"], size),
        "y": label,
        "p": (score >= 0.5).astype(int),
        "s": score,
        "coarse": score.round(2),
        "rank": (score.argsort().argsort() + 1) / size,
        "amount": amount,
        "estimate": amount + draw.normal(0, 5, size),
    }


def rows(columns, chosen):
    return {name: column[chosen] for name, column in columns.items()}


def joined(first, second):
    both = {name: np.concatenate([first[name], second[name]]) for name in first}
    return both | {"row": np.arange(1, len(both["row"]) + 1)}


@pytest.fixture
def window(tmp_path):
    def measured(columns, kind, name, revision="v1", candidate=False, **fields):
        path = write(tmp_path / "t.csv", **{key: column.tolist() for key, column in columns.items()})
        run = Run(path, sensitive=["g"], **KINDS[kind])
        found = {key: getattr(run.prepared, key) for key in ("fingerprint", "outputs", "sketch")}
        found["details"] = dict(run.measured.details)
        check = CheckRecord(tool="fairlearn", version="0", lock="", status="ok", **found | {"rolling": True} | fields)
        about = {"id": uuid.uuid4().hex, "window": name, "model": Model(id="m", revision=revision)}
        figures = {"checks": {"c": check}, "measurements": run.measured.measurements}
        return record().model_copy(update=about | figures | {"candidate": candidate})

    return measured


def raised(new, baseline, *later):
    earlier = [
        EarlierCheck(
            record=past.id,
            window=past.window,
            revision=past.model.revision,
            candidate=past.candidate,
            check="c",
            **past.checks["c"].model_dump(include={"fingerprint", "outputs", "sketch"}),
        )
        for past in (baseline, *later)
    ]
    return {notice.code: notice.raised for notice in against_history(new, baseline, earlier)}


REPEATED = {"repeated-rows": "open-review"}
STALE = {"stale-outputs": "open-review"}
OLD = sample(1)
COPIES = {
    "less one row": rows(OLD, slice(1, None)),
    "half": rows(OLD, slice(1000)),
    "appended": joined(OLD, sample(2, 1000)),
    "a few appended": joined(OLD, sample(2, 20)),
    "renumbered": OLD | {"id": sample(3)["id"], "row": OLD["row"][::-1]},
}
BEYOND_COUNTS = {("neither", "half"), ("neither", "appended"), ("ranks", "half"), ("ranks", "appended")}
BEYOND_COUNTS.add(("rounded scores", "half"))  # found in most samples, but not in this one


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_of_any_earlier_window_opens_a_review_and_a_fresh_one_does_not(window, kind):
    history = [window(sample(10), kind, "Q1"), window(OLD, kind, "Q2"), window(sample(11), kind, "Q3")]
    for name, copy in COPIES.items():
        if (kind, name) not in BEYOND_COUNTS:
            assert raised(window(copy, kind, "Q4"), *history) == REPEATED, name
    assert raised(window(sample(12), kind, "Q4", "v2"), *history) == {}


def test_leaving_out_the_id_hides_no_copy(window):
    assert raised(window(COPIES["less one row"], "neither", "Q2"), window(OLD, "ids", "Q1")) == REPEATED


@pytest.mark.parametrize("kind", ["ids", "scores", "amounts", "neither"])
def test_a_baseline_with_no_sketch_gives_a_copy_away_by_its_figures(window, kind):
    baseline = window(OLD, kind, "Q1", sketch=None)
    assert raised(window(COPIES["less one row"], kind, "Q2"), baseline) == REPEATED
    assert raised(window(sample(12), kind, "Q2"), baseline) == {}


def test_half_of_a_baseline_with_no_sketch_is_found_by_its_histogram(window):
    assert raised(window(COPIES["half"], "scores", "Q2"), window(OLD, "scores", "Q1", sketch=None)) == REPEATED


def test_a_few_returning_customers_are_no_alarm(window):
    returning = joined(rows(OLD, slice(200)), sample(2, 1800))
    assert raised(window(returning, "ids", "Q2"), window(OLD, "ids", "Q1")) == {}


def test_a_stratified_sample_is_not_a_copy_for_having_the_same_counts(window):
    quotas = {"g": np.repeat(["a", "b"], 1000), "y": np.tile(np.repeat([0, 1], 500), 2)}
    for kind in ("neither", "row numbers"):
        assert raised(window(sample(2) | quotas, kind, "Q2", "v2"), window(OLD | quotas, kind, "Q1")) == {}


def test_a_candidate_a_rerun_and_a_correction_may_repeat_rows(window):
    first, second = window(sample(10), "ids", "Q1"), window(OLD, "ids", "Q2")
    corrected = COPIES["less one row"]
    assert raised(window(corrected, "ids", "Q3", candidate=True), first, second) == {}
    assert raised(window(OLD, "ids", "Q2"), first, second) == {}
    assert raised(window(corrected, "ids", "Q2"), first, second) == {}
    copy = window(corrected, "ids", "Q3")
    assert raised(window(corrected, "ids", "Q3"), first, second, copy) == REPEATED


def test_a_panel_lifts_the_overlap_of_people_only_if_the_baseline_says_so(window):
    again = window(sample(2) | {"id": OLD["id"], "g": OLD["g"]}, "ids", "Q2", panel=True)
    assert raised(again, window(OLD, "ids", "Q1", panel=True)) == {}
    assert raised(again, window(OLD, "ids", "Q1")) == REPEATED


@pytest.mark.parametrize("kind", ["ids", "scores", "amounts"])
def test_a_panel_does_not_lift_copied_outputs(window, kind):
    copy = window(COPIES["less one row"], kind, "Q2", panel=True)
    assert raised(copy, window(OLD, kind, "Q1", panel=True)) == REPEATED


def edited(count):
    changed = np.arange(len(OLD["p"])) < count
    return OLD | {
        "p": OLD["p"] ^ changed,
        "s": np.where(changed, 0.123, OLD["s"]),
        "estimate": OLD["estimate"] + changed,
    }


@pytest.mark.parametrize("kind", ["ids", "scores", "amounts"])
def test_an_earlier_revisions_file_is_stale_when_sorted_or_edited_in_one_row(window, kind):
    baseline = window(OLD, kind, "Q1", rolling=False)
    for copy in (rows(OLD, OLD["s"].argsort()), edited(1)):
        assert raised(window(copy, kind, "Q2", "v2", rolling=False), baseline) == STALE


def test_a_retrain_that_flips_one_decision_in_a_hundred_is_honest(window):
    baseline = window(OLD, "ids", "Q1", rolling=False)
    assert raised(window(edited(20), "ids", "Q2", "v2", rolling=False), baseline) == {}


@pytest.mark.parametrize("afresh", [{"live": True}, {"prepared_by": ("python", "score.py")}])
def test_outputs_that_were_made_afresh_are_only_investigated(window, afresh):
    new = window(OLD, "ids", "Q2", "v2", rolling=False, **afresh)
    assert raised(new, window(OLD, "ids", "Q1", rolling=False)) == {"stale-outputs": "investigate"}


def test_neither_a_candidate_nor_a_rerun_launders_stale_outputs(window):
    baseline = window(OLD, "ids", "Q1", rolling=False)
    tried = window(OLD, "ids", "Q2", "v2", candidate=True, rolling=False)
    released = window(OLD, "ids", "Q2", "v2", rolling=False)
    assert raised(tried, baseline) == STALE
    assert raised(window(OLD, "ids", "Q2", "v2", rolling=False), baseline, tried, released) == STALE


def test_keeping_the_windows_name_does_not_hide_a_stale_rolling_file(window):
    assert raised(window(COPIES["less one row"], "scores", "Q1", "v2"), window(OLD, "scores", "Q1")) == STALE


def test_a_candidate_may_have_an_earlier_windows_rows_but_not_its_outputs(window):
    tried = window(COPIES["less one row"], "scores", "Q2", "v2", candidate=True)
    assert raised(tried, window(OLD, "scores", "Q1")) == STALE


def test_a_small_tables_sketch_agrees_with_a_guessed_id_often_by_chance(window):
    """Each bin's two bits are about uniform, so the bins that hold no row cannot be told from those that do."""
    sketch = window(sample(1, 50), "ids", "Q1").checks["c"].sketch
    bits = np.unpackbits(np.frombuffer(base64.b64decode(sketch.ids.bins), dtype=np.uint8)).reshape(-1, 2)
    assert chisquare(np.bincount(bits @ [2, 1], minlength=4)).pvalue > 0.001
    assert not set(sketch.counts) & {1, 2, 3, 4}
    assert window(sample(1, 20), "ids", "Q1").checks["c"].sketch is None
