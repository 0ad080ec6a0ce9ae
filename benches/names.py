"""Times `vipars monitor` on logs with one of many names in each line, and beside another build on plain JSON Lines.

    cargo build --release
    python benches/names.py target/release/vipars [OTHER_VIPARS]

All times are CPU times of the whole process.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

REPEATS = 3
LINES = 1_000_000

SPECS: dict[str, tuple[str, Callable[[int], str]]] = {
    "one of the names": ("it.monitor", lambda count: "formula f: always x[0] < 5"),
    "a forall": ("it.monitor", lambda count: f"formula f: forall i in range({count}): always x[i] < 5"),
    "a bounded forall": ("it.monitor", lambda count: f"formula f: always [0, 1e6] forall i in range({count}): x[i] < 5"),
    "responses": (
        "it.monitor",
        lambda count: f"formula f: forall i in range({count}): always (x[i] -> eventually [0, 50] not x[i])",
    ),
    "a formula each": ("it.monitor", lambda count: "\n".join(f"formula f{i}: always x[{i}] < 5" for i in range(count))),
    "a chronicle": ("it.crs", lambda count: "attribute x[?o] { ?value in {0, 1} }\nchronicle c[?o] { event(x[?o]:(0, 1), t) }"),
}


def seconds(*command: object) -> float:
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 3), command
    return usage.ru_utime + usage.ru_stime


def names(vipars: str, folder: Path) -> None:
    print(f"{'ns a line':20}{'1,000 names':>14}{'10,000 names':>14}{'ratio':>7}")
    for count in (1000, 10_000):
        lines = (f'{{"time": {line}, "x[{line % count}]": 0}}\n' for line in range(LINES))
        (folder / f"{count}.jsonl").write_text("".join(lines))
    for name, (file, spec) in SPECS.items():
        times = []
        for count in (1000, 10_000):
            (folder / file).write_text(spec(count))
            command = (vipars, "monitor", "--spec", folder / file, folder / f"{count}.jsonl")
            times.append(min(seconds(*command) for _ in range(REPEATS)) / LINES * 1e9)
        print(f"{name:20}{times[0]:14.0f}{times[1]:14.0f}{times[1] / times[0]:7.2f}", flush=True)


def beside(vipars: str, other: str, folder: Path) -> None:
    log, count = folder / "plain.jsonl", 2 * LINES
    truths = ("false", "true")
    log.write_text(
        "".join(f'{{"time": {t}, "p": {truths[t % 7 == 0]}, "s": {truths[t % 7 == 5]}, "x": {t % 99}.5}}\n' for t in range(count))
    )
    print(f"\n{'ns a line':44}{'this':>7}{'other':>7}{'ratio':>7}")
    for formula in ("always (p -> eventually [3, 10] s)", "always x < 100"):
        rounds = [[seconds(each, "monitor", "--formula", formula, log) for each in (vipars, other)] for _ in range(3 * REPEATS)]
        own, peer = (min(times) / count * 1e9 for times in zip(*rounds, strict=True))
        print(f"{formula:44}{own:7.0f}{peer:7.0f}{own / peer:7.2f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        names(sys.argv[1], Path(scratch))
        if len(sys.argv) > 2:
            beside(sys.argv[1], sys.argv[2], Path(scratch))
