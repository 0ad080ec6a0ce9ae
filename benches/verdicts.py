"""Times how soon a verdict comes, beside the release `dda38e7`, whose binary is the first argument.

    python3 benches/verdicts.py OLD_VIPARS [decide | seeds | check | windows | sweep]...
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness import SHARED, VIPARS, Run, run, table, verify

Command = Sequence[str | Path]
OLD = sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)
COINS = "process SYS = Ran<uniform(0, 1)><a>; Ran<uniform(0, 1)><b>; Set<p, (a < 0.1)>; Set<q, (b < {})>; Delay<tick>; SYS\n"
# A name; how often `q` holds; a formula with long windows; and the one to which it is compared.
WINDOWS = [
    ("a late window", 0.2, "always [0, 60 s] (p -> eventually [10 s, 13 s] q)", "always [0, 70 s] (p -> eventually [0, 3 s] q)"),
    (
        "two nested windows",
        0.96,
        "always [0, 60 s] (p -> eventually [0, 10 s] always [0, 10 s] (q or p or time > 5))",
        "always [0, 70 s] (p -> eventually [0, 10 s] (q or p or time > 5))",
    ),
    (
        "two nested windows, to the horizon",
        0.2,
        "always (p -> eventually [0, 10 s] (q and eventually [0, 10 s] p) or time > 60)\nset horizon = 80 s",
        "always (p -> eventually [0, 10 s] q or time > 60)\nset horizon = 80 s",
    ),
]


def old(command: Command) -> Command:
    return [OLD, *command[1:]]


def least(*commands: Command) -> list[Run]:
    """The quickest of three runs of each command, which take turns."""
    rounds = [[run(command) for command in commands] for _ in range(3)]
    return [min(runs, key=lambda one: one.cpu) for runs in zip(*rounds, strict=True)]


def decide(_: Path) -> None:
    """The release's default job is the one that takes over a minute here, so it runs only once."""
    default = verify(SHARED / "missions/warehouse.pars", "")
    before, (after,) = run(old(default)), least([*default, "--decide"])
    jobs = [("the release's default", before), ("`--decide`", after)]
    rows = [
        [name, one.result["verdict"], f"{one.result['runs']:,}", f"{one.cpu:.2f}", f"{before.cpu / one.cpu:.0f}"]
        for name, one in jobs
    ]
    table(["`warehouse`", "verdict", "runs", "CPU seconds", "times as fast"], rows)


def seeds(folder: Path) -> None:
    """With the truth at the threshold, every verdict comes from an interval that misses it. 50 are allowed."""
    model = folder / "tie.pars"
    model.write_text("random u ~ uniform(0, 1)\nprocess SYS = Stop\ncriterion c >= 0.9: u < 0.9")
    flags = "--decide --engine sample --threads 1 --max-runs 200000 --seed"
    verdicts = [run(verify(model, flags, str(seed))).result["verdict"] for seed in range(1000)]
    words = ["met", "not met", "undecided"]
    table(["`--decide` at the threshold", *words], [["1,000 seeds", *(str(verdicts.count(word)) for word in words)]])


def check(_: Path) -> None:
    """What `auto` adds to the sampler, as a share of the sampler's time. That includes its try at an exact result."""
    rows = []
    for case in ["corridor", "first_mission", "doorway", "search", "overwatch"]:
        auto, sample = (verify(SHARED / f"cases/{case}.pars", f"--threads 1 --engine {engine}") for engine in ["auto", "sample"])
        times = [one.cpu for one in least(old(auto), old(sample), auto, sample)]
        shares = [f"{times[first] / times[first + 1] - 1:.2f}" for first in (0, 2)]
        rows.append([f"`{case}`", *shares, f"{times[2] / times[0]:.2f}"])
    table(["case", "added by the release", "added now", "`auto` now / the release's"], rows)


def windows(folder: Path) -> None:
    """The release gets 200 runs, and its time is scaled."""
    rows, flags = [], "--engine sample --threads 1 --runs"
    for name, chance, *formulas in WINDOWS:
        long, short = folder / "long.pars", folder / "short.pars"
        for path, formula in zip((long, short), formulas, strict=True):
            path.write_text(f"{COINS.format(chance)}criterion c: {formula}")
        now, plain = least(verify(long, flags, "50000"), verify(short, flags, "50000"))
        before = 250 * run(old(verify(long, flags, "200"))).cpu
        rows.append([name, f"{now.cpu:.2f}", f"{now.cpu / plain.cpu:.1f}", f"{before / now.cpu:.0f}"])
    table(["50,000 runs of", "CPU seconds", "ratio to one window from 0", "the release / now"], rows)


def sweep(folder: Path) -> None:
    """Wall time, since saving waits for the disk."""
    model = folder / "coin.pars"
    model.write_text("param p = 0.5\nprocess SYS = Ran<bernoulli(p)><c>; Cond<c>\ncriterion ok: eventually [0, 1 s] done")
    plain: Command = [VIPARS, "sweep", model, "--vary", "p=0..1:0.002", "--json", "--threads", "1"]
    saved: Command = [*plain, "-o", folder / "grid.csv", "--overwrite"]
    times = [one.wall for one in least(old(plain), old(saved), plain, saved)]
    row = ["501 quick points", f"{times[1] / times[0]:.2f}", f"{times[3] / times[2]:.2f}", f"{times[3] / times[1]:.2f}"]
    table(["`sweep`", "with `-o` / without, in the release", "now", "with `-o`, now / the release's"], [row])
    for delay in range(20):
        subprocess.run(["timeout", "-s", "KILL", str(0.05 + delay / 200), *saved], capture_output=True)
        json.loads((folder / "grid.csv.json").read_text())
    print(f"20 sweeps that were killed left {len(list(folder.glob('.tmp*')))} temporary files.\n")


if __name__ == "__main__":
    for benchmark in (decide, seeds, check, windows, sweep):
        if benchmark.__name__ in sys.argv[2:] or not sys.argv[2:]:
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
