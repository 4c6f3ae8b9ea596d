"""Replay sources: the part of the model that decides what a night replays, and when."""

from typing import ClassVar, NamedTuple

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.core.seeds import Subject
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import FREE, Code
from scaffold.spiking.plan import MAX_STEPS
from scaffold.spiking.replay.memories import Experience

NO_MEMORY = -1


class Replays(NamedTuple):
    """Replay events, as a source gives them. Only `memory` is needed.

    Attributes:
        memory: (event,): the row of the `Experience` that each event replays, or -1 for none.
        kinds: (event, slot): what is replayed, where that is not simply the memory as it was
            stored. Take them from `Experience.kinds`. -1 leaves a slot free, for the network to
            complete.
        onsets: (event, slot): when each slot starts; by default 0, 1, 2 and so on. The unit is
            `task.interval_ms / sleep.compression`, so that compression acts on every source.
    """

    memory: Array
    kinds: Array | None = None
    onsets: Array | None = None


class ReplaySource:
    """Derive from this to choose what sleep replays, and write `replay`.

    `sleep.shuffle`, `sleep.fragment` and `sleep.reverse` are then applied to what it gives.

    Args:
        code: The hippocampus's layout, with its `slots` and `tokens`. It is kept as `self.code`.
        settings: All of the subject's. They are kept as `self.settings`.
        subject: The source of any randomness outside `replay`, as in `subject.rng("a purpose")`.

    Example:
        >>> class InOrder(scaffold.ReplaySource):
        ...     def replay(self, experience, events, rng):
        ...         return scaffold.Replays(np.array(events) % len(experience))
        >>> class Rehearsing(scaffold.Spiking):
        ...     source = InOrder
    """

    # Whether it acts on `Experience.cued` and `sleep.cue_bias`. If not, cueing is refused.
    uses_cues: ClassVar[bool] = False

    def __init__(self, code: Code, settings: Settings, subject: Subject) -> None:
        """Called once for each subject."""
        self.code = code
        self.settings = settings

    def replay(self, experience: Experience, events: range, rng: np.random.Generator) -> Replays:
        """Return some of a night's events. It is called again for the next, until the night ends.

        Args:
            experience: The memories of all wake phases so far.
            events: Which of the night's `sleep.replays` events to give; 4,096 at most.
            rng: The source of any randomness. It is new for each night.
        """
        raise InputError(f"The replay source {type(self).__name__} needs a replay method.")


class Scripted(ReplaySource):
    """Draws each event from all memories at random, a cued one `sleep.cue_bias` times as often."""

    uses_cues = True

    def replay(self, experience: Experience, events: range, rng: np.random.Generator) -> Replays:
        cue_bias = self.settings.sleep.cue_bias
        draws = rng.random(len(events))
        if cue_bias == 1:  # the search below then has an answer in closed form
            memory = np.ceil(draws * len(experience)).astype(int) - 1
            return Replays(np.maximum(memory, 0))
        cumulative_odds = np.cumsum(np.where(experience.cued, cue_bias, 1.0))
        return Replays(np.searchsorted(cumulative_odds, draws * cumulative_odds[-1]))


def checked(
    replays: Replays, name: str, events: int, experience: Experience, met: Array
) -> tuple[Array, Array, Array | None]:
    """Return the memory, kinds and onsets that a source gave, or refuse what cannot be played.

    `met` says which kinds the subject has met. Only those have cells that can spike.
    """

    def refusal(reason: str) -> InputError:
        return InputError(f"The replay source {name} {reason}.")

    def as_array(field: str, shape: tuple[int, ...], whole: bool, low: int, high: int) -> Array:
        values = np.array(getattr(replays, field))
        if values.shape != shape:
            raise refusal(f"gave {field} of shape {values.shape}, where {shape} was asked for")
        is_number = values.dtype.kind in ("iu" if whole else "iuf")
        if not (is_number and low <= values.min() and values.max() <= high):
            numbers = "integers" if whole else "numbers"
            raise refusal(f"must give {field} as {numbers} from {low} to {high:,}")
        return values.astype(int if whole else float, copy=False)

    if not isinstance(replays, Replays):
        raise refusal(f"must return scaffold.Replays, and returned {type(replays).__name__}")
    memories, slots = experience.kinds.shape
    lowest = 0 if replays.kinds is None else NO_MEMORY
    memory = as_array("memory", (events,), True, lowest, memories - 1)
    if replays.kinds is None:
        kinds = experience.kinds[memory]
    else:
        kinds = as_array("kinds", (events, slots), True, FREE, len(met) - 1)
        if not met[kinds[kinds != FREE]].all():
            raise refusal("gave a kind that the subject has not met yet")
    if replays.onsets is None:
        return memory, kinds, None
    return memory, kinds, as_array("onsets", (events, slots), False, 0, MAX_STEPS)
