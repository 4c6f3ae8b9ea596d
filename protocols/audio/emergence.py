"""Pretrain a small wav2vec 2.0 on synthetic sound, and ask whether structure detection emerges.

Needs the audio extra and espeak-ng. Audio and checkpoints go to results/runs/emergence, and the
same command resumes. docs/structure.md says what the result can and cannot show.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import torch
from transformers.utils.logging import disable_progress_bar

from protocols.common import RESULTS
from scaffold.audio.detection import STIMULUS, emergence, summarise, surprise
from scaffold.audio.figures import plot_emergence, plot_surprise
from scaffold.audio.folders import new_folder
from scaffold.audio.model import checkpoint_folder
from scaffold.audio.pretrain import pretrain
from scaffold.audio.recipe import Recipe
from scaffold.audio.sound import RATE, speak
from scaffold.audio.stimuli import write_stimuli
from scaffold.plots import save

WORK, OUT = RESULTS / "runs/emergence", RESULTS / "audio"
RECIPE = Recipe(size="small", steps=24_000, batch=4, clip_s=3, learning_rate=3e-3)
TUNES, TUNE_S = 1500, 5
VOICES = ("m1", "m3", "m7", "f1", "f2", "f4")
TRIALS = {"saffran": 20, "barascud": 30, "alroumi": 6}  # the ten long patterns cost the most


def note(rng, samples, brightness, decay):
    """A plucked harmonic sound at any pitch. The test tones are steady and have fixed pitches."""
    time = np.arange(samples) / RATE
    pitch = np.exp(rng.uniform(np.log(150), np.log(2400)))
    partials = np.arange(1, 4)[:, None]
    wave = (brightness**partials * np.sin(2 * np.pi * pitch * partials * time)).sum(axis=0)
    return wave * np.minimum(time / 0.004, 1) * np.exp(-decay * time * RATE / samples)


def tune(rng):
    """A new motif of 2 to 12 notes, looped in faint noise with its own tempo and timbre."""
    beat = int(RATE * np.exp(rng.uniform(np.log(0.04), np.log(0.25))))
    brightness, decay = rng.uniform(0.05, 0.7), rng.uniform(0.3, 3)
    motif = np.concatenate([note(rng, beat, brightness, decay) for _ in range(rng.integers(2, 13))])
    wave = np.resize(motif / np.abs(motif).max(), TUNE_S * RATE)
    return 0.5 * wave + rng.normal(0, 0.003, len(wave))


def write_corpus(folder):
    """Tunes, and this project's licence read aloud in voices that the stimuli do not use."""
    rng = np.random.default_rng(0)
    for number in range(TUNES):
        soundfile.write(folder / f"tune-{number:04d}.wav", tune(rng), RATE)
    text = " ".join((Path(__file__).parents[2] / "LICENSE").read_text().split())
    for voice, speed in product(VOICES, (140, 170, 200, 230)):
        speech = speak(text, f"en-gb+{voice}", speed)
        soundfile.write(folder / f"speech-{voice}-{speed}.wav", 0.8 * speech, RATE)


def main():
    torch.set_num_threads(1)
    disable_progress_bar()
    if not (WORK / "corpus").exists():
        with new_folder(WORK / "corpus") as folder:
            write_corpus(folder)
    pretrain(WORK / "corpus", WORK / "run", RECIPE)
    for paradigm, trials in TRIALS.items():
        if not (WORK / paradigm).exists():
            write_stimuli(WORK / paradigm, [paradigm], trials)

    scores = pd.concat(emergence(WORK / "run", WORK / paradigm) for paradigm in TRIALS)
    save(plot_emergence(scores), OUT / "emergence")
    by = [*STIMULUS, "step"]
    losses = scores.groupby(by)[["last_repeat", "closing", "chance"]].mean()
    summarise(scores, by).join(losses, on=by).round(4).to_csv(OUT / "emergence.csv", index=False)

    along_the_trial = {
        name: surprise(checkpoint_folder(WORK / "run", step), WORK / "barascud")
        for name, step in {"trained": RECIPE.steps, "untrained": 0}.items()
    }
    save(plot_surprise(along_the_trial), OUT / "surprise")

    log = pd.read_csv(WORK / "run/training.csv")
    thousands = log.pop("step").add(999) // 1000 * 1000
    log.groupby(thousands).mean().round(3).to_csv(OUT / "training.csv")


if __name__ == "__main__":
    main()
