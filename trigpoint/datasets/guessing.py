"""Guesses which column is which, from the names and the first rows."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from trigpoint.core.errors import InputError
from trigpoint.datasets.readers.header import is_header
from trigpoint.datasets.source import TableSource
from trigpoint.datasets.values import as_number, folded, is_whole, outcome, plain

SAMPLE_VALUES = 2_000_000
_WORDS = {
    "prediction": "prediction predictions predicted pred preds yhat hat decision output",
    "score": "score scores probability proba prob risk likelihood confidence logit",
    "label": "label labels truth true actual observed target outcome y gt",
    "decision": "approved accepted selected hired admitted flagged shortlisted granted denied rejected",
    "event": "repaid default defaulted recid recidivism reoffended qualified churned fraud class income readmitted",
    "sensitive": "race ethnicity ethnic sex gender age religion disability disabled nationality marital veteran "
    "pregnancy orientation citizenship caste group protected sensitive",
    "id": "id uuid key applicant candidate",
}
_WEIGHTS = ("sample_weight", "survey_weight", "sampling_weight")
_AFFIRMATIVE = (
    "y t approved approve accepted accept selected hired hire admit admitted pass passed positive good high >50k"
)
_PLACEHOLDERS = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "?", "-", "#N/A")


@dataclass(frozen=True)
class Guess:
    """`why` is empty for what the user gave."""

    value: Any
    why: str = ""


@dataclass(frozen=True)
class ColumnSample:
    name: str
    spellings: Counter[str]

    @property
    def values(self) -> list[str]:
        return [text for text, _ in self.spellings.most_common() if text and text not in _PLACEHOLDERS]

    @property
    def classes(self) -> set[str]:
        return set(map(outcome, self.values))

    @property
    def numeric(self) -> bool:
        return bool(self.values) and all(as_number(text) is not None for text in self.values)

    @property
    def continuous(self) -> bool:
        return self.numeric and (len(self.values) > 20 or not all(map(is_whole, self.values)))

    def named_as(self, role: str) -> bool:
        """Whether a word of the column's name is a usual one for that role."""
        words = re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).casefold())
        return bool(set(words) & set(_WORDS[role].split()))


def guess_settings(source: TableSource, given: Mapping[str, Any]) -> dict[str, Guess]:
    """What was given, and a guess at each other key that the file seems to need."""
    if not is_header(source.header):
        raise InputError(f"the first row of {source.name} looks like data. Name its columns with --columns a,b,c.")
    rows = [fields for _, fields in islice(source.lines(), min(100_000, SAMPLE_VALUES // len(source.header)))]
    if not rows:
        raise InputError(f"{source.name} has a header and no rows. Check the step that wrote it.")
    columns = [ColumnSample(name, _spellings([row[at] for row in rows])) for at, name in enumerate(source.header)]
    guesser = _Guesser(source, columns, {key: Guess(value) for key, value in given.items()})
    guesser.roles()
    guesser.task()
    guesser.attributes()
    guesser.gaps()
    return guesser.found


def _spellings(texts: list[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text, count in Counter(texts).items():
        counts[plain(text)] += count
    return counts


def _guess_positive(classes: Mapping[str, str], column: ColumnSample) -> Guess:
    for value, text in classes.items():
        if value.rstrip(".") in _AFFIRMATIVE.split():
            return Guess(text, "its meaning")
    if column.values:
        return Guess(column.values[-1], "the rarer class")
    return Guess(min(classes))


@dataclass
class _Guesser:
    source: TableSource
    columns: list[ColumnSample]
    found: dict[str, Guess]

    def chosen(self, key: str) -> list[ColumnSample]:
        """The columns that this key names so far."""
        value = self.found[key].value if key in self.found else []
        names = [value] if isinstance(value, str) else value
        return [self.columns[self.source.column(name, key)] for name in names]

    def free(self) -> list[ColumnSample]:
        roles = ("id", "label", "prediction", "score", "weight", "sensitive")
        taken = {column.name for key in roles for column in self.chosen(key)}
        return [column for column in self.columns if column.name and column.values and column.name not in taken]

    def pick(self, key: str, why: str, fits: Callable[[ColumnSample], bool]) -> None:
        if key not in self.found and (fitting := list(filter(fits, self.free()))):
            if others := [column.name for column in fitting[1:4]]:
                why += f"; or {', '.join(others)}"
            self.found[key] = Guess(fitting[0].name, why)

    def roles(self) -> None:
        self.pick("id", "its name, and no value repeats", lambda c: c.named_as("id") and max(c.spellings.values()) == 1)
        self.pick("weight", "its name", lambda c: folded(c.name) in _WEIGHTS and c.numeric)
        self.pick(
            "label",
            "its name",
            lambda c: c.named_as("label") and not c.named_as("prediction") and not c.named_as("score"),
        )
        amounts = any(column.continuous for column in self.chosen("label")) or self.has_value("task", "regression")
        if "score" not in self.found and "threshold" not in self.found:
            self.pick("prediction", "its name", lambda c: c.named_as("prediction") and (amounts or not c.continuous))
            self.pick(
                "prediction", "its name, and two values", lambda c: c.named_as("decision") and len(c.classes) <= 2
            )
            self.pick(
                "prediction", "a score of only 0 and 1", lambda c: c.named_as("score") and c.classes <= {"0", "1"}
            )
        self.pick("label", "its name, and two values", lambda c: c.named_as("event") and len(c.classes) == 2)
        if "prediction" in self.found:
            self.pick("label", "its name, and two values", lambda c: c.named_as("decision") and len(c.classes) == 2)
        if not amounts and all(len(c.classes) <= 2 for key in ("label", "prediction") for c in self.chosen(key)):
            self.pick("score", "its name, and it holds numbers", lambda c: c.named_as("score") and c.numeric)
            self.pick("score", "it holds scores, not classes", lambda c: c.named_as("prediction") and c.continuous)
        if not {"label", "prediction", "score"} & set(self.found):
            raise InputError(
                f"no column of {self.source.name} is named like a prediction, a score or a label. Say which is which "
                f"with --prediction or --score, and --label. The columns are: {', '.join(self.source.header[:30])}."
            )

    def has_value(self, key: str, value: str) -> bool:
        return key in self.found and self.found[key].value == value

    def task(self) -> None:
        outcomes = [*self.chosen("label"), *self.chosen("prediction")]
        classes = {outcome(text): text for column in outcomes for text in column.values}
        if outcomes and all(column.continuous for column in outcomes) and "prediction" in self.found:
            self.found.setdefault("task", Guess("regression", "the predictions are amounts"))
        elif any(len(column.classes) > 2 for column in outcomes) and "positive" not in self.found:
            self.found.setdefault("task", Guess("multiclass", f"{len(classes)} classes"))
        if "task" in self.found and not self.has_value("task", "binary"):
            return
        if not set(classes) <= {"0", "1"}:
            self.found.setdefault("positive", _guess_positive(classes, outcomes[0]))
        if "prediction" not in self.found and (scores := self.chosen("score")) and scores[0].numeric:
            numbers = sorted(as_number(text) or 0.0 for text in scores[0].values)
            probabilities = numbers[0] >= 0 and numbers[-1] <= 1
            middle = 0.5 if probabilities else numbers[len(numbers) // 2]
            self.found.setdefault("threshold", Guess(middle, "only a placeholder: set the one that you use"))

    def attributes(self) -> None:
        fitting = [c for c in self.free() if c.named_as("sensitive") and (c.numeric or len(c.values) <= 100)]
        # An age beside its bands would say the same twice.
        banded = any(not c.continuous and "age" in folded(c.name).split("_") for c in fitting)
        fitting = [c for c in fitting if not (banded and folded(c.name) == "age" and c.continuous)]
        if fitting:
            self.found.setdefault("sensitive", Guess([column.name for column in fitting[:6]], "their names"))
        if cut := [column.name for column in self.chosen("sensitive") if column.continuous]:
            self.found["bins"] = Guess({name: {"quantiles": 4} for name in cut}, "too many values to be groups")

    def gaps(self) -> None:
        """Rows with no output are not dropped on a guess: that is for the user to decide."""
        measured = [column for key in ("label", "prediction", "score", "weight") for column in self.chosen(key)]
        measured += [column for column in self.chosen("sensitive") if column.continuous]
        if missing := [text for text in _PLACEHOLDERS if any(text in column.spellings for column in measured)]:
            self.found["missing"] = Guess(missing, "they stand among the numbers or classes")
        if any(text in column.spellings for column in self.chosen("label") for text in ("", *missing)):
            self.found["unlabelled"] = Guess("keep", "some rows have no label")
