"""The brian2 engine: compiles the network once, in C++ standalone mode, and runs plans on it."""

import hashlib
import platform
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import brian2 as b2
import numpy as np
from brian2.codegen.cpp_prefs import get_compiler_and_args
from brian2.devices.cpp_standalone.device import CPPStandaloneDevice
from brian2.devices.device import reset_device
from filelock import FileLock
from loky import cpu_count
from platformdirs import user_cache_path

from scaffold.errors import InputError
from scaffold.schedule import Array
from scaffold.settings.model import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.network import Network, cell_equations, state_variables
from scaffold.spiking.plan import BLOCK, MAX_STEPS, Plan, Spikes

PREFERENCES = {
    "core.default_float_dtype": np.float64,
    "devices.cpp_standalone.openmp_threads": 0,
    "devices.cpp_standalone.extra_make_args_unix": [f"-j{cpu_count()}"],
}
KEPT_BUILDS = 8

_brian2_in_use = threading.RLock()  # its device and the working directory belong to the process
_builds: dict[tuple[Any, ...], "Build"] = {}


@contextmanager
def own_device(device: CPPStandaloneDevice) -> Iterator[None]:
    """Use a device of our own, and leave the user's device and preferences as they were."""
    with _brian2_in_use:
        theirs = {name: b2.prefs[name] for name in PREFERENCES}
        b2.prefs.update(PREFERENCES)
        b2.set_device(device, build_on_run=False)
        try:
            yield
        finally:
            reset_device()
            b2.prefs.update(theirs)


class Build:
    """A network and its executable."""

    def __init__(self, code: Code, settings: Settings, model: type[Network] = Network) -> None:
        self.device = CPPStandaloneDevice()
        self._folder = tempfile.TemporaryDirectory(prefix="scaffold-brian2-")
        self.folder = Path(self._folder.name)
        with own_device(self.device):
            try:
                self.model = model(code, settings)
                self.model.network.run(BLOCK * MAX_STEPS * self.model.clock.dt, namespace={})
            except Exception as error:  # Brian2 has no common class for a faulty model
                cause = error.__cause__ or error
                raise InputError(f"Brian2 rejects the brian2.* settings: {cause}") from error
            self.device.build(str(self.folder), compile=False, run=False)
            self._compile()

    def _compile(self) -> None:
        """Compile, unless this computer has compiled the same sources before."""
        digest = hashlib.sha256(platform.node().encode())  # Brian2 compiles for the local CPU
        for source in sorted([*self.folder.rglob("*.cpp"), *self.folder.rglob("*.h")]):
            digest.update(source.read_bytes())
        compiler, flags = get_compiler_and_args()
        digest.update(repr(flags).encode())
        program = self.folder / ("main.exe" if platform.system() == "Windows" else "main")
        cached = user_cache_path("temporal-scaffold", ensure_exists=True) / digest.hexdigest()[:32]
        with FileLock(cached.with_suffix(".lock")):
            if cached.exists():
                shutil.copy(cached, program)
            else:
                self.device.compile_source(str(self.folder), compiler, debug=False, clean=False)
                Path(shutil.copy(program, cached.with_suffix(".part"))).replace(cached)

    def run(self, inputs: dict[Any, Any]) -> None:
        # Inputs would pile up, and writing over a file is far slower than writing a new one.
        for used in [*self.folder.glob("static_arrays/init_*"), *self.folder.glob("results/*")]:
            used.unlink()
        self.device.run(with_output=False, run_args=inputs)


def build_for(code: Code, settings: Settings) -> Build:
    """A build of this shape. Weights, plans and numerical settings are given when it runs."""
    model = settings.brian2
    shape = (code.slots, len(code.keys), code.assembly, settings.dt_ms, *model.constants)
    key = (*shape, str(cell_equations(settings)), model.model_dump_json(exclude={"constants"}))
    with _brian2_in_use:
        if key not in _builds:
            if len(_builds) == KEPT_BUILDS:
                del _builds[next(iter(_builds))]
            _builds[key] = Build(code, settings)
        return _builds[key]


class Brian2Engine:
    """One subject's hippocampus on a shared build."""

    def __init__(self, code: Code, settings: Settings) -> None:
        self._code, self._settings = code, settings
        self.build = build_for(code, settings)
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
        model, equations = self.build.model, self._settings.brian2
        carried = [("cells", name) for name in state_variables(equations.equations)]
        carried += [("synapses", name) for name in state_variables(equations.synapse)]
        with own_device(self.build.device):
            views = {(group, name): getattr(getattr(model, group), name) for group, name in carried}
            state = {views[variable]: value for variable, value in self._state.items()}
            self.build.run(model.inputs(plan, self._settings) | state)
            self._state = {variable: view[:].copy() for variable, view in views.items()}
            monitors = [model.spikes, model.intrusions] if intrusions else [model.spikes]
            time = np.concatenate([monitor.t_[:] for monitor in monitors])
            cell = np.concatenate([monitor.i[:] for monitor in monitors])
            intruded = np.arange(len(cell)) >= len(model.spikes.i)
        for (_, name), values in self._state.items():
            if not np.isfinite(values).all():
                raise InputError(f"The brian2.* settings drive {name} to NaN or infinity.")
        event, step = np.divmod(np.rint(time / model.clock.dt_).astype(np.int64), plan.steps)
        event, step, cell = np.array([event, step, cell], np.int32)
        return Spikes(event, step, cell, intruded).in_order()
