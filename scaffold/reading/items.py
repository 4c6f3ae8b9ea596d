"""From the rows that are trials to single items, and whole episodes."""

from collections import Counter

import numpy as np
import pandas as pd

from scaffold.reading import cells
from scaffold.reading.selection import Selection
from scaffold.reading.typed import RUN_LENGTH, letters_or_words, runs_in


def items_of(selection: Selection, report: list[str]) -> pd.DataFrame:
    """Return the selected rows with their `token`, once for each item that they hold."""
    source = selection.source
    rows = selection.rows.assign(token=source.values(source.token_column))
    if selection.options.column:
        tokens_by_cell = _tokens_in_cells(selection, rows.token[~rows.absent])
        if tokens_by_cell:
            report.append(f"A cell of {source.token_column!r} holds several tokens.")
            rows = rows[~rows.absent]
            rows = rows.assign(token=[tokens_by_cell[cell] for cell in rows.token])
            rows = rows.explode("token")
    if selection.options.episodic:
        rows = _whole_episodes(selection, rows, report)
    return rows[~rows.absent]


def _tokens_in_cells(selection: Selection, written: pd.Series) -> dict[str, list[str]]:
    """Return the tokens in each different cell, or nothing if no cell holds more than one."""
    options = selection.options
    tokens_by_cell = _split_cells(selection, written)
    if not tokens_by_cell or max(map(len, tokens_by_cell.values())) == 1:
        return {}
    partial = [cell for cell, held in tokens_by_cell.items() if len(held) % options.items_a_trial]
    if partial:
        raise selection.source.error(
            written.index[written.isin(partial)][0],
            f"{cells.listed(partial, 3)} is not whole episodes of "
            f"task.episode_length = {options.episode_length}.",
        )
    return tokens_by_cell


def _split_cells(selection: Selection, written: pd.Series) -> dict[str, list[str]]:
    """Split cells that hold runs of letters or whole episodes. Return nothing if none do."""
    length = selection.options.episode_length
    letters = selection.options.letters
    # A category that only the rows left out have is counted as 0.
    counts = Counter({cell: count for cell, count in written.value_counts().items() if count})

    if letters is True or (letters == "auto" and (runs_in(counts) or counts.total() == 1)):
        total_letters = sum(len(cell) * count for cell, count in counts.items())
        cells.check_size(total_letters // len(selection.participants))
        # Spaces are dropped, except where a cell has nothing else.
        return {cell: list("".join(cell.split()) or cell) for cell in counts}

    episode_cells = sum(len(cell.split()) == length for cell in counts)
    if 2 * episode_cells > len(counts):
        return {cell: [cells.plain(word) for word in cell.split()] for cell in counts}

    longest = max(counts, key=len)
    long_and_rare = len(longest) >= RUN_LENGTH and counts.total() < 2 * len(counts)
    as_long_as_episodes = all(len(cell) == length for cell in counts)
    if letters == "auto" and (long_and_rare or as_long_as_episodes):
        raise selection.source.error(written.index[0], letters_or_words(longest))
    return {}


def _whole_episodes(selection: Selection, rows: pd.DataFrame, report: list[str]) -> pd.DataFrame:
    """Drop episodes that lack an item. A row with no token is such an item, or else a break."""
    length = selection.options.items_a_trial
    gaps = selection.options.gaps
    absent = rows.absent.to_numpy()
    block = rows.block.to_numpy()
    rows_in_block = np.bincount(block)[block]
    tokens_in_block = np.bincount(block, weights=~absent).astype(int)[block]

    # Gaps can be missing items if, counting them, each block is whole episodes.
    could_be_items = not (rows_in_block % length).any()
    episode = np.arange(len(rows)) // length
    in_incomplete_episode = np.isin(episode, episode[absent])
    # They can be breaks if each block is so without them, and each falls between two episodes.
    tokens_before_gap = (~absent).cumsum()[absent]
    between_episodes = not (tokens_before_gap % length).any()
    could_be_breaks = between_episodes and not (tokens_in_block % length).any()

    choice_matters = (in_incomplete_episode != absent).any()
    if gaps == "auto" and could_be_items and could_be_breaks and choice_matters:
        raise selection.source.error(
            rows.index[absent.argmax()],
            "is this row with no token an item that is missing from an episode (--set "
            "task.gaps=items), or a break that takes no item's place (--set task.gaps=breaks)?",
        )
    if gaps == "breaks" or (gaps == "auto" and could_be_breaks):
        items_in_block = tokens_in_block
        dropped = absent
    else:
        items_in_block = rows_in_block
        dropped = in_incomplete_episode

    in_uneven_block = np.flatnonzero(items_in_block % length)
    if len(in_uneven_block):
        first = in_uneven_block[0]
        hint = " To skip rows with no token, --set task.gaps=breaks." if absent.any() else ""
        raise selection.source.error(
            rows.index[first],
            f"the {items_in_block[first]:,} items from here to the next break are not whole "
            f"episodes of task.episode_length = {length}.{hint}",
        )
    if (dropped != absent).any():
        report.append(f"Left out {dropped.sum() // length:,} episodes that have an item missing.")
    return rows[~dropped]
