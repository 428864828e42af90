"""Recognises the updates that are reductions, whose result is the same in any order.

On the way from the load to the store, each step must use the running value once, and all the steps
must be of one family: sums, products, minima, maxima or one bitwise operation. Casts, and branches
and loops that do not look at the running value, may come between them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lanewise.analysis.queries import constant, controls, operands, origins, widens
from lanewise.analysis.updates import DataFlow, Update
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import AtomicKind as Kind
from lanewise.ir.nodes import Const, Value
from lanewise.ir.prims import COMPARISONS, Prim
from lanewise.ir.types import BOOL, Type

#: The kind of step that each primitive is, and which of its operands may be the running value.
_STEPS = {
    **{
        Prim[name]: (Kind[name], (0, 1))
        for name in ("ADD", "MUL", "AND", "OR", "XOR", "MIN", "MAX")
    },
    Prim.SUB: (Kind.ADD, (0,)),
    Prim.FMA: (Kind.ADD, (2,)),
    Prim.DIV: (Kind.DIV, (0,)),
}
_FAMILIES = {Kind.DIV: Kind.MUL, Kind.MINIMUM: Kind.MIN, Kind.MAXIMUM: Kind.MAX}
#: Every way in which an old value and a new one can compare, ties aside.
_OLD, _NEW = np.array([0, 1, math.nan, 0]), np.array([1, 0, 0, math.nan])


class ElementReduction(NamedTuple):
    family: Kind | None  # None if the element is stored as it was loaded
    #: An atomic that does the same to the element, if there is one. Its operand is what the update
    #: would store in an element that held `identity(kind, type)`. For DIV it is the divisor.
    kind: Kind | None


def as_reduction(update: Update, flow: DataFlow) -> ElementReduction | None:
    chain = _Chain(update, flow)
    if not all(map(chain.follow_store, update.stores)):
        return None
    if not chain.kinds:
        return ElementReduction(None, None)
    family, *others = {_FAMILIES.get(kind, kind) for kind in chain.kinds}
    if others:
        return None
    (store, *more), type = update.stores, update.stores[0].buffer.type
    (kind, *mixed), is_extremum = chain.kinds, family in (Kind.MIN, Kind.MAX)
    # Wider types do no harm, as narrowing keeps the order of floats and the low bits of integers.
    types_fit = all(
        each is type
        or (each.is_float == type.is_float and each.size >= type.size and BOOL not in (each, type))
        for each in chain.types
    ) and (type.is_float or not is_extremum or chain.types <= {type})
    quotient = operands(store.args[1], Prim.DIV)
    is_atomic = (
        chain.is_exact
        and types_fit
        and not (more or mixed or type.is_half)
        and kind.accepts(type)
        and (kind is not Kind.DIV or (quotient and quotient[0].op in update.loads))
        and all(isinstance(holder, ir.If) for holder in flow.holders(store, update))
    )
    return ElementReduction(family, kind if is_atomic else None)


class _Chain:
    """Follows the running value backwards, from a store to the loads."""

    def __init__(self, update: Update, flow: DataFlow) -> None:
        self.update, self.flow, self.derived = update, flow, update.derived
        self.kinds: set[Kind] = set()
        self.types: set[Type] = set()
        self.is_exact = True  # False once a step treats NaN as no atomic does

    def follow_store(self, store: ir.Store) -> bool:
        value, tests = store.args[1], []
        path = dict(self.flow.paths[store])
        for holder in self.flow.holders(store, self.update):
            if isinstance(holder, ir.If):
                tests += self.conjuncts(holder.args[0], holder.blocks[0] in path.values())
            elif not self.derived.isdisjoint(controls(holder)):
                return False
        if tests:  # if x > a[k]: a[k] = x
            olds = [load.result for load in self.update.loads]
            news = [value, *operands(value, Prim.CAST)]
            return value not in self.derived and self.is_extremum(tests, olds, news)
        pending, seen = [value], set()
        while pending:
            value = pending.pop()
            if value not in seen and value.op not in self.update.loads:
                seen.add(value)
                self.types.add(value.type)
                if value not in self.derived or not (sources := self.sources(value)):
                    return False
                pending += sources
        return True

    def sources(self, value: Value) -> Sequence[Value]:
        """The running values that lead to this one. There are none if it is no step."""
        op = value.op
        if value in self.flow.carried:
            sources, deciding = self.flow.carried[value]
            return sources if self.derived.isdisjoint(deciding) else ()
        if op and op.blocks:
            sources = origins(op, op.results.index(value))
            if self.derived.isdisjoint(controls(op)):
                return sources
            is_choice = isinstance(op, ir.If) and len(sources) == 2
            return self.choice(op.args[0], *sources) if is_choice else ()
        if not isinstance(op, ir.Apply):
            return ()
        if op.prim is Prim.SELECT:
            return self.choice(*op.args) if op.args[0] in self.derived else op.args[1:]
        is_to_bool = op.prim is Prim.NE and constant(op.args[1]) == 0
        if is_to_bool or op.prim in (Prim.CAST, Prim.BITCAST):
            return op.args[:1]
        kind, places = _STEPS.get(op.prim, (None, ()))
        at, *others = (at for at, arg in enumerate(op.args) if arg in self.derived)
        if kind is None or others or at not in places:
            return ()
        self.kinds.add(kind)
        return [op.args[at]]

    def choice(self, test: Value, then: Value, otherwise: Value) -> Sequence[Value]:
        """As `sources`, for a choice that looks at the running value."""
        for kind, settled, other in (Kind.OR, then, otherwise), (Kind.AND, otherwise, then):
            short_circuits = settled.type is BOOL and constant(settled) == (kind is Kind.OR)
            if short_circuits and other not in self.derived:
                self.kinds.add(kind)
                return [test]
        for truth, new, old in (True, then, otherwise), (False, otherwise, then):
            if new not in self.derived:
                return [old] * self.is_extremum(self.conjuncts(test, truth), [old], [new])
        return ()

    def conjuncts(self, test: Value, truth: bool) -> list[tuple[Value, bool]]:
        """Splits `test == truth` at each `and`, and keeps the parts that see the running value."""
        op = test.op
        if test not in self.derived:
            return []
        if negated := operands(test, Prim.NOT):
            return self.conjuncts(negated[0], not truth)
        if parts := operands(test, Prim.AND if truth else Prim.OR):
            return [each for part in parts for each in self.conjuncts(part, truth)]
        if isinstance(op, ir.If) and len(arms := origins(op, op.results.index(test))) == 2:
            for taken, (arm, other) in (True, arms), (False, arms[::-1]):
                if constant(other) == (not truth):
                    return self.conjuncts(op.args[0], taken) + self.conjuncts(arm, truth)
        return [(test, truth)]

    def is_extremum(
        self, tests: Sequence[tuple[Value, bool]], olds: Sequence[Value], news: Sequence[Value]
    ) -> bool:
        """Whether the tests hold just if the new value is the smaller one, or just the larger."""
        samples = {
            self.name(part): sample
            for values, sample in ((olds, _OLD), (news, _NEW))
            for value in values
            for part in _unwidened(value)
        }

        def evaluate(test: Value) -> np.ndarray:
            op = test.op
            if not isinstance(op, ir.Apply):
                raise KeyError(test)
            if op.prim not in COMPARISONS:
                return op.prim.evaluate(BOOL, *map(evaluate, op.args))
            self.types.add(op.args[0].type)
            sides = (samples[self.name([*_unwidened(x)][-1])] for x in op.args)
            return op.prim.evaluate(BOOL, *sides)

        try:
            holds = np.all([evaluate(test) == truth for test, truth in tests], axis=0)
        except KeyError:  # a test looks at something else as well
            return False
        if not tests or holds[0] == holds[1]:
            return False
        larger, _, replaces_nan, takes_nan = holds & [True, True, *[news[0].type.is_float] * 2]
        self.is_exact &= not replaces_nan
        self.kinds.add(Kind[("MAX" if larger else "MIN") + "IMUM" * int(takes_nan)])
        return True

    def name(self, value: Value) -> object:
        """The same for values that are equal, and for equal constants of different types."""
        return float(value.value) if isinstance(value, Const) else self.flow.key(value)


def _unwidened(value: Value) -> Iterator[Value]:
    """A value, and those that it was cast from in ways that keep their order."""
    yield value
    for inner in operands(value, Prim.CAST):
        source, target = inner.type, value.type
        is_to_float = target.is_float and (source.is_int or source.size < target.size)
        if is_to_float or widens(source, target):
            yield from _unwidened(inner)
