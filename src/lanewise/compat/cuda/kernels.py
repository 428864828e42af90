"""`cuda.jit`, and the launch of what it makes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from lanewise.compat.cuda import divergence, signatures
from lanewise.compat.cuda.arguments import PLAIN_TYPES, adapted, any_exported
from lanewise.compat.cuda.capture import copied, frozen
from lanewise.compat.cuda.dialect import (
    CUDA,
    CUDA_DEBUG,
    CapturedArrayError,
    Compilation,
    NarrowerViewError,
    current,
)
from lanewise.compat.cuda.generated import source_of
from lanewise.compat.cuda.refusals import UnsupportedError
from lanewise.compat.cuda.signatures import DeclaredSignature
from lanewise.compat.cuda.streams import as_stream
from lanewise.compat.exceptions import typing_error
from lanewise.errors import CompileError, LanewiseError, LaunchError, NeedsGroupError
from lanewise.frontend.function import DeviceFunction, UserFunction, decorate
from lanewise.frontend.translate import Translation, translate
from lanewise.ir.signature import Arg, ArrayArg, ScalarArg, Signature
from lanewise.jit import arguments
from lanewise.jit.kernel import Kernel, prepare
from lanewise.language import NdRange, Range
from lanewise.language.running import running
from lanewise.runtime.array import Array
from lanewise.runtime.backend import Device
from lanewise.runtime.tasks import Task
from lanewise.support.frames import BARE_RAISE_HIDES, hide_frames, public

__all__ = ["jit"]

MAX_BLOCK = 1024
_FORALL_BLOCK = 256


class CudaFunction(DeviceFunction):
    """What a `cuda.jit` function is when a kernel calls it."""

    declared: Sequence[DeclaredSignature] = ()
    is_always_inlined = False
    #: The argument types of the call that is being translated. Numba makes one function for each.
    specialization: tuple[Any, ...] | None = None
    #: Gives the function with the values that it captured for those types.
    as_compiled: Callable[[tuple[Any, ...]], UserFunction]

    def convert(self, args: Sequence[Arg]) -> tuple[Sequence[Any] | None, Any] | None:
        if not self.is_always_inlined:
            self.specialization = _types(args)
            self.python_function = self.as_compiled(self.specialization).python_function
        if not self.declared or len(args) < len(self.parameters):
            return None
        best = signatures.closest(self.__name__, self.declared, args)
        return signatures.numbers_only(best.parameters), signatures.numbers_only(best.result)


class _Geometry(NamedTuple):
    """A launch's threads, alone and in blocks. Most kernels never ask about their block."""

    flat: Range
    grouped: NdRange
    sizes: dict[str, tuple[int, ...]]  # by CUDA's names


class CUDADispatcher(Kernel):
    """A kernel or a device function. Launch it with `k[blocks, threads, stream, shared_bytes]`."""

    def __init__(
        self,
        function: Callable[..., Any],
        declared: Sequence[DeclaredSignature] = (),
        targetoptions: dict[str, Any] | None = None,
    ) -> None:
        self.targetoptions = options = targetoptions or {}
        self._declared, self._shared_bytes, self._needs_groups = declared, 0, False
        self._captured: tuple[Any, ...] = ()
        fastmath = bool(options.get("fastmath")) or None
        plain = getattr(function, "py_func", function)
        dialect = CUDA_DEBUG if options.get("debug") and not fastmath else CUDA
        super().__init__(plain, dialect=dialect, fastmath=fastmath, source=source_of(plain))
        #: Objects whose `prepare_args(ty, val, ...)` may replace an argument. The type is None.
        self.extensions = [*options.get("extensions", ())]
        if declared:
            self._function = frozen(self._function)

    def _start(self) -> None:
        super()._start()
        self.py_func = self._function.python_function
        #: The function as it was at the first launch or call with each combination of types.
        self._frozen: dict[tuple[Any, ...], UserFunction] = {}
        self._by_shared_bytes: dict[int, CUDADispatcher] = {}
        casts = [signatures.numbers_only(each.parameters) for each in self._declared]
        self._casts = casts[0] if casts and casts.count(casts[0]) == len(casts) else None

    def __getstate__(self) -> dict[str, Any]:
        remade = "py_func", "_frozen", "_by_shared_bytes", "_callable"
        state = {name: x for name, x in super().__getstate__().items() if name not in remade}
        return state | {"_captured": ()}

    @property
    def _in_kernel(self) -> Any:
        return self._callable

    @functools.cached_property
    def _callable(self) -> CudaFunction:
        function = copied(self._function, CudaFunction)
        function.declared = self._declared
        function.is_always_inlined = self.targetoptions.get("inline") in ("always", True)
        function.as_compiled = self._as_compiled
        return function

    def _as_compiled(self, types: tuple[Any, ...]) -> UserFunction:
        if types not in self._frozen:
            self._frozen[types] = frozen(self._function)
        return self._frozen[types]

    @public
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if running.get() is not None:  # on device `python`
            return self.py_func(*args, **kwargs)
        name = self.__name__
        raise LaunchError(
            f"`{name}` was called from the host, with no blocks and threads",
            help=f"write {name}[blocks, threads](...), or call {name}.py_func as plain Python",
        )

    @public
    def __getitem__(self, index: Any) -> Callable[..., None]:
        if type(index) is not tuple or not 2 <= len(index) <= 4:
            raise LaunchError(
                "the brackets of a launch take two to four items",
                help="write kernel[blocks, threads], then a stream and bytes of shared memory",
            )
        return self.configure(*index)

    def configure(
        self, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        try:
            geometry = _known_geometry(griddim, blockdim)
        except TypeError:  # a list cannot be hashed
            geometry = _geometry(griddim, blockdim)
        kernel = self._with_shared(sharedmem) if sharedmem else self
        launch = functools.partial(kernel._launch, geometry, stream)
        vars(launch).update(geometry.sizes, stream=stream, sharedmem=sharedmem)
        return launch

    @public
    def forall(
        self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        """The launcher for whole blocks that cover `ntasks` threads."""
        if ntasks < 0:
            raise LaunchError(f"`forall` got {ntasks} tasks", help="give a count of 0 or more")
        threads = tpb or _FORALL_BLOCK
        return self.configure(-(-ntasks // threads), threads, stream, sharedmem)

    def specialize(self, *args: Any) -> CUDADispatcher:
        """A launch finds its code as quickly without this."""
        return self

    compile = specialize

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("inspect_", "get_")) or name in ("overloads", "signatures"):
            raise UnsupportedError(
                f"lanewise does not support a kernel's `{name}`",
                help="`kernel.inspect(lanewise.NdRange(...), *args)` has its code and resources",
            )
        raise AttributeError(f"a kernel has no attribute {name!r}")

    def _with_shared(self, nbytes: int) -> CUDADispatcher:
        """The size of shared memory is part of the code, so each has a kernel of its own."""
        if nbytes not in self._by_shared_bytes:
            if not isinstance(nbytes, int | np.integer) or nbytes < 0:
                raise LaunchError(
                    f"the size of dynamic shared memory is {nbytes!r}", help="give a count of bytes"
                )
            kernel = object.__new__(type(self))
            kernel.__setstate__(self.__getstate__() | {"_shared_bytes": int(nbytes)})
            kernel._frozen, self._by_shared_bytes[nbytes] = self._frozen, kernel
        return self._by_shared_bytes[nbytes]

    def _launch(self, geometry: _Geometry, stream: Any, /, *args: Any) -> None:
        try:  # as `public` does, without the cost of a call
            stream, waits = as_stream(stream), False
            for extension in reversed(self.extensions):
                args = tuple(
                    extension.prepare_args(None, x, stream=stream, retr=[])[1] for x in args
                )
            if not PLAIN_TYPES.issuperset(map(type, args)):
                args, waits = adapted(args)
            if self._declared:
                args = self._as_declared(args)
            task = self._task(geometry, args, stream.device)
            if stream.queue is not None and task.loans is None and any_exported(args):
                task.loans = []  # which keeps it in order with other libraries' default stream
            stream.start(task, waits or bool(self.targetoptions.get("debug")))
        except LanewiseError as error:
            hide_frames(error)
            if BARE_RAISE_HIDES:
                raise
            raise error

    def _as_declared(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        casts = self._casts
        if casts is None:
            given = [_described(arguments.normalize(arg, "argument")) for arg in args]
            best = signatures.closest(self.__name__, self._declared, given)
            casts = signatures.numbers_only(best.parameters)
        if len(args) != len(casts):
            return args  # binding them will say what is wrong
        return tuple(
            [x if to is None else signatures.cast(x, to) for x, to in zip(args, casts, strict=True)]
        )

    def _task(self, geometry: _Geometry, args: tuple[Any, ...], device: Device) -> Task:
        """Blocks and captured arrays are added once a translation turns out to need them."""
        while True:
            # Plain Python would find out only halfway through that it needs blocks.
            space = geometry.grouped if self._needs_groups or not device.takes_ir else geometry.flat
            passed = (*args, self._captured) if self._captured else args
            try:
                return prepare(self, space, passed, {}, device)
            except NeedsGroupError:
                if space is geometry.grouped:
                    raise
                self._needs_groups = True
            except CapturedArrayError as error:
                self._captured = (*self._captured, error.array)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """No parameter receives the work-item."""
        if self._captured:
            return (*self._function._match(0, args[:-1], kwargs), args[-1])
        return self._function._match(0, args, kwargs)

    def _names(self, count: int) -> Sequence[str]:
        return (*self._function.parameters, "captured")[:count]

    def _translate(self, signature: Signature) -> Translation:
        own = signature.args[: len(self._function.parameters)]
        function = copied(self._as_compiled(_types(own)))
        function.parameters = (*function.parameters, "#captured")[: len(signature.args)]
        state = Compilation(self._shared_bytes, self._captured)
        token = current.set(state)
        try:
            if self._declared:
                signatures.closest(self.__name__, self._declared, own)
            translation = None
            while translation is None:
                with suppress(NarrowerViewError):
                    translation = translate(function, signature)
        except CompileError as error:
            typing_error(error)
            raise
        finally:
            current.reset(token)
        kernel = translation.kernel
        kernel = divergence.exit_when_done(
            divergence.reconverge(kernel) if state.has_masks else kernel
        )
        return translation._replace(kernel=kernel, is_current=lambda: True)


def _described(value: Any) -> Arg:
    if isinstance(value, Array | np.ndarray):
        return ArrayArg(value.dtype, value.ndim, None)
    return arguments.describe(arguments.map_arrays(value, lambda array: None))


def _types(args: Sequence[Arg]) -> tuple[Any, ...]:
    """What Numba tells calls apart by."""
    return tuple(
        (arg.dtype, getattr(arg, "ndim", None)) if isinstance(arg, ArrayArg | ScalarArg) else None
        for arg in args
    )


def _geometry(griddim: Any, blockdim: Any) -> _Geometry:
    blocks, threads = _extents(griddim, "griddim"), _extents(blockdim, "blockdim")
    if not 0 < math.prod(threads) <= MAX_BLOCK:
        raise LaunchError(
            f"blockdim is {blockdim}, and a block has from 1 to {MAX_BLOCK} threads",
            help="use more blocks of fewer threads; the blocks come first in the brackets",
        )
    axes = [(count * size, size) for count, size in zip(blocks, threads, strict=True)]
    while axes[1:] and axes[-1] == (1, 1):
        axes.pop()
    whole, block = zip(*reversed(axes), strict=True)
    sizes = {"griddim": tuple(blocks), "blockdim": tuple(threads)}
    return _Geometry(Range(*whole), NdRange(whole, block), sizes)


_known_geometry = functools.lru_cache(256, typed=True)(_geometry)


def _extents(given: Any, name: str) -> list[int]:
    """Those along x, y and z."""
    sizes = [*given] if isinstance(given, tuple | list) else [given]
    if len(sizes) > 3:
        raise LaunchError(f"{name} is {given}", help="give sizes along at most x, y and z")
    if not all(isinstance(size, int | np.integer) for size in sizes):
        raise typing_error(
            CompileError(
                f"{name} is {given!r}, and a size must be an integer",
                help="convert with `int(...)`, or divide with `//`",
            )
        )
    return [*map(int, sizes), 1, 1, 1][:3]


@public
def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Use it bare, with options, or with a signature or a list of them.

    Of the options `debug`, `fastmath`, `inline` and `extensions` matter. The rest steer Numba.
    """

    def apply(function: Any, declared: Sequence[DeclaredSignature] = ()) -> Any:
        chosen = options | {"device": device}
        return decorate(lambda plain: CUDADispatcher(plain, declared, chosen), function)

    if callable(func_or_sig) and not signatures.is_type(func_or_sig):
        return apply(func_or_sig)
    return public(functools.partial(apply, declared=signatures.parse(func_or_sig)))
