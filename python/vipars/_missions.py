"""Verifying, simulating, translating, comparing and sweeping. The arguments are the command's flags."""

import functools
import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from . import _cluster, _native
from ._inputs import (
    Criteria,
    Distro,
    Engine,
    Path,
    Paths,
    Pose,
    Requirements,
    Settings,
    Varied,
    axes,
    inputs,
    listed,
    seconds,
    whole,
)
from ._record import build
from .results import Comparison, Sweep, Trace, Translation, Verification

if TYPE_CHECKING:
    from distributed import Client


def verify(
    mission: Paths,
    *,
    env: Paths = (),
    overlay: Path | None = None,
    nodes: Paths = (),
    tree: str | None = None,
    distro: Distro | None = None,
    map: Path | None = None,
    keep_out: Path | None = None,
    speed_mask: Path | None = None,
    start: Pose | None = None,
    goals: Iterable[Pose] = (),
    settings: Settings | None = None,
    criteria: Criteria = (),
    require: Requirements = (),
    engine: Engine = "auto",
    precision: float = 0.005,
    relative_precision: float | None = None,
    confidence: float = 0.95,
    runs: float | None = None,
    max_runs: float | None = None,
    decide: bool = False,
    time_limit: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: int = 512,
    distributions: bool = False,
    cell: float | None = None,
    tolerance: bool | str | Iterable[str] = False,
    client: "Client | None" = None,
) -> Verification:
    """Finds how likely a mission is to meet its criteria.

    Args:
        mission: A `.pars` file or a name in the built-in library, a behaviour tree, or MissionLab's files.
        env: Robots and worlds, such as `"pioneer3at.pars"`.
        overlay: The map of a MissionLab mission.
        nodes: PARS files with the leaves of a tree, or with more nodes for a MissionLab mission.
        tree: The ID of the behaviour tree to run, if the file has several.
        distro: The version of Nav2's nodes. By default Humble's for a tree of format 3, and otherwise Jazzy's.
        map: The map of a Nav2 parameter file. `keep_out` and `speed_mask` are its masks.
        start: Where Nav2's robot starts, as `(x, y)`, `(x, y, heading)` or a text such as `"3,8,90deg"`.
        goals: A list of such places, which it visits in turn.
        settings: New values of params and regions. A tuple is a vector, and a text is an expression.
        criteria: More formulas, alone or by name.
        require: The least probability of criteria by name, or texts such as `"crash <= 0.01"`.
        engine: How probabilities are found.
        precision: The greatest half-width of an interval.
        relative_precision: The same as a share of a small probability.
        confidence: How sure the intervals, and all verdicts together, are.
        runs: Exactly so many runs, whatever the precision.
        max_runs: The budget while a verdict is open.
        decide: Stops once the overall verdict is settled, whatever the precision.
        time_limit: Stops after so many seconds with the last valid result, which is then `cut_short`.
        seed: Picks the sampled runs.
        threads: By default one for each core. Results do not depend on it.
        memory: The filter's budget in MiB.
        distributions: Whether to find how criteria, signals, modes and places are distributed over time too.
        cell: The side of the cells of those places, in metres.
        tolerance: Finds how far each assumed number, or those named, can be wrong before the verdict turns.
        client: A Dask client whose workers play the runs. Results do not depend on it.

    Raises:
        Error: If the input is bad. A criterion that is not met is a result.
    """
    nav2 = _nav2(map, keep_out, speed_mask, start, goals)
    given = inputs(mission, env, overlay, nodes, settings, criteria, require, tree=tree, distro=distro, **nav2)
    how = _options(engine, precision, relative_precision, confidence, runs, max_runs, seed, threads, memory)
    how |= {"decide": decide, "time_limit": seconds(time_limit), "distributions": distributions, "cell": cell}
    if tolerance:
        if client is not None:
            raise ValueError("tolerances are found here, and not by a client's workers")
        result, ranges = _native.tolerances(given, [] if tolerance is True else listed(tolerance), how)
        return build(Verification, json.loads(result) | {"tolerance": json.loads(ranges)})
    workers = None
    if client is not None:
        given["files"] = _native.files(given)
        workers = functools.partial(_cluster.spread, client, _cluster.sample, given)
    return build(Verification, json.loads(_native.verify(given, how, workers)))


def simulate(
    mission: Paths,
    *,
    env: Paths = (),
    overlay: Path | None = None,
    nodes: Paths = (),
    tree: str | None = None,
    distro: Distro | None = None,
    map: Path | None = None,
    keep_out: Path | None = None,
    speed_mask: Path | None = None,
    start: Pose | None = None,
    goals: Iterable[Pose] = (),
    settings: Settings | None = None,
    criteria: Criteria = (),
    seed: int = 0,
    run: int = 0,
    events: bool = False,
    script: Path | None = None,
) -> Trace:
    """Plays the run that `verify` knows by this seed and number. `events` adds every call, wait, send and draw.

    With `script`, a JSON file of scripts for a tree's leaves, it is a dry run whose rows have `tree`.
    """
    nav2 = _nav2(map, keep_out, speed_mask, start, goals)
    given = inputs(mission, env, overlay, nodes, settings, criteria, tree=tree, distro=distro, script=script, **nav2)
    rows = _native.simulate(given, seed, run, events)
    return Trace(tuple(json.loads(row) for row in rows))


def translate(
    mission: Paths,
    *,
    env: Paths = (),
    overlay: Path | None = None,
    nodes: Paths = (),
    tree: str | None = None,
    distro: Distro | None = None,
    map: Path | None = None,
    keep_out: Path | None = None,
    speed_mask: Path | None = None,
    start: Pose | None = None,
    goals: Iterable[Pose] = (),
    leaves: bool = False,
) -> Translation:
    """Writes a behaviour tree, a MissionLab mission or a team of them as PARS.

    With `leaves`, it writes stand-ins for the leaves and entries that a tree needs, in place of the tree.
    """
    nav2 = _nav2(map, keep_out, speed_mask, start, goals)
    given = inputs(mission, env, overlay, nodes, tree=tree, distro=distro, leaves=leaves, **nav2)
    text, warnings = _native.translate(given)
    return Translation(text, tuple(warnings))


def compare(
    mission: Paths | None = None,
    *,
    predicted: float | Iterable[float] = (),
    successes: int | Iterable[int] = (),
    trials: int | Iterable[int] = (),
    outcomes: Path | None = None,
    columns: str | Iterable[str] = (),
    duration_column: str | None = None,
    counts: Path | None = None,
    logs: Paths | None = None,
    fields: Mapping[str, str] | None = None,
    time_field: str | None = None,
    time_unit: str | None = None,
    clock: Literal["log", "stamp"] = "log",
    msg_path: Paths = (),
    names: str | Iterable[str] = (),
    deadlines: float | Iterable[float] = (),
    goal: str | None = None,
    env: Paths = (),
    overlay: Path | None = None,
    nodes: Paths = (),
    tree: str | None = None,
    distro: Distro | None = None,
    map: Path | None = None,
    keep_out: Path | None = None,
    speed_mask: Path | None = None,
    start: Pose | None = None,
    goals: Iterable[Pose] = (),
    settings: Settings | None = None,
    criteria: Criteria = (),
    engine: Engine = "auto",
    precision: float = 0.005,
    relative_precision: float | None = None,
    confidence: float = 0.95,
    runs: float | None = None,
    max_runs: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: int = 512,
) -> Comparison:
    """Tests predicted rates against real trials. The arguments that are not listed are those of `verify`.

    Args:
        mission: Is verified for the prediction, unless that is given.
        predicted: A rate for each comparison.
        successes: How many trials succeeded, for each rate.
        trials: How many there were, for each rate or for all.
        outcomes: In place of those counts, a table with a row for each trial.
        columns: Its columns of outcomes, if they are not plain.
        duration_column: Its column of durations, for deadlines.
        counts: Or a table with a row for each experiment.
        logs: Or a log of each trial, on which the mission's criteria are monitored.
        fields: Names in the mission, each with the field of the logs that feeds it.
        time_field: The field of the logs that holds the time.
        time_unit: The unit of that time, if it is not in its name and not ms.
        clock: Whether a ROS message has the time at which it was logged, or the stamp in its header.
        msg_path: Folders with the `.msg` or `.idl` files of types that a recording does not define.
        names: The criteria to compare, if not all.
        deadlines: Seconds by which the `goal` must be reached, to compare in their place.
        goal: A formula. The default is `done`.
    """
    if mission is None and (env or overlay or nodes or tree or distro or map or start or goals or settings or criteria):
        raise ValueError("env, overlay, nodes, tree, distro, map, start, goals, settings and criteria go with a mission")
    nav2 = _nav2(map, keep_out, speed_mask, start, goals)
    given = inputs(mission or (), env, overlay, nodes, settings, criteria, tree=tree, distro=distro, **nav2)
    study = {
        "mission": None if mission is None else given,
        "predicted": listed(predicted),
        "successes": listed(successes),
        "trials": listed(trials),
        "outcomes": outcomes,
        "columns": listed(columns),
        "duration_column": duration_column,
        "counts": counts,
        "logs": None if logs is None else listed(logs),
        "fields": list((fields or {}).items()),
        "times": {"time_field": time_field, "time_unit": time_unit, "clock": clock, "msg_path": listed(msg_path)},
        "names": listed(names),
        "deadlines": listed(deadlines),
        "goal": goal,
    }
    how = _options(engine, precision, relative_precision, confidence, runs, max_runs, seed, threads, memory)
    return build(Comparison, json.loads(_native.compare(study, how)))


def sweep(
    mission: Paths,
    vary: Varied,
    *,
    levels: int = 5,
    env: Paths = (),
    overlay: Path | None = None,
    nodes: Paths = (),
    tree: str | None = None,
    distro: Distro | None = None,
    map: Path | None = None,
    keep_out: Path | None = None,
    speed_mask: Path | None = None,
    start: Pose | None = None,
    goals: Iterable[Pose] = (),
    settings: Settings | None = None,
    criteria: Criteria = (),
    require: Requirements = (),
    engine: Engine = "auto",
    precision: float = 0.005,
    relative_precision: float | None = None,
    confidence: float = 0.95,
    runs: float | None = None,
    max_runs: float | None = None,
    decide: bool = False,
    time_limit: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: int = 512,
    client: "Client | None" = None,
) -> Sweep:
    """Verifies a grid of designs. The arguments that are not listed are those of `verify`.

    Args:
        vary: The values of each param, or a range such as `"0.3..0.9"` or `"5..21:2"`. `env` takes files.
        levels: How many values a range without a step has.
        client: A Dask client whose workers verify the points. Results do not depend on it.

    An error of the model at some settings is not raised: it is that point's `error`.
    """
    nav2 = _nav2(map, keep_out, speed_mask, start, goals)
    given = inputs(mission, env, overlay, nodes, settings, criteria, require, tree=tree, distro=distro, **nav2)
    how = _options(engine, precision, relative_precision, confidence, runs, max_runs, seed, threads, memory)
    how |= {"decide": decide, "time_limit": seconds(time_limit)}
    if client is not None and time_limit is not None:
        raise ValueError("a client's workers cannot keep a sweep's time limit")
    grid = _native.Sweep(given, axes(vary), levels)
    indices = list(range(len(grid)))
    if client is None:
        points = grid.points(how, indices)
    else:
        job = (given | {"files": grid.files()}, axes(vary), levels, how)
        points = _cluster.spread(client, _cluster.points, job, indices)
    state = {"complete": len(points) == len(grid), "cut_short": len(points) < len(grid)}
    return build(Sweep, json.loads(grid.grid()) | state | {"points": [json.loads(point) for point in points]})


def _nav2(
    map: Path | None, keep_out: Path | None, speed_mask: Path | None, start: Pose | None, goals: Iterable[Pose]
) -> dict[str, Any]:
    return dict(locals())


def _options(
    engine: Engine,
    precision: float,
    relative_precision: float | None,
    confidence: float,
    runs: float | None,
    max_runs: float | None,
    seed: int,
    threads: int | None,
    memory: int,
) -> dict[str, object]:
    runs, max_runs = whole(runs), whole(max_runs)
    return dict(locals())
