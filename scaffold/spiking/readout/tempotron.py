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

# A postsynaptic potential (PSP): the membrane's time constant, the synapse's, and the current with
# which it peaks at 1.
type PspShape = tuple[float, float, float]


class Patterns(NamedTuple):
    """Trials of input spikes. `Patterns.of` is the easy way to make them.

    Attributes:
        bounds: Trial n has the spikes from `bounds[n]` to before `bounds[n + 1]`, in time order.
        time_ms: The time of each spike, in ms from the start of its trial.
        afferent: The input that each spike comes through, from 0.

    Example:
        >>> Patterns(np.array([0, 2]), np.array([10.0, 12.0]), np.array([0, 1]))
    """

    bounds: Array
    time_ms: Array
    afferent: Array

    @staticmethod
    def of(trials: Iterable[tuple[ArrayLike, ArrayLike]]) -> Patterns:
        """Build patterns from lists of spikes, which may be in any order.

        Args:
            trials: For each, its spike times, in ms or as a Brian2 quantity, and their afferents.

        Example:
            >>> together_then_apart = Patterns.of([([10, 12], [0, 1]), ([10, 60], [0, 1])])
        """
        times = []
        afferents = []
        for time, afferent in trials:
            times.append(np.asarray(plain(time, "time_ms"), float))
            afferents.append(np.asarray(afferent, np.int32))
        well_formed = all(
            time.ndim == 1 and time.shape == afferent.shape
            for time, afferent in zip(times, afferents, strict=True)
        )
        if not times or not well_formed:
            raise InputError("Give at least one trial, with an afferent for each spike time.")

        spike_counts = [len(time) for time in times]
        trial_of_spike = np.repeat(np.arange(len(times)), spike_counts)
        all_times = np.concatenate(times)
        order = np.lexsort((all_times, trial_of_spike))  # by trial, then by time
        return Patterns(
            bounds=np.cumsum([0, *spike_counts]),
            time_ms=all_times[order],
            afferent=np.concatenate(afferents)[order],
        )

    def trials(self, start: int, stop: int) -> Patterns:
        """Return a range of consecutive trials.

        Args:
            start: The first, from 0.
            stop: The one after the last.

        Example:
            >>> held_out = patterns.trials(300, 400)
        """
        return self._replace(bounds=self.bounds[start : stop + 1])


class Response(NamedTuple):
    """The highest voltage in the window and its time, both as (trial, neuron)."""

    peak: Array
    t_max_ms: Array


@dataclass
class Tempotron:
    """Neurons that learn to reach threshold 1 on some spike patterns and not on others.

    One spike through a weight of 1 gives a peak of 1.

    Args:
        weights: The initial weights, as (afferent, neuron), or (afferent,) for one neuron. Learning
            changes a copy of them, which is the attribute `weights`.
        tau_ms: The membrane's time constant, in ms.
        tau_synapse_ms: The synaptic current's time constant, in ms.
        shunt: Whether a neuron ignores input that comes after it has fired, as in the original.
        momentum: The share of a neuron's last change that is added to its next.
        margin: It learns until it clears the threshold, or stays below it, by this much.
        forgetting: The share of the way back to `resting_weight` that every weight goes on each
            trial whose rate is above 0.
        resting_weight: The weight that forgetting leads to.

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
        """Return each neuron's highest voltage on each trial, and its time. Nothing is learnt.

        Args:
            patterns: The input spikes.
            window: When the peak may come: its opening and its close, in ms.

        Example:
            >>> fired = neuron.respond(patterns, window=(0, 100)).peak >= 1
        """
        return self.learn(patterns, False, 0.0, window)  # at a rate of 0, no target matters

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
        self._check_input(patterns, opens, closes)

        trials = len(patterns.bounds) - 1
        shape = (trials, self.weights.shape[1])
        targets = np.asarray(should_fire, bool)
        if targets.ndim == 1:
            targets = targets[:, None]
        response = Response(np.empty(shape), np.empty(shape))
        _learn(
            patterns,
            self.weights,
            self._last_change,
            self._psp_shape(),
            np.broadcast_to(opens, trials).astype(float),
            float(closes),
            self.shunt,
            float(self.momentum),
            float(self.margin),
            float(self.forgetting),
            float(self.resting_weight),
            np.broadcast_to(targets, shape).copy(),
            np.broadcast_to(rate, trials).astype(float),
            response,
        )
        return response

    def voltage(self, patterns: Patterns, trial: int, time_ms: Array) -> Array:
        """Return the voltage on one trial as (time, neuron), without shunting.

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

    def _check_input(self, patterns: Patterns, opens: Any, closes: float) -> None:
        """Refuse afferents that have no weight, negative times, and an impossible window."""
        spikes = slice(patterns.bounds[0], patterns.bounds[-1])
        afferent = patterns.afferent[spikes]
        time = patterns.time_ms[spikes]
        if len(time) and not (afferent.min() >= 0 and afferent.max() < len(self.weights)):
            raise InputError(f"Afferents must be from 0 to {len(self.weights) - 1}.")
        window_is_valid = np.min(opens) >= 0 and np.max(opens) <= closes < math.inf
        if not (window_is_valid and time.min(initial=0) >= 0):
            raise InputError("Spike times and the window (open, close) must be at or after 0 ms.")

    def _psp_shape(self) -> PspShape:
        """Return the two time constants, and the current that makes a PSP peak at 1."""
        tau = float(self.tau_ms)
        tau_synapse = float(self.tau_synapse_ms)
        return tau, tau_synapse, float(unit_current(tau, tau_synapse))


@kernel(error_model="numpy")
def _learn(
    patterns: Patterns,
    weights: Array,
    last_change: Array,
    psp_shape: PspShape,
    opens: Array,
    closes: float,
    shunt: bool,
    momentum: float,
    margin: float,
    forgetting: float,
    resting_weight: float,
    should_fire: Array,
    rate: Array,
    response: Response,
) -> None:
    """Fill in `response` trial by trial, and apply the Tempotron rule after each."""
    tau, tau_synapse, unit = psp_shape
    afferents, neurons = weights.shape
    state = np.empty((3, neurons))  # working space for `_find_peaks`
    spikes_heard = state[2]
    for trial in range(len(rate)):
        start = patterns.bounds[trial]
        stop = patterns.bounds[trial + 1]
        time = patterns.time_ms[start:stop]
        afferent = patterns.afferent[start:stop]
        peak = response.peak[trial]
        t_max = response.t_max_ms[trial]
        _find_peaks(
            time, afferent, weights, psp_shape, opens[trial], closes, shunt, peak, t_max, state
        )
        if not rate[trial]:
            continue

        if forgetting:
            for cell in range(afferents):
                for neuron in range(neurons):
                    weights[cell, neuron] += forgetting * (resting_weight - weights[cell, neuron])

        for neuron in range(neurons):
            sign = 1 if should_fire[trial, neuron] else -1
            fired = peak[neuron] >= THRESHOLD + sign * margin
            if fired == should_fire[trial, neuron]:
                continue
            if momentum:
                for cell in range(afferents):
                    last_change[cell, neuron] *= momentum
                    weights[cell, neuron] += last_change[cell, neuron]
            # The Tempotron rule: each spike changes its weight by its PSP at the time of the peak.
            signed_rate = unit * sign * rate[trial]
            for spike in range(int(spikes_heard[neuron])):
                lag = max(t_max[neuron] - time[spike], 0.0)
                change = signed_rate * psp(lag, tau, tau_synapse)
                weights[afferent[spike], neuron] += change
                last_change[afferent[spike], neuron] += change


@register_jitable(error_model="numpy", _nrt=False)
def _find_peaks(
    time: Array,
    afferent: Array,
    weights: Array,
    psp_shape: PspShape,
    opens: float,
    closes: float,
    shunt: bool,
    peak: Array,
    t_max: Array,
    state: Array,
) -> None:
    """Write each neuron's highest voltage in one trial's window to `peak`, and its time to `t_max`.

    It goes from spike to spike. In between, v has at most one maximum, whose time has a formula.
    Only differences of time are exponentiated, so long trials cannot overflow.

    The last row of `state` is left with the number of spikes that reached each neuron, which
    shunting cuts short.
    """
    tau, tau_synapse, unit = psp_shape
    neurons = len(peak)
    v = state[0]
    current = state[1]
    spikes_heard = state[2]
    for neuron in range(neurons):
        v[neuron] = 0
        current[neuron] = 0
        spikes_heard[neuron] = 0
        peak[neuron] = -math.inf
        t_max[neuron] = opens

    now = 0.0
    arrived = 0  # the number of spikes so far
    tau_contrast = tau / tau_synapse - 1
    while True:
        # The next interval ends at the next spike, or at the next edge of the window.
        next_edge = closes if now >= opens else opens
        next_spike = time[arrived] if arrived < len(time) else closes
        until = min(next_edge, next_spike)
        if peak[0] == -math.inf and now >= opens:
            until = now  # the window opens at 0, which is a candidate too

        interval = until - now
        v_decay = math.exp(-interval / tau)
        current_decay = math.exp(-interval / tau_synapse)
        # The same as `psp`, from the two exponentials at hand, unless they nearly cancel.
        if abs(tau_contrast) > 0.1:
            rise = (v_decay - current_decay) / tau_contrast
        else:
            rise = psp(interval, tau, tau_synapse)

        for neuron in range(neurons):
            v_start = v[neuron]
            current_start = current[neuron]
            v_end = v_start * v_decay + current_start * rise
            current_end = current_start * current_decay
            # v peaks where it meets the decaying current. For a new highest peak within the
            # interval, the current must start above v and the old peak, and end at or below v.
            if (
                now >= opens
                and current_start > max(v_start, peak[neuron], 0)
                and current_end <= v_end
            ):
                delay = min(time_to_peak(v_start, current_start, tau, tau_synapse), interval)
                v_left = v_start * math.exp(-delay / tau)
                v_turn = v_left + current_start * psp(delay, tau, tau_synapse)
                if v_turn > peak[neuron]:
                    peak[neuron] = v_turn
                    t_max[neuron] = now + delay
            if until >= opens and v_end > peak[neuron]:
                peak[neuron] = v_end
                t_max[neuron] = until
            v[neuron] = v_end
            current[neuron] = current_end

        now = until
        if now >= closes:
            return

        # Deliver the spikes that come at this moment.
        while arrived < len(time) and time[arrived] <= now:
            spike_weights = weights[afferent[arrived]]
            arrived += 1
            for neuron in range(neurons):
                if not (shunt and peak[neuron] >= THRESHOLD):
                    current[neuron] += unit * spike_weights[neuron]
                    spikes_heard[neuron] = arrived
