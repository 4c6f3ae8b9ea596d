"""Each peer beside us on the same work, on one core: `python benchmarks/compare.py [WORD...]`.

Words choose rows by name. Outputs are checked to agree before a ratio is printed.
"""

import sys
import time
from importlib.metadata import version
from importlib.util import find_spec

import brian2_peer
import numpy as np
from numba import njit
from workloads import WORKLOADS

from scaffold.spiking.engines.fast import FastEngine

REPEATS = 9


def ours(settings, code, weights, plan):
    """The median seconds, and the final weights or the (step, cell) of spikes."""
    engine, times = FastEngine(code, settings), []
    for _ in range(REPEATS):
        engine.weights = weights
        start = time.process_time()
        spikes = engine.play(plan)
        times.append(time.process_time() - start)
    steps = spikes.event.astype(np.int64) * plan.steps + spikes.step
    output = engine.weights[code.lateral()] if plan.plastic else np.array([steps, spikes.cell])
    return np.median(times), output


@njit(fastmath=True)
def read_rows(weights, rows):
    total = 0.0
    for row in rows:
        for post in range(weights.shape[1]):
            total += weights[row, post]
    return total


def floor(settings, code, weights, plan):
    """Seconds just to read the weight row of each cell that spikes."""
    engine = FastEngine(code, settings)
    engine.weights = weights
    spikes = engine.play(plan, intrusions=True)
    rows, times = spikes.cell[~spikes.intrusion], []
    for _ in range(REPEATS):
        start = time.process_time()
        read_rows(weights, rows)
        times.append(time.process_time() - start)
    return np.median(times)


def main(words):
    def wanted(name):
        return all(word.lower() in name.lower() for word in words)

    print(f"Brian2 {version('brian2')}\n")
    print("| Work | Brian2, µs an event | Ours | Reading the rows | Ratio | Aim |", flush=True)
    print("|---|--:|--:|--:|--:|--:|")
    for workload in WORKLOADS:
        if wanted(workload.name):
            work = workload.prepare()
            (peer, expected), (own, output) = brian2_peer.run(*work), ours(*work)
            np.testing.assert_allclose(output, expected, rtol=0, atol=1e-10)
            each = [
                f"{seconds / len(work[-1]) * 1e6:,.1f}" for seconds in (peer, own, floor(*work))
            ]
            row = [workload.name, *each, f"{peer / own:,.1f}", f"{workload.target:,}"]
            print(f"| {' | '.join(row)} |", flush=True)
    if wanted("rnn") and not find_spec("torch"):
        print('\nThe RNN rows need PyTorch: pip install ".[audio]"')
    elif wanted("rnn"):
        import rnn_peer

        print("\n| Work | PyTorch, s | Ours | Ratio | Aim |\n|---|--:|--:|--:|--:|")
        for name, peer, own in rnn_peer.compare():
            print(f"| {name} | {peer:.2f} | {own:.4f} | {peer / own:,.0f} | 200 |")


if __name__ == "__main__":
    main(sys.argv[1:])
