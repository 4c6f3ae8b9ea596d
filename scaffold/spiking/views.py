"""What a result holds of the spiking model's insides."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from scaffold.core.errors import InputError, unknown
from scaffold.results.result import Result

Level = Literal["assembly", "cell"]


class Recordings:
    """The weights and spikes of one learner; by default the result's first that has any."""

    def __init__(self, result: Result, learner: str | None = None) -> None:
        paths = [node.path.split("/") for node in result.tree.subtree]
        found = [path[1] for path in paths if path[3:] == ["assemblies"]]
        if not (learner or found):
            raise InputError("This result has no weights or spikes: it has no spiking learner.")
        self.result, self.learner = result, learner or found[0]

    @staticmethod
    def of(source: "Result | Recordings") -> "Recordings":
        return source if isinstance(source, Recordings) else Recordings(source)

    def details(self, condition: str, group: str, subject: int = 0) -> xr.Dataset:
        return self.result.details(self.learner, condition, group, subject)

    def trials(self, condition: str, phase: str) -> xr.Dataset:
        return self.result.trials(self.learner, condition, phase)

    def phases(self, condition: str) -> list[str]:
        return self.result.phases(self.learner, condition)

    def spikes(self, condition: str = "sleep", subject: int = 0) -> pd.DataFrame:
        """See `Result.spikes`."""
        kept = self.details(condition, "spikes", subject)
        spikes = kept.drop_vars("recorded_subject").to_pandas().dropna()
        spikes = spikes.astype({"event": int, "cell": int, "intrusion": bool})
        labels = self.details(condition, "assemblies", subject)
        assembly = spikes.cell // int(labels["size"][0])
        return spikes.assign(
            slot=labels["slot"].values[assembly].astype(int), item=labels["item"].values[assembly]
        )

    def weights(
        self,
        condition: str = "sleep",
        subject: int | None = 0,
        by: Level = "assembly",
        snapshot: int | slice = -1,
        at: Any = None,
    ) -> xr.DataArray:
        """See `Result.weights`."""
        if by not in ("assembly", "cell"):
            raise unknown("level", by, ("assembly", "cell"))
        if self.result.axes and (snapshot != -1 or by == "cell" or subject != 0):
            raise InputError(
                "A sweep keeps only the final weights of subject 0, by assembly. For others, run "
                "that one point."
            )
        if subject is None:
            subjects = self.result.dataset["subject"].values
            each = [self.weights(condition, n, by, snapshot, at) for n in subjects]
            if any(not np.array_equal(one.pre, each[0].pre) for one in each):
                raise InputError("These subjects have different assemblies: ask for one at a time.")
            if any(one.shape != each[0].shape for one in each):
                raise InputError("These subjects have different snapshots: ask for one at a time.")
            return xr.concat(each, "subject", coords="minimal", compat="override").mean("subject")
        labels = self._assemblies(condition, subject, at)
        size = int(labels["size"][0]) if by == "cell" else 1
        kept = self.details(condition, "cells", subject) if by == "cell" else labels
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

    def swept_values(self, condition: str) -> list[Any]:
        """The values of a sweep's first axis at which there are weights."""
        if not self.result.axes:
            raise InputError("This is a run, and has no weights along a sweep: see plots.night.")
        kept = self.result.group(self.learner, condition, "assemblies")
        return self.result.dataset[self.result.axes[0]].values[kept.grid_index.values].tolist()

    def _assemblies(self, condition: str, subject: int, at: Any) -> xr.Dataset:
        if not self.result.axes and at is None:
            return self.details(condition, "assemblies", subject)
        values = self.swept_values(condition)
        if at not in values:
            raise InputError(f"This sweep has weights at {self.result.axes[0]} = {values}.")
        kept = self.result.group(self.learner, condition, "assemblies")
        return kept.isel(grid_index=values.index(at))
