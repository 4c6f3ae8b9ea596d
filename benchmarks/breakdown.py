"""Where a command's CPU time goes, with one worker: `python -m benchmarks.breakdown [WORD...]`.

Words choose rows. Each command runs in a new process, and its imports and figures count.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from benchmarks.timing import cpu_seconds

NIGHTS = "--vary sleep.compression=log:1:640:20 --condition sleep --subjects 50"
COMMANDS = [
    f"sweep nrt {NIGHTS}",
    "run srtt --condition sleep --subjects 4",
    "run nrt --engine brian2",
]
FIRST_RUN = "run nrt --engine fast"  # timed with an empty cache of kernels, and then again
PARTS = {
    "Engine": ["scaffold.spiking.engines.fast:FastEngine.play"],
    "Planning": ["scaffold.spiking.replay.night:make_plan", "scaffold.spiking.session:make_plan"],
    "Readout": ["scaffold.spiking.readout.base:Tempotrons.respond"],
    "Initial weights": ["scaffold.spiking.brain:Brain.__init__"],
    "Figures": ["scaffold.plots:save_figures"],
}


def instrumented(report: str, arguments: Sequence[str]) -> None:
    """Run `scaffold ...` in this process, and write the seconds in each part to `report`."""
    seconds = Counter[str]()

    def timed(part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*given: Any, **named: Any) -> Any:
            start, result = cpu_seconds(), function(*given, **named)
            seconds[part] += cpu_seconds() - start
            return result

        return call

    def with_loop_time(command: Sequence[Any], **options: Any) -> Any:
        done = run(command, **options)
        if "--results_dir" in command:  # a Brian2 program, which times its own loop
            seconds["Engine"] += float(Path(command[2], "last_run_info.txt").read_text().split()[0])
        return done

    from scaffold.cli import main as command

    for part, paths in PARTS.items():
        for path in paths:
            owner, name = path.rsplit("." if "." in path.partition(":")[2] else ":", 1)
            setattr(resolve_name(owner), name, timed(part, resolve_name(path)))
    run, subprocess.run = subprocess.run, with_loop_time
    sys.argv = ["scaffold", *arguments, "--workers", "1"]
    with suppress(SystemExit):
        command()
    Path(report).write_text(json.dumps(seconds | Counter(All=cpu_seconds())))


def measure(command: str, **environment: str) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        report, out = Path(folder, "seconds.json"), Path(folder, "out")
        code = "import sys, benchmarks.breakdown as b; b.instrumented(sys.argv[1], sys.argv[2:])"
        done = subprocess.run(
            [sys.executable, "-c", code, report, *command.split(), "--out", out],
            cwd=Path(__file__).parents[1],
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        if not (out / "run.nc").exists():
            raise RuntimeError(f"scaffold {command} failed: {done.stderr}")
        return Counter(json.loads(report.read_text()))


def main(words: Sequence[str] = ()) -> None:
    print(f"| `scaffold` | CPU seconds | {' | '.join(PARTS)} |\n|---|--:|{'--:|' * len(PARTS)}")
    for command in COMMANDS:
        if all(word in command for word in words):
            measure(f"{command.partition(' --subjects')[0]} --subjects 1 --no-figures")  # compiles
            seconds = measure(command)
            shares = " | ".join(f"{seconds[part] / seconds['All']:.0%}" for part in PARTS)
            print(f"| `{command}` | {seconds['All']:.1f} | {shares} |", flush=True)
    if all(word in FIRST_RUN for word in words):
        with tempfile.TemporaryDirectory() as cache:
            first, later = (measure(FIRST_RUN, NUMBA_CACHE_DIR=cache)["All"] for _ in range(2))
        print(f"\n`{FIRST_RUN}`: {first:.1f} s at first, then {later:.1f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
