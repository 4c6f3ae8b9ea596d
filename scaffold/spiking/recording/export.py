"""Recorded spikes as Neo objects, which Elephant and NWB tools read."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.results.result import Result, Who
from scaffold.spiking.recording.views import Recordings


def to_neo(result: Result, condition: str = "sleep", subject: Who = "first") -> Any:
    """Return one subject's spikes as a `neo.Block`, with a segment for each phase.

    A phase's replay events are laid end to end. Each cell has a train, which spans only the events
    in which that cell was recorded. Its slot and item are annotations, and are in its name too,
    which is all that NWB keeps. Intrusions are not spikes, and are left out.

    Args:
        result: A run of the spiking learner. `record.events` and `record.cells` say what it keeps.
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
    spikes = view.spikes(condition, subject).query("not intrusion")
    cells = _cell_labels(view, condition, subject)
    stages = view.details(condition, "replay", subject).to_pandas().dropna()
    always_recorded = result.settings.get("record.cells", ())

    block = neo.Block(f"{result.protocol}, {condition}, subject {subject}")
    for stage in stages.itertuples():
        segment = neo.Segment(stage.during)
        phase_spikes = spikes[spikes.during == stage.during]
        segment.spiketrains.extend(_spike_trains(phase_spikes, stage, cells, always_recorded))

        events = np.arange(int(stage.events))
        duration = stage.event_ms * ms
        epoch = neo.Epoch(events * duration, duration, events.astype(str), name=stage.during)
        segment.epochs.append(epoch)
        block.segments.append(segment)
    return block


def _cell_labels(view: Recordings, condition: str, subject: Who) -> pd.DataFrame:
    """Return a row for each cell, in order, with its slot and item."""
    labels = view.details(condition, "assemblies", subject)[["slot", "item", "size"]]
    assemblies = labels.to_pandas().dropna()
    return assemblies.loc[assemblies.index.repeat(assemblies["size"].astype(int))]


def _spike_trains(
    spikes: pd.DataFrame, stage: Any, cells: pd.DataFrame, always_recorded: Collection[int]
) -> list[Any]:
    """Return a `neo.SpikeTrain` for each cell that was recorded in one phase.

    `stage` is the phase's row of timings. Cells other than those `always_recorded` are recorded
    only from its event `whole_from` on.
    """
    import neo
    from quantities import ms

    times_ms = (spikes.event * stage.event_ms + spikes.time_ms).to_numpy()
    rows_by_cell = spikes.groupby("cell").indices
    trains = []
    for cell, (slot, item) in enumerate(zip(cells["slot"], cells["item"], strict=True)):
        first_event = 0 if cell in always_recorded else stage.whole_from
        if first_event >= stage.events:
            continue
        start, stop = np.array([first_event, stage.events]) * stage.event_ms * ms
        train = neo.SpikeTrain(times_ms[rows_by_cell.get(cell, [])] * ms, stop, t_start=start)
        train.name = f"{stage.during}, cell {cell}, slot {int(slot)}, item {item}"
        train.annotate(cell=cell, slot=int(slot), item=item)
        trains.append(train)
    return trains
