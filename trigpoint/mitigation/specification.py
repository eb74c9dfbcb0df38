"""What a mitigation starts from: the record, the rule, and the settings by which its table is read and measured."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from trigpoint.adapters.tabular.cautions import UNREVIEWED
from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.core.errors import InputError
from trigpoint.core.policy import Rule
from trigpoint.core.record import CheckRecord, Record
from trigpoint.datasets.source import TableSource
from trigpoint.datasets.values import folded
from trigpoint.mitigation import goal as goals
from trigpoint.mitigation.goal import Goal
from trigpoint.mitigation.request import MitigationRequest
from trigpoint.plans.reader import check_label
from trigpoint.registry.store import Registry

_CUTS = ("threshold", "top_k", "top_percent")
_INHERITED = (
    *("tool", "rationale", "label", "positive", "favourable", "sensitive", "bins", "missing", "similar_groups"),
    *("intersections", "reference", "unlabelled", "id", "weight", "where", "score", *_CUTS),
)


@dataclass(frozen=True)
class Brief:
    """`settings` has a `score` only when the user's scores are all there is. `policy` is the ready plan's."""

    model: str
    record: Record | None
    goal: Goal
    policy: tuple[Rule, ...]
    settings: FairnessSettings
    outputs: tuple[str, ...]
    """The columns in which the record's model gave its outputs, which are no features."""
    notes: tuple[str, ...]

    @property
    def check(self) -> CheckRecord | None:
        return self.record.checks[self.goal.rule.check] if self.record else None


def find_record(request: MitigationRequest) -> tuple[Record, str] | None:
    """The record and its check. A rule of the user's own is tied to the latest record only if that is of this table."""
    registry = Registry(request.registry)
    models = registry.models()
    if not request.metric:
        if not models:
            raise InputError(
                f"{request.registry} has no record, and so no breached rule. Name a rule, as in --metric "
                "demographic_parity_difference --ceiling 0.05, with --label and --sensitive; or give --registry."
            )
        record = registry.find(request.record, request.model)
        return record, goals.breached_rule(record, request.rule).check
    named = request.record is not None or request.model in models
    label = request.settings.get("label")
    if not named and (request.model or not models or (len(models) > 1 and label)):
        return None
    try:
        record = registry.find(request.record, request.model)
    except InputError:
        if request.record or not label:
            raise
        return None
    wanted = set(map(folded, request.by or request.settings.get("sensitive", ())))
    for name in [*(rule.check for rule in goals.breaches(record)), *record.checks]:
        check = record.checks[name]
        if goals.classifies(check):
            theirs = FairnessSettings.model_validate(_inherited(check) | {"data": ""})
            same_label = named or label is None or folded(label) == folded(theirs.label or "")
            if same_label and theirs.sensitive and wanted <= set(map(folded, theirs.sensitive)):
                return record, name
    if request.record:
        raise InputError(f"Record {record.id[:12]} measures no classifier by these attributes. Leave out --record.")
    return None


def _inherited(check: CheckRecord) -> dict[str, Any]:
    return {key: check.settings[key] for key in _INHERITED if key in check.settings}


def wanted_columns(request: MitigationRequest, found: tuple[Record, str] | None) -> list[str]:
    """These help to find the table's header."""
    given = (_inherited(found[0].checks[found[1]]) if found else {}) | dict(request.settings)
    return [*filter(None, [given.get("label")]), *given.get("sensitive", ())]


def make_brief(request: MitigationRequest, found: tuple[Record, str] | None, source: TableSource) -> Brief:
    record, name = found or (None, "fairness")
    check = record.checks[name] if record else None
    inherited, notes = _inherited(check) if check else {}, []
    outputs = tuple(str(check.settings[key]) for key in ("prediction", "score") if check and key in check.settings)
    if absent := [key for key in ("id", "weight") if key in inherited and not source.find(inherited[key])]:
        notes += [
            f'{source.name} lacks the record\'s {key}, "{inherited.pop(key)}", so none is used.' for key in absent
        ]
    inherited["where"] = {key: value for key, value in inherited.get("where", {}).items() if source.find(key)}
    if "sensitive" in request.settings and check:
        own = {folded(each): each for each in [*request.settings["sensitive"], *inherited["sensitive"]]}
        inherited["sensitive"] = list(dict.fromkeys([*inherited["sensitive"], *own.values()]))
    score = inherited.pop("score", None)
    roles = [*(inherited.get(key) for key in ("id", "label", "weight")), request.split, *outputs, *request.drop]
    taken = {folded(each or "") for each in [*roles, *inherited.get("sensitive", ()), *inherited["where"], None]}
    if score and source.find(score) and all(folded(title) in taken for title in source.header):
        inherited["score"] = score
    retrains = "score" not in inherited and "score" not in request.settings
    if retrains and score and source.find(score):
        notes.append(
            f'New models are trained, without "{score}". To adjust those scores instead, name them with --score.'
        )
    if any(key in request.settings for key in _CUTS) or (retrains and not 0 < inherited.get("threshold", 0.5) < 1):
        inherited = {key: value for key, value in inherited.items() if key not in _CUTS}
    given = {key: value for key, value in request.settings.items() if key != "sensitive" or not check}
    settings = _settings({"tool": "fairlearn", "rationale": UNREVIEWED} | inherited | given, source.name)
    baseline = Registry(request.registry).baseline(record.model.id) if record else None
    rules = goals.rules_of(record, baseline, name) if record else {}
    if record and not request.metric:
        goal = _breached(request, record, rules)
        policy = [rule for rule in rules.values() if rule.id != goal.breached]
        policy.append(rules[goal.breached or ""].model_copy(update=_bounds(request)))
    else:
        goal = Goal(_own_rule(request, name, settings))
        policy = [*rules.values(), goal.rule]
    goal = Goal(_in_order(goal.rule, settings), breached=goal.breached)
    if goal.rule.by not in settings.splits:
        crossed = settings.splits[len(settings.sensitive) + 1 :]
        settings = settings.model_copy(update={"intersections": (*crossed, goal.rule.by)})
    others = [
        rule for rule in rules.values() if rule.id != goal.breached and (rule.floor, rule.ceiling) != (None, None)
    ]
    goal = Goal(goal.rule, tuple(others), goal.breached)
    model = record.model.id if record else request.model or request.table.name.partition(".")[0] or "model"
    return Brief(check_label("--model", model), record, goal, tuple(policy), settings, outputs, tuple(notes))


def _bounds(request: MitigationRequest) -> dict[str, float]:
    return {key: bound for key in ("floor", "ceiling") if (bound := getattr(request, key)) is not None}


def _breached(request: MitigationRequest, record: Record, rules: dict[str, Rule]) -> Goal:
    result = goals.breached_rule(record, request.rule)
    fields = {key: getattr(result, key) for key in Rule.model_fields if hasattr(result, key)}
    written = rules.setdefault(result.id, Rule(**fields))
    return Goal(goals.as_level(written, result, record).model_copy(update=_bounds(request)), breached=result.id)


def _own_rule(request: MitigationRequest, check: str, settings: FairnessSettings) -> Rule:
    metric = request.metric or ""
    goals.check_metric(metric)
    asked = request.by or request.settings.get("sensitive") or settings.sensitive
    if len(asked) > 1 and not request.by:
        raise InputError(f"There are several sensitive attributes. Say which the rule is on, as in --by {asked[0]}.")
    by = tuple(dict.fromkeys(settings.attribute(name) for name in asked))
    disparity = goals.disparity_named(metric)
    if request.group and (len(request.group) != len(by) or (disparity and disparity.across)):
        raise InputError("--group takes one value for each attribute, and a metric that is given for each group.")
    if disparity and disparity.op == "difference" and None in (request.floor, request.ceiling):
        raise InputError(
            f"{metric} is signed, so it needs both --floor and --ceiling. Or use {disparity.metrics[0]}_gap."
        )
    needed = {"lower": "ceiling", "higher": "floor"}.get(str(disparity and disparity.better))
    if needed and needed not in _bounds(request):
        raise InputError(f"A {needed} is what holds {metric} to parity. Bound it with --{needed}.")
    rule = Rule(
        check=check, metric=metric, by=by, group=tuple(request.group), action="block-release", **_bounds(request)
    )
    return _in_order(rule, settings)


def _in_order(rule: Rule, settings: FairnessSettings) -> Rule:
    """The rule with its attributes in the order in which they are measured."""
    places = sorted(range(len(rule.by)), key=lambda at: settings.sensitive.index(settings.attribute(rule.by[at])))
    group = tuple(rule.group[at] for at in places) if rule.group else ()
    return rule.model_copy(update={"by": tuple(settings.attribute(rule.by[at]) for at in places), "group": group})


def _settings(given: dict[str, Any], name: str) -> FairnessSettings:
    for key, words in (("label", "the true outcomes"), ("sensitive", "the groups")):
        if not given.get(key):
            raise InputError(f"Which column of {name} holds {words}? Name it with --{key}.")
    try:
        settings = FairnessSettings.model_validate(given | {"data": name})
    except ValidationError as errors:
        fault = errors.errors()[-1]
        raise InputError(f"--{str(fault['loc'][0]).replace('_', '-')} is not valid: {fault['msg']}.") from None
    # A model that is yet to be trained has no column of scores for its threshold to need.
    settings.model_copy(update={"score": settings.score or "\0"}).check()
    if settings.score is None and not 0 < (0.5 if settings.threshold is None else settings.threshold) < 1:
        raise InputError("A trained model's scores are probabilities, so --threshold must be between 0 and 1.")
    return settings
