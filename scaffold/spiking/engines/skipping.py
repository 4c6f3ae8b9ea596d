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

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from scaffold.core.kernels import kernel
from scaffold.core.lanes import (
    DOUBLE_LANES,
    highest,
    load,
    look_up,
    lowest,
    maximum,
    spread,
    store,
    where,
)
from scaffold.core.schedule import Array
from scaffold.spiking.plan import NEVER

SCREEN_THRESHOLD = np.float32(1 - 1e-4)  # leaves room for single-precision error

# Nothing here allocates, so reference counting (Numba's runtime) is off: it would cost more than
# the arithmetic.
OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract", "nnan", "nsz"},
}
inlined = njit(forceinline=True, **OPTIONS)
at = np.uint64  # an unsigned index spares Numba its check for a negative one

Triple = tuple[Any, Any, Any]  # an epoch's highest voltage, and the voltage and current at its end
Input = tuple[Array, Triple]  # a spike's row of the envelope, and what a unit weight adds


class Synapses(NamedTuple):
    incoming: Array  # [assembly, pre, member]: the weights, with an assembly's side by side
    envelope: Array  # [pre, assembly]: no less than the largest weight onto the assembly


class Tables(NamedTuple):
    """Everything that depends on time, by lag in steps."""

    membrane: Array  # what is left of a voltage
    lateral: Array  # what is left of a lateral current
    psp: Array  # the voltage from a unit of lateral current
    psp_so_far: Array  # its maximum up to this lag
    pace: Array  # the voltage from a pacing pulse
    pace_ahead: Array  # its maximum from this lag on
    pace_current: Array
    potentiation: Array  # 0 at lag 0: spikes in the same step change nothing
    depression: Array
    steps_per_tau: float  # of the membrane
    edges: Array  # the steps at which slots start, then the last: the screen's epochs
    headroom: Array  # [backward, epoch, assembly]: the lateral voltage that could reach threshold


class Event(NamedTuple):
    """One row of a plan."""

    kinds: Array
    drive: Array
    backward: int
    absent: Array


class Work(NamedTuple):
    """The state of one event."""

    step: Array  # the spikes so far, sorted by step and cell
    cell: Array
    fired_at: Array  # by cell
    stale: Array  # by slot: the first step at which its input has changed since it was solved
    v: Array  # by assembly, for the screen
    current: Array
    top: Array
    first: Array  # by assembly: it can cross threshold only from this step
    last: Array  # ... to before this one
    stop: Array  # by member of the assembly at hand; 0 in the lanes beyond its last
    crossing: Array


@inlined
def first_crossings(
    weights: Array, tables: Tables, work: Work, spikes: int, onset: int, start: int, first: int
) -> None:
    """When each of four cells, from member `first` on, is first at threshold.

    Each is followed from `start` to before its `work.stop`. The answers go to `work.crossing`.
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
def next_input(
    envelope: Array, tables: Tables, work: Work, spikes: int, n: int, end: int, low: int, high: int
) -> tuple[int, Input]:
    """The spike after n, and spike n as an input. Past the epoch's end, one without effect."""
    due = n < spikes and work.step[n] < end
    lag, cell = (end - work.step[n], work.cell[n]) if due else (0, work.cell[n - 1])
    peak, psp, lateral = tables.psp_so_far[lag], tables.psp[lag], tables.lateral[lag] * due
    effect = np.float32(peak), np.float32(psp), np.float32(lateral)
    return n + due, (envelope[cell, low:high], effect)


@inlined
def receive(spike: Input, assembly: int, bounds: Triple) -> Triple:
    row, (peak, psp, lateral) = spike
    weight, (top, v, current) = row[assembly], bounds
    return top + max(weight, np.float32(0)) * peak, v + weight * psp, current + weight * lateral


@inlined
def screen(
    envelope: Array, tables: Tables, work: Work, spikes: int, event: Event, low: int, high: int
) -> None:
    """Narrow down when each assembly from `low` to `high` could cross threshold.

    A spike's effect is never negative for a positive weight, so a cell that has the assembly's
    largest weights is at every step above all its members. That cell is bounded epoch by epoch.
    """
    v, current, top = work.v[low:high], work.current[low:high], work.top[low:high]
    first, last = work.first[low:high], work.last[low:high]
    zero, count = np.float32(0), high - low
    for a in range(count):
        v[a], current[a], first[a], last[a] = zero, zero, NEVER, 0
    arrived = 0
    for epoch in range(len(tables.edges) - 1):
        begin, end = tables.edges[epoch], tables.edges[epoch + 1]
        membrane, psp = (
            np.float32(tables.membrane[end - begin]),
            np.float32(tables.psp[end - begin]),
        )
        lateral, rise = np.float32(tables.lateral[end - begin]), np.float32(1) - membrane
        for a in range(count):
            top[a] = v[a] + max(max(current[a], zero) - v[a], zero) * rise
            v[a] = v[a] * membrane + current[a] * psp
            current[a] *= lateral
        while arrived < spikes and work.step[arrived] < end:
            # Four rows a pass, so that they come from memory together.
            arrived, one = next_input(envelope, tables, work, spikes, arrived, end, low, high)
            arrived, two = next_input(envelope, tables, work, spikes, arrived, end, low, high)
            arrived, three = next_input(envelope, tables, work, spikes, arrived, end, low, high)
            arrived, four = next_input(envelope, tables, work, spikes, arrived, end, low, high)
            for a in range(count):
                bounds = receive(two, a, receive(one, a, (top[a], v[a], current[a])))
                top[a], v[a], current[a] = receive(four, a, receive(three, a, bounds))
        headroom = tables.headroom[event.backward, epoch, low:high]
        for a in range(count):
            possible = top[a] >= headroom[a]
            first[a] = min(first[a], begin if possible else np.int32(NEVER))
            last[a] = max(last[a], end if possible else np.int32(0))
    if len(event.absent):
        for a in range(count):
            if event.absent[(low + a) % len(event.absent)]:
                first[a], last[a] = NEVER, 0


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
    spikes, unsettled = 0, True
    while unsettled:
        unsettled = False
        for place in range(slots):
            slot, onset = slots - 1 - place if event.backward else place, int(tables.edges[place])
            since, work.stale[slot] = work.stale[slot], NEVER
            if since == NEVER:
                continue
            free = kinds[slot] < 0
            low = slot * per_slot + max(kinds[slot], 0)
            high = low + (per_slot if free else 1)
            if free:
                screen(synapses.envelope, tables, work, spikes, event, low, high)
            changed = NEVER
            for assembly in range(low, high):
                start, stop = onset, steps
                if free:
                    start, stop = work.first[at(assembly)], work.last[at(assembly)]
                start, cells = max(start, since + 1), assembly * members
                if start >= stop and since < 0:
                    continue
                for member in range(members):
                    due = stop if free else min(onset + drive[slot, member], stop)
                    work.stop[member] = due if work.fired_at[at(cells + member)] > since else 0
                for first in range(0, members, DOUBLE_LANES):
                    weights = synapses.incoming[at(assembly)]
                    first_crossings(weights, tables, work, spikes, onset, start, first)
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
def pair(weights: Array, window: Array, work: Work, spikes: int, own: range, first: int) -> int:
    """Apply one STDP window to four cells that fired at `work.crossing`, if at all.

    Returns how many spikes came before the last of them.
    """
    fired = load(work.crossing, (first,))
    fired = where(fired >= NEVER, 0, fired)
    n, latest = 0, int(highest(fired))
    while n < spikes and work.step[at(n)] < latest:
        pre = work.cell[at(n)]
        if not own.start <= pre < own.stop:
            change = look_up(window, maximum(fired - work.step[at(n)], 0))
            store(weights, (pre, first), load(weights, (pre, first)) + change)
        n += 1
    return n


@inlined
def bound_weights(synapses: Synapses, pre: int, assembly: int) -> None:
    """Renew one entry of the envelope, a little high so that rounding cannot undercut it."""
    weights, members = synapses.incoming[at(assembly), at(pre)], synapses.incoming.shape[2]
    largest = weights[at(members - 1)]
    for first in range(0, members - DOUBLE_LANES + 1, DOUBLE_LANES):
        largest = max(largest, highest(load(weights, (first,))))
    for member in range(members - members % DOUBLE_LANES, members):
        largest = max(largest, weights[at(member)])
    synapses.envelope[at(pre), at(assembly)] = largest + 1e-5 * abs(largest)


@inlined
def intrude_and_learn(
    synapses: Synapses, tables: Tables, work: Work, spikes: int, event: Event, plastic: bool
) -> int:
    """Append the event's intrusions to its spikes, and return the number of both."""
    assemblies, _, members = synapses.incoming.shape
    kinds, slots, total = event.kinds, len(event.kinds), spikes
    per_slot = assemblies // slots
    screen(synapses.envelope, tables, work, spikes, event, 0, len(work.v))
    for slot in range(slots):
        if kinds[slot] < 0:
            continue
        onset = int(tables.edges[slots - 1 - slot if event.backward else slot])
        own = range(slot * per_slot * members, (slot + 1) * per_slot * members)
        for assembly in range(slot * per_slot, (slot + 1) * per_slot):
            start = work.first[at(assembly)]
            remembered = assembly == slot * per_slot + kinds[slot]
            if start == NEVER and not remembered:
                continue
            stop = min(work.last[at(assembly)], onset if remembered else NEVER)
            weights, cells, touched = synapses.incoming[at(assembly)], assembly * members, 0
            if start < stop:
                work.stop[:members] = stop
                for first in range(0, members, DOUBLE_LANES):
                    first_crossings(weights, tables, work, spikes, onset, start, first)
                    if plastic:
                        touched = max(
                            touched, pair(weights, tables.depression, work, spikes, own, first)
                        )
                for member in range(members):
                    work.step[at(total)], work.cell[at(total)] = (
                        work.crossing[member],
                        cells + member,
                    )
                    total += work.crossing[member] != NEVER
            if plastic and remembered:
                for member in range(members):
                    work.crossing[member] = work.fired_at[at(cells + member)]
                for first in range(0, members, DOUBLE_LANES):
                    touched = max(
                        touched, pair(weights, tables.potentiation, work, spikes, own, first)
                    )
            for n in range(touched):
                bound_weights(synapses, work.cell[at(n)], assembly)
    return total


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
    event: int,
    out: Array,
) -> tuple[int, int]:
    """Run events from `event` on, until they end or `out` may overflow.

    `out` has the rows of `Spikes`. Returns the next event and the number of columns filled.
    """
    filled = 0
    while event < len(kinds) and filled + len(work.step) <= out.shape[1]:
        planned = Event(kinds[event], drive[event], int(backward[event]), absent[event])
        total = spikes = settle(synapses, tables, work, planned)
        if plastic or intrusions:
            total = intrude_and_learn(synapses, tables, work, spikes, planned, plastic)
        if intrusions or not plastic:
            for n in range(total):
                out[0, filled + n], out[1, filled + n] = event, work.step[n]
                out[2, filled + n], out[3, filled + n] = work.cell[n], n >= spikes
            filled += total
        for n in range(spikes):
            work.fired_at[work.cell[n]] = NEVER
        event += 1
    return event, filled


@kernel(**OPTIONS)
def bound_all_weights(synapses: Synapses) -> None:
    for assembly in range(synapses.incoming.shape[0]):
        for pre in range(synapses.incoming.shape[1]):
            bound_weights(synapses, pre, assembly)
