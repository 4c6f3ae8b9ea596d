"""The RNN learners beside an online PyTorch loop, on the same tokens from the same weights.

Times are CPU seconds on one core, without compiling. Ours is the whole learner, from schedule to
record. The peer is given its one-hot inputs and its tags ready made.
"""

import time

import numpy as np
import torch
from torch import Tensor, nn

import scaffold
from scaffold.baselines.chunked import OnlineChunked
from scaffold.baselines.network import TOKEN, Network
from scaffold.baselines.recurrent import Recurrent
from scaffold.baselines.rnn import OnlineRnn
from scaffold.core.schedule import Array
from scaffold.running.job import Job
from scaffold.tasks.srtt import Srtt

KINDS = {"rnn": OnlineRnn, "chunked-rnn": OnlineChunked}

UNITS = 30
REPEATS = 10  # of our side, which is too quick to time once
TIMED = (2000, 10_000)  # tokens before and after sleep, in the paper's proportion
# Rounding can decide whether a cell at its threshold fires, so two long float32 runs drift apart.
CHECKED, TOLERANCE = (500, 500), 1e-4
DEY = {"units": UNITS, "start": "final", "rate": 4e-4, "momentum": 0.95, "clip": 0}
CASES = [
    ("naive RNN, 30 units, window 1", "rnn", {"rnn": DEY | {"window": 1}}),
    ("naive RNN, 30 units, window 7", "rnn", {"rnn": DEY | {"window": 7}}),
    ("naive RNN, 30 units, window 8, clipped", "rnn", {"rnn": {"units": UNITS}}),
    ("chunked RNN, 30 units, window 1", "chunked-rnn", {"chunked": {"units": UNITS}}),
]


class Peer(nn.Module):
    """The same stack, made of PyTorch's RNN and Linear."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.channels = network.layers["channel"].tolist()
        self.stack = nn.ModuleList()
        for depth, layer in enumerate(network.layers):
            matrix = torch.tensor(network.matrix(depth))
            inputs, state, biases = matrix.tensor_split([layer["state_row"], layer["bias_row"]])
            sizes = len(inputs), int(layer["units"])
            if layer["recurrent"]:
                module, values = nn.RNN(*sizes, nonlinearity="relu"), [inputs.T, state.T, *biases]
            else:
                module, values = nn.Linear(*sizes), [inputs.T, *biases]
            for parameter, value in zip(module.parameters(), values, strict=True):
                parameter.data.copy_(value)
            self.stack.append(module)

    def forward(self, one_hot: Tensor, states: dict[int, Tensor], tagged: bool) -> Tensor:
        """The logits after a (channel, step, token) window. Leaves its final `states`."""
        first = 0 if tagged else self.channels.index(TOKEN)  # skip a silent layer 2
        below = [torch.zeros(one_hot.shape[1], self.stack[1].out_features)] if first else []
        for depth in range(first, len(self.stack) - 1):
            module, channel = self.stack[depth], self.channels[depth]
            parts = [one_hot[channel], *below] if channel >= 0 else below
            inputs = torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]
            if isinstance(module, nn.RNN):
                output, state = module(inputs, states.get(depth))
                states[depth] = state.detach()
            else:
                output = module(inputs)
            below = [output]
        return self.stack[-1](below[0][-1])


def peer_loop(
    peer: Peer, symbols: Array, days: list[tuple[range, float, bool]], options: Recurrent
) -> Array:
    """Log-probabilities over days of (trials, learning rate, whether there are tags)."""
    indices = torch.tensor(symbols, dtype=torch.long)
    one_hot, targets = nn.functional.one_hot(indices).float(), indices[0]
    logits, states = [], {}
    for trials, rate, tagged in days:
        optimiser = torch.optim.SGD(peer.parameters(), rate, options.momentum)
        for trial in trials:
            if options.start == "zero":
                states.clear()
            window = one_hot[:, max(0, trial - options.window) : trial]
            output = peer(window, states, tagged) if trial else peer.stack[-1].bias.clone()
            optimiser.zero_grad()
            nn.functional.cross_entropy(output, targets[trial]).backward()
            if options.clip:
                nn.utils.clip_grad_norm_(peer.parameters(), options.clip)
            optimiser.step()
            logits.append(output.detach())
    return torch.stack(logits).log_softmax(dim=1).numpy()


def race(job: Job, training: int, retest: int) -> tuple[float, float, float]:
    """Peer seconds, our seconds, and the largest difference between their log-probabilities."""
    kind, settings, subject = KINDS[job.learner.name], job.settings, job.subject
    schedule = Srtt(training=training, retest=retest).schedule(subject.rng("stimuli"))

    began = time.process_time()
    for _ in range(REPEATS):
        learner = kind(job.learner, schedule, settings, subject)
        ours = np.concatenate(learner.follow_schedule().scores)
    our_seconds = (time.process_time() - began) / REPEATS

    fresh = kind(job.learner, schedule, settings, subject)
    peer = Peer(fresh.both_layers if isinstance(fresh, OnlineChunked) else fresh.network)
    symbols = learner.symbols(learner.memory)
    days = [
        (range(training), fresh.optimiser.rate, False),
        (range(training, training + retest), learner.optimiser.rate, True),
    ]
    began = time.process_time()
    theirs = peer_loop(peer, symbols, days, learner.options)
    return time.process_time() - began, our_seconds, float(np.abs(ours - theirs).max())


def main() -> None:
    torch.set_num_threads(1)
    print("\n| Work | PyTorch, s | Ours | Ratio |\n|---|--:|--:|--:|")
    for name, learner, settings in CASES:
        choices = {"learners": [learner], "conditions": ["sleep"], "subjects": 1}
        job = scaffold.prepare("srtt", settings=settings, **choices).entries[0].job
        *_, difference = race(job, *CHECKED)  # this also warms both up
        assert difference < TOLERANCE, f"{name}: log-probabilities differ by {difference:g}"
        peer, own, _ = race(job, *TIMED)
        print(f"| {name} | {peer:.2f} | {own:.4f} | {peer / own:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
