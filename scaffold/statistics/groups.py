"""Who counts, and what each group of subjects did."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from scaffold.core.errors import InputError, unknown
from scaffold.core.schedule import Array
from scaffold.statistics.intervals import mean_interval


def counted(summary: pd.DataFrame, measure: str = "reached") -> pd.DataFrame:
    """The rows that statistics are about, with `reached` (0 or 1) as a measure.

    Whoever solved a task in training is left out of its retest, as in the studies of people.

    Args:
        summary: A result's summary, or some of its rows.
        measure: What will be asked of them. The share of `early_solver` is one of everybody.

    Example:
        >>> counted(result.summary).groupby(["phase", "condition"]).reached.mean()
    """
    if "early_solver" in summary and measure != "early_solver":
        summary = summary[summary["early_solver"] != 1]
    summary = summary.assign(reached=summary["trials_to_criterion"].notna().astype(float))
    if measure not in summary:
        raise unknown("measure", measure, measures(summary))
    return summary


def uncensored(summary: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The counted rows, for a mean of this measure."""
    if measure == "trials_to_criterion":
        raise InputError(
            "trials_to_criterion is censored, so it has no mean: use criterion, kaplan_meier or "
            "log_rank."
        )
    return counted(summary, measure)


def cells(summary: pd.DataFrame) -> list[str]:
    """The columns that tell groups of subjects apart.

    They are the varied settings, `learner`, `condition` and `phase`. In summaries that you have
    stacked, they include any column of text, or a `seed`, that tells the runs apart.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> result.summary.groupby(cells(result.summary)).accuracy.median()
    """
    named = [name for name in ("learner", "condition", "phase") if name in summary]
    if "subject" not in summary:
        summary = summary.assign(subject=range(len(summary)))
    others = [
        name for name in summary.columns.drop([*named, "subject"]) if _may_group(summary[name])
    ]
    keys = _varied(summary, [name for name in others if is_setting(name)], named)
    for name in others:
        if not is_setting(name) and name != "participant":
            of_runs = _separates(summary, name, [*keys, *named, "subject"])
            of_cohorts = not _separates(summary, name, ["subject"])
            if of_runs or (of_cohorts and 1 < summary[name].nunique() < summary.subject.nunique()):
                keys.append(name)
    return [name for name in summary if name in keys] + named


def _varied(summary: pd.DataFrame, settings: list[str], named: list[str]) -> list[str]:
    """Tell the settings that were varied from those that were drawn for each subject."""
    if "drawn" in summary.attrs:
        return [name for name in settings if name not in summary.attrs["drawn"]]
    # Read from a file, or stacked from unlike runs. A summary has the varied ones before `learner`.
    leading = list(summary.loc[:, :"learner"]) if "learner" in summary else []
    varied: list[str] = []
    for name in sorted(settings, key=lambda name: (summary[name].nunique(), name)):
        within_subjects = _separates(summary, name, [*varied, *named, "subject"])
        follows = not _separates(summary, name, varied)
        shared = summary[name].nunique() < summary.subject.nunique()
        if within_subjects or follows or (shared and name in leading):
            varied.append(name)
    return varied


def _separates(summary: pd.DataFrame, column: str, keys: list[str]) -> bool:
    """Tell whether rows that agree in these keys ever differ in this column."""
    different = summary[[*keys, column]].drop_duplicates()
    return bool(different.duplicated(keys).any()) if keys else len(different) > 1


def is_setting(column: str) -> bool:
    """Tell whether a column of a summary is a varied or drawn setting, and no measure."""
    return "." in str(column) or column in ("point", "dt_ms")


def _may_group(column: pd.Series) -> bool:
    is_text = not pd.api.types.is_numeric_dtype(column)
    return is_text or is_setting(column.name) or column.name == "seed"


def measures(summary: pd.DataFrame) -> list[str]:
    """List the columns that say how a subject did."""
    return [name for name in summary if name != "subject" and not _may_group(summary[name])]


def distinct_cells(summary: pd.DataFrame) -> list[str]:
    """Return `cells`, and refuse a table in which a group has the same subject twice."""
    keys = cells(summary)
    if "subject" in summary and summary.duplicated([*keys, "subject"]).any():
        raise InputError(
            "A subject has several rows in one group, as when summaries are stacked. To pool "
            "cohorts, give their subjects numbers of their own, as run.first_subject does. To keep "
            "runs apart, name each in a column of text, as with summary.assign(run='first')."
        )
    return keys


def split(table: pd.DataFrame, keys: list[str]) -> tuple[pd.DataFrame, list[Array]]:
    """Each group's keys, and the positions of its rows. Far quicker than a table for each."""
    number = table.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    places = np.split(np.argsort(number, kind="stable"), np.cumsum(np.bincount(number)))[:-1]
    return table[keys].iloc[[rows[0] for rows in places]].reset_index(drop=True), places


def numbers(column: pd.Series) -> Array:
    return column.to_numpy(float, na_value=np.nan)


def last_phase(summary: pd.DataFrame) -> pd.DataFrame:
    """Each subject's last wake phase, which need not have the same name at every grid point.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> means(last_phase(result.summary))
    """
    keys = [key for key in cells(summary) if key != "phase"]
    # The usual names say when a phase came. For any others, the order of the rows must.
    places = {name: _place(name) for name in summary.phase.unique()}
    place = summary.phase.map(places).astype(float).fillna(0).reset_index(drop=True)
    if None in places.values():
        place = summary.groupby([*keys, "subject", "phase"], sort=False, dropna=False).ngroup()
    subject = [summary[key].to_numpy() for key in (*keys, "subject")]
    rows = summary[(place == place.groupby(subject, dropna=False).transform("max")).to_numpy()]
    # Subjects with fewer sessions than others still belong in their group's mean.
    mixed = rows.groupby(keys, sort=False, dropna=False).phase.transform("nunique") > 1
    return rows.assign(phase=rows.phase.mask(mixed.to_numpy(), "last phase"))


def _place(phase: str) -> float | None:
    usual = re.fullmatch(r"(training|retest)(?:-(\d+))?", phase)
    return (usual[1] == "retest") * 1e9 + int(usual[2] or 1) if usual else None


def means(summary: pd.DataFrame, measure: str = "accuracy") -> pd.DataFrame:
    """Each group's size, mean and 95% interval.

    Args:
        summary: A result's summary, or some of its rows.
        measure: One of its columns, or `reached`.

    Example:
        >>> means(result.summary, "reached")
    """
    return group_means(summary, measure, distinct_cells(summary))


def group_means(summary: pd.DataFrame, measure: str, keys: list[str]) -> pd.DataFrame:
    """As `means`, for the groups that these columns tell apart."""
    kept = uncensored(summary, measure)
    groups, places = split(kept, keys)
    values = numbers(kept[measure])
    samples = [values[rows] for rows in places]
    return with_means(groups, samples, [mean_interval(sample, measure) for sample in samples])


def with_means(
    groups: pd.DataFrame, samples: Sequence[Array], limits: Sequence[tuple[float, float]]
) -> pd.DataFrame:
    """Add each group's size, mean and interval to its keys."""
    low, high = np.reshape(limits, (-1, 2)).T
    sizes = [len(sample) for sample in samples]
    return groups.assign(subjects=sizes, mean=[each.mean() for each in samples], low=low, high=high)


def criterion(summary: pd.DataFrame) -> pd.DataFrame:
    """How many of each group reach criterion, and their censored median.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> criterion(result.summary)
    """
    kept = counted(summary)
    groups, places = split(kept, distinct_cells(summary))
    met, trials = _times(kept)
    return groups.assign(
        subjects=[len(rows) for rows in places],
        reached=[int(np.isfinite(met[rows]).sum()) for rows in places],
        median_trials=[_median(met[rows], trials[rows]) for rows in places],
    )


def median_trials(rows: pd.DataFrame) -> float:
    """The median trials to criterion; infinite unless more than half of the subjects reach it.

    It is where the Kaplan-Meier curve passes one half. Where the curve rests at exactly one half,
    it is the middle of that stretch, as the ordinary median of an even number is.

    Args:
        rows: The summary of one group in one phase.

    Example:
        >>> median_trials(result.summary.query("condition == 'sleep' and phase == 'retest'"))
    """
    return _median(*_times(_one_group(rows)))


def kaplan_meier(rows: pd.DataFrame) -> tuple[Array, Array]:
    """Trials, and the share at criterion by then. The rest are censored at the end of the phase.

    Args:
        rows: The summary of one group in one phase.

    Example:
        >>> trials, share = kaplan_meier(result.summary.query("condition=='wake'&phase=='retest'"))
    """
    curve = scipy.stats.ecdf(censored(_one_group(rows))).cdf
    return curve.quantiles, curve.probabilities


def _one_group(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that count, and refuse to pool several groups."""
    for key in cells(rows):
        if rows[key].nunique() > 1:
            raise InputError(
                f"These rows are of several groups, which differ in {key}. Select one."
            )
    return counted(rows)


def censored(rows: pd.DataFrame) -> scipy.stats.CensoredData:
    return _censored(*_times(rows))


def _times(rows: pd.DataFrame) -> tuple[Array, Array]:
    return numbers(rows["trials_to_criterion"]), numbers(rows["trials"])


def _censored(met: Array, trials: Array) -> scipy.stats.CensoredData:
    never = np.isnan(met)
    return scipy.stats.CensoredData.right_censored(np.where(never, trials, met), never)


def _median(met: Array, trials: Array) -> float:
    times, reached = np.where(np.isnan(met), trials, met), ~np.isnan(met)
    order = np.lexsort((~reached, times))  # whoever is censored on a trial was still trying on it
    share = 1 - np.cumprod(1 - reached[order] / np.arange(len(order), 0, -1))
    reaches, passes = (times[order][share > 0.5 + x].min(initial=np.inf) for x in (-1e-9, 1e-9))
    return float(reaches + passes) / 2
