"""What changed between two runs, by cause, and what a reader should know before putting a move down to the model."""

from collections.abc import Iterator, Mapping

from pydantic import JsonValue

from trigpoint.core.comparison import Cause, PinChange, Remark
from trigpoint.core.record import CheckRecord
from trigpoint.core.wording import listed, plural, rule_words
from trigpoint.diff.comparability import REBASELINE, differing_pins, incomparable_words, pins_to_compare
from trigpoint.diff.pair import RecordPair

_Pins = Mapping[str, JsonValue]


def pin_changes(pair: RecordPair) -> Iterator[PinChange]:
    """Every difference between the two runs: in the model, then in each check, then in the policy."""
    old, new = pair.old, pair.new
    yield from _changes("model", None, old.model.to_json(), new.model.to_json())

    for name in {**old.checks, **new.checks}:
        if name not in old.checks:
            yield PinChange(cause="settings", check=name, pin="check", old=None, new=new.checks[name].tool)
        elif name not in new.checks:
            yield PinChange(cause="settings", check=name, pin="check", old=old.checks[name].tool, new=None)
        elif name in pair.comparability:
            outputs_under = _cause_of_other_outputs(pair, name)
            with_method = bool(pair.comparability[name].corrected_metrics)
            before = _pins_by_cause(old.checks[name], outputs_under=outputs_under, with_method=with_method)
            after = _pins_by_cause(new.checks[name], outputs_under=outputs_under, with_method=with_method)
            for cause in before:
                yield from _changes(cause, name, before[cause], after[cause])

    in_both = {rule.id for rule in old.policy} & {rule.id for rule in new.policy}
    for rule in old.policy:
        if rule.id not in in_both:
            yield PinChange(cause="policy", check=rule.check, pin="rule", old=rule_words(rule))
    for rule in new.policy:
        if rule.id not in in_both:
            yield PinChange(cause="policy", check=rule.check, pin="rule", new=rule_words(rule))
    yield from _changes("policy", None, old.statistics.to_json(), new.statistics.to_json())


def _changes(cause: Cause, check: str | None, old: _Pins, new: _Pins) -> Iterator[PinChange]:
    for name in differing_pins(old, new):
        yield PinChange(cause=cause, check=check, pin=name, old=old.get(name), new=new.get(name))


def _pins_by_cause(check: CheckRecord, *, outputs_under: Cause | None, with_method: bool) -> dict[Cause, _Pins]:
    """The method is a cause only where a correction of it keeps a figure from being compared."""
    tool: dict[str, JsonValue] = {"tool": check.tool, "version": check.version, "lock": check.lock_digest}
    if with_method:
        tool["method"] = check.pins.method.version
    pins = pins_to_compare(check)
    by_cause: dict[Cause, _Pins] = {
        "model": pins.model,
        "data": pins.data | {"fingerprint": check.fingerprint_label},
        "tool": tool,
        "settings": pins.instrument | {"rolling": check.rolling},
    }
    if outputs_under:
        by_cause[outputs_under] = {**by_cause[outputs_under], "outputs": check.outputs}
    return by_cause


def _cause_of_other_outputs(pair: RecordPair, name: str) -> Cause | None:
    """New rows can have the old fingerprint, if it covers only counts. Their outputs then stand for them."""
    if _model_gave_other_outputs(pair, name):
        return "model"
    old, new = pair.old.checks[name], pair.new.checks[name]
    has_old_fingerprint = new.fingerprint is not None and old.fingerprint == new.fingerprint
    return "data" if has_old_fingerprint and not pair.comparability[name].same_items else None


def _model_gave_other_outputs(pair: RecordPair, name: str) -> bool:
    """Other outputs speak of the model only when everything else held still."""
    comparability = pair.comparability[name]
    held_still = comparability.same_items and not comparability.obstacles and not comparability.corrected_metrics
    both_known = bool(pair.old.checks[name].outputs and pair.new.checks[name].outputs)
    return held_still and both_known and not comparability.same_outputs


def remarks_on(pair: RecordPair, name: str) -> Iterator[Remark]:
    """What limits the comparison of one check that finished in both records."""
    old, new = pair.old, pair.new
    old_pins, new_pins = pins_to_compare(old.checks[name]), pins_to_compare(new.checks[name])
    comparability = pair.comparability[name]
    same_model = old.model == new.model and old_pins.model == new_pins.model

    def remark(code: str, message: str) -> Remark:
        return Remark(code=code, check=name, message=message)

    if corrected := sorted(comparability.corrected_metrics):
        yield remark(
            "method-corrected",
            f'Trigpoint\'s method for {listed(corrected)} in "{name}" was corrected between versions '
            f"{old_pins.method.version} and {new_pins.method.version}, so those figures are not compared. "
            f"{REBASELINE}",
        )
    if restated := sorted(pair.restated_metrics[name]):
        yield remark(
            "method-restated",
            f'Trigpoint\'s method for {listed(restated)} in "{name}" was corrected between versions '
            f"{old_pins.method.version} and {new_pins.method.version}, so the earlier method's figures were worked "
            "out again from their stored operands, and then compared.",
        )
    if comparability.incomparable:
        yield remark(
            "incomparable-figures", f'In "{name}", {incomparable_words(comparability.incomparable)}. {REBASELINE}'
        )
    if comparability.obstacles:
        yield remark(
            "incomparable",
            f'"{name}" cannot be compared, because {listed(comparability.obstacles)}, '
            f"so no move in it can be put down to the model. {REBASELINE}",
        )
    elif rows := comparability.changed_rows:
        yield remark(
            "rows-changed",
            f'"{name}" has {rows.words}; its changes are taken over the rows that it shares with the older record.',
        )
    elif same_model and _model_gave_other_outputs(pair, name):
        yield remark(
            "same-revision-other-outputs",
            f'Revision {new.model.revision} gave other outputs on the same items of "{name}": the model behind '
            "that name was swapped, or it is not deterministic.",
        )
    elif old.model != new.model and comparability.same_outputs:
        yield remark(
            "new-revision-same-outputs",
            f"{new.model.id} {new.model.revision} gave exactly the outputs of {old.model.id} {old.model.revision} "
            f'in "{name}", so its file may be stale.',
        )
    elif comparability.added:
        yield remark(
            "items-added",
            f'"{name}" has {plural(comparability.added, "new item")}; '
            "its changes are taken over the older items alone.",
        )
    elif not comparability.same_items:
        blame = "the model is the same, so a move comes from the data"
        if not same_model:
            blame = "a move may come from the data as well as from the model; score both on the same rows to tell"
        yield remark("new-items", f'"{name}" has new items, so it is compared unpaired, and {blame}.')
