"""The test of whether one share of a check's items is higher than another."""

from trigpoint.diff.pair import RecordPair
from trigpoint.stats.significance import fisher_test

CLUSTER_GROWTH = 1.5
"""How many times the baseline's size a newer cluster is taken to be at most. A few huge ones would blind the test."""


def p_share_higher(pair: RecordPair, check: str, hits: int, n: int, other_hits: int, other_n: int) -> float:
    """Fisher's exact test. Clusters come and go whole, so each counts once."""
    before = pair.before.items_per_cluster.get(check, 1.0)
    after = pair.after.items_per_cluster.get(check, 1.0)
    effect = max(before, min(after, CLUSTER_GROWTH * before))
    return fisher_test(*(round(count / effect) for count in (hits, n, other_hits, other_n)))
