"""The methods by name and family, and the user's own code."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trigpoint.core.errors import InputError, suggest

UNMITIGATED = "unmitigated"
LEARNERS = ("lightgbm", "logistic")
Family = Literal["pre", "in", "post", "own", "none"]


@dataclass(frozen=True)
class MitigationMethod:
    """`budgeted` is whether its decisions can be held to a budget. `code` is what the worker is told to run."""

    name: str
    family: Family
    budgeted: bool = True
    code: str | None = None


BUILT_IN = (
    MitigationMethod("reweighing", "pre"),
    MitigationMethod("prevalence-sampling", "pre"),
    MitigationMethod("correlation-remover", "pre"),
    MitigationMethod("exponentiated-gradient", "in", budgeted=False),
    MitigationMethod("grid-search", "in"),
    MitigationMethod("fairgbm", "in"),
    MitigationMethod("threshold-optimizer", "post", budgeted=False),
    MitigationMethod("reject-option", "post", budgeted=False),
    MitigationMethod("group-thresholds", "post"),
)


def users_code(flag: str, reference: str) -> str:
    """FILE.py:FUNCTION, with the file's whole path. The file is parsed here, and run only by a worker."""
    file, _, function = reference.rpartition(":")
    if not Path(file).is_file() or not function.isidentifier():
        raise InputError(f'{flag} is "{reference}", which names no file and function. Write it as in mine.py:build.')
    try:
        compile(Path(file).read_bytes(), file, "exec")
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{file} is not valid Python: {error}. Fix it.") from None
    return f"{Path(file).absolute()}:{function}"


def learner_named(name: str) -> str:
    if ":" in name:
        return users_code("--learner", name)
    if name not in LEARNERS:
        raise InputError(f'There is no learner "{name}". Choose lightgbm, logistic, or your own as FILE.py:FUNCTION.')
    return name


def chosen_methods(
    asked: Sequence[str], *, scores_only: bool, budgeted: bool
) -> tuple[list[MitigationMethod], list[str]]:
    """The methods to search, after the unmitigated model, and a note on those of a family that cannot be."""

    def obstacle(method: MitigationMethod) -> str | None:
        if scores_only and method.family in ("pre", "in"):
            return "it retrains, and only scores were given"
        if budgeted and not method.budgeted:
            return "it cannot keep to a budget"
        return None

    found: list[MitigationMethod] = []
    for name in asked or ["all"]:
        if ":" in name:
            found.append(MitigationMethod(name, "own", code=users_code("--methods", name)))
            continue
        word = name.lower().replace("_", "-").removesuffix("processing").removesuffix("-")
        matches = [
            each for each in BUILT_IN if word.replace("-", "") in ("all", each.family, each.name.replace("-", ""))
        ]
        if not matches:
            known = [*(each.name for each in BUILT_IN), "pre", "in", "post", "all"]
            raise InputError(f'There is no method "{name}". {suggest(name, known)}')
        if all(map(obstacle, matches)):
            raise InputError(f"--methods {name} cannot be used, since {obstacle(matches[0])}. Try group-thresholds.")
        found += matches
    found = list(dict.fromkeys(found))
    notes = [
        f"Left out, as {why.replace('it ', 'each ', 1)}: {', '.join(m.name for m in found if obstacle(m) == why)}."
        for why in dict.fromkeys(filter(None, map(obstacle, found)))
    ]
    return [MitigationMethod(UNMITIGATED, "none"), *(each for each in found if not obstacle(each))], notes
