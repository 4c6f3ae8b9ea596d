"""The chunked RNN of Dey et al.: sleep finds chunks, whose tags then drive a second layer."""

from typing import Literal

import numpy as np

from scaffold.baselines import tags
from scaffold.baselines.network import TAG, TOKEN, Layer, Network, Start
from scaffold.baselines.online import RECORDED_ITEMS, Online
from scaffold.baselines.recurrent import CLIP, RATE, START, UNITS, WINDOW, Recurrent
from scaffold.baselines.tags import Tag
from scaffold.core.learner import Cost
from scaffold.core.schedule import Array, Record, Schedule
from scaffold.core.seeds import Subject
from scaffold.core.settings.section import Flat, setting
from scaffold.core.settings.shared import Settings
from scaffold.core.task import Task
from scaffold.tasks.alroumi import AlRoumi
from scaffold.tasks.barascud import Barascud
from scaffold.tasks.saffran import Saffran
from scaffold.tasks.srtt_human import SrttHuman


class ChunkedRnn(Recurrent):
    """The chunked RNN."""

    prefix = "chunked"

    units: int = setting(50, "Cells in each of the two layers", **UNITS)
    window: int = setting(
        1, "Items of a stream that it backpropagates through", paper=True, **WINDOW
    )
    start: Start = setting("final", START, paper=True)
    rate: float = setting(3e-4, "Learning rate until the first night", paper=True, **RATE)
    rate_after_sleep: float = setting(1e-3, "Learning rate from then on, in any condition", **RATE)
    momentum: float = setting(0.95, "Momentum of gradient descent", paper=True, ge=0, lt=1)
    clip: float = setting(0.0, CLIP, paper=True, ge=0, le=1e6)
    feedback: int = setting(20, "Values that layer 2 sends to layer 1", paper=True, **UNITS)
    replayed: int = setting(20_000, "Latest items replayed in sleep", paper=True, ge=1, le=200_000)
    boundary: Literal["median", "threshold", "drop"] = setting(
        "median",
        "Mark the last item of each run of distances at or above their median or the threshold, "
        "or each item after which the distance drops",
    )
    threshold: float = setting(0.4, "That threshold, a cosine distance", paper=True, ge=0, le=1)
    detector: Literal["table", "rnn"] = setting(
        "table", "What finds boundaries awake: a table by previous token, or a context RNN"
    )
    detector_units: int = setting(10, "Cells in the context RNN", paper=True, **UNITS)
    detector_rate: float = setting(4e-4, "Its learning rate", paper=True, **RATE)
    tag: Tag = setting(
        "previous",
        "The first token of the previous chunk, of the current one, of the current one "
        "a step late, or a constant",
    )
    retag: bool = setting(False, "Find the boundaries anew every night, not only in the first")

    def learn(self, schedule: Schedule, settings: Settings, subject: Subject) -> Record:
        return OnlineChunked(self, schedule, settings, subject).follow_schedule()

    @classmethod
    def defaults(cls, task: Task, chosen: Flat) -> Flat:
        """Learn faster on tasks of only a few thousand tokens."""
        match task:
            case Saffran():
                learning = {"window": 2, "rate": 1.5e-2, "rate_after_sleep": 1.5e-3}
            case Barascud():
                learning = {"window": 8, "rate": 5e-3, "rate_after_sleep": 1.5e-3}
            case AlRoumi():
                learning = {"window": 16, "rate": 1.5e-3, "rate_after_sleep": 1.5e-3}
            case SrttHuman():
                learning = {"window": 2 * task.members + 2, "rate": 5e-3, "rate_after_sleep": 5e-3}
            case _:
                return super().defaults(task, chosen)
        # With the paper's carried state and no clipping, these rates can make it diverge.
        return {**learning, "start": "zero", "momentum": 0.9, "clip": 5.0}

    def reads(self, schedule: Schedule, settings: Settings) -> Flat:
        nights = schedule.nights
        sleeps = settings.sleep.replays > 0
        makes_tags = bool(nights) and sleeps
        finds_chunks = makes_tags and self.tag != "constant"

        unused = []
        if not finds_chunks:
            unused += ["replayed", "boundary", "threshold", "detector", "retag"]
        if not makes_tags:
            unused.append("tag")
        if not nights:
            unused.append("rate_after_sleep")
        if len(nights) <= 1:
            unused.append("retag")
        if self.boundary != "threshold":
            unused.append("threshold")
        if self.detector != "rnn":
            unused.append("detector_")  # the context RNN's settings
        values = self.own_values_but(schedule, settings, unused)

        if finds_chunks:
            last_tagging_night = nights[-1] if self.retag else nights[0]
            stored = sum(wake.items.size for wake in last_tagging_night)
            values |= self.qualified({"replayed": min(self.replayed, stored)})
        if nights:
            values["sleep.replays"] = sleeps
        return values

    def cost(self, schedule: Schedule, settings: Settings) -> Cost:
        return self.training_cost(schedule, settings, layers=2, replays=0)


class OnlineChunked(Online):
    """A chunked RNN in training.

    The tag drives layer 2, whose linear map joins the token as the input of layer 1.
    """

    options: ChunkedRnn

    def __init__(
        self, options: ChunkedRnn, schedule: Schedule, settings: Settings, subject: Subject
    ) -> None:
        tokens = len(schedule.tokens)
        stack = [
            Layer(options.units, channel=TAG),  # layer 2
            Layer(options.feedback, recurrent=False),  # its linear map
            Layer(options.units, channel=TOKEN),  # layer 1
            Layer(tokens, recurrent=False),  # the readout
        ]
        self.both_layers = Network.random(stack, tokens, subject.rng("chunked weights"))
        super().__init__(schedule, options, self.both_layers)
        self.network = self.both_layers.top(2)  # layer 2 is silent until there are tags
        self.detector: tags.Detector | None = None
        self.sleeps = settings.sleep.replays > 0
        self.rng = subject.rng("chunked detector")

    def symbols(self, runs: Array, breaks: Array | bool = False) -> Array:
        """Return the tokens, and their tags as a second channel once sleep has found chunks."""
        if self.detector is None:
            return super().symbols(runs)
        boundaries = self.detector(runs, breaks)
        item_tags = tags.context_tags(runs, boundaries, self.options.tag, breaks)
        return np.stack([runs.ravel(), item_tags.ravel()])

    def sleep(self) -> None:
        """Replay the latest items through layer 1, and learn where its state jumps."""
        if not self.memory.size:
            return
        self.optimiser = self.optimiser._replace(rate=self.options.rate_after_sleep)
        self.rate_setting = f"{self.options.prefix}.rate_after_sleep"
        keeps_detector = self.detector is not None and not self.options.retag
        if not self.sleeps or keeps_detector:
            return

        runs, breaks = self.latest(self.options.replayed)
        states = self.states(runs, breaks).reshape(*runs.shape, -1)
        distances = tags.cosine_distances(states, breaks)
        marks = tags.mark_boundaries(
            distances, self.options.boundary, self.options.threshold, breaks
        )
        self.detector = self._train_detector(runs, marks, breaks)
        self.network = self.both_layers

        night = {
            "item": runs,
            "distance": distances,
            "marked": marks,
            "detected": self.detector(runs, breaks),
            "tag": self.symbols(runs, breaks)[TAG],
        }
        self.record.details["chunks"] = {
            name: (("step",), values.ravel()[-RECORDED_ITEMS:].copy())
            for name, values in night.items()
        }

    def _train_detector(self, runs: Array, marks: Array, breaks: Array) -> tags.Detector:
        """Return a detector that has learnt to find the marked boundaries."""
        tokens = len(self.schedule.tokens)
        if self.options.detector == "table":
            return tags.table_detector(runs, marks, tokens, breaks)
        units = self.options.detector_units
        optimiser = self.optimiser._replace(rate=self.options.detector_rate)
        return tags.rnn_detector(runs, marks, tokens, units, optimiser, self.rng, breaks)
