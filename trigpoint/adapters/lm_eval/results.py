"""What the worker reports."""

from typing import Any, Literal

from trigpoint.core.shape import Shape


class HarnessMetric(Shape):
    """One number of the harness's table."""

    metric: str
    filter: str
    value: float | None
    stderr: float | None


class TaskScore(HarnessMetric):
    aggregation: Literal["mean", "nanmean", "perplexity", "weighted_perplexity", "bits_per_byte", "other"]
    higher_is_better: bool | None
    documents: list[int]
    values: list[Any]
    """What each of `documents` gave to the aggregation; nothing when that is "other"."""


class GroupScore(HarnessMetric):
    by_size: bool


class TaskResult(Shape):
    definition: str
    keys: list[str]
    examples: tuple[str, bool] | None
    """The digest of the pool of solved examples, and whether that pool is the scored split."""
    shots: int
    available: int
    outputs: str
    empty: int
    tied: int
    scores: list[TaskScore]


class GroupResult(Shape):
    definition: str
    tasks: list[str]
    scores: list[GroupScore]


class HarnessResults(Shape):
    tasks: dict[str, TaskResult]
    groups: dict[str, GroupResult]
    commit: str | None
    gpu: str | None
    datasets: dict[str, str]
    code: str | None
    warnings: dict[str, str]
    raw: str
