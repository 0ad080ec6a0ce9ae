"""What a monitor reports. Times are in milliseconds."""

from dataclasses import dataclass
from typing import Literal

from ._record import Record


@dataclass(frozen=True, eq=False)
class Event(Record):
    """Something that a sample has shown."""


@dataclass(frozen=True, eq=False)
class Verdict(Event):
    """A formula is decided. This comes once."""

    name: str
    verdict: Literal["satisfied", "violated"]
    decided_at: float


@dataclass(frozen=True, eq=False)
class ViolationBegan(Event):
    """The body of an outer `always` is false at a sample, for the objects in `binding`."""

    name: str
    binding: dict[str, str]
    begin: float
    detected_at: float


@dataclass(frozen=True, eq=False)
class Violation(Event):
    """Such a violation is over."""

    name: str
    binding: dict[str, str]
    begin: float
    end: float


@dataclass(frozen=True, eq=False)
class Instance(Event):
    """A chronicle is recognised."""

    name: str
    arguments: dict[str, str]
    begin: float
    end: float
    times: dict[str, float]
    detected_at: float


@dataclass(frozen=True, eq=False)
class Contradiction(Event):
    """These relations between regions cannot all hold. Spatial atoms are unknown until they can."""

    time: float
    constraints: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Consistent(Event):
    """A contradiction is over."""

    time: float


@dataclass(frozen=True, eq=False)
class Removed(Event):
    """A formula is no longer watched."""

    name: str
    because_of: str


@dataclass(frozen=True, eq=False)
class Caveat(Event):
    """A warning: something that makes the verdicts mean less than they seem to."""

    message: str


@dataclass(frozen=True, eq=False)
class Outcome(Record):
    """How one formula stands."""

    name: str
    verdict: Literal["satisfied", "violated", "pending"]
    decided_at: float | None
    started_at: float | None
    formula: str
    margin: float | None
    violation_count: int
    unknown_samples: int
    removed: bool
    is_condition: bool
    cause: str | None = None
    """Why it is pending although the samples decide it: the log was not read in full, or its times are in doubt."""
