"""The fast engine's kernel: the spikes of the Brian2 network, without stepping through time.

Voltage is linear in the input and is never reset within an event, so it is known in closed form at
any step. A weight is read once an event, before it can change, so learning waits for the end.
Intrusions are not transmitted, so they can be found once the spikes are known. An event is thus:

1. `settle`: find the spikes of the remembered cells and of the free slots;
2. `screen`: rule out most assemblies with a cheap upper bound on their voltage;
3. `intrude_and_learn`: follow the rest exactly, and change the weights.

The members of an assembly are followed four at a time, in the lanes of a vector. Lanes beyond its
last member hold other weights, which they ignore and leave as they are.
"""

from typing import Any

import numpy as np

from scaffold.core.kernels import kernel
from scaffold.core.lanes import (
    DOUBLE_LANES,
    LANES,
    highest,
    load,
    lowest,
    maximum,
    prefetch,
    spread,
    store,
    where,
)
from scaffold.core.schedule import Array
from scaffold.spiking.engines.learning import bound_weights, pair, pair_reversed
from scaffold.spiking.engines.state import OPTIONS, Event, Synapses, Tables, Work, at, inlined
from scaffold.spiking.plan import NEVER

ZERO: Any = np.int64(0)  # for a literal 0, Numba would compile a function a second time
CACHED_WEIGHTS = 100_000  # about as many as stay close to the CPU


@inlined
def first_crossings(
    weights: Array,
    tables: Tables,
    work: Work,
    spikes: int,
    own: range,
    onset: int,
    start: int,
    first: int,
) -> None:
    """When each of four cells, from member `first` on, is first at threshold.

    Each is followed from `start` to before its `work.stop`. The answers go to `work.crossing`.
    The `own` cells of their slot do not connect to them, so those spikes are no reason to pause.
    """
    stop, crossing = load(work.stop, (first,)), spread(float(NEVER))
    if start >= highest(stop):
        store(work.crossing, (first,), crossing)
        return
    v = current = spread(0.0)  # the lateral part
    arrived = 0
    while arrived < spikes and work.step[at(arrived)] <= start:
        weight = load(weights, (work.cell[at(arrived)], first))
        lag = at(start - work.step[at(arrived)])
        v += weight * tables.psp[lag]
        current += weight * tables.lateral[lag]
        arrived += 1

    now = start
    while True:
        while arrived < spikes and own.start <= work.cell[at(arrived)] < own.stop:
            arrived += 1
        until = work.step[at(arrived)] if arrived < spikes else NEVER
        pace = pace_ahead = pace_current = 0.0
        if now < onset:
            until = min(until, onset)
        else:
            lag = at(now - onset)
            pace, pace_ahead = tables.pace[lag], tables.pace_ahead[lag]
            pace_current = tables.pace_current[lag]
        crosses = (v + pace >= 1) & (stop > now)
        crossing, stop = where(crosses, now, crossing), where(crosses, 0, stop)
        # Without new input, v stays below the largest current to come, and rises no faster than
        # that current would raise it now.
        lateral = maximum(current, 0)
        drive = lateral + pace_current
        could = (stop > now) & (drive > 1) & (maximum(v, lateral) + pace_ahead >= 1)
        safe = (1 - v - pace) / (drive - v - pace) * tables.steps_per_tau
        until = min(until, now + 1 + int(lowest(where(could, safe, NEVER))))
        if until >= highest(stop):
            store(work.crossing, (first,), crossing)
            return
        lag = at(until - now)
        v = v * tables.membrane[lag] + current * tables.psp[lag]
        current *= tables.lateral[lag]
        now = until
        while arrived < spikes and work.step[at(arrived)] == now:
            current += load(weights, (work.cell[at(arrived)], first))
            arrived += 1


@inlined
def screen(
    envelope: Array, tables: Tables, work: Work, spikes: int, event: Event, low: int, high: int
) -> None:
    """Narrow down when each assembly from `low` to `high` could cross threshold.

    A spike's effect is never negative for a positive weight, so a cell that has the assembly's
    largest weights is at every step above all its members. That cell is bounded epoch by epoch.
    """
    edges, effect, epoch = tables.edges, work.effect, 1
    for n in range(spikes):
        while edges[at(epoch)] <= work.step[n]:
            epoch += 1
        lag = at(edges[at(epoch)] - work.step[n])
        effect[n, 0], effect[n, 1] = tables.psp_so_far[lag], tables.psp[lag]
        effect[n, 2] = tables.lateral[lag]
    for block in range(low, high, LANES):
        v = current = last = spread(np.float32(0))
        first, n = spread(np.float32(NEVER)), 0
        for epoch in range(len(edges) - 1):
            begin, end = edges[epoch], edges[epoch + 1]
            length = at(end - begin)
            top = v + maximum(maximum(current, 0) - v, 0) * (1 - tables.membrane[length])
            v = v * tables.membrane[length] + current * tables.psp[length]
            current *= tables.lateral[length]
            while n < spikes and work.step[at(n)] < end:
                weight = load(envelope, (work.cell[at(n)], block))
                prefetch(envelope, (work.cell[at(n)], block + 2 * LANES))
                prefetch(envelope, (work.cell[at(n)], block + 2 * LANES + LANES // 2))
                top += maximum(weight, 0) * effect[at(n), 0]
                v += weight * effect[at(n), 1]
                current += weight * effect[at(n), 2]
                n += 1
            possible = top >= load(tables.headroom, (event.backward, epoch, block))
            first = where(possible & (first > begin), begin, first)
            last = where(possible, end, last)
        store(work.first, (block,), first)
        store(work.last, (block,), last)
    kind = 0  # `low` is the first of a slot
    for assembly in range(low, high if len(event.absent) else low):
        if event.absent[at(kind)]:
            work.first[at(assembly)], work.last[at(assembly)] = NEVER, 0
        kind = kind + 1 if kind + 1 < len(event.absent) else 0


@inlined
def move_spike(work: Work, spikes: int, cell: int, step: int) -> int:
    """Change when a cell spikes, keeping the list in order. Returns the new number of spikes."""
    if work.fired_at[cell] != NEVER:
        spikes -= 1
        found = False
        for n in range(spikes):
            found |= work.cell[n] == cell
            if found:
                work.step[n], work.cell[n] = work.step[n + 1], work.cell[n + 1]
    work.fired_at[cell] = step
    if step == NEVER:
        return spikes
    n = spikes
    while n and (work.step[at(n - 1)], work.cell[at(n - 1)]) > (step, cell):
        work.step[at(n)], work.cell[at(n)] = work.step[at(n - 1)], work.cell[at(n - 1)]
        n -= 1
    work.step[at(n)], work.cell[at(n)] = step, cell
    return spikes + 1


@inlined
def settle(synapses: Synapses, tables: Tables, work: Work, event: Event) -> int:
    """Find an event's spikes, and return how many there are.

    Cells of a slot do not connect, so a slot's spikes follow from those of the others. Slots are
    solved in time order, and again from wherever their input has since changed. Input acts only on
    later steps, so each pass settles a longer stretch of the event for good.
    """
    kinds, drive = event.kinds, event.drive
    slots, members = drive.shape
    per_slot, steps = len(synapses.incoming) // slots, tables.edges[-1]
    work.stale[:] = -1
    spikes, unsettled = ZERO, True
    while unsettled:
        unsettled = False
        for place in range(slots):
            slot, onset = slots - 1 - place if event.backward else place, tables.edges[place]
            since, work.stale[slot] = work.stale[slot], NEVER
            if since == NEVER:
                continue
            free = kinds[slot] < 0
            low = slot * per_slot + max(kinds[slot], 0)
            high = low + (per_slot if free else 1)
            if free:
                screen(synapses.envelope, tables, work, spikes, event, low, high)
            changed, own = NEVER, range(slot * per_slot * members, (slot + 1) * per_slot * members)
            for assembly in range(low, high):
                start, stop = onset, steps
                if free:
                    start, stop = int(work.first[at(assembly)]), int(work.last[at(assembly)])
                start, cells = max(start, since + 1), assembly * members
                if start >= stop and since < 0:
                    continue
                for member in range(members):
                    due = stop if free else min(onset + drive[slot, member], stop)
                    work.stop[member] = due if work.fired_at[at(cells + member)] > since else 0
                for first in range(0, members, DOUBLE_LANES):
                    weights = synapses.incoming[at(assembly)]
                    first_crossings(weights, tables, work, spikes, own, onset, start, first)
                for member in range(members):
                    step, before = int(work.crossing[member]), work.fired_at[at(cells + member)]
                    if not free and onset + drive[slot, member] < steps:
                        step = min(step, onset + drive[slot, member])
                    if before > since and step != before:
                        spikes = move_spike(work, spikes, cells + member, step)
                        changed = min(changed, step, before)
            if changed != NEVER:
                unsettled = True
                for other in range(slots):
                    if other != slot:
                        work.stale[other] = min(work.stale[other], changed)
    return spikes


@inlined
def intrude_and_learn(
    synapses: Synapses, tables: Tables, work: Work, spikes: int, event: Event, plastic: bool
) -> int:
    """Append the event's intrusions to its spikes, and return the number of both."""
    assemblies, _, members = synapses.incoming.shape
    kinds, slots, total = event.kinds, len(event.kinds), spikes
    per_slot = assemblies // slots
    screen(synapses.envelope, tables, work, spikes, event, ZERO, assemblies)
    for slot in range(slots):
        if kinds[slot] < 0:
            continue
        onset = tables.edges[slots - 1 - slot if event.backward else slot]
        own = range(slot * per_slot * members, (slot + 1) * per_slot * members)
        for assembly in range(slot * per_slot, (slot + 1) * per_slot):
            remembered = assembly == slot * per_slot + kinds[slot]
            if work.first[at(assembly)] == NEVER and not remembered:
                continue
            start = int(work.first[at(assembly)])
            stop = min(int(work.last[at(assembly)]), onset if remembered else NEVER)
            weights, cells, touched = synapses.incoming[at(assembly)], assembly * members, 0
            if start < stop:
                work.stop[:members] = stop
                for first in range(0, members, DOUBLE_LANES):
                    first_crossings(weights, tables, work, spikes, own, onset, start, first)
                if plastic:
                    touched = pair(weights, tables.depression, work, spikes, own)
                for member in range(members):
                    work.step[at(total)] = work.crossing[member]
                    work.cell[at(total)] = cells + member
                    total += work.crossing[member] != NEVER
            if plastic and remembered:
                for member in range(members):
                    work.crossing[member] = work.fired_at[at(cells + member)]
                touched = max(touched, pair(weights, tables.potentiation, work, spikes, own))
                if len(tables.post_before_pre.table):
                    pair_reversed(weights, tables.post_before_pre, work, spikes, own)
                    touched = spikes
            for n in range(touched):
                bound_weights(synapses, work.cell[at(n)], assembly)
    return total


@inlined
def fetch_weights(synapses: Synapses, kinds: Array) -> None:
    """Have the weights between an event's items on their way from memory before it begins."""
    assemblies, _, members = synapses.incoming.shape
    per_slot = assemblies // len(kinds)
    for post in range(1, len(kinds)):
        weights = synapses.incoming[at(post * per_slot + max(kinds[post], 0))]
        for pre in range(post):
            for member in range(0, members, 2):
                prefetch(weights, ((pre * per_slot + max(kinds[pre], 0)) * members + member, 0))


@kernel(**OPTIONS)
def play(
    synapses: Synapses,
    tables: Tables,
    work: Work,
    kinds: Array,
    drive: Array,
    backward: Array,
    absent: Array,
    plastic: bool,
    intrusions: bool,
    wanted: bool,
    event: int,
    out: Array,
) -> tuple[int, int]:
    """Run events from `event` on, until they end or `out` may overflow.

    If spikes are `wanted`, `out` gets the rows of `Spikes`. Returns the next event
    and the number of columns filled.
    """
    filled = 0
    while event < len(kinds) and filled + len(work.step) <= out.shape[1]:
        if event + 1 < len(kinds) and synapses.incoming.size > CACHED_WEIGHTS:
            fetch_weights(synapses, kinds[event + 1])
        planned = Event(kinds[event], drive[event], int(backward[event]), absent[event])
        total = spikes = settle(synapses, tables, work, planned)
        if plastic or intrusions:
            total = intrude_and_learn(synapses, tables, work, spikes, planned, plastic)
        if wanted:
            total = total if intrusions else spikes
            for n in range(total):
                out[0, filled + n], out[1, filled + n] = event, work.step[n]
                out[2, filled + n], out[3, filled + n] = work.cell[n], n >= spikes
            filled += total
        for n in range(spikes):
            work.fired_at[work.cell[n]] = NEVER
        event += 1
    return event, filled
