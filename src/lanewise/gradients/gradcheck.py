"""`gradcheck`: compares a tape's gradients with finite differences."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from lanewise.errors import GradientError, Span
from lanewise.gradients.tape import Tape
from lanewise.jit.launch import Launch
from lanewise.runtime.array import Array
from lanewise.runtime.creation import asarray, asnumpy
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Task
from lanewise.support.frames import public, users_line

#: Takes Arrays, and gives the Arrays that it has computed.
Program = Callable[..., Sequence[Array]]


class _Mismatch(NamedTuple):
    argument: int
    by_tape: float
    by_differences: float


class _Stop(BaseException):
    """Ends a program early."""


@public
def gradcheck(
    function: Callable[..., Any],
    *arrays: Any,
    step: float | None = None,
    rtol: float | None = None,
    atol: float = 0.0,
    directions: int = 3,
) -> bool:
    """Checks the gradients of `function(*arrays)`. Returns True, or raises GradientError.

    The error names the first launch whose results disagree. The function gets copies of the arrays,
    and is called many times.

    Args:
        function: Returns an Array or a tuple of them. If it returns None, its arguments count.
        *arrays: Its arguments. Arrays of real or complex floats are varied; the rest are passed on.
        step: How far an element moves, relative to its size or to 1. By default it suits the type.
        rtol: The error that is allowed, relative to the terms of the derivative. So does this.
        atol: The error that is allowed in any case.
        directions: Along how many random directions each array is moved.
    """
    varied = [at for at, x in enumerate(arrays) if _has_floats(x)]
    if not varied:
        raise GradientError("no argument is an Array of floats", help="use lanewise.asarray()")

    def whole(*copies: Any) -> Sequence[Array]:
        result = function(*copies)
        results = (
            copies if result is None else result if isinstance(result, tuple | list) else [result]
        )
        if not (found := [x for x in results if _has_floats(x)]):
            raise GradientError("the function returned no Array of floats")
        return found

    def mismatch(program: Program) -> _Mismatch | None:
        found = _mismatches(program, arrays, varied, step, rtol, atol, directions)
        return next(found, None)

    if (first := mismatch(whole)) is None:
        return True
    where, span = "the function's result", None
    for number in count():
        prefix = _Prefix(function, number)
        if not prefix(*_copies(arrays)) and prefix.launch is None:
            break
        if (found := mismatch(prefix)) is not None:
            first, span = found, prefix.span
            where = f"what launch {number + 1}, of kernel `{prefix.launch}`, wrote"
            break
    raise GradientError(
        f"the gradient of {where} is wrong in argument {first.argument}: along one direction it "
        f"gives {first.by_tape:.8g}, and finite differences give {first.by_differences:.8g}",
        span,
        "look for a wrong `derivative`, a `detach`, a race, or a jump or corner near these values",
        kernel=span and prefix.launch,
    )


def _has_floats(x: Any) -> bool:
    return isinstance(x, Array) and (x.dtype.kind in "fc" or x.dtype.name == "bfloat16")


def _copies(arrays: Sequence[Any]) -> list[Any]:
    return [x.copy("K") if isinstance(x, Array | np.ndarray) else x for x in arrays]


class _Prefix:
    """The function up to one of its launches. Its results are the arrays which that one wrote."""

    def __init__(self, function: Callable[..., Any], number: int) -> None:
        self._function, self._number = function, number
        self.launch: str | None = None  # the kernel's name, if the function got that far
        self.span: Span | None = None

    def __call__(self, *arrays: Any) -> Sequence[Array]:
        numbers, written = count(), list[Array]()

        def hook(task: Task, proceed: Callable[[Task], None]) -> None:
            is_users = isinstance(task, Launch) and not dispatch.unwatched.get()
            proceed(task)
            if isinstance(task, Launch) and is_users and next(numbers) == self._number:
                self.launch, self.span = task.kernel.__name__, users_line()
                written.extend(x for x in task.written.values() if not x._memory.stands_in)
                raise _Stop

        hook.is_outermost = True  # type: ignore[attr-defined]
        try:
            with dispatch.intercept(hook):
                self._function(*arrays)
        except _Stop:
            pass
        return [array for array in written if _has_floats(array)]


def _mismatches(
    program: Program,
    arrays: Sequence[Any],
    varied: Sequence[int],
    step: float | None,
    rtol: float | None,
    atol: float,
    directions: int,
) -> Iterator[_Mismatch]:
    """Weights the results at random, and moves one argument at a time."""
    rng, copies = np.random.default_rng(0), _copies(arrays)
    with Tape(*(copies[at] for at in varied)) as tape:
        results = program(*copies)
    if not results:
        return
    weights = [_random(rng, result) for result in results]
    seeds = [asarray(w, x.dtype, device=x.device) for w, x in zip(weights, results, strict=True)]
    gradients = tape.gradient(list(results), seeds)
    epsilon = max(_epsilon(x.dtype) for x in (*results, *gradients))
    step, rtol = step or epsilon ** (1 / 3), rtol or 10 * epsilon ** (1 / 2)
    for at, gradient in zip(varied, gradients, strict=True):
        start, slopes = _values(arrays[at]), _values(gradient)
        for _ in range(directions):
            move = step * np.maximum(abs(start), 1) * _random(rng, gradient)
            ends, outcomes = [], []
            for sign in (1, -1):
                moved = _copies(arrays)
                moved[at][...] = start + sign * move
                ends.append(_values(moved[at]))
                outcomes.append([*map(_values, program(*moved))])
            terms = (slopes.conj() * (ends[0] - ends[1])).real
            change = noise = 0.0
            for seed, high, low in zip(map(_values, seeds), *outcomes, strict=True):
                with np.errstate(invalid="ignore"):  # an element that nothing wrote may be anything
                    differs = np.isfinite(high - low) & (high != low)
                    change += (seed.conj() * (high - low)).real[differs].sum()
                    noise += 4 * epsilon * np.linalg.norm((seed * high)[differs])
            allowed = rtol * np.linalg.norm(terms) + noise + 2 * step * atol
            if not abs(terms.sum() - change) <= allowed:
                yield _Mismatch(at, terms.sum() / (2 * step), change / (2 * step))


def _epsilon(dtype: np.dtype) -> float:
    return 2.0**-7 if dtype.name == "bfloat16" else float(np.finfo(dtype).eps)


def _values(array: Array) -> np.ndarray:
    return asnumpy(array).astype(complex if array.dtype.kind == "c" else float)


def _random(rng: np.random.Generator, like: Array) -> np.ndarray:
    real, imaginary = rng.uniform(0.5, 1, (2, *like.shape)) * rng.choice([-1, 1], (2, *like.shape))
    return np.asarray(real + 1j * imaginary if like.dtype.kind == "c" else real)
