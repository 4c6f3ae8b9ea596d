"""A folder of audio to train on, read one clip at a time."""

import hashlib
from pathlib import Path

import numpy as np

from scaffold.audio.sound import SUFFIXES, open_sound, read, standardised
from scaffold.core.errors import InputError
from scaffold.core.schedule import Array


class Corpus:
    """The sound files under a folder that are long enough for a clip."""

    def __init__(self, folder: Path, clip_s: float) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder.")
        visible_files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
        seconds = {
            path: _duration(path) for path in visible_files if path.suffix.lower() in SUFFIXES
        }
        self.clip_s = clip_s
        self.files = [path for path in seconds if seconds[path] >= clip_s]
        self.seconds = np.array([seconds[path] for path in self.files])
        self.left_out = len(visible_files) - len(self.files)
        if not self.files:
            raise InputError(
                f"{folder} has no sound file ({', '.join(SUFFIXES)}) as long as a clip, "
                f"{clip_s:g} s. Add some, or lower --clip-s."
            )

    def __str__(self) -> str:
        return (
            f"{len(self.files)} files, {self.seconds.sum() / 60:.1f} minutes "
            f"({self.left_out} left out as too short or of another type)"
        )

    def fingerprint(self) -> str:
        """Return a hash of the files' contents in order, which survives moving the folder."""
        digest = hashlib.sha256()
        for path in self.files:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def clips(self, rng: np.random.Generator, count: int) -> Array:
        """Draw random clips, one to a row. A file is drawn in proportion to its length."""
        chosen = rng.choice(len(self.files), count, p=self.seconds / self.seconds.sum())
        starts = rng.uniform(0, self.seconds[chosen] - self.clip_s)
        clips = []
        for number, start in zip(chosen, starts, strict=True):
            wave = read(self.files[number], start, self.clip_s)
            clips.append(standardised(wave))
        return np.stack(clips)


def _duration(path: Path) -> float:
    """Return a sound file's length in seconds."""
    with open_sound(path) as file:
        return file.frames / file.samplerate
