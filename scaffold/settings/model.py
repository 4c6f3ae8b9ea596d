"""All the settings of one subject's run."""

from typing import Any, Literal

from scaffold.settings.baselines import Chunked, Rnn
from scaffold.settings.ngram import Ngram
from scaffold.settings.section import Section, setting
from scaffold.settings.spiking import (
    Brian2,
    Day,
    Hippocampus,
    Night,
    Readout,
    Recording,
    Replay,
    Stdp,
)


class Run(Section):
    """Who takes part."""

    learners: tuple[str, ...] = setting(("spiking",), "Learners to compare", min_length=1)
    conditions: tuple[str, ...] = setting(("sleep", "wake"), "Conditions", min_length=1)
    subjects: int = setting(22, "Subjects in each condition", ge=1, le=100_000)
    seed: int = setting(0, "The root of all randomness", ge=0, lt=2**63)
    engine: Literal["auto", "brian2", "fast"] = setting("auto", "What simulates the hippocampus")


class Settings(Section):
    """The model, the task and the cohort."""

    dt_ms: float = setting(0.5, "Time step of the hippocampus", ge=0.001, le=5)
    run: Run = Run()
    task: Any = None  # a Task, whose fields depend on the protocol
    hippocampus: Hippocampus = Hippocampus()
    replay: Replay = Replay()
    stdp: Stdp = Stdp()
    sleep: Night = Night()
    wake: Day = Day()
    readout: Readout = Readout()
    record: Recording = Recording()
    brian2: Brian2 = Brian2()
    rnn: Rnn = Rnn()
    chunked: Chunked = Chunked()
    ngram: Ngram = Ngram()
