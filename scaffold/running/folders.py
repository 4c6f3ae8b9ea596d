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
from scaffold.core.locks import holding
from scaffold.core.settings.section import without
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


def default_folder(experiment: Experiment, runner: Runner) -> Path:
    """The folder of an unfinished run, or of a sweep that this one extends; otherwise a new one."""
    request, task = experiment.request, experiment.task
    varied = sorted(request.design or request.axes)
    fixed = without(request.fixed, *COHORT, "run.engine")
    chosen = digest(task.__name__, varied, fixed, request.run.first_subject)
    stem = f"{task.name}{'-sweep' if request.axes else ''}-{chosen[:6]}"
    for number in count(1):
        folder = RUNS / (stem if number == 1 else f"{stem}-{number}")
        if not (folder / storage.MAIN).exists():
            break
        extends = request.axes and not _obstacle(folder, experiment)
        if extends and not _edited(folder, experiment, runner):
            break
    return folder


@contextmanager
def open_folder(
    folder: Path, experiment: Experiment, runner: Runner, overwrite: bool
) -> Iterator[Journal]:
    """The folder's journal. A sweep keeps it; a run removes it once all is done and saved."""
    request, saved = experiment.request, (folder / storage.MAIN).exists()
    indices = bool(request.sampling and request.sampling.indices)
    names = storage.file_names(bool(request.axes), indices)
    storage.refuse_users_files(
        folder, [*names, *experiment.groups[0].settings.task.tables(bool(request.axes))]
    )
    if (folder / storage.FIT).exists() and not overwrite:
        raise occupied(folder, "a fit")
    if saved and not overwrite:
        if obstacle := _obstacle(folder, experiment):
            raise occupied(folder, obstacle)
        edited = _edited(folder, experiment, runner)
        if edited and not request.axes:
            raise occupied(folder, "a run of other code or data")
        if edited:
            log.warning(f"Code or data has changed, so {', '.join(edited)} is done again.")
    with locked(folder, discard=overwrite) as journal:
        yield journal
        own = {entry.job.key for entry in experiment.entries}
        in_use = request.axes or journal.forget(lambda key: key in own)
    if not in_use:
        (journal.folder / LOCK).unlink(missing_ok=True)
        with suppress(OSError):  # it has something of the user's
            journal.folder.rmdir()


@contextmanager
def locked(folder: Path, discard: bool) -> Iterator[Journal]:
    """Give the folder's journal to this command alone. `discard` drops the jobs that it has."""
    jobs = folder / storage.JOBS
    with ExitStack() as stack:
        try:
            jobs.mkdir(parents=True, exist_ok=True)
            stack.enter_context(holding(jobs / LOCK, wait=False))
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
    if len(saved.astype(str).merge(result.failures.astype(str), on=keys)):
        raise InputError(
            f"Jobs that are saved in {folder} now fail, so it is left as it was. Mend that and "
            f"repeat the command, or add --overwrite. The first: {result.failures.error[0]}"
        )


def occupied(folder: Path, obstacle: str) -> InputError:
    return InputError(
        f"{folder} holds {obstacle}. Choose another --out, or discard it with --overwrite."
    )


def _obstacle(folder: Path, experiment: Experiment) -> str:
    """What the saved result has that this command would lose; empty if nothing."""
    try:
        attrs = storage.read_attrs(folder)
    except InputError:
        return "a result that cannot be read"
    if storage.MAIN in ownership.listed(folder).keys() - ownership.ours(folder):
        return "a result that was changed after it was saved"
    if (release := json.loads(attrs["versions"])["scaffold"]) != __version__:
        return f"a result of release {release}"
    before, now = json.loads(attrs["contents"]), contents(experiment)
    if before["task"] != now["task"] or before["axes"].keys() != now["axes"].keys():
        return "another run or sweep"
    if before.get("design", []) != now["design"]:
        return "a sweep of other settings"
    if dropped := [
        key for key, old in _extent(before).items() if set(old) - set(_extent(now)[key])
    ]:
        return f"more of {', '.join(dropped)} than this command has"
    if set(before["groups"]) <= {entry.identity[:16] for entry in experiment.entries}:
        return ""
    old, new = json.loads(attrs["values"]), json.loads(json.dumps(common_values(experiment)))
    changed = [
        key for key in without(old | new, "run.engine", *COHORT) if old.get(key) != new.get(key)
    ]
    if now["design"] and not changed:
        return "a sweep with other points or input files"
    return f"a run with other settings ({', '.join(changed[:5]) or 'input files'})"


def _extent(listed: dict[str, Any]) -> dict[str, Any]:
    first = listed["first_subject"]
    subjects = range(first, first + listed["subjects"])
    return listed["axes"] | listed["cohort"] | {"run.subjects (from run.first_subject)": subjects}


def _edited(folder: Path, experiment: Experiment, runner: Runner) -> list[str]:
    """List the saved learners whose results would now differ, for a change of code or data."""
    saved = json.loads(storage.read_attrs(folder)["contents"])
    schedules = experiment.schedule_hashes
    if any(schedules.get(name, old) != old for name, old in saved["schedules"].items()):
        return list(saved["code"])
    edited = [name for name, old in saved["code"].items() if experiment.code[name].hash != old]
    changed = runner.changed_jobs(experiment.entries, saved["checksums"])
    return list(dict.fromkeys([*edited, *(job.learner.name for job in changed)]))
