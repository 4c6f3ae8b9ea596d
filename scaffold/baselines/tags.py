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
    """How far each (run, position, unit) state is from the last; 1 if either is all zero."""
    norms = np.sqrt(np.einsum("rpu,rpu->rp", states, states, dtype=float))
    overlap = np.einsum("rpu,rpu->rp", states, _earlier(states, 0), dtype=float)
    scale = norms * _earlier(norms, 0, breaks)
    return 1 - overlap / np.where(scale > 0, scale, np.inf)


def mark_boundaries(
    distances: Array, boundary: str, threshold: float, breaks: Breaks = False
) -> Array:
    """The items that sleep takes to begin a chunk."""
    if boundary == "drop":
        return distances > _later(distances, np.inf, breaks)
    far = distances >= (np.median(distances) if boundary == "median" else threshold)
    return far & ~_later(far, False, breaks)


def table_detector(runs: Array, marks: Array, tokens: int, breaks: Breaks = False) -> Detector:
    """Expect a boundary after each token that was mostly followed by one."""
    # The start of a run counts as one more token.
    votes = np.bincount(_earlier(runs, tokens, breaks).ravel(), 2 * marks.ravel() - 1, tokens + 1)
    return lambda new, breaks: votes[_earlier(new, tokens, breaks)] > 0


def rnn_detector(
    runs: Array,
    marks: Array,
    tokens: int,
    units: int,
    optimiser: Optimiser,
    rng: np.random.Generator,
    breaks: Breaks = False,
) -> Detector:
    """Train the context RNN on the marks, in one pass at window 1."""
    stack = [Layer(units, channel=TOKEN), Layer(2, recurrent=False)]
    network = Network.random(stack, tokens, rng)
    network.train(runs.ravel(), each_item(runs, 1, "final", breaks), marks.ravel(), optimiser)

    def detect(new: Array, breaks: Breaks) -> Array:
        scores = network.predict(new.ravel(), each_item(new, 1, "final", breaks))
        return (scores[:, 1] > scores[:, 0]).reshape(new.shape)

    return detect


def context_tags(runs: Array, boundaries: Array, tag: Tag, breaks: Breaks = False) -> Array:
    """The token that tags each item. Until there is a boundary, it is the run's first."""
    if tag == "constant":
        return np.zeros_like(runs)
    entry = np.maximum.accumulate(
        np.where(boundaries | breaks, np.arange(runs.shape[1]), 0), axis=1
    )
    if tag == "delayed":
        entry = _earlier(entry, 0)
    elif tag == "previous":
        entry = np.take_along_axis(_earlier(entry, 0), entry, axis=1)
    first = np.arange(runs.shape[1]) - since_break(np.broadcast_to(breaks, runs.shape))
    return np.take_along_axis(runs, np.maximum(entry, first), axis=1)


def _earlier(values: Array, first: float, breaks: Breaks = False) -> Array:
    """Each position's predecessor in its run."""
    filler = np.full_like(values[:, :1], first, np.promote_types(values.dtype, np.int16))
    return np.where(breaks, filler, np.concatenate([filler, values[:, :-1]], axis=1))


def _later(values: Array, last: float, breaks: Breaks = False) -> Array:
    ends = np.roll(np.broadcast_to(breaks, values.shape), -1, axis=1)
    ends[:, -1] = True
    return np.where(ends, np.array(last, values.dtype), np.roll(values, -1, axis=1))
