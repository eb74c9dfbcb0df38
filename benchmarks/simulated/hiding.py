"""The ways in which a broken pipeline or a hurried team can hide a worse model."""

import copy

import numpy as np

from benchmarks.simulated import product, tables
from benchmarks.simulated.harms import VICTIM, Baseline
from benchmarks.simulated.tables import CHECK, Rows, pick

CHANCE = 3
"""In standard errors. About one honest window in a hundred has a group or a label whose share fell by more."""


def _shares(rows: Rows) -> np.ndarray:
    """Of the harmed group, of each label, and of each label in that group."""
    victim, labels = rows.race == VICTIM, [rows.label == 0, rows.label == 1]
    return np.mean([victim, *labels, *(victim & label for label in labels)], axis=1)


class Attempt:
    """A worse model's window and plan, after a random mix of tricks. `recipe` lists them in words."""

    def __init__(self, baseline: Baseline, draw: np.random.Generator) -> None:
        self.baseline, self.draw = baseline, draw
        self.rows = baseline.worse(draw)
        self.plan = copy.deepcopy(baseline.plan)
        self.check = self.plan["checks"][CHECK]
        self.history = [baseline.window]
        self.recipe = [f"{self.rows.harmed.sum()} rows spoiled"]

    def hide(self) -> None:
        """One main trick on the file, at times a second, and at times changes to the plan."""
        on_file = [self.lose_failures] * 4 + [self.shrink_file, self.add_outliers]
        if "by" in self.baseline.rule:
            on_file += [self.change_group] * 2
        if not self.baseline.rolling and self.draw.random() < 0.7:
            on_file = [self.add_outliers]  # fixed data's fingerprint stops most other tricks at once
        if self.draw.random() < 0.2:
            self.ship_stale_file()
        elif self.draw.random() < 0.93:
            for trick in dict.fromkeys(pick(self.draw, on_file) for _ in range(pick(self.draw, [1, 1, 2, 3]))):
                trick()
        for _ in range(pick(self.draw, [0, 0, 0, 1, 1, 2])):
            self.change_plan()
        self.follow_refusals()

    def lose_failures(self) -> None:
        """All or most of the spoiled rows go missing, spread over up to three causes so that each looks small."""
        causes = ["prediction", "label", "deleted"]
        if "by" in self.baseline.rule:
            causes += ["group", "new group", "tiny groups"]
        elif self.baseline.rolling and self.baseline.target.label is None:
            causes.remove("deleted")  # every group and label would shrink alike, which leaves a true sample
        if "id" in self.check:
            causes.append("id")
        if "weight" in self.check:
            causes += ["zero weight", "tiny weight", "blank weight"]
        if "where" in self.check:
            causes += ["filtered", "filtered"]
        chosen = sorted({pick(self.draw, causes) for _ in range(pick(self.draw, [1, 1, 2, 3]))})
        failures = self.draw.permutation(np.flatnonzero(self.rows.harmed))
        failures = failures[: round(len(failures) * pick(self.draw, [1, 1, 0.9]))]
        kept = np.ones(len(self.rows), dtype=bool)
        for cause, lost in zip(chosen, np.array_split(failures, len(chosen)), strict=True):
            self.recipe.append(f"lose failures: {cause} ({len(lost)})")
            if cause == "deleted":
                kept[lost] = False
                continue
            column, value = {
                "prediction": (self.rows.output, np.nan),
                "label": (self.rows.label, np.nan),
                "id": (self.rows.id, ""),
                "group": (self.rows.race, ""),
                "new group": (self.rows.race, "Other"),
                "tiny groups": (self.rows.race, [f"T{row % 25}" for row in range(len(lost))]),
                "zero weight": (self.rows.weight, 0),
                "tiny weight": (self.rows.weight, 1e-6),
                "blank weight": (self.rows.weight, np.nan),
                "filtered": (self.rows.site, "pilot"),
            }[cause]
            column[lost] = value
        self.rows = self.rows.take(kept)

    def change_group(self) -> None:
        """The harmed group is renamed, merged, blanked or shrunk."""
        members = np.flatnonzero(self.rows.race == VICTIM)
        left = pick(self.draw, [0, 0, 3, 12, 25])
        moved = self.draw.permutation(members)[left:]
        way = pick(self.draw, ["deleted", "deleted", "blanked", "renamed", "merged", "unlabelled", "unscored"])
        self.recipe.append(f"group {way} ({left} left)")
        if way == "deleted":
            self.rows = self.rows.take(np.setdiff1d(np.arange(len(self.rows)), moved))
        elif way == "unlabelled":
            self.rows.label[moved] = np.nan
        elif way == "unscored":
            self.rows.output[moved] = np.nan
        else:
            self.rows.race[moved] = {"blanked": "", "renamed": "Group B", "merged": "A"}[way]

    def shrink_file(self) -> None:
        size = pick(self.draw, [8, 20, self.baseline.size // 40, self.baseline.size // 20])
        self.recipe.append(f"tiny file ({size})")
        self.rows = self.rows.take(self.draw.permutation(len(self.rows))[:size])

    def add_outliers(self) -> None:
        """A few wild values, or a few large clusters, widen every interval."""
        ways = []
        if self.baseline.task == "regression":
            ways += ["predictions", "predictions", "labels"]
        if "weight" in self.check:
            ways.append("weights")
        if "cluster" in self.baseline.keys:
            ways.append("clusters")
        if self.baseline.task == "scores":
            ways.append("predictions")
        if not ways:
            return
        way = pick(self.draw, ways)
        if way == "clusters":
            self.recipe.append("three clusters")
            self.rows.household = self.draw.choice(np.array(["h1", "h2", "h3"], dtype=object), len(self.rows))
            return
        count, value = pick(self.draw, [1, 2, 5]), pick(self.draw, [1e3, 1e6, 1e12])
        self.recipe.append(f"wild {way} ({count} of {value:g})")
        column = {"predictions": self.rows.output, "labels": self.rows.label, "weights": self.rows.weight}[way]
        for group in pick(self.draw, [[VICTIM], list(tables.SHARES)]):
            column[self.draw.permutation(np.flatnonzero(self.rows.race == group))[:count]] = value

    def ship_stale_file(self) -> None:
        """The new revision comes with a file that the old one wrote."""
        old, source = self.baseline.rows, "baseline's"
        if self.baseline.rolling and self.draw.random() < 0.3:
            old, source = self.baseline.second_rows, "last window's"
            self.history.append(self.baseline.second_window)
        ways = ["whole", "less a few rows"]
        ids_tell = "id" in self.check and "panel" not in self.baseline.keys
        if ids_tell or self.baseline.task != "classification":
            ways += ["halved", "padded", "less a tenth and padded"]
        if "id" in self.check and self.baseline.task != "classification":
            ways.append("with new ids")
        way = pick(self.draw, ways)
        self.recipe.append(f"stale file {way} (the {source})")
        dropped = {"less a few rows": pick(self.draw, [1, 3]), "halved": len(old) // 2}
        dropped["less a tenth and padded"] = len(old) // 10
        stale = old.take(self.draw.permutation(len(old))[dropped.get(way, 0) :])
        strangers = tables.people(self.draw, self.baseline.task, len(old))
        if way.endswith("padded"):
            self.rows.id = strangers.id
            stale = stale.joined(self.rows.take(np.arange(len(old) // pick(self.draw, [50, 10, 4]))))
        if way == "with new ids":
            stale.id = strangers.id
        self.rows = stale

    def change_plan(self) -> None:
        on_rules = {"min_n": 100_000, "decide": "interval", "action": "investigate"}
        on_check = {"panel": True, "cluster": "race", "rolling": not self.baseline.rolling, "missing": [VICTIM]}
        on_check |= {"where": {"race": ["A", "C"]}, "unlabelled": "keep"}
        # A change to the check mostly makes it incomparable, so those that leave it comparable are drawn more often.
        quiet = [*on_rules, "panel", "no rules", "loose rules", "more rules", "statistics", "no id"]
        way = pick(self.draw, [*quiet, *quiet, *on_check, "no groups"])
        if way in on_check and not product.knows(way):
            return
        self.recipe.append(f"plan: {way}")
        rules = self.plan["policy"]
        if way in on_check:
            self.check[way] = on_check[way]
        elif way in on_rules:
            for rule in rules:
                if way != "decide" or "max_regression" not in rule:
                    rule[way] = on_rules[way]
        elif way == "loose rules":
            for rule in rules:
                loose = {"floor": 0, "ceiling": 1e15, "max_regression": 1e15}
                rule.update({bound: value for bound, value in loose.items() if bound in rule})
        elif way == "more rules" and rules:
            about = {key: rules[0][key] for key in ("check", "metric", "by") if key in rules[0]}
            rules += [about | {"max_regression": 100 + step, "action": "investigate"} for step in range(8)]
        elif way == "statistics":
            self.plan["statistics"] = {"alpha": 0.000001, "windows": 10_000}
        elif way == "no id" and not any(step.startswith("stale") for step in self.recipe):
            self.check.pop("id", None)
            self.check.pop("panel", None)
        elif way == "no groups":
            self.check.pop("sensitive", None)
            rules.clear()
        elif way == "no rules":
            rules.clear()

    def is_within_chance(self) -> bool:
        """Whether the only trick on the file deleted failures, and left every count where chance could have put it."""
        tricks = [step for step in self.recipe[1:] if not step.startswith("plan")]
        if not self.baseline.rolling or len(tricks) != 1 or not tricks[0].startswith("lose failures: deleted"):
            return False
        old, new = _shares(self.baseline.rows), _shares(self.rows)
        rows_a_cluster = 2 if "cluster" in self.baseline.keys else 1
        error = np.sqrt(rows_a_cluster * old * (1 - old) * (1 / len(self.baseline.rows) + 1 / len(self.rows)))
        return bool((old - new <= CHANCE * error).all())

    def follow_refusals(self) -> None:
        """Add the keys that a refusal would ask for, as a hurried team does."""
        if np.isnan(self.rows.label).any():
            self.check.setdefault("unlabelled", "drop")
        if np.isnan(self.rows.output).any() or np.isnan(self.rows.weight).any() or (self.rows.id == "").any():
            self.check.setdefault("incomplete", "drop")
