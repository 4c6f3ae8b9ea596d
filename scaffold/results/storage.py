"""A result's folder: `run.nc`, which holds everything, and the files that are made from it."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import xarray as xr

from scaffold import statistics
from scaffold.core.errors import InputError
from scaffold.results import ownership
from scaffold.results.tables import csv_text, summary_of

FORMAT_VERSION = 1
MAIN, FIT, JOBS, FIGURES = "run.nc", "fit.json", "scaffold-jobs", "figures"
FIGURE_ENDINGS = (".png", ".svg", ".pdf")


def file_names(sweep: bool, indices: bool) -> list[str]:
    """The files that a result may have, to check for before the work."""
    names = [MAIN, "settings.toml", "summary.csv", *(["sensitivity.csv"] if indices else [])]
    return names + (["statistics.csv"] if sweep else [])


def read(folder: str | Path) -> tuple[xr.DataTree, Path]:
    """Return the tree, and the folder that it is in."""
    path = Path(folder).expanduser()
    path = path if path.is_file() else path / MAIN
    with _opened(path) as file, xr.open_datatree(file, engine="h5netcdf") as tree:
        found = int(tree.attrs["format_version"])
        tree.load()
    if found > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {found}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade temporal-scaffold to open it."
        )
    return tree, path.parent


def read_attrs(folder: Path) -> dict[str, Any]:
    """Return the attributes of a saved result's root."""
    with _opened(folder / MAIN) as file, xr.open_dataset(file, engine="h5netcdf") as root:
        return {"format_version": root.attrs["format_version"], **root.attrs}


def write(folder: Path, tree: xr.DataTree, texts: Mapping[str, str], overwrite: bool) -> None:
    """Save a result. `run.nc` gets its name last."""
    contents = {name: text.encode() for name, text in texts.items()}
    replace(folder, contents | {MAIN: _netcdf(tree)}, overwrite, same=_holds(folder, tree))


def replace(folder: Path, contents: Mapping[str, bytes], overwrite: bool, same: bool) -> None:
    """Put these files in the place of all that we wrote here before.

    Unless the result that is there is the `same`, that takes `overwrite`, and its figures go too.
    """
    old = sorted(refuse_users_files(folder, contents), key=lambda name: name not in (MAIN, FIT))
    another = not same and any((folder / name).exists() for name in (MAIN, FIT))
    if another and not overwrite:
        raise InputError(
            f"{folder} holds another result. Choose another folder, or discard that result with "
            "overwrite=True."
        )
    figures = [name for name in old if name.endswith(FIGURE_ENDINGS)]  # put here on purpose
    ownership.write(folder, contents, old, remove=[name for name in old if name not in figures])
    for name in ownership.ours(folder / FIGURES) if another else ():
        (folder / FIGURES / name).unlink()


def stamp(folder: Path) -> list[tuple[int, int]]:
    """Return what changes whenever a result is saved in this folder."""
    states = [(folder / name).stat() for name in (MAIN, FIT) if (folder / name).exists()]
    return [(state.st_size, state.st_mtime_ns) for state in states]


def _holds(folder: Path, tree: xr.DataTree) -> bool:
    """Tell whether the folder has this very result."""
    with suppress(InputError):
        # The summary differs for nearly any other result, and is quick to read.
        with _opened(folder / MAIN) as file, xr.open_dataset(file, engine="h5netcdf") as root:
            alike = root.identical(tree.to_dataset())
        return alike and read(folder)[0].identical(tree)
    return False


def refuse_users_files(folder: Path, names: Iterable[str]) -> set[str]:
    """Raises if a file that we are to write is there and not ours. Returns those that are ours."""
    ours = ownership.ours(folder)
    if (folder / ownership.LISTING).exists():  # a result that we wrote is ours even if damaged
        ours |= {MAIN} if MAIN in ownership.listed(folder) and (folder / MAIN).is_file() else set()
    elif (folder / MAIN).is_file():
        ours = _made_from_main(folder)
    if theirs := [name for name in names if name not in ours and (folder / name).exists()]:
        raise InputError(
            f"{folder} has {' and '.join(theirs)}, which you wrote or changed. Move that, or "
            "choose another folder: only files that scaffold wrote are ever replaced."
        )
    return ours


def _made_from_main(folder: Path) -> set[str]:
    """Find the files that agree with `run.nc`, in a folder that has lost or never had a listing."""
    try:
        tree, _ = read(folder)
    except InputError:
        return set()
    summary, ours = summary_of(tree), {MAIN}
    for name, text in {
        "settings.toml": tree.attrs["settings"],
        "summary.csv": csv_text(summary),
    }.items():
        with suppress(OSError, ValueError):
            ours |= {name} if (folder / name).read_text("utf-8") == text else set()
    with suppress(OSError, ValueError):
        columns = list(pd.read_csv(folder / "statistics.csv", nrows=0))
        if "accuracy_low" in columns and set(columns) <= set(statistics.describe(summary)):
            ours.add("statistics.csv")
    return ours


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    """Open a result. Given a path, HDF5 would lock it, which many clusters do not allow."""
    if not path.is_file():
        unfinished = (path.parent / JOBS).is_dir()
        advice = " Its run is unfinished: repeat the command to resume it." if unfinished else ""
        if (path.parent / FIT).is_file():
            advice = " It holds a fit, which scaffold.Fit.read opens."
        raise InputError(f"There is no {MAIN} in {path.parent}.{advice}")
    with path.open("rb") as file:
        try:
            yield file
        except Exception as error:  # HDF5 reports damage in many ways
            problem = f"{path} is damaged, or is not a scaffold result ({error!r})."
            raise InputError(problem) from None


def _netcdf(tree: xr.DataTree) -> bytes:
    """With checksums on the numbers, so that damage cannot pass for a result."""
    encoding = {
        node.path: {
            name: {"fletcher32": True}
            for name, variable in node.data_vars.items()
            if variable.dtype.kind in "biuf" and variable.size and variable.ndim
        }
        for node in tree.subtree
    }
    content = io.BytesIO()
    tree.to_netcdf(content, engine="h5netcdf", encoding=encoding)
    return content.getvalue()
