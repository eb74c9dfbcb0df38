"""Writes tests/fixtures/release-VERSION.tar.xz: what one release stores, made by that release's own command.

    python scripts/release_fixture.py /path/to/the/release/bin/trigpoint

Run it once for each release. A fixture that was released is never made again.
"""

import bz2
import codecs
import csv
import gzip
import io
import json
import lzma
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow
import pyarrow.parquet

ROOT = Path(__file__).absolute().parent.parent
Row = dict[str, Any]

CREDIT = """\
The tables here are rows of the Adult data set: Barry Becker and Ronny Kohavi (1996), UCI Machine Learning Repository,
https://doi.org/10.24432/C5XW20, licensed under CC BY 4.0. Columns were left out, and ids and scores were added.
Under spellings/, the groups are put into French.

admin.key is no secret: it is here so that tests can write to the registries.
"""

PLAN = """\
model: {id: income, revision: v1}
checks:
  census:
    tool: fairlearn
    data: "{revision}.csv"
    id: id
    label: high_income
    score: score
    threshold: 0.5
    sensitive: [sex, race, age]
    bins: {age: {quantiles: 3}}
    intersections: [[sex, race]]
    rationale: Being overlooked is the harm.
  indices:
    tool: aif360
    data: "{revision}.csv"
    id: id
    label: high_income
    prediction: selected
    sensitive: [sex]
    reference: {sex: Male}
    rationale: Being overlooked is the harm.
  hours:
    tool: fairlearn
    task: regression
    data: "{revision}.csv"
    id: id
    label: hours
    prediction: expected_hours
    sensitive: [sex]
    rationale: Errors should not fall on one sex.
policy:
  - {check: census, metric: accuracy, floor: 0.7, action: block-release}
  - {check: census, metric: tpr, by: [sex], max_regression: 0.03, action: open-review}
  - {check: census, metric: demographic_parity_difference, by: [sex], ceiling: 0.35, action: block-release}
  - {check: hours, metric: mae, max_regression: 1, action: investigate}
evidence:
  - {standard: aisvs, level: 1}
"""

PROBE_PLAN = """\
model: {id: counter, revision: v1}
checks:
  ones: {tool: probe, data: "{revision}.txt"}
policy:
  - {check: ones, metric: accuracy, max_regression: 0.05, action: block-release}
"""

# Each revision's points for men and for women: v2 overlooks women, v3 favours men, and v4 is harmless.
LEANINGS = {"v1": (0, 0), "v2": (0, -12), "v3": (14, 0), "v4": (1, 1)}
FRENCH = {
    "White": "Européen",
    "Black": "Afro-américain",
    "Asian-Pac-Islander": "Asie \N{EN DASH} Océanie",
    "Amer-Indian-Eskimo": "Amérindien",
    "Other": "D\N{RIGHT SINGLE QUOTATION MARK}ailleurs",
}


@dataclass(frozen=True)
class Release:
    program: Path

    def __call__(self, *arguments: str, expect: int = 0) -> str:
        print("trigpoint", *arguments, file=sys.stderr)
        done = subprocess.run([self.program, *arguments], capture_output=True, text=True)
        assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout[-3000:]}\n{done.stderr}"
        return done.stdout


def adult(count: int) -> list[Row]:
    source = next((ROOT / "trigpoint").rglob("adult.test.xz"))
    lines = lzma.decompress(source.read_bytes()).decode().splitlines()[1 : count + 1]
    return [
        {
            "id": number,
            "age": int(fields[0]),
            "education": int(fields[4]),
            "married": int(fields[5] == "Married-civ-spouse"),
            "race": fields[8],
            "sex": fields[9],
            "gain": int(fields[10]),
            "hours": int(fields[12]),
            "high_income": int(fields[14] == ">50K."),
        }
        for number, fields in enumerate((line.split(", ") for line in lines), 1)
    ]


def scored(person: Row, revision: str) -> Row:
    """A scorecard in whole points, so that every machine gives the same scores."""
    points = 4 * person["education"] + min(person["age"], 50) // 2 + min(person["hours"], 60) // 3 - 49
    points += 25 * person["married"] + 35 * (person["gain"] > 5000)
    points += LEANINGS[revision][person["sex"] == "Female"]
    points = min(max(points, 1), 99)
    kept = {name: person[name] for name in ("id", "sex", "race", "age", "hours", "high_income")}
    expected_hours = 30 + person["education"] * 0.75 + 5 * person["married"]
    return kept | {"score": points / 100, "selected": int(points >= 50), "expected_hours": expected_hours}


def as_text(rows: Sequence[Row], **dialect: Any) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **{"lineterminator": "\n"} | dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def write_inputs(people: Sequence[Row]) -> None:
    Path("NOTICE").write_text(CREDIT)
    Path("trigpoint.yaml").write_text(PLAN)
    for revision in LEANINGS:
        Path(f"{revision}.csv").write_text(as_text([scored(person, revision) for person in people[:3000]]))
    Path("train.csv").write_text(as_text(people[3000:6000]))
    Path("new.csv").write_text(as_text(people[6000:6200]))


def tell_story(trigpoint: Release) -> None:
    def run(window: str, revision: str, *more: str, expect: int = 0) -> Any:
        arguments = ("run", "--direct", "--json", "--window", window, "--revision", revision, *more)
        return json.loads(trigpoint(*arguments, expect=expect))

    run("Q1", "v1", "--as-baseline", "Launch")
    Path("admin.pub").write_text(trigpoint("key", "show"))
    Path("Q1.checkpoint").write_text(trigpoint("checkpoint"))
    trigpoint("export", "income@Q1", "--format", "bundle", "--out", "baseline.zip")
    run("Q2", "v2", expect=3)
    trigpoint("review", "--accept", "--all", "--name", "Model risk", "--reason", "Known")
    trigpoint("gate")
    rules = run("Q3", "v3", expect=1)["gate"]["rules"]
    (breached,) = (rule["id"] for rule in rules if rule["verdict"] == "breach")
    for folder, method, learner in (
        ("mitigation", "group-thresholds", "logistic"),
        ("mitigation-random", "threshold-optimizer", "lightgbm"),
    ):
        search = ("--methods", method, "--learner", learner, "--size", "test", "--ceiling", "0.1")
        trigpoint("mitigate", "train.csv", "--direct", "--record", "income@Q3", *search, "--out", folder)
        trigpoint("predict", folder, "new.csv", "--out", f"{folder}.csv")
    # The waiver outlasts the tests, so that what they find does not depend on the day.
    trigpoint("waive", breached, "--expires", "2999-12-31", "--reason", "A fix is due")
    trigpoint("gate")
    trigpoint("export", "--format", "bundle", "--history", "--out", "history.zip")
    Path("Q3.checkpoint").write_text(trigpoint("checkpoint"))
    run("Q4", "v4", "--candidate", "--against", "baseline.zip", "--key", "admin.pub", "--out", "result.zip")


def as_workbook(rows: Sequence[Row]) -> bytes:
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for line in (rows[0].keys(), *(row.values() for row in rows)):
        book.active.append(list(line))
    book.save(saved)
    return saved.getvalue()


def as_parquet(rows: Sequence[Row]) -> bytes:
    saved = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), saved)
    return saved.getvalue()


def spellings(rows: Sequence[Row]) -> dict[str, bytes]:
    text = as_text(rows)
    tabs = as_text(rows, delimiter="\t", lineterminator="\r\n")
    commas = [row | {"score": str(row["score"]).replace(".", ",")} for row in rows]
    continental = as_text(commas, delimiter=";", lineterminator="\r\n")
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return {
        "utf-8.csv": text.encode(),
        "utf-8-bom.csv": text.encode("utf-8-sig"),
        "utf-8-decomposed.csv": unicodedata.normalize("NFD", text).encode(),
        "utf-16-le.csv": text.encode("utf-16-le"),
        "utf-16-be.csv": text.encode("utf-16-be"),
        "utf-16-le-bom.csv": codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
        "utf-16-be-bom.csv": codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        "utf-16-le-bom.tsv": codecs.BOM_UTF16_LE + tabs.encode("utf-16-le"),
        "utf-32-le-bom.csv": codecs.BOM_UTF32_LE + text.encode("utf-32-le"),
        "utf-32-be-bom.csv": codecs.BOM_UTF32_BE + text.encode("utf-32-be"),
        "cp1252.csv": text.encode("cp1252"),
        "cp1252-semicolons.csv": continental.encode("cp1252"),
        "cp1252.csv.gz": gzip.compress(text.encode("cp1252"), mtime=0),
        "semicolons.csv": continental.encode(),
        "declared-separator.csv": ("sep=;\r\n" + continental).encode(),
        "bars.csv": as_text(rows, delimiter="|").encode(),
        "tabs.tsv": tabs.encode(),
        "quoted.csv": as_text(rows, quoting=csv.QUOTE_ALL).encode(),
        "crlf.csv": as_text(rows, lineterminator="\r\n").encode(),
        "cr.csv": as_text(rows, lineterminator="\r").encode(),
        "utf-8.csv.gz": gzip.compress(text.encode(), mtime=0),
        "utf-8.csv.bz2": bz2.compress(text.encode()),
        "utf-8.csv.xz": lzma.compress(text.encode()),
        "utf-8.jsonl": lines.encode(),
        "utf-16-le-bom.jsonl": codecs.BOM_UTF16_LE + lines.encode("utf-16-le"),
        "array.json": json.dumps(rows).encode(),
        "table.xlsx": as_workbook(rows),
        "table.parquet": as_parquet(rows),
    }


def store_spellings(trigpoint: Release, people: Sequence[Row]) -> None:
    """One table saved in many ways, with the fingerprint and the digest of the outputs that each was given."""
    rows = [
        {"id": f"né-{row['id']}", "origin": FRENCH[row["race"]], "label": row["high_income"], "score": row["score"]}
        for row in (scored(person, "v1") for person in people[:120])
    ]
    Path("spellings").mkdir()
    keys = {"tool": "fairlearn", "id": "id", "label": "label", "score": "score", "threshold": 0.5}
    keys |= {"sensitive": ["origin"], "rationale": "The groups have accents."}
    checks = {}
    for name, content in spellings(rows).items():
        Path("spellings", name).write_bytes(content)
        checks[name] = keys | {"data": name}
    plan = {"model": {"id": "spellings", "revision": "v1"}, "checks": checks}
    Path("spellings/trigpoint.yaml").write_text(json.dumps(plan, indent=1))
    printed = trigpoint("run", "spellings/trigpoint.yaml", "--direct", "--json", "--registry", "../spellings")
    measured = json.loads(printed)["record"]["checks"]
    digests = {name: {key: check[key] for key in ("fingerprint", "outputs")} for name, check in measured.items()}
    Path("spellings/digests.json").write_text(json.dumps(digests, indent=1))


def store_probe(trigpoint: Release) -> None:
    """An outside adapter as it was written for the release, and a baseline that it measured."""
    shutil.copytree(ROOT / "tests/plugin", "probe/plugin", ignore=shutil.ignore_patterns("__pycache__"))
    Path("probe/trigpoint.yaml").write_text(PROBE_PLAN)
    for revision, ones in (("v1", 360), ("v2", 361), ("v3", 280)):
        Path(f"probe/{revision}.txt").write_text("1\n" * ones + "0\n" * (400 - ones))
    os.environ["PYTHONPATH"] = str(Path("probe/plugin").absolute())
    baseline = ("--window", "Q1", "--as-baseline", "Launch", "--registry", "probe/evidence")
    trigpoint("run", "probe/trigpoint.yaml", "--direct", *baseline)
    del os.environ["PYTHONPATH"]
    Path("probe/started.log").unlink()


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if "__pycache__" in member.name else member


def main(trigpoint: Release) -> None:
    version = trigpoint("--version").split()[-1]
    out = ROOT / f"tests/fixtures/release-{version}.tar.xz"
    if out.exists():
        sys.exit(f"{out.name} exists, and a fixture that was released is never made again.")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "story").mkdir()
        os.chdir(Path(scratch, "story"))
        os.environ |= {"TRIGPOINT_CONFIG": scratch, "TRIGPOINT_ACTOR": "admin", "TRIGPOINT_REGISTRY": "evidence"}
        trigpoint("key", "new", "--out", "admin.key")
        os.environ["TRIGPOINT_SIGNING_KEY"] = "admin.key"
        people = adult(6200)
        write_inputs(people)
        tell_story(trigpoint)
        store_spellings(trigpoint, people)
        store_probe(trigpoint)
        with tarfile.open(out, "x:xz", preset=9) as archive:
            archive.add(".", filter=anonymous)


if __name__ == "__main__":
    main(Release(Path(sys.argv[1]).absolute()))
