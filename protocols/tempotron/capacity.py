"""The classic Tempotron on random spike patterns, whose capacity is about three a synapse.

The rate, its decay and the random order are those of github.com/SchulteFabian/tempotron-capacity.
"""

import numpy as np

from protocols.common import write
from scaffold import Patterns, Tempotron

AFFERENTS, DURATION_MS, MOST_EPOCHS, SEEDS = 500, 500, 3000, 3


def learn(load, seed):
    rng, count = np.random.default_rng(seed), round(load * AFFERENTS)
    times = rng.uniform(0, DURATION_MS, (count, AFFERENTS))
    afferents, labels = times.argsort(axis=1), rng.random(count) < 0.5
    times.sort(axis=1)
    bounds = np.arange(count + 1) * AFFERENTS
    neuron = Tempotron(rng.normal(0, 1e-3, AFFERENTS), 10, 2.5, shunt=True, momentum=0.99)
    for epoch in range(MOST_EPOCHS):
        order, rate = rng.permutation(count), 2.1e-4 / (1 + epoch / 2000)
        patterns = Patterns(bounds, times[order].ravel(), afferents[order].ravel())
        peak = neuron.learn(patterns, labels[order], rate, (0, DURATION_MS)).peak[:, 0]
        if not (error := np.mean((peak >= 1) != labels[order])):
            break
    return {"epochs": "not learnt" if error else epoch + 1, "error": error}


def main():
    rows = [
        {"patterns_per_synapse": load, "seed": seed} | learn(load, seed)
        for load in (2, 3, 3.8)
        for seed in range(SEEDS)
    ]
    write("tempotron/capacity", table=rows)


if __name__ == "__main__":
    main()
