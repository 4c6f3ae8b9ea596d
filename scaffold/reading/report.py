"""The sentences that tell the user what was read, and what was left out."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from scaffold.reading import cells
from scaffold.reading.cells import listed
from scaffold.reading.options import Options
from scaffold.reading.selection import Selection

RARE = 50  # a token is rare if the commonest comes more than this many times as often


def describe_tokens(selection: Selection, trials: pd.DataFrame, tokens: list[str]) -> Iterator[str]:
    """Say which tokens were read, and which of them may be mistakes."""
    source = selection.source
    place = f" from the column {source.token_column!r}" if selection.options.column else ""
    files = f" in {len(source.names):,} files" if len(source.names) > 1 else ""
    yield (
        f"Read {len(trials):,} tokens{place}{files}, {len(tokens)} of them different: "
        f"{listed(tokens)}."
    )
    counts = np.bincount(trials["item"])
    rare = [tokens[item] for item in np.flatnonzero(RARE * counts < counts.max())]
    if rare:
        yield f"These are rare. Are they stray text, or misspelt? {listed(rare)}"
    if counts.max() == 1:
        yield "No token comes twice. Is this the right column?"
    like_missing = cells.MISSING & set(tokens)
    if like_missing:
        yield f"Read as tokens, not as missing values: {listed(sorted(like_missing))}."


def describe_trials(options: Options, trials: pd.DataFrame, names: list[str]) -> Iterator[str]:
    """Say how many trials the participants have, and how fast and accurate they were."""
    length = options.items_a_trial
    by_subject = trials.groupby("subject")
    if len(names) > 1:
        who = f"Each of {len(names):,} participants ({listed(names, 12)})"
    else:
        who = "One participant"
    amount = _count_range(by_subject.size() // length, "episode" if options.episodic else "trial")
    sessions = _count_range(by_subject.session.max() + 1, "session")
    blocks = _count_range(by_subject.block.max() + 1, "block")
    yield f"{who} has {amount}, in {sessions} and {blocks}."

    asked = trials.iloc[length - 1 :: length]  # the last item of each episode
    if options.rt:
        yield (
            f"Times are from {options.rt!r}, with a median of {asked.rt.median():g}. "
            f"{asked.rt.isna().sum():,} trials have no usable time."
        )
    if options.correct or options.error:
        column = options.correct or options.error
        yield f"{asked.correct.mean():.1%} of the trials are correct, by {column!r}."


def describe_left_out(selection: Selection, rows: pd.DataFrame) -> Iterator[str]:
    """Say which rows, participants and files were left out, and how the files were joined."""
    source = selection.source
    marks = Counter(source.values(source.token_column)[selection.tokenless])
    if marks:
        counts = ", ".join(f"{count:,} {mark or 'empty'}" for mark, count in marks.items())
        hint = " If that is a token, --set task.missing=empty." if any(marks) else ""
        yield f"Left out {marks.total():,} rows with no {source.token_column!r} ({counts}).{hint}"
    later_rows = len(selection.later_rows)
    if later_rows:
        yield f"Left out {later_rows:,} further rows of a trial, by {selection.options.trial!r}."
    without_trials = np.delete(selection.participants, rows.subject.unique())
    if len(without_trials):
        yield f"Left out participants who have no whole episode: {listed(without_trials)}."
    unused_files = [Path(name).name for name in np.delete(source.names, rows.file.unique())]
    if unused_files:
        yield f"These files give no trials: {listed(unused_files)}."
    if (rows.groupby("subject").file.nunique() > 1).any():
        yield "A participant's files follow one another, and each starts a new block."


def describe_unused_columns(selection: Selection, rows: pd.DataFrame) -> Iterator[str]:
    """Point out columns that look like sessions, blocks or answers, but that no option names."""
    source = selection.source
    options = selection.options
    roles = [role for role in ("session", "block") if not getattr(options, role)]
    if options.rt and not (options.correct or options.error):
        roles += ["correct", "error"]
    for role in roles:
        for name in cells.usual(role, source.other_columns):
            if source.values(name)[rows.index].nunique() > 1:
                yield f"The column {name!r} is not used. To use it, give --{role} {name}."


def _count_range(counts: pd.Series, noun: str) -> str:
    """Put the range of some counts into words, such as "1 block" or "2 to 3 blocks"."""
    low = counts.min()
    high = counts.max()
    amount = f"{high:,}" if low == high else f"{low:,} to {high:,}"
    return f"{amount} {noun}" if high == 1 else f"{amount} {noun}s"
