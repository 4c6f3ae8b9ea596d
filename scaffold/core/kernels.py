"""Compiling with Numba, and keeping the machine code between runs."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

from scaffold.core.hashes import hash_files, source_files


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile like `njit(cache=True)`, with a cache that is never stale, damaged or required."""
    # Nothing calls the C wrapper, and it takes time to compile.
    options.setdefault("no_cfunc_wrapper", True)

    def compile_on_first_use(function: Callable[..., Any]) -> Any:
        dispatcher: Any = njit(**options)(function)
        with suppress(RuntimeError, OSError):  # nowhere to write
            dispatcher._cache = _Cache(function)
        return dispatcher

    return compile_on_first_use


class _Cache(FunctionCache):
    """Numba's cache, made to notice edits to imported files and to survive disk errors."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # Numba itself looks only at the kernel's own file, and not at those that it inlines.
        return (*super()._index_key(sig, codegen), _source_hash(self._py_func.__module__))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


@cache
def _source_hash(module: str) -> str:
    """Hash a module's file and the files of this package that it depends on."""
    return hash_files(source_files([module], lambda name: name.startswith("scaffold.")))
