"""Settings as TOML."""

import json
import tomllib
from collections.abc import Collection
from pathlib import Path

import tomlkit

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
    return {path.stem: path for folder in MODEL_FOLDERS for path in sorted(folder.glob("*.toml"))}


def read_model(model: str | Path) -> Flat:
    """The settings in a TOML file, or in one of the named models."""
    path = Path(model).expanduser()
    if not path.is_file() and path.name == path.stem == str(model):
        if path.name not in named_models():
            raise unknown("model", path.name, named_models())
        path = named_models()[path.name]
    try:
        return flatten(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def to_toml(
    flat: Flat, schema: Schema, unfixed: Collection[str] = (), chosen: Collection[str] = ()
) -> str:
    """Write settings with their meanings.

    Those in `unfixed` differ within the run, and are left open. Those `chosen` are the user's.
    """
    tables: dict[str, list[str]] = {"": []}
    for key, value in flat.items():
        table = next((t for t in DOTTED if key.startswith(t)), key[: key.rfind(".") + 1])
        name, lines = key.removeprefix(table), tables.setdefault(table, [])
        if field := schema.fields.get(key):
            notes = [
                source(field, value, key in chosen),
                "ms" if key.endswith("_ms") else "",
                allowed(field),
            ]
            meaning = " ".join((field.description or name).split())
            lines.append(f"# {meaning} ({'; '.join(filter(None, notes))})")
        if key in unfixed:
            lines.append(f"# {name} = {value!r}  (left open: it differs within the run)")
            continue
        value = "None" if value is None else value  # which TOML lacks
        if isinstance(value, list):  # TOML Kit takes minutes over the columns of a large design
            lines.append(
                f"{tomlkit.key(name).as_string()} = {json.dumps(value, ensure_ascii=False)}"
            )
            continue
        if isinstance(value, str) and value.count("\n") > 1 and value[0] != "\n":
            value = tomlkit.string(value, multiline=True)
        lines.append(tomlkit.dumps({name: value}).rstrip())
    blocks = ["\n".join(tables.pop(""))]
    for table, lines in tables.items():
        heading = tomlkit.key(table.split(".")[:-1]).as_string()
        blocks.append("\n".join([f"[{heading}]", *lines]))
    return "\n\n".join(blocks) + "\n"
