"""Getting the outcomes of jobs: from the journal where it can be trusted, and else from workers."""

import logging
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing

from scaffold.running.executors import Workers
from scaffold.running.experiment import Entry
from scaffold.running.interrupts import noting_interrupts
from scaffold.running.job import Job
from scaffold.running.journal import Journal
from scaffold.running.pools import Done

log = logging.getLogger("scaffold")

type Arm = tuple[str, str]  # a learner and a condition


class Runner:
    """Does the jobs of one command.

    A job's key misses what the user's code reads by itself, such as a file. So before such jobs
    are reused, one for each learner and condition is done again, and must come out the same.
    """

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self.journal: Journal | None = None  # None while there is no folder to save to
        self._repeated: Done = {}  # finished jobs that were done again, as a check
        self._warned: set[str] = set()
        self._trusted: set[Arm] = set()  # those whose finished jobs have been checked

    def reusable(self, entries: Sequence[Entry]) -> Done:
        """Return the outcomes in the journal that still hold, and remove those that do not."""
        if self.journal is None:
            return {}
        keys = {entry.job.key for entry in entries}
        done = self.journal.read(keys)
        unchecked = [entry for entry in entries if _arm(entry) not in self._trusted]
        checksums = {key: outcome.checksum for key, outcome in done.items()}
        changed = self.changed_jobs(unchecked, checksums)
        self._trusted |= {_arm(entry) for entry in unchecked if entry.job.key in done}
        if not changed:
            return done
        names = ", ".join(dict.fromkeys(job.learner.name for job in changed))
        log.warning(
            f"A finished job of {names} now gives another result, so all are done again. Your "
            "code reads something that has changed, or draws random numbers without subject.rng."
        )
        outdated = tuple(job.code.hash for job in changed)
        self.journal.forget(lambda key: key.startswith(outdated))
        return self.journal.read(keys)

    def changed_jobs(self, entries: Iterable[Entry], checksums: Mapping[str, str]) -> list[Job]:
        """Repeat a sample of finished jobs, and return those that come out differently.

        Args:
            entries: The jobs that this command wants.
            checksums: The checksums of finished jobs by key, newest last.
        """
        wanted = {entry.job.key: entry for entry in entries if entry.job.code.is_users}
        sample: dict[Arm, Job] = {}
        # One that was repeated already, or else the newest,
        # since a sweep's first point often switches a mechanism off.
        for key in (*self._repeated, *reversed(list(checksums))):
            if key in wanted and key in checksums:
                sample.setdefault(_arm(wanted[key]), wanted[key].job)
        jobs = sample.values()
        self._repeat([job for job in jobs if job.key not in self._repeated])
        return [job for job in jobs if self._repeated[job.key].checksum != checksums[job.key]]

    def execute(self, jobs: Sequence[Job]) -> Generator[Done]:
        """Yield batches of outcomes, each written to the journal before it is handed on."""
        with closing(self._from_workers(jobs)) as arriving:
            for batch in arriving:
                if self.journal:
                    succeeded = {
                        key: outcome for key, outcome in batch.items() if not outcome.error
                    }
                    self.journal.add(succeeded)
                yield batch

    def _repeat(self, jobs: Sequence[Job]) -> None:
        """Do finished jobs again, and keep their outcomes apart from the journal."""
        with closing(self._from_workers(jobs)) as arriving:
            for batch in arriving:
                for outcome in batch.values():
                    if outcome.error:  # which may pass, and is no reason to discard finished work
                        raise outcome.error
                self._repeated |= batch

    def _from_workers(self, jobs: Sequence[Job]) -> Generator[Done]:
        """Yield batches of outcomes, pass on their warnings, and stop at Ctrl-C."""
        with (
            noting_interrupts() as stop_if_interrupted,
            closing(self.workers.execute(jobs)) as arriving,
        ):
            for batch in arriving:
                stop_if_interrupted()
                for outcome in batch.values():
                    self._warn_once(outcome.warnings)
                yield batch

    def _warn_once(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if warning not in self._warned:
                log.warning(warning)
                self._warned.add(warning)


def sample_checksums(entries: Iterable[Entry], outcomes: Done) -> dict[str, str]:
    """Return one checksum for each learner and condition, for a saved result to be checked by."""
    sample: dict[Arm, str] = {}
    for entry in entries:
        if entry.job.code.is_users and not outcomes[entry.job.key].error:
            sample[_arm(entry)] = entry.job.key
    return {key: outcomes[key].checksum for key in sample.values()}


def _arm(entry: Entry) -> Arm:
    return entry.group.learner, entry.group.condition
