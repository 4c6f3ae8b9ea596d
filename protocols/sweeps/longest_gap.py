"""The longest gap that sleep can bridge, and how far that depends on constants of our own."""

import numpy as np
import pandas as pd

import scaffold
from protocols.common import retest, write
from scaffold import Schedule, Sleep, Wake, setting
from scaffold.plots import canvas, log_scale, styled

BOTH, BRIDGED = "sleep.compression+wake.compression", 0.9
VARY = {
    BOTH: [10, 20, 40, 80, 160, 320],
    "task.gap_s": [1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 17, 20, 24, 28, 34, 40, 48, 56],
}
PANELS = {
    "hippocampus.tau_lateral_ms": [20, 80, 320],
    "sleep.replays": [1250, 5000, 20_000],
    "stdp.tau_plus_ms+stdp.tau_minus_ms": [20, 40, 80],
}
TITLES = dict(
    zip(PANELS, ["Lateral time constant (ms)", "Replays", "STDP time constants (ms)"], strict=True)
)


class Gap(scaffold.Task):
    """Random digits, one a second, of which the last repeats the first."""

    gap_s: int = setting(5, "Seconds from the first digit to the last", ge=1, le=60)

    def schedule(self, rng):
        episodes = rng.integers(3, size=(1100, self.gap_s + 1))
        episodes[:, -1] = episodes[:, 0]
        return Schedule("149", [Wake(episodes[:1000]), Sleep(), Wake(episodes[1000:])], self.gap_s)


def longest_gaps(settings):
    """For each compression and subject: the longest gap completed on new episodes, or 0."""
    result = scaffold.sweep(
        Gap, VARY, conditions=["sleep"], subjects=5, settings=settings, out=False
    )
    rows = retest(result)
    gaps = rows["task.gap_s"].where(rows.completion >= BRIDGED, 0)
    longest = gaps.groupby([rows["sleep.compression"], rows.subject]).max()
    return longest.groupby("sleep.compression").agg(["median", "min", "max"]).reset_index()


@styled
def main():
    figure, tables, default = canvas(9, 3), [], longest_gaps({})
    for ax, (axis, values) in zip(figure.subplots(1, 3, sharey=True), PANELS.items(), strict=True):
        for value in values:
            usual = value == values[1]
            gaps = default if usual else longest_gaps(dict.fromkeys(axis.split("+"), value))
            spread = np.array([gaps["median"] - gaps["min"], gaps["max"] - gaps["median"]])
            label = f"{value:,}" + " (default)" * usual
            ax.errorbar(gaps["sleep.compression"], gaps["median"], spread, marker=".", label=label)
            tables.append(gaps.assign(setting=axis, value=value))
        log_scale(ax)
        ax.set(xlabel="Compression, asleep and awake", xticks=VARY[BOTH])
        ax.legend(title=TITLES[axis], alignment="left")
    figure.axes[0].set_ylabel("Longest gap bridged (s): median and range")
    write("sweeps/longest-gap", figure, pd.concat(tables))


if __name__ == "__main__":
    main()
