"""The naive RNN: stacked Elman layers, which may rehearse stored items in sleep."""

import numpy as np

from scaffold.baselines.network import TOKEN, Layer, Network, separate
from scaffold.baselines.online import Online
from scaffold.schedule import Record, Schedule
from scaffold.seeds import Subject
from scaffold.settings.model import Settings

REPLAY_BATCH = 20_000  # so that memory does not grow with the length of the night


def learn(schedule: Schedule, settings: Settings, subject: Subject) -> Record:
    """The naive RNN's log-probabilities on every trial."""
    return NaiveRnn(schedule, settings, subject).follow_schedule()


class NaiveRnn(Online):
    """The token enters the first layer, and the readout reads the last."""

    section = "rnn"

    def __init__(self, schedule: Schedule, settings: Settings, subject: Subject) -> None:
        options, tokens = settings.rnn, len(schedule.tokens)
        stack = [
            Layer(options.units, channel=TOKEN),
            *[Layer(options.units)] * (options.layers - 1),
            Layer(tokens, recurrent=False),
        ]
        network = Network.random(stack, tokens, subject.rng("rnn weights"))
        super().__init__(schedule, options, network)
        self.replays = settings.sleep.replays if options.replay else 0
        self.span = settings.replay.span
        self.rng = subject.rng("rnn replay")

    def sleep(self) -> None:
        """Learn the last item of random stored episodes or stretches, each from a zero state."""
        if not self.memory.size:
            return
        items, length, cue = self.memory.ravel(), self.memory.shape[1], self.schedule.cue
        if cue is None:
            asked = np.arange(min(self.span, length - 1), length)
            steps = min(asked[0], self.options.window)  # it sees no further back than when awake
            trials = separate(asked - steps, steps)
        else:
            asked = np.arange(length - 1, len(items), length)
            trials = separate(asked - (length - 1), cue)
        for done in range(0, self.replays, REPLAY_BATCH):
            drawn = self.rng.integers(len(asked), size=min(REPLAY_BATCH, self.replays - done))
            self.network.train(items, trials[drawn], items[asked[drawn]], self.optimiser)
