"""How much ten constants of ours matter on the NRT, each from half to twice its default."""

import numpy as np

import scaffold
from protocols.common import write
from scaffold import plots

POINTS, SUBJECTS = 128, 6  # with ten settings, 128 × 12 points are simulated
RANGES = {
    "stdp.a_plus": "log:0.0025:0.01",
    "stdp.a_minus": "log:0.025:0.1",
    "stdp.tau_plus_ms": "log:20:80",
    "stdp.tau_minus_ms": "log:20:80",
    "sleep.replays": "log:2500:10000",
    "hippocampus.tau_lateral_ms": "log:40:160",
    "hippocampus.tau_membrane_ms": "log:2.5:10",
    "hippocampus.pace_peak": "lin:0.3:0.9",  # twice the default would be above threshold
    "readout.rate": "log:0.075:0.3",
    "readout.tau_ms": "log:7.5:30",
}
MEASURES = ["accuracy", "reached", "completion"]


def main():
    result = scaffold.sweep("nrt", ranges=RANGES, points=POINTS, subjects=SUBJECTS, out=False)
    figures = plots.standard_figures(result)
    indices = result.sensitivity.query("phase == 'retest' and measure in @MEASURES")
    write("nrt/sensitivity", figures["sensitivity-accuracy"](result), indices)

    # Only the first two points of each block are independent draws from the ranges.
    means = result.point_means.xs("retest", level="phase")[MEASURES].reset_index()
    independent = means[means.point % (len(RANGES) + 2) < 2]
    spread = independent.groupby("condition", sort=False)[MEASURES].quantile([0.05, 0.5, 0.95])
    table = spread.rename_axis(["condition", "quantile"]).reset_index()
    write("nrt/sensitivity-settings", figures["accuracy"](result), table)
    effect = independent.query("condition == 'sleep-minus-wake'").accuracy
    print(f"Sleep beats wake at {np.sum(effect > 0)} of {len(effect)} independent points.")


if __name__ == "__main__":
    main()
