"""Making sure that Ctrl-C ends a command, and is never taken for a job's own failure."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def noting_interrupts() -> Iterator[Callable[[], None]]:
    """Give a function that raises KeyboardInterrupt if Ctrl-C has been pressed meanwhile.

    Libraries swallow some interrupts, and turn others into errors of their own.
    """
    interrupted = threading.Event()

    def interrupt(*_: Any) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    def check() -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt

    previous_handler = signal.getsignal(signal.SIGINT)
    is_main_thread = threading.current_thread() is threading.main_thread()
    listening = is_main_thread and callable(previous_handler)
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
            signal.signal(signal.SIGINT, previous_handler)
