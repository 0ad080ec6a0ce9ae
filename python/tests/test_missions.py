import json
import math
import pickle
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import vipars

ENDLESS = {"env": "pioneer3at.pars", "engine": "sample", "runs": 1e9}


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "vipars", *arguments], capture_output=True, text=True)


def test_a_probability_and_a_measure_match_their_closed_forms(walk):
    result = vipars.verify(walk, settings={"p": 0.8}, require={"far": 0.4}, runs=40_000, seed=3)
    far, reach = result["far"], result.measures[0]
    assert far.probability == pytest.approx(0.8**3, abs=4 * math.sqrt(0.25 / 40_000))
    assert (far.verdict, result.verdict, far.exact, far.filter.agrees) == ("met", "met", False, True)
    assert reach.summary.mean == pytest.approx(2.4, abs=4 * math.sqrt(0.49 / 40_000))
    assert far.failures[0].harm == "missed" and far.failures[0].time.median == 4


def test_results_are_those_of_the_command(walk):
    printed = command("verify", walk, "--runs", "3000", "--seed", "5", "--criterion", "a >= 0.9: always [0, 1 s] done", "--json")
    result = vipars.verify(Path(walk), runs=3000, seed=5, criteria="a >= 0.9: always [0, 1 s] done")
    assert (printed.returncode, json.loads(printed.stdout)) == (1, result.json)
    assert pickle.loads(pickle.dumps(result)) == result


def test_distributions_are_arrays(walk):
    found = vipars.verify(walk, settings={"sd": 0}, distributions=True, cell=1).distributions
    x, last = (next(band for band in found.signals if band.name == name) for name in ("position.x", "last"))
    at = int(np.searchsorted(found.times, 2.5))
    assert found.exact and x.mean.shape == found.times.shape
    assert x.mean[at] == pytest.approx(1) and np.isnan(last.mean[at])
    assert found.criteria[0].holds[-1] == pytest.approx(1 / 8)
    np.testing.assert_allclose(sorted(found.places[0].at[at].tolist()), [[0, 0, 0.25], [1, 0, 0.5], [2, 0, 0.25]])


def test_a_run_is_columns(walk):
    trace = vipars.simulate(walk, settings={"p": 1, "sd": 0}, events=True)
    np.testing.assert_array_equal(trace["time"], np.arange(41) * 100)
    np.testing.assert_array_equal(trace["position"][[0, 10, 20]], [[0, 0], [1, 0], [2, 0]])
    np.testing.assert_array_equal(trace["last"][[29, 30]], [np.nan, 3])
    assert trace["position.x"][25] == 2 and trace["done"].dtype == bool and trace["done"].argmax() == 30
    assert "Walk" in trace["active"][0] and trace.rows[0]["events"]
    assert all(len(column) == 41 for column in trace.values())


def test_the_run_that_verify_names_is_the_one_that_simulate_plays(walk):
    far = vipars.verify(walk, runs=2000, seed=7)["far"]
    ends = [[vipars.simulate(walk, seed=7, run=run)["last"][-1] for run in runs] for runs in (far.bad_runs, far.good_runs)]
    assert max(ends[0]) < 2.5 < min(ends[1])


def test_values_become_pars(tmp_path):
    model = tmp_path / "values.pars"
    model.write_text("""
        param route = [(0, 0)]  param on = false  param gap = 0  param goal = (0, 0)  param box = {side: 1}
        process SYS = Set<sum, route[1].y + gap + goal.x + box.side + (if on then 100 else 0)>; Delay<tick>
        criterion c: eventually [0, 1 s] done""")
    settings = {
        "route": np.array([[1, 2], [3, 4.5]]),
        "on": np.True_,
        "gap": "50 cm",
        "goal": (np.float32(10), 0),
        "box": {"side": 2},
    }
    assert vipars.simulate(model, settings=settings)["sum"][0] == 117
    with pytest.raises(TypeError, match="no form in PARS"):
        vipars.simulate(model, settings={"gap": None})


def test_an_error_carries_its_diagnostic(tmp_path):
    model = tmp_path / "bad.pars"
    model.write_text("param speed = 1\nprocess SYS = Delay<sped>\ncriterion c: done")
    with pytest.raises(vipars.Error, match="Delay<sped>") as caught:
        vipars.verify(model)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        fault = error.diagnostics[0]
        assert (fault.file, fault.line, fault.column, fault.severity) == (str(model), 2, 21, "error")
        assert "sped" in fault.message and "speed" in fault.hints[0]


def test_bad_options_are_refused(walk):
    with pytest.raises(vipars.Error, match="confidence"):
        vipars.verify(walk, confidence=95)
    with pytest.raises((TypeError, ValueError)):
        vipars.verify(walk, engine="quick")
    with pytest.raises(ValueError, match="give one of"):
        vipars.compare(predicted=0.5)


def test_compare_gives_the_papers_figures():
    row = vipars.compare(predicted=0.85, successes=88, trials=106).criteria[0]
    assert (row.z, row.p_one_sided, row.p_exact) == pytest.approx((-0.571, 0.284, 0.586), abs=5e-4)
    assert row.finding == "not rejected"


def test_compare_reads_outcomes_and_logs(walk):
    Path("trials.csv").write_text("trial,far\n" + "".join(f"{index},yes\n" for index in range(10)))
    result = vipars.compare(walk, settings={"sd": 0}, outcomes="trials.csv")
    assert result.finding == "rejected" and result.criteria[0].p_exact == pytest.approx(8.0**-10)
    traces = [vipars.simulate(walk, run=run) for run in range(20)]
    for run, trace in enumerate(traces):
        Path(f"{run}.jsonl").write_text("\n".join(map(json.dumps, trace.rows)))
    result = vipars.compare(walk, logs=Path().glob("*.jsonl"), runs=2000)
    assert result.criteria[0].successes == sum(trace["last"][-1] > 2.5 for trace in traces)


def test_a_sweep_is_an_array(walk):
    result = vipars.sweep(walk, {"p": "0..1", "sd": [0, -1]}, levels=3)
    assert result.axes == {"p": [0, 0.5, 1], "sd": [0, -1]}
    np.testing.assert_allclose(result.array("far"), [[0, np.nan], [1 / 8, np.nan], [1, np.nan]])
    assert "negative" in result.points[1].error and result.points[2].verification["far"].exact
    assert result.json == json.loads(
        command("sweep", walk, "--vary", "p=0..1", "--vary", "sd=0,-1", "--levels", "3", "--json").stdout
    )


def test_a_translation_runs_as_its_source_does(shared, tmp_path):
    folder = shared / "missionlab/own/waypoints"
    files = {"mission": folder / "waypointsRobot1.cnl", "overlay": folder / "waypoints.ovl"}
    (tmp_path / "mission.pars").write_text(vipars.translate(**files).text)
    translated = vipars.simulate(tmp_path / "mission.pars", env="missionlab.pars")
    assert np.ptp(translated["position.x"]) > 1
    np.testing.assert_array_equal(translated["position"], vipars.simulate(**files, env="missionlab.pars")["position"])


def test_other_threads_run_meanwhile_and_ctrl_c_stops_the_work():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # This thread can only send the signal if `verify` has let go of the GIL.
    threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        vipars.verify("biohazard.pars", **ENDLESS)
    for _ in range(120):
        before = time.process_time()
        time.sleep(0.5)
        if time.process_time() - before < 0.02:
            return
    pytest.fail("the work goes on")


def test_ctrl_c_cuts_the_command_short():
    arguments = ["verify", "biohazard.pars", "--env", "pioneer3at.pars", "--runs", "1e9", "--json"]
    with subprocess.Popen(
        [sys.executable, "-m", "vipars", *arguments],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(2, signal.SIG_DFL),
    ) as process:
        try:
            time.sleep(3)
            process.send_signal(signal.SIGINT)
            assert json.loads(process.communicate(timeout=60)[0])["cut_short"]
        finally:
            process.kill()


def test_a_behaviour_tree_is_verified_with_its_stand_ins(tmp_path):
    trees = '<BehaviorTree ID="One"><A/></BehaviorTree><BehaviorTree ID="Two"><Sequence><A/><A/></Sequence></BehaviorTree>'
    tree, leaves, case = (tmp_path / name for name in ("tree.xml", "leaves.pars", "case.json"))
    tree.write_text(f'<root BTCPP_format="4">{trees}</root>')
    leaves.write_text(vipars.translate(tree, tree="Two", leaves=True).text)
    result = vipars.verify(tree, nodes=leaves, tree="Two", distro="kilted")
    assert result["succeeded"].probability == pytest.approx(0.9**2)

    case.write_text(json.dumps({"leaves": {"A": {"kind": "action", "script": [[1, "FAILURE"]]}}}))
    rows = vipars.simulate(tree, tree="One", script=case).rows
    assert [row["tree"]["status"] for row in rows] == ["RUNNING", "FAILURE"]


def test_a_job_stops_at_its_verdict_or_its_time_limit(walk):
    result = vipars.verify(walk, settings={"p": 0.8}, require={"far": 0.1}, decide=True)
    assert (result.verdict, result.decided_early, result.cut_short) == ("met", True, False) and result.runs < 500
    result = vipars.verify(walk, settings={"p": 0.8}, runs=1e12, confidence=0.9999, time_limit=0.3)
    assert result.cut_short and result["far"].lower < 0.8**3 < result["far"].upper
    grid = vipars.sweep(walk, {"p": [0.5, 0.8]}, time_limit=0)
    assert grid.cut_short and np.isnan(grid.array("far")).all()
    assert vipars.tune(walk, {"p": "0..1"}, require={"far": 0.5}, time_limit=0).cut_short
    assert vipars.worst(walk, {"p": "0.5..1"}, require={"far": 0.1}, time_limit=0).verdict == "undecided"
    assert vipars.diff(walk, settings={"p": 0.8}, new_settings={"p": 0.2}, decide=True).runs < 500
    with pytest.raises(ValueError, match="time limit"):
        vipars.verify(walk, time_limit=-1)
