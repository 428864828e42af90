"""Statements. Each maker takes the scope, may add to it, and gives None where it does not apply.

Most values end in `h`, a running hash that each work-item stores when it returns, so that a wrong
value anywhere shows in the results.
"""

from __future__ import annotations

from math import prod

from fuzz import indices
from fuzz.expressions import bits, condition, convert, element, expression, subscript
from fuzz.scope import ATOMIC, FLOATS, INDEX, INTEGERS, Helper, Memory, Scope, Spread, Use, Variable
from fuzz.tree import COMPOUND, ESSENTIAL, TEXT, Function, Node, block, node, render, statement

_MAX_DEPTH = 4
_MAX_TRIPS = 24
_ORDERS = ("", "", ", memory_order=lw.MemoryOrder.SEQ_CST", ", memory_scope=lw.MemoryScope.DEVICE")


def body(scope: Scope, length: int | None = None, since: int | None = None) -> Node:
    """Some statements, and then the hashing of the variables from number `since` on."""
    known = len(scope.variables) if since is None else since
    made = []
    for _ in range(length or scope.pick(1, 1, 2, 2, 3)):
        scope.program.statements_left -= 1
        is_simple = scope.program.statements_left < 0 or scope.depth >= _MAX_DEPTH
        made.append(scope.attempt(_SIMPLE if is_simple else _ALL))
        if scope.program.statements_left < 0:
            break
    declared = dict.fromkeys(scope.variables[known:])
    return block(*made, *(_hash(node(v.type, v.name)) for v in declared if scope.chance(0.9)))


def _hash(value: Node) -> Node:
    return statement("h = h * 31 + {}", bits(value))


def _spread(scope: Scope) -> Spread:
    """A spread for a new variable, branch or loop."""
    if scope.program.local_size is None:
        return Spread.ITEM
    return max(
        scope.together, scope.pick(*[Spread.GROUP] * 4, Spread.SUB_GROUP, *[Spread.ITEM] * 4)
    )


def _often_uniform(scope: Scope, spread: Spread) -> Spread:
    return Spread.GROUP if scope.chance(0.3) else spread


def _bind(scope: Scope, type: str, spread: Spread = Spread.ITEM, small: bool = False) -> str:
    name = scope.program.fresh("j" if type == INDEX else "v")
    scope.variables.append(Variable(name, type, spread, mutable=True, small=small))
    return name


def declare(scope):
    type, spread = scope.some_type(), _spread(scope)
    value = expression(scope, type, scope.pick(0, 1, 2, 2), _often_uniform(scope, spread))
    return statement(_bind(scope, type, spread) + " = {}", value)


def _declare_index(scope):
    spread, wild = _spread(scope), scope.chance(0.4)
    value = indices.index(scope, scope.pick(1, 2, 3), _often_uniform(scope, spread), wild)
    return statement(_bind(scope, INDEX, spread, not wild) + " = {}", value)


def _assign(scope):
    found = [v for v in scope.variables if v.mutable and v.spread >= scope.together]
    if not (target := scope.recent(found)):
        return None
    spread = _often_uniform(scope, target.spread)
    twins = [v for v in found if v[1:] == target[1:] and v != target]
    if twins and scope.chance(0.3):
        return statement("{0}, {1} = {1}, {0}".format(target.name, scope.pick(*twins).name))
    if target.small:
        step = scope.pick(node(TEXT, scope.pick(*"1123")), indices.index(scope, 1, spread))
        if step.kind == INDEX and scope.chance(0.5):
            return statement(target.name + " = {}", step)
        return statement(f"{target.name} {scope.pick('+', '+', '-')}= {{}}", step)
    value = expression(scope, target.type, scope.pick(0, 1, 2), spread)
    return statement(f"{target.name} {_operator(scope, target.type)}= {{}}", value)


def _operator(scope: Scope, type: str) -> str:
    if type == "bool":
        return scope.pick("", "", "|", "^")
    return scope.pick("", "", "+", "+", "-", "*", *(["^"] * (type in INTEGERS)))


def _observe(scope):
    if scope.chance(0.5):
        return _hash(indices.index(scope, scope.pick(1, 2, 3), Spread.ITEM, scope.chance(0.6)))
    return _hash(expression(scope, scope.some_type(INTEGERS), 2))


def store(scope, memory=None):
    if not (memory := memory or scope.memory(Use.OWNED, Use.MINE)):
        return None
    target = element(memory, subscript(scope, memory, _often_uniform(scope, Spread.ITEM)))
    operator = _operator(scope, memory.type) if memory.load == "{}" else ""
    value = expression(scope, memory.type, scope.pick(0, 1, 2, 2))
    made = statement(f"{{}} {operator}= {{}}", target, value)
    if memory.may_be_empty:
        return statement(f"if {memory.name}.size:\n{{:in}}", block(made))
    return made


def _private(scope):
    name, type = scope.program.fresh("p"), scope.some_type()
    shape = scope.pick((1,), (2,), (3,), (4,), (4,), (9,), (2, 3), (40,))
    make = f"{name} = lw.{scope.pick('private_array', 'PrivateArray')}({shape}, np.{type}"
    if prod(shape) > 4 or scope.chance(0.3):
        made = statement(make + ", fill_zeros=True)")
    else:
        inner, k = scope.nested(), scope.program.fresh("k")
        inner.variables.append(Variable(k, INDEX, Spread.GROUP, small=True))
        fill = f")\nfor {k} in range({shape[0]}):\n    {name}[{k}] = {{}}"
        made = statement(make + fill, expression(inner, type, 1))
    scope.memories.append(Memory(name, type, Use.MINE, len(shape), Spread.ITEM))
    return made


def _view(scope):
    if not (memory := scope.memory(Use.INPUT, Use.MINE, where=lambda m: not m.may_be_empty)):
        return None
    spread = max(memory.spread, _spread(scope))
    kept = scope.pick(*range(memory.ndim))
    axes, ndim, may_be_empty = [], 0, False
    for axis in range(memory.ndim):
        start, stop = (indices.index(scope, 1, _often_uniform(scope, spread)) for _ in "ab")
        if axis != kept and scope.chance(0.7):
            axes.append(indices.within(scope, start, indices.extent(memory, axis)))
            continue
        form = scope.pick(":", "::-1", "::2", "::-3", "1:", "{0}:", ":{1}", "{0}:{1}", "{1}:{0}:-2")
        axes.append(node(TEXT, form, start, stop))
        ndim, may_be_empty = ndim + 1, may_be_empty or form[:2] not in (":", "::")
    name = scope.program.fresh("r")
    scope.memories.append(
        memory._replace(name=name, ndim=ndim, spread=spread, may_be_empty=may_be_empty)
    )
    return statement(f"{name} = {memory.name}[{', '.join(['{}'] * len(axes))}]", *axes)


def _count(scope):
    if not (memory := scope.memory(Use.COUNTER)):
        return None
    index = subscript(scope, memory, _often_uniform(scope, Spread.ITEM), 1)
    update = scope.pick("add", "add", "sub") if memory.update == "add" else memory.update
    if memory.type in FLOATS:  # small whole numbers, whose sum is the same in any order
        value = node(TEXT, f"np.{memory.type}({{}} % 16)", expression(scope, INDEX, 1))
    else:
        value = expression(scope, memory.type, scope.pick(0, 1), _often_uniform(scope, Spread.ITEM))
    if scope.chance(0.3):
        return statement(f"lw.AtomicRef({memory.name}, ({{}})).fetch_{update}({{}})", index, value)
    form = f"lw.atomic_{update}({memory.name}, ({{}}), {{}}{scope.pick(*_ORDERS)})"
    return statement(form, index, value)


def _atomic_on_own(scope):
    memory = scope.memory(Use.OWNED, where=lambda m: m.type in ATOMIC and m.is_plain)
    if memory is None:
        return None
    index, value = subscript(scope, memory, Spread.ITEM), expression(scope, memory.type, 1)
    bitwise = ("and", "or", "xor", "compare_exchange") * (memory.type in INTEGERS)
    kind = scope.pick("add", "sub", "min", "max", "exchange", "load", "store", *bitwise)
    operands = {"load": "", "compare_exchange": f", {memory.name}[{{0}}] | 1, {{1}}"}
    call = f"lw.atomic_{kind}({memory.name}, ({{0}}){operands.get(kind, ', {1}')})"
    result = "" if kind == "store" else _bind(scope, memory.type) + " = "
    return statement(result + call, index, value)


def _check(scope):
    if scope.chance(0.5):
        return statement("assert {} % 61 != 7", expression(scope, INDEX, 1))
    value = expression(scope, scope.some_type(INTEGERS), 1)
    return (
        statement("if g % 16 == 3:\n    print('item', g, {})", value) if not scope.calls else None
    )


def _branch(scope):
    spread = _spread(scope)
    chosen = _often_uniform(scope, spread)
    subject = scope.recent([v for v in scope.variables if v.type == INDEX and v.spread <= chosen])
    arms = [scope.nested(together=spread) for _ in range(scope.pick(1, 1, 2, 2, 3))]
    tests = [condition(scope, chosen) for _ in range(max(1, len(arms) - 1))]
    if subject and scope.chance(0.6):  # the arms then use what the test tells of the subject
        tests[0] = indices.test(scope, chosen, not subject.small, node(INDEX, subject.name))
        for arm in arms:
            arm.variables += [subject] * 3
    forms = ("if {0}:\n{1:in}", "if {0}:\n{1:in}\nelse:\n{2:in}")
    form = (*forms, "if {0}:\n{2:in}\nelif {1}:\n{3:in}\nelse:\n{4:in}")[len(arms) - 1]
    return node(COMPOUND, form, *tests, *map(body, arms))


def _jump(scope):
    """A `break`, `continue` or `return` under a condition."""
    in_loop = scope.loop is not None and scope.together <= scope.loop and scope.chance(0.8)
    spread = scope.loop if in_loop else scope.pick(_spread(scope), Spread.ITEM)
    inner = scope.nested(together=spread)
    jump = (
        statement(scope.pick("break", "continue"))
        if in_loop
        else scope.leave and scope.leave(inner)
    )
    if jump is None:
        return None
    test = condition(scope, _often_uniform(scope, spread))
    if not in_loop and scope.chance(0.7):  # most work-items should live to run the rest
        test = node("bool", "({} and {} % 3 == 1)", test, indices.index(scope, 1, spread))
    leaving = block(
        *(body(inner.nested(together=Spread.ITEM), 1).parts if scope.chance(0.3) else ()), jump
    )
    if scope.chance(0.25):
        return node(
            COMPOUND, "if not {}:\n{:in}\nelse:\n{:in}", test, body(scope.nested()), leaving
        )
    return statement("if {}:\n{:in}", test, leaving)


def _loop_scope(scope: Scope) -> Scope | None:
    spread = _spread(scope)
    inner = scope.nested(together=spread, loop=spread, trips=scope.trips * 4)
    return inner if inner.trips <= _MAX_TRIPS else None


def _for(scope):
    if not (inner := _loop_scope(scope)):
        return None
    spread, wild = _often_uniform(scope, inner.together), scope.chance(0.25)
    start, length = indices.index(scope, 1, spread, wild), indices.index(scope, 1, spread)
    ranges = (
        "{1} % 6",
        scope.pick("0", "1", "2", "3", "4", "8", "1, 4", "3, -1, -1", "0, 9, 4", "-2, 2"),
        scope.pick("2", "3", "4"),
        "{0}, {0} + {1} % 5",
        "{0}, {0} + {1} % 11, 3",
        "{0}, {0} - {1} % 7, -2",
        "{0}, {0} + 9, {1} % 4 + 2",
        "{0} % 5, {1} % 9, w",
        "{0} % 7, {1} % 7, ({0} + {1}) % 5 - 2 | 1",
        "{0} % 4, 4, {1} % 13",  # now and then a step of zero
        "min({1}, 5)",
        "max({1}, -4), min({1} + 3, 40)",
    )
    near_limits = (
        f"{2**63 - 9} + {{1}} % 4, {2**63 - 1}, 3",  # one more step would overflow
        f"{2**31 - 4} - {{1}} % 4, {2**31 - 1} + {{0}} % 3, 2",
    )
    form, k = scope.pick(*ranges, *near_limits), scope.program.fresh("k")
    small = not wild and form not in near_limits
    inner.variables += [Variable(k, INDEX, inner.together, small=small)] * 2
    return _with_else(
        scope, inner, f"for {k} in range({form}):\n{{2:in}}", start, length, body(inner)
    )


def _with_else(scope: Scope, inner: Scope, form: str, *parts: Node) -> Node:
    if not scope.chance(0.1):
        return node(COMPOUND, form, *parts)
    otherwise = body(scope.nested(together=inner.together), 1)
    return node(COMPOUND, form + f"\nelse:\n{{{len(parts)}:in}}", *parts, otherwise)


def _while(scope):
    if not (inner := _loop_scope(scope)):
        return None
    spread, k = _often_uniform(scope, inner.together), scope.program.fresh("k")
    counter = Variable(k, INDEX, inner.together, small=True)
    start = indices.index(scope, 1, spread)
    inner.variables += [counter] * 2
    test = condition(inner, inner.together)
    form = scope.pick(
        "K = {0} % 6\nwhile K > 0:\n    K -= 1",
        "K = np.int64(0)\nwhile K < 5 and {1}:\n    K += 1",
        "K = {0} % 32\nwhile K:\n    K //= 2",
        "K = np.int64(1)\nwhile K < {0} % 20:\n    K *= 2",
        "K = {0} % 3\nwhile True:\n    K += 2\n    if K > 8 or {1}:\n        break",
    )
    made = _with_else(scope, inner, form.replace("K", k) + "\n{2:in}", start, test, body(inner))
    scope.variables.append(counter)
    return made


def _function(scope):
    """Defines a device function, and calls it."""
    if scope.calls >= 3:
        return None
    program, spread, type = scope.program, _spread(scope), scope.some_type()
    name, gives_pair = program.fresh("f"), spread < Spread.ITEM or scope.chance(0.4)
    outer = [v._replace(mutable=False) for v in scope.variables]

    def leave(at: Scope) -> Node | None:
        if at.together > spread:
            return None
        value = expression(at, type, 1)
        if gives_pair:
            return node(ESSENTIAL, "return h, {}", value)
        return node(ESSENTIAL, "return {} if h & 1 else {}", value, convert(node(INDEX, "h"), type))

    inner = scope.nested(
        variables=outer, together=spread, loop=None, leave=leave, calls=scope.calls + 1
    )
    takes = tuple(scope.some_type() for _ in range(scope.pick(0, 1, 2)))
    args = [expression(scope, taken, 1) for taken in takes]
    parameters = ", ".join(_bind(inner, taken) for taken in takes)
    captures = ("item", *sorted(scope.names() - {"item"}))
    code = block(*body(inner, scope.pick(1, 2, 3)).parts, leave(inner))
    header = f"@lw.device_func(fma={program.fma})\ndef {name}(<{name}>{parameters}):\n{{:in}}"
    program.functions.append(Function(name, captures, node(ESSENTIAL, header, code)))
    needs = frozenset(render(tuple(program.functions))[1])
    if not gives_pair and not needs & program.tiles:  # what a tile allows depends on the place
        program.helpers.append(Helper(name, needs, takes, type))
    target = "h, " * gives_pair + _bind(scope, type)
    return statement(f"{target} = {name}(<{name}>{', '.join(['{}'] * len(args))})", *args)


def _barrier(scope: Scope, spread: Spread) -> str:
    if spread is Spread.SUB_GROUP:
        return scope.pick("lw.sub_group_barrier()", "lw.group_barrier(item.get_sub_group())")
    return scope.pick("lw.barrier()", "lw.group_barrier(item.get_group())")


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
    write = _count(inner.nested(memories=[mine])) if use is Use.COUNTER else store(inner, mine)
    if scope.chance(0.4):
        write = node(COMPOUND, "if {}:\n{:in}", condition(inner, Spread.ITEM), block(write))
    writes = block(write, *(body(inner, 1).parts if scope.chance(0.3) else ()))
    read = node(tile.type, "{}", element(tile, subscript(scope, tile, Spread.ITEM)))
    form = f"{_barrier(scope, tile.spread)}\n{{}}\n{_barrier(scope, tile.spread)}\n"
    return statement(form + _bind(scope, tile.type) + " = {}", writes, read)


def _wait(scope):
    if scope.program.local_size is None or scope.together is Spread.ITEM:
        return None
    fence = "lw.atomic_fence(lw.MemoryOrder.ACQ_REL, lw.MemoryScope.DEVICE)"
    return statement(scope.pick(fence, *[_barrier(scope, scope.together)] * 4))


def _shuffle(scope):
    if scope.program.local_size is None or scope.together is Spread.ITEM:
        return None
    type = scope.some_type(("bool", *INTEGERS, *FLOATS))
    value, lane = (
        expression(scope, type, 1),
        indices.index(scope, 1, _often_uniform(scope, Spread.ITEM)),
    )
    form = scope.pick("{1} % 32", "{1} % 8", "{1}", "lid % 32 ^ 1", "lid % 32 + 4", "lid % 32 - 1")
    return statement(f"{_bind(scope, type)} = lw.shuffle({{0}}, {form})", value, lane)


_SIMPLE = {
    declare: 2,
    _declare_index: 2,
    _assign: 5,
    _observe: 4,
    store: 5,
    _count: 2,
    _atomic_on_own: 0.7,
    _check: 0.2,
}
_ALL = {
    **_SIMPLE,
    _private: 1,
    _view: 1,
    _branch: 6,
    _jump: 3,
    _for: 4,
    _while: 2,
    _function: 2,
    _exchange: 8,
    _wait: 1.5,
    _shuffle: 1.5,
}
