"""Where to look next. It is seeded and has no other state, so repeating it is resuming it.

Differential evolution needs no gradient, copes with steps and whole numbers, and asks for a
generation of points at once, which keeps many workers busy.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.core.settings.ranges import Range, point_at, quasi_random
from scaffold.core.settings.section import Flat
from scaffold.fitting.objective import Objective, Score

BUDGET_PER_SETTING = 100  # points, unless the user gives a budget
BUDGETS = range(20, 100_001)
# Short steps from the best point settle into a narrow valley. Long ones from any point fill it.
DESCENT = {"strategy": "best1bin", "mutation": (0.3, 0.8)}
SPREAD = {"strategy": "rand1bin", "mutation": (0.5, 1.0)}
WORST = 1e30  # for a point that failed; SciPy takes an infinite loss for one not yet computed

# Scores the points that are new, and is told how much of the budget they stand for.
type Evaluate = Callable[[list[Flat], int], list[Score]]


@dataclass
class Search:
    """A search of the ranges in three stages: cover, descend and spread.

    A fifth of the budget covers the ranges. The search then descends from the best of those.
    The rest moves outwards among the points that fit about as well. Without that, those would be
    only the crowd that the descent leaves around its end, and every setting would look pinned down.

    Attributes:
        points: Each point that was tried, once. The next three lists go with this one.
        places: Where each point lies in the ranges, from 0 to 1 for each setting.
        scores: How well each point fits.
        stages: The stage that first tried each point.
    """

    ranges: dict[str, Range]
    objective: Objective
    budget: int
    seed: int
    points: list[Flat] = field(default_factory=list)
    places: list[Array] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    stages: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not isinstance(self.budget, int | np.integer) or self.budget not in BUDGETS:
            raise InputError(f"The budget is {self.budget}: give {BUDGETS[0]} to {BUDGETS[-1]:,}.")
        self.generation_size = max(5, min(6 * len(self.ranges), self.budget // 12))
        self.cover = quasi_random(self.budget // 5, len(self.ranges), self.seed)
        self.generations = (self.budget - len(self.cover)) // self.generation_size
        self._known: dict[tuple, Score] = {}  # by a point's values

    @property
    def best(self) -> int:
        """The index of the point with the lowest loss so far."""
        return int(np.argmin([score.loss for score in self.scores]))

    def excess(self, score: Score, best: Score) -> float:
        """Return how much worse than the best a score is. Up to 1, it fits about as well."""
        return WORST if score.error else self.objective.excess(score, best)

    def run(self, evaluate: Evaluate) -> None:
        """Carry out the three stages, and fill in the lists of points and scores."""
        self._cover(evaluate)
        generations_used = self._descend(evaluate, round(0.8 * self.generations))
        self._spread(evaluate, self.generations - generations_used)

    def _cover(self, evaluate: Evaluate) -> None:
        """Score points all over the ranges. Refuse to go on if none of them can be scored."""
        batches = math.ceil(len(self.cover) / self.generation_size)
        for places in np.array_split(self.cover, batches):
            self._score(evaluate, places, "cover")
        error = self.scores[self.best].error
        if error:
            raise InputError(f"None of the first {len(self.scores)} points can be scored. {error}")

    def _descend(self, evaluate: Evaluate, generations: int) -> int:
        """Lower the loss, from the best points so far. Return the generations that it took."""

        def loss(places: Array) -> Array:
            scores = self._score(evaluate, places, "descend")
            return np.minimum([score.loss for score in scores], WORST)

        def has_settled(intermediate_result: Any) -> bool:  # SciPy goes by this argument's name
            """Tell whether the whole generation fits about as well as the best."""
            best = self.scores[self.best]
            for place in intermediate_result.population:
                score = self._known[_values(point_at(self.ranges, place))]
                is_near_best = self.excess(score, best) <= 1
                if not is_near_best:
                    return False
            return True

        order = np.argsort([score.loss for score in self.scores], kind="stable")
        return self._evolve(loss, order, generations, DESCENT, has_settled)

    def _spread(self, evaluate: Evaluate, generations: int) -> None:
        """Look for points that fit about as well as the best, as far from it as possible."""
        best = self.scores[self.best]
        centre = self.places[self.best]

        def energy(places: Array) -> Array:
            """Rank near-best points by distance, the furthest first, and then the rest by fit."""
            scores = self._score(evaluate, places, "spread")
            excess = np.array([self.excess(score, best) for score in scores])
            distance = np.linalg.norm(places - centre, axis=1)
            return np.where(excess > 1, excess, -distance)

        # All that fit well tie, so the earliest come first. Those lie furthest apart.
        ranks = [max(self.excess(score, best), 1) for score in self.scores]
        self._evolve(energy, np.argsort(ranks, kind="stable"), generations, SPREAD)

    def _score(self, evaluate: Evaluate, places: Array, stage: str) -> list[Score]:
        """Return the score at each place. Evaluate and record only the points that are new."""
        points = [point_at(self.ranges, place) for place in places]
        keys = [_values(point) for point in points]
        # Different places can give the same point, as for a setting that is a whole number.
        new = {key: index for index, key in enumerate(keys) if key not in self._known}
        new_scores = evaluate([points[index] for index in new.values()], len(places))
        for (key, index), score in zip(new.items(), new_scores, strict=True):
            self._known[key] = score
            self.points.append(points[index])
            self.places.append(places[index].copy())
            self.scores.append(score)
            self.stages.append(stage)
        return [self._known[key] for key in keys]

    def _evolve(
        self,
        energy: Callable[[Array], Array],
        order: Array,
        generations: int,
        strategy: dict[str, Any],
        stop: Callable[[Any], bool] | None = None,
    ) -> int:
        """Minimise `energy` from the first points in `order`. Return the generations it took."""
        first_generation = np.resize(order, self.generation_size)  # repeats if there are too few
        result = scipy.optimize.differential_evolution(
            lambda places: energy(places.T),
            [(0, 1)] * len(self.ranges),
            init=np.array(self.places)[first_generation],
            maxiter=generations,
            recombination=0.95,  # nearly whole steps, which can follow a slanting valley
            tol=0,
            atol=-1,  # a generation that ties has not converged
            callback=stop,
            polish=False,
            updating="deferred",
            vectorized=True,
            rng=self.seed,
            **strategy,
        )
        return result.nit


def _values(point: Flat) -> tuple:
    """Return a point in a form that can be a dictionary's key."""
    return tuple(point.values())
