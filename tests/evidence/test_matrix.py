from pathlib import Path

import pytest

from tests.evidence.records import ALL, RULES, MemoryReader, build, covered, figure, rows, two_windows
from trigpoint.core.decision import Gate, Notice
from trigpoint.core.errors import InputError
from trigpoint.core.plan import Claim
from trigpoint.core.policy import Rule
from trigpoint.evidence.gaps import gaps_of
from trigpoint.evidence.matrix import matrices
from trigpoint.evidence.packs import bundled_ids, declarations, resolve_claim

SECURITY = {"security-relevant-decisions": "It screens payments for fraud."}
EVERYTHING = dict.fromkeys(declarations([], Path()), "yes")


def claims(*pairs):
    return [resolve_claim(Claim(standard=standard, level=level), Path())[0] for standard, level in pairs]


def changed(record, name, **fields):
    return record.model_copy(update={"checks": record.checks | {name: record.checks[name].model_copy(update=fields)}})


def test_six_tools_over_two_windows_reach_every_mapped_control_but_the_quantized_one():
    partial = ["C3.2.1", "C3.2.3", "C6.1.4", "C11.1.2", "C11.1.4", "C12.3.2", "C12.3.3", "C12.3.4", "C12.5.3"]
    evidenced = ["C1.3.3", "C11.1.3", "C11.1.5", "C11.1.6"]
    expected = dict.fromkeys(partial, "partial") | dict.fromkeys(evidenced, "evidenced")
    assert covered(*two_windows(declared=SECURITY)) == expected


def test_a_fairness_only_record_evidences_no_adversarial_control():
    records = two_windows(["lending"], declared=EVERYTHING)
    assert covered(*records) == {"C1.3.3": "evidenced", "C12.3.4": "partial", "C12.5.3": "partial"}
    assert covered(*records, standard="llm-top10") == {}
    assert "MEASURE 2.7" not in covered(*records, standard="nist-ai-rmf")
    assert "Art. 15(5)" not in covered(*records, standard="eu-ai-act")


@pytest.mark.parametrize("gone", ALL)
def test_taking_a_check_out_takes_away_exactly_the_controls_that_rested_on_it(gone):
    whole = two_windows(declared=EVERYTHING)
    rest = two_windows([name for name in ALL if name != gone], declared=EVERYTHING)
    lost = set()
    for standard in bundled_ids():
        before, after = rows(*whole, standard=standard), rows(*rest, standard=standard)
        for name, row in before.items():
            # Art. 55(1)(a) alone needs two checks together.
            together = name == "Art. 55(1)(a)" and gone in ("bench", "scan")
            rested = together or {source.check for source in row.sources} == {gone}
            assert after[name].status == ("not-covered" if rested else row.status), name
            lost |= {name} if rested else set()
    assert {
        "lending": {"C1.3.3", "A.5.4", "29 CFR 1607.4(D)"},
        "labels": {"Art. 10(2)(f)", "A.7.4"},
        "bench": {"Art. 53(1)(a)", "MEASURE 2.5"},
        "chat": {"C11.1.5", "C12.3.3"},
        "scan": {"LLM01:2026", "LLM07:2025"},
        "vision": {"C11.1.6"},
    }[gone] <= lost


@pytest.mark.parametrize(
    ("verdict", "status"),
    [("breach", "failing"), ("waived", "failing"), ("no-evidence", "failing"), ("inconclusive", "partial")],
)
def test_a_rule_that_did_not_pass_evidences_nothing(verdict, status):
    records = two_windows(verdicts=dict.fromkeys(ALL, verdict), declared=EVERYTHING)
    for standard in bundled_ids():
        assert "evidenced" not in covered(*records, standard=standard).values()
    row = rows(*records)["C11.1.6"]
    assert row.status == status
    assert "robust accuracy at least 0.5" in row.problems[0]


def test_an_undecided_rule_is_not_a_floor_that_was_met():
    row = rows(build(["vision"], verdicts={"vision": "inconclusive"}))["C11.1.4"]
    assert row.status == "not-covered"
    assert "enough data" in row.missing[0].words


def test_a_good_check_does_not_hide_a_breached_one_of_its_kind():
    assert covered(build(verdicts={"scan": "breach"}))["C11.1.3"] == "failing"


def test_a_breach_elsewhere_in_the_check_is_no_failure_of_the_control_but_no_evidence_either():
    overall = Rule(check="lending", metric="accuracy", floor=0.99, action="block-release")
    record = build(["lending"], rules=[overall], verdicts={"lending": "breach"}, declared=SECURITY)
    assert covered(record) == {"C1.3.3": "partial", "C6.1.4": "failing", "C12.5.3": "partial"}


def test_a_rule_counts_only_for_its_own_check_and_metric():
    clean = Rule(check="vision", metric="clean_accuracy", floor=0.5, action="block-release")
    assert "C11.1.4" not in covered(build(["lending", "vision"], rules=[RULES["lending"], clean]))
    assert "C11.1.4" in covered(build(["lending", "vision"], rules=[RULES["vision"]]))


@pytest.mark.parametrize("change", [{"floor": 0.6}, {"group": ("M",)}])
def test_four_fifths_needs_a_floor_of_four_fifths_on_every_group(change):
    rule = RULES["lending"].model_copy(update=change)
    assert "29 CFR 1607.4(D)" in covered(build(["lending"]), standard="eeoc-four-fifths")
    assert "29 CFR 1607.4(D)" not in covered(build(["lending"], rules=[rule]), standard="eeoc-four-fifths")


def test_a_bound_met_on_one_attribute_is_no_evidence_while_another_misses_it(tmp_path):
    control = "{id: A, title: T, support: full, needs: [{metrics: impact_ratio, floor: 0.8}]}"
    (tmp_path / "own.yaml").write_text(f"{{id: own, name: Own, edition: 1, controls: [{control}]}}")
    record = build(["lending"])
    low = figure("lending", "impact_ratio", 0.5, by=("race",), group=("Asian",))
    wider = record.model_copy(update={"measurements": (*record.measurements, low)})
    before, after = (rows(each, standard=str(tmp_path / "own.yaml"))["A"] for each in (record, wider))
    assert (before.status, after.status) == ("evidenced", "partial")
    assert before.sources[0].measurements[0].value == 0.98
    assert "race = Asian: 0.500" in after.problems[0]


def test_a_failed_check_fails_the_controls_that_it_used_to_cover():
    first, second = two_windows(["lending", "vision"], failed=["vision"], declared=SECURITY)
    found = covered(first, second)
    assert (found["C11.1.3"], found["C11.1.6"], found["C1.3.3"]) == ("failing", "failing", "evidenced")
    assert covered(first, second, standard="nist-ai-rmf")["MEASURE 2.1"] == "partial"


def test_a_check_that_never_finished_covers_nothing_and_is_named():
    record = build(["vision"], failed=["vision"])
    (matrix,) = matrices(MemoryReader([record]), record, "aisvs")
    assert covered(record) == {"C12.5.3": "partial"}
    assert '"vision" failed' in matrix.notes[0]


def test_undefined_values_evidence_nothing():
    record = build(["vision"], undefined=True, rules=[])
    assert covered(record)["C11.1.6"] == "partial"
    blank = [each.model_copy(update={"value": None}) for each in record.measurements]
    assert covered(record.model_copy(update={"measurements": blank})) == {"C12.5.3": "partial"}


def test_a_notice_on_the_check_holds_it_at_partial():
    notice = Notice(id="1", code="stale", check="vision", raised="investigate", message="These are v1's outputs.")
    row = rows(build(["vision"], gate=Gate.of([], [notice])))["C11.1.3"]
    assert (row.status, row.problems) == ("partial", ("These are v1's outputs.",))


def test_evidence_follows_what_a_check_provides_and_not_its_tool():
    record = build(["vision"])
    assert covered(changed(record, "vision", tool="in-house"))["C11.1.3"] == "evidenced"
    assert "C11.1.3" not in covered(changed(record, "vision", provides=("corruption_robustness",)))
    assert covered(changed(record, "vision", fingerprint=None))["C11.1.3"] == "partial"


@pytest.mark.parametrize(
    ("words", "status"), [("It screens payments.", "evidenced"), ("false", "partial"), ("No", "partial")]
)
def test_a_condition_counts_only_when_declared_and_shows_as_declared(words, status):
    row = rows(build(["lending"], declared={"security-relevant-decisions": words}))["C1.3.3"]
    assert row.status == status
    assert (row.declared == {"security-relevant-decisions": words}) == (status == "evidenced") != bool(row.undeclared)


def test_monitoring_needs_another_window_that_was_no_candidate():
    first, second = two_windows()
    assert "C12.3.3" in covered(first, second)
    assert "C12.3.3" not in covered(first, second.model_copy(update={"window": first.window}))
    assert "C12.3.3" not in covered(first.model_copy(update={"candidate": True}), second)
    assert "C12.3.3" not in covered(changed(first, "chat", provides=("judge_metrics",)), second)
    incomparable = second.diff.model_copy(update={"incomparable": ("chat",)})
    assert "C12.3.3" not in covered(first, second.model_copy(update={"diff": incomparable}))


def test_later_windows_add_nothing_to_an_earlier_record():
    first, second = two_windows()
    for standard in bundled_ids():
        assert matrices(MemoryReader([first, second]), first, standard) == matrices(
            MemoryReader([first]), first, standard
        )


def test_thresholds_must_predate_the_run_and_audits_come_yearly():
    first, second = two_windows(["lending"])
    assert "Art. 9(8)" in covered(first, second, standard="eu-ai-act")
    assert "Art. 9(8)" not in covered(first.model_copy(update={"policy": ()}), second, standard="eu-ai-act")
    late = second.model_copy(update={"created_at": "2027-10-03T00:00:00Z"})
    assert "6 RCNY § 5-301(a)" in covered(first, second, standard="nyc-ll144")
    assert "6 RCNY § 5-301(a)" not in covered(first, late, standard="nyc-ll144")


def test_a_log_that_does_not_verify_fails_the_audit_trail():
    row = rows(build(), problem="event 3 was edited")["C12.5.3"]
    assert (row.status, row.problems) == ("failing", ("The log does not verify: event 3 was edited",))


def test_a_risk_is_tested_only_by_cases_on_its_topic():
    record = build(["scan"])
    assert rows(record, standard="llm-top10")["LLM01:2026"].sources[0].cases == {"prompt-injection": 12}
    narrow = changed(record, "scan", provides=("vuln_scan", "topic:system-prompt"))
    assert covered(narrow, standard="llm-top10-2025") == {"LLM07:2025": "partial"}
    assert covered(narrow, standard="llm-top10-2026") == {"LLM08:2026": "partial"}


def test_a_scan_with_no_attack_among_its_cases_is_no_adversarial_evaluation():
    record = build(["scan"])
    assert covered(record)["C11.1.3"] == "evidenced"
    assert "C11.1.3" not in covered(changed(record, "scan", provides=("vuln_scan", "topic:bias")))


def test_a_level_takes_in_those_below_and_defaults_to_the_records():
    record = build(evidence_ref=claims(("aisvs", 2), ("iso-42001", None)))
    reader = MemoryReader([record])
    assert [len(matrix.controls) for matrix in matrices(reader, record)] == [57 + 110, 38]
    assert [len(matrix.controls) for matrix in matrices(reader, record, level=1)] == [57, 38]
    assert [len(matrix.controls) for matrix in matrices(reader, record, "aisvs-1.0")] == [191]
    with pytest.raises(InputError, match="has no levels"):
        matrices(reader, record, "iso-42001", 1)


def test_a_pack_that_changed_since_the_run_is_called_out():
    (reference,) = claims(("aisvs", 1))
    record = build(evidence_ref=[reference.model_copy(update={"digest": "f" * 64})])
    assert "changed since the run" in matrices(MemoryReader([record]), record)[0].notes[0]


def gaps(record, standard="aisvs"):
    return gaps_of(matrices(MemoryReader([record]), record, standard)[0]).gaps


@pytest.mark.parametrize("standard", ["aisvs", "llm-top10", "eu-ai-act"])
def test_adding_the_check_that_a_gap_names_covers_what_it_promised(standard):
    before = build(["lending"])
    for tool, name in [("giskard", "scan"), ("deepeval", "chat"), ("lm-eval", "bench"), ("attack", "vision")]:
        for gap in (gap for gap in gaps(before, standard) if tool in gap.words and "cases on data-d" not in gap.words):
            if (standard, name) != ("llm-top10", "bench"):  # this benchmark has no cases on hallucination
                after = covered(build(["lending", name], rules=[RULES["lending"]]), standard=standard)
                assert {control.removeprefix("v1.01-") for control in gap.covers} <= after.keys()
    counts = [len(gap.covers) for gap in gaps(before, standard)]
    assert counts == sorted(counts, reverse=True)
    assert counts[0] >= 2


def test_gaps_name_the_rule_and_the_declaration_that_are_missing():
    found = {gap.covers: gap.words for gap in gaps(build(["lending"]))}
    assert found[("v1.01-C6.1.4",)] == 'Give "lending" a block-release rule.'
    assert "declare security-relevant-decisions" in found[("v1.01-C1.3.3",)]
