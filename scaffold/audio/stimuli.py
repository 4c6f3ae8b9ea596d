"""The three paradigms as WAV files, with a table of onsets."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from scipy.signal.windows import tukey

from scaffold.audio.folders import new_folder
from scaffold.audio.sound import RATE, SUFFIXES, read, speak
from scaffold.core.errors import InputError, unknown
from scaffold.core.schedule import Array
from scaffold.core.seeds import Subject
from scaffold.tasks import paradigms
from scaffold.tasks.paradigms import Stretch, Trial

PARADIGMS = ("saffran", "barascud", "alroumi")
ONSETS = "onsets.csv"
RAMP_MS = 5
LEVEL = 0.08  # the root mean square of every element, so that loudness tells nothing
VOWELS = {"a": "A:", "i": "i:", "o": "oU", "u": "u:"}  # as espeak-ng's phonemes
SPEAKING_RATE = 260  # words a minute, at which every syllable fits Saffran's interval


def write_stimuli(
    out: Path,
    names: Sequence[str] = PARADIGMS,
    trials: int = 30,
    seed: int = 0,
    recordings: Path | None = None,
    syllable_ms: float | None = None,
) -> pd.DataFrame:
    """Write that many trials of each stimulus of the named paradigms, and return the onsets."""
    for name in names:
        if name not in PARADIGMS:
            raise unknown("paradigm", name, PARADIGMS)
    syllable_ms = syllable_ms or paradigms.SYLLABLE_INTERVAL_MS
    frequencies = paradigms.TONES | paradigms.PATTERN_SOUNDS
    sounds = {name: _tone(hz) for name, hz in frequencies.items()}
    if "saffran" in names:
        sounds |= {name: _syllable(name, recordings, syllable_ms) for name in paradigms.SYLLABLES}
    interval_ms = {
        "saffran": syllable_ms,
        "barascud": paradigms.TONE_INTERVAL_MS,
        "alroumi": paradigms.PATTERN_INTERVAL_MS,
    }
    tables = []
    with new_folder(out) as draft:
        for number in range(trials):
            for paradigm, stimulus, trial in _trials(Subject(seed, number)):
                if paradigm not in names:
                    continue
                file = f"{paradigm}-{stimulus}-{number:03d}.wav".replace("&", "-")
                wave, columns = _render(trial, sounds, interval_ms[paradigm])
                soundfile.write(draft / file, wave, RATE)
                labels = {"file": file, "paradigm": paradigm, "stimulus": stimulus, "trial": number}
                tables.append(pd.DataFrame(labels | columns))
        onsets = pd.concat(tables, ignore_index=True)
        onsets.to_csv(draft / ONSETS, index=False)
    return onsets


def read_onsets(folder: Path) -> pd.DataFrame:
    """Read the table of onsets from a folder that `write_stimuli` made."""
    path = folder / ONSETS
    if not path.is_file():
        raise InputError(f"{folder} has no {ONSETS}. Make it with `scaffold audio stimuli`.")
    columns = ["file", "paradigm", "stimulus", "trial", "element", "token"]
    columns += ["onset_s", "offset_s", "stretch", "repeat", "position"]
    try:
        onsets = pd.read_csv(path, usecols=columns, keep_default_na=False)
        return onsets.astype({"onset_s": float, "offset_s": float, "repeat": int})
    except ValueError as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _trials(subject: Subject) -> Iterator[tuple[str, str, Trial]]:
    """Yield one trial of every stimulus, as (paradigm's name, stimulus's name, trial)."""
    yield "saffran", "words", paradigms.saffran_trial(subject.rng("saffran"))
    for length in paradigms.CYCLE_REPEATS:
        rng = subject.rng("barascud", length)
        cycle = paradigms.draw_cycle(rng, length)
        yield "barascud", f"cycle-{length}", paradigms.barascud_trial(rng, cycle)
    # The sounds swap roles in odd trials, or a model's ease with one would pass for detection.
    pair = np.roll(list(paradigms.PATTERN_SOUNDS), subject.number)
    for pattern in paradigms.PATTERNS:
        yield "alroumi", pattern, paradigms.alroumi_trial(subject.rng(pattern), pattern, pair)


def _render(
    trial: Trial, sounds: dict[str, Array], interval_ms: float
) -> tuple[Array, dict[str, Array]]:
    """Return a trial's waveform, and its columns of the table of onsets."""
    edges = np.rint(np.arange(len(trial.tokens) + 1) * interval_ms * RATE / 1000).astype(int)
    onsets = edges[:-1]
    offsets = onsets + [len(sounds[token]) for token in trial.tokens]
    wave = np.zeros(edges[-1])
    for token, onset, offset in zip(trial.tokens, onsets, offsets, strict=True):
        wave[onset:offset] = sounds[token]
    wave /= max(1, np.abs(wave).max())  # so that the file does not clip
    stretch_names = np.array([stretch.name.lower() for stretch in Stretch])
    columns = {
        "element": np.arange(len(onsets)),
        "token": trial.tokens,
        "onset_s": onsets / RATE,
        "offset_s": offsets / RATE,
        "stretch": stretch_names[trial.stretch],
        "repeat": trial.repeat,
        "position": trial.position,
    }
    return wave, columns


def _tone(frequencies: Sequence[float]) -> Array:
    """Return a tone that is the sum of sine waves at these frequencies, in hertz."""
    time = np.arange(round(paradigms.TONE_MS * RATE / 1000)) / RATE
    return _ramped(np.sin(2 * np.pi * np.outer(frequencies, time)).sum(axis=0))


def _syllable(name: str, recordings: Path | None, interval_ms: float) -> Array:
    """Return the syllable without the silence round it. It is never cut or stretched to fit."""
    if recordings is None:
        consonant = name[0]
        vowel = VOWELS[name[1]]
        wave = speak(f"[[{consonant}'{vowel}]]", words_a_minute=SPEAKING_RATE)
    else:
        wave = read(_recording(name, recordings))
    loud = np.flatnonzero(np.abs(wave) > 0.01 * np.abs(wave).max(initial=0))
    if not len(loud):
        raise InputError(f"The recording of {name!r} is silent.")
    wave = wave[loud[0] : loud[-1] + 1]
    length_ms = 1000 * len(wave) / RATE
    if not paradigms.TONE_MS <= length_ms <= interval_ms:
        raise InputError(
            f"The syllable {name!r} lasts {length_ms:.1f} ms. It must last from "
            f"{paradigms.TONE_MS:g} ms to --syllable-ms, which is {interval_ms:.1f}."
        )
    return _ramped(wave)


def _recording(name: str, folder: Path) -> Path:
    """Find the folder's one recording of this syllable."""
    found = [path for path in folder.glob(f"{name}.*") if path.suffix.lower() in SUFFIXES]
    if len(found) != 1:
        raise InputError(
            f"{folder} has {len(found)} recordings of {name!r}. It needs one, such as "
            f"{name}.wav, for each of: {', '.join(paradigms.SYLLABLES)}."
        )
    return found[0]


def _ramped(wave: Array) -> Array:
    """Fade in and out, against clicks, and set the level."""
    faded = wave * tukey(len(wave), 2 * RAMP_MS * RATE / 1000 / len(wave))
    return LEVEL * faded / np.sqrt(np.mean(faded**2))
