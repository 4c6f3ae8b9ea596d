"""The user's own stream or episodes, from a file."""

import hashlib
import logging
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, PrivateAttr, field_validator, model_validator

from scaffold.core.errors import InputError
from scaffold.core.schedule import MAX_TOKENS, Array, Schedule, Sleep, Wake
from scaffold.core.settings.section import setting
from scaffold.core.task import MAX_TRIALS, StreamTask, Task
from scaffold.core.text import read_text
from scaffold.tasks.sequence_file import Letters, read_tokens

log = logging.getLogger("scaffold")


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
        defaults = super().defaults(learner, chosen) | {"run.subjects": 4}
        if self._content is None:
            return defaults
        window = min(
            StreamTask().criterion_trials, max(self._after_sleep(len(self._content.items)) // 4, 20)
        )
        return defaults | {"task.criterion_trials": window}

    def different_runs(self, length: int) -> int:
        """How many different runs of 1, 2 or 3 items there are."""
        return self._content.kinds[length - 1] if self._content else 0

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
