"""Times the engines: beside the hand-written C++ of ../shared/baseline, beside each other, and as jobs grow.

    python3 benches/speed.py [baseline | engines | team | growth | missions]...
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import MODELS, ROOT, SHARED, best, run, table, verify

CASES = ["first_mission", "doorway", "search", "overwatch"]
RUNS = 200_000


def baseline() -> None:
    """The cases as they stand, with all their criteria; the baseline works out one."""
    rows, ratios = [], []
    with tempfile.TemporaryDirectory() as folder:
        peer = Path(folder, "sample")
        subprocess.run(["g++", "-std=c++17", "-O3", "-march=native", "-o", peer, SHARED / "baseline/sample.cpp"], check=True)
        for case in CASES:
            model, flags = SHARED / f"cases/{case}.pars", f"--engine sample --runs {RUNS} --threads"
            theirs, one, two = best([peer, case, str(RUNS)], verify(model, flags, "1"), verify(model, flags, "2"))
            ratios.append(theirs.cpu / one.cpu)
            speeds = [f"{RUNS / seconds:,.0f}" for seconds in (theirs.cpu, one.cpu)]
            rows.append([f"`{case}`", *speeds, f"{ratios[-1]:.1f}", f"{one.wall / two.wall:.2f}"])
    rows.append(["geometric mean", "", "", f"{math.prod(ratios) ** (1 / len(ratios)):.1f}", ""])
    table(["case", "C++, runs/s", "vipars, runs/s", "ratio", "gain from a second thread"], rows)


def engines() -> None:
    """CPU seconds for each engine to reach a half-width of 0.002, and for the filter at its default."""
    rows, gains = [], []
    files = dict.fromkeys(row["file"] for row in json.loads((SHARED / "cases/expected.json").read_text()))
    for file in files:
        flags = ["sample --precision 0.002", "filter --precision 0.002", "filter", "auto"]
        runs = [run(verify(SHARED / "cases" / file, f"--threads 1 --engine {flag}")) for flag in flags]
        exact = "yes" if runs[1].result["criteria"][0]["exact"] else "no"
        gain = runs[0].cpu / runs[1].cpu
        gains += [gain] if exact == "no" else []
        rows.append([f"`{Path(file).stem}`", exact, *(f"{one.cpu:.2f}" for one in runs), f"{gain:.1f}"])
    rows.append(["geometric mean of those that are not exact", *[""] * 5, f"{math.prod(gains) ** (1 / len(gains)):.1f}"])
    head = ["`sample` ±0.002", "`filter` ±0.002", "`filter` ±0.005", "`auto` ±0.005", "`sample` / `filter` at ±0.002"]
    table(["case", "exact", *head], rows)
    rare = run(verify(SHARED / "cases/corridor.pars", "--engine filter --relative-precision 0.2"))
    print(f"`wide_hit` (1.599e-7): {rare.result['criteria'][2]['probability']:.3e} in {rare.wall:.1f} s on all cores\n")


def team() -> None:
    """Eight robots that share no port, each with ten states, beside one."""
    flags = "--engine sample --threads 1 --runs"
    jobs = [("one_walker", "50000"), ("eight_walkers", "50000"), ("eight_walkers", "1")]
    one, eight, start = best(*(verify(MODELS / f"{name}.pars", flags, runs) for name, runs in jobs))
    row = [f"{one.cpu:.2f} s", f"{eight.cpu:.2f} s", f"{eight.cpu / one.cpu:.1f}", f"{start.cpu:.2f} s"]
    table(["one robot", "eight robots", "ratio", "eight robots, one run"], [row])


def growth() -> None:
    rows = []
    for engine in ("sample", "filter"):
        for seconds in (200, 2000):
            question = ["--set", f"horizon = {seconds} s", "--criterion", "always abs(offset) < 0.4"]
            one = run(verify(SHARED / "cases/corridor.pars", f"--threads 1 --engine {engine} --runs 8192", *question))
            rows.append([f"`corridor` for {seconds:,} s, `{engine}`", f"{one.cpu:.2f}", f"{one.mebibytes:.0f}"])
    route = ["--set", "route = [(k / 4, mod(k, 2) / 8) for k in range(1000)]", "--set", "deadline = 700 s", "--set", "door = 8"]
    one = run(verify(SHARED / "cases/doorway.pars", "--threads 1 --runs 8192", *route))
    rows.append(["`doorway` with 1,000 waypoints, 700 s", f"{one.cpu:.2f}", f"{one.mebibytes:.0f}"])
    warehouse = ["--set", f'obstacles = map("{SHARED}/maps/nav2/warehouse.yaml")']
    one = run(verify(MODELS / "warehouse.pars", "--threads 1 --runs 8192 --env pioneer3at.pars", *warehouse))
    rows.append(["the Pioneer wanders in `warehouse`, 60 s", f"{one.cpu:.2f}", f"{one.mebibytes:.0f}"])
    table(["8,192 runs of", "CPU seconds", "peak MiB"], rows)


def missions() -> None:
    """Each example, by the command in its first lines."""
    rows = []
    for path in sorted((ROOT / "missions").glob("*.pars")):
        command = next(line for line in path.read_text().splitlines() if "vipars verify" in line)
        one = run(verify(path, " ".join(command.split(".pars", 1)[1].split())))
        rows.append([f"`{path.stem}`", f"{one.wall:.1f}", f"{one.cpu:.1f}"])
    table(["mission", "seconds on all cores", "CPU seconds"], rows)


if __name__ == "__main__":
    for benchmark in (baseline, engines, team, growth, missions):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
