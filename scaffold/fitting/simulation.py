"""From points to summaries, through the same jobs, workers and journal as a sweep."""

from contextlib import closing
from dataclasses import dataclass

import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.running.experiment import Entry, Experiment
from scaffold.running.job import Outcome
from scaffold.running.request import Request
from scaffold.running.runner import Runner


@dataclass
class Simulator:
    """Simulates the points of a fit."""

    like: Experiment  # whose code and place all points share
    runner: Runner

    def summaries(self, requests: list[Request], subjects: Array) -> list[pd.DataFrame | Exception]:
        """For each request, which has one point: these subjects' summary, or why there is none."""
        each = [self._entries(request, set(subjects)) for request in requests]
        done = self.outcomes([entry for own in each if isinstance(own, list) for entry in own])
        return [summary_of(own, done) if isinstance(own, list) else own for own in each]

    def outcomes(self, entries: list[Entry]) -> dict[str, Outcome]:
        """Reuse or do these jobs, and return their outcomes by key."""
        done = self.runner.reusable(entries)
        missing = {entry.job.key: entry.job for entry in entries if entry.job.key not in done}
        with closing(self.runner.execute(list(missing.values()))) as arriving:
            for batch in arriving:
                done |= batch
        return done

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


def summary_of(entries: list[Entry], done: dict[str, Outcome]) -> pd.DataFrame | Exception:
    """Return the summary of one point's jobs, or the error of one that failed."""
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
