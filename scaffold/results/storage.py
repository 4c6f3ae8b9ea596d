"""A result's folder: `run.nc`, which holds everything, and the files that are made from it."""

import io
from collections.abc import Hashable, Iterable, Iterator, Mapping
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
MAIN = "run.nc"
FIT = "fit.json"
JOBS = "scaffold-jobs"
FIGURES = "figures"
FIGURE_ENDINGS = (".png", ".svg", ".pdf")


def file_names(sweep: bool, indices: bool) -> list[str]:
    """List the files that a result may have, so they can be checked for before the work."""
    names = [MAIN, "settings.toml", "summary.csv"]
    if indices:
        names.append("sensitivity.csv")
    if sweep:
        names.append("statistics.csv")
    return names


def read(folder: str | Path) -> tuple[xr.DataTree, Path]:
    """Load a saved result's tree, and return it with the folder that it is in."""
    path = Path(folder).expanduser()
    if not path.is_file():
        path = path / MAIN
    with _opened(path) as file, xr.open_datatree(file, engine="h5netcdf") as tree:
        version = int(tree.attrs["format_version"])
        tree.load()
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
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
    contents[MAIN] = _netcdf(tree)
    replace_result(folder, contents, overwrite, already_saved=_holds_result(folder, tree))


def replace_result(
    folder: Path, contents: Mapping[str, bytes], overwrite: bool, already_saved: bool
) -> None:
    """Put these files in the place of all that we wrote here before.

    `already_saved` says that the folder holds this very result. To replace any other takes
    `overwrite`, and removes its figures too.
    """
    ours = refuse_users_files(folder, contents)
    old = sorted(ours, key=lambda name: name not in (MAIN, FIT))  # the main file goes first
    has_another = not already_saved and any((folder / name).exists() for name in (MAIN, FIT))
    if has_another and not overwrite:
        raise InputError(
            f"{folder} holds another result. Choose another folder, or discard that result with "
            "overwrite=True."
        )
    # Figures beside the result stay: they were put here on purpose.
    outdated = [name for name in old if not name.endswith(FIGURE_ENDINGS)]
    ownership.write(folder, contents, old, remove=outdated)
    if has_another:
        for name in ownership.unchanged_files(folder / FIGURES):
            (folder / FIGURES / name).unlink()


def stamp(folder: Path) -> list[tuple[int, int]]:
    """Return file sizes and times that change whenever a result is saved in this folder."""
    states = [(folder / name).stat() for name in (MAIN, FIT) if (folder / name).exists()]
    return [(state.st_size, state.st_mtime_ns) for state in states]


def _holds_result(folder: Path, tree: xr.DataTree) -> bool:
    """Tell whether the folder has this very result."""
    with suppress(InputError):
        # The summary differs for nearly any other result, and is quick to read.
        with _opened(folder / MAIN) as file, xr.open_dataset(file, engine="h5netcdf") as root:
            same_summary = root.identical(tree.to_dataset())
        return same_summary and read(folder)[0].identical(tree)
    return False


def refuse_users_files(folder: Path, names: Iterable[str]) -> set[str]:
    """Refuse to write any of these names over a user's file. Return the files that are ours."""
    ours = _our_files(folder)
    users_files = [name for name in names if name not in ours and (folder / name).exists()]
    if users_files:
        raise InputError(
            f"{folder} has {' and '.join(users_files)}, which you wrote or changed. Move that, or "
            "choose another folder: only files that scaffold wrote are ever replaced."
        )
    return ours


def _our_files(folder: Path) -> set[str]:
    """Find the files that we wrote, from the folder's listing or else from its `run.nc`."""
    ours = ownership.unchanged_files(folder)
    if (folder / ownership.LISTING).exists():
        if MAIN in ownership.listed(folder) and (folder / MAIN).is_file():
            ours.add(MAIN)  # a result that we wrote is ours even if damaged
    elif (folder / MAIN).is_file():
        ours = _made_from_main(folder)
    return ours


def _made_from_main(folder: Path) -> set[str]:
    """Find the files that agree with `run.nc`, in a folder that has lost or never had a listing."""
    try:
        tree, _ = read(folder)
    except InputError:
        return set()
    summary = summary_of(tree)
    expected = {"settings.toml": tree.attrs["settings"], "summary.csv": csv_text(summary)}
    ours = {MAIN}
    for name, text in expected.items():
        with suppress(OSError, ValueError):
            if (folder / name).read_text("utf-8") == text:
                ours.add(name)
    with suppress(OSError, ValueError):
        columns = list(pd.read_csv(folder / "statistics.csv", nrows=0))
        if "accuracy_low" in columns and set(columns) <= set(statistics.describe(summary)):
            ours.add("statistics.csv")
    return ours


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    """Open a result. Given a path, HDF5 would lock it, which many clusters do not allow."""
    if not path.is_file():
        raise InputError(f"There is no {MAIN} in {path.parent}.{_advice_if_missing(path.parent)}")
    with path.open("rb") as file:
        try:
            yield file
        except Exception as error:  # HDF5 reports damage in many ways
            problem = f"{path} is damaged, or is not a scaffold result ({error!r})."
            raise InputError(problem) from None


def _advice_if_missing(folder: Path) -> str:
    """Say what to do about a folder that has no `run.nc`, if its other files tell."""
    if (folder / FIT).is_file():
        return " It holds a fit, which scaffold.Fit.read opens."
    if (folder / JOBS).is_dir():
        return " Its run is unfinished: repeat the command to resume it."
    return ""


def _netcdf(tree: xr.DataTree) -> bytes:
    """Encode a tree as NetCDF, with checksums so that damage cannot pass for a result."""
    encoding = {node.path: _checksum_encoding(node) for node in tree.subtree}
    content = io.BytesIO()
    tree.to_netcdf(content, engine="h5netcdf", encoding=encoding)
    return content.getvalue()


def _checksum_encoding(node: xr.DataTree) -> dict[Hashable, dict[str, bool]]:
    """Ask for a checksum on each array of numbers that is neither empty nor a scalar."""
    return {
        name: {"fletcher32": True}
        for name, variable in node.data_vars.items()
        if variable.dtype.kind in "biuf" and variable.size and variable.ndim
    }
