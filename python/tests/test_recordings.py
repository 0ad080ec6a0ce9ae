"""ROS recordings that other programs have written. What the formulas must give is worked out here, from the messages."""

import math
import random
import sqlite3

import bags
import numpy as np
import pytest
from bags import MILLISECOND, START, Message, header

import vipars

BEGIN = START / MILLISECOND


def outcomes(path, formulas, period=None, **options):
    monitor = vipars.Monitor(period=period)
    for formula in formulas:
        monitor.add(formula, formula)
    monitor.read_log(path, **options)
    return [monitor.outcomes[formula] for formula in formulas]


def verdicts(path, *formulas, **options):
    return [outcome.verdict for outcome in outcomes(path, formulas, **options)]


def transform(parent, child, x, y, heading, stamp=0.0):
    rotation = {"z": math.sin(heading / 2), "w": math.cos(heading / 2)}
    pose = {"translation": {"x": x, "y": y}, "rotation": rotation}
    return {"header": header(stamp, parent), "child_frame_id": child, "transform": pose}


def tf(milliseconds, *transforms, topic="/tf"):
    return Message(milliseconds, topic, "tf2_msgs/TFMessage", {"transforms": transforms})


def speed(milliseconds, value):
    return Message(milliseconds, "/speed", "std_msgs/Float64", {"data": value})


def run(seed):
    """Four seconds of a robot, and for some formulas the times at which they are violated, or None if they hold."""
    draw, messages = random.Random(seed), [tf(0, transform("base_link", "laser", 0.5, 0, 0), topic="/tf_static")]
    speeds, nearest, corners, elbows, lasers = {}, {}, {}, {}, {}
    for time in range(0, 4001, 100):
        speeds[time], x, y, heading = draw.random(), draw.uniform(-2, 2), draw.uniform(-2, 2), draw.uniform(-3, 3)
        odometry = {"header": header(time), "twist": {"twist": {"linear": {"x": speeds[time]}}}}
        messages.append(Message(time, "/odom", "nav_msgs/Odometry", odometry))
        # The map is turned by a quarter against the odometry, so the laser's x in it is 10 less its y in that.
        messages += [tf(time, transform("odom", "base_link", x, y, heading))]
        messages += [tf(time, transform("map", "odom", 10, 0, math.pi / 2))] * (time % 500 == 0)
        lasers[time] = 10 - (y + 0.5 * math.sin(heading))
        ranges = [draw.randrange(1, 640) / 64 for _ in range(8)]
        nearest[time + 30] = min(ranges)
        messages.append(Message(time + 30, "/scan", "sensor_msgs/LaserScan", {"ranges": [math.nan, *ranges]}))
        points = [draw.randrange(640) / 64 for _ in range(draw.randrange(4))]
        corners[time] = min(points, default=math.inf)
        messages.append(Message(time, "/obstacles", "geometry_msgs/Polygon", {"points": [{"x": x} for x in points]}))
        joints = {name: draw.random() for name in draw.sample(["elbow", "wrist", "wheel"], 3 if time == 0 else 2)}
        elbows |= {time: joints["elbow"]} if "elbow" in joints else {}
        state = {"name": list(joints), "position": list(joints.values())}
        messages.append(Message(time, "/joint_states", "sensor_msgs/JointState", state))
    stop = draw.randrange(1, 4000)
    messages.append(Message(stop, "/estop", "std_msgs/Empty", {}))
    messages += [Message(time, "/image", "sensor_msgs/Image", {"data": np.zeros(150_000)}) for time in (990, 2510, 4250)]

    def first(values, is_bad):
        return min((time for time, value in values.items() if is_bad(value)), default=None)

    expected = {
        "/odom.twist.twist.linear.x < 0.9": first(speeds, lambda value: value >= 0.9),
        "/odom.twist.twist.linear.x < 1": None,
        "min(/scan.ranges) > 0.4": first(nearest, lambda value: value <= 0.4),
        "forall p in /obstacles.points: p.x > 1": first(corners, lambda value: value <= 1),
        '/joint_states.position["elbow"] < 0.8': first(elbows, lambda value: value >= 0.8),
        'tf("map", "laser").x < 11.5': first(lasers, lambda value: value >= 11.5),
        'tf("map", "laser").x < 13 and /odom.header.stamp.sec <= 4': None,
        "not /estop": stop,
    }
    return sorted(messages, key=lambda message: message.milliseconds), expected


ORDERS = {
    "by time": lambda messages: messages,
    "by topic": lambda messages: sorted(messages, key=lambda message: message.topic),
    "backwards": lambda messages: messages[::-1],
    "shuffled": lambda messages: random.Random(0).sample(messages, len(messages)),
}


@pytest.mark.parametrize("container", bags.CONTAINERS)
def test_the_same_messages_give_the_same_verdicts_in_every_container_and_order(tmp_path, container):
    messages, expected = run(list(bags.CONTAINERS).index(container))
    for order, arrange in ORDERS.items():
        path = bags.CONTAINERS[container](tmp_path / order.replace(" ", "-"), arrange(messages))
        found = outcomes(path, [f"always [0, 4.2 s] ({body})" for body in expected])
        # Nothing but an image comes late enough to close the windows.
        wanted = [("satisfied", 4250) if time is None else ("violated", time) for time in expected.values()]
        assert [(each.verdict, each.decided_at and each.decided_at - BEGIN) for each in found] == wanted, order


@pytest.mark.parametrize("container", ["mcap, small lz4 chunks", "mcap, no index", "mcap, no chunks", "ros 1", "ros 1, bz2"])
@pytest.mark.parametrize("order", ["by time", "by topic"])
def test_a_file_that_is_cut_anywhere_never_passes_a_bad_run(tmp_path, container, order):
    messages = [speed(time, 9 if time == 2500 else 0) for time in range(0, 3000, 20)]
    messages += [Message(time, "/battery", "std_msgs/Float32", {"data": 12}) for time in range(0, 6000, 100)]
    path = bags.CONTAINERS[container](tmp_path / "run", ORDERS[order](sorted(messages, key=lambda message: message[:2])))
    whole, seen = path.read_bytes(), set()
    for length in range(len(whole), 100, -len(whole) // 40):
        path.write_bytes(whole[:length])
        try:
            seen.add(tuple(verdicts(path, "always [0, 4 s] /speed.data < 1", "always [0, 0.1 s] /speed.data < 1")))
        except vipars.Error as error:
            assert "has no" in str(error)
    assert {bad for bad, _ in seen} == {"violated", "pending"}
    assert order == "by topic" or ("pending", "satisfied") in seen


def test_a_missing_part_is_never_passed_over(tmp_path):
    messages = [speed(time, 9 if time == 1500 else 0) for time in range(0, 4000, 100)]
    folder = bags.split(tmp_path / "run", messages, bags.mcap, parts=4)
    (folder / "run_1.mcap").unlink()
    for path in (folder, sorted(folder.iterdir())):
        early, late = outcomes(path, ["always [0, 0.5 s] /speed.data < 1", "always [0, 3 s] /speed.data < 1"])
        assert (early.verdict, late.verdict) == ("satisfied", "pending") and "number 1 is missing" in late.cause
    (folder / "run_1.mcap").touch()
    assert verdicts(folder, "always [0, 0.5 s] /speed.data < 1", "always [0, 3 s] /speed.data < 1") == ["satisfied", "pending"]
    (folder / "run_1.mcap").unlink()
    (folder / "metadata.yaml").write_text("rosbag2_bagfile_information:\n  relative_file_paths: [run_0.mcap, run_1.mcap]")
    with pytest.raises(vipars.Error, match="lists run_1.mcap, which is not there"):
        verdicts(folder, "/speed.data < 1")
    (folder / "metadata.yaml").unlink()
    bags.mcap(folder / "other", messages)
    with pytest.raises(vipars.Error, match="several recordings"):
        verdicts(folder, "/speed.data < 1")


def test_what_a_killed_recorder_left_in_its_write_ahead_log_is_read(tmp_path):
    path = next(bags.bag2(tmp_path / "run", [speed(0, 0), speed(2000, 0)]).glob("*.db3"))
    recorder = sqlite3.connect(path, isolation_level=None)
    recorder.execute("PRAGMA journal_mode = WAL")
    recorder.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)", (START + 1, speed(0, 9).cdr()))
    copy = tmp_path / "copy.db3"
    for ending in ("", "-wal"):
        copy.with_name(copy.name + ending).write_bytes(path.with_name(path.name + ending).read_bytes())
    recorder.close()
    assert verdicts(copy, "always [0, 1 s] /speed.data < 1") == ["violated"]


def test_every_common_type_is_known_as_rosbags_knows_it(tmp_path):
    packages = ("geometry_msgs", "nav_msgs", "sensor_msgs", "std_msgs", "diagnostic_msgs", "trajectory_msgs")
    kinds = [name.replace("/msg/", "/") for name in bags.ROS2.fielddefs if name.startswith(packages)]
    messages = [Message(0, f"/t{index}", kind, {}) for index, kind in enumerate(kinds)]
    monitor = vipars.Monitor()
    # With a chronicle, every topic is decoded, and a message of the wrong length is an error.
    monitor.declare("attribute m[?o] { ?value in {0, 1} }\nchronicle c[?o] { event(m[?o]:(0, 1), t) }", origin="all.crs")
    monitor.declare("field m[a] = /speed.data")
    warnings = []
    monitor.on_event(warnings.append)
    monitor.read_log(bags.humble(tmp_path / "run", [*messages, speed(0, 0)]))
    assert len(kinds) > 90 and warnings == []


def test_a_type_of_ones_own_is_found_under_msg_path(tmp_path):
    text = "std_msgs/Header header\nfloat32 load"
    bags.ROS2.register(bags.get_types_from_msg(text, "fleet/msg/Cargo"))
    path = bags.humble(tmp_path / "run", [Message(0, "/cargo", "fleet/Cargo", {"load": 7})])
    with pytest.raises(vipars.Error, match="does not define `fleet/Cargo`.*--msg-path"):
        verdicts(path, "/cargo.load == 7")
    (tmp_path / "src/fleet/msg").mkdir(parents=True)
    (tmp_path / "src/fleet/msg/Cargo.msg").write_text(text)
    assert verdicts(path, "/cargo.load == 7", msg_path=tmp_path / "src") == ["satisfied"]


def point(logged, stamp, x, topic="/p"):
    return Message(logged, topic, "geometry_msgs/PointStamped", {"header": header(stamp), "point": {"x": x}})


@pytest.mark.parametrize("container", ["mcap", "sqlite, zstd by message", "ros 1"])
def test_stamps_give_simulated_time_to_messages_with_and_without_a_header(tmp_path, container):
    # The simulation runs at half speed from 100 s on. /late is logged a second after it is stamped.
    messages = [point(2000 * second, 100_000 + 1000 * second, second) for second in range(9)]
    messages += [point(2000 * second + 1100, 100_050 + 1000 * second, second, "/late") for second in range(8)]
    messages += [speed(0, 0), speed(5000, 9), point(1, 7000, 0, "/latched")]
    path = bags.CONTAINERS[container](tmp_path / "run", sorted(messages, key=lambda message: message[:2]))
    formulas = ["eventually [0, 10 s] /p.point.x >= 8", "always /speed.data < 1"]
    formulas += ["always /late.point.x < 3", "/latched.point.x < 1"]
    found = [(each.verdict, each.decided_at) for each in outcomes(path, formulas, clock="stamp")]
    assert found == [("satisfied", 108_000), ("violated", 102_500), ("violated", 103_050), ("satisfied", 100_000.5)]
    assert verdicts(path, formulas[0]) == ["violated"]


def test_one_stamp_of_zero_among_real_ones_passes_nothing(tmp_path):
    messages = [point(1000 * second, 0 if second == 3 else 500_000 + 1000 * second, 0) for second in range(9)]
    (outcome,) = outcomes(bags.mcap(tmp_path / "run", messages), ["always [0, 5 s] /p.point.x < 1"], clock="stamp")
    assert outcome.verdict == "pending" and "has the stamp 0 ms" in outcome.cause
    with pytest.raises(vipars.Error, match="no message has a stamp"):
        verdicts(bags.mcap(tmp_path / "bare", [speed(0, 0)]), "/speed.data < 1", clock="stamp")


def test_a_pose_is_composed_up_and_down_the_tree_and_its_absence_is_explained(tmp_path):
    tilted = transform("base_link", "camera", 0, 0, 0)
    tilted["transform"] = {"translation": {"z": 1.0}, "rotation": {"y": math.sin(0.15), "w": math.cos(0.15)}}
    messages = [tf(0, transform("/map", "base_link", 1, 2, math.pi / 2), transform("map", "dock", 1, 5, math.pi), tilted)]
    messages += [tf(0, transform("earth", "moon", 0, 0, 0)), tf(0, transform("map", "base_link", 7, 0, 0), topic="/r2/tf")]
    path = bags.mcap(tmp_path / "run", messages)
    formulas = [
        'norm(tf("base_link", "dock") - (3, 0)) < 1e-9 and abs(tf("base_link", "dock").heading - 90 deg) < 1e-9',
        'tf("map", "camera").z == 1 and abs(tf("map", "camera").pitch - 0.3) < 1e-9',
        'tf("map", "base_link", "/r2").x == 7 and within(tf(map, base_link), circle((1, 2), 0.1))',
    ]
    assert verdicts(path, *formulas) == ["satisfied"] * 3
    for pose, cause in [('"map", "base"', "has the frame `base`"), ('"map", "moon"', "no chain of transforms")]:
        with pytest.raises(vipars.Error, match=cause):
            verdicts(path, f"tf({pose}).x < 1")


def test_the_way_that_a_robot_goes_before_its_pose_is_known_is_not_passed_over(tmp_path):
    def verdict(name, places, late):
        messages = [tf(1000 * second, transform("odom", "base_link", x, 0, 0)) for second, x in enumerate(places)]
        messages.append(tf(2000, transform("map", "odom", 0, 0, 0), topic=late))
        return verdicts(bags.mcap(tmp_path / name, messages), 'always [0, 2 s] tf("map", "base_link").x < 5')

    assert verdict("static", [9, 0, 0, 0, 0], "/tf_static") == ["violated"]
    assert verdict("moving", [9, 0, 0, 0, 0], "/tf") == ["pending"]
    assert verdict("standing", [0, 0, 0, 1, 2], "/tf") == ["satisfied"]


def test_one_field_puts_a_missions_criteria_on_a_nav2_recording(tmp_path):
    # The recording begins 0.3 s before the first pose, and the deadline counts from there.
    mission = tmp_path / "dock.pars"
    mission.write_text("""
        signal position = (9, 9)
        signal heading = 0
        process SYS = At<(0, 0)>
        criterion docks: eventually [0, 2.3 s] (norm(position - (2, 0)) < 0.1 and heading > 0.9)
        criterion stays: always [0, 2 s] position.x < 5""")
    for name, pace in [("quick", 1.0), ("slow", 0.5)]:
        messages = [speed(-300, 0), tf(-50, transform("map", "odom", 0, 0, 0))]
        messages += [tf(time, transform("odom", "base_link", pace * time / 1000, 0, 1)) for time in range(0, 2500, 100)]
        bags.bag2(tmp_path / name, messages, bags.StoragePlugin.MCAP)
    logs, fields = [tmp_path / "quick", tmp_path / "slow"], {"position": 'tf("map", "base_link")'}
    result = vipars.compare(mission, logs=logs, fields=fields, predicted=[0.5, 0.9]).json
    assert [(row["successes"], row["trials"]) for row in result["criteria"]] == [(1, 2), (2, 2)]


TENTHS = range(0, 8001, 100)


def clock(logged, shown):
    return Message(logged, "/clock", "rosgraph_msgs/Clock", {"clock": header(shown)["stamp"]})


def in_order(messages):
    return sorted(messages, key=lambda message: message.milliseconds)


@pytest.mark.parametrize("has_clock", [True, False])
@pytest.mark.parametrize("which", ["log", "stamp"])
def test_an_ordinary_nav2_recording_is_judged_from_its_first_odometry(tmp_path, has_clock, which):
    # The robot drives at 1 m/s from the start. AMCL begins 0.41 s later, and dates its transform a second ahead.
    messages = [clock(time, 100_000 + time) for time in TENTHS] * has_clock
    messages += [tf(time + 2, transform("odom", "base_footprint", time / 1000, 0, 0, 100_000 + time)) for time in TENTHS]
    messages += [tf(time + 10, transform("map", "odom", 1, 0, 0, 101_000 + time)) for time in TENTHS[4::2]]
    messages += [tf(30, transform("base_footprint", "base_link", 0, 0, 0), topic="/tf_static")]
    messages += [speed(time - 1, 1) for time in TENTHS]
    path = bags.bag2(tmp_path / "run", in_order(messages), bags.StoragePlugin.MCAP)
    expected = {
        "always [0, 5 s] X < 50": "satisfied",
        "always [0, 5 s] (X > 7 or /speed.data < 2)": "satisfied",
        "always [0, 5 s] (X > 7 -> /speed.data < 0.5)": "satisfied",
        "eventually [0, 5 s] X > 5.8": "satisfied",
        "always [0, 5 s] X > 1.05": "violated",
        "eventually [0, 5 s] X > 6.15": "violated",
        "always [0, 8.5 s] X < 50": "pending",
    }
    formulas = [formula.replace("X", "tf(map, base_link).x") for formula in expected]
    assert verdicts(path, *formulas, clock=which) == list(expected.values())


def test_a_deadline_does_not_wait_for_a_pose(tmp_path):
    messages = [speed(time, 0) for time in TENTHS]
    messages += [tf(time, transform("map", "base_link", time / 1000, 0, 0)) for time in TENTHS[30:]]
    path = bags.mcap(tmp_path / "run", in_order(messages))
    bodies = ["eventually [0, 4 s] P.x >= 5", "eventually [0, 5 s] P.x >= 5", "always [0, 4 s] P.x < 9"]
    expected = ["pending", "satisfied", "satisfied"]
    assert verdicts(path, *[body.replace("P", "tf(map, base_link)") for body in bodies]) == expected
    # An `eventually` without a bound has the mission's horizon as its deadline.
    bodies += ["eventually P.x >= 7", "eventually P.x >= 4", "always P.x < 9"]
    criteria = [f"criterion c{index}: {body.replace('P', 'position')}" for index, body in enumerate(bodies)]
    mission = tmp_path / "m.pars"
    mission.write_text("\n".join(["signal position = (0, 0)", "process SYS = Stop", "set horizon = 5 s", *criteria]))
    monitor = vipars.Monitor()
    monitor.declare("field position = tf(map, base_link)")
    monitor.load(mission)
    monitor.read_log(path)
    assert [outcome.verdict for outcome in monitor.outcomes.values()] == expected * 2


@pytest.mark.parametrize(
    ("shown", "stamp", "cause"),
    [
        (lambda time: time, lambda time: time - 300, None),
        (lambda time: time, lambda time: 0, "has the stamp"),
        (lambda time: time, lambda time: min(time, 1000), "has the stamp"),
        (lambda time: time, lambda time: time + 3000, "has the stamp"),
        (lambda time: time, lambda time: time - 30_000, "has the stamp"),
        (lambda time: time % 6500 + time // 6500 * 6000, lambda time: time % 6500 + time // 6500 * 6000, "reset"),
    ],
)
def test_stamps_that_disagree_with_the_clock_pass_nothing(tmp_path, shown, stamp, cause):
    messages = [each for time in TENTHS for each in (clock(time, 1e5 + shown(time)), point(time, 1e5 + stamp(time), 0))]
    (outcome,) = outcomes(bags.mcap(tmp_path / "run", messages), ["always [0, 7 s] /p.point.x < 1"], clock="stamp")
    assert (outcome.verdict == "pending" and cause in outcome.cause) if cause else outcome.verdict == "satisfied"


def test_a_topic_that_nobody_reads_cannot_close_a_window_with_its_stamps(tmp_path):
    messages = [each for time in TENTHS for each in (clock(time, 1e5 + time), speed(time, 0), point(time, 1.3e5 + time, 0))]
    assert verdicts(bags.mcap(tmp_path / "run", messages), "always [0, 9 s] /speed.data < 1", clock="stamp") == ["pending"]


@pytest.mark.parametrize("which", ["log", "stamp"])
def test_every_transform_of_a_frame_counts_however_they_are_packed(tmp_path, which):
    def pair(time):
        return [transform("map", "base_link", x, 0, 0, 1e5 + time + late) for x, late in [(9 * (time == 3000), 0), (-1, 50)]]

    together = [tf(time + 50, *pair(time)) for time in TENTHS]
    apart = [tf(time + 50, each) for time in TENTHS for each in pair(time)]
    for name, messages in [("together", together), ("apart", apart)]:
        path = bags.mcap(tmp_path / name, in_order(messages + [clock(time, 1e5 + time) for time in TENTHS]))
        high, low = outcomes(path, ["always tf(map, base_link).x < 5", "always tf(map, base_link).x > -0.5"], clock=which)
        assert [high.decided_at, low.decided_at] == ([103_000, 100_050] if which == "stamp" else [BEGIN + 3050, BEGIN + 50])


def test_messages_of_another_type_on_a_topic_are_not_passed_over(tmp_path):
    messages = [Message(time, "/cmd_vel", "geometry_msgs/Twist", {}) for time in TENTHS]
    messages += [Message(3050, "/cmd_vel", "geometry_msgs/TwistStamped", {"twist": {"linear": {"x": 2}}})]
    messages += [speed(0, 0), Message(3050, "/speed", "std_msgs/Float32", {"data": 0.5})]
    formulas = [
        "always [0, 5 s] /cmd_vel.linear.x < 1",
        "always [0, 2 s] /cmd_vel.linear.x < 1",
        "always [0, 5 s] /speed.data < 1",
    ]
    found = outcomes(bags.bag2(tmp_path / "run", in_order(messages)), formulas)
    assert [each.verdict for each in found] == ["pending", "satisfied", "satisfied"] and "TwistStamped" in found[0].cause


def test_under_a_period_an_event_is_true_at_the_next_sample_alone(tmp_path):
    messages = [speed(0, 0), Message(3050, "/estop", "std_msgs/Empty", {}), speed(3060, 0)]
    messages += [Message(4000, "/estop", "std_msgs/Empty", {}), speed(8000, 0)]
    path = bags.mcap(tmp_path / "run", messages)
    (tmp_path / "battery.csv").write_text(f"time_ms,battery\n{BEGIN:.0f},12\n")
    for paths in (path, [path, tmp_path / "battery.csv"]):
        never, once = outcomes(paths, ["always not /estop", "always [0, 7 s] (/estop -> always [1, 500] not /estop)"], period=100)
        assert (never.decided_at - BEGIN, never.violation_count, once.verdict) == (3100, 2, "satisfied")


def test_fewer_messages_than_the_metadata_counts_pass_nothing(tmp_path):
    folder = bags.bag2(tmp_path / "run", [speed(time, 9 * (time == 3000)) for time in TENTHS])
    database = sqlite3.connect(folder / "run.db3", isolation_level=None)
    database.execute("DELETE FROM messages WHERE timestamp = ?", (speed(3000, 0).time,))
    database.close()
    for path in (folder, folder / "run.db3"):
        (outcome,) = outcomes(path, ["always [0, 5 s] /speed.data < 1"])
        assert outcome.verdict == "pending" and "has 80 messages, and metadata.yaml counts 81" in outcome.cause
    (folder / "metadata.yaml").write_text("rosbag2_bagfile_information: {relative_file_paths: [run.db3], message_count: 81}")
    assert verdicts(folder, "always [0, 5 s] /speed.data < 1") == ["pending"]


def test_numbers_in_names_are_those_of_parts_only_if_the_files_look_like_parts(tmp_path):
    def write(name, begin=0, topic="/speed"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return bags.bag1(tmp_path / name, [speed(begin + time, 0)._replace(topic=topic) for time in TENTHS])

    def cause(path, seconds=5):
        (outcome,) = outcomes(path, [f"always [0, {seconds} s] /speed.data < 1"])
        assert (outcome.verdict == "satisfied") == (outcome.cause is None)
        return outcome.cause

    assert "number 0 is missing" in cause([write("split_1"), write("split_2", 8100)])
    assert "number 0 is missing" in cause(write("run_2026-03-01-12-00-00_1"))
    assert "number 0 is missing" in cause(write("own/own_1"))
    assert cause([write("robot_1"), write("robot_3", topic="/other")]) is None
    trials = [write("trials/trial_1"), write("trials/trial_2", 30_000)]
    assert cause(trials[1]) is None and cause(trials) is None
    assert "nothing was recorded between them" in cause(trials, 20)
    with pytest.raises(vipars.Error, match="several recordings"):
        cause(tmp_path / "trials")


@pytest.mark.parametrize("container", ["mcap, small lz4 chunks", "ros 1"])
def test_a_file_with_a_hole_is_called_damaged(tmp_path, container):
    path = bags.CONTAINERS[container](tmp_path / "run", [speed(time, 0) for time in range(0, 8000, 10)])
    whole = bytearray(path.read_bytes())
    whole[len(whole) // 2 : len(whole) * 3 // 4] = bytes(len(whole) * 3 // 4 - len(whole) // 2)
    path.write_bytes(whole)
    try:
        (outcome,) = outcomes(path, ["always [0, 7 s] /speed.data < 1"])
        assert outcome.verdict == "pending"
    except vipars.Error as error:
        assert "damaged" in str(error)
    else:
        warnings, monitor = [], vipars.Monitor()
        monitor.add("it", "/speed.data < 1")
        monitor.on_event(lambda event: warnings.append(str(event.json)))
        monitor.read_log(path)
        assert "is damaged" in "".join(warnings) and "cut off" not in "".join(warnings)


@pytest.mark.parametrize("which", ["log", "stamp"])
def test_two_recordings_with_one_frame_or_topic_at_the_same_times_are_refused(tmp_path, which):
    def write(name, frame, late):
        messages = [tf(time + late, transform("map", frame, late, 0, 0, 1e5 + time + late)) for time in TENTHS]
        return bags.mcap(tmp_path / name, in_order(messages + [speed(time + late, 0) for time in TENTHS]))

    one, same, other = write("a", "base_link", 0), write("b", "base_link", 5), write("c", "cart", 5)
    for formula, what in [("always tf(map, base_link).x < 9", "the frame `base_link`"), ("always /speed.data < 1", "/speed")]:
        with pytest.raises(vipars.Error, match=f"have {what} at the same times"):
            verdicts([one, same], formula, clock=which)
    assert verdicts([one, other], "always [0, 5 s] tf(base_link, cart).x == 5", clock=which) == ["satisfied"]


def test_a_pose_that_is_missing_from_a_namespace_is_explained(tmp_path):
    messages = [tf(0, transform("map", "odom", 0, 0, 0), topic="/tf_static")]
    messages += [tf(0, transform("odom", "base_link", 0, 0, 0), topic="/r1/tf")]
    with pytest.raises(
        vipars.Error, match='(?s)no field `tf."map", "base_link", "/r1"..x`.*no transform on /r1/tf or /r1/tf_static'
    ):
        verdicts(bags.mcap(tmp_path / "run", messages), 'tf(map, base_link, "/r1").x < 1')


def test_an_orientation_has_a_heading(tmp_path):
    pose = {"pose": {"pose": {"orientation": {"z": math.sin(1), "w": math.cos(1)}}}, "twist": {"twist": {"linear": {"x": 3}}}}
    for container in ("mcap, big-endian", "ros 1"):
        path = bags.CONTAINERS[container](tmp_path / "run", [Message(0, "/odom", "nav_msgs/Odometry", pose)])
        formula = "abs(/odom.pose.pose.orientation.heading - 2) < 1e-12 and /odom.twist.twist.linear.x == 3"
        assert verdicts(path, formula) == ["satisfied"]
    with pytest.raises(vipars.Error, match="--field heading=/odom.pose.pose.orientation.heading"):
        verdicts(path, "heading < 1")


def test_calibration_takes_simulated_time_and_stops_at_what_is_missing(tmp_path):
    # The simulation runs at half speed, and the robot drives in circles 10% faster than it is told.
    def drive(tenths):
        messages, x, y, heading = [], 0.0, 0.0, 0.0
        for tenth in range(tenths):
            turn = 0.5 if tenth // 50 % 2 else -0.25
            messages.append(tf(200 * tenth, transform("world", "base_link", x, y, heading, 1e5 + 100 * tenth)))
            messages.append(
                Message(200 * tenth, "/cmd_vel", "geometry_msgs/Twist", {"linear": {"x": 0.3}, "angular": {"z": turn}})
            )
            after, radius = heading + turn / 10, 0.33 / turn
            x, y, heading = (
                x + radius * (math.sin(after) - math.sin(heading)),
                y - radius * (math.cos(after) - math.cos(heading)),
                after,
            )
        return messages

    def fit(path):
        columns = ["pose=tf(world,base_link)", "speed=/cmd_vel.linear.x", "turn=/cmd_vel.angular.z"]
        result = vipars.calibrate(path, columns=columns, track=0.3, clock="stamp", msg_path=tmp_path)
        return [round(parameter["value"], 3) for parameter in result.json["parameters"]]

    folder = bags.split(tmp_path / "run", drive(400), lambda path, own: bags.mcap(path, own, chunk_size=1024), parts=4)
    whole, last = fit(folder), folder / "run_3.mcap"
    assert 1.1 in whole
    last.write_bytes(last.read_bytes()[: last.stat().st_size // 2])
    assert fit(folder) == whole
    (folder / "run_1.mcap").unlink()
    with pytest.raises(vipars.Error, match="cannot be followed, because the part with the number 1 is missing"):
        fit(folder)
