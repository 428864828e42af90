"""Are two offsets one and the same, spelled in two ways, as in `a[k]` and `a[k - len(a)]`?

Each becomes a polynomial of the *unknowns*, which only a run can tell: ids, loaded numbers, and the
like. `x % m` is `x - m * q` for an unknown `q`, and a choice is `y + (x - y) * c`. An index is what
was written, plus the axis's length times an unknown that is 1 if that is negative.
The offsets are alike if each factor in their difference is a multiple of its axis's length.

The factors are sizes and arguments, so the answer is a condition that is tested before a loop. It
assumes that no integer overflows, so it may find two offsets alike that are not.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from lanewise.analysis.overlap import Overlaps
from lanewise.analysis.polynomials import (
    Condition,
    Monomial,
    Polynomial,
    all_of,
    any_of,
    polynomial,
)
from lanewise.analysis.queries import constant, origins
from lanewise.analysis.updates import DataFlow
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64

#: A term of an offset: the stride of its axis, if that is no constant, and its unknowns.
_Term = tuple[Monomial, Monomial]

_DEEPEST, _MOST_TERMS = 50, 32  # past these, a value is an unknown


class Spellings:
    def __init__(self, flow: DataFlow, overlaps: Overlaps) -> None:
        self._flow, self._overlaps, self._symbols = flow, overlaps, overlaps.symbols
        self._forms: dict[Value, Polynomial] = {}
        self._unknowns: dict[object, Polynomial] = {}
        #: The unknowns that are values of the loop, and those that say if an index is negative.
        self._values: set[int] = set()
        self._wraps: set[int] = set()

    def are_unlike(self, a: ir.Access, b: ir.Access) -> Condition:
        """When it takes particular data, if any will do, for two accesses to be of one element."""
        left, right = (self._form(x.args[0]) for x in (a, b))
        if left.symbols & self._values != right.symbols & self._values:
            return True
        strides: set[int] = set()
        if a.buffer is b.buffer:  # what multiplies a stride is the index along that axis
            strides = strides.union(*(self._form(x).symbols for x in a.buffer.strides))
        else:
            left, right = (
                self._overlaps.address(x.buffer) + form * x.buffer.type.size
                for x, form in ((a, left), (b, right))
            )
        factors, lengths = self._by_unknown(left - right, strides & left.symbols & right.symbols)
        return any_of(*(
            self._is_no_multiple(x, lengths[axis, ()] + lengths[axis, unknown])
            for (axis, unknown), x in factors.items()
        ))  # fmt: skip

    def _by_unknown(
        self, form: Polynomial, strides: set[int]
    ) -> tuple[dict[_Term, Polynomial], dict[_Term, list[Polynomial]]]:
        """The factor of each term, and the lengths that a negative index may add to that."""
        parts: dict[tuple[Monomial, _Term], Polynomial] = defaultdict(Polynomial)
        for monomial, factor in form.terms:
            wrap, axis = (tuple(x for x in monomial if x in of) for of in (self._wraps, strides))
            rest = [x for x in monomial if x not in wrap + axis]
            unknown = tuple(x for x in rest if x in self._symbols.unavailable)
            known = tuple(x for x in rest if x not in unknown)
            parts[wrap, (axis, unknown)] += Polynomial.of([(known, factor)])
        lengths: dict[_Term, list[Polynomial]] = defaultdict(list)
        for (wrap, term), x in parts.items():
            lengths[term] += [x] * bool(wrap)
        return {term: x for (wrap, term), x in parts.items() if not wrap}, lengths

    def _is_no_multiple(self, x: Polynomial, lengths: list[Polynomial]) -> Condition:
        symbols = self._symbols
        if x in lengths or -x in lengths:
            return False
        if x.constant in (1, -1):  # that all indices of an axis of length 1 meet is up to the data
            return True
        divisors = (symbols.derived(Prim.MAX, symbols.abs(n), polynomial(1)) for n in lengths)
        floors = [n * symbols.derived(Prim.FLOOR_DIV, x, n) for n in divisors]
        return all_of(symbols.less(0, symbols.abs(x)), *(symbols.less(low, x) for low in floors))

    def _form(self, value: Value, depth: int = 0) -> Polynomial:
        if value not in self._forms:
            invariance, form = self._overlaps.invariance, None
            if not invariance.varies(value) and invariance.is_known_ahead(value):
                form = self._overlaps.forms.form(value)
            elif value in invariance.inside and depth < _DEEPEST:
                form = self._expand(value, depth + 1)
            if form is None or len(form.terms) > _MOST_TERMS or _is_huge(form):
                form = self._unknown(self._flow.key(value))
                self._values |= form.symbols
            self._forms[value] = form
        return self._forms[value]

    def _expand(self, value: Value, depth: int) -> Polynomial | None:
        prim: Prim | None
        operands: Sequence[Value]
        match op := value.op:
            case ir.If():
                prim, operands = Prim.SELECT, origins(op, op.results.index(value))
            case ir.Apply():
                prim, operands = op.prim, op.args[op.prim is Prim.SELECT :]
            case ir.Index():
                prim, operands = None, op.args
            case _:
                return None
        if not (operands and all(x.type.is_int for x in (*operands, value))):
            return None
        x, y = (self._form(operands[at], depth) for at in (0, -1))
        if prim in (Prim.SHL, Prim.SHR) and 0 <= (count := constant(op.args[1]) or -1) < 63:
            prim, y = Prim.MUL if prim is Prim.SHL else Prim.FLOOR_DIV, polynomial(1 << count)
        if prim is Prim.AND and self._is_known(x):
            x, y = y, x
        match prim:
            case None if x.constant is not None:
                return x + y if x.constant < 0 else x
            case None:
                wrap = self._unknown(("wrap", x, y))
                self._wraps |= wrap.symbols
                return x + y * wrap
            case Prim.ADD | Prim.SUB | Prim.MUL:
                return x + y if prim is Prim.ADD else x - y if prim is Prim.SUB else x * y
            case Prim.NEG | Prim.NOT:
                return -x - int(prim is Prim.NOT)
            case Prim.CAST:
                return x
            case Prim.SELECT:
                return y + (x - y) * self._unknown(self._flow.key(op.args[0]))
            case Prim.FLOOR_DIV | Prim.QUOT:
                return self._unknown(("quotient", x, y))
            case Prim.MOD | Prim.REM:
                return x - y * self._unknown(("quotient", x, y))
            case Prim.AND if self._is_known(y):  # a mask
                return x - (y + 1) * self._unknown(("quotient", x, y + 1))
        return None

    def _is_known(self, form: Polynomial) -> bool:
        return self._symbols.unavailable.isdisjoint(form.symbols)

    def _unknown(self, meaning: object) -> Polynomial:
        if meaning not in self._unknowns:
            number = self._symbols.number(Value(I64))
            self._symbols.unavailable.add(number)
            self._unknowns[meaning] = Polynomial.symbol(number)
        return self._unknowns[meaning]


def _is_huge(form: Polynomial) -> bool:
    """Whether it has a factor that a condition may be unable to hold, as in a hash."""
    return any(abs(factor) >> 48 for _, factor in form.terms)
