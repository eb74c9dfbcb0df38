from tests import builders
from tests.registry.scenes import run
from trigpoint.core.sketch import Sketch
from trigpoint.registry.log import appending

SKETCH = Sketch(method="table-sketch/1", rows=100, counts=(60, 40), coincidence=1.0)


def sketched(registry):
    return run(registry, checks={"lending": builders.check_record(sketch=SKETCH)})


def test_an_earlier_checks_sketch_comes_from_its_event(registry):
    record = sketched(registry)
    assert [past.sketch for past in registry.earlier(record.model.id)] == [SKETCH]
    assert registry.verify().ok


def test_an_event_whose_sketch_is_not_its_records_fails_verification(registry, monkeypatch):
    monkeypatch.setattr(appending, "sketches", lambda _: {"lending": {"method": "table-sketch/1"}})
    sketched(registry)
    assert "does not say what its event says" in str(registry.verify())


def test_a_record_with_a_sketch_may_have_been_logged_by_a_release_that_knew_none(registry, monkeypatch):
    monkeypatch.setattr(appending, "sketches", lambda _: {})
    sketched(registry)
    assert registry.verify().ok
