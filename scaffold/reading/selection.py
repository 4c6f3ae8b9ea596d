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
    later_rows: pd.DataFrame  # what --trial leaves out, with the row of each trial's `first`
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
    kept = _passes_where(source, options, report)
    is_trial = kept & ~absent
    if not is_trial.any():
        raise InputError(f"{source.names[0]} has 0 tokens in {source.token_column!r}.")
    if not options.participant:
        _refuse_several_people(source, is_trial)

    labels = {role: _labels(source, role, is_trial, options) for role in ROLES}
    rows = pd.DataFrame({role: column.cat.codes for role, column in labels.items()})
    rows = rows.assign(file=source.file, absent=absent)
    participant_codes = pd.unique(rows.participant[is_trial])  # in order of appearance
    rows["subject"] = pd.Index(participant_codes).get_indexer(rows.participant)
    rows = _kept_rows_in_blocks(rows, kept, options.episodic)

    if options.session not in ("", NONE):
        _check_sessions(source, rows, labels["session"], report)
    rows["session"] = changes(rows[["subject", "session"]]).cumsum()

    later_rows = rows[:0]
    if not options.trial:
        _refuse_repeated_trial_numbers(source, rows[~rows.absent], options)
    elif options.trial != NONE:
        rows, later_rows = _split_first_rows(rows)

    names = labels["participant"].cat.categories[participant_codes].tolist()
    left_out = sorted(set(labels["participant"][kept].dropna().unique()) - set(names))
    if left_out:
        report.append(f"Left out participants who have no tokens: {cells.listed(left_out)}.")
    return Selection(source, options, rows, later_rows, kept & absent, names)


def _kept_rows_in_blocks(rows: pd.DataFrame, kept: np.ndarray, episodic: bool) -> pd.DataFrame:
    """Sort the rows by subject, number their blocks, and drop those that are not kept."""
    wanted = ~rows.absent
    if episodic:  # a row with no token may stand for an item of an episode
        wanted |= kept
    labelled = (rows[["subject", "session", "block"]] >= 0).all(axis=1)
    rows = rows[labelled & wanted].sort_values("subject", kind="stable")
    # Breaks are found before --where acts, so that the blocks around a dropped one stay apart.
    rows["block"] = changes(rows[["subject", "session", "block", "file"]]).cumsum()
    rows = rows[kept[rows.index]]
    in_empty_block = rows.groupby("block").absent.transform("all")
    return rows[~in_empty_block]


def changes(columns: pd.DataFrame) -> np.ndarray:
    """Mark the first row, and each that differs from the one before."""
    return columns.ne(columns.shift()).any(axis=1).to_numpy()


def _passes_where(source: Source, options: Options, report: list[str]) -> np.ndarray:
    """Mark the rows that pass --where. Several `=` on one column mean any of them."""
    # For each column, and for `=` and `!=` apart: the rows that have the value of each rule.
    groups: dict[tuple[str, bool], dict[str, np.ndarray]] = {}
    for rule in options.where:
        name, keep_matches, matches = _match_rule(source, rule)
        groups.setdefault((name, keep_matches), {})[rule] = matches
    kept = np.ones(len(source.rows), bool)
    for (name, keep_matches), rules in groups.items():
        matches_any = np.any(list(rules.values()), axis=0)
        passed = matches_any if keep_matches else ~matches_any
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


def _match_rule(source: Source, rule: str) -> tuple[str, bool, np.ndarray]:
    """Return a rule's column, whether it keeps the rows that have its value, and those rows."""
    parts = re.fullmatch(r"(?P<column>.+?)(?P<operator>!=|==?)(?P<value>.*)", rule)
    if not parts:
        raise InputError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {rule!r}.")
    column = source.chosen(parts["column"], "where")
    value = cells.plain(parts["value"])
    same_text = (column == value).to_numpy()
    same_number = source.numbers(column.name) == cells.number(value)
    matches = same_text | same_number
    if not matches.any():
        raise InputError(
            f"--where {rule}: no row of {source.names[0]} has {value!r} in {column.name!r}. "
            f"Its values are: {cells.listed(column.cat.categories)}."
        )
    return column.name, parts["operator"] != "!=", matches


def _labels(source: Source, role: str, is_trial: np.ndarray, options: Options) -> pd.Series:
    """Return the column with this role, or "1" throughout. A trial's label may not be missing."""
    wanted = getattr(options, role)
    if wanted in ("", NONE):
        return pd.Series(pd.Categorical.from_codes(np.zeros(len(is_trial), int), ["1"]))
    column = source.chosen(wanted, role)
    empty = column.isin(cells.MISSING if options.missing == "auto" else [""])
    unlabelled = np.flatnonzero(empty & is_trial)
    if len(unlabelled):
        row = unlabelled[0]
        mark = column[row]
        hint = " If that is a name, --set task.missing=empty." if mark else ""
        raise source.error(
            row,
            f"it has a token, but {column.name!r} (--{role}) is {mark or 'empty'}. Fill it "
            f"in, or if such rows are no trials, give --where '{column.name}!={mark}'.{hint}",
        )
    return column.mask(empty)


def _refuse_several_people(source: Source, is_trial: np.ndarray) -> None:
    """Refuse to read several people's rows, or several unnamed files, as one person's."""
    one_person = len(np.unique(source.file[is_trial])) == 1
    for name in cells.usual("participant", source.other_columns):
        people = source.values(name)[is_trial]
        named = people[people != ""]
        if 1 < named.nunique() < len(named):  # a column that never repeats numbers the rows
            second_person_row = named.index[(named != named.iloc[0]).argmax()]
            raise source.error(
                second_person_row,
                f"{name!r} has {named.nunique():,} values. If they are participants, give "
                f"--participant {name}. To read all as one, give --participant none.",
            )
        if named.nunique() == 1 and len(named) == len(people):
            one_person = True
    if not one_person:
        file_column = "file_in_name" if "file_in_name" in source.rows else "file"
        raise InputError(
            f"Whose are these {len(source.names)} files, such as {source.names[0]}? If all are "
            "one participant's, give --participant none. If each participant has one, give "
            f"--participant {file_column}. Otherwise name them like sub-01_ses-1.csv, and give "
            "--participant sub --session ses."
        )


def _check_sessions(
    source: Source, rows: pd.DataFrame, labels: pd.Series, report: list[str]
) -> None:
    """Refuse sessions that are interleaved, or whose order only the alphabet gives."""
    sessions = rows[changes(rows[["subject", "session"]])]  # the first row of each
    sessions = sessions.assign(label=labels[sessions.index].astype(str))
    repeated = sessions.label[sessions.duplicated(["subject", "session"])]
    if not repeated.empty:
        raise source.error(
            repeated.index[0],
            f"session {repeated.iloc[0]!r} (--session) starts a second time. Put the rows in the "
            "order in which they were seen, remove any copy of them, or give a --participant that "
            "differs for each person.",
        )

    # Sorting names puts day2 after day1, but also post before pre.
    sessions["word"] = sessions.label.str.replace(r"\d+", "", regex=True)
    sessions["argument"] = source.argument[sessions.file]
    sorted_by_name = ~changes(sessions[["subject", "argument"]]) & changes(sessions[["file"]])
    unordered = sessions.label[sorted_by_name & changes(sessions[["word"]])]
    if not unordered.empty:
        raise source.error(
            unordered.index[0],
            f"the names of the files do not say when session {unordered.iloc[0]!r} came. Give a "
            "--file for each session, in order, as in "
            "--file 'study/**/*pre*' --file 'study/**/*post*'.",
        )

    orders = Counter(sessions.groupby("subject").label.agg(cells.listed))
    for order, count in orders.most_common(10):
        report.append(f"Sessions, in this order, for {count:,} of the participants: {order}.")


def _split_first_rows(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split each trial's first row with a token from the rest. Numbers may start again."""
    rows = rows.assign(number=changes(rows[["block", "trial"]]).cumsum())
    # False sorts before True, so this finds the first row that is not absent.
    rows["first"] = rows.groupby("number").absent.transform("idxmin")
    is_first = rows["first"] == rows.index
    return rows[is_first], rows[~is_first & ~rows.absent]


def _refuse_repeated_trial_numbers(source: Source, rows: pd.DataFrame, options: Options) -> None:
    """Refuse to read rows with one trial number as several trials."""
    for name in cells.usual("trial", source.other_columns):
        numbers = source.numbers(name)[rows.index]
        repeats = ~changes(rows[["block"]].assign(trial=numbers))
        # Where a trial is an episode, its number stands on each of its rows.
        counts_episodes = options.episodic and repeats.mean() >= 0.5
        if repeats.any() and len(np.unique(numbers)) > 1 and not counts_episodes:
            raise source.error(
                rows.index[repeats.argmax()],
                f"{repeats.sum():,} rows have the same {name!r} as the row before. If only the "
                f"first row of a trial counts, give --trial {name}. If all do, give --trial none.",
            )
