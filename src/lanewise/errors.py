"""Source positions, and the errors that quote them."""

from __future__ import annotations

import os
from functools import cache
from typing import Any, NamedTuple

_PACKAGE = os.path.dirname(__file__) + os.sep


class Span(NamedTuple):
    """A stretch of one source line, and the call that led there."""

    file: str
    line: int
    text: str  # the whole line
    start: int  # in characters
    end: int
    function: str
    caller: Span | None = None

    def chain(self) -> list[Span]:
        """The user's calls that lead here, innermost first. Library functions are left out."""
        spans = [self]
        while spans[-1].caller is not None:
            spans.append(spans[-1].caller)
        return [span for span in spans if not span.file.startswith(_PACKAGE)] or spans

    def quote(self) -> str:
        """The line, with carets under the stretch."""
        from unicodedata import combining, east_asian_width

        def width(text: str) -> int:
            return sum(1 + (east_asian_width(c) in "WF") - bool(combining(c)) for c in text)

        text = self.text.replace("\t", " ").rstrip()
        indent = len(text) - len(text.lstrip())
        carets = "^" * max(1, width(text[self.start : self.end]))
        return f"      {text[indent:]}\n      {' ' * width(text[indent : self.start])}{carets}"

    def describe(self) -> str:
        """The quoted line, followed by each call that led to it."""
        return "\n".join(
            f"  {'called from ' if depth else ''}{span.file}:{span.line}, in `{span.function}`\n"
            + span.quote()
            for depth, span in enumerate(self.chain())
        )


class LanewiseError(Exception):
    """The base of every lanewise error.

    Attributes:
        message: The cause.
        span: The user's line, if one is at fault.
        help: What to do instead.
        work_item: The global id of the work-item that failed, if a running kernel raised this.

    Further facts, such as `index` or `limit`, are attributes too.
    """

    def __init__(
        self, message: str, span: Span | None = None, help: str | None = None, **facts: Any
    ) -> None:
        super().__init__(message)
        self.message, self.span, self.help = message, span, help
        self.work_item: tuple[int, ...] | None = None
        self.__dict__.update(facts)

    def __str__(self) -> str:
        lines = [self.message]
        if self.work_item is not None:
            lines.append(f"  in work-item {self.work_item}")
        if self.span:
            lines.append(self.span.describe())
        if self.help:
            lines.append(f"help: {self.help}")
        return "\n".join(lines)


class CompileError(LanewiseError, TypeError):
    """A kernel uses a construct or a type that lanewise does not support."""


class NeedsGroupError(CompileError):
    """A kernel uses barriers, local memory or group ids, and was launched without a group size."""


class LaunchError(LanewiseError, ValueError):
    """The index space, the arguments or the settings of a launch are wrong."""


class DeviceError(LanewiseError, RuntimeError):
    """A device is missing, or its driver failed."""


class ResourceError(LaunchError):
    """A launch or an allocation needs more than the device has."""


class OutOfMemoryError(ResourceError, MemoryError):
    """The device has too little free memory."""


class KernelError(LanewiseError):
    """A work-item failed while the kernel ran."""


class BoundsError(KernelError, IndexError):
    """An index was out of range. No memory was touched."""


class DivisionError(KernelError, ZeroDivisionError):
    """An integer was divided by zero."""


class KernelValueError(KernelError, ValueError):
    """An operation got a value that it is not defined for, such as a `range` step of zero."""


class KernelAssertionError(KernelError, AssertionError):
    """An `assert` in a kernel failed."""


class RaisedError(KernelError):
    """A kernel raised a built-in exception. The error is an instance of that class too."""

    _builtin: type[Exception] = Exception

    def __reduce__(self) -> tuple[Any, ...]:
        return raised, (self._builtin, self.message), vars(self)


def raised(builtin: type[Exception], message: str, span: Span | None = None) -> RaisedError:
    return _raised_class(builtin)(message, span)  # type: ignore[arg-type]


@cache
def _raised_class(builtin: type[Exception]) -> type[RaisedError]:
    bases = (RaisedError,) if builtin is Exception else (RaisedError, builtin)
    return type(builtin.__name__, bases, {"_builtin": builtin, "__module__": __name__})


class BarrierError(KernelError):
    """Only some of a group's live work-items reached a barrier."""


class RaceError(KernelError):
    """The sanitizer saw two work-items use one element with nothing to order them."""


class UninitializedError(KernelError):
    """The sanitizer saw a read of memory that nothing had written."""


class GradientError(LanewiseError, RuntimeError):
    """A gradient was asked for that a tape cannot give."""


class InternalError(LanewiseError, RuntimeError):
    """A stage of lanewise failed on a valid kernel. The fault is ours, not the kernel's."""
