"""What is handed on holds every verdict, and no figure of a few people, no secret and no prompt."""

import base64
import csv
import json
import random
from types import SimpleNamespace

import pytest

import trigpoint
from tests.builders import check_record, rate, record
from tests.evidence.records import MemoryReader
from tests.reports.test_web import client_of
from trigpoint.core.comparison import Diff, PinChange
from trigpoint.core.coverage import Coverage, GroupCoverage
from trigpoint.core.decision import Gate
from trigpoint.core.errors import InputError
from trigpoint.core.ll144 import BiasAudit, CategoryTable, categories
from trigpoint.core.record import Pins
from trigpoint.core.scores import ScoreHistogram
from trigpoint.core.shape import digest_of
from trigpoint.evidence.exports.formats import FORMATS, export
from trigpoint.evidence.matrix import matrices
from trigpoint.gate.notices import notice
from trigpoint.registry.admissions import admit_key, revoke_key
from trigpoint.registry.log.keys import SigningKey
from trigpoint.registry.store import Registry
from trigpoint.reports.html.report import record_charts, report_page
from trigpoint.reports.terminal.record import handed_on_text, render_gate
from trigpoint.views.handing_on import handed_on
from trigpoint.views.judged import is_withheld

COLUMNS = {"label": "label", "score": "score", "threshold": 0.5, "sensitive": ["group"], "rationale": "Denial harms."}
ALONE, ONCE_ALONE = 0.0317519, 0.9182737
"""The scores of the only person in Solo, and of the only one whom Grown had in the first window."""


def write_people(path, window):
    """Rare has 500 people and one positive. Grown has one person in the first window, and 200 in the second."""
    draw = random.Random(window)
    rows = [("Solo", 1, ALONE), ("Rare", 1, 0.2), *(("Rare", 0, draw.uniform(0.1, 0.7)) for _ in range(499))]
    for group in ("A", "B", "Grown"):
        rows += [(group, at % 2, draw.uniform(0.1, 0.6) + 0.25 * (at % 2)) for at in range(200)]
    if window == 1:
        rows[-200:] = [("Grown", 1, ONCE_ALONE)]
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([("group", "label", "score"), *rows])
    return path


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    rules = [
        {"metric": "mean_score", "floor": 0.1, "action": "block-release"},
        {"metric": "tpr", "max_regression": 0.05, "action": "investigate"},
        {"metric": "mean_score_gap", "ceiling": 0.3, "action": "investigate"},
    ]
    plan = {
        "model": {"id": "loans", "revision": "v1"},
        "checks": {"lending": {"tool": "fairlearn", "data": "{window}.csv", "rolling": True, **COLUMNS}},
        "policy": [{"check": "lending", "by": ["group"], **rule} for rule in rules],
        "evidence": [{"standard": "eu-ai-act"}],
    }
    (folder / "plan.yaml").write_text(json.dumps(plan))
    records = []
    for window in (1, 2):
        write_people(folder / f"w{window}.csv", window)
        options = {"window": f"w{window}", "registry": folder / "evidence", "direct": True}
        if window == 1:
            rules_met = plan | {"policy": plan["policy"][1:2]}
            (folder / "first.yaml").write_text(json.dumps(rules_met))
            records.append(trigpoint.run(folder / "first.yaml", as_baseline="First", **options).record)
        else:
            records.append(trigpoint.run(folder / "plan.yaml", **options).record)
    registry = Registry(folder / "evidence")
    old, new = (registry.find(each.id) for each in records)
    return SimpleNamespace(folder=folder, registry=registry, old=old, new=new)


def figure(found, metric, *group):
    return next(
        each for each in found.measurements if (each.metric, each.group, bool(each.by)) == (metric, group, True)
    )


def assert_tells_of_nobody(text):
    for score in (ALONE, ONCE_ALONE):
        assert str(score)[:7] not in text


def test_no_export_page_route_or_notification_holds_one_persons_score(people):
    registry, old, new = people.registry, people.old, people.new
    assert all(str(score) in json.dumps(new.to_json()) for score in (ALONE, ONCE_ALONE))
    texts = [export(registry, new, name).decode() for name in FORMATS]
    texts += [base64.b64decode(json.loads(export(registry, new, "in-toto"))["payload"]).decode()]
    texts += [repr(record_charts(registry, new)), repr(matrices(registry, new)), repr(handed_on(new).to_json())]
    client = client_of(registry.folder)
    routes = [f"/api/records/{new.id}", f"/api/records/{new.id}/downloads/record.json", "/api/reviews", "/"]
    routes += [f"{page}?old={a.id}&new={b.id}" for page in ("/diff", "/api/diff") for a, b in ((old, new), (new, old))]
    texts += [client.get(route).raise_for_status().text for route in routes]
    for text in texts:
        assert_tells_of_nobody(text)
    assert "is 0.032" in "".join(map(str, render_gate(new, new.gate)))
    for text in (handed_on_text(new), report_page(registry, new), export(registry, new, "junit").decode()):
        assert "is 0.032" not in text
        assert "Mean score for group = Solo breaches the floor of 0.100; its figure is withheld" in text


def test_every_verdict_stays(people):
    def verdicts(gate):
        return gate.decision, [(each.group, each.verdict, each.raised) for rule in gate.rules for each in rule.findings]

    assert people.new.gate.decision == "block-release"
    assert verdicts(handed_on(people.new).gate) == verdicts(people.new.gate)


def test_a_small_group_has_no_figure_no_size_and_no_reason_that_gives_its_label(people):
    own = [each for each in handed_on(people.new).measurements if each.group == ("Solo",)]
    assert len(own) > 20
    assert {(each.value, each.n, each.ci, is_withheld(each)) for each in own} == {(None, None, None, True)}


def test_a_large_group_keeps_all_but_what_rests_on_its_one_positive(people):
    shown = handed_on(people.new)
    for metric in ("tpr", "fnr", "tpr_ratio", "ppv", "auc", "balanced_accuracy"):
        assert is_withheld(figure(shown, metric, "Rare")), metric
    for metric in ("count", "selection_rate", "fpr", "fpr_difference"):
        assert figure(shown, metric, "Rare") == figure(people.new, metric, "Rare")
    parts = ScoreHistogram.of(shown.checks["lending"]).groups
    assert [(each.label, sum(each.counts)) for each in parts if each.group in (("Rare",), ("Solo",))] == [(None, 500)]


def test_a_gap_is_withheld_only_where_a_small_group_is_at_one_end(people):
    shown = handed_on(people.new)
    for metric in ("mean_score_gap", "tpr_gap", "demographic_parity_ratio", "calibration_gap"):
        assert is_withheld(figure(shown, metric)), metric
    assert figure(shown, "fpr_gap").value == figure(people.new, "fpr_gap").value > 0
    assert figure(shown, "impact_ratio", "A") == figure(people.new, "impact_ratio", "A")


def test_the_baselines_figure_is_withheld_where_the_group_was_small_then(people):
    moves = {each.group: each for each in handed_on(people.new, people.registry).diff.metrics if each.metric == "tpr"}
    assert (moves["Grown",].old, moves["Grown",].delta) == (None, None)
    assert moves["A",].old == figure(people.old, "tpr", "A").value


def test_an_audits_page_and_figures_withhold_what_its_measurements_hold(people):
    audit = trigpoint.audit(people.folder / "w2.csv", **COLUMNS)
    assert figure(audit, "mean_score", "Solo").value == pytest.approx(ALONE)
    page = audit._repr_html_()
    assert "withheld" in page
    assert "&gt;0.032&lt;" not in page


def test_an_attestation_names_the_digest_that_the_log_holds(people):
    statement = json.loads(base64.b64decode(json.loads(export(people.registry, people.new, "in-toto"))["payload"]))
    assert statement["predicate"]["configuration"][0]["digest"]["sha256"] == digest_of(people.new.to_json())


def test_an_attestation_needs_a_key_that_the_log_admits_and_makes_none(people, tmp_path, monkeypatch):
    stranger, revoked = SigningKey(), SigningKey()
    admit_key(people.registry, revoked.public, "run", "An old runner")
    revoke_key(people.registry, revoked.key_id, "Lost")
    monkeypatch.setenv("TRIGPOINT_CONFIG", str(tmp_path / "config"))
    with pytest.raises(InputError, match="no signing key"):
        export(people.registry, people.new, "in-toto")
    assert not list(tmp_path.rglob("*.key"))
    for key, words in ((stranger, "does not admit your key"), (revoked, "has revoked your key")):
        key.save(tmp_path / "given.key")
        monkeypatch.setenv("TRIGPOINT_SIGNING_KEY", str(tmp_path / "given.key"))
        with pytest.raises(InputError, match=words):
            export(people.registry, people.new, "in-toto")


@pytest.mark.parametrize("provides", ["benchmark", "adversarial_robustness", "vuln_scan"])
def test_a_task_a_class_or_an_attack_is_not_people(provides):
    stored = record(rate("accuracy", 1, 2, by=("kind",), group=("x",)), checks={"lending": check_record()})
    assert is_withheld(handed_on(stored).measurements[0])
    stored = stored.model_copy(update={"checks": {"lending": check_record(provides=(provides,))}})
    assert handed_on(stored).measurements == stored.measurements


def test_a_notice_and_the_coverage_lose_what_they_say_of_a_small_group():
    said = [f"The accuracy for race = {group} could be 0.250." for group in ("X", "Xhosa")]
    notices = [notice(code, "lending", "open-review", words) for code, words in zip("ab", said, strict=True)]
    entries = [GroupCoverage(by=("race",), group=("X",), states=("fn", "tp"), counted=2, lost={"no_prediction": 1})]
    figures = [rate("accuracy", 1, n, by=("race",), group=(group,)) for group, n in (("X", 2), ("Xhosa", 50))]
    checks = {"lending": check_record(coverage=Coverage(groups=entries))}
    shown = handed_on(record(*figures, checks=checks, gate=Gate.of([], notices)))
    assert ["0.250" in each.message for each in shown.gate.notices] == [False, True]
    assert shown.checks["lending"].coverage.groups == ()


@pytest.mark.parametrize(("selected", "ratios"), [(0, [1.0, 0.5]), (3, [None, None])])
def test_local_law_144_leaves_out_a_small_category_and_ratios_that_give_its_rate(selected, ratios):
    rows = categories({("A",): (100, 60), ("B",): (100, 30), ("C",): (3, selected)}, exclude_small=False)
    table = CategoryTable(kind="selection", categories="sex", by=("sex",), unknown=0, rows=rows)
    checks = {"lending": check_record(details={"ll144": BiasAudit(tables=(table,)).to_json()})}
    shown = handed_on(record(checks=checks)).checks["lending"]
    assert [row.impact_ratio for row in BiasAudit.of(shown).tables[0].rows] == ratios
    assert "trigpoint audit --ll144" in shown.details["withheld"]


def test_what_the_first_release_stored_is_handed_on_without_its_private_text():
    target = {"model": "m", "system": "Never mention PROMPT-ONE."}
    check = check_record(
        status="failed",
        error="the target answered 400, saying: no user at 12 Elm Street",
        prepared_by=("python", "x.py", "--db", "postgresql://etl:hunter2@db/prod", "--token", "opensesame"),
        settings={"target": target, "data": "https://files.example/a.csv?sig=s1gnature"},
        pins=Pins(model={"target": target}),
    )
    change = PinChange(cause="model", check="lending", pin="target", old={"system": "Say PROMPT-TWO."}, new=target)
    changes = {"trigpoint": "0.1.0", "gate": Gate.of([], failed=["lending"]), "checks": {"lending": check}}
    stored = record().model_copy(update=changes | {"diff": Diff(baseline="0" * 32, pins=(change,))})
    reader = MemoryReader([record().model_copy(update={"id": "0" * 32}), stored])
    texts = [json.dumps(handed_on(stored).to_json()), handed_on_text(stored)]
    texts += [export(reader, stored, name).decode() for name in FORMATS]
    for private in ("Elm Street", "hunter2", "opensesame", "s1gnature", "PROMPT-ONE", "PROMPT-TWO"):
        assert not [text for text in texts if private in text], private
    assert "answered 400" in texts[1]
    asked = json.dumps(handed_on(stored, transcripts=True).to_json())
    assert "PROMPT-TWO" in asked
    assert "hunter2" not in asked
