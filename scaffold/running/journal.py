"""Finished jobs, written down as they arrive, so that no work is done twice."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import crc32

import numpy as np

from scaffold.core.schedule import Details
from scaffold.running.job import Outcome

KEY = re.compile(r"[0-9a-f]{24,}-[\w-]+")  # any other archive in the folder is the user's


class Journal:
    """A checksum and a line of JSON for each job, and a NumPy archive for its arrays. No pickles.

    A job's key says all that it depends on, so jobs of different commands can lie side by side.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = folder / "jobs.jsonl"

    def read(self, wanted: Collection[str]) -> dict[str, Outcome]:
        """Return the wanted jobs that are here and undamaged, oldest first."""
        done: dict[str, Outcome] = {}
        for key, measures, dims, checksum in self._lines(wanted):
            with suppress(ValueError, OSError, BadZipFile, EOFError, KeyError):
                done[key] = Outcome(measures, self._details(key, dims) if dims else {}, checksum)
        return done

    def count(self) -> int:
        return sum(1 for _ in self._lines())

    def add(self, outcomes: Mapping[str, Outcome]) -> None:
        lines = []
        for key, outcome in outcomes.items():
            found = [
                (g, name, *v) for g, group in outcome.details.items() for name, v in group.items()
            ]
            if found:
                np.savez(self.folder / f"{key}.npz", *(values for *_, values in found))
            lines.append([key, outcome.measures, [entry[:3] for entry in found], outcome.checksum])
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
        for line in self._file.read_bytes().splitlines() if self._file.exists() else []:
            checksum, _, content = line.partition(b" ")
            # A fit asks for a few jobs at a time, so the others are passed over unparsed.
            key = content[2 : content.find(b'"', 2)].decode(errors="replace")
            if (
                (wanted is None or key in wanted)
                and content
                and checksum == b"%08x" % crc32(content)
            ):
                yield json.loads(content)

    def _append(self, lines: list[Any]) -> None:
        if not lines:
            return
        with self._file.open("ab") as file:
            file.writelines(map(_encoded, lines))
            file.flush()
            os.fsync(file.fileno())

    def _details(self, key: str, dims: list[tuple[str, str, list[str]]]) -> Details:
        details: Details = {}
        with np.load(self.folder / f"{key}.npz") as arrays:
            for index, (group, name, names) in enumerate(dims):
                details.setdefault(group, {})[name] = (tuple(names), arrays[f"arr_{index}"])
        return details


def _encoded(line: Any) -> bytes:
    """Begin with a line break, so that a line that was cut short spoils no other."""
    content = json.dumps(line).encode()
    return b"\n%08x %b" % (crc32(content), content)
