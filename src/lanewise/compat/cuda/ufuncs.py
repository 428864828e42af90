"""`vectorize`, `guvectorize` and `reduce` for the CUDA target.

A result is on the device if some argument was, and otherwise a NumPy array.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from lanewise import algorithms
from lanewise.compat.cuda import signatures
from lanewise.compat.cuda.arrays import DeviceNDArray, device_array, is_cuda_array, to_device
from lanewise.compat.cuda.kernels import CUDADispatcher, jit
from lanewise.compat.cuda.refusals import UnsupportedError
from lanewise.compat.cuda.signatures import DeclaredArray, DeclaredSignature
from lanewise.compat.cuda.threads import grid
from lanewise.runtime import layout
from lanewise.support.frames import public

__all__ = ["Reduce", "guvectorize", "reduce", "vectorize"]


@jit
def _map(function: Any, out: Any, *inputs: Any) -> None:
    i = grid(1)
    if i < len(out):
        out[i] = function(*tuple(array[i] for array in inputs))


@jit
def _map_cores(function: Any, count: int, *arrays: Any) -> None:
    i = grid(1)
    if i < count:
        function(*tuple(array[i] for array in arrays))


def _element(declared: Any) -> np.dtype:
    return declared.dtype if isinstance(declared, DeclaredArray) else declared


def _rows(array: DeviceNDArray, outer: tuple[int, ...], core: tuple[int, ...]) -> DeviceNDArray:
    """`array`, broadcast to the outer shape, which then becomes one axis."""
    strides = layout.broadcast(array.shape, array.strides, outer + core)
    return array._view(0, outer + core, strides).reshape(math.prod(outer), *core)


class _Ufunc:
    """A function with a loop for each signature. Numba's decorators make it in these steps."""

    def __init__(
        self,
        func: Callable[..., Any],
        identity: Any = None,
        cache: bool = False,
        targetoptions: dict[str, Any] | None = None,
    ) -> None:
        self._untyped, self._options = CUDADispatcher(func), targetoptions or {}
        self.__name__, self.__doc__ = self._untyped.__name__, self._untyped.__doc__
        self._loops: list[tuple[DeclaredSignature, CUDADispatcher]] = []

    def add(self, sig: Any = None) -> None:
        (declared,) = signatures.parse(sig)
        self._loops.append((declared, CUDADispatcher(self._untyped, [declared], self._options)))

    def disable_compile(self) -> None:
        """It has only the signatures that it was given."""

    def build_ufunc(self) -> Any:
        return self

    def _choose(self, inputs: Sequence[Any]) -> tuple[DeclaredSignature, CUDADispatcher]:
        """The first loop that fits exactly, or else the first to which the inputs cast safely.

        Unless a loop has its very type, a number fits any of its kind or a higher one.
        """
        for casting in "no", "equiv", "safe":
            for declared, function in self._loops:
                wanted = map(_element, declared.parameters)
                if all(
                    np.can_cast(x.dtype, to, casting)
                    if x.ndim or casting == "no"
                    else np.can_cast(x.dtype, to, "same_kind") or x.dtype.kind + to.kind == "iu"
                    for x, to in zip(inputs, wanted, strict=False)
                ):
                    return declared, function
        given = ", ".join(str(x.dtype) for x in inputs)
        raise TypeError(f"`{self.__name__}` has no signature for ({given})")


def _operands(args: Sequence[Any]) -> tuple[list[Any], bool]:
    """Each as a device array or a NumPy array, and whether any is on the device."""
    on_device = [*map(is_cuda_array, args)]
    arrays = [
        to_device(x) if is_there else np.asarray(x)
        for x, is_there in zip(args, on_device, strict=True)
    ]
    return arrays, any(on_device)


def _converted(array: Any, dtype: np.dtype, stream: Any) -> DeviceNDArray:
    return to_device(array if array.dtype == dtype else array.astype(dtype), stream)


def _delivered(result: DeviceNDArray, out: Any, on_device: bool) -> Any:
    """The result, in `out` if that was given."""
    if out is None:
        return result if on_device else result.copy_to_host()
    if not is_cuda_array(out):
        out[...] = result.copy_to_host()
    elif (target := to_device(out))._memory is not result._memory:
        target[...] = result
    return to_device(out) if is_cuda_array(out) else out


def _output(
    out: Any, shape: tuple[int, ...], dtype: np.dtype, stream: Any, inputs: Sequence[DeviceNDArray]
) -> DeviceNDArray:
    """A gapless array to compute into, with the values of `out`.

    That is `out` itself, unless a thread could then overwrite the `inputs` of another.
    """
    if out is None:
        return device_array(shape, dtype, stream=stream)
    out = to_device(out) if is_cuda_array(out) else out
    if tuple(out.shape) != shape and [n for n in out.shape if n != 1] != [
        n for n in shape if n != 1
    ]:
        raise ValueError(f"the output has the shape {tuple(out.shape)}, and must have {shape}")
    array = _converted(_operands([out])[0][0], dtype, stream)
    low, high = extent = array._extent()
    others = [x._extent() for x in inputs if not (x.is_contiguous and x._extent() == extent)]
    overlaps = any(start < high and low < end for start, end in others)
    return array if array.is_contiguous and not overlaps else array.copy()


class CUDAVectorize(_Ufunc):
    """A function of numbers, applied to each element of arrays."""

    @public
    def __call__(self, *args: Any, out: Any = None, stream: Any = 0) -> Any:
        if len(args) != (count := len(self._loops[0][0].parameters)):
            raise TypeError(f"`{self.__name__}` takes {count} arguments, and got {len(args)}")
        inputs, on_device = _operands(args)
        declared, function = self._choose(inputs)
        if declared.result is None:
            raise TypeError(f"the signatures of `{self.__name__}` must give the result's type")
        shape = np.broadcast_shapes(*(x.shape for x in inputs))
        rows = [
            _rows(_converted(x, dtype, stream), shape, ())
            for x, dtype in zip(inputs, declared.parameters, strict=True)
        ]
        result = _output(out, shape, declared.result, stream, rows)
        _map.forall(result.size, stream=stream)(function._in_kernel, result.reshape(-1), *rows)
        return _delivered(result, out, on_device)

    @public
    def reduce(self, arg: Any, stream: Any = 0) -> Any:
        if arg.ndim != 1 or not arg.size:
            raise TypeError("a reduction needs an array with one dimension, and some elements")
        declared, function = self._choose([arg, arg])
        array = to_device(arg, stream)._plain()
        return algorithms.reduce(array, function._in_kernel, dtype=declared.result)[()]


class CUDAGUFuncVectorize(_Ufunc):
    """A function of arrays, applied along the leading axes of larger ones."""

    def __init__(self, func: Callable[..., Any], sig: str, *args: Any, **options: Any) -> None:
        if options.pop("writable_args", None):
            raise UnsupportedError(
                "the CUDA target has no `writable_args`", help="make those arguments outputs"
            )
        super().__init__(func, *args, **options)
        self.signature = sig
        self._inputs, self._outputs = (
            [tuple(re.findall(r"\w+", axes)) for axes in re.findall(r"\((.*?)\)", side)]
            for side in sig.partition("->")[::2]
        )

    def add(self, sig: Any = None) -> None:
        super().add(sig)
        if self._loops[-1][0].result is not None:
            raise TypeError(f"`{self.__name__}` must write its outputs, and return nothing: {sig}")

    @public
    def __call__(self, *args: Any, out: Any = None, stream: Any = 0) -> Any:
        count, wanted = len(self._inputs), len(self._outputs)
        outs = [
            *args[count:],
            *(out if isinstance(out, tuple | list) else [out] * (out is not None)),
        ]
        if len(args) < count or len(outs) not in (0, wanted):
            raise TypeError(
                f"`{self.__name__}` takes {count} inputs, and then all {wanted} outputs or none"
            )
        inputs, on_device = _operands(args[:count])
        declared, function = self._choose(inputs)
        outer, sizes = self._shapes(inputs)
        cores = [tuple(sizes[axis] for axis in axes) for axes in (*self._inputs, *self._outputs)]
        dtypes, outs = [*map(_element, declared.parameters)], outs or [None] * wanted
        arrays = [_converted(x, to, stream) for x, to in zip(inputs, dtypes, strict=False)]
        results = [
            _output(given, outer + core, to, stream, arrays)
            for given, core, to in zip(outs, cores[count:], dtypes[count:], strict=True)
        ]
        arrays += [x.reshape(outer + core) for x, core in zip(results, cores[count:], strict=True)]
        rows = [_rows(x, outer, core) for x, core in zip(arrays, cores, strict=True)]
        rows = [  # a number that is declared as an array is one of length 1
            x[:, None] if x.ndim == 1 and isinstance(entry, DeclaredArray) else x
            for x, entry in zip(rows, declared.parameters, strict=True)
        ]
        size = math.prod(outer)
        _map_cores.forall(size, stream=stream)(function._in_kernel, size, *rows)
        done = [_delivered(x, given, on_device) for x, given in zip(results, outs, strict=True)]
        return done[0] if wanted == 1 else tuple(done) or None

    def _shapes(self, inputs: Sequence[Any]) -> tuple[tuple[int, ...], dict[str, int]]:
        """The shape to loop over, and the size of each named axis."""
        outers, sizes = [], dict[str, int]()
        for at, (array, axes) in enumerate(zip(inputs, self._inputs, strict=True), 1):
            if (split := array.ndim - len(axes)) < 0:
                raise ValueError(f"argument {at} has too few axes for {self.signature}")
            outers.append(array.shape[:split])
            for axis, size in zip(axes, array.shape[split:], strict=True):
                if sizes.setdefault(axis, size) != size:
                    raise ValueError(f"`{axis}` is {sizes[axis]}, and {size} in argument {at}")
        return np.broadcast_shapes(*outers), sizes


def _decorator(make: Callable[..., _Ufunc], declared: Any, options: dict[str, Any]) -> Any:
    if options.pop("target", "cuda") != "cuda" or not declared or callable(declared):
        raise UnsupportedError(
            "here a ufunc needs signatures and `target='cuda'`", help="install Numba for the rest"
        )

    def decorate(function: Callable[..., Any]) -> Any:
        ufunc = make(function, identity=options.get("identity"), targetoptions=options)
        for each in [declared] if isinstance(declared, str) else declared:
            ufunc.add(each)
        return ufunc

    return decorate


def vectorize(ftylist_or_function: Any = (), **options: Any) -> Any:
    return _decorator(CUDAVectorize, ftylist_or_function, options)


def guvectorize(ftylist: Any, signature: str = "", **options: Any) -> Any:
    make = partial(CUDAGUFuncVectorize, sig=signature, writable_args=options.get("writable_args"))
    return _decorator(make, ftylist, options)


#: `numba.cuda.vectorizers`, where the real Numba's decorators look for the CUDA target.
vectorizers = SimpleNamespace(CUDAVectorize=CUDAVectorize, CUDAGUFuncVectorize=CUDAGUFuncVectorize)


class Reduce:
    """Combines the elements of an array with a function of two numbers."""

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        self._combine = CUDADispatcher(functor)

    @public
    def __call__(
        self, arr: Any, size: int | None = None, res: Any = None, init: Any = 0, stream: Any = 0
    ) -> Any:
        if arr.ndim != 1:
            raise TypeError("only an array with one dimension can be reduced")
        array = to_device(arr[:size], stream)._plain()
        total = array.dtype.type(init)
        if array.size:
            total = algorithms.reduce(
                array, self._combine._in_kernel, initial=total, commutative=True
            )[()]
        if res is None:
            return total
        res[0] = total
        return None


reduce = Reduce
