"""Hashes of source files, so that nothing made by earlier code passes for this code's."""

import ast
import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def hash_files(files: Iterable[Path]) -> str:
    """It depends on their content alone, and so is the same on every computer."""
    contents = sorted(file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:24]


@cache
def package_hash() -> str:
    return hash_files(PACKAGE.rglob("*.py"))


def source_files(modules: Iterable[str], wanted: Callable[[str], bool]) -> set[Path]:
    """The files of those modules that are `wanted`, and of all such that they import."""
    files, seen, queue = set(), set(), list(modules)
    while queue:
        name = queue.pop()
        if name in seen or not wanted(name):
            continue
        seen.add(name)
        with suppress(ImportError, ValueError, AttributeError):  # a function, and not a module
            spec = find_spec(name)
            if spec and spec.has_location and spec.origin:
                files.add(file := Path(spec.origin))
                if file.suffix == ".py":
                    queue += _imports(file.read_bytes(), spec.parent)
    return files


@cache
def _imports(source: bytes, package: str | None) -> list[str]:
    def names(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))

    return [name for node in ast.walk(ast.parse(source)) for name in names(node)]
