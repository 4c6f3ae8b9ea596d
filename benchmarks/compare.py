"""Each peer beside us on the same work, on one core: `python -m benchmarks.compare [WORD...]`.

Words choose rows by name. Outputs are checked to agree before a ratio is printed.
"""

import sys
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec

import numpy as np

from benchmarks import brian2_peer
from benchmarks.timing import cpu_seconds
from benchmarks.workloads import WORKLOADS, Work
from scaffold.core.schedule import Array
from scaffold.spiking.engines.fast import FastEngine

REPEATS = 9


def ours(work: Work) -> tuple[float, Array]:
    """The median seconds, and the final weights or the (step, cell) of spikes."""
    settings, code, weights, plan = work
    engine, times = FastEngine(code, settings), []
    for _ in range(REPEATS):
        engine.weights = weights
        start = cpu_seconds()
        spikes = engine.play(plan)
        times.append(cpu_seconds() - start)
    steps = plan.bounds[spikes.event] + spikes.step
    output = engine.weights[code.lateral()] if plan.asleep else np.array([steps, spikes.cell])
    return float(np.median(times)), output


def main(words: Sequence[str] = ()) -> None:
    def wanted(name: str) -> bool:
        return all(word.lower() in name.lower() for word in words)

    print(f"Brian2 {version('brian2')}\n")
    print("| Work | Brian2, µs an event | Ours | Ratio |\n|---|--:|--:|--:|", flush=True)
    for workload in WORKLOADS:
        if wanted(workload.name):
            work = workload.prepare()
            (peer, expected), (own, output) = brian2_peer.run(work), ours(work)
            np.testing.assert_allclose(output, expected, rtol=0, atol=1e-10)
            peer, own = (seconds / len(work.plan) * 1e6 for seconds in (peer, own))
            print(f"| {workload.name} | {peer:,.1f} | {own:.1f} | {peer / own:,.0f} |", flush=True)
    if wanted("rnn") and not find_spec("torch"):
        print('\nThe RNN rows need PyTorch: pip install ".[audio]"')
    elif wanted("rnn"):
        from benchmarks import rnn_peer

        rnn_peer.main()


if __name__ == "__main__":
    main(sys.argv[1:])
