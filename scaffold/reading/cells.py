"""What the text in a cell means, and what the name of a column suggests."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from scaffold.core.errors import InputError, unknown
from scaffold.core.task import MAX_TRIALS

WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+(e\+00)?")
MISSING = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "NULL", "null"}

# A usual name never makes a column count. It only prompts a question or a check.
NUMBERED = r"[ _.-]?(id|n|nr|no|num|number|index|code|name|#)?(_in_name)?"
TRIAL = (
    r"((block|run|session|global|total|overall|i|n|num|sub)[ _.]?)?trials?"
    r"[ _.-]?(id|i|n|nr|no|num|number|index|idx|count|counter|order|seq|(with)?in_\w+|#)?"
)
USUAL_NAMES = {
    "participant": f"(participant|subject|subj|sub|ppt|pp|vp|pid|id|person|animal){NUMBERED}",
    "session": f"(session|ses|day){NUMBERED}",
    "block": f"(block|run){NUMBERED}",
    "trial": rf"{TRIAL}|trial[ _.-]?(code|name)|trials\.thisN",
    "counter": rf"{TRIAL}|(.*\.)?this(Trial)?N|.*\.Sample|count_\w*sequence",
    "clock": r"(?!.*(resp|key|speech|voice|move))(time|time_elapsed|start_?time|clock"
    r"|.*onset[ _.]?(time|ms|s|sec)?|.*time_?stamp|.*\.started)",
    "rt": r"(.*[ _.])?(rt|latency|(reaction|response)[ _.]?time)([ _.]m?s)?",
    "correct": r"(?!no[t_])(.*[ _.]|is)?(correct|corr|acc|accuracy|hit)",
    "error": r"(?!no[t_])(.*[ _.]|is|has)?(errors?|err|incorrect|wrong|miss)([ _.](trial|flag))?",
}


def usual(role: str, names: Iterable[str]) -> list[str]:
    """List the names that labs give to a column with this role."""
    return [name for name in names if re.fullmatch(USUAL_NAMES[role], name, re.IGNORECASE)]


def plain(cell: str) -> str:
    """Return the one spelling of a value. A cell of nothing but a quoted space is the space bar."""
    cell = unicodedata.normalize("NFC", cell.strip() or cell)
    if cell.isdecimal():  # East Asian keyboards have digits of their own
        cell = unicodedata.normalize("NFKC", cell)
    # Spreadsheets and pandas save 1 as 1.0 when its column has an empty cell.
    whole = WHOLE_NUMBER.fullmatch(cell)
    return whole[1] if whole else cell


def number(cell: str) -> float:
    """Read a number with a decimal point or comma, or in PsychoPy's brackets. Else return NaN."""
    try:
        # Python would read 1_000 as a number, so underscores are made unreadable.
        return float(cell.strip("[] ").replace(",", ".").replace("_", "?"))
    except ValueError:
        return np.nan


def missing_marks(setting: str) -> set[str]:
    """Return the marks of a missing value, given `task.missing`."""
    if setting == "auto":
        return MISSING
    if setting == "empty":
        return {""}
    return {"", *map(plain, setting.split(","))}


def find_column(names: Iterable[str], wanted: str) -> str:
    """Find a column by its name, then by its name in any case, then by its number from 1."""
    names = list(names)
    wanted = plain(wanted)
    found = [name for name in names if name == wanted]
    if not found:
        found = [name for name in names if name.casefold() == wanted.casefold()]
    if len(found) > 1 or any(name.startswith(f"{wanted} (column ") for name in names):
        raise InputError(f"There are several columns called {wanted!r}. Give its number.")
    if found:
        return found[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise unknown("column", wanted, names)


def check_size(tokens: int) -> None:
    """Refuse more tokens than one participant may have."""
    if tokens > MAX_TRIALS:
        raise InputError(f"There are more than {MAX_TRIALS:,} tokens for one participant.")


def listed(words: Iterable[object], most: int = 30) -> str:
    """Join words for a message, with quotation marks around any such as `;` or a space."""
    texts = [str(word) for word in words]
    shown = ", ".join(_for_message(text) for text in texts[:most])
    return f"{shown}, ..." if len(texts) > most else shown


def _for_message(text: str) -> str:
    """Shorten a long text, and quote one that is not a plain word."""
    if len(text) >= 200:
        text = f"{text[:99]}…{text[-99:]}"
    return text if text.replace("_", "").isalnum() else repr(text)
