"""What `mitigate` prints."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from trigpoint.core.wording import group_words, interval_words, listed, metric_words, number, plural, rule_words
from trigpoint.mitigation.deliverables import PLAN
from trigpoint.mitigation.experiment import FLAGS, Candidate, Estimate, Experiment, Performance
from trigpoint.mitigation.goal import bound_words, rates_behind
from trigpoint.reports.console import plain, table
from trigpoint.reports.figures.mitigation import PLOT, shown


def render_mitigation(experiment: Experiment) -> Iterator[RenderableType]:
    """The rule, the frontier of candidates, and the chosen one or why there is none."""
    source = f", breached by record {(experiment.record or '')[:12]}" if experiment.breached else ""
    yield plain(f"{experiment.model}: {bound_words(experiment.rule)}{source}", "bold")
    rows = ", ".join(f"{count:,} {part}" for part, count in experiment.rows.items())
    yield f"Rows: {rows} ({experiment.split})."
    if experiment.features:
        yield f"Features: {listed(experiment.features, 20)}."
    yield from experiment.notes
    for (method, error), count in Counter((each.method, each.error) for each in experiment.failures).items():
        yield plain(f"{method}: {plural(count, 'model')} failed: {error}", "yellow")
    yield ""
    count = len(experiment.candidates)
    yield f"The frontier of {plural(count, 'candidate')} on validation, with 95% test intervals:"
    yield _frontier(experiment)
    used = {flag for each in shown(experiment) for flag in each.flags}
    yield from (plain(f"{flag}: {meaning}.", "dim") for flag, meaning in FLAGS.items() if flag in used)
    yield ""
    if experiment.chosen:
        yield from _chosen(experiment, experiment.named(experiment.chosen))
    else:
        yield from _none(experiment)


def _figure(figure: Estimate) -> str:
    if figure.ci:
        return f"{number(figure.value)} ({interval_words(figure.ci)})"
    return number(figure.value)


def _verdict(performance: Performance) -> str:
    if not performance.meets:
        return "missed"
    return "met" if performance.verdict == "pass" else "undecided"


def _frontier(experiment: Experiment) -> RenderableType:
    quality = metric_words(experiment.quality)
    disparity = "disparity" if _compares(experiment) else "rate"
    headers = ["", "candidate\nflags", f"validation\n{quality}", f"\n{disparity}", f"test\n{quality}", f"\n{disparity}"]
    rows: list[list[str | Text]] = [
        [
            str(place),
            _title(each, chosen=each.name == experiment.chosen),
            *(number(figure.value) for figure in (each.validation.quality, each.validation.disparity)),
            f"{number(each.test.quality.value)}\n{interval_words(each.test.quality.ci)}",
            f"{number(each.test.disparity.value)} {_verdict(each.test)}\n{interval_words(each.test.disparity.ci)}",
        ]
        for place, each in enumerate(shown(experiment), 1)
        if each.test
    ]
    return table(headers, rows, right=[""])


def _title(candidate: Candidate, *, chosen: bool) -> Text:
    name = plain(f"{candidate.name} *", "bold") if chosen else plain(candidate.name)
    return Text.assemble(name, "\n", plain(", ".join(candidate.flags), "yellow"))


def _compares(experiment: Experiment) -> bool:
    return rates_behind(experiment.rule) != (experiment.rule.metric,)


def _on_test(experiment: Experiment, candidate: Candidate) -> str:
    own, before = candidate.test, experiment.named(experiment.unmitigated).test
    assert own is not None and before is not None
    cost = 100 * ((before.quality.value or 0) - (own.quality.value or 0))
    words = f"On test, {metric_words(experiment.rule.metric)} is {_figure(own.disparity)}"
    if candidate.name == experiment.unmitigated:
        return f"{words}."
    change = f"at a cost of {cost:.1f}" if cost >= 0 else f"with a gain of {-cost:.1f}"
    return f"{words}, from {number(before.disparity.value)}, {change} points of {metric_words(experiment.quality)}."


def _chosen(experiment: Experiment, chosen: Candidate) -> Iterator[RenderableType]:
    test, before = chosen.test, experiment.named(experiment.unmitigated).test
    assert test is not None and before is not None
    if not test.meets:
        words, style = "meets the rule on validation, but MISSES it on test", "bold red"
    elif test.verdict != "pass":
        words, style = "is within the rule on test, but its interval leaves that undecided", "bold yellow"
    else:
        words, style = "meets the rule on validation and on test", "bold green"
    yield plain(f"Chosen: {chosen.name}, which {words}.", style)
    yield _on_test(experiment, chosen)
    if not test.meets:
        yield "Choosing again by the test figures would spoil them. Give more rows, or aim at a tighter bound."
    for name in dict.fromkeys([*chosen.validation.breaches, *test.breaches]):
        where = "on test" if name in test.breaches else "on validation"
        yield plain(f"It breaches another rule {where}: {rule_words(experiment.others[name])}.", "bold red")
    yield from (plain(f"Take care: {FLAGS[flag]}.", "yellow") for flag in chosen.flags)
    if experiment.unflagged:
        other = experiment.named(experiment.unflagged)
        yield f"The best with no flag is {other.name}, but it breaches more of the other rules."
        yield _on_test(experiment, other)
        yield f"To rule such candidates out, add --avoid {','.join(chosen.flags)}."
    rates = list(dict.fromkeys(["selection_rate", "tpr", *rates_behind(experiment.rule)]))
    rows = [
        [group_words(new.group), *(f"{number(old.rates[rate])} to {number(new.rates[rate])}" for rate in rates)]
        for old, new in zip(before.groups, test.groups, strict=True)
    ]
    yield from ("", "From the unmitigated model to the chosen one, on test:")
    yield table([" and ".join(experiment.rule.by), *map(metric_words, rates)], rows)


def _none(experiment: Experiment) -> Iterator[RenderableType]:
    avoided = " without a flag that you avoid" if experiment.search["avoid"] else ""
    yield plain(f"No candidate meets the rule{avoided}, so no model was written.", "bold red")
    if experiment.closest:
        closest = experiment.named(experiment.closest)
        yield f"The closest is {closest.name}, with {number(closest.validation.disparity.value)} on validation."
        yield _on_test(experiment, closest)
    yield "Try a larger --size, more --methods or more rows, or review the rule."


def render_next(
    experiment: Experiment, folder: Path, registry: Sequence[str], *, comparable: bool, has_baseline: bool
) -> Iterator[RenderableType]:
    """`registry` is the flag that the commands need, if they need one."""
    yield from ("", f"The experiment is on the log, and the plot is {folder / PLOT}.")
    if not experiment.chosen:
        return
    place = folder.absolute() if str(folder).startswith("-") else folder
    run = ["trigpoint", "run", str(place / PLAN), *registry]
    reason = f"Mitigated with {experiment.named(experiment.chosen).method}"
    if comparable:
        yield "Take the model through the gate:"
        yield f"  {shlex.join(run)}"
    elif has_baseline:
        yield "The baseline was measured on other rows, so the gate cannot compare this model and will hold it back:"
        yield f"  {shlex.join(run)}"
        yield "Read the findings. To adopt the model as the new baseline, name the record that the run prints:"
        yield f"  {shlex.join(['trigpoint', 'baseline', 'RECORD', '--reason', reason, *registry])}"
    else:
        yield "There is no baseline yet, so the model goes through the gate as the first:"
        yield f"  {shlex.join([*run, '--as-baseline', reason])}"
    yield "Score new rows with it:"
    yield f"  {shlex.join(['trigpoint', 'predict', str(place), 'ROWS.csv', '--out', 'decisions.csv'])}"
