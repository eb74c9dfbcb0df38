"""Writes a first plan for a predictions file."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trigpoint.adapters.catalog import adapter_for
from trigpoint.adapters.interface import Context
from trigpoint.adapters.tabular.cautions import UNREVIEWED
from trigpoint.core.errors import InputError
from trigpoint.datasets.guessing import Guess, guess_settings
from trigpoint.datasets.source import open_source
from trigpoint.plans.reader import parse_plan

CHECK = "fairness"
_MEANINGS = {
    "columns": "the file has no header",
    "sheet": "the sheet that holds the table",
    "missing": "spellings of no value",
    "task": "binary, multiclass or regression",
    "id": "lets windows be compared row by row",
    "label": "the true outcome",
    "unlabelled": "such rows count in the selection metrics only",
    "prediction": "the model's decision",
    "score": "the model's score",
    "threshold": "positive when score >= threshold",
    "positive": "the positive class",
    "favourable": "the outcome that a person wants",
    "weight": "sample weights",
    "sensitive": "the attributes whose groups are compared",
    "bins": "the baseline freezes the edges",
}
_BARE = re.compile(r"(?!(?:null|true|false|yes|no|on|off)$)[A-Za-z_][\w./-]*(?: [\w./-]+)*", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Scaffold:
    """`fault` is why the plan as written cannot run yet."""

    path: Path
    guesses: Mapping[str, Guess]
    notes: tuple[str, ...]
    fault: str | None


def scaffold(file: Path, out: Path, model: str | None, given: Mapping[str, Any]) -> Scaffold:
    """Write a plan for `file` at `out`, guessing each setting that is not given."""
    if out.exists() or out.is_symlink():
        raise InputError(f"{out} already exists, and init overwrites nothing. Move it, or name another with --out.")
    wanted = [given[key] for key in ("id", "label", "prediction", "score", "weight") if key in given]
    wanted += given.get("sensitive", [])
    with open_source(
        file, str(file), wanted=wanted, columns=given.get("columns", ()), sheet=given.get("sheet")
    ) as table:
        guesses = guess_settings(table, given)
    folder = out.absolute().parent
    data = Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve())).as_posix()
    text = "\n".join(_lines(model or file.name.partition(".")[0] or "model", data, guesses)) + "\n"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with out.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}. Name another place with --out.") from None
    return Scaffold(out, guesses, tuple(_notes(guesses)), _fault(str(out), text, folder))


def spelt(value: Any) -> str:
    """A value as YAML, in quotes wherever it could be read as something else."""
    if isinstance(value, list):
        return f"[{', '.join(map(spelt, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{spelt(key)}: {spelt(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str) and _BARE.fullmatch(value):
        return value
    return "".join(map(_printable, json.dumps(value, ensure_ascii=False)))


def _printable(character: str) -> str:
    return character if character.isprintable() else f"\\U{ord(character):08x}"


def _commented(code: str, comment: str) -> str:
    return f"{code:<39} # {''.join(filter(str.isprintable, comment))}"


def _line(key: str, value: Any, comment: str) -> str:
    return _commented(f"    {key}: {spelt(value)}", comment)


def _lines(model: str, data: str, guesses: Mapping[str, Guess]) -> Iterator[str]:
    yield "# What to measure, and what to make of it. `trigpoint validate` checks this file."
    yield "model:"
    yield _commented(f"  id: {spelt(model)}", "the name under which its history is kept")
    yield _commented("  revision: v1", "or pass --revision to each run")
    yield f"\nchecks:\n  {CHECK}:"
    yield _line("tool", "fairlearn", "or aif360")
    yield _line("data", data, "relative to this plan; {revision} and {window} expand")
    for key, meaning in _MEANINGS.items():
        if guess := guesses.get(key):
            comment = f"{meaning} (guessed: {guess.why})" if guess.why else meaning
            yield _line(key, guess.value, comment)
    attributes = guesses["sensitive"].value if "sensitive" in guesses else []
    if _task(guesses) == "binary" and "favourable" not in guesses:
        yield _commented("    # favourable: 0", "if the positive class is the outcome that people do not want")
    if len(attributes) > 1:
        yield _commented("    # intersections: true", "also cross the attributes")
    if not attributes:
        yield _commented("    # sensitive: [race, sex]", "the attributes whose groups are compared; needs a rationale")
    yield _commented("    # rolling: true", "if each window brings new rows")
    if "rationale" in guesses:
        yield f"    rationale: {spelt(guesses['rationale'].value)}"
    elif attributes:
        yield "    # The choice of metric is a decision, and the record keeps it. Say which harm you guard against."
        yield f"    rationale: {spelt(UNREVIEWED)}"
    yield "\n# Starting points: set the bounds that you need. Actions: block-release, open-review, investigate."
    rules = [{"check": CHECK} | rule for rule in _rules(guesses, attributes)]
    yield "policy:" if rules else "policy: []"
    yield from (f"  - {spelt(rule)}" for rule in rules)
    yield "\n# The standards that each record is evidence for."
    yield "evidence:\n  - {standard: aisvs-1.01, level: 2}"


def _task(guesses: Mapping[str, Guess]) -> str:
    return str(guesses["task"].value) if "task" in guesses else "binary"


def _rules(guesses: Mapping[str, Guess], attributes: list[str]) -> Iterator[dict[str, Any]]:
    labelled = "label" in guesses
    decides = "prediction" in guesses or "threshold" in guesses
    review = {"decide": "interval", "action": "open-review"}
    if _task(guesses) == "regression":
        if labelled:
            yield {"metric": "mae", "max_regression": 0, "action": "open-review"}
        metric = "mae_min_ratio" if labelled else "mean_prediction_min_ratio"
        yield from ({"metric": metric, "by": [name], "floor": 0.8} | review for name in attributes)
        return
    if labelled and decides:
        yield {"metric": "accuracy", "max_regression": 0.02, "action": "block-release"}
    metric = "impact_ratio" if decides else "base_rate_min_ratio"
    for name in attributes:
        yield {"metric": metric, "by": [name], "floor": 0.8} | review
        if labelled and decides:
            yield {"metric": "equalized_odds_difference", "by": [name], "ceiling": 0.1} | review
            yield {"metric": "tpr", "by": [name], "max_regression": 0.03, "action": "open-review"}


def _notes(guesses: Mapping[str, Guess]) -> Iterator[str]:
    if "sensitive" not in guesses:
        yield "No column is named like a sensitive attribute, so only performance is measured. Add them to sensitive."
    elif "rationale" not in guesses:
        yield "The rationale only says that you have not written one, and each run warns of it. Put in your own."
    if "label" not in guesses:
        yield "No column is named like a label, so only selection is measured."
    if _task(guesses) == "binary" and "favourable" not in guesses:
        yield "The positive class is taken to be the outcome that people want. If it is a risk, set favourable."


def _fault(name: str, text: str, folder: Path) -> str | None:
    try:
        written = parse_plan(name, text.encode(), folder, window="first", revision=None)
        settings = written.plan.checks[CHECK]
        with written.blaming("checks", CHECK):
            adapter_for(settings.tool).prepare(settings, Context(CHECK, folder))
    except InputError as error:
        return str(error)
    return None
