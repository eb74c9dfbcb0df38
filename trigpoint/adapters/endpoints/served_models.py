"""What the names of the models that answered say against a check's figures."""

from collections.abc import Collection, Iterator

from trigpoint.core.record import CheckWarning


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
