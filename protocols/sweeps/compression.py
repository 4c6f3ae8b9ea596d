"""Completion of the mirror against compression, with wake replay fixed at 80 or tied to sleep's."""

from itertools import product

import pandas as pd

import scaffold
from protocols.common import legend_above, retest, write
from scaffold import plots, statistics
from scaffold.plots import canvas, styled
from scaffold.spiking.plan import fine_enough

COMPRESSIONS = [1, 2, 5, 10, 14, 20, 28, 40, 57, 80, 113, 160, 226, 320, 453, 540, 640]
AXES = {
    "Wake replay at 80": "sleep.compression",
    "Wake replay tied": "sleep.compression+wake.compression",
}
MEASURES = ["completion_lag_1", "completion_lag_3", "completion_lag_5", "reached"]
CHECKED, CHECKED_SUBJECTS = [1, 14, 28, 40, 57, 160, 226, 320, 453, 540, 640], 60
MARKS = {20: ("In rats (20)", ":"), 80: ("Lerner's (80)", "--")}


def finer_step():
    """The same curves, at the default step and at a fifth of it."""
    rows = []
    for (name, axis), compression in product(AXES.items(), CHECKED):
        settings = dict.fromkeys(axis.split("+"), compression)
        job = scaffold.prepare("mirror", settings=settings, engine="fast").entries[0].job
        step = fine_enough(job.settings, asleep=True)
        for label, dt_ms in (("default", "auto"), ("a fifth", step / 5)):
            choices = {"conditions": ["sleep"], "engine": "fast", "subjects": CHECKED_SUBJECTS}
            result = scaffold.run("mirror", settings=settings | {"dt_ms": dt_ms}, **choices)
            means = statistics.counted(retest(result))[MEASURES].mean()
            rows.append({"wake": name, "compression": compression, "step": label, **means})
    write("sweeps/time-step", table=rows)


@styled
def main():
    figure, tables = canvas(10, 4.8), []
    grid = figure.subplots(len(AXES), len(MEASURES), sharex=True, sharey=True)
    for panels, (name, axis) in zip(grid, AXES.items(), strict=True):
        result = scaffold.sweep("mirror", {axis: COMPRESSIONS}, out=False)
        for ax, measure in zip(panels, MEASURES, strict=True):
            plots.curves(result, measure, ax=ax)
            ax.get_legend().remove()
            title = measure.replace("_", " ").replace("reached", "share at criterion")
            ax.set(title=title.capitalize(), xlabel="Compression", ylabel=name)
            ax.label_outer()
            for compression, (label, dashes) in MARKS.items():
                ax.axvline(compression, color="0.3", ls=dashes, lw=0.8, label=label)
        rows, keys = retest(result), ["sleep.compression", "condition"]
        table = statistics.criterion(rows)[[*keys, "reached", "median_trials"]]
        tables.append(
            table.join(rows.groupby(keys)[MEASURES[:3]].mean(), on=keys).assign(wake=name)
        )
        if axis == "sleep.compression":
            shown = {f"Compression {c}": result.weights(at=c) for c in (10, 20, 40, 80, 160)}
            write("sweeps/compression-weights", plots.strip(shown))
    legend_above(figure, ax, 4)
    write("sweeps/compression", figure, pd.concat(tables))
    finer_step()


if __name__ == "__main__":
    main()
