"""Arithmetic on ids, sizes and counters: what range analysis and lane analysis reason about."""

from __future__ import annotations

import numpy as np

from fuzz.scope import INDEX, Memory, Scope, Spread
from fuzz.tree import TEXT, Node, node

EDGES = (2**15, 2**16, 2**30, 2**31, 2**31, 2**31, 2**32, 2**62, 2**63)
COMPARISONS = ("<", "<", "<=", ">", ">=", "==", "!=")


def edge(scope: Scope) -> int:
    """An int64 that is near a limit of some integer type."""
    value = scope.pick(1, 1, -1) * scope.pick(*EDGES) + scope.pick(0, 0, -1, -1, 1, -2, -7, -40, 9)
    return max(-(2**63), min(value, 2**63 - 1))


def _atom(scope: Scope, spread: Spread, wild: bool) -> Node:
    found = [
        v for v in scope.variables if v.type == INDEX and v.spread <= spread and (wild or v.small)
    ]
    varying = [v for v in found if v.spread is spread]
    variable = scope.recent(varying if varying and scope.chance(0.75) else found)
    return node(INDEX, variable.name if variable else "np.int64(2)")


def _operand(scope: Scope, depth: int, spread: Spread, wild: bool, *likely: int) -> Node:
    if wild and scope.chance(0.3):
        return node(TEXT, f"({edge(scope)})")
    if scope.chance(0.45):
        return node(TEXT, f"({scope.pick(*likely)})")
    return index(scope, depth - 1, scope.pick(spread, spread, Spread.GROUP), wild)


def _divisor(scope: Scope, spread: Spread, wild: bool) -> Node:
    if scope.chance(0.5):
        large = [edge(scope)] if wild else []
        return node(
            TEXT,
            f"({scope.pick(1, 2, 2, 3, 4, 5, 7, 8, 8, 16, 16, 32, 37, 64, -1, -2, -3, *large)})",
        )
    if scope.chance(0.5):
        return node(TEXT, "w")  # a positive argument, so only the launch knows its value
    form = scope.pick("({} | 1)", "({} | 1)", "max({}, 1)", "(abs({}) + 1)")
    return node(TEXT, "{}" if scope.chance(0.1) else form, index(scope, 1, spread, wild))


def index(scope: Scope, depth: int, spread: Spread, wild: bool = False) -> Node:
    """An int64. Unless it is `wild` it stays small, and is more often positive than not."""
    if depth <= 0 or scope.chance(0.15):
        return _atom(scope, spread, wild)
    first = index(scope, depth - 1, spread, wild)
    match scope.pick(*"+++--**//%%mm?&&sucr"):
        case "+" | "-" as sign:
            second = _operand(scope, depth, spread, wild, 1, 1, 2, 3, 8, 17)
            return node(INDEX, f"({{}} {sign} {{}})", *scope.pick((first, second), (second, first)))
        case "*":
            factor = _operand(scope, 1, spread, wild, 2, 2, 3, 4, 4, -1, -2, 0)
            return node(INDEX, "({} * {})", first, factor)
        case "/":
            return node(INDEX, "({} // {})", first, _divisor(scope, spread, wild))
        case "%":
            return node(INDEX, "({} % {})", first, _divisor(scope, spread, wild))
        case "m":
            bound = node(INDEX, "np.int64({})", _operand(scope, depth, spread, wild, 0, 0, 5, -1))
            return node(INDEX, scope.pick("min({}, {})", "max({}, {})"), first, bound)
        case "?":
            other = index(scope, depth - 1, spread, wild)
            return node(INDEX, "({} if {} else {})", first, test(scope, spread, wild), other)
        case "&":
            mask = _operand(scope, depth, spread, wild, 1, 3, 7, 12, 31, 63, -2, -8)
            return node(INDEX, f"({{}} {scope.pick(*'&&|^')} {{}})", first, mask)
        case "s":
            counts = (1, 2, 3, 24, 28, 31, 32, 57, 63, 64) if wild else (1, 1, 2, 5)
            if scope.chance(0.2):
                count = node(TEXT, "{}" if wild else "({} & 3)", _atom(scope, spread, False))
            else:
                count = node(TEXT, str(scope.pick(*counts)))
            return node(INDEX, scope.pick("({} << {})", "({} >> {})"), first, count)
        case "u":
            return node(INDEX, scope.pick("(-{})", "abs({})", "(~{})"), first)
        case "c":  # a trip through a narrow type, which may wrap in the middle of a vector
            narrow = scope.pick("int32", "int32", "int8", "uint8", *(["uint32", "uint64"] * wild))
            shift = scope.pick("", " - 3", f" + {min(np.iinfo(narrow).max, 2**32) - 4}")
            step = scope.pick("", "", " + 100", " * 3", " - 1")
            return node(INDEX, f"np.int64(np.{narrow}({{}}{shift}){step})", first)
        case _:  # a large value on the way to a small one
            form = scope.pick("(({0} + {1}) - {1})", "(({0} * {1}) // {1})", "(({0} + {1}) % 19)")
            return node(INDEX, form, first, node(TEXT, scope.pick(f"({edge(scope)})", "big")))


def test(scope: Scope, spread: Spread, wild: bool = False, subject: Node | None = None) -> Node:
    """A comparison from which a compiler can learn the range of `subject`."""
    subject = subject or index(scope, scope.pick(0, 0, 1), spread, wild)

    def limit() -> Node:
        return _operand(scope, 2, spread, wild, -1, 0, 0, 1, 2, 3, 4, 7, 8, 9, 16, 20, 33)

    def compare() -> Node:
        sides = scope.pick((subject, limit()), (subject, limit()), (limit(), subject))
        return node("bool", f"({{}} {scope.pick(*COMPARISONS)} {{}})", *sides)

    match scope.pick(*"cccccbaon"):
        case "c":
            return compare()
        case "b":
            form = scope.pick("(0 <= {} < {})", "(0 < {} <= {})", "(-3 <= {} < {})")
            return node("bool", form, subject, limit())
        case "a":
            return node("bool", "({} and {})", compare(), compare())
        case "o":
            return node("bool", "({} or {})", compare(), compare())
        case _:
            return node("bool", "(not {})", compare())


def extent(memory: Memory, axis: int) -> str:
    return f"{memory.name}.shape[{axis}]" if axis else f"len({memory.name})"


def within(scope: Scope, position: Node, size: str) -> Node:
    """An index made from `position` that is valid for an axis of `size` elements."""
    form = scope.pick(
        "{0} % N",
        "{0} % N",
        "{0} % N - N",
        "N - 1 - {0} % N",
        "-1 - {0} % N",
        "min(max({0}, 0), N - 1)",
        "max(min({0}, N - 1), -N)",
        "({0} if 0 <= {0} < N else -1)",
    )
    return node(TEXT, form.replace("N", size), position)


def below(scope: Scope, slots: int, spread: Spread = Spread.ITEM) -> Node:
    """A number from 0 to `slots` - 1."""
    if slots == 1 or scope.chance(0.6):
        return node(TEXT, str(scope.pick(*range(slots))))
    return node(TEXT, f"({{}} % {slots})", index(scope, 1, scope.pick(spread, Spread.GROUP)))
