"""Finding words in a stream of syllables (Saffran, Aslin and Newport 1996)."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cache
from itertools import pairwise, permutations
from typing import ClassVar

import numpy as np

from scaffold.core.schedule import Array, Probe, Schedule, Trials, Wake
from scaffold.core.settings.section import setting
from scaffold.core.task import mean
from scaffold.tasks.paradigms import (
    PART_WORD_LANGUAGE,
    SYLLABLE_INTERVAL_MS,
    SYLLABLES,
    saffran_trial,
    syllables,
    word_order,
)
from scaffold.tasks.structure import ROUNDS, StructureTask

# For a learner of tokens, the two published languages differ only in their names.
WORDS = PART_WORD_LANGUAGE
TEST_ITEMS = 48  # of each kind; each word comes many times, because replay is noisy


class Kind(IntEnum):
    """The test items. Their two transitions have probabilities 1 and 1, 1/3 and 1, or 0 and 0."""

    WORD = 0
    PART_WORD = 1
    NON_WORD = 2


class Saffran(StructureTask):
    """Four words of three syllables, in random order and without pauses."""

    name: ClassVar[str] = "saffran"
    tokens: ClassVar[Sequence[str]] = SYLLABLES
    replay: ClassVar[Mapping[str, int]] = {"replay.span": 3, "sleep.replays": 20_000}
    scored_trials: ClassVar[int] = 270

    interval_ms: float = setting(
        SYLLABLE_INTERVAL_MS, "Time between syllables", paper=True, gt=0, le=1e6
    )
    criterion_trials: int = setting(60, "Consecutive syllables that it must hold over", ge=1)
    training: int = setting(45, "Plays of each word before sleep", paper=True, **ROUNDS)
    retest: int = setting(45, "Plays of each word after sleep", **ROUNDS)
    tests: int = setting(8, "Trials in each of the probes familiar and new", **ROUNDS)

    def schedule(self, rng: np.random.Generator) -> Schedule:
        training_rng, retest_rng, test_rng = rng.spawn(3)
        word_test = self._word_test(test_rng)
        variant = 0  # there is only one kind of trial
        familiar = [(variant, saffran_trial(test_rng, WORDS)) for _ in range(self.tests)]
        new = [(variant, saffran_trial(test_rng, new_words(test_rng))) for _ in range(self.tests)]
        probes = [word_test, self._probe("familiar", familiar), self._probe("new", new)]
        training = self._speech(training_rng, self.training)
        retest = self._speech(retest_rng, self.retest)
        return self._schedule(training, retest, probes)

    def counted(self, trials: Trials) -> Array:
        return trials["position"] > 0

    def measure(self, trials: Trials, probes: Mapping[str, Trials]) -> dict[str, float]:
        test = probes["words"]
        measures = super().measure(trials, probes)
        # Nothing comes before an item's first syllable, so it says nothing about the item.
        within_item = test["position"] > 0
        for kind in Kind:
            scored = (test["kind"] == kind) & within_item
            measures[f"surprise_{kind.name.lower()}"] = mean(test["surprise"][scored])
        return measures

    def _speech(self, rng: np.random.Generator, repeats: int) -> Wake:
        """Draw a stream in which each word comes `repeats` times."""
        spoken = "".join(WORDS[word] for word in word_order(rng, len(WORDS), repeats))
        items = self._encode(syllables(spoken))
        return Wake(items, {"position": (np.arange(len(items)) % 3).astype(np.int8)})

    def _word_test(self, rng: np.random.Generator) -> Probe:
        """Make the probe of words, part-words and non-words, each heard on its own."""
        kinds = [list(WORDS), part_words(), list(rng.permutation(non_words()))]
        items = np.concatenate([np.resize(kind, TEST_ITEMS) for kind in kinds])
        labels = {
            "kind": np.repeat(list(Kind), 3 * TEST_ITEMS).astype(np.int8),
            "position": np.tile(np.arange(3, dtype=np.int8), len(items)),
        }
        return Probe("words", [self._encode(syllables(item)) for item in items], labels)


def part_words() -> list[str]:
    """List the part-words: the last syllable of one word, then the first two of another."""
    return [first[-2:] + second[:-2] for first, second in permutations(WORDS, 2)]


@cache
def non_words() -> list[str]:
    """List the non-words: three different syllables, with no transition that the speech has."""
    heard: set[tuple[str, str]] = set()
    for first, second in permutations(WORDS, 2):
        heard |= _transitions(first + second)
    items = ("".join(triplet) for triplet in permutations(SYLLABLES, 3))
    return [item for item in items if heard.isdisjoint(_transitions(item))]


def new_words(rng: np.random.Generator) -> list[str]:
    """Draw another language on the same syllables, made of non-words."""
    allowed = set(non_words())
    while True:
        words = ["".join(word) for word in rng.permutation(SYLLABLES).reshape(len(WORDS), -1)]
        if allowed.issuperset(words):
            return words


def _transitions(spoken: str) -> set[tuple[str, str]]:
    """Return the pairs of syllables that follow one another."""
    return set(pairwise(syllables(spoken)))
