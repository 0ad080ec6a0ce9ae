"""The monitor, with callbacks."""

import collections
import contextlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal, TypeVar

import numpy as np

from . import _native, events
from ._inputs import Criteria, Path, Paths, Settings, inputs, listed
from ._record import build

Callback = TypeVar("Callback", bound=Callable[[events.Event], object])
Milliseconds = float | timedelta

_EVENTS: dict[str, type[events.Event]] = {
    "verdict": events.Verdict,
    "violation_began": events.ViolationBegan,
    "violation": events.Violation,
    "instance": events.Instance,
    "contradiction": events.Contradiction,
    "consistent": events.Consistent,
    "removed": events.Removed,
    "warning": events.Caveat,
}


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a field cannot hold {value!r}: give numbers, truths, texts, lists and dictionaries")


_encode = json.JSONEncoder(default=_plain, separators=(",", ":"), ensure_ascii=False).encode


def _duration(given: Milliseconds | None) -> timedelta | None:
    return given if given is None or isinstance(given, timedelta) else timedelta(milliseconds=given)


class Monitor:
    """Watches formulas and chronicles over one stream of samples. Threads may share it.

    Args:
        period: Samples the latest values at this period, and not at every push. A number is milliseconds.
        stale: A value that is older than this is unknown.
        tolerance: Shapes that come within so many metres touch.
        margins: Whether to work out robustness margins.
    """

    def __init__(
        self,
        *,
        period: Milliseconds | None = None,
        stale: Milliseconds | None = None,
        tolerance: float | None = None,
        margins: bool = True,
    ) -> None:
        self._native = _native.Monitor(_duration(period), _duration(stale), tolerance, margins)
        self._callbacks: list[Callable[[events.Event], object]] = []
        self._waiting: collections.deque[str] = collections.deque()
        self._lock = threading.RLock()
        self._is_delivering = self._is_reading = False

    def on_event(self, callback: Callback) -> Callback:
        """Has `callback` called with every event, in order, before the call that caused it returns.

        It can be a decorator. A callback may use the monitor, except during `read_log`.
        """
        self._callbacks.append(callback)
        return callback

    def add(self, name: str, formula: str) -> None:
        """Watches a formula from the next sample on."""
        with self._turn():
            self._native.add(name, formula)

    def load(self, path: Path) -> None:
        """Reads a spec, or chronicles (`.crs`)."""
        with self._turn():
            self._native.load(path)

    def declare(self, text: str, *, origin: str = "spec") -> None:
        """Reads the text of a spec, or of chronicles if `origin`, its name in messages, ends in `.crs`."""
        with self._turn():
            self._native.declare(origin, text)

    def add_mission(self, mission: Paths, *, env: Paths = (), settings: Settings | None = None, criteria: Criteria = ()) -> None:
        """Watches each criterion of a mission, from the next sample to its horizon."""
        with self._turn():
            self._native.add_mission(inputs(mission, env, settings=settings, criteria=criteria))

    def group(self, name: str, members: Iterable[str], *, dependent: bool = False) -> None:
        """Groups formulas. In a `dependent` group, all are removed when one is violated or removed."""
        with self._turn():
            self._native.group(name, listed(members), dependent)

    def remove(self, name: str) -> None:
        """Stops a formula with its dependent groups, a group, or a chronicle."""
        with self._turn():
            self._native.remove(name)

    def push(self, time: Milliseconds | Decimal, fields: Mapping[str, object] | None = None) -> None:
        """Takes the fields that have new values at a time. The others keep theirs.

        Dictionaries may nest, and `None` or NaN is unknown. A sample from the past is skipped and counted. After
        an error the monitor can go on.
        """
        if fields and "time" in fields:
            raise ValueError("`time` is the sample's own, and cannot be a field too")
        stamp = time / timedelta(milliseconds=1) if isinstance(time, timedelta) else time
        rest = "," + _encode(dict(fields))[1:] if fields else "}"
        self.push_json(f'{{"time":{stamp if isinstance(stamp, int | Decimal) else float(stamp)}{rest}')

    def push_json(self, line: str) -> None:
        """Takes a line of a live stream: a sample with its `time`, or a control line."""
        with self._turn():
            self._native.push_json(line)

    def read_log(
        self,
        path: Paths,
        *,
        time_field: str | None = None,
        time_unit: str | None = None,
        clock: Literal["log", "stamp"] = "log",
        msg_path: Paths = (),
    ) -> None:
        """Takes a whole log, and finishes.

        Args:
            path: JSON Lines, a table, a ROS recording or a bag's folder; or several files that hold one run.
            time_field: The field that holds the time.
            time_unit: The unit of that time, if it is not in its name and not ms.
            clock: Whether a ROS message has the time at which it was logged, or the stamp in its header.
            msg_path: Folders with the `.msg` or `.idl` files of types that a recording does not define.
        """
        times = {"time_field": time_field, "time_unit": time_unit, "clock": clock, "msg_path": listed(msg_path)}
        with self._turn():
            self._is_reading = True
            try:
                self._native.read_log(listed(path), times, self._deliver)
            finally:
                self._is_reading = False

    def finish(self) -> None:
        """Ends the violations that are going on. It is an error if a formula reads a field that never came."""
        with self._turn():
            self._native.finish()

    @property
    def outcomes(self) -> dict[str, events.Outcome]:
        """How every formula stands, by its name."""
        return {each["name"]: build(events.Outcome, each) for each in self._state("monitors")}

    @property
    def instance_counts(self) -> dict[str, int]:
        """How often each chronicle has been recognised."""
        return dict(self._state("instance_counts"))

    @property
    def fields(self) -> list[str]:
        """The names of the fields that have been asked for."""
        return list(self._state("fields"))

    @property
    def samples(self) -> int:
        """How many samples there have been."""
        return int(self._state("samples"))

    @property
    def skipped(self) -> int:
        """How many samples came from the past."""
        return int(self._state("skipped"))

    def _state(self, part: str) -> Any:
        with self._turn():
            return json.loads(self._native.state())[part]

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self._is_reading:
                raise RuntimeError("a callback cannot use the monitor while that reads a log")
            try:
                yield
            finally:
                self._deliver()

    def _deliver(self) -> None:
        """Calls the callbacks. Events that they cause wait their turn, as do those after one that raises."""
        self._waiting.extend(self._native.take_events())
        if self._is_delivering:
            return
        self._is_delivering = True
        try:
            while self._waiting:
                data = json.loads(self._waiting.popleft())
                event = build(_EVENTS[data["event"]], data)
                for callback in self._callbacks:
                    callback(event)
        finally:
            self._is_delivering = False
