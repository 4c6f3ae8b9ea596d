"""Settings as TOML."""

import tomllib
from collections.abc import Collection
from pathlib import Path

import tomlkit

from scaffold.errors import InputError, unknown
from scaffold.settings.layers import Flat, allowed, fields, flatten
from scaffold.settings.section import Section
from scaffold.text import read_text

PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, and beside it in a checkout.
MODEL_FOLDERS = (PACKAGE.parent / "models", PACKAGE / "models")


def named_models() -> dict[str, Path]:
    return {path.stem: path for folder in MODEL_FOLDERS for path in sorted(folder.glob("*.toml"))}


def read_model(model: str | Path) -> Flat:
    """The settings in a TOML file, or in one of the named models."""
    path = Path(model)
    if not path.is_file() and path.name == path.stem == str(model):
        if path.name not in named_models():
            raise unknown("model", path.name, named_models())
        path = named_models()[path.name]
    try:
        return flatten(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def to_toml(flat: Flat, task: type[Section], unfixed: Collection[str] = ()) -> str:
    """Settings with their meanings. Those in `unfixed` differ within the run, and are left open."""
    tables: dict[str, list[str]] = {"": []}
    for key, value in flat.items():
        if key.startswith("vary."):
            table, name = key.split(".", 1)
        else:
            table, _, name = key.rpartition(".")
        lines = tables.setdefault(table, [])
        if field := fields(task).get(key):
            paper = isinstance(extra := field.json_schema_extra, dict) and extra.get("paper")
            notes = ["paper's" if paper else "ours", "ms" * key.endswith("_ms"), allowed(field)]
            lines.append(f"# {field.description or name} ({'; '.join(filter(None, notes))})")
        multiline = isinstance(value, str) and value.count("\n") > 1 and value[0] != "\n"
        entry = tomlkit.dumps({name: tomlkit.string(value, multiline=True) if multiline else value})
        left_open = f"# {name} = {value!r}  (left open: it differs by learner or grid point)"
        lines.append(left_open if key in unfixed else entry.rstrip())
    blocks = ("\n".join([f"[{table}]"] * bool(table) + lines) for table, lines in tables.items())
    return "\n\n".join(blocks) + "\n"
