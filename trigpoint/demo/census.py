"""The bundled Adult data as two tables, in its authors' own split."""

import csv
import lzma
from pathlib import Path

_COLUMNS = [
    *("person", "age", "workclass", "education", "education_num", "marital_status", "occupation", "relationship"),
    *("race", "sex", "capital_gain", "capital_loss", "hours_per_week", "native_country", "high_income"),
]


def write_adult(folder: Path) -> tuple[Path, Path]:
    """The census weight is left out, since it says nothing of the person."""
    person = 0
    for name, part in (("train", "data"), ("test", "test")):
        lines = (
            lzma.decompress((Path(__file__).parent / "adult" / f"adult.{part}.xz").read_bytes()).decode().splitlines()
        )
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as stream:
            writer = csv.writer(stream, lineterminator="\n")
            writer.writerow(_COLUMNS)
            for fields in (line.split(", ") for line in lines if ", " in line):
                person += 1
                writer.writerow([person, *fields[:2], *fields[3:-1], int(fields[-1].startswith(">"))])
    return folder / "train.csv", folder / "test.csv"
