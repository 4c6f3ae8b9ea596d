"""The prefrontal readout: the part that turns the spikes of wake replay into predictions."""

from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array, Trials
from scaffold.core.seeds import Subject
from scaffold.core.settings.section import Flat, under
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.plan import timing
from scaffold.spiking.readout.tempotron import THRESHOLD, Patterns, Tempotron

VOLTAGE_SAMPLES = 400  # in a recorded trace of the readout


class Role(IntEnum):
    """What the readout does with a replay event."""

    SILENT = 0  # responds, and learns nothing
    QUESTION = 1  # responds, and then learns from the answer
    REVIEW = 2  # learns to name the last item, which is now part of the replay


class Events(NamedTuple):
    """Wake replay events in order. Each array has one value an event."""

    spikes: Patterns
    role: Array
    answer: Array  # the right token
    cue: Array  # the number of items that the trial's question shows
    practice: Array  # the number of earlier trials in this phase

    def part(self, start: int, stop: int) -> Events:
        """Return the events from `start` to before `stop`."""
        return Events(
            spikes=self.spikes.trials(start, stop),
            role=self.role[start:stop],
            answer=self.answer[start:stop],
            cue=self.cue[start:stop],
            practice=self.practice[start:stop],
        )


class Readout:
    """The base class of readouts, which predict a token from the spikes of a replay event.

    For a readout of your own, derive from this and write `predict` and `learn`. It never gets an
    answer before it has predicted it. A probe gets a deep copy.

    Args:
        code: The hippocampus's layout, with the number of `cells` and the `tokens`.
        settings: All of the subject's settings, as in `settings.readout.rate`.
        subject: The source of any randomness, as in `subject.rng("a purpose")`.

    Example:
        >>> class Tally(Readout):
        ...     def __init__(self, code, settings, subject):
        ...         self.weights = np.zeros((code.cells, len(code.tokens)))
        ...
        ...     def predict(self, time_ms, cell):
        ...         return self.weights[cell].sum(axis=0)
        ...
        ...     def learn(self, time_ms, cell, answer):
        ...         self.weights[cell, answer] += 1
        >>> class Tallying(scaffold.Spiking):
        ...     readout = Tally
    """

    weights: Array | None = None  # (cell, token), if it has such; they are then saved and restored

    def __init__(self, code: Code, settings: Settings, subject: Subject) -> None:
        """Set up the readout. Each subject gets a new one."""

    def predict(self, time_ms: Array, cell: Array) -> Array:
        """Return a score for each token from one event's spikes. The highest is the prediction.

        Args:
            time_ms: The time of each spike, in order, in ms from the start of the event.
            cell: The cell that fired each spike. Cells are numbered by slot, then item, then place
                in the assembly.
        """
        raise NotImplementedError

    def learn(self, time_ms: Array, cell: Array, answer: int) -> None:
        """Learn that these spikes call for that token.

        Args:
            time_ms: As for `predict`.
            cell: As for `predict`.
            answer: The right token, as an index into `code.tokens`.
        """
        raise NotImplementedError

    @classmethod
    def reads(cls, settings: Settings) -> Flat:
        """Return the `readout.*` settings that matter to this readout.

        Here it matters only whether each rate is above 0, since 0 turns that learning off.
        """
        rates = ("readout.rate", "readout.review_rate")
        return {key: settings.by_key[key] > 0 for key in rates}

    def respond(self, events: Events) -> Trials:
        """Predict and then learn on each event in turn. Return `scores` and any other columns."""
        spikes = events.spikes
        scores = []
        for role, answer, (start, stop) in zip(
            events.role, events.answer, pairwise(spikes.bounds), strict=False
        ):
            time_ms = spikes.time_ms[start:stop]
            cell = spikes.afferent[start:stop]
            # Copies, so that the user's code cannot change what is recorded or measured.
            scores.append(np.array(self.predict(time_ms.copy(), cell.copy()), float))
            if role != Role.SILENT:
                self.learn(time_ms.copy(), cell.copy(), int(answer))
        return {"scores": np.array(scores)}

    def sure_of(self, scores: Array) -> Array:
        """Mark the tokens that it would answer unasked, as (event, token).

        An event with more than one token marked counts as no answer.
        """
        return scores == scores.max(axis=1, keepdims=True)

    def trace(self, events: Events) -> tuple[tuple[float, float], Array] | None:
        """Return the first event's decision window and voltage, or None if there is no voltage.

        The voltage is (sample, token), from the start of the event to the close of the window.
        """
        return None


class Tempotrons(Readout):
    """The default readout: one Tempotron for each token, whose peak voltage is its score."""

    def __init__(self, code: Code, settings: Settings, subject: Subject) -> None:
        options = settings.readout
        self.options = options
        self.assembly = code.assembly
        self.opens, self.closes = decision_window(settings, code.slots)

        weight_mean = options.weight_mean / code.assembly
        weight_sd = options.weight_sd / code.assembly
        weights = code.readout_weights(subject.sequence("readout weights"), weight_sd)
        weights += weight_mean
        self.neurons = Tempotron(
            weights,
            options.tau_ms,
            options.tau_synapse_ms,
            margin=options.margin,
            forgetting=options.forgetting,
            resting_weight=weight_mean,
        )
        self.weights = self.neurons.weights

    @classmethod
    def reads(cls, settings: Settings) -> Flat:
        options = settings.readout
        values = under(settings.by_key, "readout.")
        if options.window != "after-cue":
            del values["open_ms"]
        if not (options.rate or options.review_rate):
            for name in ("rate_trials", "margin", "forgetting"):
                del values[name]
        return {f"readout.{name}": value for name, value in values.items()}

    def respond(self, events: Events) -> Trials:
        tokens = np.arange(self.neurons.weights.shape[1])
        should_fire = events.answer[:, None] == tokens
        window = (self.opens[events.cue], self.closes)
        response = self.neurons.learn(events.spikes, should_fire, self._rates(events), window)

        peak, t_max = np.array(response, np.float32)
        winner = peak.argmax(axis=1)
        return {"scores": peak, "decision_ms": t_max[np.arange(len(peak)), winner]}

    def sure_of(self, scores: Array) -> Array:
        return scores >= THRESHOLD

    def trace(self, events: Events) -> tuple[tuple[float, float], Array]:
        time = np.linspace(0, self.closes, VOLTAGE_SAMPLES)
        window = (self.opens[events.cue[0]], self.closes)
        return window, self.neurons.voltage(events.spikes, 0, time)

    def _rates(self, events: Events) -> Array:
        """Return the learning rate for each event."""
        options = self.options
        rate_by_role = np.array([0, options.rate, options.review_rate]) / self.assembly
        # Rates fall with practice, which averages over the noise in a rule.
        slowing = np.sqrt(1 + events.practice / options.rate_trials)
        return rate_by_role[events.role] / slowing


def decision_window(settings: Settings, slots: int) -> tuple[Array, float]:
    """Return when the peak may come, in ms: the opening for each length of cue, and the close.

    Earlier spikes still count through the kernel.
    """
    readout = settings.readout
    onsets, _, dt_ms = timing(settings, slots, asleep=False)
    onset_ms = onsets * dt_ms
    # A cue of n items fills slots 0 to n - 1, so slot n is the first free one.
    opens_by_window = {
        "whole": np.zeros(slots),
        "after-cue": onset_ms + readout.open_ms,
        "from-last-item": np.pad(onset_ms[:-1] + settings.replay.drive_ms, (1, 0)),
    }
    return opens_by_window[readout.window], onset_ms[-1] + readout.close_ms


def check_window(settings: Settings, slots: int, cue: int) -> None:
    """Refuse a decision window that would open after it has closed, for a cue of this length."""
    opens, closes = decision_window(settings, slots)
    if opens[cue] > closes:
        key = "readout.open_ms" if settings.readout.window == "after-cue" else "replay.drive_ms"
        raise InputError(
            f"{key} = {settings.by_key[key]:g} opens the window after "
            f"readout.close_ms = {settings.readout.close_ms:g} has closed it."
        )
