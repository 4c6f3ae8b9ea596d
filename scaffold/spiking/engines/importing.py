"""Brian2, without the Ctrl-C handler that importing it installs.

That handler ends a run early as though it were complete, and cannot be installed from a thread.
"""

from unittest.mock import patch

with patch("signal.signal"):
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
