"""Building, loading and finding wav2vec 2.0 models."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import Wav2Vec2Config, Wav2Vec2ForPreTraining

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array

# What differs from transformers' defaults, which are the base architecture.
SIZES: dict[str, dict[str, Any]] = {
    "small": {
        # Two layers with the base model's receptive field and stride, at far less cost.
        "conv_dim": (64, 64),
        "conv_kernel": (120, 8),
        "conv_stride": (40, 8),
        "feat_extract_norm": "layer",  # group norm would pool over the whole sound
        "do_stable_layer_norm": True,
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "num_conv_pos_embeddings": 64,
        "num_conv_pos_embedding_groups": 8,
        "num_codevectors_per_group": 32,
        "codevector_dim": 16,
        "proj_codevector_dim": 16,
        "num_negatives": 20,
        "mask_time_prob": 0.4,
        "mask_time_length": 5,
        "hidden_dropout": 0.0,
        "activation_dropout": 0.0,
        "attention_dropout": 0.0,
        "layerdrop": 0.0,
    },
    "base": {"mask_time_prob": 0.65},
}


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def build(size: str) -> Any:
    """Return an untrained model, with weights from PyTorch's global random state."""
    model: Any = Wav2Vec2ForPreTraining(Wav2Vec2Config(**SIZES[size]))
    if size == "small":
        _start_as_pooling(model.wav2vec2.feature_extractor.conv_layers[-1].conv)
    _keep_codes_possible(model.quantizer)
    return model.to(device())


def _keep_codes_possible(quantiser: Any) -> None:
    """Floor each code's probability near exp(-80), which is too small to alter any loss.

    If it underflows to zero, the gradient of transformers' diversity loss is NaN.
    """

    def floored(_layer: Any, _inputs: Any, logits: torch.Tensor) -> torch.Tensor:
        groups = logits.unflatten(-1, (quantiser.num_groups, -1))
        floor = groups.detach().amax(-1, keepdim=True) - 80
        return groups.clamp(min=floor).flatten(-2)

    quantiser.weight_proj.register_forward_hook(floored)


@torch.no_grad()
def _start_as_pooling(conv: Any) -> None:
    """Set a convolution to sum each channel over time.

    From random weights, a short run barely leaves chance.
    """
    conv.weight.copy_(torch.eye(conv.in_channels)[..., None])


def load(checkpoint: str | Path) -> Any:
    """Load a model from a folder or a Hugging Face name, if it holds all that the loss needs."""
    if any(Path(checkpoint).glob("step-*")):
        raise InputError(f"{checkpoint} is a whole run. Name one of its step-* folders.")
    try:
        loaded: Any = Wav2Vec2ForPreTraining.from_pretrained(
            checkpoint, dtype=torch.float32, output_loading_info=True
        )
    except (OSError, SafetensorError) as error:
        raise InputError(f"Cannot load the checkpoint {checkpoint}: {error}") from error
    model, report = loaded
    _require_pretraining_weights(checkpoint, model, report["missing_keys"])
    return model.to(device()).eval()


def _require_pretraining_weights(
    checkpoint: str | Path, model: Any, missing_keys: Iterable[str]
) -> None:
    """Refuse a checkpoint that lacks any of the weights that pretraining learns."""
    missing = set(missing_keys)
    if not hasattr(model.wav2vec2, "masked_spec_embed"):  # its configuration turns masking off
        missing.add("wav2vec2.masked_spec_embed")
    if missing:
        parts = sorted({name.removeprefix("wav2vec2.").split(".")[0] for name in missing})
        raise InputError(
            f"{checkpoint} has no weights for: {', '.join(parts)}. Without the trained quantiser, "
            "projections and mask embedding, the contrastive loss means nothing. Fine-tuning "
            "drops them, so use a wav2vec 2.0 checkpoint saved from pretraining."
        )


def frame_edges(config: Any, samples: int) -> tuple[Array, Array]:
    """Return each frame's first sample, and the sample after its last."""
    width = 1
    stride = 1
    for kernel, step in zip(config.conv_kernel, config.conv_stride, strict=True):
        width += (kernel - 1) * stride
        stride *= step
    frames = max(0, (samples - width) // stride + 1)
    starts = np.arange(frames) * stride
    return starts, starts + width


def checkpoint_folder(run: Path, step: int) -> Path:
    return run / f"step-{step:07d}"


def checkpoints(run: Path) -> dict[int, Path]:
    """Return a run's checkpoint folders by step, in order."""
    found = {}
    for path in run.glob("step-*"):
        number = path.name.removeprefix("step-")
        if number.isdecimal():
            found[int(number)] = path
    if not found:
        raise InputError(f"{run} has no checkpoints: folders named step-0, step-100 and so on.")
    return dict(sorted(found.items()))
