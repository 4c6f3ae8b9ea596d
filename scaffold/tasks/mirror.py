"""Episodes that end in their own mirror image: Lerner's task and the Number Reduction Task."""

from collections.abc import Mapping
from functools import cache
from itertools import product
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from scaffold.core.schedule import Array, Phase, Probe, Schedule, Trials, Wake
from scaffold.core.settings.section import setting
from scaffold.core.task import Chained, Task, mean

DIGITS = ["1", "4", "9"]
COMPLETION_CUES = 120  # each held-out mirror is cued many times, because replay is noisy
MAX_MIRRORS = 10**6


class Mirrored(Chained, Task):
    """Episodes of which some are kept out of the first day, and so out of its sleep."""

    scores_probes: ClassVar[bool] = False  # it has measures of its own for them
    cue: int
    held_out: int = setting(6, "Mirrors left out of training, to measure completion on", ge=0)

    @property
    def tokens(self) -> list[str]:
        return DIGITS

    @property
    def half(self) -> int:
        """Items in each half of the mirror."""
        return 3

    def episodes(self) -> Array:
        """Return every possible episode, one a row. All are equally likely."""
        raise NotImplementedError

    def schedule(self, rng: np.random.Generator) -> Schedule:
        episodes = self.episodes()
        held_out = self._draw_held_out(rng, episodes)
        probes: list[Phase] = []
        if self.held_out:
            cued = np.resize(rng.permutation(np.flatnonzero(held_out)), COMPLETION_CUES)
            probes = [Probe("held-out", episodes[cued], cue=episodes.shape[1] - self.half)]
        draws = rng.random(self.total)

        def wake(trials: slice) -> list[Phase]:
            first_day = trials.start == 0
            pool = np.flatnonzero(~held_out) if first_day else np.arange(len(episodes))
            chosen = pool[(draws[trials] * len(pool)).astype(int)]
            return [Wake(episodes[chosen], {"held_out": held_out[chosen]}), *probes]

        return Schedule(self.tokens, self.phases(wake), self.cue)

    def _draw_held_out(self, rng: np.random.Generator, episodes: Array) -> Array:
        """Choose the mirrors to hold out, and mark the episodes that end in one of them."""
        base = len(self.tokens)
        # A mirror's number is its second half, read as the digits of a number in this base.
        place_values = base ** np.arange(self.half)
        mirror_numbers = episodes[:, -self.half :] @ place_values
        chosen = rng.permutation(base**self.half)[: self.held_out]
        return np.isin(mirror_numbers, chosen)

    def measure(self, trials: Trials, probes: Mapping[str, Trials]) -> dict[str, float]:
        measures = super().measure(trials, probes)
        if "completion" in trials:
            if "held-out" in probes:
                completed = probes["held-out"]["completion"][:, -self.half :]
            else:  # without held-out mirrors there is nothing to measure it on
                completed = np.empty((0, self.half))
            measures["completion"] = mean(completed.ravel())
            for index, column in enumerate(completed.T):
                lag = 2 * index + 1  # how far back the item is that this one mirrors
                measures[f"completion_lag_{lag}"] = mean(column)
        return measures

    @model_validator(mode="after")
    def _check_number_of_mirrors(self) -> Self:
        mirrors = len(self.tokens) ** self.half
        if mirrors > MAX_MIRRORS:
            raise ValueError(
                f"task.alphabet and task.length give {mirrors:,} mirrors; "
                f"at most {MAX_MIRRORS:,} are allowed"
            )
        if self.held_out >= mirrors:
            raise ValueError(f"task.held_out = {self.held_out} must be below {mirrors}")
        return self


class Mirror(Mirrored):
    """Random digits, then the same in reverse, as in 4 9 1 1 9 4 (Lerner 2017)."""

    name: ClassVar[str] = "mirror"

    alphabet: int = setting(3, "Different digits", paper=True, ge=2, le=100)
    length: int = setting(6, "Items in an episode", paper=True, ge=2, le=30, multiple_of=2)
    cue: int = setting(0, "Items shown before the last is asked for; 0 is all the others", ge=0)

    @property
    def tokens(self) -> list[str]:
        if self.alphabet == len(DIGITS):
            return super().tokens
        return [str(n + 1) for n in range(self.alphabet)]

    @property
    def half(self) -> int:
        return self.length // 2

    def episodes(self) -> Array:
        first_halves = np.indices([self.alphabet] * self.half, np.int16).reshape(self.half, -1).T
        return np.hstack([first_halves, first_halves[:, ::-1]])

    def schedule(self, rng: np.random.Generator) -> Schedule:
        cue = self.cue or self.length - 1
        return Mirrored.schedule(self.model_copy(update={"cue": cue}), rng)

    @model_validator(mode="after")
    def _check_cue_hides_answer(self) -> Self:
        if self.cue >= self.length:
            raise ValueError(f"task.cue = {self.cue} must be below task.length = {self.length}")
        return self


class NumberReduction(Mirrored):
    """The seven responses of Wagner et al. (2004), which run A B C D D C B."""

    name: ClassVar[str] = "nrt"

    cue: int = setting(6, "Responses shown before the last is asked for", ge=1, le=6)

    def episodes(self) -> Array:
        return mirrored_responses()


def reduce_digits(digits: Array) -> Array:
    """Return the responses to each row of digits. Both are coded 0 to 2."""
    responses = [digits[:, 0]]
    for digit in digits.T[1:]:
        # Modulo 3 this gives the same digit for two equal ones, and otherwise the third.
        responses.append(-(responses[-1] + digit) % 3)
    return np.column_stack(responses[1:])


@cache
def mirrored_responses() -> Array:
    """Return the responses to every string of eight digits that gives A B C D D C B."""
    strings = np.array(list(product(range(3), repeat=8)))
    responses = reduce_digits(strings)
    last_three_reversed = responses[:, :3:-1]
    is_mirrored = (responses[:, 1:4] == last_three_reversed).all(axis=1)
    return responses[is_mirrored]
