"""The computer: how much memory this process may use."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from scaffold.core.errors import InputError

PROCESS_BYTES = 4e8  # Python with the libraries loaded


def require_memory(needed: float, what: str, advice: str, limit: float | None = None) -> None:
    """Refuse work that needs more bytes than `limit`, or than this process may use."""
    limit = min(limit or memory_limit(), memory_limit())
    if needed > limit:
        raise InputError(
            f"{what} would need {needed / 1e9:,.1f} GB of memory, and there is "
            f"{limit / 1e9:,.1f} GB. {advice}"
        )


@cache
def memory_limit() -> int:
    """Return the usable bytes: the computer's, or fewer under ulimit, a container or SLURM."""
    limits = [psutil.virtual_memory().total, *cgroup_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space > 0:
            limits.append(max(address_space - process.memory_info().vms, 1))
    return min(limits)


def cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """Yield the memory limits of this process's control group and of each one above it."""
    membership = root / "proc/self/cgroup"
    if not membership.exists():
        return
    for line in membership.read_text().splitlines():
        # Version 1 of control groups names the controllers. Version 2 leaves them empty.
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        group_folder = Path(group.lstrip("/"))
        for folder in (group_folder, *group_folder.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                yield int((root / "sys/fs/cgroup" / controllers / folder / file).read_text())
