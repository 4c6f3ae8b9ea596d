"""The fast engine: lays out weights and lookup tables for the skipping kernel."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from scaffold.core import lanes
from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.engines import skipping
from scaffold.spiking.engines.learning import bound_all_weights, transpose
from scaffold.spiking.engines.state import Synapses, Tables, Work
from scaffold.spiking.engines.tabulating import tabulate
from scaffold.spiking.plan import NEVER, Plan, Spikes
from scaffold.spiking.plasticity import rules
from scaffold.spiking.psp import psp, unit_current
from scaffold.spiking.settings import Hippocampus, Stdp

NEGLIGIBLE = 1e-18  # below rounding error; zeroed, because subnormal numbers are slow


def refuse_changed_model(settings: Settings) -> None:
    """Refuse a model that the kernel cannot run: it solves the default equations only."""
    reason = rules.why_brian2(settings.brian2)
    if reason:
        raise InputError(
            f"The fast engine cannot run this model ({reason}). Use the brian2 engine."
        )


class FastEngine:
    """Gives the spikes of the Brian2 network, skipping the cells and steps where none can occur."""

    def __init__(self, code: Code, settings: Settings) -> None:
        refuse_changed_model(settings)
        self._code = code
        self._settings = settings
        # The kernel's last lanes may reach past the last cell, and past the last assembly.
        spare = lanes.DOUBLE_LANES
        width = code.assemblies + lanes.LANES
        incoming = lanes.zeros(code.cells**2 + spare, dtype=float)[: code.cells**2]
        self._synapses = Synapses(
            incoming=incoming.reshape(code.assemblies, code.cells, code.assembly),
            envelope=lanes.zeros(code.cells, width),
        )
        most_listed = 2 * code.cells + 1  # a spike and an intrusion each
        self._work = Work(
            step=np.zeros(most_listed, np.int64),
            cell=np.zeros(most_listed, np.int64),
            fired_at=np.full(code.cells, NEVER),
            stale=np.zeros(code.slots, np.int64),
            order=np.arange(code.slots),
            edges=np.zeros(code.slots + 1, np.int64),
            headroom=lanes.zeros(code.slots, width),
            effect=np.zeros((most_listed, 3), np.float32),
            first=lanes.zeros(width),
            last=lanes.zeros(width),
            stop=np.zeros(code.assembly + spare),
            crossing=np.full(code.assembly + spare, float(NEVER)),
            lags=np.zeros(spare),
            ran_away=np.zeros(1, bool),
        )

    @property
    def weights(self) -> Array:
        weights = np.empty((self._code.cells, self._code.cells))
        transpose(self._synapses.incoming, weights.reshape(len(weights), -1, self._code.assembly))
        return weights

    @weights.setter
    def weights(self, weights: Array) -> None:
        by_assembly = weights.reshape(self._code.cells, -1, self._code.assembly)
        transpose(np.ascontiguousarray(by_assembly, float), self._synapses.incoming)
        bound_all_weights(self._synapses)

    @property
    def assembly_weights(self) -> Array:
        assemblies = self._code.assemblies
        pairs = self._code.assembly**2
        means = self._synapses.incoming.reshape(-1, pairs) @ np.full(pairs, 1 / pairs)
        return means.reshape(assemblies, assemblies).T

    def scale(self, factor: float) -> None:
        self._synapses.incoming[:] *= factor
        bound_all_weights(self._synapses)

    def fork(self) -> Self:
        twin = type(self)(self._code, self._settings)
        for theirs, ours in zip(twin._synapses, self._synapses, strict=True):
            theirs[:] = ours
        return twin

    def play(self, plan: Plan, intrusions: bool = False) -> Spikes:
        return self._play(plan, self._tables(plan), intrusions)

    def _play(self, plan: Plan, tables: Tables, intrusions: bool) -> Spikes:
        """Call the kernel until the plan is over: it returns early when its output is full."""
        wanted = intrusions or not plan.asleep
        room = len(self._work.step) + (2 * plan.drive.size if wanted else 0)
        parts = []
        event = 0
        while event < len(plan):
            out = np.empty((4, room), np.int32)
            event, filled = skipping.play(
                self._synapses,
                tables,
                self._work,
                plan.kinds,
                plan.onsets,
                plan.steps,
                plan.drive,
                plan.absent,
                plan.plasticity > 0,
                intrusions,
                wanted,
                event,
                out,
            )
            parts.append(out[:, :filled])
        if self._work.ran_away[0]:
            raise rules.ran_away("w")
        events, steps, cells, intruded = parts[0] if len(parts) == 1 else np.hstack(parts)
        spikes = Spikes(events, steps, cells, intruded.astype(bool))
        return spikes.in_order() if intrusions else spikes

    def voltages(self, plan: Plan, cells: Sequence[int]) -> Array:
        """Add up the pacing and what each spike leaves, through its weight as the event began."""
        tables = self._tables(plan)
        assembly, member = np.divmod(cells, self._code.assembly)
        slot = assembly // len(self._code.keys)
        voltages = []
        for event, length in enumerate(plan.steps):
            since_onset = np.arange(length)[:, None] - plan.onsets[event, slot]
            voltage = tables.pace[np.maximum(since_onset, 0)]
            weights = self._synapses.incoming[assembly, :, member]
            spikes = self._play(plan[event : event + 1], tables, intrusions=True)
            spikes = spikes.where(~spikes.intrusion)
            for step, pre in zip(spikes.step, spikes.cell, strict=True):
                voltage[step:] += tables.psp[: length - step, None] * weights[:, pre]
            voltages.append(voltage)
        return np.concatenate(voltages)

    def _tables(self, plan: Plan) -> Tables:
        model = self._settings.brian2
        return _tables(
            self._settings.hippocampus,
            self._settings.stdp,
            tuple(getattr(model, key) for key in rules.RULES),
            tuple(model.constants.items()),
            plan.asleep,
            plan.plasticity,
            plan.dt_ms,
            int(plan.steps.max()),
        )


@lru_cache(maxsize=4)
def _tables(
    cell: Hippocampus,
    stdp: Stdp,
    rule_texts: tuple[str, ...],
    constants: tuple[tuple[str, float], ...],
    asleep: bool,
    plasticity: float,
    dt_ms: float,
    steps: int,
) -> Tables:
    """Tabulate the cell's responses and the plasticity rules, for lags of up to `steps`."""
    time = np.arange(steps + 1) * dt_ms
    tau = cell.tau_membrane_ms

    def flushed(values: Array) -> Array:
        return np.where(values < NEGLIGIBLE, 0.0, values)

    def decay(tau_ms: float) -> Array:
        return flushed(np.exp(-time / tau_ms))

    pulse = cell.pace_peak * unit_current(tau, cell.tau_pace_ms)
    pace = flushed(pulse * psp(time, tau, cell.tau_pace_ms))
    lateral_psp = flushed(psp(time, tau, cell.tau_lateral_ms))

    values = rules.parameters(cell, stdp) | dict(constants)
    values |= {"dt": dt_ms, "asleep": asleep, "assembly": cell.assembly}
    potentiation, depression, post_before_pre = (
        tabulate(text, values, time[:steps], plasticity) for text in rule_texts
    )
    if not post_before_pre.function and not post_before_pre.table.any():
        post_before_pre = post_before_pre._replace(table=np.empty(0))
    return Tables(
        membrane=decay(tau),
        lateral=decay(cell.tau_lateral_ms),
        psp=lateral_psp,
        psp_so_far=np.maximum.accumulate(lateral_psp),
        pace=pace,
        pace_ahead=np.maximum.accumulate(pace[::-1])[::-1].copy(),
        pace_current=pulse * decay(cell.tau_pace_ms),
        potentiation=potentiation,
        depression=depression,
        post_before_pre=post_before_pre,
        steps_per_tau=tau / dt_ms,
        pace_peak_lag=int(pace.argmax()),
    )
