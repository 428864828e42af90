"""Expressions of a given type, on which CPython with NumPy's scalars and a kernel must agree.

Each maker takes the scope, the type, a depth and the widest spread allowed, and gives None where
it does not apply. A bare literal stands only beside a typed operand, as it has no width in Python.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from fuzz import indices
from fuzz.scope import COMPLEX, FLOATS, INDEX, INTEGERS, SIGNED, Memory, Scope, Spread, Use
from fuzz.tree import TEXT, Node, node

_FLOAT_LITERALS = (
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.0,
    0.1,
    -2.5,
    3.0,
    1e-3,
    255.5,
    1e10,
    2.0**31,
    1e-40,
)
_REALS = INTEGERS + FLOATS


def constructor(type: str) -> str:
    return "bool" if type == "bool" else f"np.{type}"


def _number(scope: Scope, type: str) -> str:
    if type not in INTEGERS:
        return repr(scope.pick(*_FLOAT_LITERALS))
    limits = np.iinfo(type)
    near = (limits.min, limits.max, limits.max - 1, limits.max // 2 + 1, indices.edge(scope))
    value = (
        scope.pick(*near) if scope.chance(0.25) else scope.pick(0, 1, 1, 2, 3, 7, 8, 100, -1, -5)
    )
    return str(value if limits.min <= value <= limits.max else 5)


def literal(scope: Scope, type: str) -> Node:
    if type == "bool":
        return node(type, scope.pick("True", "False"))
    if type in FLOATS and scope.chance(0.05):
        return node(type, f"np.{type}({scope.pick('math.inf', '-math.inf', 'math.nan')})")
    return node(type, f"np.{type}({_number(scope, type)})")


def expression(scope: Scope, type: str, depth: int, spread: Spread = Spread.ITEM) -> Node:
    if spread and scope.chance(0.08):
        spread = Spread.GROUP  # the compiler may prove more than the generator needs
    if depth <= 0:
        return scope.attempt(_LEAVES, type, 0, spread)
    kind = "integer" if type in INTEGERS else "float" if type in FLOATS else type[:4]
    return scope.attempt(_MAKERS[kind], type, depth - 1, spread)


def condition(scope: Scope, spread: Spread) -> Node:
    if scope.chance(0.6):
        return indices.test(scope, spread, wild=scope.chance(0.2))
    return expression(scope, "bool", 2, spread)


def convert(value: Node, type: str) -> Node:
    if value.kind in COMPLEX and type not in COMPLEX:
        value = node(_part(value.kind), "{}.imag", value)
    return value if value.kind == type else node(type, constructor(type) + "({})", value)


def bits(value: Node) -> Node:
    """An int64 that tells values apart, but not NaNs, whose sign and payload are unspecified."""
    if value.kind in COMPLEX:
        real, imag = (bits(node(_part(value.kind), f"{{}}.{p}", value)) for p in ("real", "imag"))
        return node(INDEX, "({} + 3 * {})", real, imag)
    if value.kind in FLOATS:
        type = value.kind.replace("float", "int")
        value = node(
            type, f"(lw.bitcast({{0}}, np.{type}) if {{0}} == {{0}} else np.{type}(1))", value
        )
    return convert(value, INDEX)


def _part(type: str) -> str:
    return FLOATS[COMPLEX.index(type)]


def subscript(scope: Scope, memory: Memory, spread: Spread, depth: int = 0) -> Node:
    """An index of `memory` that this work-item may use."""
    if memory.use is Use.OWNED:
        return node(TEXT, memory.element, indices.below(scope, memory.slots))
    if memory.ndim == 2 and scope.chance(0.3):
        flat = indices.index(scope, 1, spread)
        rows, columns = indices.extent(memory, 0), indices.extent(memory, 1)
        if memory.use is Use.TIGHT:
            return node(TEXT, "{0} // w, {0} % w", flat)
        return node(TEXT, f"{{0}} // {columns} % {rows}, {{0}} % {columns}", flat)
    axes = []
    for axis in range(memory.ndim):
        along = spread if axis == memory.ndim - 1 else scope.pick(spread, Spread.GROUP)
        if memory.use is Use.TIGHT or scope.chance(0.02):
            axes.append(indices.index(scope, scope.pick(0, 1, 1, 2, 2, 3), along))
            continue
        if depth and scope.chance(0.25):
            position = convert(expression(scope, scope.some_type(INTEGERS), 0, along), INDEX)
        else:
            position = indices.index(scope, scope.pick(0, 1, 2), along, scope.chance(0.2))
        axes.append(indices.within(scope, position, indices.extent(memory, axis)))
    return node(TEXT, ", ".join(["{}"] * memory.ndim), *axes)


def element(memory: Memory, index: Node) -> Node:
    return node(TEXT, f"{memory.name}[{{}}]{memory.field}", index)


def tight_load(scope: Scope, position: Node) -> Node:
    memory = scope.in_turn(Use.TIGHT)
    return node(memory.type, "{}", element(memory, position))


def _constant(scope, type, depth, spread):
    return literal(scope, type)


def _variable(scope, type, depth, spread):
    found = [v for v in scope.variables if v.spread <= spread]
    variable = scope.recent([v for v in found if v.type == type] or found)
    return variable and convert(node(variable.type, variable.name), type)


def _load(scope, type, depth, spread):
    if scope.chance(0.2):
        return convert(tight_load(scope, indices.index(scope, scope.pick(0, 1, 2), spread)), type)
    found = [
        m for m in scope.memories if m.use not in (Use.COUNTER, Use.PIVOT) and m.spread <= spread
    ]
    found = [m for m in found if m.use is not Use.TIGHT or (m.ndim > 1 and scope.chance(0.3))]
    memory = scope.recent([m for m in found if m.type == type and scope.chance(0.8)] or found)
    if memory is None:
        return None
    load = node(memory.type, memory.load, element(memory, subscript(scope, memory, spread, depth)))
    if memory.use in (Use.INPUT, Use.MINE) and memory.ndim == 1 and scope.chance(0.3):
        at = indices.index(scope, 2, spread, scope.chance(0.2))
        guard = scope.pick(
            "0 <= {1} < N", "-N <= {1} < N", "{1} >= 0 and not {1} >= N", "0 < {1} <= N", "{1} < N"
        )
        guard = guard.replace("N", indices.extent(memory, 0))
        load = node(memory.type, memory.load, element(memory, at))
        form = f"({{0}} if {guard} else {{2}})"
        load = node(memory.type, form, load, at, literal(scope, memory.type))
    elif memory.may_be_empty and scope.chance(0.9):
        form = f"({{}} if {memory.name}.size > 0 else {{}})"
        load = node(memory.type, form, load, literal(scope, memory.type))
    return convert(load, type)


def _index(scope, type, depth, spread):
    return convert(indices.index(scope, depth + 1, spread, scope.chance(0.5)), type)


def _cast(scope, type, depth, spread):
    return convert(expression(scope, scope.some_type(), depth, spread), type)


def _select(scope, type, depth, spread):
    arms = [expression(scope, type, depth, spread) for _ in range(2)]
    return node(type, "({0} if {2} else {1})", *arms, condition(scope, spread))


def _call(scope, type, depth, spread):
    visible = scope.names()
    helper = scope.recent([h for h in scope.program.helpers if h.needs <= visible])
    if helper is None or spread is not Spread.ITEM or scope.trips > 8 or scope.calls > 1:
        return None
    args = [expression(scope, taken, 0) for taken in helper.takes]
    form = f"{helper.name}(<{helper.name}>{', '.join(['{}'] * len(args))})"
    return convert(node(helper.gives, form, *args), type)


@cache
def _partners(type: str) -> list[str]:
    """The other types that NumPy and a kernel both promote to `type`."""
    among = _REALS + COMPLEX if type not in COMPLEX else FLOATS + COMPLEX
    return [other for other in among if np.result_type(type, other) == type]


def _operands(scope, type, depth, spread):
    first = expression(scope, type, depth, spread)
    if scope.chance(0.3):
        second = node(TEXT, f"({_number(scope, type)})")
    else:
        other = scope.pick(*_partners(type)) if scope.chance(0.2) else type
        second = expression(scope, other, depth, spread)
    return scope.pick((first, second), (first, second), (second, first))


def _arithmetic(scope, type, depth, spread):
    signs = "++--**" + ("&|^" if type in INTEGERS else "/" if type in FLOATS else "")
    return node(type, f"({{}} {scope.pick(*signs)} {{}})", *_operands(scope, type, depth, spread))


def _divide(scope, type, depth, spread):
    top = expression(scope, type, depth, spread)
    if scope.chance(0.4):
        constants = [_number(scope, type), "3", "4", "10"] + ["-1", "-4"] * (type in SIGNED)
        bottom = node(TEXT, f"({scope.pick(*(c for c in constants if np.float32(c) != 0))})")
    else:
        form = "(abs({}) + 0.25)" if type in FLOATS else "{}" if scope.chance(0.1) else "({} | 1)"
        bottom = node(TEXT, form, expression(scope, type, depth, spread))
    return node(type, scope.pick("({} // {})", "({} % {})", "divmod({}, {})[1]"), top, bottom)


def _shift(scope, type, depth, spread):
    width = np.iinfo(type).bits
    if scope.chance(0.5):
        count = node(TEXT, str(scope.pick(1, 2, 5, width - 1, width, width // 2)))
    else:
        form = scope.pick("{}", f"({{}} & {width - 1})", f"({{}} % {width + 3})")
        count = node(TEXT, form, expression(scope, type, depth, spread))
    value = expression(scope, type, depth, spread)
    if scope.chance(0.5):  # fills the high bits
        value = node(type, f"({{}} * {np.iinfo(type).max // 5 | 1})", value)
    return node(type, scope.pick("({} << {})", "({} >> {})"), value, count)


def _unary(scope, type, depth, spread):
    if type in INTEGERS:
        forms = ("abs({})", "(~{})", "({} ** 2)", "({} ** 3)", "np.sign({})")
    elif type in FLOATS:
        forms = (
            "abs({})",
            "np.sqrt({})",
            "np.floor({})",
            "np.ceil({})",
            "np.trunc({})",
            "np.rint({})",
        )
    else:
        forms = ("{}.conjugate()",)
    return node(type, scope.pick("(-{})", *forms), expression(scope, type, depth, spread))


def _count_bits(scope, type, depth, spread):
    name = scope.pick("popcount", "clz", "ctz")
    return node(type, f"lw.{name}({{}})", expression(scope, type, depth, spread))


def _extreme(scope, type, depth, spread):
    args = [expression(scope, type, depth, spread) for _ in range(scope.pick(2, 2, 2, 3))]
    return node(type, f"{scope.pick('min', 'max')}({', '.join(['{}'] * len(args))})", *args)


def _float_function(scope, type, depth, spread):
    a, b, c = (expression(scope, type, max(0, depth - 1), spread) for _ in range(3))
    wide = scope.pick(convert(b, "float64"), literal(scope, "float64"))
    return scope.pick(
        node(type, "lw.fma({}, {}, {})", a, b, c),
        node(type, "({} * {} + {})", a, b, c),
        node(type, "({} - {} * {})", a, b, c),
        node(type, f"np.copysign({{0}}, {{1}} if {{1}} == {{1}} else np.{type}(1))", a, b),
        node(type, "np.fmod({}, {})", a, b),
        node(type, f"np.{type}(np.float64({{}}) {scope.pick(*'+*/')} {{}})", a, wide),
        node(type, f"lw.bitcast({{}}, np.{type})", convert(a, type.replace("float", "uint"))),
    )


def _complex(scope, type, depth, spread):
    parts = (expression(scope, _part(type), depth, spread) for _ in range(2))
    return node(type, f"np.{type}(complex({{}}, {{}}))", *parts)


def _compare(scope, type, depth, spread):
    left = scope.some_type(FLOATS if scope.chance(0.3) else _REALS)
    if left in INTEGERS and scope.chance(0.4):  # any two integers compare exactly
        sides = [expression(scope, t, depth, spread) for t in (left, scope.pick(*INTEGERS))]
    else:
        sides = _operands(scope, left, depth, spread)
        sides = [convert(s, left) if s.kind in INTEGERS else s for s in sides]
    if left in FLOATS and scope.chance(0.5):  # NaN in some lanes
        sides[0] = node(left, f"np.sqrt(np.{left}({{}} % 7 - 2))", indices.index(scope, 0, spread))
    negation = scope.pick("", "", "not ")
    return node(type, f"({negation}{{}} {scope.pick(*indices.COMPARISONS)} {{}})", *sides)


def _logic(scope, type, depth, spread):
    form = scope.pick("and", "and", "or", "or", "&", "|", "^", "!=", "and not")
    return node(
        type, f"({{}} {form} {{}})", *(expression(scope, type, depth, spread) for _ in "ab")
    )


def _classify(scope, type, depth, spread):
    value = expression(scope, scope.some_type(FLOATS), depth, spread)
    return node(type, f"math.{scope.pick('isnan', 'isinf', 'isfinite')}({{}})", value)


def _from_tuple(scope, type, depth, spread):
    items = [expression(scope, type, 0, spread) for _ in range(3)]
    if scope.chance(0.3):
        return node(type, f"Pair({{}}, {{}}).{scope.pick('first', 'second')}", *items[:2])
    return node(type, "({}, {}, {})[{}]", *items, indices.below(scope, 3, spread))


_LEAVES = {_variable: 6, _load: 3, _index: 1, _constant: 1}
_ANY = {_variable: 2, _load: 4, _cast: 2, _select: 1, _call: 2, _from_tuple: 0.3}
_REAL = {**_ANY, _arithmetic: 7, _unary: 1.5, _extreme: 1}
_MAKERS = {
    "integer": {**_REAL, _index: 3, _divide: 2, _shift: 1.5, _count_bits: 0.5},
    "float": {**_REAL, _index: 0.5, _divide: 0.3, _float_function: 2},
    "comp": {**_ANY, _arithmetic: 5, _unary: 1, _complex: 3},
    "bool": {_variable: 1, _load: 1, _select: 0.3, _compare: 8, _logic: 3, _classify: 0.5},
}
