"""Fixtures: an empty registry, and one with a story that many tests read."""

import uuid
from types import SimpleNamespace

import pytest

from tests.registry.scenes import KINDS, TRANSCRIPT, copied, made, rule, run
from trigpoint.registry.copying import copy_registry
from trigpoint.registry.store import Registry
from trigpoint.services.decisions import review_findings
from trigpoint.services.waivers import waive_rule


@pytest.fixture(scope="session")
def story(tmp_path_factory):
    """Two models: a baseline, a reviewed window, a blocked and waived one, and a run that never finished."""
    registry = Registry(tmp_path_factory.mktemp("story") / "evidence")
    first = run(registry, rule(verdict="pass"), window="Q1")
    registry.accept_baseline(first.id, "Launch")
    other = run(registry, model="secret-model", window="Q1", files={"outcomes": b"of the other model"})
    review = rule("bbbb11112222", "open-review")
    second = run(registry, review, window="Q2", revision="v2", against=first, files={"transcript": TRANSCRIPT})
    review_findings(registry, second.id, None, findings=[], outcome="accepted", reviewer="counsel", reason="Known")
    third = run(registry, rule(), window="Q3", revision="v3", against=first)
    waive_rule(registry, "aaaa", "loan-screen", reason="Fix is due", expires="30d")
    abandoned = made(window="Q4")[0]
    registry.start_run(abandoned)
    return SimpleNamespace(registry=registry, first=first, second=second, third=third, other=other, abandoned=abandoned)


@pytest.fixture(params=KINDS)
def kind(request):
    """Of the storage behind `told` and `registry`. A test runs on each, unless it is marked `scenes.in_a_folder`."""
    return request.param


@pytest.fixture
def bucket(s3, tmp_path_factory, monkeypatch):
    """The URL of a new prefix, which commands take for their registry. The test has a cache of its own."""
    url = s3.url(uuid.uuid4().hex)
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("trigpoint.registry.storage.bucket.cache.cache_folder", lambda: cache)
    monkeypatch.setenv("TRIGPOINT_REGISTRY", url)
    return url


@pytest.fixture
def told(story, kind, tmp_path, request):
    """A copy of the story's registry, to be changed."""
    if kind == "folder":
        return copied(story.registry, tmp_path)
    registry = Registry(request.getfixturevalue("bucket"))
    copy_registry(story.registry.path, registry.path)
    registry.storage.set_mark(None)
    return registry


@pytest.fixture
def registry(kind, tmp_path, request):
    return Registry(tmp_path / "evidence" if kind == "folder" else request.getfixturevalue("bucket"))
