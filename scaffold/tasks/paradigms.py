"""The stimuli of three classic structure-detection experiments, and what people did with them.

Orhan et al. put all three in one frame: a trial is random, then regular, then random again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from scaffold.core.schedule import Array

# Saffran, Aslin and Newport (1996). Both languages use the same twelve syllables.
SYLLABLE_INTERVAL_MS = 60_000 / 270
NON_WORD_LANGUAGE = ("tupiro", "golabu", "bidaku", "padoti")
NON_WORDS = ("dapiku", "tilado")
PART_WORD_LANGUAGE = ("pabiku", "tibudo", "golatu", "daropi")
PART_WORDS = ("tudaro", "pigola")
SYLLABLES = ("tu", "pi", "ro", "go", "la", "bu", "bi", "da", "ku", "pa", "do", "ti")

# Barascud et al. (2016). A sound is a name and the frequencies in it, in Hz.
TONE_MS = 50.0
TONE_INTERVAL_MS = 50.0
TONES = {f"{hz:.0f}Hz": (float(hz),) for hz in np.geomspace(222, 2000, 20)}
CYCLE_REPEATS = {5: 7, 10: 3, 20: 3}  # Orhan et al. play the first two
# Tones from the onset of a cycle to its detection, in the 25 listeners of
# github.com/pmcharrison/pdec-analysis-2.
HUMAN_DELAY = {10: 18.5, 20: 36.6}

# Al Roumi et al. (2023). Their sounds also last TONE_MS.
PATTERN_INTERVAL_MS = 250.0
PATTERN_SOUNDS = {"A": (350.0, 700.0, 1400.0), "B": (500.0, 1000.0, 2000.0)}
PATTERNS = {
    "Repeat": "AAAAAAAAAAAAAAAA",
    "Alternate": "ABABABABABABABAB",
    "Pairs": "AABBAABBAABBAABB",
    "Quadruplets": "AAAABBBBAAAABBBB",
    "Pairs&Alt.1": "AABBABABAABBABAB",
    "Shrinking": "AAAABBBBAABBABAB",
    "Complex": "ABAAABBBBABBAAAB",
    "Pairs&Alt.2": "ABAABBABABAABBAB",
    "ThreeTwo": "AAABBABBAAABBABB",
    "CenterMirror": "AAAABBABABAABBBB",
}
COMPLEXITY = {  # length in their language of thought; the other three patterns are not rated
    "Repeat": 4,
    "Alternate": 6,
    "Pairs": 6,
    "Quadruplets": 6,
    "Pairs&Alt.1": 12,
    "Shrinking": 15,
    "Complex": 28,
}
# People's d′ for a deviant sound, as a line against complexity.
HUMAN_INTERCEPT = 3.39
HUMAN_SLOPE = -0.092


class Stretch(IntEnum):
    """The three parts of a trial."""

    OPENING = 0
    REGULAR = 1
    CLOSING = 2


@dataclass(frozen=True)
class Trial:
    """A random, a regular and a random stretch. Each field has one value an element."""

    tokens: Array  # names: of SYLLABLES, TONES or PATTERN_SOUNDS
    stretch: Array
    repeat: Array  # earlier plays of this word, cycle or pattern; -1 in the random stretches
    position: Array  # place in the word, cycle or pattern; -1 in the random stretches


def syllables(word: str) -> list[str]:
    """Split a word into its syllables, which have two letters each."""
    return [word[start : start + 2] for start in range(0, len(word), 2)]


def word_order(rng: np.random.Generator, words: int, repeats: int) -> Array:
    """Draw an order in which each word comes `repeats` times, and never twice running.

    There must be three or more words.
    """
    remaining = np.full(words, repeats)
    order: list[int] = []
    while remaining.any():
        weights = remaining.copy()
        if order:
            weights[order[-1]] = 0
        # A word that fills more than half of what is left must come now, or it will meet itself.
        if 2 * weights.max() > remaining.sum():
            weights[weights < weights.max()] = 0
        word = rng.choice(words, p=weights / weights.sum())
        order.append(word)
        remaining[word] -= 1
    return np.array(order)


def saffran_trial(
    rng: np.random.Generator, words: Sequence[str] = NON_WORD_LANGUAGE, repeats: int = 6
) -> Trial:
    """Draw a trial: the syllables shuffled, each word `repeats` times, then shuffled again."""
    spoken = np.array([syllables(word) for word in words])
    order = word_order(rng, len(words), repeats)
    plays_so_far = (order[:, None] == np.arange(len(words))).cumsum(axis=0)  # (play, word)
    earlier_plays = plays_so_far[np.arange(len(order)), order] - 1
    opening = rng.permutation(spoken.ravel())
    closing = rng.permutation(spoken.ravel())
    return _frame(opening, spoken[order], closing, earlier_plays)


def draw_cycle(rng: np.random.Generator, length: int) -> Array:
    """Draw a cycle of `length` different tones."""
    return rng.choice(list(TONES), length, replace=False)


def barascud_trial(
    rng: np.random.Generator, cycle: Sequence[str] | Array, repeats: int | None = None
) -> Trial:
    """Draw a trial: all twenty tones shuffled, the cycle over and over, then its tones shuffled."""
    repeats = repeats or CYCLE_REPEATS.get(len(cycle), 3)
    opening = rng.permutation(list(TONES))
    closing = rng.permutation(cycle)
    return _frame(opening, np.tile(cycle, (repeats, 1)), closing, np.arange(repeats))


def alroumi_trial(
    rng: np.random.Generator,
    pattern: str,
    pair: Sequence[str] | Array = tuple(PATTERN_SOUNDS),
    repeats: int = 3,
) -> Trial:
    """Draw a trial: sixteen random tones, the named pattern on `pair`, then the pair at random."""
    played = np.array([pair["AB".index(letter)] for letter in PATTERNS[pattern]])
    opening = rng.choice(list(TONES), len(played))
    closing = rng.choice(pair, len(played))
    return _frame(opening, np.tile(played, (repeats, 1)), closing, np.arange(repeats))


def _frame(opening: Array, units: Array, closing: Array, repeat: Array) -> Trial:
    """Put the words, cycles or patterns, one a row of `units`, between the two random stretches."""
    count, length = units.shape

    def padded(values: Array) -> Array:
        """Extend a label of the regular stretch to the whole trial, with -1 outside of it."""
        return np.pad(values, (len(opening), len(closing)), constant_values=-1).astype(np.int16)

    return Trial(
        tokens=np.concatenate([opening, units.ravel(), closing]),
        stretch=np.repeat(list(Stretch), [len(opening), units.size, len(closing)]).astype(np.int8),
        repeat=padded(np.repeat(repeat, length)),
        position=padded(np.tile(np.arange(length), count)),
    )
