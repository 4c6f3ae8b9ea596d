"""Conditions: named overlays of settings, so that two differ only in what their name says."""

from typing import Any

PAIR: dict[str, dict[str, Any]] = {"sleep": {}, "wake": {"sleep.replays": 0}}

# These act on the hippocampus, and mean nothing to the baselines.
CONTROLS: dict[str, dict[str, Any]] = {
    "uncompressed": {"sleep.compression": 1.0},
    "shuffled": {"sleep.shuffle": True},
    "no-depression": {"stdp.a_minus": 0.0},
    "shuffled-weights": {"sleep.shuffle_weights": True},
}
