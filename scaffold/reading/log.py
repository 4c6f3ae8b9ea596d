"""The one way in: from files or a table to a checked log of trials."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.schedule import MAX_TOKENS
from scaffold.reading import cells, responses
from scaffold.reading.cells import listed
from scaffold.reading.checks import check
from scaffold.reading.items import items_of
from scaffold.reading.options import Options
from scaffold.reading.selection import Selection, select
from scaffold.reading.source import from_files, from_table


@dataclass(frozen=True, eq=False)
class Log:
    """What was read.

    Attributes:
        tokens: The different tokens, sorted.
        rows: The user's rows and columns as text, those left out too, and the columns from the
            files' names. Plain text has a row for each token, with `line` and `token`.
        trials: A row for each item that is kept, by participant and in the order seen. `row` is
            its position in `rows`, and `item` in `tokens`. `subject` counts from 0, and so do
            `session` and `block` within a subject. `rt` and `correct` are there if asked for.
        participants: The name of each subject.
        inputs: The SHA-256 of each file by its path, or of the table.
        report: Sentences that say what was understood.
    """

    tokens: list[str]
    rows: pd.DataFrame
    trials: pd.DataFrame
    participants: list[str]
    inputs: dict[str, str]
    report: list[str]


def read(options: Options, table: str = "") -> Log:
    """Read, select and check the files that the options name, or else a table given as CSV."""
    report: list[str] = []
    source = from_table(table, options) if table else from_files(options, report)
    selection = select(source, options, report)
    _ask_missing(selection)
    items = items_of(selection, report)
    tokens = sorted(items.token.unique())
    cells.check_size(int(np.bincount(items.subject, minlength=1).max()))
    if not 2 <= len(tokens) <= MAX_TOKENS:
        raise InputError(
            f"{source.names[0]} gives {len(items):,} tokens, {len(tokens):,} of them different "
            f"({listed(tokens, 5)}). It needs 2 to {MAX_TOKENS} different ones. If each letter is "
            "a token, --set task.letters=true."
        )
    if options.rt:
        if not options.episodic and items.index.has_duplicates:
            raise InputError(f"--rt needs a row for each token, but {source.names[0]} has runs.")
        items["rt"] = responses.read_times(selection, items.index)
        items["correct"] = True
    if options.correct or options.error:
        items["correct"] = responses.read_correct(selection, items.index)
    rows = _by_row(selection, items)
    check(selection, rows, report)
    if options.rt and rows.rt.isna().all():
        raise source.error(rows.index[0], f"{options.rt!r} (--rt) has no time above zero.")

    present, subject = np.unique(items.subject, return_inverse=True)
    item = pd.Index(tokens).get_indexer(items.token).astype(np.int16)
    trials = pd.DataFrame({"row": items.index, "item": item, "subject": subject})
    for name in ("session", "block"):
        number = pd.Series(pd.factorize(items[name])[0])
        trials[name] = number - number.groupby(subject).transform("min")
    trials = trials.join(items.filter(["rt", "correct"]).reset_index(drop=True))
    names = [selection.participants[number] for number in present]
    report = [*_summary(selection, trials, tokens, names), *report, *_unused(selection, rows)]
    return Log(tokens, source.rows, trials, names, source.inputs, list(dict.fromkeys(report)))


def _by_row(selection: Selection, items: pd.DataFrame) -> pd.DataFrame:
    """Return each row once, with its `cell`, its number of `tokens`, and whether it is `asked`."""
    length = selection.options.items_a_trial
    rows = items.assign(asked=np.arange(len(items)) % length == length - 1)
    rows = rows[~rows.index.duplicated(keep="last")]
    cell = selection.source.values(selection.source.token_column)
    return rows.assign(cell=cell, tokens=items.index.value_counts())


def _ask_missing(selection: Selection) -> None:
    """Refuse a mark for a missing value that looks like the tokens: NA among BA and KU."""
    source = selection.source
    written = source.values(source.token_column)
    tokens = written[selection.trials.index].unique()
    for mark in ("NA", "nan") if selection.options.missing == "auto" else ():
        alike = [x for x in tokens if len(x) == len(mark) and x.isupper() == mark.isupper()]
        alike = [token for token in alike if token.isalpha()]
        for row in np.flatnonzero(selection.tokenless & (written == mark)) if alike else ():
            raise source.error(
                row,
                f"Is {mark!r} a missing value, or a token like {listed(alike, 3)}? If missing, "
                f"--set task.missing={mark}; if a token, --set task.missing=empty.",
            )


def _summary(
    selection: Selection, trials: pd.DataFrame, tokens: list[str], names: list[str]
) -> Iterator[str]:
    """Say what was read."""
    source, options = selection.source, selection.options
    place = f" from the column {source.token_column!r}" if options.column else ""
    files = f" in {len(source.names):,} files" if len(source.names) > 1 else ""
    yield (
        f"Read {len(trials):,} tokens{place}{files}, {len(tokens)} of them different: "
        f"{listed(tokens)}."
    )
    counts = np.bincount(trials["item"])
    rare = [tokens[item] for item in np.flatnonzero(50 * counts < counts.max())]
    if rare:
        yield f"These are rare. Are they stray text, or misspelt? {listed(rare)}"
    if counts.max() == 1:
        yield "No token comes twice. Is this the right column?"
    if cells.MISSING & set(tokens):
        yield f"Read as tokens, not as missing values: {listed(cells.MISSING & set(tokens))}."
    length = options.items_a_trial
    each = trials.groupby("subject")
    who = f"Each of {len(names):,} participants ({listed(names, 12)})"
    yield (
        f"{who if len(names) > 1 else 'One participant'} has "
        f"{_span(each.size() // length, 'episode' if options.episodic else 'trial')}, in "
        f"{_span(each.session.max() + 1, 'session')} and {_span(each.block.max() + 1, 'block')}."
    )
    asked = trials.iloc[length - 1 :: length]
    if options.rt:
        yield (
            f"Times are from {options.rt!r}, with a median of {asked.rt.median():g}. "
            f"{asked.rt.isna().sum():,} trials have no usable time."
        )
    if options.correct or options.error:
        column = options.correct or options.error
        yield f"{asked.correct.mean():.1%} of the trials are correct, by {column!r}."


def _unused(selection: Selection, trials: pd.DataFrame) -> Iterator[str]:
    """Say which rows, participants, files and likely columns were left out."""
    source, options = selection.source, selection.options
    marks = Counter(source.values(source.token_column)[selection.tokenless])
    if marks:
        counts = ", ".join(f"{count:,} {mark or 'empty'}" for mark, count in marks.items())
        hint = " If that is a token, --set task.missing=empty." if any(marks) else ""
        yield f"Left out {marks.total():,} rows with no {source.token_column!r} ({counts}).{hint}"
    if len(selection.further):
        yield f"Left out {len(selection.further):,} further rows of a trial, by {options.trial!r}."
    lost = np.delete(selection.participants, trials.subject.unique())
    if len(lost):
        yield f"Left out participants who have no whole episode: {listed(lost)}."
    idle = [Path(name).name for name in np.delete(source.names, trials.file.unique())]
    if idle:
        yield f"These files give no trials: {listed(idle)}."
    if (trials.groupby("subject").file.nunique() > 1).any():
        yield "A participant's files follow one another, and each starts a new block."
    roles = [role for role in ("session", "block") if not getattr(options, role)]
    if options.rt and not (options.correct or options.error):
        roles += ["correct", "error"]
    for role in roles:
        for name in cells.usual(role, source.rows.columns.drop(source.token_column)):
            if source.values(name)[trials.index].nunique() > 1:
                yield f"The column {name!r} is not used. To use it, give --{role} {name}."


def _span(counts: pd.Series, noun: str) -> str:
    low, high = counts.min(), counts.max()
    amount = f"{high:,}" if low == high else f"{low:,} to {high:,}"
    return f"{amount} {noun}" if high == 1 else f"{amount} {noun}s"
