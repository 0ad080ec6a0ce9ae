"""Times `vipars monitor` on bags of 1 GB whose images no formula reads, beside `rosbags` reading the same topics.

    pip install rosbags mcap
    cargo build --release
    python benches/recordings.py target/release/vipars [MEGABYTES]

vipars is timed as a whole process. `rosbags` is timed without starting Python and importing it, from opening the bag to
having deserialised /odom and /scan. All times are CPU times, with the bag in the page cache.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin
from rosbags.typesys import Stores, get_typestore

REPEATS = 3
FORMULA = "always (min(/scan.ranges) < 0.3 -> /odom.twist.twist.linear.x < 0.1)"
TOPICS = {"/odom": "nav_msgs/msg/Odometry", "/scan": "sensor_msgs/msg/LaserScan", "/camera": "sensor_msgs/msg/Image"}
IMAGE_BYTES = 640 * 480 * 3


def messages(megabytes: int, is_ros1: bool) -> Iterator[tuple[str, int, bytes]]:
    """Images at 10 Hz, scans of 720 beams at 10 Hz and odometry at 50 Hz. The pixels have four bits of noise."""
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)

    def new(kind: str, *fields: Any) -> Any:
        return store.types[kind.replace("/", "/msg/")](*fields)

    header = new("std_msgs/Header", *[0] * is_ros1, new("builtin_interfaces/Time", 0, 0), "base")
    still = new("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
    pose = new("geometry_msgs/Pose", new("geometry_msgs/Point", 0.0, 0.0, 0.0), new("geometry_msgs/Quaternion", 0, 0, 0, 1))
    pose = new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
    twist = new("geometry_msgs/TwistWithCovariance", new("geometry_msgs/Twist", still, still), np.zeros(36))
    ranges, pixels = np.full(720, 2, np.float32), np.random.default_rng(1).integers(0, 16, IMAGE_BYTES, np.uint8)
    values = {
        "/odom": new("nav_msgs/Odometry", header, "robot", pose, twist),
        "/scan": new("sensor_msgs/LaserScan", header, -3.0, 3.0, 0.01, 0.0, 0.1, 0.1, 10.0, ranges, ranges),
        "/camera": new("sensor_msgs/Image", header, 480, 640, "rgb8", 0, 1920, pixels),
    }
    serialise = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    data = {topic: bytes(serialise(value, TOPICS[topic])) for topic, value in values.items()}
    for frame in range(megabytes * 10**6 // IMAGE_BYTES + 1):
        each = [("/odom", 0), ("/odom", 20), ("/scan", 30), ("/odom", 40), ("/camera", 50), ("/odom", 60), ("/odom", 80)]
        for topic, milliseconds in each:
            yield topic, (1_700_000_000_000 + 100 * frame + milliseconds) * 10**6, data[topic]


def ros2(storage: StoragePlugin, mode: CompressionMode = CompressionMode.NONE) -> Callable[[Path], Any]:
    def writer(path: Path) -> Any:
        own = rosbag2.Writer(path, version=9, storage_plugin=storage)
        own.set_compression(mode, CompressionFormat.ZSTD)
        return own

    return writer


CONTAINERS: dict[str, Callable[[Path], Any]] = {
    "MCAP": ros2(StoragePlugin.MCAP),
    "MCAP, zstd by chunk": ros2(StoragePlugin.MCAP, CompressionMode.STORAGE),
    "SQLite": ros2(StoragePlugin.SQLITE3),
    "ROS 1": rosbag1.Writer,
}


def write(path: Path, container: str, megabytes: int) -> int:
    """Gives how many messages it has written."""
    is_ros1, count = container == "ROS 1", 0
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    with CONTAINERS[container](path) as writer:
        connections = {topic: writer.add_connection(topic, kind, typestore=store) for topic, kind in TOPICS.items()}
        for topic, stamp, data in messages(megabytes, is_ros1):
            writer.write(connections[topic], stamp, data)
            count += 1
    return count


def time_vipars(vipars: str, path: Path, count: int) -> float:
    command = [vipars, "monitor", "--json", "--formula", FORMULA, str(path)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdout and json.load(process.stdout)["samples"] == count
    _, _, usage = os.wait4(process.pid, 0)
    return usage.ru_utime + usage.ru_stime


def peak_memory(vipars: str, path: Path) -> float:
    """Megabytes. A child's peak counts its parent's too, so vipars is started by a small process."""
    script = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    command = [sys.executable, "-S", "-c", script, vipars, "monitor", "--formula", FORMULA, str(path)]
    return int(subprocess.run(command, capture_output=True, text=True).stdout.split()[-1]) / 1024


def time_rosbags(path: Path, topics: set[str]) -> float:
    start = time.process_time()
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages([each for each in reader.connections if each.topic in topics]):
            reader.deserialize(data, connection.msgtype)
    return time.process_time() - start


def main(vipars: str, megabytes: int) -> None:
    print(f"{'':22}{'vipars':>10}{'memory':>10}{'rosbags':>10}{'ratio':>7}{'all topics':>12}{'ratio':>7}")
    for container in CONTAINERS:
        folder = Path(tempfile.mkdtemp())
        try:
            path = folder / ("run.bag" if container == "ROS 1" else "run")
            count = write(path, container, megabytes)
            # They take turns, so that other work on the machine disturbs them alike.
            rounds = [(time_vipars(vipars, path, count), time_rosbags(path, {"/odom", "/scan"})) for _ in range(REPEATS)]
            (own, peer), whole = map(min, zip(*rounds, strict=True)), time_rosbags(path, set(TOPICS))
            memory = peak_memory(vipars, path)
            print(f"{container:22}{own:8.3f} s{memory:7.0f} MB{peer:8.3f} s{peer / own:7.1f}{whole:10.3f} s{whole / own:7.1f}")
        finally:
            shutil.rmtree(folder)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 1000)
