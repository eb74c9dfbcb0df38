"""A comparison as a page, or its figure alone as a picture."""

from pathlib import Path

from trigpoint.core.errors import InputError
from trigpoint.reports.comparison import Comparison
from trigpoint.reports.html.output import check_suffix, write_page
from trigpoint.reports.html.pages import render
from trigpoint.system.output import STANDARD_OUTPUT, deliver


def write_comparison(comparison: Comparison, out: Path) -> None:
    """The suffix of `out` chooses the kind of file."""
    suffix = out.suffix.lower()
    if suffix in (".png", ".svg"):
        from trigpoint.reports.figures.drawing import image

        deliver(image(comparison.chart(), "png" if suffix == ".png" else "svg"), out)
        return
    if out != STANDARD_OUTPUT and suffix not in (".html", ".htm", ".pdf"):
        raise InputError(f"--out {out} is no kind of file that can be drawn. End it with .html, .pdf, .png or .svg.")
    check_suffix(out)
    write_page(render("comparison.html", comparison=comparison), out)
