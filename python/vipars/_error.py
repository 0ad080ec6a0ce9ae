"""The one exception for bad input."""

import json
from dataclasses import dataclass
from typing import Literal

from ._record import Record, build


@dataclass(frozen=True, eq=False)
class Diagnostic(Record):
    """One fault. Without a `file`, the message names the place, if there is one."""

    severity: Literal["error", "warning"]
    message: str
    hints: tuple[str, ...]
    file: str | None
    line: int | None
    column: int | None


class Error(Exception):
    """Why a job could not be done. It prints as the command's message does, with excerpts of the sources."""

    def __init__(self, rendered: str, diagnostics: str) -> None:
        super().__init__(rendered, diagnostics)
        self.diagnostics = tuple(build(Diagnostic, each) for each in json.loads(diagnostics))

    def __str__(self) -> str:
        return str(self.args[0])


Error.__module__ = "vipars"
