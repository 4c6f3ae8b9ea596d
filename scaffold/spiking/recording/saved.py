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
    from scaffold.results.result import Result
    from scaffold.spiking.recording.views import Recordings


class SavedSubject:
    """One subject of a saved run. `source` is FOLDER[#[LEARNER/]CONDITION]; by default sleep."""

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
        shape = recordings.result.tokens, int(labels["size"][0]), int(labels["slot"].max()) + 1
        if shape != (list(code.tokens), code.assembly, code.slots):
            raise InputError(
                f"hippocampus.start_from = {source!r} has other tokens, slots or assemblies."
            )
        kinds = [items_of(name, code.tokens) for name in labels["item"].values[labels["slot"] == 0]]
        context, longest = max(map(len, kinds)) - 1, max(code.lengths)
        if context + 1 != longest:
            raise InputError(
                f"hippocampus.start_from = {source!r} has hippocampus.context = {context}, and "
                f"what it learnt means nothing to cells with a context of {code.context}."
            )
        self.keys = np.array([np.polyval(np.add(kind, 1), len(code.tokens) + 1) for kind in kinds])

    def restore(self, code: Code, lateral: Array, readout: Array | None) -> None:
        """Overwrite the weights of the cells that it had. New cells keep theirs."""
        had = np.flatnonzero(
            np.tile(np.isin(code.keys, self.keys).repeat(code.assembly), code.slots)
        )
        lateral[np.ix_(had, had)] = self.lateral.values
        if readout is not None and "readout_weight" in self.cells:
            readout[had] = self.cells["readout_weight"].values[: len(had)]


def fingerprint(source: str) -> dict[str, str]:
    """The saved file and its hash."""
    path = Path(source.partition("#")[0], "run.nc")
    return {str(path): _hash(path, path.stat().st_mtime_ns)}


def _open(source: str) -> tuple[Recordings, str]:
    from scaffold.spiking.recording.views import (
        Recordings,  # needs xarray, which workers otherwise skip
    )

    folder, _, which = source.partition("#")
    learner, _, condition = which.rpartition("/")
    path = Path(folder, "run.nc")
    result = _load(folder, path.stat().st_mtime_ns if path.exists() else 0)
    kept = {node.path.split("/")[1] for node in result.tree.subtree if node.name == "cells"}
    if len(kept) > 1 and not learner:
        raise InputError(
            f"{folder} has the weights of {', '.join(sorted(kept))}. Say whose, as in "
            f"hippocampus.start_from = '{folder}#{min(kept)}/sleep'."
        )
    return Recordings(result, learner or None), condition or "sleep"


@lru_cache(maxsize=1)
def _load(folder: str, modified: int) -> Result:
    from scaffold.results.result import Result

    return Result.read(folder)


@lru_cache(maxsize=4)
def _hash(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
