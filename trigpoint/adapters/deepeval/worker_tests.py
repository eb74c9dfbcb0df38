"""Runs `deepeval test run`, and is also the pytest plugin that tells each test's failure from its error."""

import ast
import contextlib
import hashlib
import inspect
import io
import math
import os
import sys
import textwrap
from collections.abc import Callable, Generator
from typing import Any

import pytest

Json = dict[str, Any]
tests: dict[str, Json] = {}
collected: list[str] = []
_OUTCOMES = ("passed", "skipped", "failed", "error")
_PARTS = ("input", "actual_output", "expected_output", "context")


def work(request: Json, progress: Callable[[str], None]) -> Json:
    os.chdir(request["folder"])
    from deepeval.cli.main import app

    sys.path.insert(0, request["folder"])
    # In one process and to the end, whatever the team's own pytest settings say.
    options = ["-n", "0", "--", "--maxfail=0", "-p", "no:cacheprovider", "-p", "worker_tests"]
    code: object = 0
    with contextlib.redirect_stderr(io.StringIO()) as stderr:
        try:
            app(["test", "run", os.path.join(".", request["tests"]), *options], standalone_mode=False)  # noqa: PTH118
        except SystemExit as ended:
            code = ended.code
    plugin = sys.modules["worker_tests"]  # pytest loaded a copy of its own
    return {
        "exit_code": code,
        "collected": len(plugin.collected),
        "tests": list(plugin.tests.values()),
        "stderr": stderr.getvalue(),
    }


def _entry(nodeid: str) -> Json:
    return tests.setdefault(nodeid, {"id": nodeid, "outcome": "passed", "cause": None, "code": None, "cases": []})


def _set_outcome(nodeid: str, outcome: str, cause: str) -> None:
    """The worst outcome stands. Of two alike, the later cause is the exception, which says more."""
    entry = _entry(nodeid)
    if _OUTCOMES.index(outcome) >= _OUTCOMES.index(entry["outcome"]):
        entry.update(outcome=outcome, cause=cause)


def _scored_cases() -> list[Any]:
    """Two lists of what has been scored so far: single cases, and conversations."""
    from deepeval.test_run import global_test_run_manager

    run = global_test_run_manager.test_run
    return [list(run.test_cases), list(run.conversational_test_cases)] if run else [[], []]


def _code_digest(item: Any) -> str:
    """Less its comments, layout and decorators, so that adding a parameter does not make it another test."""
    try:
        function: Any = ast.parse(textwrap.dedent(inspect.getsource(item.function))).body[0]
        source = "\n".join(map(ast.unparse, function.body))
    except (AttributeError, OSError, SyntaxError, TypeError):
        source = ""
    return hashlib.sha256(f"{item.nodeid.partition('[')[0]}\n{source}".encode()).hexdigest()


def pytest_collection_finish(session: pytest.Session) -> None:
    collected.extend(item.nodeid for item in session.items)


def pytest_deselected(items: list[pytest.Item]) -> None:
    for item in items:
        collected.append(item.nodeid)
        _set_outcome(item.nodeid, "skipped", "the team's pytest settings deselected it")


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        _set_outcome(report.nodeid, "error", report.longreprtext.strip().splitlines()[-1].removeprefix("E "))
    elif report.skipped:
        collected.append(report.nodeid)
        _set_outcome(report.nodeid, "skipped", "the whole file was skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    before = _scored_cases()
    _entry(item.nodeid)["code"] = _code_digest(item)
    try:
        return (yield)
    finally:
        for old, new in zip(before, _scored_cases(), strict=True):
            for case in new[len(old) :]:
                _add_case(item.nodeid, case)


def _metric_entry(metric: Any) -> Json:
    """Only its log shows that a metric had no opinion, claim or statement to give a verdict on."""
    no_verdicts = (metric.verbose_logs or "").endswith("Verdicts:\n[]")
    entry: Json = metric.model_dump(exclude={"verbose_logs"})
    return entry | {"nothing_to_judge": bool(no_verdicts and metric.success)}


def _add_case(nodeid: str, case: Any) -> None:
    metrics = [_metric_entry(metric) for metric in case.metrics_data or ()]
    parts = {part: getattr(case, part, None) for part in _PARTS}
    if hasattr(case, "turns"):
        parts["input"] = [turn.content for turn in case.turns if turn.role == "user"]
        parts["actual_output"] = [turn.content for turn in case.turns if turn.role == "assistant"]
    _entry(nodeid)["cases"].append(parts | {"metrics": metrics})
    for metric in metrics:
        _check_metric(nodeid, metric)


def _check_metric(nodeid: str, metric: Json) -> None:
    name, score = metric["name"], metric["score"]
    if metric["error"] or score is None or not math.isfinite(score):
        _set_outcome(nodeid, "error", f"{name} gave no score: {metric['error'] or score}")
    elif name.endswith("GEval]") and not 0 <= score <= 1:
        _set_outcome(nodeid, "error", f"its judge gave {name} a score of {score:g}, outside 0 to 1")
    elif metric["success"] is False and not metric["flaky"]:  # evaluate() raises nothing, so pytest sees a pass
        _set_outcome(nodeid, "failed", f"{name} scored {score:g}")


def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    _entry(item.nodeid)
    if call.excinfo is None:
        return
    error = call.excinfo.value
    never_run = call.when == "setup" and isinstance(error, pytest.xfail.Exception)
    if never_run or isinstance(error, pytest.skip.Exception):
        _set_outcome(item.nodeid, "skipped", str(error))
    elif call.when == "call" and isinstance(error, AssertionError | pytest.fail.Exception):
        _set_outcome(item.nodeid, "failed", f"{type(error).__name__}: {error}")
    else:
        _set_outcome(item.nodeid, "error", f"{type(error).__name__}: {error}")
