"""The learners that come with the package, and what a user's own must look like."""

from collections.abc import Callable
from importlib import import_module

from scaffold.errors import unknown
from scaffold.schedule import Record, Schedule
from scaffold.seeds import Subject
from scaffold.settings.model import Settings

Learner = Callable[[Schedule, Settings, Subject], Record]

MODULES = {
    "spiking": "scaffold.spiking.learner",
    "rnn": "scaffold.baselines.rnn",
    "chunked-rnn": "scaffold.baselines.chunked",
    "ngram": "scaffold.baselines.ngram",
}
READS = {
    "rnn": ("rnn.", "sleep.replays", "replay.span"),
    "chunked-rnn": ("chunked.", "sleep.replays"),
    "ngram": ("ngram.",),
}
BASELINES = tuple(READS)


def named_learner(name: str) -> Learner:
    if name not in MODULES:
        raise unknown("learner", name, MODULES)
    return import_module(MODULES[name]).learn


def sleeps(name: str, settings: Settings) -> bool:
    """Whether a night can change this learner."""
    return name != "ngram" and (name != "rnn" or settings.rnn.replay)


def reads(name: str, key: str) -> bool:
    """Whether a setting can matter to a learner. A user's own may read any."""
    if name not in MODULES or key.startswith(("run.", "task.")):
        return True
    if name == "spiking":
        return not key.startswith(("rnn.", "chunked.", "ngram."))
    return key.startswith(READS[name])
