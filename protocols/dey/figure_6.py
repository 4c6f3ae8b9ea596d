"""Figure 6 of Dey et al.: the chunked RNN and its constant-tag ablation, by cells and window."""

from itertools import product

from protocols.common import legend_above, write
from protocols.dey.common import cohort, draw_error, finish_curves
from scaffold.plots import canvas, styled

MODELS = ("chunked-constant-tag", None, "chunked-dey")
UNITS = (15, 30, 50)
WINDOWS = (1, 3, 5, 7)


@styled
def main():
    figure, rows = canvas(7.5, 6), []
    grid = figure.subplots(len(MODELS), len(UNITS), sharex=True, sharey=True)
    for ax, (model, units) in zip(grid.flat, product(MODELS, UNITS), strict=True):
        name = model or "default"
        ax.set_title(f"{name}, {units} cells")
        for window in WINDOWS:
            point = {"chunked.units": units, "chunked.window": window}
            result = cohort("chunked-rnn", model, point)
            measures = draw_error(ax, result, label=f"Window {window}")
            rows.append({"model": name} | point | measures)
        ax.axvline(result.settings["task.training"] / 1000, color="grey", lw=0.8, label="Sleep")
    finish_curves(figure, grid)
    legend_above(figure, ax, 6)
    write("dey/figure-6", figure, rows)


if __name__ == "__main__":
    main()
