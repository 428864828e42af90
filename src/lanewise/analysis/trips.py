"""May the trips of a `For` run at once, and leave what they would have left in order?"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.analysis.overlap import Overlaps
from lanewise.analysis.polynomials import Condition, all_of
from lanewise.analysis.queries import carried, declared, origins
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.nodes import Block, Value
from lanewise.ir.prims import Prim

#: The steps that give the same integer in any order, each with the op that joins two totals.
_JOINED_BY = {
    Prim.SUB: Prim.ADD,
    **{x: x for x in (Prim.ADD, Prim.MUL, Prim.AND, Prim.OR, Prim.XOR, Prim.MIN, Prim.MAX)},
}
#: To set a flag to a constant is such a step too.
_SETS_FLAG: dict[Value, Prim] = {TRUE: Prim.OR, FALSE: Prim.AND}
_MOST_PAIRS = 200  # of accesses that a proof compares


def may_run_at_once(loop: ir.For, kernel: ir.Kernel, on_threads: bool = False) -> bool:
    """Whether nothing forbids it, apart from what the trips do to each other's memory.

    Without the promise, a trip after one that fails must have no visible effect. Later lanes are
    turned off at a failure, so on the lanes a store after the last check is safe.
    """
    (body,) = loop.blocks
    if body.results[0] != TRUE or body.effects & ir.SYNCS or body.always_exits:
        return False
    for op in body.walk():
        if isinstance(op, ir.Print) or (isinstance(op, ir.Exit) and op.site is None):
            return False
        if isinstance(op, ir.Atomic | ir.Fence) and not is_promised(loop):
            return False
    if is_promised(loop):
        return True
    if on_threads and body.effects & ir.EXITS and _has_visible_effects(body, kernel):
        return False
    return checks_first(body, kernel) and all(joining_prims(loop))


def checks_first(block: Block, kernel: ir.Kernel) -> bool:
    """Whether all that may fail in a block comes before all that has a visible effect."""
    failing = [at for at, op in enumerate(block.ops) if op.effects & ir.EXITS]
    if not failing:
        return True
    last = block.ops[failing[-1]]
    if _has_visible_effects(Block(block.ops[: failing[-1]]), kernel):
        return False
    if isinstance(last, ir.If) and not last.blocks[0].effects:
        return checks_first(last.blocks[1], kernel)
    if isinstance(last, ir.If) and not last.blocks[1].effects:
        return checks_first(last.blocks[0], kernel)
    return not _has_visible_effects(Block([last]), kernel)


def _has_visible_effects(block: Block, kernel: ir.Kernel) -> bool:
    """Whether a block may never end, or writes what can be seen after the kernel has failed."""
    shared = (x for x in block.written() if x.space is not ir.Space.PRIVATE)
    return bool(block.effects & ir.SPINS) or any(x.word not in kernel.unseen for x in shared)


def is_promised(loop: ir.For) -> bool:
    return bool(loop.independent) and not loop.results


def joining_prims(loop: ir.For) -> list[Prim | None]:
    """For each carried value, the op that joins partial totals of it. None if it is no reduction.

    Only integers and bools qualify, since a sum of floats depends on its order.
    """
    return [_joining_prim(loop.blocks[0], param, last) for param, _, last in carried(loop)]


def _joining_prim(body: Block, param: Value, last: Value) -> Prim | None:
    running, prims = {param}, set[Prim | None]()

    def choose(result: Value, options: Sequence[Value]) -> None:
        if not running.isdisjoint(options):
            running.add(result)
            prims.update(_SETS_FLAG.get(x) for x in options if x not in running)

    def follow(block: Block) -> None:
        for op in block.ops:
            for inner in op.blocks:
                follow(inner)
            seen = [arg in running for arg in op.args]
            prim = op.prim if isinstance(op, ir.Apply) else None
            if prim is Prim.SELECT and not seen[0]:
                choose(op.result, op.args[1:])
            elif prim in _JOINED_BY and sum(seen) == 1 and (seen[0] or prim is not Prim.SUB):
                running.add(op.result)
                prims.add(_JOINED_BY[prim])
            elif any(seen):
                prims.add(None)
            for at, result in enumerate(op.results if isinstance(op, ir.If) else ()):
                choose(result, origins(op, at))
            if not isinstance(op, ir.If) and any(running & {*x.results} for x in op.blocks):
                prims.add(None)

    if param.type.is_float:
        return None
    follow(body)
    is_closed = [x for x in body.results if x in running] == [last]
    return prims.pop() if is_closed and len(prims) == 1 else None


def trips_apart(loop: ir.For, disjoint: bool) -> tuple[Overlaps, Condition]:
    """When no trip writes what another touches. `disjoint`: different buffers share no memory."""
    (body,), own = loop.blocks, declared(loop.blocks[0])
    overlaps = Overlaps(Block([loop]), body.params[:1])

    def always_differ(a: ir.Access, b: ir.Access) -> bool:
        return overlaps.indices_differ(a, b) is True

    accesses = [op for op in body.find(ir.Access) if op.buffer not in own]
    pairs = {
        (store.buffer, store.args[0], other.buffer, other.args[0]): (store, other)
        for store in accesses
        if store.writes
        for other in accesses
        if other.buffer is store.buffer or not disjoint
    }
    condition: Condition = len(pairs) <= _MOST_PAIRS
    is_nest = bool(body.find(ir.For, ir.While))
    for a, b in pairs.values():
        # A test on a whole nest, or on `x[k]` and `x[k - 1]`, seldom passes.
        is_hopeless = a.buffer is b.buffer and (is_nest or overlaps.distance(a, b))
        if not condition or (is_hopeless and not always_differ(a, b)):
            return overlaps, False
        condition = all_of(condition, overlaps.apart(a, b))
    return overlaps, condition
