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
inlined = njit(forceinline=True, **INNER, **OPTIONS)  # the decorator for a part of the kernel
at = np.uint64  # as in array[at(n)]: an unsigned index spares Numba its check for a negative one


class Synapses(NamedTuple):
    """The lateral weights, and the upper bounds on them by which assemblies are screened."""

    incoming: Array  # [assembly, pre, member]: those onto one assembly's cells lie side by side
    envelope: Array  # [pre, assembly]: no less than the largest weight onto the assembly


class Rule(NamedTuple):
    """A plasticity rule. Spikes in the same step, at lag 0, change nothing."""

    table: Array  # by lag: what it adds to a weight, or else a row of terms for `function`
    function: int  # the address of compiled code for a rule that reads the weight, or 0


class Tables(NamedTuple):
    """Everything that depends on time, worked out beforehand."""

    # By lag, in steps:
    membrane: Array  # the share of a voltage that is left
    lateral: Array  # the share of a lateral current that is left
    psp: Array  # the voltage from a unit of lateral current
    psp_so_far: Array  # the maximum of `psp` up to this lag
    pace: Array  # the voltage from a pacing pulse
    pace_ahead: Array  # the maximum of `pace` from this lag on
    pace_current: Array  # the current of a pacing pulse
    potentiation: Rule
    depression: Rule
    post_before_pre: Rule  # with an empty table if there is none

    steps_per_tau: float  # the membrane's time constant, in steps
    pace_peak_lag: int  # the lag at which `pace` is highest


class Event(NamedTuple):
    """One replay event, which is one row of a plan."""

    kinds: Array  # by slot: the remembered kind, or FREE
    onsets: Array  # by slot: the step at which it starts
    steps: int  # the event's length
    drive: Array  # [slot, member]: the step, within its slot, at which a remembered cell is fired
    absent: Array  # by kind: whether its cells are silent; empty if no kind's are


class Work(NamedTuple):
    """The kernel's working space, which holds the state of one event."""

    # The spikes so far, sorted by step and cell:
    step: Array
    cell: Array

    fired_at: Array  # by cell: the step of its spike, or NEVER
    stale: Array  # by slot: the first step at which its input has changed since it was solved

    order: Array  # the slots, by their onsets

    # For the screen:
    edges: Array  # the onsets in time order, then the event's end: they bound the epochs
    headroom: Array  # [epoch, assembly]: the lateral voltage that could reach threshold
    effect: Array  # by spike: its peak, voltage and current by the end of its epoch
    first: Array  # by assembly: the first step at which it could cross threshold
    last: Array  # by assembly: the step after the last at which it could

    # By member of the assembly at hand:
    stop: Array  # the step before which it is followed; 0 in the lanes beyond the last member
    crossing: Array  # the step at which it first reaches threshold, or NEVER

    # For a rule's compiled function:
    lags: Array  # the four lags that it is given
    ran_away: Array  # one flag: it gave a weight that is no number
