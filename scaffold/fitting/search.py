"""Where to look next. It is seeded and has no other state, so repeating it is resuming it.

Differential evolution needs no gradient, copes with steps and whole numbers, and asks for a
generation of points at once, which keeps many workers busy.
"""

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

POINTS_A_SETTING = 100  # the usual budget
BUDGETS = range(20, 100_001)
# Short steps from the best point settle into a narrow valley. Long ones from any point fill it.
DESCENT = {"strategy": "best1bin", "mutation": (0.3, 0.8)}
SPREAD = {"strategy": "rand1bin", "mutation": (0.5, 1.0)}
WORST = 1e30  # for a point that failed; SciPy takes an infinite loss for one not yet computed


@dataclass
class Search:
    """A fifth of the budget covers the ranges. The search then descends from the best of those.

    The rest moves outwards among the points that fit about as well. Without that, those would be
    only the crowd that the descent leaves around its end, and every setting would look pinned down.
    """

    ranges: dict[str, Range]
    objective: Objective
    budget: int
    seed: int
    points: list[Flat] = field(default_factory=list)  # each once, with the lists below
    places: list[Array] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    stages: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not isinstance(self.budget, int | np.integer) or self.budget not in BUDGETS:
            raise InputError(f"The budget is {self.budget}: give {BUDGETS[0]} to {BUDGETS[-1]:,}.")
        self.size = max(5, min(6 * len(self.ranges), self.budget // 12))  # of a generation
        self.cover = quasi_random(self.budget // 5, len(self.ranges), self.seed)
        self.generations = (self.budget - len(self.cover)) // self.size

    @property
    def best(self) -> int:
        return int(np.argmin([score.loss for score in self.scores]))

    def excess(self, score: Score, best: Score) -> float:
        return WORST if score.error else self.objective.excess(score, best)

    def run(self, evaluate: Callable[[list[Flat], int], list[Score]]) -> None:
        """`evaluate` gets the points that are new, and how much of the budget they stand for."""
        known: dict[tuple, Score] = {}

        def score(places: Array, stage: str) -> list[Score]:
            points = [point_at(self.ranges, place) for place in places]
            keys = [tuple(point.values()) for point in points]
            new = {key: n for n, key in enumerate(keys) if key not in known}
            found = evaluate([points[n] for n in new.values()], len(places))
            known.update(zip(new, found, strict=True))
            self.points += [points[n] for n in new.values()]
            self.places += [places[n].copy() for n in new.values()]
            self.scores += found
            self.stages += [stage] * len(new)
            return [known[key] for key in keys]

        def loss(places: Array) -> Array:
            return np.minimum([each.loss for each in score(places, "descend")], WORST)

        def settled(intermediate_result: Any) -> bool:
            """Whether the whole generation fits about as well as the best."""
            points = (point_at(self.ranges, place) for place in intermediate_result.population)
            scores = (known[tuple(point.values())] for point in points)
            return all(self.excess(each, self.scores[self.best]) <= 1 for each in scores)

        def inwardness(places: Array) -> Array:
            excess = np.array([self.excess(s, best) for s in score(places, "spread")])
            return np.where(excess > 1, excess, -np.linalg.norm(places - centre, axis=1))

        for part in np.array_split(self.cover, -(-len(self.cover) // self.size)):
            score(part, "cover")
        if error := self.scores[self.best].error:
            raise InputError(f"None of the first {len(self.scores)} points can be scored. {error}")
        order = np.argsort([each.loss for each in self.scores], kind="stable")
        descents = self._evolve(loss, order, round(0.8 * self.generations), DESCENT, settled)

        best, centre = self.scores[self.best], self.places[self.best]
        # The earliest of those that fit well lie furthest apart.
        order = np.argsort([max(self.excess(each, best), 1) for each in self.scores], kind="stable")
        self._evolve(inwardness, order, self.generations - descents, SPREAD)

    def _evolve(
        self,
        energy: Callable[[Array], Array],
        order: Array,
        generations: int,
        way: dict[str, Any],
        stop: Callable[[Any], bool] | None = None,
    ) -> int:
        """Starts from the first points in this order, and returns the generations that it took."""
        found = scipy.optimize.differential_evolution(
            lambda places: energy(places.T),
            [(0, 1)] * len(self.ranges),
            init=np.array(self.places)[np.resize(order, self.size)],
            maxiter=generations,
            recombination=0.95,  # nearly whole steps, which can follow a slanting valley
            tol=0,
            atol=-1,  # a generation that ties has not converged
            callback=stop,
            polish=False,
            updating="deferred",
            vectorized=True,
            rng=self.seed,
            **way,
        )
        return found.nit
