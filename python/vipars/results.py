"""What the functions give. Fields have the names and the meanings of the command's JSON."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._record import Floats, Record

Verdict = Literal["met", "not met", "undecided"]
Limit = Literal["turns", "undecided", "refused", "untried"]
Support = Literal["measured", "confounded", "assumed"]
Finding = Literal["not rejected", "undecided", "rejected"]

_STATISTICS = ("mean", "sd", "min", "p05", "p25", "median", "p75", "p95", "max")


@dataclass(frozen=True, eq=False)
class Summary(Record):
    """A distribution in a few numbers."""

    mean: float
    sd: float
    min: float
    p05: float
    p25: float
    median: float
    p75: float
    p95: float
    max: float


@dataclass(frozen=True, eq=False)
class FailureState(Record):
    """A `state` of the mission in which a failure happens, what it `waits` for there, and its `share` of that failure."""

    state: tuple[str, ...]
    source: tuple[str, ...]
    waits: tuple[str, ...]
    share: float
    run: int


@dataclass(frozen=True, eq=False)
class Nav2Error(Record):
    """The `code` of the last error that Nav2 gave before a failure, with its `share` of that failure."""

    code: int
    name: str
    meaning: str
    robot: str | None
    share: float
    run: int


@dataclass(frozen=True, eq=False)
class Failure(Record):
    """One cause of bad runs: the `part` of the formula to blame, with a typical `run` and its `position`."""

    part: str
    harm: Literal["broken", "missed", "occurred", "persisted"]
    items: tuple[int, ...]
    bindings: tuple[str, ...]
    robots: tuple[str, ...]
    mission: Literal["running", "finished", "aborted", "deadlock"]
    states: tuple[FailureState, ...]
    nav2_errors: tuple[Nav2Error, ...]
    share: float
    time: Summary
    position: Floats | None
    run: int


@dataclass(frozen=True, eq=False)
class CrossCheck(Record):
    """The filter's second opinion on a sampled probability."""

    probability: float
    lower: float
    upper: float
    agrees: bool


@dataclass(frozen=True, eq=False)
class RareEvent(Record):
    """What stands behind an estimate by subset simulation: its `runs`, and the interval that plain runs alone give."""

    runs: int
    lower: float
    upper: float
    runs_needed: float | None


@dataclass(frozen=True, eq=False)
class Criterion(Record):
    """The answer to one criterion. With `below` or `above`, only that bound is known.

    `complement` is one minus `probability`, with the digits that a float near 1 cannot hold.
    """

    name: str
    formula: str
    probability: float | None
    complement: float | None
    lower: float
    upper: float
    below: float | None
    above: float | None
    exact: bool
    approximate: bool
    engine: Literal["filter", "sample"]
    threshold: float | None
    bound: Literal[">=", "<="] | None
    verdict: Verdict | None
    filter: CrossCheck | None
    rare: RareEvent | None
    failures: tuple[Failure, ...] = field(repr=False)
    bad_runs: tuple[int, ...]
    good_runs: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Measure(Record):
    """The answer to one measure. It has no summary if no run took it."""

    name: str
    summary: Summary | None
    standard_error: float | None
    never: float

    @classmethod
    def _reshape(cls, data: Any) -> Any:
        return data | {"summary": None if data["mean"] is None else {name: data[name] for name in _STATISTICS}}


@dataclass(frozen=True, eq=False)
class Deadlock(Record):
    """One way to be in deadlock."""

    waits: tuple[str, ...]
    probability: float
    run: int | None


@dataclass(frozen=True, eq=False)
class Curve(Record):
    """The probability that a criterion is known to hold, and to fail, by each of its own times."""

    name: str
    times: Floats
    holds: Floats
    fails: Floats


@dataclass(frozen=True, eq=False)
class Band(Record):
    """One number of a signal at each time. It is NaN while no run has published it."""

    name: str
    boolean: bool
    mean: Floats
    sd: Floats
    min: Floats
    p05: Floats
    p25: Floats
    median: Floats
    p75: Floats
    p95: Floats
    max: Floats

    @classmethod
    def _reshape(cls, data: Any) -> Any:
        return data | {name: [value and value[name] for value in data["values"]] for name in _STATISTICS}


@dataclass(frozen=True, eq=False)
class Mode(Record):
    """One mode of a group of processes, with its probability at each time."""

    group: int
    name: str
    probability: Floats


@dataclass(frozen=True, eq=False)
class State(Record):
    """The probability that a run ever reaches a state, and that it is in it at each time."""

    name: str
    reached: float
    probability: Floats


@dataclass(frozen=True, eq=False)
class StateMachine(Record):
    """The states of the mission or of an enum signal. A transition is two indices and a probability."""

    name: str
    states: tuple[State, ...]
    transitions: tuple[tuple[int, int, float], ...]


@dataclass(frozen=True, eq=False)
class Occupancy(Record):
    """Where a point may be, at each time and ever: a row for each cell, with its centre's x and y and its probability."""

    signal: str
    cell: float
    at: tuple[Floats, ...]
    ever: Floats

    @classmethod
    def _reshape(cls, data: Any) -> Any:
        def placed(cells: list[list[float]]) -> Floats:
            return np.array([(i * data["cell"], j * data["cell"], p) for i, j, p in cells]).reshape(-1, 3)

        return data | {"at": list(map(placed, data["at"])), "ever": placed(data["ever"])}


@dataclass(frozen=True, eq=False)
class Distributions(Record):
    """How things are distributed over `times`, which are in seconds."""

    exact: bool
    points: int
    times: Floats
    criteria: tuple[Curve, ...]
    signals: tuple[Band, ...]
    modes: tuple[Mode, ...]
    machines: tuple[StateMachine, ...]
    places: tuple[Occupancy, ...]


@dataclass(frozen=True, eq=False)
class Tolerance(Record):
    """The range from `lower` to `upper` of one number, in which the verdict stays."""

    name: str
    value: float
    unit: str | None
    lower: float
    upper: float
    lower_limit: Limit
    upper_limit: Limit
    turns_below: float | None
    turns_above: float | None
    slack: float | None
    cut_short: bool
    approximate: bool
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Verification(Record):
    """The answers to a mission's criteria and measures. `result["name"]` is a criterion."""

    verdict: Verdict | None
    cut_short: bool
    decided_early: bool
    criteria: tuple[Criterion, ...]
    measures: tuple[Measure, ...]
    deadlock: float
    deadlocks: tuple[Deadlock, ...]
    warnings: tuple[str, ...]
    confidence: float
    seed: int
    runs: int
    points: int | None
    states: int | None
    tick: float
    horizon: float
    distributions: Distributions | None = field(repr=False)
    tolerance: tuple[Tolerance, ...] = field(repr=False)

    def __getitem__(self, name: str) -> Criterion:
        return {criterion.name: criterion for criterion in self.criteria}[name]


@dataclass(frozen=True, eq=False)
class Point(Record):
    """One design of a sweep. It has a verification, or else the model's error at these settings."""

    settings: dict[str, Any]
    verification: Verification | None
    error: str | None

    @classmethod
    def _reshape(cls, data: Any) -> Any:
        result = {name: value for name, value in data.items() if name not in ("settings", "digest")}
        return data | {"verification": None if "error" in data else result}


@dataclass(frozen=True, eq=False)
class Sweep(Record):
    """A grid of designs. In `points` the last axis changes fastest. If it was `cut_short`, the last points are missing."""

    cut_short: bool
    axes: dict[str, list[Any]]
    points: tuple[Point, ...] = field(repr=False)

    def array(self, criterion: str, of: Literal["probability", "lower", "upper"] = "probability") -> Floats:
        """One number of a criterion, with a dimension for each axis. It is NaN where there is none."""
        values = [point.verification and getattr(point.verification[criterion], of) for point in self.points]
        array = np.full([len(axis) for axis in self.axes.values()], np.nan)
        array.flat[: len(values)] = np.array(values, dtype=np.float64)
        return array


@dataclass(frozen=True, eq=False)
class Trial(Record):
    """One candidate of a search for a design, with rough estimates."""

    settings: dict[str, Any]
    outcome: Literal["passed", "failed", "close", "beaten", "unconfirmed", "error"]
    runs: int
    probabilities: dict[str, float | None]
    objective: float | None
    error: str | None


@dataclass(frozen=True, eq=False)
class Tuning(Record):
    """The design that was `found`, or else the nearest miss, with its `verification` on fresh draws."""

    found: bool
    cut_short: bool
    settings: dict[str, Any]
    objective: float | None
    verification: Verification
    total_runs: int
    trials: tuple[Trial, ...] = field(repr=False)

    @classmethod
    def _reshape(cls, data: Any) -> Any:
        own = ("found", "settings", "objective", "total_runs", "trials")
        return data | {"verification": {name: value for name, value in data.items() if name not in own}}


@dataclass(frozen=True, eq=False)
class CriterionChange(Record):
    """The `change` of a probability from `old` to `new`, with its interval and runs that show it."""

    name: str
    old: float | None
    new: float | None
    change: float | None
    lower: float
    upper: float
    verdict: Verdict
    worse: Literal["lower", "higher"]
    assumed: bool
    exact: bool
    approximate: bool
    turned_bad: tuple[int, ...]
    turned_good: tuple[int, ...]
    worsened: int
    improved: int


@dataclass(frozen=True, eq=False)
class MeasureChange(Record):
    """The `change` of a measure's mean from `old` to `new`, with its approximate interval."""

    name: str
    old: float | None
    new: float | None
    change: float | None
    lower: float | None
    upper: float | None
    old_never: float
    new_never: float


@dataclass(frozen=True, eq=False)
class Difference(Record):
    """What a change does to a mission. `result["docked"]` is a criterion."""

    verdict: Verdict | None
    cut_short: bool
    criteria: tuple[CriterionChange, ...]
    measures: tuple[MeasureChange, ...]
    removed: tuple[str, ...]
    added: tuple[str, ...]
    allow: float
    confidence: float
    seed: int
    runs: int
    realigned: bool
    warnings: tuple[str, ...]

    def __getitem__(self, name: str) -> CriterionChange:
        return {criterion.name: criterion for criterion in self.criteria}[name]


@dataclass(frozen=True, eq=False)
class Commands(Record):
    """The command lines that verify a worst setting again, and replay a bad run of it."""

    verify: str
    simulate: str | None


@dataclass(frozen=True, eq=False)
class WorstSetting(Record):
    """Some `settings`, and how a criterion does there on fresh draws. `simulate` replays `run` with this `seed`."""

    settings: dict[str, Any]
    probability: float | None
    lower: float
    upper: float
    exact: bool
    approximate: bool
    verdict: Verdict | None
    seed: int
    confidence: float
    run: int | None
    failures: tuple[Failure, ...] = field(repr=False)
    commands: Commands = field(repr=False)


@dataclass(frozen=True, eq=False)
class ShareMet(Record):
    """The share of all settings that meet a threshold, with confidence bounds and the counts behind them."""

    estimate: float
    lower: float
    upper: float
    met: int
    not_met: int
    undecided: int
    in_doubt: int
    never_given: int


@dataclass(frozen=True, eq=False)
class CriterionWorst(Record):
    """The `worst` setting that was found for one criterion, and what is known of the others."""

    name: str
    threshold: float | None
    bound: Literal[">=", "<="] | None
    verdict: Verdict | None
    worse: Literal["lower", "higher"]
    assumed: bool
    worst: WorstSetting
    share_met: ShareMet | None


@dataclass(frozen=True, eq=False)
class WorstCase(Record):
    """What is known of a mission over all the settings that it may have. `result["docked"]` is a criterion."""

    verdict: Verdict | None
    cut_short: bool
    criteria: tuple[CriterionWorst, ...]
    share: float
    exhaustive: bool
    samples: int
    trials: int
    runs: int
    confidence: float
    seed: int
    warnings: tuple[str, ...]

    def __getitem__(self, name: str) -> CriterionWorst:
        return {criterion.name: criterion for criterion in self.criteria}[name]


@dataclass(frozen=True, eq=False)
class Parameter(Record):
    """One dimension of a calibrated robot, with its 95% interval and its `spread` from run to run."""

    name: str
    unit: str
    nominal: float
    value: float
    standard_error: float
    lower: float
    upper: float
    spread: float
    support: Support


@dataclass(frozen=True, eq=False)
class Deviation(Record):
    """The standard deviation of one kind of a calibrated robot's noise."""

    name: str
    unit: str
    value: float
    support: Support


@dataclass(frozen=True, eq=False)
class Calibration(Record):
    """A robot that was fitted to logs. `text` is its PARS file, and `result["track"]` is a parameter."""

    chassis: Literal["differential", "skid-steer"]
    runs: int
    distance: float
    turn: float
    parameters: tuple[Parameter, ...]
    noise: tuple[Deviation, ...]
    unidentified: tuple[str, ...]
    mean_error: float
    nominal_error: float
    warnings: tuple[str, ...]
    text: str = field(repr=False)

    def __getitem__(self, name: str) -> Parameter:
        return {parameter.name: parameter for parameter in self.parameters}[name]


@dataclass(frozen=True, eq=False)
class Agreement(Record):
    """A predicted and an empirical rate, side by side."""

    name: str
    predicted: float
    predicted_lower: float
    predicted_upper: float
    successes: int
    trials: int
    undecided: int
    empirical: float
    lower: float
    upper: float
    z: float | None
    p_one_sided: float
    p_exact: float
    p_lenient: float
    significance: float
    detectable_below: float | None
    detectable_above: float | None
    finding: Finding
    conclusion: str


@dataclass(frozen=True, eq=False)
class Coverage(Record):
    """How often the real pose lay in one kind of predicted region."""

    quantity: Literal["position", "heading"]
    stage: Literal["end", "along"]
    level: float
    predicted: float
    runs: int
    empirical: float
    lower: float
    upper: float
    size: float
    finding: Finding


@dataclass(frozen=True, eq=False)
class Comparison(Record):
    """What real trials say of a model's predictions. They can never prove them."""

    finding: Finding
    criteria: tuple[Agreement, ...]
    coverage: tuple[Coverage, ...]
    confidence: float
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Translation:
    """A MissionLab mission as one PARS file, with what it assumes or leaves out."""

    text: str = field(repr=False)
    warnings: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Trace(Mapping[str, NDArray[Any]]):
    """One run: a row for each instant, and an array for each name, such as `time` (in ms) or `position.x`.

    A vector is also a matrix with a row for each instant. Before a signal is first published, its numbers are NaN
    and its other values `None`.
    """

    rows: tuple[dict[str, Any], ...]

    @functools.cached_property
    def _columns(self) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {}
        for index, row in enumerate(self.rows):
            for name, value in _flattened(row):
                if name not in columns:
                    columns[name] = [None] * len(self.rows)
                columns[name][index] = value
        return columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        column = self._columns[name]
        known = [value for value in column if value is not None]
        if len({np.shape(value) if _is_numeric(value) else None for value in known}) == 1 and _is_numeric(known[0]):
            gap = np.full(np.shape(known[0]), np.nan)
            return np.array([gap if value is None else value for value in column], dtype=np.float64)
        if all(isinstance(value, bool) for value in column):
            return np.array(column)
        array = np.empty(len(column), dtype=object)
        for index, value in enumerate(column):
            array[index] = value
        return array

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"<Trace of {len(self.rows)} instants: {', '.join(self)}>"


def _is_numeric(value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and all(type(item) in (int, float) for item in value)
    return type(value) in (int, float)


def _flattened(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        if isinstance(value, dict):
            if list(value) in (["x", "y"], ["x", "y", "z"]):
                yield prefix + name, list(value.values())
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
