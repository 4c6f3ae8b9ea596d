"""The result of a run or a sweep."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import xarray as xr

from scaffold import statistics
from scaffold.core.errors import InputError, unknown
from scaffold.core.learner import VIEWS, Learner
from scaffold.results import predictions, storage, tables
from scaffold.statistics import sensitivity

LEVELS = ["learner", "condition", "phase"]

type Who = int | Literal["first"]  # a subject's number, or the first that was run


@dataclass(repr=False)
class Result:
    """The result of `run`, `sweep` or `load`. `tree` holds everything; the rest are views of it.

    Attributes:
        tree: The content of `run.nc`.
        folder: Where it was saved, if it was.
        learners: The classes of its learners by name, for their own views and figures.
    """

    tree: xr.DataTree
    folder: Path | None = None
    learners: Mapping[str, type[Learner]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Result of {self.protocol}\n{statistics.tables.as_text(self.summary, max_rows=40)}"

    @property
    def protocol(self) -> str:
        """The name of the task."""
        return self.tree.attrs["protocol"]

    @property
    def engine(self) -> str:
        """What simulated the hippocampus: `brian2`, `fast` or `none`."""
        return self.tree.attrs["engine"]

    @property
    def tokens(self) -> list[str]:
        """The names of the items that `target` and `predicted` number in `trials`."""
        return json.loads(self.tree.attrs["tokens"])

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The settings that hold for the whole run, by key, before a condition is applied."""
        return json.loads(self.tree.attrs["values"])

    @property
    def failures(self) -> pd.DataFrame:
        """The jobs of a sweep that failed, and why. They have no rows in the summary."""
        return pd.DataFrame(json.loads(self.tree.attrs["failures"]))

    @property
    def time_steps(self) -> pd.DataFrame:
        """The spiking model's steps in ms, as `sleep_dt_ms` and `wake_dt_ms`, for each group.

        It is empty for other learners, and for a result of release 0.2.0 or before.
        """
        return pd.DataFrame(json.loads(self.tree.attrs.get("dt_ms", "[]")))

    @property
    def dataset(self) -> xr.Dataset:
        """Each measure by grid axis, learner, condition, subject and wake phase."""
        return self.tree.to_dataset()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The measures, with a row for each grid point, learner, condition, subject and phase."""
        return tables.summary_of(self.tree)

    @property
    def axes(self) -> list[str]:
        """The settings that a grid varied. A sweep over ranges or a design has only `point`."""
        return tables.axes_of(self.tree)

    @property
    def design(self) -> pd.DataFrame:
        """The settings at each point of a sweep over ranges or a design. Otherwise empty."""
        names = tables.design_of(self.tree)["settings"]
        return pd.DataFrame({name: self.tree[name].values for name in names}).rename_axis("point")

    @property
    def has_indices(self) -> bool:
        """Whether its points are those that `sensitivity` needs."""
        return tables.design_of(self.tree)["indices"]

    @cached_property
    def point_means(self) -> pd.DataFrame:
        """For a design: each measure's mean by learner, condition, phase and point.

        `sleep-minus-wake` is among the conditions. A point at which a job failed has no mean.
        """
        if self.design.empty:
            raise InputError("Only a sweep over ranges or a design has points: see statistics.")
        numeric = self.summary.loc[:, "phase":].select_dtypes("number")
        drawn_settings = list(numeric.filter(like="."))  # only a setting has a dot in its name
        excluded = ("trials", "trials_to_criterion", "dt_ms", *drawn_settings)
        measures = [name for name in (*numeric, "reached") if name not in excluded]
        means = sensitivity.point_means(self.summary, measures)

        failures = self.failures
        if len(failures):
            keys = ["learner", "point"]
            points = pd.MultiIndex.from_frame(means.index.to_frame()[keys])
            failed_points = pd.MultiIndex.from_frame(failures[keys])
            means[points.isin(failed_points)] = np.nan
        return means

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """For a sweep over ranges: Sobol' indices with 95% intervals, as in `sensitivity.csv`."""
        if not self.has_indices:
            raise InputError("Sensitivity indices need a sweep over --range, without --no-indices.")
        return sensitivity.sobol(self.point_means, list(self.design), len(self.design))

    @cached_property
    def groups(self) -> list[tuple[str, str]]:
        """The (learner, condition) pairs that were run."""
        pairs = self.summary[["learner", "condition"]].drop_duplicates()
        return list(pairs.itertuples(index=False, name=None))

    def phases(self, learner: str | None = None, condition: str | None = None) -> list[str]:
        """List the names of the wake phases, in order. The arguments are as for `trials`."""
        learner = _choose("learner", learner, (name for name, _ in self.groups))
        conditions = [group[1] for group in self.groups if group[0] == learner]
        condition = _choose("condition", condition, conditions)
        in_group = (self.summary.learner == learner) & (self.summary.condition == condition)
        return list(self.summary.phase[in_group].unique())

    def trials(
        self, learner: str | None = None, condition: str | None = None, phase: str | None = None
    ) -> xr.Dataset:
        """Return every trial of one phase, as arrays by subject and trial.

        `target` and `predicted` are indices into `tokens`, from 0; `trial_table` has them as text.

        Args:
            learner: Its name. Like the others, it can be left out if there is only one.
            condition: Such as `sleep`.
            phase: A wake phase such as `retest`, or a probe such as `retest.held-out`.

        Example:
            >>> result.trials(condition="sleep", phase="retest").correct.mean("subject")
        """
        paths = self._trial_paths()
        for level, name in zip(LEVELS, (learner, condition, phase), strict=True):
            paths = _select_paths(paths, level, name)
        return self.group(*paths[0])

    def trial_table(
        self, learner: str | None = None, condition: str | None = None, phase: str | None = None
    ) -> pd.DataFrame:
        """Return a row for each trial, with tokens as text.

        The arguments are those of `trials`, and one that is left out means all.

        Example:
            >>> result.trial_table(phase="retest").groupby("condition").correct.mean()
        """
        paths = self._trial_paths()
        for level, name in zip(LEVELS, (learner, condition, phase), strict=True):
            if name is not None:
                paths = _select_paths(paths, level, name)
        parts = {path: tables.trial_rows(self.group(*path), self.tokens) for path in paths}
        return pd.concat(parts, names=LEVELS).reset_index(LEVELS).reset_index(drop=True)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """For `sequence`: your own rows with predictions, once for each learner and condition."""
        rows_by_condition = predictions.unpack(self.tree)
        parts = []
        for learner, condition in self.groups:
            phase_names = self.phases(learner, condition)
            phases = [self.trials(learner, condition, name) for name in phase_names]
            rows = rows_by_condition[condition]
            parts.append(predictions.add_to_rows(rows, phases, self.tokens, learner, condition))
        return pd.concat(parts, ignore_index=True)

    @property
    def comparison(self) -> pd.DataFrame:
        """With reaction times: how much of each participant's variance each learner explains."""
        return predictions.comparison(self.summary)

    def subject_number(self, subject: Who) -> int:
        """Return a subject's number. The `first` is 0, unless `run.first_subject` was set."""
        return int(self.dataset["subject"][0]) if subject == "first" else subject

    def details(
        self, learner: str, condition: str, group: str, subject: Who = "first"
    ) -> xr.Dataset:
        """Return what a learner recorded of its internal state in one subject.

        Args:
            learner: Its name.
            condition: Such as `sleep`.
            group: One that the manual lists under `run.nc`, such as `voltages` or `hidden`.
            subject: Its number; by default the first.
        """
        subject = self.subject_number(subject)
        recorded = self.group(learner, condition, group)
        if "recorded_subject" not in recorded.dims:
            raise InputError(f"{group} is not kept by subject: see trials, or weights(at=...).")
        if subject not in recorded.recorded_subject:
            raise InputError(
                f"The {group} of subject {subject} were not kept: see record.subjects."
            )
        return recorded.sel(recorded_subject=subject)

    def group(self, learner: str, condition: str, name: str) -> xr.Dataset:
        """Return a group of `run.nc` as it is stored, for all subjects."""
        node = self.tree
        for kind, child in (("learner", learner), ("condition", condition), ("group", name)):
            if child not in node.children:
                hint = "A sweep keeps no trials" if self.axes else "record.* says what a run keeps"
                raise InputError(f"{unknown(kind, child, node.children)} ({hint}.)")
            node = node.children[child]
        dataset = node.to_dataset(inherit=False)
        if "subject" in dataset.dims:
            return dataset.assign_coords(subject=self.tree["subject"])
        return dataset

    def view(self, learner: str | None = None) -> Any:
        """Return a learner's own view of what it recorded; see `Learner.view`."""
        name = _choose("learner", learner, self.summary["learner"])
        if name not in self.learners:
            raise InputError(
                f"The view of {name} needs its class, as in scaffold.load(folder, learners=[...])."
            )
        return self.learners[name].view(self)

    def spikes(self, condition: str = "sleep", subject: Who = "first") -> pd.DataFrame:
        """Return the spiking model's recorded spikes and intrusions, with their slots and items.

        Args:
            condition: Such as `sleep`.
            subject: One of the first `record.subjects`.
        """
        return self._recordings().spikes(condition, subject)

    def weights(
        self,
        condition: str = "sleep",
        subject: Who | None = "first",
        by: Literal["assembly", "cell", "item", "lag"] | Callable[..., Any] = "assembly",
        snapshot: int | slice = -1,
        at: Any = None,
    ) -> xr.DataArray:
        """Return the spiking model's lateral weights as (pre, post), by slot and item.

        Args:
            condition: Such as `sleep`.
            subject: Its number, or None for the mean over subjects.
            by: `cell` for every weight. For means: `assembly`, `item` (which pools contexts), `lag`
                (which gives lag, pre and post by item), or a function from an assembly's slot and
                tokens to its group, or to None.
            snapshot: 0 is before any sleep and -1 the last. A slice gives several.
            at: For a sweep, which keeps subject 0's last weights: a value of its first axis.

        Example:
            >>> change = result.weights("sleep") - result.weights("sleep", snapshot=0)
        """
        return self._recordings().weights(condition, subject, by, snapshot, at)

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write `run.nc` and the files made from it into `folder`.

        Args:
            folder: Where to. A file in it that you wrote or changed is never replaced.
            overwrite: Whether to discard another result in that folder.
        """
        texts = {name: tables.csv_text(table) for name, table in self._tables_to_save().items()}
        texts["settings.toml"] = self.tree.attrs["settings"]
        folder = Path(folder).expanduser()
        storage.write(folder, self.tree, texts, overwrite)
        self.folder = folder

    @classmethod
    def read(cls, folder: str | Path, known: Iterable[type[Learner]] = ()) -> Self:
        """Open a saved result as `scaffold.load` does, but with only the `known` learners."""
        tree, path = storage.read(folder)
        learners = {learner.name: learner for learner in known if learner.name in tree["learner"]}
        return cls(tree, path, learners)

    def _tables_to_save(self) -> dict[str, pd.DataFrame]:
        """Return the tables that this result has the data for, by file name."""
        by_name = {"summary.csv": self.summary}
        if self.axes:
            by_name["statistics.csv"] = statistics.describe(self.summary)
        if self.has_indices:
            by_name["sensitivity.csv"] = self.sensitivity
        if predictions.GROUP in self.tree.children:
            by_name["predictions.csv"] = self.predictions
        if "added_r2" in self.summary:
            by_name["comparison.csv"] = self.comparison
        return by_name

    def _trial_paths(self) -> list[tuple[str, ...]]:
        """List the (learner, condition, phase) of each group of `run.nc` that holds trials."""
        if self.axes:
            raise InputError("A sweep keeps no trials: run the point that you want to look into.")
        nodes = [
            node for node in self.tree.subtree if "correct" in node.data_vars and node.depth == 3
        ]
        return [tuple(node.path.split("/")[1:]) for node in nodes]

    def _recordings(self) -> Any:
        """Return the spiking model's view of this result."""
        return VIEWS["assemblies"](self)


def _select_paths(
    paths: list[tuple[str, ...]], level: str, name: str | None
) -> list[tuple[str, ...]]:
    """Keep the paths that have this name, or the only name there is, at one of the `LEVELS`."""
    position = LEVELS.index(level)
    name = _choose(level, name, (path[position] for path in paths))
    return [path for path in paths if path[position] == name]


def _choose(kind: str, name: str | None, present: Iterable[str]) -> str:
    """Check a name against those present, and return it. None stands for the only one."""
    names = list(dict.fromkeys(present))
    if name is None:
        if len(names) != 1:
            raise InputError(f"Say which {kind}: {', '.join(names)}.")
        return names[0]
    if name not in names:
        raise unknown(kind, name, names)
    return name
