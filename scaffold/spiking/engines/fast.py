"""The fast engine: lays out weights and lookup tables for the skipping kernel."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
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
SCREEN_THRESHOLD = np.float32(1 - 1e-4)  # leaves room for single-precision error


def refuse_changed_model(settings: Settings) -> None:
    """The kernel solves the default equations only, and must not pass them off as the user's."""
    if reason := rules.why_brian2(settings.brian2):
        raise InputError(
            f"The fast engine cannot run this model ({reason}). Use the brian2 engine."
        )


class FastEngine:
    """Gives the spikes of the Brian2 network, skipping the cells and steps where none can occur."""

    def __init__(self, code: Code, settings: Settings) -> None:
        refuse_changed_model(settings)
        self._code, self._settings = code, settings
        # The kernel's last lanes may reach past the last cell, and past the last assembly.
        spare, width = lanes.DOUBLE_LANES, code.assemblies + lanes.LANES
        incoming = lanes.zeros(code.cells**2 + spare, dtype=float)[: code.cells**2]
        self._synapses = Synapses(
            incoming.reshape(code.assemblies, code.cells, -1), lanes.zeros(code.cells, width)
        )
        most = 2 * code.cells + 1  # a spike and an intrusion each
        self._work = Work(
            step=np.zeros(most, np.int64),
            cell=np.zeros(most, np.int64),
            fired_at=np.full(code.cells, NEVER),
            stale=np.zeros(code.slots, np.int64),
            effect=np.zeros((most, 3), np.float32),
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
        assemblies, pairs = self._code.assemblies, self._code.assembly**2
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
        tables, work, wanted = self._tables(plan), self._work, intrusions or not plan.asleep
        event, parts = 0, [np.empty((4, 0), np.int32)]
        while event < len(plan):
            out = np.empty((4, 2 * plan.drive.size * wanted + len(work.step)), np.int32)
            event, filled = skipping.play(
                self._synapses,
                tables,
                work,
                plan.kinds,
                plan.drive,
                plan.backward,
                plan.absent,
                plan.plasticity > 0,
                intrusions,
                wanted,
                event,
                out,
            )
            parts.append(out[:, :filled])
        if work.ran_away[0]:
            raise rules.ran_away("w")
        events, steps, cells, intruded = parts[1] if len(parts) == 2 else np.hstack(parts)
        spikes = Spikes(events, steps, cells, intruded.astype(bool))
        return spikes.in_order() if intrusions else spikes

    def voltages(self, plan: Plan, cells: Sequence[int]) -> Array:
        """The sum of what each spike leaves, through its weight as the event found it."""
        tables, time = self._tables(plan), np.arange(plan.steps)[:, None]
        assembly, member = np.divmod(cells, self._code.assembly)
        onsets = plan.slot_onsets[:, assembly // len(self._code.keys)]
        voltages = tables.pace[np.maximum(time - onsets[:, None], 0)]
        for event, voltage in enumerate(voltages):
            weights = self._synapses.incoming[assembly, :, member]
            spikes = self.play(plan[event : event + 1], intrusions=True)
            _, steps, sources, _ = spikes.where(~spikes.intrusion)
            for step, source in zip(steps, sources, strict=True):
                voltage[step:] += tables.psp[: plan.steps - step, None] * weights[:, source]
        return voltages

    def _tables(self, plan: Plan) -> Tables:
        settings, model = self._settings, self._settings.brian2
        return _tables(
            settings.hippocampus,
            settings.stdp,
            tuple(getattr(model, key) for key in rules.RULES),
            tuple(model.constants.items()),
            plan.asleep,
            plan.plasticity,
            plan.dt_ms,
            tuple(plan.onsets),
            plan.steps,
            len(self._code.keys),
            len(self._work.first),
        )


@lru_cache(maxsize=4)
def _tables(
    cell: Hippocampus,
    stdp: Stdp,
    texts: tuple[str, ...],
    constants: tuple[tuple[str, float], ...],
    asleep: bool,
    plasticity: float,
    dt: float,
    onsets: tuple[int, ...],
    steps: int,
    kinds: int,
    width: int,
) -> Tables:
    time, tau = np.arange(steps + 1) * dt, cell.tau_membrane_ms

    def flushed(values: Array) -> Array:
        return np.where(values < NEGLIGIBLE, 0.0, values)

    def decay(tau_ms: float) -> Array:
        return flushed(np.exp(-time / tau_ms))

    pulse = cell.pace_peak * unit_current(tau, cell.tau_pace_ms)
    pace = flushed(pulse * psp(time, tau, cell.tau_pace_ms))
    lateral_psp = flushed(psp(time, tau, cell.tau_lateral_ms))
    edges = np.array([*onsets, steps], np.int64)
    # [epoch, place in time]: the most that a slot's pacing pulse gives during the epoch.
    paced = np.array(
        [
            [pace[max(begin - onset, 0) : max(end - onset, 0)].max(initial=0) for onset in onsets]
            for begin, end in pairwise(edges)
        ]
    )
    headroom = np.ones((2, len(paced), width), np.float32)
    both_ways = np.stack([paced, paced[:, ::-1]]).repeat(kinds, axis=2)
    headroom[..., : both_ways.shape[2]] = SCREEN_THRESHOLD - both_ways
    values = rules.parameters(cell, stdp) | dict(constants)
    values |= {"dt": dt, "asleep": asleep, "assembly": cell.assembly}
    potentiation, depression, post_before_pre = (
        tabulate(text, values, time[:steps], plasticity) for text in texts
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
        steps_per_tau=tau / dt,
        edges=edges,
        headroom=headroom,
    )
