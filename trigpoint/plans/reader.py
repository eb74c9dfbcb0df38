"""Reads a plan file into a checked plan. Every fault is reported with its line."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trigpoint.adapters.catalog import adapter_for, tool_names
from trigpoint.adapters.interface import Context
from trigpoint.core.errors import InputError, SettingError
from trigpoint.core.plan import Plan, Recipient
from trigpoint.core.settings import Settings
from trigpoint.plans.checking import build, check_schema
from trigpoint.plans.document import MAX_BYTES, Document, Location
from trigpoint.plans.placeholders import expand
from trigpoint.plans.rules import Vocabularies, checked_rule

MAX_LABEL = 200


@dataclass(frozen=True)
class PlanFile:
    plan: Plan
    folder: Path
    content: bytes = field(repr=False)
    document: Document = field(repr=False)

    @contextlib.contextmanager
    def blaming(self, *location: str | int) -> Iterator[None]:
        """Turn a SettingError in the block into an InputError that names its line, under this location."""
        with _blaming(self.document, location):
            yield


def read_plan(path: Path, *, window: str, revision: str | None = None, needs_revision: bool = True) -> PlanFile:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Name your plan, or write one with `trigpoint init FILE`.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Name the plan's file.") from None
    folder = path.absolute().parent
    return parse_plan(str(path), content, folder, window=window, revision=revision, needs_revision=needs_revision)


def parse_plan(
    name: str, content: bytes, folder: Path, *, window: str, revision: str | None, needs_revision: bool = True
) -> PlanFile:
    """Check a plan and fill its placeholders. `revision` overrides the plan's own, and paths start at `folder`."""
    document = Document.parse(name, content)
    schema = Plan.model_json_schema()
    schema["properties"]["checks"]["additionalProperties"] = {"type": "object"}
    given = document.read(schema)
    check_schema(document, (), given, schema)

    if revision is None:
        revision = given["model"].get("revision")
    if revision is None and needs_revision:
        raise document.error(("model",), "the model has no revision. Give it one here, or pass --revision.")
    check_label("the window", window)
    with _blaming(document, ("model",)):
        check_label("the model's id", given["model"]["id"], SettingError)
    values = {"window": window}
    if revision is not None:
        values["revision"] = check_label("the revision", revision)

    checks = {name: _settings(document, name, check, values) for name, check in given["checks"].items()}
    model = given["model"] | {"revision": revision}
    plan = build(document, (), Plan.model_validate, given | {"model": model, "checks": checks})
    vocabularies = _vocabularies(document, plan, folder)
    rules = {}
    for position, rule in enumerate(plan.policy):
        with _blaming(document, ("policy", position)):
            checked = checked_rule(rule, vocabularies)
        rules[checked.id] = checked
    return PlanFile(plan.model_copy(update={"policy": tuple(rules.values())}), folder, content, document)


def read_recipients(path: Path) -> tuple[Recipient, ...]:
    """Who to tell that a plan is broken, as far as the broken plan still says."""
    try:
        given = Document.parse(str(path), path.read_bytes()).read(Plan.model_json_schema())
        return tuple(map(Recipient.model_validate, given.get("notify", ())))
    except (OSError, InputError, ValueError, TypeError):
        return ()


def check_label(what: str, label: str, error: type[InputError] = InputError) -> str:
    """The label itself, if it is fit to name a model, a revision, a window or a check."""
    if not label.strip() or len(label) > MAX_LABEL or not label.isprintable():
        raise error(f"{what} is {label[:40]!r}; it must be 1 to {MAX_LABEL} printable characters. Choose another.")
    return label


@contextlib.contextmanager
def _blaming(document: Document, location: Location) -> Iterator[None]:
    """Give a setting's fault its line. Any other InputError already names its place, in a file of the user's."""
    try:
        yield
    except SettingError as error:
        raise document.error((*location, *error.path), str(error)) from None


def _settings(document: Document, name: str, check: Mapping[str, Any], values: Mapping[str, str]) -> Settings:
    location = ("checks", name)
    with _blaming(document, location):
        check_label("a check's name", name, SettingError)
    if not isinstance(check.get("tool"), str):
        raise document.error(location, f'"{name}" names no tool. Add tool: and one of {", ".join(tool_names())}.')
    try:
        kind: type[Settings] = adapter_for(check["tool"]).settings
    except InputError as error:
        raise document.error((*location, "tool"), str(error)) from None
    schema = kind.model_json_schema()
    given = document.read(schema, location)
    check_schema(document, location, given, schema)
    return build(document, location, kind.model_validate, expand(kind, given, values))


def _vocabularies(document: Document, plan: Plan, folder: Path) -> Vocabularies:
    vocabularies = {}
    for name, settings in plan.checks.items():
        with _blaming(document, ("checks", name)):
            rules = tuple(rule for rule in plan.policy if rule.check == name)
            vocabularies[name] = adapter_for(settings.tool).metrics(settings, Context(name, folder, rules=rules))
    return vocabularies
