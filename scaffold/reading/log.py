"""The one way in: from files or a table to a checked log of trials."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.schedule import MAX_TOKENS
from scaffold.reading import cells, responses
from scaffold.reading.cells import listed
from scaffold.reading.checks import check
from scaffold.reading.items import items_of
from scaffold.reading.options import Options
from scaffold.reading.report import (
    describe_left_out,
    describe_tokens,
    describe_trials,
    describe_unused_columns,
)
from scaffold.reading.selection import Selection, select
from scaffold.reading.source import Source, from_files, from_table


@dataclass(frozen=True, eq=False)
class Log:
    """The user's data, read and checked.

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
    _refuse_ambiguous_missing(selection)
    items = items_of(selection, report)
    tokens = sorted(items.token.unique())
    _check_token_counts(source, items, tokens)
    _add_responses(selection, items)
    rows = _rows_to_check(selection, items)
    check(selection, rows, report)
    if options.rt and rows.rt.isna().all():
        raise source.error(rows.index[0], f"{options.rt!r} (--rt) has no time above zero.")

    trials = _numbered_trials(items, tokens)
    names = [selection.participants[subject] for subject in np.unique(items.subject)]
    sentences = [
        *describe_tokens(selection, trials, tokens),
        *describe_trials(options, trials, names),
        *report,
        *describe_left_out(selection, rows),
        *describe_unused_columns(selection, rows),
    ]
    return Log(tokens, source.rows, trials, names, source.inputs, list(dict.fromkeys(sentences)))


def _check_token_counts(source: Source, items: pd.DataFrame, tokens: list[str]) -> None:
    """Refuse too many items for one participant, and too few or too many different tokens."""
    items_per_subject = np.bincount(items.subject, minlength=1)
    cells.check_size(int(items_per_subject.max()))
    if not 2 <= len(tokens) <= MAX_TOKENS:
        raise InputError(
            f"{source.names[0]} gives {len(items):,} tokens, {len(tokens):,} of them different "
            f"({listed(tokens, 5)}). It needs 2 to {MAX_TOKENS} different ones. If each letter is "
            "a token, --set task.letters=true."
        )


def _add_responses(selection: Selection, items: pd.DataFrame) -> None:
    """Add the columns `rt` and `correct` to the items, if the options ask for them."""
    options = selection.options
    if options.rt:
        if not options.episodic and items.index.has_duplicates:
            name = selection.source.names[0]
            raise InputError(f"--rt needs a row for each token, but {name} has runs.")
        items["rt"] = responses.read_times(selection, items.index)
        items["correct"] = True
    if options.correct or options.error:
        items["correct"] = responses.read_correct(selection, items.index)


def _numbered_trials(items: pd.DataFrame, tokens: list[str]) -> pd.DataFrame:
    """Make `Log.trials`, in which tokens, subjects, sessions and blocks count from 0."""
    _, subject = np.unique(items.subject, return_inverse=True)
    item = pd.Index(tokens).get_indexer(items.token).astype(np.int16)
    trials = pd.DataFrame({"row": items.index, "item": item, "subject": subject})
    for name in ("session", "block"):
        number = pd.Series(pd.factorize(items[name])[0])
        trials[name] = number - number.groupby(subject).transform("min")
    return trials.join(items.filter(["rt", "correct"]).reset_index(drop=True))


def _rows_to_check(selection: Selection, items: pd.DataFrame) -> pd.DataFrame:
    """Return each row once, with its `cell`, its number of `tokens`, and whether it is `asked`."""
    length = selection.options.items_a_trial
    rows = items.assign(asked=np.arange(len(items)) % length == length - 1)
    rows = rows[~rows.index.duplicated(keep="last")]
    cell = selection.source.values(selection.source.token_column)
    return rows.assign(cell=cell, tokens=items.index.value_counts())


def _refuse_ambiguous_missing(selection: Selection) -> None:
    """Refuse a mark for a missing value that looks like the tokens: NA among BA and KU."""
    if selection.options.missing != "auto":
        return
    source = selection.source
    written = source.values(source.token_column)
    words = [token for token in written[selection.trials.index].unique() if token.isalpha()]
    for mark in ("NA", "nan"):
        alike = [
            word for word in words if len(word) == len(mark) and word.isupper() == mark.isupper()
        ]
        if not alike:
            continue
        marked_rows = np.flatnonzero(selection.tokenless & (written == mark))
        if len(marked_rows):
            raise source.error(
                marked_rows[0],
                f"Is {mark!r} a missing value, or a token like {listed(alike, 3)}? If missing, "
                f"--set task.missing={mark}; if a token, --set task.missing=empty.",
            )
