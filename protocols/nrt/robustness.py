"""The effect of sleep over quasi-random readouts, including where it vanishes or reverses."""

import pandas as pd

import scaffold
from protocols.common import retest, write
from scaffold import plots, statistics

POINTS, SUBJECTS, SUBJECTS_FOR_SHARES = 64, 10, 30
RANGES = {
    "readout.weight_mean": "lin:0:0.7",
    "readout.weight_sd": "log:0.02:0.4",
    "readout.margin": "lin:0:0.4",
    "readout.tau_ms": "lin:10:20",
}
WHOLE = {"readout.window": "whole"}
PANELS = {  # protocol, settings
    "nrt": ("nrt", {}),
    "mirror": ("mirror", {}),
    "nrt-human": ("nrt-human", {}),
    "nrt, no window": ("nrt", WHOLE),
    "mirror, no window": ("mirror", WHOLE),
    "nrt-human, 5,000 replays": ("nrt-human", {"sleep.replays": 5000}),
}
CLEAR = 1.25, 0.1  # a ratio of trials, and a difference of shares, that count as an effect


def by_readout(protocol, settings):
    """For each readout and condition: the share with insight, or else the mean trials."""
    human = protocol == "nrt-human"
    ranges = RANGES | {"readout.review_rate" if human else "readout.rate": "log:0.02:0.4"}
    subjects = SUBJECTS_FOR_SHARES if human else SUBJECTS
    choices = {"subjects": subjects, "settings": settings, "out": False}
    result = scaffold.sweep(protocol, ranges=ranges, points=POINTS, indices=False, **choices)
    rows = statistics.counted(retest(result))
    score = rows.insight if human else rows.trials_to_criterion.fillna(rows.trials)
    table = score.astype(float).groupby([rows[key] for key in (*ranges, "condition")]).mean()
    table = table.unstack("condition").reset_index()
    if human:
        gain, loss = table.sleep - table.wake >= CLEAR[1], table.wake - table.sleep >= CLEAR[1]
    else:
        gain, loss = table.wake >= CLEAR[0] * table.sleep, table.sleep >= CLEAR[0] * table.wake
    return table.assign(helps=gain, hurts=loss)


@plots.styled
def main():
    figure, tables = plots.canvas(10, 6.2), []
    grid = figure.subplots(2, 3)
    for ax, (name, (protocol, settings)) in zip(grid.flat, PANELS.items(), strict=True):
        table = by_readout(protocol, settings)
        dots = ax.scatter(table.wake, table.sleep, 14, table["readout.tau_ms"], vmin=10, vmax=20)
        what, top = ("Share with insight", 1) if protocol == "nrt-human" else ("Mean trials", 300)
        ax.plot([0, top], [0, top], color="0.6", linewidth=0.7, zorder=0)
        counts = f"sleep helps {table.helps.sum()}, hurts {table.hurts.sum()} of {len(table)}"
        ax.set(xlabel=f"{what}, awake", ylabel=f"{what}, after sleep", title=f"{name}\n{counts}")
        tables.append(table.assign(panel=name))
    figure.colorbar(dots, ax=grid, label="Time constant of the readout (ms)", shrink=0.5)
    write("nrt/robustness", figure, pd.concat(tables))


if __name__ == "__main__":
    main()
