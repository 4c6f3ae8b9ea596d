"""Doing jobs: here, on the local cores or on a Dask cluster, through one executor interface."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from itertools import chain
from math import ceil
from typing import Any

import loky

from scaffold.cost import COMPILE_SECONDS, memory_limit
from scaffold.errors import InputError
from scaffold.experiment import Entry, Experiment
from scaffold.job import Outcome, do_all
from scaffold.startup import start_worker

BATCH_SECONDS = 0.25  # long beside the cost of sending a batch, short beside a user's patience
START_SECONDS = 1.5  # work that is done sooner than workers would start
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Done = list[tuple[Entry, Outcome]]


def seconds(entry: Entry) -> float:
    on_brian2 = entry.learner == "spiking" and entry.job.settings.run.engine == "brian2"
    return entry.cost.brian2_seconds if on_brian2 else entry.cost.seconds


def local_workers(entries: Sequence[Entry], asked: int | None) -> int:
    """As many as asked for, or as the cores, the memory and the amount of work allow."""
    if asked is not None:
        if not 1 <= asked <= 1024:
            raise InputError(f"workers = {asked} is not allowed: give 1 to 1024.")
        return asked
    if sum(map(seconds, entries)) < START_SECONDS:
        return 1
    fitting = int(memory_limit() // max(entry.cost.memory for entry in entries))
    return max(1, min(loky.cpu_count(), fitting, len(entries)))


def forecast(experiment: Experiment, workers: int | None) -> str:
    """The size of a sweep, with rough estimates of its time and disk space."""
    entries, count = experiment.entries, local_workers(experiment.entries, workers)
    total = sum(map(seconds, entries)) + COMPILE_SECONDS * (experiment.engine == "brian2")
    disk = sum(1200 + 2 * e.cost.weights * (e.job.keep == "weights") for e in entries)
    grid = " × ".join(f"{len(values)} {axis}" for axis, values in experiment.axes.items())
    return (
        f"{len(experiment.points):,} grid points ({grid}), {experiment.run.subjects} subjects: "
        f"{len(entries):,} jobs on the {experiment.engine} engine.\n"
        f"Time: about {timedelta(seconds=ceil(total / count))} (h:mm:ss) on {count} workers.\n"
        f"Disk: about {disk / 1e6 + 1:,.0f} MB. "
        f"Memory: about {max(e.cost.memory for e in entries) / 1e9:.1f} GB a worker."
    )


def execute(
    entries: Sequence[Entry], workers: int | None, scheduler: Any
) -> Generator[Done, None, None]:
    """Batches of outcomes, as they arrive."""
    if not entries:
        return
    batches, count = list(_batches(entries)), local_workers(entries, workers)
    if scheduler is None and count == 1:
        for batch in batches:
            yield list(zip(batch, do_all([entry.job for entry in batch]), strict=True))
        return
    start = partial(_local, count) if scheduler is None else partial(_dask, scheduler)
    while batches:
        lost = yield from _attempt(start, batches)
        # A local worker that dies takes its pool along. Each job that was under way is tried
        # again alone, so that one that always kills its worker fails and the others finish.
        suspects, batches = lost[:count], lost[count:]
        for entry in chain.from_iterable(suspects):
            if (yield from _attempt(start, [[entry]])):
                death = BrokenExecutor("Its worker was killed, perhaps for want of memory.")
                yield [(entry, Outcome(error=death))]


def _attempt(
    start: Callable[[], AbstractContextManager[Executor]], batches: list[list[Entry]]
) -> Generator[Done, None, list[list[Entry]]]:
    """Yields what finishes, and returns in order the batches that were lost with the pool."""
    with start() as executor:
        pending = {executor.submit(do_all, [e.job for e in batch]): batch for batch in batches}
        for future in as_completed(pending):
            error: Any = future.exception()
            if not isinstance(error, BrokenExecutor):
                batch = pending.pop(future)
                outcomes = [Outcome(error=error)] * len(batch) if error else future.result()
                yield list(zip(batch, outcomes, strict=True))
    return list(pending.values())


def _batches(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    batch, total = [], 0.0
    for entry in entries:
        batch.append(entry)
        total += seconds(entry)
        if total >= BATCH_SECONDS:
            yield batch
            batch, total = [], 0.0
    if batch:
        yield batch


@contextmanager
def _local(workers: int) -> Iterator[Executor]:
    # Unlike the standard library's pool, loky can send classes defined in a script or notebook.
    executor = loky.get_reusable_executor(
        workers, initializer=start_worker, initargs=(os.getpid(),), env=ONE_THREAD
    )
    try:
        yield executor
    except BaseException:
        executor.shutdown(kill_workers=True)
        raise


@contextmanager
def _dask(scheduler: Any) -> Iterator[Executor]:
    """`scheduler` is an address or a client."""
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            try:
                from distributed import Client

                scheduler = stack.enter_context(Client(scheduler, set_as_default=False))
            except ImportError:
                raise InputError('A scheduler needs Dask: pip install ".[cluster]"') from None
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
        executor = scheduler.get_executor(pure=False)
        stack.callback(executor.shutdown, wait=False)  # cancels what is left
        yield executor
