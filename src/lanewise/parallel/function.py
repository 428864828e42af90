"""The `parallel` decorator."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from lanewise.frontend.function import (
    KERNEL_OPTIONS,
    BindsAsMethod,
    DeviceFunction,
    check_options,
    decorate,
)
from lanewise.jit.arguments import map_arrays
from lanewise.parallel.rules import Rules, in_host_code
from lanewise.runtime.streams.chaining import chained
from lanewise.support.frames import public

if TYPE_CHECKING:
    from lanewise.analysis.explain import Explanation

P = ParamSpec("P")
R = TypeVar("R")


class ParallelFunction(BindsAsMethod, Generic[P, R]):
    """A host function whose `prange` loops and array expressions run as kernels.

    Called from a kernel or from inside a `prange` loop, it is a device function.
    """

    __qualname__: str

    def __init__(self, function: Callable[P, R], rules: Rules, source: str | None = None) -> None:
        self._rules = rules
        self._in_kernel: Any = DeviceFunction(function, source=source, dialect=rules.dialect)
        self._host: Callable[P, R] | None = None
        functools.update_wrapper(self, self._in_kernel.python_function, updated=())

    @public
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self._host is None:
            from lanewise.parallel.host_function import host_function

            self._host = chained(host_function(self._in_kernel, self._rules))
        token = in_host_code.set(True)
        try:
            return self._host(*args, **kwargs)
        finally:
            in_host_code.reset(token)

    @public
    def explain(self, *args: P.args, **kwargs: P.kwargs) -> Explanation:
        """Which serial loops such a call compiles, and which stay in Python and why.

        That depends on the values as it runs, so this calls the function, on copies of the arrays
        among the arguments.
        """
        from lanewise.analysis.explain import Explanation, Note
        from lanewise.parallel.hostloops.loop import verdicts

        copies: Any = map_arrays((args, tuple(kwargs.values())), copy.copy)
        found: dict[Any, None] = {}
        token = verdicts.set(found)
        try:
            self(*copies[0], **dict(zip(kwargs, copies[1], strict=True)))
        finally:
            verdicts.reset(token)
        summary = f"parallel function `{self.__qualname__}`: Python runs what no loop below holds"
        return Explanation(summary, [Note(*verdict) for verdict in found])

    def __repr__(self) -> str:
        return f"<parallel function {self.__qualname__}>"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._in_kernel, self._rules

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        ParallelFunction.__init__(self, *state)


@overload
def parallel(function: Callable[P, R], /, **options: Any) -> ParallelFunction[P, R]: ...
@overload
def parallel(**options: Any) -> Callable[[Callable[P, R]], ParallelFunction[P, R]]: ...
@public
def parallel(function: Any = None, /, **options: Any) -> Any:
    """Runs a function's `prange` loops and array expressions as kernels, where its arrays are.

    The rest of the function is plain Python. A loop may reduce into scalars with `+=`, `-=`, `*=`,
    `min` and `max`. Use it bare, or with the options of `kernel`, which apply to the loops.

    Raises:
        CompileError: At the first call, if a loop's iterations depend on each other through a
            variable.
    """
    check_options("parallel", options, KERNEL_OPTIONS)
    if function is None:
        return functools.partial(parallel, **options)
    source = options.pop("source", None)
    return decorate(lambda plain: ParallelFunction(plain, Rules(**options), source), function)
