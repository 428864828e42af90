"""The LLVM form of IR values: one scalar for a linear value, and a vector only on demand."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.lanes import UNIFORM, Linear, run_length
from lanewise.analysis.queries import constant, operands
from lanewise.backends.cpu.arithmetic import Arithmetic, stored
from lanewise.backends.cpu.checks import range_test
from lanewise.backends.cpu.code import NO, YES, Operand, Slot, i64, zero
from lanewise.backends.cpu.plan import Plan
from lanewise.backends.cpu.routine import Routine
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Value
from lanewise.ir.prims import COMPARISONS, DIVISIONS, Prim
from lanewise.ir.types import BOOL, I64, Type

_DEEPEST_HINT = 8


class LaneTests(NamedTuple):
    """Scalar tests that a varying bool is true in all lanes, or in none. Both may fail."""

    all: Operand
    none: Operand
    depth: int


class Values:
    def __init__(self, routine: Routine, plan: Plan, outer: Values | None = None) -> None:
        """If the lanes are trips of a loop, `outer` has the values from before it."""
        self.routine, self.outer, self.code = routine, outer, (code := routine.code)
        self.lanes, self.width = plan.lanes, plan.width
        self.one = Arithmetic(code, plan.processor, 1, "i1", plan.options.fastmath)
        self.many = Arithmetic(code, plan.processor, plan.width, plan.truth, plan.options.fastmath)
        self.bases: dict[Value, Operand] = {}  # lane 0 of each linear value
        self.strides: dict[Value, Operand] = {}  # those known only at run time
        self.guards: dict[Value, Operand] = {}  # whether a usually linear value is so this time
        self.hints: dict[Value, LaneTests] = {}

    def scalar(self, value: Value) -> Operand:
        if isinstance(value, ir.Const):
            return self.one.constant(value.type, value.value)
        if value not in self.bases and self.outer:
            return self.routine.receive(self.outer.scalar(value), self.outer.routine)
        if value not in self.bases and isinstance(value, ir.Param):
            x = self.routine.word(stored(value.type), value.word)
            self.bases[value] = self.code.once("i1", f"icmp ne {x}, 0") if value.type is BOOL else x
        return self.bases[value]

    def stride(self, value: Value) -> Operand:
        form = self.lanes[value]
        assert form is not None
        if form.stride is None:
            return self.strides[value]
        return self.one.constant(value.type, form.stride)

    def guard(self, *values: Value) -> Operand:
        return self.code.both(*(self.guards.get(value, YES) for value in values))

    def splat(self, x: Operand) -> Operand:
        self.many.splats.add(x := self.code.splat(x, self.width))
        return x

    def ramp(self, element: str, step: int = 1) -> Operand:
        numbers = ", ".join(f"{element} {lane * step}" for lane in range(self.width))
        return Operand(self.many.shaped(element), f"<{numbers}>")

    def vector(self, value: Value) -> Operand:
        if isinstance(value, ir.Const):
            return self.many.constant(value.type, value.value)
        if value not in self.code.available:
            self.code.available[value] = self._spread(value)
        return self.code.available[value]

    def _spread(self, value: Value) -> Operand:
        code, form = self.code, self.lanes[value]
        if form is None or form.fallback_ops:
            assert value.op
            return self.lane_by_lane(value.op)
        base = self.scalar(value)
        if value.type is BOOL:
            return self.splat(code.convert("sext", base, self.many.truth))
        if form.stride is None:
            steps = code.binary("mul", self.splat(self.strides[value]), self.ramp(base.type))
            return code.binary("add", self.splat(base), steps)
        if not form.stride:
            return self.splat(base)
        return code.binary("add", self.splat(base), self.ramp(base.type, form.stride))

    def lane_by_lane(self, op: ir.Op) -> Operand:
        """The vector of an `Apply`, or of an `Index` with its check left out."""
        if isinstance(op, ir.Index):
            return self.wrapped(*map(self.vector, op.args))
        assert isinstance(op, ir.Apply)
        is_choice = op.prim is Prim.SELECT and op.result.type.is_float
        if is_choice and (compared := operands(op.args[0], Prim.LT)) in (
            op.args[1:],
            op.args[:0:-1],
        ):
            a, b = map(self.vector, compared)
            return self.code.extreme(a, b, is_least=compared == op.args[1:])
        if op.prim is Prim.OR and self.many.has_ternary_logic(op.result.type):
            for first, second in (op.args, op.args[::-1]):
                parts = first, *operands(second, Prim.AND)
                if len(parts) == 3 and all(self.lanes[x] is None for x in parts):
                    return self.many.or_and(op.result.type, *map(self.vector, parts))
        if op.prim is Prim.SELECT and self.lanes[op.args[0]] == UNIFORM:
            args = [self.scalar(op.args[0]), *map(self.vector, op.args[1:])]
        else:
            args = [self.vector(arg) for arg in op.args]
        return self.many.apply(op.prim, op.args[-1].type, op.result.type, args)

    def reduce(self, prim: Prim, type: Type, x: Operand) -> Operand:
        """Combines the lanes of a vector."""
        count = self.width
        while count > 1:
            count //= 2
            halves = [self.code.shuffle(x, range(first, first + count)) for first in (0, count)]
            x = self.many.apply(prim, type, type, halves)
        x = self.code.extract(x, i64(0))
        return self.code.compare("ne", x, 0) if type is BOOL else x

    def wrapped(self, index: Operand, size: Operand) -> Operand:
        is_negative = self.code.compare("slt", index, 0)
        return self.code.select(is_negative, self.code.binary("add", index, size), index)

    # Variables: the results and params of control flow

    def type_of(self, value: Value) -> str:
        return (self.many if self.lanes[value] is None else self.one).type(value.type)

    def as_form_of(self, target: Value | ir.Buffer, value: Value) -> Operand:
        return self.vector(value) if self.lanes[target] is None else self.scalar(value)

    def define(self, value: Value, x: Operand) -> None:
        if self.lanes[value] is None:
            self.code.available[value] = x
        else:
            self.bases[value] = x

    def variables(self, values: tuple[Value, ...]) -> list[Slot]:
        return [self.code.variable(zero(self.type_of(value))) for value in values]

    # Arithmetic

    def apply(self, op: ir.Apply) -> None:
        result, form = op.result, self.lanes[op.result]
        if form is not None and form.stride and op.prim is Prim.SELECT:
            self._choose_linear(op, form)
        elif form == UNIFORM and result.type is BOOL and (test := range_test(result)):
            low, span = (
                self.one.constant(test.value.type, x) for x in (test.low, test.high - test.low)
            )
            distance = self.code.binary("sub", self.code.opaque(self.scalar(test.value)), low)
            self.bases[result] = self.code.compare(
                "ule" if test.is_inside else "ugt", distance, span
            )
        elif form is not None:
            args = [self.scalar(arg) for arg in op.args]
            self.bases[result] = self.one.apply(op.prim, op.args[-1].type, result.type, args)
            if form != UNIFORM:
                self._track_linear(op, form)
        elif hint := self._hint(op):
            self.hints[result] = hint  # its vector is made only if something needs it
        else:
            self.vector(result)

    def _choose_linear(self, op: ir.Apply, form: Linear) -> None:
        """The result is linear if all lanes choose the same operand, and that has its stride."""
        code, (test, *choices) = self.code, op.args
        hint, guard = self.hints[test], NO
        for is_chosen, choice in zip((hint.all, hint.none), choices, strict=True):
            if (own := self.lanes[choice]) and own.stride == form.stride:
                guard = code.binary("or", guard, code.both(is_chosen, self.guard(choice)))
        self.bases[op.result] = code.select(hint.all, *map(self.scalar, choices))
        self.guards[op.result] = guard

    def ends(self, value: Value) -> tuple[Operand, Operand, Operand]:
        """The end lanes of a value with a constant stride, and whether no lane has wrapped."""
        form, first = self.lanes[value], self.scalar(value)
        assert form is not None and form.stride is not None
        if not form.stride:
            return first, first, self.guard(value)
        last = self.code.binary("add", first, form.stride * (self.width - 1))
        if _is_near_an_id(value):
            return first, last, self.guard(value)
        order = _order(value.type) + ("lt" if form.stride > 0 else "gt")
        return first, last, self.code.both(self.guard(value), self.code.compare(order, first, last))

    def _track_linear(self, op: ir.Apply, form: Linear) -> None:
        """Works out the stride and the guard of a linear result."""
        code, prim, result, (a, b) = self.code, op.prim, op.result, (op.args[0], op.args[-1])
        type, guard = a.type, self.guard(*op.args)
        if form.stride is None:
            # A sum's stride is the sum of the strides, and a product's is one of them scaled.
            scales = prim in (Prim.MUL, Prim.SHL)
            factors = [
                self.scalar(x) if scales and _has_no_stride(self.lanes[x]) else self.stride(x)
                for x in op.args
            ]
            self.strides[result] = self.one.apply(prim, type, result.type, factors)
        elif prim is Prim.CAST and result.type.size > type.size:
            guard = self.ends(a)[2]
        elif prim in (Prim.MIN, Prim.MAX):
            line, limit = (b, a) if self.lanes[a] == UNIFORM else (a, b)
            first, last, guard = self.ends(line)
            nearest = last if (form.stride > 0) == (prim is Prim.MIN) else first
            within = _order(type) + ("le" if prim is Prim.MIN else "ge")
            guard = code.both(guard, code.compare(within, nearest, self.scalar(limit)))
            self.bases[result] = first
        elif prim in (*DIVISIONS, Prim.AND, Prim.SHR) and not _has_no_stride(self.lanes[a]):
            first, _, guard = self.ends(a)
            number = constant(b)
            run = self.scalar(b) if number is None else self.one.constant(type, run_length(op))
            place = self.one.apply(Prim.REM, type, type, [first, run])
            signs = code.compare("sgt", run, 0), code.compare("sge", first, 0)
            in_one_run = code.compare("ult", code.binary("add", place, self.width - 1), run)
            guard = code.both(guard, *signs, in_one_run)
        if form.fallback_ops:
            self.guards[result] = guard

    def hint(self, value: Value) -> LaneTests | None:
        if self.lanes[value] == UNIFORM:
            return LaneTests(self.scalar(value), self.code.binary("xor", self.scalar(value), -1), 0)
        return self.hints.get(value)

    def _hint(self, op: ir.Apply) -> LaneTests | None:
        code, prim = self.code, op.prim
        if prim in COMPARISONS:
            return self._compare_linear(prim, *op.args)
        if op.result.type is not BOOL or prim not in (Prim.AND, Prim.OR, Prim.NOT):
            return None
        a, b = self.hint(op.args[0]), self.hint(op.args[-1])
        if not (a and b) or a.depth + b.depth > _DEEPEST_HINT:
            return None
        if prim is Prim.NOT:
            return LaneTests(a.none, a.all, a.depth + 1)
        dual = "or" if prim is Prim.AND else "and"
        return LaneTests(
            code.binary(prim.label, a.all, b.all),
            code.binary(dual, a.none, b.none),
            a.depth + b.depth + 1,
        )

    def _compare_linear(self, prim: Prim, a: Value, b: Value) -> LaneTests | None:
        """A linear value that has not wrapped is on one side of a limit if both end lanes are."""
        code, (line, limit) = self.code, (b, a) if self.lanes[a] == UNIFORM else (a, b)
        form = self.lanes[line]
        if self.lanes[limit] != UNIFORM or form is None or form.stride is None:
            return None
        *ends, straight = self.ends(line)

        def at_both_ends(test: str) -> Operand:
            x, test = self.scalar(limit), _order(a.type) + test
            pairs = [(end, x) if line is a else (x, end) for end in ends]
            return code.both(straight, *(code.compare(test, *pair) for pair in pairs))

        if prim in (Prim.LT, Prim.LE):
            opposite = "ge" if prim is Prim.LT else "gt"
            return LaneTests(at_both_ends(prim.label), at_both_ends(opposite), 1)
        apart, never = code.binary("or", at_both_ends("lt"), at_both_ends("gt")), zero("i1")
        return LaneTests(never, apart, 1) if prim is Prim.EQ else LaneTests(apart, never, 1)

    def wide(self, x: Operand) -> Operand:
        return self.code.convert("sext", x, "i64")


def _order(type: Type) -> str:
    return "s" if type.is_signed else "u"


def _is_near_an_id(value: Value, depth: int = 6) -> bool:
    """Whether a linear int64 is an id plus small numbers. No launch gets so far that it wraps."""
    if value.type is not I64 or not depth:
        return False
    if isinstance(value, ir.Leaf):
        number = constant(value)
        return isinstance(value, ir.Id) or (number is not None and abs(number) < 2**31)
    if product := operands(value, Prim.MUL):
        is_group = isinstance(product[0], ir.Id) and product[0].kind is ir.IdKind.GROUP
        return is_group and constant(product[1]) in range(1025)
    terms = operands(value, Prim.ADD) or operands(value, Prim.MIN) or operands(value, Prim.MAX)
    return bool(terms) and all(_is_near_an_id(term, depth - 1) for term in terms)


def _has_no_stride(form: Linear | None) -> bool:
    return form is not None and form.stride == 0
