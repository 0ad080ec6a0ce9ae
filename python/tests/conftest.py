import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]

# Three steps, each of which is 1 with probability p, and a normal error at the end.
WALK = """
param p = 0.5
param sd = 0.1
process Walk<n = 0, x = 0> =
    if n == 3 then (Ran<normal(0, sd)><e>; Set<last, x + e>)
    else (Ran<bernoulli(p)><b>; (At<(x, 0)> # Delay<1 s>); Walk<n + 1, x + (if b then 1 else 0)>)
process SYS = Walk
criterion far: eventually [0, 4 s] (done and last > 2.5)
measure reach: last when done
"""


def require(is_there, what):
    """Skips aloud without something, but fails under CI."""
    if not is_there:
        assert os.environ.get("CI") != "true", f"{what} is absent under CI"
        pytest.skip(f"{what} is absent")


@pytest.fixture
def shared():
    folder = REPOSITORY.parent / "shared"
    require(folder.is_dir(), "../shared")
    return folder


@pytest.fixture
def walk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("walk.pars").write_text(WALK)
    return "walk.pars"
