"""From hidden states to chunk boundaries, and from boundaries to context tags.

Arrays are (run, position), as in `online`. Nothing looks across the `breaks` within a run.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from scaffold.baselines.bptt import Optimiser
from scaffold.baselines.network import TOKEN, Layer, Network, each_item
from scaffold.core.schedule import Array, since_break

type Tag = Literal["previous", "current", "delayed", "constant"]
type Breaks = Array | bool
type Detector = Callable[[Array, Breaks], Array]  # which items of some runs begin a chunk


def cosine_distances(states: Array, breaks: Breaks = False) -> Array:
    """Return the cosine distance of each (run, position, unit) state from the one before it.

    It is 1 if either state is all zero.
    """
    norms = np.sqrt(np.einsum("rpu,rpu->rp", states, states, dtype=float))
    overlap = np.einsum("rpu,rpu->rp", states, _earlier(states, 0), dtype=float)
    scale = norms * _earlier(norms, 0, breaks)
    return 1 - overlap / np.where(scale > 0, scale, np.inf)


def mark_boundaries(
    distances: Array, boundary: str, threshold: float, breaks: Breaks = False
) -> Array:
    """Return which items sleep takes to begin a chunk."""
    if boundary == "drop":
        return distances > _later(distances, np.inf, breaks)
    cutoff = np.median(distances) if boundary == "median" else threshold
    far = distances >= cutoff
    return far & ~_later(far, False, breaks)


def table_detector(runs: Array, marks: Array, tokens: int, breaks: Breaks = False) -> Detector:
    """Return a detector that expects a boundary after each token mostly followed by one."""
    run_start = tokens  # the start of a run counts as one more token
    previous_tokens = _earlier(runs, run_start, breaks).ravel()
    votes = 2 * marks.ravel() - 1  # +1 for a boundary, -1 for none
    balance = np.bincount(previous_tokens, weights=votes, minlength=tokens + 1)

    def detect(new_runs: Array, new_breaks: Breaks) -> Array:
        return balance[_earlier(new_runs, run_start, new_breaks)] > 0

    return detect


def rnn_detector(
    runs: Array,
    marks: Array,
    tokens: int,
    units: int,
    optimiser: Optimiser,
    rng: np.random.Generator,
    breaks: Breaks = False,
) -> Detector:
    """Return a context RNN as a detector, trained on the marks in one pass at window 1."""
    stack = [Layer(units, channel=TOKEN), Layer(2, recurrent=False)]
    network = Network.random(stack, tokens, rng)
    network.train(runs.ravel(), each_item(runs, 1, "final", breaks), marks.ravel(), optimiser)

    def detect(new_runs: Array, new_breaks: Breaks) -> Array:
        scores = network.predict(new_runs.ravel(), each_item(new_runs, 1, "final", new_breaks))
        return (scores[:, 1] > scores[:, 0]).reshape(new_runs.shape)

    return detect


def context_tags(runs: Array, boundaries: Array, tag: Tag, breaks: Breaks = False) -> Array:
    """Return the token that tags each item. Until there is a boundary, it is the run's first."""
    if tag == "constant":
        return np.zeros_like(runs)
    positions = np.arange(runs.shape[1])
    chunk_start = np.maximum.accumulate(np.where(boundaries | breaks, positions, 0), axis=1)
    if tag == "delayed":
        tag_position = _earlier(chunk_start, 0)
    elif tag == "previous":
        # The previous chunk is the one that holds the item just before this chunk's start.
        tag_position = np.take_along_axis(_earlier(chunk_start, 0), chunk_start, axis=1)
    else:
        tag_position = chunk_start
    last_break = positions - since_break(np.broadcast_to(breaks, runs.shape))
    return np.take_along_axis(runs, np.maximum(tag_position, last_break), axis=1)


def _earlier(values: Array, fill: float, breaks: Breaks = False) -> Array:
    """Return the value before each position, or `fill` at a run's start and after a break."""
    dtype = np.promote_types(values.dtype, np.int16)
    filler = np.full_like(values[:, :1], fill, dtype)
    shifted = np.concatenate([filler, values[:, :-1]], axis=1)
    return np.where(breaks, filler, shifted)


def _later(values: Array, fill: float, breaks: Breaks = False) -> Array:
    """Return the value after each position, or `fill` at a run's end and before a break."""
    is_last = np.roll(np.broadcast_to(breaks, values.shape), -1, axis=1)
    is_last[:, -1] = True
    shifted = np.roll(values, -1, axis=1)
    return np.where(is_last, np.array(fill, values.dtype), shifted)
