"""From points to summaries, through the same jobs, workers and journal as a sweep."""

from contextlib import closing
from dataclasses import dataclass

import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.running.conduct import finishing
from scaffold.running.executors import Workers
from scaffold.running.experiment import Entry, Experiment
from scaffold.running.job import Outcome
from scaffold.running.journal import Journal
from scaffold.running.request import Request


@dataclass
class Simulator:
    like: Experiment  # whose code and place all points share
    workers: Workers
    journal: Journal | None = None

    def summaries(self, requests: list[Request], subjects: Array) -> list[pd.DataFrame | Exception]:
        """For each request, which has one point: these subjects' summary, or why there is none."""
        each = [self._entries(request, set(subjects)) for request in requests]
        jobs = {e.job.key: e.job for entries in each if isinstance(entries, list) for e in entries}
        done = self.journal.read(jobs) if self.journal else {}
        missing = [job for key, job in jobs.items() if key not in done]
        with closing(finishing(missing, self.workers, self.journal)) as arriving:
            for batch in arriving:
                done |= batch
        return [_summary(own, done) if isinstance(own, list) else own for own in each]

    def summary(self, request: Request, subjects: Array) -> pd.DataFrame:
        (found,) = self.summaries([request], subjects)
        if isinstance(found, Exception):
            raise found
        return found

    def _entries(self, request: Request, subjects: set[int]) -> list[Entry] | Exception:
        try:
            experiment = Experiment(request, self.like.local, self.like.code)
        except InputError as error:  # values that are each allowed may not go together
            return error
        return [entry for entry in experiment.entries if entry.job.subject.number in subjects]


def _summary(entries: list[Entry], done: dict[str, Outcome]) -> pd.DataFrame | Exception:
    rows = []
    for entry in entries:
        group, job, outcome = entry.group, entry.job, done[entry.job.key]
        if isinstance(outcome.error, Exception):  # part of a cohort is no result
            return outcome.error
        who = {
            "learner": group.learner,
            "condition": group.condition,
            "subject": job.subject.number,
        }
        for phase, measures in outcome.measures.items():
            rows.append(who | {"phase": phase} | measures | job.settings.task.subject_labels())
    return pd.DataFrame(rows)
