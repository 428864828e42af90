"""The vectorisable bodies that the CPU inlines in place of calls to the C math library."""

from __future__ import annotations

from functools import cache
from importlib import import_module

from lanewise.frontend.translate import translate_function
from lanewise.ir.nodes import Block
from lanewise.ir.prims import Prim
from lanewise.ir.types import F32, Type
from lanewise.mathlib.floats import DOUBLE, SINGLE, Real, unfused

#: Where each body is. A module is loaded when a kernel first needs it.
BODIES = {
    Prim.EXP: ("exponential", "exp"),
    Prim.EXP2: ("exponential", "exp2"),
    Prim.EXPM1: ("exponential", "expm1"),
    Prim.SINH: ("exponential", "sinh"),
    Prim.COSH: ("exponential", "cosh"),
    Prim.TANH: ("exponential", "tanh"),
    Prim.ERF: ("exponential", "erf"),
    Prim.ERFC: ("exponential", "erfc"),
    Prim.LOG: ("logarithmic", "log"),
    Prim.LOG2: ("logarithmic", "log2"),
    Prim.LOG10: ("logarithmic", "log10"),
    Prim.LOG1P: ("logarithmic", "log1p"),
    Prim.POW: ("logarithmic", "power"),
    Prim.CBRT: ("logarithmic", "cbrt"),
    Prim.ASINH: ("logarithmic", "asinh"),
    Prim.ACOSH: ("logarithmic", "acosh"),
    Prim.ATANH: ("logarithmic", "atanh"),
    Prim.TGAMMA: ("gamma", "gamma"),
    Prim.LGAMMA: ("gamma", "lgamma"),
    Prim.SIN: ("trigonometric", "sin"),
    Prim.COS: ("trigonometric", "cos"),
    Prim.TAN: ("trigonometric", "tan"),
    Prim.ASIN: ("trigonometric", "asin"),
    Prim.ACOS: ("trigonometric", "acos"),
    Prim.ATAN: ("trigonometric", "atan"),
    Prim.ATAN2: ("trigonometric", "atan2"),
    Prim.HYPOT: ("trigonometric", "hypot"),
    Prim.FMOD: ("remainders", "fmod"),
}


@cache
def expansion(prim: Prim, type: Type) -> Block | None:
    """A block that computes `prim` from its params, or None if there is only the library's.

    One of these primitives inside the block stands for the library's function.
    """
    if prim not in BODIES:
        return None
    module, name = BODIES[prim]
    body = getattr(import_module(f"lanewise.mathlib.{module}"), name)
    form = SINGLE if type is F32 else DOUBLE

    def unary(x: Real) -> Real:
        return body(x, form)

    def binary(x: Real, y: Real) -> Real:
        return body(x, y, form)

    return translate_function(unfused(unary if prim.arity == 1 else binary), [type] * prim.arity)
