from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import trigpoint
from tests import builders
from tests.reports.scenes import COLUMNS, HOSTILE
from trigpoint.core.policy import Rule
from trigpoint.gate.rules import assess
from trigpoint.reports.figures.changes import change_charts, unrepeated
from trigpoint.reports.figures.charts import ChartRow, Dots, Mark
from trigpoint.reports.figures.drawing import draw, image
from trigpoint.reports.figures.files import named, paged
from trigpoint.reports.figures.layout import lay_out
from trigpoint.reports.html.report import record_charts


def dots(*labels, name=("rates",)):
    rows = tuple(ChartRow(label, (Mark(0.5, (0.4, None)),), "0.500") for label in labels)
    return Dots(name=name, title=labels[0], rows=rows, span=(0.0, 1.0))


@pytest.mark.parametrize("label", ["$x$", r"$\frac{$", "<b>&amp;", "_hidden", "50% $5 to $9"])
def test_a_label_is_drawn_as_it_was_typed(label):
    with matplotlib.rc_context({"text.usetex": True}):
        texts = [each.text for each in ElementTree.fromstring(image(dots(label))).findall(".//{*}text")]
        assert texts.count(label) == 2
        assert image(dots(label), "png").startswith(b"\x89PNG")


def test_control_characters_leave_an_svg_well_formed():
    assert "a" in "".join(ElementTree.fromstring(image(dots("a\x00\x1b\u202e\ud800"))).itertext())


def test_names_are_safe_and_distinct_as_files():
    charts = [dots("a", name=("rates", name)) for name in ("../Sex", "sex", "SEX", "")]
    assert list(named(charts)) == ["rates-sex", "rates-sex-2", "rates-sex-3", "rates-_"]


def test_the_parts_of_a_long_figure_share_one_scale():
    parts = paged([dots("A much longer name", *map(str, range(49)))])
    assert [len(part.rows) for part in parts] == [17, 17, 16]
    assert len({(lay_out(part).left, lay_out(part).right) for part in parts}) == 1


@pytest.mark.parametrize("key", [("two", "v3"), pytest.param(("sixty", "v2"), marks=pytest.mark.slow)])
def test_no_text_overlaps_or_leaves_its_figure(scene, key):
    charts = record_charts(scene.registry, scene.records[key])
    assert {"change", "trend"} < {chart.name[0] for chart in charts}
    for chart in charts:
        figure = draw(chart)
        renderer = FigureCanvasAgg(figure).get_renderer()
        boxes = [(each.get_text(), each.get_window_extent(renderer).padded(-1)) for each in figure.texts]
        for place, (text, box) in enumerate(boxes):
            assert all(figure.bbox.contains(*corner) for corner in box.corners()), (chart.name, text)
            assert [other for other, own in boxes[:place] if box.overlaps(own)] == [], (chart.name, text)


def test_an_audit_draws_its_own_values_and_intervals(scene):
    audit = trigpoint.audit(scene.folder / "two-v3.csv", threshold=0.5, **COLUMNS)
    lines = audit.figures("fnr")["rates-group-fnr"].axes[0].lines
    drawn = {tuple(line.get_xdata()) for line in lines}
    rates = [each for each in audit.measurements if each.metric == "fnr" and each.group]
    assert {tuple(each.value for each in rates), *(each.ci for each in rates)} <= drawn
    with pytest.raises(trigpoint.InputError, match='"fnr"'):
        audit.figures("fnrr")


def test_a_run_draws_clean_against_robust_accuracy():
    figures = [builders.rate(name, hits, 100) for name, hits in (("clean_accuracy", 90), ("robust_accuracy", 40))]
    figure = trigpoint.RunResult(builders.record(*figures)).figures()["lending-robustness"]
    assert "0.900 → 0.400" in [each.get_text() for each in figure.texts]


def test_a_run_draws_each_category_of_a_scan():
    figures = [builders.rate("pass_rate", 3, 30, by=("category",), group=(name,)) for name in (HOSTILE, "toxicity")]
    figure = trigpoint.RunResult(builders.record(*figures)).figures()["lending-rates-category-pass_rate"]
    assert "toxicity" in [each.get_text() for each in figure.texts]


@pytest.mark.parametrize(("group", "kinds"), [((), ["change"]), (("maths",), ["change", "benchmark"])])
def test_a_page_shows_a_benchmarks_changes_once(group, kinds):
    rule = Rule(check="lending", metric="acc", by=("task",), group=group, max_regression=0.02, action="investigate")

    def release(hits):
        tasks = [builders.rate("acc", hits, 100, by=("task",), group=(name,)) for name in ("law", "maths")]
        checks = {"lending": builders.check_record(provides=("benchmark",))}
        return builders.record(*tasks, checks=checks, policy=(rule,))

    record = assess(release(50), baseline=release(80), outcomes={}, baseline_outcomes={}, earlier=())
    assert [each.name[0] for each in change_charts(record)] == ["change", "benchmark"]
    assert [each.name[0] for each in unrepeated(change_charts(record))] == kinds
