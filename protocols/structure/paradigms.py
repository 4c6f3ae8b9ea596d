"""Saffran, Barascud and Al Roumi for every learner, asleep and awake. See docs/structure.md."""

import numpy as np

import scaffold
from protocols.common import RESULTS
from scaffold import plots

LEARNERS = ["spiking", "rnn", "chunked-rnn", "ngram"]
MEASURES = {
    "saffran": "word$|^contrast",
    "barascud": "^delay|^detected|^false|^contrast",
    "alroumi": "slope$|^contrast_(familiar|new)$|^surprise_new",
}


def cohort(protocol, settings=None):
    return scaffold.run(
        protocol, learners=LEARNERS, subjects=10, seed=0, engine="fast", settings=settings or {}
    )


def write_table(result, measures, path, phase="retest"):
    """The median and range over subjects of each measure that matches the pattern."""
    rows = result.summary[result.summary.phase == phase].set_index(["learner", "condition"])
    values = rows.filter(regex=measures)
    # An empty delay is a miss. It counts as the longest, and is not left out.
    values = values.fillna({name: np.inf for name in values if name.startswith("delay")})
    long = values.melt(var_name="measure", ignore_index=False)
    groups = long.groupby(["measure", "learner", "condition"], sort=False).value
    path.parent.mkdir(parents=True, exist_ok=True)
    groups.agg(["median", "min", "max"]).dropna().round(3).to_csv(path)


def write_figures(result, prefix):
    """The figures that are particular to the protocol."""
    for name, draw in plots.standard_figures(result).items():
        if not name.startswith(("errors", "criterion", "positions", "weights", "overview")):
            plots.save(draw(result), RESULTS / f"{prefix}{name}")


def main():
    for protocol, measures in MEASURES.items():
        result = cohort(protocol)
        write_table(result, measures, RESULTS / f"structure/{protocol}.csv")
        write_figures(result, f"structure/{protocol}-")
        if protocol == "saffran":
            rows = result.summary.query("phase == 'retest'")
            prefers = rows.surprise_word < rows.surprise_part_word
            print("Subjects less surprised by words than by part-words:")
            print(prefers.groupby([rows.learner, rows.condition], sort=False).sum().to_string())


if __name__ == "__main__":
    main()
