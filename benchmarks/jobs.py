"""Whole commands, at the usual size and at ten times it: `python benchmarks/jobs.py [WORD...]`.

Words choose rows. Memory is the peak sum over the command and its workers, sharing counted once.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

SWEEP = "sweep nrt --vary sleep.compression=log:1:640:20 --condition sleep"
ALL = "--learner spiking --learner rnn --learner chunked-rnn --learner ngram"
ONE = "--condition sleep --subjects 1 --no-figures"
COLD = "run nrt"  # with empty caches
JOBS = [
    "--help",
    COLD,
    "run nrt --engine brian2",
    "run nrt --engine fast",
    "run nrt --engine fast --subjects 220",
    "run mirror --engine fast --set task.alphabet=10 --set task.length=10",
    "run mirror --engine fast --set hippocampus.assembly=16",
    "run srtt --learner spiking --learner chunked-rnn --learner rnn --subjects 10",
    f"run srtt {ONE}",
    f"run srtt {ONE} --set sleep.replays=1200000",
    f"run srtt {ONE} --set task.training=200000 --set task.retest=40000",
    f"run srtt {ONE} --set replay.span=24",
    "run srtt-transfer",
    "run srtt-human",
    "run sequence --file 24000.txt",
    "run sequence --file 240000.txt",
    *(f"run {name}{who}" for name in ("saffran", "barascud", "alroumi") for who in ("", f" {ALL}")),
    *(f"{SWEEP} --subjects {count} --workers {n}" for count in (50, 500) for n in (1, 2)),
]


def measure(arguments, folder, environment):
    """Seconds, and peak bytes."""
    command, start, peak = [sys.executable, "-m", "scaffold", *arguments], time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(command, cwd=folder, env=os.environ | environment, **quiet)
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = [p.memory_info() for p in (process, *process.children(recursive=True))]
            shared = [getattr(size, "shared", 0) for size in sizes]
            peak = max(peak, sum(size.rss for size in sizes) - sum(shared) + max(shared))
        time.sleep(0.1)
    if process.returncode:
        raise RuntimeError(f"scaffold {' '.join(arguments)} failed")
    return time.perf_counter() - start, peak


def main(words):
    print("| `scaffold` | Seconds | GB |\n|---|--:|--:|")
    for job in JOBS:
        if all(word in job for word in words):
            with tempfile.TemporaryDirectory() as folder:
                for length in (24_000, 240_000):
                    letters = np.random.default_rng(0).choice(list("ABCDE"), length)
                    Path(folder, f"{length}.txt").write_text("".join(letters))
                caches = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), folder)
                seconds, peak = measure(job.split(), folder, caches if job == COLD else {})
            notes = ", all four learners" * (ALL in job) + ", from a cold start" * (job == COLD)
            name = f"`{job.removesuffix(ALL).strip()}`{notes}"
            print(f"| {name} | {seconds:.1f} | {peak / 1e9:.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
