"""Times a simulated second under Nav2, against one of `../shared/missions/warehouse.pars` in the release `dda38e7`.

python3 benches/nav2_speed.py OLD_VIPARS

The jobs run on the same map as the peer, with the default tree and the default robot, which slips and has AMCL. The times are
of whole processes on one thread, so they include reading the map and making the first plans.
"""

import sys
import tempfile
from pathlib import Path

from harness import SHARED, run, table, verify

# With few runs, reading the map and making its tables would outweigh the driving.
RUNS = 8192
SAMPLING = f"--engine sample --threads 1 --runs {RUNS}"
TRIP = f"--map {SHARED}/maps/nav2/warehouse.yaml --start 0,3,-135deg --goal -5.5,-12 --goal 10,-12"
# The peer has criteria that are open until its deadline, so every run lasts that long.
PEER_SECONDS = 300

STATIC = ""
# The peer's pallet and people.
UNCERTAIN = """use "object.pars" as pallet
set pallet.place = (-5.4, -7.5)
set pallet.presence = 0.3
set pallet.radius = 0.7
set pallet.scatter = 0.5
use "walker.pars" as first
use "walker.pars" as second
use "walker.pars" as third
set first.route = [(-12, -1), (12, 2)]
set second.route = [(-5, -20), (-5, 6)]
set third.route = [(9, 3), (9.5, -20)]
set unmapped = union(pallet.body, first.body, second.body, third.body)
"""
JOBS = [
    ("Pure Pursuit", "rpp", "static", STATIC),
    ("Pure Pursuit", "rpp", "uncertain", UNCERTAIN),
    ("DWB", "dwb", "static", STATIC),
    ("MPPI", "mppi", "static", STATIC),
]


def main() -> None:
    peer = run([sys.argv[1], "verify", SHARED / "missions/warehouse.pars", "--json", *SAMPLING.split()])
    peer_cost = peer.cpu / (RUNS * PEER_SECONDS)
    rows = [["`warehouse.pars` in `dda38e7`", "uncertain", f"{peer_cost * 1e6:.1f}", "1", f"{peer.mebibytes:.0f}"]]
    with tempfile.TemporaryDirectory() as folder:
        for name, controller, kind, text in JOBS:
            world = Path(folder) / "world.pars"
            world.write_text(text)
            job = run(verify(SHARED / f"nav2/loop/{controller}.yaml", f"{SAMPLING} {TRIP}", "--env", str(world)))
            # A run ends with its tree. Runs that reach the horizon last longer, so this errs against vipars.
            seconds = next(measure["mean"] for measure in job.result["measures"] if measure["name"] == "duration")
            cost = job.cpu / (RUNS * seconds)
            rows.append([name, kind, f"{cost * 1e6:.1f}", f"{cost / peer_cost:.1f}", f"{job.mebibytes:.0f}"])
    table(["job", "world", "µs for a simulated second", "against the first", "peak MiB"], rows)


if __name__ == "__main__":
    main()
