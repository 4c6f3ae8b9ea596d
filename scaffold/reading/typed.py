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
    # Counting stops at the limit, so that a huge file is refused quickly.
    check_size(sum(1 for _ in islice(WORD.finditer(text), MAX_TRIALS + 1)))
    text = unicodedata.normalize("NFC", text)
    lines = _without_list_syntax(text).split("\n")
    title_end = _find_title(lines, options) if options.header == "auto" else options.header
    title = " ".join(" ".join(lines[:title_end]).split())
    if title:
        notes.append(f"Left out as a title: {title[:80]!r}. To keep it, --set task.header=0.")

    body = lines[title_end:]
    tokens = WORD.findall("\n".join(body))
    words_per_line = [len(WORD.findall(line)) for line in body]
    line_numbers = np.repeat(np.arange(len(body)) + title_end + 1, words_per_line)
    if _letters_are_tokens(tokens, line_numbers, options):
        word_lengths = [len(word) for word in tokens]
        check_size(sum(word_lengths))
        line_numbers = np.repeat(line_numbers, word_lengths)
        tokens = list("".join(tokens))
        notes.append("Each letter is a token.")
    _check_lines(line_numbers, options)
    labels = pd.Categorical(line_numbers).rename_categories(str)
    return pd.DataFrame({"line": labels, "token": tokens}, index=line_numbers, dtype=object)


def _without_list_syntax(text: str) -> str:
    """Turn lists pasted from Python or JSON into a line each. Leave other text as it is."""
    if not (text.lstrip().startswith("[") and text.rstrip().endswith("]")):
        return text
    one_line = re.sub(r"\s+", " ", text)
    return re.sub(r"[\[']", "", one_line).replace("]", "\n")


def runs_in(words: Counter[str]) -> list[str]:
    """List the runs of letters, if they are most of the text. A long name recurs, or is a path."""
    runs = [word for word in words if len(word) >= RUN_LENGTH and not re.search(r"[/\\ ]", word)]
    letters_in_runs = sum(len(run) * words[run] for run in runs)
    all_letters = sum(len(word) * count for word, count in words.items())
    runs_recur = sum(words[run] for run in runs) >= 2 * len(runs)
    return runs if 2 * letters_in_runs > all_letters and not runs_recur else []


def letters_or_words(word: str) -> str:
    """Return the message that asks whether each letter of this word is a token."""
    return (
        f"Is {word[:40]!r} one token, or {len(word)}? If each letter is a token, --set "
        "task.letters=true; if each word is, --set task.letters=false."
    )


def _find_title(lines: list[str], options: Options) -> int:
    """Return the last line of the title, or 0. A title is made of what does not come again."""
    words = Counter(WORD.findall("\n".join(lines)))
    runs = runs_in(words)
    by_letter = bool(runs) if options.letters == "auto" else options.letters
    tokens_below = Counter[str]()  # of all that is below the title so far
    for word, count in words.items():
        for token, per_word in Counter(_tokens_of(word, by_letter)).items():
            tokens_below[token] += per_word * count

    filled_lines = ((number, line) for number, line in enumerate(lines, 1) if WORD.search(line))
    title_end = 0
    title_words: list[str] = []
    for (number, line), (_, next_line) in pairwise(islice(filled_lines, TITLE_LINES)):
        tokens = _tokens_of(line, by_letter)
        tokens_below.subtract(tokens)
        counts_from_zero = len(tokens) > 3 and tokens == [str(n) for n in range(len(tokens))]
        if counts_from_zero and line not in lines[number:]:
            return number  # as pandas heads columns that have no names
        share_below = np.mean([tokens_below[token] > 0 for token in tokens])
        recurs_below = share_below > (0.99 if by_letter else 0.5)
        repeats_itself = len(tokens) >= 2 * len(set(tokens))
        if recurs_below or repeats_itself or line in runs:  # the data begin here
            tokens_below.update(tokens)
            break
        _refuse_table(number, line, next_line, options)
        title_end = number
        title_words += WORD.findall(line)
    if title_end:
        _refuse_doubtful_title(title_end, title_words, tokens_below, options)
    return title_end


def _tokens_of(text: str, by_letter: bool) -> list[str]:
    """Split text into its letters, or else into its words."""
    words = WORD.findall(text)
    return list("".join(words)) if by_letter else [plain(word) for word in words]


def _refuse_doubtful_title(
    title_end: int, title_words: list[str], tokens_below: Counter[str], options: Options
) -> None:
    """Refuse a title that may be tokens: it looks like them, or stands above some that never recur.

    Tokens with a count of 0 in `tokens_below` came only in the title.
    """
    tokens = [token for token, count in tokens_below.items() if count > 0]
    longer_than_tokens = max(map(len, title_words), default=0) > max(map(len, tokens), default=0)
    names_episode_places = len(title_words) == options.episode_length
    tokens_recur = sum(tokens_below[token] for token in tokens) >= 2 * len(tokens)
    if not ((longer_than_tokens or names_episode_places) and tokens_recur):
        raise InputError(
            f"Is {' '.join(title_words)[:60]!r} a title, or tokens that do not recur? If a title, "
            f"--set task.header={title_end}; if tokens, --set task.header=0. If each letter is "
            "a token, --set task.letters=true."
        )


def _refuse_table(number: int, line: str, next_line: str, options: Options) -> None:
    """Ask for a column, if a line of the title stands above as many cells as it has names."""
    names = WORD.findall(line)
    cells = WORD.findall(next_line)
    delimited_alike = any(
        mark in next_line and abs(line.count(mark) - next_line.count(mark)) <= 1 for mark in ",;\t"
    )
    several_columns = len(names) > 1 and len(cells) > 1 and len(names) != options.episode_length
    if several_columns and (delimited_alike or len(cells) - len(names) in (0, 1)):
        raise InputError(
            f"It is a table. Choose a --column from: {listed(names, 60)}. "
            f"If it is a list of tokens below a title, --set task.header={number}."
        )


def _letters_are_tokens(words: list[str], line_numbers: np.ndarray, options: Options) -> bool:
    """Tell whether each letter is a token. Only long runs are taken so without asking."""
    if options.letters != "auto" or not words:
        return options.letters is True
    counts = Counter(words)
    runs = runs_in(counts)
    if runs or len(words) == 1:
        alphabet = set("".join(runs or words))
        for word in counts:
            if not alphabet.issuperset(word):
                line = line_numbers[words.index(word)]
                raise InputError(
                    f"Line {line} has {word[:60]!r}, which is unlike the runs "
                    "of letters. Remove it, or if its letters are tokens, --set task.letters=true."
                )
        return True
    longest = max(counts, key=len)
    if len(longest) > 1 and np.diff(line_numbers).all():  # each word has a line, as a bout would
        like_episode = len(longest) == options.episode_length
        if _look_like_letter_strings(list(counts)) or options.block == "line" or like_episode:
            raise InputError(letters_or_words(longest))
    return False


def _look_like_letter_strings(words: list[str]) -> bool:
    """Tell whether these different words are made of so few letters that each may be a token."""
    alphabet = set("".join(words))
    lengths = [len(word) for word in words]
    few_letters = len(alphabet) <= np.median(lengths)
    many_words = len(words) > 2 * len(alphabet) and max(lengths) > 3
    return len(words) > 2 and "".join(alphabet).isalnum() and bool(few_letters or many_words)


def _check_lines(line_numbers: np.ndarray, options: Options) -> None:
    """Refuse lines that are not whole episodes, or that could be episodes or a table."""
    numbers, widths = np.unique(line_numbers, return_counts=True)
    length = options.episode_length
    widest = widths.max(initial=0)
    if widest <= 1:
        return
    uneven = np.flatnonzero(widths % options.items_a_trial)
    if len(uneven):
        first = uneven[0]
        raise InputError(
            f"Line {numbers[first]} has {widths[first]} tokens, which is not whole episodes of "
            f"task.episode_length = {length}."
        )
    equally_wide = widths.min() == widest
    narrow = len(widths) >= 10 and widest <= (EPISODE_WIDTH if equally_wide else 3)
    if length == "auto" and options.block != "line" and narrow:
        raise InputError(
            f"Its lines have up to {widest} tokens each, which is ambiguous. For episodes, --set "
            f"task.episode_length={widest}. For one stream, --set task.episode_length=stream. For "
            "separate bouts, give --block line. For a table, give --column and a number."
        )
