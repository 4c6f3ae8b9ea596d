"""The prefrontal readout: the part that turns the spikes of wake replay into predictions."""

from enum import IntEnum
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

VOLTAGE_SAMPLES = 400


class Role(IntEnum):
    """What the readout does with a replay event."""

    SILENT = 0  # responds, and learns nothing
    QUESTION = 1  # responds, and then learns from the answer
    REVIEW = 2  # learns to name the last item, which is now part of the replay


class Events(NamedTuple):
    """Wake replay events in order. Each array has one value an event."""

    spikes: Patterns
    role: Array
    answer: Array
    cue: Array  # items that the trial's question shows
    practice: Array  # earlier trials in this phase

    def part(self, start: int, stop: int) -> Events:
        return Events(self.spikes.trials(start, stop), *(each[start:stop] for each in self[1:]))


class Readout:
    """Derive from this for a readout of your own, and write `predict` and `learn`.

    It never gets an answer before it has predicted it. A probe gets a deep copy.

    Args:
        code: The hippocampus's layout, with the number of `cells` and the `tokens`.
        settings: All of the subject's, as in `settings.readout.rate`.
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
        """Called once for each subject."""

    def predict(self, time_ms: Array, cell: Array) -> Array:
        """A score for each token, from the spikes of one event. The highest is the prediction.

        Args:
            time_ms: Of each spike in order, in ms from the start of the event.
            cell: That fired it. Cells are numbered by slot, then item, then place in the assembly.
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
        """The `readout.*` settings that matter to it. A rate of 0 turns that learning off."""
        rates = ("readout.rate", "readout.review_rate")
        return {key: settings.by_key[key] > 0 for key in rates}

    def respond(self, events: Events) -> Trials:
        """The `scores` for each event, and any other columns."""
        scores, bounds = [], events.spikes.bounds
        for role, answer, start, stop in zip(
            events.role, events.answer, bounds, bounds[1:], strict=False
        ):
            time_ms, cell = events.spikes.time_ms[start:stop], events.spikes.afferent[start:stop]
            # Copies, so that the user's code cannot change what is recorded or measured.
            scores.append(np.array(self.predict(time_ms.copy(), cell.copy()), float))
            if role != Role.SILENT:
                self.learn(time_ms.copy(), cell.copy(), int(answer))
        return {"scores": np.array(scores)}

    def sure_of(self, scores: Array) -> Array:
        """(event, token): what it would answer unasked. More than one token is no answer."""
        return scores == scores.max(axis=1, keepdims=True)

    def trace(self, events: Events) -> tuple[tuple[float, float], Array] | None:
        """For the first event: the decision window, and the (sample, token) voltage to its end."""
        return None


class Tempotrons(Readout):
    """One Tempotron for each token. Scores are their peak voltages."""

    def __init__(self, code: Code, settings: Settings, subject: Subject) -> None:
        self.options = options = settings.readout
        self.assembly = code.assembly
        self.opens, self.closes = decision_window(settings, code.slots)
        weights = code.readout_weights(
            subject.sequence("readout weights"), options.weight_sd / code.assembly
        )
        weights += options.weight_mean / code.assembly
        self.neurons = Tempotron(
            weights,
            options.tau_ms,
            options.tau_synapse_ms,
            margin=options.margin,
            forgetting=options.forgetting,
            resting_weight=options.weight_mean / code.assembly,
        )
        self.weights = self.neurons.weights

    @classmethod
    def reads(cls, settings: Settings) -> Flat:
        values, options = under(settings.by_key, "readout."), settings.readout
        if options.window != "after-cue":
            del values["open_ms"]
        if not (options.rate or options.review_rate):
            del values["rate_trials"], values["margin"], values["forgetting"]
        return {f"readout.{name}": value for name, value in values.items()}

    def respond(self, events: Events) -> Trials:
        options = self.options
        # Rates fall with practice, which averages over the noise in a rule.
        slowing = np.sqrt(1 + events.practice / options.rate_trials)
        rates = np.array([0, options.rate, options.review_rate]) / self.assembly
        wanted = events.answer[:, None] == np.arange(self.neurons.weights.shape[1])
        window = self.opens[events.cue], self.closes
        response = self.neurons.learn(events.spikes, wanted, rates[events.role] / slowing, window)
        peak, t_max = np.array(response, np.float32)
        return {"scores": peak, "decision_ms": t_max[np.arange(len(peak)), peak.argmax(axis=1)]}

    def sure_of(self, scores: Array) -> Array:
        return scores >= THRESHOLD

    def trace(self, events: Events) -> tuple[tuple[float, float], Array]:
        time = np.linspace(0, self.closes, VOLTAGE_SAMPLES)
        window = self.opens[events.cue[0]], self.closes
        return window, self.neurons.voltage(events.spikes, 0, time)


def decision_window(settings: Settings, slots: int) -> tuple[Array, float]:
    """When the peak may come, in ms: the opening for each length of cue, and the close.

    Earlier spikes still count through the kernel.
    """
    readout, (onsets, _, dt_ms) = settings.readout, timing(settings, slots, asleep=False)
    onset_ms = onsets * dt_ms
    opens = {
        "whole": np.zeros(slots),
        "after-cue": onset_ms + readout.open_ms,
        "from-last-item": np.pad(onset_ms[:-1] + settings.replay.drive_ms, (1, 0)),
    }[readout.window]
    return opens, onset_ms[-1] + readout.close_ms


def check_window(settings: Settings, slots: int, cue: int) -> None:
    opens, closes = decision_window(settings, slots)
    if opens[cue] > closes:
        key = "readout.open_ms" if settings.readout.window == "after-cue" else "replay.drive_ms"
        raise InputError(
            f"{key} = {settings.by_key[key]:g} opens the window after "
            f"readout.close_ms = {settings.readout.close_ms:g} has closed it."
        )
