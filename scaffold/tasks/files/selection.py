"""Which rows are trials, whose they are, and where the breaks fall."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.tasks.files import cells
from scaffold.tasks.files.options import NONE, Options, listed
from scaffold.tasks.files.source import Source

NUMBERED = r"[ _.-]?(id|n|nr|no|num|number|index|code|name|#)?"
USUAL_NAMES = {
    "participant": f"(participant|subject|subj|sub|ppt|pp|vp|pid|id|person|animal){NUMBERED}",
    "session": f"(session|ses|day){NUMBERED}",
    "block": f"(block|run){NUMBERED}",
    "trial": f"(trial|trials\\.this){NUMBERED}",
}


def column_of(source: Source, name: str, option: str) -> pd.Series:
    try:
        name = cells.find_column(source.rows.columns, name)
    except InputError as error:
        raise InputError(f"--{option}, in {source.paths[0]}: {error}") from None
    for path, columns in zip(source.paths, source.columns, strict=True):
        if name not in columns:
            raise InputError(f"--{option}: {path} has no column {name!r}, as other files have.")
    return cells.values(source.rows[name])


def select(
    source: Source, absent: np.ndarray, options: Options, report: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The `row`, `subject`, `session` and `block` of each trial, and the participants' names.

    Rows with no token are among them, for they may be items missing from episodes. Sessions and
    blocks are numbered through all participants.
    """
    kept = _where(source, options, report)
    due = kept & ~absent  # the rows that must say whose they are
    if not options.participant:
        _ask_participant(source, due)
    labels = {
        option: _labels(source, option, name, due, options)
        for option in ("participant", "session", "block", "trial")
        if (name := getattr(options, option)) not in ("", NONE)
    }
    nobody = np.zeros(len(kept), int)
    codes = {option: own.cat.codes.to_numpy() for option, own in labels.items()}
    rows = pd.DataFrame({"row": np.arange(len(kept)), "file": source.file})
    rows = rows.assign(**{option: codes.get(option, nobody) for option in USUAL_NAMES})
    if "participant" in labels:
        people = pd.unique(codes["participant"][due])
        names = labels["participant"].cat.categories[people].tolist()
        rows["subject"] = pd.Index(people).get_indexer(rows.participant)
        if lost := sorted(set(labels["participant"][kept].dropna()) - set(names)):
            report.append(f"Left out participants who have no tokens: {listed(lost)}.")
    else:
        names, rows["subject"] = ["1"], 0
    placed = (rows[["subject", "session", "block"]] >= 0).all(axis=1).to_numpy()
    unplaced = (kept & ~placed).sum()
    # Breaks are found before --where acts, so that the blocks around a dropped one stay apart.
    rows = rows[placed & (kept | ~absent)].sort_values("subject", kind="stable")
    filled = rows[~absent[rows.row]]
    starts = _changes(filled[["subject", "session", "block", "file"]]).cumsum()
    rows["stretch"] = pd.Series(starts, filled.index)
    own = rows.groupby(_changes(rows[["subject", "session", "block", "file"]]).cumsum()).stretch
    rows["block"] = own.transform("max").fillna(-1).astype(int)
    unplaced += (kept[rows.row] & (rows.block < 0)).sum()
    rows = rows[kept[rows.row] & (rows.block >= 0)]
    if unplaced:
        report.append(f"Left out {unplaced:,} rows that have no token and are in no block.")
    if "session" in labels:
        _check_sessions(source, rows, labels["session"], report)
    rows = rows.assign(session=_changes(rows[["subject", "session"]]).cumsum())
    if "trial" in labels:
        rows = _first_rows(source, rows, absent, labels["trial"], report)
    elif not options.trial:
        _ask_trial(source, rows[~absent[rows.row]], options)
    if (rows.groupby("subject").file.nunique() > 1).any():
        report.append("A participant's files follow one another, and each starts a new block.")
    for option in ("session", "block"):
        for name in [] if getattr(options, option) else _usual(source, option):
            if source.rows[name][due].nunique() > 1:
                report.append(
                    f"The column {name!r} is not used. To use it, give --{option} {name}."
                )
    return rows[["row", "subject", "session", "block"]], names


def _changes(columns: pd.DataFrame) -> np.ndarray:
    """True for the first row, and for each that differs from the one before."""
    return columns.ne(columns.shift()).any(axis=1).to_numpy()


def _usual(source: Source, option: str) -> list[str]:
    """The columns whose names suggest this option."""
    pattern = re.compile(f"{USUAL_NAMES[option]}(_in_name)?", re.IGNORECASE)
    return [
        name for name in source.rows if pattern.fullmatch(name.strip()) and name != source.column
    ]


def _where(source: Source, options: Options, report: list[str]) -> np.ndarray:
    tests: dict[tuple[str, str], dict[str, np.ndarray]] = {}
    for rule in options.where:
        if not (parts := re.fullmatch(r"(.+?)(!=|==?)(.*)", rule)):
            raise InputError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {rule!r}.")
        column, value = column_of(source, parts[1].strip(), "where"), cells.plain(parts[3])
        known = column.cat.categories
        same = [own for own in known if own == value or cells.number(own) == cells.number(value)]
        if not same:
            raise InputError(
                f"--where {rule}: no row of {source.paths[0]} has {value!r} in {column.name!r}. "
                f"Its values are: {listed(known)}."
            )
        tests.setdefault((column.name, parts[2][0]), {})[rule] = column.isin(same).to_numpy()
    kept = np.ones(len(source.rows), bool)
    for (_, sign), matches in tests.items():
        passed = np.any(list(matches.values()), axis=0) == (sign == "=")
        report.append(f"Left out {(kept & ~passed).sum():,} rows by --where {', '.join(matches)}.")
        kept &= passed
    if options.where and not kept.any():
        raise InputError(f"No row of {source.paths[0]} passes --where {', '.join(options.where)}.")
    return kept


def _labels(source: Source, option: str, name: str, due: np.ndarray, options: Options) -> pd.Series:
    column = column_of(source, name, option)
    empty = column.isin(cells.missing_marks(options.missing))
    if (rows := np.flatnonzero(empty & due)).size:
        value = column[rows[0]]
        raise source.error(
            rows[0],
            f"it has a token, but {column.name!r} (--{option}) is {value or 'empty'}. Fill it in, "
            f"or leave such rows out with --where '{column.name}!={value}'."
            + (" If that is a name, --set task.missing=empty." if value else ""),
        )
    return column.mask(empty)


def _ask_participant(source: Source, due: np.ndarray) -> None:
    names = _usual(source, "participant")
    for name in names:
        people = cells.values(source.rows[name][due]).loc[lambda own: own != ""]
        if 1 < people.nunique() < len(people):  # a column that never repeats numbers the rows
            raise source.error(
                people.index[(people != people.iloc[0]).argmax()],
                f"{name!r} has {people.nunique():,} values. If they are participants, give "
                f"--participant {name}. To read all as one, give --participant none.",
            )
    if len(np.unique(source.file[due])) > 1 and not any(
        source.rows[name][due].ne("").all() and source.rows[name][due].nunique() == 1
        for name in names
    ):
        file = "file_in_name" if "file_in_name" in source.rows else "file"
        raise InputError(
            f"Whose are these {len(source.paths)} files, such as {source.paths[0].name}? If all "
            "are one participant's, give --participant none. If each participant has one, give "
            f"--participant {file}. Otherwise name them like sub-01_ses-1.csv, and give "
            "--participant sub --session ses."
        )


def _check_sessions(
    source: Source, rows: pd.DataFrame, labels: pd.Series, report: list[str]
) -> None:
    firsts = rows[_changes(rows[["subject", "session"]])]
    firsts = firsts.assign(label=labels[firsts.row].astype(str).to_numpy())
    if len(again := firsts[firsts.duplicated(["subject", "session"])]):
        raise source.error(
            again.row.iloc[0],
            f"session {again.label.iloc[0]!r} (--session) starts a second time. Put the rows in "
            "the order in which they were seen, or give --participant.",
        )
    # Sorting names puts day2 after day1, but also post before pre.
    firsts["word"] = firsts.label.str.replace(r"\d+", "", regex=True)
    firsts["argument"] = source.argument[firsts.file]
    by_name = ~_changes(firsts[["subject", "argument"]]) & _changes(firsts[["file"]])
    if len(unsure := firsts[by_name & _changes(firsts[["word"]])]):
        raise source.error(
            unsure.row.iloc[0],
            f"the names of the files do not say when session {unsure.label.iloc[0]!r} came. Give "
            "a --file for each session, in order, as in --file '*pre*' --file '*post*'.",
        )
    orders = Counter(firsts.groupby("subject").label.agg(listed))
    for order, count in orders.most_common(10):
        report.append(f"Sessions, in this order, for {count:,} of the participants: {order}.")


def _first_rows(
    source: Source, rows: pd.DataFrame, absent: np.ndarray, labels: pd.Series, report: list[str]
) -> pd.DataFrame:
    """The first row with a token of each trial. Only neighbours are compared: numbers restart."""
    numbered = rows[rows.trial >= 0]
    trial = _changes(numbered[["block", "trial"]]).cumsum()
    order = np.lexsort((absent[numbered.row], trial))
    later = numbered.index[order][np.diff(trial[order], prepend=0) == 0]
    report.append(f"Left out {len(later):,} further rows of a trial, by {labels.name!r}.")
    rows = rows.drop(later)
    if len(again := rows[rows.duplicated(["block", "trial"]) & ~absent[rows.row]]):
        report.append(
            f"{len(again):,} trials have the number of an earlier one, not next to them, and are "
            f"kept; the first is on line {source.line[again.row.iloc[0]]}. If the numbers start "
            "again after a break, give --block."
        )
    return rows


def _ask_trial(source: Source, rows: pd.DataFrame, options: Options) -> None:
    for name in _usual(source, "trial"):
        column = cells.values(source.rows[name].iloc[rows.row])
        numbers = np.array([cells.number(own) for own in column.cat.categories])
        again = ~_changes(rows[["block"]].assign(trial=numbers[column.cat.codes]))
        # Where a trial is an episode, its number stands on each of its rows.
        numbers_episodes = isinstance(options.episode_length, int) and 2 * again.sum() >= len(again)
        if again.any() and len(numbers) > 1 and not numbers_episodes:
            raise source.error(
                rows.row.iloc[again.argmax()],
                f"{again.sum():,} rows have the same {name!r} as the row before. If only the first "
                f"row of a trial counts, give --trial {name}. If all do, give --trial none.",
            )
