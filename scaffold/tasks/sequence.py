"""The user's own stream, episodes or trial logs, from files or a table."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import PrivateAttr, ValidationInfo, field_validator, model_validator

from scaffold.core.errors import InputError
from scaffold.core.schedule import Phase, Schedule, Sleep, Trials, Wake, since_break
from scaffold.core.settings.section import setting
from scaffold.core.task import StreamTask, Task
from scaffold.reading.cells import listed
from scaffold.reading.options import Options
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

    _content: Content | None = PrivateAttr(None)
    _person: Person | None = PrivateAttr(None)  # all that travels to a worker

    @field_validator("file")
    @classmethod
    def _absolute(cls, file: str | tuple[str, ...]) -> str | tuple[str, ...]:
        given = [file] if isinstance(file, str) else file
        paths = tuple(str(Path(each).expanduser().absolute()) for each in given if each)
        return paths if len(paths) > 1 else "".join(paths)

    @model_validator(mode="after")
    def _read(self, info: ValidationInfo) -> Self:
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
            self._content = _content(options, table, _file_states(self.files))
        return self

    def unused(self) -> set[str]:
        """Name the settings that answer a question which these data do not raise."""
        in_memory = {"header", "row_names", "sheet"} if not self.files else set()
        return in_memory | (set() if self.episodic else {"gaps"})

    @property
    def scored_trials(self) -> int:
        return 50 if self.episodic else 2000

    @property
    def has_participants(self) -> bool:
        return self.participant not in ("", "none")

    @property
    def is_experiment(self) -> bool:
        """Whether the file says what people did, so that no night may be made up."""
        return bool(self.has_participants or self.session or self.rt)

    def inputs(self) -> dict[str, str]:
        return self._content.log.inputs if self._content else {}

    def different_runs(self, length: int) -> int:
        """The most different runs of 2 or 3 items that any participant sees."""
        return self._content.different_runs[length] if self._content else 0

    def defaults(self, learner: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        defaults = {} if self.episodic else super().defaults(learner, chosen) | {"run.subjects": 4}
        window = Task().criterion_trials
        if self._content:
            nights = [self._nights(person) for person in self._content.people]
            if self.is_experiment:
                first = str(chosen.get("run.first_subject", 0))  # which is checked later
                skipped = int(first) if first.isdecimal() else 0
                defaults["run.subjects"] = max(len(nights) - skipped, 1)
            if not any(nights):
                defaults["run.conditions"] = ("wake",)
            last_day = len(self._content.people[0].items) - max(nights[0], default=0)
            if not self.episodic:
                window = min(StreamTask().criterion_trials, max(last_day // 4, window))
        return defaults | (
            {"task.criterion_trials": window} if self._content or self.episodic else {}
        )

    def for_subject(self, number: int) -> Self:
        if self._content is None:
            raise InputError("The sequence protocol needs --file, or in Python task.file or data=.")
        people = self._content.people
        if self.has_participants and number >= len(people):
            raise InputError(
                f"Each participant is one subject, and there are {len(people)}. Lower --subjects "
                "or run.first_subject."
            )
        own = self.model_copy()
        own._content, own._person = None, people[number % len(people)]
        return own

    def schedule(self, rng: np.random.Generator) -> Schedule:
        person = self._person or self.for_subject(0)._person
        assert person
        edges, phases = [0, *self._nights(person), len(person.items)], list[Phase]()
        for day in map(slice, edges[:-1], edges[1:], strict=True):
            labels = {name: values[day] for name, values in person.labels.items()}
            breaks = () if self.episodic else np.flatnonzero(person.breaks[day])
            phases += [Sleep(), Wake(person.items[day], labels, breaks)]
        cue = person.items.shape[1] - 1 if self.episodic else None
        return Schedule(person.tokens, phases[1:], cue)

    def subject_labels(self) -> dict[str, str]:
        return {"participant": self._person.name} if self._person and self.is_experiment else {}

    def measure_subject(self, phases: Sequence[Trials]) -> dict[str, float]:
        if not self.rt:
            return {}
        from scaffold.tasks.reaction_times import add_comparison

        return add_comparison(phases)

    def rows(self) -> pd.DataFrame | None:
        return self._content.log.rows if self._content else None

    def tables(self, sweep: bool) -> list[str]:
        return ([] if sweep else ["predictions.csv"]) + (["comparison.csv"] if self.rt else [])

    def notices(self, subjects: range) -> Iterator[str]:
        if self._content is None:
            return
        yield from self._content.log.report
        everybody = self._content.people
        people = everybody[subjects.start : subjects.stop] if self.has_participants else everybody
        if len(people) < len(everybody):
            chosen = listed(person.name for person in people)
            yield f"Of the {len(everybody)} participants, only these are run: {chosen}."
        yield from self._unscored(people)
        by_nights: dict[tuple[int, ...], list[str]] = {}
        for person in people:
            by_nights.setdefault(tuple(self._nights(person)), []).append(person.name)
        for nights, names in by_nights.items():
            who = f" for {', '.join(names)}" if len(by_nights) > 1 else ""
            trials = ", ".join(map(str, nights))
            yield (
                f"A night falls after trial {trials}{who}."
                if nights
                else f"There is no night{who}."
            )

    def _unscored(self, people: list[Person]) -> Iterator[str]:
        """Say whose reaction times cannot be compared with a learner, and why."""
        from scaffold.tasks.reaction_times import as_table, why_no_score

        for person in people if self.rt else ():
            answers = person.items[:, -1] if self.episodic else person.items
            reason = why_no_score(as_table([person.labels | {"target": answers}]))
            if reason:
                yield f"Participant {person.name} gets no added_r2: {reason}."

    def _nights(self, person: Person) -> list[int]:
        """After how many trials each night falls."""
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
    """One participant's trials: items of a stream, or episodes."""

    def __init__(
        self, name: str, tokens: list[str], rows: pd.DataFrame, length: int | None, blocked: bool
    ) -> None:
        self.name, self.tokens = name, tokens
        self.items = rows["item"].to_numpy().reshape((-1, length) if length else -1)
        # An episode is one trial, and its last row is the one that is asked for.
        asked = rows.iloc[(length or 1) - 1 :: length].rename(columns={"correct": "no_error"})
        self.labels = {c: asked[c].to_numpy() for c in asked if c not in ("item", "subject")}
        self.breaks = np.diff(asked["block"], prepend=-1 if blocked else 0) != 0


class Content:
    """A log, by participant."""

    def __init__(self, log: Log, length: int | None) -> None:
        self.log, blocked = log, bool(log.trials["block"].any())
        self.people = [
            Person(log.participants[number], log.tokens, rows, length, blocked)
            for number, rows in log.trials.groupby("subject")
        ]

    @cached_property
    def different_runs(self) -> dict[int, int]:
        def count(person: Person, length: int) -> int:
            seen, base = since_break(person.breaks), len(person.tokens) + 1
            runs = sum(
                np.roll(person.items + np.int64(1), back) * (seen >= back) * base**back
                for back in range(length)
            )
            return len(np.unique(np.asarray(runs)[0 if person.breaks.any() else length - 1 :]))

        return {length: max(count(person, length) for person in self.people) for length in (2, 3)}


def _file_states(files: tuple[str, ...]) -> tuple[tuple[Path, int, int], ...]:
    """Return each file with its time and size, which change when it is edited."""
    return tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in find(files, []))


@lru_cache(maxsize=2)
def _content(options: Options, table: str, file_states: Any) -> Content:
    """Read the data. Files are read again only if their states change."""
    from scaffold.reading.log import read

    return Content(read(options, table), options.items_a_trial if options.episodic else None)
