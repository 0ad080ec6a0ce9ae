"""Writes messages into every container, with the writers and serialisers of the packages `rosbags` and `mcap`."""

import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mcap.writer import CompressionType, IndexType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

ROS2, ROS1 = get_typestore(Stores.ROS2_HUMBLE), get_typestore(Stores.ROS1_NOETIC)
ROS1.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
START = 1_700_000_000_000_000_000
MILLISECOND = 1_000_000


class Message(NamedTuple):
    milliseconds: float
    topic: str
    kind: str
    fields: dict[str, Any]
    """Those that are left out are zero or empty."""

    @property
    def time(self) -> int:
        return START + round(self.milliseconds * MILLISECOND)

    @property
    def type_name(self) -> str:
        return self.kind.replace("/", "/msg/")

    def cdr(self, little_endian: bool = True) -> bytes:
        return bytes(ROS2.serialize_cdr(build(ROS2, self.type_name, self.fields), self.type_name, little_endian=little_endian))

    def ros1(self) -> bytes:
        return bytes(ROS1.serialize_ros1(build(ROS1, self.type_name, self.fields), self.type_name))


def build(store: Any, name: str, given: dict[str, Any]) -> Any:
    def value(kind: Any, detail: Any, own: Any) -> Any:
        if kind == Nodetype.NAME:
            return build(store, detail, own or {})
        if kind == Nodetype.BASE:
            return own if own is not None else {"string": "", "bool": False}.get(detail[0], 0)
        (inner, length) = detail
        items = own if own is not None else [None] * (length if kind == Nodetype.ARRAY else 0)
        if inner[0] == Nodetype.BASE and inner[1][0] != "string":
            dtype = {"byte": "uint8", "char": "uint8"}.get(inner[1][0], inner[1][0])
            return np.zeros(len(items), dtype) if own is None else np.asarray(own, dtype)
        return [value(*inner, item) for item in items]

    return store.types[name](**{field: value(*kind, given.get(field)) for field, kind in store.fielddefs[name][1]})


def header(milliseconds: float, frame: str = "") -> dict[str, Any]:
    seconds, nanoseconds = divmod(round(milliseconds * MILLISECOND), 10**9)
    return {"stamp": {"sec": seconds, "nanosec": nanoseconds}, "frame_id": frame}


def topics(messages: Sequence[Message]) -> list[tuple[str, str]]:
    return sorted({(message.topic, message.type_name) for message in messages})


def bag2(path: Path, messages: Sequence[Message], storage: Any = StoragePlugin.SQLITE3, mode: Any = CompressionMode.NONE) -> Path:
    writer = rosbag2.Writer(path, version=9, storage_plugin=storage)
    writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        connections = {both: writer.add_connection(*both, typestore=ROS2) for both in topics(messages)}
        for message in messages:
            writer.write(connections[message.topic, message.type_name], message.time, message.cdr())
    return path


def humble(path: Path, messages: Sequence[Message]) -> Path:
    """An SQLite bag without definitions, as distributions before Iron write it."""
    database = sqlite3.connect(next(bag2(path, messages).glob("*.db3")))
    database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3; VACUUM")
    database.close()
    return path


def bag1(path: Path, messages: Sequence[Message], compression: Any = None, chunk_size: int = 4096) -> Path:
    writer = rosbag1.Writer(path.with_suffix(".bag"))
    writer.chunk_threshold = chunk_size
    if compression:
        writer.set_compression(compression)
    with writer:
        connections = {topic: writer.add_connection(topic, kind, typestore=ROS1) for topic, kind in topics(messages)}
        for message in messages:
            writer.write(connections[message.topic], message.time, message.ros1())
    return path.with_suffix(".bag")


def mcap(path: Path, messages: Sequence[Message], little_endian: bool = True, **options: Any) -> Path:
    with path.with_suffix(".mcap").open("wb") as file:
        writer, channels = McapWriter(file, **options), {}
        writer.start(profile="ros2", library="mcap")
        for topic, kind in topics(messages):
            schema = writer.register_schema(kind, "ros2msg", ROS2.generate_msgdef(kind, 2)[0].encode())
            channels[topic] = writer.register_channel(topic, "cdr", schema)
        for message in messages:
            data = message.cdr(little_endian)
            writer.add_message(channels[message.topic], log_time=message.time, data=data, publish_time=message.time)
        writer.finish()
    return path.with_suffix(".mcap")


def split(path: Path, messages: Sequence[Message], write: Callable[[Path, Sequence[Message]], Path], parts: int = 11) -> Path:
    """A folder without metadata. With more than ten parts, their names do not sort as their numbers do."""
    path.mkdir()
    for part in range(parts):
        own = messages[len(messages) * part // parts : len(messages) * (part + 1) // parts]
        written = write(path.with_name(f"{path.name}-part{part}"), own)
        file = next(written.glob("*.db3")) if written.is_dir() else written
        file.rename(path / f"run_{part}{file.suffix}")
    return path


def joined(path: Path, messages: Sequence[Message]) -> Path:
    halves = [mcap(path, half).read_bytes() for half in (messages[: len(messages) // 2], messages[len(messages) // 2 :])]
    path.with_suffix(".mcap").write_bytes(b"".join(halves))
    return path.with_suffix(".mcap")


NO_SUMMARY = {"use_statistics": False, "use_summary_offsets": False, "repeat_channels": False, "repeat_schemas": False}

CONTAINERS: dict[str, Callable[[Path, Sequence[Message]], Path]] = {
    "mcap": lambda path, messages: bag2(path, messages, StoragePlugin.MCAP),
    "mcap, zstd by chunk": lambda path, messages: bag2(path, messages, StoragePlugin.MCAP, CompressionMode.STORAGE),
    "mcap, zstd by file": lambda path, messages: bag2(path, messages, StoragePlugin.MCAP, CompressionMode.FILE),
    "mcap, zstd by message": lambda path, messages: bag2(path, messages, StoragePlugin.MCAP, CompressionMode.MESSAGE),
    "mcap, small lz4 chunks": lambda path, messages: mcap(path, messages, compression=CompressionType.LZ4, chunk_size=2048),
    "mcap, big-endian": lambda path, messages: mcap(path, messages, little_endian=False, chunk_size=400_000),
    "mcap, no summary": lambda path, messages: mcap(path, messages, chunk_size=8192, **NO_SUMMARY),
    "mcap, no index": lambda path, messages: mcap(path, messages, index_types=IndexType.NONE, chunk_size=2048),
    "mcap, no chunks": lambda path, messages: mcap(path, messages, use_chunking=False, **NO_SUMMARY),
    "mcap, split": lambda path, messages: split(path, messages, mcap),
    "mcap, two in one file": joined,
    "sqlite": bag2,
    "sqlite, zstd by file": lambda path, messages: bag2(path, messages, mode=CompressionMode.FILE),
    "sqlite, zstd by message": lambda path, messages: bag2(path, messages, mode=CompressionMode.MESSAGE),
    "sqlite, no definitions": humble,
    "sqlite, split": lambda path, messages: split(path, messages, bag2, parts=3),
    "ros 1": lambda path, messages: bag1(path, messages, chunk_size=768 << 10),
    "ros 1, bz2": lambda path, messages: bag1(path, messages, rosbag1.Writer.CompressionFormat.BZ2),
    "ros 1, lz4": lambda path, messages: bag1(path, messages, rosbag1.Writer.CompressionFormat.LZ4, 768 << 10),
    "ros 1, split": lambda path, messages: split(path, messages, bag1),
}
