"""Step three: whether what was selected makes sense as an experiment."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from scaffold.reading import cells
from scaffold.reading.order import check_order
from scaffold.reading.responses import FEW, Doubt, check_correct
from scaffold.reading.selection import Selection, changes
from scaffold.reading.source import Source
from scaffold.reading.times import check_times

PARTICIPANT_PREFIX = r"^(subject|subj|sub|participant|pp|vp|id)(?=\W*_*\d)"
INITIALS = ("p", "s")  # P1 may be the same as 1, but not as S1, who may be of another group


def check(selection: Selection, trials: pd.DataFrame, report: list[str]) -> None:
    """Raise at the first doubt that the user has not overruled.

    `trials` has each selected row once. Of an episode's rows, only the last is `asked`.
    """
    source = selection.source
    skipped = selection.options.skip_checks
    for name, find_doubts in CHECKS.items():
        doubt = next(find_doubts(selection, trials), None)
        if doubt is None:
            continue
        if name not in skipped:
            overrule = f"--set task.skip_checks={','.join([*skipped, name])}"
            message = f"{doubt.message} If all is as it should be, {overrule}."
            raise source.error(doubt.row, message)
        report.append(f"The check {name!r} is overruled at {source.place(doubt.row)}.")


def check_participants(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt names that are one person's, spelt in two ways or spread over several files."""
    subjects = trials.subject.drop_duplicates()  # indexed by the first row of each
    yield from _names_spelt_twice(selection.participants, subjects)
    if selection.options.participant.startswith("file"):
        yield from _names_in_several_files(selection.source, subjects.index)


def _names_spelt_twice(participants: list[str], subjects: pd.Series) -> Iterator[Doubt]:
    """Doubt each participant whose name differs from an earlier one only in its spelling."""
    earlier_names: dict[tuple[str, ...], str] = {}
    for row, subject in subjects.items():
        name = participants[subject]
        key = _name_key(name)
        if key[0] in INITIALS:
            similar_keys = [key, key[1:]]
        else:
            similar_keys = [key, *((initial, *key) for initial in INITIALS)]
        for similar in similar_keys:
            if similar in earlier_names:
                question = f"are {earlier_names[similar]!r} and {name!r} one participant?"
                yield Doubt(row, f"{question} If so, spell them alike.")
        earlier_names[key] = name


def _names_in_several_files(source: Source, first_rows: pd.Index) -> Iterator[Doubt]:
    """Doubt that each file is a participant, if a column names one person in several."""
    for column in cells.usual("participant", source.rows.columns):
        people = source.values(column)[first_rows]
        repeated = people[people.duplicated() & (people != "")]
        for row, name in repeated.items():
            yield Doubt(
                row, f"another file has {column} {name!r} too. Give --participant {column}."
            )


def _name_key(name: str) -> tuple[str, ...]:
    """Reduce a name to its letters and numbers, without case, accents, padding or a prefix."""
    text = re.sub(PARTICIPANT_PREFIX, "", unicodedata.normalize("NFKD", name.casefold()))
    text = re.sub(r"(?<!\d)[\W_]+", "", text)  # 1_11 and 11_1 stay apart
    words_and_numbers = re.findall(r"[^\W\d_]+|\d+", text)
    if not words_and_numbers:
        return (name,)
    return tuple(part.lstrip("0") for part in words_and_numbers)


def check_tokens(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt tokens that are spelt in two ways, seem to be in another column, or are cut short."""
    yield from _tokens_spelt_twice(trials)
    yield from _tokens_of_short_rows(selection.source, trials)
    yield from _tokens_in_other_columns(selection, trials)


def _tokens_spelt_twice(trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt tokens whose case or leading zeros change between sessions or files."""
    first_rows = trials.drop_duplicates(["session", "file", "cell"])
    spelling = first_rows.cell.astype(str)
    key = spelling.str.casefold().str.lstrip("0")
    respelt = spelling != spelling.groupby(key).transform("first")
    # Two spellings in one session of one file are two tokens.
    spellings_here = spelling.groupby([key, first_rows.session, first_rows.file]).transform("size")
    side_by_side = key.isin(key[spellings_here > 1])
    for row, cell in spelling[respelt & ~side_by_side].items():
        earlier = spelling[key == key[row]].iloc[0]
        yield Doubt(row, f"is {cell!r} the token that was {earlier!r} before? Spell them alike.")


def _tokens_of_short_rows(source: Source, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt tokens that come only in rows with fewer cells than the header.

    Such a row has lost either its last cells, or one that shifts the rest.
    """
    short = source.short[trials.index]
    if short.all():
        return
    in_full_rows = trials.cell.isin(trials.cell[~short])
    for row, cell in trials.cell[short & ~in_full_rows].items():
        yield Doubt(
            row,
            f"it has fewer cells than the header, so {cell[:40]!r} may not be a token. "
            "Complete that line or remove it.",
        )


def _tokens_in_other_columns(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt rows that were left out for having no token, but have one in another column."""
    if not selection.tokenless.any():
        return
    source = selection.source
    tokens = set(trials.cell.unique())
    for column in source.other_columns:
        values = source.values(column)
        filled = ~values.isin(cells.MISSING)
        left_out = values[selection.tokenless & filled]
        like_tokens = left_out.nunique() > 1 and left_out.isin(tokens).mean() > 0.8
        if like_tokens and filled[trials.index].mean() < 0.5:
            row = left_out.index[0]
            missing_mark = source.values(source.token_column)[row]
            yield Doubt(
                row,
                f"{len(left_out):,} rows have no {source.token_column!r}, but have tokens in "
                f"{column!r}. If the participant saw them, put both in one column, as with pandas "
                f"and data=. If not, give --where '{source.token_column}!={missing_mark}'.",
            )


def check_rows(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt that each row is a trial, where there seems to be one for each screen."""
    if not selection.later_rows.empty:
        yield from _differing_later_rows(selection, trials)
    if not selection.options.trial:
        yield from _paired_rows(selection, trials)


def _differing_later_rows(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt that a trial's first row is the right one, if its later rows have other values."""
    source = selection.source
    options = selection.options
    first_row = selection.later_rows["first"]  # indexed by the later row
    used_columns = {
        "column": source.token_column,
        "rt": options.rt,
        "correct": options.correct,
        "error": options.error,
    }
    for option, wanted in used_columns.items():
        if not wanted:
            continue
        values = source.chosen(wanted, option)
        later_values = values[first_row.index]
        differs = (later_values != values[first_row].array) & ~later_values.isin(cells.MISSING)
        doubtful = pd.Series(trials.index.isin(first_row[differs]), trials.index)
        for row in _rows_if_common(doubtful, trials, share=0.5, fewest=4):
            later_row = first_row.index[first_row == row][0]
            advice = _keep_one_kind_advice(source, row, later_row)
            problem = f"most trials have several rows, which differ in {values.name!r}"
            yield Doubt(row, f"{problem}, and --trial takes the first. {advice}")


def _paired_rows(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt tokens that come in pairs of two kinds of row.

    With no trial number to show it, that is the sign that a trial has two rows.
    """
    source = selection.source
    second_of_pair = trials.groupby("block").cumcount() % 2 == 1
    same_token = trials.cell.eq(trials.cell.shift())[second_of_pair]
    paired = _rows_if_common(same_token, trials[second_of_pair], share=0.95)
    if paired.empty:
        return
    row = paired[0]
    previous = trials.index[trials.index.get_loc(row) - 1]
    only_one_timed = selection.options.rt and trials.rt[[previous, row]].isna().sum() == 1
    if only_one_timed or _row_kind_columns(source, previous, row):
        advice = _keep_one_kind_advice(source, previous, row)
        yield Doubt(row, f"each token stands in two rows. {advice}")


def _rows_if_common(
    marked: pd.Series, trials: pd.DataFrame, share: float, fewest: int = FEW
) -> pd.Index:
    """Return the marked rows of those sessions in which more than this share are marked."""
    sessions = marked.groupby(trials.session)
    common = sessions.transform("mean") > share
    long_enough = sessions.transform("size") >= fewest
    return marked.index[marked & common & long_enough]


def _row_kind_columns(source: Source, row: int, other_row: int) -> list[str]:
    """List the columns of text that tell these two rows apart, and have few other values."""
    columns = []
    for name in source.other_columns:
        values = source.values(name)
        differs = values[row] != values[other_row]
        if differs and values.nunique() < 10 and np.isnan(source.numbers(name)).all():
            columns.append(name)
    return columns


def _keep_one_kind_advice(source: Source, first_row: int, later_row: int) -> str:
    """Say how to keep only the rows that are like the later one."""
    columns = _row_kind_columns(source, first_row, later_row)
    if not columns:
        return "Keep the rows of one kind, with --where."
    value = source.values(columns[0])[later_row]
    return f"Keep the rows of one kind, as with --where '{columns[0]}={value}'."


def check_copies(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt trials that come twice, as a backup or a second export gives them."""
    source = selection.source
    options = selection.options
    if not options.column:  # one list of tokens may well be shown twice
        return
    yield from _copied_files(source, trials)
    # A sequence may be the same for everybody, but times never are.
    time_columns = [options.rt] if options.rt else cells.usual("rt", source.rows)
    for column in time_columns:
        times = source.numbers(cells.find_column(source.rows.columns, column))[trials.index]
        timed = trials.assign(rt=times)[times > 0]
        if timed.rt.nunique() < FEW:
            continue
        hashes = pd.util.hash_pandas_object(timed[["cell", "rt"]], index=False)
        yield from _copied_rows(timed, hashes)
        yield from _copied_runs(source, timed, hashes)


def _copied_files(source: Source, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt a file with the same bytes as an earlier one of its session and run."""
    files = trials[changes(trials[["subject", "file"]])][["session", "file"]]
    files["content"] = [source.inputs[source.names[file]] for file in files.file]
    files["run"] = source.rows["run"][files.index] if "run" in source.rows else ""
    for row in files.index[files.duplicated(["session", "content", "run"])]:
        yield Doubt(row, "this file is the same as an earlier one. Remove the copy.")


def _copied_rows(trials: pd.DataFrame, hashes: pd.Series) -> Iterator[Doubt]:
    """Doubt rows that repeat the one before, given a hash of each trial's token and time."""
    varied = trials.groupby("session").rt.transform("nunique") >= 10
    repeated = hashes.eq(hashes.shift(fill_value=0))
    for row in _rows_if_common(repeated & varied, trials, share=0.4):
        yield Doubt(row, "most trials stand in two rows. Remove the copies, or give --trial.")


def _copied_runs(source: Source, trials: pd.DataFrame, hashes: pd.Series) -> Iterator[Doubt]:
    """Doubt runs of trials too alike for chance, given a hash of each one's token and time."""
    # The chance that two times are equal, with room for one person's being closer than everybody's.
    tie_chance = min(4 * (trials.rt.value_counts(normalize=True) ** 2).sum(), 0.5)
    # At this length, the chance that any two runs are equal is under 1 in 10,000.
    length = max(math.ceil(math.log(1e-4 / len(trials) ** 2, tie_chance)), 5)
    if len(trials) <= length:
        return
    odd_weights = np.random.default_rng(0).integers(2**63, size=length, dtype=np.uint64) | 1
    run_hashes = pd.Series(np.convolve(hashes, odd_weights, "valid"))
    for start in run_hashes.index[run_hashes.duplicated()][:1000]:
        if trials.rt.iloc[start : start + length].nunique() > length / 2:
            original_start = run_hashes.eq(run_hashes[start]).argmax()
            original = source.place(hashes.index[original_start])
            yield Doubt(
                hashes.index[start],
                f"at least {length} trials from here on have the same tokens and times as those "
                f"from {original}. Remove the copy.",
            )


CHECKS: dict[str, Callable[[Selection, pd.DataFrame], Iterator[Doubt]]] = {
    "participants": check_participants,
    "tokens": check_tokens,
    "rows": check_rows,
    "copies": check_copies,
    "order": check_order,
    "correct": check_correct,
    "times": check_times,
}
