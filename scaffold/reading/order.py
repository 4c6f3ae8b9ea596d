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

SORT = "Put the rows in the order in which they were seen."
NUMBERED_LABEL = r"^((?:s|ses|session|d|day|t|visit|week|b|block|run)?[ _-]?)(\d{1,3}|20\d{6})$"
FILES = " If it is the files that are out of order, give a --file for each kind in turn."
SURE = r"onset|time_elapsed|.*time_?stamp|trial[ _.]?(n|nr|no|num|number)?"  # to be in order


def check_order(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt rows that go against a trial number, a clock or their labels, or look sorted."""
    if selection.options.column:
        yield from _against_columns(selection, trials)
        yield from _against_labels(selection, trials)
        yield from _sorted_by_value(trials)
        yield from _files_by_name(selection, trials)


def _against_columns(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Hold the order to every column whose name says that it counts trials or time."""
    wrong = _falls_by_column(selection, trials)
    confirmed = any(not falls.any() and 2 * len(falls) > len(trials) for falls in wrong.values())
    hint = "" if selection.options.block else " If it starts again at each break, give --block."
    hint += FILES if len(selection.source.names) > 1 else ""
    for name, falls in wrong.items():
        # A column with no order at all may be an item's number or a delay, if its name allows.
        unordered = falls.mean() > 0.2 and not re.fullmatch(SURE, name, re.IGNORECASE)
        excused = (
            unordered and name != selection.options.trial and (confirmed or name.lower() == "time")
        )
        if falls.any() and not excused:
            places = f"here, and in {falls.sum() - 1:,} other places"
            yield Doubt(falls.idxmax(), f"{name!r} goes back {places}. {SORT}{hint}")


def _falls_by_column(selection: Selection, trials: pd.DataFrame) -> dict[str, pd.Series]:
    """For each counter and clock, mark the rows at which it goes back without starting again."""
    source = selection.source
    counters = _columns(selection, "counter", "trial")
    # A column of blocks shows where a count may start again, whether or not it is used.
    labels = _columns(selection, "block", "block") + _columns(selection, "session", "session")
    keys = [trials.session, trials.file, *(source.values(name)[trials.index] for name in labels)]
    labelled = trials.groupby(keys, sort=False).ngroup()
    stretch = ((labelled.diff() != 0) | (trials.block.diff() != 0)).cumsum()
    wrong = {}
    for name in dict.fromkeys(counters + _columns(selection, "clock")):
        values, dated = _counts_or_times(selection, name)
        values = values[trials.index].dropna()
        if name not in counters:
            values = values[values > 0]  # 0 and -1 stand for a screen that was not shown
        fewest = 5 if name in counters else values.groupby(stretch).size().median() / 2
        if values.empty or values.nunique() < fewest:
            continue  # a type of trial, or a fixed delay
        if name in counters:
            falls, restarts = _falls(values, trials.subject, stretch, trials.session)
            # Sorting on something else may also have cut each block into pieces that rise.
            by_block = values[labelled[values.index].sort_values(kind="stable").index]
            falls |= _falls(by_block, labelled, labelled, labelled)[0]
        else:
            # A clock starts anew in each session and file, unless it has the date.
            within = trials.subject if dated else trials.groupby(keys[:2]).ngroup()
            falls, restarts = _falls(values, within, stretch * (not dated), within)
        wrong[name] = falls
        stretch += restarts.reindex(stretch.index, fill_value=False).cumsum()
    return wrong


def _columns(selection: Selection, role: str, option: str = "") -> list[str]:
    """List the columns with a usual name for this role, and the one that the option names."""
    source = selection.source
    names = cells.usual(role, source.rows.columns.drop(source.token_column))
    wanted = getattr(selection.options, option, "")
    return names if wanted in ("", NONE) else [*names, source.chosen(wanted, option).name]


def _counts_or_times(selection: Selection, name: str) -> tuple[pd.Series, bool]:
    """Read a column as numbers, labels such as T001, times of day, or dates. Say if dates."""
    numbers = pd.Series(selection.source.numbers(name))
    if numbers.notna().any():
        return numbers, False
    text = selection.source.rows[name].astype(str).str.strip()
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    if dates.notna().any():
        return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), True
    of_day = pd.to_timedelta(text.str.extract(r"(\d\d?:\d\d:[\d.]+)$")[0], errors="coerce")
    label = text.str.extract(r"^\D+(\d+)$")[0].astype(float)
    # Midnight is no step back.
    seconds = of_day.dt.total_seconds().dropna()
    seconds += 86_400 * (seconds.diff() < -80_000).cumsum()
    return label.fillna(seconds), False


def _falls(
    values: pd.Series, within: pd.Series, stretch: pd.Series, session: pd.Series
) -> tuple[pd.Series, pd.Series]:
    """Mark where a count falls without starting again, and where it starts again.

    A count that starts again runs through mostly the same numbers as before. In a new `stretch`,
    it need only overlap them. Nothing is compared across a change of `within`, and no run
    of numbers goes on past the end of a `session`.
    """
    fresh = within[values.index].diff() != 0
    falls = (values.diff() < 0) & ~fresh
    runs = pd.DataFrame(
        {"run": (falls | (session[values.index].diff() != 0)).cumsum(), "value": values}
    )
    different = runs.drop_duplicates()
    shared = different.merge(different.assign(run=different.run + 1)).groupby("run").size()
    each = different.groupby("run").value.agg(["size", "min", "max"])
    shorter = np.minimum(each["size"], each["size"].shift())
    same_numbers = runs.run.map(shared.reindex(each.index, fill_value=0) > shorter / 2)
    overlap = runs.run.map(each["max"] >= each["min"].shift())
    restarts = falls & (same_numbers | (overlap & (stretch[values.index].diff() != 0)))
    return falls & ~restarts, restarts


def _against_labels(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt sessions that count down, blocks in the order 1, 10, 2, and blocks of one trial."""
    hint = FILES if len(selection.source.names) > 1 else ""
    for role, within in {"session": "subject", "block": "session"}.items():
        wanted = getattr(selection.options, role)
        if wanted in ("", NONE):
            continue
        column = selection.source.chosen(wanted, role)
        firsts = trials[changes(trials[[role]])]
        text = column[firsts.index].astype(str)
        dates = text.str.replace(r"^(\d{4})-(\d\d)-(\d\d)$", r"\1\2\3", regex=True)
        parts = dates.str.extract(NUMBERED_LABEL, re.IGNORECASE).assign(within=firsts[within])
        back = ~changes(parts[[0, "within"]]) & (parts[1].astype(float).diff() < 0)
        if role == "block":  # whose numbers may be counterbalanced
            back &= text.groupby(firsts[within]).transform(lambda x: x.is_monotonic_increasing)
        for row in back.index[back]:
            yield Doubt(
                row, f"{role} {text[row]!r} (--{role}) comes after a later one. {SORT}{hint}"
            )
        if len(firsts) > max(trials.tokens.sum() / 2, FEW):
            yield Doubt(firsts.index[1], f"{column.name!r} (--{role}) changes on most rows. {SORT}")


def _sorted_by_value(trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt a log in which each token comes in one unbroken run, or all the errors do."""
    columns = {"cell": "their token"}
    if "rt" in trials and min(trials.correct.sum(), (~trials.correct).sum()) >= 10:
        columns["correct"] = "whether they are correct"
    for level, column in product(("subject", "session", "block"), columns):
        runs = changes(trials[[level, column]]).sum()
        possible = len(trials.drop_duplicates([level, column]))
        several = runs > 1.5 * trials[level].nunique()
        # Trials that ask for no response may well all come first.
        timed = column == "cell" or trials.rt[~trials.correct].notna().any()
        if runs == possible and several and timed and len(trials) >= max(4 * runs, 2 * FEW):
            problem = f"each {level}'s rows are sorted by {columns[column]}."
            yield Doubt(trials.index[0], f"{problem} {SORT}")


def _files_by_name(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt BIDS files that only the alphabet has ordered: other tasks, or earlier runs."""
    source = selection.source
    firsts = trials[changes(trials[["session", "file"]])]
    parts = [name_parts(Path(source.names[file])) for file in firsts.file]
    named = pd.DataFrame(parts, firsts.index, ["ses", "task", "run"], object).fillna("")
    together = named[["ses"]].assign(session=firsts.session, argument=source.argument[firsts.file])
    other_task = changes(named[["task"]])
    earlier_run = pd.to_numeric(named.run, errors="coerce").diff() < 0
    for row in firsts.index[(other_task | earlier_run) & ~changes(together)]:
        yield Doubt(
            row,
            "this file is of another task than the one before, or of an earlier run. Choose one "
            f"task, as with --file 'study/**/*task-{named.task[row]}_*', or give a --file for each "
            "in the order in which they were done.",
        )
