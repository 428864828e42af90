"""Python's operators, and the ufuncs that they are on arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Operator(NamedTuple):
    symbol: str
    name: str  # in the `operator` module, and of the special methods
    ufunc: np.ufunc

    @property
    def compares(self) -> bool:
        return self.name in ("lt", "le", "gt", "ge", "eq", "ne")

    @property
    def function(self) -> Callable[..., Any]:
        return getattr(operator, self.special())

    @property
    def in_place(self) -> Callable[..., Any]:
        return getattr(operator, self.special("i"))

    def special(self, prefix: str = "") -> str:
        """The name of the special method. The prefix is "r" for reflected, or "i" for in place."""
        return f"__{prefix}{self.name}__"


#: By the name of the syntax tree's node.
OPERATORS = {
    "Add": Operator("+", "add", np.add),
    "Sub": Operator("-", "sub", np.subtract),
    "Mult": Operator("*", "mul", np.multiply),
    "Div": Operator("/", "truediv", np.true_divide),
    "FloorDiv": Operator("//", "floordiv", np.floor_divide),
    "Mod": Operator("%", "mod", np.remainder),
    "Pow": Operator("**", "pow", np.power),
    "LShift": Operator("<<", "lshift", np.left_shift),
    "RShift": Operator(">>", "rshift", np.right_shift),
    "BitAnd": Operator("&", "and", np.bitwise_and),
    "BitOr": Operator("|", "or", np.bitwise_or),
    "BitXor": Operator("^", "xor", np.bitwise_xor),
    "MatMult": Operator("@", "matmul", np.matmul),
    "USub": Operator("-", "neg", np.negative),
    "UAdd": Operator("+", "pos", np.positive),
    "Invert": Operator("~", "invert", np.invert),
    "Lt": Operator("<", "lt", np.less),
    "LtE": Operator("<=", "le", np.less_equal),
    "Gt": Operator(">", "gt", np.greater),
    "GtE": Operator(">=", "ge", np.greater_equal),
    "Eq": Operator("==", "eq", np.equal),
    "NotEq": Operator("!=", "ne", np.not_equal),
}
