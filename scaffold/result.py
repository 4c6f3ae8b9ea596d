"""The result of a run or a sweep, in memory and on disk."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from scaffold import statistics
from scaffold.errors import InputError, unknown

FORMAT_VERSION = 1
INDEX = ["learner", "condition", "subject", "phase"]
DRAWN = ".drawn"  # lists the figures in a folder that we made; any others are the user's
JOBS = "scaffold-jobs"  # the folder of finished jobs
COUNTS = ("trials_to_criterion", "trials")


@dataclass(repr=False)
class Result:
    """`tree` holds everything; the rest are views of it."""

    tree: xr.DataTree
    folder: Path | None = None

    def __repr__(self) -> str:
        return (
            f"Result of {self.protocol}\n{statistics.overview(self.summary).to_string(index=False)}"
        )

    @property
    def protocol(self) -> str:
        return self.tree.attrs["protocol"]

    @property
    def engine(self) -> str:
        return self.tree.attrs["engine"]

    @property
    def tokens(self) -> list[str]:
        """The names of the items that `target` and `predicted` number."""
        return json.loads(self.tree.attrs["tokens"])

    @cached_property
    def settings(self) -> dict[str, Any]:
        """By `section.key`: those that hold for the whole run, before a condition is applied."""
        return json.loads(self.tree.attrs["values"])

    @property
    def failures(self) -> pd.DataFrame:
        """The jobs of a sweep that failed, and why. They have no rows in the summary."""
        return pd.DataFrame(json.loads(self.tree.attrs["failures"]))

    @property
    def dataset(self) -> xr.Dataset:
        """Each measure by grid axis, learner, condition, subject and wake phase."""
        return self.tree.to_dataset()

    @property
    def axes(self) -> list[str]:
        """What a sweep varied."""
        return [str(dim) for dim in self.tree["trials"].dims if dim not in INDEX]

    @property
    def groups(self) -> list[tuple[str, str]]:
        """The (learner, condition) pairs that were run."""
        return list(dict.fromkeys(zip(self.summary.learner, self.summary.condition, strict=True)))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each grid point, learner, condition, subject and wake phase."""
        rows = self.dataset.to_dataframe([*self.axes, *INDEX]).reset_index().dropna(subset="trials")
        grid = pd.DataFrame({key: rows[axis] for axis in self.axes for key in axis.split("+")})
        rows = pd.concat([grid, rows.drop(columns=self.axes)], axis=1).reset_index(drop=True)
        return rows.astype({name: "Int64" for name in COUNTS if name in rows})

    def phases(self, learner: str, condition: str) -> list[str]:
        """The names of the wake phases, in order."""
        own = (self.summary.learner == learner) & (self.summary.condition == condition)
        if not own.any():
            raise InputError(f"There is no {learner!r} in {condition!r}; there are {self.groups}.")
        return list(self.summary.phase[own].unique())

    def trials(self, learner: str, condition: str, phase: str) -> xr.Dataset:
        """Every trial of a wake phase or a probe, by subject."""
        return self._group(learner, condition, phase)

    def details(self, learner: str, condition: str, group: str, subject: int = 0) -> xr.Dataset:
        """One subject's `assemblies`, `cells`, `spikes` or `voltages`, or a baseline's insides."""
        found = self._group(learner, condition, group)
        if subject not in found.recorded_subject:
            raise InputError(
                f"The {group} of subject {subject} were not kept: see record.subjects."
            )
        return found.sel(recorded_subject=subject)

    def spikes(self, condition: str = "sleep", subject: int = 0) -> pd.DataFrame:
        """The recorded spikes and intrusions, with the slot and item that each cell stands for."""
        kept = self.details("spiking", condition, "spikes", subject)
        spikes = kept.drop_vars("recorded_subject").to_pandas().dropna()
        spikes = spikes.astype({"event": int, "cell": int, "intrusion": bool})
        labels = self.weights(condition, subject, by="assembly")
        assembly = spikes.cell // self._assembly_size(condition, subject)
        return spikes.assign(
            slot=labels.pre_slot.values[assembly], item=labels.pre_item.values[assembly]
        )

    def weights(
        self,
        condition: str = "sleep",
        subject: int | None = 0,
        by: Literal["assembly", "cell"] = "assembly",
        snapshot: int | slice = -1,
        at: Any = None,
    ) -> xr.DataArray:
        """Lateral weights as (pre, post), labelled by slot and item.

        Snapshot 0 is before any sleep and -1 after the last; a slice gives several. With
        `subject=None` they are averaged over subjects. A sweep keeps subject 0's last weights along
        its first axis: pick one with `at`.
        """
        if by not in ("assembly", "cell"):
            raise unknown("level", by, ("assembly", "cell"))
        if subject is None:
            each = [
                self.weights(condition, n, by, snapshot, at) for n in self.dataset["subject"].values
            ]
            if any(not np.array_equal(one.pre, each[0].pre) for one in each):
                raise InputError("These subjects have different assemblies: ask for one at a time.")
            return xr.concat(each, "subject", coords="minimal", compat="override").mean("subject")
        labels = self._assemblies(condition, subject, at)
        size = self._assembly_size(condition, subject) if by == "cell" else 1
        kept = self.details("spiking", condition, "cells", subject) if by == "cell" else labels
        known, taken = labels["slot"].notnull().values, labels["night"].notnull().values
        slot = labels["slot"].values[known].astype(int).repeat(size)
        item = labels["item"].values[known].astype(str).repeat(size)
        names = [f"{s}:{i}" for s, i in zip(slot, item, strict=True)]
        names = [f"{name}#{n % size}" for n, name in enumerate(names)] if by == "cell" else names
        coords: dict[str, Any] = {
            name: ("snapshot", labels[name].values[taken].astype(int))
            for name in ("night", "replays")
        }
        for side in ("pre", "post"):
            coords |= {side: names, f"{side}_slot": (side, slot), f"{side}_item": (side, item)}
        matrices = kept["weight"].variable[: taken.sum(), : len(slot), : len(slot)]
        if isinstance(snapshot, int) and not -len(matrices) <= snapshot < len(matrices):
            raise InputError(f"There is no snapshot {snapshot}: {condition} has {len(matrices)}.")
        return xr.DataArray(matrices, coords, name="weight").isel(snapshot=snapshot)

    def save(self, folder: str | Path) -> None:
        """Write `run.nc` and the files made from it, replacing any that are there."""
        self.folder = folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        texts = {"settings.toml": self.tree.attrs["settings"], "summary.csv": _csv(self.summary)}
        if self.axes:
            texts["statistics.csv"] = _csv(statistics.describe(self.summary))
        # Nothing has its real name until all is written, and run.nc gets its name last.
        parts = {name: folder / f".{name}.part" for name in (*texts, "run.nc")}
        try:
            for name, text in texts.items():
                parts[name].write_text(text, encoding="utf-8")
            parts["run.nc"].write_bytes(_netcdf(self.tree))
            # What was made from an earlier result here must not pass for this one's.
            drawn = [
                name
                for path in folder.glob(f"figures/{DRAWN}")
                for name in path.read_text().split()
            ]
            for stale in ["run.nc", "statistics.csv", *(f"figures/{Path(n).name}" for n in drawn)]:
                (folder / stale).unlink(missing_ok=True)
            for name, part in parts.items():
                part.replace(folder / name)
        finally:
            for part in parts.values():
                part.unlink(missing_ok=True)

    def _group(self, learner: str, condition: str, name: str) -> xr.Dataset:
        node = self.tree
        for kind, child in (
            ("learner", learner),
            ("condition", condition),
            ("phase or group", name),
        ):
            if child not in node.children:
                error = unknown(kind, child, node.children)
                hint = "A sweep keeps no trials" if self.axes else "record.* says what a run keeps"
                raise InputError(f"{error} ({hint}.)")
            node = node.children[child]
        dataset = node.to_dataset(inherit=False)
        return (
            dataset.assign_coords(subject=self.tree["subject"])
            if "subject" in dataset.dims
            else dataset
        )

    def _assemblies(self, condition: str, subject: int, at: Any) -> xr.Dataset:
        if not self.axes:
            return self.details("spiking", condition, "assemblies", subject)
        kept = self._group("spiking", condition, "assemblies")
        values = self.dataset[self.axes[0]].values[kept.grid_index.values].tolist()
        if at not in values or subject != 0:
            raise InputError(f"This sweep has subject 0's weights at {self.axes[0]} = {values}.")
        return kept.isel(grid_index=values.index(at))

    def _assembly_size(self, condition: str, subject: int) -> int:
        return int(self.details("spiking", condition, "assemblies", subject)["size"][0])


def load(folder: str | Path) -> Result:
    """Open a saved run or sweep."""
    path = Path(folder) if Path(folder).is_file() else Path(folder) / "run.nc"
    if not path.is_file():
        unfinished = (path.parent / JOBS).is_dir()
        advice = " Its run is unfinished: repeat the command to resume it." if unfinished else ""
        raise InputError(f"There is no run.nc in {folder}.{advice}")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            found = int(tree.attrs["format_version"])
            tree.load()
    except Exception as error:  # HDF5 reports damage in many ways
        raise InputError(f"{path} is damaged, or is not a scaffold result ({error!r}).") from None
    if found > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {found}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade temporal-scaffold to open it."
        )
    return Result(tree, path.parent)


def _netcdf(tree: xr.DataTree) -> memoryview:
    """With checksums on the numbers, so that damage cannot pass for a result."""
    encoding = {
        node.path: {
            name: {"fletcher32": True}
            for name, variable in node.data_vars.items()
            if variable.dtype.kind in "biuf" and variable.size
        }
        for node in tree.subtree
    }
    return tree.to_netcdf(engine="h5netcdf", encoding=encoding)


def _csv(table: pd.DataFrame) -> str:
    """With an apostrophe before text that a spreadsheet would take for a formula."""
    safe = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return safe.to_csv(index=False, lineterminator="\n")
