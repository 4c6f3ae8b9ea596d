"""The community task as Dey et al. gave it to people, with a night in place of their rest."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any, ClassVar, Literal

import numpy as np

from scaffold.core.schedule import Array, Probe, Schedule, Sleep, Trials, Wake
from scaffold.core.settings.section import setting
from scaffold.core.task import mean
from scaffold.tasks.srtt import Communities
from scaffold.tasks.structure import select

BLOCK = 201
CATCHES = 3  # of each kind in a catch block
CUE_LENGTHS = range(10, 15)
CUES, NOVEL_CUES = 24, 7  # for each position; only the second test has novel ones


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
        stream, catches, first_test, second_test = rng.spawn(4)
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
        items, labels = self._stream(stream, BLOCK * len(is_catch_block), night)
        labels["catch_block"] = is_catch_block[labels["block"]]
        labels["catch"] = np.zeros(len(items), np.int8)
        for block in np.flatnonzero(is_catch_block).tolist():
            self._add_catches(catches, items, labels["catch"], block)

        def wake(trials: slice) -> Wake:
            return Wake(items[trials], {name: values[trials] for name, values in labels.items()})

        phases = (
            wake(slice(night)),
            self._generation(first_test, novel_cues=0),
            Sleep(),
            self._generation(second_test, NOVEL_CUES),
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
        """Source entries until the night and all entries after it, without catches."""
        cycle = self.members + 1
        entry_times = np.arange(1, length + 1, cycle)
        early = int((entry_times < night).sum())
        entries = np.concatenate(
            [self._draw(rng, "source", early), self._draw(rng, "all", len(entry_times) - early)]
        )
        items, labels = self._visited(entries)
        labels["block"] = (np.arange(len(items)) // BLOCK).astype(np.int16)
        return items[:length], {name: values[:length] for name, values in labels.items()}

    def _visited(self, entries: Array) -> tuple[Array, Trials]:
        items = self.visits(entries).ravel()
        novel = np.repeat(np.isin(entries, self.entries("novel")), self.members + 1)
        return items, {
            "position": (np.arange(len(items)) % (self.members + 1)).astype(np.int8),
            # The hub is predicted from the visit that it ends, so it belongs to that one.
            "novel": np.concatenate([[False], novel[:-1]]),
        }

    def _draw(
        self, rng: np.random.Generator, environment: Literal["all", "source", "novel"], count: int
    ) -> Array:
        return rng.choice(self.entries(environment), count)

    def _add_catches(
        self, rng: np.random.Generator, items: Array, kinds: Array, block: int
    ) -> None:
        """Alter nine of the block's whole visits in place, no two of them neighbours."""
        cycle = self.members + 1
        hubs = np.arange(cycle, len(items), cycle)
        hubs = hubs[(hubs >= block * BLOCK + cycle) & (hubs + cycle <= (block + 1) * BLOCK)]
        order = rng.permutation(np.repeat([Catch.HUB, Catch.COMMUNITY, Catch.DIRECTION], CATCHES))
        packed = np.sort(rng.choice(len(hubs) - len(order) + 1, len(order), replace=False))
        ring_tokens = np.arange(self.hub)
        for hub, kind in zip(hubs[packed + np.arange(len(order))], order, strict=True):
            after_entry = np.arange(hub + 2, hub + cycle)
            if kind == Catch.HUB:
                altered = hub
                items[hub] = rng.choice(np.setdiff1d(ring_tokens, items[[hub - 1, hub + 1]]))
            elif kind == Catch.COMMUNITY:
                altered = rng.choice(after_entry)
                elsewhere = ring_tokens // self.members != items[hub + 1] // self.members
                items[altered] = rng.choice(ring_tokens[elsewhere])
            else:
                altered = after_entry
                items[altered] = items[after_entry[::-1]]
            kinds[altered] = kind

    def _generation(self, rng: np.random.Generator, novel_cues: int) -> Probe:
        """Short stretches whose last token is asked for. Familiar ones have only source entries."""
        cycle = self.members + 1
        lead = max(CUE_LENGTHS) // cycle + 3  # the first two visits only set the direction
        runs, labels = [], []
        for position in range(cycle):
            end = lead * cycle + (position or cycle) + 1
            for cue, length in enumerate(rng.permutation(np.resize(CUE_LENGTHS, CUES))):
                novel = cue < novel_cues
                entries = self._draw(rng, "all" if novel else "source", lead + 2)
                entries[lead] = self._draw(rng, "novel" if novel else "source", 1)[0]
                items, visited = self._visited(entries)
                shown = slice(end - length - 1, end)
                runs.append(items[shown])
                asked = np.arange(length + 1) == length
                labels.append(
                    {name: each[shown] for name, each in visited.items()} | {"asked": asked}
                )
        joined = {name: np.concatenate([each[name] for each in labels]) for name in labels[0]}
        return Probe("generation", runs, joined)


def _catch_cost(trials: Trials, kind: Catch) -> float:
    """Surprise at a catch, less that at the same position in the catch blocks' other trials."""
    surprise, position = trials["surprise"], trials["position"]
    caught = trials["catch"] == kind
    if kind == Catch.DIRECTION:
        caught &= position == 2  # what comes later follows from it, whichever the direction
    normal = trials["catch_block"] & (trials["catch"] == Catch.NONE)
    usual = {p: mean(surprise[normal & (position == p)]) for p in np.unique(position[caught])}
    return mean(surprise[caught] - [usual[p] for p in position[caught]])
