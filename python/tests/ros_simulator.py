"""Plays a simulator that starts its clock late and far from 0, for `test_ros`, and checks what the node says."""

import json
import time

import rospy
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool, String

warnings, verdicts = [], {}


def until(is_so):
    deadline = time.monotonic() + 40
    while not is_so():
        assert time.monotonic() < deadline, (warnings, verdicts)
        time.sleep(0.02)


def keep(message):
    verdicts.update({each["name"]: each for each in json.loads(message.data)["monitors"]})


rospy.init_node("simulator")
clock = rospy.Publisher("/clock", Clock, queue_size=10)
armed = rospy.Publisher("/armed", Bool, queue_size=1, latch=True)
later = rospy.Publisher("/later", Bool, queue_size=1, latch=True)
rospy.Subscriber("/vipars_monitor/events", String, lambda event: warnings.append(json.loads(event.data).get("message", "")))
rospy.Subscriber("/vipars_monitor/verdicts", String, keep)
armed.publish(True)
until(lambda: verdicts and all(end.get_num_connections() for end in (clock, armed, later)))
time.sleep(0.3)

# The latched message has come before any time was known. The leap to 1,000 s uses up no patience.
assert verdicts["armed"]["verdict"] == "pending"
clock.publish(rospy.Time(1000))
time.sleep(0.3)
later.publish(True)
until(lambda: verdicts["armed"]["verdict"] == verdicts["later"]["verdict"] == "satisfied")
assert verdicts["armed"]["decided_at"] == 1_000_000

# The patience ends on the wall clock, although simulated time stands still.
until(lambda: any("/silent is silent" in warning for warning in warnings))
assert not any("/later is silent" in warning for warning in warnings), warnings
