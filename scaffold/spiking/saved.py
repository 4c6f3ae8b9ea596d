"""Starting from the final weights of a saved run."""

import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from scaffold.errors import InputError
from scaffold.result import Result, load
from scaffold.schedule import Array
from scaffold.seeds import Subject
from scaffold.spiking.code import Code


def fingerprint(source: str, subjects: int) -> str:
    """Changes with the saved weights. Raises unless that many subjects have theirs."""
    try:
        result, condition = _open(source)
        result.details("spiking", condition, "cells", subjects - 1)
    except InputError as error:
        raise InputError(
            f"hippocampus.start_from = {source!r} needs a run that kept the weights of {subjects} "
            f"subjects by cell (record.subjects, record.max_cells). {error}"
        ) from None
    weights = np.asarray(result.tree[f"spiking/{condition}/cells/readout_weight"])
    return hashlib.sha256(weights.tobytes() + result.tree.attrs["settings"].encode()).hexdigest()


def restore(source: str, code: Code, subject: Subject, lateral: Array, readout: Array) -> None:
    """Overwrite the weights of the cells that the saved subject had too. New cells keep theirs."""
    result, condition = _open(source)
    saved = result.weights(condition, subject.number, by="cell")
    slot, item = code.labels()
    names = [f"{s}:{i}#{n}" for s, i in zip(slot, item, strict=True) for n in range(code.assembly)]
    then = saved.indexes["pre"].get_indexer(names)
    now = np.flatnonzero(then >= 0)
    size = int(result.details("spiking", condition, "assemblies", subject.number)["size"][0])
    same_shape = (size, int(saved.pre_slot.max()) + 1) == (code.assembly, code.slots)
    if result.tokens != list(code.tokens) or not same_shape or not len(now):
        raise InputError(
            f"hippocampus.start_from = {source!r} has other tokens, slots, assemblies or context."
        )
    lateral[np.ix_(now, now)] = saved.values[np.ix_(then[now], then[now])]
    cells = result.details("spiking", condition, "cells", subject.number)
    readout[now] = cells["readout_weight"].values[then[now]]


def _open(source: str) -> tuple[Result, str]:
    """`source` is a folder, or FOLDER#CONDITION for a condition other than sleep."""
    folder, _, condition = source.partition("#")
    path = Path(folder, "run.nc")
    result = _load(folder, path.stat().st_mtime_ns if path.exists() else 0)
    return result, condition or "sleep"


@lru_cache(maxsize=1)
def _load(folder: str, modified: int) -> Result:
    return load(folder)
