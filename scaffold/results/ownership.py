"""Writing into a folder that may hold the user's own files. We replace only what we wrote."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

LISTING = ".scaffold-files"  # the hashes of what we wrote, by name


def listed(folder: Path) -> dict[str, list[str]]:
    """Return the recorded hashes of each file that we wrote in this folder."""
    try:
        listing = json.loads((folder / LISTING).read_text())
        # A name with a folder in it could point at a file anywhere.
        return {name: list(hashes) for name, hashes in listing.items() if name == Path(name).name}
    except OSError, ValueError, AttributeError, TypeError:  # no listing, or a damaged one
        return {}


def unchanged_files(folder: Path) -> set[str]:
    """Return the names of the files that are still as we wrote them."""
    unchanged = set()
    for name, hashes in listed(folder).items():
        path = folder / name
        if path.is_file() and _sha256(path.read_bytes()) in hashes:
            unchanged.add(name)
    return unchanged


def write(
    folder: Path,
    contents: Mapping[str, bytes],
    old: Iterable[str],
    remove: Iterable[str] = (),
) -> None:
    """Write all the files under temporary names, and only then rename them, in order.

    `old` are our files that are there now. Those in `remove` go, and the rest stay ours.
    """
    folder.mkdir(parents=True, exist_ok=True)
    # Both the old and the new hash are listed, so a file stays ours if writing is interrupted.
    hashes = {name: [_sha256((folder / name).read_bytes())] for name in old}
    for name, content in contents.items():
        hashes.setdefault(name, []).append(_sha256(content))

    files = {LISTING: json.dumps(hashes).encode(), **contents}
    temporary_paths = {name: folder / f".{name}.part" for name in files}
    try:
        for name, content in files.items():
            temporary_paths[name].write_bytes(content)
        temporary_paths[LISTING].replace(folder / LISTING)
        for name in remove:
            (folder / name).unlink()
        for name in contents:
            temporary_paths[name].replace(folder / name)
    finally:
        for path in temporary_paths.values():
            path.unlink(missing_ok=True)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
