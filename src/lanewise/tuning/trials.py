"""Tries one candidate of a tuned kernel: is its result right, and how fast is it?"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from lanewise.errors import InternalError, LanewiseError
from lanewise.jit.launch import Launch
from lanewise.runtime.creation import asnumpy

Choice = Mapping[str, Any]

_MIN_RUNS, _MAX_RUNS, _SECONDS_EACH = 3, 50, 0.05


class Trial(NamedTuple):
    """The outcome of one candidate: its best time in seconds, or why it was rejected."""

    choice: Choice
    seconds: float | None
    problem: str | None = None

    def __str__(self) -> str:
        if self.seconds is None:
            return f"{format_choice(self.choice)}: rejected, {self.problem}"
        return f"{format_choice(self.choice)}: {1e3 * self.seconds:.3f} ms"


def format_choice(choice: Choice) -> str:
    return ", ".join(
        f"{name}={getattr(value, '__name__', value)}" for name, value in choice.items()
    )


class TrialRunner:
    """Times candidates, and rejects those whose result differs from that of the first that ran."""

    def __init__(self, tolerance: float) -> None:
        self.errors: list[LanewiseError] = []
        self.all_agree = True
        self._tolerance = tolerance
        self._expected: dict[int, np.ndarray] | None = None

    def run(self, choice: Choice, launch: Callable[[Choice], Launch]) -> Trial:
        try:
            original = launch(choice)
            copy = original.copied()
            copy.run()
            if name := self._differing_array(original, copy):
                self.all_agree = False
                return Trial(choice, None, f"`{name}` differs from the first candidate's")
            return Trial(choice, _best_time(original, copy))
        except InternalError:
            raise
        except LanewiseError as error:
            self.errors.append(error)
            return Trial(choice, None, error.message)

    def _differing_array(self, original: Launch, copy: Launch) -> str | None:
        results = {word: asnumpy(array) for word, array in copy.written.items()}
        if self._expected is None:
            self._expected = results
        for word in sorted(results.keys() | self._expected.keys()):
            expected, found = (
                arrays[word] if word in arrays else asnumpy(original.arrays[word])
                for arrays in (self._expected, results)
            )
            if not _agree(found, expected, self._tolerance):
                return copy.names[word]
        return None


def _best_time(original: Launch, copy: Launch) -> float:
    times: list[float] = []
    end = time.perf_counter() + _SECONDS_EACH
    while len(times) < _MIN_RUNS or (len(times) < _MAX_RUNS and time.perf_counter() < end):
        for word, array in copy.written.items():
            array[...] = original.arrays[word]
        start = time.perf_counter()
        copy.run()
        times.append(time.perf_counter() - start)
    return min(times)


def _agree(found: np.ndarray, expected: np.ndarray, tolerance: float) -> bool:
    if expected.dtype.names:
        return all(_agree(found[name], expected[name], tolerance) for name in expected.dtype.names)
    if expected.dtype.kind in "biu":
        return np.array_equal(found, expected)
    with np.errstate(all="ignore"):
        wide = np.complex128 if expected.dtype.kind == "c" else np.float64
        found, expected = found.astype(wide), expected.astype(wide)
        # A sum that cancels keeps the rounding error of its terms, so allow for the typical size.
        sizes = np.abs(expected[np.isfinite(expected)])
        typical = np.median(sizes) if sizes.size else 0
        return np.allclose(found, expected, tolerance, tolerance * typical, equal_nan=True)
