"""Finding the files that the user gave, and reading the BIDS parts of their names."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from scaffold.core.errors import InputError
from scaffold.core.text import MAX_BYTES
from scaffold.reading.cells import listed

LOG_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".xlsx"}
NOT_RAW = {"derivatives", "sourcedata"}  # where BIDS keeps other versions of the same trials


def find(files: Sequence[str], report: list[str]) -> dict[Path, int]:
    """Return the files in order, each with the number of the argument that named it."""
    found: dict[Path, int] = {}
    seen = set()
    for number, name in enumerate(files):
        for path in _matching_files(Path(name).expanduser().absolute(), report):
            if path.resolve() in seen:
                raise InputError(f"{path} is given twice. Give each --file once.")
            seen.add(path.resolve())
            found[path] = number
    size = sum(path.stat().st_size for path in found)
    if size > MAX_BYTES:
        raise InputError(
            f"--file {files[0]}: there are {size:,} bytes; the limit is {MAX_BYTES:,}."
        )
    return found


def _matching_files(given: Path, report: list[str]) -> list[Path]:
    """Return the file itself, or the logs in a folder or matching a pattern, in natural order."""
    if given.is_file():
        return [given]
    pattern = f"{glob.escape(str(given))}/**" if given.is_dir() else str(given)
    # Unlike Path.glob, this passes over hidden files. Names with ~$ are Excel's lock files.
    names = sorted(set(glob.glob(pattern, recursive=True)), key=_natural_key)  # noqa: PTH207
    paths = [path for path in map(Path, names) if not (path.is_dir() or path.name.startswith("~$"))]
    if not paths:
        raise InputError(f"Cannot read {given}: no such file, and none in or matching it.")
    data = _data_files(paths, asked_for=set(given.parts))
    for path in data:
        if not path.exists():
            raise InputError(f"Cannot read {path}: it is a link to a file that is not there.")
    others = sorted(set(paths) - set(data))
    if others:
        folder = os.path.commonpath([path.parent for path in paths])
        shown = listed((path.relative_to(folder) for path in others), 10)
        report.append(
            f"Passed over {len(others):,} files that do not look like trial logs: "
            f"{shown}. To read one, name it with --file."
        )
    return data


def _data_files(paths: list[Path], asked_for: set[str]) -> list[Path]:
    """Choose the logs among the files of a folder or a pattern.

    Args:
        paths: All the files.
        asked_for: The parts of the path that the user gave. No folder among them is passed over.
    """
    skipped_folders = NOT_RAW - asked_for
    raw = [path for path in paths if skipped_folders.isdisjoint(path.parts)]
    if not raw:
        raw = paths
    bids = _bids_logs(raw)
    if bids:
        return bids
    logs = [
        path
        for path in raw
        if path.suffix.lower() in LOG_SUFFIXES and path.stem.upper() != "README"
    ]
    return logs or raw


def _bids_logs(paths: list[Path]) -> list[Path]:
    """Keep the BIDS events files, and the behaviour files that have no events file."""
    events = {path for path in paths if path.match("sub-*_events.tsv")}
    twins = {path.with_name(path.name.replace("_events.", "_beh.")) for path in events}
    behaviour = {path for path in paths if path.match("sub-*_beh.tsv")} - twins
    return [path for path in paths if path in events or path in behaviour]


def _natural_key(name: str) -> tuple[list[int | str], str]:
    """Give a key that sorts run-2 before run-10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if part.isdecimal() else part for part in parts], name


def name_parts(path: Path) -> dict[str, str]:
    """Return the BIDS parts of a name, such as run-2, and of folders such as sub-100/ses-1."""
    folders = [part for part in path.parts[-4:-1] if part.startswith(("sub-", "ses-"))]
    parts = "_".join([*folders, path.stem]).split("_")
    matches = (re.fullmatch(r"(?P<key>[A-Za-z]+)-(?P<value>[^\W_]+)", part) for part in parts)
    return {match["key"]: match["value"] for match in matches if match}
