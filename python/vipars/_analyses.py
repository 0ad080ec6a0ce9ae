"""Comparing two versions of a mission, finding its worst case, tuning it, and calibrating a robot."""

import inspect
import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from . import _native
from ._inputs import Path, Paths, Settings, Varied, inputs, listed, search_axes, seconds, whole
from ._record import build
from .results import Calibration, Difference, Tuning, WorstCase

_OPTIONS = (
    "engine",
    "precision",
    "relative_precision",
    "confidence",
    "runs",
    "max_runs",
    "decide",
    "time_limit",
    "seed",
    "threads",
    "memory",
)


def _split(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of `verify` that make up a mission, and those that say how to verify it."""
    of_mission = inspect.signature(inputs).parameters.keys() - {"mission", "script", "leaves"}
    for name in arguments.keys() - of_mission - set(_OPTIONS):
        raise TypeError(f"unexpected keyword argument {name!r}")
    options = {name: value for name, value in arguments.items() if name in _OPTIONS}
    options |= {name: whole(options[name]) for name in options.keys() & {"runs", "max_runs"}}
    options["time_limit"] = seconds(options.get("time_limit"))
    return {name: value for name, value in arguments.items() if name in of_mission}, {"threads": None} | options


def diff(
    old: Paths,
    new: Paths | None = None,
    *,
    allow: float = 0.01,
    old_settings: Settings | None = None,
    new_settings: Settings | None = None,
    old_env: Paths = (),
    new_env: Paths = (),
    old_nodes: Paths = (),
    new_nodes: Paths = (),
    **arguments: Any,
) -> Difference:
    """Finds whether a change has made a mission worse. Both versions meet the same luck.

    Args:
        old: The mission before the change.
        new: The mission after it. By default it is `old`, with the arguments that name a side.
        allow: By how much a probability may get worse.
        old_settings: Like `settings`, for the old mission alone. So are `old_env` and `old_nodes`.
        new_settings: The same for the new mission, with `new_env` and `new_nodes`.
        arguments: Those of `verify` that make up both missions, such as `env`, or say how to sample, such as `seed`.
    """
    shared, how = _split(arguments)

    def side(mission: Paths, settings: Settings | None, env: Paths, nodes: Paths) -> dict[str, Any]:
        own: dict[str, Any] = {
            "settings": {**(shared.get("settings") or {}), **(settings or {})},
            "env": listed(env) + listed(shared.get("env")),
            "nodes": listed(shared.get("nodes")) + listed(nodes),
        }
        return inputs(mission, **(shared | own))

    before = side(old, old_settings, old_env, old_nodes)
    after = side(before["mission"] if new is None else new, new_settings, new_env, new_nodes)
    return build(Difference, json.loads(_native.diff(before, after, allow, how)))


def worst(
    mission: Paths,
    vary: Varied,
    *,
    share: float = 0.95,
    samples: int | None = None,
    max_trials: int | None = None,
    **arguments: Any,
) -> WorstCase:
    """Searches for the settings at which each criterion does worst.

    Args:
        mission: As for `verify`.
        vary: The values that each param may have, or a range such as `"0..0.1"` or `"(0,0)..(1,2)"`.
        share: The share of all settings that must be shown to meet each threshold.
        samples: How many settings are drawn at random to show that.
        max_trials: About the most settings that the search tries for each criterion.
        arguments: Those of `verify` that make up the mission, or say how to verify it.
    """
    shared, how = _split(arguments)
    return build(
        WorstCase, json.loads(_native.worst(inputs(mission, **shared), search_axes(vary), share, samples, max_trials, how))
    )


def tune(
    mission: Paths,
    vary: Varied,
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    max_trials: int | None = None,
    **arguments: Any,
) -> Tuning:
    """Searches for a design that meets a mission's thresholds, and verifies it on fresh draws.

    Args:
        mission: As for `verify`.
        vary: The values of each param, or a range such as `"0.3..0.9"` or `"5..21:2"`. `env` takes files.
        minimize: Of the designs that meet the thresholds, finds the one with the least of this expression.
        maximize: The same, with the most.
        max_trials: The most candidates to sample.
        arguments: Those of `verify` that make up the mission, or say how to verify it.
    """
    shared, how = _split(arguments)
    return build(
        Tuning, json.loads(_native.tune(inputs(mission, **shared), search_axes(vary), minimize, maximize, max_trials, how))
    )


def calibrate(
    logs: Path | Iterable[Path],
    *,
    chassis: Literal["differential", "skid-steer"] = "differential",
    columns: str | Iterable[str] = (),
    track: float | None = None,
    wheel_diameter: float | None = None,
    ticks_per_turn: float | None = None,
    wheel_unit: str | None = None,
    cumulative: bool = False,
    rollover: float | None = None,
    length_unit: str | None = None,
    angle_unit: str | None = None,
    time_unit: str | None = None,
    clock: Literal["log", "stamp"] = "log",
    msg_path: Path | Iterable[Path] = (),
) -> Calibration:
    """Fits a robot to logs of its wheels or commands with ground truth. The result's `text` is the robot in PARS.

    Args:
        logs: One file or bag's folder for each run.
        chassis: The kind of drive.
        columns: What each column is, as in `"time,x,y,heading,left,right"`, unless a header says.
        track: The nominal distance between the left and the right wheels, in m.
        wheel_diameter: The nominal diameter of the wheels, in m.
        ticks_per_turn: Encoder ticks in one turn of a wheel.
        wheel_unit: The unit of `left` and `right`, if not ticks.
        cumulative: Whether those are running totals.
        rollover: The count at which such totals start again.
        length_unit: The unit of `x`, `y` and `speed`, if not m.
        angle_unit: The unit of `heading` and `turn`, if not rad.
        time_unit: The unit of times, unless their heading says.
        clock: Whether a ROS message has the time at which it was logged, or the stamp in its header.
        msg_path: Folders with the `.msg` or `.idl` files of types that a recording does not define.
    """
    layout = {
        "columns": columns.split(",") if isinstance(columns, str) else list(columns),
        "track": track,
        "wheel_diameter": wheel_diameter,
        "ticks_per_turn": ticks_per_turn,
        "wheel_unit": wheel_unit,
        "cumulative": cumulative,
        "rollover": rollover,
        "length_unit": length_unit,
        "angle_unit": angle_unit,
        "time_unit": time_unit,
        "clock": clock,
        "msg_path": listed(msg_path),
    }
    result, text = _native.calibrate(listed(logs), layout, chassis)
    return build(Calibration, json.loads(result), text=text)
