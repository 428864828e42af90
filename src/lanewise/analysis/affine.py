"""Integers as sums of the variables that differ between work-items, times factors that do not.

The variables are ids, loop counters, and any value that is not such a sum, like a checked index or
a loaded number. The arithmetic of 64-bit integers is taken not to pass 2**63.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from lanewise.analysis.formulas import is_exact
from lanewise.analysis.lanes import run_length
from lanewise.analysis.polynomials import Condition, Polynomial, Symbols, all_of, polynomial
from lanewise.analysis.queries import constant, widens
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Value
from lanewise.ir.prims import Prim
from lanewise.ir.signature import SIZE_WORDS
from lanewise.ir.types import I64, U64

ZERO = Polynomial()


class Variable(NamedTuple):
    #: Each of these is a bound. They may use the variables with lower numbers.
    lows: Sequence[Polynomial] = ()
    highs: Sequence[Polynomial] = ()
    #: With MOD or FLOOR_DIV it is `prim(source, divisor)`, and with only a source it equals that.
    source: Polynomial | None = None
    prim: Prim | None = None
    divisor: Polynomial = ZERO
    is_index: bool = False  # then the source lies within a divisor of zero


class Invariance:
    """Which values are the same in all runs of a block. What it does not define is, but for ids."""

    def __init__(self, body: Block, ids_vary: bool = True) -> None:
        self.ids_vary = ids_vary
        self.loops = {op.blocks[0].params[0]: op for op in body.find(ir.For)}
        self.inside: set[Value] = set()
        self._varying: set[Value] = set()
        self._depths: dict[Value, float] = {}  # how many ops deep each invariant's formula is
        written = body.written()
        for op in body.walk():
            params = [param for block in op.blocks for param in block.params]
            self.inside.update(op.results, params)
            is_pure = isinstance(op, ir.Apply | ir.Index | ir.Load) and written.isdisjoint(op.reads)
            if not is_pure or any(map(self.varies, op.args)):
                self._varying.update(op.results, params)
            else:
                depth = 1 + max(self._depths.get(arg, 0) for arg in op.args)
                self._depths[op.result] = depth if is_exact(op) else math.inf

    def varies(self, value: Value) -> bool:
        return self.ids_vary if isinstance(value, ir.Id) else value in self._varying

    def is_known_ahead(self, value: Value) -> bool:
        """Whether an invariant integer can be computed before the block, or by the host."""
        return self._depths.get(value, 0) < _DEEPEST


class AffineForms:
    """`limits` gives invariant upper bounds of some values, which makes variables of those."""

    def __init__(
        self,
        invariance: Invariance,
        symbols: Symbols,
        local_size: Sequence[int] | None,
        limits: Mapping[Value, tuple[Value, int]],
    ) -> None:
        self.invariance, self.symbols = invariance, symbols
        self.local_size, self.limits = local_size, limits
        self.variables: dict[int, Variable] = {}  # by symbol
        #: For each id and loop counter, the variable that counts it from zero.
        self.counters: dict[Value, int] = {}
        #: The forms are right only if this holds. It says that no narrow or unsigned integer wraps.
        self.validity: Condition = True
        self._forms: dict[Value, Polynomial] = {}
        self._depth = 0

    def form(self, value: Value) -> Polynomial:
        if value not in self._forms:
            self._depth += 1
            form = self._expand(value)
            self._depth -= 1
            if value in self.limits:
                limit, gap = self.limits[value]
                form = self._variable(Variable([form], [form, self.form(limit) - gap], form))
            self._forms[value] = form
        return self._forms[value]

    def varying(self, form: Polynomial) -> list[int]:
        return sorted(form.symbols & self.variables.keys())

    def highest(self, form: Polynomial) -> Polynomial | None:
        """An upper bound that has no variables, if there is one."""
        if not (numbers := self.varying(form)):
            return form
        variable, (factor, rest) = self.variables[numbers[-1]], form.split(numbers[-1])
        ends = []
        for bounds, sign in (variable.highs, factor), (variable.lows, -factor):
            if not self.symbols.is_nonnegative(-sign):  # the highest value may lie at this end
                found = [x for bound in bounds if (x := self.highest(factor * bound + rest))]
                if not found:
                    return None
                ends.append(self._extreme(Prim.MIN, found))
        return self._extreme(Prim.MAX, ends)

    def _extreme(self, prim: Prim, forms: Sequence[Polynomial]) -> Polynomial:
        return reduce(lambda a, b: self.symbols.derived(prim, a, b), forms)

    def _variable(self, variable: Variable) -> Polynomial:
        number = self.symbols.number(Value(I64))
        self.variables[number] = variable
        self.symbols.unavailable.add(number)
        return Polynomial.symbol(number)

    def _counter(self, value: Value, last: Polynomial | None) -> Polynomial:
        form = self._variable(Variable([ZERO], [last] if last else []))
        (self.counters[value],) = form.symbols
        return form

    def _is_regular(self, form: Polynomial) -> bool:
        return set(self.varying(form)) <= set(self.counters.values())

    def _expand(self, value: Value) -> Polynomial:
        type = value.type
        if (number := constant(value)) is not None:
            return polynomial(number - (1 << 64) * (number > I64.max))  # adding it subtracts
        if isinstance(value, ir.Id) and self.invariance.ids_vary:
            return self._counter(value, self._id_count(value) - 1)
        if value in self.invariance.loops:
            return self._loop_counter(value, *map(self.form, self.invariance.loops[value].args[:3]))
        varies, is_narrow = self.invariance.varies(value), type.size < 8
        op = value.op if value in self.invariance.inside and self._depth < _DEEPEST else None
        if isinstance(op, ir.Index) and not varies:
            index = self.form(op.args[0])
            return index if self.symbols.is_nonnegative(index) else self._invariant(value)
        if isinstance(op, ir.Apply) and (form := self._arithmetic(op)):
            if not is_narrow or (op.prim is Prim.CAST and widens(op.args[0].type, type)):
                return form
            if varies and self._is_regular(form):
                fits = (self.highest(form), type.max + 1), (self.highest(-form), 1 - type.min)
                self.validity = all_of(self.validity, *(self.symbols.less(*pair) for pair in fits))
                return form
        if not varies:
            return self._invariant(value)
        variable = self._bounded(op) if op else None
        if variable is None and is_narrow:
            variable = Variable([polynomial(type.min)], [polynomial(type.max)])
        return self._variable(variable or Variable())

    def _invariant(self, value: Value) -> Polynomial:
        number = self.symbols.number(value)
        if isinstance(value, ir.Param) and value.is_size:
            self.symbols.least[number] = int(value.word < SIZE_WORDS)
        if not self.invariance.is_known_ahead(value):
            self.symbols.unavailable.add(number)
        return Polynomial.symbol(number)

    def _id_count(self, id: ir.Id) -> Polynomial:
        size = self.form(ir.global_size(id.dim))
        if self.local_size is None:
            return size
        group = polynomial(self.local_size[id.dim])
        is_local = id.kind is ir.IdKind.LOCAL
        return group if is_local else self.symbols.derived(Prim.FLOOR_DIV, size, group)

    def _loop_counter(
        self, counter: Value, start: Polynomial, stop: Polynomial, step: Polynomial
    ) -> Polynomial:
        """`start + step * trip` where that is affine, and else a variable between the ends."""
        symbols, upwards = self.symbols, self.symbols.is_nonnegative(step)
        if self.varying(step) or not self._is_regular(start):
            return self._variable(Variable([start], [stop - 1]) if upwards else Variable())
        ways = [] if symbols.is_nonnegative(-step) else [stop - start]
        distances = [self.highest(way) for way in ways + ([] if upwards else [start - stop])]
        last = None
        if distances and all(distances):
            farthest = self._extreme(Prim.MAX, [distance - 1 for distance in distances if distance])
            stride = symbols.derived(Prim.MAX, symbols.abs(step), polynomial(1))
            last = symbols.derived(Prim.FLOOR_DIV, farthest, stride)
        return start + step * self._counter(counter, last)

    def _arithmetic(self, op: ir.Apply) -> Polynomial | None:
        """The exact result, if that is affine."""
        if not (op.result.type.is_int and op.args[0].type.is_int) or op.prim not in _AFFINE:
            return None
        a, b = self.form(op.args[0]), self.form(op.args[-1])
        match op.prim:
            case Prim.ADD:
                return a + b
            case Prim.SUB:
                return a - b
            case Prim.NEG:
                return -a
            case Prim.MUL if not (self.varying(a) and self.varying(b)):
                return a * b if len(a.terms) * len(b.terms) <= _MOST_TERMS else None
            case Prim.SHL if b.constant is not None and 0 <= b.constant < 32:
                return a * (1 << b.constant)
        return a if op.prim is Prim.CAST else None

    def _bounded(self, op: ir.Op) -> Variable | None:
        """What is known of a result that is not affine."""
        prim = op.prim if isinstance(op, ir.Apply) else None
        if not (isinstance(op, ir.Index) or prim in _BOUNDED) or not op.result.type.is_int:
            return None
        a, b = map(self.form, op.args)
        if op.result.type is U64 and prim is not Prim.AND:
            a, b = map(self._unsigned, (a, b))
        if prim is Prim.MIN:
            return Variable([], [a, b])
        if prim is Prim.MAX:
            return Variable([a, b], [])
        if prim in (Prim.AND, Prim.SHR):
            b = polynomial(int(run_length(op)))
        if self.varying(b) or b == ZERO:
            return Variable([ZERO], [b - 1]) if prim is None else None
        if prim in (Prim.FLOOR_DIV, Prim.SHR):
            return Variable([], [], a, Prim.FLOOR_DIV, b)
        if prim is None:  # an index counts from the end if it is negative
            return Variable([ZERO], [b - 1], a, Prim.MOD, b, is_index=True)
        low, high = self._extreme(Prim.MIN, [ZERO, b + 1]), self._extreme(Prim.MAX, [ZERO, b - 1])
        return Variable([low], [high], a, Prim.MOD, b)

    def _unsigned(self, form: Polynomial) -> Polynomial:
        """The value of a uint64, which is that of its form only if that is not negative."""
        if (is_valid := self.symbols.less(self.highest(-form), 1)) is False:
            return self._variable(Variable([ZERO]))
        self.validity = all_of(self.validity, is_valid)
        return form


_AFFINE = (Prim.ADD, Prim.SUB, Prim.NEG, Prim.MUL, Prim.SHL, Prim.CAST)
_BOUNDED = (Prim.MIN, Prim.MAX, Prim.MOD, Prim.AND, Prim.FLOOR_DIV, Prim.SHR)
_DEEPEST = 50  # ops between a value and the leaves, beyond which it is not looked into
_MOST_TERMS = 64  # in a product, which could otherwise grow exponentially
