"""Whole commands, small and at ten times the size: `python -m benchmarks.jobs [WORD...]`.

Words choose rows. Each has one worker, and times are CPU seconds with the kernels compiled.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence

NRT, SRTT = "run nrt --engine fast", "run srtt --condition sleep --subjects 1"
SOFT = "--set 'brian2.potentiation=w += a_plus * exp(-lag / tau_plus) * (1 - 2 * w)'"
BOTH_ORDERS = "--set 'brian2.post_before_pre=w += a_plus * exp(-lag / tau_plus)'"
JOBS = [
    NRT,
    f"{NRT} --subjects 220",
    f"{NRT} --subjects 220 {SOFT}",
    f"{NRT} --subjects 220 --set sleep.downscaling=0.5 --set wake.plasticity=1",
    f"{NRT} --set record.voltages=72,76,80 --set record.events=50",
    SRTT,
    f"{SRTT} --set sleep.replays=1200000",
    f"{SRTT} {BOTH_ORDERS}",
    f"{SRTT} --set sleep.downscaling=0.5",
    f"{SRTT} --set wake.plasticity=1",
    f"{SRTT} --set record.voltages=2400,2500 --set record.events=50",
]


def measure(job: str) -> tuple[float, int]:
    """CPU seconds, and peak bytes."""
    command = [sys.executable, "-m", "scaffold", *shlex.split(job), "--workers", "1"]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, process.returncode, used = os.wait4(process.pid, 0)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"scaffold {job} failed: {log.read()}")
    return used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(words: Sequence[str] = ()) -> None:
    measure(f"{NRT} --subjects 1 --no-figures")  # compiles
    print("| `scaffold` | CPU seconds | GB |\n|---|--:|--:|")
    for job in JOBS:
        if all(word in job for word in words):
            seconds, peak = measure(job)
            print(f"| `{job}` | {seconds:.1f} | {peak / 1e9:.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
