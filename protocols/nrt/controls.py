"""What the benefit of sleep on the Number Reduction Task depends on."""

import pandas as pd

import scaffold
from protocols.common import retest, write
from scaffold import plots, statistics

READOUTS = {
    "Last response": {},
    "Early answer": {"task.cue": 4},
    "Early answer, with review": {"task.cue": 4, "readout.review_rate": 0.15},
    "The first release's readout": {"readout.window": "after-cue", "readout.weight_mean": 0},
}
RATES = [0.005, 0.01, 0.02, 0.03, 0.05, 0.15, 0.5]
TIME_CONSTANTS = [5, 10, 15, 17.5, 20, 25, 30, 40, 60]


def scores(result):
    """Criterion, and medians over subjects. The decision time is over the last 50 trials."""
    rows = retest(result)
    table = statistics.criterion(rows).drop(columns=["learner", "phase"]).set_index("condition")
    times = result.trial_table(phase="retest").groupby(["condition", "subject"]).tail(50)
    groups = rows.groupby("condition")
    table[["soonest", "latest"]] = groups.trials_to_criterion.agg(["min", "max"])
    table[["accuracy", "completion"]] = groups[["accuracy", "completion"]].median()
    table["decision_ms"] = times.groupby("condition").decision_ms.median()
    return table.reset_index()


def six_conditions():
    conditions = ["sleep", "wake", *scaffold.Spiking.controls]
    result, figure = scaffold.run("nrt", conditions=conditions, engine="fast"), plots.canvas(8, 3.2)
    left, right = figure.subplots(1, 2)
    plots.errors(result, ax=left)
    plots.criterion(result, ax=right)
    left.get_legend().remove()
    plots.legend_beside(right)
    write("nrt/conditions", figure, scores(result))


def readouts():
    figure, tables = plots.canvas(11, 5), []
    panels = figure.subplots(2, len(READOUTS), sharey="row")
    for (top, bottom), (name, settings) in zip(panels.T, READOUTS.items(), strict=True):
        result = scaffold.run("nrt", engine="fast", settings=settings)
        plots.errors(result, ax=top)
        top.set_title(name)
        plots.decision_times(result, ax=bottom)
        bottom.set_title("Sleep group, before and after")
        tables.append(scores(result).assign(readout=name))
    write("nrt/readouts", figure, pd.concat(tables))


def long_wake():
    result = scaffold.run("nrt", engine="fast", settings={"task.retest": 3000})
    ax = plots.errors(result, window=50).axes[0]
    plots.log_scale(ax)
    ax.set_xlim(left=50)
    write("nrt/long-wake", ax.figure, scores(result))


def median_trials(ax, result, key):
    table = statistics.criterion(retest(result)).drop(columns=["learner", "phase"])
    for condition, rows in table.groupby("condition"):
        colour = plots.CONDITIONS[condition]
        ax.plot(rows[key], rows.median_trials, "o-", ms=3, color=colour, label=condition)
    ax.set(ylabel="Median trials to criterion", ylim=(0, None))
    ax.legend()
    return table


def no_window():
    figure, tables = plots.canvas(7, 2.8), []
    settings = {"readout.window": "whole", "task.retest": 1500}
    for ax, protocol in zip(figure.subplots(1, 2), ("mirror", "nrt"), strict=True):
        result = scaffold.sweep(protocol, {"readout.rate": RATES}, settings=settings, out=False)
        tables.append(median_trials(ax, result, "readout.rate").assign(protocol=protocol))
        plots.log_scale(ax)
        ax.set(xlabel="Learning rate of the readout", title=f"{protocol}, with no decision window")
    write("nrt/no-window", figure, pd.concat(tables))


def time_constant():
    vary, ax = {"readout.tau_ms": TIME_CONSTANTS}, plots.canvas().subplots()
    result = scaffold.sweep("nrt", vary, out=False)
    table = median_trials(ax, result, "readout.tau_ms")
    ax.set(xlabel="Time constant of the readout (ms)", title="Where most reach it in 300 trials")
    write("nrt/readout-tau", ax.figure, table)


@plots.styled
def main():
    for study in (six_conditions, readouts, long_wake, no_window, time_constant):
        study()


if __name__ == "__main__":
    main()
