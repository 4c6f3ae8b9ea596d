"""The hippocampus as a Brian2 network. This is the model; the fast engine only reproduces it.

The cell and the plasticity rule are the `brian2.*` settings. This file adds what replay needs:
who is remembered when, and which threshold crossings are spikes and which are intrusions.

Within a time step Brian2 integrates, then tests thresholds, then delivers input. So input in the
very step of a spike neither causes nor prevents it, and first shows in v one step later.
"""

import math
from typing import Any

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.engines.importing import b2, word_substitute
from scaffold.spiking.plan import BLOCK, Plan, timing
from scaffold.spiking.plasticity import rules, synapses
from scaffold.spiking.plasticity.expressions import with_float_powers
from scaffold.spiking.psp import unit_current
from scaffold.spiking.settings import Brian2

# Settings are variables, not numbers in the code, so that one compiled network serves a sweep.
PARAMETERS = """
tau_membrane : second (shared, constant)
tau_lateral : second (shared, constant)
tau_pace : second (shared, constant)
pace_pulse : 1 (shared, constant)
a_plus : 1 (shared, constant)
a_minus : 1 (shared, constant)
tau_plus : second (shared, constant)
tau_minus : second (shared, constant)
asleep : boolean (shared, constant)
rule_strength : 1 (shared, constant)
"""

# Time is counted in whole steps, so an event is the same early or late in the night.
REPLAY_CLOCK = """
event : integer (shared)       # its row in the plan's tables
step : integer (shared)        # from the start of the event
event_over : integer (shared)  # 1 or 0
"""

TICK = """
event_over = int(step + 1 == int(lengths(event * dt, 0)))
event += event_over
step = (step + 1) * (1 - event_over)
"""

REPLAY_STATE = """
slot : integer (constant)
kind : integer (constant)    # the item, with its context, that the cell stands for
member : integer (constant)  # its place in the assembly
onset : integer              # of its slot, in this event
content : integer            # the kind replayed in its slot; negative if the slot is free
silent : boolean             # its kind has not been met yet
may_never_spike : boolean
remembered : boolean         # its assembly is the one replayed in its slot
may_spike_from : integer     # before this step, a threshold crossing is an intrusion
forced_at : integer
fired_at : integer           # -1 until it spikes
intruded : boolean
above : boolean              # it ended the last step at or above threshold
watched : boolean (constant) # its voltage is recorded
"""

# Brian2's code has no `if`, so a value is multiplied by int(condition) instead. A remembered cell
# may spike from its slot's onset, and is forced to at the step that the plan has drawn. A cell of a
# free slot may spike at any step, and any other cell at none.
BEGIN_EVENT = """
onset = int(onsets(event * dt, slot))
content = int(kinds(event * dt, slot))
remembered = content == kind
silent = absent(event * dt, kind) > 0
may_never_spike = silent or content >= 0 and not remembered
may_spike_from = onset * int(remembered) + int(lengths(event * dt, 0)) * int(may_never_spike)
forced_at = (onset + 1 + int(drive(event * dt, slot * assembly + member))) * int(remembered) - 1
fired_at = -1
intruded = silent
above = False
"""

# In a compiled run: each event gets its own noise, and the last event ends the run.
HOUSEKEEPING = """
unused = reseed(int(seeds(event * dt, 0) + 1) * int(step == 0) - 1)
unused += stop_if(event == planned - 1 and step + 1 == int(lengths(event * dt, 0)))
"""

SPIKE = "fired_at < 0 and ((({threshold}) and step >= may_spike_from) or step == forced_at)"
INTRUSION = "({threshold}) and step < may_spike_from and not intruded"
# An intrusion, or a crossing after the cell's one spike, is not transmitted but still resets it.
SILENT_CROSSING = "({threshold}) and not above and (step < may_spike_from or fired_at >= 0)"


@b2.implementation(
    "cpp", "int stop_if(bool done) { if (done) Network::_globally_stopped = true; return 0; }"
)
@b2.check_units(done=1, result=1)
@b2.declare_types(done="boolean", result="integer")
def stop_if(done: bool) -> int:
    """End a compiled run with its plan, so that plans of any length share one build."""
    return 0


@b2.implementation(
    "cpp",
    "int reseed(int seed) { if (seed >= 0) brian::_random_generators[0].seed(seed); return 0; }",
)
@b2.check_units(seed=1, result=1)
@b2.declare_types(seed="integer", result="integer")
def reseed(seed: int) -> int:
    """Give each event of a compiled run its own noise, however the night is cut into plans."""
    return 0


class Network:
    """The Brian2 objects, built on whichever device is active.

    To look inside, add monitors on `cells` or `synapses` to `network`, call `load`, and run
    `network` for the duration that it returns.
    """

    def __init__(self, code: Code, settings: Settings, dt_ms: float | None = None) -> None:
        """Build the network. The time step is that of sleep, unless another is given."""
        dt_ms = dt_ms or timing(settings, code.slots, asleep=True).dt_ms
        self.code = code
        self.clock = b2.Clock(dt_ms * b2.ms, name="replay_clock")
        self.tables = plan_tables(code, self.clock)
        namespace = {**self.tables, "assembly": code.assembly, "stop_if": stop_if, "reseed": reseed}
        common: dict[str, Any] = {"clock": self.clock, "namespace": namespace}

        self.cells = make_cells(code, settings, **common)
        self.synapses = lateral_synapses(self.cells, settings.brian2, **common)
        self.pacemaker, pacing = make_pacemaker(code, self.cells, **common)
        self.spikes = b2.SpikeMonitor(self.cells, name="spikes")
        self.intrusions = b2.EventMonitor(self.cells, "intrusion", name="intrusions")
        self.network = b2.Network(
            self.cells,
            self.synapses,
            self.pacemaker,
            pacing,
            self.spikes,
            self.intrusions,
            name="hippocampus",
        )
        if settings.record.voltages:
            # Not a StateMonitor, whose cells are fixed when it is compiled.
            self.cells.set_event_schedule("sample", when="thresholds")
            self.samples = b2.EventMonitor(self.cells, "sample", "v", name="samples")
            self.network.add(self.samples)

    def inputs(self, plan: Plan, settings: Settings) -> dict[Any, Any]:
        """Return the value of each Brian2 variable and table that a plan and the settings fix."""
        cell = settings.hippocampus
        parameters = {
            name: value * b2.ms if name in rules.TIMES else value
            for name, value in rules.parameters(cell, settings.stdp).items()
        }
        parameters |= {
            "pace_pulse": cell.pace_peak * unit_current(cell.tau_membrane_ms, cell.tau_pace_ms),
            "asleep": plan.asleep,
            "rule_strength": plan.plasticity,
            **settings.brian2.constants,
        }
        none_absent = np.zeros((len(plan), len(self.code.keys)))
        tables = {
            "kinds": plan.kinds,
            "onsets": plan.onsets,
            "lengths": plan.steps[:, None],
            "drive": plan.drive.reshape(len(plan), -1),
            "absent": plan.absent if plan.absent.size else none_absent,
            "seeds": plan.seeds[:, None],
        }
        padding = ((0, BLOCK - len(plan)), (0, 0))
        return {
            **{getattr(self.cells, name): value for name, value in parameters.items()},
            **{self.tables[name]: np.pad(table, padding) for name, table in tables.items()},
            self.pacemaker.planned: len(plan),
        }

    def load(self, plan: Plan, settings: Settings, weights: Array) -> b2.Quantity:
        """Prepare a new network for a run in Brian2's runtime mode, and return its duration."""
        if not math.isclose(plan.dt_ms, self.clock.dt / b2.ms):
            raise InputError(f"This plan needs Network(code, settings, dt_ms={plan.dt_ms:g}).")
        self.synapses.w = weights[self.code.lateral()]
        for target, value in self.inputs(plan, settings).items():
            if isinstance(target, b2.TimedArray):
                target.values[:] = value
            else:
                target[:] = value
        return int(plan.bounds[-1]) * self.clock.dt


def plan_tables(code: Code, clock: b2.Clock) -> dict[str, b2.TimedArray]:
    """Return empty tables for a plan. Row `event` of one is read as `name(event * dt, column)`."""
    widths = {
        "kinds": code.slots,
        "onsets": code.slots,
        "lengths": 1,
        "drive": code.slots * code.assembly,
        "absent": len(code.keys),
        "seeds": 1,
    }
    return {
        name: b2.TimedArray(np.zeros((BLOCK, width)), dt=clock.dt, name=name)
        for name, width in widths.items()
    }


def make_cells(code: Code, settings: Settings, **common: Any) -> b2.NeuronGroup:
    """Return the cells, with a Brian2 event for each thing that can happen to one."""
    model = settings.brian2
    threshold = synapses.users_code(model.threshold)
    reset = synapses.users_code(model.reset)
    rest = synapses.users_code(model.rest)
    constants = "".join(f"{name} : 1 (shared, constant)\n" for name in model.constants)
    events = {"begin": "step == 0", "intrusion": INTRUSION.format(threshold=threshold)}
    if reset:
        events["silent_crossing"] = SILENT_CROSSING.format(threshold=threshold)
    if settings.record.voltages:
        events["sample"] = "watched"
    cells = b2.NeuronGroup(
        code.cells,
        cell_equations(settings)
        + b2.Equations(PARAMETERS + constants + REPLAY_CLOCK + REPLAY_STATE),
        method=model.method,
        threshold=SPIKE.format(threshold=threshold),
        # Set in the reset, after the synapses have acted, so same-step pairs change nothing.
        reset=f"fired_at = step\n{reset}",
        events=events,
        name="cells",
        **common,
    )
    cells.set_event_schedule("begin", when="start")
    cells.run_on_event("begin", f"{rest}\n{BEGIN_EVENT}", when="before_groups")
    cells.set_event_schedule("intrusion", when="thresholds")
    cells.run_on_event("intrusion", "intruded = True")
    if reset:
        cells.set_event_schedule("silent_crossing", when="thresholds")
        cells.run_on_event("silent_crossing", reset)
        cells.run_regularly(f"above = {threshold}", when="end", name="cells_above")
    cells.run_regularly(TICK, when="after_end", name="cells_tick")
    shape = (code.slots, len(code.keys), code.assembly)
    cells.slot, cells.kind, cells.member = np.unravel_index(np.arange(code.cells), shape)
    return cells


def make_pacemaker(
    code: Code, cells: b2.NeuronGroup, **common: Any
) -> tuple[b2.NeuronGroup, b2.Synapses]:
    """Return one unit a slot, and its synapses. Its pulse carries timing and no content."""
    pacemaker = b2.NeuronGroup(
        code.slots,
        REPLAY_CLOCK + "planned : integer (shared, constant)\nunused : integer (shared)",
        threshold="step == int(onsets(event * dt, i))",
        reset="",
        name="pacemaker",
        **common,
    )
    pacemaker.run_regularly(HOUSEKEEPING, name="housekeeping")
    pacemaker.run_regularly(TICK, when="after_end", name="pacemaker_tick")
    pacing = b2.Synapses(pacemaker, cells, on_pre="I_pace += pace_pulse", name="pacing", **common)
    pacing.connect(j="k for k in range(i * (N_post // N_pre), (i + 1) * (N_post // N_pre))")
    return pacemaker, pacing


def lateral_synapses(cells: b2.NeuronGroup, model: Brian2, **common: Any) -> b2.Synapses:
    """Connect all cells of different slots. Code that would be empty is left out."""
    rule = {key: synapses.gated(model, key, set(cells.equations)) for key in rules.RULES}
    rest = synapses.at_rest(model)
    on_pre = {"pre": synapses.users_code(model.transmission)}
    on_post = {"potentiation": rule["potentiation"], "depression": rule["depression"]}
    if rules.statements(model.post_before_pre):
        on_pre["post_before_pre"] = rule["post_before_pre"]
    if rest:
        on_post["rest"] = rest
    events = {"depression": "intrusion", "rest": "begin"}
    lateral = b2.Synapses(
        cells,
        cells,
        with_float_powers(model.synapse),
        on_pre=on_pre,
        on_post=on_post,
        on_event={name: events.get(name, "spike") for name in on_pre | on_post},
        method=model.method,
        name="lateral",
        **common,
    )
    if "post_before_pre" in on_pre:
        lateral.post_before_pre.order = 0  # a spike is transmitted before it changes the weight
    if rest:
        lateral.rest.when = "before_groups"
    lateral.connect("slot_pre != slot_post")
    return lateral


def cell_equations(settings: Settings) -> b2.Equations:
    """Return the equations of a cell."""
    # Equal time constants get one name, or the exact solution would divide by zero.
    renamed = dict.fromkeys(equal_to_membrane(settings), "tau_membrane")
    return b2.Equations(word_substitute(with_float_powers(settings.brian2.equations), renamed))


def equal_to_membrane(settings: Settings) -> list[str]:
    """Return the names of the time constants that equal the membrane's."""
    cell = settings.hippocampus
    taus = {"tau_lateral": cell.tau_lateral_ms, "tau_pace": cell.tau_pace_ms}
    return [
        name for name, tau in taus.items() if math.isclose(tau, cell.tau_membrane_ms, rel_tol=1e-7)
    ]
