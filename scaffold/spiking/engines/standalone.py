"""The brian2 engine: compiles the network once, in C++ standalone mode, and runs plans on it."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from loky import cpu_count

from scaffold.core.errors import InputError
from scaffold.core.machine import SCRATCH
from scaffold.core.schedule import Array
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.engines.compiler import compile_once
from scaffold.spiking.engines.importing import CPPStandaloneDevice, b2, reset_device
from scaffold.spiking.network import Network, cell_equations, state_variables
from scaffold.spiking.plan import BLOCK, MAX_STEPS, Plan, Spikes

PREFERENCES = {"core.stop_on_keyboard_interrupt": False}
# Of the user's preferences, only those count that say where the tools are.
TOOL_PREFERENCES = ("_dirs", ".compiler", ".msvc_vars_location", ".make_cmd_unix")
KEPT_BUILDS = 8

_brian2_in_use = threading.RLock()  # its device and preferences belong to the process
_builds: dict[tuple[Any, ...], "Build"] = {}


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
            except Exception as error:  # Brian2 has no common class for a faulty model
                cause = error.__cause__ or error
                raise InputError(f"Brian2 rejects the brian2.* settings: {cause}") from error
            self.device.build(self._folder.name, compile=False, run=False)
            compile_once(self.program, self._make)

    def _make(self) -> None:
        if os.name == "nt":
            self.device.compile_source(self._folder.name, "msvc", debug=False, clean=False)
        else:
            make = b2.prefs.devices.cpp_standalone.make_cmd_unix.split()
            self._call(*make, f"-j{cpu_count()}")

    def _call(self, *command: Any) -> None:
        done = subprocess.run(command, cwd=self._folder.name, capture_output=True, text=True)
        if done.returncode:
            raise OSError(f"Brian2's {command[0]} failed ({done.returncode}). {done.stderr[-800:]}")

    @contextmanager
    def run(self, inputs: dict[Any, Any], steps: int) -> Iterator[Callable[[Any, str], Array]]:
        """Run with these variables and tables. Gives a function that reads a group's variable."""
        with tempfile.TemporaryDirectory(prefix=SCRATCH) as folder:
            arguments = []
            for target, value in inputs.items():
                is_table = isinstance(target, b2.TimedArray)
                name = f"{target.name}.values" if is_table else f"{target.group_name}.{target.name}"
                array = np.asarray(value, float if is_table else target.dtype)
                if array.ndim:
                    array.tofile(Path(folder, name))
                arguments.append(f"{name}={Path(folder, name) if array.ndim else array.item()}")
            self._call(self.program, "--results_dir", folder + os.sep, *arguments)

            def read(group: Any, name: str) -> Array:
                variable = group.variables[name]
                file = Path(folder, self.device.get_array_filename(variable))
                return np.fromfile(file, variable.dtype)

            if read(self.model.clock, "timestep")[0] != steps:
                raise OSError("Brian2 stopped before the end of its events.")
            yield read


def build_for(code: Code, settings: Settings, dt_ms: float) -> Build:
    """A build of this shape. Weights, plans and numerical settings are given when it runs."""
    model = settings.brian2
    shape = (code.slots, len(code.keys), code.assembly, dt_ms, *model.constants)
    with _brian2_in_use:
        key = (*shape, str(cell_equations(settings)), model.model_dump_json(exclude={"constants"}))
        if key not in _builds:
            if len(_builds) == KEPT_BUILDS:
                del _builds[next(iter(_builds))]
            _builds[key] = Build(code, settings, dt_ms)
        return _builds[key]


class Brian2Engine:
    """One subject's hippocampus on a shared build."""

    def __init__(self, code: Code, settings: Settings) -> None:
        self._code, self._settings = code, settings
        self._state: dict[tuple[str, str], Any] = {}  # carried from one plan to the next

    @property
    def weights(self) -> Array:
        weights = np.zeros((self._code.cells, self._code.cells))
        weights[self._code.lateral()] = self._state["synapses", "w"]
        return weights

    @weights.setter
    def weights(self, weights: Array) -> None:
        self._state = self._state | {("synapses", "w"): weights[self._code.lateral()]}

    def play(self, plan: Plan, intrusions: bool = False) -> Spikes:
        build, equations = build_for(self._code, self._settings, plan.dt_ms), self._settings.brian2
        model = build.model
        carried = [("cells", name) for name in state_variables(equations.equations)]
        carried += [("synapses", name) for name in state_variables(equations.synapse)]
        with _brian2_in_use:
            inputs = model.inputs(plan, self._settings)
            for (group, name), value in self._state.items():
                inputs[getattr(getattr(model, group), name)] = value
        with build.run(inputs, len(plan) * plan.steps) as read:
            self._state = {(g, name): read(getattr(model, g), name) for g, name in carried}
            monitors = [model.spikes, model.intrusions] if intrusions else [model.spikes]
            time = np.concatenate([read(monitor, "t") for monitor in monitors])
            cells = [read(monitor, "i") for monitor in monitors]
        for (_, name), values in self._state.items():
            if not np.isfinite(values).all():
                raise InputError(f"The brian2.* settings drive {name} to NaN or infinity.")
        event, step = np.divmod(np.rint(time * 1000 / plan.dt_ms).astype(np.int64), plan.steps)
        event, step, cell = np.array([event, step, np.concatenate(cells)], np.int32)
        return Spikes(event, step, cell, np.arange(len(cell)) >= len(cells[0])).in_order()
