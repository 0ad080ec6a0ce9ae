"""The node against a real master on loopback. Debian's ROS belongs to its own Python, which runs both ends."""

import os
import shutil
import socket
import subprocess
import time
import xmlrpc.client
from pathlib import Path

from conftest import require

PYTHON = "/usr/bin/python3"


def set_parameter(master, name, value):
    """Waits for a master that has just been started."""
    deadline = time.monotonic() + 40
    while True:
        try:
            with xmlrpc.client.ServerProxy(master) as server:
                return server.setParam("/test", name, value)
        except ConnectionRefusedError:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def play(tmp_path, script, formulas, is_simulated=False):
    """Runs a master, the node with these formulas, and a script that plays the robot."""
    require(shutil.which("rosmaster"), "ROS")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {"ROS_MASTER_URI": f"http://127.0.0.1:{port}", "ROS_IP": "127.0.0.1", "ROS_HOME": str(tmp_path)}
    environment = os.environ | settings | {"ROS_HOSTNAME": "127.0.0.1", "PYTHONPATH": str(Path(__file__).parents[1])}
    spec = tmp_path / "safety.monitor"
    spec.write_text(formulas)
    commands = [[shutil.which("rosmaster"), "--core", "-p", str(port)], ["-m", "vipars.ros", "--spec", spec]]
    running = []
    try:
        for command in commands:
            running.append(subprocess.Popen([PYTHON, *command], env=environment))
            if len(running) == 1:
                set_parameter(settings["ROS_MASTER_URI"], "/use_sim_time", is_simulated)
        robot = subprocess.run([PYTHON, Path(__file__).with_name(script)], env=environment, timeout=180)
        assert robot.returncode == 0 and running[1].poll() is None
    finally:
        for process in running:
            process.kill()
            process.wait()


def test_topics_in_verdicts_out_and_monitors_that_come_and_go(tmp_path):
    play(tmp_path, "ros_robot.py", "field speed = /odom.twist.twist.linear.x\nformula slow: always speed < 1")


def test_simulated_time_loses_no_latched_message_and_tries_no_patience(tmp_path):
    formulas = "formula armed: /armed.data\nformula later: /later.data\nformula never: /silent.data"
    play(tmp_path, "ros_simulator.py", formulas, is_simulated=True)
