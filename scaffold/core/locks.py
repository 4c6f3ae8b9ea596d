"""Keeping two processes from working on one folder, where the file system allows it."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock

NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}


@contextmanager
def file_lock(file: Path, wait: bool) -> Iterator[None]:
    """Hold a lock, or raise TimeoutError if another process has it and we may not `wait`.

    Many clusters' file systems have no locks. The work then goes ahead without one, because a
    marker file in its place would outlive a killed job and block the folder for good.
    """
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(file, blocking=wait, fallback_to_soft=False))
        except OSError as error:
            if error.errno not in NO_LOCKS:
                raise
        yield
