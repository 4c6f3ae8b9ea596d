"""An output folder while work is under way: finished jobs are written down as they arrive."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

from scaffold.errors import InputError
from scaffold.fingerprint import digest
from scaffold.job import Outcome
from scaffold.result import JOBS
from scaffold.schedule import Details

RUNS = Path("results/runs")
LINES = "jobs.jsonl"
PRODUCTS = ("run.nc", "summary.csv", "settings.toml", "statistics.csv", "figures")


class Journal:
    """One line of JSON for each job, and a NumPy archive for its arrays. No pickles."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lines = folder / LINES

    def read(self, wanted: set[str]) -> dict[str, Outcome]:
        done: dict[str, Outcome] = {}
        for line in self._lines.read_bytes().splitlines() if self._lines.exists() else []:
            with suppress(ValueError, OSError, BadZipFile, EOFError):  # cut short: do it again
                key, measures, dims = json.loads(line)
                if key in wanted:
                    done[key] = Outcome(measures, self._details(key, dims) if dims else {})
        return done

    def _details(self, key: str, dims: list[tuple[str, str, list[str]]]) -> Details:
        details: Details = {}
        with np.load(self.folder / f"{key}.npz") as arrays:
            for index, (group, name, names) in enumerate(dims):
                details.setdefault(group, {})[name] = (tuple(names), arrays[f"arr_{index}"])
        return details

    def add(self, outcomes: Mapping[str, Outcome]) -> None:
        if not outcomes:
            return
        lines = []
        for key, outcome in outcomes.items():
            found = [
                (g, name, *v) for g, group in outcome.details.items() for name, v in group.items()
            ]
            if found:
                np.savez(self.folder / f"{key}.npz", *(values for *_, values in found))
            lines.append(json.dumps([key, outcome.measures, [entry[:3] for entry in found]]))
        with self._lines.open("a") as file:
            file.write("\n" + "\n".join(lines))  # on a new line, even after one that was cut short
            file.flush()
            os.fsync(file.fileno())


class Owner(NamedTuple):
    """The command that a folder belongs to."""

    identity: dict[str, Any]
    extent: dict[str, list[Any]]  # grid values and cohort
    finished: bool = False


def default_folder(owner: Owner) -> Path:
    """The folder of an unfinished run, or of a sweep that this one extends; otherwise a new one."""
    kind = "-sweep" * bool(owner.identity["--vary"])
    stem = f"{owner.identity['protocol']}{kind}-{digest(owner.identity)[:6]}"
    folders = (RUNS / (stem if n == 1 else f"{stem}-{n}") for n in count(1))
    return next(folder for folder in folders if not _obstacle(folder, owner))


@contextmanager
def claim(folder: Path, owner: Owner, overwrite: bool) -> Iterator[Journal]:
    """The folder's journal. A sweep keeps it; a run removes it once all is done and saved."""
    jobs, obstacle = folder / JOBS, _obstacle(folder, owner)
    if obstacle and not overwrite:
        raise InputError(
            f"{folder} holds {obstacle}. Choose another --out, or discard that with --overwrite."
        )
    try:
        jobs.mkdir(parents=True, exist_ok=True)
        held = FileLock(jobs / "lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"Another command is working in {folder}.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    with held:
        before = _owner_of(folder)
        if overwrite and (obstacle or (before and before.finished)):  # if not, it is resuming
            for old in [*jobs.glob("*.npz"), *jobs.glob(LINES)]:
                old.unlink()
        _sign(jobs, owner)
        yield Journal(jobs)
        _sign(jobs, owner._replace(finished=True))
    if not owner.identity["--vary"]:
        shutil.rmtree(jobs)


def _sign(jobs: Path, owner: Owner) -> None:
    (jobs / "owner.part").write_text(json.dumps(owner))
    (jobs / "owner.part").replace(jobs / "owner.json")


def _owner_of(folder: Path) -> Owner | None:
    path = folder / JOBS / "owner.json"
    return Owner(*json.loads(path.read_text())) if path.exists() else None


def _obstacle(folder: Path, owner: Owner) -> str:
    """What in the folder this command would replace; empty if nothing."""
    saved = any((folder / name).exists() for name in PRODUCTS)
    before, now = _owner_of(folder), Owner(*json.loads(json.dumps(owner)))
    if before is None or not (saved or (folder / JOBS / LINES).exists()):
        return "another run" * saved
    keys = before.identity | now.identity
    if changed := [key for key in keys if before.identity.get(key) != now.identity.get(key)]:
        return f"a run with other settings ({', '.join(changed[:5])})"
    dropped = [key for key, old in before.extent.items() if set(old) - set(now.extent[key])]
    return f"more of {', '.join(dropped)} than this command has" * bool(saved and dropped)
