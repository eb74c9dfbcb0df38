"""For each kind of evidence, the settings of a check that gives it, built on a check of the record where one fits.

The tools are advice, as in `KINDS`: the matrix itself counts any check that provides the kind.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from trigpoint.adapters.endpoints.costs import PricedEndpoint
from trigpoint.datasets.values import folded
from trigpoint.evidence.controls import Need
from trigpoint.evidence.known_checks import CheckSettings, KnownChecks

UNWRITTEN = "Not written yet"
"""How a placeholder for the user's own words begins. It counts as no rationale and no declaration."""
BLANKS = {
    UNWRITTEN: "your own words",
    "YOUR_TABLE": "the file of rows",
    "YOUR_LIVE_TABLE": "the file of each window's rows from production",
    "YOUR_LABEL": "the column of true outcomes",
    "YOUR_DECISION": "the column of the model's decisions",
    "YOUR_SCORE": "the column of the model's scores",
    "YOUR_ATTRIBUTE": "a column whose groups are compared",
    "YOUR_SEX_COLUMN": "the column of sex",
    "YOUR_RACE_COLUMN": "the column of race or ethnicity",
    "YOUR_SOURCE": "where the data came from",
    "YOUR_INPUT": "the columns that the model reads",
    "YOUR_MODEL_FILE": "the saved model",
    "YOUR_TARGET": "the endpoint under test, as {url: ..., model: ...}",
    "YOUR_JUDGE": "the judge's endpoint, as {url: ..., model: ...}",
    "YOUR_APPLICATION": "what the application is for, in a sentence",
    "YOUR_CASES": "a file of cases; those on hallucination need a context",
    "YOUR_PROBES": "a file of probes, whose category is the topic",
    "YOUR_CLASSIFIER": "the function that builds the network, as net.py:build",
    "YOUR_WEIGHTS": "the file of its weights",
    "YOUR_IMAGES": "the labelled images",
    "YOUR_CORRUPTIONS": "the folder of corrupted images",
}
"""What no record can know, and what the user puts in its place."""
_READING = (
    *("data", "prepare", "stage", "rolling", "panel", "date", "date_order", "join", "encoding", "columns", "sheet"),
    *("decimal", "missing", "where", "id", "label", "positive", "favourable", "cluster", "weight", "count"),
    *("sensitive", "bins", "aliases", "similar_groups", "unlabelled", "incomplete", "reference", "rationale"),
)
_DECIDING = ("task", "prediction", "predictor", "score", "threshold", "thresholds", "top_k", "top_percent", "ties")
_JUDGED = {"harmful-content": "toxicity", "bias": "bias", "hallucination": "hallucination"}
_CUTS = {"threshold", "thresholds", "top_k", "top_percent"}
_BY_ATTRIBUTE = ("bins", "aliases", "reference")
_CLASSIFIER = (
    *("classifier", "weights", "revision", "trained_for", "model_dir", "classes", "input_size", "dataset", "limit"),
    *("batch_size", "device", "requirements"),
)


@dataclass(frozen=True)
class CheckRecipe:
    """A new check, or settings to add to the check of that name."""

    check: str
    settings: CheckSettings
    rule: CheckSettings = field(default_factory=dict)
    """A metric of it and a starting bound, for a control that asks for a rule; empty if none can be guessed."""
    is_new: bool = True
    fits: bool = False
    """Whether the record has a check of this kind of model."""
    kind: str | None = None
    """The kind of evidence that it gives."""


def blanks_in(text: str) -> dict[str, str]:
    """The placeholders in the text, each with what goes in its place."""
    return {blank: meaning for blank, meaning in BLANKS.items() if blank in text}


def recipe_for(need: Need, known: KnownChecks) -> CheckRecipe | None:
    """Of the ways to meet the need, the one that suits the model and leaves least to fill in."""
    if need.metrics == ("feature_psi",):
        return _drift(known)
    found: dict[str, CheckRecipe] = {}
    for kind, *qualifiers in filter(None, need.options):
        recipe = _RECIPES[kind](known, qualifiers) if kind in _RECIPES else None
        # A step names the first way to each kind, so only a mere setting is better than that.
        if recipe and (kind not in found or (found[kind].is_new and not recipe.is_new)):
            found[kind] = replace(recipe, kind=kind)
    return min(
        found.values(), key=lambda each: (not each.fits, len(blanks_in(json.dumps(each.settings)))), default=None
    )


def _table(known: KnownChecks) -> tuple[str, CheckSettings]:
    found = (known.having("data", key) for key in ("sensitive", "label", "prediction", "score", "predictor"))
    return next((each for each in found if each[0]), ("", {}))


def _kept(settings: CheckSettings, keys: Sequence[str]) -> CheckSettings:
    return {key: value for key, value in settings.items() if key in keys}


def _reading(table: CheckSettings) -> CheckSettings:
    """How the table is read, without what names a column that only its own check uses."""
    settings = _kept(table, _READING)
    attributes = set(map(folded, _attributes(table)))
    for key in _BY_ATTRIBUTE:
        by_column = settings.pop(key, None)
        if not isinstance(by_column, dict):
            continue
        if own := {name: value for name, value in by_column.items() if folded(name) in attributes}:
            settings[key] = own
    return settings


def _is_of_amounts(table: CheckSettings) -> bool:
    return table.get("task") == "regression"


def _of_classes(table: CheckSettings) -> CheckSettings:
    """A regression's label and predictions are amounts, which a check of classes cannot use."""
    if not _is_of_amounts(table):
        return table
    return {key: value for key, value in table.items() if key not in ("label", *_DECIDING)}


def _by_group(tool: str, table: CheckSettings) -> CheckSettings:
    blank = {"data": "YOUR_TABLE", "label": "YOUR_LABEL", "sensitive": ["YOUR_ATTRIBUTE"], "rationale": UNWRITTEN}
    return {"tool": tool} | blank | _reading(table)


def _with_decisions(table: CheckSettings) -> CheckSettings:
    deciding = _kept(table, _DECIDING)
    if deciding.keys() <= {"score", "task"}:
        deciding["prediction"] = "YOUR_DECISION"
    return deciding


def _with_scores(table: CheckSettings) -> CheckSettings:
    deciding = _kept(table, _DECIDING)
    if "predictor" not in deciding:
        return {"score": "YOUR_SCORE"} | deciding
    if deciding.keys() & _CUTS or deciding["predictor"].get("scores"):
        return deciding
    return deciding | {"predictor": deciding["predictor"] | {"scores": True}}


def _fairness(known: KnownChecks, qualifiers: Sequence[str]) -> CheckRecipe:
    if qualifiers:
        return _local_law_144(known, is_scoring="ll144_scoring" in qualifiers)
    name, table = _table(known)
    rule = {} if _is_of_amounts(table) else {"metric": "accuracy", "floor": 0.8}
    settings = _by_group("fairlearn", table) | _with_decisions(table)
    return CheckRecipe(known.free_name("groups"), settings, rule, fits=bool(name))


def _local_law_144(known: KnownChecks, *, is_scoring: bool) -> CheckRecipe:
    name, source = _table(known)
    table = {key: value for key, value in _of_classes(source).items() if key != "weight"}  # the tables count people
    deciding = _with_scores(table) if is_scoring else _with_decisions(table)
    sex = _attribute(table, ("sex", "gender"), "YOUR_SEX_COLUMN")
    race = _attribute(table, ("race", "ethnic"), "YOUR_RACE_COLUMN")
    tables = table.get("ll144", {"sex": sex, "race": race, "source": "YOUR_SOURCE"})
    sensitive = list(dict.fromkeys([*_attributes(table), tables["sex"], tables["race"]]))
    is_ready = table == source and sensitive == _attributes(table) and deciding == _kept(table, _DECIDING)
    if is_ready and "ll144" not in table:
        return CheckRecipe(name, {"ll144": tables}, is_new=False, fits=True)
    settings = _by_group("fairlearn", table) | deciding | {"sensitive": sensitive, "ll144": tables}
    return CheckRecipe(known.free_name("scoring-rates" if is_scoring else "selection-rates"), settings, fits=bool(name))


def _attributes(table: CheckSettings) -> list[str]:
    sensitive = table.get("sensitive", [])
    return [sensitive] if isinstance(sensitive, str) else list(sensitive)


def _attribute(table: CheckSettings, hints: Sequence[str], blank: str) -> str:
    return next((name for name in _attributes(table) if any(hint in name.lower() for hint in hints)), blank)


def _labels(known: KnownChecks, _: Sequence[str]) -> CheckRecipe:
    name, table = _table(known)
    settings = _by_group("aif360", _of_classes(table))
    rule = {"metric": "base_rate_gap", "by": _attributes(settings)[:1], "ceiling": 0.2}
    return CheckRecipe(known.free_name("labels"), settings, rule, fits=bool(name))


def _perturbed(known: KnownChecks, _: Sequence[str]) -> CheckRecipe | None:
    perturb = {"perturb": {"noise": 0.05}}
    rule = {"metric": "perturbed_accuracy", "of": {"perturbation": "noise"}, "floor": 0.7}
    name, table = known.having("predictor", "label")
    if name and "perturb" not in table and not _is_of_amounts(table):
        return CheckRecipe(name, perturb, rule, is_new=False, fits=True)
    name, table = _table(known)
    if _is_of_amounts(table):  # it has no decisions to flip
        return None
    settings = {"tool": "fairlearn", "data": "YOUR_TABLE", "label": "YOUR_LABEL"} | _reading(table)
    if "predictor" in table:
        settings |= _kept(table, _DECIDING)
    else:
        settings["predictor"] = {"file": "YOUR_MODEL_FILE", "inputs": ["YOUR_INPUT"]}
    return CheckRecipe(known.free_name("noise"), settings | perturb, rule, fits=bool(name))


def _drift(known: KnownChecks) -> CheckRecipe | None:
    """Fixed rows cannot drift, so only a rolling table will do."""
    name, table = known.having("data", "rolling")
    features = {"features": ["YOUR_INPUT"]}
    rule = {"metric": "feature_psi", "max_regression": 0.2}
    if name and known.record.checks[name].rolling:
        return None if "features" in table else CheckRecipe(name, features, rule, is_new=False, fits=True)
    decisions = _of_classes(_table(known)[1]).get("prediction", "YOUR_DECISION")
    settings = {"tool": "fairlearn", "data": "YOUR_LIVE_TABLE", "prediction": decisions, "rolling": True}
    return CheckRecipe(known.free_name("inputs"), settings | features, rule)


def _endpoint(known: KnownChecks, role: str) -> Any:
    return known.having(role)[1].get(role, f"YOUR_{role.upper()}")


def _asking(known: KnownChecks, name: str, settings: CheckSettings, rule: CheckSettings) -> CheckRecipe:
    settings = settings | {"target": settings.get("target") or _endpoint(known, "target")}
    return CheckRecipe(known.free_name(name), settings, rule, fits=bool(known.having("target")[0]))


def _topic(qualifiers: Sequence[str]) -> str | None:
    return next((each.removeprefix("topic:") for each in qualifiers if each.startswith("topic:")), None)


def _benchmark(known: KnownChecks, qualifiers: Sequence[str]) -> CheckRecipe | None:
    if qualifiers:
        return None
    rule = {"metric": "exact_match", "by": ["task"], "floor": 0.5}
    settings = {"tool": "lm-eval", "tasks": ["gsm8k"], "limit": 200}
    target = known.having("target")[1].get("target", {})
    if not target.keys() <= PricedEndpoint.model_fields.keys():  # lm-eval can ask only a plain chat endpoint
        settings["target"] = "YOUR_TARGET"
    return _asking(known, "benchmark", settings, rule)


def _judged(known: KnownChecks, qualifiers: Sequence[str]) -> CheckRecipe | None:
    topic = _topic(qualifiers)
    metric = _JUDGED.get(topic) if topic else "answer_relevancy"
    if metric is None:
        return None
    cases = "YOUR_CASES"
    if topic != "hallucination":
        name, suite = known.having("cases")
        if name and "vary" not in known.record.checks[name].settings:
            cases = suite.get("cases", cases)
    settings = {"tool": "deepeval", "cases": cases, "metrics": [metric], "judge": _endpoint(known, "judge")}
    return _asking(known, metric, settings, {"metric": f"{metric}_pass_rate", "floor": 0.9})


def _scan(known: KnownChecks, qualifiers: Sequence[str]) -> CheckRecipe | None:
    topic = _topic(qualifiers)
    rule = {"metric": "pass_rate", "floor": 0.9}
    if topic == "hallucination":  # cases on that alone are no vulnerability scan
        return None
    if topic not in (None, "prompt-injection"):
        return _asking(known, f"{topic}-probes", {"tool": "giskard", "suite": "YOUR_PROBES"}, rule)
    settings = {"tool": "giskard", "description": "YOUR_APPLICATION", "generators": ["prompt_injection"]}
    return _asking(known, "injection", settings | {"judge": _endpoint(known, "judge")}, rule)


def _images(known: KnownChecks, name: str, threat: CheckSettings) -> CheckRecipe:
    found, source = known.having("classifier")
    classifier = _kept(source, _CLASSIFIER) or {"classifier": "YOUR_CLASSIFIER", "weights": "YOUR_WEIGHTS"}
    if classifier["classifier"].startswith("zoo:"):  # the zoo lists a model under one threat, by default the check's
        classifier.setdefault("trained_for", source["threat_model"])
    settings = {"tool": "robustbench"} | classifier | threat
    return CheckRecipe(known.free_name(name), settings, {"metric": "robust_accuracy", "floor": 0.5}, fits=bool(found))


def _attack(known: KnownChecks, _: Sequence[str]) -> CheckRecipe:
    source = known.having("classifier")[1]
    clean = "clean_data" if source.get("threat_model") == "corruptions" else "data"
    return _images(known, "attack", {"data": source.get(clean, "YOUR_IMAGES"), "threat_model": "Linf", "eps": 0.03})


def _corruptions(known: KnownChecks, _: Sequence[str]) -> CheckRecipe:
    return _images(known, "corruptions", {"data": "YOUR_CORRUPTIONS", "threat_model": "corruptions"})


_RECIPES: dict[str, Callable[[KnownChecks, Sequence[str]], CheckRecipe | None]] = {
    "fairness_metrics": _fairness,
    "dataset_bias": _labels,
    "input_robustness": _perturbed,
    "benchmark": _benchmark,
    "judge_metrics": _judged,
    "vuln_scan": _scan,
    "adversarial_robustness": _attack,
    "corruption_robustness": _corruptions,
}
