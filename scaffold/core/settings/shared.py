"""The settings that belong to no one learner."""

from types import SimpleNamespace
from typing import Any, Literal

from scaffold.core.settings.section import Flat, Section, flatten, setting


class Settings(SimpleNamespace):
    """All the settings of one subject's run: by group, as in `settings.sleep.replays`."""

    by_key: Flat  # the same, as in `settings.by_key["sleep.replays"]`

    def __getattr__(self, name: str) -> Any:
        """Find the group of a learner such as `my-learner` as `settings.my_learner`."""
        try:
            return vars(self)[name.replace("_", "-")]
        except KeyError:
            raise AttributeError(f"There is no group of settings called {name!r}.") from None

    def with_group(self, name: str, section: Section) -> Settings:
        """Return a copy in which one group is replaced by `section`."""
        attributes = vars(self).copy()
        attributes[name] = section
        attributes["by_key"] = self.by_key | flatten(section.model_dump(), f"{name}.")
        return Settings(**attributes)


class Run(Section):
    """Who takes part."""

    learners: tuple[str, ...] = setting(("spiking",), "Learners to compare", min_length=1)
    conditions: tuple[str, ...] = setting(("sleep", "wake"), "Conditions", min_length=1)
    subjects: int = setting(22, "Subjects in each condition", ge=1, le=100_000)
    first_subject: int = setting(
        0, "The number of the first, to run later ones alone", ge=0, le=10**9
    )
    seed: int = setting(0, "The root of all randomness", ge=0, lt=2**63)
    engine: Literal["auto", "brian2", "fast"] = setting("auto", "What simulates the hippocampus")

    @property
    def subject_numbers(self) -> range:
        """The numbers of the subjects who take part."""
        return range(self.first_subject, self.first_subject + self.subjects)


class Night(Section):
    """Sleep."""

    replays: int = setting(5000, "Replay events a night; 0 is staying awake", ge=0, le=10**8)


class Replay(Section):
    """One replay event."""

    span: int = setting(8, "Items of a stream replayed before the one to predict", ge=1, le=60)


GROUPS: dict[str, type[Section]] = {"run": Run, "sleep": Night, "replay": Replay}
# The settings that say who takes part, and do not change how any one subject does.
COHORT = ("run.learners", "run.conditions", "run.subjects", "run.first_subject")
# A condition is an overlay of settings, so that two differ only in what their name says.
PAIR: dict[str, Flat] = {"sleep": {}, "wake": {"sleep.replays": 0}}
