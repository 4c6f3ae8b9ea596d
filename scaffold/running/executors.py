"""Doing jobs: here, on the local cores or on a Dask cluster."""

import copyreg
import logging
import os
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import ExitStack
from datetime import timedelta
from itertools import chain
from math import ceil
from typing import Any, TypeAliasType
from uuid import uuid4

import loky

from scaffold.core.errors import InputError
from scaffold.core.machine import memory_limit
from scaffold.running.experiment import Experiment
from scaffold.running.job import Job, Outcome, do_all
from scaffold.running.request import Request
from scaffold.running.startup import start_worker
from scaffold.running.users_code import hash_imported

log = logging.getLogger("scaffold")

BATCH_SECONDS = 0.25  # long beside the cost of sending a batch, short beside a user's patience
START_SECONDS = 1.5  # work that is done sooner than workers would start
CLUSTER_TRIALS = 256  # jobs that are timed first: enough to keep a cluster busy meanwhile
MAX_WORKERS = 1024
CLOSED = "The Dask cluster has closed."
OTHER_CODE = (
    "A module of yours is not in memory what it is when imported anew: its file was edited, or "
    "one of its variables has changed."
)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

type Batch = list[Job]
type Done = dict[str, Outcome]  # by job key
# Yields what finishes. Returns the batches that may have killed a worker, and others lost.
type Attempt = Generator[Done, None, tuple[list[Batch], list[Batch]]]


class Workers(ExitStack):
    """Those of one command. They start when first needed, and serve all its `rounds` of jobs."""

    def __init__(self, asked: int | None, scheduler: Any, rounds: int = 1) -> None:
        super().__init__()
        self.asked, self.scheduler, self.rounds = asked, scheduler, rounds
        self._pool: Local | Cluster | None = None
        self._count = 1
        self._pace: float | None = None  # how many times longer jobs take than their estimate
        _check_count(asked)

    def execute(self, jobs: Sequence[Job]) -> Generator[Done]:
        """Batches of outcomes, as they arrive."""
        if self._pace is None and any(job.code.is_users for job in jobs):
            # A user's code may take far longer than its estimate, so a few jobs are timed first.
            first = CLUSTER_TRIALS if self.scheduler is not None else self.asked or 1
            seconds = []
            for done in self._do([[job] for job in jobs[:first]], self.asked or 1, jobs):
                seconds += [outcome.seconds for outcome in done.values()]
                yield done
            self._pace = max(sum(seconds) / sum(job.cost.seconds for job in jobs[:first]), 1)
            jobs = jobs[first:]
        if jobs:
            pace = self._pace or 1
            count = local_workers(jobs, self.asked, self.rounds * pace)
            yield from self._do(list(_batches(jobs, pace)), count, jobs)

    def _do(self, batches: list[Batch], count: int, jobs: Sequence[Job]) -> Iterator[Done]:
        if self._pool is None and self.scheduler is not None:
            self._pool = Cluster(self.scheduler, self)
            if _other_code(self._pool, jobs):
                raise InputError(f"{OTHER_CODE} Restart Python, with the same files on all sides.")
        elif self.scheduler is None and count > self._count:  # a later round may have more jobs
            self._pool, self._count = Local(count, jobs), count
            if _other_code(self._pool, jobs):
                log.warning(f"{OTHER_CODE} So all jobs are done in this process, on one core.")
                self._pool, self._count = None, MAX_WORKERS
        if self._pool is None:
            yield from (_by_key(batch, do_all(batch)) for batch in batches)
            return
        while batches:
            suspects, batches = yield from self._pool.attempt(batches)
            # Each is tried again alone, so that only a job that always kills its worker fails.
            for job in chain.from_iterable(suspects):
                if any((yield from self._pool.attempt([[job]]))):
                    death = BrokenExecutor("Its worker was killed, perhaps for want of memory.")
                    yield {job.key: Outcome(error=death)}


class Local:
    """Unlike the standard library's pool, loky can send classes from a script or a notebook."""

    def __init__(self, count: int, jobs: Sequence[Job]) -> None:
        self.count = count
        # Workers are kept between calls, but may then hold old versions of the user's modules.
        fresh = uuid4().hex if any(job.code.is_users for job in jobs) else ""
        self.environment = ONE_THREAD | {"SCAFFOLD_WORKERS": fresh}

    def executor(self) -> Any:
        """Return the pool of processes, starting it if need be."""
        return loky.get_reusable_executor(
            self.count, initializer=start_worker, initargs=(os.getpid(),), env=self.environment
        )

    def attempt(self, batches: list[Batch]) -> Attempt:
        executor = self.executor()
        try:
            pending = {executor.submit(do_all, batch): batch for batch in batches}
            for future in as_completed(pending):
                if not isinstance(future.exception(), BrokenExecutor):
                    yield _collect(pending.pop(future), future)
        except BaseException:
            executor.shutdown(kill_workers=True)
            raise
        lost = list(pending.values())  # a worker that dies takes the whole pool along
        return lost[: self.count], lost[self.count :]


class Cluster:
    """`scheduler` is a Dask client, a cluster or an address."""

    def __init__(self, scheduler: Any, stack: ExitStack) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError('A scheduler needs Dask: pip install ".[cluster]"') from None
        self.dask, self.client = distributed, scheduler
        if not isinstance(scheduler, distributed.Client):
            try:
                self.client = stack.enter_context(
                    distributed.Client(scheduler, set_as_default=False)
                )
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None

    def executor(self) -> Any:
        """Return the client, as an executor of the standard library's kind."""
        if self.client.status != "running":
            raise ConnectionError(CLOSED)
        return self.client.get_executor(pure=False)

    def attempt(self, batches: list[Batch]) -> Attempt:
        if self.client.status != "running":
            raise ConnectionError(CLOSED)
        killers = []
        pending = {self.client.submit(_on_dask, batch, pure=False): batch for batch in batches}
        try:
            for future in self.dask.as_completed(pending, loop=self.client.loop):
                if future.cancelled() or self.client.status != "running":
                    raise ConnectionError(CLOSED)
                if isinstance(future.exception(), self.dask.KilledWorker):
                    killers.append(pending.pop(future))
                else:
                    yield _collect(pending.pop(future), future)
        finally:
            if pending and self.client.status == "running":
                self.client.cancel(list(pending))
        return killers, []


def _other_code(pool: Local | Cluster, jobs: Sequence[Job]) -> bool:
    """Tell whether a worker imports other code or values than this process has in memory."""
    for code in {job.code for job in jobs if job.code.imported}:
        if pool.executor().submit(hash_imported, code.imported).result() != code.imported_hash:
            return True
    return False


def _alias_by_value(alias: TypeAliasType) -> Any:
    """Pickle a script's `type Rate = float` whole, since a worker cannot import the script."""
    if alias.__module__ != "__main__":
        return alias.__name__
    return TypeAliasType, (alias.__name__, alias.__value__)


copyreg.pickle(TypeAliasType, _alias_by_value)


def _check_count(workers: int | None) -> None:
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"workers = {workers} is not allowed: give 1 to {MAX_WORKERS}.")


def _on_dask(batch: Batch) -> list[Outcome]:
    from distributed import get_worker

    return do_all(batch, get_worker().memory_manager.memory_limit)


def _collect(batch: Batch, future: Any) -> Done:
    error = future.exception()
    return _by_key(batch, [Outcome(error=error)] * len(batch) if error else future.result())


def _by_key(batch: Batch, outcomes: list[Outcome]) -> Done:
    return {job.key: outcome for job, outcome in zip(batch, outcomes, strict=True)}


def _batches(jobs: Sequence[Job], pace: float) -> Iterator[Batch]:
    batch, total = [], 0.0
    for job in jobs:
        batch.append(job)
        total += pace * job.cost.seconds
        if total >= BATCH_SECONDS:
            yield batch
            batch, total = [], 0.0
    if batch:
        yield batch


def local_workers(jobs: Sequence[Job], asked: int | None, rounds: float = 1) -> int:
    """As many as asked for, or as the cores, the memory and the amount of work allow."""
    if asked is not None:
        return asked
    if rounds * sum(job.cost.seconds for job in jobs) < START_SECONDS:
        return 1
    fitting = int(memory_limit() // max(job.cost.memory for job in jobs))
    return max(1, min(loky.cpu_count(), fitting, len(jobs)))


def forecast(sample: Experiment, whole: Request, workers: int | None) -> str:
    """The size of a sweep, with rough estimates of time and disk space from some of its points."""
    jobs = [entry.job for entry in sample.entries]
    checked, points = len(sample.request.points), len(whole.points)
    scale = points / checked
    _check_count(workers)
    count = local_workers(jobs, workers, scale)
    setup = max(job.cost.setup_seconds for job in jobs)
    seconds = setup + scale * sum(job.cost.seconds for job in jobs) / min(count, len(jobs))
    kept = sum(2 * job.cost.kept_in_sweep for job in jobs if job.keep == "some")
    first, sampled = (len(next(iter(each.axes.values()))) for each in (whole, sample.request))
    disk = 1200 * scale * len(jobs) + kept * first / sampled
    lines = [
        sample.outline(whole, round(scale * len(jobs))),
        f"Time: about {timedelta(seconds=ceil(seconds))} (h:mm:ss) on {count} workers",
        f"Disk: about {disk / 1e6 + 1:,.0f} MB",
        f"Memory: about {max(job.cost.memory for job in jobs) / 1e9:.1f} GB a worker",
    ]
    if checked < points:
        lines.append(f"Checked {checked:,} of the points. The sweep checks all before it starts.")
    return "\n".join(lines)
