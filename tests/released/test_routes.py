"""The web view answers on the routes that the docs of 0.1.0 show."""

import re
import subprocess
import sys

import httpx
import pytest

from tests.released.promises import PROMISES, missing_fields

pytestmark = pytest.mark.slow
ROUTES = PROMISES["routes"]
TOKEN = "chosen-by-the-owner"


def add_token(request):
    request.url = request.url.copy_add_param("token", TOKEN)
    return request


@pytest.fixture
def view(release, monkeypatch):
    monkeypatch.setenv("TRIGPOINT_UI_TOKEN", TOKEN)
    command = [sys.executable, "-u", "-m", "trigpoint", "ui", "--port", "0"]
    with subprocess.Popen(command, cwd=release, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://127.0.0.1:\d+", line)))
            transport = httpx.HTTPTransport(retries=5)
            with httpx.Client(
                base_url=address, auth=add_token, transport=transport, timeout=300, trust_env=False
            ) as client:
                yield client
        finally:
            server.terminate()


@pytest.fixture
def ids(stored):
    return {"baseline": stored("Q1")["id"], "record": stored("Q2")["id"]}


def unanswered(view, paths, media_type=""):
    replies = {path: view.get(path) for path in paths}
    return {
        path: reply.text[:200]
        for path, reply in replies.items()
        if reply.status_code != 200 or not reply.content or media_type not in reply.headers["content-type"]
    }


def test_every_page_and_json_route_answers(view, ids):
    assert unanswered(view, ROUTES["pages"].format(**ids).split(), "text/html") == {}
    assert unanswered(view, ROUTES["json"].format(**ids).split(), "application/json") == {}
    assert missing_fields(view.get("/api/records/income@Q2").json(), PROMISES["record fields"]) == []
    assert view.get("/api/diff?old={baseline}&new={record}".format(**ids)).json()["changed"] == ["model"]
    assert "A fix is due" in view.get("/api/waivers").text


def test_every_download_is_given(view, ids):
    folder = f"/api/records/{ids['record']}/downloads"
    names = [name for name in ROUTES["downloads"].split() if name != "report.pdf"]
    assert unanswered(view, [f"{folder}/{name}" for name in names]) == {}
    pdf = view.get(f"{folder}/report.pdf")
    assert pdf.content.startswith(b"%PDF") or "Chrom" in pdf.json()["error"]


def test_no_route_answers_without_the_token(view, ids):
    described = view.get("/openapi.json").json()["paths"]
    paths = [path.format(reference=ids["record"], name="record.json") for path in described]
    paths += f"{ROUTES['pages']} {ROUTES['json']}".format(**ids).split()
    assert {view.get(path, auth=None).status_code for path in paths} == {401}


def test_a_failure_has_its_status_and_an_error(view):
    for path, status in ROUTES["failures"].items():
        reply = view.get(path)
        assert (reply.status_code, "error" in reply.json()) == (status, True), path
