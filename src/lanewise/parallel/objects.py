"""Passes an ordinary object, such as a method's `self`, to a `prange` loop.

A kernel cannot take the object itself, so it gets a named tuple of the attributes that it uses.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum
from functools import cached_property, lru_cache
from numbers import Number
from operator import itemgetter
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from lanewise.frontend import flow
from lanewise.parallel.resident import Bundle

#: The attributes that are used, each with those used of it in turn. Empty means the whole object.
Attributes = tuple[tuple[str, "Attributes"], ...]

_PASSED_WHOLE = (Number, np.generic, np.dtype, str, tuple, Enum, ModuleType, type(None), Bundle)
_ARRAY_PROTOCOLS = ("__dlpack__", "__array__", "__array_interface__", "__cuda_array_interface__")


def attributes_used(name: str, body: Sequence[ast.stmt]) -> Attributes:
    """What `body` uses of the variable `name`."""
    nodes = (node for statement in body for node in ast.walk(statement))
    parents = {node.value: node for node in nodes if isinstance(node, ast.Attribute)}

    def used_of(mentions: Sequence[ast.expr]) -> Attributes:
        if not parents.keys() >= set(mentions):
            return ()
        groups = defaultdict(list)
        for mention in mentions:
            groups[parents[mention].attr].append(parents[mention])
        return tuple((attribute, used_of(group)) for attribute, group in groups.items())

    return used_of([use for use in flow.uses(*body) if use.id == name])


def as_argument(value: Any, used: Attributes, runs_code: bool = True) -> Any:
    """`value` itself if a kernel can take it, and otherwise a named tuple of what is `used`.

    Without `runs_code`, an object whose attributes may be computed is left as it is.
    """
    if not runs_code and has_hooks(type(value)):  # type: ignore[arg-type]
        return value
    if not used or callable(value) or isinstance(value, _PASSED_WHOLE):
        return value
    if any(hasattr(type(value), protocol) for protocol in _ARRAY_PROTOCOLS):
        return value
    found = {
        name: as_argument(getattr(value, name), inner, runs_code)
        for name, inner in used
        if hasattr(value, name)
    }
    return _named_tuple(type(value).__name__, tuple(found))(found.values())


@lru_cache(256)
def _named_tuple(name: str, fields: tuple[str, ...]) -> type[tuple]:
    """`collections.namedtuple` would refuse a field such as `_count`."""
    members = {field: property(itemgetter(at)) for at, field in enumerate(fields)}
    return type(name, (tuple,), {**members, "_fields": fields, "_make": classmethod(tuple.__new__)})


def is_plain_record(cls: Any) -> bool:
    """Whether this is the class of a named tuple that runs none of the user's code unasked."""
    is_tuple = isinstance(cls, type) and cls.__bases__ == (tuple,) and "_fields" in vars(cls)
    maker = getattr(cls.__new__, "__module__", "") if is_tuple else ""
    return str(maker).startswith("namedtuple_") and not has_hooks(cls)


@lru_cache(256)
def has_hooks(cls: type) -> bool:
    """Whether a class is an iterator, or has properties or special methods written in Python."""
    return hasattr(cls, "__next__") or any(
        isinstance(member, property | cached_property)
        or (isinstance(member, FunctionType) and name[:2] == "__" and name not in _HARMLESS)
        for base in cls.__mro__
        if not str(base.__module__).startswith("lanewise")
        for name, member in vars(base).items()
    )


#: Special methods that only an explicit call reaches, or that Python generates for dataclasses.
_HARMLESS = {"__init__", "__post_init__", "__call__", "__repr__", "__eq__", "__hash__"}
_HARMLESS |= {"__setattr__", "__delattr__", "__replace__", "__getnewargs__", "__annotate_func__"}
