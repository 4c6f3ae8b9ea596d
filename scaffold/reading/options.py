"""What the user says about their data. These are settings of the `sequence` task."""

from typing import Annotated, Literal

from pydantic import Field

from scaffold.core.settings.section import Section, setting

NONE = "none"  # as in --participant none
USE_PYTHON = "read it into a pandas table, and give that to scaffold.run as data=."

type Check = Literal["participants", "tokens", "rows", "order", "copies", "correct", "times"]


class Options(Section):
    """Which columns and rows to use, and the answers to what a file leaves in doubt."""

    file: str | tuple[str, ...] = setting("", "Files, folders or patterns with the tokens")
    column: str = setting("", "The column that has the tokens, by name or number")
    participant: str = setting("", "The column that says whose trial it is")
    session: str = setting("", "The column that changes where a night falls")
    block: str = setting("", "The column that changes at a break; `line` for plain text")
    trial: str = setting("", "The column that numbers trials; only a trial's first row counts")
    where: tuple[str, ...] = setting((), "Rows to keep or drop: COL=VALUE or COL!=VALUE")
    rt: str = setting("", "The column with reaction times, in any unit")
    correct: str = setting("", "The column that says whether the response was correct")
    error: str = setting("", "The column that says whether the response was an error")
    episode_length: Annotated[int, Field(ge=2, le=60)] | Literal["auto", "stream"] = setting(
        "auto", "Tokens in an episode (2 to 60), or stream; auto is a stream unless in doubt"
    )
    letters: bool | Literal["auto"] = setting("auto", "Whether each letter is a token")
    header: Annotated[int, Field(ge=0)] | Literal["auto"] = setting(
        "auto", "The header's line; 0 is none"
    )
    row_names: bool | Literal["auto"] = setting("auto", "Whether rows begin with an unheaded name")
    missing: str = setting("auto", "What marks a missing token, as in NA,-; or `empty`")
    no_response: tuple[str, ...] = setting((), "Codes for no response, such as a time of 9999")
    gaps: Literal["auto", "items", "breaks"] = setting("auto", "What blank rows in episodes are")
    sheet: str = setting("", "The sheet of a workbook")
    skip_checks: tuple[Check, ...] = setting((), "Checks of the data to overrule")

    @property
    def episodic(self) -> bool:
        """Whether the tokens form episodes, and not one stream."""
        return isinstance(self.episode_length, int)

    @property
    def items_a_trial(self) -> int:
        """The length of an episode, or 1 for a stream."""
        return self.episode_length if isinstance(self.episode_length, int) else 1

    @property
    def files(self) -> tuple[str, ...]:
        """Each file, folder or pattern that was given."""
        given = (self.file,) if isinstance(self.file, str) else self.file
        return tuple(name for name in given if name)
