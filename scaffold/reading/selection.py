"""Step two: which rows are trials, whose they are, and where the breaks fall."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.reading import cells
from scaffold.reading.options import NONE, Options
from scaffold.reading.source import Source

ROLES = ("participant", "session", "block", "trial")


@dataclass(frozen=True)
class Selection:
    """The rows that are trials, by participant and in the order of the files.

    Both tables are indexed by the row's position in the source. They have its `file`, and its
    `subject`, `session` and `block`, which are numbered through all participants.
    """

    source: Source
    options: Options
    rows: pd.DataFrame  # among episodes, with those that are `absent`: they have no token
    further: pd.DataFrame  # what --trial leaves out, with the row of each trial's `first`
    tokenless: np.ndarray  # whether each row of the source passes --where, and has no token
    participants: list[str]

    @property
    def trials(self) -> pd.DataFrame:
        """The rows that have a token."""
        return self.rows[~self.rows.absent]


def select(source: Source, options: Options, report: list[str]) -> Selection:
    """Apply the options to the rows."""
    tokens = source.chosen(source.token_column, "column")
    absent = tokens.isin(cells.missing_marks(options.missing) if options.column else []).to_numpy()
    kept = _where(source, options, report)
    if not (kept & ~absent).any():
        raise InputError(f"{source.names[0]} has 0 tokens in {source.token_column!r}.")
    if not options.participant:
        _ask_participant(source, kept & ~absent)
    labels = {role: _labels(source, role, kept & ~absent, options) for role in ROLES}
    rows = pd.DataFrame({role: column.cat.codes for role, column in labels.items()})
    rows = rows.assign(file=source.file, absent=absent)
    people = pd.unique(rows.participant[kept & ~absent])
    rows["subject"] = pd.Index(people).get_indexer(rows.participant)
    placed = (rows[["subject", "session", "block"]] >= 0).all(axis=1)
    rows = rows[placed & (~absent | (kept & options.episodic))].sort_values(
        "subject", kind="stable"
    )
    # Breaks are found before --where acts, so that the blocks around a dropped one stay apart.
    rows["block"] = changes(rows[["subject", "session", "block", "file"]]).cumsum()
    rows = rows[kept[rows.index]]
    rows = rows[~rows.groupby("block").absent.transform("all")]
    if options.session not in ("", NONE):
        _check_sessions(source, rows, labels["session"], report)
    rows["session"] = changes(rows[["subject", "session"]]).cumsum()
    if not options.trial:
        _ask_trial(source, rows[~rows.absent], options)
    rows, further = _first_rows(rows) if options.trial not in ("", NONE) else (rows, rows[:0])
    names = labels["participant"].cat.categories[people].tolist()
    lost = sorted(set(labels["participant"][kept].dropna().unique()) - set(names))
    if lost:
        report.append(f"Left out participants who have no tokens: {cells.listed(lost)}.")
    return Selection(source, options, rows, further, kept & absent, names)


def changes(columns: pd.DataFrame) -> np.ndarray:
    """Mark the first row, and each that differs from the one before."""
    return columns.ne(columns.shift()).any(axis=1).to_numpy()


def _where(source: Source, options: Options, report: list[str]) -> np.ndarray:
    """Mark the rows that pass --where. Several `=` on one column mean any of them."""
    tests: dict[tuple[str, bool], dict[str, np.ndarray]] = {}
    for rule in options.where:
        parts = re.fullmatch(r"(.+?)(!=|==?)(.*)", rule)
        if not parts:
            raise InputError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {rule!r}.")
        column, value = source.chosen(parts[1], "where"), cells.plain(parts[3])
        matches = (column == value).to_numpy() | (
            source.numbers(column.name) == cells.number(value)
        )
        if not matches.any():
            raise InputError(
                f"--where {rule}: no row of {source.names[0]} has {value!r} in {column.name!r}. "
                f"Its values are: {cells.listed(column.cat.categories)}."
            )
        tests.setdefault((column.name, parts[2] != "!="), {})[rule] = matches
    kept = np.ones(len(source.rows), bool)
    for (name, wanted), rules in tests.items():
        passed = np.any(list(rules.values()), axis=0) == wanted
        report.append(f"Left out {(kept & ~passed).sum():,} rows by --where {', '.join(rules)}.")
        kept &= passed
        if any(cells.usual(role, [name]) for role in ("correct", "error", "rt")):
            report.append(
                f"--where on {name!r} hides stimuli from the learners that the participants saw. "
                "To leave errors out of the comparison alone, give --correct or --error instead."
            )
    if not kept.any() and options.where:
        raise InputError(f"No row of {source.names[0]} passes --where {', '.join(options.where)}.")
    return kept


def _labels(source: Source, role: str, required: np.ndarray, options: Options) -> pd.Series:
    """Return the column with this role, or "1" throughout. A trial's label may not be missing."""
    wanted = getattr(options, role)
    if wanted in ("", NONE):
        return pd.Series(pd.Categorical.from_codes(np.zeros(len(required), int), ["1"]))
    column = source.chosen(wanted, role)
    empty = column.isin(cells.MISSING if options.missing == "auto" else [""])
    for row in np.flatnonzero(empty & required):
        raise source.error(
            row,
            f"it has a token, but {column.name!r} (--{role}) is {column[row] or 'empty'}. Fill it "
            f"in, or if such rows are no trials, give --where '{column.name}!={column[row]}'."
            + (" If that is a name, --set task.missing=empty." if column[row] else ""),
        )
    return column.mask(empty)


def _ask_participant(source: Source, trials: np.ndarray) -> None:
    """Refuse to read several people's rows, or several unnamed files, as one person's."""
    one_person = len(np.unique(source.file[trials])) == 1
    for name in cells.usual("participant", source.rows.columns.drop(source.token_column)):
        people = source.values(name)[trials]
        named = people[people != ""]
        if 1 < named.nunique() < len(named):  # a column that never repeats numbers the rows
            raise source.error(
                named.index[(named != named.iloc[0]).argmax()],
                f"{name!r} has {named.nunique():,} values. If they are participants, give "
                f"--participant {name}. To read all as one, give --participant none.",
            )
        one_person |= named.nunique() == 1 and len(named) == len(people)
    if not one_person:
        file = "file_in_name" if "file_in_name" in source.rows else "file"
        raise InputError(
            f"Whose are these {len(source.names)} files, such as {source.names[0]}? If all are "
            "one participant's, give --participant none. If each participant has one, give "
            f"--participant {file}. Otherwise name them like sub-01_ses-1.csv, and give "
            "--participant sub --session ses."
        )


def _check_sessions(
    source: Source, rows: pd.DataFrame, labels: pd.Series, report: list[str]
) -> None:
    """Refuse sessions that are interleaved, or whose order only the alphabet gives."""
    firsts = rows[changes(rows[["subject", "session"]])]
    firsts = firsts.assign(label=labels[firsts.index].astype(str))
    for row, label in firsts.label[firsts.duplicated(["subject", "session"])].items():
        raise source.error(
            row,
            f"session {label!r} (--session) starts a second time. Put the rows in the order in "
            "which they were seen, remove any copy of them, or give a --participant that differs "
            "for each person.",
        )
    # Sorting names puts day2 after day1, but also post before pre.
    firsts["word"] = firsts.label.str.replace(r"\d+", "", regex=True)
    firsts["argument"] = source.argument[firsts.file]
    by_name = ~changes(firsts[["subject", "argument"]]) & changes(firsts[["file"]])
    for row, label in firsts.label[by_name & changes(firsts[["word"]])].items():
        raise source.error(
            row,
            f"the names of the files do not say when session {label!r} came. Give a --file for "
            "each session, in order, as in --file 'study/**/*pre*' --file 'study/**/*post*'.",
        )
    for order, count in Counter(firsts.groupby("subject").label.agg(cells.listed)).most_common(10):
        report.append(f"Sessions, in this order, for {count:,} of the participants: {order}.")


def _first_rows(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split each trial's first row with a token from the rest. Numbers may start again."""
    rows = rows.assign(number=changes(rows[["block", "trial"]]).cumsum())
    rows["first"] = rows.groupby("number").absent.transform("idxmin")
    first = rows["first"] == rows.index
    return rows[first], rows[~first & ~rows.absent]


def _ask_trial(source: Source, rows: pd.DataFrame, options: Options) -> None:
    """Refuse to read rows with one trial number as several trials."""
    for name in cells.usual("trial", source.rows.columns.drop(source.token_column)):
        numbers = source.numbers(name)[rows.index]
        again = ~changes(rows[["block"]].assign(trial=numbers))
        # Where a trial is an episode, its number stands on each of its rows.
        numbers_episodes = options.episodic and again.mean() >= 0.5
        if again.any() and len(np.unique(numbers)) > 1 and not numbers_episodes:
            raise source.error(
                rows.index[again.argmax()],
                f"{again.sum():,} rows have the same {name!r} as the row before. If only the first "
                f"row of a trial counts, give --trial {name}. If all do, give --trial none.",
            )
