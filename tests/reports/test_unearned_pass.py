"""No page or export claims more than the gate decided, or gives a rule another figure."""

import base64
import csv
import io
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.builders import check_record, rate, record
from tests.evidence.records import ALL, MemoryReader, build, covered, rows, two_windows
from tests.reports.looking import text_of
from trigpoint.core.comparison import Diff, MetricChange
from trigpoint.core.coverage import Coverage, GroupCoverage
from trigpoint.core.decision import Finding, Gate, Notice, RuleResult
from trigpoint.core.errors import EvidenceError
from trigpoint.core.ll144 import BiasAudit, Category, CategoryTable
from trigpoint.core.measurement import Formula, Subject
from trigpoint.core.policy import Rule
from trigpoint.core.record import CheckWarning
from trigpoint.evidence.exports.formats import export
from trigpoint.evidence.packs import bundled_ids, declarations
from trigpoint.gate.power import power_of_baseline
from trigpoint.gate.rules import decide
from trigpoint.registry.store import Registry
from trigpoint.reports.console import show
from trigpoint.reports.coverage import loss_lines
from trigpoint.reports.figures.records import own_charts
from trigpoint.reports.html.changes import changes_of
from trigpoint.reports.html.report import report_page
from trigpoint.reports.terminal.audit import render_audit
from trigpoint.reports.terminal.checks import render_checks
from trigpoint.reports.terminal.diff import render_diff
from trigpoint.reports.terminal.history import render_history
from trigpoint.reports.terminal.power import render_power
from trigpoint.reports.terminal.record import handed_on_text
from trigpoint.reports.terminal.status import render_statuses
from trigpoint.stats.formulas import derive
from trigpoint.views.heading import headings, headline
from trigpoint.views.status import status_of

DECLARED = dict.fromkeys(declarations([], Path()), "yes")


@dataclass
class Reader(MemoryReader):
    damaged: str | None = None

    def models(self):
        return ["loan-screen"]

    def find(self, reference=None, model=None):
        if reference == self.damaged:
            raise EvidenceError("The record was changed.")
        return super().find(reference)

    def records(self, model, last=None):
        return (self.find(each.id) for each in self.stored[-last:])


@pytest.fixture
def printed(capsys):
    def printing(parts):
        show(*parts)
        return capsys.readouterr().out

    return printing


def exported(found, name, standard=None):
    return export(Reader([found]), found, name, standard).decode()


def undecided():
    return build(["lending"], verdicts={"lending": "inconclusive"})


def with_check(found, name, **fields):
    return found.model_copy(update={"checks": found.checks | {name: found.checks[name].model_copy(update=fields)}})


def selection(counts, **rule):
    """A record of selection rates and impact ratios, judged by the real gate under a floor of 0.8."""
    rates = {(name,): rate("selection_rate", *pair, by=("race",), group=(name,)) for name, pair in counts.items()}
    formula = Formula(op="ratio_to_highest", metrics=("selection_rate",))
    subjects = [Subject(check="lending", metric="impact_ratio", by=("race",), group=group) for group in rates]
    ratios = [derive(subject, formula, {"selection_rate": rates}, better=1.0) for subject in subjects]
    policy = [Rule(check="lending", metric="impact_ratio", by=["race"], floor=0.8, action="block-release", **rule)]
    checks = {"lending": check_record(provides=("fairness_metrics",))}
    found = record(*rates.values(), *ratios, checks=checks, policy=policy, declared=DECLARED, as_baseline=True)
    return found.model_copy(update={"gate": decide(found, None, [])})


def every_output(found, printed):
    outputs = {name: exported(found, name, "eeoc-four-fifths") for name in ("oscal", "markdown")}
    outputs |= {name: exported(found, name) for name in ("cyclonedx", "csv", "summary")}
    outputs["show"] = printed(render_checks(found, everything=True))
    outputs["html"] = text_of(report_page(Reader([found]), found))
    outputs["figures"] = " ".join(chart.facts for chart in own_charts(found))
    return outputs


@pytest.mark.parametrize(
    ("make", "word"), [(undecided, "undecided"), (lambda: build(["lending"], rules=[]), "not judged")]
)
def test_a_run_that_decided_nothing_says_so_first_everywhere(make, word, printed, tmp_path):
    found = make()
    reader = Reader([found])
    page = report_page(reader, found)
    statement = json.loads(base64.b64decode(json.loads(exported(found, "in-toto"))["payload"]))["predicate"]
    first_case = ElementTree.fromstring(exported(found, "junit")).find("testsuite/testcase")
    openings = [
        handed_on_text(found),
        page.split("<title>")[1],
        exported(found, "markdown").removeprefix("## Trigpoint: "),
        first_case.get("name"),
        json.loads(exported(found, "oscal"))["assessment-results"]["metadata"]["title"],
        json.loads(exported(found, "cyclonedx"))["metadata"]["component"]["description"],
        next(iter(json.loads(exported(found, "summary")).values())),
        statement["warnedTests"][0].removeprefix("gate: "),
    ]
    assert [opening[: len(word)].lower() for opening in openings] == [word] * len(openings)
    assert (statement["result"], first_case[0].tag) == ("WARNED", "skipped")
    assert "Go ahead" not in page

    entries = reader.history()
    registry = Registry(tmp_path / "evidence")
    registry.add_record(found, {})
    status = status_of(registry, "loan-screen", {}, datetime.now(UTC))
    for listing in (render_history(entries, [], headings(reader, entries), {}), render_statuses([status])):
        text = printed(listing)
        assert word in text
        assert "pass" not in text
    assert (status.decision, found.gate.exit_code) == ("pass", 0)


@pytest.mark.parametrize(
    ("raised", "words"),
    [
        ("open-review", "open-review, no rule passed or failed"),
        ("investigate", "undecided, investigate, no rule passed or failed"),
    ],
)
def test_only_a_decision_that_holds_the_release_comes_before_undecided(raised, words):
    notice = Notice(id="n", code="any", raised=raised, message="So.")
    assert headline(Gate.of(undecided().gate.rules, [notice])) == words


def test_a_suspected_harm_is_not_headed_as_if_nothing_had_been_found():
    (rule,) = undecided().gate.rules
    suspect = rule.findings[0].model_copy(update={"suspect": True, "raised": "open-review"})
    gate = Gate.of([rule.model_copy(update={"findings": (suspect,), "raised": "open-review"})])
    assert headline(gate) == "open-review, a harm is suspected"


def test_a_damaged_record_does_not_hide_the_headings_of_later_ones():
    stored = [build(["lending"]), build(["lending"]), undecided()]
    reader = Reader(stored, damaged=stored[1].id)
    assert [each.word for each in headings(reader, reader.history()).values()] == ["pass", "unreadable", "undecided"]


def test_an_undecided_run_evidences_nothing_even_by_a_check_with_no_rule(tmp_path):
    control = {"id": "A", "title": "Benchmarked", "support": "full", "needs": [{"provides": ["benchmark"]}]}
    pack = tmp_path / "pack.json"
    pack.write_text(json.dumps({"id": "own", "name": "Own", "edition": "1", "controls": [control]}))
    for verdict, status in (("pass", "evidenced"), ("inconclusive", "partial")):
        found = build(["lending", "bench"], rules=undecided().policy, verdicts={"lending": verdict})
        assert covered(found, standard=str(pack)) == {"A": status}


@pytest.mark.parametrize("doubt", ["notice", "notice on the run", "warning"])
def test_a_notice_or_an_undermining_warning_leaves_controls_partial(doubt):
    first, sound = two_windows(declared=DECLARED)
    doubted = sound
    for name in ALL:
        if doubt == "warning":
            doubted = with_check(doubted, name, warnings=(CheckWarning(code="new", message="So.", undermines=True),))
        else:
            check = name if doubt == "notice" else None
            notice = Notice(id=name, code="new", check=check, raised="open-review", message="So.")
            gate = Gate.of(sound.gate.rules, [*doubted.gate.notices, notice])
            doubted = doubted.model_copy(update={"gate": gate})
    before = covered(first, sound)
    assert "evidenced" in before.values()
    assert covered(first, doubted) == dict.fromkeys(before, "partial")


def test_the_placeholder_rationale_counts_as_none_in_every_pack():
    first, written = two_windows(["lending"], declared=DECLARED)
    placeholder = "Not written yet. These are the default rules of trigpoint init."

    def statuses(rationale):
        found = with_check(written, "lending", rationale=rationale)
        return [covered(first, found, standard=standard) for standard in bundled_ids()]

    assert statuses(placeholder) == statuses(None) != statuses("Wrongful denial is the harm.")


def test_a_real_worsening_is_never_also_called_noise(printed):
    old = record()
    finding = Finding(
        bound="max_regression", verdict="inconclusive", raised="open-review", delta=-0.045, message="A real worsening."
    )
    about = {"check": "lending", "metric": "accuracy"}
    rule = RuleResult(
        id="r",
        **about,
        action="open-review",
        origin="plan",
        verdict="inconclusive",
        raised="open-review",
        findings=[finding],
    )
    diff = Diff(baseline=old.id, metrics=[MetricChange(**about, old=0.8, new=0.755, delta=-0.045, change="noise")])

    def told(gate):
        new = record(diff=diff, gate=gate)
        return [
            handed_on_text(new),
            printed(render_diff(old, new, diff, everything=False)),
            changes_of(new, diff, ()).tally,
        ]

    assert all("noise" in text for text in told(Gate.of([])))
    for text in told(Gate.of([rule])):
        assert "1 flagged" in text
        assert "no figure moved" not in text.lower()
        assert "within noise" not in text
    notice = Notice(id="n", code="any", raised="open-review", message="So.")
    assert not any("no figure moved" in text.lower() for text in told(Gate.of([], [notice])))


def test_every_output_gives_the_figure_that_the_gate_judged(printed):
    # Against C, B's ratio is 780 / 2,000 = 0.39. Against A it is 780 / 800 = 0.975.
    found = selection({"A": (800, 2000), "B": (780, 2000), "C": (25, 25)}, min_n=30)
    (source,) = rows(found, standard="eeoc-four-fifths")["29 CFR 1607.4(D)"].sources
    assert [(each.group, round(each.value, 3)) for each in source.measurements[:2]] == [(("B",), 0.975), (("A",), 1.0)]
    outputs = every_output(found, printed)
    assert [name for name, text in outputs.items() if "0.975" not in text] == []
    assert "B: 0.975, the worst of 2" in outputs["html"]
    assert "bound is missed" not in outputs["oscal"]
    table = {(row["metric"], row["group"]): row for row in csv.DictReader(io.StringIO(outputs["csv"]))}
    assert float(table["impact_ratio", "B"]["value"]) == pytest.approx(0.975)


def test_no_output_rounds_a_ratio_up_to_four_fifths(printed):
    outputs = every_output(selection({"A": (5000, 10_000), "B": (3998, 10_000)}), printed)
    assert [name for name, text in outputs.items() if "0.7996" not in text] == []
    assert "B: 0.7996, the worst of 2" in outputs["html"]
    assert "| 0.7996 |" in outputs["markdown"]


def test_lost_rows_and_warnings_that_hold_the_release_are_shown(printed):
    race = {"by": ("race",)}
    groups = [
        GroupCoverage(counted=1650, lost={"no_prediction": 350}),
        GroupCoverage(**race, group=("A",), counted=1000),
        GroupCoverage(**race, group=("B",), states=("fn", "tp"), counted=150, lost={"no_prediction": 350}),
        GroupCoverage(**race, group=("B",), states=("fp", "tn"), counted=500),
    ]
    warning = CheckWarning(code="new", message="So.", undermines=True)
    found = with_check(record(), "lending", coverage=Coverage(groups=groups), warnings=(warning,))
    for text in (
        printed(render_checks(found, everything=False)),
        printed(render_audit("v1.csv", found.checks["lending"], [rate("accuracy", 9, 10)])),
        text_of(report_page(Reader([found]), found)),
    ):
        assert "Overall: 350 of 2,000 rows (350 with no prediction)" in text
        assert "race = B: 350 of 1,000 rows (350 with no prediction)" in text
        assert "holds a release until reviewed" in text
    assert loss_lines(Coverage(groups=groups[1:2])) == []


def test_planning_names_the_groups_whose_baseline_is_the_limit(printed):
    # With 150 positives at 0.8, the baseline's own one-sided margin is 1.645 x 0.033 = 0.054, over the tolerance.
    rates = [rate("tpr", 0.8 * n, n, by=("race",), group=(name,)) for name, n in (("A", 8000), ("B", 150))]
    policy = [Rule(check="lending", metric="tpr", by=["race"], max_regression=0.03, action="block-release")]
    baseline = record(*rates, checks={"lending": check_record(rolling=True)}, policy=policy, as_baseline=True)
    assert "the baseline is the limit for B." in printed(render_power(power_of_baseline(baseline)))


def test_local_law_144_tables_on_the_page_keep_their_direction_and_digits():
    category = Category(group=("Female",), applicants=10_000, count=3998, rate=0.3998, impact_ratio=0.7996)
    table = CategoryTable(kind="scoring", categories="sex", by=("sex",), unknown=3, rows=[category])
    audit = BiasAudit(median=0.5, below_median=True, counted_as_unknown=["Declined"], tables=[table])
    found = with_check(record(), "lending", details={"ll144": audit.to_json()})
    text = text_of(report_page(Reader([found]), found))
    assert "Below the median Scoring rate Impact ratio Female 10,000 3,998 40.0% 0.7996" in text
    assert "those below the median. Counted as unknown: Declined." in text


def test_many_groups_with_losses_take_few_lines_worst_first():
    groups = [GroupCoverage(by=("zip",), group=(str(n),), counted=100, lost={"no_id": n}) for n in range(1, 41)]
    lines = loss_lines(Coverage(groups=groups))
    assert (lines[0], lines[5:]) == ("zip = 40: 40 of 140 rows (40 with no id)", ["and some in 35 more groups"])
