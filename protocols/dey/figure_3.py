"""Figure 3 of Dey et al.: the naive RNN by cells, layers and window."""

from itertools import product

from protocols.common import legend_above, write
from protocols.dey.common import cohort, draw_error, finish_curves
from scaffold.plots import canvas, styled

NETWORKS = [("rnn-dey", 1), ("rnn-dey", 2), (None, 1)]  # model, layers
UNITS = (10, 15, 30, 64)
WINDOWS = (1, 3, 5, 7)
TOKENS = {"task.chain": "training", "task.training": 200_000}


@styled
def main():
    figure, rows = canvas(9, 6), []
    grid = figure.subplots(len(NETWORKS), len(UNITS), sharex=True, sharey=True)
    for ax, ((model, layers), units) in zip(grid.flat, product(NETWORKS, UNITS), strict=True):
        name = model or "default"
        ax.set_title(f"{name}, {layers} × {units} cells")
        for window in WINDOWS:
            point = {"rnn.layers": layers, "rnn.units": units, "rnn.window": window}
            result = cohort("rnn", model, TOKENS | point)
            measures = draw_error(ax, result, ["training"], label=f"Window {window}")
            rows.append({"model": name} | point | measures)
    finish_curves(figure, grid)
    legend_above(figure, ax, 5)
    write("dey/figure-3", figure, rows)


if __name__ == "__main__":
    main()
