"""Reading the user's text files."""

from pathlib import Path

from scaffold.core.errors import InputError

MAX_BYTES = 200_000_000
WINDOWS = "windows-1252"


def read_bytes(path: Path) -> bytes:
    """Read a file, refusing one that is too large or cannot be opened."""
    try:
        size = path.stat().st_size
        if size > MAX_BYTES:
            raise InputError(f"{path} has {size:,} bytes; the limit is {MAX_BYTES:,}.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def decode(data: bytes, path: Path) -> tuple[str, str]:
    """Return the text, with Unix line ends, and the name of its encoding."""
    from bs4 import UnicodeDammit  # slow to import, and most commands read no file

    # A fixed order: what a byte-order mark says, UTF-8, Windows. Detectors that go by the
    # statistics of languages garble short lists of tokens, which are no language.
    decoded = UnicodeDammit(data or b"\n", user_encodings=["utf-8", WINDOWS])
    text = decoded.unicode_markup or ""
    encoding = decoded.original_encoding or ""
    is_supported = encoding.startswith(("utf", WINDOWS))
    if not is_supported or decoded.contains_replacement_characters or "\0" in text:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. "
            'Save it as UTF-8 ("CSV UTF-8" in Excel).'
        )
    return text.replace("\r\n", "\n").replace("\r", "\n"), encoding


def read_text(path: Path) -> str:
    """Read a text file in any supported encoding."""
    text, _ = decode(read_bytes(path), path)
    return text
