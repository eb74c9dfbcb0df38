"""Predictions, and a registry of real runs on them, with all that a page has to cope with."""

import csv
import json
import random

import trigpoint
from tests.conftest import command
from trigpoint.registry.store import Registry

HOSTILE = '</script><img src=x onerror="window.taken=1"> $x^$'
LONG = "Native Hawaiian or Other Pacific Islander, alone or in combination"
SIXTY = [HOSTILE, LONG, "W" * 70, "", *(f"Region {number}" for number in range(56))]
COLUMNS = {"label": "label", "score": "score", "sensitive": ["group"]}


def write_scores(path, groups, rows, *, harm=0.0, noise=0.2, tiny_rows=4):
    """The same people whatever the model. The last of many groups is tiny, and has no positive label."""
    people, table = random.Random(1), [["id", "group", "label", "score", "weight"]]
    for place, group in enumerate(groups):
        tiny = place == len(groups) - 1 > 1
        for _ in range(tiny_rows if tiny else rows):
            label = int(not tiny and people.random() < 0.35 + 0.2 * (place % 2))
            score = 0.32 + 0.36 * label + noise * people.gauss(0, 1) - harm * (place == 0)
            table.append([len(table), group, label, round(min(1, max(0, score)), 4), round(people.uniform(0.2, 3), 2)])
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(table)
    return path


def write_plan(folder, model, name, rationale="Wrongful denial is the harm."):
    check = {"tool": "fairlearn", "data": f"{name}-{{revision}}.csv", "id": "id", "threshold": 0.5, **COLUMNS}
    rules = [
        {"metric": "accuracy", "floor": 0.6, "action": "block-release"},
        {"metric": "tpr", "by": ["group"], "max_regression": 0.05, "action": "block-release"},
        {"metric": "impact_ratio", "by": ["group"], "floor": 0.5, "action": "open-review"},
    ]
    plan = {
        "model": {"id": model, "revision": "v1"},
        "checks": {"lending": check | {"rationale": rationale}},
        "policy": [{"check": "lending"} | rule for rule in rules],
        "evidence": [{"standard": "aisvs", "level": 2}],
    }
    (folder / f"{name}.yaml").write_text(json.dumps(plan))
    return folder / f"{name}.yaml"


def build(folder):
    """`two` has two groups and three revisions. `sixty` has hostile names, and its last regression is waived."""
    records = {}

    def run(plan, groups, rows, revision, as_baseline=None, **model):
        write_scores(folder / f"{plan.stem}-{revision}.csv", groups, rows, **model)
        options = {"revision": revision, "window": f"2026-Q{revision[1]}", "registry": folder / "evidence"}
        records[plan.stem, revision] = trigpoint.run(plan, direct=True, as_baseline=as_baseline, **options).record

    two, sixty = write_plan(folder, "loan-screen", "two"), write_plan(folder, HOSTILE, "sixty", HOSTILE)
    run(two, ["Women", "Men"], 1500, "v1", "First audit")
    run(two, ["Women", "Men"], 1500, "v2", noise=0.17)
    run(two, ["Women", "Men"], 1500, "v3", harm=0.2)
    run(sixty, SIXTY, 150, "v1", "First audit")
    run(sixty, SIXTY, 150, "v2", harm=0.3)
    (rule,) = (rule.id for rule in records["sixty", "v2"].gate.rules if rule.metric == "tpr")
    command("waive", rule, "--model", HOSTILE, "--reason", HOSTILE, "--expires", "3d", cwd=folder, expect=0)
    return Registry(folder / "evidence"), records
