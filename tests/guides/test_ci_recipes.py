"""Runs the scripts of docs/ci.md, job by job. A dict stands in for the forge's artifact store."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import trigpoint
from tests.conftest import ROOT, unavailable
from tests.probing import PLUGIN, write_plan
from trigpoint.registry.copying import copy_registry
from trigpoint.registry.moving import restore_registry
from trigpoint.registry.store import Registry

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs/ci.md").read_text()
FILES = {name: YAML(typ="safe").load(text) for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", PAGE, re.DOTALL)}
PREDICT = "import sys; n = 300 if 'worse' in sys.argv[1] else 360; open(sys.argv[2], 'w').write('1 '*n + '0 '*(400-n))"


class Company:
    """A registry with a baseline, and runners that are set up as the page says."""

    def __init__(self, root):
        self.root = root
        self.registry = Registry(root / "evidence")
        self.jobs = 0
        plan = self.checkout(policy=[{"max_regression": 0.02}]) / "trigpoint.yaml"
        baseline = trigpoint.run(plan, direct=True, as_baseline="first", registry=self.registry.folder).record
        setup = re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1]
        assert self.shell(setup, root, {"BASELINE": baseline.id}) == 0
        self.secret = (root / "ci.key.base64").read_text()

    def checkout(self, **plan):
        """Unless told otherwise, its plan has dropped the baseline's rule."""
        self.jobs += 1
        folder = self.root / f"job-{self.jobs}"
        folder.mkdir()
        checks = {"a": {"prepare": [sys.executable, "-c", PREDICT, "{revision}", "{out}"]}}
        write_plan(folder, checks, model={"id": "loan-screen", "revision": "v1"}, **plan)
        (folder / "ship").write_text(f'#!/bin/sh\necho "$1" >> {self.root}/shipped\n')
        (folder / "ship").chmod(0o755)
        return folder

    def shell(self, script, folder, variables):
        script = re.sub("/opt/gate|/etc/trigpoint", str(self.root), script)
        env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"} | variables
        return subprocess.run(["bash", "-e", "-c", script], cwd=folder, env=env).returncode

    def variables(self, tags, given):
        common = {"CI": "true", "TRIGPOINT_CONFIG": str(self.root / f"config-{self.jobs}"), "no_proxy": "127.0.0.1"}
        if "registry" in tags:
            common |= {"TRIGPOINT_REGISTRY": str(self.registry.folder), "TRIGPOINT_SIGNING_KEY": self.secret}
        return common | given

    def github(self, workflow, name, artifacts, **given):
        """The job's exit code. It takes from `artifacts`, and adds to them."""
        job = FILES[f".github/workflows/{workflow}.yml"]["jobs"][name]
        folder = self.checkout()
        own = {"RUNNER_TEMP": str(folder), "GITHUB_STEP_SUMMARY": str(self.root / "summary.md")}
        code = 0
        for step in job["steps"]:
            action, inputs = step.get("uses", ""), step.get("with", {})
            if code and "!cancelled()" not in step.get("if", ""):
                continue
            if "run" in step:
                failed = self.shell(step["run"], folder, self.variables(job["runs-on"], own | given))
                code = code or failed
            elif "upload-artifact" in action:
                artifacts |= {path: (folder / path).read_bytes() for path in inputs["path"].split()}
            elif "download-artifact" in action:
                unpack(artifacts, folder / inputs.get("path", "").replace("${{ runner.temp }}", "."))
        return code

    def gitlab(self, file, name, artifacts, **given):
        """The same for GitLab."""
        job = FILES[file][name]
        folder = self.checkout()
        if "needs" in job:
            unpack(artifacts, folder)
        variables = self.variables(job["tags"], given)
        code = self.shell("\n".join(job["script"]), folder, variables)
        assert self.shell("\n".join(job.get("after_script", [])), folder, variables) == 0
        kept = job.get("artifacts", {})
        if code == 0 or kept.get("when") == "always":
            paths = [*kept.get("paths", []), *kept.get("reports", {}).values()]
            artifacts |= {path: (folder / path).read_bytes() for path in paths}
        return code

    def decision_of(self, revision):
        (entry,) = [entry for entry in self.registry.history() if entry.model.revision == revision]
        return entry.decision

    def logged(self, kind):
        with self.registry.source() as source:
            return [event.body for event in source.events("loan-screen") if event.kind == kind]


def unpack(artifacts, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in artifacts.items():
        (folder / name).write_bytes(content)


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    if not all(map(shutil.which, ("openssl", "curl", "jq"))):
        unavailable("needs openssl, curl and jq")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(PLUGIN)
        patch.setenv("PYTHONPATH", str(PLUGIN))
        yield Company(tmp_path_factory.mktemp("company"))


def test_on_github_a_commit_that_leaves_the_model_alone_passes_and_ships(company):
    published = {}
    assert company.github("gate", "gate", published, REVISION="head", GITHUB_SHA="merge") == 0
    assert set(published) == {"result.cms", "report.html", "junit.xml"}
    assert "revision head" in (company.root / "summary.md").read_text()
    assert company.github("import", "import", published) == 0
    assert company.decision_of("head") == "investigate"

    measured = {}
    assert company.github("release", "measure", measured, GITHUB_SHA="main") == 0
    assert company.github("release", "ship", measured, GITHUB_SHA="main") == 0
    assert (company.root / "shipped").read_text() == "main\n"
    assert [body["revision"] for body in company.logged("deployment")] == ["main"]


@pytest.mark.slow
def test_with_a_bucket_one_job_ships_what_passes(company, bucket, tmp_path):
    copy_registry(company.registry.path, Registry(bucket).path)
    restore_registry(Registry(bucket).path, Registry(bucket).path)  # the other tests go on using the folder
    steps = FILES[".github/workflows/bucket.yml"]["jobs"]["ship"]["steps"]
    for revision, code in (("worse-in-bucket", 1), ("in-bucket", 0)):
        folder = company.checkout()
        (folder / "ship").write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/shipped\n')
        given = {"TRIGPOINT_SIGNING_KEY": company.secret, "GITHUB_SHA": revision}
        assert company.shell(steps[1]["run"], folder, company.variables([], given)) == code
    assert (tmp_path / "shipped").read_text() == "in-bucket\n"
    assert [each.revision for each in Registry(bucket).ledger("loan-screen").deployments][-1] == "in-bucket"
    (folder / "trigpoint-result-0.zip").write_bytes(b"result")
    assert company.shell(steps[2]["run"], folder, {}) == 0 and (folder / "result.cms").exists()


def test_on_gitlab_a_worse_model_is_blocked_reported_and_logged_and_does_not_ship(company):
    published = {}
    assert company.gitlab(".gitlab-ci.yml", "gate", published, CI_COMMIT_SHA="worse") == 1
    assert b"<failure" in published["junit.xml"] and b"block-release" in published["report.html"]
    assert not any(content.startswith(b"PK") for content in published.values())

    # The list has the newest job first. Job 6 left a file that is no result, and job 8 nothing.
    kept = {"artifacts_file": {"filename": "artifacts.zip"}}
    jobs = [{"id": 8, "name": "gate"}, {"id": 7, "name": "gate"} | kept, {"id": 6, "name": "gate"} | kept]
    api = company.root / "api/projects/42/jobs"
    unpack({"index.html": json.dumps(jobs).encode()}, api)
    unpack(published, api / "7/artifacts")
    unpack({"result.cms": b"no"}, api / "6/artifacts")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=company.root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        given = {
            "CI_API_V4_URL": f"http://127.0.0.1:{server.server_port}/api",
            "MODEL_PROJECT": "42",
            "READ_TOKEN": "t",
        }
        code = company.gitlab("evidence/.gitlab-ci.yml", "import", {}, **given)
        server.shutdown()
    assert (code, company.decision_of("worse")) == (0, "block-release")

    measured = {}
    assert company.gitlab(".gitlab-ci.yml", "measure", measured, CI_COMMIT_SHA="worse-merged") == 0
    assert company.gitlab(".gitlab-ci.yml", "ship", measured, CI_COMMIT_SHA="worse-merged") == 1
    assert all("worse" not in path.read_text() for path in company.root.glob("shipped"))
