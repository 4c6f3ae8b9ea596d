"""What is kept of a subject's weights, spikes and voltages."""

from collections import defaultdict

import numpy as np

from scaffold.schedule import Array, Details
from scaffold.seeds import Subject
from scaffold.settings.model import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.plan import BLOCK, Spikes


class Recorder:
    """Collects weights by assembly for every subject, and the rest for the example subjects."""

    def __init__(self, code: Code, settings: Settings, subject: Subject) -> None:
        self.code, self.settings = code, settings
        example = subject.number < settings.record.subjects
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
        code = self.code
        rows = weights.reshape(code.assemblies, code.assembly, -1).sum(axis=1)
        mean = rows.reshape(code.assemblies, -1, code.assembly) @ np.full(
            code.assembly, code.assembly**-2
        )
        self._keep(night=night, replays=replays, assembly_weight=mean.astype(np.float32))
        if self.by_cell:
            self._keep(cell_weight=weights.astype(np.float32))

    def spikes(self, spikes: Spikes, phase: str, first_event: int, events: int) -> None:
        """Keep the chosen cells' spikes, and every spike of the last few of a phase's `events`."""
        if not self.cells and (not self.events or first_event + BLOCK <= events - self.events):
            return
        event = spikes.event + first_event
        kept = (event >= events - self.events) | np.isin(spikes.cell, self.cells)
        self._keep(
            during=np.full(kept.sum(), phase),
            event=event[kept],
            time_ms=spikes.step[kept] * self.settings.dt_ms,
            cell=spikes.cell[kept],
            intrusion=spikes.intrusion[kept],
        )

    def voltage(self, phase: str, event: int, window: tuple[float, float], voltage: Array) -> None:
        self._keep(trace=(phase, event, *window), voltage=voltage.astype(np.float32))

    def details(self, readout_weights: Array) -> Details:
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
                "readout_weight": (("pre", "token"), readout_weights),
            }
        if kept["during"]:
            columns = ("during", "event", "time_ms", "cell", "intrusion")
            details["spikes"] = {name: (("spike",), np.concatenate(kept[name])) for name in columns}
        if kept["trace"]:
            names, values = (
                ("during", "event", "opens_ms", "closes_ms"),
                zip(*kept["trace"], strict=True),
            )
            details["voltages"] = {
                **{name: (("trace",), np.array(v)) for name, v in zip(names, values, strict=True)},
                "voltage": (("trace", "sample", "token"), np.stack(kept["voltage"])),
            }
        return details

    def _keep(self, **values: object) -> None:
        for name, value in values.items():
            self._kept[name].append(value)
