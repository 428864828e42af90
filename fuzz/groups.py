"""Barriers, shuffles and collectives, made only where all who take part are sure to arrive."""

from __future__ import annotations

from math import prod

from fuzz import indices
from fuzz.blocks import SYNCING, bind, body, hashed, maker, often_uniform
from fuzz.expressions import condition, element, expression, subscript
from fuzz.scope import FLOATS, INTEGERS, Scope, Spread, Use
from fuzz.statements import count, store
from fuzz.tree import COMPOUND, TEXT, block, node, statement


def _barrier(scope: Scope, spread: Spread) -> str:
    if spread is Spread.SUB_GROUP:
        return scope.pick("lw.sub_group_barrier()", "lw.group_barrier(item.get_sub_group())")
    return scope.pick("lw.barrier()", "lw.group_barrier(item.get_group())")


@maker(8, SYNCING)
def _exchange(scope):
    """Changes a tile between two barriers, with nobody looking at another's elements."""
    tile = scope.memory(Use.TILE, where=lambda m: scope.together <= m.spread)
    if tile is None:
        return None
    use = Use.COUNTER if tile.update and scope.chance(0.4) else Use.OWNED
    mine = tile._replace(use=use, spread=Spread.ITEM)
    others = [m for m in scope.memories if m != tile]
    leave = None if scope.calls else scope.leave  # only an exit may skip the closing barrier
    inner = scope.nested(memories=[*others, mine], together=Spread.ITEM, loop=None, leave=leave)
    write = (
        count(inner.nested(memories=[mine, *(m for m in others if m.use is Use.TIGHT)]))
        if use is Use.COUNTER
        else store(inner, mine)
    )
    if scope.chance(0.4):
        write = node(COMPOUND, "if {}:\n{:in}", condition(inner, Spread.ITEM), block(write))
    writes = block(write, *(body(inner, 1).parts if scope.chance(0.3) else ()))
    read = node(tile.type, "{}", element(tile, subscript(scope, tile, Spread.ITEM)))
    form = f"{_barrier(scope, tile.spread)}\n{{}}\n{_barrier(scope, tile.spread)}\n"
    return statement(form + bind(scope, tile.type) + " = {}", writes, read)


@maker(1.5, SYNCING)
def _wait(scope):
    if scope.program.local_size is None or scope.together is Spread.ITEM:
        return None
    fence = "lw.atomic_fence(lw.MemoryOrder.ACQ_REL, lw.MemoryScope.DEVICE)"
    return statement(scope.pick(fence, *[_barrier(scope, scope.together)] * 4))


@maker(2.5, SYNCING)
def _shuffle(scope):
    if scope.program.local_size is None or scope.together is Spread.ITEM:
        return None
    type = scope.some_type(("bool", *INTEGERS, *FLOATS))
    value, lane = (
        expression(scope, type, 1),
        indices.index(scope, 1, often_uniform(scope, Spread.ITEM)),
    )
    form = scope.pick("{1} % 32", "{1} % 8", "{1}", "lid % 32 ^ 1", "lid % 32 + 4", "lid % 32 - 1")
    return statement(f"{bind(scope, type)} = lw.shuffle({{0}}, {form})", value, lane)


@maker(1.5)
def _tree(scope):
    """A reduction in place, with one barrier to a trip and ever fewer work-items at work."""
    tile = scope.memory(Use.TILE, where=lambda m: m.spread is Spread.GROUP and m.type != "bool")
    if not tile or tile.ndim > 1 or scope.together is not Spread.GROUP or scope.trips > 1:
        return None
    t, k, top = tile.name, scope.program.new_name("k"), scope.pick("2", "5", "16", "32", "w % 9")
    return statement(
        f"{k} = np.int64({top})\nlw.barrier()\nwhile {k} > 0:\n"
        f"    if lid < {k} and lid + {k} < len({t}):\n        {t}[lid] += {t}[lid + {k}]\n"
        f"    lw.barrier()\n    {k} //= 2\n{bind(scope, tile.type)} = {t}[0]"
    )


@maker(3)
def _take_turns(scope):
    """Nested branches with barriers, which each sub-group enters in a different trip."""
    is_split = prod(scope.program.local_size or ()) > 32
    if not is_split or scope.together is Spread.ITEM or scope.trips > 1:
        return None
    k, inner = (
        scope.program.new_name("k"),
        scope.nested(together=Spread.SUB_GROUP, loop=None, trips=3),
    )
    test = scope.pick(node("bool", "lid // 32 < w"), condition(scope, Spread.SUB_GROUP))
    work = block(inner.attempt(SYNCING), *body(inner, 1).parts)
    branch = node(COMPOUND, "if {}:\n{:in}", test, work)
    turn = statement(f"if (lid // 32 + {k}) % 2 == 0:\n{{:in}}", block(branch))
    return statement(f"for {k} in range(2 + w % 2):\n{{:in}}", block(turn))


@maker(2)
def _lag(scope):
    """A loop that needs both the old and the new value of a variable after a barrier."""
    if scope.program.local_size is None or scope.together is Spread.ITEM or scope.trips > 1:
        return None
    type = scope.some_type(INTEGERS + FLOATS)
    first, step = expression(scope, type, 0), expression(scope, type, 1)
    old, new, k = scope.program.new_name("v"), bind(scope, type), scope.program.new_name("k")
    trip = block(
        statement(f"{old}, {new} = {new}, {new} + {{}}", step),
        statement(_barrier(scope, scope.together)),
        hashed(node(type, old)),
    )
    return statement(f"{new} = {{}}\nfor {k} in range(w % 4 + 1):\n{{:in}}", first, trip)


@maker(0.7)
def _collective(scope):
    if scope.program.local_size is None or scope.together is Spread.ITEM or scope.trips > 1:
        return None
    is_whole = scope.together is Spread.GROUP and scope.chance(0.5)
    group = "item.get_group()" if is_whole else "item.get_sub_group()"
    type = scope.some_type(INTEGERS + FLOATS)
    call = scope.pick(
        "reduce_over_group({}, {})",
        "inclusive_scan_over_group({}, {})",
        "exclusive_scan_over_group({}, {})",
        "reduce_over_group({}, {}, max)",
        "group_broadcast({}, {})",
        "select_from_group({}, {}, lid * 5 % 8)",
        "shift_group_left({}, {}, 2)",
        "shift_group_right({}, {})",
        "permute_group_by_xor({}, {}, 3)",
        "any_of_group({}, {} > 20)",
        "all_of_group({}, {} != 3)",
    )
    value = expression(scope, type, 1)
    result = bind(scope, "bool" if "_of_" in call else type)
    return statement(f"{result} = lw.{call}", node(TEXT, group), value)


@maker(12)
def _tile_product(scope):
    """A product of small integers, which is exact in any order, from and to local arrays."""
    items = prod(scope.program.local_size or (1,))
    if items % 32 or scope.together is not Spread.GROUP or scope.trips > 1:
        return None
    element, sums = scope.pick(*[("float16", "float32")] * 2, ("float32",) * 2, ("int8", "int32"))
    rows, depth = scope.pick(items // 2, items), scope.pick(3, 16, 21)
    x, out, k, t = (scope.program.new_name(stem) for stem in ("x", "x", "k", "t"))
    left = scope.pick(f"{x}[w % 3 :]", f"lw.tiles.load({x}, ({rows}, {scope.pick(8, 16)}), 1)")
    result = scope.pick(t, f"lw.tiles.reduce_rows({t})", f"{t} - lw.tiles.reduce_rows({t}, max)")
    form = (
        f"{x} = lw.local_array(({items}, {depth}), np.{element})\n"
        f"{out} = lw.local_array(({rows}, 8), np.int32)\n"
        f"for {k} in range({depth}):\n    {x}[lid, {k}] = ({{}} % 7 + lid * {k}) % 7 - 3\n"
        f"{t} = lw.tiles.zeros(({rows}, 8), np.{sums})\n"
        f"{t} = lw.tiles.matmul({left}, {x}[w % 5 :: 9].T, {t})\n"
        f"lw.tiles.store({out}, {result} + lw.tiles.indices({t}.shape)[1])\n"
    )
    value = indices.index(scope, 1, Spread.ITEM)
    return statement(f"{form}{bind(scope, 'int32')} = {out}[lid % {rows}, lid // 3 % 8]", value)
