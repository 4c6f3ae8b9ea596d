"""The examples in the manual of release 0.1.0 still run."""

from pathlib import Path

import pytest

from helpers import run_examples


@pytest.mark.slow
def test_its_examples(command, monkeypatch):
    run_examples(
        (Path(__file__).parent / "examples-0.1.0.md").read_text("utf-8"), command, monkeypatch
    )
