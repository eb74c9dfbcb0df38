"""The plan: the model, its checks, the policy and the standards claimed."""

from pydantic import Field, SerializeAsAny

from trigpoint.core.policy import Rule, Statistics
from trigpoint.core.settings import Settings
from trigpoint.core.shape import Planned, Text


class PlannedModel(Planned):
    """The model under test."""

    id: Text
    """The name under which its history is kept."""
    revision: Text | None = None
    """The release under test; `--revision` overrides it."""


class Claim(Planned):
    """A standard that the records are evidence for."""

    standard: Text
    """A pack's id, or the path of a pack of your own."""
    level: int | None = Field(default=None, ge=1)
    """The level aimed at, for a standard that has levels."""


class Plan(Planned):
    """What to measure, and what to make of it."""

    model: PlannedModel
    """The model under test."""
    checks: dict[str, SerializeAsAny[Settings]] = Field(min_length=1)
    """What to measure, by a name of your choice."""
    policy: tuple[Rule, ...] = ()
    """The rules of the gate."""
    statistics: Statistics = Field(default_factory=Statistics)
    """How often a false alarm is tolerated."""
    evidence: tuple[Claim, ...] = ()
    """The standards that the records are evidence for."""
    declare: dict[str, Text] = Field(default_factory=dict)
    """Conditions that no record can show, each with your own words for why it holds."""
