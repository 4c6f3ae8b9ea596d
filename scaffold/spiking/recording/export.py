"""Recorded spikes as Neo objects, which Elephant and NWB tools read."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.results.result import Result, Who
from scaffold.spiking.recording.views import Recordings


def to_neo(result: Result, condition: str = "sleep", subject: Who = "first") -> Any:
    """Return one subject's spikes as a `neo.Block`, with a segment for each phase.

    A phase's replay events are laid end to end. Each cell has a train, which spans only the events
    in which that cell was recorded. Its slot and item are annotations, and are in its name too,
    which is all that NWB keeps. Intrusions are not spikes, and are left out.

    Args:
        result: A run of the spiking learner, or `result.view(name)` to choose among several.
            `record.events` and `record.cells` say what it keeps.
        condition: Such as `sleep`.
        subject: One of the first `record.subjects`.

    Returns:
        The block. Its times are in ms from the start of each phase.

    Example:
        >>> block = scaffold.to_neo(scaffold.run("nrt", settings={"record.cells": [72]}))
        >>> block.segments[0].spiketrains
    """
    try:
        import neo
        from quantities import ms
    except ImportError:
        raise InputError('Export to Neo needs its extra: pip install ".[neo]"') from None

    view = Recordings.of(result)
    result = view.result
    spikes = view.spikes(condition, subject).query("not intrusion")
    cells = _cell_labels(view, condition, subject)
    stages = view.details(condition, "replay", subject).to_pandas().dropna()
    always_recorded = result.settings.get("record.cells", ())

    block = neo.Block(f"{result.protocol}, {condition}, subject {subject}")
    for stage in stages.itertuples():
        segment = neo.Segment(stage.during)
        phase_spikes = spikes[spikes.during == stage.during]
        lengths = view.event_lengths(stage.during, condition, subject)
        bounds = np.cumulative_sum(lengths, include_initial=True)
        trains = _spike_trains(phase_spikes, stage, bounds, cells, always_recorded)
        segment.spiketrains.extend(trains)

        labels = np.arange(len(lengths)).astype(str)
        epoch = neo.Epoch(bounds[:-1] * ms, lengths * ms, labels, name=stage.during)
        segment.epochs.append(epoch)
        block.segments.append(segment)
    return block


def _cell_labels(view: Recordings, condition: str, subject: Who) -> pd.DataFrame:
    """Return a row for each cell, in order, with its slot and item."""
    labels = view.details(condition, "assemblies", subject)[["slot", "item", "size"]]
    assemblies = labels.to_pandas().dropna()
    return assemblies.loc[assemblies.index.repeat(assemblies["size"].astype(int))]


def _spike_trains(
    spikes: pd.DataFrame,
    stage: Any,
    bounds: Array,
    cells: pd.DataFrame,
    always_recorded: Collection[int],
) -> list[Any]:
    """Return a `neo.SpikeTrain` for each cell that was recorded in one phase.

    `stage` is the phase's row of timings, and `bounds` are the times at which its events begin,
    then its end. Cells other than those `always_recorded` are recorded only from its event
    `whole_from` on.
    """
    import neo
    from quantities import ms

    times_ms = bounds[spikes.event] + spikes.time_ms.to_numpy()
    rows_by_cell = spikes.groupby("cell").indices
    trains = []
    for cell, (slot, item) in enumerate(zip(cells["slot"], cells["item"], strict=True)):
        first_event = 0 if cell in always_recorded else stage.whole_from
        if first_event >= stage.events:
            continue
        start, stop = bounds[[int(first_event), -1]] * ms
        train = neo.SpikeTrain(times_ms[rows_by_cell.get(cell, [])] * ms, stop, t_start=start)
        train.name = f"{stage.during}, cell {cell}, slot {int(slot)}, item {item}"
        train.annotate(cell=cell, slot=int(slot), item=item)
        trains.append(train)
    return trains
