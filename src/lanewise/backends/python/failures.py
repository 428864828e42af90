"""Turns what CPython raises in a work-item into the errors that the other devices raise."""

from __future__ import annotations

import linecache
import re
from itertools import islice
from types import TracebackType

from lanewise.errors import (
    BarrierError,
    BoundsError,
    DivisionError,
    KernelAssertionError,
    KernelError,
    KernelValueError,
    LanewiseError,
    Span,
    raised,
)
from lanewise.ir.nodes import Scope

_EQUIVALENTS = {
    IndexError: BoundsError,
    ZeroDivisionError: DivisionError,
    AssertionError: KernelAssertionError,
    ValueError: KernelValueError,
    OverflowError: KernelValueError,
    UnboundLocalError: KernelValueError,
}


class IntegerDivisionTrap:
    """A log for `numpy.errstate`. NumPy's integers only warn of a division by zero."""

    def write(self, message: str) -> None:
        if re.search("floor_divide|remainder|divmod|fmod", message):
            raise ZeroDivisionError("division by zero")


def divergence(scope: Scope, arrived: int, absent: int, example: tuple[int, ...]) -> BarrierError:
    team = "work-group" if scope is Scope.GROUP else "sub-group"
    return BarrierError(
        f"only {arrived} of the {arrived + absent} live work-items of a {team} reach this "
        f"barrier; work-item {example} does not",
        help=f"move the barrier out of code that only part of the {team} runs",
    )


def as_kernel_error(error: BaseException, at: tuple[int, ...]) -> KernelError:
    """The failure of work-item `at`, with its traceback kept for post-mortem debugging.

    An exception that no compiled kernel can raise, such as pdb's on `quit`, is raised at once.
    """
    if not isinstance(error, LanewiseError):
        kind = next((new for old, new in _EQUIVALENTS.items() if isinstance(error, old)), None)
        span = _span(error.__traceback__)
        is_builtin = type(error).__module__.partition(".")[0] in ("builtins", "numpy")
        is_explicit = span and re.match(r"raise\b", span.text[span.start :])
        if is_explicit and is_builtin and isinstance(error, Exception):
            made: LanewiseError = raised(type(error), str(error))
        elif kind is None:
            raise error
        else:
            made = kind(str(error) or "assertion failed")
        error = made.with_traceback(error.__traceback__)
    error.span, error.work_item = error.span or _span(error.__traceback__), at
    if not isinstance(error, KernelError):
        raise error
    return error


def _span(traceback: TracebackType | None) -> Span | None:
    span = None
    while traceback:
        frame, line = traceback.tb_frame, traceback.tb_lineno
        code = frame.f_code
        text = linecache.getline(code.co_filename, line, frame.f_globals).rstrip("\n")
        start, end = len(text) - len(text.lstrip()), len(text)
        if hasattr(code, "co_positions"):  # from Python 3.11
            first, last, left, right = next(
                islice(code.co_positions(), traceback.tb_lasti // 2, None)
            )
            if first == last and left is not None:  # the columns count bytes
                start, end = (len(text.encode()[:n].decode(errors="ignore")) for n in (left, right))
        if not frame.f_globals.get("__name__", "").startswith("numpy."):  # parts of it are Python
            span = Span(code.co_filename, line, text, start, end, code.co_name, span)
        traceback = traceback.tb_next
    return span.chain()[0] if span else None
