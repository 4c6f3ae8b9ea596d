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

# These columns say what a target is about.
NAMES = ["condition", "phase", "measure"]
COLUMNS = [*NAMES, "value", "n", "se"]
# A pattern for the measures that run from 0 to 1.
PROPORTIONS = (
    r"(accuracy|completion|generation|detected)(_|$)"
    r"|(reached|insight|early_solver|false_alarms|.*_accuracy)$"
)
LOWEST = {"surprise": 0, "trials_to_criterion": 1, "responses_needed": 1}  # possible values


def read_targets(given: Table) -> pd.DataFrame:
    """Read and check the targets. Each row has `n` if it is a share, and `se` if it is a mean."""
    rows = read_table(given, "targets", COLUMNS)
    _check_other_columns(list(rows.values()))
    targets = pd.DataFrame(
        [_parse_target(where, row) for where, row in rows.items()], columns=COLUMNS
    )
    repeated = np.flatnonzero(targets.duplicated(NAMES))
    if len(repeated):
        where = list(rows)[repeated[0]]
        raise InputError(
            f"{where} repeats an earlier condition, phase and measure, which would "
            "count twice. Give each once; pool two studies into one row."
        )
    return targets


def _check_other_columns(rows: list[dict[str, Any]]) -> None:
    """Refuse a column of numbers, such as weights, that would do nothing. Point out remarks."""
    for name in rows[0]:
        if name.lower() in COLUMNS:
            continue
        cells = pd.Series([row[name] for row in rows]).replace("", np.nan).dropna()
        if len(cells) and pd.to_numeric(cells, errors="coerce").notna().all():
            raise InputError(
                f"The targets' column {name!r} has numbers that would not be used. The columns "
                f"are {', '.join(COLUMNS)}; n or se alone gives a target its weight."
            )
        log.warning(f"The targets' column {name!r} is not used.")


def _parse_target(where: str, cells: dict[str, Any]) -> dict[str, Any]:
    """Check one row of the targets, and return it with its numbers parsed."""
    row = {name.lower(): cell for name, cell in cells.items()}
    if len(row) < len(cells):
        raise InputError("Two columns of the targets have the same name.")
    for name in (*NAMES, "value"):
        if name not in row:
            raise InputError(f"The targets need a column {name!r}. They have {', '.join(cells)}.")
        if row[name] == "":
            raise InputError(f"{where} has no {name}.")
    value = _parse_number(where, "value", row["value"])
    n = _parse_number(where, "n", row.get("n", ""))
    se = _parse_number(where, "se", row.get("se", ""))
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


def _parse_number(where: str, name: str, cell: Any) -> float:
    """Return a cell's finite number, or NaN for a cell that is marked as empty."""
    if cell in ("", "NA", "N/A", "NaN", "nan"):
        return math.nan
    try:
        number = float(cell)
    except ValueError, TypeError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{where} has {cell!r} for {name}, which is no plain number such as 0.59.")
    return number


class GroupResults:
    """The objective for the results of groups of people.

    The loss is the deviance: binomial for a share, and the squared z score for a mean.
    """

    def __init__(self, targets: pd.DataFrame, subjects: range) -> None:
        self.targets = targets
        self.subjects = np.array(subjects)
        self.identity = targets.to_csv()

    def check(self, summary: pd.DataFrame) -> None:
        for target in self.targets.itertuples():
            _check_target(target, summary[summary.condition == target.condition])

    def score(self, summary: pd.DataFrame) -> Score:
        rows = []
        for target in self.targets.itertuples():
            everybody = _same_condition_and_phase(summary, target)
            if everybody.empty:
                return Score.failed(f"{target.condition} has no phase {target.phase}.")
            kept = statistics.counted(everybody, target.measure)
            # Or else a search would find a point where a handful are left, and match by luck.
            if 2 * len(kept) < len(everybody):
                return Score.failed(f"Most subjects of {target.condition} solved it in training.")
            values = numbers(kept[target.measure].dropna())
            if not len(values):
                return Score.failed(f"No subject of {target.condition} has {target.measure}.")
            if 2 * len(values) < len(kept) and not self._has_share_beside(target):
                return Score.failed(f"Most subjects of {target.condition} lack {target.measure}.")
            if _is_share(target) and not np.isin(values, (0, 1)).all():
                return Score.failed(f"{target.measure} is not 0 or 1, so its target needs se.")
            misfit = _misfit_of_share if _is_share(target) else _misfit_of_mean
            loss, noise = misfit(target, values)
            rows.append((values.mean(), len(values), loss, noise))
        parts = pd.DataFrame(rows, columns=["model", "subjects", "loss", "noise"])
        return Score(float(parts.loss.sum()), parts)

    def _has_share_beside(self, target: Any) -> bool:
        """Tell whether any target in this one's condition and phase is a share."""
        return bool((_same_condition_and_phase(self.targets, target).n > 0).any())

    def excess(self, score: Score, best: Score) -> float:
        return (score.loss - best.loss) / (CHI_SQUARE * _inflation(best))

    def validate(self, best: Score, simulate: Simulate, seed: int) -> pd.DataFrame:
        """Return the targets, with the best point's scores on the search's seed and a new one."""
        try:
            again = self.score(simulate(self.subjects, {"run.seed": seed}))
        except InputError as error:  # as when a new subject draws a value that is not allowed
            again = Score.failed(error)
        shown = ["model", "subjects", "loss"]
        scores = self.targets.join(best.table[shown])
        if again.error:
            missing = pd.DataFrame(columns=shown, dtype=float)
            return scores.join(missing.add_prefix("new_seed_")).assign(new_seed_error=again.error)
        return scores.join(again.table[shown].add_prefix("new_seed_"))

    def verdict(self, scores: pd.DataFrame, best: Score, settings: int) -> Iterator[str]:
        count = len(scores)
        new_loss = scores.new_seed_loss.sum()
        if "new_seed_error" in scores:
            yield f"The best point fails on a new seed: {scores.new_seed_error[0]}"
        else:
            yield (
                f"The loss is {best.loss:.2f} on the subjects of the search, and {new_loss:.2f} "
                "on a new seed. Report the second: the first is flattered by the search."
            )
        limit = scipy.stats.chi2.ppf(0.95, count) * _inflation(best)
        if new_loss > limit:
            yield f"The model misses the targets: chance would give a loss below {limit:.1f}."
        if count <= settings:
            yield (
                f"There are no more targets ({count}) than fitted settings ({settings}), so a "
                "close fit is no evidence for the model."
            )
        if _inflation(best) > 1.5:
            yield "The simulation's own noise widens the ranges: raise --subjects."


def _is_share(target: Any) -> bool:
    """Tell whether a target is a share of `n` people, and not a mean with an `se`."""
    return target.n > 0


def _same_condition_and_phase(table: pd.DataFrame, target: Any) -> pd.DataFrame:
    return table[(table.condition == target.condition) & (table.phase == target.phase)]


def _check_target(target: Any, summary: pd.DataFrame) -> None:
    """Refuse a target that cannot be compared with this summary of its condition."""
    if target.phase not in set(summary.phase):
        error = unknown("phase", target.phase, summary.phase)
        raise InputError(f"In the targets for {target.condition}: {error}")
    measures = [*summary.loc[:, "phase":].select_dtypes("number"), "reached"]
    if target.measure not in measures:
        raise InputError(f"In the targets: {unknown('measure', target.measure, measures)}")

    in_phase = summary[summary.phase == target.phase]
    trials = in_phase.trials.max()
    counts_trials = target.measure == "trials_to_criterion"
    if counts_trials and target.value > trials:
        raise InputError(
            f"The target of {target.value:g} trials to criterion is beyond the end of "
            f"{target.phase}, which has {trials:g}."
        )
    values = in_phase.get(target.measure, pd.Series()).dropna()
    if _is_share(target) and (counts_trials or not values.isin((0, 1)).all()):
        raise InputError(
            f"{target.measure} is not 0 or 1 for each subject, so its target is a mean: "
            "give se in place of n."
        )


def _misfit_of_mean(target: Any, values: np.ndarray) -> tuple[float, float]:
    """Return the squared z score, and the variance of the model's mean over the people's."""
    count = len(values)
    variance = values.var(ddof=1) / count if count > 1 else 0
    z_score = (values.mean() - target.value) / target.se
    return z_score**2, variance / target.se**2


def _misfit_of_share(target: Any, values: np.ndarray) -> tuple[float, float]:
    """Return the binomial deviance, and the variance of the model's share over the people's."""
    count = len(values)
    # None of 22 subjects does not show that it never happens, so half a subject is allowed for.
    half_subject = 0.5 / count
    lowest = min(half_subject, max(target.value, 1e-9))
    highest = 1 - min(half_subject, max(1 - target.value, 1e-9))
    share = np.clip(values.mean(), lowest, highest)
    divergence = scipy.special.rel_entr([target.value, 1 - target.value], [share, 1 - share]).sum()
    return 2 * target.n * divergence, target.n / count


def _inflation(best: Score) -> float:
    """Return the factor by which the model's own sampling error adds to the people's, at worst."""
    return 1 + best.table.noise.max()
