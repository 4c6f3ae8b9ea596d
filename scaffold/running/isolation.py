"""Keeping what the user's code learns in one job from reaching the next."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from scaffold.running.users_code import is_built_in

WRAPPERS = (staticmethod, classmethod)

_one_at_a_time = threading.RLock()  # classes belong to the whole process


@contextmanager
def fresh_class_data(*classes: type) -> Iterator[None]:
    """Give the user's classes copies of their data for one job, and put the originals back after.

    A copy of an instance still shares a class attribute such as `weights = np.zeros(9)`, and a
    default argument such as `seen=[]`.
    """
    with _one_at_a_time, ExitStack() as restore:
        for kind in _users_classes(classes):
            for name, member in list(vars(kind).items()):
                function = member.__func__ if isinstance(member, WRAPPERS) else member
                if isinstance(function, FunctionType):
                    _lend_copy(function, "__defaults__", restore)
                    _lend_copy(function, "__kwdefaults__", restore)
                elif not name.startswith(("__", "_abc", "model_config")) and _is_data(member):
                    _lend_copy(kind, name, restore)
        yield


def _users_classes(classes: tuple[type, ...]) -> set[type]:
    """Find the user's among these classes, their bases, and any readout that they hold."""
    held = [
        member
        for kind in classes
        for base in kind.__mro__
        for member in vars(base).values()
        if isinstance(member, type)
    ]
    bases = {base for kind in (*classes, *held) for base in kind.__mro__}
    return {kind for kind in bases if not is_built_in(kind) and _is_ours_to_change(kind)}


def _is_ours_to_change(kind: type) -> bool:
    return any(is_built_in(base) for base in kind.__mro__)  # unlike `object` or pydantic's model


def _is_data(member: Any) -> bool:
    """Tell whether a class attribute can hold state, as an array or a bound method can."""
    descriptor = hasattr(member, "__get__") and not isinstance(member, partial | MethodType)
    return not isinstance(member, type) and not descriptor


def _lend_copy(owner: Any, name: str, restore: ExitStack) -> None:
    original = vars(owner)[name] if isinstance(owner, type) else getattr(owner, name)
    with suppress(TypeError):  # an open file or a lock has no copy, and holds nothing learnt
        setattr(owner, name, deepcopy(original))
        restore.callback(setattr, owner, name, original)
