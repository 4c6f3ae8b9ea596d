"""The part of the fast engine's kernel that rules out assemblies which stay below threshold.

An event is cut into *epochs*, each from the start of one slot to the start of the next.
"""

import numpy as np

from scaffold.core.lanes import LANES, load, maximum, prefetch, spread, store, where
from scaffold.core.schedule import Array
from scaffold.spiking.engines.state import Event, Tables, Work, at, inlined
from scaffold.spiking.plan import NEVER

THRESHOLD = 1 - 1e-4  # leaves room for single-precision error
PEAK, VOLTAGE, CURRENT = range(3)  # the columns of `Work.effect`


@inlined
def set_epochs(tables: Tables, work: Work, event: Event, assemblies: int) -> None:
    """Fill in `work.order`, `work.edges` and `work.headroom`, unless the last event's still fit."""
    slots = len(event.onsets)
    same_timing = work.edges[slots] == event.steps
    for place in range(slots):
        same_timing &= work.edges[place] == event.onsets[at(work.order[place])]
    if same_timing:
        return

    for slot in range(slots):  # an insertion sort by onset
        place = slot
        while place and work.edges[at(place - 1)] > event.onsets[slot]:
            work.edges[at(place)] = work.edges[at(place - 1)]
            work.order[at(place)] = work.order[at(place - 1)]
            place -= 1
        work.edges[at(place)] = event.onsets[slot]
        work.order[at(place)] = slot
    work.edges[slots] = event.steps

    kinds = assemblies // slots
    for epoch in range(slots):
        for slot in range(slots):
            # A pacing pulse rises and then falls, so it is highest at the lag nearest to its peak.
            first_lag = work.edges[epoch] - event.onsets[slot]
            last_lag = work.edges[epoch + 1] - 1 - event.onsets[slot]
            lag = max(min(max(tables.pace_peak_lag, first_lag), last_lag), 0)
            headroom = np.float32(THRESHOLD - tables.pace[at(lag)])
            for assembly in range(slot * kinds, (slot + 1) * kinds):
                work.headroom[epoch, at(assembly)] = headroom


@inlined
def screen(
    envelope: Array, tables: Tables, work: Work, spikes: int, event: Event, low: int, high: int
) -> None:
    """Narrow down when each assembly from `low` to `high` could cross threshold.

    A spike's effect is never negative for a positive weight, so a cell that has the assembly's
    largest weights is at every step above all its members. That cell is bounded epoch by epoch.
    The answers go to `work.first` and `work.last`.
    """
    edges = work.edges
    effect = work.effect
    next_edge = 1
    for n in range(spikes):
        while edges[at(next_edge)] <= work.step[n]:
            next_edge += 1
        lag = at(edges[at(next_edge)] - work.step[n])
        effect[n, PEAK] = tables.psp_so_far[lag]
        effect[n, VOLTAGE] = tables.psp[lag]
        effect[n, CURRENT] = tables.lateral[lag]

    for block in range(low, high, LANES):
        v = current = last = spread(np.float32(0))
        first = spread(np.float32(NEVER))
        n = 0
        for epoch in range(len(edges) - 1):
            begin = edges[epoch]
            end = edges[epoch + 1]
            length = at(end - begin)
            highest = v + maximum(maximum(current, 0) - v, 0) * (1 - tables.membrane[length])
            v = v * tables.membrane[length] + current * tables.psp[length]
            current *= tables.lateral[length]
            while n < spikes and work.step[at(n)] < end:
                pre = work.cell[at(n)]
                weight = load(envelope, (pre, block))
                prefetch(envelope, (pre, block + 2 * LANES))
                prefetch(envelope, (pre, block + 2 * LANES + LANES // 2))
                highest += maximum(weight, 0) * effect[at(n), PEAK]
                v += weight * effect[at(n), VOLTAGE]
                current += weight * effect[at(n), CURRENT]
                n += 1
            possible = highest >= load(work.headroom, (epoch, block))
            first = where(possible & (first > begin), begin, first)
            last = where(possible, end, last)
        store(work.first, (block,), first)
        store(work.last, (block,), last)

    if len(event.absent):
        kind = 0  # `low` is the first assembly of a slot
        for assembly in range(low, high):
            if event.absent[at(kind)]:
                work.first[at(assembly)] = NEVER
                work.last[at(assembly)] = 0
            kind = kind + 1 if kind + 1 < len(event.absent) else 0
