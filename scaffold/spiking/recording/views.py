"""What a result holds of the spiking model's insides."""

from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import xarray as xr

from scaffold.core.errors import InputError, unknown
from scaffold.results.result import Result, Who
from scaffold.spiking.recording import grouping
from scaffold.spiking.recording.grouping import Grouping

type Level = Literal["assembly", "cell", "item", "lag"]
LEVELS = get_args(Level.__value__)


class Recordings:
    """The weights and spikes of one learner; by default the result's first that has any."""

    def __init__(self, result: Result, learner: str | None = None) -> None:
        paths = [node.path.split("/") for node in result.tree.subtree]
        found = [path[1] for path in paths if path[3:] == ["assemblies"]]
        if not (learner or found):
            raise InputError("This result has no weights or spikes: it has no spiking learner.")
        self.result, self.learner = result, learner or found[0]

    @staticmethod
    def of(source: Result | Recordings) -> Recordings:
        return source if isinstance(source, Recordings) else Recordings(source)

    def details(self, condition: str, group: str, subject: Who = "first") -> xr.Dataset:
        return self.result.details(self.learner, condition, group, subject)

    def trials(self, condition: str, phase: str) -> xr.Dataset:
        return self.result.trials(self.learner, condition, phase)

    def phases(self, condition: str) -> list[str]:
        return self.result.phases(self.learner, condition)

    def has_episodes(self, condition: str) -> bool:
        return "episode" in self.trials(condition, self.phases(condition)[0])

    def spikes(self, condition: str = "sleep", subject: Who = "first") -> pd.DataFrame:
        """See `Result.spikes`."""
        kept = self.details(condition, "spikes", subject)
        spikes = kept.drop_vars("recorded_subject").to_pandas().dropna()
        spikes = spikes.astype({"event": int, "cell": int, "intrusion": bool})
        return self._with_labels(spikes, condition, subject)

    def membrane(self, condition: str = "sleep", subject: Who = "first") -> pd.DataFrame:
        """The voltages of the cells in `record.voltages`, where 0 is rest and 1 is threshold.

        There is a row for each cell and time step of the events whose spikes are all kept.
        `during`, `event`, `time_ms`, `cell`, `slot` and `item` are as in `spikes`.

        Args:
            condition: Such as `sleep`.
            subject: One of the first `record.subjects`.

        Example:
            >>> result.view().membrane().groupby(["during", "cell"]).voltage.max()
        """
        kept = self.details(condition, "membrane", subject)
        events = kept[["during", "event", "dt_ms", "samples"]].to_pandas().dropna()
        rows = events.loc[events.index.repeat(events.samples.astype(int))]
        time_ms = rows.groupby(level=0).cumcount() * rows.dt_ms
        table = pd.DataFrame({"during": rows.during, "event": rows.event.astype(int)})
        each = [
            table.assign(time_ms=time_ms.to_numpy(), cell=cell, voltage=voltage[: len(rows)])
            for cell, voltage in zip(kept.cell.values, kept.voltage.values.T, strict=True)
        ]
        return self._with_labels(pd.concat(each, ignore_index=True), condition, subject)

    def replay_counts(self, condition: str = "sleep", subject: Who = "first") -> pd.DataFrame:
        """How often each night drew each memory, before any shuffling or cutting into fragments.

        A memory is an episode, or the stretch of a stream that ends on a trial. Its row has the
        `night`, its `phase` and `trial` as in `Result.trial_table`, whether it was `cued`, and
        its `replays`. An episode has its tokens too, as `memory`.

        Args:
            condition: One with sleep.
            subject: Its number; by default the first.

        Example:
            >>> result.view().replay_counts().groupby("memory").replays.sum()
        """
        kept = self.details(condition, "memories", subject)
        table = kept[["night", "trial", "cued", "replays"]].to_pandas().dropna()
        table = table.astype({"night": int, "trial": int, "cued": bool, "replays": int})
        wakes, tokens = [], np.array(self.result.tokens)
        for phase in self.phases(condition):
            trials = self.trials(condition, phase).sel(subject=self.result.subject_number(subject))
            trials = trials.isel(trial=trials.target.notnull().values)
            wakes.append(pd.DataFrame({"phase": phase, "trial": range(trials.sizes["trial"])}))
            if "episode" in trials:
                wakes[-1]["memory"] = list(map(" ".join, tokens[trials.episode.values.astype(int)]))
        own = pd.concat(wakes).iloc[table.trial].set_index(table.index)
        return pd.concat([table.night, own, table.cued, table.replays], axis=1).reset_index(
            drop=True
        )

    def weights(
        self,
        condition: str = "sleep",
        subject: Who | None = "first",
        by: Level | Grouping = "assembly",
        snapshot: int | slice = -1,
        at: Any = None,
    ) -> xr.DataArray:
        """See `Result.weights`."""
        if not callable(by) and by not in LEVELS:
            raise unknown("level", str(by), LEVELS)
        first = subject in ("first", self.result.subject_number("first"))
        if self.result.axes and (snapshot != -1 or by == "cell" or not first):
            raise InputError(
                "A sweep keeps only the final weights of its first subject, by assembly. For "
                "others, run that one point."
            )
        if subject is None:
            subjects = self.result.dataset["subject"].values
            each = [self.weights(condition, n, by, snapshot, at) for n in subjects]
            if any(not np.array_equal(one.pre, each[0].pre) for one in each):
                raise InputError("These subjects have different assemblies: ask for one at a time.")
            if any(one.shape != each[0].shape for one in each):
                raise InputError("These subjects have different snapshots: ask for one at a time.")
            return xr.concat(each, "subject", coords="minimal", compat="override").mean("subject")
        if callable(by) or by in ("item", "lag"):
            matrix = self.weights(condition, subject, "assembly", snapshot, at)
            if callable(by):
                return grouping.by_own(matrix, self.result.tokens, by)
            return (grouping.by_item if by == "item" else grouping.by_lag)(
                matrix, self.result.tokens
            )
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
        if "after" in labels:  # which release 0.1.0 did not save
            coords["after"] = "snapshot", labels["after"].values[taken].astype(str)
        coords |= grouping.side_labels(slot, item, names)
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

    def _with_labels(self, table: pd.DataFrame, condition: str, subject: Who) -> pd.DataFrame:
        """With the slot and the item of each row's cell."""
        labels = self.details(condition, "assemblies", subject)
        assembly = table.cell // int(labels["size"][0])
        return table.assign(
            slot=labels["slot"].values[assembly].astype(int), item=labels["item"].values[assembly]
        )

    def _assemblies(self, condition: str, subject: Who, at: Any) -> xr.Dataset:
        if not self.result.axes and at is None:
            return self.details(condition, "assemblies", subject)
        values = self.swept_values(condition)
        if at not in values:
            raise InputError(f"This sweep has weights at {self.result.axes[0]} = {values}.")
        kept = self.result.group(self.learner, condition, "assemblies")
        return kept.isel(grid_index=values.index(at))
