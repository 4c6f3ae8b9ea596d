"""Computers other than the developer's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import scaffold
from scaffold.core.machine import cgroup_limits
from scaffold.spiking.code import Code
from scaffold.spiking.engines.compiler import compile_once, has_compiler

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


@pytest.mark.slow
def test_workers_share_a_cold_cache_in_a_read_only_install(tmp_path):
    package = tmp_path / "site/scaffold"
    shutil.copytree(Path(scaffold.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for folder in {source.parent for source in package.rglob("*.py")}:
        (folder / "__pycache__").touch()  # no cache can go there, even for the superuser
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    subprocess.run(
        [sys.executable, "-m", "scaffold", *RUN, "--engine=fast", "--workers=3", "--subjects=22"],
        cwd=tmp_path,
        env=os.environ | home | {"PYTHONPATH": str(package.parent)},
        check=True,
    )
    assert len(scaffold.load(tmp_path / "out").summary) == 88
    assert list(tmp_path.rglob("skipping.play*.nbi"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
def test_under_a_memory_cap_a_large_network_is_refused(tmp_path):
    run = f"{sys.executable} -m scaffold run srtt --set hippocampus.assembly=24"
    capped = subprocess.run(
        ["bash", "-c", f"ulimit -v 3000000; OPENBLAS_NUM_THREADS=1 {run}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert capped.returncode == 2
    assert "Lower hippocampus.context" in capped.stderr


@pytest.mark.skipif(os.name == "nt", reason="needs a shell script")
def test_a_compiler_that_cannot_compile_is_none(tmp_path, monkeypatch):
    working = has_compiler()
    (fake := tmp_path / "g++").write_text("#!/bin/sh\nexit 1\n")
    fake.chmod(0o755)
    monkeypatch.setenv("CXX", f"{os.environ.get('CXX', 'g++')} -O1")
    assert has_compiler() == working
    monkeypatch.setenv("CXX", str(fake))
    assert scaffold.prepare("nrt").engine == "fast"


KERNEL = """
from scaffold.core.kernels import kernel
from scaffold.spiking.psp import psp

@kernel()
def voltage():
    return psp(1.0, 5.0, 80.0)
"""


def test_a_kernels_cache_may_be_stale_damaged_or_missing(tmp_path):
    package = tmp_path / "scaffold"
    shutil.copytree(Path(scaffold.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    (package / "trial.py").write_text(KERNEL)

    def voltage(**variables):
        code = "from scaffold.trial import voltage; print(voltage())"
        environment = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
        return float(
            subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, env=environment)
        )

    first, psp = voltage(), package / "spiking/psp.py"
    psp.write_text(psp.read_text().replace("* rise / tau_membrane", "* rise * 2 / tau_membrane"))
    assert voltage() == pytest.approx(2 * first)
    for cached in package.rglob("*.nb[ic]"):
        cached.write_bytes(b"")
    assert voltage() == pytest.approx(2 * first)
    shutil.rmtree(package / "__pycache__")
    (package / "__pycache__").touch()
    assert voltage(HOME=os.devnull, XDG_CACHE_HOME=os.devnull) == pytest.approx(2 * first)


@pytest.mark.compiled
def test_a_compiled_program_may_be_damaged_or_have_nowhere_to_go(tmp_path, monkeypatch):
    program, made = tmp_path / "main", []

    def build(cache):
        monkeypatch.setattr("scaffold.spiking.engines.compiler.user_cache_path", lambda _: cache)
        program.unlink(missing_ok=True)
        compile_once(program, lambda: made.append(program.write_text("code")))
        assert program.read_text() == "code"
        return len(made)

    assert build(tmp_path / "cache") == build(tmp_path / "cache") == 1
    for file in (tmp_path / "cache").iterdir():
        file.write_bytes(b"")
    assert build(tmp_path / "cache") == 2
    assert build(Path(os.devnull, "cache")) == 3


@pytest.mark.compiled
def test_a_network_is_compiled_once_whatever_was_built_before(monkeypatch):
    from scaffold.spiking.engines import standalone

    job = scaffold.prepare("nrt").entries[0].job
    code = Code.of(job.settings.task.schedule(job.subject.rng("stimuli")), job.settings)
    first = standalone.Build(code, job.settings, 0.5)
    monkeypatch.setattr(standalone.Build, "_make", pytest.fail)
    assert standalone.Build(code, job.settings, 0.5).program.read_bytes() == (
        first.program.read_bytes()
    )


@pytest.mark.slow
@pytest.mark.compiled
def test_brian2_can_first_be_imported_in_a_thread():
    code = "import scaffold, concurrent.futures as c\n"
    code += (
        "c.ThreadPoolExecutor().submit(scaffold.run, 'nrt', subjects=1, engine='brian2').result()"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("membership", "folder", "file"),
    [
        ("0::/slurm/job_7/step_0", "slurm/job_7", "memory.max"),
        ("3:cpu:/\n9:memory:/slurm/job_7/step_0", "memory/slurm/job_7", "memory.limit_in_bytes"),
    ],
)
def test_a_slurm_memory_limit_is_seen(tmp_path, membership, folder, file):
    job = tmp_path / "sys/fs/cgroup" / folder
    files = {
        tmp_path / "proc/self/cgroup": membership,
        job / file: "4000",
        job / "step_0" / file: "max",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert list(cgroup_limits(tmp_path)) == [4000]


def test_the_forecast_grows_with_the_size_of_an_rnn():
    experiment = scaffold.prepare("srtt", {"rnn.units": [64, 512]}, learners=["rnn"], subjects=1)
    small, *_, large = (entry.job.cost.seconds for entry in experiment.entries)
    assert 30 < large / small < 70  # its weights grow with the square


STATE = """
import logging, signal, sys, warnings
import scaffold

def state():
    handlers = list(logging.getLogger("py.warnings").handlers)
    return sys.excepthook, warnings.showwarning, handlers, signal.signal, signal.getsignal(2)

before = state()
scaffold.prepare("nrt", settings={"brian2.potentiation": "w += a_plus"})
assert "brian2" in sys.modules and state() == before
"""


def test_brian2_leaves_the_process_as_it_was():
    assert subprocess.run([sys.executable, "-c", STATE]).returncode == 0


def test_a_console_may_lack_a_letter():
    command = [sys.executable, "-m", "scaffold", "settings", "nrt", "--set", "sleep.cued=é"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1251"}
    assert b'cued = "\\xe9"' in subprocess.check_output(command, env=environment)


def test_a_pattern_is_not_expanded_on_windows(command, tmp_path, monkeypatch):
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text("A B C " * 30)
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    assert command("settings", "sequence", "--file", "*.txt", "--participant", "none")[0] == 0
