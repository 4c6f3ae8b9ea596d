"""A hash of the code that does a job, so that a job is not reused after that code is edited.

No such hash can be complete: code may read a file, for one. `runner.py` checks for the rest.
"""

import dis
import hashlib
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from scaffold import __version__
from scaffold.core.hashes import digest, hash_files, package_hash, source_files

LIBRARIES = ("brian2", "numba", "numpy", "scipy", "xarray")


type Name = tuple[str, str]  # a module, and something in it


class CodeVersion(NamedTuple):
    """Which code does a job."""

    package: str  # the hash of this package's source
    hash: str  # of that, the libraries' versions, and the user's task and learner
    is_users: bool  # whether the task or the learner is the user's own
    imported: tuple[Name, ...]  # what a worker is not sent, but imports from the user's modules
    imported_hash: str


@cache
def versions() -> dict[str, str]:
    """Return the versions of this package and of the libraries that its numbers depend on."""
    return {"scaffold": __version__} | {name: version(name) for name in LIBRARIES}


def is_built_in(kind: type) -> bool:
    """Tell whether a task or a learner comes with this package."""
    return kind.__module__.startswith("scaffold.")


def code_version(task: type, learner: type) -> CodeVersion:
    """Hash a task and a learner, with the user's modules that they come from or import."""
    users_packages = _users_packages([task, learner])
    hasher = _CodeHasher(users_packages)
    bytecode = hasher.hash([task, learner])
    # A script's file also lists the values to sweep, and adding one must not discard the rest.
    files = source_files(hasher.modules - {"__main__"}, hasher.is_users)
    imported = tuple(sorted(hasher.imported))
    return CodeVersion(
        package=package_hash(),
        hash=digest(package_hash(), versions(), bytecode, hash_files(files)),
        is_users=bool(users_packages),
        imported=imported,
        imported_hash=hash_imported(imported),
    )


def hash_state(*classes: type) -> str:
    """Hash these classes and the variables that they name, as they are now."""
    return _CodeHasher(_users_packages(classes)).hash(list(classes))


def hash_imported(names: tuple[Name, ...]) -> str:
    """Hash these parts of the user's modules, as this process has them."""
    hasher = _CodeHasher({_top_level(module) for module, _ in names})
    return hasher.hash([getattr(import_module(module), name, None) for module, name in names])


def _users_packages(classes: Iterable[type]) -> set[str]:
    """Return the top-level packages of those classes that are not built in."""
    return {_top_level(kind.__module__) for kind in classes if not is_built_in(kind)}


class _CodeHasher:
    """Hashes the user's classes and functions by their bytecode and the values that they name.

    A notebook has no source file, and may hold an older version of a module than the file does.
    """

    def __init__(self, users_packages: set[str]) -> None:
        self.users_packages = users_packages  # even if installed like a library
        self.modules: set[str] = set()  # all that the code refers to
        self.imported: set[Name] = set()

    def hash(self, things: list[Any]) -> str:
        """Hash these things and all their parts. This empties the list."""
        sha256 = hashlib.sha256()
        seen: dict[int, tuple[int, Any]] = {}  # by id; kept alive, so that no id recurs
        while things:
            thing = things.pop()
            if type(thing) in (str, int, float, bool, type(None)):
                sha256.update(f"{thing!r},".encode())
            elif type(thing) is bytes:
                sha256.update(thing)
            elif id(thing) in seen:
                number, _ = seen[id(thing)]
                sha256.update(f"as {number},".encode())
            else:
                if type(thing) is not tuple:  # Python may or may not share equal ones
                    seen[id(thing)] = (len(seen), thing)
                parts = self._parts(thing)
                things += [*parts, len(parts)]
        return sha256.hexdigest()

    def is_users(self, module: str | None) -> bool:
        """Tell whether a module is a script, a notebook or a file beside them, and no library."""
        package = _top_level(module or "__main__")
        return package in self.users_packages or not is_library(package)

    def _parts(self, thing: Any) -> list[Any]:
        """List what a thing is made of."""
        if type(thing) in (list, tuple):
            return list(thing)
        if type(thing) in (dict, MappingProxyType):
            return list(thing.items())
        match thing:
            case set() | frozenset():
                return sorted(thing, key=repr)
            case ModuleType():
                self.modules.add(thing.__name__)
                return [thing.__name__]
            case type() | FunctionType() if self.is_users(thing.__module__):
                self.modules.add(thing.__module__)
                self._note_import(thing.__module__, thing.__qualname__)
                return (
                    _class_parts(thing) if isinstance(thing, type) else self._function_parts(thing)
                )
            case type() | FunctionType():
                return [thing.__module__, thing.__qualname__]
            case CodeType():
                return [thing.co_code, thing.co_names, thing.co_consts]
            case property():
                return [thing.fget]
            case np.random.RandomState() if thing is np.random.mtrand._rand:
                return []  # NumPy's global generator, which SciPy's distributions hold
        with suppress(Exception):  # an open file or a lock is no data
            if hasattr(thing, "__wrapped__") and not self.is_users(type(thing).__module__):
                return [thing.__wrapped__]  # by a cache, Numba, staticmethod and the like
            recipe = thing.__reduce_ex__(4)  # how `copy` would rebuild it
            return [list(part) if isinstance(part, Iterator) else part for part in recipe]
        return []

    def _function_parts(self, function: FunctionType) -> list[Any]:
        """List a function's code and all that it reads from outside."""
        steps = list(_instructions(function.__code__))
        self._note_inner_imports(steps)
        used = _values(function.__globals__, _operands(steps, "LOAD_GLOBAL"))
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                used.append(cell.cell_contents)
        modules = [value for value in used if isinstance(value, ModuleType)]
        for module in modules:
            if self.is_users(module.__name__):
                # Any attribute that the function names may be one of this module's.
                for name in _operands(steps, "LOAD_ATTR"):
                    used += _values(vars(module), [name])
                    self._note_import(module.__name__, name)
        return [
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            vars(function),
            used,
        ]

    def _note_inner_imports(self, steps: list[dis.Instruction]) -> None:
        """Note the modules that import statements inside a function may refer to."""
        members = _operands(steps, "IMPORT_FROM")
        for module in _operands(steps, "IMPORT_NAME"):
            self.modules.add(module)
            self.modules.update(f"{module}.{member}" for member in members)

    def _note_import(self, module_name: str, name: str) -> None:
        """Note a name that a worker would import from a user's file, and not be sent."""
        module = sys.modules.get(module_name)
        if module_name != "__main__" and hasattr(module, "__file__") and name in vars(module):
            self.imported.add((module_name, name))


def is_library(package: str) -> bool:
    """Tell whether a package is Python's own, ours, or installed."""
    if package in sys.stdlib_module_names or package == "scaffold":
        return True
    if package == "__main__":
        return False
    try:
        spec = find_spec(package)
    except ValueError:  # a module that was made in memory has no spec
        return False
    if spec is None:
        return False
    location = spec.origin or str(spec.submodule_search_locations)
    is_installed = bool(re.search(r"\b(site|dist)-packages\b", location))
    return is_installed or location.startswith(sysconfig.get_path("stdlib"))


def _class_parts(kind: type) -> list[Any]:
    """List a class's bases, methods and attributes, without Python's and pydantic's own."""
    members: list[Any] = [kind.__qualname__, kind.__bases__]
    for name, member in vars(kind).items():
        is_method = isinstance(member, FunctionType) and not name.startswith("__annotate")
        if is_method or not name.startswith("__"):
            members.append((name, member))
    # Pydantic keeps the defaults of fields, and attributes such as `_size = 3`, apart.
    for name, field in getattr(kind, "__pydantic_fields__", {}).items():
        members.append((name, field.default))
    for name, private in getattr(kind, "__private_attributes__", {}).items():
        members.append((name, private.default, private.default_factory))
    return members


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of a function and of the functions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _operands(steps: list[dis.Instruction], operation: str) -> list[str]:
    """List what the instructions of this kind act on, such as the names that they load."""
    return [step.argval for step in steps if step.opname == operation]


def _values(namespace: Mapping[str, Any], names: list[str]) -> list[Any]:
    """Look up each of these names once, passing over any that the namespace lacks."""
    return [namespace[name] for name in dict.fromkeys(names) if name in namespace]


def _top_level(module: str) -> str:
    return module.partition(".")[0]
