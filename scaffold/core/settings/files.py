"""Settings as TOML."""

import json
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import tomlkit
from pydantic.fields import FieldInfo

from scaffold.core.errors import InputError, unknown
from scaffold.core.hashes import PACKAGE
from scaffold.core.settings.schema import Schema, allowed, source
from scaffold.core.settings.section import Flat, flatten
from scaffold.core.text import read_text

# Inside the package in a wheel, and beside it in a checkout.
MODEL_FOLDERS = (PACKAGE.parent / "models", PACKAGE / "models")
# Tables whose own keys have dots in them.
DOTTED = ("vary.", "ranges.", "design.", "provenance.inputs.")


def named_models() -> dict[str, Path]:
    """Return the files of the models that come with the package, by name."""
    models = {}
    for folder in MODEL_FOLDERS:
        for path in sorted(folder.glob("*.toml")):
            models[path.stem] = path
    return models


def read_model(model: str | Path) -> Flat:
    """Read the settings in a TOML file, or in one of the named models."""
    path = Path(model).expanduser()
    is_bare_name = path.name == path.stem == str(model)  # with no folder and no suffix
    if not path.is_file() and is_bare_name:
        models = named_models()
        if path.name not in models:
            raise unknown("model", path.name, models)
        path = models[path.name]
    try:
        return flatten(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def to_toml(
    flat: Flat, schema: Schema, unfixed: Collection[str] = (), chosen: Collection[str] = ()
) -> str:
    """Write settings as TOML, each under a comment with its meaning.

    The keys in `unfixed` differ within the run, and are left open. The keys in `chosen` were set
    by the user.
    """
    tables: dict[str, list[str]] = {"": []}  # lines, by the prefix of their keys
    for key, value in flat.items():
        prefix = _table_prefix(key)
        name = key.removeprefix(prefix)
        lines = tables.setdefault(prefix, [])
        if key in schema.fields:
            lines.append(_comment(name, schema.fields[key], value, chosen=key in chosen))
        if key in unfixed:
            lines.append(f"# {name} = {value!r}  (left open: it differs within the run)")
        else:
            lines.append(_assignment(name, value))

    blocks = ["\n".join(tables.pop(""))]
    for prefix, lines in tables.items():
        heading = tomlkit.key(prefix.split(".")[:-1]).as_string()
        blocks.append("\n".join([f"[{heading}]", *lines]))
    return "\n\n".join(blocks) + "\n"


def _table_prefix(key: str) -> str:
    """Return the start of a key that names its TOML table, with the dot; "" at the top level."""
    for prefix in DOTTED:
        if key.startswith(prefix):
            return prefix
    return key[: key.rfind(".") + 1]


def _comment(name: str, field: FieldInfo, value: Any, chosen: bool) -> str:
    """Write the comment above a setting: its meaning, source, unit and range."""
    meaning = " ".join((field.description or name).split())
    unit = "ms" if name.endswith("_ms") else ""
    notes = [source(field, value, chosen), unit, allowed(field)]
    return f"# {meaning} ({'; '.join(note for note in notes if note)})"


def _assignment(name: str, value: Any) -> str:
    """Write `name = value` in TOML."""
    if value is None:  # which TOML lacks
        value = "None"
    if isinstance(value, list):  # TOML Kit takes minutes over the columns of a large design
        return f"{tomlkit.key(name).as_string()} = {json.dumps(value, ensure_ascii=False)}"
    if isinstance(value, str) and value.count("\n") > 1 and not value.startswith("\n"):
        value = tomlkit.string(value, multiline=True)
    return tomlkit.dumps({name: value}).rstrip()
