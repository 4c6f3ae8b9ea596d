"""A hash of settings and of users' own code, so that no outdated job is reused."""

import hashlib
import inspect
import io
import json
import logging
import pickle
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

log = logging.getLogger("scaffold")


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def of_code(thing: Any) -> str:
    """Changes with a task or a learner, and with the functions and data that it refers to."""
    content = io.BytesIO()
    try:
        _ByValue(content).dump(thing)
    except Exception as error:  # anything can be in there
        log.warning(f"Cannot tell if {thing!r} changes, so its results are not reused ({error}).")
        return uuid4().hex
    return hashlib.sha256(content.getvalue()).hexdigest()


class _ByValue(pickle.Pickler):
    """Writes out what the user's code is, where pickle would write its name. Never read back."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True  # no memo, so that equal values give equal bytes
        self.seen: set[Any] = set()

    def persistent_id(self, thing: Any) -> Any:
        if isinstance(thing, set | frozenset):
            return sorted(thing, key=repr)
        if isinstance(thing, CodeType):
            return thing.co_code, thing.co_names, thing.co_consts
        if isinstance(thing, ModuleType):
            file = getattr(thing, "__file__", None)
            return Path(file).read_bytes() if file and _is_users(thing.__name__) else thing.__name__
        if isinstance(thing, property):
            return [thing.fget]
        if not isinstance(thing, FunctionType | type):
            wrapper = callable(thing) or isinstance(thing, classmethod)  # as from Numba, or a cache
            return [thing.__wrapped__] if wrapper and hasattr(thing, "__wrapped__") else None
        if thing in self.seen or not _is_users(thing.__module__):
            return thing.__qualname__
        self.seen.add(thing)
        if isinstance(thing, type):
            return thing.__bases__, {
                name: member
                for name, member in vars(thing).items()
                if inspect.isfunction(member) or not name.startswith(("__", "_abc", "model_"))
            }
        used = {name: thing.__globals__.get(name) for name in _names(thing.__code__)}
        enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
        return thing.__code__, thing.__defaults__, thing.__kwdefaults__, enclosed, used


def _names(code: CodeType) -> list[str]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part))
    return [*code.co_names, *inner]


def _is_users(module: str | None) -> bool:
    """Whether it is a script, a notebook or a module beside them, and not a library."""
    package = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    library = package in {*sys.stdlib_module_names, "scaffold"} or "-packages" in file
    return package == "__main__" or not library
