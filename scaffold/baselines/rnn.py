"""The naive RNN: stacked Elman layers, which may rehearse stored items in sleep."""

import numpy as np

from scaffold.baselines.network import TOKEN, Layer, Network, Start, separate
from scaffold.baselines.online import Online
from scaffold.baselines.recurrent import CLIP, RATE, START, UNITS, WINDOW, Recurrent
from scaffold.core.learner import Cost
from scaffold.core.schedule import Array, Record, Schedule, since_break
from scaffold.core.seeds import Subject
from scaffold.core.settings.section import Flat, setting
from scaffold.core.settings.shared import Settings
from scaffold.core.task import Task
from scaffold.tasks.alroumi import AlRoumi
from scaffold.tasks.barascud import Barascud
from scaffold.tasks.saffran import Saffran
from scaffold.tasks.srtt_human import SrttHuman

REPLAY_BATCH = 20_000  # so that memory does not grow with the length of the night


class Rnn(Recurrent):
    """The naive RNN."""

    units: int = setting(64, "Cells in a layer", **UNITS)
    window: int = setting(8, "Items of a stream that it reads and backpropagates through", **WINDOW)
    start: Start = setting("zero", START)
    rate: float = setting(1.5e-3, "Learning rate", **RATE)
    momentum: float = setting(0.9, "Momentum of gradient descent", ge=0, lt=1)
    clip: float = setting(5.0, CLIP, ge=0, le=1e6)
    layers: int = setting(1, "Recurrent layers", ge=1, le=16)
    replay: bool = setting(False, "Learn from sleep.replays stored stretches or episodes a night")

    def learn(self, schedule: Schedule, settings: Settings, subject: Subject) -> Record:
        return OnlineRnn(self, schedule, settings, subject).follow_schedule()

    @classmethod
    def defaults(cls, task: Task, chosen: Flat) -> Flat:
        """Learn faster, and replay in sleep, on tasks of only a few thousand tokens."""
        match task:
            case Saffran():
                window = 2
                rate = 5e-3
            case Barascud():
                window = 8
                rate = 5e-3
            case AlRoumi():
                window = 16
                rate = 1.5e-3
            case SrttHuman():
                window = 2 * task.members + 2
                rate = 5e-3
            case _:
                return super().defaults(task, chosen)
        return {"window": window, "rate": rate, "replay": True}

    def reads(self, schedule: Schedule, settings: Settings) -> Flat:
        replays = settings.sleep.replays if schedule.nights else 0
        unused = [] if self.rate else ["momentum", "clip"]
        values = self.own_values_but(schedule, settings, unused)
        if self.replay and schedule.nights:
            values["sleep.replays"] = replays
        if self.replay and replays and schedule.cue is None:
            span = settings.replay.span
            has_breaks = any(len(wake.breaks) for wake in schedule.nights[0])
            values["replay.span"] = min(span, self.window) if has_breaks else span
        if not replays:
            del values[f"{self.prefix}.replay"]
        return values

    def cost(self, schedule: Schedule, settings: Settings) -> Cost:
        replays = settings.sleep.replays * len(schedule.nights) if self.replay else 0
        return self.training_cost(schedule, settings, self.layers, replays)


class OnlineRnn(Online):
    """A naive RNN in training. The token enters the first layer, and the readout reads the last."""

    def __init__(
        self, options: Rnn, schedule: Schedule, settings: Settings, subject: Subject
    ) -> None:
        tokens = len(schedule.tokens)
        stack = [Layer(options.units, channel=TOKEN)]
        stack += [Layer(options.units) for _ in range(options.layers - 1)]
        stack.append(Layer(tokens, recurrent=False))
        network = Network.random(stack, tokens, subject.rng("rnn weights"))
        super().__init__(schedule, options, network)
        self.replays = settings.sleep.replays if options.replay else 0
        self.span = settings.replay.span
        self.rng = subject.rng("rnn replay")

    def sleep(self) -> None:
        """Learn the last item of random stored episodes or stretches, each from a zero state."""
        if not self.memory.size:
            return
        if self.schedule.cue is None:
            trials, target_positions = self._stored_stretches()
        else:
            trials, target_positions = self._stored_episodes(self.schedule.cue)
        items = self.memory.ravel()
        for done in range(0, self.replays, REPLAY_BATCH):
            batch_size = min(REPLAY_BATCH, self.replays - done)
            drawn = self.rng.integers(len(trials), size=batch_size)
            self.network.train(items, trials[drawn], items[target_positions[drawn]], self.optimiser)

    def _stored_stretches(self) -> tuple[Array, Array]:
        """Return a trial for each stretch that can be replayed, and the targets' positions."""
        seen = since_break(self.breaks[0])
        # Between breaks a run may be short, and is replayed as far as it goes.
        shortest = 1 if self.breaks.any() else self.span
        target_positions = np.flatnonzero(seen >= min(shortest, seen.max()))
        # It sees no further back than when awake.
        steps = np.minimum(seen[target_positions], min(self.span, self.options.window))
        return separate(target_positions - steps, steps), target_positions

    def _stored_episodes(self, cue: int) -> tuple[Array, Array]:
        """Return a trial for each episode, and the targets' positions in the flattened memory."""
        length = self.memory.shape[1]
        begins = np.arange(0, self.memory.size, length)
        return separate(begins, cue), begins + length - 1
