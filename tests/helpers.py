"""What several test files share."""

import re
import shlex
import subprocess
import sys
import time

import numpy as np

import scaffold
from scaffold.builtin import LEARNERS, PROTOCOLS
from scaffold.core.seeds import Subject
from scaffold.core.settings.schema import Schema
from scaffold.core.settings.section import flatten
from scaffold.spiking.engines.compiler import has_compiler

BLOCK = re.compile(r"(?:<!-- needs (.+) -->\n)?```(sh|python)\n((?s:.*?))```")
SUBJECT = Subject(0, 0)


def settings_for(protocol, chosen=None, learner="spiking"):
    return Schema(PROTOCOLS[protocol], LEARNERS.values()).resolve(learner, flatten(chosen or {}))


def learn(name, schedule, chosen=None, subject=SUBJECT):
    """A built-in learner's record, with the plain defaults of an episode task."""
    settings = settings_for("mirror", chosen, name)
    return LEARNERS[name].of(settings).learn(schedule.unlabelled(), settings, subject)


def indifferent(schedule):
    """A record with no preference on any trial."""
    shapes = [(len(schedule.targets(phase)), len(schedule.tokens)) for phase in schedule.awake]
    return scaffold.Record([np.zeros(shape) for shape in shapes])


def start(module, arguments, **options):
    return subprocess.Popen([sys.executable, "-m", module, *arguments.split()], **options)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def run_examples(text, command, monkeypatch):
    """A page's `sh` and `python` blocks, in order."""
    import brian2

    monkeypatch.setitem(brian2.prefs, "codegen.target", "auto")  # put back afterwards
    namespace = {"__name__": "__main__"}
    for needs, language, code in BLOCK.findall(text):
        if needs and not (needs == "a compiler" and has_compiler()):
            continue
        if language == "python":
            exec(code, namespace)
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            status, _, error = command(*arguments)
            assert (program, status) == ("scaffold", 0), error


def wait_for_a_job(folder):
    journal = folder / "scaffold-jobs/jobs.jsonl"
    wait_for(lambda: journal.exists() and journal.stat().st_size)
