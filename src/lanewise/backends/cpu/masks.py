"""Which lanes are on.

Code runs only while at least one lane is on, unless it cannot tell (`Control.may_run_idle`). So a
uniform load, check or loop needs no mask.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lanewise.backends.cpu.arithmetic import stored
from lanewise.backends.cpu.code import (
    NO,
    YES,
    LlvmFunction,
    Operand,
    Slot,
    element_of,
    i64,
    literal,
    zero,
)
from lanewise.backends.cpu.values import Values
from lanewise.ir.nodes import Value
from lanewise.ir.types import BOOL, Type


class EntryMask(NamedTuple):
    """The lanes that a vector starts with. At least one is on."""

    whole: Operand  # whether all are
    mask: Callable[[], Operand]  # emits the mask, which the path for a whole vector does not need


class MaskScope:
    """Code that runs under a mask of its own."""

    def __init__(self, mask: Slot, end: str, full: bool, diverged: bool) -> None:
        self.mask = mask
        self.end = end  # where to go when no lane is left
        self.full = full  # every lane is certainly on
        self.diverged = diverged  # a lane that is off may come on again later


class Masks:
    def __init__(self, code: LlvmFunction, values: Values) -> None:
        self.code, self.values, self.many = code, values, values.many
        self.register_bits = 32 * values.many.processor.lanes
        self.everyone = self.many.constant(BOOL, True)
        self.scopes: list[MaskScope] = []
        self.is_rare = False

    @property
    def scope(self) -> MaskScope:
        return self.scopes[-1]

    @contextmanager
    def enter(self, mask: Operand | None, diverged: bool) -> Iterator[MaskScope]:
        """Runs code under `mask`, which has a lane on. None turns all on."""
        with self.code.escapable() as end:
            diverged |= bool(self.scopes) and self.scope.diverged
            slot = self.code.variable(mask or self.everyone)
            self.scopes.append(MaskScope(slot, end, full=mask is None, diverged=diverged))
            yield self.scope
            self.scopes.pop()

    @contextmanager
    def rarely(self) -> Iterator[None]:
        """Marks the slow path beside a fast one. It seldom runs, so it is kept small."""
        outer = self.is_rare, self.code.hoists
        self.is_rare, self.code.hoists = True, False
        yield
        self.is_rare, self.code.hoists = outer

    def current(self) -> Operand:
        return self.everyone if self.scope.full else self.code.get(self.scope.mask)

    def leading(self, count: Operand) -> Operand:
        code, values = self.code, self.values
        count = code.convert("trunc", code.intrinsic("umin", count, i64(values.width)), "i32")
        return self.many.from_test(code.compare("slt", values.ramp("i32"), values.splat(count)))

    def first(self, count: Operand) -> EntryMask:
        """The first `count` lanes, or all if it is larger."""
        width, known = self.many.width, literal(count)
        if width == 1 or known is not None:
            whole = YES if (known or 1) >= width else NO
        else:
            whole = self.code.compare("uge", count, width)
        return EntryMask(whole, lambda: self.leading(count))

    def within(self, mask: Operand) -> Operand:
        return mask if self.scope.full else self.code.binary("and", self.current(), mask)

    def test(self) -> Operand:
        return self.many.test(self.current())

    def bits(self, mask: Operand) -> Operand:
        return self.many.bits(self.many.test(mask))

    def _fold(self, op: str, mask: Operand) -> Operand:
        """The bits of a mask whose halves are combined until it fits one register."""
        code, count = self.code, self.many.width
        while self.many.truth != "i1" and count * int(self.many.truth[1:]) > self.register_bits:
            count //= 2
            mask = code.binary(op, *(code.shuffle(mask, range(x, x + count)) for x in (0, count)))
        test = self.many.test(mask)
        return test if count == 1 else code.pure(f"i{count}", f"bitcast {test} to i{count}")

    def any(self, mask: Operand) -> Operand:
        return self.code.compare("ne", self._fold("or", mask), 0)

    def all_on(self) -> Operand:
        if self.scope.full:
            return YES
        return self.code.compare("eq", self._fold("and", self.current()), -1)

    def turn_off(self, mask: Operand, scopes: Sequence[MaskScope]) -> None:
        code = self.code
        for scope in scopes:
            on = code.get(scope.mask)
            code.set(scope.mask, code.binary("and", on, code.binary("xor", mask, -1)))
            scope.full = False

    def leave_if_empty(self) -> None:
        self.code.jump_unless(self.any(self.current()), self.scope.end, likely=True)

    # One lane at a time

    def first_lane(self, mask: Operand) -> Operand:
        return self._lowest(self.bits(mask))

    def _lowest(self, bits: Operand) -> Operand:
        return self.code.intrinsic("cttz", self.code.convert("zext", bits, "i64"), YES)

    def each_lane(
        self, operands: Sequence[Value], result: Type | None, step: Callable[..., Operand | None]
    ) -> Operand:
        """Calls `step(lane, *scalars)` for each lane that is on, in order, and gathers the results.

        Bools are passed and returned as bytes.
        """
        code, values = self.code, self.values
        readers = [self.reader(operand) for operand in operands]
        gathered = code.variable(zero(self.many.shaped(stored(result)))) if result else None
        left = code.variable(code.convert("zext", self.bits(self.current()), "i64"))
        with code.loop() as done:
            lane = self._lowest(bits := code.get(left))
            outcome = step(lane, *(read(lane) for read in readers))
            if gathered and outcome:
                code.store(outcome, code.offset(gathered.pointer, outcome.type, lane))
            code.set(left, rest := code.binary("and", bits, code.binary("sub", bits, 1)))
            code.jump_if(code.compare("eq", rest, 0), done)
        return values.many.from_memory(code.get(gathered), result) if gathered and result else YES

    def each_lane_quickly(self, operands: Sequence[Value], step: Callable[..., object]) -> None:
        """As `each_lane` for a short step with no result, which is unrolled if all lanes are on."""
        code, values = self.code, self.values

        def unrolled() -> None:
            readers = [self.reader(operand, spill=False) for operand in operands]
            for lane in map(i64, range(values.width)):
                step(lane, *(read(lane) for read in readers))

        def looped() -> None:
            self.each_lane(operands, None, step)  # type: ignore[arg-type]

        if self.is_rare:
            looped()
        else:
            code.either(self.all_on(), unrolled, looped)

    def reader(self, value: Value, spill: bool = True) -> Callable[[Operand], Operand]:
        """From a lane's number to its value. Without `spill`, the number must be a constant."""
        code, values, form = self.code, self.values, self.values.lanes[value]
        if form is None or form.fallback_ops:
            x = self.many.to_memory(values.vector(value), value.type)
            if not spill:
                return lambda lane: code.extract(x, lane)
            spilled = code.variable(x)
            element = element_of(spilled.type)
            return lambda lane: code.load(element, code.offset(spilled.pointer, element, lane))
        base = values.one.to_memory(values.scalar(value), value.type)
        if form.stride == 0:
            return lambda _: base

        def linear(lane: Operand) -> Operand:
            steps = code.convert("trunc", lane, base.type)
            return code.binary("add", base, code.binary("mul", steps, values.stride(value)))

        return linear
