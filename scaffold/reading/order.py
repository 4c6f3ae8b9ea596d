"""Checking that the rows are in the order in which the participant saw them."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from scaffold.reading import cells
from scaffold.reading.options import NONE
from scaffold.reading.paths import name_parts
from scaffold.reading.responses import FEW, Doubt
from scaffold.reading.selection import Selection, changes

SORT_ADVICE = "Put the rows in the order in which they were seen."
FILES_ADVICE = " If it is the files that are out of order, give a --file for each kind in turn."
# A label such as day2, in two groups: its prefix, and its number or date.
NUMBERED_LABEL = r"^((?:s|ses|session|d|day|t|visit|week|b|block|run)?[ _-]?)(\d{1,3}|20\d{6})$"
# A column with such a name is sure to rise in a log that is in order.
ALWAYS_ORDERED = r"onset|time_elapsed|.*time_?stamp|trial[ _.]?(n|nr|no|num|number)?"
SECONDS_PER_DAY = 86_400


def check_order(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt rows that go against a trial number, a clock or their labels, or look sorted."""
    if selection.options.column:
        yield from _check_counters_and_clocks(selection, trials)
        yield from _check_labels(selection, trials)
        yield from _check_sorted_by_value(trials)
        yield from _check_file_order(selection, trials)


def _check_counters_and_clocks(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Hold the order to every column whose name says that it counts trials or time."""
    options = selection.options
    falls_by_column = _falls_by_column(selection, trials)
    # One column that covers most rows, and never goes back, confirms the order.
    order_confirmed = any(
        not falls.any() and 2 * len(falls) > len(trials) for falls in falls_by_column.values()
    )
    advice = SORT_ADVICE
    if not options.block:
        advice += " If it starts again at each break, give --block."
    if len(selection.source.names) > 1:
        advice += FILES_ADVICE
    for name, falls in falls_by_column.items():
        # A column with no order at all may be an item's number or a delay, if its name allows.
        unordered = falls.mean() > 0.2 and not re.fullmatch(ALWAYS_ORDERED, name, re.IGNORECASE)
        excusable = name != options.trial and (order_confirmed or name.lower() == "time")
        if falls.any() and not (unordered and excusable):
            places = f"here, and in {falls.sum() - 1:,} other places"
            yield Doubt(falls.idxmax(), f"{name!r} goes back {places}. {advice}")


def _falls_by_column(selection: Selection, trials: pd.DataFrame) -> dict[str, pd.Series]:
    """For each counter and clock, mark the rows at which it goes back without starting again."""
    counters = _columns_with_role(selection, "counter", option="trial")
    logged_block = _logged_blocks(selection, trials)
    # A stretch is a run of rows between two places at which a count may start again.
    stretch = ((logged_block.diff() != 0) | (trials.block.diff() != 0)).cumsum()
    clocks = _columns_with_role(selection, "clock")
    falls_by_column = {}
    for name in dict.fromkeys(counters + clocks):
        values, has_dates = _counts_or_times(selection, name)
        values = values[trials.index].dropna()
        if name in counters:
            fewest_values = 5
        else:
            values = values[values > 0]  # 0 and -1 stand for a screen that was not shown
            fewest_values = values.groupby(stretch).size().median() / 2
        if values.empty or values.nunique() < fewest_values:
            continue  # a type of trial, or a fixed delay
        if name in counters:
            falls, restarts = _counter_falls(values, trials, stretch, logged_block)
        else:
            falls, restarts = _clock_falls(values, trials, stretch, has_dates)
        falls_by_column[name] = falls
        # Where this column starts again, the next ones may do so too.
        stretch += restarts.reindex(stretch.index, fill_value=False).cumsum()
    return falls_by_column


def _logged_blocks(selection: Selection, trials: pd.DataFrame) -> pd.Series:
    """Number the groups of rows that share a file and every label of a block or session.

    A column of blocks shows where a count may start again, whether or not it is used.
    """
    columns = _columns_with_role(selection, "block", option="block")
    columns += _columns_with_role(selection, "session", option="session")
    labels = [selection.source.values(name)[trials.index] for name in columns]
    return trials.groupby([trials.session, trials.file, *labels], sort=False).ngroup()


def _counter_falls(
    values: pd.Series, trials: pd.DataFrame, stretch: pd.Series, logged_block: pd.Series
) -> tuple[pd.Series, pd.Series]:
    """Mark where a trial counter goes back without starting again, and where it starts again."""
    falls, restarts = _falls(values, trials.subject, stretch, trials.session)
    # Sorting on something else may also have cut each block into pieces that rise.
    by_block = values[logged_block[values.index].sort_values(kind="stable").index]
    falls_in_block, _ = _falls(by_block, logged_block, logged_block, logged_block)
    falls |= falls_in_block
    return falls, restarts


def _clock_falls(
    values: pd.Series, trials: pd.DataFrame, stretch: pd.Series, has_dates: bool
) -> tuple[pd.Series, pd.Series]:
    """Mark where a clock goes back without starting again, and where it starts again."""
    # A clock starts anew in each session and file, unless it has the date.
    if has_dates:
        one_stretch = pd.Series(0, stretch.index)
        return _falls(values, trials.subject, one_stretch, trials.subject)
    recording = trials.groupby([trials.session, trials.file]).ngroup()
    return _falls(values, recording, stretch, recording)


def _columns_with_role(selection: Selection, role: str, option: str = "") -> list[str]:
    """List the columns with a usual name for this role, and the one that the option names."""
    source = selection.source
    names = cells.usual(role, source.other_columns)
    wanted = getattr(selection.options, option, "")
    if wanted not in ("", NONE):
        names.append(source.chosen(wanted, option).name)
    return names


def _counts_or_times(selection: Selection, name: str) -> tuple[pd.Series, bool]:
    """Read a column of numbers, labels such as T001, times of day, or dates.

    Return it as numbers, and whether it has dates.
    """
    numbers = pd.Series(selection.source.numbers(name))
    if numbers.notna().any():
        return numbers, False
    text = selection.source.rows[name].astype(str).str.strip()
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    if dates.notna().any():
        return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), True
    time_of_day = pd.to_timedelta(text.str.extract(r"(\d\d?:\d\d:[\d.]+)$")[0], errors="coerce")
    label_number = text.str.extract(r"^\D+(\d+)$")[0].astype(float)
    seconds = time_of_day.dt.total_seconds().dropna()
    # Midnight is no step back.
    past_midnight = seconds.diff() < -80_000
    seconds += SECONDS_PER_DAY * past_midnight.cumsum()
    return label_number.fillna(seconds), False


def _falls(
    values: pd.Series, within: pd.Series, stretch: pd.Series, session: pd.Series
) -> tuple[pd.Series, pd.Series]:
    """Mark where a count falls without starting again, and where it starts again.

    A count that starts again runs through mostly the same numbers as before. In a new `stretch`,
    it need only overlap them. Nothing is compared across a change of `within`, and no run
    of numbers goes on past the end of a `session`.
    """
    new_group = within[values.index].diff() != 0
    new_stretch = stretch[values.index].diff() != 0
    new_session = session[values.index].diff() != 0
    falls = (values.diff() < 0) & ~new_group

    # Cut the values into runs that never fall, and compare each run with the one before.
    runs = pd.DataFrame({"run": (falls | new_session).cumsum(), "value": values})
    distinct = runs.drop_duplicates()
    previous = distinct.assign(run=distinct.run + 1)
    per_run = distinct.groupby("run").value.agg(["size", "min", "max"])
    shared = distinct.merge(previous).groupby("run").size().reindex(per_run.index, fill_value=0)
    shorter = np.minimum(per_run["size"], per_run["size"].shift())
    same_numbers = runs.run.map(shared > shorter / 2)
    overlaps = runs.run.map(per_run["max"] >= per_run["min"].shift())

    restarts = falls & (same_numbers | (overlaps & new_stretch))
    return falls & ~restarts, restarts


def _check_labels(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt sessions that count down, blocks in the order 1, 10, 2, and blocks of one trial."""
    advice = SORT_ADVICE
    if len(selection.source.names) > 1:
        advice += FILES_ADVICE
    for role, parent in (("session", "subject"), ("block", "session")):
        wanted = getattr(selection.options, role)
        if wanted in ("", NONE):
            continue
        column = selection.source.chosen(wanted, role)
        first_rows = trials[changes(trials[[role]])]
        labels = column[first_rows.index].astype(str)
        goes_back = _labels_going_back(labels, first_rows[parent])
        if role == "block":
            # Their numbers may be counterbalanced, so only an alphabetical order is doubted.
            by_session = labels.groupby(first_rows[parent])
            goes_back &= by_session.transform(lambda group: group.is_monotonic_increasing)
        for row in goes_back.index[goes_back]:
            yield Doubt(row, f"{role} {labels[row]!r} (--{role}) comes after a later one. {advice}")
        if len(first_rows) > max(trials.tokens.sum() / 2, FEW):
            problem = f"{column.name!r} (--{role}) changes on most rows."
            yield Doubt(first_rows.index[1], f"{problem} {SORT_ADVICE}")


def _labels_going_back(labels: pd.Series, group: pd.Series) -> pd.Series:
    """Mark each label with a lower number or date than the one before, of its prefix and group."""
    without_dashes = labels.str.replace(r"^(\d{4})-(\d\d)-(\d\d)$", r"\1\2\3", regex=True)
    parts = without_dashes.str.extract(NUMBERED_LABEL, re.IGNORECASE)
    parts = parts.set_axis(["prefix", "number"], axis=1).assign(group=group)
    comparable = ~changes(parts[["prefix", "group"]])
    return comparable & (parts["number"].astype(float).diff() < 0)


def _check_sorted_by_value(trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt a log in which each token comes in one unbroken run, or all the errors do."""
    descriptions = {"cell": "their token"}
    if "rt" in trials and min(trials.correct.sum(), (~trials.correct).sum()) >= 10:
        descriptions["correct"] = "whether they are correct"
    for level, column in product(("subject", "session", "block"), descriptions):
        # Trials that ask for no response may well all come first.
        if column == "correct" and trials.rt[~trials.correct].isna().all():
            continue
        runs = changes(trials[[level, column]]).sum()
        one_run_per_value = runs == len(trials.drop_duplicates([level, column]))
        several_values = runs > 1.5 * trials[level].nunique()
        enough_trials = len(trials) >= max(4 * runs, 2 * FEW)
        if one_run_per_value and several_values and enough_trials:
            problem = f"each {level}'s rows are sorted by {descriptions[column]}."
            yield Doubt(trials.index[0], f"{problem} {SORT_ADVICE}")


def _check_file_order(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt BIDS files that only the alphabet has ordered: other tasks, or earlier runs."""
    source = selection.source
    first_rows = trials[changes(trials[["session", "file"]])]
    parts = [name_parts(Path(source.names[file])) for file in first_rows.file]
    bids = pd.DataFrame(parts, index=first_rows.index, columns=["ses", "task", "run"], dtype=object)
    bids = bids.fillna("")
    # The user has set the order of files that differ in their session or their --file.
    groups = bids[["ses"]].assign(
        session=first_rows.session, argument=source.argument[first_rows.file]
    )
    other_task = changes(bids[["task"]])
    earlier_run = pd.to_numeric(bids.run, errors="coerce").diff() < 0
    for row in first_rows.index[(other_task | earlier_run) & ~changes(groups)]:
        yield Doubt(
            row,
            "this file is of another task than the one before, or of an earlier run. Choose one "
            f"task, as with --file 'study/**/*task-{bids.task[row]}_*', or give a --file for each "
            "in the order in which they were done.",
        )
