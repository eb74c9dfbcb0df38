"""For each of many rows, the largest score of any item, without scoring every pair: branch and bound on a k-d tree."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from trigpoint.stats.bounds import Vector

Places = NDArray[np.intp]
_BRANCHES = 4


class ItemTree:
    """Nested boxes around items. `features` has a row for each feature and a column for each item."""

    def __init__(self, features: Vector) -> None:
        count = features.shape[1]
        depth = max(1, math.ceil(math.log(count, _BRANCHES)))
        order = np.resize(np.arange(count), _BRANCHES**depth)  # an item that is there twice does no harm
        nodes = 1
        while nodes < len(order):
            order = _split(features, order.reshape(nodes, -1)).ravel()
            nodes *= 2
        self._levels = []
        for level in range(1, depth):
            members = order.reshape(_BRANCHES**level, -1)
            self._levels.append((members[:, 0], features[:, members].min(axis=2), features[:, members].max(axis=2)))
        self._order = order

    def largest(
        self,
        rows: Places,
        score: Callable[[Places, Places], Vector],
        ceiling: Callable[[Places, Vector, Vector], Vector],
        enough: Vector,
    ) -> Vector:
        """Each row's largest score, or some score of its own that reaches its `enough`.

        `score` takes rows and as many items. `ceiling` takes rows, and the least and greatest features of as many
        boxes; no item in a box may score more.
        """
        best = np.full(len(rows), -np.inf)
        asked, nodes = np.arange(len(rows)), np.zeros(len(rows), dtype=np.intp)
        for first_members, least, greatest in self._levels:
            asked, nodes = _children(asked, nodes)
            np.maximum.at(best, asked, score(rows[asked], first_members[nodes]))
            beaten = ceiling(rows[asked], least[:, nodes], greatest[:, nodes]) <= best[asked]
            is_open = ~beaten & ~(best >= enough)[asked]
            asked, nodes = asked[is_open], nodes[is_open]
        asked, nodes = _children(asked, nodes)
        np.maximum.at(best, asked, score(rows[asked], self._order[nodes]))
        return best


def _split(features: Vector, members: Places) -> Places:
    """Each node's members, in the order of the feature in which they differ most."""
    values = features[:, members]
    widest = np.ptp(values, axis=2).argmax(axis=0)
    along = values[widest, np.arange(len(members))]
    return np.take_along_axis(members, along.argsort(axis=1), axis=1)


def _children(asked: Places, nodes: Places) -> tuple[Places, Places]:
    return np.repeat(asked, _BRANCHES), (nodes[:, None] * _BRANCHES + np.arange(_BRANCHES)).ravel()
