"""CPU time, which other work on the machine disturbs far less than it does wall time."""

import resource
import time


def cpu_seconds() -> float:
    """Of this process, and of the programs that it has run to their end."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
