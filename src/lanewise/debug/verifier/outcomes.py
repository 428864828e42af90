"""A launch's arrays, error and printed text, from a run on copies of its arguments."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import NamedTuple

import numpy as np

from lanewise.errors import KernelError
from lanewise.jit.launch import Launch
from lanewise.runtime import reports
from lanewise.runtime.creation import asnumpy


class Part(NamedTuple):
    """The real numbers of one argument, or of one field of it."""

    word: int
    array: str
    suffix: str  # such as ".mass" or ".imag"


class Outcome(NamedTuple):
    copy: Launch
    parts: dict[Part, np.ndarray]
    error: KernelError | None
    printed: str

    @classmethod
    def of(cls, copy: Launch, run: Callable[[Launch], None] = Launch.run) -> Outcome:
        error = None
        with _captured(copy) as output:
            try:
                run(copy)
            except KernelError as failure:
                error = failure
        parts = {
            Part(word, copy.names[word], suffix): values
            for word, array in copy.arrays.items()
            for suffix, values in _parts(asnumpy(array))
        }
        return cls(copy, parts, error, output.getvalue())


@contextmanager
def _captured(launch: Launch) -> Iterator[io.StringIO]:
    """What a launch prints. Only plain Python needs `sys.stdout`, which all threads share."""
    text = io.StringIO()
    token = reports.output.set(text)
    try:
        with nullcontext() if launch.is_compiled else redirect_stdout(text):
            yield text
    finally:
        reports.output.reset(token)


def _parts(values: np.ndarray, suffix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    if values.dtype.names:
        for name in values.dtype.names:
            yield from _parts(values[name], f"{suffix}.{name}")
    elif values.dtype.kind == "c":
        yield f"{suffix}.real", values.real
        yield f"{suffix}.imag", values.imag
    else:
        yield suffix, values.view(np.uint8) != 0 if values.dtype.kind == "b" else values
