"""The options that several commands share."""

import inspect
import logging
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option
from typer.core import TyperCommand

from scaffold.core.errors import InputError

log = logging.getLogger("scaffold")

# Scripts override these by adding them again. With any other, the user may have meant both.
LAST_WINS = ("--set", "--subjects", "--seed", "--engine", "--out", "--workers")
# Written out, since importing what they list would make `--help` take seconds. A test compares.
PROTOCOLS = (
    "nrt, nrt-human, mirror, srtt, srtt-transfer, srtt-human, sequence, saffran, barascud, alroumi"
)
LEARNERS = "spiking, rnn, chunked-rnn, ngram, counts"
CONDITIONS = "sleep, wake, uncompressed, shuffled, no-depression, shuffled-weights, untrained"

Protocol = Annotated[str, Argument(help=f"One of {PROTOCOLS}")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler")]
Ranges = Annotated[
    list[str] | None,
    Option("--range", metavar="KEY=RANGE", help="lin:LOW:HIGH or log:LOW:HIGH; repeatable"),
]


def choices(
    learners: Annotated[
        list[str] | None, Option("--learner", help=f"{LEARNERS}; repeatable")
    ] = None,
    conditions: Annotated[
        list[str] | None, Option("--condition", help=f"{CONDITIONS}; repeatable")
    ] = None,
    subjects: Annotated[int | None, Option(help="Subjects in each condition")] = None,
    seed: Annotated[int | None, Option(help="The root of all randomness")] = None,
    engine: Annotated[str | None, Option(help="auto, brian2 or fast")] = None,
    model: Annotated[str | None, Option(help="A TOML file of settings, or a named model")] = None,
    sets: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting; repeatable")
    ] = None,
    file: Annotated[
        list[str] | None, Option(help="For sequence: a file, folder or pattern; repeatable")
    ] = None,
    column: Annotated[
        str | None, Option(help="The column that has the tokens, by name or number")
    ] = None,
    participant: Annotated[
        str | None, Option(help="The column that says whose trial it is")
    ] = None,
    session: Annotated[
        str | None, Option(help="The column that changes where a night falls")
    ] = None,
    block: Annotated[str | None, Option(help="The column that changes at a break")] = None,
    trial: Annotated[
        str | None,
        Option(help="The column that numbers trials, of which only the first row counts"),
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="COL=VALUE", help="Or COL!=VALUE: rows to use; repeatable")
    ] = None,
    rt: Annotated[str | None, Option(help="The column that has reaction times")] = None,
    correct: Annotated[
        str | None, Option(help="The column that says whether the response was correct")
    ] = None,
    error: Annotated[
        str | None, Option(help="Or the column that says whether it was an error")
    ] = None,
) -> dict[str, Any]:
    """Turn the options that say what to simulate into arguments for `scaffold.run`."""
    task_options = {
        "file": file,
        "column": column,
        "participant": participant,
        "session": session,
        "block": block,
        "trial": trial,
        "where": where,
        "rt": rt,
        "correct": correct,
        "error": error,
    }
    settings = assignments("--set", sets)
    for name, value in task_options.items():
        if not value:
            continue
        key = f"task.{name}"
        if key in settings and settings[key] != value:
            _given_twice(f"--{name}", key)
        settings[key] = value
    return {
        "learners": learners or None,
        "conditions": conditions or None,
        "subjects": subjects,
        "seed": seed,
        "engine": engine,
        "model": model,
        "settings": settings,
    }


class Execution(NamedTuple):
    """How a command does its work, and what it saves."""

    out: Path | bool  # True for a folder under results/runs
    overwrite: bool
    workers: int | None
    figures: bool


def execution_options(
    out: Annotated[
        Path | None, Option(help="The output folder; by default under results/runs")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace another result in that folder")
    ] = False,
    workers: Annotated[int | None, Option(help="Local processes; by default all cores")] = None,
    figures: Annotated[bool, Option(help="Draw figures")] = True,
) -> Execution:
    """Bundle the options of every command that simulates."""
    return Execution(out or True, overwrite, workers, figures)


# A command's parameter of one of these names stands for all the options of that function.
OPTION_GROUPS: dict[str, Callable[..., Any]] = {"chosen": choices, "execution": execution_options}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the options of each group in place of the parameter that stands for it.

    When the command runs, that parameter gets what the group's function makes of the options.
    """
    parameters: list[inspect.Parameter] = []
    option_names: dict[str, list[str]] = {}  # by group
    for name, parameter in inspect.signature(command).parameters.items():
        if name in OPTION_GROUPS:
            options = inspect.signature(OPTION_GROUPS[name]).parameters
            option_names[name] = list(options)
            parameters += options.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def call(**arguments: Any) -> None:
        for group, names in option_names.items():
            values = {name: arguments.pop(name) for name in names}
            arguments[group] = OPTION_GROUPS[group](**values)
        command(**arguments)

    # Keyword-only parameters may come in any order, with or without defaults.
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def assignments(flag: str, texts: list[str] | None) -> dict[str, Any]:
    """Read the KEY=VALUE texts of a repeatable option into a dictionary."""
    values: dict[str, Any] = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{flag} takes KEY=VALUE, and {key!r} has no '='.")
        key = "".join(key.split())
        if key in values:
            _given_twice(flag, key)
        values[key] = value.strip()
    return values


class Command(TyperCommand):
    """A command that does not silently drop the first value of an option that is given twice."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in dict.fromkeys(given):
            may_repeat = option.multiple or getattr(option, "is_flag", False)
            if given.count(option) > 1 and not may_repeat:
                _given_twice(option.opts[0], option.opts[0])
        return super().parse_args(ctx, args)


def _given_twice(flag: str, name: str) -> None:
    """Refuse a repeated option or key, or only warn if its flag is one where the last wins."""
    if flag not in LAST_WINS:
        raise InputError(f"{name} is given twice. Give it once, with all its values if it varies.")
    log.warning(f"{name} is given twice, and only the last counts.")
