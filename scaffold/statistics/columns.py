"""Which columns of a summary are settings, which are measures, and which tell groups apart."""

import pandas as pd

from scaffold.core.errors import InputError


def is_setting(column: str) -> bool:
    """Tell whether a column of a summary is a varied or drawn setting, and no measure."""
    return "." in str(column) or column in ("point", "dt_ms")


def measure_columns(summary: pd.DataFrame) -> list[str]:
    """List the columns that say how a subject did."""
    return [name for name in summary if name != "subject" and not _may_group(summary[name])]


def cells(summary: pd.DataFrame) -> list[str]:
    """List the columns that tell groups of subjects apart.

    They are the varied settings, `learner`, `condition` and `phase`. In summaries that you have
    stacked, they include any column of text, or a `seed`, that tells the runs apart.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> result.summary.groupby(cells(result.summary)).accuracy.median()
    """
    standard = [name for name in ("learner", "condition", "phase") if name in summary]
    if "subject" not in summary:
        summary = summary.assign(subject=range(len(summary)))
    other_columns = summary.columns.drop([*standard, "subject"])
    candidates = [name for name in other_columns if _may_group(summary[name])]

    settings = [name for name in candidates if is_setting(name)]
    keys = _varied_settings(summary, settings, standard)
    for name in candidates:
        if is_setting(name) or name == "participant":
            continue
        labels_runs = _differs_within(summary, name, [*keys, *standard, "subject"])
        if labels_runs or _labels_cohorts(summary, name):
            keys.append(name)
    return [name for name in summary if name in keys] + standard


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


def _varied_settings(summary: pd.DataFrame, settings: list[str], standard: list[str]) -> list[str]:
    """Keep the settings that were varied, and drop those that were drawn for each subject."""
    if "drawn" in summary.attrs:
        return [name for name in settings if name not in summary.attrs["drawn"]]
    # Read from a file, or stacked from unlike runs. A summary has the varied ones before `learner`.
    leading = list(summary.loc[:, :"learner"]) if "learner" in summary else []
    varied: list[str] = []
    for name in sorted(settings, key=lambda name: (summary[name].nunique(), name)):
        differs_within_subject = _differs_within(summary, name, [*varied, *standard, "subject"])
        follows_from_varied = not _differs_within(summary, name, varied)
        shared_by_subjects = summary[name].nunique() < summary.subject.nunique()
        if (
            differs_within_subject
            or follows_from_varied
            or (shared_by_subjects and name in leading)
        ):
            varied.append(name)
    return varied


def _labels_cohorts(summary: pd.DataFrame, column: str) -> bool:
    """Tell whether a column sorts whole subjects into several groups, and is no mere identifier."""
    if _differs_within(summary, column, ["subject"]):
        return False
    return 1 < summary[column].nunique() < summary.subject.nunique()


def _differs_within(summary: pd.DataFrame, column: str, keys: list[str]) -> bool:
    """Tell whether rows that agree in these keys ever differ in this column."""
    distinct_rows = summary[[*keys, column]].drop_duplicates()
    if not keys:
        return len(distinct_rows) > 1
    return bool(distinct_rows.duplicated(keys).any())


def _may_group(column: pd.Series) -> bool:
    """Tell whether a column could label groups: it is text, a setting or the seed."""
    is_text = not pd.api.types.is_numeric_dtype(column)
    return is_text or is_setting(column.name) or column.name == "seed"
