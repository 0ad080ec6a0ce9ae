"""A ROS 1 node that monitors topics. Formulas read fields as `/odom.pose.pose.position.x`.

It subscribes to the topics that they name. ~control takes control lines, ~events tells each event, and ~verdicts
keeps how all formulas stand; each is a std_msgs/String that holds JSON.
"""

import argparse
import collections
import functools
import json
import sys
import threading
import time
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import genpy
import genpy.dynamic
import rospy
from std_msgs.msg import String

from . import Error, Monitor, events

QUEUE = 1000
PATIENCE = 5.0  # Seconds on the wall clock after which a topic that has been silent is reported.
NAME_LISTS = ("name", "names", "joint_names")  # By these, an item of a list beside them can be picked.


@functools.cache
def _message_class(name: str, definition: str) -> Any:
    """From the definition that a publisher sends, so that no message package is needed here."""
    return genpy.dynamic.generate_dynamic(name, definition)[name]


def _read(value: Any, paths: list[list[str]]) -> object:
    """The parts of a message that lie on or below these paths."""
    if isinstance(value, genpy.TVal):
        return {"secs": value.secs, "nsecs": value.nsecs}
    if isinstance(value, genpy.Message):
        below = {slot: [path[1:] for path in paths if not path or path[0].lower() == slot.lower()] for slot in value.__slots__}
        if any(rest and isinstance(getattr(value, slot), list | tuple) for slot, rest in below.items()):
            below |= {slot: [[]] for slot in NAME_LISTS if slot in below}
        return {slot: _read(getattr(value, slot), rest) for slot, rest in below.items() if rest}
    if isinstance(value, list | tuple | bytes):
        return [_read(item, [[]]) for item in value]
    return value


class Node:
    """Feeds a monitor from topics, and publishes what it finds. `rospy.init_node` comes first."""

    def __init__(self, monitor: Monitor, heartbeat: float = 0.1) -> None:
        self._monitor = monitor
        # Messages come on many threads. Each is stamped in its turn, so that time never steps back.
        self._lock = threading.RLock()
        self._paths: dict[str, list[list[str]]] = {}
        self._asked: dict[str, float] = {}
        self._heard: set[str] = set()
        # What has come before the first message on /clock, and so has no time yet.
        self._untimed: collections.deque[dict[str, object]] = collections.deque()
        self._has_news = True
        self._events = rospy.Publisher("~events", String, queue_size=QUEUE)
        self._verdicts = rospy.Publisher("~verdicts", String, queue_size=QUEUE, latch=True)
        monitor.on_event(self._tell)
        self._attempt(self._subscribe)
        rospy.Subscriber("~control", String, self._control)
        rospy.Timer(rospy.Duration.from_sec(heartbeat), lambda _: self._attempt(lambda: self._push({})), reset=True)
        # A timer of rospy stands still with simulated time, and it is then that the user most needs to be told.
        threading.Thread(target=self._keep_watch, daemon=True).start()

    def _attempt(self, work: Callable[[], None]) -> None:
        """One bad message must not leave a running robot unwatched."""
        with self._lock:
            try:
                work()
            except Error as error:
                rospy.logerr("%s", error)
                self._publish({"event": "error", "diagnostics": [each.json for each in error.diagnostics]})
            if self._has_news and not rospy.is_shutdown():
                self._has_news = False
                outcomes = [outcome.json for outcome in self._monitor.outcomes.values()]
                self._verdicts.publish(json.dumps({"monitors": outcomes}))

    def _publish(self, event: object) -> None:
        if not rospy.is_shutdown():
            self._events.publish(json.dumps(event))

    def _tell(self, event: events.Event) -> None:
        self._has_news = True
        self._publish(event.json)
        if isinstance(event, events.Caveat | events.ViolationBegan):
            rospy.logwarn("%s", json.dumps(event.json))

    def _control(self, message: Any) -> None:
        def obey() -> None:
            self._has_news = True
            try:
                self._monitor.push_json(" ".join(message.data.splitlines()))
            finally:
                self._subscribe()

        self._attempt(obey)

    def _subscribe(self) -> None:
        for field in self._monitor.fields:
            topic, *path = field.partition("[")[0].split(".")
            if not topic.startswith("/"):
                if field not in self._heard:
                    self._heard.add(field)
                    self._warn(f"no topic feeds `{field}`: write /topic.field, or declare `field {field} = ...`")
                continue
            if topic not in self._paths:
                self._paths[topic] = []
                rospy.Subscriber(topic, rospy.AnyMsg, self._take, topic)
            if path not in self._paths[topic]:
                self._paths[topic].append(path)
                self._heard.discard(topic)
                self._asked[topic] = time.monotonic()

    def _warn(self, message: str) -> None:
        rospy.logwarn("%s", message)
        self._publish({"event": "warning", "message": message})

    def _take(self, raw: Any, topic: str) -> None:
        header = raw._connection_header
        message = _message_class(header["type"], header["message_definition"])().deserialize(raw._buff)

        def push() -> None:
            if topic not in self._heard:
                self._heard.add(topic)
                self._asked.pop(topic, None)
                self._check(message, topic)
            self._push({topic: _read(message, self._paths[topic])})

        self._attempt(push)

    def _check(self, message: Any, topic: str) -> None:
        """Warns of fields that a topic's messages lack: a stream has no end at which they would be missed."""
        for path in self._paths[topic]:
            value = message
            for name in path:
                slots = {slot.lower(): slot for slot in getattr(value, "__slots__", ())}
                if not slots:
                    break
                if name.lower() not in slots:
                    field = ".".join([topic, *path])
                    self._warn(f"`{field}` waits for ever: there is no `{name}`, only {', '.join(slots.values())}")
                    break
                value = getattr(value, slots[name.lower()])

    def _keep_watch(self) -> None:
        began, has_warned = time.monotonic(), False
        while not rospy.is_shutdown():
            time.sleep(0.2)
            with self._lock:
                if not has_warned and rospy.get_rostime().is_zero() and time.monotonic() > began + PATIENCE:
                    has_warned = True
                    self._warn("/use_sim_time is set and /clock is silent, so no formula has begun")
                for topic in [topic for topic, asked in self._asked.items() if time.monotonic() > asked + PATIENCE]:
                    del self._asked[topic]
                    self._warn(f"{topic} is silent, so the formulas that read it have not begun")

    def _push(self, fields: dict[str, object]) -> None:
        """Makes a sample. Without fields, that lets deadlines pass while the topics are silent."""
        if fields or not self._untimed:
            self._untimed.append(fields)
        # Simulated time is 0 until /clock is heard. What comes before, such as a latched message, gets the first time.
        while (now := rospy.get_rostime().to_nsec()) and self._untimed:
            self._monitor.push(Decimal(now).scaleb(-6), self._untimed.popleft())


def main() -> int:
    parser = argparse.ArgumentParser(prog="vipars-ros-monitor", description=__doc__)
    parser.add_argument("--spec", action="append", default=[], help="a spec or chronicles (.crs); may be repeated")
    parser.add_argument("--formula", action="append", default=[], help="a formula to watch; may be repeated")
    parser.add_argument("--stale", type=float, metavar="MS", help="take a value that is older than this as unknown")
    parser.add_argument("--heartbeat", type=float, default=100, metavar="MS", help="make a sample at least this often")
    arguments = parser.parse_args(rospy.myargv()[1:])
    if not (1 <= arguments.heartbeat < 1e9 and 0 <= (arguments.stale or 0) < 1e12):
        parser.error("--heartbeat is 1 ms or more, and --stale 0 or more")
    monitor = Monitor(stale=arguments.stale)
    try:
        for path in arguments.spec:
            monitor.load(path)
        for formula in arguments.formula:
            monitor.add(formula, formula)
    except Error as error:
        print(error, file=sys.stderr)
        return 2
    rospy.init_node("vipars_monitor")
    Node(monitor, arguments.heartbeat / 1000)
    rospy.spin()
    return 0


if __name__ == "__main__":
    sys.exit(main())
