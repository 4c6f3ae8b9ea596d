"""Starting from the final weights of a saved run."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.spiking.code import Code, items_of

if TYPE_CHECKING:
    import xarray as xr

    from scaffold.results.result import Result
    from scaffold.spiking.recording.views import Recordings


class SavedSubject:
    """The final weights of one subject of a saved run.

    Args:
        source: FOLDER[#[LEARNER/]CONDITION]. The condition is by default `sleep`.
        code: The layout of the cells that are to start from these weights.
        subject: Its number in the saved run.

    Attributes:
        keys: The kinds that the saved subject had cells for, as in `Code.keys`.
    """

    def __init__(self, source: str, code: Code, subject: int) -> None:
        recordings, condition = _open(source)
        try:
            self.cells = recordings.details(condition, "cells", subject)
        except InputError as error:
            raise InputError(
                f"hippocampus.start_from = {source!r} needs a run that kept the weights of subject "
                f"{subject} by cell (run.first_subject, record.subjects, record.max_cells). "
                f"{error}"
            ) from None
        self.lateral = recordings.weights(condition, subject, by="cell")

        labels = recordings.details(condition, "assemblies", subject)
        _check_layout(source, code, recordings.result.tokens, labels)
        names = labels["item"].values[labels["slot"] == 0]  # every slot has the same kinds
        kinds = [items_of(name, code.tokens) for name in names]
        _check_context(source, code, kinds)
        # A key has a digit for each item, as in `code.combinations`.
        base = len(code.tokens) + 1
        self.keys = np.array([np.polyval(np.add(items, 1), base) for items in kinds])

    def restore(self, code: Code, lateral: Array, readout: Array | None) -> None:
        """Overwrite the weights of the cells that the saved subject had. New cells keep theirs."""
        kind_was_saved = np.isin(code.keys, self.keys)
        cell_was_saved = np.tile(kind_was_saved.repeat(code.assembly), code.slots)
        saved_cells = np.flatnonzero(cell_was_saved)
        lateral[np.ix_(saved_cells, saved_cells)] = self.lateral.values
        if readout is not None and "readout_weight" in self.cells:
            readout[saved_cells] = self.cells["readout_weight"].values[: len(saved_cells)]


def fingerprint(source: str) -> dict[str, str]:
    """Return the hash of the saved run's file, by its path."""
    folder, _, _ = source.partition("#")
    path = Path(folder, "run.nc")
    return {str(path): _hash(path, path.stat().st_mtime_ns)}


def _check_layout(source: str, code: Code, tokens: list[str], labels: xr.Dataset) -> None:
    """Refuse a saved run whose tokens, assembly size or number of slots differ from the code's."""
    assembly = int(labels["size"][0])
    slots = int(labels["slot"].max()) + 1
    if tokens != list(code.tokens) or assembly != code.assembly or slots != code.slots:
        raise InputError(
            f"hippocampus.start_from = {source!r} has other tokens, slots or assemblies."
        )


def _check_context(source: str, code: Code, saved_kinds: list[list[int]]) -> None:
    """Refuse a saved run whose cells were selective for another number of earlier items."""
    longest_kind = max(len(items) for items in saved_kinds)
    if longest_kind != max(code.lengths):
        raise InputError(
            f"hippocampus.start_from = {source!r} has hippocampus.context = {longest_kind - 1}, "
            f"and what it learnt means nothing to cells with a context of {code.context}."
        )


def _open(source: str) -> tuple[Recordings, str]:
    """Return the recordings of the learner that `source` names, and the condition."""
    # Imported here because it needs xarray, which workers otherwise skip.
    from scaffold.spiking.recording.views import Recordings

    folder, _, selection = source.partition("#")
    learner, _, condition = selection.rpartition("/")
    path = Path(folder, "run.nc")
    result = _load(folder, path.stat().st_mtime_ns if path.exists() else 0)
    # A node's path is /LEARNER/CONDITION/GROUP.
    learners = {node.path.split("/")[1] for node in result.tree.subtree if node.name == "cells"}
    if len(learners) > 1 and not learner:
        raise InputError(
            f"{folder} has the weights of {', '.join(sorted(learners))}. Say whose, as in "
            f"hippocampus.start_from = '{folder}#{min(learners)}/sleep'."
        )
    return Recordings(result, learner or None), condition or "sleep"


@lru_cache(maxsize=1)
def _load(folder: str, modified: int) -> Result:
    """Read a saved run. `modified` is here so that the cache misses once the file changes."""
    from scaffold.results.result import Result

    return Result.read(folder)


@lru_cache(maxsize=4)
def _hash(path: Path, modified: int) -> str:
    """Hash a file. `modified` is here so that the cache misses once the file changes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
