"""Kernels, and the call that launches them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, overload

from lanewise.config import Options, settings
from lanewise.errors import CompileError, LanewiseError, LaunchError
from lanewise.frontend.function import KERNEL_OPTIONS, UserFunction, check_options, decorate
from lanewise.jit import brackets, methods
from lanewise.jit.arguments import PACKERS
from lanewise.jit.brackets import Pair, Space
from lanewise.jit.launch import Arguments, Launch, variant_for
from lanewise.jit.variants import Variant, Variants
from lanewise.language import NdRange, Range
from lanewise.language.ranges import LaunchTypeError
from lanewise.runtime.array import Array
from lanewise.runtime.interop.tensors import TRACED_HELP
from lanewise.runtime.memory.packing import SLOW
from lanewise.runtime.streams.dispatch import run
from lanewise.support import locks, trace
from lanewise.support.frames import BARE_RAISE_HIDES, hide_frames, public

if TYPE_CHECKING:
    from lanewise.frontend.translate import Translation
    from lanewise.ir.signature import Signature
    from lanewise.jit.inspection import Inspection
    from lanewise.runtime.backend import Device
    from lanewise.runtime.tasks import Task

_known_packer = PACKERS.get  # quicker than indexing a subclass of dict


class Launchable(Protocol):
    """A kernel, or a wrapper of one, such as a tuned kernel."""

    def _space(self, index: Any) -> Any:
        """The index space that the brackets stand for."""

    def _prepare(self, request: Request) -> Task:
        """`prepare`, where the kernel has no variant under the request's key."""


class Request(NamedTuple):
    space: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    device: Device | None = None  # a queue's; otherwise the arguments decide
    key: tuple[Any, ...] = ()


class Kernel:
    """A function that runs once for each work-item of an index space. `kernel` makes one.

    Launch it with `k[global_size](...)`, `k[global_size, local_size](...)` or `call_kernel`.
    It is compiled for each new combination of device, argument types and local size.
    """

    __name__: str
    __qualname__: str

    @public
    def __init__(
        self,
        function: Callable[..., Any],
        *,
        boundscheck: bool | None = None,
        fastmath: bool | None = None,
        fma: bool | None = None,
        opt: int | None = None,
        source: str | None = None,
        dialect: Any = None,
    ) -> None:
        if opt not in (None, 0, 1, 2, 3):
            raise CompileError(f"opt is {opt!r}", help="use a level from 0 to 3")
        self._function = UserFunction(
            function, source=source, boundscheck=boundscheck, fma=fma, dialect=dialect
        )
        chosen: dict[str, Any] = {"opt": opt, "fastmath": fastmath}
        self._overrides = {name: value for name, value in chosen.items() if value is not None}
        self._start()

    def _start(self) -> None:
        functools.update_wrapper(self, self._function.python_function, updated=())
        self._variants = Variants()
        self._by_key = self._variants.by_key

    def __getstate__(self) -> dict[str, Any]:
        remade = (
            "_as_method",
            "_variants",
            "_by_key",
            "__wrapped__",
            *functools.WRAPPER_ASSIGNMENTS,
        )
        return {name: value for name, value in vars(self).items() if name not in remade}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """In a class, a kernel whose first parameter is `self` is a method."""
        if instance is None or not methods.is_method(self._function):
            return self
        return methods.BoundKernel(self._as_method, instance, call_kernel)

    @functools.cached_property
    def _as_method(self) -> Kernel:
        kernel = object.__new__(type(self))
        function = methods.with_item_first(self._function)
        kernel.__setstate__(self.__getstate__() | {"_function": function})
        return kernel

    def __repr__(self) -> str:
        return f"<kernel {self.__qualname__}>"

    @public
    def __call__(self, *args: Any, **kwargs: Any) -> None:
        name = self.__name__
        raise LaunchError(
            f"kernel `{name}` was called without an index space",
            help=f"write {name}[global_size](...) or {name}[global_size, local_size](...)",
        )

    @public
    def __getitem__(self, index: Any) -> Callable[..., None]:
        """The launcher for `[global]` or `[global, local]`: ints, tuples, or a Range or NdRange.

        Python cannot tell `k[(a, b)]` from `k[a, b]`. Two ints are a global and a local size,
        unless the kernel calls `get_id(1)`, `get_linear_id()` or the like on an Item: then they
        are a Range.
        """
        return functools.partial(call_kernel, self, self._space(index))  # type: ignore[arg-type]

    __iter__ = None  # or Python would iterate through `__getitem__`, for ever

    @public
    def inspect(self, space: Any, /, *args: Any, **kwargs: Any) -> Inspection:
        """What a launch with these arguments would run: IR, source, assembly and resources.

        `space` is a Range, an NdRange, or what would go in the brackets. Nothing runs.
        """
        from lanewise.jit.inspection import inspect_launch

        if getattr(space, "ndim", 0) and hasattr(space, "dtype"):
            raise LaunchTypeError(
                "the index space is missing, and the code depends on it",
                help="pass it before the kernel's arguments, as in inspect(Range(n), x, y)",
            )
        given = self._arguments(self._bind(args, kwargs), None)
        variant, space = self._variant(self._space(space), given)
        words = space._words + given.words
        if variant.suits is not None and not variant.suits(words):
            variant = variant_for(variant, words, given.values)
        return inspect_launch(variant, words)

    @public
    def explain(self, space: Any, /, *args: Any, **kwargs: Any) -> Any:
        """By source line, what the compiler made of such a launch, and what could be faster."""
        inspection = self.inspect(space, *args, **kwargs)
        if "explain" not in inspection.details:
            raise LaunchError(
                f"{inspection.device} generates no code, so there is nothing to explain",
                help="pass arrays on cpu or on a GPU",
            )
        return inspection.details["explain"]

    def _space(self, index: Any) -> Space:
        return brackets.index_space(index)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        return self._function.bind(args, kwargs)

    def _names(self, count: int) -> Sequence[str]:
        """The names of the last `count` parameters, which are those that take arguments."""
        names = self._function.parameters
        return names[len(names) - count :]

    def _options(self) -> Options:
        return settings.options._replace(**self._overrides) if self._overrides else settings.options

    def _arguments(self, values: tuple[Any, ...], device: Device | None) -> Arguments:
        return Arguments(self._names(len(values)), values, device)

    def _prepare(self, request: Request) -> Task:
        space, args, kwargs, device, key = request
        if not isinstance(space, Space):
            raise LaunchTypeError(
                f"the index space must be a Range or an NdRange, not {type(space).__name__}",
                help="write Range(n) or NdRange(global, local), or kernel[n](...)",
            )
        values = self._bind(args, kwargs)
        if values is not args:  # there are keywords or defaults
            bound_key, words = PACKERS[tuple](values)
            key = (*key[:3], "bound", bound_key)
            variant = self._variants.current(key)
            if variant and (meant := _meaning(space, variant))._key == variant.space_key:
                return Launch(variant, meant, meant._words + words, values)

        given = self._arguments(values, device)
        variant, meant = self._variant(space, given)
        launch = Launch(variant, meant, meant._words + given.words, given.values)
        if given.staging and given.staging.copies:
            written = [(launch.names[word], array) for word, array in launch.written.items()]
            return given.staging.around(launch, written)
        is_decided = variant.translation is not None or meant is space
        if is_decided and key and key[0] is not None and SLOW[0] not in key:
            with locks.compiler:
                self._variants.add_key(key, variant)
        return launch

    def _variant(self, space: Space, given: Arguments) -> tuple[Variant, Range | NdRange]:
        """The variant for a launch, translated if it is new or stale, and what the space means."""
        if not isinstance(space, Pair):
            return self._variant_over(space, given), space

        key = "pair", given.device, self._options(), given.key
        known, trial = self._variants.current(key), None
        if known is not None:
            is_planar = known.signature.local_size is None
        else:
            trial = functools.cache(lambda: self._translate_traced(space.planar, given))
            is_planar = brackets.is_planar(self._function, space, trial, given.device.takes_ir)
        meant = space.planar if is_planar else space.grouped or brackets.groups(*space.planar)
        variant = self._variant_over(meant, given, trial if is_planar else None)
        if variant.translation is not None:
            with locks.compiler:
                self._variants.add_key(key, variant)
        return variant, meant

    def _variant_over(
        self,
        space: Range | NdRange,
        given: Arguments,
        translate: Callable[[], Translation] | None = None,
    ) -> Variant:
        given.check(self.__name__, space)
        signature, device, options = given.signature(space), given.device, self._options()
        key = signature.ndim, signature.local_size, device, device.limits, options, given.key
        if variant := self._variants.current(key):
            return variant
        with locks.compiler:
            if variant := self._variants.current(key):
                return variant
            translation = None
            if device.takes_ir:
                translation = translate() if translate else self._translate_traced(space, given)
            variant = Variant(self, signature, translation, device, options)
            variant.lent = given.lent(variant.program.written)
            self._variants.add(key, variant)
            return variant

    def _translate_traced(self, space: Range | NdRange, given: Arguments) -> Translation:
        with locks.compiler, trace.record("translate", self.__name__, device=str(given.device)):
            return self._translate(given.signature(space))

    def _translate(self, signature: Signature) -> Translation:
        from lanewise.frontend.translate import translate

        return translate(self._function, signature)


@overload
def kernel(function: Callable[..., Any], /, **options: Any) -> Kernel: ...
@overload
def kernel(
    *,
    boundscheck: bool | None = ...,
    fastmath: bool | None = ...,
    fma: bool | None = ...,
    opt: int | None = ...,
    source: str | None = ...,
) -> Callable[[Callable[..., Any]], Kernel]: ...
@public
def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Makes a kernel of a function, whose first parameter receives an `Item` or an `NdItem`.

    Use it bare, or with these options:

    - `boundscheck`: False drops the checks of indices and integer divisors.
    - `fastmath`: True lets floating-point results differ between devices, for speed.
    - `fma`: False keeps a product and a sum from being fused into one rounding.
    - `opt`: the optimisation level, from 0 to 3, in place of `LANEWISE_OPT`.
    - `source`: the function's text, if it was built at run time.
    """
    check_options("kernel", options, KERNEL_OPTIONS)
    make = functools.partial(decorate, functools.partial(Kernel, **options))
    return make if function is None else make(function)


def call_kernel(kernel: Launchable, space: Range | NdRange, /, *args: Any, **kwargs: Any) -> None:
    """Runs a kernel once for each work-item of `space`, and returns when its results are ready.

    It runs on the device of its `Array` arguments, or else on the default device.
    """
    try:  # as `public` does, without the cost of a call
        run(prepare(kernel, space, args, kwargs, None))
    except LanewiseError as error:
        hide_frames(error)
        if BARE_RAISE_HIDES:
            raise
        raise error


def prepare(
    kernel: Any, space: Any, args: tuple[Any, ...], kwargs: dict[str, Any], device: Device | None
) -> Task:
    """A launch, ready to run. Every launch pays for each step here, so `pack` is written out."""
    try:
        key = [space._key, settings.options, device or settings.device]
        words, variants = space._words, kernel._by_key
    except AttributeError:
        if not hasattr(kernel, "_prepare"):
            require_kernel(kernel)
        return kernel._prepare(Request(space, args, kwargs, device))
    for arg in args:
        if isinstance(arg, Array):
            key.append(arg._key)
            words += arg._words
        else:
            its_key, its_words = (_known_packer(type(arg)) or PACKERS[type(arg)])(arg)
            key.append(its_key)
            words += its_words
    variant = variants.get(tuple(key))
    if variant is None or kwargs or not variant.is_current():
        return kernel._prepare(Request(space, args, kwargs, device, tuple(key)))
    if type(space) is Pair:
        meant = _meaning(space, variant)
        if meant._key != variant.space_key:  # another group size, or no work-items
            return prepare(kernel, meant, args, kwargs, device)
        return Launch(variant, meant, meant._words + words, args)
    return Launch(variant, space, words, args)


def _meaning(space: Space, variant: Variant) -> Range | NdRange:
    """The space, or what two ints mean to a kernel with this variant."""
    if not isinstance(space, Pair):
        return space
    if variant.signature.local_size is None:
        return space.planar
    return space.grouped or brackets.groups(*space.planar)


def require_kernel(kernel: object) -> None:
    if getattr(kernel, "func", None) is call_kernel:
        raise LaunchTypeError(
            "this kernel already has an index space in brackets",
            help="pass the kernel itself, then its index space, then its arguments",
        )
    if not isinstance(kernel, Kernel):
        raise LaunchTypeError(
            f"{getattr(kernel, '__name__', type(kernel).__name__)} is not a kernel",
            help="decorate the function with @lanewise.kernel, and pass it first",
        )


# These keep `torch.compile` out of a launch, and give its error a way out.
for _entry in (call_kernel, Kernel.__getitem__):
    vars(_entry).update(_torchdynamo_disable=True, _torchdynamo_disable_msg=TRACED_HELP)
