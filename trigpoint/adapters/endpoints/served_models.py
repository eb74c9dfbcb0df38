"""What the names of the models that answered say against a check's figures."""

import re
from collections.abc import Collection, Iterator

from trigpoint.core.record import CheckWarning
from trigpoint.core.shape import digest

# Such as gpt-4o-2024-08-06, org/model:Q4_K_M or claude@20240620, but not a sentence or an email address.
_MODEL_NAME = re.compile(r"[\w.:/\\+=~-]{1,200}(@[\w:-]{1,72})?", re.ASCII)


def recorded_name(served: str, asked: str | None) -> str:
    """A server can put anything in "model". What is not shaped like a name is pinned by its digest."""
    if served == asked or _MODEL_NAME.fullmatch(served):
        return served[:200]
    return f"sha256:{digest(served.encode())[:16]}"


def several_models(role: str, served: Collection[str]) -> Iterator[CheckWarning]:
    """A figure that mixes the work of two models is about neither."""
    if len(served) > 1:
        message = (
            f"More than one model answered as the {role}: {', '.join(served)}. "
            "Name a dated model, or turn off the server's fallback, and run again."
        )
        yield CheckWarning(code="several-models", message=message, undermines=True)


def self_judged(targets: Collection[str], judges: Collection[str]) -> Iterator[CheckWarning]:
    """Takes the names of the models that answered in each role."""
    if set(targets) & set(judges):
        message = (
            "The judge is the model under test, so it scores its own answers and changes when it does. "
            "Name another model as the judge."
        )
        yield CheckWarning(code="self-judged", message=message, undermines=True)
