"""Which folder a command may write to. A saved result gives way only to one that contains it."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from scaffold import __version__
from scaffold.core.errors import InputError
from scaffold.core.hashes import digest
from scaffold.core.locks import file_lock
from scaffold.core.settings.section import Flat, without
from scaffold.core.settings.shared import COHORT
from scaffold.results import ownership, storage
from scaffold.results.result import Result
from scaffold.running.experiment import Experiment
from scaffold.running.journal import Journal
from scaffold.running.provenance import common_values, contents
from scaffold.running.runner import Runner

log = logging.getLogger("scaffold")

RUNS = Path("results/runs")
LOCK = "lock"


def numbered_folders(stem: str) -> Iterator[Path]:
    """Yield the folders `stem`, `stem-2`, `stem-3` and so on, under RUNS."""
    yield RUNS / stem
    for number in count(2):
        yield RUNS / f"{stem}-{number}"


def default_folder(experiment: Experiment, runner: Runner) -> Path:
    """Return the folder of an unfinished run, of a sweep that this one extends, or a new one."""
    request = experiment.request
    task = experiment.task
    varied = sorted(request.design or request.axes)
    fixed = without(request.fixed, *COHORT, "run.engine")
    choices_hash = digest(task.__name__, varied, fixed, request.run.first_subject)
    name = f"{task.name}-sweep" if request.axes else task.name

    def is_usable(folder: Path) -> bool:
        if not (folder / storage.MAIN).exists():
            return True
        if not request.axes or _what_would_be_lost(folder, experiment):
            return False
        return not _outdated_learners(folder, experiment, runner)

    return next(filter(is_usable, numbered_folders(f"{name}-{choices_hash[:6]}")))


@contextmanager
def open_folder(
    folder: Path, experiment: Experiment, runner: Runner, overwrite: bool
) -> Iterator[Journal]:
    """Check and lock the folder, and give its journal.

    A sweep keeps the journal. A run removes it once all is done and saved.
    """
    request = experiment.request
    is_sweep = bool(request.axes)
    task = experiment.groups[0].settings.task
    file_names = [*storage.file_names(is_sweep, request.has_indices), *task.tables(is_sweep)]
    storage.refuse_users_files(folder, file_names)
    if not overwrite:
        _refuse_loss_of_saved(folder, experiment, runner)
    with locked(folder, discard=overwrite) as journal:
        yield journal
        if is_sweep:
            return
        finished = {entry.job.key for entry in experiment.entries}
        has_other_jobs = journal.forget(lambda key: key in finished)
    if not has_other_jobs:
        (journal.folder / LOCK).unlink(missing_ok=True)
        with suppress(OSError):  # it has something of the user's
            journal.folder.rmdir()


def _refuse_loss_of_saved(folder: Path, experiment: Experiment, runner: Runner) -> None:
    """Refuse a folder that holds a fit, or a result that this experiment does not contain."""
    if (folder / storage.FIT).exists():
        raise occupied_error(folder, "a fit")
    if not (folder / storage.MAIN).exists():
        return
    loss = _what_would_be_lost(folder, experiment)
    if loss:
        raise occupied_error(folder, loss)
    outdated = _outdated_learners(folder, experiment, runner)
    if outdated and not experiment.request.axes:
        raise occupied_error(folder, "a run of other code or data")
    if outdated:
        log.warning(f"Code or data has changed, so {', '.join(outdated)} is done again.")


@contextmanager
def locked(folder: Path, discard: bool) -> Iterator[Journal]:
    """Give the folder's journal to this command alone. `discard` drops the jobs that it has."""
    jobs = folder / storage.JOBS
    with ExitStack() as stack:
        try:
            jobs.mkdir(parents=True, exist_ok=True)
            stack.enter_context(file_lock(jobs / LOCK, wait=False))
        except TimeoutError:
            raise InputError(f"Another command is working in {folder}.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
        journal = Journal(jobs)
        replacing = jobs / "replacing"
        if discard and not replacing.exists():  # if it does, this is resuming
            journal.forget(lambda key: True)
            replacing.touch()
        yield journal
        replacing.unlink(missing_ok=True)


def refuse_loss_to_failures(folder: Path, result: Result) -> None:
    """Keep a saved sweep whose jobs now fail, as after an edit that broke the user's code."""
    if result.failures.empty or not (folder / storage.MAIN).exists():
        return
    saved = Result.read(folder).summary
    keys = [key for key in result.failures if key in saved]
    saved_but_failing = saved.astype(str).merge(result.failures.astype(str), on=keys)
    if len(saved_but_failing):
        raise InputError(
            f"Jobs that are saved in {folder} now fail, so it is left as it was. Mend that and "
            f"repeat the command, or add --overwrite. The first: {result.failures.error[0]}"
        )


def occupied_error(folder: Path, held: str) -> InputError:
    """Return the error for a folder that holds something which must not be lost."""
    return InputError(
        f"{folder} holds {held}. Choose another --out, or discard it with --overwrite."
    )


def _what_would_be_lost(folder: Path, experiment: Experiment) -> str:
    """Describe what the saved result has that this command would lose; empty if nothing."""
    try:
        attrs = storage.read_attrs(folder)
    except InputError:
        return "a result that cannot be read"
    changed_files = ownership.listed(folder).keys() - ownership.unchanged_files(folder)
    if storage.MAIN in changed_files:
        return "a result that was changed after it was saved"
    release = json.loads(attrs["versions"])["scaffold"]
    if release != __version__:
        return f"a result of release {release}"

    saved = json.loads(attrs["contents"])
    wanted = contents(experiment)
    if saved["task"] != wanted["task"] or saved["axes"].keys() != wanted["axes"].keys():
        return "another run or sweep"
    if saved.get("design", []) != wanted["design"]:
        return "a sweep of other settings"
    wanted_extent = _extent(wanted)
    dropped = [key for key, old in _extent(saved).items() if set(old) - set(wanted_extent[key])]
    if dropped:
        return f"more of {', '.join(dropped)} than this command has"
    if set(saved["groups"]) <= {entry.identity[:16] for entry in experiment.entries}:
        return ""

    changed = _changed_settings(json.loads(attrs["values"]), experiment)
    if wanted["design"] and not changed:
        return "a sweep with other points or input files"
    return f"a run with other settings ({', '.join(changed[:5]) or 'input files'})"


def _extent(described: dict[str, Any]) -> dict[str, Any]:
    """Return the axis values, learners, conditions and subjects in an experiment's `contents`."""
    first = described["first_subject"]
    subjects = {
        "run.subjects (from run.first_subject)": range(first, first + described["subjects"])
    }
    return described["axes"] | described["cohort"] | subjects


def _changed_settings(saved: Flat, experiment: Experiment) -> list[str]:
    """List the settings that differ from the saved ones, other than the cohort and the engine."""
    current = json.loads(json.dumps(common_values(experiment)))  # as they would be once saved
    keys = without(saved | current, "run.engine", *COHORT)
    return [key for key in keys if saved.get(key) != current.get(key)]


def _outdated_learners(folder: Path, experiment: Experiment, runner: Runner) -> list[str]:
    """List the saved learners whose results would now differ, for a change of code or data."""
    saved = json.loads(storage.read_attrs(folder)["contents"])
    schedules = experiment.schedule_hashes
    if any(schedules.get(name, old) != old for name, old in saved["schedules"].items()):
        return list(saved["code"])
    learners = [name for name, old in saved["code"].items() if experiment.code[name].hash != old]
    changed_jobs = runner.changed_jobs(experiment.entries, saved["checksums"])
    learners += [job.learner.name for job in changed_jobs]
    return list(dict.fromkeys(learners))
