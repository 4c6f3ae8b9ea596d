"""The options that several commands share."""

import inspect
import logging
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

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
Out = Annotated[Path | None, Option(help="The output folder; by default under results/runs")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace another result in that folder")]
Workers = Annotated[int | None, Option(help="Local processes; by default all cores")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler")]
Ranges = Annotated[
    list[str] | None,
    Option("--range", metavar="KEY=RANGE", help="lin:LOW:HIGH or log:LOW:HIGH; repeatable"),
]
Figures = Annotated[bool, Option(help="Draw figures")]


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
    """What to simulate, as arguments for `scaffold.run`."""
    task = {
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
    for name, value in task.items():
        if value and settings.setdefault(f"task.{name}", value) != value:
            _given_twice(f"--{name}", f"task.{name}")
    return {
        "learners": learners or None,
        "conditions": conditions or None,
        "subjects": subjects,
        "seed": seed,
        "engine": engine,
        "model": model,
        "settings": settings,
    }


def with_choices(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `choices`, and hands it their result as `chosen`."""
    shared = inspect.signature(choices).parameters
    own = dict(inspect.signature(command).parameters)
    del own["chosen"]

    @wraps(command)
    def call(**given: Any) -> None:
        command(chosen=choices(**{name: given.pop(name) for name in shared}), **given)

    first, *rest = own.values()
    every = [first, *shared.values(), *rest]
    call.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in every}
    return call


def assignments(flag: str, texts: list[str] | None) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{flag} takes KEY=VALUE, and {key!r} has no '='.")
        if (key := "".join(key.split())) in values:
            _given_twice(flag, key)
        values[key] = value.strip()
    return values


class Command(TyperCommand):
    """Never drops the first of two values in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in dict.fromkeys(given):
            if given.count(option) > 1 and not (
                option.multiple or getattr(option, "is_flag", False)
            ):
                _given_twice(option.opts[0], option.opts[0])
        return super().parse_args(ctx, args)


def _given_twice(flag: str, name: str) -> None:
    if flag not in LAST_WINS:
        raise InputError(f"{name} is given twice. Give it once, with all its values if it varies.")
    log.warning(f"{name} is given twice, and only the last counts.")
