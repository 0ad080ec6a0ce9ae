"""Python's values as the texts and lists that the library takes."""

import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]
Settings = Mapping[str, object]
Criteria = str | Iterable[str] | Mapping[str, str]
Requirements = str | Iterable[str] | Mapping[str, float]
Varied = Mapping[str, str | Iterable[object]]
Pose = str | Sequence[float]
Distro = Literal["humble", "jazzy", "kilted", "rolling"]
Engine = Literal["auto", "filter", "sample"]


def listed(given: object) -> list[Any]:
    """One thing, several or none as a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def written(value: object) -> str:
    """A value in PARS. A text is an expression already, and a tuple is a vector."""
    if isinstance(value, np.ndarray):
        is_vector = value.shape in ((2,), (3,))
        return written(value.item() if value.ndim == 0 else tuple(value) if is_vector else list(value))
    match value:
        case str() | os.PathLike():
            return os.fspath(value)
        case bool() | np.bool_():
            return str(value).lower()
        case numbers.Integral():
            return str(value)
        case numbers.Real():
            return repr(float(value))
        case tuple():
            return f"({', '.join(map(written, value))})"
        case list():
            return f"[{', '.join(map(written, value))}]"
        case Mapping():
            return "{" + ", ".join(f"{name}: {written(field)}" for name, field in value.items()) + "}"
    raise TypeError(f"{value!r} has no form in PARS: give a number, a tuple, a list, a dictionary or a text")


def axes(vary: Varied) -> list[str]:
    """What may vary, as the flag `--vary` takes it."""
    return [f"{name}={','.join(map(written, listed(values)))}" for name, values in vary.items()]


def search_axes(vary: Varied) -> list[str]:
    """As `axes`, but it refuses a pair. Other optimisers take that for a range, and a search would try only its ends."""
    for name, values in vary.items():
        ends = values if isinstance(values, tuple) else ()
        if len(ends) == 2 and not any(isinstance(end, str | bool | os.PathLike) for end in ends):
            low, high = map(written, ends)
            forms = f'"{low}..{high}" for the range, or [{low}, {high}] for two values'
            raise ValueError(f"the pair for `{name}` is ambiguous: write {forms}")
    return axes(vary)


def _pose(pose: Pose) -> str:
    if not isinstance(pose, Iterable):
        raise TypeError(f"a place is (x, y) or (x, y, heading), not {pose!r}; write goals as a list, such as [(19, 11)]")
    return pose if isinstance(pose, str) else ",".join(map(written, pose))


def inputs(
    mission: Paths,
    env: Paths = (),
    overlay: Path | None = None,
    nodes: Paths = (),
    settings: Settings | None = None,
    criteria: Criteria = (),
    require: Requirements = (),
    *,
    tree: str | None = None,
    distro: Distro | None = None,
    map: Path | None = None,
    keep_out: Path | None = None,
    speed_mask: Path | None = None,
    start: Pose | None = None,
    goals: Iterable[Pose] = (),
    script: Path | None = None,
    leaves: bool = False,
) -> dict[str, Any]:
    """What makes up a mission."""
    if isinstance(criteria, Mapping):
        criteria = [f"{name}: {formula}" for name, formula in criteria.items()]
    if isinstance(require, Mapping):
        require = [f"{name} >= {written(least)}" for name, least in require.items()]
    return {
        "mission": listed(mission),
        "env": listed(env),
        "overlay": overlay,
        "nodes": listed(nodes),
        "tree": tree,
        "distro": distro,
        "map": map,
        "keep_out": keep_out,
        "speed_mask": speed_mask,
        "start": None if start is None else _pose(start),
        "goals": [_pose(goal) for goal in listed(goals)],
        "script": script,
        "leaves": leaves,
        "settings": [f"{name}={written(value)}" for name, value in (settings or {}).items()],
        "criteria": listed(criteria),
        "requirements": listed(require),
        "files": None,
    }


def seconds(time_limit: float | None) -> float | None:
    """Checks a time limit."""
    if time_limit is not None and not time_limit >= 0:
        raise ValueError("the time limit must be 0 or more seconds")
    return time_limit


def whole(count: float | None) -> float | None:
    """Lets a count be written as 1e6."""
    return int(count) if isinstance(count, float) and count.is_integer() else count
