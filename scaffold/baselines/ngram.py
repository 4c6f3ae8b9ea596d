"""A variable-order ideal observer, with a long-term and a short-term memory of n-grams."""

from typing import Any

import numpy as np

from scaffold.baselines.context_tree import (
    INITIAL_BELIEF,
    NODE,
    ROOT,
    STATE,
    Tree,
    read,
    read_episodes,
    read_probe,
)
from scaffold.core.learner import Learner
from scaffold.core.schedule import Array, Probe, Record, Schedule, Wake
from scaffold.core.seeds import Subject
from scaffold.core.settings.section import Flat, setting, without
from scaffold.core.settings.shared import Settings

# At 0, a belief that had rounded to certainty would stay there.
CHANCE: dict[str, Any] = {"ge": 1e-9, "le": 0.5}


class Ngram(Learner):
    """The variable-order ideal observer. It has no randomness, and sleep does nothing to it."""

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

    def learn(self, schedule: Schedule, settings: Settings, subject: Subject) -> Record:
        answer = _answer_streams if schedule.cue is None else _answer_episodes
        probabilities = answer(schedule, self)
        scores = [np.log(values, out=values) for values in probabilities]
        return Record(scores, log_probabilities=True)

    def reads(self, schedule: Schedule, settings: Settings) -> Flat:
        longest = max(schedule.cue_of(phase) or self.order for phase in schedule.awake)
        values = self.own_values(settings) | self.qualified({"order": min(self.order, longest)})
        return values if self.order else without(values, f"{self.prefix}.order_switch")


def _answer_streams(schedule: Schedule, ngram: Ngram) -> list[Array]:
    """Return each phase's probabilities, as (trial, token), for a task made of streams."""
    tree = _empty_tree(schedule, ngram)
    contexts = np.array([ROOT])
    answers = []
    for phase in schedule.awake:
        runs = [np.array(run, np.int64) for run in schedule.sequences(phase)]
        if isinstance(phase, Wake):
            parts = []
            for number, run in enumerate(runs):
                after_break = number > 0 or 0 in phase.breaks
                if after_break:
                    contexts = np.array([ROOT])
                part, contexts = read(tree, contexts, run, 0)
                parts.append(part)
        else:
            parts = [read_probe(tree, run, 0) for run in runs]
        answers.append(np.concatenate(parts))
    return answers


def _answer_episodes(schedule: Schedule, ngram: Ngram) -> list[Array]:
    """Return each phase's probabilities, as (trial, token), for a task made of episodes.

    Each length of cue is a question of its own, so each gets a tree. All trees learn from a wake
    phase, and only the one for the phase's cue answers.
    """
    cues = [schedule.cue_of(phase) or 0 for phase in schedule.awake]
    trees = {cue: _empty_tree(schedule, ngram) for cue in set(cues)}
    answers = []
    for phase, phase_cue in zip(schedule.awake, cues, strict=True):
        is_probe = isinstance(phase, Probe)
        cues_to_read = [phase_cue] if is_probe else list(trees)
        for cue in cues_to_read:
            cue_and_target = [*range(cue), -1]
            episodes = np.asarray(phase.items, np.int64).take(cue_and_target, axis=1)
            answer = read_episodes(trees[cue], episodes, is_probe)
            if cue == phase_cue:
                answers.append(answer)
    return answers


def _empty_tree(schedule: Schedule, ngram: Ngram) -> Tree:
    """Return an empty tree with room for the whole schedule. Memory is taken only as it fills."""
    items = 0
    for phase in schedule.awake:
        items += sum(len(run) for run in schedule.sequences(phase))
    tokens = len(schedule.tokens)
    # There are no more different runs of one length than there are items, or ways to spell them.
    capacity = sum(min(items, tokens**length) for length in range(ngram.order + 2))
    nodes = np.zeros(capacity, NODE)
    nodes["belief"][ROOT] = INITIAL_BELIEF
    state = np.zeros(1, STATE)
    state["nodes"] = 1  # the root
    state["short_term"] = ngram.memory_switch
    options = ngram.model_dump(include=set(Ngram.model_fields))
    return Tree(nodes, state, tokens, **options)
