"""The base of every group of settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    """Bounded, read-only settings."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


def setting(default: Any, meaning: str, *, paper: bool = False, **bounds: Any) -> Any:
    """Declare a setting. `paper` marks a value from a source paper; `bounds` are pydantic's."""
    return Field(default, description=meaning, json_schema_extra={"paper": paper}, **bounds)
