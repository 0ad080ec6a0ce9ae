"""Writes the recordings beside it, with writers and serialisers that owe nothing to vipars.

    pip install rosbags mcap
    python tests/recordings/write.py

Each holds one drive of 2 s. /odom comes at 10 Hz with x = 0.1 m a message, /scan at 5 Hz with a nearest range
that falls by 0.25 m a message from 3 m, and /battery once a second. poses.bag has only transforms.
"""

import random
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mcap.writer import CompressionType, IndexType, Writer
from rosbags.rosbag2 import StoragePlugin
from rosbags.rosbag2 import Writer as BagWriter
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

sys.path.append(str(Path(__file__).parents[2] / "python/tests"))
import bags  # noqa: E402

HERE = Path(__file__).parent
START = 1_700_000_000_000_000_000
MILLISECOND = 1_000_000
STORE = get_typestore(Stores.ROS2_HUMBLE)

EVERYTHING = """
int8 LIMIT=3  # a constant takes no room
bool flag
int8 tiny
uint16 small
int64 large
string<=16 mode "idle"
float32 single
uint8[3] bytes
float64[] none
geometry_msgs/Point[<=4] points
std_msgs/Empty nothing
string[] words
float64 last
"""
EVERYTHING_IDL = """
================================================================================
IDL: demo/msg/Everything
#include "geometry_msgs/msg/Point.idl"
module demo { module msg {
  typedef uint8 uint8__3[3];
  module Everything_Constants { const int8 LIMIT = 3; };
  @verbatim (language="comment", text="One of each; (really)")
  struct Everything {
    boolean flag; int8 tiny; unsigned short small; long long large;
    @default (value="idle") string<16> mode;
    float single; uint8__3 bytes; sequence<double> none;
    sequence<geometry_msgs::msg::Point, 4> points;
    std_msgs::msg::Empty nothing; sequence<string> words; double last;
  };
}; };
================================================================================
IDL: geometry_msgs/msg/Point
module geometry_msgs { module msg { struct Point { double x; double y; double z; }; }; };
================================================================================
IDL: std_msgs/msg/Empty
module std_msgs { module msg { struct Empty { uint8 structure_needs_at_least_one_member; }; }; };
"""
STORE.register(get_types_from_msg(EVERYTHING, "demo/msg/Everything"))


class Message(NamedTuple):
    time: int
    topic: str
    kind: str
    data: bytes


def new(kind: str, *fields: Any) -> Any:
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def message(milliseconds: int, topic: str, value: Any, little_endian: bool = True) -> Message:
    data = STORE.serialize_cdr(value, value.__msgtype__, little_endian=little_endian)
    return Message(START + milliseconds * MILLISECOND, topic, value.__msgtype__, bytes(data))


def drive() -> list[Message]:
    header = new("std_msgs/Header", new("builtin_interfaces/Time", 0, 0), "base")
    zero, messages = new("geometry_msgs/Vector3", 0.0, 0.0, 0.0), []
    for step in range(21):
        facing = new("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0)
        pose = new("geometry_msgs/Pose", new("geometry_msgs/Point", step / 10, 0.0, 0.0), facing)
        pose = new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
        twist = new("geometry_msgs/TwistWithCovariance", new("geometry_msgs/Twist", zero, zero), np.zeros(36))
        messages.append(message(100 * step, "/odom", new("nav_msgs/Odometry", header, "robot", pose, twist)))
    for step in range(10):
        ranges = np.array([np.inf, 3 - step / 4, 5], dtype=np.float32)
        scan = new("sensor_msgs/LaserScan", header, -1.0, 1.0, 1.0, 0.0, 0.2, 0.1, 10.0, ranges, ranges[:0])
        messages.append(message(200 * step + 50, "/scan", scan))
    messages += [message(1000 * step, "/battery", new("std_msgs/Float32", 12.5 - step)) for step in range(2)]
    return sorted(messages)


def everything(little_endian: bool) -> Message:
    points = [new("geometry_msgs/Point", 1.0, 2.0, 3.0), new("geometry_msgs/Point", 4.0, 5.0, 6.0)]
    fields = [
        True,
        -5,
        60000,
        -(2**40),
        "dock",
        0.5,
        np.array([7, 8, 9], dtype=np.uint8),
        np.zeros(0),
        points,
    ]
    value = new("demo/Everything", *fields, new("std_msgs/Empty"), ["a", "bc"], 2.25)
    return message(0, "/little" if little_endian else "/big", value, little_endian)


def write(name: str, messages: list[Message], idl: bool = False, **options: Any) -> None:
    with (HERE / name).open("wb") as file:
        writer, channels = Writer(file, **options), {}
        writer.start(profile="ros2", library="mcap")
        for topic, kind in sorted({(m.topic, m.kind) for m in messages} | {("/bumper", "std_msgs/msg/Bool")}):
            text = EVERYTHING_IDL if idl and topic != "/bumper" else STORE.generate_msgdef(kind, 2)[0]
            schema = writer.register_schema(kind, "ros2idl" if "module" in text else "ros2msg", text.encode())
            channels[topic] = writer.register_channel(topic, "cdr", schema)
        for time, topic, _, data in messages:
            writer.add_message(channels[topic], log_time=time, data=data, publish_time=time)
        writer.finish()  # type: ignore[no-untyped-call,unused-ignore]


def write_bag(name: str, messages: list[Message]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        with BagWriter(Path(folder) / "bag", version=9, storage_plugin=StoragePlugin.MCAP) as bag:
            topics = sorted({(m.topic, m.kind) for m in messages})
            connections = {topic: bag.add_connection(topic, kind, typestore=STORE) for topic, kind in topics}
            for time, topic, _, data in messages:
                bag.write(connections[topic], time, data)
        shutil.copy(next(Path(folder).glob("bag/*.mcap")), HERE / name)


def write_other_containers() -> None:
    """The drive with only the fields that tests read, and with images between its messages."""
    odometry = [{"child_frame_id": "robot", "pose": {"pose": {"position": {"x": step / 10}}}} for step in range(21)]
    messages = [bags.Message(100 * step, "/odom", "nav_msgs/Odometry", fields) for step, fields in enumerate(odometry)]
    scans = [{"ranges": [np.inf, 3 - step / 4, 5]} for step in range(10)]
    messages += [bags.Message(200 * step + 50, "/scan", "sensor_msgs/LaserScan", fields) for step, fields in enumerate(scans)]
    messages += [bags.Message(1000 * step, "/battery", "std_msgs/Float32", {"data": 12.5 - step}) for step in range(2)]
    messages.sort(key=lambda message: message[:2])
    images = [bags.Message(time, "/image", "sensor_msgs/Image", {"data": np.zeros(200_000)}) for time in (990, 1990)]
    poses = []
    for step in range(6):
        parent, child = [("map", "odom"), ("odom", "base_link")][step % 2]
        transform = {"header": bags.header(100 * step, parent), "child_frame_id": child, "transform": {"rotation": {"w": 1}}}
        poses.append(bags.Message(100 * step, "/tf", "tf2_msgs/TFMessage", {"transforms": [transform]}))
    formats = bags.rosbag1.Writer.CompressionFormat
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path in [
            bags.bag1(folder / "drive", messages),
            bags.bag1(folder / "lz4", messages, formats.LZ4),
            bags.bag1(folder / "bz2", messages, formats.BZ2),
            bags.bag1(folder / "poses", poses),
            bags.mcap(folder / "plain", messages, compression=CompressionType.NONE),
            bags.mcap(folder / "images", sorted(messages + images, key=lambda message: message[:2]), chunk_size=100_000),
            bags.bag2(folder / "drive", messages, mode=bags.CompressionMode.FILE) / "drive.db3.zstd",
        ]:
            shutil.copy(path, HERE)


def main() -> None:
    write_other_containers()
    messages = drive()
    write_bag("rosbags.mcap", messages)
    write("zstd.mcap", messages, compression=CompressionType.ZSTD, chunk_size=4096)
    write("lz4.mcap", messages, compression=CompressionType.LZ4)
    bare = {
        "use_statistics": False,
        "use_summary_offsets": False,
        "repeat_channels": False,
        "repeat_schemas": False,
    }
    write("no_index.mcap", messages, index_types=IndexType.NONE, use_chunking=False, **bare)
    write("shuffled.mcap", random.Random(1).sample(messages, len(messages)), chunk_size=4096)
    write("everything.mcap", [everything(True), everything(False)])
    write("everything_idl.mcap", [everything(True), everything(False)], idl=True)


if __name__ == "__main__":
    main()
