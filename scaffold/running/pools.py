"""Sending batches of jobs to other processes: on the local cores, or on a Dask cluster."""

import copyreg
import os
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import ExitStack
from typing import Any, TypeAliasType
from uuid import uuid4

import loky

from scaffold.core.errors import InputError
from scaffold.running.job import Job, Outcome, do_all
from scaffold.running.startup import start_worker

CLOSED = "The Dask cluster has closed."
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

type Batch = list[Job]
type Done = dict[str, Outcome]  # by job key
# Yields what finishes. Returns the batches that may have killed a worker, and others lost.
type Attempt = Generator[Done, None, tuple[list[Batch], list[Batch]]]


class LocalPool:
    """Worker processes on this machine.

    Unlike the standard library's pool, loky can send classes from a script or a notebook.
    """

    def __init__(self, count: int, jobs: Sequence[Job]) -> None:
        self.count = count
        # Workers are kept between calls, but may then hold old versions of the user's modules.
        # A new value in their environment makes loky start new ones.
        fresh = uuid4().hex if any(job.code.is_users for job in jobs) else ""
        self.environment = ONE_THREAD | {"SCAFFOLD_WORKERS": fresh}

    def executor(self) -> Any:
        """Return the pool of processes, starting it if need be."""
        return loky.get_reusable_executor(
            self.count, initializer=start_worker, initargs=(os.getpid(),), env=self.environment
        )

    def attempt(self, batches: list[Batch]) -> Attempt:
        """Submit the batches once, and yield the outcomes of those that finish."""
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
        running = lost[: self.count]
        waiting = lost[self.count :]
        return running, waiting


class ClusterPool:
    """The workers of a Dask cluster. `scheduler` is a Dask client, a cluster or an address."""

    def __init__(self, scheduler: Any, stack: ExitStack) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError('A scheduler needs Dask: pip install ".[cluster]"') from None
        self.dask = distributed
        self.client = scheduler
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
        """Submit the batches once, and yield the outcomes of those that finish."""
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


def _on_dask(batch: Batch) -> list[Outcome]:
    """Do a batch on a Dask worker, within that worker's memory limit."""
    from distributed import get_worker

    return do_all(batch, get_worker().memory_manager.memory_limit)


def _collect(batch: Batch, future: Any) -> Done:
    """Return a finished batch's outcomes. If it failed as a whole, each job has that error."""
    error = future.exception()
    if error:
        return by_job_key(batch, [Outcome(error=error)] * len(batch))
    return by_job_key(batch, future.result())


def by_job_key(batch: Batch, outcomes: list[Outcome]) -> Done:
    """Label a batch's outcomes with the keys of its jobs."""
    return {job.key: outcome for job, outcome in zip(batch, outcomes, strict=True)}


def _alias_by_value(alias: TypeAliasType) -> Any:
    """Pickle a script's `type Rate = float` whole, since a worker cannot import the script."""
    if alias.__module__ != "__main__":
        return alias.__name__
    return TypeAliasType, (alias.__name__, alias.__value__)


copyreg.pickle(TypeAliasType, _alias_by_value)
