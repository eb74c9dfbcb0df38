import json
import shutil
import stat

import pytest

from tests.registry.scenes import as_user, rule, run
from trigpoint.core.errors import InputError
from trigpoint.registry.log import keys
from trigpoint.registry.log.bodies import WaiverBody
from trigpoint.registry.log.trust import Keyring

WHY = ("--reason", "Because")


@pytest.fixture
def runner(registry, trigpoint, tmp_path):
    """The config folder of a key that is admitted only to run."""
    run(registry, rule(), rule("bbbb", "open-review"))
    with as_user(tmp_path / "runner"):
        (tmp_path / "runner.pub").write_text(trigpoint("key", "show").out)
    trigpoint("key", "admit", "runner.pub", "--name", "CI")
    return tmp_path / "runner"


@pytest.mark.parametrize(
    "arguments",
    [
        ("baseline", *WHY),
        ("waive", "aaaa", "--expires", "9d", *WHY),
        ("review", "--accept", *WHY),
        ("redact", "lending/outcomes", "--record", "loan-screen@2026-Q4", *WHY),
        ("key", "rotate"),
    ],
)
def test_a_key_admitted_to_run_decides_nothing(registry, trigpoint, runner, arguments):
    with as_user(runner):
        run(registry, rule(), rule("bbbb", "open-review"))
        assert "only to run" in trigpoint(*arguments, expect=2).err
    assert registry.verify().ok


def test_verify_catches_a_decision_that_a_run_key_signed_with_its_own_code(registry, trigpoint, runner, monkeypatch):
    with (
        as_user(runner),
        monkeypatch.context() as patch,
        registry.writing("run") as (log, key),
        log.appending(key) as appender,
    ):
        patch.setattr(Keyring, "take", lambda self, logged: None)
        appender.add("loan-screen", WaiverBody(rule="aaaa11112222", reason="", expires="2099-01-01"))
    assert "admitted only to run" in trigpoint("verify", expect=1).out
    assert "admitted only to run" in trigpoint("gate", expect=4).err


def test_a_revoked_key_cannot_write_and_what_it_signed_stays_valid(registry, trigpoint, runner):
    with as_user(runner):
        run(registry)
    trigpoint("key", "revoke", "runner.pub", *WHY)
    with as_user(runner), pytest.raises(InputError, match="was revoked"):
        run(registry)
    assert "revoked, for good" in trigpoint("key", "admit", "runner.pub", "--name", "CI", expect=2).err
    assert registry.verify().ok


def test_after_a_rotation_either_public_key_verifies_and_only_the_new_one_signs(registry, trigpoint, tmp_path):
    with as_user(tmp_path / "admin"):
        run(registry)
        shutil.copytree(tmp_path / "admin", tmp_path / "stolen")
        old, new = (json.loads(trigpoint("key", verb, "--json").out)["fingerprint"] for verb in ("show", "rotate"))
        run(registry)
        assert stat.S_IMODE(keys.key_path().stat().st_mode) == 0o600
        assert "cannot revoke itself" in trigpoint("key", "revoke", new, *WHY, expect=2).err
    for key in (old, new):
        trigpoint("verify", "--key", key)
    with as_user(tmp_path / "stolen"), pytest.raises(InputError, match="was revoked"):
        run(registry)


@pytest.mark.parametrize("line_break", ["\n", " ", "\\n", "\r\n"])
def test_a_key_from_the_environment_survives_what_ci_does_to_it(trigpoint, tmp_path, monkeypatch, line_break):
    made = json.loads(trigpoint("key", "new", "--out", "ci.key", "--json").out)
    monkeypatch.setenv(keys.VARIABLE, (tmp_path / "ci.key").read_text().replace("\n", line_break))
    assert keys.signing_key().key_id == made["fingerprint"]


def test_a_mangled_secret_is_not_repeated(trigpoint, monkeypatch):
    monkeypatch.setenv(keys.VARIABLE, "MC4CAQAwBQYDK2VwBCIEIsecret")
    assert "secret" not in trigpoint("key", "show", expect=2).err
