"""What the scripts share. All report seed 0; settings were tuned on other seeds."""

from pathlib import Path

import pandas as pd

from scaffold import plots

RESULTS = Path(__file__).resolve().parents[1] / "results"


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


def legend_above(figure, ax, columns):
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=columns)
