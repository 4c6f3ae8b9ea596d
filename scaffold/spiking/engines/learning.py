"""The part of the fast engine's kernel that changes weights.

`weights` are those onto one assembly, as [pre, member]. Its cells fired at `work.crossing`, if at
all. `own` are the cells of its slot, which do not connect to it.
"""

from typing import Any

from scaffold.core.kernels import kernel
from scaffold.core.lanes import (
    DOUBLE_LANES,
    call,
    highest,
    load,
    look_up,
    maximum,
    store,
    where,
)
from scaffold.core.schedule import Array
from scaffold.spiking.engines.state import OPTIONS, Rule, Synapses, Work, at, inlined
from scaffold.spiking.plan import NEVER


@inlined
def change(weights: Array, pre: int, first: int, rule: Rule, lags: Any, work: Work) -> None:
    """Apply a rule to four weights, from member `first` on, wherever the lag is above 0."""
    lags = maximum(lags, 0)
    if rule.function:
        store(work.lags, (0,), lags)
        if call(rule.function, weights[at(pre), first:], work.lags, rule.table):
            work.ran_away[0] = True
    else:
        store(weights, (pre, first), load(weights, (pre, first)) + look_up(rule.table, lags))


@inlined
def pair(weights: Array, rule: Rule, work: Work, spikes: int, own: range) -> int:
    """Pair the cells with each earlier spike. Returns how many came before the last of them."""
    paired = 0
    for first in range(0, weights.shape[1], DOUBLE_LANES):
        fired = load(work.crossing, (first,))
        fired = where(fired >= NEVER, 0, fired)
        latest = int(highest(fired))
        n = 0
        while n < spikes and work.step[at(n)] < latest:
            pre = work.cell[at(n)]
            if not own.start <= pre < own.stop:
                change(weights, pre, first, rule, fired - work.step[at(n)], work)
            n += 1
        paired = max(paired, n)
    return paired


@inlined
def pair_reversed(weights: Array, rule: Rule, work: Work, spikes: int, own: range) -> None:
    """Pair the cells with each later spike."""
    for first in range(0, weights.shape[1], DOUBLE_LANES):
        fired = load(work.crossing, (first,))
        for n in range(spikes):
            if not own.start <= work.cell[n] < own.stop:
                change(weights, work.cell[n], first, rule, work.step[n] - fired, work)


@inlined
def bound_weights(synapses: Synapses, pre: int, assembly: int) -> None:
    """Renew one entry of the envelope, a little high so that rounding cannot undercut it."""
    weights = synapses.incoming[at(assembly), at(pre)]
    members = synapses.incoming.shape[2]
    largest = weights[at(members - 1)]
    for first in range(0, members - DOUBLE_LANES + 1, DOUBLE_LANES):
        largest = max(largest, highest(load(weights, (first,))))
    for member in range(members - members % DOUBLE_LANES, members):
        largest = max(largest, weights[at(member)])
    synapses.envelope[at(pre), at(assembly)] = largest + 1e-5 * abs(largest)


@kernel(**OPTIONS)
def bound_all_weights(synapses: Synapses) -> None:
    """Renew the whole envelope."""
    for assembly in range(synapses.incoming.shape[0]):
        for pre in range(synapses.incoming.shape[1]):
            bound_weights(synapses, pre, assembly)


@kernel()
def transpose(source: Array, out: Array) -> None:
    """Swap the first two of three axes, in tiles that fit the cache."""
    for start in range(0, len(source), 16):
        for column in range(source.shape[1]):
            for row in range(start, min(start + 16, len(source))):
                for member in range(source.shape[2]):
                    out[column, row, member] = source[row, column, member]
