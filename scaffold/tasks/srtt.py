"""The community-structured serial reaction time task of Dey et al."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import ClassVar, Literal

import numpy as np

from scaffold.core.schedule import Array, Phase, Schedule, Trials, Wake
from scaffold.core.settings.section import setting
from scaffold.core.task import MAX_TRIALS, Chained, StreamTask, mean


class Communities(StreamTask):
    """Rings of tokens, visited in turn from a hub, in a direction set by the last two visits."""

    communities: int = setting(2, "Rings of tokens", paper=True, ge=2, le=20)
    members: int = setting(3, "Tokens in a ring", paper=True, ge=3, le=20)
    rule: Literal["xor", "both-same"] = setting(
        "xor",
        "Clockwise if exactly one of the last two visits was here (xor), or unless both were",
        paper=True,
    )

    @property
    def hub(self) -> int:
        """The hub's token, which comes after those of all the rings."""
        return self.communities * self.members

    @property
    def tokens(self) -> list[str]:
        if self.hub < len(ascii_uppercase):
            return list(ascii_uppercase[: self.hub + 1])
        names = []
        for ring in ascii_uppercase[: self.communities]:
            names += [f"{ring}{member + 1}" for member in range(self.members)]
        return [*names, "hub"]

    def entries(self, environment: Literal["all", "source", "novel"]) -> Array:
        """Return the tokens at which a visit may begin. The novel ones are each ring's last."""
        tokens = np.arange(self.hub)
        novel = tokens % self.members == self.members - 1
        return {"all": tokens, "source": tokens[~novel], "novel": tokens[novel]}[environment]

    def ceiling(self, environment: Literal["all", "source", "novel"] = "all") -> float:
        """Return the accuracy of a learner that knows the rule, and has to guess only the entry."""
        return (self.members + 1 / len(self.entries(environment))) / (self.members + 1)

    def visits(self, entries: Array) -> Array:
        """Return a row for each entry: the hub, then once round the entry's ring."""
        community, member = np.divmod(entries, self.members)
        history = np.concatenate([[-1, -1], community])  # -1 stands for no earlier visit
        last_was_here = history[1:-1] == community
        second_last_was_here = history[:-2] == community
        if self.rule == "xor":
            clockwise = last_was_here ^ second_last_was_here
        else:
            clockwise = ~(last_was_here & second_last_was_here)
        steps = np.where(clockwise, 1, -1)[:, None] * np.arange(self.members)
        ring = (member[:, None] + steps) % self.members + community[:, None] * self.members
        return np.column_stack([np.full(len(entries), self.hub), ring]).astype(np.int16)

    def counted(self, trials: Trials) -> Array:
        # Position 0 is the hub and 1 the entry, so 2 is the first to depend on the direction.
        return trials["position"] == 2

    def measure(self, trials: Trials, probes: Mapping[str, Trials]) -> dict[str, float]:
        last = slice(-self.scored_trials, None)
        correct = trials["correct"][last]
        positions = trials["position"][last]
        measures = super().measure(trials, probes)
        for position in range(self.members + 1):
            measures[f"accuracy_position_{position}"] = mean(correct[positions == position])
        return measures


class Srtt(Chained, Communities):
    """One stream with every entry."""

    name: ClassVar[str] = "srtt"

    training: int = setting(20_000, "Tokens before sleep", ge=1, le=MAX_TRIALS)
    retest: int = setting(4000, "Tokens after sleep", ge=1, le=MAX_TRIALS)

    def choose_entries(self, draws: Array) -> Array:
        """Turn uniform draws from 0 to 1 into an entry for each visit."""
        return (draws * self.hub).astype(int)

    def schedule(self, rng: np.random.Generator) -> Schedule:
        visit_length = self.members + 1
        entries = self.choose_entries(rng.random(self.total // visit_length + 1))
        items = self.visits(entries).ravel()
        position = (np.arange(len(items)) % visit_length).astype(np.int8)

        def wake(trials: slice) -> list[Phase]:
            return [Wake(items[trials], {"position": position[trials]})]

        return Schedule(self.tokens, self.phases(wake))


class SrttTransfer(Srtt):
    """The source environment until the last wake phase, which has only the novel entries."""

    name: ClassVar[str] = "srtt-transfer"

    novel: int = setting(4000, "Tokens of the novel environment, at the end", ge=1, le=MAX_TRIALS)
    source: Literal["source", "novel"] = setting("source", "The environment until then")

    @property
    def lengths(self) -> list[int | None]:
        return [*super().lengths, self.novel]

    def choose_entries(self, draws: Array) -> Array:
        source = self.entries(self.source)
        novel = self.entries("novel")
        entry_times = np.arange(len(draws)) * (self.members + 1) + 1
        return np.where(
            entry_times < self.total - self.novel,
            source[(draws * len(source)).astype(int)],
            novel[(draws * len(novel)).astype(int)],
        )
