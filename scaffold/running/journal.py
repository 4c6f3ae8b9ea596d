"""Finished jobs, written down as they arrive, so that no work is done twice."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import crc32

import numpy as np

from scaffold.core.schedule import Details
from scaffold.running.job import Outcome

KEY = re.compile(r"[0-9a-f]{24,}-[\w-]+")  # any other archive in the folder is the user's

type ArrayLabel = tuple[str, str, Sequence[str]]  # an array's group, name and dimensions


class Journal:
    """The finished jobs in a folder.

    Each has a line in `jobs.jsonl`, and a NumPy archive if it has arrays. Nothing is pickled.
    A line is a CRC, and then as JSON the job's key, measures, array labels and checksum.

    A job's key says all that it depends on, so jobs of different commands can lie side by side.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = folder / "jobs.jsonl"

    def read(self, wanted: Collection[str]) -> dict[str, Outcome]:
        """Return the wanted jobs that are here and undamaged, oldest first."""
        done: dict[str, Outcome] = {}
        for key, measures, labels, checksum in self._lines(wanted):
            with suppress(ValueError, OSError, BadZipFile, EOFError, KeyError):
                details = self._load_arrays(key, labels) if labels else {}
                done[key] = Outcome(measures, details, checksum)
        return done

    def count(self) -> int:
        """Return the number of undamaged lines."""
        return sum(1 for _ in self._lines())

    def add(self, outcomes: Mapping[str, Outcome]) -> None:
        """Write down these outcomes, which are given by their jobs' keys."""
        lines = []
        for key, outcome in outcomes.items():
            labels = self._save_arrays(key, outcome.details)
            lines.append([key, outcome.measures, labels, outcome.checksum])
        self._append(lines)

    def forget(self, unwanted: Callable[[str], bool]) -> bool:
        """Remove the jobs whose keys are `unwanted`. Return whether any others are left."""
        left = [line for line in self._lines() if not unwanted(line[0])]
        draft = self._file.with_suffix(".part")
        draft.write_bytes(b"".join(map(_encoded, left)))
        draft.replace(self._file)
        needed = {line[0] for line in left}
        for archive in self.folder.glob("*.npz"):
            if KEY.fullmatch(archive.stem) and archive.stem not in needed:
                archive.unlink()
        if not left:
            self._file.unlink()
        return bool(left)

    def _lines(self, wanted: Collection[str] | None = None) -> Iterator[Any]:
        """Yield the undamaged lines, parsed; by default those of all jobs."""
        if not self._file.exists():
            return
        for line in self._file.read_bytes().splitlines():
            crc, _, content = line.partition(b" ")
            # A fit asks for a few jobs at a time, so the others are passed over unparsed.
            if wanted is not None and _key_of(content) not in wanted:
                continue
            if content and crc == b"%08x" % crc32(content):
                yield json.loads(content)

    def _append(self, lines: list[Any]) -> None:
        if not lines:
            return
        with self._file.open("ab") as file:
            file.writelines(map(_encoded, lines))
            file.flush()
            os.fsync(file.fileno())

    def _save_arrays(self, key: str, details: Details) -> list[ArrayLabel]:
        """Save a job's arrays, if it has any, and return their labels in the archive's order."""
        labels: list[ArrayLabel] = []
        arrays = []
        for group, variables in details.items():
            for name, (dims, values) in variables.items():
                labels.append((group, name, dims))
                arrays.append(values)
        if arrays:
            np.savez(self.folder / f"{key}.npz", *arrays)
        return labels

    def _load_arrays(self, key: str, labels: list[ArrayLabel]) -> Details:
        details: Details = {}
        with np.load(self.folder / f"{key}.npz") as arrays:
            for index, (group, name, dims) in enumerate(labels):
                details.setdefault(group, {})[name] = (tuple(dims), arrays[f"arr_{index}"])
        return details


def _key_of(content: bytes) -> str:
    """Return the key from a line's JSON, which begins `["KEY"`, without parsing the rest."""
    start = len(b'["')
    return content[start : content.find(b'"', start)].decode(errors="replace")


def _encoded(line: Any) -> bytes:
    """Encode a line. Its line break comes first, so that one that was cut short spoils no other."""
    content = json.dumps(line).encode()
    return b"\n%08x %b" % (crc32(content), content)
