"""Compares outcomes with the interpreter's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from lanewise.backends.interp.device import Interpreter
from lanewise.backends.interp.invocation import Invocation
from lanewise.debug.verifier import variations
from lanewise.debug.verifier.device_math import DeviceMath
from lanewise.debug.verifier.outcomes import Outcome, Part
from lanewise.errors import KernelError
from lanewise.ir import nodes as ir
from lanewise.jit.launch import Launch
from lanewise.runtime.devices import get_device

_ROUNDING_TRIALS, _ORDER_TRIALS = 12, 3
#: A result may be this many times as far from the reference as any variation's was.
_MARGIN = 2
_EXTREMES = ir.AtomicKind.MIN, ir.AtomicKind.MAX, ir.AtomicKind.MINIMUM, ir.AtomicKind.MAXIMUM


class Reference:
    """The outcome of a launch on the interpreter, and how far from it a device may be.

    Most kernels leave a device no freedom, and must match bit for bit, NaN payloads aside.
    """

    def __init__(self, launch: Launch) -> None:
        self.launch, self.kernel = launch, launch.ir
        self._steps: list[int] = []  # of each run so far
        self.outcome = self._run(variations.Counted)
        self._fastmath = launch.options.fastmath or not launch.is_compiled  # Python fuses nothing
        has_units = launch.device.has_matrix_units
        self._products = variations.product_ulps(self.kernel) if has_units else {}
        self._rounds = bool(self._products) or any(
            variations.allowed_ulps(op, self._fastmath) for op in self.kernel.body.walk()
        )
        self._reorders = variations.can_see_atomic_order(self.kernel)
        atomics = self.kernel.body.find(ir.Atomic)
        self._extremes = {op.buffer.word for op in atomics if op.kind in _EXTREMES}
        self._trials_done = 0
        self._spread = {part: np.zeros(()) for part in self.outcome.parts}
        #: The arrays that differed but cannot be compared, each with what decides its contents.
        self.uncompared: dict[str, str] = {}

    def difference(self, outcome: Outcome) -> str | None:
        """The first way in which `outcome` is not one that a correct device could give."""
        with np.errstate(all="ignore"):
            return self._error_difference(outcome) or next(
                filter(None, (self._part_difference(*pair) for pair in outcome.parts.items())),
                self._output_difference(outcome),
            )

    @property
    def _is_exact(self) -> bool:
        return not (self._rounds or self._reorders)

    def _error_difference(self, outcome: Outcome) -> str | None:
        def summary(error: KernelError | None) -> str:
            if error is None:
                return "no error"
            wording = f": {error.message}" * self.launch.is_compiled  # Python has its own
            detail = f" in work-item {error.work_item}{wording}"
            return type(error).__name__ + detail * self._is_exact

        got, expected = summary(outcome.error), summary(self.outcome.error)
        if got == expected or (self._replay and got == summary(self._replay.error)):
            return None
        return f"it raises {got}, and should raise {expected}"

    def _output_difference(self, outcome: Outcome) -> str | None:
        got, expected = (Counter(o.printed.splitlines()) for o in (outcome, self.outcome))
        if got == expected or not self._is_exact:
            return None
        line = next(iter((got - expected) + (expected - got)))
        return f"it prints {line!r} {got[line]} times, and should print it {expected[line]} times"

    def _part_difference(self, part: Part, got: np.ndarray) -> str | None:
        expected = self.outcome.parts[part]
        if part.word in self._extremes:  # of 0.0 and -0.0, the first to arrive stays
            got = np.where(got == expected, expected, got)
        while (wrong := self._differ(got, expected, self._spread[part])).any():
            if self._reorders and self._is_permutation(part, got):
                return None
            if not self._try_rounding():
                break
        if wrong.any() and self._replay:
            wrong &= self._differ(got, self._replay.parts[part], self._spread[part])
        if not wrong.any():
            return None
        if self.launch.options.fastmath and self._took_another_path(part)[wrong].all():
            self.uncompared[part.array] = "with fastmath, rounding decides which branches run"
            return None
        if self._reorders and not all(
            self._is_permutation(part, o.parts[part]) for o in self._orders
        ):
            self.uncompared[part.array] = "the order of atomics decides what it holds"
            return None
        index = np.unravel_index(wrong.argmax(), wrong.shape)
        element = f"{part.array}[{', '.join(map(str, index)) or '()'}]{part.suffix}"
        return (
            f"{element} is {got[index]!s}, and should be {expected[index]!s} "
            f"({wrong.sum()} of {wrong.size} elements differ)"
        )

    def _took_another_path(self, part: Part) -> np.ndarray:
        """The elements that a variation moved by far more than rounding, as it changed a branch."""
        has_jumped = self._spread[part] > abs(self.outcome.parts[part].astype(float)) / 1024
        return has_jumped & (len(set(self._steps)) > 1)

    def _is_permutation(self, part: Part, got: np.ndarray) -> bool:
        expected, spread = self.outcome.parts[part], self._spread[part].max(initial=0)
        return not self._differ(np.sort(got, None), np.sort(expected, None), spread).any()

    def _differ(self, got: np.ndarray, expected: np.ndarray, spread: np.ndarray) -> np.ndarray:
        is_float = got.dtype.kind not in "biu"
        same = got == expected
        if is_float:
            both_nan = np.isnan(got) & np.isnan(expected)
            same = same & (np.signbit(got) == np.signbit(expected)) | both_nan
        if self._is_exact or same.all():
            return ~same
        allowed = _MARGIN * spread
        if is_float:  # a 16-bit float is rounded from a wider one, whose error is far smaller
            ulps = variations.MATH_ULPS if got.itemsize > 2 else 1
            allowed = allowed + ulps * np.nan_to_num(np.spacing(abs(expected)).astype(float))
        return ~(same | (allowed > 0) & (_distance(got, expected) <= allowed))

    def _try_rounding(self) -> bool:
        """Widens the tolerances by running one more rounding variation. False if none is left."""
        trial = self._trials_done
        if not self._rounds or trial == _ROUNDING_TRIALS:
            return False
        self._trials_done += 1
        varied = self._run(
            lambda launch: variations.Rounded(launch, trial, self._fastmath, self._products)
        )
        for part, expected in self.outcome.parts.items():
            moved = _distance(varied.parts[part], expected)
            self._spread[part] = np.maximum(self._spread[part], moved)
        return True

    @cached_property
    def _replay(self) -> Outcome | None:
        """The outcome with the device's own math functions, if they are not the reference's."""
        device, options = self.launch.device, self.launch.options
        has_math = any(op.prim.approximate for op in self.kernel.body.find(ir.Apply))
        if not (has_math and device.takes_ir) or isinstance(device, Interpreter):
            return None
        return self._run(lambda launch: DeviceMath(launch, device, options), slack=100_000)

    @cached_property
    def _orders(self) -> list[Outcome]:
        return [self._run(partial(variations.Reordered, trial=n)) for n in range(_ORDER_TRIALS)]

    def _run(
        self, make: Callable[[Invocation], variations.Counted], slack: int = 10_000
    ) -> Outcome:
        """A run may take ten times as many steps as the reference's, plus `slack`."""

        def run(copy: Launch) -> None:
            machine = make(Invocation(self.kernel, copy.words))
            if self._steps:
                machine.budget = 10 * self._steps[0] + slack
            try:
                with suppress(variations.OverrunError):
                    machine.run()
            finally:
                self._steps.append(machine.count)

        return Outcome.of(self.launch.copied(get_device("interp")), run)


def _distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Infinite where one of the two is not finite and the other is not the same."""
    one, other = one.astype(float), other.astype(float)
    same = (one == other) | (np.isnan(one) & np.isnan(other))
    return np.where(same, 0, np.nan_to_num(abs(one - other), nan=np.inf, posinf=np.inf))
