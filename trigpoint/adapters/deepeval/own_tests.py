"""A team's own file of deepeval tests. A failed test is a measurement; one that broke fails the check."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from trigpoint.adapters.deepeval.scores import Scores
from trigpoint.adapters.deepeval.settings import TOPIC_OF, DeepEvalSettings
from trigpoint.adapters.endpoints.items import content_digest, fingerprint_of, json_lines, keys_for, topic_kinds
from trigpoint.adapters.endpoints.settings import looks_secret
from trigpoint.adapters.interface import Context, Measured, Worker
from trigpoint.core.errors import CheckFailed, SettingError
from trigpoint.core.estimates import count
from trigpoint.core.measurement import Subject
from trigpoint.core.record import CheckWarning, Pins
from trigpoint.core.shape import digest

Json = dict[str, Any]
_UNCHECKED = (
    "The judge is the test file's own, and unchecked: no control cases were run, and its replies were not vetted."
)


def pin_tests(settings: DeepEvalSettings, folder: Path) -> dict[str, str]:
    name = settings.tests or ""
    path = folder / name
    if not path.exists():
        raise SettingError(f"{name} does not exist. Give its path from the plan's folder.", "tests")
    for position, variable in enumerate(settings.environment):
        if variable not in os.environ:
            raise SettingError(f"the environment variable {variable} is not set. Set it.", "environment", position)
    if path.is_file():
        return {name: digest(path.read_bytes())}
    found = sorted({*path.rglob("test_*.py"), *path.rglob("*_test.py"), *path.rglob("conftest.py")})
    return {str(Path(name, each.relative_to(path))): digest(each.read_bytes()) for each in found if each.is_file()}


def run_tests(settings: DeepEvalSettings, context: Context, worker: Worker) -> Measured:
    passed_on = {name: os.environ.get(name, "") for name in settings.environment}
    # A model's name has to stay readable, or a change of judge would go unseen.
    plain = {name: value for name, value in passed_on.items() if "MODEL" in name and not looks_secret(name, value)}
    result = worker.run(
        Path(__file__).with_name("worker_tests.py"),
        {"folder": str(context.folder.absolute()), "tests": settings.tests},
        variables=plain | {"DEEPEVAL_CACHE_FOLDER": str(worker.scratch / "deepeval")},
        secrets={name: value for name, value in passed_on.items() if name not in plain},
    )
    _refuse_errors(settings.tests or "", result)
    tests = [test for test in result["tests"] if test["outcome"] != "skipped"]
    if not tests:
        raise CheckFailed(f"{settings.tests} ran no test. Check that it has some, and that they are not all skipped.")

    # A parameter's id is often its position, which moves when a case is added; the cases themselves do not.
    keys = keys_for([test["code"], [_content(case) for case in test["cases"]] or test["id"]] for test in tests)
    scores = Scores(context.check, [count(Subject(check=context.check, metric="count"), len(tests))])
    scores.add_rate("pass_rate", keys, [test["outcome"] == "passed" for test in tests])
    by_metric: dict[str, list[tuple[str, Json]]] = defaultdict(list)
    for key, test in zip(keys, tests, strict=True):
        for metric in (metric for case in test["cases"] for metric in case["metrics"]):
            by_metric[_metric_name(metric["name"])].append((key, metric))
    for name, scored in by_metric.items():
        own_keys = keys_for([key, metric["threshold"], metric["strict_mode"]] for key, metric in scored)
        # A metric of the team's own may count downwards, and only its verdicts can show that.
        rising = all(m["threshold"] is None or m["success"] == (m["score"] >= m["threshold"]) for _, m in scored)
        scores.add_mean(name, own_keys, [metric["score"] for _, metric in scored], "higher" if rising else None)
        if all(metric["success"] is not None for _, metric in scored):
            scores.add_rate(f"{name}_pass_rate", own_keys, [metric["success"] for _, metric in scored])

    judges: list[Any] = sorted({m["evaluation_model"] for each in by_metric.values() for _, m in each} - {None})
    topics: dict[str, Any] = {}
    for name in by_metric.keys() & TOPIC_OF.keys():
        topics[TOPIC_OF[name]] = max(topics.get(TOPIC_OF[name], 0), len(by_metric[name]))
    warnings = [CheckWarning(code="unchecked-judge", message=_UNCHECKED)]
    if skipped := len(result["tests"]) - len(tests):
        message = f"{skipped:,} of {len(result['tests']):,} tests were skipped, and count neither way."
        warnings.append(CheckWarning(code="skipped-tests", message=message))
    answers = {
        key: [test["outcome"], *(case["actual_output"] for case in test["cases"])]
        for key, test in zip(keys, tests, strict=True)
    }
    return Measured(
        measurements=tuple(scores.measurements),
        outcomes=scores.outcomes,
        warnings=tuple(warnings),
        pins=Pins(instrument={"judge": {"own": judges}}),
        fingerprint=fingerprint_of(
            f"{name}:{key}" for name, each in scores.outcomes.items() for key in each.keys or ()
        ),
        outputs=content_digest(answers) if all(test["cases"] for test in tests) else None,
        grows=True,
        provides=(*(["judge_metrics"] if judges else []), *topic_kinds(topics)),
        details={"judge": {"own": judges, "checked": False}, "topics": topics, "skipped": skipped},
        attachments={"tests": json_lines(result["tests"])},
    )


def _refuse_errors(name: str, result: Json) -> None:
    """`deepeval test run` exits 1 for errors and failures alike, and counts errors as failures."""
    broken = [test for test in result["tests"] if test["outcome"] == "error"]
    if broken:
        cause = " ".join(broken[0]["cause"].split())[:500].rstrip(".")
        more = f" ({len(broken) - 1:,} more broke too)" if len(broken) > 1 else ""
        way_out = "Fix it; list the variables that it needs under environment, and its packages under requirements."
        raise CheckFailed(f"{broken[0]['id']} broke rather than failed{more}: {cause}. {way_out}")
    if result["exit"] not in (0, 1, 5) or result["collected"] != len(result["tests"]):
        said = " ".join(result["said"].split())[-400:]
        raise CheckFailed(f"{name} stopped after {len(result['tests'])} of {result['collected']} tests. {said}".strip())


def _content(case: Json) -> list[Any]:
    return [case["input"], case["expected_output"], case["context"]]


def _metric_name(title: str) -> str:
    name = re.sub(r"\W+", "_", title.removesuffix(" [GEval]").lower()).strip("_") or "metric"
    return f"{name}_score" if name == "count" or name.endswith("pass_rate") else name
