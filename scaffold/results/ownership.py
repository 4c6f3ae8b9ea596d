"""Writing into a folder that may hold the user's own files. We replace only what we wrote."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

LISTING = ".scaffold-files"  # the hashes of what we wrote, by name


def listed(folder: Path) -> dict[str, list[str]]:
    with suppress(OSError, ValueError, AttributeError, TypeError):  # no listing, or a damaged one
        found = json.loads((folder / LISTING).read_text())
        return {name: list(hashes) for name, hashes in found.items() if name == Path(name).name}
    return {}


def ours(folder: Path) -> set[str]:
    """The files that are still as we wrote them."""
    there = {name: hashes for name, hashes in listed(folder).items() if (folder / name).is_file()}
    return {name for name in there if _sha256((folder / name).read_bytes()) in there[name]}


def write(
    folder: Path,
    contents: Mapping[str, bytes],
    old: Iterable[str],
    remove: Iterable[str] = (),
) -> None:
    """Give the files their names in order, and only once all are written.

    `old` are our files that are there now. Those in `remove` go, and the rest stay ours.
    """
    folder.mkdir(parents=True, exist_ok=True)
    hashes = {name: [_sha256((folder / name).read_bytes())] for name in old}
    for name, content in contents.items():
        hashes.setdefault(name, []).append(_sha256(content))
    everything = {LISTING: json.dumps(hashes).encode(), **contents}
    parts = {name: folder / f".{name}.part" for name in everything}
    try:
        for name, content in everything.items():
            parts[name].write_bytes(content)
        parts.pop(LISTING).replace(folder / LISTING)
        for name in remove:
            (folder / name).unlink()
        for name, part in parts.items():
            part.replace(folder / name)
    finally:
        for part in parts.values():
            part.unlink(missing_ok=True)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
