"""The ideal observer's tree of n-grams.

Each context, from none up to the last `order` items, counts what follows it. Its estimate is
those counts, smoothed towards the next shorter context's estimate. Long-term memory mixes the
estimates by context-tree switching: each context holds a belief that it is long enough, and leaves
the rest to the longer ones. Short-term memory is the longest context's estimate from counts that
fade. One more belief mixes the two memories. All beliefs follow Bayes' rule and allow for change,
and for lapses: otherwise one exception would overturn a belief in a rule that has always held.
"""

from typing import NamedTuple

import numpy as np

from scaffold.core.kernels import kernel
from scaffold.core.schedule import Array

# A node is a run of items. Its children, a linked list, are that run with one more item.
NODE = np.dtype(
    [
        ("item", np.int32),
        ("child", np.int32),
        ("sibling", np.int32),
        ("count", np.int32),  # times that this item followed the parent
        ("recent", np.float64),  # the same count, faded, as it stood at `time`
        ("time", np.int64),
        ("belief", np.float64),  # that no longer context is needed
    ]
)
STATE = np.dtype([("nodes", np.int64), ("time", np.int64), ("short_term", np.float64)])
ROOT = 0  # the empty context; it is nobody's child or sibling, so it also ends a list
INITIAL_BELIEF = 0.5
LONG_AGO = 2**40  # items, after which any short-term count has faded to exactly zero


class Tree(NamedTuple):
    """All that the observer has learnt, and its settings."""

    nodes: Array
    state: Array  # one STATE: the nodes in use, the trials so far, the belief in short-term memory
    tokens: int
    order: int
    smoothing: float
    memory: float
    order_switch: float
    memory_switch: float
    lapse: float


@kernel()
def read_episodes(tree: Tree, episodes: Array, probe: bool) -> Array:
    """Predict each episode's last item from the items before it. Learn it too, unless probing."""
    cue = episodes.shape[1] - 1
    answers = np.empty((len(episodes), tree.tokens))
    for trial in range(len(episodes)):
        if probe:
            answer = read_probe(tree, episodes[trial], cue)
        else:
            answer, _ = read(tree, np.array([ROOT]), episodes[trial], cue)
        for token in range(tree.tokens):
            answers[trial, token] = answer[0, token]
    return answers


@kernel()
def read_probe(tree: Tree, items: Array, cue: int) -> Array:
    """Read the items with short-term memory empty, then put back all that this changed."""
    touched = _known_runs(tree, items)
    saved_nodes = tree.nodes[touched]
    saved_state = tree.state.copy()
    tree.state[0]["time"] += LONG_AGO
    tree.state[0]["short_term"] = tree.memory_switch
    answers, _ = read(tree, np.array([ROOT]), items, cue)
    for index, node in enumerate(touched):
        tree.nodes[node] = saved_nodes[index]
    tree.state[0] = saved_state[0]
    return answers


@kernel()
def _known_runs(tree: Tree, items: Array) -> Array:
    """Return the root, and the existing nodes for all runs within the items."""
    found = [ROOT]
    for start in range(len(items)):
        node = ROOT
        for item in items[start : start + tree.order + 1]:
            node = _find(tree.nodes, node, item)
            if node == ROOT:
                break
            found.append(node)
    return np.array(found)


@kernel()
def read(tree: Tree, contexts: Array, items: Array, cue: int) -> tuple[Array, Array]:
    """Predict, then learn, each item after the first `cue`.

    `contexts` are the nodes for the items that came before, from the shortest run to the longest.
    Return the probabilities, as (trial, token), and the contexts to carry on from.
    """
    answers = np.empty((len(items) - cue, tree.tokens))
    long_term = np.empty((tree.order + 1, tree.tokens))
    short_term = np.empty_like(long_term)
    for index, item in enumerate(items):
        if index >= cue:
            _estimate(tree, contexts, long_term, False)
            _estimate(tree, contexts, short_term, True)
            recent = short_term[len(contexts) - 1]
            _mix(tree, contexts, long_term, recent, answers[index - cue])
            _update_beliefs(
                tree, contexts, long_term[:, item] + tree.lapse, recent[item] + tree.lapse
            )
        extended = _extend(tree, contexts, item)
        if index >= cue:
            _count(tree, extended[1:])
        contexts = extended[: tree.order + 1]
    return answers, contexts


@kernel()
def _estimate(tree: Tree, contexts: Array, estimates: Array, fading: bool) -> None:
    """Fill a row for each context with its own probabilities for the next item."""
    nodes = tree.nodes
    now = tree.state[0]["time"]
    for length, context in enumerate(contexts):
        for token in range(tree.tokens):
            shorter = estimates[length - 1, token] if length else 1 / tree.tokens
            estimates[length, token] = tree.smoothing * shorter
        total = tree.smoothing
        child = nodes[context]["child"]
        while child != ROOT:
            count = _faded(nodes[child], now, tree.memory) if fading else nodes[child]["count"]
            estimates[length, nodes[child]["item"]] += count
            total += count
            child = nodes[child]["sibling"]
        for token in range(tree.tokens):
            estimates[length, token] /= total


@kernel()
def _mix(tree: Tree, contexts: Array, long_term: Array, recent: Array, answer: Array) -> None:
    """Add up the estimates, each in proportion to the belief that it is the one needed."""
    remaining = 1 - tree.state[0]["short_term"]
    for token in range(tree.tokens):
        answer[token] = tree.state[0]["short_term"] * recent[token]
    for length, context in enumerate(contexts):
        belief = tree.nodes[context]["belief"] if length < len(contexts) - 1 else 1.0
        for token in range(tree.tokens):
            answer[token] += remaining * belief * long_term[length, token]
        remaining *= 1 - belief


@kernel()
def _update_beliefs(tree: Tree, contexts: Array, long_term: Array, recent: float) -> None:
    """Weigh each context against all the longer ones, then one memory against the other.

    `long_term` holds the probability that each context gave to the item that came, and `recent` is
    the probability that short-term memory gave to it.
    """
    mixed = long_term[len(contexts) - 1]
    for length in range(len(contexts) - 2, -1, -1):
        node = tree.nodes[contexts[length]]
        node["belief"], mixed = _bayes(node["belief"], long_term[length], mixed, tree.order_switch)
    state = tree.state[0]
    state["short_term"], _ = _bayes(state["short_term"], recent, mixed, tree.memory_switch)


@kernel()
def _bayes(belief: float, if_true: float, if_false: float, switch: float) -> tuple[float, float]:
    """Return the updated belief, and the probability that the old one gave to what happened.

    `if_true` and `if_false` are the likelihoods of what happened. `switch` is the chance that the
    truth changes before the next time.
    """
    mixed = belief * if_true + (1 - belief) * if_false
    posterior = belief * if_true / mixed
    return switch + (1 - 2 * switch) * posterior, mixed


@kernel()
def _count(tree: Tree, runs: Array) -> None:
    """Count one more occurrence of each run, and advance the clock by a trial."""
    now = tree.state[0]["time"]
    for run in runs:
        node = tree.nodes[run]
        node["count"] += 1
        node["recent"] = _faded(node, now, tree.memory) + 1
        node["time"] = now
    tree.state[0]["time"] += 1


@kernel()
def _faded(node: np.void, now: int, memory: float) -> float:
    """Return the node's short-term count as it stands now."""
    return node["recent"] * np.exp((node["time"] - now) / memory)


@kernel()
def _extend(tree: Tree, contexts: Array, item: int) -> Array:
    """Return the empty context, then each context followed by the item. New ones have no counts."""
    extended = np.full(len(contexts) + 1, ROOT)
    for length, context in enumerate(contexts):
        child = _find(tree.nodes, context, item)
        if child == ROOT:
            child = tree.state[0]["nodes"]
            tree.state[0]["nodes"] += 1
            node = tree.nodes[child]
            parent = tree.nodes[context]
            # A probe may have used this slot before, so every field is set.
            node["item"] = item
            node["child"] = ROOT
            node["sibling"] = parent["child"]
            node["count"] = 0
            node["recent"] = 0.0
            node["time"] = 0
            node["belief"] = INITIAL_BELIEF
            parent["child"] = child
        extended[length + 1] = child
    return extended


@kernel()
def _find(nodes: Array, parent: int, item: int) -> int:
    """Return the parent's child for this item, or ROOT if it has none."""
    child = nodes[parent]["child"]
    while child != ROOT and nodes[child]["item"] != item:
        child = nodes[child]["sibling"]
    return child
