import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from tests.probing import write_plan
from tests.registry.scenes import in_a_folder, rule, run
from trigpoint.core.errors import InputError
from trigpoint.registry.log.keys import key_path
from trigpoint.services.audit import audit


@pytest.mark.slow
def test_no_output_replaces_an_input_a_plan_a_key_or_a_registrys_file(probe, trigpoint, tmp_path):
    plan = write_plan(tmp_path)
    trigpoint("run", "--direct", "--as-baseline", "Launch")
    Path("ci.pub").write_text(trigpoint("key", "new", "--out", "ci.key").out)
    Path("admin.pub").write_text(trigpoint("key", "show").out)
    trigpoint("export", "--format", "bundle", "--for-gating", "--out", "bundle.zip")
    Path("outcomes.txt").write_text(Path("outcomes.txt").read_text() + "\n")
    against = ("run", "--direct", "--against", "bundle.zip", "--key", "admin.pub")
    link = Path("link.html")
    for kept in map(Path, ("outcomes.txt", plan, "ci.key", "ci.pub", key_path(), "evidence/registry.duckdb")):
        before = kept.read_bytes()
        link.unlink(missing_ok=True)
        link.symlink_to(kept)
        trigpoint("export", "--format", "csv", "--out", kept, expect=2)
        for command in (("export", "--format", "bundle"), ("report",), against, ("key", "new")):
            assert "link.html" in trigpoint(*command, "--out", link, expect=2).err
        assert kept.read_bytes() == before
    trigpoint("key", "new", "--out", "evidence/records/new.json", expect=2)
    for _ in range(2):
        trigpoint("export", "--format", "csv", "--out", "figures.csv")


def test_an_audits_report_does_not_replace_its_table(tmp_path):
    table = tmp_path / "rows.csv"
    table.write_text("y,p\n" + "1,1\n0,1\n0,0\n" * 5)
    (tmp_path / "audit.html").symlink_to(table)
    with pytest.raises(InputError, match="is an input"):
        audit(table, label="y", prediction="p").report(tmp_path / "audit.html")


@in_a_folder
def test_a_full_disk_exits_4_and_names_the_file(registry, trigpoint):
    run(registry)
    assert "/dev/full" in trigpoint("export", "--format", "csv", "--out", "/dev/full", expect=4).err


def started(*arguments, cwd, **options):
    command = [sys.executable, "-m", "trigpoint", *arguments]
    env = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, cwd=cwd, env=env, text=True, timeout=300, **options)


@in_a_folder
def test_standard_output_that_is_cut_short_exits_4_and_names_the_file(registry, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    run(registry)
    with (tmp_path / "cut.xml").open("w") as out:
        done = started(
            "export", "--format", "junit", cwd=tmp_path, stdout=out, stderr=subprocess.PIPE, preexec_fn=limit
        )
    assert done.returncode == 4
    assert "cut.xml" in done.stderr


@in_a_folder
def test_a_closed_pipe_keeps_the_decisions_code(registry, tmp_path):
    run(registry, rule("bbbb", "open-review"))
    reader, writer = os.pipe()
    os.close(reader)
    done = started("gate", cwd=tmp_path, stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 3
