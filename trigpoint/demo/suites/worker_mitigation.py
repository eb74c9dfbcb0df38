"""Trains the mitigation demo's first release, and writes its predictions for the test rows."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from lightgbm import LGBMClassifier


def work(request: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
    folder = Path(request["folder"])
    people = pd.concat({name: pd.read_csv(folder / f"{name}.csv") for name in ("train", "test")})
    features = people.drop(columns=["person", "sex", "high_income"])
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number").columns, "category"))
    progress(f"training v1 on {len(features.loc['train']):,} people")
    model = LGBMClassifier(n_jobs=1, random_state=0, verbose=-1)
    model.fit(features.loc["train"], people.loc["train", "high_income"])
    score = model.predict_proba(features.loc["test"])[:, 1].round(6)
    table = people.loc["test"][["person", "sex", "high_income"]].assign(score=score)
    table.to_csv(folder / "predictions-v1.csv", index=False)
    return {"releases": ["v1"]}
