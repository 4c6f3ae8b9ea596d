"""What several test files share."""

import subprocess
import sys
import time

import numpy as np

import scaffold
from scaffold.builtin import LEARNERS, PROTOCOLS
from scaffold.core.seeds import Subject
from scaffold.core.settings.schema import Schema
from scaffold.core.settings.section import flatten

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
