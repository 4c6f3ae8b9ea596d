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

PREFIX = r"^(subject|subj|sub|participant|pp|vp|id)(?=\W*_*\d)"
INITIALS = ("p", "s")  # P1 may be the same as 1, but not as S1, who may be of another group


def check(selection: Selection, trials: pd.DataFrame, report: list[str]) -> None:
    """Raise at the first doubt that the user has not overruled.

    `trials` has each selected row once. Of an episode's rows, only the last is `asked`.
    """
    skipped = selection.options.skip_checks
    for name, doubts in CHECKS.items():
        doubt = next(doubts(selection, trials), None)
        if doubt and name in skipped:
            report.append(
                f"The check {name!r} is overruled at {selection.source.place(doubt.row)}."
            )
        elif doubt:
            overrule = f"--set task.skip_checks={','.join([*skipped, name])}"
            message = f"{doubt.message} If all is as it should be, {overrule}."
            raise selection.source.error(doubt.row, message)


def check_participants(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt names that are one person's, spelt in two ways or spread over several files."""
    source, firsts = selection.source, trials.subject.drop_duplicates()
    spelt: dict[tuple[str, ...], str] = {}
    for row, subject in firsts.items():
        name = selection.participants[subject]
        key = _spelling_aside(name)
        bare = [key[1:]] if key[0] in INITIALS else [(initial, *key) for initial in INITIALS]
        for other in (spelt[each] for each in (key, *bare) if each in spelt):
            yield Doubt(
                row, f"are {other!r} and {name!r} one participant? If so, spell them alike."
            )
        spelt[key] = name
    if selection.options.participant.startswith("file"):
        for column in cells.usual("participant", source.rows.columns):
            people = source.values(column)[firsts.index]
            for row, name in people[people.duplicated() & (people != "")].items():
                yield Doubt(
                    row, f"another file has {column} {name!r} too. Give --participant {column}."
                )


def _spelling_aside(name: str) -> tuple[str, ...]:
    """Reduce a name to its letters and numbers, without case, accents, padding or a prefix."""
    text = re.sub(PREFIX, "", unicodedata.normalize("NFKD", name.casefold()))
    text = re.sub(r"(?<!\d)[\W_]+", "", text)  # 1_11 and 11_1 stay apart
    return tuple(part.lstrip("0") for part in re.findall(r"[^\W\d_]+|\d+", text)) or (name,)


def check_tokens(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt tokens that are spelt in two ways, seem to be in another column, or are cut short."""
    source = selection.source
    firsts = trials.drop_duplicates(["session", "file", "cell"])
    spelling = firsts.cell.astype(str)
    alike = spelling.str.casefold().str.lstrip("0")
    side_by_side = spelling.groupby([alike, firsts.session, firsts.file]).transform("size") > 1
    apart = (spelling != spelling.groupby(alike).transform("first")) & ~alike.isin(
        alike[side_by_side]
    )
    for row, cell in spelling[apart].items():
        earlier = spelling[alike == alike[row]].iloc[0]
        yield Doubt(row, f"is {cell!r} the token that was {earlier!r} before? Spell them alike.")
    short = source.short[trials.index]
    if not short.all():  # such a row has lost either its last cells, or one that shifts the rest
        for row, cell in trials.cell[short & ~trials.cell.isin(trials.cell[~short])].items():
            yield Doubt(
                row,
                f"it has fewer cells than the header, so {cell[:40]!r} may not be a token. "
                "Complete that line or remove it.",
            )
    if not selection.tokenless.any():
        return
    tokens = set(trials.cell.unique())
    for column in source.rows.columns.drop(source.token_column):
        values = source.values(column)
        filled = ~values.isin(cells.MISSING)
        there = values[selection.tokenless & filled]
        like_tokens = there.nunique() > 1 and there.isin(tokens).mean() > 0.8
        if like_tokens and filled[trials.index].mean() < 0.5:
            yield Doubt(
                there.index[0],
                f"{len(there):,} rows have no {source.token_column!r}, but have tokens in "
                f"{column!r}. If the participant saw them, put both in one column, as with pandas "
                f"and data=. If not, give --where '{source.token_column}!="
                f"{source.values(source.token_column)[there.index[0]]}'.",
            )


def check_rows(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt that each row is a trial, where there seems to be one for each screen."""
    source, options, further = selection.source, selection.options, selection.further
    used = {"column": source.token_column, "rt": options.rt}
    used |= {"correct": options.correct, "error": options.error}
    for option, wanted in used.items():
        if not wanted or further.empty:
            continue
        values = source.chosen(wanted, option)
        later = values[further.index]
        differs = (later != values[further["first"]].array) & ~later.isin(cells.MISSING)
        doubtful = pd.Series(trials.index.isin(further["first"][differs]), trials.index)
        for row in _mostly(doubtful, trials, 0.5, fewest=4):
            advice = _keep_one_kind(source, row, further.index[further["first"] == row][0])
            problem = f"most trials have several rows, which differ in {values.name!r}"
            yield Doubt(row, f"{problem}, and --trial takes the first. {advice}")
    # With no trial number to show it, the sign is that tokens come in pairs of two kinds of row.
    second = trials.groupby("block").cumcount() % 2 == 1
    paired = trials.cell.eq(trials.cell.shift())[second]
    for row in _mostly(paired, trials[second], 0.95) if not options.trial else ():
        before = trials.index[trials.index.get_loc(row) - 1]
        one_time = options.rt and trials.rt[[before, row]].isna().sum() == 1
        if one_time or _kinds(source, before, row):
            yield Doubt(
                row, f"each token stands in two rows. {_keep_one_kind(source, before, row)}"
            )
        break


def _mostly(marked: pd.Series, trials: pd.DataFrame, share: float, fewest: int = FEW) -> pd.Index:
    """Return the marked rows of those sessions in which more than this share are marked."""
    groups = marked.groupby(trials.session)
    return marked.index[
        marked & (groups.transform("mean") > share) & (groups.transform("size") >= fewest)
    ]


def _kinds(source: Source, one: int, other: int) -> list[str]:
    """List the columns of text that tell these two rows apart, and have few other values."""
    return [
        name
        for name in source.rows.columns.drop(source.token_column)
        if source.values(name)[one] != source.values(name)[other]
        and source.values(name).nunique() < 10
        and np.isnan(source.numbers(name)).all()
    ]


def _keep_one_kind(source: Source, first: int, later: int) -> str:
    for name in _kinds(source, first, later):
        return f"Keep the rows of one kind, as with --where '{name}={source.values(name)[later]}'."
    return "Keep the rows of one kind, with --where."


def check_copies(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt trials that come twice, as a backup or a second export gives them."""
    source = selection.source
    if not selection.options.column:  # one list of tokens may well be shown twice
        return
    files = trials[changes(trials[["subject", "file"]])][["session", "file"]]
    files["content"] = [source.inputs[source.names[file]] for file in files.file]
    files["run"] = source.rows["run"][files.index] if "run" in source.rows else ""
    for row in files.index[files.duplicated(["session", "content", "run"])]:
        yield Doubt(row, "this file is the same as an earlier one. Remove the copy.")
    # A sequence may be the same for everybody, but times never are.
    for column in (
        [selection.options.rt] if selection.options.rt else cells.usual("rt", source.rows)
    ):
        times = source.numbers(cells.find_column(source.rows.columns, column))[trials.index]
        yield from _same_times(source, trials.assign(rt=times)[times > 0])


def _same_times(source: Source, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt rows that repeat the one before, and runs of trials too alike for chance."""
    if trials.rt.nunique() < FEW:
        return
    pairs = pd.util.hash_pandas_object(trials[["cell", "rt"]], index=False)
    varied = trials.groupby("session").rt.transform("nunique") >= 10
    for row in _mostly(pairs.eq(pairs.shift(fill_value=0)) & varied, trials, 0.4):
        yield Doubt(row, "most trials stand in two rows. Remove the copies, or give --trial.")
    # The chance that two times are equal, with room for one person's being closer than everybody's.
    tie = min(4 * (trials.rt.value_counts(normalize=True) ** 2).sum(), 0.5)
    length = max(math.ceil(math.log(1e-4 / len(trials) ** 2, tie)), 5)
    if len(trials) <= length:
        return
    weights = np.random.default_rng(0).integers(2**63, size=length, dtype=np.uint64) | 1
    runs = pd.Series(np.convolve(pairs, weights, "valid"))  # a hash of each run of trials
    for start in runs.index[runs.duplicated()][:1000]:
        if trials.rt.iloc[start : start + length].nunique() > length / 2:
            original = source.place(pairs.index[runs.eq(runs[start]).argmax()])
            yield Doubt(
                pairs.index[start],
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
