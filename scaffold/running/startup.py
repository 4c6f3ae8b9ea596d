"""Setting up a process of our own: the command, or a local worker."""

import atexit
import gc
import os
import signal
import threading


def collect_garbage_rarely() -> None:
    """Make the garbage collector run rarely, and not at exit.

    The libraries hold a million objects, and searching them for garbage takes seconds.
    """
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def start_worker(parent: int) -> None:
    """Set up a local worker, so that it ends with the process whose id is `parent`."""
    import psutil

    def end_with_parent() -> None:  # after `kill -9`, workers would otherwise stay for ever
        psutil.Process(parent).wait()
        os._exit(1)

    collect_garbage_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets Ctrl-C too, and ends its workers
    threading.Thread(target=end_with_parent, daemon=True).start()
