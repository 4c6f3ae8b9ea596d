"""What the audio commands do without the extra."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

from scaffold.audio.cli import app
from scaffold.core.errors import InputError


def test_the_commands_import_nothing_heavy():
    code = "import sys, scaffold.audio.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "pydantic", "soundfile", "torch", "transformers"} & set(loaded)


@pytest.mark.parametrize("command", ["stimuli", "probe a b", "pretrain a", "emergence a b"])
def test_a_missing_extra_says_what_to_install(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "soundfile", None)
    with pytest.raises(InputError, match=r'pip install "\.\[audio\]"'):
        CliRunner().invoke(app, f"{command} --out c", catch_exceptions=False)


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ("--size smal", "Did you mean 'small'"),
        ("--steps 0", "steps is 0"),
        ("--learning-rate nan", "learning_rate is nan"),
        ("--clip-s inf", "clip_s is inf"),
    ],
)
def test_a_bad_recipe_is_refused(option, reason):
    with pytest.raises(InputError, match=reason):
        CliRunner().invoke(app, f"pretrain a --out b {option}", catch_exceptions=False)
