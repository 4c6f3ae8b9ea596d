"""What is kept of a subject's weights, spikes and voltages."""

from collections import defaultdict

import numpy as np

from scaffold.core.schedule import Array, Details
from scaffold.core.seeds import Subject
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.plan import BLOCK, Spikes, timing


class Recorder:
    """Collects weights by assembly for every subject, and the rest for the example subjects."""

    def __init__(self, code: Code, settings: Settings, subject: Subject) -> None:
        self.code, self.settings = code, settings
        example = subject.number < settings.record.subjects
        self.by_assembly = example or settings.record.cohort
        self.by_cell = example and code.cells <= settings.record.max_cells
        self.events = settings.record.events if example else 0
        self.cells = settings.record.cells if example else ()
        self._kept: dict[str, list] = defaultdict(list)

    def snapshot_times(self) -> list[int]:
        """After how many of a night's replays to keep the weights. Most learning comes early."""
        count, replays = self.settings.record.snapshots, self.settings.sleep.replays
        shares = np.geomspace(1, max(4.0 ** (1 - count), 1 / 256), count)
        return sorted({int(replays * share) for share in shares} - {0})

    def weights(self, weights: Array, night: int, replays: int) -> None:
        if not self.by_assembly:
            return
        code = self.code
        rows = weights.reshape(code.assemblies, code.assembly, -1).sum(axis=1)
        mean = rows.reshape(code.assemblies, -1, code.assembly) @ np.full(
            code.assembly, code.assembly**-2
        )
        self._keep(night=night, replays=replays, assembly_weight=mean.astype(np.float32))
        if self.by_cell:
            self._keep(cell_weight=weights.astype(np.float32))

    def begin(self, phase: str, events: int, asleep: bool) -> None:
        """Start a phase. From the event `whole_from` on, every cell's spikes are kept."""
        self._phase, self.whole_from = phase, max(events - self.events, 0)
        _, steps, self._dt_ms = timing(self.settings, self.code.slots, asleep)
        self._keep(stage=(phase, events, self.whole_from, steps * self._dt_ms))

    def spikes(self, spikes: Spikes, first_event: int) -> None:
        """Keep the chosen cells' spikes, and every spike of the phase's last few events."""
        if not self.cells and (not self.events or first_event + BLOCK <= self.whole_from):
            return
        event = spikes.event + first_event
        kept = (event >= self.whole_from) | np.isin(spikes.cell, self.cells)
        self._keep(
            during=np.full(kept.sum(), self._phase),
            event=event[kept],
            time_ms=spikes.step[kept] * self._dt_ms,
            cell=spikes.cell[kept],
            intrusion=spikes.intrusion[kept],
        )

    def voltage(self, event: int, window: tuple[float, float], voltage: Array) -> None:
        self._keep(trace=(self._phase, event, *window), voltage=voltage.astype(np.float32))

    def details(self, readout_weights: Array | None) -> Details:
        if not self.by_assembly:
            return {}
        kept, (slot, item) = self._kept, self.code.labels()
        labels = {"slot": (("assembly",), slot), "item": (("assembly",), item)}
        labels["size"] = (("assembly",), np.full(len(slot), self.code.assembly))
        details: Details = {
            "assemblies": labels
            | {
                "night": (("snapshot",), np.array(kept["night"])),
                "replays": (("snapshot",), np.array(kept["replays"])),
                "weight": (("snapshot", "pre", "post"), np.stack(kept["assembly_weight"])),
            }
        }
        if self.by_cell:
            details["cells"] = {
                "weight": (("snapshot", "pre", "post"), np.stack(kept["cell_weight"])),
            }
            if readout_weights is not None:
                details["cells"]["readout_weight"] = ("pre", "token"), readout_weights
        if kept["during"]:
            columns = ("during", "event", "time_ms", "cell", "intrusion")
            details["spikes"] = {name: (("spike",), np.concatenate(kept[name])) for name in columns}
            details["replay"] = self._table("stage", "during", "events", "whole_from", "event_ms")
        if kept["trace"]:
            details["voltages"] = self._table("trace", "during", "event", "opens_ms", "closes_ms")
            details["voltages"]["voltage"] = ("trace", "sample", "token"), np.stack(kept["voltage"])
        return details

    def _table(self, row: str, *names: str) -> dict[str, tuple[tuple[str, ...], Array]]:
        columns = zip(*self._kept[row], strict=True)
        return {name: ((row,), np.array(x)) for name, x in zip(names, columns, strict=True)}

    def _keep(self, **values: object) -> None:
        for name, value in values.items():
            self._kept[name].append(value)
