"""Functions of kernels as JAX operations, with derived gradients. This module needs JAX."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial, wraps
from itertools import compress, islice
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.experimental.buffer_callback import buffer_callback

from lanewise.errors import GradientError, LaunchError
from lanewise.gradients import operations
from lanewise.gradients.captures import ForwardCall
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.creation import asarray
from lanewise.runtime.devices import get_device
from lanewise.runtime.interop.dlpack import CUDA
from lanewise.runtime.memory.copying import to_host
from lanewise.support.frames import public

__all__ = ["op"]

_ARRAY = object()  # stands for an array among the arguments
#: A call's stamp and its digests go to its backward pass in an array like this, in two words each.
_TOKEN = jax.ShapeDtypeStruct((128,), np.uint32)


@public
def op(function: Callable[..., Any], /) -> Callable[..., Any]:
    """Makes a function of JAX's arrays of one that takes Arrays and returns new ones.

    It works under `jit`, `grad` and `vmap`. Arguments that are not arrays must be hashable, and
    are passed on as they are.
    """

    @lru_cache(64)
    def traced(layout: tuple[Any, ...], names: tuple[str, ...]) -> Callable[..., Any]:
        def bound(*arrays: Array) -> Any:
            given, count = iter(arrays), len(layout) - len(names)
            values = [next(given) if x is _ARRAY else x for x, *_ in layout]
            return function(*values[:count], **dict(zip(names, values[count:], strict=True)))

        return jax.jit(_differentiable(bound))

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        values = [*args, *kwargs.values()]
        are_arrays = [isinstance(value, jax.Array | np.ndarray) for value in values]
        pairs = zip(values, are_arrays, strict=True)
        layout = tuple(_key(_ARRAY if is_array else x) for x, is_array in pairs)
        return traced(layout, tuple(kwargs))(*compress(values, are_arrays))

    return call


def _key(value: Any) -> tuple[Any, ...]:
    """Its text tells apart some values that are equal: 0.0 and -0.0, or `(1,)` and `(1.0,)`."""
    kind: Any = type(value)
    return value, kind, None if kind.__repr__ is object.__repr__ else repr(value)


def _differentiable(function: operations.Function) -> Callable[..., Any]:
    backward_pass = operations.BackwardPass()
    # Under `vmap`, JAX runs the backward pass of a branch that was not taken too. The token is
    # then unset, which shows as it lacks this stamp.
    stamp = id(backward_pass)

    def outline(values: Sequence[Any]) -> tuple[list[Array], Callable[..., Any]]:
        """Arrays like the results, and what returns a list of those as the function does."""
        device = get_device("cuda" if jax.default_backend() == "gpu" else "cpu")
        blanks = [operations.read_only(allocate(x.shape, x.dtype, device)) for x in values]
        found, is_tuple = operations.outline(function, blanks)
        return found, tuple if is_tuple else itemgetter(0)

    def run(*values: Any) -> Any:
        like, returned = outline(values)
        return returned(_foreign_call(lambda *x: operations.results(function, x)[0], like, values))

    def remember(*arrays: Array) -> list[Any]:
        found, call = operations.remember(function, arrays)
        token = np.array([stamp, *islice(call.digests, _TOKEN.size // 2)], np.int64)
        return [*found, np.resize(token.view(_TOKEN.dtype), _TOKEN.shape)]

    def forward(*primals: Any) -> Any:
        values = [primal.value for primal in primals]
        like, returned = outline(values)
        *results, token = _foreign_call(remember, [*like, _TOKEN], values)
        # JAX keeps the structure of a residual as it is, so that can say which are wanted.
        return returned(results), (values, [() if x.perturbed else None for x in primals], token)

    def backward(residuals: Any, cotangents: Any) -> tuple[Any, ...]:
        values, wanted = residuals[0], [each is not None for each in residuals[1]]
        seeds = cotangents if isinstance(cotangents, tuple) else (cotangents,)
        counts = [not isinstance(x, SymbolicZero) and x.dtype != jax.dtypes.float0 for x in seeds]

        def pull_back(token: Array, *arrays: Array) -> Sequence[Array]:
            arguments, given = arrays[: len(wanted)], iter(arrays[len(wanted) :])
            weights = [next(given) if each else None for each in counts]
            first, *digests = to_host(token).view(np.int64).tolist()
            call = ForwardCall(digests, [x.strides for x in arguments]) if first == stamp else None
            return backward_pass(function, arguments, wanted, weights, call)

        # For complex numbers JAX's gradients are the conjugates of ours.
        inputs = [residuals[2], *values, *(seed.conj() for seed in compress(seeds, counts))]
        gradients = iter(_foreign_call(pull_back, [*compress(values, wanted)], inputs))
        return tuple(next(gradients).conj() if each else None for each in wanted)

    operation = jax.custom_vjp(run)
    operation.defvjp(forward, backward, symbolic_zeros=True)
    return operation


def _foreign_call(work: Callable[..., Any], like: Sequence[Any], values: Sequence[Any]) -> Any:
    """Has XLA call `work` on its own buffers, and copy the results into arrays like `like`."""
    expected = _forms(like)

    def callback(context: Any, outputs: Sequence[Any], *inputs: Any) -> None:
        view = partial(_array, context)
        results = work(*(operations.read_only(view(buffer)) for buffer in inputs))
        if (found := _forms(results)) != expected:
            raise LaunchError(
                f"an op's function returned {found}, and when JAX traced it, {expected}",
                help="pass it as arguments all that decides the shapes and types of its results",
            )
        for output, result in zip(outputs, results, strict=True):
            view(output)[...] = result

    shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in like]
    call = jax.custom_jvp(buffer_callback(callback, shapes, vmap_method="sequential"))
    call.defjvp(_refuse_second_derivative)
    return call(*values)


def _forms(arrays: Sequence[Any]) -> list[tuple[tuple[int, ...], np.dtype]]:
    return [(array.shape, array.dtype) for array in arrays]


def _refuse_second_derivative(*_: Any) -> Any:
    raise GradientError(
        "a lanewise op has no second derivative", help="write this part with JAX's own operations"
    )


def _array(context: Any, buffer: Any) -> Array:
    kind, index = buffer.__dlpack_device__()
    device = get_device(f"cuda:{index}" if kind == CUDA else "cpu")
    if kind == CUDA:
        device.follow(context.stream)
    array = asarray(buffer, device=device, copy=False)
    return Array(array._memory, array._address, array.dtype, array.shape, array.strides)
