"""The result of a fit."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from scaffold.core.errors import InputError
from scaffold.results import storage
from scaffold.results.tables import csv_text

TABLES = ("points", "ranges", "scores")
FILES = ("best.toml", "report.txt", *(f"{name}.csv" for name in TABLES), storage.FIT)


@dataclass(repr=False)
class Fit:
    """The result of `scaffold.fit`. Printing it gives the report.

    Attributes:
        best: The fitted value for each range.
        settings: The best values with all the settings that were chosen, as `settings=` takes them.
        toml: The same as the text of `best.toml`.
        points: Every point that was tried, its `loss`, and whether it is `near_best`.
        ranges: For each setting, its values among the near-best points, and a `verdict`.
        scores: The best point on each target or participant, also beyond what the search saw.
        notes: How to interpret the fit, in words.
        about: The protocol, the learner, seeds, versions and the like.
        folder: Where it was saved, if it was.
    """

    best: dict[str, Any]
    settings: dict[str, Any]
    toml: str
    points: pd.DataFrame
    ranges: pd.DataFrame
    scores: pd.DataFrame
    notes: list[str]
    about: dict[str, Any]
    folder: Path | None = None

    def __repr__(self) -> str:
        heading = (
            f"Fit of {self.about['learner']} on {self.about['protocol']}: {len(self.points):,} "
            f"points tried, of which {self.points.near_best.sum():,} fit about as well as the best"
        )
        tables = (
            self.ranges.drop(columns="trades_off_with"),
            self.scores.dropna(axis=1, how="all"),
        )
        layout: dict[str, Any] = {"index": False, "na_rep": "", "float_format": "{:.4g}".format}
        shown = [table.to_string(max_rows=40, **layout) for table in tables]
        return "\n\n".join([heading, *shown, "\n".join(self.notes)])

    @property
    def engine(self) -> str:
        """What simulated the hippocampus: `brian2`, `fast` or `none`."""
        return self.about["engine"]

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write `fit.json`, which holds everything, and the files made from it.

        Args:
            folder: Where to. A file in it that you wrote or changed is never replaced.
            overwrite: Whether to discard another result in that folder.
        """
        tables = {name: getattr(self, name) for name in TABLES}
        fields = vars(self) | {name: table.to_dict("list") for name, table in tables.items()}
        del fields["folder"]

        texts = {"best.toml": self.toml, "report.txt": f"{self}\n"}
        texts |= {f"{name}.csv": csv_text(table) for name, table in tables.items()}
        texts[storage.FIT] = json.dumps({"format_version": storage.FORMAT_VERSION} | fields)
        contents = {name: text.encode() for name, text in texts.items()}

        folder = Path(folder).expanduser()
        path = folder / storage.FIT
        already_saved = path.is_file() and path.read_bytes() == contents[storage.FIT]
        storage.replace_result(folder, contents, overwrite, already_saved)
        self.folder = folder

    @classmethod
    def read(cls, folder: str | Path) -> Self:
        """Open a saved fit.

        Args:
            folder: The folder that has `fit.json`.

        Example:
            >>> scaffold.Fit.read("my-fit").ranges
        """
        path = Path(folder).expanduser() / storage.FIT
        try:
            fields = json.loads(path.read_bytes())
            if fields.pop("format_version") <= storage.FORMAT_VERSION:
                tables = {name: pd.DataFrame(fields[name]) for name in TABLES}
                return cls(**(fields | tables), folder=path.parent)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is missing or damaged ({error!r}).") from None
        raise InputError(f"{path} is from a later release. Upgrade temporal-scaffold to open it.")
