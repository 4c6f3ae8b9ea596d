"""The user's own stream, episodes or trial logs, from files or a table."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import PrivateAttr, ValidationInfo, field_validator, model_validator

from scaffold.core.errors import InputError
from scaffold.core.schedule import Phase, Schedule, Sleep, Trials, Wake, since_break
from scaffold.core.settings.section import setting
from scaffold.core.task import StreamTask, Task
from scaffold.reading.cells import listed
from scaffold.reading.options import NONE, Options
from scaffold.reading.paths import find

if TYPE_CHECKING:  # pandas is slow to import, and workers seldom need it
    import pandas as pd

    from scaffold.reading.log import Log


class SequenceFile(Options, StreamTask):
    """Each participant sees their own trials, and sleeps between sessions.

    A file with no participants, sessions or reaction times has its night near its end.
    """

    name: ClassVar[str] = "sequence"
    takes_data: ClassVar[bool] = True

    retest: int = setting(
        0,
        "Trials after sleep if there are no sessions; 0 is 4,000 tokens, 300 episodes or a third",
        ge=0,
    )

    _dataset: Dataset | None = PrivateAttr(None)
    _person: Person | None = PrivateAttr(None)  # all that travels to a worker

    @field_validator("file")
    @classmethod
    def _make_absolute(cls, file: str | tuple[str, ...]) -> str | tuple[str, ...]:
        """Make the paths absolute. Only several of them are kept as a tuple."""
        given = [file] if isinstance(file, str) else file
        paths = tuple(str(Path(name).expanduser().absolute()) for name in given if name)
        if not paths:
            return ""
        return paths[0] if len(paths) == 1 else paths

    @model_validator(mode="after")
    def _read(self, info: ValidationInfo) -> Self:
        """Refuse settings that contradict one another, and then read the data."""
        table = (info.context or {}).get("data", "")
        if self.correct and self.error:
            raise ValueError("Give either --correct or --error, and not both")
        if (self.correct or self.error) and not self.rt:
            raise ValueError("--correct and --error pick the reaction times, so they need --rt")
        if self.session and self.retest:
            raise ValueError("task.retest cannot place the night, since --session does")
        if table and self.files:
            raise ValueError('Give either data= or task.file. To drop a file, set task.file to ""')
        if table and not self.column:
            raise ValueError("With data=, task.column must name the column that has the tokens")
        if table or self.files:
            options = Options(**self.model_dump(include=set(Options.model_fields)))
            self._dataset = _read_dataset(options, table, _file_states(self.files))
        return self

    def unused(self) -> set[str]:
        """Name the settings that answer a question which these data do not raise."""
        names = set()
        if not self.files:
            names |= {"header", "row_names", "sheet"}
        if not self.episodic:
            names.add("gaps")
        return names

    @property
    def scored_trials(self) -> int:
        return 50 if self.episodic else 2000

    @property
    def has_participants(self) -> bool:
        return self.participant not in ("", NONE)

    @property
    def is_experiment(self) -> bool:
        """Whether the file says what people did, so that no night may be made up."""
        return bool(self.has_participants or self.session or self.rt)

    def inputs(self) -> dict[str, str]:
        return self._dataset.log.inputs if self._dataset else {}

    def different_runs(self, length: int) -> int:
        """Count the different runs of 2 or 3 items, for the participant who sees the most."""
        return self._dataset.different_runs[length] if self._dataset else 0

    def defaults(self, learner: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        defaults = {} if self.episodic else super().defaults(learner, chosen) | {"run.subjects": 4}
        if self._dataset is None:
            if self.episodic:
                defaults["task.criterion_trials"] = Task().criterion_trials
            return defaults
        people = self._dataset.people
        nights = [self._nights(person) for person in people]
        if self.is_experiment:
            first_subject = str(chosen.get("run.first_subject", 0))  # which is checked later
            skipped = int(first_subject) if first_subject.isdecimal() else 0
            defaults["run.subjects"] = max(len(people) - skipped, 1)
        if not any(nights):
            defaults["run.conditions"] = ("wake",)
        defaults["task.criterion_trials"] = self._default_criterion_trials(people[0])
        return defaults

    def _default_criterion_trials(self, person: Person) -> int:
        """Choose the window of the criterion: for a stream, about a quarter of the last day."""
        episode_default = Task().criterion_trials
        if self.episodic:
            return episode_default
        last_day = len(person.items) - max(self._nights(person), default=0)
        return min(StreamTask().criterion_trials, max(last_day // 4, episode_default))

    def for_subject(self, number: int) -> Self:
        if self._dataset is None:
            raise InputError("The sequence protocol needs --file, or in Python task.file or data=.")
        people = self._dataset.people
        if self.has_participants and number >= len(people):
            raise InputError(
                f"Each participant is one subject, and there are {len(people)}. Lower --subjects "
                "or run.first_subject."
            )
        task = self.model_copy()
        task._dataset = None
        task._person = people[number % len(people)]
        return task

    def schedule(self, rng: np.random.Generator) -> Schedule:
        person = self._person or self.for_subject(0)._person
        assert person
        phases: list[Phase] = []
        for start, stop in pairwise([0, *self._nights(person), len(person.items)]):
            if phases:
                phases.append(Sleep())
            day = slice(start, stop)
            labels = {name: values[day] for name, values in person.labels.items()}
            breaks = () if self.episodic else np.flatnonzero(person.breaks[day])
            phases.append(Wake(person.items[day], labels, breaks))
        cue = person.items.shape[1] - 1 if self.episodic else None
        return Schedule(person.tokens, phases, cue)

    def subject_labels(self) -> dict[str, str]:
        return {"participant": self._person.name} if self._person and self.is_experiment else {}

    def measure_subject(self, phases: Sequence[Trials]) -> dict[str, float]:
        if not self.rt:
            return {}
        from scaffold.tasks.reaction_times import add_comparison

        return add_comparison(phases)

    def rows(self) -> pd.DataFrame | None:
        return self._dataset.log.rows if self._dataset else None

    def tables(self, sweep: bool) -> list[str]:
        names = []
        if not sweep:
            names.append("predictions.csv")
        if self.rt:
            names.append("comparison.csv")
        return names

    def notices(self, subjects: range) -> Iterator[str]:
        if self._dataset is None:
            return
        yield from self._dataset.log.report
        everybody = self._dataset.people
        people = everybody[subjects.start : subjects.stop] if self.has_participants else everybody
        if len(people) < len(everybody):
            chosen = listed(person.name for person in people)
            yield f"Of the {len(everybody)} participants, only these are run: {chosen}."
        yield from self._unscored_notices(people)
        yield from self._night_notices(people)

    def _night_notices(self, people: list[Person]) -> Iterator[str]:
        """Say when the nights fall, and for whom if that differs."""
        names_by_nights: dict[tuple[int, ...], list[str]] = {}
        for person in people:
            names_by_nights.setdefault(tuple(self._nights(person)), []).append(person.name)
        for nights, names in names_by_nights.items():
            who = f" for {', '.join(names)}" if len(names_by_nights) > 1 else ""
            if nights:
                yield f"A night falls after trial {', '.join(map(str, nights))}{who}."
            else:
                yield f"There is no night{who}."

    def _unscored_notices(self, people: list[Person]) -> Iterator[str]:
        """Say whose reaction times cannot be compared with a learner, and why."""
        from scaffold.tasks.reaction_times import as_table, why_no_score

        if not self.rt:
            return
        for person in people:
            answers = person.items[:, -1] if self.episodic else person.items
            reason = why_no_score(as_table([person.labels | {"target": answers}]))
            if reason:
                yield f"Participant {person.name} gets no added_r2: {reason}."

    def _nights(self, person: Person) -> list[int]:
        """List after how many trials each night falls."""
        if self.is_experiment and not self.retest:
            return (np.flatnonzero(np.diff(person.labels["session"])) + 1).tolist()
        trials = len(person.items)
        retest = self.retest or min(300 if self.episodic else 4000, trials // 3)
        if not 0 < retest < trials:
            raise InputError(
                f"{self.file or 'data'} has {trials} trials, "
                f"and needs at least {max(3, retest + 1)}."
            )
        return [trials - retest]


class Person:
    """One participant's trials: items of a stream, or episodes.

    Attributes:
        items: The token of each trial of a stream, or a row of tokens for each episode.
        labels: Arrays by name, with a value for each trial.
        breaks: Whether each trial begins a block. The first does only in data that have blocks.
    """

    def __init__(
        self,
        name: str,
        tokens: list[str],
        rows: pd.DataFrame,
        episode_length: int | None,
        has_blocks: bool,
    ) -> None:
        self.name = name
        self.tokens = tokens
        self.items = rows["item"].to_numpy()
        if episode_length:
            self.items = self.items.reshape(-1, episode_length)
            # An episode is one trial, and its last row is the one that is asked for.
            rows = rows.iloc[episode_length - 1 :: episode_length]
        labels = rows.drop(columns=["item", "subject"]).rename(columns={"correct": "no_error"})
        self.labels = {column: labels[column].to_numpy() for column in labels}
        self.breaks = np.diff(rows["block"], prepend=-1 if has_blocks else 0) != 0

    def count_different_runs(self, length: int) -> int:
        """Count the different runs of this many items. One is cut short by a break before it."""
        # Each run is read as a number, in which the digit 0 stands for an item before a break.
        digits = self.items + np.int64(1)
        base = len(self.tokens) + 1
        items_since_break = since_break(self.breaks)
        runs = sum(
            np.where(items_since_break >= lag, np.roll(digits, lag), 0) * base**lag
            for lag in range(length)
        )
        first_counted = 0 if self.breaks.any() else length - 1
        return len(np.unique(np.asarray(runs)[first_counted:]))


class Dataset:
    """A log, and its trials split by participant."""

    def __init__(self, log: Log, episode_length: int | None) -> None:
        self.log = log
        has_blocks = bool(log.trials["block"].any())
        self.people = [
            Person(log.participants[subject], log.tokens, rows, episode_length, has_blocks)
            for subject, rows in log.trials.groupby("subject")
        ]

    @cached_property
    def different_runs(self) -> dict[int, int]:
        """For runs of 2 and of 3 items, the most different ones that any participant sees."""
        return {
            length: max(person.count_different_runs(length) for person in self.people)
            for length in (2, 3)
        }


def _file_states(files: tuple[str, ...]) -> tuple[tuple[Path, int, int], ...]:
    """Return each file with its time and size, which change when it is edited."""
    return tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in find(files, []))


@lru_cache(maxsize=2)
def _read_dataset(options: Options, table: str, file_states: Any) -> Dataset:
    """Read the data. Files are read again only if their states change."""
    from scaffold.reading.log import read

    episode_length = options.items_a_trial if options.episodic else None
    return Dataset(read(options, table), episode_length)
