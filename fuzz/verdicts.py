"""Compares devices with a reference, bit for bit."""

from __future__ import annotations

import random
import re
import traceback
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fuzz.kernels import Sample
from fuzz.running import SANITIZER, Outcome, Setup, run
from fuzz.trips import PROMISE

LEVELS = (0, 1, 2, 3)
WIDTHS = (1, 2, 4, 8, 16, 32, 64)
_COLLECTIVE = re.compile(
    r"lw\.(\w+_(over|of|from)_group|(shift|permute)_group|group_broadcast|tiles)"
)


class Finding(NamedTuple):
    target: Setup
    kind: str  # stays the same while a sample shrinks
    detail: str = ""


def targets_of(devices: Sequence[str], seed: int, thorough: bool) -> list[Setup]:
    """Every level and width of each device, or one of them that depends on the seed."""
    targets = []
    for device in devices:
        if device in ("interp", SANITIZER):
            targets.append(Setup(device))
            continue
        levels = [Setup(device, opt) for opt in LEVELS] + [Setup(device, boundscheck=False)]
        # On a GPU any width asks for several work-items to a thread, as large launches get.
        is_cpu = device.partition(":")[0] == "cpu"
        widths = [Setup(device, lanes=lanes) for lanes in (WIDTHS if is_cpu else (4,))]
        usual = [Setup(device)] * 6 + (widths[:4] if is_cpu else widths * 6)  # the cheaper widths
        targets += (
            levels + widths if thorough else [random.Random(~seed).choice(levels + widths + usual)]
        )
    return targets


def judge(
    sample: Sample, targets: Sequence[Setup], announce: Callable[[Setup], None] = lambda _: None
) -> Finding | None:
    """The first target that disagrees with the reference, if any.

    The reference is CPython, or `interp` for a large launch or where `fma` may be formed.
    """
    reference = Setup("interp" if sample.fma or sample.is_large else "python")
    expected: dict[int, Outcome] = {}
    for target in dict.fromkeys([reference, *targets]):
        announce(target)
        launches = {
            number: launch
            for number, launch in enumerate(sample.launches)
            if target.boundscheck or not expected[number].error
        }
        try:
            outcomes = run(sample._replace(launches=tuple(launches.values())), target)
        except Exception as error:
            return raised(target, error)
        for number, got in zip(launches, outcomes, strict=True):
            wanted = expected.setdefault(number, got)
            if wanted.error and got.error and _COLLECTIVE.search(sample.source):
                continue  # what the others get from a work-item that has failed is unspecified
            if wanted.error and PROMISE in sample.source:  # later trips may have run
                got = got._replace(arrays=wanted.arrays)
            if difference := _difference(wanted, got):
                kind, detail = difference
                detail = f"launch {number}, against {reference.device}: {detail}"
                return Finding(target, kind, detail)
    return None


def raised(target: Setup, error: Exception) -> Finding:
    gist = re.sub(r"[\w%]*\d\w*|`.*?`", "_", str(error).partition("\n")[0])[:60]
    detail = "".join(traceback.format_exception(error, limit=-6))
    return Finding(target, f"raises {type(error).__name__}: {gist}", detail[-3000:])


def _difference(wanted: Outcome, got: Outcome) -> tuple[str, str] | None:
    if got.error != wanted.error:
        return "another error", f"expected {wanted.error}, got {got.error}"
    if got.printed != wanted.printed:
        return "another output", f"expected {wanted.printed[:5]}, got {got.printed[:5]}"
    for name, array in wanted.arrays.items():
        wrong = np.argwhere(_differs(array, got.arrays[name]))
        if len(wrong):
            at = tuple(wrong[0].tolist())
            return "another result", (
                f"{len(wrong)} elements differ in the storage of {name}; at {at} "
                f"expected {array[at]!r}, got {got.arrays[name][at]!r}"
            )
    return None


def _differs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Where the bits differ, but for those of NaNs and of padding."""
    if a.dtype.names:
        return np.any([_differs(a[name], b[name]) for name in a.dtype.names], axis=0)
    if a.dtype.kind == "c":
        return _differs(a.real, b.real) | _differs(a.imag, b.imag)
    bits = f"u{a.itemsize}"
    with np.errstate(invalid="ignore"):
        return (a.view(bits) != b.view(bits)) & ((a == a) | (b == b))
