"""What the gate raises outside the rules: signs that the numbers may not mean what the rules take them to."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from trigpoint.core.decision import Notice
from trigpoint.core.policy import Action
from trigpoint.core.record import Record
from trigpoint.core.shape import digest_of
from trigpoint.core.wording import capital, listed, plural
from trigpoint.diff.comparability import REBASELINE

if TYPE_CHECKING:  # `gate` and `status` make notices too, and compare nothing
    from trigpoint.diff.pair import RecordPair


def notice(code: str, check: str | None, raised: Action, message: str) -> Notice:
    """Its id follows from the code and the check alone, so that a review can name it."""
    return Notice(id=digest_of([code, check])[:12], code=code, check=check, raised=raised, message=message)


def sentences(clauses: Sequence[str], most: int = 3) -> str:
    """The first few distinct clauses as sentences, and how many more there are."""
    distinct = list(dict.fromkeys(clauses))
    told = [f"{capital(clause)}." for clause in distinct[:most]]
    if len(distinct) > most:
        told.append(f"The like holds for {plural(len(distinct) - most, 'more figure')}.")
    return " ".join(told)


def undermining_warnings(record: Record) -> Iterator[Notice]:
    """One for each check and code, under the warning's own code."""
    for name, check in record.checks.items():
        undermining = [warning for warning in check.warnings if warning.undermines and check.status == "ok"]
        for code in dict.fromkeys(warning.code for warning in undermining):
            words = " ".join(warning.message for warning in undermining if warning.code == code)
            yield notice(code, name, "open-review", f'The figures of "{name}" may mislead. {words}')


def nothing_measured(record: Record, empty_checks: Sequence[str]) -> Iterator[Notice]:
    """For each check that finished without a figure, and for a run that has no check."""
    for name in empty_checks:
        yield notice("nothing-measured", name, "open-review", f'"{name}" finished without one defined figure.')
    if not record.checks:
        yield notice("nothing-measured", None, "block-release", "The run has no check.")


def against_baseline(pair: "RecordPair") -> Iterator[Notice]:
    """For each of the baseline's checks that cannot be compared, or that the plan has dropped."""
    for name, comparability in pair.comparability.items():
        if comparability.obstacles:
            yield notice(
                "incomparable",
                name,
                "open-review",
                f'"{name}" cannot be compared with the baseline, because {listed(comparability.obstacles)}; '
                f"put that back. {if_renamed(pair, name)}Or {REBASELINE}",
            )
        elif _lacks_its_outcomes(pair, name):
            yield notice(
                "pairing-lost",
                name,
                "open-review",
                f'The baseline\'s outcomes of "{name}" were redacted, so its items cannot be compared one by one and a '
                "real worsening could pass as noise; run the baseline's revision again, and accept that record "
                "with `trigpoint baseline`.",
            )
    for name in pair.old.checks:
        if name not in pair.new.checks:
            yield notice(
                "check-dropped",
                name,
                "open-review",
                f'The baseline has the check "{name}" and the plan no longer does; put it back. If it was '
                f"renamed, give it `was: {name}`. Or {REBASELINE}",
            )


def if_renamed(pair: "RecordPair", name: str) -> str:
    """A sentence of advice, if one attribute of the check went and another came."""
    then, now = ({each for figure in side.of_check(name) for each in figure.by} for side in (pair.before, pair.after))
    if not (then - now and now - then):
        return ""
    return f"If a column was renamed, say so with `renamed: {{{min(then - now)}: {min(now - then)}}}`. "


def _lacks_its_outcomes(pair: "RecordPair", name: str) -> bool:
    comparability = pair.comparability[name]
    before, _ = pair.outcomes(name)
    kept_them = "outcomes" in pair.old.checks[name].artifacts
    return kept_them and not before and comparability.same_items and not comparability.same_outputs
