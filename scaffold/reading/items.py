"""From the rows that are trials to single items, and whole episodes."""

from collections import Counter

import numpy as np
import pandas as pd

from scaffold.reading import cells
from scaffold.reading.selection import Selection
from scaffold.reading.typed import RUN_LENGTH, letters_or_words, runs_in


def items_of(selection: Selection, report: list[str]) -> pd.DataFrame:
    """Return the selected rows with their `token`, once for each item that they hold."""
    source, options = selection.source, selection.options
    rows = selection.rows.assign(token=source.values(source.token_column))
    parts = _tokens_in_cells(selection, rows.token[~rows.absent]) if options.column else {}
    if parts:
        report.append(f"A cell of {source.token_column!r} holds several tokens.")
        rows = rows[~rows.absent]
        rows = rows.assign(token=[parts[cell] for cell in rows.token]).explode("token")
    if options.episodic:
        rows = _whole_episodes(selection, rows, report)
    return rows[~rows.absent]


def _tokens_in_cells(selection: Selection, written: pd.Series) -> dict[str, list[str]]:
    """Split cells that hold runs of letters or whole episodes. Return nothing if none do."""
    counts = +Counter(written.value_counts().to_dict())
    length, letters = selection.options.episode_length, selection.options.letters
    if letters is True or (letters == "auto" and (runs_in(counts) or counts.total() == 1)):
        total = sum(len(cell) * count for cell, count in counts.items())
        cells.check_size(total // len(selection.participants))
        parts = {cell: list("".join(cell.split()) or cell) for cell in counts}
    elif 2 * sum(len(cell.split()) == length for cell in counts) > len(counts):
        parts = {cell: list(map(cells.plain, cell.split())) for cell in counts}
    else:
        longest = max(counts, key=len)
        never_recur = len(longest) >= RUN_LENGTH and counts.total() < 2 * len(counts)
        if letters == "auto" and (never_recur or {length} == set(map(len, counts))):
            raise selection.source.error(written.index[0], letters_or_words(longest))
        return {}
    if max(map(len, parts.values())) == 1:
        return {}
    odd = [cell for cell in parts if len(parts[cell]) % selection.options.items_a_trial]
    for row in written.index[written.isin(odd)]:
        raise selection.source.error(
            row, f"{cells.listed(odd, 3)} is not whole episodes of task.episode_length = {length}."
        )
    return parts


def _whole_episodes(selection: Selection, rows: pd.DataFrame, report: list[str]) -> pd.DataFrame:
    """Drop episodes that lack an item. A row with no token is such an item, or else a break."""
    length, gaps = selection.options.items_a_trial, selection.options.gaps
    absent, block = rows.absent.to_numpy(), rows.block.to_numpy()
    size = np.bincount(block)[block]
    filled = np.bincount(block, ~absent).astype(int)[block]
    fits_items = not (size % length).any()
    fits_breaks = not (filled % length).any() and not ((~absent).cumsum()[absent] % length).any()
    spoilt = np.isin(np.arange(len(rows)) // length, np.flatnonzero(absent) // length)
    if gaps == "auto" and fits_items and fits_breaks and (spoilt != absent).any():
        raise selection.source.error(
            rows.index[absent.argmax()],
            "is this row with no token an item that is missing from an episode (--set "
            "task.gaps=items), or a break that takes no item's place (--set task.gaps=breaks)?",
        )
    if gaps == "breaks" or (gaps == "auto" and fits_breaks):
        size, spoilt = filled, absent
    for odd in np.flatnonzero(size % length):
        raise selection.source.error(
            rows.index[odd],
            f"the {size[odd]:,} items from here to the next break are not whole episodes of "
            f"task.episode_length = {length}."
            + (" To skip rows with no token, --set task.gaps=breaks." if absent.any() else ""),
        )
    if (spoilt != absent).any():
        report.append(f"Left out {spoilt.sum() // length:,} episodes that have an item missing.")
    return rows[~spoilt]
