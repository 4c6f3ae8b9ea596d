"""A fit to the results of groups of people."""

import logging
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from scaffold import statistics
from scaffold.core.errors import InputError, unknown
from scaffold.core.settings.tables import Table, read_table
from scaffold.fitting.objective import CHI_SQUARE, Score, Simulate
from scaffold.statistics.groups import numbers

log = logging.getLogger("scaffold")

NAMES = ["condition", "phase", "measure"]
COLUMNS = [*NAMES, "value", "n", "se"]
PROPORTIONS = (
    r"(accuracy|completion|generation|detected)(_|$)"
    r"|(reached|insight|early_solver|false_alarms|.*_accuracy)$"
)
LOWEST = {"surprise": 0, "trials_to_criterion": 1, "responses_needed": 1}


def read_targets(given: Table) -> pd.DataFrame:
    """A row for each target. It has `n` if it is a share, and `se` if it is a mean."""
    rows = read_table(given, "targets", COLUMNS)
    _check_other_columns(list(rows.values()))
    targets = pd.DataFrame([_target(where, row) for where, row in rows.items()], columns=COLUMNS)
    for place in np.flatnonzero(targets.duplicated(NAMES)):
        raise InputError(
            f"{list(rows)[place]} repeats an earlier condition, phase and measure, which would "
            "count twice. Give each once; pool two studies into one row."
        )
    return targets


def _check_other_columns(rows: list[dict[str, Any]]) -> None:
    """Refuse a column of numbers, such as weights, that would do nothing. Point out remarks."""
    for name in (name for name in rows[0] if name.lower() not in COLUMNS):
        cells = pd.Series([row[name] for row in rows]).replace("", np.nan).dropna()
        if len(cells) and pd.to_numeric(cells, errors="coerce").notna().all():
            raise InputError(
                f"The targets' column {name!r} has numbers that would not be used. The columns "
                f"are {', '.join(COLUMNS)}; n or se alone gives a target its weight."
            )
        log.warning(f"The targets' column {name!r} is not used.")


def _target(where: str, cells: dict[str, Any]) -> dict[str, Any]:
    row = {name.lower(): cell for name, cell in cells.items()}
    if len(row) < len(cells):
        raise InputError("Two columns of the targets have the same name.")
    for name in (*NAMES, "value"):
        if name not in row:
            raise InputError(f"The targets need a column {name!r}. They have {', '.join(cells)}.")
        if row[name] == "":
            raise InputError(f"{where} has no {name}.")
    value, n, se = (_number(where, name, row.get(name, "")) for name in COLUMNS[3:])
    if math.isnan(value):
        raise InputError(f"{where} has no value.")
    if math.isnan(n) == math.isnan(se):
        raise InputError(f"{where} needs either n, for a share, or se, for a mean, and not both.")
    if math.isnan(se) and not (0 <= value <= 1 and n >= 1 and n.is_integer()):
        raise InputError(f"{where} is a share: its value is from 0 to 1, and n is a whole number.")
    if se <= 0:
        raise InputError(f"{where} needs an se above 0.")
    _check_range(where, str(row["measure"]), value, se)
    return {name: str(row[name]) for name in NAMES} | {"value": value, "n": n, "se": se}


def _check_range(where: str, measure: str, value: float, se: float) -> None:
    """Refuse a value that this measure cannot have, such as a percentage."""
    if re.match(PROPORTIONS, measure) and (not 0 <= value <= 1 or se > 0.5):
        raise InputError(
            f"{where}: {measure} runs from 0 to 1, so give its value and se as proportions, "
            "such as 0.59 and 0.05 for 59% and 5%."
        )
    if value < LOWEST.get(measure, -math.inf) or (measure.endswith("_r2") and value > 1):
        raise InputError(f"{where}: {measure} cannot be {value:g}.")


def _number(where: str, name: str, cell: Any) -> float:
    if cell in ("", "NA", "N/A", "NaN", "nan"):
        return math.nan
    try:
        if math.isfinite(number := float(cell)):
            return number
    except ValueError, TypeError:
        pass
    raise InputError(f"{where} has {cell!r} for {name}, which is no plain number such as 0.59.")


class GroupResults:
    """The loss is the deviance: binomial for a share, and the squared z score for a mean."""

    def __init__(self, targets: pd.DataFrame, subjects: range) -> None:
        self.targets, self.subjects = targets, np.array(subjects)
        self.identity = targets.to_csv()

    def check(self, summary: pd.DataFrame) -> None:
        for target in self.targets.itertuples():
            own = summary[summary.condition == target.condition]
            if target.phase not in set(own.phase):
                error = unknown("phase", target.phase, own.phase)
                raise InputError(f"In the targets for {target.condition}: {error}")
            measures = [*own.loc[:, "phase":].select_dtypes("number"), "reached"]
            if target.measure not in measures:
                raise InputError(f"In the targets: {unknown('measure', target.measure, measures)}")
            trials = own.trials[own.phase == target.phase].max()
            if target.measure == "trials_to_criterion" and target.value > trials:
                raise InputError(
                    f"The target of {target.value:g} trials to criterion is beyond the end of "
                    f"{target.phase}, which has {trials:g}."
                )
            values = own[own.phase == target.phase].get(target.measure, pd.Series()).dropna()
            if target.n > 0 and (
                target.measure == "trials_to_criterion" or not values.isin((0, 1)).all()
            ):
                raise InputError(
                    f"{target.measure} is not 0 or 1 for each subject, so its target is a mean: "
                    "give se in place of n."
                )

    def score(self, summary: pd.DataFrame) -> Score:
        rows = []
        for target in self.targets.itertuples():
            own = summary[(summary.condition == target.condition) & (summary.phase == target.phase)]
            if own.empty:
                return Score.failed(f"{target.condition} has no phase {target.phase}.")
            kept = statistics.counted(own, target.measure)
            # Or else a search would find a point where a handful are left, and match by luck.
            if 2 * len(kept) < len(own):
                return Score.failed(f"Most subjects of {target.condition} solved it in training.")
            values = numbers(kept[target.measure].dropna())
            if not len(values):
                return Score.failed(f"No subject of {target.condition} has {target.measure}.")
            shares = self.targets[self.targets.n > 0]
            counted = (
                (shares.condition == target.condition) & (shares.phase == target.phase)
            ).any()
            if 2 * len(values) < len(kept) and not counted:
                return Score.failed(f"Most subjects of {target.condition} lack {target.measure}.")
            if target.n > 0 and not np.isin(values, (0, 1)).all():
                return Score.failed(f"{target.measure} is not 0 or 1, so its target needs se.")
            rows.append((values.mean(), len(values), *_misfit(target, values)))
        parts = pd.DataFrame(rows, columns=["model", "subjects", "loss", "noise"])
        return Score(float(parts.loss.sum()), parts)

    def excess(self, score: Score, best: Score) -> float:
        return (score.loss - best.loss) / (CHI_SQUARE * _inflation(best))

    def validate(self, best: Score, simulate: Simulate, seed: int) -> pd.DataFrame:
        try:
            again = self.score(simulate(self.subjects, {"run.seed": seed}))
        except InputError as error:  # as when a new subject draws a value that is not allowed
            again = Score.failed(error)
        shown = ["model", "subjects", "loss"]
        new = pd.DataFrame(columns=shown, dtype=float) if again.error else again.table[shown]
        scores = self.targets.join(best.table[shown]).join(new.add_prefix("new_seed_"))
        return scores.assign(new_seed_error=again.error) if again.error else scores

    def verdict(self, scores: pd.DataFrame, best: Score, settings: int) -> Iterator[str]:
        count, again = len(scores), scores.new_seed_loss.sum()
        if "new_seed_error" in scores:
            yield f"The best point fails on a new seed: {scores.new_seed_error[0]}"
        else:
            yield (
                f"The loss is {best.loss:.2f} on the subjects of the search, and {again:.2f} on a "
                "new seed. Report the second: the first is flattered by the search."
            )
        if again > (limit := scipy.stats.chi2.ppf(0.95, count) * _inflation(best)):
            yield f"The model misses the targets: chance would give a loss below {limit:.1f}."
        if count <= settings:
            yield (
                f"There are no more targets ({count}) than fitted settings ({settings}), so a "
                "close fit is no evidence for the model."
            )
        if _inflation(best) > 1.5:
            yield "The simulation's own noise widens the ranges: raise --subjects."


def _misfit(target: Any, values: np.ndarray) -> tuple[float, float]:
    """The loss, and the variance of the model's mean as a multiple of that of the people's."""
    count = len(values)
    if target.se > 0:
        variance = values.var(ddof=1) / count if count > 1 else 0
        return ((values.mean() - target.value) / target.se) ** 2, variance / target.se**2
    # None of 22 subjects does not show that it never happens, so half a subject is allowed for.
    edge = min(0.5 / count, max(target.value, 1e-9)), min(0.5 / count, max(1 - target.value, 1e-9))
    share = np.clip(values.mean(), edge[0], 1 - edge[1])
    divergence = scipy.special.rel_entr([target.value, 1 - target.value], [share, 1 - share]).sum()
    return 2 * target.n * divergence, target.n / count


def _inflation(best: Score) -> float:
    """The factor by which the model's own sampling error adds to the people's, at worst."""
    return 1 + best.table.noise.max()
