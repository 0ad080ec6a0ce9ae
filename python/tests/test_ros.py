"""The node against a real master on loopback. Debian's ROS belongs to its own Python, which runs both ends."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from conftest import require

PYTHON = "/usr/bin/python3"


def test_topics_in_verdicts_out_and_monitors_that_come_and_go(tmp_path):
    require(shutil.which("rosmaster"), "ROS")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {"ROS_MASTER_URI": f"http://127.0.0.1:{port}", "ROS_IP": "127.0.0.1", "ROS_HOME": str(tmp_path)}
    environment = os.environ | settings | {"ROS_HOSTNAME": "127.0.0.1", "PYTHONPATH": str(Path(__file__).parents[1])}
    spec = tmp_path / "safety.monitor"
    spec.write_text("field speed = /odom.twist.twist.linear.x\nformula slow: always speed < 1")
    commands = [[shutil.which("rosmaster"), "--core", "-p", str(port)], ["-m", "vipars.ros", "--spec", spec]]
    running = []
    try:
        for command in commands:
            running.append(subprocess.Popen([PYTHON, *command], env=environment))
            time.sleep(0.5)
        robot = subprocess.run([PYTHON, Path(__file__).with_name("ros_robot.py")], env=environment, timeout=180)
        assert robot.returncode == 0 and running[1].poll() is None
    finally:
        for process in running:
            process.kill()
            process.wait()
