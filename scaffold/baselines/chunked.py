"""The chunked RNN of Dey et al.: sleep finds chunks, whose tags then drive a second layer."""

import numpy as np

from scaffold.baselines import tags
from scaffold.baselines.network import TAG, TOKEN, Layer, Network
from scaffold.baselines.online import RECORDED_ITEMS, Online
from scaffold.schedule import Array, Record, Schedule
from scaffold.seeds import Subject
from scaffold.settings.baselines import Chunked
from scaffold.settings.model import Settings


def learn(schedule: Schedule, settings: Settings, subject: Subject) -> Record:
    """The chunked RNN's log-probabilities on every trial."""
    return ChunkedRnn(schedule, settings, subject).follow_schedule()


class ChunkedRnn(Online):
    """The tag drives layer 2, whose linear map joins the token as the input of layer 1."""

    section = "chunked"
    options: Chunked

    def __init__(self, schedule: Schedule, settings: Settings, subject: Subject) -> None:
        options, tokens = settings.chunked, len(schedule.tokens)
        stack = [
            Layer(options.units, channel=TAG),
            Layer(options.feedback, recurrent=False),
            Layer(options.units, channel=TOKEN),
            Layer(tokens, recurrent=False),
        ]
        self.both_layers = Network.random(stack, tokens, subject.rng("chunked weights"))
        super().__init__(schedule, options, self.both_layers)
        self.network = self.both_layers.top(2)  # layer 2 is silent until there are tags
        self.detector: tags.Detector | None = None
        self.sleeps = settings.sleep.replays > 0
        self.rng = subject.rng("chunked detector")

    def symbols(self, runs: Array) -> Array:
        if self.detector is None:
            return super().symbols(runs)
        tagged = tags.context_tags(runs, self.detector(runs), self.options.tag)
        return np.stack([runs.ravel(), tagged.ravel()])

    def sleep(self) -> None:
        """Replay the latest items through layer 1, and learn where its state jumps."""
        if not self.memory.size:
            return
        self.optimiser = self.optimiser._replace(rate=self.options.rate_after_sleep)
        self.rate_setting = "chunked.rate_after_sleep"
        if not self.sleeps or (self.detector and not self.options.retag):
            return
        runs, tokens = self.latest(self.options.replayed), len(self.schedule.tokens)
        distances = tags.cosine_distances(self.states(runs).reshape(*runs.shape, -1))
        marks = tags.mark_boundaries(distances, self.options)
        if self.options.detector == "table":
            self.detector = tags.table_detector(runs, marks, tokens)
        else:
            self.detector = tags.rnn_detector(runs, marks, tokens, self.options, self.rng)
        self.network = self.both_layers

        night = {
            "item": runs,
            "distance": distances,
            "marked": marks,
            "detected": self.detector(runs),
            "tag": self.symbols(runs)[TAG],
        }
        self.record.details["chunks"] = {
            name: (("step",), values.ravel()[-RECORDED_ITEMS:].copy())
            for name, values in night.items()
        }
