"""The part of the fast engine's kernel that finds exactly when a cell reaches threshold.

The members of an assembly are followed four at a time, in the lanes of a vector. Lanes beyond its
last member hold other weights, which they ignore and leave as they are.
"""

from scaffold.core.lanes import highest, load, lowest, maximum, spread, store, where
from scaffold.core.schedule import Array
from scaffold.spiking.engines.state import Tables, Work, at, inlined
from scaffold.spiking.plan import NEVER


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
    """Find the first step at threshold for each of four cells, from member `first` on.

    Each is followed from `start` to before its `work.stop`. The answers go to `work.crossing`.
    Time jumps to the next input, or as far as no crossing is possible. The `own` cells of their
    slot do not connect to them, so those spikes are no reason to pause.
    """
    stop = load(work.stop, (first,))
    crossing = spread(float(NEVER))
    if start >= highest(stop):
        store(work.crossing, (first,), crossing)
        return

    # The voltage and current that lateral spikes have left at `start`. The pacing is added below.
    v = spread(0.0)
    current = spread(0.0)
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
            pace = tables.pace[lag]
            pace_ahead = tables.pace_ahead[lag]
            pace_current = tables.pace_current[lag]

        crosses = (v + pace >= 1) & (stop > now)
        crossing = where(crosses, now, crossing)
        stop = where(crosses, 0, stop)

        # Without new input, v stays below the largest current to come, and rises no faster than
        # that current would raise it now.
        lateral = maximum(current, 0)
        drive = lateral + pace_current
        could_cross = (stop > now) & (drive > 1) & (maximum(v, lateral) + pace_ahead >= 1)
        safe_steps = (1 - v - pace) / (drive - v - pace) * tables.steps_per_tau
        until = min(until, now + 1 + int(lowest(where(could_cross, safe_steps, NEVER))))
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
