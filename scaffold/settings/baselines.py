"""Settings of the recurrent networks."""

from typing import Any, Literal

from scaffold.settings.section import Section, setting

Start = Literal["zero", "final", "aligned"]
Tag = Literal["previous", "current", "delayed", "constant"]

UNITS: dict[str, Any] = {"ge": 1, "le": 1024}
WINDOW: dict[str, Any] = {"ge": 1, "le": 1000}
RATE: dict[str, Any] = {"ge": 0, "le": 10}
CLIP = "Largest norm of a gradient; 0 is no limit"
START = (
    "State that a window starts from: zero, the last window's final one, "
    "or the one aligned with its first item"
)


class Recurrent(Section):
    """What both networks have."""

    units: int
    window: int
    start: Start
    rate: float
    momentum: float
    clip: float


class Rnn(Recurrent):
    """The naive RNN."""

    units: int = setting(64, "Cells in a layer", **UNITS)
    window: int = setting(8, "Items of a stream that it reads and backpropagates through", **WINDOW)
    start: Start = setting("zero", START)
    rate: float = setting(1.5e-3, "Learning rate", **RATE)
    momentum: float = setting(0.9, "Momentum of gradient descent", ge=0, lt=1)
    clip: float = setting(5.0, CLIP, ge=0, le=1e6)
    layers: int = setting(1, "Recurrent layers", ge=1, le=16)
    replay: bool = setting(False, "Learn from sleep.replays stored stretches or episodes a night")


class Chunked(Recurrent):
    """The chunked RNN."""

    units: int = setting(50, "Cells in each of the two layers", **UNITS)
    window: int = setting(
        1, "Items of a stream that it backpropagates through", paper=True, **WINDOW
    )
    start: Start = setting("final", START, paper=True)
    rate: float = setting(3e-4, "Learning rate until the first night", paper=True, **RATE)
    rate_after_sleep: float = setting(1e-3, "Learning rate from then on, in any condition", **RATE)
    momentum: float = setting(0.95, "Momentum of gradient descent", paper=True, ge=0, lt=1)
    clip: float = setting(0.0, CLIP, paper=True, ge=0, le=1e6)
    feedback: int = setting(20, "Values that layer 2 sends to layer 1", paper=True, **UNITS)
    replayed: int = setting(20_000, "Latest items replayed in sleep", paper=True, ge=1, le=200_000)
    boundary: Literal["median", "threshold", "drop"] = setting(
        "median",
        "Mark the last item of each run of distances at or above their median or the threshold, "
        "or each item after which the distance drops",
    )
    threshold: float = setting(0.4, "That threshold, a cosine distance", paper=True, ge=0, le=1)
    detector: Literal["table", "rnn"] = setting(
        "table", "What finds boundaries awake: a table by previous token, or a context RNN"
    )
    detector_units: int = setting(10, "Cells in the context RNN", paper=True, **UNITS)
    detector_rate: float = setting(4e-4, "Its learning rate", paper=True, **RATE)
    tag: Tag = setting(
        "previous",
        "The first token of the previous chunk, of the current one, of the current one "
        "a step late, or a constant",
    )
    retag: bool = setting(False, "Find the boundaries anew every night, not only in the first")
