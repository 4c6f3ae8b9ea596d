"""An output folder while work is under way: finished jobs are written down as they arrive."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

from scaffold.errors import InputError
from scaffold.job import Outcome
from scaffold.schedule import Details

RUNS = Path("results/runs")
PRODUCTS = ("run.nc", "summary.csv", "settings.toml", "statistics.csv", "figures")


class Journal:
    """One line of JSON for each job, and a NumPy archive for its arrays. No pickles."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lines = folder / "jobs.jsonl"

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


def default_folder(protocol: str, identity: str, sweep: bool) -> Path:
    """The folder of an unfinished run or of a sweep with these settings; otherwise a new one."""
    stem = f"{protocol}{'-sweep' * sweep}-{identity[:6]}"
    folders = (RUNS / (stem if n == 1 else f"{stem}-{n}") for n in count(1))
    return next(folder for folder in folders if _is_free(folder, identity))


@contextmanager
def claim(folder: Path, identity: str, overwrite: bool, keep: bool) -> Iterator[Journal]:
    """The folder's journal. Unless `keep`, it is removed once the work is done and saved."""
    if not overwrite and not _is_free(folder, identity):
        raise InputError(
            f"{folder} holds another run, or one with other settings. "
            "Choose another --out, or replace it with --overwrite."
        )
    progress = folder / "progress"
    try:
        progress.mkdir(parents=True, exist_ok=True)
        held = FileLock(progress / "lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"Another command is working in {folder}.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    with held:
        (progress / "identity.part").write_text(identity)
        (progress / "identity.part").replace(progress / "identity")
        yield Journal(progress)
    if not keep:
        shutil.rmtree(progress)


def _is_free(folder: Path, identity: str) -> bool:
    if (marker := folder / "progress" / "identity").exists():
        return marker.read_text() == identity
    return not any((folder / name).exists() for name in PRODUCTS)
