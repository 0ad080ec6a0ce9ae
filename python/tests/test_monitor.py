from datetime import timedelta
from decimal import Decimal

import numpy as np
import pytest
from conftest import REPOSITORY

import vipars
from vipars import events


def watching(**formulas):
    monitor, seen = vipars.Monitor(), []
    monitor.on_event(seen.append)
    for name, formula in formulas.items():
        monitor.add(name, formula)
    return monitor, seen


def test_events_come_with_the_sample_that_shows_them():
    monitor, seen = watching(high="always [0, 1 s] pose.z > 20 and max(scan) < 9")
    monitor.push(0, {"pose": {"z": np.float32(25)}, "scan": np.arange(3)})
    assert seen == []
    monitor.push(timedelta(seconds=0.1), {"pose": {"z": 18.5}})
    verdict = next(event for event in seen if isinstance(event, events.Verdict))
    assert (verdict.name, verdict.verdict, verdict.decided_at) == ("high", "violated", 100)
    assert monitor.outcomes["high"].margin == -1.5 and monitor.fields == ["pose.z", "scan"]
    monitor.push(50)
    assert (monitor.samples, monitor.skipped) == (2, 1)


def test_times_keep_their_nanoseconds():
    monitor, _ = watching(soon="eventually [0, 1] p")
    monitor.push(Decimal("1800000000000.000001"), {"p": False})
    monitor.push(Decimal("1800000000001.000002"), {"p": True})
    assert monitor.outcomes["soon"].verdict == "violated"


@pytest.mark.parametrize("unknown", [None, float("nan")])
def test_what_is_unknown_satisfies_nothing(unknown):
    monitor, seen = watching(f="always [0, 100] x > 0")
    for time, x in [(0, 1), (50, unknown), (100, 1)]:
        monitor.push(time, {"x": x})
    assert monitor.outcomes["f"].verdict == "pending" and isinstance(seen[0], events.Caveat)


def test_a_callback_may_change_what_is_watched():
    monitor, seen = watching(near="eventually gap < 2", safe="always gap > 0", slow="always gap > -9")
    monitor.group("follow", ["safe", "slow"], dependent=True)

    @monitor.on_event
    def then(event):
        if isinstance(event, events.Verdict) and event.name == "near":
            monitor.remove("safe")
            monitor.add("stays", "always [0, 10] gap < 2")

    for time, gap in [(0, 5), (10, 1), (20, 1), (30, 1)]:
        monitor.push(time, {"gap": gap})
    told = [(type(event).__name__, event.name) for event in seen]
    assert told == [("Verdict", "near"), ("Removed", "safe"), ("Removed", "slow"), ("Verdict", "stays")]


def test_a_callbacks_exception_loses_no_other_event():
    monitor, seen = watching(a="p", b="p")
    monitor.on_event(lambda event: 1 / (event.name != "a"))
    with pytest.raises(ZeroDivisionError):
        monitor.push(0, {"p": True})
    monitor.push(1)
    assert [event.name for event in seen] == ["a", "b"]


def test_logs_and_chronicles():
    monitor, seen = watching()
    monitor.load(REPOSITORY / "monitors/zigzag.crs")
    monitor.read_log(REPOSITORY / "monitors/zigzag.csv")
    assert monitor.instance_counts == {"zigzag": 4}
    assert (seen[0].arguments, seen[0].times) == ({"obj": "robot"}, {"t0": 100, "t1": 200, "t2": 300})


def test_a_long_log_delivers_as_it_goes_and_stops_on_an_exception(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("time,x\n" + "".join(f"{time},{time % 2}\n" for time in range(200_000)))
    monitor, seen = watching(f="always x > 0")
    monitor.on_event(lambda event: 1 / (len(seen) != 10))
    with pytest.raises(ZeroDivisionError):
        monitor.read_log(log)
    assert 0 < monitor.samples < 100_000


def test_a_missions_criteria_are_watched(walk):
    for p, verdict in [(1, "satisfied"), (0, "violated")]:
        monitor = vipars.Monitor()
        monitor.add_mission(walk)
        for row in vipars.simulate(walk, settings={"p": p}).rows:
            monitor.push(row.pop("time"), row)
        assert monitor.outcomes["far"].verdict == verdict


def test_mistakes_are_errors():
    monitor, _ = watching(f="always sped < 1")
    with pytest.raises(vipars.Error) as caught:
        monitor.add("g", "always (x <")
    assert caught.value.diagnostics[0].line == 1
    monitor.push(0, {"speed": 0})
    with pytest.raises(vipars.Error, match="did you mean `speed`"):
        monitor.finish()
    with pytest.raises(vipars.Error, match="cannot read"):
        monitor.read_log("no such file.csv")
    with pytest.raises(vipars.Error):
        monitor.push(float("nan"), {"speed": 0})
    with pytest.raises(ValueError):
        vipars.Monitor(period=0)
