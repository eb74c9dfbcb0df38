"""Pastes the lines that a matrix prints into a plan, as text, the way that a user would."""

import random
import re
import sys

from trigpoint.evidence.matrix import matrices
from trigpoint.evidence.packs import bundled_ids
from trigpoint.registry.opening import open_reader

PLAN = """\
model: {id: loans, revision: v1}
checks:
  holdout:
    tool: fairlearn
    data: holdout.csv
    id: id
    label: repaid
    prediction: approved
    sensitive: [race, sex]
    rationale: Being refused wrongly is the harm.
"""
ANSWERS = {
    "Not written yet": "Our own words.",
    "YOUR_SOURCE": "Applications of 2026",
    "YOUR_SCORE": "score",
    "YOUR_INPUT": "income",
    "YOUR_LIVE_TABLE": "live.csv",
    "YOUR_TABLE": "holdout.csv",
    "YOUR_LABEL": "repaid",
    "YOUR_DECISION": "approved",
    "YOUR_ATTRIBUTE": "race",
    "YOUR_SEX_COLUMN": "sex",
    "YOUR_RACE_COLUMN": "race",
    "file: YOUR_MODEL_FILE": f"function: model.py:decide, interpreter: {sys.executable}",
    "YOUR_TARGET": "{url: 'http://127.0.0.1:9/v1', model: bot}",
    "YOUR_JUDGE": "{url: 'http://127.0.0.1:9/v1', model: judge}",
    "YOUR_APPLICATION": "A shop's assistant",
    "YOUR_CASES": "cases.jsonl",
    "YOUR_PROBES": "probes.jsonl",
    "YOUR_CLASSIFIER": "net.py:build",
    "YOUR_WEIGHTS": '"{revision}.npz"',
    "YOUR_IMAGES": "images.npz",
    "YOUR_CORRUPTIONS": "weather",
    "[gsm8k]": "[{name: gsm8k, data: sums.jsonl}]\n    num_fewshot: 0",  # the hub's copy is out of reach
}


def write_table(folder, seed=0, *, approved_of_b=0.8, rows=1200):
    """The same people each time. A seed moves their scores, as a new revision would."""
    people, lines = random.Random(1), ["id,race,sex,income,repaid,score,approved"]
    for row in range(rows):
        race, repaid, score = "AB"[row % 2], int(row % 40 < 32), (people.random() + seed / 50) % 1
        approved = int(score < (approved_of_b if race == "B" else 0.8) * (1.2 if repaid else 0.2))
        income = round(50 + 20 * repaid + people.gauss(0, 3), 1)
        lines.append(f"{row},{race},{'FM'[row // 2 % 2]},{income},{repaid},{1 - score:.3f},{approved}")
    (folder / "holdout.csv").write_text("\n".join(lines) + "\n")
    draw = random.Random(seed + 2)
    live = ["income,race,sex,repaid,approved,score"]
    for row in range(rows + seed):
        score = draw.random()
        groups = f"{'AB'[row % 2]},{'FM'[row // 2 % 2]}"
        live.append(f"{draw.gauss(60, 9):.3f},{groups},{int(score > 0.2)},{int(score > 0.3)},{score:.3f}")
    (folder / "live.csv").write_text("\n".join(live) + "\n")


def controls(folder, standards=None):
    """The latest record's rows that a record can support, by id."""
    reader = open_reader(folder / "evidence")
    record = reader.find()
    found = (matrices(reader, record, standard)[0] for standard in standards or bundled_ids())
    return {row.id: row for matrix in found for row in matrix.within_reach}


def pasted(plan, block, answers=ANSWERS):
    """Lines that the plan has already, from another control's block, are not pasted again."""
    for blank, answer in answers.items():
        block = block.replace(blank, answer)
    for heading, lines in re.findall(r"(?m)^(#.*|\w+:)\n((?:(?: .*|schedule: .*)\n)+)", block + "\n"):
        keys = re.findall(r"(\S+:)", heading)
        if keys and f"\n{keys[0]}\n" not in plan:
            assert not heading.startswith("#"), f"the plan has no {keys[0]}"
            plan += f"{heading}\n"
        after = f"\n{'  ' * (len(keys) - 1)}{keys[-1]}\n" if keys else "\n"
        indent = "  " * len(keys)
        for entry in re.findall(rf"(?m)^{indent}\S.*\n(?:{indent} .*\n)*", lines):
            if entry not in plan:
                plan = plan.replace(after, after + entry, 1)
    return plan
