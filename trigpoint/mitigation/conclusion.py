"""From trials to an experiment: judge and choose on validation, and only then look at the test rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from trigpoint.adapters.workers.runner import Runner
from trigpoint.core.errors import CheckFailed
from trigpoint.core.record import Record
from trigpoint.mitigation import choice
from trigpoint.mitigation.experiment import Candidate, Experiment, Failure
from trigpoint.mitigation.judging import CandidateJudge
from trigpoint.mitigation.methods import UNMITIGATED
from trigpoint.mitigation.problem import Problem
from trigpoint.mitigation.search import ScoredRows, Trial, score
from trigpoint.system.files import file_digest
from trigpoint.version import __version__


@dataclass(frozen=True)
class Winner:
    """The chosen model, and its outputs on the test rows."""

    model: bytes
    needs_groups: bool
    scored: ScoredRows


def conclude(problem: Problem, trials: Sequence[Trial], runner: Runner) -> tuple[Experiment, Winner | None]:
    request, brief, parts, rule = problem.request, problem.brief, problem.parts, problem.brief.goal.rule
    failures = [
        Failure(method=t.method, trial=t.number, error=t.result["error"]) for t in trials if "error" in t.result
    ]
    fitted = {f"{trial.method} {trial.number}": trial for trial in trials if "error" not in trial.result}
    plain = [_candidate(problem, name, trial, None) for name, trial in fitted.items() if trial.method == UNMITIGATED]
    if not plain or len(plain) == len(fitted):
        first = next(each for each in failures if (each.method == UNMITIGATED) != bool(plain))
        what = "No method gave a model" if plain else "The unmitigated model could not be trained"
        raise CheckFailed(f"{what}. {first.method} failed with: {first.error}")
    unmitigated = choice.best_quality(plain)
    before = problem.judge.measure(fitted[unmitigated.name].decisions())
    candidates = [unmitigated]
    candidates += [_candidate(problem, name, t, before) for name, t in fitted.items() if t.method != UNMITIGATED]
    candidates = [_flagged(problem, each, fitted[each.name], unmitigated) for each in candidates]
    allowed = choice.allowed(candidates, request.avoid)
    frontier = {each.name for each in choice.frontier(allowed, rule)}
    made = choice.choose(allowed, rule, request.caution / 100)

    named = {each.name for each in (unmitigated, made.chosen, made.closest, made.unflagged) if each}
    shown = [each.name for each in candidates if each.name in frontier | named]
    most = problem.recipe.most(len(parts.test))
    outputs = dict(zip(shown, score(runner, problem.rows["test"], [fitted[n].model for n in shown], most), strict=True))
    scored = {name: each for name, each in outputs.items() if isinstance(each, ScoredRows)}
    for name in outputs.keys() - scored.keys():
        if name in named:
            raise CheckFailed(f"{name} could not score the test rows: {outputs[name]}")
        failures.append(
            Failure(method=fitted[name].method, trial=fitted[name].number, error=f"on test: {outputs[name]}")
        )
    judge = CandidateJudge(brief, parts, parts.test, request.quality, problem.judge.references)
    before = judge.measure(scored[unmitigated.name].decisions)
    tests = {name: judge.standing(each.decisions, before) for name, each in scored.items()}

    chosen, earlier = made.chosen, f"{brief.record.model.revision[:40]}-" if brief.record else ""
    experiment = Experiment(
        trigpoint=__version__,
        model=brief.model,
        record=brief.record and brief.record.id,
        breached=brief.goal.breached,
        rule=rule,
        others=problem.judge.others,
        quality=request.quality,
        search={key: getattr(request, key) for key in ("size", "seed", "caution", "balance")}
        | {"learner": problem.learner and request.learner, "methods": [each.name for each in problem.methods[1:]]}
        | {"avoid": list(request.avoid), "budget": problem.budget, "lock": problem.lock.digest},
        files=dict(problem.files),
        rows=({"train": len(parts.train)} if problem.learner else {})
        | {"validation": len(parts.validation), "test": len(parts.test)},
        split=parts.how,
        features=tuple(each.name for each in problem.recipe.features),
        candidates=tuple(
            each.model_copy(update={"test": tests.get(each.name), "on_frontier": each.name in frontier})
            for each in candidates
        ),
        failures=tuple(failures),
        unmitigated=unmitigated.name,
        chosen=chosen and chosen.name,
        closest=made.closest and made.closest.name,
        unflagged=made.unflagged and made.unflagged.name,
        revision=chosen and f"{earlier}mitigated-{chosen.digest[:8]}",
        notes=problem.notes,
    )
    if chosen is None:
        return experiment, None
    trial = fitted[chosen.name]
    return experiment, Winner(trial.model.read_bytes(), trial.result["needs_groups"], scored[chosen.name])


def _candidate(problem: Problem, name: str, trial: Trial, unmitigated: Record | None) -> Candidate:
    return Candidate(
        name=name,
        method=trial.method,
        trial=trial.number,
        settings=trial.result["settings"],
        digest=file_digest(trial.model),
        risk=trial.result["risk"],
        validation=problem.judge.standing(trial.decisions(), unmitigated),
    )


def _flagged(problem: Problem, candidate: Candidate, trial: Trial, unmitigated: Candidate) -> Candidate:
    own, favourable = candidate.validation, problem.parts.positive_is_favourable
    flags = ["levels-down"] * choice.levels_down(own, unmitigated.validation, problem.brief.goal.rule, favourable)
    flags += choice.selection_flags(own, problem.budget)
    flags += ["random"] * trial.result["at_random"]
    flags += ["needs-attribute"] * (trial.result["needs_groups"] or problem.learns_from_attribute)
    return candidate.model_copy(update={"flags": tuple(flags)})
