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

type SummaryOrError = pd.DataFrame | Exception


@dataclass
class Simulator:
    """Simulates the points of a fit."""

    template: Experiment  # all points share its code, and whether it is local
    runner: Runner

    def summaries(self, requests: list[Request], subjects: Array) -> list[SummaryOrError]:
        """Simulate requests of one point each. Return each one's summary, or why it has none."""
        by_request = [self._entries(request, set(subjects)) for request in requests]
        all_entries = []
        for entries in by_request:
            if not isinstance(entries, Exception):
                all_entries += entries
        done = self.outcomes(all_entries)
        return [
            entries if isinstance(entries, Exception) else summary_of(entries, done)
            for entries in by_request
        ]

    def outcomes(self, entries: list[Entry]) -> dict[str, Outcome]:
        """Reuse or do these jobs, and return their outcomes by key."""
        done = self.runner.reusable(entries)
        missing = {entry.job.key: entry.job for entry in entries if entry.job.key not in done}
        with closing(self.runner.execute(list(missing.values()))) as arriving:
            for batch in arriving:
                done |= batch
        return done

    def summary(self, request: Request, subjects: Array) -> pd.DataFrame:
        """Simulate a request of one point, and return its summary or raise its error."""
        (summary,) = self.summaries([request], subjects)
        if isinstance(summary, Exception):
            raise summary
        return summary

    def _entries(self, request: Request, subjects: set[int]) -> list[Entry] | Exception:
        """Return these subjects' entries, or the error for settings that are not allowed."""
        try:
            experiment = Experiment(request, self.template.local, self.template.code)
        except InputError as error:  # values that are each allowed may not go together
            return error
        return [entry for entry in experiment.entries if entry.job.subject.number in subjects]


def summary_of(entries: list[Entry], done: dict[str, Outcome]) -> SummaryOrError:
    """Return the summary of one point's jobs, or the error of one that failed."""
    rows = []
    for entry in entries:
        job = entry.job
        outcome = done[job.key]
        if isinstance(outcome.error, Exception):  # part of a cohort is no result
            return outcome.error
        labels = {
            "learner": entry.group.learner,
            "condition": entry.group.condition,
            "subject": job.subject.number,
        }
        for phase, measures in outcome.measures.items():
            rows.append(labels | {"phase": phase} | measures | job.settings.task.subject_labels())
    return pd.DataFrame(rows)
