"""The C++ compiler, and the programs that it has already made on this computer."""

import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from platformdirs import user_cache_path

from scaffold.core.errors import InputError
from scaffold.core.hashes import digest
from scaffold.core.locks import file_lock

TRIAL_PROGRAM = "#include <vector>\nint main() { return std::vector<int>().size(); }\n"
# Brian2 writes some 40 files, and most of the time for each goes to the same headers.
SHARED_HEADERS = ("<cmath>", "<ctime>", "<fstream>", "<iostream>", "<random>", '"objects.h"')
PRECOMPILING = """
$(OBJS): shared.h.gch
shared.h.gch: shared.h
\t$(CXX) $(CXXFLAGS) -x c++-header $< -o $@
%.o: %.cpp makefile
\t$(CXX) $(CXXFLAGS) -include shared.h $< -o $@
"""


def has_compiler() -> bool:
    """Tell whether Brian2's standalone mode will find tools that work."""
    return _compiles(os.environ.get("CXX", "g++"), os.environ.get("PATH"))


def require_compiler() -> None:
    """Refuse to go on without a compiler, and say how to get one."""
    if not has_compiler():
        raise InputError(
            "The brian2 engine needs a C++ compiler that works, and make. Install build-essential "
            "(Debian, Ubuntu), the Xcode command line tools (macOS) or Visual Studio's build tools "
            "(Windows). With the default cell and synapse, --engine fast gives the same result."
        )


@cache
def _compiles(compiler: str, path: str | None) -> bool:
    """Tell whether the compiler and make both run. `path` is here only as a key for the cache.

    A new Mac has a g++ that only offers to install one, so finding it is not enough.
    """
    try:
        if os.name == "nt":
            from scaffold.spiking.engines.importing import b2

            return bool(b2.codegen.cpp_prefs.get_msvc_env())
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "trial.cpp").write_text(TRIAL_PROGRAM)
            for command in ([*shlex.split(compiler), "trial.cpp"], ["make", "--version"]):
                subprocess.run(command, cwd=folder, capture_output=True, check=True)
    except OSError, ValueError, subprocess.CalledProcessError:
        return False
    return True


def make_command(make: list[str], folder: Path) -> list[str]:
    """Return a faster make command, and write the two files that it needs into `folder`.

    It compiles the headers once, and skips the search for dependencies, as nothing is built twice.
    """
    (folder / "shared.h").write_text("".join(f"#include {name}\n" for name in SHARED_HEADERS))
    (folder / "shared.mk").write_text(PRECOMPILING)
    return [*make, "-f", "makefile", "-f", "shared.mk", "DEPS="]


def compile_once(program: Path, make: Callable[[], None]) -> None:
    """Have `make` compile the sources beside `program`, unless they were compiled before."""
    cached = user_cache_path("temporal-scaffold") / _build_key(program.parent)
    checksum = cached.with_suffix(".sha256")
    with ExitStack() as stack:  # holds any lock until the new program is in the cache
        with suppress(OSError):  # not there yet, or the home folder is read-only
            cached.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(file_lock(cached.with_suffix(".lock"), wait=True))
            shutil.copy(cached, program)
            # Check the copy: without a lock, the cached file may have changed since.
            if checksum.read_bytes() == _sha256(program):
                return
        program.unlink(missing_ok=True)
        require_compiler()
        make()
        with suppress(OSError):
            shutil.copy(program, cached)
            checksum.write_bytes(_sha256(program))


def _build_key(folder: Path) -> str:
    """Hash the sources, the compiler and the processor, for which Brian2 optimises."""
    sources = []
    for pattern in ("*.cpp", "*.h", "*makefile"):
        for file in folder.rglob(pattern):
            # Brian2 numbers its names by what else the process has built, which changes no code.
            sources.append(re.sub(r"(?<=_codeobject)_\d+", "", file.read_text("utf-8")))
    processor = (get_host_cpu_name(), get_host_cpu_features().flatten())
    system = (platform.platform(), os.environ.get("CXX"), processor)
    return digest(system, sorted(sources))


def _sha256(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()
