"""Sound as wav2vec 2.0 takes it: one channel at 16 kHz."""

import subprocess
from io import BytesIO
from pathlib import Path
from shutil import which

import numpy as np
import soundfile
from scipy.signal import resample_poly

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array

RATE = 16_000
SUFFIXES = (".aif", ".aiff", ".flac", ".mp3", ".ogg", ".opus", ".wav")


def open_sound(source: Path | BytesIO) -> soundfile.SoundFile:
    """Open a sound file for reading, or refuse one that is not sound."""
    try:
        return soundfile.SoundFile(source)
    except soundfile.LibsndfileError as error:
        raise InputError(f"Cannot read {source} as sound: {error.error_string}") from error


def read(source: Path | BytesIO, start_s: float = 0, seconds: float | None = None) -> Array:
    """Return a sound, mixed down and resampled. Only the part asked for is decoded."""
    with open_sound(source) as file:
        rate = file.samplerate
        try:
            file.seek(int(start_s * rate))
            frames = -1 if seconds is None else int(np.ceil(seconds * rate))
            channels = file.read(frames, "float32", always_2d=True, fill_value=0)
        except soundfile.LibsndfileError as error:
            raise InputError(f"{source} is damaged: {error.error_string}") from error
    if not np.isfinite(channels).all():
        raise InputError(f"{source} holds samples that are not finite numbers.")
    wave = resample_poly(channels.mean(axis=1), RATE, rate)
    return wave if seconds is None else wave[: int(seconds * RATE)]


def speak(text: str, voice: str = "en-us", words_a_minute: int = 175) -> Array:
    """Return the text spoken by espeak-ng. Phonemes go between double square brackets."""
    if not which("espeak-ng"):
        raise InputError(
            "Synthetic speech needs the program espeak-ng (`apt install espeak-ng` or "
            "`brew install espeak-ng`). For the stimuli, --syllables takes recordings instead."
        )
    command = ["espeak-ng", "--stdout", "-v", voice, "-s", str(words_a_minute)]
    spoken = subprocess.run(command, input=text.encode(), capture_output=True, check=True)
    return read(BytesIO(spoken.stdout))


def standardised(wave: Array) -> Array:
    """Return the wave at zero mean and unit variance, as transformers' feature extractor does."""
    return ((wave - wave.mean()) / np.sqrt(wave.var() + 1e-7)).astype(np.float32)
