import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

import vipars


def printed(*arguments):
    return json.loads(subprocess.run([sys.executable, "-m", "vipars", *arguments, "--json"], capture_output=True).stdout)


def test_a_difference_matches_its_closed_form_and_the_command(walk):
    result = vipars.diff(walk, settings={"p": 0.8}, new_settings={"p": 0.75}, require={"far": 0.4}, seed=2)
    far = result["far"]
    assert far.lower < 0.75**3 - 0.8**3 < far.upper and (result.verdict, far.worse) == ("not met", "lower")
    assert result.measures[0].lower < -0.15 < result.measures[0].upper
    assert vipars.simulate(walk, settings={"p": 0.75}, seed=2, run=far.turned_bad[0])["last"][-1] <= 2.5
    assert result.json == printed("diff", walk, "--set", "p=0.8", "--new-set", "p=0.75", "--require", "far>=0.4", "--seed", "2")
    assert vipars.diff(walk, walk)["far"].change == 0
    with pytest.raises(TypeError, match="seeds"):
        vipars.diff(walk, walk, seeds=1)


def test_the_worst_setting_is_the_least_p(walk):
    far = vipars.worst(walk, {"p": "0.6..1"}, require={"far": 0.3}, precision=0.02)["far"]
    assert (far.verdict, far.worst.settings) == ("not met", {"p": 0.6})
    assert far.worst.probability == pytest.approx(0.6**3, abs=0.04) and "--set 'p=0.6'" in far.worst.commands.verify
    assert far.share_met.lower < (1 - 0.3 ** (1 / 3)) / 0.4 < far.share_met.upper


@pytest.mark.parametrize("search", [vipars.worst, vipars.tune])
def test_a_pair_is_not_taken_for_two_values(walk, search):
    with pytest.raises(ValueError, match=r'"0.6..1" for the range, or \[0.6, 1\]'):
        search(walk, {"p": (0.6, 1)})


def test_a_tolerance_ends_where_the_verdict_turns(walk):
    (found,) = vipars.verify(walk, settings={"p": 0.9}, require={"far": 0.5}, tolerance="p").tolerance
    assert found.turns_below < 0.5 ** (1 / 3) < found.lower < 0.81
    assert (found.upper, found.approximate, found.warnings) == (1, False, ())
    assert (found.upper_limit, vipars.verify(walk, runs=100).tolerance) == ("refused", ())


def test_a_rare_event_is_labelled(walk):
    rare = vipars.verify(walk, criteria={"off": "eventually [4 s, 4 s] last > 3.6"}, relative_precision=0.3)["off"]
    truth = math.erfc(6 / math.sqrt(2)) / 2 / 8
    assert rare.approximate and rare.rare.upper > 1e-5 and truth / 2 < rare.probability < 2 * truth


def test_tuning_finds_the_least_p_that_meets_the_threshold(walk):
    result = vipars.tune(walk, {"p": "0.5..1:0.1"}, require={"far": 0.4}, minimize="p")
    assert (result.found, result.settings, result.verification.verdict) == (True, {"p": 0.8}, "met")
    assert "passed" in {trial.outcome for trial in result.trials}


def test_a_calibrated_robot_is_that_of_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    logs = []
    for number, turn in enumerate([0.0, 0.3, -0.3, 0.6, -0.6, 0.15]):
        rows, x, y, heading = ["time,x,y,heading,speed,turn"], 0.0, 0.0, 0.0
        for step in range(200):
            rows.append(f"{step / 10},{x:.4f},{y:.4f},{heading:.4f},0.3,{turn}")
            # The robot drives a tenth faster than it is told, on the arc that it is told.
            x, y = x + 0.033 * math.cos(heading + turn * 0.055), y + 0.033 * math.sin(heading + turn * 0.055)
            heading += turn * 0.11
        logs.append(f"run{number}.csv")
        Path(logs[-1]).write_text("\n".join(rows))
    result = vipars.calibrate(logs, track=0.4)
    assert result.json == printed("calibrate", *logs, "--track", "0.4", "-o", "robot.pars")
    assert result.text == Path("robot.pars").read_text()
    assert result["left_size"].value == pytest.approx(1.1, abs=0.01)
