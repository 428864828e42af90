"""Keeps lanewise's own frames out of the tracebacks of the user's mistakes."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import warnings
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import ParamSpec, TypeVar

from lanewise import errors

#: Our files, and those whose wrappers stand between our frames.
_OURS = (os.path.dirname(errors.__file__) + os.sep, functools.__file__, contextlib.__file__)
#: From Python 3.11 a bare `raise` keeps the error's traceback as it is, and adds no frame.
BARE_RAISE_HIDES = sys.version_info >= (3, 11)

P = ParamSpec("P")
T = TypeVar("T")


def is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_OURS)


def hide_frames(error: BaseException) -> None:
    """Takes our frames out of the traceback of an error that is not our own bug."""
    if isinstance(error, errors.InternalError):
        return
    kept, entry = [], error.__traceback__
    while entry is not None:
        if not is_ours(entry.tb_frame):
            kept.append(entry)
        entry = entry.tb_next
    for outer in reversed(kept):
        entry = TracebackType(entry, outer.tb_frame, outer.tb_lasti, outer.tb_lineno)
    error.__traceback__ = entry


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Gives a warning that points at the user's line, however deep in lanewise it arises."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and is_ours(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def users_line() -> errors.Span:
    """The line of the user's program that led here."""
    import linecache

    def is_librarys(frame: FrameType) -> bool:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        return is_ours(frame) or package in ("jax", "numpy", "torch")

    frame = sys._getframe()
    while frame.f_back is not None and is_librarys(frame):
        frame = frame.f_back
    code, line = frame.f_code, frame.f_lineno
    text = linecache.getline(code.co_filename, line, frame.f_globals).rstrip()
    start = len(text) - len(text.lstrip())
    return errors.Span(code.co_filename, line, text, start, len(text), code.co_name)


def public(function: Callable[P, T]) -> Callable[P, T]:
    """Marks an entry point of lanewise: the tracebacks of our errors end at its caller."""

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
