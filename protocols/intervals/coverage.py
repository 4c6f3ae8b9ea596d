"""How often a 95% interval holds the true mean, by simulation.

python -m protocols.intervals.coverage
"""

import numpy as np
import pandas as pd

from protocols.common import write
from scaffold import statistics

SAMPLES = 20_000
SUBJECTS = (4, 8, 22, 100)
SOLVED, UNSOLVED = 0.99, 0.48  # the two humps of accuracy, as on the NRT


def two_humps(rng, shape, solvers):
    """Accuracy over 50 trials, where this share of subjects has found the rule."""
    chance = np.where(rng.random(shape) < solvers, SOLVED, UNSOLVED)
    return rng.binomial(50, chance) / 50, solvers * SOLVED + (1 - solvers) * UNSOLVED


def share(rng, shape, solvers):
    return (rng.random(shape) < solvers).astype(float), solvers


def normal(rng, shape, mean):
    return rng.normal(mean, size=shape), mean


DATA = {
    "Normal": (normal, 0.0),
    "Share at criterion, 50%": (share, 0.5),
    "Share at criterion, 90%": (share, 0.9),
    "Accuracy, 50% solve": (two_humps, 0.5),
    "Accuracy, 90% solve": (two_humps, 0.9),
}


def coverage(draw, parameter, subjects):
    samples, truth = draw(np.random.default_rng(subjects), (SAMPLES, subjects), parameter)
    low, high = np.transpose([statistics.interval(sample) for sample in samples])
    return 100 * np.mean((low <= truth) & (truth <= high))


def main():
    rows = [
        {"data": name} | {f"{n} subjects": coverage(*kind, n) for n in SUBJECTS}
        for name, kind in DATA.items()
    ]
    write("intervals/coverage", table=pd.DataFrame(rows).round(1))


if __name__ == "__main__":
    main()
