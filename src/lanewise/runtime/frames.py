"""Keeps lanewise's own frames out of the tracebacks of the user's mistakes."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from types import TracebackType
from typing import ParamSpec, TypeVar

from lanewise import errors

_PACKAGE = os.path.dirname(errors.__file__) + os.sep
#: From Python 3.11 a bare `raise` keeps the error's traceback as it is, and adds no frame.
BARE_RAISE_HIDES = sys.version_info >= (3, 11)

P = ParamSpec("P")
T = TypeVar("T")


def hide_frames(error: BaseException, *others: str) -> BaseException:
    """Takes our frames, and those of the files `others`, out of an error that is not our bug."""
    if isinstance(error, errors.InternalError):
        return error
    kept, entry = [], error.__traceback__
    while entry is not None:
        if not entry.tb_frame.f_code.co_filename.startswith((_PACKAGE, *others)):
            kept.append(entry)
        entry = entry.tb_next
    for outer in reversed(kept):
        entry = TracebackType(entry, outer.tb_frame, outer.tb_lasti, outer.tb_lineno)
    return error.with_traceback(entry)


def public(function: Callable[P, T]) -> Callable[P, T]:
    """Marks a way into lanewise: the tracebacks of our errors end at its caller."""

    @functools.wraps(function)
    def enter(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except errors.LanewiseError as error:
            hide_frames(error)
            if BARE_RAISE_HIDES:
                raise
            raise error

    return enter
