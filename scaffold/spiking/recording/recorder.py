"""What is kept of a subject's weights, spikes and voltages."""

from collections import defaultdict
from typing import Any

import numpy as np

from scaffold.core.schedule import Array, Details
from scaffold.core.seeds import Subject
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.plan import BLOCK, Engine, Plan, Spikes, slot_length, timing
from scaffold.spiking.replay.memories import Experience

type Variables = dict[str, tuple[tuple[str, ...], Array]]  # (dims, values) by name

MATRIX = ("snapshot", "pre", "post")


class Table:
    """Named columns along one dimension, which grow by a row or by many rows at a time."""

    def __init__(self, dimension: str) -> None:
        self.dimension = dimension
        self.columns: dict[str, list[Any]] = defaultdict(list)

    def add(self, **values: Any) -> None:
        for name, value in values.items():
            self.columns[name].append(value)

    def variables(self) -> Variables:
        dims = (self.dimension,)
        return {name: (dims, np.hstack(parts)) for name, parts in self.columns.items()}


class Recorder:
    """Collects weights by assembly for every subject, and the rest for the example subjects."""

    def __init__(self, code: Code, settings: Settings, subject: Subject) -> None:
        self.code = code
        self.settings = settings
        record = settings.record
        is_example = subject.number - settings.run.first_subject < record.subjects
        self.by_assembly = is_example or record.cohort
        self.by_cell = is_example and code.cells <= record.max_cells
        self.whole_events = record.events if is_example else 0
        self.spike_cells = record.cells if is_example else ()
        self.voltage_cells = sorted(set(record.voltages))
        dimensions = ("snapshot", "stage", "uneven", "spike", "trace", "segment", "memory")
        self._tables = {dimension: Table(dimension) for dimension in dimensions}
        self._arrays: dict[str, list[Array]] = defaultdict(list)

    def snapshot_times(self) -> list[int]:
        """Return after how many replays of a night to keep the weights. Most learning is early."""
        count = self.settings.record.snapshots
        shares = np.geomspace(1, max(4.0 ** (1 - count), 1 / 256), count)
        return sorted({int(self.settings.sleep.replays * share) for share in shares} - {0})

    def weights(self, hippocampus: Engine, after: str, night: int = 0, replays: int = 0) -> None:
        """Keep a snapshot of the weights, `after` a wake phase or so many of a night's replays."""
        if not self.by_assembly:
            return
        self._tables["snapshot"].add(after=after, night=night, replays=replays)
        means = hippocampus.assembly_weights.astype(np.float32, order="C")
        self._arrays["assembly_weight"].append(means)
        if self.by_cell:
            self._arrays["cell_weight"].append(hippocampus.weights.astype(np.float32))

    def begin(self, phase: str, events: int, asleep: bool, cue: int) -> None:
        """Start a phase whose events are given `cue` items.

        From the event `whole_from` on, every cell's spikes are kept.
        """
        self._phase = phase
        _, self._usual_steps, self._dt_ms = timing(self.settings, self.code.slots, asleep)
        self.whole_from = max(events - self.whole_events, 0)
        self._tables["stage"].add(
            during=phase,
            events=events,
            whole_from=self.whole_from,
            event_ms=self._usual_steps * self._dt_ms,
            slot_ms=slot_length(self.settings, asleep),
            cue=cue,
        )

    def keeps_spikes_of(self, event: int) -> bool:
        """Return whether any spike of this event of the phase is to be kept."""
        return bool(self.spike_cells) or event >= self.whole_from

    def event_lengths(self, plan: Plan, first: int) -> None:
        """Keep the length of any event from number `first` on that is not of the usual length."""
        uneven = np.flatnonzero(plan.steps != self._usual_steps)
        if len(uneven) and (self.whole_events or self.spike_cells):
            self._tables["uneven"].add(
                during=np.full(len(uneven), self._phase),
                event=first + uneven,
                event_ms=plan.steps[uneven] * self._dt_ms,
            )

    def membrane(
        self, hippocampus: Engine, plan: Plan, first: int, per_trial: int = 1, place: int = 0
    ) -> None:
        """Keep the chosen cells' voltages in the events that `hippocampus` is about to play.

        The plan starts with trial `first`. Of a trial's `per_trial` events, that at `place` is
        kept.
        """
        skipped_trials = max(self.whole_from - first, 0)
        skipped = skipped_trials * per_trial
        if not self.voltage_cells or skipped >= len(plan):
            return
        twin = hippocampus.fork()
        if skipped:
            twin.play(plan[:skipped])
        plan = plan[skipped:]
        by_event = np.split(twin.voltages(plan, self.voltage_cells), plan.bounds[1:-1])
        for event, voltage in enumerate(by_event[place::per_trial], first + skipped_trials):
            self._tables["segment"].add(
                during=self._phase, event=event, dt_ms=self._dt_ms, samples=len(voltage)
            )
            self._arrays["membrane"].append(voltage)

    def spikes(self, spikes: Spikes, first_event: int) -> None:
        """Keep the chosen cells' spikes, and every spike of the phase's last few events."""
        may_be_whole = self.whole_events and first_event + BLOCK > self.whole_from
        if not (self.spike_cells or may_be_whole):
            return
        event = spikes.event + first_event
        kept = (event >= self.whole_from) | np.isin(spikes.cell, self.spike_cells)
        self._tables["spike"].add(
            during=np.full(kept.sum(), self._phase),
            event=event[kept],
            time_ms=spikes.step[kept] * self._dt_ms,
            cell=spikes.cell[kept],
            intrusion=spikes.intrusion[kept],
        )

    def replay_counts(self, night: int, experience: Experience, counts: Array) -> None:
        """Keep how often a night has replayed each memory."""
        self._tables["memory"].add(
            night=np.full(len(counts), night, np.int32),
            trial=experience.trial.astype(np.int32),
            cued=experience.cued,
            replays=counts,
        )

    def voltage(self, event: int, window: tuple[float, float], voltage: Array) -> None:
        """Keep the readout's (sample, token) voltage in one trial, and its decision window."""
        opens_ms, closes_ms = window
        self._tables["trace"].add(
            during=self._phase, event=event, opens_ms=opens_ms, closes_ms=closes_ms
        )
        self._arrays["voltage"].append(voltage.astype(np.float32))

    def details(self, readout_weights: Array | None) -> Details:
        """Return all that was kept, in the groups in which it is saved."""
        if not self.by_assembly:
            return {}
        tables = {name: table.variables() for name, table in self._tables.items()}
        arrays = self._arrays
        slot, item = self.code.labels()
        details: Details = {}
        details["assemblies"] = {
            "slot": (("assembly",), slot),
            "item": (("assembly",), item),
            "size": (("assembly",), np.full(len(slot), self.code.assembly)),
            **tables["snapshot"],
            "weight": (MATRIX, np.stack(arrays["assembly_weight"])),
        }
        if self.by_cell:
            details["cells"] = {"weight": (MATRIX, np.stack(arrays["cell_weight"]))}
            if readout_weights is not None:
                details["cells"]["readout_weight"] = (("pre", "token"), readout_weights)
        if tables["spike"]:
            details["spikes"] = tables["spike"]
            details["replay"] = tables["stage"]
        if tables["uneven"]:
            details["uneven_events"] = tables["uneven"]
        if tables["trace"]:
            details["voltages"] = {
                **tables["trace"],
                "voltage": (("trace", "sample", "token"), np.stack(arrays["voltage"])),
            }
        if tables["segment"]:
            details["membrane"] = {
                **tables["segment"],
                "cell": (("cell",), np.array(self.voltage_cells)),
                "voltage": (("sample", "cell"), np.concatenate(arrays["membrane"])),
            }
        if tables["memory"]:
            details["memories"] = tables["memory"]
        return details
