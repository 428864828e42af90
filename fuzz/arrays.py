"""Kernels that compute with whole arrays, and give one array several names.

Each work-item has its own rows of the arguments. The elements are int64, so any order of a sum
gives NumPy's bits. This tests which arrays share memory, and when each expression is computed.
"""

from __future__ import annotations

import random
import re
from typing import Any

from fuzz.inputs import Alias, Array, Launch
from fuzz.kernels import Case
from fuzz.tree import COMPOUND, ESSENTIAL, STATEMENT, Function, Node, block, node, statement

#: The one refusal that a kernel of this file may meet.
REFUSAL = "may be one array"

_ITEMS = 9
_NAMES = {"V": ("u", "v", "w"), "M": ("p", "q")}
#: In a template, V is a vector, M a square matrix, S a number, B a test and K an index.
_FORMS = {
    "V": (
        *("(V + V)", "(V - V)", "(V * V)", "(S * V)", "(V ^ S)", "(V // 3)", "(-V)", "abs(V)"),
        *("np.maximum(V, V)", "np.where(V > V, V, S)", "(V if B else V)", "V.copy()", "V[::-1]"),
        *("M[K]", "M[:, K]", "(M @ V)", "M.sum(0)", "M.max(axis=1)", "np.diag(M).copy()"),
        *("np.cumsum(V)", "np.sort(V)", "V[V % n]", "np.roll(V, K)", "np.full(n, S)"),
        *("np.arange(n)", "doubled(V)", "larger(V, V)", "bumped(V)", "M.copy().ravel()[1 : n + 1]"),
    ),
    "M": (
        *("(M + M)", "(M - V)", "(M * S)", "M.T", "M[::-1]", "np.outer(V, V)", "(M if B else M)"),
        *("(V[:, None] + M)", "M.copy()", "(M @ M)", "np.eye(n, dtype=np.int64)", "M[V % n]"),
    ),
    "S": (
        *("V[K]", "V.sum()", "V.min()", "(V @ V)", "M[K, K]", "V[K:].sum()", "np.int64(3)"),
        *("box.number", "items[K % 2]", "other.vector[K]"),
    ),
    "B": ("S > S", "S % 2 == 0", "i % 3 == 0", "(V > 0).all()"),
    "K": ("0", "1", "-1", "i % n", "S % n", "V.argmax()"),
}
#: Here v and m are variables, and x and y are any views. Without a `+`, NumPy itself mishandles
#: the assignment of a vector that overlaps its target with another stride.
_STATEMENTS = (
    *("v = V", "v = V", "v = V", "v = v", "m = M", "v, v = v, v", "v, v = V, v", "h += S"),
    *("x[:] = +V", "x[K] = S", "x[1:] = +V[:-1]", "x[:-1] += x[1:]", "x[K:] *= 3", "x[V % n] = S"),
    *("v += V", "v -= S", "m += V", "m -= M", "y[K] = +V", "y[:, K] += V", "y[1:] = M[:-1]"),
    *("y[K] += y[K]", "y[1, 1:] = +y[0, :-1]", "x[x > S] = 1", "x.sort()", "x.fill(S)"),
    *("box.vector = V.copy()", "box.vector += V", "box.number += S", "box = Box(V + 1, S)"),
    *("box, other = other, box", "other = box if B else other", "items[K % 2] = S"),
)
_BOX = """import dataclasses
Box = dataclasses.make_dataclass("Box", [("vector", object), ("number", object)])"""
_HELPERS = (
    Function("Box", (), node(ESSENTIAL, _BOX)),
    Function("doubled", (), node(ESSENTIAL, "def doubled(x):\n    return x + x")),
    Function("bumped", (), node(ESSENTIAL, "def bumped(x):\n    x[0] += 1\n    return x.copy()")),
    Function(
        "larger",
        (),
        node(
            ESSENTIAL,
            "def larger(x, y):\n    for k in range(len(x)):\n        if x[k] > y[k]:\n"
            "            return x\n        if x[k] < y[k]:\n            return y + 1\n"
            "    return -x",
        ),
    ),
)
_KERNEL = """@lw.kernel(fma=False)
def kernel(item: lw.Item, <kernel>):
    i, n, h = item.get_id(0), a.shape[1], np.zeros(1, np.int64)
    u, v, w, p, q = a[i], b[i] + 1, c[i][::{step}], d[i], d[i] * 2
    box, other, items = Box(u + 2, u[0]), Box(-u, u[1]), [u[0], v[1]]
{{:in}}
    out[i] = h + box.vector + other.number + items[0] + {results}"""


class _Writer:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng

    def fill(self, template: str, depth: int) -> str:
        """The template, with something for each capital letter that stands alone."""
        return re.sub(r"(?<![.\w])[VMSBKvmxy](?!\w)", lambda x: self.part(x[0], depth), template)

    def part(self, letter: str, depth: int) -> str:
        pick = self.rng.choice
        if letter in "vm":
            return pick(_NAMES[letter.upper()])
        if letter in "xy":
            views = (
                ("a[i]", "b[i]", "c[i]", "p[0]", "u[::-1]") if letter == "x" else ("d[i]", "p.T")
            )
            return pick((*_NAMES["V" if letter == "x" else "M"], pick(views)))
        if letter in _NAMES and (depth <= 0 or self.rng.random() < 0.3):
            return self.part("x" if letter == "V" else "y", 0)
        forms = _FORMS[letter][: 4 if letter == "K" and depth <= 0 else None]
        return self.fill(pick(forms), depth - 1)

    def block(self, count: int, depth: int, in_loop: bool = False) -> Node:
        return block(*(self.statement(depth, in_loop) for _ in range(count)))

    def statement(self, depth: int, in_loop: bool) -> Node:
        rng, chance = self.rng, self.rng.random()

        def inner(in_loop: bool) -> Node:
            return self.block(rng.choice((1, 1, 2, 3)), depth - 1, in_loop)

        if depth and chance < 0.15:
            header = f"if {self.part('B', 1)}:\n{{:in}}\nelse:\n{{:in}}"
            return node(
                COMPOUND, header, inner(in_loop), inner(in_loop) if chance < 0.07 else block()
            )
        if depth and chance < 0.3:
            header = f"for _ in range({rng.choice(('2', 'i % 3', 'i % 4'))}):\n{{:in}}"
            return node(STATEMENT, header, inner(True))
        if in_loop and chance > 0.93:
            return statement(f"if {self.part('B', 1)}:\n    {rng.choice(('break', 'continue'))}")
        return statement(self.fill(rng.choice(_STATEMENTS), rng.choice((1, 2, 2))))


def generate(seed: int) -> Case:
    rng = random.Random(seed)
    body = _Writer(rng).block(rng.choice((2, 3, 4, 6)), 2)
    results = rng.sample(["u", "3 * v", "5 * w", "7 * p[1]", "q.sum(0)"], rng.choice((1, 2, 5)))
    text = _KERNEL.format(step=rng.choice((1, -1)), results=" + ".join(results))
    kernel = Function("kernel", ("a", "b", "c", "d", "out"), node(ESSENTIAL, text, body))
    sizes = rng.sample([rng.choice((2, 3, 4)), rng.choice((5, 9, 17, 20))], 2)
    return Case((*_HELPERS, kernel), False, tuple(_launch(rng, n) for n in sizes))


def _launch(rng: random.Random, n: int) -> Launch:
    def array(*shape: int) -> Array:
        layout = rng.choice((1, 1, 1, 2, -1)), rng.random() < 0.2
        return Array("int64", (_ITEMS, *shape), rng.randrange(1000), *layout)

    args: dict[str, Any] = {"a": array(n), "b": array(n), "d": array(n, n), "out": array(n)}
    args["c"] = Alias("a", 1) if rng.random() < 0.4 else array(n)
    return Launch((_ITEMS,), None, args)
