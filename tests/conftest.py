import logging
import os

import pytest
from hypothesis import HealthCheck, settings

from scaffold.spiking.engines.compiler import has_compiler

# Seeded and quick by default; HYPOTHESIS_PROFILE=long searches afresh, and for longer.
common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=60, **common)
settings.register_profile("long", max_examples=1500, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("compiled") and not has_compiler():
        pytest.skip("no C++ compiler")


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run `scaffold ...` in a scratch folder; returns the exit status, stdout and stderr."""
    from scaffold.cli import main

    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["scaffold", *map(str, arguments)])
        monkeypatch.setattr(logging.getLogger("scaffold"), "handlers", [])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        code = stopped.value.code
        return (1, out, err + code) if isinstance(code, str) else (code or 0, out, err)

    return call
