"""Plays a robot and its operator for `test_ros`, and checks what the node says."""

import json
import time

import rospy
from nav_msgs.msg import Odometry
from std_msgs.msg import Bool, Float32MultiArray, String

events, verdicts = [], {}


def until(is_so, meanwhile=lambda: None):
    deadline = time.monotonic() + 40
    while not (found := is_so()):
        assert time.monotonic() < deadline, (events, verdicts)
        meanwhile()
        time.sleep(0.02)
    return found


def told(**fields):
    return lambda: next((event for event in events if fields.items() <= event.items()), None)


def drive(speed):
    message = Odometry()
    message.twist.twist.linear.x = speed
    odom.publish(message)


def keep(message):
    verdicts.update({each["name"]: each for each in json.loads(message.data)["monitors"]})


rospy.init_node("robot")
odom = rospy.Publisher("/odom", Odometry, queue_size=100)
scan = rospy.Publisher("/front/scan", Float32MultiArray, queue_size=100)
docked = rospy.Publisher("/docked", Bool, queue_size=1, latch=True)
control = rospy.Publisher("/vipars_monitor/control", String, queue_size=100)
listener = rospy.Subscriber("/vipars_monitor/events", String, lambda message: events.append(json.loads(message.data)))
rospy.Subscriber("/vipars_monitor/verdicts", String, keep)
until(lambda: verdicts and all(end.get_num_connections() for end in (odom, control, listener)))

# A mistake is answered, and the node goes on.
until(told(event="error"), lambda: control.publish('{"add": "bad", "formula": "always ("}'))
drive(0.5)
assert verdicts["slow"]["verdict"] == "pending"
drive(1.25)
until(told(event="verdict", name="slow", verdict="violated"))
drive(0.5)
until(told(event="violation", name="slow"))
until(lambda: verdicts["slow"]["margin"] == -0.25)

# A new formula brings its topic.
control.publish(json.dumps({"add": "near", "formula": "eventually min(/front/scan.data) < 0.5"}))
until(told(event="verdict", name="near", verdict="satisfied"), lambda: scan.publish(data=[2.0, 0.25]))

# A deadline passes although nothing more is published.
docked.publish(False)
control.publish(json.dumps({"add": "docks", "formula": "eventually [0, 500] /docked.data"}))
late = until(told(event="verdict", name="docks", verdict="violated"))
until(lambda: verdicts["docks"]["decided_at"] == late["decided_at"])
assert late["decided_at"] - verdicts["docks"]["started_at"] >= 500

# A removed formula takes its dependent group along, and hears no more.
for name in ("level", "forwards"):
    formula = "always speed > -1 and abs(/odom.pose.pose.position.z) < 1"
    control.publish(json.dumps({"add": name, "formula": formula, "group": "follow", "dependent": True}))
control.publish(json.dumps({"remove": "level"}))
until(told(event="removed", name="forwards", because_of="level"))
control.publish(json.dumps({"add": "reverses", "formula": "eventually speed < -1"}))
until(told(event="verdict", name="reverses"), lambda: drive(-2))
assert not told(event="verdict", name="forwards")()

# A misspelt field is named.
control.publish(json.dumps({"add": "typo", "formula": "always /odom.twist.twist.liner.x < 1"}))
until(lambda: any("no `liner`, only linear" in event.get("message", "") for event in events), lambda: drive(0))
