"""A file as people really save it gives the clean file's figures, fingerprint and pins."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import unicodedata

import openpyxl
import pandas
import pytest

from tests.tables import Run
from trigpoint.datasets.readers import repeated_lines

HEADER = ["case_id", "home_town", "true_label", "decision", "risk", "weight"]
_random = random.Random(0)
ROWS = [
    [100 + at, _random.choice(["Orléans", "St Ives", "a, b"]), at % 2, int(at % 5 < 2), at / 64, 1000.5 + at]
    for at in range(60)
]
COUNTS = {"label": "true_label", "prediction": "decision", "sensitive": ["home_town"]}
NUMBERS = COUNTS | {"id": "case_id", "score": "risk", "weight": "weight"}


def text(header=HEADER, rows=ROWS, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return stream.getvalue()


def changed(change, *columns):
    return [[change(value) if at in columns else value for at, value in enumerate(row)] for row in ROWS]


def workbook():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes on the export"])
    sheet = book.create_sheet("Cases")
    for row in [["Decisions of March"], [], HEADER, *changed(bool, 2, 3), [], [*[None] * 7, "a note"]]:
        sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def padded(mark):
    return "".join(mark.join(f'"{value}"' for value in row) + "\n" for row in [HEADER, *ROWS])


OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
SPELLINGS = {
    "tabs": lambda: text(delimiter="\t"),
    "bars": lambda: text(delimiter="|"),
    "decimal commas": lambda: text(rows=changed(lambda v: str(v).replace(".", ","), 4, 5), delimiter=";"),
    "quoted decimal commas": lambda: text(rows=changed(lambda v: str(v).replace(".", ","), 4, 5)),
    "thousands": lambda: text(rows=changed(lambda v: f"{v:,}", 5)),
    "percentages": lambda: text(rows=changed(lambda v: f"{v * 100}%", 4)),
    "exponents": lambda: text(rows=changed(lambda v: f"{v:.8E}", 4, 5)),
    "declared separator": lambda: "sep=;\n" + text(delimiter=";"),
    "crlf": lambda: text(lineterminator="\r\n"),
    "cr": lambda: text(lineterminator="\r"),
    "mixed endings": lambda: text().replace("\n", "\r\n", 20),
    "no last newline": lambda: text().rstrip(),
    "all quoted": lambda: text(quoting=csv.QUOTE_ALL),
    "spaces before values": lambda: padded(",  "),
    "spaces after values": lambda: padded(" ,"),
    "byte-order mark": lambda: text().encode("utf-8-sig"),
    "cp1252": lambda: text().encode("cp1252"),
    "utf-16": lambda: text(delimiter="\t").encode("utf-16"),
    "utf-16 with no mark": lambda: text().encode("utf-16-be"),
    "decomposed accents": lambda: unicodedata.normalize("NFD", text()),
    "title rows": lambda: "Decisions of March\nExported by,ops\n\n" + text(),
    "empty rows": lambda: text(rows=[[], *ROWS[:9], [""] * 6, *ROWS[9:], [], []]),
    "separator ends each line": lambda: text().replace("\n", ",\n"),
    "separator ends each row": lambda: text(rows=[[*row, ""] for row in ROWS]),
    "header case and spaces": lambda: text([f" {name.replace('_', ' ').title()} " for name in HEADER]),
    "index column": lambda: text(["", *HEADER], [[at, *row] for at, row in enumerate(ROWS)]),
    "note over two lines": lambda: text([*HEADER, "note"], [[*row, 'said "no",\nthen'] for row in ROWS]),
    "other order": lambda: text(HEADER[::-1], [row[::-1] for row in ROWS[::-1]]),
    "yes and no": lambda: text(rows=changed(["No", "yes"].__getitem__, 2, 3)),
    "TRUE and FALSE": lambda: text(rows=changed(["FALSE", "TRUE"].__getitem__, 3)),
    "1.0 for 1": lambda: text(rows=changed(float, 0, 2, 3)),
    "gzip": lambda: gzip.compress(text().encode()),
    "bzip2": lambda: bz2.compress(text().encode()),
    "fast bzip2": lambda: bz2.compress(text().encode(), 1),
    "xz": lambda: lzma.compress(text().encode()),
    "json lines": lambda: "\n".join(map(json.dumps, OBJECTS)) + "\n\n",
    "json array": lambda: json.dumps(OBJECTS, indent=1),
    "parquet": lambda: pandas.DataFrame(changed(bool, 2), columns=HEADER).astype({"decision": float}).to_parquet(),
    "xlsx": workbook,
}


def read(folder, content, settings):
    # DuckDB would take this name for a pattern and a partition.
    path = folder / "it's [v=1]*.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Run(path, **settings)


@pytest.fixture(scope="module", params=[COUNTS, NUMBERS], ids=["counts", "numbers"])
def clean(request, tmp_path_factory):
    return request.param, read(tmp_path_factory.mktemp("clean"), text(), request.param)


def test_the_clean_file_is_read_as_pandas_reads_it(clean):
    settings, run = clean
    frame = pandas.read_csv(io.StringIO(text()))
    for town, rows in frame.groupby("home_town"):
        weights = rows["weight"] ** ("weight" in settings)
        assert run("count", town) == len(rows)
        assert run("selection_rate", town) == pytest.approx((rows["decision"] * weights).sum() / weights.sum())


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_changes_nothing(tmp_path, clean, spelling):
    settings, expected = clean
    run = read(tmp_path, SPELLINGS[spelling](), settings)
    assert (run.identity, run.rows) == (expected.identity, expected.rows)


@pytest.mark.parametrize(
    "spelling", ["crlf", "mixed endings", "title rows", "empty rows", "spaces before values", "note over two lines"]
)
def test_counting_equal_lines_first_changes_nothing(tmp_path, monkeypatch, spelling):
    expected = read(tmp_path, text(), COUNTS)
    monkeypatch.setattr(repeated_lines, "_repetitive", lambda path: True)
    assert read(tmp_path, SPELLINGS[spelling](), COUNTS).identity == expected.identity


def test_a_file_with_no_header_takes_the_plans_names(tmp_path, clean):
    settings, expected = clean
    for content in (text().partition("\n")[2], text()):
        assert read(tmp_path, content, settings | {"columns": HEADER}).identity == expected.identity
