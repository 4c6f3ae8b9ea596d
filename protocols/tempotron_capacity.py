"""The classic Tempotron on random spike patterns, whose capacity is about three a synapse."""

import numpy as np
from common import write

from scaffold import Patterns, Tempotron

AFFERENTS, DURATION_MS, MOST_EPOCHS, SEEDS = 500, 500, 5000, 5


def learn(load, seed):
    rng, count = np.random.default_rng([seed, 1]), round(load * AFFERENTS)
    times = rng.uniform(0, DURATION_MS, (count, AFFERENTS))
    patterns = Patterns.of((row, range(AFFERENTS)) for row in times)
    labels = rng.random(count) < 0.5
    neuron = Tempotron(rng.normal(0, 1e-3, AFFERENTS), 10, 2.5, shunt=True, momentum=0.99)
    for epoch in range(1, MOST_EPOCHS + 1):
        fired = neuron.learn(patterns, labels, 1.4e-3, (0, DURATION_MS)).peak[:, 0] >= 1
        if (fired == labels).all():
            return {"epochs": epoch, "error": 0}
    return {"epochs": "not learnt", "error": (fired != labels).mean()}


rows = [
    {"patterns_per_synapse": load, "seed": seed} | learn(load, seed)
    for load in (2, 3, 3.8)
    for seed in range(SEEDS)
]
write("tempotron/capacity", table=rows)
