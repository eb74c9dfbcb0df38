"""A small table in which one group's labels are positive far less often, and ways to mitigate it."""

import json

import numpy as np
import pandas as pd

RULE = ("--label", "hired", "--sensitive", "sex", "--metric", "demographic_parity_difference")
QUICK = ("--size", "test", "--learner", "logistic", "--direct")


def applicants(rows=3000, seed=0):
    random = np.random.default_rng(seed)
    man = random.random(rows) < 0.6
    skill, years = random.normal(size=rows), random.normal(size=rows) + 1.2 * man
    table = pd.DataFrame({"person": [f"p{seed}-{at}" for at in range(rows)], "sex": np.where(man, "M", "F")})
    table["skill"], table["years"] = skill.round(4), years.round(4)
    table["office"] = random.choice(["north", "south", "east"], rows)
    table["hired"] = np.where(1.5 * skill + years + random.logistic(size=rows) * 0.6 > 1.2, "yes", "no")
    table["part"] = random.choice(["train", "validation", "test"], rows, p=[0.4, 0.3, 0.3])
    return table


def scored(table):
    """Only what a predictions file has."""
    chance = 1 / (1 + np.exp(-(1.5 * table.skill + table.years - 1.2) / 0.6))
    return table[["person", "sex", "hired"]].assign(risk=chance.round(6))


def found(printed):
    """The experiment, with its candidates by name."""
    experiment = json.loads(printed if isinstance(printed, str) else printed.out)["experiment"]
    return experiment | {"candidates": {each["name"]: each for each in experiment["candidates"]}}
