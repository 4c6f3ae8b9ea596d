"""Computers other than the developer's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import scaffold

RUN = ["run", "nrt", "--subjects", "4", "--no-figures", "--out", "out"]


def test_without_a_compiler_the_default_engine_runs(command, monkeypatch):
    monkeypatch.setenv("PATH", "")
    status, _, error = command(*RUN, "--engine", "brian2")
    assert (status, "Install build-essential" in error) == (2, True)
    status, printed, _ = command(*RUN)
    assert (status, "Engine: fast" in printed) == (0, True)


@pytest.mark.compiled
def test_auto_takes_brian2_for_a_small_run_only():
    assert scaffold.prepare("nrt").engine == "brian2"
    assert scaffold.prepare("srtt").engine == "fast"
    assert scaffold.prepare("nrt", {"sleep.compression": [80]}, subjects=1).engine == "fast"


def test_workers_share_a_cold_cache_in_a_read_only_install(tmp_path):
    package = tmp_path / "site/scaffold"
    shutil.copytree(Path(scaffold.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for folder in {source.parent for source in package.rglob("*.py")}:
        (folder / "__pycache__").touch()  # no cache can go there, even for the superuser
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    subprocess.run(
        [sys.executable, "-m", "scaffold", *RUN, "--engine=fast", "--workers=3", "--subjects=22"],
        cwd=tmp_path, env=os.environ | home | {"PYTHONPATH": str(package.parent)}, check=True,
    )  # fmt: skip
    assert len(scaffold.load(tmp_path / "out").summary) == 88
    assert list(tmp_path.rglob("skipping.play*.nbi"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
def test_under_a_memory_cap_a_large_network_is_refused(tmp_path):
    run = f"{sys.executable} -m scaffold run srtt --set hippocampus.assembly=24"
    capped = subprocess.run(
        ["bash", "-c", f"ulimit -v 3000000; OPENBLAS_NUM_THREADS=1 {run}"],
        cwd=tmp_path, capture_output=True, text=True,
    )  # fmt: skip
    assert capped.returncode == 2
    assert "Lower hippocampus.context" in capped.stderr
