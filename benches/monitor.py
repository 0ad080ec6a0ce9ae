"""Times `vipars monitor` beside Reelay and RTAMT, and shows that neither a window's width nor a log's length costs it.

    pip install reelay rtamt
    cargo build --release
    python benches/monitor.py target/release/vipars

vipars is timed as a whole process that reads a JSON Lines file. The peers get samples that are already in memory, and
the past-time twin of each property, as in the Timescales benchmark (Ulus 2019). All times are CPU times.
"""

import functools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import reelay  # type: ignore[import-untyped,import-not-found,unused-ignore]
import rtamt  # type: ignore[import-untyped,import-not-found,unused-ignore]

REPEATS = 7
SAMPLES = 1_000_000
PEER_SAMPLES = 50_000
RTAMT_SAMPLES = 5_000
Sample = dict[str, bool]
RANDOM = random.Random(1)


def absence(a: int, b: int) -> Iterator[Sample]:
    while True:
        yield from ({"q": step == 0, "p": False} for step in range(b + 1))
        yield from ({"q": False, "p": RANDOM.random() < 0.5} for _ in range(b))


def recurrence(a: int, b: int) -> Iterator[Sample]:
    while True:
        yield from ({"p": step == 0} for step in range(RANDOM.randint(1, b)))


def response(a: int, b: int) -> Iterator[Sample]:
    while True:
        delay = RANDOM.randint(a, b)
        yield from ({"p": step == 0, "s": step == delay} for step in range(delay + 1))


def between(a: int, b: int) -> Iterator[Sample]:
    while True:
        delay = RANDOM.randint(a, b)
        yield from ({"q": step == 0, "p": step <= delay, "r": step == delay} for step in range(delay + 2))


class Property(NamedTuple):
    trace: Callable[[int, int], Iterator[Sample]]
    formula: str
    twin: str
    """In Reelay's syntax, with <p> for an atom."""


PROPERTIES = [
    Property(
        absence,
        "always (q -> always [0, {b}] not p)",
        "historically((once[0:{b}] <q>) -> ((not <p>) since <q>))",
    ),
    Property(recurrence, "always eventually [0, {b}] p", "historically(once[0:{b}] <p>)"),
    Property(
        response,
        "always (p -> eventually [{a}, {b}] s)",
        "historically((<s> -> (once[{a}:{b}] <p>)) and (not ((not <s>) since[{b}:{twice}] (<p> and (not <s>)))))",
    ),
    Property(
        between,
        "always ((q and not r and eventually r) -> p until [{a}, {b}] r)",
        "historically((<r> and (not <q>) and (once <q>)) -> (<p> since[{a}:{b}] <q>))",
    ),
]


@functools.cache
def members(sample: tuple[tuple[str, bool], ...]) -> str:
    return json.dumps(dict(sample))[1:]


def write(path: Path, trace: Iterator[Sample], count: int) -> None:
    with path.open("w") as file:
        for step, sample in enumerate(islice(trace, count)):
            file.write(f'{{"time": {step}, {members(tuple(sample.items()))}\n')


def run(vipars: str, formula: str, log: Path) -> float:
    """Seconds for a log on which the formula is never violated."""
    process = subprocess.Popen([vipars, "monitor", "--formula", formula, log], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 3, formula
    return usage.ru_utime + usage.ru_stime


def peak_memory(vipars: str, formula: str, log: Path) -> float:
    """Megabytes, read while the process still waits for the end of its input."""
    command = [vipars, "monitor", "--formula", formula, "-"]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process,
        log.open("rb") as file,
    ):
        assert process.stdin
        process.stdin.writelines(file)
        status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def spelled(twin: str, opening: str, closing: str) -> str:
    for atom in "pqrs":
        twin = twin.replace(f"<{atom}>", opening + atom + closing)
    return twin


def time_reelay(twin: str, samples: list[Sample]) -> float:
    monitor = reelay.discrete_timed_monitor(pattern=spelled(twin, "{", "}"), semantics="boolean", condense=False)
    start = time.process_time()
    for sample in samples:
        result = monitor.update(sample)
    assert result["value"], twin
    return (time.process_time() - start) / len(samples)


def time_rtamt(twin: str, samples: list[Sample]) -> float:
    monitor = rtamt.StlDiscreteTimeSpecification()
    # To RTAMT, a bare `s` is a unit.
    for atom in samples[0]:
        monitor.declare_var(f"v{atom}", "float")
    monitor.spec = spelled(twin, "(v", " > 0.5)")
    monitor.parse()
    inputs = [[(f"v{atom}", float(value)) for atom, value in sample.items()] for sample in samples]
    start, done = time.process_time(), 0
    # Its `since` takes time that is quadratic in the bound.
    while done < len(inputs) and time.process_time() - start < 0.5:
        monitor.update(done, inputs[done])
        done += 1
    return (time.process_time() - start) / done


def main(vipars: str, log: Path) -> None:
    print(f"{'ns a sample':12}{'bound':>7}{'vipars':>8}{'Reelay':>8}{'ratio':>7}{'RTAMT':>12}")
    for trace, formula, twin in PROPERTIES:
        for b in (10, 100, 1000, 10_000):
            bounds = {"a": 3 * b // 10, "b": b, "twice": 2 * b}
            write(log, trace(bounds["a"], b), SAMPLES)
            with log.open() as file:
                samples = [json.loads(line) for line in islice(file, PEER_SAMPLES)]
            for sample in samples:
                del sample["time"]
            # They take turns, so that other work on the machine disturbs them alike.
            rounds = [
                (run(vipars, formula.format(**bounds), log) / SAMPLES, time_reelay(twin.format(**bounds), samples))
                for _ in range(REPEATS)
            ]
            own, peer = map(min, zip(*rounds, strict=True))
            row = f"{trace.__name__:12}{b:7}{own * 1e9:8.0f}{peer * 1e9:8.0f}{peer / own:7.1f}"
            if b <= 1000:
                row += f"{time_rtamt(twin.format(**bounds), samples[:RTAMT_SAMPLES]) * 1e9:12.0f}"
            print(row, flush=True)
    for count in (SAMPLES // 10, SAMPLES):
        write(log, between(3, 10), count)
        memory = peak_memory(vipars, PROPERTIES[3].formula.format(a=3, b=10), log)
        print(f"peak memory with {count} samples: {memory:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder) / "log.jsonl")
