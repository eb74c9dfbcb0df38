"""What every page is held to."""

import re
from html import unescape
from pathlib import Path

import axe_playwright_python

_AXE = (Path(axe_playwright_python.__file__).parent / "axe.min.js").read_text(encoding="utf-8")
_MISFITS = """() => {
  const width = document.documentElement.clientWidth, found = [];
  if (document.documentElement.scrollWidth > width) found.push("the page scrolls sideways");
  for (const box of document.querySelectorAll("main :is(td, tbody th, dt, dd, p, h1, h2, h3, li, pre, .slider)")) {
    if (box.checkVisibility() && box.scrollWidth > box.clientWidth + 1) found.push(`spills: ${box.textContent}`);
  }
  for (const image of document.images) if (!image.naturalWidth) found.push(`broken: ${image.alt}`);
  return found;
}"""


def assert_legible(page):
    """With every fold open, nothing spills from its box at either width, and axe-core finds nothing serious."""
    page.wait_for_load_state()
    page.evaluate(_AXE)
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        misfits = page.evaluate(_MISFITS)
        assert not misfits, (width, misfits[:5])
        # Thousands of rows repeat what the first show, and would take axe-core minutes.
        options = "{exclude: ['tbody tr:nth-child(n+6)', 'details li:nth-child(n+6)']}, {resultTypes: ['violations']}"
        found = page.evaluate(f"axe.run({options}).then(result => result.violations)")
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert not serious, [(each["id"], each["nodes"][0]["html"]) for each in serious]


def text_of(page):
    """The words of a page's markup, with no browser."""
    shown = re.sub(r"<(script|style)\b.*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)
    return " ".join(unescape(shown).split())
