"""A record's test cases with their answers, and those that flipped since another record.

All of it is read from the transcripts each time, so whatever `redact` deletes is gone from every view.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from trigpoint.core.cases import AnsweredCase, CaseAnswer
from trigpoint.core.decision import Gate, RuleResult
from trigpoint.core.record import CheckRecord, Record
from trigpoint.registry.interface import Reader

Flip = Literal["broke", "unjudged", "less-often", "more-often", "mended"]
"""Worst first. The two in the middle take repeats, and may be chance unless the gate counted them."""

FLIP_WORDS: dict[Flip, str] = {
    "broke": "passed, and now fails",
    "unjudged": "passed, and can no longer be judged",
    "less-often": "passes less often",
    "more-often": "passes more often",
    "mended": "failed, and now passes",
}


@dataclass(frozen=True)
class Side:
    """One record's part of a flipped case. `answer` is the one that shows the flip best."""

    case: AnsweredCase
    answer: CaseAnswer

    def verdict_words(self, metric: str) -> str:
        """Such as "failed, score 0.25" or "passed 3 of 5"."""
        passed, judged = self.case.passes(metric)
        if not judged:
            return "not judged"
        words = "passed" if passed else "failed"
        if len(self.case.answers) > 1:
            words = f"passed {passed} of {judged}"
        score = self.answer.scores[metric].score
        return words if score in (None, 0, 1) else f"{words}, score {score:.3g}"

    def reason(self, metric: str) -> str | None:
        score = self.answer.scores.get(metric)
        return score.reason if score else None

    def to_json(self) -> dict[str, Any]:
        tries = {
            metric: dict(zip(("passed", "judged"), self.case.passes(metric), strict=True))
            for metric in self.case.metrics
        }
        return self.answer.to_json() | {"tries": tries, "answers": [each.answer for each in self.case.answers]}


@dataclass(frozen=True)
class FlippedCase:
    """`flips` has each pass rate on which it flipped, the worst first."""

    check: str
    old: Side
    new: Side
    flips: dict[str, Flip]
    counted_by: tuple[RuleResult, ...]
    """The max_new_failures rules that list it. Of a very long list, a finding has only one digest."""

    @property
    def counted(self) -> bool:
        return bool(self.counted_by)

    @property
    def flip(self) -> Flip:
        return next(iter(self.flips.values()))

    @property
    def words(self) -> str:
        """What became of it."""
        if self.counted and self.flip != "unjudged":
            return f"new failure: it {FLIP_WORDS[self.flip]}"
        if self.flip in ("less-often", "more-often"):
            return f"flaky: it {FLIP_WORDS[self.flip]}"
        return FLIP_WORDS[self.flip]

    def lines(self) -> Iterator[tuple[str, str]]:
        """All that a reader is shown of it, each text after its label."""
        case = self.new.case
        yield "input", case.input
        if case.expected is not None:
            yield "expected", case.expected
        for label, side in (("old", self.old), ("new", self.new)):
            yield f"{label} reply", side.answer.answer
            if side.answer.tools_called:
                yield f"{label} tools", ", ".join(side.answer.tools_called)
        for metric in self.flips:
            name = metric.removesuffix("_pass_rate")
            yield "score", f"{name}: {self.old.verdict_words(metric)}, then {self.new.verdict_words(metric)}"
            failing = self.old if self.flips[metric] in ("more-often", "mended") else self.new
            if reason := failing.reason(metric):
                yield "reason", reason

    def to_json(self) -> dict[str, Any]:
        case = self.new.case
        return {
            "check": self.check,
            "id": case.id or case.place,
            "vary": case.varied,
            "input": case.input,
            "expected": case.expected,
            "flip": self.flip,
            "metrics": self.flips,
            "counted": self.counted,
            "old": self.old.to_json(),
            "new": self.new.to_json(),
        }


def keeps_cases(check: CheckRecord) -> bool:
    """Whether it stored a transcript of cases, and its tool is here to read that."""
    from trigpoint.adapters.catalog import adapter_for, tool_names  # slow to load, and `gate` seldom gets here

    return check.tool in tool_names() and adapter_for(check.tool).transcript_name in check.artifacts


def answered_cases(reader: Reader, check: CheckRecord) -> Sequence[AnsweredCase] | None:
    """None if it keeps none, or they were redacted or left out of a bundle."""
    from trigpoint.adapters.catalog import adapter_for

    if not keeps_cases(check):
        return None
    adapter = adapter_for(check.tool)
    content = reader.artifact(check.artifacts[adapter.transcript_name or ""])
    return None if content is None else adapter.answered_cases(check, content)


def baseline_of(reader: Reader, record: Record) -> Record | None:
    """The record that it was judged against, if the reader has it. A runner's result does not."""
    if record.diff is None or all(entry.id != record.diff.baseline for entry in reader.history(record.model.id)):
        return None
    return reader.find(record.diff.baseline)


def flipped_cases(
    reader: Reader, old: Record, new: Record, only: Collection[str] = ()
) -> tuple[list[FlippedCase], list[str]]:
    """The cases that both records have and that flipped, worst first, and a note for each check that cannot tell."""
    found: list[FlippedCase] = []
    notes = []
    is_gated = new.diff is not None and new.diff.baseline == old.id
    for name, check in new.checks.items():
        if only and name not in only:
            continue
        earlier = old.checks.get(name) or old.checks.get(check.was or name)
        if check.status != "ok" or earlier is None or earlier.status != "ok":
            notes.append(f'"{name}" did not finish in both records.')
        elif not (keeps_cases(check) and keeps_cases(earlier)):
            notes.append(f'"{name}" keeps no cases with replies. `--flips` counts its items.')
        elif (before := answered_cases(reader, earlier)) is None or (after := answered_cases(reader, check)) is None:
            notes.append(f'The cases of "{name}" are withheld: they were redacted, or left out of this bundle.')
        else:
            found += flips_between(name, before, after, new.gate if is_gated else None)
            if unmatched := len({case.key for case in after} - {case.key for case in before}):
                notes.append(f'{unmatched:,} of the cases of "{name}" are new or edited, and have no older reply.')
    return sorted(found, key=_worst_first), notes


def flips_between(
    check: str, before: Sequence[AnsweredCase], after: Sequence[AnsweredCase], gate: Gate | None
) -> Iterator[FlippedCase]:
    """In the order of `after`. `gate` is the newer record's, if the older one is its baseline."""
    earlier = {case.key: case for case in before}
    from trigpoint.diff.passes import mark_of, salt_of  # slow to load, and `gate` has no use for it

    salt = salt_of(earlier)
    rules = [rule for rule in gate.rules if rule.check == check] if gate else []
    for new in after:
        if (old := earlier.get(new.key)) is None:
            continue
        flips = {metric: flip for metric in new.metrics if (flip := _flip(old.share(metric), new.share(metric)))}
        if not flips:
            continue
        flips = dict(sorted(flips.items(), key=lambda entry: get_args(Flip).index(entry[1])))
        metric, flip = next(iter(flips.items()))
        worse = flip not in ("more-often", "mended")
        mark = mark_of(new.key, salt)
        counted = tuple(rule for rule in rules if any(mark in finding.items for finding in rule.findings))
        yield FlippedCase(check, _side(old, metric, passed=worse), _side(new, metric, passed=not worse), flips, counted)


def _flip(old: float | None, new: float | None) -> Flip | None:
    if old is None or old == new:
        return None
    if new is None:
        return "unjudged" if old else None
    if (old, new) == (1, 0):
        return "broke"
    if (old, new) == (0, 1):
        return "mended"
    return "less-often" if new < old else "more-often"


def _side(case: AnsweredCase, metric: str, *, passed: bool) -> Side:
    telling = (answer for answer in case.answers if answer.scores[metric].passed is passed)
    return Side(case, next(telling, case.answers[0]))


def _worst_first(case: FlippedCase) -> tuple[bool, int, int, float, float]:
    """Among those of a kind, by how many metrics flipped, and then by how far the passes and the score fell."""
    metric = next(iter(case.flips))
    passes = (case.new.case.share(metric) or 0.0) - (case.old.case.share(metric) or 0.0)
    score = (case.new.answer.scores[metric].score or 0.0) - (case.old.answer.scores[metric].score or 0.0)
    return not case.counted, get_args(Flip).index(case.flip), -len(case.flips), passes, score
