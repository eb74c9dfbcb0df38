from tests import builders
from trigpoint.core.decision import Finding, Gate, RuleResult
from trigpoint.reports.console import show
from trigpoint.reports.terminal.record import render_gate


def rule(findings, verdict="breach", raised="block-release"):
    fields = {"id": "r1", "check": "lending", "metric": "tpr", "action": "block-release", "origin": "plan"}
    return RuleResult(**fields, floor=0.9, verdict=verdict, raised=raised, findings=findings)


def printed(capsys, *rules, **options):
    show(*render_gate(builders.record(), Gate.of(rules), **options))
    return capsys.readouterr().out.splitlines()


def test_a_thousand_findings_fit_one_screen_worst_first(capsys):
    fields = {"bound": "floor", "verdict": "breach", "raised": "block-release"}
    many = rule([Finding(**fields, value=(999 - n) / 2000, message=f"group {n} is low.") for n in range(1000)])
    lines = printed(capsys, many)
    assert len(lines) <= 24
    assert lines[0].startswith("block-release")
    assert "group 999" in lines[3]
    assert any("988 more" in line for line in lines)
    assert len(printed(capsys, many, everything=True)) > 1000


def test_the_headline_counts_what_is_undecided(capsys):
    findings = [Finding(bound="floor", verdict="inconclusive", message="too few.")] * 2
    rules = rule(findings, "inconclusive", None), rule([], "pass", None)
    assert printed(capsys, *rules)[0] == "pass, 2 groups undecided"


def test_a_groups_name_is_neither_markup_nor_a_terminal_command(capsys):
    finding = Finding(bound="floor", verdict="breach", raised="block-release", message="[red]a[/] \x1b[2J :smile:")
    assert "[red]a[/] \\x1b[2J :smile:" in printed(capsys, rule([finding]))[3]
