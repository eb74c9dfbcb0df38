import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.probing import PLUGIN, assert_all_end, started, wait_until
from trigpoint.adapters.locks import LOCKFILES, Lock, bundled
from trigpoint.adapters.workers import environments
from trigpoint.adapters.workers.interpreters import interpreter_for
from trigpoint.adapters.workers.overlay import added_pins, resolve_overlay, with_overlay
from trigpoint.adapters.workers.runner import open_runner
from trigpoint.core.errors import CheckFailed, SettingError

LOCK = Lock("# trigpoint: name=probe package=probe python=>=3.11 imports=json\n")


def work(folder, behaviour, said=None, **options):
    request = {"behaviour": behaviour, "folder": str(folder), "check": "a", "outcomes": [1], "wait_for": None}
    with open_runner(LOCK, 600, ([] if said is None else said).append) as runner:
        return runner.run(PLUGIN / "probe_worker.py", request, **options)


def test_a_worker_sees_only_allowed_variables_with_telemetry_off(tmp_path, monkeypatch):
    for name in ("CONFIDENT_API_KEY", "AWS_SECRET_ACCESS_KEY", "TRIGPOINT_SIGNING_KEY", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, "1")
    seen = work(tmp_path, "variables")["variables"]
    assert not {"CONFIDENT_API_KEY", "AWS_SECRET_ACCESS_KEY", "TRIGPOINT_SIGNING_KEY"} & set(seen)
    assert seen["CUDA_VISIBLE_DEVICES"] == seen["DO_NOT_TRACK"] == seen["DEEPEVAL_TELEMETRY_OPT_OUT"] == "1"


def test_a_secret_never_comes_back(tmp_path):
    said, secrets = [], {"KEY": 'sk-"planted"-0123'}
    with pytest.raises(CheckFailed, match=r"^401 for \[secret\]$"):
        work(tmp_path, "leak", said, secrets=secrets)
    assert said[-1] == "using [secret]"
    assert work(tmp_path, "variables", secrets=secrets)["variables"]["KEY"] == "[secret]"


def test_a_worker_that_succeeds_leaves_no_child(tmp_path):
    assert work(tmp_path, "orphan") == {"hits": 1}
    assert_all_end(started(tmp_path)[0][1])


def test_a_worker_ends_even_when_its_host_is_killed_outright(tmp_path):
    code = "import sys, pathlib; from tests.adapters.workers.test_runner import work; "
    code += "work(pathlib.Path(sys.argv[1]), 'hang')"
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], cwd=PLUGIN.parent.parent) as host:
        pids = wait_until(lambda: started(tmp_path))[0][1]
        host.kill()
    assert_all_end(pids)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIGPOINT_CACHE", str(tmp_path / "cache"))


def test_builders_at_once_build_one_environment_once(tmp_path, empty_cache, monkeypatch):
    builds, build = [], environments._build
    monkeypatch.setattr(environments, "_build", lambda *arguments: builds.append(build(*arguments)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: work(tmp_path, "ok"), range(4))) == [{"hits": 1}] * 4
    assert len(builds) == 1


def test_an_environment_that_does_not_import_is_not_built(empty_cache):
    lock = Lock(LOCK.text.replace("json", "absent_module"))
    with pytest.raises(CheckFailed, match="absent_module"), environments.using(lock, print):
        pass
    assert not environments.Environment.of(lock).built


def test_a_package_with_another_hash_is_refused(empty_cache):
    lock = Lock(f"{LOCK.text}six==1.17.0 --hash=sha256:{'0' * 64}\n")
    with pytest.raises(CheckFailed, match=r"(?i)hash"), environments.using(lock, print):
        pass


def test_an_environment_in_use_is_not_removed(empty_cache):
    with environments.using(LOCK, print) as environment:
        assert not environments.remove(environment)
    assert environments.remove(environment)
    assert not environment.folder.exists()


def test_the_shims_of_pyenv_are_passed_over(tmp_path, monkeypatch):
    for path in (tmp_path / "shims/python3.19", tmp_path / "versions/3.19.0/bin/python3"):
        path.parent.mkdir(parents=True)
        path.write_text("#!/bin/sh\necho 3.19.0\n")
        path.chmod(0o755)
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path / 'shims'}:{os.environ['PATH']}")
    assert interpreter_for(">=3.19") == str(tmp_path / "versions/3.19.0/bin/python3")
    assert interpreter_for(">=3.11") == sys.executable


@pytest.mark.parametrize("source", sorted(LOCKFILES.glob("*.in")), ids=lambda path: path.stem)
def test_each_lock_is_hashed_pins_its_tool_and_names_no_host(source):
    lock = bundled(source.stem)
    assert lock.text.partition("\n")[0] == source.read_text().partition("\n")[0]
    assert lock.name == source.stem
    assert f"=={lock.version}" in source.read_text()
    assert lock.text.count("--hash=sha256:") >= len(lock.pins) > 0
    assert "://" not in lock.text


def test_an_overlay_adds_a_package_to_the_environment(tmp_path):
    overlay = resolve_overlay(LOCK, ["six==1.17.0"])
    assert added_pins(LOCK, overlay) == ["six==1.17.0"]
    script = tmp_path / "worker.py"
    script.write_text("import six\ndef work(request, progress):\n    return {'six': six.__version__}\n")
    with open_runner(with_overlay(LOCK, overlay), 600, print) as runner:
        assert runner.run(script, {}) == {"six": "1.17.0"}


@pytest.mark.parametrize(
    ("requirement", "words"),
    [
        ("fairlearn==0.10.0", "cannot move"),
        ("--index-url x", "a package on the index"),
        ("a @ file:///a", "on the index"),
    ],
)
def test_an_overlay_cannot_move_a_pin_or_name_another_source(requirement, words):
    with pytest.raises(SettingError, match=words):
        resolve_overlay(bundled("fairlearn"), [requirement])
