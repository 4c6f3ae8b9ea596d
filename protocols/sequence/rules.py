"""The `sequence` protocol, with default settings, against an oracle on rules of many kinds."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import scaffold
from protocols.common import retest, write
from protocols.sequence.oracles import TUNED, UNSEEN, stream
from scaffold.plots import CONDITIONS, canvas, legend_beside, styled

SEEDS, TOKENS, SCORED = 5, 24_000, 2000


def shortfalls(rule, seed, file):
    """Each condition's accuracy less the oracle's, in points, on a stream of this seed's own."""
    tokens, oracle = stream(rule, TOKENS, np.random.default_rng(seed))
    file.write_text(" ".join(map(str, tokens)))
    settings = {"task.file": file, "record.subjects": 0}
    rows = retest(scaffold.run("sequence", subjects=1, seed=seed, engine="fast", settings=settings))
    ceiling = oracle[-SCORED:].mean()
    return {"ceiling": ceiling, **(100 * (rows.set_index("condition").accuracy - ceiling))}


@styled
def main():
    rules = TUNED | UNSEEN
    with tempfile.TemporaryDirectory() as folder:
        runs = pd.DataFrame(
            {"rule": name, "tuned_on": name in TUNED}
            | shortfalls(rule, seed, Path(folder, "s.txt"))
            for name, rule in rules.items()
            for seed in range(SEEDS)
        )
    ax = canvas(7, 6).subplots()
    for condition, offset in (("sleep", -0.15), ("wake", 0.15)):
        y = runs.index // SEEDS + offset
        ax.plot(runs[condition], y, ".", color=CONDITIONS[condition], markersize=3, label=condition)
    ax.axvspan(-3, 3, color="0.92", zorder=0, label="Within 3 points")
    ax.set_yticks(range(len(rules)), [name + " (unseen)" * (name in UNSEEN) for name in rules])
    ax.set(xlabel="Accuracy less the oracle's (points); a dot a seed", ylim=(len(rules), -1))
    legend_beside(ax)
    table = runs.groupby(["rule", "tuned_on"], sort=False).agg(
        ceiling=("ceiling", "median"),
        sleep=("sleep", "median"),
        sleep_worst=("sleep", "min"),
        wake=("wake", "median"),
    )
    write("sequence/rules", ax.figure, table.reset_index())


if __name__ == "__main__":
    main()
