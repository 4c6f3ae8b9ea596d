"""A hash of the code that does a job, so that a job is not reused after that code is edited.

No such hash can be complete: code may read a file, for one. `runner.py` checks for the rest.
"""

import dis
import hashlib
import pickle
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from scaffold import __version__
from scaffold.core.hashes import digest, hash_files, package_hash, source_files

LIBRARIES = ("brian2", "numba", "numpy", "scipy", "xarray")


class CodeVersion(NamedTuple):
    """Which code does a job."""

    package: str  # the hash of this package's source
    hash: str  # of that, the libraries' versions, and the user's task and learner
    is_users: bool  # whether the task or the learner is the user's own


def versions() -> dict[str, str]:
    """Return the versions of this package and of the libraries that its numbers depend on."""
    return {"scaffold": __version__} | {name: version(name) for name in LIBRARIES}


def is_built_in(kind: type) -> bool:
    """Tell whether a task or a learner comes with this package."""
    return kind.__module__.startswith("scaffold.")


def code_version(task: type, learner: type) -> CodeVersion:
    """Hash a task and a learner, with the user's modules that they come from or import."""
    own = [kind for kind in (task, learner) if not is_built_in(kind)]
    reader = _CodeReader(homes={_top_level(kind.__module__) for kind in own})
    bytecode = reader.describe([task, learner])
    # A script's file also lists the values to sweep, and adding one must not discard the rest.
    files = source_files(reader.modules - {"__main__"}, reader.is_users)
    whole = digest(package_hash(), versions(), bytecode, hash_files(files))
    return CodeVersion(package_hash(), whole, is_users=bool(own))


class _CodeReader:
    """Describes the user's classes and functions by their bytecode and the values that they name.

    A notebook has no source file, and may hold an older version of a module than the file does.
    """

    def __init__(self, homes: set[str]) -> None:
        self.homes = homes  # the user's own, even if installed like a library
        self.modules: set[str] = set()  # all that the described code refers to
        self._seen: dict[int, tuple[int, Any]] = {}  # by id; kept alive, so that no id recurs

    def describe(self, thing: Any) -> Any:
        """Return nested lists of text that change when the thing does."""
        if isinstance(thing, str | bytes | int | float | None):
            return repr(thing)
        if isinstance(thing, set | frozenset):
            return sorted(str(self.describe(each)) for each in thing)
        if isinstance(thing, tuple):
            return [self.describe(each) for each in thing]
        if id(thing) in self._seen:
            return f"as number {self._seen[id(thing)][0]}"
        self._seen[id(thing)] = len(self._seen), thing
        return [self.describe(part) for part in self._parts(thing)]

    def is_users(self, module: str | None) -> bool:
        """Tell whether a module is a script, a notebook or a file beside them, and no library."""
        package = _top_level(module or "__main__")
        if package in self.homes or package == "__main__":
            return True
        if package in sys.stdlib_module_names or package == "scaffold":
            return False
        with suppress(ValueError):  # a module that was made in memory has no spec
            if spec := find_spec(package):
                place = spec.origin or str(spec.submodule_search_locations)
                installed = re.search(r"\b(site|dist)-packages\b", place)
                return not installed and not place.startswith(sysconfig.get_path("stdlib"))
        return True

    def _parts(self, thing: Any) -> list[Any]:
        match thing:
            case list():
                return thing
            case dict():
                return list(thing.items())
            case ModuleType():
                self.modules.add(thing.__name__)
                return [thing.__name__]
            case type() | FunctionType() if self.is_users(thing.__module__):
                self.modules.add(thing.__module__)
                return _members(thing) if isinstance(thing, type) else self._body(thing)
            case type():
                return [thing.__module__, thing.__qualname__]
            case CodeType():
                return [thing.co_code, thing.co_names, thing.co_consts]
            case MethodType():
                return [thing.__func__, thing.__self__]
            case partial():
                return [thing.func, thing.args, thing.keywords]
            case property():
                return [thing.fget]
            case _ if hasattr(thing, "__dict__") and self.is_users(type(thing).__module__):
                return [type(thing), vars(thing)]
            case _ if hasattr(type(thing), "__get__") and hasattr(thing, "__wrapped__"):
                return [thing.__wrapped__]  # by a cache, Numba, staticmethod and the like
        with suppress(Exception):  # an open file or a lock is no data
            return [hashlib.sha256(pickle.dumps(thing)).hexdigest()]
        return []

    def _body(self, function: FunctionType) -> list[Any]:
        """List a function's code and all that it reads from outside."""
        steps = list(_instructions(function.__code__))
        self.modules |= {step.argval for step in steps if step.opname == "IMPORT_NAME"}
        names = [step.argval for step in steps if step.opcode in dis.hasname]
        global_names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
        used = _values(function.__globals__, global_names)
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                used.append(cell.cell_contents)
        for module in [each for each in used if isinstance(each, ModuleType)]:
            if self.is_users(module.__name__):
                used += _values(vars(module), names)
        return [function.__code__, function.__defaults__, function.__kwdefaults__, used]


def _members(kind: type) -> list[Any]:
    """List a class's bases, methods and attributes, without Python's and pydantic's own."""
    members: list[Any] = [kind.__qualname__, kind.__bases__]
    for name, member in vars(kind).items():
        is_method = isinstance(member, FunctionType) and not name.startswith("__annotate")
        if is_method or not name.startswith("__"):
            members.append((name, member))
    # Pydantic moves an attribute such as `_size = 3` here.
    for name, private in getattr(kind, "__private_attributes__", {}).items():
        members.append((name, private.default, private.default_factory))
    return members


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of a function and of the functions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _values(namespace: Mapping[str, Any], names: list[str]) -> list[Any]:
    return [namespace[name] for name in dict.fromkeys(names) if name in namespace]


def _top_level(module: str) -> str:
    return module.partition(".")[0]
