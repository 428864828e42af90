"""Rewrites what a loop carries as reductions, so that its trips can have the lanes.

In host code, `total = 0` and then `total += x[i]` on int32s carries an int64, which each trip cuts
to 32 bits and widens again, and a class, which each trip sets. Neither is a reduction as it stands.
The loop can instead carry the int32, and whether any trip has replaced the value. The same serves
for `found = i`, since the last such counter is the greatest.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from lanewise.analysis.queries import carried, constant, operands, origins
from lanewise.analysis.trips import joining_prims
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, Type
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.rewrite import Rewriter, new_values


class _Chain(NamedTuple):
    """The selects and the results of branches that pass a carried value through one trip.

    Attributes:
        param: The value as the trip starts.
        links: That, and the selects and the results of branches that may pass it on.
        source: One of the values that replace it. They are all the same, or widened from one type.
        type: The type that holds them.
    """

    param: Value
    links: set[Value]
    source: Value
    type: Type


def expose_reductions(kernel: ir.Kernel) -> ir.Kernel:
    """Needs the loops that `assume` leaves. Only a launch of few work-items gains by it."""
    if not (kernel.most_items and any(map(_non_reductions, kernel.body.find(ir.For)))):
        return kernel
    kernel = remove_dead_code(kernel)  # the tests of dropped checks still read the values
    if tests := dict(x for loop in kernel.body.find(ir.For) for x in _new_extreme_tests(loop)):
        kernel = _without_dead_code(_CompareWithInitial(kernel, tests))
    chains = {loop: found for loop in kernel.body.find(ir.For) if (found := _chains(loop))}
    return _without_dead_code(_Exposer(kernel, chains)) if chains else kernel


def _without_dead_code(rewriter: Rewriter) -> ir.Kernel:
    return remove_dead_code(rewriter.run()._replace(small=rewriter.kept_small()))


def _non_reductions(loop: ir.For) -> list[tuple[Value, Value]]:
    """Each carried value that is no reduction, with its next value, if the loop may get lanes."""
    (body,) = loop.blocks
    if body.results[0] != TRUE or body.always_exits or not constant(loop.args[2]):
        return []
    if body.find(ir.For, ir.While) or any(x.type.is_float for x in loop.results):
        return []
    pairs = zip(carried(loop), joining_prims(loop), strict=True)
    return [(param, last) for (param, _, last), prim in pairs if not prim]


def _chains(loop: ir.For) -> list[_Chain]:
    """One for each carried value that is no reduction, if they all have one."""
    found = [_chain(loop.blocks[0], *pair) for pair in _non_reductions(loop)]
    return [*filter(None, found)] if all(found) else []


def _choices(body: Block) -> Iterator[tuple[Value, Sequence[Value]]]:
    """Each select and each result of a branch, with the values that it may be. Inner ones first."""
    for op in body.ops:
        if isinstance(op, ir.Apply) and op.prim is Prim.SELECT:
            yield op.result, op.args[1:]
        elif op.blocks:
            yield from (choice for block in op.blocks for choice in _choices(block))
            yield from ((result, origins(op, at)) for at, result in enumerate(op.results))


def _chain(body: Block, param: Value, last: Value) -> _Chain | None:
    links, sources = {param}, [last]
    for result, options in _choices(body):
        if not links.isdisjoint(options):
            links.add(result)
            sources += options
    sources = [x for x in sources if x not in links]
    if not sources or sum(x in links for x in body.results) > (last in links):
        return None
    readers = [op for op in body.walk() if not links.isdisjoint(_read_by(op))]
    is_made_inside = any(sources[0] in op.results for op in body.walk())
    if not (readers or is_made_inside or len({*sources}) > 1 or sources[0] in body.params[1:]):
        return _Chain(param, links, sources[0], param.type)
    narrow, *others = {(operands(x, Prim.CAST) or [x])[0].type for x in sources}
    if others or not (narrow.is_int and param.type.is_int and narrow.size < param.type.size):
        return None
    are_truncations = all(_is_truncation(op, narrow) for op in readers)
    return _Chain(param, links, sources[0], narrow) if are_truncations else None


def _read_by(op: Op) -> Sequence[Value]:
    is_select = isinstance(op, ir.Apply) and op.prim is Prim.SELECT
    return op.args[:1] if is_select else op.args


def _is_truncation(op: Op, narrow: Type) -> bool:
    """Whether an op needs no more bits of its operand than this type has."""
    is_cast = isinstance(op, ir.Apply) and op.prim is Prim.CAST
    return is_cast and op.result.type.is_int and op.result.type.size <= narrow.size


class _Exposer(Rewriter):
    """Gives each link two new values, its *twins*: its value as `_Chain.type`, and whether a trip
    has replaced it.

    The links themselves are left for `remove_dead_code`, as are the twins that nothing needs.
    """

    def __init__(self, kernel: ir.Kernel, chains: dict[ir.For, list[_Chain]]) -> None:
        super().__init__(kernel)
        self.chains = chains
        self.loop: ir.For  # the one of those that is being rewritten
        self.chain_of: dict[Value, _Chain] = {}  # by its links
        self.twins: dict[Value, Sequence[Value]] = {}
        self.truncations: set[Value] = set()  # the results of the casts that read links

    def kept_small(self) -> dict[Value, Collection[Type]]:
        """Drops the truncations' known ranges, since their replacements are defined earlier."""
        return {
            self.value(x): types
            for x, types in self.kernel.small.items()
            if x not in self.truncations
        }

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.For) and op in self.chains:
            return self.visit_loop(op, args)
        links = [x for x in op.results if x in self.chain_of]
        if links and op.blocks:
            return self.visit_branch(op, args, links)
        if links:
            arms = (self.twins_of(x, self.chain_of[op.result]) for x in op.args[1:])
            pairs = zip(*arms, strict=True)
            self.twins[op.result] = [self.apply(Prim.SELECT, args[0], *pair) for pair in pairs]
        elif isinstance(op, ir.Apply) and op.args[0] in self.chain_of:
            self.truncations.add(op.result)
            return [self.cast(self.twins[op.args[0]][0], op.result.type)]
        return super().visit(op, args)

    def twins_of(self, old: Value, chain: _Chain) -> Sequence[Value]:
        """The twins of a link or of a source."""
        if old in chain.links:
            return self.twins[old]
        if chain.type is not old.type:
            return self.value(operands(old, Prim.CAST)[0]), TRUE
        if old is not self.loop.blocks[0].params[0]:
            return self.value(old), TRUE
        latest = Prim.MAX if self.rises else Prim.MIN
        return self.apply(latest, self.twins[chain.param][0], self.value(old)), TRUE

    @property
    def rises(self) -> bool:
        return (constant(self.loop.args[2]) or 0) > 0

    def visit_branch(self, op: Op, args: list[Value], links: list[Value]) -> Sequence[Value]:
        twins = [Value(type) for x in links for type in (self.chain_of[x].type, BOOL)]

        def arm(block: Block) -> list[Value]:
            results = self.inline(block)
            if self.exited:
                return results + [ir.Const(x.type, 0) for x in twins]
            for link in links:
                results += self.twins_of(block.results[op.results.index(link)], self.chain_of[link])
            return results

        blocks = [self.block(lambda block=block: arm(block)) for block in op.blocks]
        self.twins.update((link, twins[2 * at : 2 * at + 2]) for at, link in enumerate(links))
        results = new_values(op.results)
        self.add(op.rebuilt(args, blocks, results + twins))
        return results

    def visit_loop(self, loop: ir.For, args: list[Value]) -> Sequence[Value]:
        (body,), chains, self.loop = loop.blocks, self.chains[loop], loop
        places = [body.params.index(chain.param) for chain in chains]
        initial: list[Value] = []
        for chain, at in zip(chains, places, strict=True):
            is_counter = chain.source is body.params[0]
            initial += args[0] if is_counter else self.cast(args[2 + at], chain.type), FALSE
            self.twins[chain.param] = new_values(initial[-2:])
            self.chain_of |= dict.fromkeys(chain.links, chain)

        def trip(*params: Value) -> list[Value]:
            results = self.inline(body, params[: len(body.params)])
            for chain, at in zip(chains, places, strict=True):
                results += self.twins_of(body.results[at], chain)
            return results

        params = new_values(body.params) + [x for chain in chains for x in self.twins[chain.param]]
        block = self.block(trip, params)
        results = [*self.add(loop.rebuilt(args + initial, [block], new_values(params[1:])))]
        twins, results = iter(results[len(loop.results) :]), results[: len(loop.results)]
        has_run = self.apply(Prim.LT, *(args[:2] if self.rises else args[1::-1]))
        for chain, at, value, is_replaced in zip(chains, places, twins, twins, strict=False):
            if chain.type is chain.param.type and chain.source is not body.params[0]:
                value = self.value(chain.source)
            if body.results[at] not in chain.links:
                is_replaced = has_run
            value = self.cast(value, chain.param.type)
            results[at - 1] = self.apply(Prim.SELECT, is_replaced, value, args[2 + at])
        return results


def _new_extreme_tests(loop: ir.For) -> Iterator[tuple[Op, list[Value]]]:
    """Finds `if x > best: best = x`, where the loop also sets a value that no trip reads.

    Some `x` beats the running maximum if and only if some `x` beats the initial one. So this gives
    the select that sets the value, and the two sides of that other test.
    """
    values = carried(loop) if _non_reductions(loop) else []
    for flag, _, last in values:
        test, new, old = operands(last, Prim.SELECT) or [flag] * 3
        sides = operands(test, Prim.LT)
        if not (sides and isinstance(new, ir.Const) and old is flag):
            continue
        chain = _chain(loop.blocks[0], flag, last)
        for best, initial, following in values if chain and chain.type is flag.type else ():
            extreme = operands(following, Prim.MAX if sides[0] is best else Prim.MIN)
            if last.op and best in sides and {*extreme} == {*sides}:
                yield last.op, [initial if x is best else x for x in sides]


class _CompareWithInitial(Rewriter):
    """Gives each select in `tests` the comparison that `_new_extreme_tests` has found for it."""

    def __init__(self, kernel: ir.Kernel, tests: dict[Op, list[Value]]) -> None:
        super().__init__(kernel)
        self.tests = tests

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op in self.tests:
            args[0] = self.apply(Prim.LT, *map(self.value, self.tests[op]))
        return super().visit(op, args)
