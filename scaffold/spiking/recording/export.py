"""Recorded spikes as Neo objects, which Elephant and NWB tools read."""

from typing import Any

import numpy as np

from scaffold.core.errors import InputError
from scaffold.results.result import Result, Who
from scaffold.spiking.recording.views import Recordings


def to_neo(result: Result, condition: str = "sleep", subject: Who = "first") -> Any:
    """A `neo.Block` with a segment for each phase, whose replay events are laid end to end.

    Each cell has a train, which spans only the events in which that cell was recorded.
    Its slot and item are annotations, and are in its name too, which is all that NWB keeps.
    Intrusions are not spikes, and are left out.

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
    labels = view.details(condition, "assemblies", subject)[["slot", "item", "size"]]
    assemblies = labels.to_pandas().dropna()
    cells = assemblies.loc[assemblies.index.repeat(assemblies["size"].astype(int))]
    stages = view.details(condition, "replay", subject).to_pandas().dropna()
    watched = result.settings.get("record.cells", ())
    block = neo.Block(f"{result.protocol}, {condition}, subject {subject}")
    for stage in stages.itertuples():
        segment, own = neo.Segment(stage.during), spikes[spikes.during == stage.during]
        times = (own.event * stage.event_ms + own.time_ms).to_numpy()
        rows, trains = own.groupby("cell").indices, []
        for cell, (slot, item) in enumerate(zip(cells["slot"], cells["item"], strict=True)):
            first = 0 if cell in watched else stage.whole_from
            if first < stage.events:
                start, stop = np.array([first, stage.events]) * stage.event_ms * ms
                train = neo.SpikeTrain(times[rows.get(cell, [])] * ms, stop, t_start=start)
                train.name = f"{stage.during}, cell {cell}, slot {int(slot)}, item {item}"
                train.annotate(cell=cell, slot=int(slot), item=item)
                trains.append(train)
        segment.spiketrains.extend(trains)
        events, length = np.arange(int(stage.events)), stage.event_ms * ms
        epoch = neo.Epoch(events * length, length, events.astype(str), name=stage.during)
        segment.epochs.append(epoch)
        block.segments.append(segment)
    return block
