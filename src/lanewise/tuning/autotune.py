"""Finds the fastest group size and constants for a kernel, by trying them."""

from __future__ import annotations

import functools
import itertools
import math
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from lanewise.config import settings
from lanewise.driver import cache
from lanewise.errors import LanewiseError, LaunchError
from lanewise.ir.printer import format_kernel
from lanewise.ir.signature import StaticArg
from lanewise.jit.arguments import paths
from lanewise.jit.brackets import Pair
from lanewise.jit.kernel import Kernel, Request, call_kernel, prepare, require_kernel
from lanewise.jit.launch import Launch
from lanewise.language import NdRange, Range
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Task
from lanewise.support.frames import public
from lanewise.tuning.trials import Choice, Trial, TrialRunner, format_choice

if TYPE_CHECKING:
    from lanewise.jit.inspection import Inspection
    from lanewise.runtime.backend import Device

_LOCAL_SIZE = "local_size"
_GROUP_SIZES = (32, 64, 128, 256, 512, 1024)
_MAX_REMEMBERED = 1024  # in memory, for each kernel


class TunedKernel:
    """A kernel that is launched with its fastest candidate. `autotune` makes one.

    Attributes:
        kernel: The kernel itself.
        choice: The values that the latest launch used.
        trials: The outcome of each candidate in this process's latest search.
    """

    def __init__(
        self,
        kernel: Kernel,
        options: Mapping[str, tuple[Any, ...]],
        tolerance: float,
        progress: bool,
    ) -> None:
        self.kernel, self.__name__, self.__doc__ = kernel, kernel.__name__, kernel.__doc__
        self.choice: Choice | None = None
        self.trials: list[Trial] = []
        self._options, self._tolerance, self._progress = options, tolerance, progress
        #: Each choice, with the test of whether the kernel's captured values are still the same.
        self._chosen: dict[Hashable, tuple[Choice, Callable[[], bool]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return TunedKernel, (self.kernel, self._options, self._tolerance, self._progress)

    def __repr__(self) -> str:
        return f"<tuned kernel {self.kernel.__qualname__}>"

    @public
    def __call__(self, *args: Any, **kwargs: Any) -> None:
        self.kernel(*args, **kwargs)  # raises the error that says how to launch

    @public
    def __getitem__(self, index: Any) -> Callable[..., None]:
        """The launcher for an index space, or for a function from a candidate to its space."""
        return functools.partial(call_kernel, self, index)

    __iter__ = None  # or Python would iterate through `__getitem__`, for ever

    @public
    def inspect(self, space: Any, /, *args: Any, **kwargs: Any) -> Inspection:
        """As `Kernel.inspect`, for the candidate that such a launch would use."""
        kernel, space, kwargs = self._resolve(space, args, kwargs)
        return kernel.inspect(space, *args, **kwargs)

    @public
    def explain(self, space: Any, /, *args: Any, **kwargs: Any) -> Any:
        """As `Kernel.explain`, for the candidate that such a launch would use."""
        kernel, space, kwargs = self._resolve(space, args, kwargs)
        return kernel.explain(space, *args, **kwargs)

    def _space(self, index: Any) -> Any:
        return index  # what it means depends on the candidate

    def _prepare(self, request: Request) -> Task:
        space, args, kwargs, device, _ = request
        kernel, space, kwargs = self._resolve(space, args, kwargs, device)
        return prepare(kernel, space, args, kwargs, device)

    def _resolve(
        self,
        index: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        device: Device | None = None,
    ) -> tuple[Kernel, Range | NdRange, dict[str, Any]]:
        """The plain kernel, space and keywords of a launch, searching first if necessary."""
        space = size = index if callable(index) else self._size(index)
        if callable(space):
            size = self._size(self._first_space(space))
        arguments = tuple(_tuning_key(leaf) for _, leaf in paths((*args, *kwargs.values())))
        key = size, arguments, tuple(kwargs), device or settings.device, settings.options
        choice, is_current = self._chosen.get(key, (None, bool))
        if choice is None or not is_current():

            def launch(choice: Choice) -> Launch:
                values = self.kernel._bind(args, kwargs | _constants(choice))
                return Launch.of(self.kernel, self._space_for(space, choice), values, device)

            choice = self._choose(launch, size)
            if len(self._chosen) >= _MAX_REMEMBERED:
                self._chosen.clear()
            chosen = launch(choice)
            self._chosen[key] = choice, chosen.variant.is_current
        self.choice = choice
        return self.kernel, self._space_for(space, choice), kwargs | _constants(choice)

    def _first_space(self, space: Callable[..., Any]) -> Any:
        try:
            return space(**{name: each[0] for name, each in self._options.items()})
        except TypeError as error:
            raise LaunchError(
                f"the function in the brackets of `{self.__name__}` failed: {error}",
                help="it gets the values that `autotune` lists, as in `local_size=[64, 256]`",
            ) from error

    def _size(self, index: Any) -> Any:
        """The space in the brackets, which is a global size if the local size is being tuned."""
        if self._options and _LOCAL_SIZE not in self._options:
            return self.kernel._space(index)
        if isinstance(index, NdRange):
            raise LaunchError(
                f"the local size of `{self.__name__}` is being tuned, and the launch gives one too",
                help="give only the global size",
            )
        return Range(index)

    def _space_for(self, space: Any, choice: Choice) -> Any:
        size = self._size(space(**choice)) if callable(space) else space
        return NdRange(size, choice[_LOCAL_SIZE]) if _LOCAL_SIZE in choice else size

    def _choose(self, launch: Callable[[Choice], Launch], size: Any) -> Choice:
        options = self._options or {_LOCAL_SIZE: _group_shapes(size)}
        products = itertools.product(*options.values())
        candidates: list[Choice] = [dict(zip(options, values, strict=True)) for values in products]
        choice, first = _first_valid(launch, candidates)
        if first.is_empty or not first.is_compiled:
            return choice

        device, shapes = first.device, [array.shape for array in first.arrays.values()]
        machine = device.backend, device.name, device.driver, device.limits, first.options
        search = [format_choice(each) for each in candidates], self._tolerance
        size = first.space if isinstance(size, Pair) else size
        key = repr(("autotune", machine, size, shapes, search, _code(first)))
        # The winner's code is stored too, since an edit may change it and leave the first's alone.
        if stored := cache.load(key):
            at, code = stored
            if code == _code(_first_valid(launch, [candidates[at], choice])[1]):
                return candidates[at]

        if dispatch.recorder.get() is not None or device.is_captured():
            raise LaunchError(
                f"`{self.__name__}` is not yet tuned for this launch, which a graph is recording",
                help="launch it once with arrays of these shapes before recording",
            )
        self._say(f"tuning `{self.__name__}` on {device} over {size}")
        runner, trials = TrialRunner(self._tolerance), []
        for number, choice in enumerate(candidates, 1):
            trials.append(runner.run(choice, launch))
            self._say(f"  [{number}/{len(candidates)}] {trials[-1]}")
        self.trials = trials
        # With default sizes, the first is no likelier to be right than the rest, so all must agree.
        if not (self._options or runner.all_agree):
            raise LaunchError(
                f"the result of `{self.__name__}` depends on its local size",
                help="name the sizes that suit it, a trusted one first: autotune(local_size=[...])",
            )
        times = {at: trial.seconds for at, trial in enumerate(trials) if trial.seconds is not None}
        if not times:
            raise runner.errors[0]
        at = min(times, key=times.__getitem__)
        self._say(f"  chose {format_choice(candidates[at])}")
        cache.store(key, (at, _code(launch(candidates[at]))))
        return candidates[at]

    def _say(self, text: str) -> None:
        if self._progress:
            print(text, file=sys.stderr, flush=True)


@overload
def autotune(kernel: Kernel, /, **options: Any) -> TunedKernel: ...
@overload
def autotune(
    *, tolerance: float = ..., progress: bool = ..., **candidates: Iterable[Any]
) -> Callable[[Kernel], TunedKernel]: ...
@public
def autotune(
    kernel: Kernel | None = None,
    /,
    *,
    tolerance: float = 1e-4,
    progress: bool = True,
    **candidates: Any,
) -> Any:
    """Makes a kernel choose its group size and constants, for each device and set of shapes.

    The first such launch tries every combination of the candidates, on copies of the arrays. The
    first one that runs gives the expected result; any other whose result differs is rejected, as is
    one that cannot run. The choice is kept in the compile cache.

    Args:
        kernel: The kernel, if this is used as a bare decorator or called on one.
        tolerance: How far a float may differ from the expected one, relative to its own size plus
            the median size in its array. Other types must be equal.
        progress: Whether to report each candidate on standard error.
        **candidates: The values to try for `local_size`, or for a parameter of the kernel, which
            is then a compile-time constant that launches leave out. With none, the usual group
            sizes are tried, and must all agree.
    """
    options = {}
    for name, values in candidates.items():
        options[name] = tuple(values) if isinstance(values, Iterable) else ()
        if not options[name] or isinstance(values, str):
            raise LaunchError(
                f"the candidates for `{name}` are {values!r}", help="give a list of values to try"
            )

    @public
    def decorate(kernel: Kernel) -> TunedKernel:
        require_kernel(kernel)
        for name in options.keys() - {_LOCAL_SIZE, *kernel._function.parameters}:
            raise LaunchError(
                f"kernel `{kernel.__name__}` has no parameter `{name}` to tune",
                help=f"add `{name}` after its other parameters",
            )
        return TunedKernel(kernel, options, tolerance, progress)

    return decorate if kernel is None else decorate(kernel)


def _constants(choice: Choice) -> dict[str, StaticArg]:
    return {name: StaticArg(value) for name, value in choice.items() if name != _LOCAL_SIZE}


def _tuning_key(value: Any) -> object:
    """What the best choice may depend on: an array's layout and place, or a number's type."""
    if hasattr(value, "shape") and not isinstance(value, type | np.dtype):
        layout = value.shape, getattr(value, "dtype", None), getattr(value, "strides", None)
        return layout, str(getattr(value, "device", None))
    is_static = isinstance(value, Hashable) and not isinstance(value, int | float | complex)
    return value if is_static else type(value)


def _group_shapes(size: Range) -> tuple[tuple[int, ...], ...]:
    """For each usual group size, the squarest shape in powers of two that divides `size`."""
    shapes, shape = [], [1] * len(size)
    for limit in _GROUP_SIZES:
        while math.prod(shape) < limit:
            axes = [at for at in reversed(range(len(shape))) if size[at] % (2 * shape[at]) == 0]
            if not axes:
                break
            shape[min(axes, key=shape.__getitem__)] *= 2
        shapes.append(tuple(shape))
    return tuple(dict.fromkeys(shapes))


def _first_valid(
    launch: Callable[[Choice], Launch], candidates: list[Choice]
) -> tuple[Choice, Launch]:
    """The first candidate that compiles for its launch. If none does, the first one's error."""
    errors = []
    for choice in candidates:
        try:
            return choice, launch(choice)
        except LanewiseError as error:
            errors.append(error)
    raise errors[0]


def _code(launch: Launch) -> bytes:
    return cache.digest(format_kernel(launch.ir).encode())
