"""The voltage that a decaying current leaves on a leaky membrane, in closed form.

With tau_membrane dv/dt = I - v and tau_current dI/dt = -I. The formulas hold for equal time
constants too, where they give the alpha function.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable


@register_jitable
def psp(time: Any, tau_membrane: float, tau_current: float) -> Any:
    """v at `time`, from v = 0 and I = 1."""
    gap = abs(1 / tau_current - 1 / tau_membrane)
    rise = -np.expm1(-time * gap) / gap if gap else time
    return np.exp(-time / max(tau_membrane, tau_current)) * rise / tau_membrane


@register_jitable
def time_to_peak(v: float, current: float, tau_membrane: float, tau_current: float) -> float:
    """When a rising v meets its positive current. Infinite if it never does."""
    gap = 1 / tau_current - 1 / tau_membrane
    if not gap:
        return tau_membrane * (1 - v / current)
    lead = gap * tau_membrane * v / current
    if lead <= -1:
        return math.inf
    return (math.log1p(gap * tau_membrane) - math.log1p(lead)) / gap


def unit_current(tau_membrane: float, tau_current: float) -> float:
    """The current whose voltage peaks at 1."""
    peak_time = time_to_peak(0.0, 1.0, tau_membrane, tau_current)
    return 1 / psp(peak_time, tau_membrane, tau_current)
