"""Branches, loops, jumps and device functions."""

from __future__ import annotations

from fuzz import indices
from fuzz.blocks import bind, body, hashed, maker, often_uniform, probe, some_spread
from fuzz.expressions import condition, convert, element, expression
from fuzz.scope import FLOATS, INDEX, INTEGERS, Helper, Scope, Spread, Use, Variable
from fuzz.statements import store
from fuzz.tree import COMPOUND, ESSENTIAL, TEXT, Function, Node, block, node, render, statement

_MAX_TRIPS = 24
#: Two spellings of one term. `F` is a variable, and `{0}` the expression that it was given.
_RESPELLED = (
    *[("{0}", "{0}"), ("{0}", "F"), ("F", "{0}")] * 2,
    ("F * 3", "F + F + F"),
    ("(F + 1) * 4", "(F << 2) + 4"),
    ("~F", "-F - 1"),
)


@maker(6)
def _branch(scope):
    spread = some_spread(scope)
    chosen = often_uniform(scope, spread)
    subject = scope.recent([v for v in scope.variables if v.type == INDEX and v.spread <= chosen])
    arms = [scope.nested(together=spread) for _ in range(scope.pick(1, 1, 2, 2, 3))]
    tests = [condition(scope, chosen) for _ in range(max(1, len(arms) - 1))]
    if subject and scope.chance(0.6):  # the arms then use what the test tells of the subject
        tests[0] = indices.test(scope, chosen, not subject.small, node(INDEX, subject.name))
        for arm in arms:
            arm.variables += [subject] * 3
    forms = ("if {0}:\n{1:in}", "if {0}:\n{1:in}\nelse:\n{2:in}")
    form = (*forms, "if {0}:\n{2:in}\nelif {1}:\n{3:in}\nelse:\n{4:in}")[len(arms) - 1]
    blocks = [body(arm) for arm in arms]
    if subject and subject.small and scope.chance(0.6):
        at = scope.pick(*range(len(arms)))
        value = node(INDEX, subject.name + scope.pick("", "", " - 1", " + 2", " - w", " * 2"))
        blocks[at] = block(probe(scope, node(INDEX, "({})", value)), *blocks[at].parts)
    return node(COMPOUND, form, *tests, *blocks)


@maker(3)
def _jump(scope):
    """A `break`, `continue` or `return` under a condition."""
    in_loop = scope.loop is not None and scope.together <= scope.loop and scope.chance(0.8)
    spread = scope.loop if in_loop else scope.pick(some_spread(scope), Spread.ITEM)
    inner = scope.nested(together=spread)
    jump = (
        statement(scope.pick("break", "continue"))
        if in_loop
        else scope.leave and scope.leave(inner)
    )
    if jump is None:
        return None
    test = condition(scope, often_uniform(scope, spread))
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
    spread = some_spread(scope)
    inner = scope.nested(together=spread, loop=spread, trips=scope.trips * 4)
    return inner if inner.trips <= _MAX_TRIPS else None


@maker(4)
def _for(scope):
    if not (inner := _loop_scope(scope)):
        return None
    spread, wild = often_uniform(scope, inner.together), scope.chance(0.25)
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
        "{0} % 4, 4, ({1} + 5) % 13",  # now and then a step of zero
        "min({1}, 5)",
        "max({1}, -4), min({1} + 3, 40)",
    )
    near_limits = (
        f"{2**63 - 9} + {{1}} % 4, {2**63 - 1}, 3",  # one more step would overflow
        f"{2**31 - 4} - {{1}} % 4, {2**31 - 1} + {{0}} % 3, 2",
    )
    form, k = scope.pick(*ranges, *near_limits), scope.program.new_name("k")
    small = not wild and form not in near_limits
    inner.variables += [Variable(k, INDEX, inner.together, small=small)] * 2
    probes = [probe(inner, node(INDEX, k))] if small and scope.chance(0.4) else []
    code = block(*probes, *body(inner).parts)
    return _with_else(scope, inner, f"for {k} in range({form}):\n{{2:in}}", start, length, code)


def _with_else(scope: Scope, inner: Scope, form: str, *parts: Node) -> Node:
    if not scope.chance(0.1):
        return node(COMPOUND, form, *parts)
    otherwise = body(scope.nested(together=inner.together), 1)
    return node(COMPOUND, form + f"\nelse:\n{{{len(parts)}:in}}", *parts, otherwise)


@maker(2)
def _while(scope):
    if not (inner := _loop_scope(scope)):
        return None
    spread, k = often_uniform(scope, inner.together), scope.program.new_name("k")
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


@maker(2)
def _function(scope):
    """Defines a device function, and calls it."""
    if scope.calls >= 3:
        return None
    program, spread, type = scope.program, some_spread(scope), scope.some_type()
    name, gives_pair = program.new_name("f"), spread < Spread.ITEM or scope.chance(0.4)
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
    parameters = ", ".join(bind(inner, taken) for taken in takes)
    captures = ("item", *sorted(scope.names() - {"item"}))
    code = block(*body(inner, scope.pick(1, 2, 3)).parts, leave(inner))
    header = f"@lw.device_func(fma={program.fma})\ndef {name}(<{name}>{parameters}):\n{{:in}}"
    program.functions.append(Function(name, captures, node(ESSENTIAL, header, code)))
    needs = frozenset(render(tuple(program.functions))[1])
    if not gives_pair and not needs & program.tiles:  # what a tile allows depends on the place
        program.helpers.append(Helper(name, needs, takes, type))
    target = "h, " * gives_pair + bind(scope, type)
    return statement(f"{target} = {name}(<{name}>{', '.join(['{}'] * len(args))})", *args)


@maker(3.5)
def _recurrence(scope):
    """A loop that carries an index, in one of the ways whose range a compiler can work out."""
    if scope.trips * 4 > _MAX_TRIPS:
        return None
    spread = often_uniform(scope, Spread.ITEM)
    first, length = (indices.index(scope, scope.pick(0, 1), spread) for _ in "ab")
    name, k = bind(scope, INDEX, small=True), scope.program.new_name("k")
    inner = scope.nested(together=Spread.ITEM, loop=Spread.ITEM, trips=scope.trips * 4)
    inner.variables.append(Variable(k, INDEX, Spread.ITEM, small=True))
    step = scope.pick(*["+= 1", "+= 4", "-= 2", "+= d"] * 2, f"+= {k}", "//= 2", "*= 2", f"= {k}")
    update = statement(f"{name} {step}")
    if scope.chance(0.4):
        update = node(COMPOUND, "if {}:\n{:in}", indices.test(inner, spread), block(update))
    value = node(INDEX, name)
    steps = [update, *(probe(inner, value) for _ in range(scope.pick(0, 1)))]
    scope.program.random.shuffle(steps)
    steps += body(inner, 1).parts if scope.chance(0.3) else ()
    header = scope.pick(
        f"for {k} in range({{1}} % 6):",
        f"for {k} in range(min(w, 5)):",
        f"for {k} in range(1, min(n, 9), 3):",
        f"{k} = np.int64(0)\nwhile {name} < {{1}} + 4 and {k} < 6:\n    {k} += 1",
    )
    form = f"{name} = {{0}}\n{header}\n{{2:in}}\n{{3}}"
    return statement(
        form, first, length, block(*steps), block(probe(scope, value), probe(scope, value))
    )


@maker(2.5)
def _drift(scope):
    """A loop that ends at a test of two values that share a term, as `first + k + 1 < first` does.

    If they move apart, only wrapping ends it, which a compiler may take for its number of trips.
    """
    if scope.trips * 4 > _MAX_TRIPS:
        return None
    type, k = scope.pick("int32", "uint32", "int64", "uint64"), scope.program.new_name("k")
    value = expression(scope, type, scope.pick(0, 0, 1), often_uniform(scope, Spread.ITEM))
    first, inner = bind(scope, type), scope.nested(together=Spread.ITEM, trips=scope.trips * 4)
    inner.loop = Spread.ITEM
    inner.variables.append(Variable(k, INDEX, Spread.ITEM, small=True))
    term, again = scope.pick(*[("F", "F")] * 3, *_RESPELLED)
    sign, trip = scope.pick(*"+-"), f"np.{type}({k})"
    moving = f"({term} {sign} {trip}{scope.pick('', '', ' * 2')} {sign} {scope.pick(0, 1, 1, 3)})"
    fixed = f"({again}{scope.pick('', '', '', ' + 1', ' - 1', ' + 4', ' - 4', f' - {trip}')})"
    at_wrap = "<" if sign == "+" else ">"
    order = scope.pick(at_wrap, at_wrap, at_wrap, scope.pick(*indices.COMPARISONS))
    mirrored = order.translate(str.maketrans("<>", "><"))
    test = scope.pick(
        *[f"{moving} {order} {fixed}", f"{fixed} {mirrored} {moving}"] * 3,
        f"np.int64({moving}) - np.int64({fixed}) {order} 0",
    )
    counted = f"for {k} in range({scope.pick('5', 'w % 7', 'w % 7', 'g % 3 + 3')}):"
    counting = f"{k} = np.int64(-1)\nwhile"
    header = scope.pick(
        *[f"{counted}\n    if {test}:\n        break"] * 4,
        f"{counting} {k} < w % 7 and not {test}:\n    {k} += 1",
        f"{counting} not {test} and {k} < 4:\n    {k} += 1",
        f"{counting} True:\n    {k} += 1\n    if {test} or {k} > w % 7:\n        break",
        f"{counted}\n    assert not {test} or g % 32 != 5",
        f"{counted}\n    h += (3, 5, 7)[3 if {test} and g % 32 == 5 else {k} % 3]",
    )
    gap = node(INDEX, f"np.int64(np.int8({moving} - {fixed}))".replace("F", first), value)
    steps = [hashed(node(INDEX, k)), *(probe(inner, gap) for _ in range(scope.pick(0, 0, 1)))]
    steps += body(inner, 1).parts if scope.chance(0.2) else ()
    form = f"F = {{0}}\n{header}\n{{1:in}}".replace("F", first)
    return statement(form, value, block(*steps))


@maker(1)
def _sweep(scope):
    """A loop whose bounds come from the array that it reads."""
    memory = scope.memory(Use.INPUT, Use.MINE, where=lambda m: m.ndim == 1 and m.is_plain)
    if memory is None or scope.trips > 1:
        return None
    k, size = scope.program.new_name("k"), indices.extent(memory, 0)
    bounds = scope.pick("g, N, n", "g % 3, N, 16", "max(N - 4, 0), N", "N - 1, max(N - 5, -1), -1")
    load = node(memory.type, f"{memory.name}[{k}{scope.pick('', '', '', '', ' - 1', ' + 1')}]")
    form = f"for {k} in range({bounds.replace('N', size)}):\n{{:in}}"
    return statement(form, block(hashed(load)))


@maker(1.5)
def accumulate(scope, is_provable=False):
    """A regular loop over rows and columns, as in a matrix product.

    If it `is_provable`, a compiler can tell from the launch's sizes that no index is bad.
    """
    if scope.trips > 1:
        return None
    k, type = scope.program.new_name("k"), scope.some_type(INTEGERS + FLOATS)
    inner = scope.nested(together=Spread.ITEM, trips=8)
    inner.variables.append(Variable(k, INDEX, Spread.ITEM, small=True))
    ids = [v.name for v in scope.variables if v.name in ("i0", "i1", "i2")]
    matrices = [m for m in scope.memories if m.use is Use.TIGHT and m.ndim == 2]

    def load(id: str) -> Node:
        if matrices and scope.chance(0.6):
            memory, form = scope.pick(*matrices), scope.pick("I, K", "K, I", "K + 1, I")
        else:
            forms = "K", "I + K", "I * 3 + K", "K * w + I", "I" if is_provable else "I - K"
            memory, form = scope.in_turn(Use.TIGHT), scope.pick(*forms)
        index = node(TEXT, form.replace("I", id).replace("K", k))
        return convert(node(memory.type, "{}", element(memory, index)), type)

    factors = load(scope.pick(ids[0], *ids)), load(ids[-1])
    term, total = node(type, f"({{}} {scope.pick(*'**-')} {{}})", *factors), bind(scope, type)
    inner.variables += [scope.variables[-1]] * 3
    steps = [statement(total + scope.pick(" += {}", " += {}", f" = max({total}, {{}})"), term)]
    opening = f"{total} = np.{type}(1)"
    if scope.chance(0.25):  # each term waits two trips in private memory
        delay = scope.program.new_name("p")
        opening += f"\n{delay} = lw.private_array(2, np.{type}, fill_zeros=True)"
        steps = [statement(f"{total} += {delay}[{k} % 2]\n{delay}[{k} % 2] = {{}}", term)]
    if scope.chance(0.25):
        steps = [node(COMPOUND, "if {}:\n{:in}", indices.test(inner, Spread.ITEM), block(*steps))]
    if not is_provable and scope.chance(0.35):
        steps += filter(None, [store(inner)])
    ragged = () if is_provable else ("w % 13", "d % 3, 10", "0, w % 20, 2", f"{ids[0]} % 9")
    bounds = scope.pick("min(w, 11)", "9", "1, min(n, 14), 2", *ragged)
    return statement(f"{opening}\nfor {k} in range({bounds}):\n{{:in}}", block(*steps))
