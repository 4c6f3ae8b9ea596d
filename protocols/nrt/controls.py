"""What the benefit of sleep on the Number Reduction Task depends on."""

import pandas as pd
from scaffold.conditions import CONTROLS, PAIR

import scaffold
from protocols.common import retest, write
from scaffold import plots, statistics
from scaffold.plots import CONDITIONS, canvas, log_scale, styled

TUNING_SEED = 1000
RATES = [0.002, 0.005, 0.015, 0.05, 0.15, 0.5, 1.5, 5, 15]
LONG = {"task.retest": 10_000}
READOUTS = {
    "Last response, after the cue": {},
    "Early answer, from A B C D": {"task.cue": 4},
    "Last response, whole window": {"readout.window": "whole"},
}


def run(settings, conditions=tuple(PAIR)):
    return scaffold.run("nrt", conditions=conditions, engine="fast", settings=settings)


def scores(result):
    rows = retest(result)
    medians = rows.groupby("condition", sort=False)[["accuracy", "completion"]].median()
    table = statistics.criterion(rows).drop(columns=["learner", "phase"])
    return table.join(medians, on="condition")


def at_best_rate(settings, condition):
    """One group, at the readout rate that brings other subjects to criterion soonest."""
    tuning = scaffold.sweep(
        "nrt",
        {"readout.rate": RATES},
        conditions=[condition],
        seed=TUNING_SEED,
        settings=settings,
        out=False,
    )
    ranked = statistics.describe(retest(tuning)).sort_values(
        ["median_trials", "accuracy"], ascending=[True, False]
    )
    rate = ranked["readout.rate"].iloc[0]
    result = run(settings | {"readout.rate": rate}, [condition])
    return result, scores(result).assign(rate=rate)


def six_conditions():
    result, figure = run({}, [*PAIR, *CONTROLS]), canvas(8, 3.2)
    left, right = figure.subplots(1, 2)
    plots.errors(result, ax=left)
    plots.criterion(result, ax=right)
    left.get_legend().remove()
    right.legend(loc="upper left", bbox_to_anchor=(1, 1))
    write("nrt/conditions", figure, scores(result))


def readouts():
    figure, tables = canvas(9, 5), []
    panels = figure.subplots(2, len(READOUTS), sharey="row")
    for (top, bottom), (name, settings) in zip(panels.T, READOUTS.items(), strict=True):
        result = run(settings)
        plots.errors(result, ax=top)
        top.set_title(name)
        plots.decision_times(result, ax=bottom)
        bottom.set_title("Sleep group, before and after")
        tuned = pd.concat(at_best_rate(settings, condition)[1] for condition in PAIR)
        table = scores(result).merge(tuned, on="condition", suffixes=("", "_at_best_rate"))
        tables.append(table.filter(regex="^(?!compl|subjects_)").assign(readout=name))
    write("nrt/readouts", figure, pd.concat(tables))


def long_wake():
    ax, tables = canvas(5, 3).subplots(), []
    for condition in PAIR:
        result, table = at_best_rate(LONG, condition)
        plots.errors(result, window=50, ax=ax)
        trials = retest(result).trials_to_criterion
        tables.append(table.assign(soonest=trials.min(), latest=trials.max()))
    log_scale(ax)
    ax.set(xlim=(50, None), title="Each group at its best readout rate")
    write("nrt/long-wake", ax.figure, pd.concat(tables))


def time_constant():
    table = pd.concat(
        at_best_rate({"readout.tau_ms": tau, "readout.tau_synapse_ms": tau / 4}, condition)[
            1
        ].assign(tau_ms=tau)
        for tau in (5, 10, 15, 20, 25, 30, 40, 60, 100)
        for condition in PAIR
    )
    figure = canvas(7, 2.8)
    for ax, measure, label in zip(
        figure.subplots(1, 2),
        ("reached", "median_trials"),
        ("Subjects of 22 at criterion in 300 trials", "Median trials, where most reach it"),
        strict=True,
    ):
        for condition, rows in table.groupby("condition"):
            ax.plot(rows.tau_ms, rows[measure], "o-", color=CONDITIONS[condition], label=condition)
        ax.set(xlabel="readout.tau_ms (default 15), each at its best rate", ylabel=label)
    ax.legend()
    write("nrt/readout-tau", figure, table)


if __name__ == "__main__":
    for study in (six_conditions, readouts, long_wake, time_constant):
        styled(study)()
