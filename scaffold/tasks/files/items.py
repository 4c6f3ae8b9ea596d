"""From the rows that are trials to single items, and whole episodes."""

from collections import Counter

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.tasks.files.cells import doubt_marks, plain
from scaffold.tasks.files.letters import are_letters
from scaffold.tasks.files.options import Options, check_size, listed
from scaffold.tasks.files.source import Source


def items_of(
    source: Source,
    rows: pd.DataFrame,
    cells: pd.Series,
    absent: np.ndarray,
    options: Options,
    report: list[str],
) -> pd.DataFrame:
    """`rows` with a `token`, once for each item, and without the missing ones."""
    rows = rows.assign(token=cells.array[rows.row], absent=absent[rows.row])
    if options.column and options.missing == "auto" and (doubt := doubt_marks(set(rows.token))):
        raise source.error(rows.row[rows.token.isin(["NA", "nan"])].iloc[0], doubt)
    if len(gaps := rows.token[rows.absent]):
        marks = ", ".join(f"{n:,} {mark or 'empty'}" for mark, n in Counter(gaps).items())
        hint = " If that is a token, --set task.missing=empty." if (gaps != "").any() else ""
        report.append(f"Left out {len(gaps):,} rows with no {source.column!r} ({marks}).{hint}")
    parts = _parts(source, rows[~rows.absent], options, report) if options.column else None
    if parts is not None:
        rows = rows[~rows.absent]
        rows = rows.assign(token=[parts[cell] for cell in rows.token]).explode("token")
    if isinstance(options.episode_length, int):
        rows = _episodes(source, rows, options.episode_length, options.gaps, report)
    return rows[~rows.absent].drop(columns="absent").reset_index(drop=True)


def _parts(
    source: Source, rows: pd.DataFrame, options: Options, report: list[str]
) -> dict[str, list[str]] | None:
    """The tokens in each cell, if cells hold runs of letters or whole episodes."""
    counts = Counter(rows.token.value_counts().loc[lambda count: count > 0].to_dict())
    length, letters = options.episode_length, options.letters
    whole = [len(cell.split()) == length for cell in counts]
    if letters == "auto":
        try:
            letters = not any(whole) and are_letters(counts, length, bouts=False)
        except InputError as error:
            raise source.error(rows.row.iloc[0], str(error)) from None
    if not letters and not any(whole):
        return None
    if letters:
        check_size(
            sum(len(cell) * n for cell, n in counts.items()) // max(rows.subject.nunique(), 1)
        )
        parts = {cell: list("".join(cell.split()) or cell) for cell in counts}
    elif 2 * sum(whole) > len(whole):
        parts = {cell: list(map(plain, cell.split())) for cell in counts}
    else:
        return None  # a few tokens have spaces in them
    if max(map(len, parts.values()), default=1) == 1:
        return None
    report.append(f"Each {'letter' if letters else 'word'} in {source.column!r} is a token.")
    if isinstance(length, int) and (odd := [c for c in parts if len(parts[c]) % length]):
        raise source.error(
            rows.row[rows.token.isin(odd)].iloc[0],
            f"{listed(odd, 3)} is not whole episodes of task.episode_length = {length}.",
        )
    return parts


def _episodes(
    source: Source, rows: pd.DataFrame, length: int, gaps: str, report: list[str]
) -> pd.DataFrame:
    """The whole episodes. A row with no token is an item that is missing, or a break."""
    absent, block = rows.absent.to_numpy(), rows.block.to_numpy()
    size = np.bincount(block)[block]
    filled = np.bincount(block, ~absent).astype(int)[block]
    fits_items = not (size % length).any()
    fits_breaks = not (filled % length).any() and not ((~absent).cumsum()[absent] % length).any()
    spoilt = np.isin(np.arange(len(rows)) // length, np.flatnonzero(absent) // length)
    if gaps == "auto" and fits_items and fits_breaks and (spoilt != absent).any():
        raise source.error(
            rows.row.iloc[absent.argmax()],
            "is this row with no token an item that is missing from an episode (--set "
            "task.gaps=items), or a break that takes no item's place (--set task.gaps=breaks)?",
        )
    if gaps == "breaks" or (gaps == "auto" and fits_breaks):
        size, spoilt = filled, absent
    if (odd := np.flatnonzero(size % length)).size:
        raise source.error(
            rows.row.iloc[odd[0]],
            f"the {size[odd[0]]:,} items from here to the next break are not whole episodes of "
            f"task.episode_length = {length}."
            + (" To skip rows with no token, --set task.gaps=breaks." if absent.any() else ""),
        )
    if (spoilt != absent).any():
        report.append(f"Left out {spoilt.sum() // length:,} episodes that have an item missing.")
    return rows[~spoilt]
