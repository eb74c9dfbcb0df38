from pathlib import Path

from tests.probing import write_plan


def test_a_bundle_gates_only_with_the_per_row_numbers(probe, trigpoint, tmp_path):
    write_plan(tmp_path)
    trigpoint("run", "--direct", "--as-baseline", "Launch")
    Path("admin.pub").write_text(trigpoint("key", "show").out)
    against = ("run", "--direct", "--against", "bundle.zip", "--key", "admin.pub", "--out", "result.zip")
    trigpoint("export", "--format", "bundle", "--out", "bundle.zip")
    assert "export --format bundle --for-gating" in trigpoint(*against, expect=2).err
    assert not Path("result.zip").exists()
    trigpoint("export", "--format", "bundle", "--for-gating", "--out", "bundle.zip")
    for _ in range(2):
        trigpoint(*against)
