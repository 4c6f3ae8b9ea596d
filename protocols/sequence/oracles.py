"""Rules to try the `sequence` defaults on. Each gives the next token's odds, given the past."""

import numpy as np


def certain(token, size, holds=1.0):
    """The token, or with probability 1 - `holds` any of the others."""
    return np.where(np.arange(size) == token, holds, (1 - holds) / (size - 1))


def among(tokens, size):
    return np.isin(np.arange(size), tokens) / len(tokens)


def function_of(lags, size, rule, holds):
    return lambda past: certain(rule(*(past[-lag] for lag in lags)) % size, size, holds)


def framed(length, rule, holds=1.0):
    """A marker, `length` random tokens of three, then a token that follows from them."""

    def odds(past):
        place = len(past) % (length + 2)
        if place <= length:
            return among([0, 1, 2], 4) if place else certain(3, 4)
        return np.append(certain(rule(*past[-length:]) % 3, 3, holds), 0)

    return odds


def nonadjacent(middles):
    """Three words a X b, in which the first token fixes the last."""
    size = 6 + middles
    return lambda past: (
        among([0, 1, 2], size),
        among(range(6, size), size),
        certain(past[-2] + 3, size),
    )[len(past) % 3]


def alternating(past):
    """Every second token follows a cycle of four, and the others are random."""
    return among(range(4), 4) if len(past) % 2 else certain([1, 3, 0, 2][len(past) // 2 % 4], 4)


def second_order(past, cycle=(0, 1, 0, 2, 3, 1, 2, 0, 3, 2, 1, 3)):
    """Each pair of different keys has its successor in the cycle, which comes 85% of the time."""
    pairs = list(zip(cycle, np.roll(cycle, -1), strict=True))
    place = pairs.index(tuple(past[-2:])) if past[-1] != past[-2] else 0
    odds = certain(cycle[(place + 2) % len(cycle)], 4, 0.85) * (np.arange(4) != past[-1])
    return odds / odds.sum()


def reber():
    """Reber's finite-state grammar, string after string."""
    letters, state = "BTPSXVE", 0
    moves = [
        {"B": 1},
        {"T": 2, "P": 3},
        {"S": 2, "X": 4},
        {"T": 3, "V": 5},
        {"X": 3, "S": 6},
        {"P": 4, "V": 6},
        {"E": 0},
    ]

    def odds(past):
        nonlocal state
        state = moves[state].get(letters[past[-1]], 0)
        return among([letters.index(letter) for letter in moves[state]], len(letters))

    return odds


def markov(size, order, seed):
    """Random transition probabilities, of which a few dominate."""
    table = np.random.default_rng(seed).dirichlet(np.full(size, 0.6 / size), (size,) * order)
    return lambda past: table[tuple(past[-order:])]


TUNED = {
    "Copy from 7 back, 80% of the time": function_of([7], 4, lambda a: a, 0.8),
    "Successor of 4 back, 60%": function_of([4], 5, lambda a: a + 1, 0.6),
    "Sum of the last two, 85%": function_of([1, 2], 4, lambda a, b: a + b, 0.85),
    "Sum of 5 and 6 back, 90%": function_of([5, 6], 3, lambda a, b: a + b, 0.9),
    "Sum of 2 and 6 back, 90%": function_of([2, 6], 3, lambda a, b: a + b, 0.9),
    "Xor of 1 and 5 back, 90%": function_of([1, 5], 2, lambda a, b: a + b, 0.9),
    "Larger of 3 and 7 back, less one, 80%": function_of(
        [3, 7], 3, lambda a, b: max(a, b) - 1, 0.8
    ),
    "Frame: copy the first of five": framed(5, lambda *x: x[0]),
    "Frame: copy the first of five, 75%": framed(5, lambda *x: x[0], 0.75),
    "Frame: sum of first and last of four": framed(4, lambda *x: x[0] + x[-1]),
    "Frame: are first and last of five equal": framed(5, lambda *x: int(x[0] == x[-1])),
    "a X b, with 6 middles": nonadjacent(6),
    "a X b, with 24 middles": nonadjacent(24),
    "Alternating cycle and noise": alternating,
    "Second-order cycle, 85%": second_order,
    "Reber grammar": reber(),
    "Markov chain, 20 tokens": markov(20, 1, seed=0),
    "Markov chain of order 2, 6 tokens": markov(6, 2, seed=0),
    "Markov chain of order 3, 4 tokens": markov(4, 3, seed=0),
    "Copy from 8 back, 70%": function_of([8], 3, lambda a: a, 0.7),
    "Difference of 1 and 4 back, 80%": function_of([1, 4], 3, lambda a, b: a - b, 0.8),
    "Frame: the last picks the first or second": framed(4, lambda *x: x[x[-1] % 2], 0.9),
}
# The defaults were tuned on the rules above, and not on these.
UNSEEN = {
    "Predecessor of 6 back, 75%": function_of([6], 4, lambda a: a - 1, 0.75),
    "Product of 2 and 5 back, 85%": function_of([2, 5], 3, lambda a, b: a * b + 1, 0.85),
    "Frame: difference of second and last, 80%": framed(5, lambda *x: x[1] - x[-1], 0.8),
    "Xor of 2, 3 and 7 back, 95%": function_of([2, 3, 7], 2, lambda a, b, c: a + b + c, 0.95),
    "Frame: successor of the first of six, 85%": framed(6, lambda *x: x[0] + 1, 0.85),
    "Markov chain of order 2, 8 tokens": markov(8, 2, seed=1),
}


def stream(rule, length, rng):
    """Tokens, and on each the score of an oracle that knows the rule and guesses among ties."""
    past, oracle = [0] * 11 + [1], []
    for _ in range(length):
        odds = rule(past)
        past.append(int(np.searchsorted(np.cumsum(odds), rng.random())))
        best = np.isclose(odds, odds.max())
        oracle.append(best[past[-1]] / best.sum())
    return past[-length:], np.array(oracle)
