"""The examples of docs/python.md and of the package's own documentation."""

import doctest
import re
import subprocess
import sys

from conftest import REPOSITORY

import vipars


def test_the_packages_example():
    assert doctest.testmod(vipars) == (0, 3)


def test_the_manuals_examples(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL)
    assert len(blocks) >= 3
    (tmp_path / "manual.py").write_text("\n".join(block for block in blocks if "scheduler:8786" not in block))
    subprocess.run([sys.executable, "manual.py"], cwd=tmp_path, check=True)


def test_the_stub_matches_the_compiled_module(tmp_path):
    subprocess.run([sys.executable, "-m", "mypy.stubtest", "vipars._native"], cwd=tmp_path, check=True)
