"""Figure 7 of Dey et al.: transfer from the source environment to the novel one.

Their baseline starts the novel task with fresh weights, so it cannot transfer. Here it is also run
with its weights kept, and each other network beside a control with less or no source training.
"""

from protocols.common import legend_above, write
from protocols.dey.common import cohort, draw_error, finish_curves
from scaffold.plots import canvas, log_scale, styled

UNITS = (15, 30, 50)
STACKED = {"rnn.layers": 2, "rnn.window": 1}
FRESH = {"task.chain": "1"}  # one token of the source environment
UNTIL_SLEEP = {"task.chain": "training sleep"}
ARMS = {  # learner, model, settings
    "Chunked": ("chunked-rnn", None, {}),
    "Chunked, source only until sleep": ("chunked-rnn", None, UNTIL_SLEEP),
    "Naive at window 1, weights kept": ("rnn", "rnn-dey", STACKED),
    "Naive at window 1, fresh weights": ("rnn", "rnn-dey", STACKED | FRESH),
    "Naive at window 8, weights kept": ("rnn", None, {}),
    "Naive at window 8, fresh weights": ("rnn", None, FRESH),
}


@styled
def main():
    figure, rows = canvas(9, 3.4), []
    grid = figure.subplots(1, len(UNITS), sharex=True, sharey=True)
    for ax, units in zip(grid, UNITS, strict=True):
        ax.set_title(f"{units} cells a layer")
        log_scale(ax)
        for index, (name, (learner, model, settings)) in enumerate(ARMS.items()):
            sized = settings | {"rnn.units" if learner == "rnn" else "chunked.units": units}
            result = cohort(learner, model, sized, "srtt-transfer")
            line = {"color": f"C{index // 2}", "linestyle": "--" if index % 2 else "-"}
            measures = draw_error(ax, result, [result.summary.phase.iloc[-1]], label=name, **line)
            rows.append({"network": name, "units": units} | measures)
    finish_curves(figure, grid, entries=2, xlabel="Tokens of the novel environment (thousands)")
    legend_above(figure, ax, 4)
    write("dey/figure-7", figure, rows)


if __name__ == "__main__":
    main()
