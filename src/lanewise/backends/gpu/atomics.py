"""Atomic updates as C expressions: the dialect's own where it has one, else a loop."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.analysis.lanes import CONSECUTIVE, UNIFORM, Lanes
from lanewise.analysis.neighbours import Neighbours, find_neighbours
from lanewise.analysis.queries import item_body
from lanewise.backends.gpu.scalars import C_TYPES, Scalars
from lanewise.errors import CompileError
from lanewise.ir.nodes import SUB_GROUP_SIZE, Atomic, AtomicKind, Buffer, Const, Kernel, Op, Space
from lanewise.ir.prims import Prim
from lanewise.ir.types import F32, U32, Type

#: The new value, for the kinds that are not named after a primitive.
_NEW_VALUE = {
    AtomicKind.MIN: "(a < old ? a : old)",
    AtomicKind.MAX: "(a > old ? a : old)",
    AtomicKind.MINIMUM: "(old < a || old != old ? old : a)",
    AtomicKind.MAXIMUM: "(old > a || old != old ? old : a)",
    AtomicKind.EXCHANGE: "a",
    AtomicKind.COMPARE_EXCHANGE: "(old == a ? b : old)",
}
_EXCHANGES = (AtomicKind.EXCHANGE, AtomicKind.COMPARE_EXCHANGE)

# NVIDIA's float32 atomic addition flushes denormals. Beside an addend this large, a denormal is
# rounded away anyhow, and a sum that is not zero cannot be a denormal.
_HIDES_DENORMALS = Const(F32, 2.0**-100)


def spell_atomic(scalars: Scalars, op: Atomic, pointer: str, operands: Sequence[str]) -> str:
    """The relaxed form of `op`, whose value is the old contents."""
    kind, type, space, dialect = op.kind, op.buffer.type, op.buffer.space, scalars.dialect
    if type.size > 4 and (AtomicKind.ADD, type.unsigned) not in dialect.atomics:
        raise CompileError(
            f"this device has no atomic operations on {type}",
            op.span,
            f"make `{op.buffer.name}` an array of 32-bit numbers, or use another device",
        )
    if kind in (AtomicKind.LOAD, AtomicKind.STORE):
        element = f"*(volatile {dialect.pointers[space]}{C_TYPES[type]} *){pointer}"
        return " = ".join([element, *operands])
    if kind is AtomicKind.SUB:
        kind, operands = AtomicKind.ADD, [scalars.apply(Prim.NEG, operands, type, type)]
    is_float_arithmetic = type.is_float and kind not in _EXCHANGES
    if kind is AtomicKind.ADD and space is Space.LOCAL and dialect.sums_in_warps:
        is_float_arithmetic = False  # in CUDA's shared memory, addition keeps denormals
    if is_float_arithmetic or (kind, type.unsigned) not in dialect.atomics:
        return f"{_retry_loop(scalars, kind, type, space)}({', '.join([pointer, *operands])})"
    if (kind, type) in dialect.atomics:
        return _native(scalars, kind, type, space, pointer, operands)
    bits = [scalars.bitcast(operand, type, type.unsigned) for operand in operands]
    old = _native(scalars, kind, type.unsigned, space, pointer, bits)
    return scalars.bitcast(old, type.unsigned, type)


def crowded_sums(kernel: Kernel) -> set[Buffer]:
    """The arrays of floats in which neighbouring threads add to one element."""
    adds = [op for op in kernel.body.find(Atomic) if op.kind is AtomicKind.ADD]
    if not (floats := [op for op in adds if op.buffer.type.is_float]):
        return set()
    lanes = Lanes(kernel, kernel.tiling.dim, SUB_GROUP_SIZE)
    return {op.buffer for op in floats if lanes[op.args[0]] == UNIFORM}


def shifted_sums(kernel: Kernel) -> dict[Op, Neighbours]:
    """The additions that neighbouring threads can pass to each other."""
    alone = kernel._replace(body=item_body(kernel))
    adds = [op for op in alone.body.find(Atomic) if op.buffer.type.is_float]
    lanes = Lanes(alone, kernel.tiling.dim, SUB_GROUP_SIZE) if adds[1:] else None
    buffers = {op.buffer for op in adds if lanes and lanes[op.args[0]] == CONSECUTIVE}
    return find_neighbours(kernel, buffers, SUB_GROUP_SIZE - 1)


def spell_shifted_sums(
    scalars: Scalars, sums: Neighbours, pointer: str, operands: Sequence[str]
) -> str:
    """If a whole warp's pointers are consecutive, each lane adds to its own and to one beyond."""
    op, distances = sums[0][0], [distance for _, distance in sums]
    name, qualifier = C_TYPES[op.buffer.type], scalars.dialect.pointers[op.buffer.space]

    def add(pointer: str, operand: str) -> str:
        return f"{spell_atomic(scalars, op, pointer, [operand])};"

    passing = [
        f"    got = __shfl_sync(~0U, a{n}, lane - {by}); "
        f"if (lane < {by}) beyond += got; else a0 += got;"
        for n, by in enumerate(distances)
    ]
    function = scalars.helper(
        f"shifted_sums_{'_'.join(map(str, distances))}_{op.buffer.space.value}_{name}",
        "void",
        [f"{qualifier}{name} *p", *(f"{name} a{n}" for n in range(len(sums)))],
        "int unused, lane;",
        'asm("mov.u32 %0, %%laneid;" : "=r"(lane));',
        "if (__activemask() == ~0U && __match_all_sync(~0U, (u64)(p - lane), &unused)) {",
        f"    {name} got, beyond = -0.0;",
        *passing[1:],
        f"    {add('p', 'a0')}",
        f"    if (lane < {distances[-1]}) {add(f'(p + {SUB_GROUP_SIZE})', 'beyond')}",
        "    return __syncwarp();",
        "}",
        *(add(f"(p + {by})", f"a{n}") for n, by in enumerate(distances)),
    )
    return f"{function}({', '.join([pointer, *operands])})"


def spell_joint_sums(
    scalars: Scalars, op: Atomic, pointers: Sequence[str], operands: Sequence[str]
) -> str:
    """Additions like `op`, whose results are not used. Their number is a power of two.

    If a whole warp has the same pointers, it adds once to each. Each of the first exchanges halves
    the sums that a lane takes part in, so four sums take six exchanges where one takes five.
    """
    name, qualifier = C_TYPES[op.buffer.type], scalars.dialect.pointers[op.buffer.space]
    each = range(len(pointers))
    adds = [spell_atomic(scalars, op, f"p{n}", [f"a{n}"]) for n in each]
    halving, left, step = [], len(each), SUB_GROUP_SIZE // 2
    while left := left // 2:
        for low, high in enumerate(range(left, 2 * left)):
            given = f"__shfl_xor_sync(~0U, lane & {step} ? a{low} : a{high}, {step})"
            halving.append(f"    a{low} = (lane & {step} ? a{high} : a{low}) + {given};")
            halving.append(f"    p{low} = lane & {step} ? p{high} : p{low};")
        step //= 2
    agree = " & ".join(f"!!__match_all_sync(~0U, (u64)p{n}, &unused)" for n in each)
    function = scalars.helper(
        f"joint_sums_{len(each)}_{op.buffer.space.value}_{name}",
        "void",
        [*(f"{qualifier}{name} *p{n}" for n in each), *(f"{name} a{n}" for n in each)],
        "int unused, lane;",
        f"if (__activemask() == ~0U && {agree}) {{",
        '    asm("mov.u32 %0, %%laneid;" : "=r"(lane));',
        *halving,
        f"    for (int step = {step}; step; step /= 2) a0 += __shfl_xor_sync(~0U, a0, step);",
        f"    if (lane % {2 * step} == 0) {adds[0]};",
        "    return __syncwarp();",  # or the other lanes may run ahead of a retry loop for good
        "}",
        *(f"{add};" for add in adds),
    )
    return f"{function}({', '.join([*pointers, *operands])})"


def _native(
    scalars: Scalars, kind: AtomicKind, type: Type, space: Space, pointer: str, args: Sequence[str]
) -> str:
    pointer = f"({scalars.dialect.pointers[space]}{C_TYPES[type]} *){pointer}"
    return scalars.dialect.atomics[kind, type].format(p=pointer, a=args[0], b=args[-1])


def _retry_loop(scalars: Scalars, kind: AtomicKind, type: Type, space: Space) -> str:
    """The name of a function that applies `kind` with compare-and-exchange.

    An 8 or 16-bit element is exchanged with the aligned 32-bit word that holds it. If a neighbour
    in that word changes, even by a plain store, the exchange fails and is tried again.
    """
    dialect, bits = scalars.dialect, type.unsigned if type.size >= 4 else U32
    name, word, qualifier = C_TYPES[type], C_TYPES[bits], dialect.pointers[space]
    new = _NEW_VALUE.get(kind) or scalars.apply(Prim[kind.name], ["old", "a"], type, type)
    body, at, seen, wanted = [], "p", "seen", scalars.bitcast(new, type, type.unsigned)
    if (kind, type) in dialect.atomics and space is Space.GLOBAL:
        condition = f"a >= {scalars.literal(_HIDES_DENORMALS)}"
        guard = f"if ({condition} || -{condition}) " if type is F32 else ""
        body.append(f"{guard}return {_native(scalars, kind, type, space, 'p', ['a'])};")
    if type.size < 4:
        word, at, seen = scalars.aliasing(word), "word", "(seen >> shift)"
        wanted = f"(seen & ~({type.unsigned.max}U << shift)) | (u32){wanted} << shift"
        body += [
            "const u32 skipped = (u32)(u64)p & 3, shift = 8 * skipped;",
            f"volatile {qualifier}u8 *word = (volatile {qualifier}u8 *)p - skipped;",
        ]
    swap = _native(scalars, AtomicKind.COMPARE_EXCHANGE, bits, space, at, ["seen", "wanted"])
    body += [
        f"for ({word} seen = *(volatile {qualifier}{word} *){at};;) {{",
        f"    const {name} old = {scalars.bitcast(seen, bits, type)};",
        f"    const {word} wanted = {wanted};",
        f"    const {word} found = wanted == seen ? seen : {swap};",
        "    if (found == seen) return old;",
        "    seen = found;",
        "}",
    ]
    params = [f"volatile {qualifier}{name} *p", f"{name} a"]
    params += [f"{name} b"] * (kind is AtomicKind.COMPARE_EXCHANGE)
    return scalars.helper(f"atomic_{kind.value}_{space.value}_{name}", name, params, *body)
