"""Keeping what the user's code learns in one job from reaching the next."""

import pickle
import random
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from scaffold.core.errors import InputError
from scaffold.running.users_code import hash_state, is_built_in, is_library

WATCHED_JOBS = 4  # of each learner in each process, since hashing large data takes time

_one_at_a_time = threading.RLock()  # classes belong to the whole process
_jobs_seen = Counter[str]()  # by the hash of their code


def copy_of[T](thing: T) -> T:
    """Copy a thing and all that it holds, except for modules."""
    with suppress(TypeError):  # most things hold no module, and listing them all takes time
        return deepcopy(thing)
    not_copied = {id(module): module for module in list(sys.modules.values())}
    try:
        return deepcopy(thing, not_copied)
    except TypeError as error:
        raise InputError(
            f"Each job gets its own copy of your task and learner, but Python {error}. Open or "
            "make that inside the method that uses it."
        ) from None


@contextmanager
def fresh_class_data(*classes: type) -> Iterator[None]:
    """Give the user's classes copies of their data for a while, and put the originals back after.

    A copy of an instance still shares a class attribute such as `weights = np.zeros(9)`, and a
    default argument such as `seen=[]`.
    """
    users_classes = _users_classes(classes)
    with ExitStack() as restore:
        if users_classes:
            restore.enter_context(_one_at_a_time)
        for kind in users_classes:
            _swap_class_data(kind, restore)
        yield


@contextmanager
def watching_globals(code_hash: str, *classes: type) -> Iterator[list[str]]:
    """Give a list that ends up with a warning for each kind of state that no copy covers."""
    warnings: list[str] = []
    _jobs_seen[code_hash] += 1
    if _jobs_seen[code_hash] > WATCHED_JOBS:
        yield warnings
        return
    variables_before = hash_state(*classes)
    generators_before = _global_generators()
    yield warnings
    if hash_state(*classes) != variables_before:
        warnings.append(
            "Your code changed a variable outside its classes, such as a global list or array. If "
            "that holds anything learnt, or random numbers, subjects and conditions have "
            "influenced each other: keep such things inside learn."
        )
    if _global_generators() != generators_before:
        warnings.append(
            "Your code used the global generator of np.random or random. Unless it seeds that for "
            "each subject, conditions are not paired and the run cannot be repeated: draw from "
            "subject.rng."
        )


def _global_generators() -> bytes:
    """Return the state of NumPy's and Python's global random generators."""
    return pickle.dumps((np.random.get_state(), random.getstate()))


def _users_classes(classes: tuple[type, ...]) -> set[type]:
    """Find the user's among these classes, their bases, and any readout that they hold."""
    if all(map(is_built_in, classes)):
        return set()
    held = []
    for base in _with_bases(classes):
        for member in vars(base).values():
            if isinstance(member, type) and _derives_from_ours(member):
                held.append(member)
    candidates = set(_with_bases([*classes, *held]))
    return {kind for kind in candidates if _is_users_class(kind)}


def _with_bases(classes: Iterable[type]) -> Iterator[type]:
    for kind in classes:
        yield from kind.__mro__


def _derives_from_ours(kind: type) -> bool:
    return any(map(is_built_in, kind.__mro__))


def _is_users_class(kind: type) -> bool:
    if is_built_in(kind):
        return False
    # One that derives from ours is the user's even if it is installed like a library.
    return _derives_from_ours(kind) or not is_library(kind.__module__.split(".")[0])


def _swap_class_data(kind: type, restore: ExitStack) -> None:
    """Swap in copies of a class's attributes and of its methods' default arguments."""
    for name, member in list(vars(kind).items()):
        is_wrapped = isinstance(member, staticmethod | classmethod)
        function = member.__func__ if is_wrapped else member
        if isinstance(function, FunctionType):
            _swap_in_copy(function, "__defaults__", function.__defaults__, restore)
            _swap_in_copy(function, "__kwdefaults__", function.__kwdefaults__, restore)
        elif not name.startswith(("__", "_abc", "model_config")) and _is_data(member):
            _swap_in_copy(kind, name, member, restore)


def _is_data(member: Any) -> bool:
    """Tell whether a class attribute can hold state, as an array or a bound method can."""
    descriptor = hasattr(member, "__get__") and not isinstance(member, partial | MethodType)
    return not isinstance(member, type) and not descriptor


def _swap_in_copy(owner: Any, name: str, original: Any, restore: ExitStack) -> None:
    """Replace an attribute with a copy, until `restore` closes."""
    with suppress(InputError):  # an open file or a lock has no copy, and holds nothing learnt
        setattr(owner, name, _copy_keeping_sentinels(original))
        restore.callback(setattr, owner, name, original)


def _copy_keeping_sentinels(value: Any) -> Any:
    """Copy a value, but keep a bare `object()` as it is, since code tells it by its identity."""
    if value is None or type(value) is object:
        return value
    if type(value) is tuple:
        return tuple(map(_copy_keeping_sentinels, value))
    if type(value) is dict and any(type(item) is object for item in value.values()):
        return {key: _copy_keeping_sentinels(item) for key, item in value.items()}
    return copy_of(value)
