"""Whether each letter is a token, or each word."""

from collections import Counter

from scaffold.core.errors import InputError

RUN_LENGTH = 30  # a word this long is a run of one-letter tokens, unless it recurs


def runs_in(words: Counter[str]) -> list[str]:
    """The words too long to be tokens. The name of a stimulus may be as long, but recurs."""
    long = Counter({word: count for word, count in words.items() if len(word) >= RUN_LENGTH})
    return list(long) if 2 * len(long) > long.total() else []


def mostly_runs(words: Counter[str]) -> bool:
    runs, total = runs_in(words), sum(len(word) * count for word, count in words.items())
    in_runs = sum(len(run) * words[run] for run in runs)
    # A slash or a space suggests a file's name or a sentence.
    return 2 * in_runs > total and not any(mark in run for run in runs for mark in "/\\ ")


def are_letters(words: Counter[str], episode_length: int | str, *, bouts: bool) -> bool:
    """For words that each have a line or a cell. With `bouts`, they may be of any length."""
    if mostly_runs(words) or (words.total() == 1 and " " not in next(iter(words))):
        return True
    if not words:
        return False
    lengths, alphabet = set(map(len, words)), "".join(set("".join(words)))
    longest = max(lengths)
    # Strings of tokens outnumber their letters, or all share them. Names and syllables do not.
    many = longest > 3 and (len(words) > len(alphabet) or longest >= RUN_LENGTH)
    if len(lengths) == 1:
        if many and longest == episode_length and alphabet.isalnum():
            return True
        doubt = many or longest == episode_length
    else:
        shared = sum(len(set(word)) for word in words) / len(words) / len(alphabet)
        alike = longest > 2 and shared > (0.6 if len(words) > 2 else 0.8)
        doubt = bouts and (many or alike) and (alphabet.isalpha() or alphabet.isdecimal())
    if (doubt and alphabet.isalnum()) or runs_in(words):
        raise letters_or_words(max(words, key=len))
    return False


def letters_or_words(word: str) -> InputError:
    return InputError(
        f"Is {word[:40]!r} one token, or {len(word)}? If each letter is a token, --set "
        "task.letters=true; if each word is, --set task.letters=false."
    )
