"""The evidence matrix and its gaps on the terminal."""

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from trigpoint.core.wording import plural
from trigpoint.evidence.gaps import Gaps
from trigpoint.evidence.rows import ControlRow, Matrix
from trigpoint.reports.console import plain, table

_STYLES = {"evidenced": "bold green", "partial": "cyan", "failing": "bold red", "not-covered": "dim"}
_ASIDES = {"Against": "red", "Unproven": "dim", "Undeclared": "yellow", "Needs": "yellow"}


def render_matrix(matrix: Matrix, *, brief: bool = False) -> list[RenderableType]:
    """`brief` keeps only the controls with something to show. The counts come last, where a long list ends."""
    parts: list[RenderableType] = [_heading(matrix)]
    covered = [row for row in matrix.controls if row.status != "not-covered"]
    if not brief and len(covered) < len(matrix.controls):
        parts += ["", _uncovered([row for row in matrix.controls if row.status == "not-covered"])]
    for row in sorted(covered, key=lambda row: ("evidenced", "partial", "failing").index(row.status)):
        title = Text.assemble((f"{row.status:<11}", _STYLES[row.status]), plain(row.id, "bold"), "  ", plain(row.title))
        parts += ["", title, Padding(_account(row, brief), (0, 0, 0, 2), expand=False)]
    parts += ["", plain(matrix.summary, "bold"), *(plain(note) for note in matrix.notes)]
    return [*parts, plain(matrix.disclaimer, "dim")]


def render_gaps(matrix: Matrix, gaps: Gaps) -> list[RenderableType]:
    """The steps that would cover more controls, and what no step can cover."""
    parts: list[RenderableType] = [_heading(matrix), plain(matrix.summary), ""]
    if gaps.gaps:
        rows = [(gap.words, _listed(gap.covers), _listed(gap.helps)) for gap in gaps.gaps]
        parts += [table(["step", "covers", "needs more besides"], rows), ""]
    else:
        parts.append("No further check, rule or declaration would cover another control.")
    if matrix.counts["failing"]:
        parts.append(
            f"{plural(matrix.counts['failing'], 'control')} will fail until the check or rule behind it passes."
        )
    if gaps.out_of_reach:
        parts.append(f"Of {len(matrix.controls)}, {gaps.out_of_reach} ask for what no evaluation can show.")
    return [*parts, plain(matrix.disclaimer, "dim")]


def _heading(matrix: Matrix) -> Text:
    subject = f"{matrix.model.id} {matrix.model.revision}, window {matrix.window}, record {matrix.record[:12]}"
    return Text.assemble(plain(matrix.title, "bold"), ": ", plain(subject))


def _listed(ids: tuple[str, ...]) -> str:
    return f"{len(ids)}: {', '.join(ids)}" if ids else "0"


def _uncovered(rows: list[ControlRow]) -> Table:
    def cells(row: ControlRow) -> list[str | Text]:
        lines = [plain(row.title)]
        if row.missing:
            lines.append(plain(row.missing[0].words, "yellow"))
        elif row.not_shown:
            lines.append(plain(f"Unproven: {row.not_shown}", "dim"))
        about = Text("\n").join(lines)
        return [Text("not covered", _STYLES["not-covered"]), row.id, about]

    result = table(["status", "control", "about"], map(cells, rows))
    result.columns[0].no_wrap = result.columns[1].no_wrap = True
    return result


def _account(row: ControlRow, brief: bool) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(width=10, no_wrap=True)
    grid.add_column(overflow="fold")
    figures = 1 if brief else 3
    for label, words in row.account(figures=figures):
        if brief and label == "Shown" and row.sources:
            continue
        style = "dim" if label == "Unproven" else ""
        grid.add_row(Text(label.lower(), _ASIDES.get(label, "")), plain(words, style))
    return grid
