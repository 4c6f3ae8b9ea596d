"""The `scaffold` command. Heavy imports wait until a command needs them."""

import logging
import sys
from concurrent.futures import BrokenExecutor
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from scaffold import __version__
from scaffold.audio.cli import app as audio
from scaffold.errors import InputError
from scaffold.startup import collect_rarely

if TYPE_CHECKING:
    from scaffold.result import Result

app = typer.Typer(
    help=f"temporal-scaffold {__version__}: simulate sleep-dependent sequence learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Format(StrEnum):
    png = "png"
    svg = "svg"
    pdf = "pdf"


Protocol = Annotated[
    str,
    Argument(
        help="nrt, mirror, srtt, srtt-transfer, srtt-human, sequence, saffran, barascud or alroumi"
    ),
]
Learners = Annotated[
    list[str] | None, Option("--learner", help="spiking, rnn, chunked-rnn or ngram; repeatable")
]
Conditions = Annotated[
    list[str] | None,
    Option(
        "--condition",
        help="sleep, wake, uncompressed, shuffled, no-depression or shuffled-weights; repeatable",
    ),
]
Subjects = Annotated[int | None, Option(help="Subjects in each condition")]
Seed = Annotated[int | None, Option(help="The root of all randomness")]
Engine = Annotated[str | None, Option(help="auto, brian2 or fast")]
Model = Annotated[str | None, Option(help="A TOML file of settings, or a named model")]
Sets = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Repeatable")]
File = Annotated[str | None, Option(help="The tokens, for the sequence protocol")]
Column = Annotated[str | None, Option(help="The column of that file")]
Out = Annotated[Path | None, Option(help="The output folder; by default under results/runs")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace another run in that folder")]
Workers = Annotated[int | None, Option(help="Local processes; by default all cores")]
Figures = Annotated[bool, Option(help="Draw figures")]


@app.command()
def run(
    protocol: Protocol, learners: Learners = None, conditions: Conditions = None,
    subjects: Subjects = None, seed: Seed = None, engine: Engine = None, model: Model = None,
    sets: Sets = None, file: File = None, column: Column = None, out: Out = None,
    overwrite: Overwrite = False, workers: Workers = None, figures: Figures = True,
) -> None:  # fmt: skip
    """Take a cohort through a protocol."""
    from scaffold import api, statistics

    choices = _choices(learners, conditions, subjects, seed, engine, model, sets, file, column)
    result = api.run(protocol, out=out or True, overwrite=overwrite, workers=workers, **choices)
    print(statistics.overview(result.summary).to_string(index=False))
    _finish(result, figures)


@app.command()
def sweep(
    protocol: Protocol,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUES",
            help="V1,V2,... or lin:FIRST:LAST:COUNT or log:FIRST:LAST:COUNT; "
            "KEY+KEY moves two settings together; repeatable",
        ),
    ] = None,
    learners: Learners = None, conditions: Conditions = None, subjects: Subjects = None,
    seed: Seed = None, engine: Engine = None, model: Model = None, sets: Sets = None,
    file: File = None, column: Column = None, out: Out = None, overwrite: Overwrite = False,
    workers: Workers = None, figures: Figures = True,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check, estimate, and stop")] = False,
) -> None:  # fmt: skip
    """Run a protocol over a grid of settings. The same command resumes or extends it."""
    from scaffold import api, execute, statistics

    choices = _choices(learners, conditions, subjects, seed, engine, model, sets, file, column)
    axes = _assignments("--vary", vary)
    if len(axes) < len(vary or []):
        raise InputError("A setting is varied twice. List all its values in one --vary.")
    if dry_run:
        print(execute.forecast(api.prepare_sweep(protocol, axes, **choices), workers))
        return
    result = api.sweep(
        protocol, axes, out=out or True, overwrite=overwrite, workers=workers, scheduler=scheduler,
        **choices,
    )  # fmt: skip
    last = statistics.last_phase(result.summary)
    print(statistics.overview(last).to_string(index=False, max_rows=40))
    for failure in result.failures.head(10).to_dict("records"):
        print("Failed:", ", ".join(f"{k} = {v}" for k, v in failure.items()), file=sys.stderr)
    _finish(result, figures)
    raise typer.Exit(0 if result.failures.empty else 1)


@app.command()
def plot(
    folder: Annotated[Path, Argument(help="A saved run or sweep")],
    formats: Annotated[list[Format] | None, Option("--format", help="Repeatable")] = None,
    out: Annotated[Path | None, Option(help="Where to; by default FOLDER/figures")] = None,
) -> None:
    """Draw the figures of a saved run or sweep again."""
    from scaffold.plots import save_figures
    from scaffold.result import load

    result = load(folder)
    print(*save_figures(result, out or f"{result.folder}/figures", formats or ["png"]), sep="\n")


@app.command()
def settings(
    protocol: Protocol,
    learner: Annotated[str, Option(help="Whose defaults to show")] = "spiking",
    model: Model = None, sets: Sets = None, file: File = None, column: Column = None,
) -> None:  # fmt: skip
    """Print every setting as TOML, with its meaning and whose value it is."""
    from scaffold.choices import settings_toml

    print(settings_toml(protocol, learner, model, _settings(sets, file, column)), end="")


app.add_typer(audio, name="audio")


def _assignments(flag: str, texts: list[str] | None) -> dict[str, Any]:
    pairs = [text.partition("=") for text in texts or []]
    for key, equals, _ in pairs:
        if not equals:
            raise InputError(f"{flag} takes KEY=VALUE, and {key!r} has no '='.")
    return {"".join(key.split()): value.strip() for key, _, value in pairs}


def _settings(sets: list[str] | None, file: str | None, column: str | None) -> dict[str, Any]:
    named = {"task.file": file, "task.column": column}
    return _assignments("--set", sets) | {key: v for key, v in named.items() if v is not None}


def _choices(
    learners: list[str] | None, conditions: list[str] | None, subjects: int | None,
    seed: int | None, engine: str | None, model: str | None, sets: list[str] | None,
    file: str | None, column: str | None,
) -> dict[str, Any]:  # fmt: skip
    given = {
        "learners": learners, "conditions": conditions, "subjects": subjects, "seed": seed,
        "engine": engine, "model": model, "settings": _settings(sets, file, column),
    }  # fmt: skip
    return {key: value for key, value in given.items() if value is not None}


def _finish(result: "Result", figures: bool) -> None:
    if figures:
        from scaffold.plots import save_figures

        save_figures(result, f"{result.folder}/figures")
    print(f"Engine: {result.engine}. Saved in {result.folder}")


def main() -> None:
    collect_rarely()
    log = logging.getLogger("scaffold")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except (OSError, MemoryError, BrokenExecutor) as error:
        sys.exit(f"Error: {error or type(error).__name__}\nThe same command resumes the work.")
