"""Text that has to fit a figure, whatever the tokens are called."""

from collections.abc import Iterable

LONGEST = 14  # characters


def short(text: str, longest: int = LONGEST) -> str:
    """Names often differ only at one end, so the middle goes."""
    if len(text) <= longest:
        return text
    return f"{text[: (longest - 1) // 2]}…{text[-(longest // 2) :]}"


def all_short(texts: Iterable[object]) -> list[str]:
    return [short(str(text)) for text in texts]
