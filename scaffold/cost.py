"""What a job will take, and whether it can run at all, known before it starts.

Times are rough figures for one core of a recent desktop. They choose the engine and the size of a
batch, and inform `--dry-run`.
"""

import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from scaffold.errors import InputError
from scaffold.schedule import Schedule, Sleep, Wake
from scaffold.settings.model import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.plan import cued_tokens, timing
from scaffold.spiking.readout import decision_window

MAX_CELLS = 20_000
PROCESS_BYTES = 4e8  # Python with the libraries loaded
COMPILE_SECONDS = 20


class Cost(NamedTuple):
    seconds: float
    brian2_seconds: float
    memory: float  # bytes while it runs
    kept: float  # bytes of trials and weights in a full result
    weights: float = 0  # bytes of one weight matrix by assembly


def estimate(learner: str, schedule: Schedule, settings: Settings) -> Cost:
    """Raises InputError for settings that cannot work on this schedule or this computer."""
    trials = sum(len(schedule.targets(phase)) for phase in schedule.awake)
    memory = PROCESS_BYTES + trials * (12 * len(schedule.tokens) + 60)
    _fits(memory, f"{trials:,} trials of {len(schedule.tokens)} tokens", "the number of trials")
    if learner == "spiking":
        return _spiking(schedule, settings, trials, memory)
    per_trial = {"rnn": 3e-6, "chunked-rnn": 3e-6}.get(learner, 1e-6)
    return Cost(2e-3 + trials * per_trial, 0, memory, 12 * trials)


def _spiking(schedule: Schedule, settings: Settings, trials: int, memory: float) -> Cost:
    code, record = Code.of(schedule, settings), settings.record
    cells, nights = code.cells, sum(isinstance(phase, Sleep) for phase in schedule.phases)
    replays = nights * settings.sleep.replays
    snapshots = 1 + nights * record.snapshots * bool(replays)
    what = f"{cells:,} cells ({code.slots} slots × {len(code.keys):,} kinds × {code.assembly})"
    lower = "hippocampus.context, hippocampus.assembly or replay.span"
    weights = 4 * code.assemblies**2
    kept = snapshots * (
        weights + 4 * cells**2 * (cells <= record.max_cells and record.subjects > 0)
    )
    memory += cells**2 * (80 if settings.run.engine == "brian2" else 20) + 2 * kept
    if cells > MAX_CELLS:
        raise InputError(
            f"{what} would need {memory / 1e9:,.1f} GB, and the limit is {MAX_CELLS:,} cells. "
            f"Lower {lower}."
        )
    _fits(memory, f"{what} with {snapshots} snapshots", f"{lower}, or record.snapshots")
    _check_replay(schedule, settings, code)

    steps = trials * timing(settings, code.slots, asleep=False)[1]
    steps += replays and replays * timing(settings, code.slots, asleep=True)[1]
    per_event = 4e-9 * (code.slots * code.assembly) ** 2 + 3e-9 * cells
    seconds = 2e-3 + (replays + trials) * per_event + 3e-8 * cells**2
    # With context, each subject may meet other combinations and need a build of its own.
    brian2 = 0.1 + 9e-9 * steps * cells + COMPILE_SECONDS * bool(code.context)
    return Cost(seconds, brian2, memory, 20 * trials + snapshots * weights, weights)


def _check_replay(schedule: Schedule, settings: Settings, code: Code) -> None:
    replay = settings.replay
    if not code.cells:
        raise InputError(f"hippocampus.context = {code.context} needs a stream longer than that.")
    if max(replay.drive_ms, replay.earliest_ms) >= replay.tail_ms:
        raise InputError(
            f"replay.tail_ms = {replay.tail_ms:g} ends the event before its last slot is driven. "
            "It must be above replay.drive_ms and replay.earliest_ms."
        )
    if max(settings.record.cells, default=0) >= code.cells:
        raise InputError(f"record.cells must be below {code.cells}, the number of cells.")
    cued_tokens(settings, code.tokens, code.slots)
    stored, needed = 0, code.slots + code.context
    for phase in schedule.phases:
        if not isinstance(phase, Sleep):
            decision_window(settings, code.slots, schedule.cue_of(phase) or code.slots - 1)
            stored += len(phase.items) if isinstance(phase, Wake) else 0
        elif schedule.cue is None and settings.sleep.replays and 0 < stored < needed:
            raise InputError(
                f"Sleep has {stored} tokens to replay, and needs {needed}: "
                "replay.span + hippocampus.context + 1."
            )


def _fits(memory: float, what: str, lower: str) -> None:
    if memory > memory_limit():
        raise InputError(
            f"{what} would need {memory / 1e9:,.1f} GB of memory, and there is "
            f"{memory_limit() / 1e9:,.1f} GB. Lower {lower}."
        )


@cache
def memory_limit() -> int:
    """Bytes that this process may use: the computer's, or less under ulimit or in a container."""
    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            limits.append(max(address_space - process.memory_info().vms, 1))
    with suppress(OSError, ValueError):  # no such file, or "max"
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def has_compiler() -> bool:
    """Whether Brian2's standalone mode will find its tools."""
    tools = ("cl", "nmake") if os.name == "nt" else (os.environ.get("CXX", "g++"), "make")
    return all(shutil.which(tool) for tool in tools)
