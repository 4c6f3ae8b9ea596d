"""The brian2 engine: compiles the network once, in C++ standalone mode, and runs plans on it."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any, Self

import numpy as np
from loky import cpu_count

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.engines.compiler import compile_once, make_command
from scaffold.spiking.engines.importing import CPPStandaloneDevice, b2, reset_device
from scaffold.spiking.network import Network, equal_to_membrane
from scaffold.spiking.plan import BLOCK, MAX_STEPS, Plan, Spikes
from scaffold.spiking.plasticity import rules
from scaffold.spiking.plasticity.synapses import state_variables

PREFERENCES = {"core.stop_on_keyboard_interrupt": False}
# Of the user's preferences, only those count that say where the tools are.
TOOL_PREFERENCES = ("_dirs", ".compiler", ".msvc_vars_location", ".make_cmd_unix")
KEPT_BUILDS = 8
SCRATCH = "scaffold-scratch-"  # how the names of our temporary folders begin

type Read = Callable[[Any, str], Array]  # gives a group's variable, by name, as a run left it

_brian2_in_use = threading.RLock()  # its device and preferences belong to the process
_builds: dict[tuple[Any, ...], Build] = {}


@contextmanager
def own_device(device: Any) -> Iterator[None]:
    """Use our own device and Brian2's default preferences, and leave the user's as they were."""
    with _brian2_in_use:
        theirs = dict(b2.prefs)
        defaults = {
            f"{group}.{name}": preference.default
            for group, (preferences, _) in b2.prefs.pref_register.items()
            for name, preference in preferences.items()
            if not f".{name}".endswith(TOOL_PREFERENCES) and group != "logging"
        }
        b2.prefs.prefs.update(defaults | PREFERENCES)
        b2.set_device(device, build_on_run=False)
        try:
            yield
        finally:
            reset_device()
            b2.prefs.prefs.update(theirs)


def _rejection(cause: BaseException) -> InputError:
    """Return the error for a model that Brian2 cannot build."""
    message = f"Brian2 rejects the brian2.* settings: {cause}"
    if isinstance(cause, b2.stateupdaters.base.UnsupportedEquationsException):
        message += " Set brian2.method to another, such as euler or rk4."
    return InputError(message)


def _argument(target: Any, value: Any, folder: str) -> str:
    """Return the argument that sets a variable or table of a program. Arrays go through a file."""
    if isinstance(target, b2.TimedArray):
        name = f"{target.name}.values"
        array = np.asarray(value, float)
    else:
        name = f"{target.group_name}.{target.name}"
        array = np.asarray(value, target.dtype)
    if not array.ndim:
        return f"{name}={array.item()}"
    array.tofile(Path(folder, name))
    return f"{name}={Path(folder, name)}"


class Build:
    """A network and its executable.

    It is run from here, because Brian2's own way changes the directory under every other thread.
    """

    def __init__(
        self, code: Code, settings: Settings, dt_ms: float, model: type[Network] = Network
    ) -> None:
        self.device = CPPStandaloneDevice()
        self._folder = tempfile.TemporaryDirectory(prefix=SCRATCH)
        self.program = Path(self._folder.name, "main.exe" if os.name == "nt" else "main")
        with own_device(self.device):
            try:
                self.model = model(code, settings, dt_ms)
                self.model.network.run(BLOCK * MAX_STEPS * self.model.clock.dt, namespace={})
            except InputError:
                raise
            except Exception as error:  # Brian2 has no common class for a faulty model
                raise _rejection(error.__cause__ or error) from error
            self.device.build(self._folder.name, compile=False, run=False)
            compile_once(self.program, self._make)
            # What one plan hands on to the next, as (group, variable).
            self.carried = [("cells", name) for name in state_variables(settings.brian2.equations)]
            self.carried += [
                ("synapses", name) for name in state_variables(settings.brian2.synapse)
            ]
            if "lastupdate" in self.model.synapses.variables:
                self.carried.append(("synapses", "lastupdate"))

    def _make(self) -> None:
        if os.name == "nt":
            self.device.compile_source(self._folder.name, "msvc", debug=False, clean=False)
        else:
            make = b2.prefs.devices.cpp_standalone.make_cmd_unix.split()
            self._call(*make_command(make, self.program.parent), f"-j{cpu_count()}")

    def _call(self, *command: Any) -> None:
        done = subprocess.run(command, cwd=self._folder.name, capture_output=True, errors="replace")
        if done.returncode:
            raise OSError(f"Brian2's {command[0]} failed ({done.returncode}). {done.stderr[-800:]}")

    @contextmanager
    def run(self, inputs: dict[Any, Any], steps: int) -> Iterator[Read]:
        """Run for `steps` with these variables and tables, and yield a way to read the outcome."""
        with tempfile.TemporaryDirectory(prefix=SCRATCH) as folder:
            arguments = [_argument(target, value, folder) for target, value in inputs.items()]
            self._call(self.program, "--results_dir", folder + os.sep, *arguments)

            def read(group: Any, name: str) -> Array:
                variable = group.variables[name]
                file = Path(folder, self.device.get_array_filename(variable))
                return np.fromfile(file, variable.dtype)

            if read(self.model.clock, "timestep")[0] != steps:
                raise OSError("Brian2 stopped before the end of its events.")
            yield read


def build_for(code: Code, settings: Settings, dt_ms: float) -> Build:
    """Return a build of this shape. Weights, plans and numbers are given when it runs."""
    model = settings.brian2
    shape = (code.slots, len(code.keys), code.assembly, dt_ms, bool(settings.record.voltages))
    with _brian2_in_use:
        texts = model.model_dump_json(exclude={"constants"})
        key = (*shape, *model.constants, *equal_to_membrane(settings), texts)
        if key not in _builds:
            if len(_builds) == KEPT_BUILDS:
                del _builds[next(iter(_builds))]
            _builds[key] = Build(code, settings, dt_ms)
        return _builds[key]


class Brian2Engine:
    """One subject's hippocampus on a shared build."""

    def __init__(self, code: Code, settings: Settings) -> None:
        self._code = code
        self._settings = settings
        self._state: dict[tuple[str, str], Any] = {}  # carried from one plan to the next

    @property
    def weights(self) -> Array:
        weights = np.zeros((self._code.cells, self._code.cells))
        weights[self._code.lateral()] = self._state["synapses", "w"]
        return weights

    @weights.setter
    def weights(self, weights: Array) -> None:
        self._state = self._state | {("synapses", "w"): weights[self._code.lateral()]}

    @property
    def assembly_weights(self) -> Array:
        cells = (self._code.assemblies, self._code.assembly)
        return self.weights.reshape(*cells, *cells).mean(axis=(1, 3))

    def scale(self, factor: float) -> None:
        self._state = self._state | {("synapses", "w"): self._state["synapses", "w"] * factor}

    def fork(self) -> Self:
        return copy(self)  # the state is replaced, and never changed

    def play(self, plan: Plan, intrusions: bool = False) -> Spikes:
        with self._run(plan) as (model, read):
            if plan.asleep and not intrusions:
                none = np.empty(0, np.int32)
                return Spikes(none, none, none, none.astype(bool))
            monitors = [model.spikes, model.intrusions] if intrusions else [model.spikes]
            seconds = np.concatenate([read(monitor, "t") for monitor in monitors])
            cells = [read(monitor, "i") for monitor in monitors]
        step_of_run = np.rint(seconds * 1000 / plan.dt_ms).astype(np.int64)
        event = np.searchsorted(plan.bounds, step_of_run, "right") - 1
        spikes = Spikes(
            event=event.astype(np.int32),
            step=(step_of_run - plan.bounds[event]).astype(np.int32),
            cell=np.concatenate(cells).astype(np.int32),
            intrusion=np.arange(len(event)) >= len(cells[0]),
        )
        return spikes.in_order() if intrusions else spikes

    def voltages(self, plan: Plan, cells: Sequence[int]) -> Array:
        watched, order = np.unique(cells, return_inverse=True)
        with self._run(plan, watched) as (model, read):
            return read(model.samples, "v").reshape(-1, len(watched))[:, order]

    @contextmanager
    def _run(self, plan: Plan, watched: Array | None = None) -> Iterator[tuple[Network, Read]]:
        """Run a plan from the present state, and take over the state that it leaves."""
        build = build_for(self._code, self._settings, plan.dt_ms)
        model = build.model
        steps = int(plan.bounds[-1])
        with _brian2_in_use:
            inputs = model.inputs(plan, self._settings)
            for (group, name), value in self._state.items():
                inputs[getattr(getattr(model, group), name)] = value
            if watched is not None:
                inputs[model.cells.watched] = np.isin(np.arange(self._code.cells), watched)
        with build.run(inputs, steps) as read:
            state = {}
            for group, name in build.carried:
                values = read(getattr(model, group), name)
                if not (abs(values) < rules.LARGEST).all():
                    raise rules.ran_away(name)
                if name == "lastupdate":  # the next run starts its clock at 0
                    values -= steps * plan.dt_ms / 1000
                state[group, name] = values
            self._state = state
            yield model, read
