"""The one way in: from files to a log of trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.schedule import MAX_TOKENS
from scaffold.core.task import MAX_TRIALS
from scaffold.tasks.files import cells, responses
from scaffold.tasks.files.items import items_of
from scaffold.tasks.files.options import Letters, Options, listed
from scaffold.tasks.files.paths import find
from scaffold.tasks.files.selection import select
from scaffold.tasks.files.source import Source, load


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
        inputs: The SHA-256 of each file, by path.
        report: Sentences that say what was understood.
    """

    tokens: list[str]
    rows: pd.DataFrame
    trials: pd.DataFrame
    participants: list[str]
    inputs: dict[str, str]
    report: list[str]


def read(
    files: Sequence[str],
    *,
    column: str | int = "",
    participant: str = "",
    session: str = "",
    block: str = "",
    trial: str = "",
    where: Sequence[str] = (),
    rt: str = "",
    correct: str = "",
    episode_length: int | Literal["auto", "stream"] = "auto",
    letters: Letters = "auto",
    header: int | Literal["auto"] = "auto",
    row_names: bool | Literal["auto"] = "auto",
    missing: str = "auto",
    gaps: Literal["auto", "items", "breaks"] = "auto",
    sheet: str = "",
) -> Log:
    """Read tokens or trial logs. Where there are two readings, "auto" raises an `InputError`.

    Args:
        files: Files, folders or patterns.
        column: The column with the tokens, by name or by number from 1. Without it, the files
            are plain text.
        participant: The column that says whose trial it is, or "none" for one participant.
        session: The column that changes where a night falls.
        block: The column that changes at a break. For plain text, "line".
        trial: The column that numbers trials, of which only the first row counts, or "none".
        where: Rules such as "kind=test" or "kind!=practice". They act before `trial`.
        rt: The column with reaction times, in any unit.
        correct: The column that says whether the response was correct.
        episode_length: Tokens in an episode, or "stream".
        letters: Whether each letter is a token, and not each word.
        header: The line of the header, or the last line of a title; 0 if there is none.
        row_names: If rows have one cell more than the header, whether it is the first.
        missing: What marks a missing value in a table, with commas between, or "empty".
        gaps: Whether, among episodes, rows with no token are missing "items", or "breaks".
        sheet: The sheet of a workbook.
    """
    options = Options(
        column=str(column).strip(),
        participant=participant,
        session=session,
        block=block,
        trial=trial,
        where=[where] if isinstance(where, str) else where,
        rt=rt,
        correct=correct,
        episode_length=episode_length,
        letters=letters,
        header=header,
        row_names=row_names,
        missing=missing,
        gaps=gaps,
        sheet=sheet,
    )
    report: list[str] = []
    source = load(find([files] if isinstance(files, str) else files, report), options, report)
    written = cells.values(source.rows[source.column])
    absent = written.isin(cells.missing_marks(missing) if options.column else []).to_numpy()
    if absent.all():
        raise InputError(f"{source.paths[0]} has 0 tokens in {source.column!r}.")
    rows, names = select(source, absent, options, report)
    items = items_of(source, rows, written, absent, options, report)
    tokens = sorted(items.token.unique())
    _check_limits(source, items, tokens)

    present, subject = np.unique(items.subject, return_inverse=True)
    if lost := [name for n, name in enumerate(names) if n not in present]:
        report.append(f"Left out participants who have no whole episode: {listed(lost)}.")
    if (idle := np.setdiff1d(np.arange(len(source.paths)), source.file[items.row])).size:
        report.append(f"These files give no trials: {listed(source.paths[n].name for n in idle)}.")
    item = pd.Index(tokens).get_indexer(items.token).astype(np.int16)
    trials = pd.DataFrame({"row": items.row, "item": item, "subject": subject})
    for name in ("session", "block"):
        number = pd.Series(pd.factorize(items[name])[0])
        trials[name] = number - number.groupby(subject).transform("min")
    if rt:
        if not isinstance(episode_length, int) and not trials.row.is_unique:
            raise InputError(f"--rt needs a row for each token, but {source.paths[0]} has runs.")
        trials["rt"] = responses.times(source, trials.row.to_numpy(), options, report)
        trials["correct"] = True
    if correct:
        trials["correct"] = responses.correct(source, trials.row.to_numpy(), options, report)
    names = [names[n] for n in present]
    report = [*_summary(source, trials, tokens, names, options), *dict.fromkeys(report)]
    return Log(tokens, source.rows, trials, names, source.inputs, report)


def _check_limits(source: Source, items: pd.DataFrame, tokens: list[str]) -> None:
    most = np.bincount(items.subject, minlength=1).max()
    if not 2 <= len(tokens) <= MAX_TOKENS or most > MAX_TRIALS:
        raise InputError(
            f"{source.paths[0]} gives {len(items):,} tokens, {len(tokens):,} of them different "
            f"({listed(tokens, 5)}). It needs 2 to {MAX_TOKENS} different ones, and at most "
            f"{MAX_TRIALS:,} for one participant."
        )


def _summary(
    source: Source, trials: pd.DataFrame, tokens: list[str], names: list[str], options: Options
) -> list[str]:
    place = f" from the column {source.column!r}" if options.column else ""
    files = f" in {len(source.paths):,} files" if len(source.paths) > 1 else ""
    said = [
        f"Read {len(trials):,} tokens{place}{files}, {len(tokens)} of them different: "
        f"{listed(tokens)}."
    ]
    counts = np.bincount(trials.item)
    if rare := [tokens[item] for item in np.flatnonzero(50 * counts < counts.max())]:
        said.append(f"These are rare. Are they stray text, or misspelt? {listed(rare)}")
    if counts.max() == 1:
        said.append("No token comes twice. Is this the right column?")
    if marks := sorted(cells.MISSING.intersection(tokens)):
        said.append(f"Read as tokens, not as missing values: {listed(marks)}.")
    each, episodic = trials.groupby("subject"), isinstance(options.episode_length, int)
    sizes = each.size() // (options.episode_length if episodic else 1)
    who = f"Each of {len(names):,} participants ({listed(names, 12)})"
    said.append(
        f"{who if len(names) > 1 else 'One participant'} has "
        f"{_span(sizes, 'episode' if episodic else 'trial')}, in "
        f"{_span(each.session.max() + 1, 'session')} and {_span(each.block.max() + 1, 'block')}."
    )
    return said


def _span(counts: pd.Series, noun: str) -> str:
    low, high = counts.min(), counts.max()
    amount = f"{high:,}" if low == high else f"{low:,} to {high:,}"
    return f"{amount} {noun}" if high == 1 else f"{amount} {noun}s"
