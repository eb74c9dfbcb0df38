"""Who can open a registry's files, whatever the umask."""

import os

import pytest

from tests.registry.scenes import TRANSCRIPT, made, run
from trigpoint.registry.storage import spool
from trigpoint.registry.store import Registry


@pytest.fixture(params=[0o000, 0o077], ids=["open umask", "closed umask"])
def umask(request):
    before = os.umask(request.param)
    yield
    os.umask(before)


def modes(folder):
    """Those of the folders, and those of the files."""
    found = [(path.is_dir(), path.stat().st_mode & 0o7777) for path in (folder, *folder.rglob("*"))]
    return {mode for is_dir, mode in found if is_dir}, {mode for is_dir, mode in found if not is_dir}


@pytest.mark.usefixtures("umask")
@pytest.mark.parametrize(("parent", "expected"), [(0o755, ({0o700}, {0o600})), (0o2775, ({0o2770}, {0o660}))])
def test_a_new_registry_is_its_owners_or_a_setgid_parents_groups(tmp_path, parent, expected):
    tmp_path.chmod(parent)
    registry = Registry(tmp_path / "evidence")
    run(registry, files={"transcript": TRANSCRIPT})
    with spool.holding(registry.folder, "waiting", b"{}", {}, imported=False) as path:
        assert path.parent == registry.folder / "spool"
        assert modes(registry.folder) == expected
        with registry.storage.writing():
            assert (registry.folder / "registry.duckdb.wal").exists()
            assert modes(registry.folder) == expected
    assert not (registry.folder / "registry.duckdb.wal").exists()


@pytest.mark.usefixtures("umask")
def test_a_registry_that_begins_with_an_import_into_an_empty_folder_is_private(tmp_path):
    (tmp_path / "evidence").mkdir()
    Registry(tmp_path / "evidence").add_record(*made(), imported=True)
    assert modes(tmp_path / "evidence") == ({0o700}, {0o600})


def test_a_folder_that_holds_other_things_keeps_its_mode_and_its_ignore_rules(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / ".gitignore").write_text("*.log")
    run(Registry(tmp_path))
    assert modes(tmp_path) == ({0o755, 0o700}, {0o600})
    assert (tmp_path / ".gitignore").read_text().startswith("*.log\n")


@pytest.mark.usefixtures("umask")
def test_an_existing_registry_keeps_its_modes_for_later_files_too(tmp_path):
    registry = Registry(tmp_path / "evidence")
    run(registry)
    for path in (registry.folder, *registry.folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    run(registry, model="another", files={"transcript": TRANSCRIPT})
    assert modes(registry.folder) == ({0o755}, {0o644})
