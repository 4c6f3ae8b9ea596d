"""Tokens typed as a list, or as runs of letters, below an optional title."""

import re
import unicodedata
from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.task import MAX_TRIALS
from scaffold.tasks.files.cells import plain
from scaffold.tasks.files.letters import are_letters, letters_or_words, mostly_runs, runs_in
from scaffold.tasks.files.options import TITLE_LINES, Options, check_size, listed
from scaffold.tasks.files.table import delimiters, head_of

EPISODE_WIDTH = 16  # lines of one length up to this could be episodes, or a table
WORD = re.compile(r'[^\s,;"]+')
HEADING = re.compile(r"(?i)(key|token|item|seq|sequence|stim\w*|syllable|word|position|location)s?")


def read_typed(text: str, options: Options, notes: list[str]) -> tuple[pd.DataFrame, str]:
    """A row for each token, indexed by line, and the name of the column that has the tokens."""
    if len(text) > MAX_TRIALS:  # counted before any is stored
        check_size(sum(1 for _ in islice(WORD.finditer(text), MAX_TRIALS + 1)))
    text = unicodedata.normalize("NFC", text)
    if text.lstrip().startswith("[") and text.rstrip().endswith("]"):  # from Python or JSON
        text = re.sub(r"[\[']", "", re.sub(r"\s+", " ", text)).replace("]", "\n")
    lines = text.split("\n")
    title = _title(text, lines, options) if options.header == "auto" else options.header
    if heading := " ".join(" ".join(lines[:title]).split()):
        notes.append(f"Left out as a title: {heading[:80]!r}. To keep it, --set task.header=0.")
    lines = lines[title:]
    words = WORD.findall("\n".join(lines))
    if not words:
        raise InputError("It has 0 tokens.")
    widths = np.array([len(WORD.findall(line)) for line in lines])
    line = np.repeat(np.arange(len(lines)) + title + 1, widths)
    if _are_letters(words, line, options) if options.letters == "auto" else options.letters:
        check_size(sum(map(len, words)))
        words, line = list("".join(words)), np.repeat(line, list(map(len, words)))
        notes.append("Each letter is a token.")
    _check_lines(line, options)
    numbers, place = np.unique(line, return_inverse=True)
    labels = np.array(list(map(str, numbers.tolist())), object)[place]
    return pd.DataFrame({"line": labels, "token": words}, line, dtype=object), "token"


def _title(text: str, lines: list[str], options: Options) -> int:
    """The last line of the title, or 0. A title is made of what the lines below it do not use."""
    filled = ((n, row) for n, line in enumerate(lines, 1) if (row := WORD.findall(line)))
    top = list(islice(filled, TITLE_LINES + 1))[:-1]
    written = Counter(WORD.findall(text))
    spelt = mostly_runs(written) if options.letters == "auto" else options.letters
    if spelt:
        check_size(sum(len(word) * count for word, count in written.items()))
    below, title = Counter[str](), {}
    for word, count in written.items():
        for unit in set(word) if spelt else [plain(word)]:
            below[unit] += count * (word.count(unit) if spelt else 1)
    for line, row in top:
        units = list("".join(row)) if spelt else list(map(plain, row))
        # This is how pandas heads columns that have no names.
        numbered = line == 1 and len(row) > 3 and row == [str(n) for n in range(len(row))]
        if numbered and lines.count(lines[0]) == 1 and len(WORD.findall(lines[1])) == len(row):
            return line
        below.subtract(units)
        recur = sum(below[unit] > 0 for unit in units) / len(units)
        repeats_itself = len(row) >= 2 * len(set(row)) or (spelt and runs_in(Counter(row)))
        if recur == 1 or (recur > 0.5 and not spelt) or repeats_itself:
            below.update(units)
            break
        _refuse_table(text, line, options)
        title[line] = row
    for row in title.values():
        written.subtract(row)
    shapes = {_shape(word) for word in +written}
    for line, row in title.items():
        if shapes.issuperset(map(_shape, row)) and not all(map(HEADING.fullmatch, row)):
            if len(row) == 1 and not spelt and options.letters == "auto":
                are_letters(+written, options.episode_length, bouts=True)  # the likelier question
            raise InputError(
                f"Is line {line} ({' '.join(row)[:60]!r}) a title, or tokens that do not recur? "
                f"If a title, --set task.header={line}; if tokens, --set task.header={line - 1}."
            )
    return max(title, default=0)


def _shape(word: str) -> str:
    """What kind of word it is: a number, one small letter, several capitals and so on."""
    kinds = "".join("9" if c.isdigit() else "A" if c.isupper() else "a" for c in plain(word)[:40])
    return re.sub(r"9+", "9", re.sub(r"(.)\1+", r"\1\1", kinds))


def _refuse_table(text: str, line: int, options: Options) -> None:
    """Ask for a column, if this line of the title stands above as many columns as it has names."""
    marks = delimiters(text)
    head = head_of(text, marks[0] if marks[0] in text else " ")
    names = [cell for cell in head.get(line, []) if cell]
    below = [row for n, row in head.items() if n > line and sum(map(bool, row)) > 1]
    if len(names) > 1 and len(below) > 1 and len(names) != options.episode_length:
        width = Counter(map(len, below)).most_common(1)[0][0]
        if width in (len(names), len(names) + 1, len(head[line])):
            raise InputError(
                f"It is a table. Choose a --column from: {listed(names, 60)}. "
                f"If it is a list of tokens below a title, --set task.header={line}."
            )


def _are_letters(words: list[str], line: np.ndarray, options: Options) -> bool:
    counts, alone = Counter(words), bool(np.diff(line).all())
    if mostly_runs(counts):
        alphabet = set("".join(runs_in(counts)))
        for word in counts:
            if not alphabet.issuperset(word):
                at = line[words.index(word)]
                row = [words[n] for n in np.flatnonzero(line == at)]
                if len(row) > 1 or not word.isalnum():
                    raise InputError(
                        f"Line {at} ({' '.join(row)[:60]!r}) is no run of letters, as others are. "
                        "Remove it, or put a header on top and name it with --column."
                    )
        return True
    if not alone and not runs_in(counts):
        return False
    spelt = are_letters(counts, options.episode_length, bouts=True)
    if options.block == "line" and not spelt:  # every block would be one token
        raise letters_or_words(max(counts, key=len))
    return spelt


def _check_lines(line: np.ndarray, options: Options) -> None:
    numbers, widths = np.unique(line, return_counts=True)
    length, widest, equal = options.episode_length, widths.max(), widths.min() == widths.max()
    if widest == 1:
        return
    if isinstance(length, int) and (odd := np.flatnonzero(widths % length)).size:
        raise InputError(
            f"Line {numbers[odd[0]]} has {widths[odd[0]]} tokens, which is not whole episodes of "
            f"task.episode_length = {length}."
        )
    narrow = len(widths) >= 10 and widest <= (EPISODE_WIDTH if equal else 3)
    if length == "auto" and options.block != "line" and narrow:
        raise InputError(
            f"Its lines have {'' if equal else 'up to '}{widest} tokens each, which is ambiguous. "
            f"For episodes, --set task.episode_length={widest}. For one stream, --set "
            "task.episode_length=stream. For separate bouts, give --block line. For a table, give "
            "--column and a number."
        )
