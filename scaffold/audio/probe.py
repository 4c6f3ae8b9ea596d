"""A wav2vec 2.0 model's surprise at each element of a sound: its masked contrastive loss."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from scaffold.audio.model import frame_edges
from scaffold.audio.sound import RATE, read, standardised
from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.core.seeds import Subject


class Listening:
    """One sound, taken through the convolutions and the quantiser once for all its elements."""

    @torch.inference_mode()
    def __init__(self, model: Any, wave: Array) -> None:
        self.model = model
        sound = torch.as_tensor(standardised(wave), device=model.device)[None]
        convolved = model.wav2vec2.feature_extractor(sound).transpose(1, 2)
        self.frames, features = model.wav2vec2.feature_projection(convolved)
        codes, _ = model.quantizer(features)
        self.targets = model.project_q(codes)[0]

    @torch.inference_mode()
    def predict(self, masked: Array) -> torch.Tensor:
        """Return the model's guess at every frame up to the last masked one.

        Dropping the later frames equals transformers' attention mask, which also zeroes them
        ahead of the positional convolution.
        """
        heard = self.frames[:, : masked[-1] + 1].clone()
        heard[0, masked] = self.model.wav2vec2.masked_spec_embed
        hidden_states = self.model.wav2vec2.encoder(heard)[0]
        return self.model.project_hid(hidden_states)[0]

    @torch.inference_mode()
    def loss(self, masked: Array, scored: Array, negatives: Array) -> tuple[float, float]:
        """Return the scored frames' mean contrastive loss, and its value at chance.

        Chance is the loss of a model with no preference. As in transformers, a negative that has
        the target's own code is left out. So a collapsed codebook has a loss near zero, and only
        the second number gives it away.
        """
        targets = self.targets[scored][None]
        distractors = self.targets[negatives][:, None].expand(-1, len(scored), -1)
        logits = self.model.compute_contrastive_logits(
            targets,
            distractors,
            self.predict(masked)[scored],
            self.model.config.contrastive_logits_temperature,
        )
        same_code = (distractors == targets).all(dim=-1)
        logits[1:][same_code] = -torch.inf  # row 0 is the target's
        loss = -logits.log_softmax(dim=0)[0].mean().item()
        chance = (~same_code).sum(dim=0).log1p().mean().item()
        return loss, chance


def element_frames(
    config: Any, samples: int, elements: pd.DataFrame
) -> tuple[list[Array], list[Array]]:
    """Return the frames that overlap each element, and the frames that lie wholly inside it."""
    starts, ends = frame_edges(config, samples)
    # Columns of samples, so that comparing them with the frames gives (element, frame).
    onsets = np.rint(elements[["onset_s"]].to_numpy() * RATE)
    offsets = np.rint(elements[["offset_s"]].to_numpy() * RATE)
    overlapping = (ends > onsets) & (starts < offsets)
    inside = (starts >= onsets) & (ends <= offsets)
    return [np.flatnonzero(row) for row in overlapping], [np.flatnonzero(row) for row in inside]


def draw_negatives(
    rng: np.random.Generator, tokens: Array, inside: list[Array], wanted: int
) -> dict[str, Array]:
    """Draw about `wanted` frames for each kind of element, equally many from each other kind.

    Elements of one kind share their negatives, so that only their context sets them apart.
    """
    frames = np.concatenate(inside)
    frame_tokens = np.repeat(tokens, [len(element) for element in inside])
    kinds = np.unique(tokens)
    per_kind = max(1, round(wanted / (len(kinds) - 1)))
    drawn = np.array([rng.choice(frames[frame_tokens == kind], per_kind) for kind in kinds])
    return {kind: drawn[kinds != kind].ravel() for kind in kinds}


def probe_sound(
    model: Any, path: Path, elements: pd.DataFrame, seed: int = 0, only: Array | None = None
) -> pd.DataFrame:
    """Return a sound's rows of the onset table, or `only` some, with `surprise` and `chance`."""
    wave = read(path)
    tokens = elements["token"].to_numpy()
    masked, inside = element_frames(model.config, len(wave), elements)
    if len(set(tokens)) < 2 or any(len(frames) == 0 for frames in inside):
        raise InputError(
            f"{path} needs two or more kinds of element, and each element must lie within the "
            "sound and hold a whole frame (45 ms is enough). Check its onsets."
        )
    rng = Subject(seed, 0).rng(path.name)  # the same negatives for every checkpoint
    negatives = draw_negatives(rng, tokens, inside, model.config.num_negatives)
    listening = Listening(model, wave)
    rows = np.arange(len(tokens)) if only is None else np.flatnonzero(only)
    losses = [listening.loss(masked[row], inside[row], negatives[tokens[row]]) for row in rows]
    surprise, chance = np.reshape(losses, (-1, 2)).T
    return elements.iloc[rows].assign(surprise=surprise, chance=chance)
