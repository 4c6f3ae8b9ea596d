"""Step three: whether what was selected makes sense as an experiment."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from scaffold.reading import cells
from scaffold.reading.order import check_order
from scaffold.reading.responses import FEW, Doubt, check_correct, check_times
from scaffold.reading.selection import Selection, changes

COPIED = 30  # trials in a row that no two people answer with the same times
PREFIXES = ("sub", "subj", "subject", "participant", "pp", "vp", "id", "p", "s")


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
        words = re.findall(r"[^\W\d_]+|\d+", name.casefold())
        key = tuple(word.lstrip("0") for word in words) or (name,)
        bare = [key[1:]] if key[0] in PREFIXES else [(prefix, *key) for prefix in PREFIXES]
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


def check_tokens(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt rows whose token seems to be in another column, or that are cut short."""
    source = selection.source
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
    """Doubt that the first row is the trial, where most trials have several that disagree."""
    source, options, further = selection.source, selection.options, selection.further
    used = {"column": source.token_column, "rt": options.rt}
    used |= {"correct": options.correct, "error": options.error}
    for option, wanted in used.items() if len(further) else ():
        values = source.chosen(wanted, option) if wanted else pd.Series("", source.rows.index)
        later = values[further.index]
        differs = (later != values[further["first"]].array) & ~later.isin(cells.MISSING)
        if 2 * further["first"][differs].nunique() > max(len(trials), FEW):
            kinds = [
                f"--where '{name}={source.values(name)[further.index[0]]}'"
                for name in source.rows.columns.difference(list(used.values()))
                if source.values(name)[trials.index].nunique() == 1
                and source.values(name)[further.index[0]] != source.values(name)[trials.index[0]]
            ]
            yield Doubt(
                differs.idxmax(),
                f"most trials have several rows, which differ in {values.name!r}, and --trial "
                f"takes the first. Keep the rows of one kind, as with {(kinds or ['--where'])[0]}.",
            )


def check_copies(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt trials that come twice, as a backup or a second export gives them."""
    source = selection.source
    files = trials[changes(trials[["subject", "file"]])][["session", "file"]]
    files["content"] = [source.inputs[source.names[file]] for file in files.file]
    files["run"] = source.rows["run"][files.index] if "run" in source.rows else ""
    for row in files.index[files.duplicated(["session", "content", "run"])]:
        yield Doubt(row, "this file is the same as an earlier one. Remove the copy.")
    # A sequence may be the same for everybody, but times never are.
    column = selection.options.rt or next(iter(cells.usual("rt", source.rows.columns)), "")
    if not column:
        return
    times = source.numbers(cells.find_column(source.rows.columns, column))[trials.index]
    pairs = pd.util.hash_pandas_object(trials[["cell"]].assign(rt=times), index=False)
    pairs = pairs[np.isfinite(times)]
    twice = pairs.eq(pairs.shift(fill_value=0))
    if twice.mean() > 0.4 and pairs.nunique() > 5 * trials.cell.nunique():
        yield Doubt(
            twice.idxmax(), "most trials stand in two rows. Remove the copies, or give --trial."
        )
    if len(pairs) <= COPIED:
        return
    weights = np.random.default_rng(0).integers(2**63, size=COPIED, dtype=np.uint64) | 1
    windows = pd.Series(np.convolve(pairs, weights, "valid"))  # a hash of each run of trials
    for start in windows.index[windows.duplicated()][:1000]:
        if len(set(times[np.isfinite(times)][start : start + COPIED])) > COPIED / 3:
            original = source.place(pairs.index[windows.eq(windows[start]).argmax()])
            yield Doubt(
                pairs.index[start],
                f"at least {COPIED} trials from here on have the same tokens and times as those "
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
