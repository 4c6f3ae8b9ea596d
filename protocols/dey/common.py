"""What the scripts for the figures of Dey et al. share."""

import numpy as np

import scaffold
from protocols.common import tokens_to_criterion
from scaffold.baselines.chunked import ChunkedRnn
from scaffold.baselines.rnn import Rnn
from scaffold.plots import band

SUBJECTS = 10
BIN = 1000  # tokens in each point of an error curve, as in the paper


class Forgiving:
    """A subject whose network diverges is kept, as one who only guesses."""

    def learn(self, schedule, settings, subject):
        try:
            return super().learn(schedule, settings, subject)
        except scaffold.InputError:
            trials = [len(schedule.targets(phase)) for phase in schedule.awake]
            guesses = [np.zeros((count, len(schedule.tokens))) for count in trials]
            return scaffold.Record(guesses, details={"diverged": {"flag": ((), np.array(True))}})


class Naive(Forgiving, Rnn):
    name = Rnn.name


class Chunked(Forgiving, ChunkedRnn):
    name, prefix = ChunkedRnn.name, ChunkedRnn.prefix


def cohort(learner, model=None, settings=None, protocol="srtt", condition="sleep"):
    """Run one group."""
    return scaffold.run(
        protocol,
        learners=[{"rnn": Naive, "chunked-rnn": Chunked}[learner]],
        conditions=[condition],
        subjects=SUBJECTS,
        model=model,
        settings=settings,
    )


def draw_error(ax, result, phases=("training", "retest"), **line):
    """Draw the error curve over these phases, and return their row of the table."""
    (group,) = result.groups
    correct = np.hstack([result.trials(*group, phase)["correct"] for phase in phases])
    error = 1 - correct.reshape(len(correct), -1, BIN).mean(axis=2)
    band(ax, (1 + np.arange(error.shape[1])) * BIN / 1000, error, linewidth=0.9, **line)

    rows = result.summary[result.summary.phase.isin(phases)]
    last = rows[rows.phase == phases[-1]]
    tokens = tokens_to_criterion(rows)
    diverged = result.tree["/".join(group)].children.get("diverged")
    return {
        "solved": (last.accuracy_position_2 >= 0.95).sum(),
        "diverged": diverged.sizes["recorded_subject"] if diverged is not None else 0,
        "subjects": len(last),
        "accuracy": last.accuracy.median(),
        "accuracy_position_2": last.accuracy_position_2.median(),
        "tokens_to_criterion": f"{tokens:.0f}" if np.isfinite(tokens) else "not reached",
    }


def finish_curves(figure, grid, entries=6, xlabel="Tokens experienced (thousands)"):
    """Label the panels, and mark the error of a learner that must guess only the entry."""
    floor = (1 - 1 / entries) / 4
    for ax in np.ravel(grid):
        ax.axhline(floor, color="black", linestyle=":", linewidth=0.8, label="Best possible")
        ax.set_ylim(floor - 0.05, 0.45)
    figure.supxlabel(xlabel, fontsize="medium")
    figure.supylabel(f"Prediction error (median and quartiles of {SUBJECTS})", fontsize="medium")
