"""Output folders that appear whole or not at all, and never replace anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from scaffold.core.errors import InputError


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft to fill, which becomes `path` if the block ends without an error."""
    if path.exists():
        raise InputError(f"{path} exists already. Remove it, or choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)  # the scratch folder itself is private to its owner
        draft.mkdir()
        yield draft
        draft.rename(path)
