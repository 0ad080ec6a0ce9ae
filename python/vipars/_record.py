"""Typed objects from the JSON that the library gives."""

import dataclasses
import functools
import types
import typing
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclasses.dataclass(frozen=True)
class Record:
    """A result. Two are equal if their JSON is."""

    json: Any = dataclasses.field(repr=False)
    """What the command prints of it with `--json`."""

    @classmethod
    def _reshape(cls, data: Any) -> Any:
        """The JSON as a dictionary with the class's fields."""
        return data


R = TypeVar("R", bound=Record)


@functools.cache
def _fields(kind: type) -> dict[str, Any]:
    return {name: hint for name, hint in typing.get_type_hints(kind).items() if name != "json"}


def build(kind: type[R], data: Any, **more: Any) -> R:
    """An object whose fields have the types that they are declared with. `more` has those that the JSON lacks."""
    given, key = kind._reshape(data) | more, typing.cast(type, kind)
    return kind(json=data, **{name: _convert(hint, given.get(name)) for name, hint in _fields(key).items()})


def _convert(hint: Any, value: Any) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint == Floats:
        return np.array(value, dtype=np.float64)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _convert(arguments[0], value)
    if origin is tuple:
        items = value or ()
        hints = [arguments[0]] * len(items) if arguments[-1] is ... else arguments
        return tuple(map(_convert, hints, items))
    if origin is None and isinstance(hint, type) and issubclass(hint, Record):
        return build(hint, value)
    return hint(value) if hint in (float, bool) else value
