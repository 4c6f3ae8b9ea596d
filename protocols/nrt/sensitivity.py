"""How much ten constants of ours matter on the NRT, each from half to twice its default."""

import pandas as pd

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
BANDS_MS = [7.5, 12, 15, 18, 20, 22, 30]
MEASURES = ["accuracy", "reached", "completion"]


def main():
    result = scaffold.sweep("nrt", ranges=RANGES, points=POINTS, subjects=SUBJECTS, out=False)
    figures = plots.standard_figures(result)
    indices = result.sensitivity.query("phase == 'retest' and measure in @MEASURES")
    write("nrt/sensitivity", figures["sensitivity-accuracy"](result), indices)

    # Accuracy by the constant that matters most. Of a block, only two points are independent.
    accuracy = result.point_means["accuracy"].loc["spiking", :, "retest"].unstack("condition")
    independent = accuracy[accuracy.index % (len(RANGES) + 2) < 2]
    band = pd.cut(result.design["readout.tau_ms"], BANDS_MS)
    table = independent.groupby(band).mean().reset_index()
    write("nrt/sensitivity-settings", figures["accuracy"](result), table)


if __name__ == "__main__":
    main()
