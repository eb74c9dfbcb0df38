import json

import pytest

from tests.registry.scenes import as_user, in_a_folder, made, run, wipe
from trigpoint.core.errors import InputError
from trigpoint.registry.admissions import admit_key
from trigpoint.registry.log.keys import signing_key
from trigpoint.registry.opening import open_reader


def remake(registry, config):
    wipe(registry)
    with as_user(config):
        run(registry)
        return signing_key().key_id


def test_a_registry_remade_with_another_key_fails_until_that_key_is_given(registry, trigpoint, tmp_path):
    run(registry)
    assert trigpoint("verify").out.startswith("VERIFIED")
    other = remake(registry, tmp_path / "other")
    assert "verify --key" in trigpoint("verify", expect=1).out
    assert "made anew" in trigpoint("export", "--format", "markdown", expect=2).err
    assert "made anew" in trigpoint("gate", expect=2).err
    with as_user(tmp_path / "other"):
        trigpoint("export", "--format", "bundle", "--out", "remade.zip")
    trigpoint("verify", "remade.zip", expect=1)
    assert not registry.verify().ok
    assert not open_reader(tmp_path / "remade.zip").verify().ok
    trigpoint("verify", "--key", other)
    assert trigpoint("verify").out.startswith("VERIFIED")
    assert trigpoint("verify", "remade.zip").out.startswith("VERIFIED")


@in_a_folder
def test_neither_a_link_nor_a_write_makes_a_remade_registry_known(registry, trigpoint, tmp_path):
    run(registry)
    honest = signing_key().public
    remake(registry, tmp_path / "other")
    with as_user(tmp_path / "other"):
        admit_key(registry, honest, "admin", "tester")
    with pytest.raises(InputError, match="made anew"):
        registry.check_writer("run")
    run(registry)
    registry.folder.symlink_to(registry.folder.rename(tmp_path / "moved"))
    trigpoint("verify", expect=1)


def test_an_unknown_signer_is_never_verified_and_a_rotation_is_no_alarm(registry, trigpoint, tmp_path):
    with as_user(tmp_path / "admin"):
        run(registry)
        first = signing_key().key_id
    for _ in range(2):
        printed = trigpoint("verify").out
        assert printed.startswith("consistent, signer unknown")
        assert "VERIFIED" not in printed
    trigpoint("verify", "--key", first)
    with as_user(tmp_path / "admin"):
        trigpoint("key", "rotate")
    assert json.loads(trigpoint("verify", "--json").out)["signer_known"]
    remake(registry, tmp_path / "other")
    trigpoint("verify", expect=1)


def test_beginning_again_with_ones_own_key_just_works(registry, trigpoint, tmp_path):
    with as_user(tmp_path / "admin"):
        run(registry)
        trigpoint("key", "rotate")
        remake(registry, tmp_path / "admin")
        assert trigpoint("verify").out.startswith("VERIFIED")


@pytest.mark.parametrize(
    "part",
    [
        {"prepared_by": ("extract", "--token", "hunter2hunter2")},
        {"settings": {"data": "postgresql://etl:hunter2hunter2@db/prod"}},
        {"error": "no answer from postgresql://etl:hunter2hunter2@db/prod"},
    ],
)
def test_a_record_with_a_secret_is_named_and_the_secret_is_not_repeated(registry, trigpoint, part):
    clean = run(registry)
    record, contents = made(window="Q2")
    checks = {name: check.model_copy(update=part) for name, check in record.checks.items()}
    registry.add_record(record.model_copy(update={"checks": checks}), contents)
    printed = trigpoint("verify").out
    assert f"Record {record.id} holds something like a secret" in printed
    assert clean.id not in printed
    assert "hunter2" not in printed
