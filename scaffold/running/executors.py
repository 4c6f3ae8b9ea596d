"""Sharing jobs out among workers: how many to start, what to send each, and what to retry."""

import logging
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from datetime import timedelta
from itertools import chain
from math import ceil
from typing import Any

import loky

from scaffold.core.errors import InputError
from scaffold.core.machine import memory_limit
from scaffold.running.experiment import Experiment
from scaffold.running.job import Job, Outcome, do_all
from scaffold.running.pools import Batch, ClusterPool, Done, LocalPool, by_job_key
from scaffold.running.request import Request
from scaffold.running.users_code import hash_imported

log = logging.getLogger("scaffold")

BATCH_SECONDS = 0.25  # long beside the cost of sending a batch, short beside a user's patience
START_SECONDS = 1.5  # work that is done sooner than workers would start
CLUSTER_TIMED_JOBS = 256  # jobs that are timed first: enough to keep a cluster busy meanwhile
MAX_WORKERS = 1024
BYTES_PER_JOB = 1200  # roughly, on disk, without any arrays that it keeps
OTHER_CODE = (
    "A module of yours is not in memory what it is when imported anew: its file was edited, or "
    "one of its variables has changed."
)

type Pool = LocalPool | ClusterPool


class Workers(ExitStack):
    """The workers of one command: this process, local processes or a Dask cluster.

    They start when first needed, and serve all the command's `rounds` of jobs.
    """

    def __init__(self, requested: int | None, scheduler: Any, rounds: int = 1) -> None:
        super().__init__()
        _check_count(requested)
        self.requested = requested
        self.scheduler = scheduler
        self.rounds = rounds
        self._pool: Pool | None = None  # None while jobs are done in this process
        self._count = 1
        self._slowdown: float | None = None  # how many times longer jobs take than their estimate

    def execute(self, jobs: Sequence[Job]) -> Generator[Done]:
        """Do the jobs, and yield batches of outcomes as they arrive."""
        if self._slowdown is None and any(job.code.is_users for job in jobs):
            timed = yield from self._time_first_jobs(jobs)
            jobs = jobs[timed:]
        if jobs:
            slowdown = self._slowdown or 1
            count = _count_local_workers(jobs, self.requested, self.rounds * slowdown)
            self._start_pool(count, jobs)
            yield from self._do(list(_batches(jobs, slowdown)))

    def _time_first_jobs(self, jobs: Sequence[Job]) -> Generator[Done, None, int]:
        """Do and time a few jobs, since a user's code may take far longer than its estimate.

        Yields their outcomes, and returns how many they were.
        """
        count = self.requested or 1
        first_jobs = jobs[:count] if self.scheduler is None else jobs[:CLUSTER_TIMED_JOBS]
        self._start_pool(count, jobs)
        seconds = []
        for done in self._do([[job] for job in first_jobs]):
            seconds += [outcome.seconds for outcome in done.values()]
            yield done
        estimate = sum(job.cost.seconds for job in first_jobs)
        self._slowdown = max(sum(seconds) / estimate, 1)
        return len(first_jobs)

    def _start_pool(self, count: int, jobs: Sequence[Job]) -> None:
        """Connect to the cluster, or have at least `count` local workers, if not done already."""
        if self._pool is None and self.scheduler is not None:
            self._pool = ClusterPool(self.scheduler, self)
            if _imports_other_code(self._pool, jobs):
                raise InputError(f"{OTHER_CODE} Restart Python, with the same files on all sides.")
        elif self.scheduler is None and count > self._count:  # a later round may have more jobs
            self._pool = LocalPool(count, jobs)
            self._count = count
            if _imports_other_code(self._pool, jobs):
                log.warning(f"{OTHER_CODE} So all jobs are done in this process, on one core.")
                self._pool = None
                self._count = MAX_WORKERS  # so that no later round tries again

    def _do(self, batches: list[Batch]) -> Iterator[Done]:
        """Yield the outcomes of these batches, retrying any that a worker's death has lost."""
        if self._pool is None:
            for batch in batches:
                yield by_job_key(batch, do_all(batch))
            return
        while batches:
            suspects, batches = yield from self._pool.attempt(batches)
            # Each is tried again alone, so that only a job that always kills its worker fails.
            for job in chain.from_iterable(suspects):
                killed, lost = yield from self._pool.attempt([[job]])
                if killed or lost:
                    death = BrokenExecutor("Its worker was killed, perhaps for want of memory.")
                    yield {job.key: Outcome(error=death)}


def _imports_other_code(pool: Pool, jobs: Sequence[Job]) -> bool:
    """Tell whether a worker imports other code or values than this process has in memory."""
    for code in {job.code for job in jobs if job.code.imported}:
        workers_hash = pool.executor().submit(hash_imported, code.imported).result()
        if workers_hash != code.imported_hash:
            return True
    return False


def _check_count(workers: int | None) -> None:
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"workers = {workers} is not allowed: give 1 to {MAX_WORKERS}.")


def _batches(jobs: Sequence[Job], slowdown: float) -> Iterator[Batch]:
    """Group the jobs into batches that each take about BATCH_SECONDS, or one longer job."""
    batch = []
    seconds = 0.0
    for job in jobs:
        batch.append(job)
        seconds += slowdown * job.cost.seconds
        if seconds >= BATCH_SECONDS:
            yield batch
            batch = []
            seconds = 0.0
    if batch:
        yield batch


def _count_local_workers(jobs: Sequence[Job], requested: int | None, rounds: float = 1) -> int:
    """Return the number requested, or what the cores, the memory and the amount of work allow."""
    if requested is not None:
        return requested
    if rounds * sum(job.cost.seconds for job in jobs) < START_SECONDS:
        return 1
    fit_in_memory = int(memory_limit() // max(job.cost.memory for job in jobs))
    return max(1, min(loky.cpu_count(), fit_in_memory, len(jobs)))


def forecast(sample: Experiment, whole: Request, workers: int | None) -> str:
    """Describe a sweep's size, and estimate its time and space from a `sample` of its points."""
    _check_count(workers)
    jobs = [entry.job for entry in sample.entries]
    checked = len(sample.request.points)
    scale = len(whole.points) / checked
    count = _count_local_workers(jobs, workers, scale)

    setup = max(job.cost.setup_seconds for job in jobs)
    seconds = setup + scale * sum(job.cost.seconds for job in jobs) / min(count, len(jobs))
    # Arrays are kept along the first axis only, and twice: in the journal and in the result.
    arrays = sum(2 * job.cost.kept_in_sweep for job in jobs if job.keep == "some")
    arrays_in_whole = arrays * _first_axis_length(whole) / _first_axis_length(sample.request)
    disk = BYTES_PER_JOB * scale * len(jobs) + arrays_in_whole
    memory = max(job.cost.memory for job in jobs)

    lines = [
        sample.outline(whole, round(scale * len(jobs))),
        f"Time: about {timedelta(seconds=ceil(seconds))} (h:mm:ss) on {count} workers",
        f"Disk: about {disk / 1e6 + 1:,.0f} MB",
        f"Memory: about {memory / 1e9:.1f} GB a worker",
    ]
    if checked < len(whole.points):
        lines.append(f"Checked {checked:,} of the points. The sweep checks all before it starts.")
    return "\n".join(lines)


def _first_axis_length(request: Request) -> int:
    return len(next(iter(request.axes.values())))
