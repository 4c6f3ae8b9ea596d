"""The Tempotron of Gütig and Sompolinsky (2006), with the time of its peak in closed form."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import ArrayLike

from scaffold.core.errors import InputError
from scaffold.core.kernels import kernel
from scaffold.core.schedule import Array
from scaffold.core.units import plain
from scaffold.spiking.psp import psp, time_to_peak, unit_current

THRESHOLD = 1.0


class Patterns(NamedTuple):
    """Trials of input spikes. `Patterns.of` is the easy way to make them.

    Attributes:
        bounds: Trial n has the spikes from `bounds[n]` to before `bounds[n + 1]`, in time order.
        time_ms: Of each spike, in ms from the start of its trial.
        afferent: The input that each spike comes through, from 0.

    Example:
        >>> Patterns(np.array([0, 2]), np.array([10.0, 12.0]), np.array([0, 1]))
    """

    bounds: Array
    time_ms: Array
    afferent: Array

    @staticmethod
    def of(trials: Iterable[tuple[ArrayLike, ArrayLike]]) -> Patterns:
        """Patterns from lists of spikes, which may be in any order.

        Args:
            trials: For each, its spike times, in ms or as a Brian2 quantity, and their afferents.

        Example:
            >>> together_then_apart = Patterns.of([([10, 12], [0, 1]), ([10, 60], [0, 1])])
        """
        pairs = [
            (np.asarray(plain(time, "time_ms"), float), np.asarray(cell, np.int32))
            for time, cell in trials
        ]
        if not pairs or any(time.ndim != 1 or time.shape != cell.shape for time, cell in pairs):
            raise InputError("Give at least one trial, with an afferent for each spike time.")
        sizes = [len(time) for time, _ in pairs]
        time, afferent = (np.concatenate(column) for column in zip(*pairs, strict=True))
        order = np.lexsort((time, np.repeat(np.arange(len(sizes)), sizes)))
        return Patterns(np.cumsum([0, *sizes]), time[order], afferent[order])

    def trials(self, start: int, stop: int) -> Patterns:
        """Some of the trials.

        Args:
            start: The first, from 0.
            stop: The one after the last.

        Example:
            >>> held_out = patterns.trials(300, 400)
        """
        return self._replace(bounds=self.bounds[start : stop + 1])


class Response(NamedTuple):
    """Each as (trial, neuron)."""

    peak: Array
    t_max_ms: Array


@dataclass
class Tempotron:
    """Neurons that learn to reach threshold 1 on some spike patterns and not on others.

    One spike through a weight of 1 gives a peak of 1.

    Args:
        weights: The initial ones, as (afferent, neuron), or (afferent,) for one neuron. Learning
            changes a copy of them, which is the attribute `weights`.
        tau_ms: The membrane's time constant, in ms.
        tau_synapse_ms: The synaptic current's, in ms.
        shunt: Whether a neuron ignores input that comes after it has fired, as in the original.
        momentum: The share of a neuron's last change that is added to its next.
        margin: It learns until it clears the threshold, or stays below it, by this much.
        forgetting: The share of the way back to `resting_weight` that every weight goes on each
            trial whose rate is above 0.
        resting_weight: Where forgetting leads.

    Example:
        >>> neuron = Tempotron([0.1, 0.1], tau_ms=10, tau_synapse_ms=2.5, shunt=True)
    """

    weights: Array
    tau_ms: float = 15.0
    tau_synapse_ms: float = 3.75
    shunt: bool = False
    momentum: float = 0.0
    margin: float = 0.0
    forgetting: float = 0.0
    resting_weight: float = 0.0
    _last_change: Array = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.weights = np.array(self.weights, float, order="C").reshape(len(self.weights), -1)
        self._last_change = np.zeros_like(self.weights)
        self.tau_ms = plain(self.tau_ms, "tau_ms")
        self.tau_synapse_ms = plain(self.tau_synapse_ms, "tau_synapse_ms")
        if not (0 < self.tau_ms < math.inf and 0 < self.tau_synapse_ms < math.inf):
            raise InputError("A Tempotron's time constants must be positive and finite.")

    def respond(self, patterns: Patterns, window: tuple[float, float]) -> Response:
        """Each neuron's highest voltage on each trial, and when it comes. Nothing is learnt.

        Args:
            patterns: The input spikes.
            window: When the peak may come: its opening and its close, in ms.

        Example:
            >>> fired = neuron.respond(patterns, window=(0, 100)).peak >= 1
        """
        return self.learn(patterns, False, 0.0, window)

    def learn(
        self,
        patterns: Patterns,
        should_fire: ArrayLike,
        rate: ArrayLike,
        window: tuple[Any, float],
    ) -> Response:
        """Respond to each trial in turn, then correct the neurons that were wrong.

        Args:
            patterns: The input spikes.
            should_fire: As (trial, neuron), or (trial,) for one neuron.
            rate: The largest change that one spike can make to its weight. It may vary by trial.
            window: When the peak may come: its opening, which may vary by trial, and its close,
                in ms.

        Returns:
            The response to each trial before it was learnt from.

        Example:
            >>> neuron.learn(patterns, should_fire=[True, False], rate=0.01, window=(0, 100))
        """
        opens, closes = plain(window, "window_ms")
        shape = (len(patterns.bounds) - 1, self.weights.shape[1])
        spikes = slice(patterns.bounds[0], patterns.bounds[-1])
        afferent, time = patterns.afferent[spikes], patterns.time_ms[spikes]
        if len(time) and not (afferent.min() >= 0 and afferent.max() < len(self.weights)):
            raise InputError(f"Afferents must be from 0 to {len(self.weights) - 1}.")
        if not (
            np.min(opens) >= 0 and np.max(opens) <= closes < math.inf and time.min(initial=0) >= 0
        ):
            raise InputError("Spike times and the window (open, close) must be at or after 0 ms.")
        wanted = np.asarray(should_fire, bool)
        response = Response(np.empty(shape), np.empty(shape))
        _learn(
            patterns,
            self.weights,
            self._last_change,
            self._psp_shape(),
            np.broadcast_to(opens, shape[0]).astype(float),
            float(closes),
            self.shunt,
            float(self.momentum),
            float(self.margin),
            (float(self.forgetting), float(self.resting_weight)),
            np.broadcast_to(wanted[:, None] if wanted.ndim == 1 else wanted, shape).copy(),
            np.broadcast_to(rate, shape[0]).astype(float),
            response,
        )
        return response

    def voltage(self, patterns: Patterns, trial: int, time_ms: Array) -> Array:
        """The voltage on one trial as (time, neuron), without shunting.

        Args:
            patterns: The input spikes.
            trial: Its number, from 0.
            time_ms: An array of the times wanted, in ms.

        Example:
            >>> neuron.voltage(patterns, 0, np.linspace(0, 100, 500))
        """
        spikes = slice(*patterns.bounds[trial : trial + 2])
        lags = np.maximum(plain(time_ms, "time_ms")[:, None] - patterns.time_ms[spikes], 0)
        tau, tau_synapse, unit = self._psp_shape()
        return unit * psp(lags, tau, tau_synapse) @ self.weights[patterns.afferent[spikes]]

    def _psp_shape(self) -> tuple[float, float, float]:
        taus = float(self.tau_ms), float(self.tau_synapse_ms)
        return *taus, float(unit_current(*taus))


@register_jitable(error_model="numpy", _nrt=False)
def _find_peaks(
    time: Array,
    afferent: Array,
    weights: Array,
    taus: tuple[float, float, float],
    opens: float,
    closes: float,
    shunt: bool,
    peak: Array,
    t_max: Array,
    state: Array,
) -> None:
    """Go from spike to spike. In between, v has at most one maximum, whose time has a formula.

    Only differences of time are exponentiated, so long trials cannot overflow.
    """
    tau, tau_synapse, unit = taus
    v, current, heard = state[0], state[1], state[2]
    for n in range(len(peak)):
        v[n], current[n], heard[n], peak[n], t_max[n] = 0, 0, 0, -math.inf, opens
    now, arrived, spread = 0.0, 0, tau / tau_synapse - 1
    while True:
        until = min(
            closes if now >= opens else opens, time[arrived] if arrived < len(time) else closes
        )
        if peak[0] == -math.inf and now >= opens:
            until = now  # the window opens at 0, which is a candidate too
        gap = until - now
        leak, fade = math.exp(-gap / tau), math.exp(-gap / tau_synapse)
        # The same as `psp`, from the two exponentials at hand, unless they nearly cancel.
        rise = (leak - fade) / spread if abs(spread) > 0.1 else psp(gap, tau, tau_synapse)
        for n in range(len(peak)):
            v_then, current_then = v[n] * leak + current[n] * rise, current[n] * fade
            if now >= opens and current[n] > max(v[n], peak[n], 0) and current_then <= v_then:
                delay = min(time_to_peak(v[n], current[n], tau, tau_synapse), gap)
                top = v[n] * math.exp(-delay / tau) + current[n] * psp(delay, tau, tau_synapse)
                if top > peak[n]:
                    peak[n], t_max[n] = top, now + delay
            if until >= opens and v_then > peak[n]:
                peak[n], t_max[n] = v_then, until
            v[n], current[n] = v_then, current_then
        now = until
        if now >= closes:
            return
        while arrived < len(time) and time[arrived] <= now:
            row = weights[afferent[arrived]]
            arrived += 1
            for n in range(len(peak)):
                if not (shunt and peak[n] >= THRESHOLD):
                    current[n] += unit * row[n]
                    heard[n] = arrived


@kernel(error_model="numpy")
def _learn(
    patterns: Patterns,
    weights: Array,
    last_change: Array,
    taus: tuple[float, float, float],
    opens: Array,
    closes: float,
    shunt: bool,
    momentum: float,
    margin: float,
    fading: tuple[float, float],
    should_fire: Array,
    rate: Array,
    response: Response,
) -> None:
    tau, tau_synapse, unit = taus
    forgetting, resting = fading
    state = np.empty((3, weights.shape[1]))
    for trial in range(len(rate)):
        start, stop = patterns.bounds[trial], patterns.bounds[trial + 1]
        time, afferent = patterns.time_ms[start:stop], patterns.afferent[start:stop]
        peak, t_max = response.peak[trial], response.t_max_ms[trial]
        _find_peaks(time, afferent, weights, taus, opens[trial], closes, shunt, peak, t_max, state)
        if forgetting and rate[trial]:
            for cell in range(len(weights)):
                for n in range(len(peak)):
                    weights[cell, n] += forgetting * (resting - weights[cell, n])
        for n in range(len(peak)):
            sign = 1 if should_fire[trial, n] else -1
            if not rate[trial] or (peak[n] >= THRESHOLD + sign * margin) == should_fire[trial, n]:
                continue
            size = unit * sign * rate[trial]
            if momentum:
                for cell in range(len(weights)):
                    last_change[cell, n] *= momentum
                    weights[cell, n] += last_change[cell, n]
            for spike in range(int(state[2, n])):
                change = size * psp(max(t_max[n] - time[spike], 0.0), tau, tau_synapse)
                weights[afferent[spike], n] += change
                last_change[afferent[spike], n] += change
