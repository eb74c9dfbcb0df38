"""What benchmarks.fairness compares Trigpoint with. Each peer is a whole command, in an environment that has its tool.

    python fairness_peers.py aequitas|metricframe|bare FILE

Each prints the false positive rate of each race, so that the benchmark can tell that it did the same work.
"""

import json
import sys

ATTRIBUTES = ["race", "sex", "age_cat"]


def aequitas(path: str) -> dict[str, float]:
    import pandas
    from aequitas import Audit

    audit = Audit(pandas.read_csv(path), label_column="label_value", sensitive_attribute_column=ATTRIBUTES)
    audit.audit()
    races = audit.disparity_df[audit.disparity_df["attribute_name"] == "race"]
    return dict(zip(races["attribute_value"], races["fpr"], strict=True))


def metricframe(path: str) -> dict[str, float]:
    """The rates that Trigpoint has fairlearn confirm, for each attribute and for their intersection."""
    import pandas
    from fairlearn import metrics as fair
    from sklearn import metrics as learn

    metrics = {
        "count": fair.count,
        "selection_rate": fair.selection_rate,
        "base_rate": lambda y_true, y_pred: y_true.mean(),
        "accuracy": learn.accuracy_score,
        "tpr": fair.true_positive_rate,
        "fpr": fair.false_positive_rate,
        "fnr": fair.false_negative_rate,
        "tnr": fair.true_negative_rate,
        "ppv": learn.precision_score,
        "npv": lambda y_true, y_pred: learn.precision_score(y_true, y_pred, pos_label=0),
    }
    rows = pandas.read_csv(path)
    frames = [
        fair.MetricFrame(metrics=metrics, y_true=rows["label_value"], y_pred=rows["score"], sensitive_features=rows[by])
        for by in [*ATTRIBUTES, ATTRIBUTES]
    ]
    for frame in frames:
        frame.difference()
    return dict(frames[0].by_group["fpr"])


def bare(path: str) -> dict[str, float]:
    """A DuckDB group-by, then the file's SHA-256."""
    import hashlib
    from collections import Counter
    from pathlib import Path

    import duckdb

    duckdb.execute("SET enable_progress_bar = false")
    query = f"SELECT {', '.join(ATTRIBUTES)}, label_value, score, count(*) FROM read_csv(?) GROUP BY ALL"
    negatives, flagged = Counter[str](), Counter[str]()
    for race, *_, label, score, count in duckdb.execute(query, [path]).fetchall():
        if label == 0:
            negatives[race] += count
            flagged[race] += count * score
    with Path(path).open("rb") as stream:
        hashlib.file_digest(stream, "sha256")
    return {race: flagged[race] / count for race, count in negatives.items()}


if __name__ == "__main__":
    peer = {"aequitas": aequitas, "metricframe": metricframe, "bare": bare}[sys.argv[1]]
    print(json.dumps(peer(sys.argv[2])))
