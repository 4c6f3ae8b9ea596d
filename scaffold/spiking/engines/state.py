"""The data that the fast engine's kernel works on, and how its parts are compiled."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from scaffold.core.schedule import Array

# Nothing here allocates, so reference counting (Numba's runtime) is off: it would cost more than
# the arithmetic.
OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract", "nnan", "nsz"},
}
# Without wrappers for calls from Python, which would take most of the time to compile.
INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined = njit(forceinline=True, **INNER, **OPTIONS)
at = np.uint64  # an unsigned index spares Numba its check for a negative one


class Synapses(NamedTuple):
    incoming: Array  # [assembly, pre, member]: the weights, with an assembly's side by side
    envelope: Array  # [pre, assembly]: no less than the largest weight onto the assembly


class Rule(NamedTuple):
    """A plasticity rule. Spikes in the same step, at lag 0, change nothing."""

    table: Array  # by lag: what it adds to a weight, or else a row of terms for `function`
    function: int  # the address of compiled code for a rule that reads the weight, or 0


class Tables(NamedTuple):
    """Everything that depends on time, by lag in steps."""

    membrane: Array  # what is left of a voltage
    lateral: Array  # what is left of a lateral current
    psp: Array  # the voltage from a unit of lateral current
    psp_so_far: Array  # its maximum up to this lag
    pace: Array  # the voltage from a pacing pulse
    pace_ahead: Array  # its maximum from this lag on
    pace_current: Array
    potentiation: Rule
    depression: Rule
    post_before_pre: Rule  # with an empty table if there is none
    steps_per_tau: float  # of the membrane
    pace_peak_lag: int  # at which `pace` is highest


class Event(NamedTuple):
    """One row of a plan."""

    kinds: Array
    onsets: Array
    steps: int
    drive: Array
    absent: Array


class Work(NamedTuple):
    """The state of one event."""

    step: Array  # the spikes so far, sorted by step and cell
    cell: Array
    fired_at: Array  # by cell
    stale: Array  # by slot: the first step at which its input has changed since it was solved
    order: Array  # the slots, by their onsets
    edges: Array  # their onsets in that order, then the event's end: the screen's epochs
    headroom: Array  # [epoch, assembly]: the lateral voltage that could reach threshold
    effect: Array  # by spike, for the screen: its peak, voltage and current by its epoch's end
    first: Array  # by assembly: it can cross threshold only from this step
    last: Array  # ... to before this one
    stop: Array  # by member of the assembly at hand; 0 in the lanes beyond its last
    crossing: Array
    lags: Array  # four, for a rule's function
    ran_away: Array  # one flag: a rule gave a weight that is no number
