"""The field's plain baseline: fading counts of what has followed each context."""

from collections import ChainMap

import numpy as np

from scaffold.core.learner import Learner
from scaffold.core.schedule import Probe, Record, Schedule
from scaffold.core.seeds import Subject
from scaffold.core.settings.section import Flat, setting
from scaffold.core.settings.shared import Settings


class Counts(Learner):
    """Each token's chance is in proportion to one plus its count. Sleep does nothing to it."""

    order: int = setting(2, "Items of context", ge=0, le=24)
    memory: float = setting(0.95, "What is left of a context's counts after one use", gt=0, le=1)

    def learn(self, schedule: Schedule, settings: Settings, subject: Subject) -> Record:
        table: dict[tuple[int, ...], list[float]] = {}
        no_counts = [0.0] * len(schedule.tokens)
        scores = []
        for phase, runs in schedule.questions(self.order):
            counts_by_trial = []
            for run in runs:
                # What a probe teaches is written beside the table, and thrown away.
                known = ChainMap({}, table) if isinstance(phase, Probe) else table
                for context, answer in run:
                    counts = known.get(context, no_counts)
                    counts_by_trial.append(counts)
                    known[context] = [count * self.memory for count in counts]
                    known[context][answer] += 1
            odds = np.array(counts_by_trial) + 1
            scores.append(np.log(odds / odds.sum(axis=1, keepdims=True)))
        return Record(scores, log_probabilities=True)

    def reads(self, schedule: Schedule, settings: Settings) -> Flat:
        longest = max(schedule.cue_of(phase) or self.order for phase in schedule.awake)
        return self.qualified({"order": min(self.order, longest), "memory": self.memory})
