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
    """Return the coordinates of a square matrix: a name, slot and item for both of its sides."""
    coords: dict[str, Any] = {}
    for side in ("pre", "post"):
        coords[side] = list(names)
        coords[f"{side}_slot"] = (side, slot)
        coords[f"{side}_item"] = (side, item)
    return coords


def by_item(matrix: xr.DataArray, tokens: Sequence[str]) -> xr.DataArray:
    """Average the weights by slot and item, whatever the context."""
    group_of_assembly = [(slot, items[-1]) for slot, items in _slots_and_items(matrix, tokens)]
    groups, means = _group_means(matrix, group_of_assembly)
    slots, items = np.array(groups).T
    names = [f"{slot}:{tokens[item]}" for slot, item in groups]
    coords = side_labels(slots, np.array(tokens)[items], names)
    return _with_snapshots_of(matrix, means, ("pre", "post"), coords)


def by_lag(matrix: xr.DataArray, tokens: Sequence[str]) -> xr.DataArray:
    """Average the weights from item to item, over all pairs of slots that are `lag` apart.

    A negative lag is backwards.
    """
    item_weights = by_item(matrix, tokens)
    slots = int(item_weights.pre_slot.max()) + 1
    items = item_weights.sizes["pre"] // slots
    names = item_weights.pre_item.values[:items]

    # As (any snapshots, pre slot, pre item, post slot, post item).
    blocks = item_weights.values.reshape(*item_weights.shape[:-2], slots, items, slots, items)
    lags = [lag for lag in range(1 - slots, slots) if lag != 0]
    means = [blocks.diagonal(lag, axis1=-4, axis2=-2).mean(axis=-1) for lag in lags]
    coords = {"lag": lags, "pre": names, "post": names}
    return _with_snapshots_of(matrix, np.stack(means, axis=-3), ("lag", "pre", "post"), coords)


def by_function(matrix: xr.DataArray, tokens: Sequence[str], grouping: Grouping) -> xr.DataArray:
    """Average the weights by the user's groups, in sorted order.

    A group that is a tuple is named by its parts, with spaces between.
    """
    group_of_assembly = []
    for slot, items in _slots_and_items(matrix, tokens):
        group_of_assembly.append(grouping(slot, tuple(tokens[item] for item in items)))
    try:
        groups, means = _group_means(matrix, group_of_assembly)
    except TypeError:  # the groups cannot be sorted
        raise InputError("A grouping gives all text, all numbers or all tuples, or None.") from None
    if not groups:
        raise InputError("This grouping gives None for every assembly.")
    names = [" ".join(map(str, group)) if isinstance(group, tuple) else group for group in groups]
    return _with_snapshots_of(matrix, means, ("pre", "post"), {"pre": names, "post": names})


def _slots_and_items(matrix: xr.DataArray, tokens: Sequence[str]) -> list[tuple[int, list[int]]]:
    """Return each assembly's slot, and the items that it stands for, context first."""
    slots = matrix.pre_slot.values.tolist()
    names = matrix.pre_item.values.tolist()
    items_by_name = {name: items_of(name, tokens) for name in set(names)}
    return [(slot, items_by_name[name]) for slot, name in zip(slots, names, strict=True)]


def _group_means(matrix: xr.DataArray, group_of_assembly: Sequence[Any]) -> tuple[list[Any], Array]:
    """Return the groups in sorted order, and the mean weight from each to each.

    A mean is over the pairs that are connected. It is 0 for two groups that have none, as within
    a slot.
    """
    groups = sorted(set(group_of_assembly) - {None})
    membership = np.array(  # (assembly, group)
        [[assigned == group for group in groups] for assigned in group_of_assembly], float
    )
    slot = matrix.pre_slot.values
    connected = slot[:, None] != slot
    connections = membership.T @ connected @ membership
    totals = membership.T @ matrix.values @ membership
    return groups, totals / np.maximum(connections, 1)


def _with_snapshots_of(
    matrix: xr.DataArray, values: Array, dims: tuple[str, ...], coords: dict[str, Any]
) -> xr.DataArray:
    """Label grouped weights, and carry over the snapshots of the matrix that they came from."""
    snapshots = matrix.isel(pre=0, post=0, drop=True)
    return xr.DataArray(
        values, {**snapshots.coords, **coords}, (*snapshots.dims, *dims), name="weight"
    )
