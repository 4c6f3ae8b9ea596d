"""The `scaffold` command. Heavy imports wait until a command needs them."""

import io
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
from scaffold.cli.options import (
    Command,
    Execution,
    Protocol,
    Ranges,
    Scheduler,
    assignments,
    with_option_groups,
)
from scaffold.core.errors import InputError
from scaffold.running.startup import collect_garbage_rarely

if TYPE_CHECKING:
    from scaffold.results.fit import Fit
    from scaffold.results.result import Result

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


@app.command(cls=Command)
@with_option_groups
def run(protocol: Protocol, chosen: dict[str, Any], execution: Execution) -> None:
    """Take a cohort through a protocol."""
    from scaffold import api, statistics

    out, overwrite, workers, figures = execution
    result = api.run(protocol, out=out, overwrite=overwrite, workers=workers, **chosen)
    print(statistics.tables.as_text(result.summary))
    _finish(result, figures)


@app.command(cls=Command)
@with_option_groups
def sweep(
    protocol: Protocol,
    *,
    chosen: dict[str, Any],
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUES",
            help="V1,V2,... or lin:FIRST:LAST:COUNT or log:FIRST:LAST:COUNT; "
            "KEY+KEY moves two settings together; repeatable",
        ),
    ] = None,
    ranges: Ranges = None,
    points: Annotated[
        int | None,
        Option(
            help="Quasi-random points in the ranges. For sensitivity indices it is a power of 2, "
            "and POINTS x (ranges + 2) are simulated"
        ),
    ] = None,
    indices: Annotated[
        bool | None,
        Option("--indices/--no-indices", help="With --no-indices, exactly POINTS are simulated"),
    ] = None,
    design: Annotated[
        Path | None, Option(help="A CSV file: a column for each setting, a row for each point")
    ] = None,
    execution: Execution,
    scheduler: Scheduler = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check, estimate, and stop")] = False,
) -> None:
    """Run a protocol over a grid, ranges or a design. The same command resumes or extends it."""
    from scaffold import api
    from scaffold.choices import build_request
    from scaffold.running.execution import run_experiment

    out, overwrite, workers, figures = execution
    choices = build_request(
        protocol,
        ranges=assignments("--range", ranges),
        vary=assignments("--vary", vary),
        points=points,
        indices=indices,
        design=design,
        **chosen,
    )
    if dry_run:
        print(api.dry_run(choices, workers, scheduler))
        return
    experiment = api.checked_sweep(choices, scheduler)
    if experiment.request.sampling:
        headline = str(experiment).partition("\n")[0]
        print(headline, flush=True)
    result = run_experiment(experiment, out, overwrite, workers, scheduler)
    print(_sweep_table(result))
    _print_failures(result)
    _finish(result, figures)
    raise typer.Exit(0 if result.failures.empty else 1)


@app.command(cls=Command)
@with_option_groups
def fit(
    protocol: Protocol,
    *,
    chosen: dict[str, Any],
    ranges: Ranges = None,
    target: Annotated[
        Path | None,
        Option(help="A CSV file of group results: condition, phase, measure, value, and n or se"),
    ] = None,
    budget: Annotated[
        int | None, Option(help="The most points to try; by default 100 for each range")
    ] = None,
    execution: Execution,
    scheduler: Scheduler = None,
) -> None:
    """Fit settings to group results or to reaction times. The same command resumes."""
    from scaffold import api

    out, overwrite, workers, figures = execution
    result = api.fit(
        protocol,
        assignments("--range", ranges),
        target=target,
        budget=budget,
        out=out,
        overwrite=overwrite,
        workers=workers,
        scheduler=scheduler,
        **chosen,
    )
    print(result)
    _finish(result, figures)


@app.command(cls=Command)
def plot(
    folder: Annotated[Path, Argument(help="A saved run, sweep or fit")],
    formats: Annotated[list[Format] | None, Option("--format", help="Repeatable")] = None,
    out: Annotated[Path | None, Option(help="Where to; by default FOLDER/figures")] = None,
) -> None:
    """Draw the figures of a saved run, sweep or fit again."""
    from scaffold.api import load
    from scaffold.plots import save_figures
    from scaffold.results.fit import Fit
    from scaffold.results.storage import FIT

    result = Fit.read(folder) if (folder / FIT).exists() else load(folder)
    files = save_figures(result, out or _figure_folder(result), formats or ["png"])
    print(*files, sep="\n")


@app.command(cls=Command)
@with_option_groups
def settings(protocol: Protocol, chosen: dict[str, Any]) -> None:
    """Print every setting as TOML, with its meaning and whose value it is."""
    from scaffold.choices import build_request
    from scaffold.running.provenance import settings_toml

    request = build_request(protocol, **chosen).request
    print(settings_toml(request), end="")


app.add_typer(audio, name="audio")


def _sweep_table(result: Result) -> str:
    """Tabulate the last phase: each group's accuracy, or over ranges, its sensitivity indices."""
    from scaffold import statistics

    last = statistics.last_phase(result.summary)
    if not result.has_indices:
        return statistics.tables.as_text(last, max_rows=40)
    table = result.sensitivity
    table = table[(table.measure == "accuracy") & table.phase.isin(last.phase.unique())]
    return table.to_string(index=False, max_rows=40, na_rep="", float_format="{:.2f}".format)


def _print_failures(result: Result) -> None:
    """Print the first few jobs that failed."""
    for failure in result.failures.head(10).to_dict("records"):
        details = ", ".join(f"{column} = {value}" for column, value in failure.items())
        print("Failed:", details, file=sys.stderr)


def _figure_folder(result: Result | Fit) -> str:
    return f"{result.folder}/figures"


def _finish(result: Result | Fit, figures: bool) -> None:
    """Draw the figures if they are wanted, and say where everything is saved."""
    if figures:
        from scaffold.plots import save_figures

        save_figures(result, _figure_folder(result))
    print(f"Engine: {result.engine}. Saved in {result.folder}")


def main() -> None:
    """Run the command, turning expected errors into short messages and exit codes."""
    collect_garbage_rarely()
    log = logging.getLogger("scaffold")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of a token
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(windows_expand_args=False)  # or a quoted --file pattern would become several words
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except (OSError, MemoryError, BrokenExecutor) as error:
        sys.exit(f"Error: {str(error) or type(error).__name__}\nThe same command resumes the work.")
    except KeyboardInterrupt:
        sys.exit(130)
