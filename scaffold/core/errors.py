"""The error for anything that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and what is allowed."""


def unknown(kind: str, name: str, allowed: Iterable[str]) -> InputError:
    """Return the error for a misspelt name, suggesting the nearest valid one."""
    names = list(allowed)
    nearest = get_close_matches(name, names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 20 else ""
    return InputError(f"Unknown {kind} {name!r}.{hint}{listing}")
