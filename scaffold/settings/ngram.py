"""Settings of the ideal observer."""

from typing import Any

from scaffold.settings.section import Section, setting

# At 0, a belief that had rounded to certainty would stay there.
CHANCE: dict[str, Any] = {"ge": 1e-9, "le": 0.5}


class Ngram(Section):
    """The variable-order ideal observer."""

    # Within the bounds of these two, no probability can underflow to zero.
    order: int = setting(12, "Most items of context", ge=0, le=24)
    smoothing: float = setting(
        2.0, "Observations that the next shorter context's estimate is worth", ge=0.001, le=1e6
    )
    memory: float = setting(100.0, "Trials in which short-term counts fade to 1/e", ge=0.1, le=1e6)
    order_switch: float = setting(
        0.0005, "Chance at each use that a context becomes, or stops being, long enough", **CHANCE
    )
    memory_switch: float = setting(
        0.005, "Chance at each trial of a change between long-term and short-term memory", **CHANCE
    )
    lapse: float = setting(
        0.01, "Added to each estimate's probability when beliefs are updated", ge=0, le=1
    )
