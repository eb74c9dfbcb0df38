"""What differs between two runs, and so whether a check's numbers can be compared and the model held to account."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from trigpoint.core.comparison import Cause, PinChange, Remark
from trigpoint.core.outcomes import Outcomes
from trigpoint.core.record import CheckRecord, Record
from trigpoint.core.wording import listed, plural, rule_words


@dataclass(frozen=True)
class Comparability:
    """How one finished check stands to its twin in the older record."""

    obstacles: tuple[str, ...]
    """Why the two cannot be compared, each as a clause."""
    same_items: bool
    same_outputs: bool
    added: int
    """How many items joined a check that grows, all the older ones being still there."""


def comparability_of(old: CheckRecord, new: CheckRecord, before: Outcomes, after: Outcomes) -> Comparability:
    same_items = old.fingerprint == new.fingerprint
    added = _added(before, after) if old.grows and new.grows and not same_items else 0
    obstacles = []
    if old.tool != new.tool:
        obstacles.append(f"the tool changed from {old.tool} to {new.tool}")
    elif _lock(old) != _lock(new):
        obstacles.append("the tool's locked environment changed")
    for role, was, now in (
        ("data", old.pins.data, new.pins.data),
        ("instrument", old.pins.instrument, new.pins.instrument),
    ):
        if names := _differing(was, now):
            obstacles.append(f"its {role} settings changed ({listed(names)})")
    if not same_items and not added and not (old.rolling and new.rolling):
        late = ", and the older record was not rolling" if new.rolling else ""
        obstacles.append(f"its data are not the same items{late}")
    if old.rolling and new.rolling and new.fingerprint is None:
        same_items = False
    same_outputs = same_items and new.outputs is not None and old.outputs == new.outputs
    return Comparability(tuple(obstacles), same_items, same_outputs, added)


def _added(before: Outcomes, after: Outcomes) -> int:
    """Zero unless every older key is still there. Items that cannot be shown to be there are not."""
    added = 0
    for name, series in before.items():
        keys = after[name].keys if name in after else None
        if series.keys is None or keys is None or not set(keys).issuperset(series.keys):
            return 0
        added = max(added, len(keys) - len(series.keys))
    return added


def _lock(check: CheckRecord) -> str | None:
    return check.artifacts["lock"].sha256 if "lock" in check.artifacts else None


def _differing(old: Mapping[str, JsonValue], new: Mapping[str, JsonValue]) -> list[str]:
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def pin_changes(old: Record, new: Record, comparability: Mapping[str, Comparability]) -> Iterator[PinChange]:
    yield from _changes("model", None, old.model.to_json(), new.model.to_json())
    for name in {**old.checks, **new.checks}:
        was, now = old.checks.get(name), new.checks.get(name)
        if was is None or now is None:
            yield PinChange(cause="settings", check=name, pin="check", old=was and was.tool, new=now and now.tool)
        elif name in comparability:
            yield from _check_changes(name, was, now, comparability[name])
    before, after = ({rule.id: rule for rule in record.policy} for record in (old, new))
    for rule in (rule for rule in old.policy if rule.id not in after):
        yield PinChange(cause="policy", check=rule.check, pin="rule", old=rule_words(rule))
    for rule in (rule for rule in new.policy if rule.id not in before):
        yield PinChange(cause="policy", check=rule.check, pin="rule", new=rule_words(rule))
    yield from _changes("policy", None, old.statistics.to_json(), new.statistics.to_json())


def _changes(
    cause: Cause, check: str | None, old: Mapping[str, JsonValue], new: Mapping[str, JsonValue]
) -> Iterator[PinChange]:
    for name in _differing(old, new):
        yield PinChange(cause=cause, check=check, pin=name, old=old.get(name), new=new.get(name))


def _check_changes(name: str, old: CheckRecord, new: CheckRecord, stand: Comparability) -> Iterator[PinChange]:
    def facts(check: CheckRecord) -> dict[Cause, dict[str, JsonValue]]:
        fingerprint = f"{check.fingerprint.method}:{check.fingerprint.digest}" if check.fingerprint else None
        return {
            "model": check.pins.model | ({"outputs": check.outputs} if _outputs_moved(old, new, stand) else {}),
            "data": check.pins.data | {"fingerprint": fingerprint},
            "tool": {
                "tool": check.tool,
                "version": check.version,
                "lock": _lock(check),
                "method": check.pins.method.version,
            },
            "settings": check.pins.instrument | {"rolling": check.rolling},
        }

    before, after = facts(old), facts(new)
    for cause in before:
        yield from _changes(cause, name, before[cause], after[cause])


def _outputs_moved(old: CheckRecord, new: CheckRecord, stand: Comparability) -> bool:
    """Other outputs speak of the model only when everything else held still."""
    return stand.same_items and not stand.obstacles and bool(old.outputs and new.outputs) and not stand.same_outputs


def remarks_on(name: str, old: Record, new: Record, stand: Comparability) -> Iterator[Remark]:
    was, now = old.checks[name], new.checks[name]
    same_model = old.model == new.model and was.pins.model == now.pins.model

    def remark(code: str, message: str) -> Remark:
        return Remark(code=code, check=name, message=message)

    figures = (each for each in new.measurements if each.check == name)
    if corrected := sorted({each.metric for each in figures if was.pins.method.differs_on(now.pins.method, each)}):
        yield remark(
            "method-corrected",
            f'Trigpoint\'s method for {listed(corrected)} in "{name}" was corrected between versions '
            f"{was.pins.method.version} and {now.pins.method.version}, so those figures are not compared.",
        )
    if stand.obstacles:
        yield remark(
            "incomparable",
            f'"{name}" cannot be compared, because {listed(stand.obstacles)}, '
            "so no move in it can be put down to the model.",
        )
    elif same_model and _outputs_moved(was, now, stand):
        yield remark(
            "same-revision-other-outputs",
            f'Revision {new.model.revision} gave other outputs on the same items of "{name}": the model behind '
            "that name was swapped, or it is not deterministic.",
        )
    elif old.model != new.model and stand.same_outputs:
        yield remark(
            "new-revision-same-outputs",
            f"{new.model.id} {new.model.revision} gave exactly the outputs of {old.model.id} {old.model.revision} "
            f'in "{name}", so its file may be stale.',
        )
    elif stand.added:
        yield remark(
            "items-added",
            f'"{name}" has {plural(stand.added, "new item")}; its changes are taken over the older items alone.',
        )
    elif not stand.same_items:
        blame = "the model is the same, so a move comes from the data"
        if not same_model:
            blame = "a move may come from the data as well as from the model; score both on the same rows to tell"
        yield remark("new-items", f'"{name}" has new items, so it is compared unpaired, and {blame}.')
