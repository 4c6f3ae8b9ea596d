"""Self-supervised pretraining that can be stopped and resumed."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from scaffold.audio.corpus import Corpus
from scaffold.audio.folders import new_folder
from scaffold.audio.model import SIZES, build, checkpoint_folder, frame_edges
from scaffold.audio.recipe import Recipe
from scaffold.core.errors import InputError
from scaffold.core.locks import file_lock
from scaffold.core.schedule import Array
from scaffold.core.seeds import Subject

WARM_UP = 0.08  # of the steps
GUMBEL_TEMPERATURES = (2.0, 0.5)  # at the first step and the last
SAVE_EVERY_S = 300  # logarithmic checkpoints alone could lose most of a run


def pretrain(audio: Path, out: Path, recipe: Recipe) -> None:
    """Train on the folder `audio`, or carry on with the run that is in `out`."""
    corpus = Corpus(audio, recipe.clip_s)
    print(f"Audio: {corpus}", file=sys.stderr)
    description = asdict(recipe) | {"audio": corpus.fingerprint(), "model": SIZES[recipe.size]}
    _start_or_check_run(out, description)
    try:
        with file_lock(out / ".lock", wait=False), torch.random.fork_rng():
            _train(corpus, out, recipe)
    except TimeoutError as error:
        raise InputError(f"Another process is training in {out}.") from error


def checkpoint_steps(steps: int) -> set[int]:
    """Return the steps that get a checkpoint: 0, 1, 3, 10, 30 and so on, and the last."""
    candidates = [0, steps]
    for power in range(len(str(steps))):
        candidates += [10**power, 3 * 10**power]
    return {step for step in candidates if step <= steps}


def _start_or_check_run(out: Path, description: dict[str, Any]) -> None:
    """Start a run in `out`, or refuse if the run that is there has another description."""
    text = json.dumps(description, indent=2)
    path = out / "pretraining.json"
    if not path.exists():
        with new_folder(out) as draft:
            (draft / path.name).write_text(text)
    saved = json.loads(path.read_text())
    current = json.loads(text)  # through JSON too, so that tuples compare as lists
    changes = [
        f"{key} was {saved.get(key)}, is {value}"
        for key, value in current.items()
        if saved.get(key) != value
    ]
    if changes:
        raise InputError(f"{out} holds another run ({'; '.join(changes)}). Choose another --out.")


def _train(corpus: Corpus, out: Path, recipe: Recipe) -> None:
    """Take the steps that remain, saving at each checkpoint and every few minutes."""
    torch.manual_seed(recipe.seed)
    model = build(recipe.size).train()
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), eps=1e-6)
    log = _restore(out, model, optimiser)
    kept_steps = checkpoint_steps(recipe.steps)
    _save(out, model, optimiser, log, kept_steps)
    saved_at = monotonic()
    remaining = range(len(log) + 1, recipe.steps + 1)
    for step in tqdm(remaining, f"Training on {model.device}", disable=None):
        log.append(_update(model, optimiser, corpus, recipe, step))
        if step in kept_steps or monotonic() - saved_at > SAVE_EVERY_S:
            _save(out, model, optimiser, log, kept_steps)
            saved_at = monotonic()


def _update(
    model: Any, optimiser: torch.optim.Optimizer, corpus: Corpus, recipe: Recipe, step: int
) -> dict[str, float]:
    """Take one step of training on a random batch, and return its row of the log."""
    # Every draw follows from the seed and the step, so a resumed run needs no random state.
    rng = Subject(recipe.seed, 0).rng("pretraining", step)
    torch.manual_seed(int(rng.integers(2**63)))
    _anneal(model, optimiser, recipe, step)
    clips = corpus.clips(rng, recipe.batch)
    mask, negatives = draw_masks(rng, model.config, *clips.shape)
    output = model(
        torch.as_tensor(clips, device=model.device),
        mask_time_indices=torch.as_tensor(mask, device=model.device),
        sampled_negative_indices=torch.as_tensor(negatives, device=model.device),
    )
    masked_frames = int(mask.sum())
    optimiser.zero_grad()
    (output.loss / masked_frames).backward()
    gradient_norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    if not gradient_norm.isfinite():
        raise InputError(f"Training diverged at step {step}. Lower --learning-rate.")
    optimiser.step()
    return {
        "step": step,
        "contrastive_loss": output.contrastive_loss.item() / masked_frames,
        "codebook_perplexity": output.codevector_perplexity.item(),
    }


def _anneal(model: Any, optimiser: torch.optim.Optimizer, recipe: Recipe, step: int) -> None:
    """Set this step's learning rate and quantiser temperature.

    The rate rises and falls linearly, and the quantiser cools geometrically.
    """
    progress = step / (recipe.steps + 1)
    rate = np.interp(progress, [0, WARM_UP, 1], [0, recipe.learning_rate, 0])
    optimiser.param_groups[0]["lr"] = float(rate)
    hot, cold = GUMBEL_TEMPERATURES
    model.set_gumbel_temperature(hot * (cold / hot) ** progress)


def draw_masks(
    rng: np.random.Generator, config: Any, clips: int, samples: int
) -> tuple[Array, Array]:
    """Draw spans of frames to mask, and each one's negatives from its clip's other masked frames.

    Negatives count frames through the whole batch. transformers' own samplers are private and
    draw from NumPy's global state.
    """
    frame_starts, _ = frame_edges(config, samples)
    frames = len(frame_starts)
    span = config.mask_time_length
    spans = max(config.mask_time_min_masks, round(config.mask_time_prob * frames / span))
    mask = np.zeros((clips, frames), bool)
    negatives = np.zeros((clips, frames, config.num_negatives), np.int64)
    for clip in range(clips):
        starts = rng.choice(frames - span + 1, spans, replace=False)
        mask[clip, starts[:, None] + np.arange(span)] = True
        masked = np.flatnonzero(mask[clip])
        # A shift of 1 or more round the masked frames never lands on the frame itself.
        shifts = rng.integers(1, len(masked), (len(masked), config.num_negatives))
        others = (np.arange(len(masked))[:, None] + shifts) % len(masked)
        negatives[clip, masked] = clip * frames + masked[others]
    return mask, negatives


def _save(
    out: Path,
    model: Any,
    optimiser: torch.optim.Optimizer,
    log: list[dict[str, float]],
    kept_steps: set[int],
) -> None:
    """Save the state to resume from, the log, and a checkpoint if this step gets one.

    The state goes first, so that no checkpoint is ever ahead of it.
    """
    draft = out / "state.partial"
    state = {"model": model.state_dict(), "optimiser": optimiser.state_dict(), "log": log}
    torch.save(state, draft)
    draft.replace(out / "resume.pt")
    pd.DataFrame(log).to_csv(draft, index=False)
    draft.replace(out / "training.csv")
    step = len(log)
    folder = checkpoint_folder(out, step)
    if step in kept_steps and not folder.exists():
        with new_folder(folder) as checkpoint:
            model.save_pretrained(checkpoint)


def _restore(out: Path, model: Any, optimiser: torch.optim.Optimizer) -> list[dict[str, float]]:
    """Load the saved state, if any, and return the log of the steps behind it."""
    if not (out / "resume.pt").exists():
        return []
    state = torch.load(out / "resume.pt", map_location="cpu", weights_only=True)
    model.load_state_dict(state["model"])
    optimiser.load_state_dict(state["optimiser"])
    return state["log"]
