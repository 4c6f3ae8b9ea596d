"""The community task as Dey et al. gave it to people, with a night in place of their rest."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any, ClassVar, Literal

import numpy as np

from scaffold.core.schedule import Array, Probe, Schedule, Sleep, Trials, Wake, concatenate
from scaffold.core.settings.section import setting
from scaffold.core.task import mean
from scaffold.tasks.srtt import Communities
from scaffold.tasks.structure import select

BLOCK = 201  # trials
CATCHES = 3  # of each kind in a catch block
CUE_LENGTHS = range(10, 15)
CUES = 24  # for each position, in a generation test
NOVEL_CUES = 7  # how many of them are novel in the second test; the first has none


class Catch(IntEnum):
    """The rule that a trial breaks, numbered as in the paper."""

    NONE = 0
    HUB = 1
    COMMUNITY = 2
    DIRECTION = 3


class SrttHuman(Communities):
    """Blocks with catch trials and a generation test, before sleep and after.

    A learner has no breaks, so the blocks are cut from one stream.
    """

    scores_probes: ClassVar[bool] = False  # it has measures of its own for them
    name: ClassVar[str] = "srtt-human"

    # A block must have room for nine catches in visits that are not neighbours.
    members: int = setting(3, "Tokens in a ring", paper=True, ge=3, le=8)
    training_blocks: int = setting(10, "Normal blocks before sleep", paper=True, ge=0, le=10_000)
    training_catch_blocks: int = setting(3, "Catch blocks after them", paper=True, ge=1, le=1000)
    retest_blocks: int = setting(1, "Normal blocks after sleep", paper=True, ge=0, le=10_000)
    retest_catch_blocks: int = setting(1, "Catch blocks after them", paper=True, ge=1, le=1000)
    criterion_trials: int = setting(BLOCK, "Consecutive trials that it must hold over", ge=1)

    def defaults(self, learner: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        # Catches add many contexts, so the span is cut to what the direction rule needs.
        return super().defaults(learner, chosen) | {"replay.span": 2 * self.members}

    def schedule(self, rng: np.random.Generator) -> Schedule:
        stream_rng, catch_rng, first_test_rng, second_test_rng = rng.spawn(4)
        is_catch_block = np.repeat(
            [False, True, False, True],
            [
                self.training_blocks,
                self.training_catch_blocks,
                self.retest_blocks,
                self.retest_catch_blocks,
            ],
        )
        night = BLOCK * (self.training_blocks + self.training_catch_blocks)
        items, labels = self._stream(stream_rng, BLOCK * len(is_catch_block), night)
        labels["catch_block"] = is_catch_block[labels["block"]]
        labels["catch"] = np.zeros(len(items), np.int8)
        for block in np.flatnonzero(is_catch_block).tolist():
            self._add_catches(catch_rng, items, labels["catch"], block)

        def wake(trials: slice) -> Wake:
            return Wake(items[trials], select(labels, trials))

        phases = (
            wake(slice(night)),
            self._generation(first_test_rng, novel_cues=0),
            Sleep(),
            self._generation(second_test_rng, NOVEL_CUES),
            wake(slice(night, None)),
        )
        return Schedule(self.tokens, phases)

    def counted(self, trials: Trials) -> Array:
        return super().counted(trials) & (trials["catch"] == Catch.NONE)

    def measure(self, trials: Trials, probes: Mapping[str, Trials]) -> dict[str, float]:
        normal = trials["catch"] == Catch.NONE
        # Accuracy is about unaltered trials, but catches do count as trials gone by.
        measures = super().measure(select(trials, normal), probes)
        measures |= {
            "trials": len(normal),
            "trials_to_criterion": self._trials_to_criterion(trials),
        }
        for kind in (Catch.HUB, Catch.COMMUNITY, Catch.DIRECTION):
            measures[f"catch_cost_{kind.name.lower()}"] = _catch_cost(trials, kind)
        test = probes["generation"]
        for position in range(self.members + 1):
            asked = test["asked"] & (test["position"] == position)
            measures[f"generation_position_{position}"] = mean(test["correct"][asked])
        # No rule gives the entry, and a novel one is surprising by definition, so it is left out.
        for name, novel in (("familiar", False), ("novel", True)):
            asked = test["asked"] & (test["position"] != 1) & (test["novel"] == novel)
            seen = normal & (trials["position"] != 1) & (trials["novel"] == novel)
            measures[f"generation_{name}"] = mean(test["correct"][asked])
            measures[f"surprise_{name}"] = mean(trials["surprise"][seen][-self.scored_trials :])
        return measures

    def _stream(self, rng: np.random.Generator, length: int, night: int) -> tuple[Array, Trials]:
        """Draw a stream without catches: source entries until the night, and all after it."""
        entry_times = np.arange(1, length + 1, self.members + 1)
        visits_before = int((entry_times < night).sum())
        before = self._draw_entries(rng, "source", visits_before)
        after = self._draw_entries(rng, "all", len(entry_times) - visits_before)
        items, labels = self._labelled_visits(np.concatenate([before, after]))
        labels["block"] = (np.arange(len(items)) // BLOCK).astype(np.int16)
        return items[:length], select(labels, slice(length))

    def _labelled_visits(self, entries: Array) -> tuple[Array, Trials]:
        """Return these entries' visits as a stream, with each item's `position` and `novel`."""
        items = self.visits(entries).ravel()
        novel = np.repeat(np.isin(entries, self.entries("novel")), self.members + 1)
        return items, {
            "position": (np.arange(len(items)) % (self.members + 1)).astype(np.int8),
            # The hub is predicted from the visit that it ends, so it belongs to that one.
            "novel": np.concatenate([[False], novel[:-1]]),
        }

    def _draw_entries(
        self, rng: np.random.Generator, environment: Literal["all", "source", "novel"], count: int
    ) -> Array:
        return rng.choice(self.entries(environment), count)

    def _add_catches(
        self, rng: np.random.Generator, items: Array, kinds: Array, block: int
    ) -> None:
        """Alter nine of the block's whole visits in place, no two of them neighbours."""
        visit_length = self.members + 1
        block_start = block * BLOCK
        block_end = block_start + BLOCK
        hubs = np.arange(visit_length, len(items), visit_length)  # where each visit begins
        hubs = hubs[(hubs >= block_start + visit_length) & (hubs + visit_length <= block_end)]
        order = rng.permutation(np.repeat([Catch.HUB, Catch.COMMUNITY, Catch.DIRECTION], CATCHES))
        count = len(order)
        # Choose among fewer visits, then put one more between each two, so that none are adjacent.
        packed = np.sort(rng.choice(len(hubs) - count + 1, count, replace=False))
        spread = packed + np.arange(count)
        for hub_index, kind in zip(hubs[spread], order, strict=True):
            altered = self._alter_visit(rng, items, hub_index, kind)
            kinds[altered] = kind

    def _alter_visit(
        self, rng: np.random.Generator, items: Array, hub_index: int, kind: Catch
    ) -> int | Array:
        """Break one rule in the visit that begins at this index. Return the altered indices."""
        ring_tokens = np.arange(self.hub)
        entry_index = hub_index + 1
        after_entry = np.arange(entry_index + 1, entry_index + self.members)
        if kind == Catch.HUB:
            neighbours = items[[hub_index - 1, entry_index]]
            items[hub_index] = rng.choice(np.setdiff1d(ring_tokens, neighbours))
            return hub_index
        if kind == Catch.COMMUNITY:
            altered = rng.choice(after_entry)
            in_other_ring = ring_tokens // self.members != items[entry_index] // self.members
            items[altered] = rng.choice(ring_tokens[in_other_ring])
            return int(altered)
        items[after_entry] = items[after_entry[::-1]]
        return after_entry

    def _generation(self, rng: np.random.Generator, novel_cues: int) -> Probe:
        """Make a generation test: short stretches, each with its last token asked for."""
        stretches = []
        labels = []
        for position in range(self.members + 1):
            cue_lengths = rng.permutation(np.resize(CUE_LENGTHS, CUES))
            for number, cue_length in enumerate(cue_lengths):
                novel = number < novel_cues
                items, item_labels = self._generation_trial(rng, position, cue_length, novel)
                stretches.append(items)
                labels.append(item_labels)
        return Probe("generation", stretches, concatenate(labels))

    def _generation_trial(
        self, rng: np.random.Generator, position: int, cue_length: int, novel: bool
    ) -> tuple[Array, Trials]:
        """Draw a cue, and the token at this position after it, with their labels.

        A familiar one has only source entries.
        """
        visit_length = self.members + 1
        # Enough visits come first to fill the longest cue, and two more only set the direction.
        tested_visit = max(CUE_LENGTHS) // visit_length + 3
        entries = self._draw_entries(rng, "all" if novel else "source", tested_visit + 2)
        entries[tested_visit] = self._draw_entries(rng, "novel" if novel else "source", 1)[0]
        items, labels = self._labelled_visits(entries)
        # The hub that is asked for is the one that ends the visit.
        offset = visit_length if position == 0 else position
        asked_index = tested_visit * visit_length + offset
        shown = slice(asked_index - cue_length, asked_index + 1)
        asked = np.arange(cue_length + 1) == cue_length
        return items[shown], select(labels, shown) | {"asked": asked}


def _catch_cost(trials: Trials, kind: Catch) -> float:
    """Return the surprise at a catch, less that at its position in catch blocks' other trials."""
    surprise = trials["surprise"]
    position = trials["position"]
    caught = trials["catch"] == kind
    if kind == Catch.DIRECTION:
        caught &= position == 2  # what comes later follows from it, whichever the direction
    normal = trials["catch_block"] & (trials["catch"] == Catch.NONE)
    usual_surprise = {
        place: mean(surprise[normal & (position == place)]) for place in np.unique(position[caught])
    }
    return mean(surprise[caught] - [usual_surprise[place] for place in position[caught]])
