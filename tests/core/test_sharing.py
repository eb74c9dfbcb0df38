import json

from trigpoint.core.measurement import Measurement

BARE = {"check": "c", "metric": "tpr", "value": 0.5, "basis": {"series": "s"}}


def test_each_figure_still_knows_which_fields_were_stored():
    """An export works out a record's signed digest from them."""
    stored = [BARE, BARE | {"basis": {"series": "s", "hits": []}}, BARE | {"n": None}]
    figures = [Measurement.model_validate_json(json.dumps(each)) for each in stored]
    assert [each.model_dump(mode="json", exclude_unset=True) for each in figures] == stored


def test_a_changed_copy_leaves_the_figures_that_share_its_parts_alone():
    first, second = Measurement(**BARE), Measurement(**BARE)
    assert first.basis is second.basis
    assert "n" in first.model_copy(update={"n": 3}).model_fields_set
    assert second.model_dump(exclude_unset=True) == BARE
