"""Hashes of values and of source files, so that nothing outdated passes for current."""

import ast
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

import numpy as np

PACKAGE = Path(__file__).parents[1]


def digest(*parts: Any) -> str:
    """Hash settings, schedules and other plain data, alike in every process."""
    text = json.dumps(parts, sort_keys=True, default=_as_json)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _as_json(value: Any) -> Any:
    """Convert a value that JSON cannot write into one that it can."""
    if is_dataclass(value):
        return [type(value).__name__, [getattr(value, field.name) for field in fields(value)]]
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.generic) or not hasattr(value, "__array__"):
        return re.sub(r" at 0x\w+", "", str(value))  # without an object's address
    array = np.asarray(value)
    if array.dtype == object:
        return [_as_json(element) for element in array.flat]
    if array.dtype.kind == "f":  # processors differ in the last digits of a double
        array = array.astype(np.float32)
    return [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]


def hash_files(files: Iterable[Path]) -> str:
    """Hash files by their content alone, which is the same on every computer."""
    contents = sorted(file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:24]


@cache
def package_hash() -> str:
    """Hash all of this package's source."""
    return hash_files(PACKAGE.rglob("*.py"))


def source_files(modules: Iterable[str], wanted: Callable[[str], bool]) -> set[Path]:
    """Find the files of `modules` and, in turn, of their imports, following only the `wanted`."""
    files = set()
    seen = set()
    queue = list(modules)
    while queue:
        name = queue.pop()
        if name in seen or not wanted(name):
            continue
        seen.add(name)
        with suppress(ImportError, ValueError, AttributeError):  # a function, and not a module
            spec = find_spec(name)
            if spec and spec.has_location and spec.origin:
                file = Path(spec.origin)
                files.add(file)
                if file.suffix == ".py":
                    queue += _imports(file.read_bytes(), spec.parent)
    return files


@cache
def _imports(source: bytes, package: str | None) -> list[str]:
    """List the full names that a file imports. `from a import b` gives both `a` and `a.b`."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names.append(module)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return names
