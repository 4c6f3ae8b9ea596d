"""Keeping what the user's code learns in one job from reaching the next."""

import pickle
import random
import sys
import threading
from collections import Counter
from collections.abc import Iterator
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
_watched = Counter[str]()


def copy_of[T](thing: T) -> T:
    """Copy a thing and all that it holds, except for modules."""
    try:
        return deepcopy(thing, {id(module): module for module in list(sys.modules.values())})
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
    own = _users_classes(classes)
    with ExitStack() as restore:
        if own:
            restore.enter_context(_one_at_a_time)
        for kind in own:
            for name, member in list(vars(kind).items()):
                is_wrapped = isinstance(member, staticmethod | classmethod)
                function = member.__func__ if is_wrapped else member
                if isinstance(function, FunctionType):
                    _lend_copy(function, "__defaults__", function.__defaults__, restore)
                    _lend_copy(function, "__kwdefaults__", function.__kwdefaults__, restore)
                elif not name.startswith(("__", "_abc", "model_config")) and _is_data(member):
                    _lend_copy(kind, name, member, restore)
        yield


@contextmanager
def watching_globals(code_hash: str, *classes: type) -> Iterator[list[str]]:
    """Give a list that ends up with a warning for each kind of state that no copy covers."""
    warnings: list[str] = []
    _watched[code_hash] += 1
    if _watched[code_hash] > WATCHED_JOBS:
        yield warnings
        return
    variables, generators = hash_state(*classes), _global_generators()
    yield warnings
    if hash_state(*classes) != variables:
        warnings.append(
            "Your code changed a variable outside its classes, such as a global list or array. If "
            "that holds anything learnt, or random numbers, subjects and conditions have "
            "influenced each other: keep such things inside learn."
        )
    if _global_generators() != generators:
        warnings.append(
            "Your code used the global generator of np.random or random. Unless it seeds that for "
            "each subject, conditions are not paired and the run cannot be repeated: draw from "
            "subject.rng."
        )


def _global_generators() -> bytes:
    return pickle.dumps((np.random.get_state(), random.getstate()))


def _users_classes(classes: tuple[type, ...]) -> set[type]:
    """Find the user's among these classes, their bases, and any readout that they hold."""
    if all(map(is_built_in, classes)):
        return set()
    held = [
        member
        for kind in classes
        for base in kind.__mro__
        for member in vars(base).values()
        if isinstance(member, type) and any(map(is_built_in, member.__mro__))
    ]
    bases = {base for kind in (*classes, *held) for base in kind.__mro__ if not is_built_in(base)}
    # One that derives from ours is the user's even if it is installed like a library.
    return {
        base
        for base in bases
        if any(map(is_built_in, base.__mro__)) or not is_library(base.__module__.split(".")[0])
    }


def _is_data(member: Any) -> bool:
    """Tell whether a class attribute can hold state, as an array or a bound method can."""
    descriptor = hasattr(member, "__get__") and not isinstance(member, partial | MethodType)
    return not isinstance(member, type) and not descriptor


def _lend_copy(owner: Any, name: str, original: Any, restore: ExitStack) -> None:
    with suppress(InputError):  # an open file or a lock has no copy, and holds nothing learnt
        setattr(owner, name, _copy_but_for_markers(original))
        restore.callback(setattr, owner, name, original)


def _copy_but_for_markers(value: Any) -> Any:
    """Keep a bare `object()` as it is, since code tells it by its identity."""
    if type(value) is tuple:
        return tuple(map(_copy_but_for_markers, value))
    if type(value) is dict and any(type(each) is object for each in value.values()):
        return {key: _copy_but_for_markers(each) for key, each in value.items()}
    return value if value is None or type(value) is object else copy_of(value)
