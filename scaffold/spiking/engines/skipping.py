"""The fast engine's kernel: the spikes of the Brian2 network, without stepping through time.

Voltage is linear in the input and is never reset within an event, so it is known in closed form at
any step. A weight is read once an event, before it can change, so learning waits for the end.
Intrusions are not transmitted, so they can be found once the spikes are known. An event is thus:

1. `settle`: find the spikes of the remembered cells and of the free slots;
2. `screen`: rule out most assemblies with a cheap upper bound on their voltage;
3. `intrude_and_learn`: follow the rest exactly, and change the weights.

Throughout, `spikes` is how many of the event's spikes are listed in `work`, and `own` are the cells
of the slot at hand, which do not connect to one another.
"""

from typing import Any

import numpy as np

from scaffold.core.kernels import kernel
from scaffold.core.lanes import DOUBLE_LANES, prefetch
from scaffold.core.schedule import Array
from scaffold.spiking.engines.crossings import first_crossings
from scaffold.spiking.engines.learning import bound_weights, pair, pair_reversed
from scaffold.spiking.engines.screening import screen, set_epochs
from scaffold.spiking.engines.state import OPTIONS, Event, Synapses, Tables, Work, at, inlined
from scaffold.spiking.plan import NEVER

ZERO: Any = np.int64(0)  # for a literal 0, Numba would compile a function a second time
CACHED_WEIGHTS = 100_000  # about as many as stay close to the CPU


@inlined
def move_spike(work: Work, spikes: int, cell: int, step: int) -> int:
    """Change when a cell spikes, keeping the list in order. Returns the new number of spikes."""
    if work.fired_at[cell] != NEVER:
        spikes -= 1
        found = False
        for n in range(spikes):
            found |= work.cell[n] == cell
            if found:
                work.step[n] = work.step[n + 1]
                work.cell[n] = work.cell[n + 1]
    work.fired_at[cell] = step
    if step == NEVER:
        return spikes
    n = spikes
    while n and (work.step[at(n - 1)], work.cell[at(n - 1)]) > (step, cell):
        work.step[at(n)] = work.step[at(n - 1)]
        work.cell[at(n)] = work.cell[at(n - 1)]
        n -= 1
    work.step[at(n)] = step
    work.cell[at(n)] = cell
    return spikes + 1


@inlined
def solve_slot(
    synapses: Synapses, tables: Tables, work: Work, spikes: int, event: Event, slot: int, since: int
) -> tuple[int, int]:
    """Find a slot's spikes after step `since`, given those of the other slots.

    Returns the new number of spikes, and the first step at which they have changed, or NEVER.
    """
    slots, members = event.drive.shape
    kinds = len(synapses.incoming) // slots
    own = range(slot * kinds * members, (slot + 1) * kinds * members)
    onset = np.int64(event.onsets[slot])
    # In a free slot any assembly may spike, and in another only the remembered one.
    free = event.kinds[slot] < 0
    low = slot * kinds + max(event.kinds[slot], 0)
    high = low + (kinds if free else 1)
    if free:
        screen(synapses.envelope, tables, work, spikes, event, low, high)

    changed_at = NEVER
    for assembly in range(low, high):
        start = int(work.first[at(assembly)]) if free else onset
        stop = int(work.last[at(assembly)]) if free else event.steps
        start = max(start, since + 1)
        if start >= stop and since < 0:
            continue
        first_cell = assembly * members
        for member in range(members):
            due = stop if free else min(onset + event.drive[slot, member], stop)
            is_open = work.fired_at[at(first_cell + member)] > since
            work.stop[member] = due if is_open else 0
        weights = synapses.incoming[at(assembly)]
        for first in range(0, members, DOUBLE_LANES):
            first_crossings(weights, tables, work, spikes, own, onset, start, first)
        for member in range(members):
            step = int(work.crossing[member])
            forced_at = onset + event.drive[slot, member]
            if not free and forced_at < event.steps:
                step = min(step, forced_at)
            before = work.fired_at[at(first_cell + member)]
            if before > since and step != before:
                spikes = move_spike(work, spikes, first_cell + member, step)
                changed_at = min(changed_at, step, before)
    return spikes, changed_at


@inlined
def settle(synapses: Synapses, tables: Tables, work: Work, event: Event) -> int:
    """Find an event's spikes, and return how many there are.

    Cells of a slot do not connect, so a slot's spikes follow from those of the others. Slots are
    solved in time order, and again from wherever their input has since changed. Input acts only on
    later steps, so each pass settles a longer stretch of the event for good.
    """
    slots = len(event.kinds)
    work.stale[:] = -1
    spikes = ZERO
    unsettled = True
    while unsettled:
        unsettled = False
        for place in range(slots):
            slot = work.order[place]
            since = work.stale[at(slot)]
            if since == NEVER:
                continue
            spikes, changed_at = solve_slot(synapses, tables, work, spikes, event, slot, since)
            if changed_at != NEVER:
                unsettled = True
                for other in range(slots):
                    work.stale[other] = min(work.stale[other], changed_at)
            work.stale[at(slot)] = NEVER
    return spikes


@inlined
def potentiate(
    weights: Array, tables: Tables, work: Work, spikes: int, own: range, first_cell: int
) -> int:
    """Apply the rules for the spikes of a remembered assembly, whose cells start at `first_cell`.

    Returns how many of the listed spikes may have had their weights onto it changed.
    """
    for member in range(weights.shape[1]):
        work.crossing[member] = work.fired_at[at(first_cell + member)]
    paired = pair(weights, tables.potentiation, work, spikes, own)
    if len(tables.post_before_pre.table):
        pair_reversed(weights, tables.post_before_pre, work, spikes, own)
        paired = spikes
    return paired


@inlined
def intrude_and_learn(
    synapses: Synapses, tables: Tables, work: Work, spikes: int, event: Event, plastic: bool
) -> int:
    """List the event's intrusions after its spikes, and learn. Returns the number of both."""
    assemblies, _, members = synapses.incoming.shape
    slots = len(event.kinds)
    kinds = assemblies // slots
    listed = spikes
    screen(synapses.envelope, tables, work, spikes, event, ZERO, assemblies)
    for slot in range(slots):
        if event.kinds[slot] < 0:  # in a free slot, every crossing is a spike
            continue
        onset = np.int64(event.onsets[slot])
        own = range(slot * kinds * members, (slot + 1) * kinds * members)
        for assembly in range(slot * kinds, (slot + 1) * kinds):
            remembered = assembly == slot * kinds + event.kinds[slot]
            if work.first[at(assembly)] == NEVER and not remembered:
                continue
            start = int(work.first[at(assembly)])
            # A remembered cell intrudes only before its slot has begun.
            stop = min(int(work.last[at(assembly)]), onset if remembered else NEVER)
            weights = synapses.incoming[at(assembly)]
            first_cell = assembly * members
            paired = 0
            if start < stop:
                work.stop[:members] = stop
                for first in range(0, members, DOUBLE_LANES):
                    first_crossings(weights, tables, work, spikes, own, onset, start, first)
                if plastic:
                    paired = pair(weights, tables.depression, work, spikes, own)
                for member in range(members):
                    # Written always and counted only if it crossed, which spares a branch.
                    work.step[at(listed)] = work.crossing[member]
                    work.cell[at(listed)] = first_cell + member
                    listed += work.crossing[member] != NEVER
            if plastic and remembered:
                paired = max(paired, potentiate(weights, tables, work, spikes, own, first_cell))
            for n in range(paired):
                bound_weights(synapses, work.cell[at(n)], assembly)
    return listed


@inlined
def fetch_weights(synapses: Synapses, kinds: Array) -> None:
    """Have the weights between an event's items on their way from memory before it begins."""
    assemblies, _, members = synapses.incoming.shape
    per_slot = assemblies // len(kinds)
    for post in range(1, len(kinds)):
        weights = synapses.incoming[at(post * per_slot + max(kinds[post], 0))]
        for pre in range(post):
            first_cell = (pre * per_slot + max(kinds[pre], 0)) * members
            for member in range(0, members, 2):
                prefetch(weights, (first_cell + member, 0))


@kernel(**OPTIONS)
def play(
    synapses: Synapses,
    tables: Tables,
    work: Work,
    kinds: Array,
    onsets: Array,
    steps: Array,
    drive: Array,
    absent: Array,
    plastic: bool,
    intrusions: bool,
    wanted: bool,
    number: int,
    out: Array,
) -> tuple[int, int]:
    """Run a plan's events from `number` on, until they end or `out` may overflow.

    If spikes are `wanted`, `out` gets the four rows of `Spikes`. Returns the number of the next
    event, and how many columns were filled.
    """
    work.edges[-1] = 0  # the epochs of an earlier plan may have had other tables
    filled = 0
    while number < len(kinds) and filled + len(work.step) <= out.shape[1]:
        if number + 1 < len(kinds) and synapses.incoming.size > CACHED_WEIGHTS:
            fetch_weights(synapses, kinds[number + 1])
        length: Any = np.int64(steps[number])
        event = Event(kinds[number], onsets[number], length, drive[number], absent[number])
        set_epochs(tables, work, event, len(synapses.incoming))
        spikes = settle(synapses, tables, work, event)
        listed = spikes
        if plastic or intrusions:
            listed = intrude_and_learn(synapses, tables, work, spikes, event, plastic)
        if wanted:
            for n in range(listed if intrusions else spikes):
                out[0, at(filled)] = number
                out[1, at(filled)] = work.step[n]
                out[2, at(filled)] = work.cell[n]
                out[3, at(filled)] = n >= spikes
                filled += 1
        for n in range(spikes):
            work.fired_at[work.cell[n]] = NEVER
        number += 1
    return number, filled
