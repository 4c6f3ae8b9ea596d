"""Making sure that Ctrl-C ends a command, and is never taken for a job's own failure."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def noting_interrupts() -> Iterator[Callable[[], None]]:
    """Gives a function that raises if there has been one. Libraries swallow or rename some."""
    interrupted = threading.Event()

    def interrupt(*_: Any) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    def check() -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt

    theirs = signal.getsignal(signal.SIGINT)
    listening = threading.current_thread() is threading.main_thread() and callable(theirs)
    if listening:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield check
        check()
    except Exception:
        check()
        raise
    finally:
        if listening:
            signal.signal(signal.SIGINT, theirs)
