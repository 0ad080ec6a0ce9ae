"""What the benchmarks of the engines share: running a program, and timing it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT / "benches" / "models"
SHARED = ROOT.parent / "shared"
VIPARS = os.environ.get("VIPARS", str(ROOT / "target" / "release" / "vipars"))
REPEATS = int(os.environ.get("REPEATS", "7"))


class Run(NamedTuple):
    """A whole process, from its start to its end."""

    result: Any
    cpu: float
    wall: float
    mebibytes: float


def run(command: Sequence[str | Path]) -> Run:
    """Runs a command that prints JSON."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, _, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        text = output.read() or sys.exit(f"{command} failed:\n{errors.read().decode()}")
    return Run(json.loads(text), usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024)


def best(*commands: Sequence[str | Path]) -> list[Run]:
    """The least times of each command. They take turns, so that other work on the machine disturbs them alike."""
    rounds = [[run(command) for command in commands] for _ in range(REPEATS)]
    return [
        runs[0]._replace(cpu=min(one.cpu for one in runs), wall=min(one.wall for one in runs))
        for runs in zip(*rounds, strict=True)
    ]


def verify(model: str | Path, flags: str, *more: str) -> list[str | Path]:
    return [VIPARS, "verify", model, "--json", *flags.split(), *more]


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints a Markdown table."""
    for row in [head, ["---"] * len(head), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)
