import numpy as np
import pandas as pd
import pytest

from trigpoint.core.errors import InputError
from trigpoint.datasets.reduce import Settled, read_table, read_table_and_ids, wanted_columns
from trigpoint.datasets.settings import TableSettings
from trigpoint.datasets.source import open_source


def read(frame, reader=read_table, **keys):
    settings = TableSettings(tool="fairlearn", data="rows.csv", label="y", prediction="p", sensitive=("g",), **keys)
    with open_source(frame, "rows.csv", wanted=wanted_columns(settings)) as source:
        return reader(source, settings, Settled())


@pytest.fixture
def visits():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({name: random.integers(0, 2, 200) for name in ("y", "p", "g")})
    return frame.assign(row=range(200), person=[f"person {each}" for each in random.integers(0, 30, 200)])


@pytest.mark.parametrize("keys", [{}, {"id": "row"}])
def test_clusters_move_no_digest_and_do_not_depend_on_row_order(visits, keys):
    table = read(visits, cluster="person", **keys)
    shuffled = read(visits.sample(frac=1, random_state=1), cluster="person", **keys)
    assert table.digests() == read(visits, **keys).digests()
    assert table.entries.cluster.tolist() == shuffled.entries.cluster.tolist()
    assert sorted(np.bincount(table.entries.cluster)) == sorted(visits.person.value_counts())


def test_each_row_keeps_its_cluster_through_the_sort(visits):
    table, ids = read(visits, read_table_and_ids, id="row", cluster="person")
    people = visits.person[list(map(int, ids))]
    assert len(set(zip(people, table.entries.cluster, strict=True))) == visits.person.nunique()


def test_blank_cluster_is_refused_or_dropped_and_leaves_no_gap(visits):
    visits.loc[visits.person == "person 3", "person"] = ""
    with pytest.raises(InputError, match="have no cluster"):
        read(visits, cluster="person")
    visits["p"] = visits.p.where(visits.person != "person 7")
    table = read(visits, cluster="person", incomplete="drop")
    assert table.rows.dropped["cluster"] == (visits.person == "").sum()
    assert set(table.entries.cluster.tolist()) == set(range(28))


def test_repeated_id_leads_to_cluster(visits):
    with pytest.raises(InputError, match='name "person" under cluster instead of id'):
        read(visits, id="person")
    with pytest.raises(InputError, match="Keep cluster, and remove id"):
        read(visits, id="person", cluster="person")
