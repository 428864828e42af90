"""Spellings that avoid the faults of rusticl, Mesa's OpenCL, as of Mesa 25.0."""

from __future__ import annotations

from lanewise.backends.gpu.dialects import CDialect
from lanewise.ir.prims import Prim
from lanewise.ir.types import F32, F64, I8

# Its compiler crashes on a choice between a constant and an int8 that is widened to 32 bits, as C
# does to the arms of `?:`. These have no such choice, or widen an unsigned byte.
_INT8 = {
    (Prim.SELECT, I8): "(i8)({a} ? (u8){b} : (u8){c})",
    (Prim.MIN, I8): "min((i8){a}, (i8){b})",
    (Prim.MAX, I8): "max((i8){a}, (i8){b})",
    (Prim.ABS, I8): "(i8)abs((i8){a})",
    (Prim.SHL, I8): "(i8)((u8){b} < 8 ? (u32){a} << {b} : 0)",
    (Prim.SHR, I8): "(i8)({a} >> min((u32){b}, 7U))",
}
_WIDEN_INT8 = "(((u8){a} ^ 128) - 128)"
_TO_INT8 = {(type, I8): "(i32)clamp({a}, ({T})-128, ({T})127)" for type in (F32, F64)}

# Its `nextafter` skips the subnormals. In float64, `trunc` loses the sign of a zero, and `rint` and
# `fmod` are inexact.
_FLOATS = {
    **{
        (Prim.NEXTAFTER, type): "{a} != {a} || {b} != {b} ? {a} + {b} : {a} == {b} ? {b}"
        " : {a} == 0 ? copysign(as_{T}(({U})1), {b})"
        f" : as_{{T}}(as_{bits}({{a}}) + (({{a}} < {{b}}) == ({{a}} > 0) ? 1 : -1))"
        for type, bits in ((F32, "int"), (F64, "long"))
    },
    (Prim.TRUNC, F64): "copysign(trunc({a}), {a})",
    (Prim.RINT, F64): "lw_rint({a})",
    (Prim.FMOD, F64): "lw_fmod({a}, {b})",
}
_FUNCTIONS = """
#ifdef cl_khr_fp64
static inline double lw_rint(double a) {
    if (!(fabs(a) < 0x1p52)) return a;
    const long whole = fabs(a);
    const double rest = fabs(a) - whole;
    return copysign((double)(whole + (rest > 0.5 || (rest == 0.5 && whole & 1))), a);
}
static inline double lw_fmod(double a, double b) {  // long division, in which every step is exact
    double rest = fabs(a), part = fabs(b);
    if (!(rest < INFINITY && part > 0)) return NAN;
    while (part + part <= rest) part += part;
    for (; rest >= fabs(b); part *= 0.5)
        if (rest >= part) rest -= part;
    return copysign(rest, a);
}
#endif"""


def adapted(dialect: CDialect) -> CDialect:
    return dialect._replace(
        prologue=dialect.prologue + _FUNCTIONS,
        prims={**dialect.prims, **_INT8, **_FLOATS},
        truncate={**dialect.truncate, **_TO_INT8},
        widen_int8=_WIDEN_INT8,
    )
