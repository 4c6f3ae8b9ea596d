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
    """Return the postsynaptic potential: v at `time`, starting from v = 0 and I = 1."""
    rate_difference = abs(1 / tau_current - 1 / tau_membrane)
    # A difference of two exponentials, written so that it stays exact as their rates meet.
    rise = -np.expm1(-time * rate_difference) / rate_difference if rate_difference else time
    return np.exp(-time / max(tau_membrane, tau_current)) * rise / tau_membrane


@register_jitable
def time_to_peak(v: float, current: float, tau_membrane: float, tau_current: float) -> float:
    """Return the time until a rising v meets its positive current, and so peaks.

    It is infinite if they never meet.
    """
    rate_difference = 1 / tau_current - 1 / tau_membrane
    if not rate_difference:
        return tau_membrane * (1 - v / current)
    head_start = rate_difference * tau_membrane * v / current
    if head_start <= -1:
        return math.inf
    return (math.log1p(rate_difference * tau_membrane) - math.log1p(head_start)) / rate_difference


def unit_current(tau_membrane: float, tau_current: float) -> float:
    """Return the initial current whose voltage peaks at 1."""
    peak_time = time_to_peak(0.0, 1.0, tau_membrane, tau_current)
    return 1 / psp(peak_time, tau_membrane, tau_current)
