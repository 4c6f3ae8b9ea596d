"""Mean weights between groups of assemblies: a large matrix made small enough to read."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.spiking.code import items_of

# From an assembly's slot and tokens, context first, to its group; None leaves it out.
type Grouping = Callable[[int, tuple[str, ...]], Any]


def side_labels(slot: Array, item: Array, names: Sequence[str]) -> dict[str, Any]:
    """The coordinates of a square matrix."""
    coords: dict[str, Any] = {}
    for side in ("pre", "post"):
        coords |= {side: list(names), f"{side}_slot": (side, slot), f"{side}_item": (side, item)}
    return coords


def by_item(matrix: xr.DataArray, tokens: Sequence[str]) -> xr.DataArray:
    """By slot and item, whatever the context."""
    groups = [(slot, items[-1]) for slot, items in _assemblies(matrix, tokens)]
    found, means = _means(matrix, groups)
    slot, item = np.array(found).T
    names = [f"{s}:{tokens[i]}" for s, i in found]
    return _like(matrix, means, ("pre", "post"), side_labels(slot, np.array(tokens)[item], names))


def by_lag(matrix: xr.DataArray, tokens: Sequence[str]) -> xr.DataArray:
    """From item to item, over all pairs of slots that are `lag` apart. Negative is backwards."""
    items = by_item(matrix, tokens)
    slots = int(items.pre_slot.max()) + 1
    names = items.pre_item.values[: items.sizes["pre"] // slots]
    blocks = items.values.reshape(*items.shape[:-2], *(slots, len(names)) * 2)
    lags = [lag for lag in range(1 - slots, slots) if lag]
    means = np.stack([blocks.diagonal(lag, -4, -2).mean(axis=-1) for lag in lags], axis=-3)
    return _like(matrix, means, ("lag", "pre", "post"), {"lag": lags, "pre": names, "post": names})


def by_own(matrix: xr.DataArray, tokens: Sequence[str], grouping: Grouping) -> xr.DataArray:
    """By the user's groups, in sorted order. A tuple's parts are named with spaces between."""
    assemblies = _assemblies(matrix, tokens)
    groups = [grouping(slot, tuple(tokens[n] for n in items)) for slot, items in assemblies]
    try:
        found, means = _means(matrix, groups)
    except TypeError:
        raise InputError("A grouping gives all text, all numbers or all tuples, or None.") from None
    if not found:
        raise InputError("This grouping gives None for every assembly.")
    names = [" ".join(map(str, group)) if isinstance(group, tuple) else group for group in found]
    return _like(matrix, means, ("pre", "post"), {"pre": names, "post": names})


def _assemblies(matrix: xr.DataArray, tokens: Sequence[str]) -> list[tuple[int, list[int]]]:
    names = matrix.pre_item.values.tolist()
    items = {name: items_of(name, tokens) for name in set(names)}
    return [
        (s, items[name]) for s, name in zip(matrix.pre_slot.values.tolist(), names, strict=True)
    ]


def _means(matrix: xr.DataArray, groups: Sequence[Any]) -> tuple[list[Any], Array]:
    """Over the pairs that are connected; 0 for two groups that have none, as within a slot."""
    found = sorted(set(groups) - {None})
    member = np.array([[group == name for name in found] for group in groups], float)
    slot = matrix.pre_slot.values
    pairs = member.T @ (slot[:, None] != slot) @ member
    return found, member.T @ matrix.values @ member / np.maximum(pairs, 1)


def _like(
    matrix: xr.DataArray, values: Array, dims: tuple[str, ...], coords: dict[str, Any]
) -> xr.DataArray:
    """With the matrix's own snapshots."""
    kept = matrix.isel(pre=0, post=0, drop=True)
    return xr.DataArray(values, {**kept.coords, **coords}, (*kept.dims, *dims), name="weight")
