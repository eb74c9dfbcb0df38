"""The manual against the product."""

import re
from pathlib import Path

import pytest
import typer.main

from trigpoint.cli.app import build

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(build()).commands


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page_and_the_manual_every_command(commands):
    readme, manual = README.read_text(), (ROOT / "docs/commands.md").read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
    assert [name for name in commands if not re.search(rf"`{name}\b", manual)] == []


def test_every_command_shown_exists_with_its_options(commands):
    unknown, shown = [], r"(?:^|\$ |`|run: |- )trigpoint (\w+)([^`#|\n]*)"
    for page in PAGES:
        for name, rest in re.findall(shown, page.read_text().replace("\\\n", ""), re.MULTILINE):
            if name not in ("COMMAND", "event"):
                own = [commands[name], *getattr(commands[name], "commands", {}).values()]
                known = {flag for each in own for option in each.params for flag in option.opts + option.secondary_opts}
                unknown += [
                    f"{page.name}: {name} {flag}"
                    for flag in re.findall(r" (--[\w-]+)", rest)
                    if flag not in {*known, "--help"}
                ]
    assert unknown == []
