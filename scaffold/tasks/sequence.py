"""The user's own stream or episodes, from a file."""

import hashlib
import logging
import math
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, PrivateAttr, field_validator, model_validator

from scaffold.errors import InputError
from scaffold.schedule import MAX_TOKENS, Array, Schedule, Sleep, Wake
from scaffold.settings.layers import resolve
from scaffold.settings.section import Section, setting
from scaffold.tasks.base import MAX_TRIALS, StreamTask, Task
from scaffold.tasks.sequence_file import Letters, read_tokens
from scaffold.text import read_text

log = logging.getLogger("scaffold")

AFFORDABLE_CELLS = 8000  # half a gigabyte of weights
# Real sequences have exceptions. Without a margin, noise keeps every Tempotron near threshold, and
# with strong depression, sleep unlearns a rule that holds only most of the time.
FOR_NOISY_RULES = {
    "readout.margin": 0.5,
    "readout.tau_ms": 32.0,
    "readout.rate": 0.08,
    "stdp.a_minus": 0.015,
}


class Content(NamedTuple):
    tokens: list[str]
    items: Array
    sha256: str
    kinds: list[int]  # different runs of 1, 2 and 3 items


class SequenceFile(StreamTask):
    """The first part of the file comes before sleep, and the rest after it."""

    name: ClassVar[str] = "sequence"

    file: str = setting("", "A text, CSV or TSV file of tokens")
    column: str = setting("", "The column that has the tokens, if the file is a table")
    episode_length: Annotated[int, Field(ge=2, le=60)] | Literal["auto", "stream"] = setting(
        "auto",
        "Tokens in an episode (2 to 60), or stream; auto is a stream unless that is in doubt",
    )
    letters: Letters = setting("auto", "Whether each letter is a token: true, false or auto")
    retest: int = setting(
        0, "Trials after sleep; 0 is 4,000 tokens or 300 episodes, or a third", ge=0
    )

    _content: Content | None = PrivateAttr(None)  # travels with the settings to other computers

    @field_validator("file")
    @classmethod
    def _absolute(cls, file: str) -> str:
        return file and str(Path(file).expanduser().absolute())

    @model_validator(mode="after")
    def _read(self) -> Self:
        if self.file:
            options = self.column, self.episode_length, self.letters
            self._content = _content(read_text(Path(self.file)), self.file, *options)
        return self

    @property
    def episodic(self) -> bool:
        return isinstance(self.episode_length, int)

    @property
    def scored_trials(self) -> int:
        return 50 if self.episodic else 2000

    def inputs(self) -> dict[str, str]:
        return {self.file: self._content.sha256} if self._content else {}

    def defaults(self, learner: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        if self.episodic:
            return {"task.criterion_trials": Task().criterion_trials}
        defaults = super().defaults(learner, chosen) | FOR_NOISY_RULES | {"run.subjects": 4}
        if self._content is None:
            return defaults
        shape = {key: chosen[key] for key in chosen if key.startswith(("replay.", "hippocampus."))}
        settings = resolve(Section, {"hippocampus.context": 2} | shape)
        slots, context = settings.replay.span + 1, settings.hippocampus.context
        if "hippocampus.context" not in chosen:
            cells = [kinds * slots * settings.hippocampus.assembly for kinds in self._content.kinds]
            context = max(n for n in range(3) if n == 0 or cells[n] <= AFFORDABLE_CELLS)
            if context < 2 and learner == "spiking":
                _say(
                    f"hippocampus.context is lowered to {context}: 2 would need {cells[2]:,} cells."
                )
        needed = (
            slots + context + self.retest if self.retest else math.ceil(1.5 * (slots + context))
        )
        if len(self._content.items) < needed:
            raise InputError(
                f"{self.file} has {len(self._content.items)} tokens. It needs at least {needed}, "
                f"so that sleep has a stretch of {slots + context} to replay."
            )
        window = min(
            StreamTask().criterion_trials, max(self._after_sleep(len(self._content.items)) // 4, 20)
        )
        return defaults | {"hippocampus.context": context, "task.criterion_trials": window}

    def _after_sleep(self, trials: int) -> int:
        return self.retest or min(300 if self.episodic else 4000, trials // 3)

    def schedule(self, rng: np.random.Generator) -> Schedule:
        if self._content is None:
            raise InputError("The sequence protocol needs a file: give --file, or task.file.")
        items, cue = self._content.items, None
        if isinstance(self.episode_length, int):
            items, cue = items.reshape(-1, self.episode_length), self.episode_length - 1
        retest = self._after_sleep(len(items))
        if not 0 < retest < len(items):
            raise InputError(
                f"{self.file} has {len(items)} trials, and needs at least {max(3, retest + 1)}."
            )
        phases = (Wake(items[:-retest]), Sleep(), Wake(items[-retest:]))
        return Schedule(self._content.tokens, phases, cue)


@lru_cache(maxsize=4)
def _content(
    text: str, file: str, column: str, episode_length: int | str, letters: Letters
) -> Content:
    try:
        words = read_tokens(text, column, episode_length, letters)
    except InputError as error:
        raise InputError(f"Cannot read {file}. {error}") from None
    tokens = sorted(set(words))
    if not 2 <= len(tokens) <= MAX_TOKENS or len(words) > MAX_TRIALS:
        raise InputError(
            f"{file} has {len(words):,} tokens, {len(tokens):,} of them different. It needs 2 to "
            f"{MAX_TOKENS} different ones, and with default settings 17 to {MAX_TRIALS:,} in all."
        )
    index = {token: number for number, token in enumerate(tokens)}
    items = np.fromiter(map(index.__getitem__, words), np.int16, len(words))
    runs = (sliding_window_view(items, min(n, len(items))) for n in (1, 2, 3))
    kinds = [len(np.unique(run @ len(tokens) ** np.arange(run.shape[1]))) for run in runs]
    log.warning(f"Read {len(items):,} tokens, {len(tokens)} of them different: {_listed(tokens)}")
    counts = np.bincount(items)
    if rare := [tokens[item] for item in np.flatnonzero(50 * counts < counts.max())]:
        log.warning(f"These are rare. Are they stray text, or misspelt? {_listed(rare)}")
    return Content(tokens, items, hashlib.sha256(Path(file).read_bytes()).hexdigest(), kinds)


def _listed(tokens: list[str]) -> str:
    return " ".join(tokens[:30]) + " ..." * (len(tokens) > 30)


@lru_cache(maxsize=1)
def _say(notice: str) -> None:
    """Once, and not for every job."""
    log.warning(notice)
