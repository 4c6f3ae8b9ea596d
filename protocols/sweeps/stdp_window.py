"""Compression in sleep against the STDP time constant, on the mirror task."""

import scaffold
from protocols.common import retest, write
from scaffold import plots
from scaffold.plots import canvas, styled

VARY = {
    "sleep.compression": [5, 10, 20, 40, 80, 160, 320, 640],
    "stdp.tau_plus_ms+stdp.tau_minus_ms": [5, 10, 20, 40, 80, 160, 320, 640],
}
MEASURES = ["completion_lag_1", "completion_lag_5", "reached"]


@styled
def main():
    result, figure = scaffold.sweep("mirror", VARY, conditions=["sleep"], out=False), canvas(11, 3)
    for ax, measure in zip(figure.subplots(1, len(MEASURES)), MEASURES, strict=True):
        plots.heat_map(result, measure, ax=ax)
        ax.set(title="", xlabel="Compression in sleep", ylabel="Both STDP time constants (ms)")
    rows = retest(result).assign(reached=lambda rows: rows.trials_to_criterion.notna())
    table = rows.groupby(["sleep.compression", "stdp.tau_plus_ms"])[MEASURES].mean()
    write("sweeps/stdp-window", figure, table.reset_index())


if __name__ == "__main__":
    main()
