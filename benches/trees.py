"""Times behaviour trees: how the cost grows from 50 nodes to 500, and Nav2's default tree.

python3 benches/trees.py
"""

import tempfile
from pathlib import Path

from harness import SHARED, best, table, verify

# Eleven nodes, with retries, a reactive guard and a parallel.
UNIT = """<Fallback>
  <RetryUntilSuccessful num_attempts="2"><A/></RetryUntilSuccessful><Sequence><B/><A/></Sequence>
</Fallback>
<ReactiveSequence><C/><Parallel success_count="1" failure_count="2"><A/><B/></Parallel></ReactiveSequence>"""
LEAVES = """process A = Ran<choice([1, 1])><k>; Delay<0.2 s + k * 0.3 s>; Ran<bernoulli(0.95)><ok>; Cond<ok>
process B = Delay<0.3 s>; Ran<bernoulli(0.9)><ok>; Cond<ok>
fn C() = true"""

NAV2 = SHARED / "nav2/trees/nav2/jazzy/navigate_to_pose_w_replanning_and_recovery.xml"
NAV2_LEAVES = """use "stand_ins.pars"
process ControllerSelector = Stop
process PlannerSelector = Stop
process FollowPath = Ran<choice([1, 1, 1])><k>; Delay<3 s + k * 2 s>; Ran<bernoulli(0.6)><ok>; Cond<ok>
process ClearEntireCostmap = Ran<bernoulli(0.99)><ok>; Cond<ok>
process Spin = Takes<2 s, 3 s, 0.9>
process Wait<wait_duration> = Delay<wait_duration>
process BackUp = Takes<2 s, 3 s, 0.8>
fn GoalUpdated() = false
fn WouldAPlannerRecoveryHelp() = true
fn WouldAControllerRecoveryHelp() = true
process ComputePathToPose = """
# A planner whose time varies shifts the replanning against the driving, and each shift is a state of its own.
PLANNERS = {"at once": "Takes<0 s, 0 s, 0.95>", "in 0.2 to 0.4 s": "Takes<0.2 s, 0.4 s, 0.95>"}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:

        def written(file: str, text: str) -> Path:
            (Path(name) / file).write_text(text)
            return Path(name) / file

        cases = {}
        for units in (5, 50):
            nodes = f"<Sequence>{UNIT * units}</Sequence>"
            tree = written(f"{units}.xml", f'<root BTCPP_format="4"><BehaviorTree>{nodes}</BehaviorTree></root>')
            cases[f"{11 * units + 1} nodes"] = (tree, written("leaves.pars", LEAVES))
        for number, (how, planner) in enumerate(PLANNERS.items()):
            cases[f"Nav2's default, planning {how}"] = (NAV2, written(f"{number}.pars", NAV2_LEAVES + planner))
        runs = best(*(verify(tree, "--threads 1", "--nodes", str(leaves)) for tree, leaves in cases.values()))
    rows = [
        [case, str(run.result["criteria"][0]["exact"]), f"{run.cpu:.2f} s", f"{run.cpu / runs[0].cpu:.1f}"]
        for case, run in zip(cases, runs, strict=True)
    ]
    table(["tree", "exact", "CPU time", "against the first"], rows)


if __name__ == "__main__":
    main()
