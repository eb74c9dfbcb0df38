"""A page's reader."""

from tests.registry import scenes
from trigpoint.registry.store import Registry
from trigpoint.views.cache import cached


def test_a_page_reads_once_and_the_next_page_sees_what_came_since(tmp_path):
    registry = Registry(tmp_path)
    first = scenes.run(registry, window="one")
    page = cached(registry)

    def read(reader):
        return reader.find().id, len(reader.history()), reader.verify().records

    assert read(page) == (first.id, 1, 1)
    second = scenes.run(registry, window="two")
    assert read(page) == (first.id, 1, 1)
    assert read(cached(registry)) == (second.id, 2, 2)
