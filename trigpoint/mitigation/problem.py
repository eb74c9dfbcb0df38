"""Reads and checks all that a search needs. Bad input ends here, before anything is trained."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trigpoint.adapters.locks import Lock, bundled
from trigpoint.adapters.tabular.catalogue import LABELLED, RATES
from trigpoint.adapters.workers.overlay import resolve_overlay, with_overlay
from trigpoint.core.errors import InputError, suggest
from trigpoint.core.wording import group_words, listed, plural
from trigpoint.datasets.source import open_source
from trigpoint.datasets.values import absences, folded, plain, quoted
from trigpoint.mitigation.features import Feature, learn_features
from trigpoint.mitigation.goal import disparity_named, rates_behind
from trigpoint.mitigation.judging import CandidateJudge
from trigpoint.mitigation.methods import Method, chosen_methods, learner_named
from trigpoint.mitigation.partitions import Parts, read_parts
from trigpoint.mitigation.recipe import Recipe
from trigpoint.mitigation.request import MitigationRequest
from trigpoint.mitigation.specification import Brief, find_record, make_brief, wanted_columns
from trigpoint.system.files import file_digest

MAX_GROUPS = 50


@dataclass(frozen=True)
class Problem:
    """`judge` is of the validation rows. `budget` is the share that may be selected. `rows` are the workers' files."""

    request: MitigationRequest
    brief: Brief
    parts: Parts
    recipe: Recipe
    judge: CandidateJudge
    methods: tuple[Method, ...]
    learner: str | None
    budget: float | None
    lock: Lock
    rows: Mapping[str, Path]
    files: Mapping[str, str]
    notes: tuple[str, ...]

    @property
    def learns_from_attribute(self) -> bool:
        sensitive = set(map(folded, self.brief.settings.sensitive))
        return any(folded(feature.name) in sensitive for feature in self.recipe.features)

    def aim(self) -> dict[str, Any]:
        """The rule as a worker takes it, with groups as indices."""
        rule, groups = self.brief.goal.rule, self.recipe.groups
        disparity = disparity_named(rule.metric, self.parts.positive_is_favourable)
        reference = self.judge.references.get(" x ".join(map(folded, self.recipe.by)))
        places: dict[Any, int] = {group: at for at, group in enumerate(groups)}
        return {
            "rates": {
                name: [
                    [LABELLED.index(s) for s in each if s in LABELLED] for each in (RATES[name].hits, RATES[name].among)
                ]
                for name in rates_behind(rule)
            },
            "op": disparity.op if disparity else "level",
            "complement": bool(disparity and disparity.complement),
            "groups": len(groups),
            "only": places.get(rule.group),
            "reference": places.get(reference),
            "floor": rule.floor,
            "ceiling": rule.ceiling,
            "min_n": rule.min_n or 1,
            "quality": self.request.quality,
            "caution": self.request.caution / 100,
        }


def pose(request: MitigationRequest, scratch: Path) -> Problem:
    learner, found = learner_named(request.learner), find_record(request)
    layout = {"columns": request.settings.get("columns", ()), "sheet": request.settings.get("sheet")}
    with open_source(request.table, str(request.table), wanted=wanted_columns(request, found), **layout) as source:
        brief = make_brief(request, found, source)
        scores_only, budgeted = (
            brief.settings.score is not None,
            bool(brief.settings.top_k or brief.settings.top_percent),
        )
        methods, left_out = chosen_methods(request.methods, scores_only=scores_only, budgeted=budgeted)
        parts = read_parts(request, brief, source)
    settings, notes = brief.settings, [*brief.notes, *parts.notes, *left_out]
    recipe = Recipe(
        features=() if scores_only else _features(request, brief, parts, notes),
        score=settings.score,
        id=settings.id,
        missing=settings.missing,
        decimal=settings.decimal,
        by=brief.goal.rule.by,
        groups=_groups(brief, parts),
        edges={name: edges for name, edges in parts.edges.items() if name in brief.goal.rule.by},
        classes=_classes(brief, parts),
        seed=request.seed,
        **_budget(request, brief, len(parts.test), notes),
    )
    if settings.score and not settings.cuts:
        scores = parts.validation.page.numbers(settings.score, absences(settings.missing), required=True)
        if scores.min() < 0 or scores.max() > 1:
            raise InputError(f"{quoted(settings.score)} holds no probabilities. Give --threshold or --top-percent.")
    rows = {}
    for name, part in {"train": parts.train, "validation": parts.validation, "test": parts.test}.items():
        truth = {} if name == "test" else {"y": part.labels, "weights": part.weights}
        rows[name] = recipe.save(scratch / f"{name}.npz", part.page, recipe.indices(part.groups), **truth)
    budget = recipe.top_k / len(parts.test) if recipe.top_k else recipe.top_percent and recipe.top_percent / 100
    lock = bundled("mitigation")
    code = [Path(each.rpartition(":")[0]) for each in (request.learner, *request.methods) if ":" in each]
    paths = filter(None, (request.table, request.validation, request.test, *code))
    return Problem(
        request=request,
        brief=brief,
        parts=parts,
        recipe=recipe,
        judge=CandidateJudge(brief, parts, parts.validation, request.quality),
        methods=tuple(methods),
        learner=None if scores_only else learner,
        budget=budget,
        lock=with_overlay(lock, resolve_overlay(lock, request.requirements) if request.requirements else None),
        rows=rows,
        files={str(path): file_digest(path) for path in paths},
        notes=tuple(notes),
    )


def _features(request: MitigationRequest, brief: Brief, parts: Parts, notes: list[str]) -> tuple[Feature, ...]:
    page, settings = parts.train.page, brief.settings
    names = list(dict.fromkeys(page.column(name).title for name in request.features))
    if folded(settings.label or "") in map(folded, names):
        raise InputError(f"--features has the label, {quoted(settings.label or '')}. Take it out.")
    if not names:
        dropped = [page.column(name).title for name in request.drop]
        roles = [settings.label, settings.id, settings.weight, request.split, *settings.sensitive, *settings.where]
        taken = {folded(name or "") for name in [*roles, *brief.outputs, *dropped, None]}
        names = [column.title for column in page.columns if folded(column.title) not in taken]
    features, identifiers = learn_features(page, names, absences(settings.missing), asked=bool(request.features))
    if identifiers:
        notes.append(f"Not used as features, since they only identify a row: {listed(identifiers)}.")
    if not features:
        raise InputError(f"{page.name} has no column left to learn from. If it holds scores, name them with --score.")
    return tuple(features)


def _groups(brief: Brief, parts: Parts) -> tuple[tuple[str, ...], ...]:
    rule, by = brief.goal.rule, " and ".join(brief.goal.rule.by)
    train, validation = (
        {group for group in zip(*(part.groups[name] for name in rule.by), strict=True) if None not in group}
        for part in (parts.train, parts.validation)
    )
    if min(len(train), len(validation)) < 2:
        raise InputError(f"The training and validation rows each need two groups by {by}. Give more rows.")
    if len(groups := sorted(train | validation)) > MAX_GROUPS:
        raise InputError(
            f"There are {len(groups):,} groups by {by}, and the limit is {MAX_GROUPS}. Merge some, or use --bins."
        )
    if rule.group and rule.group not in validation:
        name = group_words(rule.group)
        raise InputError(f'No validation row is in the group "{name}". {suggest(name, map(group_words, groups))}')
    return tuple(groups)


def _classes(brief: Brief, parts: Parts) -> tuple[str, str]:
    column, labels = parts.train.page.column(brief.settings.label or ""), parts.train.labels
    commonest = (Counter(column.codes[labels == label].tolist()).most_common(1)[0][0] for label in (0, 1))
    negative, positive = (plain(column.spellings[code]) for code in commonest)
    return negative, positive


def _budget(request: MitigationRequest, brief: Brief, tested: int, notes: list[str]) -> dict[str, Any]:
    """A record's k was of its own rows, and `--top-k` is of the test rows."""
    top_k, top_percent = brief.settings.top_k, brief.settings.top_percent
    if top_k and brief.check and "top_k" not in request.settings:
        rows: Any = brief.check.details["rows"]
        if rows["used"] != tested:
            top_percent = float(np.clip(round(100 * top_k / rows["used"], 6), 1e-6, 100))
            notes.append(
                f"The record's top {top_k:,} of {plural(rows['used'], 'row')} is taken as the top {top_percent:g}%."
            )
            top_k = None
    if top_k and top_k >= tested:
        raise InputError(f"--top-k is {top_k:,}, and there are {plural(tested, 'test row')}. Use --top-percent.")
    return {"top_k": top_k, "top_percent": top_percent}
