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


def outcomes(path, formulas, **options):
    monitor = vipars.Monitor()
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
    for pose, cause in [('"map", "base"', "no transform has the frame `base`"), ('"map", "moon"', "no chain of transforms")]:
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
    mission = tmp_path / "dock.pars"
    mission.write_text("""
        signal position = (9, 9)
        signal heading = 0
        process SYS = At<(0, 0)>
        criterion docks: eventually [0, 2 s] (norm(position - (2, 0)) < 0.1 and heading > 0.9)
        criterion stays: always [0, 2 s] position.x < 5""")
    for name, pace in [("quick", 1.0), ("slow", 0.5)]:
        messages = [speed(-300, 0), tf(-50, transform("map", "odom", 0, 0, 0))]
        messages += [tf(time, transform("odom", "base_link", pace * time / 1000, 0, 1)) for time in range(0, 2500, 100)]
        bags.bag2(tmp_path / name, messages, bags.StoragePlugin.MCAP)
    logs, fields = [tmp_path / "quick", tmp_path / "slow"], {"position": 'tf("map", "base_link")'}
    result = vipars.compare(mission, logs=logs, fields=fields, predicted=[0.5, 0.9]).json
    assert [(row["successes"], row["trials"]) for row in result["criteria"]] == [(1, 2), (2, 2)]
