"""Times real missions and large teams beside the release `dda38e7`, whose binary is the first argument.

    python3 benches/release.py OLD_VIPARS [missions | defaults | teams]...
"""

import math
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness import ROOT, SHARED, run, table, verify

OLD = sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)
# Each has enough runs to fill the sampler's batches, and to outweigh the time for starting up.
MISSIONS = [
    (SHARED / "missions/warehouse.pars", "--runs 6144"),
    (SHARED / "missions/willow.pars", "--runs 2048"),
    (SHARED / "missions/door.pars", "--runs 4096"),
    (ROOT / "missions/biohazard.pars", "--runs 24576 --env pioneer3at.pars"),
]


def old(command: Sequence[str | Path]) -> Sequence[str | Path]:
    return [OLD, *command[1:]]


def missions() -> None:
    """The sampler on one thread. The quicker of two runs counts."""
    rows, ratios = [], []
    for model, flags in MISSIONS:
        command = verify(model, f"--engine sample --threads 1 {flags}")
        rounds = [(run(old(command)), run(command)) for _ in range(2)]
        before, now = (min(one.cpu for one in runs) for runs in zip(*rounds, strict=True))
        found = [[criterion["probability"] for criterion in one.result["criteria"]] for one in rounds[0]]
        ratios.append(now / before)
        same = "yes" if found[0] == found[1] else "no"
        rows.append([f"`{model.stem}`", f"{before:.1f} s", f"{now:.1f} s", f"{ratios[-1]:.2f}", same])
    rows.append(["geometric mean", "", "", f"{math.prod(ratios) ** (1 / len(ratios)):.2f}", ""])
    table(["mission", "the release", "now", "ratio", "same probabilities"], rows)


def defaults() -> None:
    """The default job on one thread, which takes so long that each is timed once."""
    rows, ratios = [], []
    for model, flags in MISSIONS:
        command = verify(model, "--threads 1", *flags.split()[2:])
        before, now = run(old(command)), run(command)
        ratios.append(now.cpu / before.cpu)
        rows.append([f"`{model.stem}`", f"{before.cpu:.1f} s", f"{now.cpu:.1f} s", f"{ratios[-1]:.2f}"])
    rows.append(["geometric mean", "", "", f"{math.prod(ratios) ** (1 / len(ratios)):.2f}"])
    table(["mission", "the release", "now", "ratio"], rows)


def team(size: int) -> str:
    """Pioneers that drive 4 m side by side. Each has all the others as its obstacles."""
    names = [f"r{index}" for index in range(size)]
    lines = []
    for index, name in enumerate(names):
        others = ", ".join(f"{other}.robot" for other in names if other != name)
        lines += [f'use "{file}.pars" as {name}' for file in ("pioneer3at", "behaviors")]
        lines += [f"set {name}.start = (0, {2 * index})", f"set {name}.obstacles = union({others})"]
    apart = " and ".join(f"DC({name}.robot, {name}.obstacles)" for name in names)
    lines.append("process Env = " + " | ".join(f"{name}.Env" for name in names))
    lines.append("process Mission = " + " & ".join(f"{name}.GoTo<(4, {2 * index})>" for index, name in enumerate(names)))
    return "\n".join([*lines, f"criterion ok: ({apart}) until [0, 20 s] done"])


def teams() -> None:
    """The default job on two threads. The release refuses 30 robots, and is slow with 20."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for size, is_old in [(10, True), (10, False), (20, False), (50, False)]:
            path = Path(folder, "team.pars")
            path.write_text(team(size))
            command = verify(path, "--threads 2")
            one = run(old(command) if is_old else command)
            rows.append([str(size), "the release" if is_old else "now", f"{one.cpu:.1f} s", f"{one.mebibytes:.0f}"])
    table(["Pioneers", "program", "CPU time", "peak MiB"], rows)


if __name__ == "__main__":
    for benchmark in (missions, defaults, teams):
        if benchmark.__name__ in sys.argv[2:] or not sys.argv[2:]:
            benchmark()
