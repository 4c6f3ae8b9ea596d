"""What the scripts share. Run one from the top folder, as `python -m protocols.nrt.figure_2`.

All report seed 0. Settings were tuned on seeds from 1000 up.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from scaffold import plots

RESULTS = Path("results")
TUNING_SEED = 1000


def write(name, figure=None, table=None):
    """Save results/NAME.png and results/NAME.csv, and print the table."""
    (RESULTS / name).parent.mkdir(parents=True, exist_ok=True)
    if figure is not None:
        plots.save(figure, RESULTS / name)
    if table is not None:
        table = pd.DataFrame(table).round(3)
        table.to_csv(RESULTS / f"{name}.csv", index=False)
        print(f"{name}\n{table.to_string(index=False)}\n")


def retest(result):
    return result.summary.query("phase == 'retest'")


def tokens_to_criterion(summary):
    """The median of all tokens experienced by then. Those who never get there count as slowest."""
    earlier = summary.groupby("subject").trials.cumsum() - summary.trials
    reached = (earlier + summary.trials_to_criterion).groupby(summary.subject).min()
    return np.median(reached.to_numpy(float, na_value=np.inf))


def legend_above(figure, ax, columns):
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=columns)
