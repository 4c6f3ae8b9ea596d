"""Reading tokens that are typed as a list, or as runs of letters, below an optional title."""

import re
import unicodedata
from collections import Counter
from itertools import islice, pairwise

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.task import MAX_TRIALS
from scaffold.reading.cells import check_size, listed, plain
from scaffold.reading.options import Options

RUN_LENGTH = 30  # a word this long is a run of one-letter tokens, unless it recurs
EPISODE_WIDTH = 16  # lines of one length up to this could be episodes, or a table
TITLE_LINES = 30
WORD = re.compile(r'[^\s,;"]+')


def read_typed(text: str, options: Options, notes: list[str]) -> pd.DataFrame:
    """Return a row for each word or run of letters, with its `line` and `token`."""
    check_size(sum(1 for _ in islice(WORD.finditer(text), MAX_TRIALS + 1)))
    text = unicodedata.normalize("NFC", text)
    if text.lstrip().startswith("[") and text.rstrip().endswith("]"):  # from Python or JSON
        text = re.sub(r"[\[']", "", re.sub(r"\s+", " ", text)).replace("]", "\n")
    lines = text.split("\n")
    title = _find_title(lines, options) if options.header == "auto" else options.header
    heading = " ".join(" ".join(lines[:title]).split())
    if heading:
        notes.append(f"Left out as a title: {heading[:80]!r}. To keep it, --set task.header=0.")
    words = WORD.findall("\n".join(lines[title:]))
    widths = [len(WORD.findall(line)) for line in lines[title:]]
    line = np.repeat(np.arange(len(widths)) + title + 1, widths)
    if _are_letters(words, line, options):
        check_size(sum(map(len, words)))
        line = np.repeat(line, list(map(len, words)))
        words = list("".join(words))
        notes.append("Each letter is a token.")
    _check_lines(line, options)
    labels = pd.Categorical(line).rename_categories(str)
    return pd.DataFrame({"line": labels, "token": words}, line, dtype=object)


def runs_in(words: Counter[str]) -> list[str]:
    """List the runs of letters, if they are most of the text. A long name recurs, or is a path."""
    long = [word for word in words if len(word) >= RUN_LENGTH and not re.search(r"[/\\ ]", word)]
    in_long = sum(len(word) * words[word] for word in long)
    in_all = sum(len(word) * count for word, count in words.items())
    recur = sum(words[word] for word in long) >= 2 * len(long)
    return long if 2 * in_long > in_all and not recur else []


def letters_or_words(word: str) -> str:
    """Word the question whether each letter is a token."""
    return (
        f"Is {word[:40]!r} one token, or {len(word)}? If each letter is a token, --set "
        "task.letters=true; if each word is, --set task.letters=false."
    )


def _find_title(lines: list[str], options: Options) -> int:
    """Return the last line of the title, or 0. A title is made of what does not come again."""
    words = Counter(WORD.findall("\n".join(lines)))
    runs = runs_in(words)
    spelt = bool(runs) if options.letters == "auto" else options.letters

    def units(line: str) -> list[str]:
        found = WORD.findall(line)
        return list("".join(found)) if spelt else list(map(plain, found))

    below = Counter[str]()
    for word, count in words.items():
        below.update({unit: n * count for unit, n in Counter(units(word)).items()})
    top = list(islice(((n, x) for n, x in enumerate(lines, 1) if WORD.search(x)), TITLE_LINES))
    title = 0
    heading: list[str] = []
    for (number, line), (_, following) in pairwise(top):
        own = units(line)
        below.subtract(own)
        if len(own) > 3 and own == [str(n) for n in range(len(own))] and line not in lines[number:]:
            return number  # as pandas heads columns that have no names
        recur = np.mean([below[unit] > 0 for unit in own])
        if recur > (0.99 if spelt else 0.5) or len(own) >= 2 * len(set(own)) or line in runs:
            below.update(own)
            break
        _refuse_table(number, line, following, options)
        title, heading = number, [*heading, *WORD.findall(line)]
    tokens = +below
    # Words that look like the tokens, or stand above others that never recur, may be tokens.
    longer = max(map(len, heading), default=0) > max(map(len, tokens), default=0)
    longer |= len(heading) == options.episode_length  # names for the places of an episode
    if title and not (longer and tokens.total() >= 2 * len(tokens)):
        raise InputError(
            f"Is {' '.join(heading)[:60]!r} a title, or tokens that do not recur? If a title, "
            f"--set task.header={title}; if tokens, --set task.header=0. If each letter is "
            "a token, --set task.letters=true."
        )
    return title


def _refuse_table(number: int, line: str, following: str, options: Options) -> None:
    """Ask for a column, if a line of the title stands above as many cells as it has names."""
    names, cells = WORD.findall(line), WORD.findall(following)
    counts = [(line.count(mark), following.count(mark)) for mark in ",;\t"]
    delimited = any(below and abs(above - below) <= 1 for above, below in counts)
    several = len(names) > 1 and len(cells) > 1 and len(names) != options.episode_length
    if several and (delimited or len(cells) - len(names) in (0, 1)):
        raise InputError(
            f"It is a table. Choose a --column from: {listed(names, 60)}. "
            f"If it is a list of tokens below a title, --set task.header={number}."
        )


def _are_letters(words: list[str], line: np.ndarray, options: Options) -> bool:
    """Tell whether each letter is a token. Only long runs are taken so without asking."""
    if options.letters != "auto" or not words:
        return options.letters is True
    counts = Counter(words)
    runs = runs_in(counts)
    if runs or len(words) == 1:
        alphabet = set("".join(runs or words))
        for word in counts:
            if not alphabet.issuperset(word):
                raise InputError(
                    f"Line {line[words.index(word)]} has {word[:60]!r}, which is unlike the runs "
                    "of letters. Remove it, or if its letters are tokens, --set task.letters=true."
                )
        return True
    longest = max(counts, key=len)
    if len(longest) > 1 and np.diff(line).all():  # each word has a line, as a bout would
        alphabet = set("".join(counts))
        few_letters = len(alphabet) <= np.median(list(map(len, counts)))
        many_words = len(counts) > 2 * len(alphabet) and len(longest) > 3
        strings = len(counts) > 2 and "".join(alphabet).isalnum() and (few_letters or many_words)
        if strings or options.block == "line" or len(longest) == options.episode_length:
            raise InputError(letters_or_words(longest))
    return False


def _check_lines(line: np.ndarray, options: Options) -> None:
    """Refuse lines that are not whole episodes, or that could be episodes or a table."""
    numbers, widths = np.unique(line, return_counts=True)
    length, widest = options.episode_length, widths.max(initial=0)
    if widest <= 1:
        return
    for odd in np.flatnonzero(widths % options.items_a_trial):
        raise InputError(
            f"Line {numbers[odd]} has {widths[odd]} tokens, which is not whole episodes of "
            f"task.episode_length = {length}."
        )
    narrow = len(widths) >= 10 and widest <= (EPISODE_WIDTH if widths.min() == widest else 3)
    if length == "auto" and options.block != "line" and narrow:
        raise InputError(
            f"Its lines have up to {widest} tokens each, which is ambiguous. For episodes, --set "
            f"task.episode_length={widest}. For one stream, --set task.episode_length=stream. For "
            "separate bouts, give --block line. For a table, give --column and a number."
        )
