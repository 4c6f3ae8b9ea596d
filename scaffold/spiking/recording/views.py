"""Reading the spiking model's recorded weights, spikes and voltages out of a result."""

from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import xarray as xr

from scaffold.core.errors import InputError, unknown
from scaffold.core.schedule import Array
from scaffold.results.result import Result, Who
from scaffold.spiking.recording import grouping
from scaffold.spiking.recording.grouping import Grouping

type Level = Literal["assembly", "cell", "item", "lag"]
LEVELS = get_args(Level.__value__)


class Recordings:
    """The weights and spikes of one learner; by default the result's first that has any."""

    def __init__(self, result: Result, learner: str | None = None) -> None:
        # A node's path is /LEARNER/CONDITION/GROUP.
        paths = [node.path.split("/") for node in result.tree.subtree]
        spiking_learners = [path[1] for path in paths if path[3:] == ["assemblies"]]
        if not (learner or spiking_learners):
            raise InputError("This result has no weights or spikes: it has no spiking learner.")
        self.result = result
        self.learner = learner or spiking_learners[0]

    @staticmethod
    def of(source: Result | Recordings) -> Recordings:
        """Return a result's recordings, or the recordings that were given."""
        return source if isinstance(source, Recordings) else Recordings(source)

    def details(self, condition: str, group: str, subject: Who = "first") -> xr.Dataset:
        """Return one subject's part of a recorded group, such as `spikes` or `assemblies`."""
        return self.result.details(self.learner, condition, group, subject)

    def trials(self, condition: str, phase: str) -> xr.Dataset:
        """Return this learner's trials in one phase, for all subjects."""
        return self.result.trials(self.learner, condition, phase)

    def phases(self, condition: str) -> list[str]:
        """Return the names of this learner's phases in a condition."""
        return self.result.phases(self.learner, condition)

    def has_episodes(self, condition: str) -> bool:
        """Tell whether the task has episodes rather than a stream."""
        return "episode" in self.trials(condition, self.phases(condition)[0])

    def spikes(self, condition: str = "sleep", subject: Who = "first") -> pd.DataFrame:
        """Return a table of the recorded spikes and intrusions; see `Result.spikes`."""
        recorded = self.details(condition, "spikes", subject)
        spikes = recorded.drop_vars("recorded_subject").to_pandas().dropna()
        spikes = spikes.astype({"event": int, "cell": int, "intrusion": bool})
        return self._with_labels(spikes, condition, subject)

    def event_lengths(self, phase: str, condition: str = "sleep", subject: Who = "first") -> Array:
        """Return the length of each replay event of a phase, in ms."""
        stages = self.details(condition, "replay", subject).to_pandas().dropna()
        stage = stages.set_index("during").loc[phase]
        lengths = np.full(int(stage.events), stage.event_ms)
        try:
            uneven = self.details(condition, "uneven_events", subject).to_pandas().dropna()
        except InputError:  # only a replay source with onsets of its own leaves any
            return lengths
        uneven = uneven[uneven.during == phase]
        lengths[uneven.event.astype(int)] = uneven.event_ms
        return lengths

    def membrane(self, condition: str = "sleep", subject: Who = "first") -> pd.DataFrame:
        """Return the voltages of the cells in `record.voltages`. Rest is 0, and threshold is 1.

        There is a row for each cell and time step of the events whose spikes are all kept.
        `during`, `event`, `time_ms`, `cell`, `slot` and `item` are as in `spikes`.

        Args:
            condition: Such as `sleep`.
            subject: One of the first `record.subjects`.

        Example:
            >>> result.view().membrane().groupby(["during", "cell"]).voltage.max()
        """
        recorded = self.details(condition, "membrane", subject)
        events = recorded[["during", "event", "dt_ms", "samples"]].to_pandas().dropna()
        # A row for each time step, which keeps the index of its event.
        steps = events.loc[events.index.repeat(events.samples.astype(int))]
        time_ms = steps.groupby(level=0).cumcount() * steps.dt_ms
        times = pd.DataFrame({"during": steps.during, "event": steps.event.astype(int)})
        tables = [
            times.assign(time_ms=time_ms.to_numpy(), cell=cell, voltage=voltage[: len(steps)])
            for cell, voltage in zip(recorded.cell.values, recorded.voltage.values.T, strict=True)
        ]
        return self._with_labels(pd.concat(tables, ignore_index=True), condition, subject)

    def replay_counts(self, condition: str = "sleep", subject: Who = "first") -> pd.DataFrame:
        """Return how often each night drew each memory, before any shuffling or fragmenting.

        A memory is an episode, or the stretch of a stream that ends on a trial. Its row has the
        `night`, its `phase` and `trial` as in `Result.trial_table`, whether it was `cued`, and
        its `replays`. An episode has its tokens too, as `memory`.

        Args:
            condition: One with sleep.
            subject: Its number; by default the first.

        Example:
            >>> result.view().replay_counts().groupby("memory").replays.sum()
        """
        recorded = self.details(condition, "memories", subject)
        counts = recorded[["night", "trial", "cued", "replays"]].to_pandas().dropna()
        counts = counts.astype({"night": int, "trial": int, "cued": bool, "replays": int})
        # The recorded trial numbers run on through all the phases.
        origins = self._all_trials(condition, subject).iloc[counts.trial].set_index(counts.index)
        table = pd.concat([counts.night, origins, counts.cued, counts.replays], axis=1)
        return table.reset_index(drop=True)

    def weights(
        self,
        condition: str = "sleep",
        subject: Who | None = "first",
        by: Level | Grouping = "assembly",
        snapshot: int | slice = -1,
        at: Any = None,
    ) -> xr.DataArray:
        """Return the lateral weights as a labelled matrix; see `Result.weights`."""
        if not callable(by) and by not in LEVELS:
            raise unknown("level", str(by), LEVELS)
        is_first_subject = subject in ("first", self.result.subject_number("first"))
        if self.result.axes and (snapshot != -1 or by == "cell" or not is_first_subject):
            raise InputError(
                "A sweep keeps only the final weights of its first subject, by assembly. For "
                "others, run that one point."
            )
        if subject is None:
            subjects = self.result.dataset["subject"].values
            matrices = [self.weights(condition, number, by, snapshot, at) for number in subjects]
            return _mean_over_subjects(matrices)

        matrix = self._recorded_weights(condition, subject, snapshot, at, by_cell=by == "cell")
        if callable(by):
            return grouping.by_function(matrix, self.result.tokens, by)
        if by == "item":
            return grouping.by_item(matrix, self.result.tokens)
        if by == "lag":
            return grouping.by_lag(matrix, self.result.tokens)
        return matrix

    def swept_values(self, condition: str) -> list[Any]:
        """Return the values of a sweep's first axis at which there are weights."""
        if not self.result.axes:
            raise InputError("This is a run, and has no weights along a sweep: see plots.night.")
        recorded = self.result.group(self.learner, condition, "assemblies")
        axis_values = self.result.dataset[self.result.axes[0]].values
        return axis_values[recorded.grid_index.values].tolist()

    def _recorded_weights(
        self, condition: str, subject: Who, snapshot: int | slice, at: Any, by_cell: bool
    ) -> xr.DataArray:
        """Return one subject's weights as they were recorded: by assembly, or by cell."""
        assemblies = self._assemblies(condition, subject, at)
        recorded = self.details(condition, "cells", subject) if by_cell else assemblies
        coords = _snapshot_labels(assemblies) | _matrix_labels(assemblies, by_cell)

        # The arrays are padded to the size of the subject that has the most.
        snapshots = int(assemblies["night"].count())
        size = len(coords["pre"])
        matrices = recorded["weight"].variable[:snapshots, :size, :size]
        if isinstance(snapshot, int) and not -len(matrices) <= snapshot < len(matrices):
            raise InputError(f"There is no snapshot {snapshot}: {condition} has {len(matrices)}.")
        return xr.DataArray(matrices, coords, name="weight").isel(snapshot=snapshot)

    def _assemblies(self, condition: str, subject: Who, at: Any) -> xr.Dataset:
        """Return the labels and weights of the assemblies: a subject's, or those `at` a value."""
        if not self.result.axes and at is None:
            return self.details(condition, "assemblies", subject)
        values = self.swept_values(condition)
        if at not in values:
            raise InputError(f"This sweep has weights at {self.result.axes[0]} = {values}.")
        recorded = self.result.group(self.learner, condition, "assemblies")
        return recorded.isel(grid_index=values.index(at))

    def _all_trials(self, condition: str, subject: Who) -> pd.DataFrame:
        """List a subject's trials in order, with their `phase`, `trial` and any episode."""
        tokens = np.array(self.result.tokens)
        tables = []
        for phase in self.phases(condition):
            trials = self.trials(condition, phase).sel(subject=self.result.subject_number(subject))
            trials = trials.isel(trial=trials.target.notnull().values)  # without the padding
            table = pd.DataFrame({"phase": phase, "trial": range(trials.sizes["trial"])})
            if "episode" in trials:
                episodes = tokens[trials.episode.values.astype(int)]
                table["memory"] = [" ".join(episode) for episode in episodes]
            tables.append(table)
        return pd.concat(tables)

    def _with_labels(self, table: pd.DataFrame, condition: str, subject: Who) -> pd.DataFrame:
        """Add the slot and the item of each row's cell to a table."""
        labels = self.details(condition, "assemblies", subject)
        assembly = table.cell // int(labels["size"][0])
        return table.assign(
            slot=labels["slot"].values[assembly].astype(int), item=labels["item"].values[assembly]
        )


def _mean_over_subjects(matrices: list[xr.DataArray]) -> xr.DataArray:
    """Average the subjects' weights, unless their assemblies or snapshots differ."""
    first = matrices[0]
    if any(not np.array_equal(matrix.pre, first.pre) for matrix in matrices):
        raise InputError("These subjects have different assemblies: ask for one at a time.")
    if any(matrix.shape != first.shape for matrix in matrices):
        raise InputError("These subjects have different snapshots: ask for one at a time.")
    return xr.concat(matrices, "subject", coords="minimal", compat="override").mean("subject")


def _snapshot_labels(assemblies: xr.Dataset) -> dict[str, Any]:
    """Return the coordinates that say when each snapshot was taken."""
    taken = assemblies["night"].notnull().values
    coords = {
        "night": ("snapshot", assemblies["night"].values[taken].astype(int)),
        "replays": ("snapshot", assemblies["replays"].values[taken].astype(int)),
    }
    if "after" in assemblies:  # which release 0.1.0 did not save
        coords["after"] = ("snapshot", assemblies["after"].values[taken].astype(str))
    return coords


def _matrix_labels(assemblies: xr.Dataset, by_cell: bool) -> dict[str, Any]:
    """Return the coordinates of the rows and columns, named SLOT:ITEM or SLOT:ITEM#MEMBER."""
    rows_per_assembly = int(assemblies["size"][0]) if by_cell else 1
    exists = assemblies["slot"].notnull().values
    slots = assemblies["slot"].values[exists].astype(int).repeat(rows_per_assembly)
    items = assemblies["item"].values[exists].astype(str).repeat(rows_per_assembly)
    names = [f"{slot}:{item}" for slot, item in zip(slots, items, strict=True)]
    if by_cell:
        names = [f"{name}#{cell % rows_per_assembly}" for cell, name in enumerate(names)]
    return grouping.side_labels(slots, items, names)
