"""A fit to participants' reaction times."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy

from scaffold import statistics
from scaffold.core.errors import InputError
from scaffold.fitting.objective import CHI_SQUARE, Score, Simulate

LEFT_OUT = 3  # every third participant


class ReactionTimes:
    """The objective for reaction times.

    The loss is minus the mean `added_r2` of the participants that the search sees.
    """

    identity = "reaction times"  # the task's own inputs say which

    def __init__(self, subjects: range, different_people: bool) -> None:
        """Without `different_people`, all subjects are simulations of the same person."""
        self.everybody = np.array(subjects)
        self.left_out = (self.everybody % LEFT_OUT == LEFT_OUT - 1) & different_people
        self.subjects = self.everybody[~self.left_out]

    def check(self, summary: pd.DataFrame) -> None:
        if "added_r2" not in summary:
            raise InputError("This task has no reaction times: give --target.")

    def score(self, summary: pd.DataFrame) -> Score:
        parts = _by_participant(summary).dropna()
        if parts.empty:
            return Score.failed("No participant has enough usable reaction times.")
        return Score(-float(parts.added_r2.mean()), parts)

    def excess(self, score: Score, best: Score) -> float:
        """Return the extra loss as a multiple of what chance allows.

        That is the larger of two errors: of the trials within participants, and between them.
        """
        people = best.table
        unexplained = (1 - people.baseline_r2 - people.added_r2).mean()
        limit = CHI_SQUARE * unexplained / people.trials.sum()
        differences = (people.added_r2 - score.table.added_r2).dropna()
        if len(differences) > 1:
            between_people = scipy.stats.t.ppf(0.975, len(differences) - 1) * differences.sem()
            limit = max(limit, between_people)
        return (score.loss - best.loss) / limit

    def validate(self, best: Score, simulate: Simulate, seed: int) -> pd.DataFrame:
        """Score everybody on a new seed, with the fitted settings and without."""
        summary = simulate(self.everybody, {"run.seed": seed})
        try:
            unfitted = simulate(self.everybody, {"run.seed": seed}, fitted=False)
            before = _by_participant(unfitted).added_r2
        except InputError:  # the chosen settings need not work without the fitted ones
            before = np.nan
        scores = _by_participant(summary).drop(columns="trials")
        left_out = summary.participant[summary.subject.isin(self.everybody[self.left_out])]
        scores.insert(0, "left_out", scores.index.isin(left_out))
        return scores.assign(added_r2_before=before).reset_index()

    def verdict(self, scores: pd.DataFrame, best: Score, settings: int) -> Iterator[str]:
        unscored = scores.participant[scores.added_r2.isna()]
        if len(unscored):
            yield f"Too few usable reaction times to score: {', '.join(unscored)}."
        scores = scores.dropna(subset="added_r2")
        for left_out, people in scores.groupby("left_out"):
            who = "left out of the fit" if left_out else "in the fit"
            yield (
                f"Mean added_r2 of the {len(people)} {who}, on a new seed: "
                f"{people.added_r2.mean():.4f}, against {people.added_r2_before.mean():.4f} before."
            )
        if not scores.left_out.any():
            yield (
                f"No participant was left out, which takes at least {LEFT_OUT}. So this score is "
                "on the data that were fitted, and is flattered by the search."
            )


def _by_participant(summary: pd.DataFrame) -> pd.DataFrame:
    """Return each participant's last-phase scores and number of trials in all phases."""
    trials = summary.groupby("subject").trials.transform("sum")
    last = statistics.last_phase(summary.assign(trials=trials))
    return last.groupby("participant", sort=False)[["baseline_r2", "added_r2", "trials"]].mean()
