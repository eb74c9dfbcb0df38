"""Runs the harness's evaluator as its command does, with the tasks loaded first so that a bad one costs no download."""

import gzip
import importlib
import json
import os
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from lm_eval.api.metrics import bits_per_byte, bypass_agg, mean, nanmean, perplexity, weighted_perplexity
from lm_eval.evaluator import evaluate
from lm_eval.utils import set_torch_seed

from trigpoint.core.errors import CheckFailed
from trigpoint.system.pace import Pace

if TYPE_CHECKING:
    from trigpoint.adapters.lm_eval import worker_answers, worker_hub, worker_targets, worker_tasks
else:
    import worker_answers
    import worker_hub
    import worker_targets
    import worker_tasks

_AGGREGATIONS = {each: each.__name__ for each in (mean, nanmean, perplexity, weighted_perplexity, bits_per_byte)}
# The harness draws 100,000 by default, which can take longer than the model does. This gives an error to about 2%.
_BOOTSTRAP_DRAWS = 1000


def work(request: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
    scratch = Path.cwd()
    warnings: dict[str, str] = {}
    os.chdir(request["folder"])  # a user's task opens its files as it would under the harness's command
    os.environ["DISABLE_MULTIPROC"] = "1"
    commit = gpu = None
    if "pretrained" in request:
        if request["revision"]:
            commit = worker_hub.resolve("model", request["pretrained"], request["revision"], warnings)
        gpu = _weights_module().check_device(request["device"])
    sources = worker_hub.Sources(request, scratch, warnings)
    sources.install()
    try:
        result = _evaluate(request, commit, scratch, progress, sources)
    finally:
        sources.raise_refusal()
    return result | {"commit": commit, "gpu": gpu, "datasets": sources.revisions, "warnings": warnings}


def _weights_module() -> Any:
    """It needs torch, which the environment for endpoints lacks."""
    return importlib.import_module("worker_models")


def _evaluate(
    request: dict[str, Any],
    commit: str | None,
    scratch: Path,
    progress: Callable[[str], None],
    sources: worker_hub.Sources,
) -> dict[str, Any]:
    limit, chat = request["limit"], request["apply_chat_template"]
    seed = 1234 if request["seed"] is None else request["seed"]
    random.seed(request["seed"] or 0)
    np.random.seed(seed)
    loaded = worker_tasks.load(request, progress)
    sources.raise_refusal()
    tasks = {}
    corrections = []
    for name, task in loaded["tasks"].items():
        _configure(name, task, request, seed)
        if targets := worker_targets.keep_text_targets(name, task, own=name in request["own_tasks"]):
            corrections.append(targets)
        tasks[name] = {
            "definition": worker_tasks.definition(task),
            "keys": worker_tasks.document_keys(task, limit),
            "examples": worker_tasks.examples(task),
            "shots": task.config.num_fewshot,
            "available": len(task.eval_docs),
        }

    if "pretrained" in request:
        at_commit = f" at {commit[:12]}" if commit else ""
        progress(f"loading {request['name']}{at_commit}")
        model = _weights_module().weights(request, commit)
    else:
        model = importlib.import_module("worker_chat").ChatEndpoint(request, seed)
    set_torch_seed(seed)
    model.set_cache_hook(_ProgressHook(loaded["tasks"], progress))
    raw = evaluate(
        lm=model,
        task_dict=loaded,
        limit=limit,
        bootstrap_iters=_BOOTSTRAP_DRAWS,
        system_instruction=request["system_instruction"],
        apply_chat_template=chat,
        fewshot_as_multiturn=chat,
        confirm_run_unsafe_code=request["confirm_run_unsafe_code"],
    )

    samples = raw.pop("samples")
    with gzip.GzipFile(scratch / request["samples"], "wb", compresslevel=3, mtime=0) as stream:
        for name, task in loaded["tasks"].items():
            tasks[name] |= _responses(task, tasks[name]["keys"])
            tasks[name]["scores"] = list(_scores(task, raw["results"][name], samples[name]))
            for sample in samples[name]:
                stream.write(json.dumps({"task": name} | sample, default=worker_tasks.plain).encode() + b"\n")
    for config in raw["configs"].values():
        # These hold paths of this machine.
        for key in ("dataset_kwargs", "custom_dataset"):
            config.pop(key, None)
        config["metadata"] = {"version": (config.get("metadata") or {}).get("version")}
    return {
        "tasks": tasks,
        "groups": {name: _group(group, raw["results"][name]) for name, group in loaded["groups"].items()},
        "corrected": sources.ran_programs or any(each.corrected for each in (model, *corrections)),
        "code": worker_tasks.own_code(request["own_folders"]),
        "raw": json.dumps(raw, indent=1, default=worker_tasks.plain),
    }


def _configure(name: str, task: Any, request: dict[str, Any], seed: int) -> None:
    if task.get_config("output_type") == "generate_until":
        task.set_config("generation_kwargs", request["gen_kwargs"], update=True)
    if task.OUTPUT_TYPE != "generate_until" and "base_url" in request:
        raise CheckFailed(f'"{name}" needs log-likelihoods, which a chat endpoint does not give. Use pretrained.')
    shots = task.get_config("num_fewshot")
    if shots != 0 and request["num_fewshot"] is not None:  # a task that says 0 forbids examples
        shots = request["num_fewshot"]
    task.set_config("num_fewshot", shots or 0)
    task.set_fewshot_seed(seed)


class _ProgressHook:
    """Takes the place of the harness's cache, which hears of each answer, to report progress."""

    def __init__(self, tasks: dict[str, Any], progress: Callable[[str], None]) -> None:
        self.tasks, self.progress = tasks, progress
        self.pace: Pace | None = None

    def add_partial(self, *answer: Any) -> None:
        """The harness calls this after each request. By the first, it has made them all."""
        if not self.pace:
            total = sum(each.repeats for task in self.tasks.values() for each in task.instances)
            self.pace = Pace(self.progress, "requests answered", total)
        self.pace.advance()


def _responses(task: Any, keys: list[str]) -> dict[str, Any]:
    """The digest of what the model gave, and the documents in which it was no answer."""
    answers: dict[str, list[Any]] = {}
    for instance in task.instances:
        answers.setdefault(keys[instance.doc_id], []).extend(instance.resps)
    responses = [[_text_or_likelihood(each) for each in answers.get(key, [])] for key in keys]
    unanswered = worker_answers.non_answers(responses, choices=task.OUTPUT_TYPE == "multiple_choice")
    return {"outputs": worker_tasks.sha256(answers), **unanswered}


def _text_or_likelihood(response: Any) -> Any:
    """The likelihood of a choice comes with whether the choice was the greedy one."""
    return response[0] if isinstance(response, tuple) else response


def _scores(task: Any, results: dict[str, Any], samples: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for score in worker_answers.figures(results):
        metric = score["metric"]
        function = task.aggregation().get(metric, mean)
        aggregation = _AGGREGATIONS.get(function, "other")
        scored = [each for each in samples if each["filter"] == score["filter"] and metric in each["metrics"]]
        values = []
        if aggregation != "other":
            try:
                values = np.array([each[metric] for each in scored], float).tolist()
            except (TypeError, ValueError):
                aggregation = "other"
        if function is bypass_agg:
            score["value"] = None  # it would be 999
        yield score | {
            "aggregation": aggregation,
            "higher_is_better": task.higher_is_better().get(metric),
            "documents": [each["doc_id"] for each in scored],
            "values": values,
        }


def _group(group: Any, results: dict[str, Any]) -> dict[str, Any]:
    by_size = {each.metric: bool(each.weight_by_size) for each in group.aggregate_metric_list or ()}
    tasks = [task.task_name for task in group.get_all_tasks()]
    return {
        "definition": worker_tasks.sha256([sorted(tasks), group.aggregate_metric_list]),
        "tasks": tasks,
        "scores": [score | {"by_size": by_size[score["metric"]]} for score in worker_answers.figures(results)],
    }
