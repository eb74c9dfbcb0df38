"""Habits of the source that the import contract cannot hold."""

import ast
import os
import subprocess
import sys
from collections import defaultdict

from tests.conftest import ROOT

PACKAGE = ROOT / "trigpoint"


def test_no_two_public_classes_share_a_name():
    homes = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(str(path.relative_to(PACKAGE)))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_the_architecture_page_names_every_folder():
    page = (ROOT / "docs/architecture.md").read_text()
    folders = [path.name for path in PACKAGE.iterdir() if path.is_dir() and path.name != "__pycache__"]
    assert [name for name in folders if f"| `{name}` |" not in page] == []


def test_the_python_functions_load_without_prefect_and_change_no_variable():
    script = (
        "import os, sys; before = dict(os.environ); from trigpoint import audit, run; "
        "assert dict(os.environ) == before and 'prefect' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ)
