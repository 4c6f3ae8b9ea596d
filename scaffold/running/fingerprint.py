"""Knowing when code or a file has changed, so that no outdated job is reused."""

import dis
import hashlib
import inspect
import io
import json
import logging
import os
import pickle
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from importlib.util import find_spec, source_from_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

from scaffold.core.machine import SCRATCH
from scaffold.core.sources import PACKAGE, hash_files, package_hash, source_files

log = logging.getLogger("scaffold")

Stamps = dict[str, list[int]]  # by file: its size and when it was last written
NOT_USERS = (sysconfig.get_path("stdlib"), f"{PACKAGE}{os.sep}", "/proc/", "/sys/", "/dev/")

_opened: dict[str, Stamps] = {}  # by code. Kept for good, since that code may cache what it reads
_watched: ContextVar[Stamps | None] = ContextVar("watched", default=None)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


class UsersCode:
    """A task and a learner, with the package and all else that they refer to."""

    def __init__(self, *classes: type) -> None:
        self.package = package_hash()
        self.is_users = any(not kind.__module__.startswith("scaffold.") for kind in classes)
        # A lab's own package may be installed anew under the same version.
        homes = {kind.__module__.partition(".")[0] for kind in classes} - {"scaffold", "__main__"}
        try:
            files = source_files(
                [k.__module__ for k in classes], lambda m: m.split(".")[0] in homes
            )
            self.hash = digest(self.package, _ByValue().hash(classes), hash_files(files))
        except Exception as error:  # anything can be in there
            log.warning(f"Cannot tell if {classes} change, so results are not reused ({error}).")
            self.hash = uuid4().hex

    @contextmanager
    def watching(self) -> Iterator[Stamps]:
        """Gives the files that this code has read so far."""
        opened = _opened.setdefault(self.hash, {})
        if self.is_users:
            _install_hook()
        token = _watched.set(opened if self.is_users else None)
        try:
            yield opened
        finally:
            _watched.reset(token)


def stamp(file: str) -> list[int]:
    with suppress(OSError):
        status = Path(file).stat()
        return [status.st_size, status.st_mtime_ns]
    return []


@cache
def _install_hook() -> None:
    def note(event: str, arguments: Any) -> None:
        if event != "open" or (opened := _watched.get()) is None:
            return
        file, _, flags = arguments
        if not isinstance(file, int) and not flags & (os.O_WRONLY | os.O_RDWR):
            path = str(Path(os.fsdecode(file)).absolute())
            with suppress(ValueError):  # unless it is compiled Python
                path = source_from_cache(path)
            ours = SCRATCH in path or "__pycache__" in path
            if _is_users_file(path) and not ours and Path(path).is_file():
                opened[path] = stamp(path)

    sys.addaudithook(note)


class _ByValue(pickle.Pickler):
    """Writes out what the user's code is, where pickle would write its name. Never read back.

    The modules that it imports count by their source files too. A script or a notebook does not:
    it also holds the list of values to sweep, and adding one must not discard the rest.
    """

    def __init__(self) -> None:
        super().__init__(content := io.BytesIO())
        self.content, self.fast = content, True  # no memo, so that equal values give equal bytes
        self.seen: set[Any] = set()
        self.modules: set[str] = set()

    def hash(self, thing: Any) -> str:
        self.dump(thing)
        files = source_files(self.modules - {"__main__"}, _is_users)
        return hashlib.sha256(self.content.getvalue() + hash_files(files).encode()).hexdigest()

    def persistent_id(self, thing: Any) -> Any:
        if isinstance(thing, set | frozenset):
            return sorted(thing, key=repr)
        if isinstance(thing, CodeType):
            steps = dis.get_instructions(thing)
            self.modules |= {step.argval for step in steps if step.opname == "IMPORT_NAME"}
            return thing.co_code, thing.co_names, thing.co_consts
        if isinstance(thing, ModuleType):
            self.modules.add(thing.__name__)
            return thing.__name__, _version(thing.__name__)
        if isinstance(thing, property):
            return [thing.fget]
        if isinstance(thing, partial):
            return thing.func, thing.args, thing.keywords
        if not isinstance(thing, FunctionType | type):
            # A library's wrapper, as from Numba or a cache. A user's own may have state.
            wrapper = callable(thing) or isinstance(thing, classmethod)
            wrapper = wrapper and not _is_users(type(thing).__module__)
            return [thing.__wrapped__] if wrapper and hasattr(thing, "__wrapped__") else None
        if thing in self.seen or not _is_users(thing.__module__):
            return thing.__qualname__, _version(thing.__module__)
        self.seen.add(thing)
        self.modules.add(thing.__module__)
        return _members(thing) if isinstance(thing, type) else _parts(thing)


def _members(kind: type) -> Any:
    private = getattr(kind, "__private_attributes__", {})  # where pydantic moves `_name = ...`
    return (
        kind.__bases__,
        {name: (each.default, each.default_factory) for name, each in private.items()},
        {
            name: member
            for name, member in vars(kind).items()
            if inspect.isfunction(member) or not name.startswith(("__", "_abc", "model_config"))
        },
    )


def _parts(function: FunctionType) -> Any:
    names = _names(function.__code__)
    used = {name: function.__globals__.get(name) for name in names}
    # A notebook may still hold an older version of a module than its file does.
    helpers = [m for m in used.values() if isinstance(m, ModuleType) and _is_users(m.__name__)]
    reached = [vars(helper).get(name) for helper in helpers for name in names]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    return (
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        enclosed,
        used,
        reached,
    )


def _names(code: CodeType) -> list[str]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part))
    return [*code.co_names, *inner]


def _version(module: str | None) -> str:
    return str(getattr(sys.modules.get((module or "").partition(".")[0]), "__version__", ""))


def _is_users(module: str | None) -> bool:
    """Whether it is a script, a notebook or a module beside them, and not a library."""
    package = (module or "__main__").partition(".")[0]
    if package in sys.stdlib_module_names or package == "scaffold":
        return False
    with suppress(ValueError):  # a script has no spec
        if package != "__main__" and (spec := find_spec(package)):
            return _is_users_file(
                spec.origin or next(iter(spec.submodule_search_locations or [""]))
            )
    return True


def _is_users_file(path: str) -> bool:
    return not path.startswith(NOT_USERS) and not re.search(r"\b(site|dist)-packages\b", path)
