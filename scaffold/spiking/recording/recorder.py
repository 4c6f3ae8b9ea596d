"""What is kept of a subject's weights, spikes and voltages."""

from collections import defaultdict

import numpy as np

from scaffold.core.schedule import Array, Details
from scaffold.core.seeds import Subject
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.plan import BLOCK, Engine, Plan, Spikes, slot_length, timing
from scaffold.spiking.replay.memories import Stored


class Recorder:
    """Collects weights by assembly for every subject, and the rest for the example subjects."""

    def __init__(self, code: Code, settings: Settings, subject: Subject) -> None:
        self.code, self.settings = code, settings
        example = subject.number - settings.run.first_subject < settings.record.subjects
        self.by_assembly = example or settings.record.cohort
        self.by_cell = example and code.cells <= settings.record.max_cells
        self.events = settings.record.events if example else 0
        self.cells = settings.record.cells if example else ()
        self.watched = sorted(set(settings.record.voltages))
        self._kept: dict[str, list] = defaultdict(list)

    def snapshot_times(self) -> list[int]:
        """After how many of a night's replays to keep the weights. Most learning comes early."""
        count, replays = self.settings.record.snapshots, self.settings.sleep.replays
        shares = np.geomspace(1, max(4.0 ** (1 - count), 1 / 256), count)
        return sorted({int(replays * share) for share in shares} - {0})

    def weights(self, hippocampus: Engine, after: str, night: int = 0, replays: int = 0) -> None:
        """A snapshot, taken `after` a wake phase or so many of a night's replays."""
        if not self.by_assembly:
            return
        means = hippocampus.assembly_weights.astype(np.float32, order="C")
        self._keep(snapshot=(after, night, replays), assembly_weight=means)
        if self.by_cell:
            self._keep(cell_weight=hippocampus.weights.astype(np.float32))

    def begin(self, phase: str, events: int, asleep: bool, cue: int) -> None:
        """Start a phase whose events are given `cue` items.

        From the event `whole_from` on, every cell's spikes are kept.
        """
        self._phase, self.whole_from = phase, max(events - self.events, 0)
        _, steps, self._dt_ms = timing(self.settings, self.code.slots, asleep)
        slot_ms = slot_length(self.settings, asleep)
        self._keep(stage=(phase, events, self.whole_from, steps * self._dt_ms, slot_ms, cue))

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

    def membrane(
        self, hippocampus: Engine, plan: Plan, first: int, each: int = 1, place: int = 0
    ) -> None:
        """Keep the chosen cells' voltages in the events that `hippocampus` is about to play.

        The plan starts with trial `first`. Of a trial's `each` events, that at `place` is kept.
        """
        skipped = max(self.whole_from - first, 0)
        if not self.watched or skipped * each >= len(plan):
            return
        twin = hippocampus.fork()
        if skipped:
            twin.play(plan[: skipped * each])
        voltages = twin.voltages(plan[skipped * each :], self.watched)[place::each]
        for event, voltage in enumerate(voltages, first + skipped):
            self._keep(segment=(self._phase, event, self._dt_ms, len(voltage)), membrane=voltage)

    def replay_counts(self, night: int, stored: Stored) -> Array:
        """An array in which to count how often the night replays each memory."""
        counts = np.zeros(len(stored.trial), np.int32)
        nights = np.full(len(counts), night, np.int32)
        self._keep(memories=(nights, stored.trial.astype(np.int32), stored.cued, counts))
        return counts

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
            | self._table("snapshot", "after", "night", "replays")
            | {"weight": (("snapshot", "pre", "post"), np.stack(kept["assembly_weight"]))}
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
            details["replay"] = self._table(
                "stage", "during", "events", "whole_from", "event_ms", "slot_ms", "cue"
            )
        if kept["trace"]:
            details["voltages"] = self._table("trace", "during", "event", "opens_ms", "closes_ms")
            details["voltages"]["voltage"] = ("trace", "sample", "token"), np.stack(kept["voltage"])
        if kept["segment"]:
            details["membrane"] = self._table("segment", "during", "event", "dt_ms", "samples") | {
                "cell": (("cell",), np.array(self.watched)),
                "voltage": (("sample", "cell"), np.concatenate(kept["membrane"])),
            }
        if kept["memories"]:
            arrays = map(np.concatenate, zip(*kept["memories"], strict=True))
            named = zip(("night", "trial", "cued", "replays"), arrays, strict=True)
            details["memories"] = {name: (("memory",), values) for name, values in named}
        return details

    def _table(self, row: str, *names: str) -> dict[str, tuple[tuple[str, ...], Array]]:
        columns = zip(*self._kept[row], strict=True)
        return {name: ((row,), np.array(x)) for name, x in zip(names, columns, strict=True)}

    def _keep(self, **values: object) -> None:
        for name, value in values.items():
            self._kept[name].append(value)
