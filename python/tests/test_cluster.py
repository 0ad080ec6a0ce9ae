"""A real scheduler with two worker processes on loopback, which cannot see the client's files."""

import contextlib
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest
from conftest import REPOSITORY
from distributed import Client, LocalCluster

import vipars


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("workers")):
        cluster = LocalCluster(2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        yield client


@contextlib.contextmanager
def killing_a_worker(client):
    """Kills one when some tasks are done and it is busy with another."""
    client.wait_for_workers(2)
    pids, killed, is_over = client.run(os.getpid), [], threading.Event()

    def tasks(dask_scheduler):
        own = [task for task in dask_scheduler.tasks.values() if "vipars_task" in str(task.key)]
        busy = [task.processing_on.address for task in own if task.processing_on]
        return sum(task.state == "memory" for task in own), busy

    def watch():
        while not is_over.is_set() and not killed:
            done, busy = client.run_on_scheduler(tasks)
            if done >= 2 and busy:
                os.kill(pids[busy[0]], signal.SIGKILL)
                killed.append(busy[0])
            time.sleep(0.005)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        is_over.set()
        watcher.join()
    assert killed and killed[0] not in client.nthreads()


@pytest.fixture
def office(walk):
    """The walk past a wall of a ROS map, in three more files."""
    shutil.copytree(REPOSITORY / "docs/tutorial", "maps")
    Path("office.pars").write_text(f"""
        use "{walk}"
        region walls = map("maps/office.yaml")
        criterion clear: always [0, 4 s] distance(position + (2, 2), walls) > 0.7""")
    return "office.pars"


@pytest.mark.parametrize("how", [{}, {"engine": "sample", "precision": 0.002}])
def test_one_job_gives_the_local_result(client, office, how):
    with_workers = vipars.verify(office, client=client, seed=4, **how)
    assert with_workers.json == vipars.verify(office, seed=4, **how).json
    assert with_workers["far"].probability == pytest.approx(1 / 8, abs=4 * (7 / 64 / with_workers.runs) ** 0.5)


def test_so_does_a_job_whose_shares_have_several_chunks(client, walk):
    Path("coin.pars").write_text(
        "random x ~ uniform(0, 1)  process SYS = Stop  criterion c: x < 0.3  measure m: round(7 * x) / 7 when done"
    )
    arguments = {"engine": "sample", "runs": 9_000_001}
    assert vipars.verify("coin.pars", client=client, **arguments).json == vipars.verify("coin.pars", **arguments).json


def test_one_job_survives_a_killed_worker(client, office):
    with killing_a_worker(client):
        with_workers = vipars.verify(office, client=client, runs=1e6)
    assert with_workers.json == vipars.verify(office, runs=1e6).json


def test_a_sweep_survives_a_killed_worker(client, office):
    arguments = {"mission": office, "vary": {"p": "0.1..0.9:0.1", "sd": [-1, 0.1, 0.2]}, "engine": "sample", "runs": 100_000}
    with killing_a_worker(client):
        with_workers = vipars.sweep(**arguments, client=client)
    assert with_workers.json == vipars.sweep(**arguments).json
    assert with_workers.array("far").shape == (9, 3)


def test_a_rare_error_is_the_local_one(client, walk):
    Path("rare.pars").write_text("random x ~ uniform(-0.00002, 1)  process SYS = Cond<(sqrt(x) > 0.5)>  criterion c: done")
    errors = []
    for where in (client, None):
        with pytest.raises(vipars.Error, match="sqrt") as caught:
            vipars.verify("rare.pars", engine="sample", runs=1e6, client=where)
        errors.append(str(caught.value))
    assert errors[0] == errors[1]
