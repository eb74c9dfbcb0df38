"""Per-item outcomes, which let two records be compared item by item, and their stored form.

Items are laid out stratum by stratum, so the strata's sizes place every item in its groups and a table needs one bit
per row. A series with `keys` is paired on them. One without is paired by position, and so only when the two checks
have the same fingerprint: the adapter must order strata and items by what the fingerprint covers and nothing else.

A figure that is no plain mean of stored outcomes, or whose items come in clusters, keeps an *influence series*. Each
group is a stratum, whose values are signed sums of its items' influences on the figure. Two runs on the same items
sum them alike, so the squared differences of their values add up to the variance of the figure's change.

Where an item is tried several times, its rate's series holds the share that passed, and a *series of tries* holds the
counts: passes as its values, and judged tries as its weights. An item may have parts, each with tries of its own.

Stored form: zlib of a 4-byte big-endian length, a JSON header of that length, then each series' arrays in the
header's order: values (bits packed most significant first, or little-endian float64), then weights (float64) if any.
"""

import json
import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from trigpoint.core.measurement import Subject

if TYPE_CHECKING:  # every reader of a record imports this module, and few of them need numpy
    import numpy as np
    from numpy.typing import NDArray

PASS_FAIL = ("fail", "pass")
NO_YES = ("no", "yes")
"""The states of something that can befall any row, whatever its label."""
_PART = "\x1f"


@dataclass(frozen=True)
class Stratum:
    """A run of consecutive items that share their groups. `states` names the outcomes 0 and 1 of a yes/no series."""

    size: int
    groups: Mapping[str, str | None] = field(default_factory=dict)
    states: tuple[str, str] = PASS_FAIL


@dataclass(frozen=True, eq=False)
class Series:
    """One outcome per item: booleans under rates, floats under means."""

    values: "NDArray[Any]"
    strata: tuple[Stratum, ...]
    keys: tuple[str, ...] | None = None
    weights: "NDArray[np.float64] | None" = None
    layout: str | None = None
    """A digest of what orders the values besides the fingerprint, such as which items share a cluster."""

    def __post_init__(self) -> None:
        lengths = {len(part) for part in (self.values, self.keys, self.weights) if part is not None}
        if lengths != {sum(stratum.size for stratum in self.strata)}:
            raise ValueError("a series needs one value, key and weight for each item of its strata")
        if self.keys is not None and len(set(self.keys)) != len(self.keys):
            raise ValueError("the keys of a series must be unique")

    def spans(self) -> Iterator[tuple[Stratum, slice]]:
        """Each stratum, and where its items are."""
        start = 0
        for stratum in self.strata:
            yield stratum, slice(start, start + stratum.size)
            start += stratum.size


Outcomes = Mapping[str, Series]
"""A check's series, by the name that each measurement's `basis` gives."""


def tries_name(series: str) -> str:
    """The series of tries behind a series of shares."""
    return f"tries of {series}"


def part_key(item: str, part: str) -> str:
    """The key of one part of an item, such as a case with one name filled in."""
    return f"{item}{_PART}{part}"


def item_of(key: str) -> str:
    """The key of the item that a key is, or is a part of."""
    return key.partition(_PART)[0]


def influence_name(figure: Subject, *, clustered: bool) -> str:
    """The series that holds the influences on this figure, and on the same figure of the other groups."""
    units = "clusters" if clustered else "rows"
    return f"influence of {units} on {json.dumps([figure.metric, figure.by, figure.of], sort_keys=True)}"


def encode_outcomes(outcomes: Outcomes) -> bytes:
    """The stored form that this module's docstring describes."""
    import numpy as np

    header: list[dict[str, Any]] = []
    arrays: list[NDArray[Any]] = []
    for name, series in sorted(outcomes.items()):
        if series.values.dtype == np.bool_:
            value_type = "bit"
            arrays.append(np.packbits(series.values))
        else:
            value_type = "float64"
            arrays.append(series.values.astype("<f8"))
        header.append(
            {
                "name": name,
                "type": value_type,
                "strata": [asdict(stratum) for stratum in series.strata],
                "keys": series.keys,
                "weighted": series.weights is not None,
            }
        )
        if series.layout is not None:
            header[-1]["layout"] = series.layout
        if series.weights is not None:
            arrays.append(series.weights.astype("<f8"))
    text = json.dumps({"format": 1, "series": header}, separators=(",", ":"), sort_keys=True).encode()
    return zlib.compress(b"".join([len(text).to_bytes(4, "big"), text, *(array.tobytes() for array in arrays)]), 1)


def decode_outcomes(stored: bytes) -> dict[str, Series]:
    import numpy as np

    content = zlib.decompress(stored)
    offset = 4 + int.from_bytes(content[:4], "big")
    header = json.loads(content[4:offset])

    def take(dtype: str, count: int) -> "NDArray[Any]":
        nonlocal offset
        array = np.frombuffer(content, dtype, count, offset)
        offset += array.nbytes
        return array

    outcomes = {}
    for entry in header["series"]:
        strata = tuple(Stratum(s["size"], s["groups"], tuple(s["states"])) for s in entry["strata"])
        size = sum(stratum.size for stratum in strata)
        if entry["type"] == "bit":
            values = np.unpackbits(take("u1", math.ceil(size / 8)), count=size).view(np.bool_)
        else:
            values = take("<f8", size)
        keys = None if entry["keys"] is None else tuple(entry["keys"])
        weights = take("<f8", size) if entry["weighted"] else None
        outcomes[entry["name"]] = Series(values, strata, keys, weights, entry.get("layout"))
    return outcomes
