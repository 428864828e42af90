"""Translates calls of `np.random` and `random`, so that they continue the global streams."""

from __future__ import annotations

import inspect
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.frontend.context import Context
from lanewise.frontend.values import FLOAT64, INT64, Kind, View
from lanewise.parallel.hostloops import distributions, lists, operations, sampling, twister
from lanewise.parallel.hostloops.failures import not_compiled
from lanewise.parallel.hostloops.heap import NUMPY_GENERATOR, PYTHON_GENERATOR
from lanewise.parallel.hostloops.numbers import HostNumber, converted, number
from lanewise.parallel.hostloops.rows import is_list

#: Each function's parameters have NumPy's names and order. `rand` and `randn` take lengths.
_OF_NUMPY = {
    **dict.fromkeys(("rand", "random", "random_sample"), twister.fraction),
    **dict.fromkeys(("randn", "standard_normal"), distributions.standard_normal),
    **{
        name: getattr(distributions, name)
        for name in ("uniform", "normal", "lognormal", "exponential", "gamma", "beta")
    },
    **{name: getattr(distributions, name) for name in ("randint", "poisson", "binomial")},
}
#: The functions that give integers, and their parameters that take them.
_INTEGERS = {"randint": ("low", "high"), "poisson": (), "binomial": ("n",)}


def draw(context: Context, callee: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A method of a generator, which only the global ones have compiled."""
    name = callee.__name__
    is_numpys = callee.__self__ is np.random.mtrand._rand
    if not (is_numpys or callee.__self__ is random._inst):
        raise not_compiled("a generator other than the global ones of `np.random` and `random`")
    # Reads of these modules are not recorded, but the program may replace the function.
    context.captures.read(dict.get, vars(np.random if is_numpys else random), name)
    if is_numpys and name in _OF_NUMPY:
        return _distribution(context, name, args, kwargs)
    if not (is_numpys or kwargs) and (own := _python_primitive(context, name, args)):
        state = lists.own_row(context, PYTHON_GENERATOR).words
        return operations.as_python(context, context.call(own[0], state, *own[1:]))
    function = _numpy_sampler(name, *args[:1]) if is_numpys else sampling.OF_PYTHON.get(name)
    if function is None:
        raise not_compiled(f"this call of `{name}`")
    return operations.from_library(context, function, *args, **kwargs)


def _python_primitive(context: Context, name: str, args: Sequence[Any]) -> tuple | None:
    """The function and arguments for a call on which `sampling` builds."""
    if name == "random" and not args:
        return (twister.fraction,)
    if name.startswith("_randbelow"):
        return distributions.below, _parameter(context, name, *args, INT64)  # type: ignore[call-arg]
    given = [x.constant() if isinstance(x, HostNumber) else x for x in args]
    is_standard = [*map(type, given)] == [float, float] and given == [0, 1]
    return (distributions.box_muller,) if name == "gauss" and is_standard else None


def _numpy_sampler(name: str, first: Any = None) -> Any:
    rank = len(first.shape) if isinstance(first, View) and not first.is_record else None
    if isinstance(first, HostNumber):
        table = {"permutation": sampling.permutation_of_range, "choice": sampling.choice_of_range}
        return table.get(name) if first.is_exact and np.uint64 not in first.classes else None
    if name == "shuffle" and (rank or is_list(first)):
        return sampling.shuffle_rows if rank and rank > 1 else sampling.shuffle_list
    if name == "permutation" and rank:
        return sampling.permutation_of_rows
    return sampling.choice_of_items if name == "choice" else None


def _distribution(context: Context, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A function of `np.random`, whose parameters are numbers."""
    function, integers = _OF_NUMPY[name], _INTEGERS.get(name)
    _, *parameters = inspect.signature(function.python_function).parameters.values()
    size = inspect.Parameter("size", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)
    if name in ("rand", "randn"):  # which take no `size`
        args = [tuple(args) or None]
    try:
        bound = inspect.Signature([*parameters, size]).bind(*args, **kwargs)
    except TypeError:
        raise not_compiled(f"this call of `{name}`") from None
    bound.apply_defaults()
    shape = bound.arguments.pop("size")
    given = [
        x
        if x is None
        else _parameter(context, name, x, INT64 if key in (integers or ()) else FLOAT64)
        for key, x in bound.arguments.items()
    ]
    state = lists.own_row(context, NUMPY_GENERATOR).words
    if shape is None:
        return operations.as_python(context, context.call(function, state, *given))
    dtype = float if integers is None else np.int64
    array = context.call(np.empty, operations.position(context, shape), dtype)
    return context.call(distributions.filled, array, function, state, *given)


def _parameter(context: Context, name: str, value: Any, to: Kind) -> Any:
    x = number(context, value)
    if to is INT64 and (not x.is_exact or np.uint64 in x.classes):
        raise not_compiled(f"this call of `{name}`")
    return converted(context, x, to)
