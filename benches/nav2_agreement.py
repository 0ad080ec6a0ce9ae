"""Holds the model of Nav2 against the recorded runs of Nav2's own controllers, through the command.

python3 benches/nav2_agreement.py [open] [obstacles] [rates] [rpp] [dwb] [mppi] [--set NAME=VALUE ...]

Without names it does all. Each scenario runs on `loopback.pars` under the tree without recoveries, as it was recorded.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness import MODELS, SHARED, run, table, verify

Scenario = dict[str, Any]

LOOP = SHARED / "nav2" / "loop"
MAPS = {name: SHARED / "maps" / "nav2" / f"{name}.yaml" for name in ("depot", "warehouse", "tb3_sandbox")}
MAPS["willow"] = SHARED / "maps" / "willow" / "willow-2010-02-18-0.10.yaml"
# By how much time and distance may be off.
TOLERANCES = {"rpp": 0.05, "dwb": 0.15, "mppi": 0.15}
# MPPI is random, so each of its recorded draws is played about this often.
MPPI_REPEATS = 4

FAR_AWAY = {"x": 1e6, "y": 0, "r": 0.1}
WORLD = """
random draw ~ choice([1 for scenario in scenarios])
param scenario = scenarios[draw]
set start = (scenario.start.x, scenario.start.y)
set start_heading = scenario.start.z
set nav_goals = [scenario.goal]
fn moved(disc) = unit(disc.way) * clamp(disc.speed * (time - disc.departure), 0, norm(disc.way))
set unmapped = union(empty, [circle(disc.at + moved(disc), disc.radius) for disc in scenario.discs])
criterion success: {success}
criterion same: ({success}) and scenario.success or not ({success}) and not scenario.success
""".format(success="(not contact and not failed) until (done and not contact)")


def scenarios(name: str, controller: str) -> list[Scenario]:
    lines = (LOOP / f"{name}.jsonl").read_text().splitlines()
    return [scenario for scenario in map(json.loads, lines) if scenario["controller"] == controller]


def written(scenario: Scenario, disc_count: int) -> str:
    """A scenario as a PARS record, with its discs filled up to a count."""
    discs = ", ".join(
        f"{{at: ({disc['x']}, {disc['y']}), radius: {disc['r']}, way: ({disc.get('dx', 0)}, {disc.get('dy', 0)}), "
        f"speed: {disc.get('speed', 0)}, departure: {disc.get('t0', 0)}}}"
        for disc in (scenario["discs"] + [FAR_AWAY] * disc_count)[:disc_count]
    )
    start, goal, success = tuple(scenario["start"]), tuple(scenario["goal"]), str(scenario["success"]).lower()
    return f"{{start: {start}, goal: {goal}, discs: [{discs}], success: {success}}}"


def play(group: Sequence[Scenario], flags: Sequence[str]) -> dict[str, float]:
    """The probabilities and the means of the measures, over scenarios that share a map and a time limit."""
    first, disc_count = group[0], max(len(scenario["discs"]) for scenario in group)
    listed = ",\n".join(written(scenario, disc_count) for scenario in group)
    # The exact filter plays each scenario once.
    how = "--engine sample --runs 1" if len(group) == 1 else "--engine filter"
    if first["controller"] == "mppi" and len(group) > 1:
        how = f"--engine sample --runs {MPPI_REPEATS * len(group)}"
    with tempfile.TemporaryDirectory() as folder:
        world = Path(folder) / "world.pars"
        world.write_text(f"param scenarios = [{listed}]\nset horizon = {first['time_limit']} s{WORLD}")
        files = [str(LOOP / f"{first['controller']}.yaml"), "--map", str(MAPS[first["map"]]), "--env", str(world)]
        result = run(verify(MODELS / "no_recoveries.xml", f"{how} --threads 1 --env loopback.pars", *files, *flags)).result
    found = {criterion["name"]: criterion["probability"] for criterion in result["criteria"]}
    return found | {measure["name"]: measure["mean"] for measure in result["measures"]}


def open_runs(controller: str, flags: Sequence[str]) -> list[str]:
    misses, runs = [], scenarios("open", controller)
    for scenario in runs:
        found = play([scenario], flags)
        if not found["success"]:
            misses.append(f"{scenario['id']} fails")
            continue
        time, distance = found["duration"] / scenario["seconds"] - 1, found["distance"] / scenario["length"] - 1
        if max(abs(time), abs(distance)) > TOLERANCES[controller]:
            misses.append(f"{scenario['id']} {time:+.0%} time, {distance:+.0%} distance")
    return [f"{len(runs) - len(misses)} of {len(runs)}", "; ".join(misses)]


def obstacle_runs(controller: str, flags: Sequence[str]) -> list[str]:
    runs = scenarios("obstacles", controller)
    wrong = [scenario for scenario in runs if not play([scenario], flags)["same"]]
    misses = [f"{scenario['id']} {'fails' if scenario['success'] else 'succeeds'}" for scenario in wrong]
    return [f"{len(runs) - len(wrong)} of {len(runs)}", "; ".join(misses)]


def rates(controller: str, flags: Sequence[str]) -> list[str]:
    runs, same, remarks = scenarios("rates", controller), 0.0, []
    for family in sorted({scenario["family"] for scenario in runs}):
        group = [scenario for scenario in runs if scenario["family"] == family]
        found, real = play(group, flags), sum(scenario["success"] for scenario in group) / len(group)
        same += found["same"] * len(group)
        remarks.append(f"{family} {found['same']:.0%} (rate {found['success']:.2f}, Nav2 {real:.2f})")
    return [f"{same / len(runs):.1%} of {len(runs)}", "; ".join(remarks)]


SETS: dict[str, Callable[[str, Sequence[str]], list[str]]] = {
    "open": open_runs,
    "obstacles": obstacle_runs,
    "rates": rates,
}


def main() -> None:
    words = sys.argv[1:]
    flags = [word for word in words if word not in SETS and word not in TOLERANCES]
    for name in [name for name in SETS if name in words] or SETS:
        controllers = [controller for controller in TOLERANCES if controller in words] or TOLERANCES
        table([name, "agree", "misses"], [[controller, *SETS[name](controller, flags)] for controller in controllers])


if __name__ == "__main__":
    main()
