"""Spreads work over a Dask cluster. Scheduling, and doing again what a lost worker had, are Dask's."""

import pickle
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")

# Enough tasks to even out the load, yet few, since each loads the mission. A cluster may still be growing.
TASKS_PER_THREAD = 8
FEWEST_TASKS = 32


def spread(client: "Client", work: Callable[[Any, list[T]], list[str]], job: object, items: list[T]) -> list[str]:
    """What `work` gives for the items, in their order."""
    dask: Any = client
    tasks = max(TASKS_PER_THREAD * sum(dask.nthreads().values()), FEWEST_TASKS)
    size = -(-len(items) // tasks)
    # Sent once, as a task: what is scattered would be lost with the worker that holds it.
    parcel = dask.submit(bytes, pickle.dumps((work, job, _native.VERSION)), pure=False)
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    futures = dask.map(vipars_task, batches, parcel=parcel, pure=False)
    try:
        return [answer for answers in dask.gather(futures) for answer in answers]
    finally:
        dask.cancel([*futures, parcel])


def vipars_task(items: list[Any], parcel: bytes) -> list[str]:
    """Runs on a worker. Dask's dashboard shows its name."""
    work, job, version = pickle.loads(parcel)
    if version != _native.VERSION:
        raise RuntimeError(f"the client has vipars {version}, and a worker {_native.VERSION}")
    answers: list[str] = work(job, items)
    return answers


# Dask runs a task on each of a worker's threads, so a task takes one.
def sample(inputs: dict[str, Any], shares: list[str]) -> list[str]:
    return _native.sample(inputs, {"threads": 1}, shares)


def points(job: tuple[dict[str, Any], list[str], int, dict[str, object]], indices: list[int]) -> list[str]:
    inputs, axes, levels, options = job
    return _native.Sweep(inputs, axes, levels).points(options | {"threads": 1}, indices)
