"""What the user says about their files, and the limits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from scaffold.core.errors import InputError
from scaffold.core.task import MAX_TRIALS

TITLE_LINES = 30  # a header or title is looked for this far down
NONE = "none"  # as in --participant none

type Letters = bool | Literal["auto"]


@dataclass(frozen=True)
class Options:
    """The arguments of `read`, which describes them."""

    column: str
    participant: str
    session: str
    block: str
    trial: str
    where: Sequence[str]
    rt: str
    correct: str
    episode_length: int | Literal["auto", "stream"]
    letters: Letters
    header: int | Literal["auto"]
    row_names: bool | Literal["auto"]
    missing: str
    gaps: Literal["auto", "items", "breaks"]
    sheet: str


def check_size(tokens: int) -> None:
    if tokens > MAX_TRIALS:
        raise InputError(f"There are more than {MAX_TRIALS:,} tokens for one participant.")


def listed(words: Iterable[object], most: int = 30) -> str:
    """For a message. Quotation marks show where a word such as `;` or a space begins and ends."""
    texts = [str(word)[:60] for word in words]
    shown = [text if text.replace("_", "").isalnum() else repr(text) for text in texts[:most]]
    return ", ".join(shown) + (", ..." if len(texts) > most else "")
