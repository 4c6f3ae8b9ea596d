"""Brian2, imported so that the user's process stays as it was.

Importing it takes over Ctrl-C, uncaught exceptions and warnings. Its Ctrl-C handler also ends a
run early as though it were complete.
"""

import logging
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def _process_unchanged() -> Iterator[None]:
    """Undo what Brian2 does to the process as it is imported."""
    excepthook = sys.excepthook
    showwarning = warnings.showwarning
    warning_handlers = list(logging.getLogger("py.warnings").handlers)
    importer = threading.current_thread()
    set_handler = signal.signal

    # Outside the main thread, as on Dask, setting a handler is an error and cannot just be undone.
    def set_handler_unless_importing(number: int, handler: Any) -> Any:
        if threading.current_thread() is not importer:
            return set_handler(number, handler)

    signal.signal = set_handler_unless_importing  # type: ignore[assignment]
    try:
        yield
    finally:
        signal.signal = set_handler
        sys.excepthook = excepthook
        logging.getLogger("py.warnings").handlers = warning_handlers
        if warnings.showwarning is not showwarning:
            logging.captureWarnings(False)


with _process_unchanged():
    import brian2 as b2
    from brian2.core import variables
    from brian2.devices.cpp_standalone.device import CPPStandaloneDevice
    from brian2.devices.device import reset_device
    from brian2.equations.unitcheck import check_units_statements
    from brian2.utils.stringtools import word_substitute

__all__ = [
    "CPPStandaloneDevice",
    "b2",
    "check_units_statements",
    "reset_device",
    "variables",
    "word_substitute",
]
