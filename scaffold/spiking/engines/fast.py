"""The fast engine: lays out weights and lookup tables for the skipping kernel."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.lanes import DOUBLE_LANES, LANES
from scaffold.core.schedule import Array
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.engines import skipping
from scaffold.spiking.plan import NEVER, Plan, Spikes
from scaffold.spiking.psp import psp, unit_current
from scaffold.spiking.settings import Hippocampus, Stdp

NEGLIGIBLE = 1e-18  # below rounding error; zeroed, because subnormal numbers are slow


def refuse_changed_model(settings: Settings) -> None:
    """The kernel solves the default equations only, and must not pass them off as the user's."""
    if changed := settings.brian2.changed:
        raise InputError(
            f"The fast engine cannot run a changed model ({', '.join(changed)}). "
            "Use the brian2 engine."
        )


class FastEngine:
    """Gives the spikes of the Brian2 network, skipping the cells and steps where none can occur."""

    def __init__(self, code: Code, settings: Settings) -> None:
        refuse_changed_model(settings)
        self._code, self._settings = code, settings
        width = -(-code.assemblies // LANES) * LANES
        spare = DOUBLE_LANES  # the kernel's last four lanes may reach past the last cell
        self._synapses = skipping.Synapses(
            np.zeros(code.cells**2 + spare)[:-spare].reshape(code.assemblies, code.cells, -1),
            np.zeros((code.cells, width), np.float32),
        )
        step, cell = np.zeros((2, 2 * code.cells + 1), np.int64)  # a spike and an intrusion each
        v, current, top = np.zeros((3, width), np.float32)
        first, last = np.zeros((2, width), np.int32)
        fired_at, stale = np.full(code.cells, NEVER), np.zeros(code.slots, np.int64)
        stop, crossing = (
            np.zeros(code.assembly + spare),
            np.full(code.assembly + spare, 1.0 * NEVER),
        )
        self._work = skipping.Work(
            step, cell, fired_at, stale, v, current, top, first, last, stop, crossing
        )

    @property
    def weights(self) -> Array:
        return self._synapses.incoming.transpose(1, 0, 2).copy().reshape(self._code.cells, -1)

    @weights.setter
    def weights(self, weights: Array) -> None:
        by_assembly = weights.reshape(self._code.cells, -1, self._code.assembly)
        self._synapses.incoming[:] = by_assembly.transpose(1, 0, 2)
        skipping.bound_all_weights(self._synapses)

    def play(self, plan: Plan, intrusions: bool = False) -> Spikes:
        settings, work = self._settings, self._work
        tables = _tables(
            settings.hippocampus,
            settings.stdp,
            plan.dt_ms,
            tuple(plan.onsets),
            plan.steps,
            len(self._code.keys),
            len(work.v),
        )
        event, parts = 0, [np.empty((4, 0), np.int32)]
        while event < len(plan):
            out = np.empty((4, 2 * plan.drive.size + len(work.step)), np.int32)
            event, filled = skipping.play(
                self._synapses,
                tables,
                work,
                plan.kinds,
                plan.drive,
                plan.backward,
                plan.absent,
                plan.plastic,
                intrusions,
                event,
                out,
            )
            parts.append(out[:, :filled])
        events, steps, cells, intruded = np.hstack(parts)
        spikes = Spikes(events, steps, cells, intruded.astype(bool))
        return spikes.in_order() if intrusions else spikes


@lru_cache(maxsize=4)
def _tables(
    cell: Hippocampus,
    stdp: Stdp,
    dt: float,
    onsets: tuple[int, ...],
    steps: int,
    kinds: int,
    width: int,
) -> skipping.Tables:
    time, tau = np.arange(steps + 1) * dt, cell.tau_membrane_ms

    def flushed(values: Array) -> Array:
        return np.where(values < NEGLIGIBLE, 0.0, values)

    def decay(tau_ms: float) -> Array:
        return flushed(np.exp(-time / tau_ms))

    pulse = cell.pace_peak * unit_current(tau, cell.tau_pace_ms)
    pace = flushed(pulse * psp(time, tau, cell.tau_pace_ms))
    lateral_psp = flushed(psp(time, tau, cell.tau_lateral_ms))
    edges = np.array([*onsets, steps], np.int32)
    # [epoch, place in time]: the most that a slot's pacing pulse gives during the epoch.
    paced = np.array(
        [
            [pace[max(begin - onset, 0) : max(end - onset, 0)].max(initial=0) for onset in onsets]
            for begin, end in pairwise(edges)
        ]
    )
    headroom = np.ones((2, len(paced), width), np.float32)
    both_ways = np.stack([paced, paced[:, ::-1]]).repeat(kinds, axis=2)
    headroom[..., : both_ways.shape[2]] = skipping.SCREEN_THRESHOLD - both_ways
    return skipping.Tables(
        membrane=decay(tau),
        lateral=decay(cell.tau_lateral_ms),
        psp=lateral_psp,
        psp_so_far=np.maximum.accumulate(lateral_psp),
        pace=pace,
        pace_ahead=np.maximum.accumulate(pace[::-1])[::-1].copy(),
        pace_current=pulse * decay(cell.tau_pace_ms),
        potentiation=stdp.a_plus / cell.assembly * decay(stdp.tau_plus_ms) * (time > 0),
        depression=-stdp.a_minus / cell.assembly * decay(stdp.tau_minus_ms) * (time > 0),
        steps_per_tau=tau / dt,
        edges=edges,
        headroom=headroom,
    )
