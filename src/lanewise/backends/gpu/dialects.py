"""How CUDA C++ and OpenCL C spell what they have in common.

Templates name their operands {a}, {b} and {c}, and a pointer {p}. {T} is the C type at work.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from lanewise.ir.nodes import AtomicKind, Scope, Space
from lanewise.ir.prims import Prim
from lanewise.ir.types import F32, F64, I32, I64, U32, U64, Type


class MatrixUnits(NamedTuple):
    """What the code for tiles needs to know of an NVIDIA GPU."""

    architecture: int  # the compute capability, such as 90
    local_memory: int


class CDialect(NamedTuple):
    prologue: str
    kernel: str  # starts the entry point, whose groups have at most {threads} threads
    grouped_kernel: str  # the same, for exactly so many
    function: str  # starts a helper
    restrict: str
    pointers: Mapping[Space, str]  # qualifies a pointer's target
    arrays: Mapping[Space, str]  # qualifies an array's definition
    word_aligned: str  # follows a local array's definition, if its qualifier does not align it
    #: Whether arrays arrive as an allocation and an offset, rather than as an address.
    takes_offsets: bool
    #: The bytes of local arrays that a kernel can define. The launch must supply any more.
    static_local_memory: int | None

    thread: str  # in hardware dimension {axis}, or {letter}
    threads: str
    group: str
    barriers: Mapping[Scope, str]
    fences: Mapping[Scope, str]
    #: Of the lanes {a}, those where {b} holds; and the {b} of lane {c}. None without sub-groups.
    ballot: str | None
    shuffle: str | None

    float32_suffix: str  # of the names of math functions
    prims: Mapping[tuple[Prim, Type], str]  # those that the portable spelling gets wrong
    to_bits: Mapping[Type, str]
    from_bits: Mapping[Type, str]
    truncate: Mapping[tuple[Type, Type], str]  # a float to an integer, saturating
    low_half: str | None  # of a 64-bit integer, for NVIDIA's compilers: see `ptx`
    atomics: Mapping[tuple[AtomicKind, Type], str]  # the rest are made from these
    #: Whether the compiler turns the code between barriers into loops, as those for CPUs do. It
    #: crashes if a barrier is divergent, and PoCL's goes wrong if it merges a branch of the group's
    #: with one of a work-item's. So it gets the group form, with a barrier after every region.
    loops_over_items: bool = False
    #: The bodies of functions of `a` that convert a float16's bits to a float, and back.
    float16: tuple[str, str] | None = None
    #: Whether it has the CUDA functions that `atomics.spell_joint_sums` uses.
    sums_in_warps: bool = False
    matrix_units: MatrixUnits | None = None
    widen_int8: str | None = None  # to an `int`, where a plain cast is miscompiled


def _atomics(names: Mapping[AtomicKind, str], *types: Type) -> dict[tuple[AtomicKind, Type], str]:
    """Signed integers need their own spelling only where their order matters."""
    return {
        (kind, type): name
        + ("({p}, {a}, {b})" if kind.name.startswith("COMPARE") else "({p}, {a})")
        for kind, name in names.items()
        for type in types
        if not type.is_signed or kind in (AtomicKind.MIN, AtomicKind.MAX)
    }


def _opencl_atomics(prefix: str) -> dict[AtomicKind, str]:
    return {kind: prefix + name for kind, (_, name) in _ATOMIC_NAMES.items()}


_ATOMIC_NAMES = {
    AtomicKind.ADD: ("atomicAdd", "add"),
    AtomicKind.MIN: ("atomicMin", "min"),
    AtomicKind.MAX: ("atomicMax", "max"),
    AtomicKind.AND: ("atomicAnd", "and"),
    AtomicKind.OR: ("atomicOr", "or"),
    AtomicKind.XOR: ("atomicXor", "xor"),
    AtomicKind.EXCHANGE: ("atomicExch", "xchg"),
    AtomicKind.COMPARE_EXCHANGE: ("atomicCAS", "cmpxchg"),
}
_WIDE_INTEGERS = {I32: "int", U32: "uint", I64: "long", U64: "ulong"}

# NVIDIA's compiler turns a choice between two truncated integers into a 64-bit choice. If that is a
# minimum or a maximum, its assembler (13.0 to 13.5, for sm_90) can keep only 16 bits of the result.
# A truncation that the compiler cannot see through keeps the choice at 32 bits.
_PTX_LOW_HALF = """
{function} u32 lw_low_half(u64 a) {{
    u32 low;
    asm("cvt.u32.u64 %0, %1;" : "=r"(low) : "l"(a));
    return low;
}}"""
_PTX_FLOAT16 = (
    'float wide; asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(a)); return wide;',
    'u16 bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(a)); return bits;',
)
_CUDA_FUNCTION = "static __device__ __forceinline__"

CUDA = CDialect(
    prologue="""\
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64;"""
    + _PTX_LOW_HALF.format(function=_CUDA_FUNCTION),
    kernel='extern "C" __global__ void __launch_bounds__({threads})',
    grouped_kernel='extern "C" __global__ void __launch_bounds__({threads})',
    function=_CUDA_FUNCTION,
    restrict="__restrict__",
    pointers={Space.GLOBAL: "", Space.LOCAL: ""},
    arrays={Space.LOCAL: "__shared__ __align__(16)", Space.CONSTANT: "static __device__ const"},
    word_aligned="",
    takes_offsets=False,
    static_local_memory=48 * 1024,
    thread="threadIdx.{letter}",
    threads="blockDim.{letter}",
    group="blockIdx.{letter}",
    # Given `__syncthreads`, the assembler assumes that a warp never splits at a branch with an arm
    # that can leave before the barrier. This barrier costs no more where the warp is surely whole.
    barriers={Scope.GROUP: "__barrier_sync(0)", Scope.SUB_GROUP: "__syncwarp({a})"},
    fences={
        Scope.SUB_GROUP: "__threadfence_block()",
        Scope.GROUP: "__threadfence_block()",
        Scope.DEVICE: "__threadfence()",
    },
    ballot="__ballot_sync({a}, {b})",
    shuffle="__shfl_sync({a}, {b}, {c})",
    float32_suffix="f",
    prims={
        (Prim.POPCOUNT, U32): "__popc({a})",
        (Prim.POPCOUNT, U64): "__popcll({a})",
        (Prim.CLZ, U32): "__clz({a})",
        (Prim.CLZ, U64): "__clzll({a})",
        # CUDA's overflows for the largest float64 and a tiny one.
        (Prim.HYPOT, F64): "fabs({a}) * 1e-20 > fabs({b}) ? fabs({a})"
        " : fabs({b}) * 1e-20 > fabs({a}) ? fabs({b}) : hypot({a}, {b})",
    },
    to_bits={F32: "__float_as_uint({a})", F64: "(u64)__double_as_longlong({a})"},
    from_bits={F32: "__uint_as_float({a})", F64: "__longlong_as_double({a})"},
    truncate={
        (source, target): f"__{name}2{whole.replace('long', 'll')}_rz({{a}})"
        for source, name in ((F32, "float"), (F64, "double"))
        for target, whole in _WIDE_INTEGERS.items()
    },
    low_half="lw_low_half({a})",
    atomics={
        **_atomics({kind: name for kind, (name, _) in _ATOMIC_NAMES.items()}, *_WIDE_INTEGERS),
        **_atomics({AtomicKind.ADD: "atomicAdd"}, F32, F64),
    },
    float16=_PTX_FLOAT16,
    sums_in_warps=True,
)

_OPENCL_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"
_OPENCL_FENCE = "mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"

#: OpenCL C 1.2 with no extension but, where a kernel has it, float64.
OPENCL = CDialect(
    prologue="""\
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef char i8; typedef short i16; typedef int i32; typedef long i64;
typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64;""",
    kernel="__kernel void",
    grouped_kernel="__kernel __attribute__((reqd_work_group_size({threads}, 1, 1))) void",
    function="static inline",
    restrict="restrict",
    pointers={Space.GLOBAL: "__global ", Space.LOCAL: "__local "},
    arrays={Space.LOCAL: "__local", Space.CONSTANT: "__constant"},
    word_aligned="__attribute__((aligned(4)))",
    takes_offsets=True,
    static_local_memory=None,
    thread="(u32)get_local_id({axis})",
    threads="(u32)get_local_size({axis})",
    group="(u32)get_group_id({axis})",
    barriers={Scope.GROUP: _OPENCL_BARRIER, Scope.SUB_GROUP: _OPENCL_BARRIER},
    fences=dict.fromkeys(Scope, _OPENCL_FENCE),
    ballot=None,
    shuffle=None,
    float32_suffix="",
    prims={
        (prim, type): prim.label + "({a})"
        for prim in (Prim.POPCOUNT, Prim.CLZ)
        for type in (U32, U64)
    },
    to_bits={F32: "as_uint({a})", F64: "as_ulong({a})"},
    from_bits={F32: "as_float((u32){a})", F64: "as_double((u64){a})"},
    truncate={},
    low_half=None,
    atomics=_atomics(_opencl_atomics("atomic_"), I32, U32),
)


def with_matrix_units(dialect: CDialect, architecture: int, local_memory: int) -> CDialect:
    """The CUDA dialect for a GPU. Those before compute capability 8.0 multiply in plain code."""
    units = MatrixUnits(architecture, local_memory) if architecture >= 80 else None
    return dialect._replace(matrix_units=units)


def with_wide_atomics(dialect: CDialect) -> CDialect:
    """An OpenCL dialect, for a device that has 64-bit atomics."""
    return dialect._replace(
        prologue=dialect.prologue
        + "\n#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable"
        + "\n#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable",
        atomics={**dialect.atomics, **_atomics(_opencl_atomics("atom_"), I64, U64)},
    )


def with_device_fence(dialect: CDialect) -> CDialect:
    """An OpenCL dialect, for a device that has the memory model of OpenCL C 2.0."""
    fence = (
        "atomic_work_item_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, "
        "memory_order_seq_cst, memory_scope_device)"
    )
    return dialect._replace(fences={**dialect.fences, Scope.DEVICE: fence})


def for_cpu(dialect: CDialect) -> CDialect:
    """An OpenCL dialect, for a CPU. Clang must not merge two barriers and the code before them."""
    barrier = "__attribute__((nomerge)) " + _OPENCL_BARRIER
    return dialect._replace(loops_over_items=True, barriers=dict.fromkeys(Scope, barrier))


def with_ptx(dialect: CDialect) -> CDialect:
    """An OpenCL dialect, for NVIDIA's driver.

    Its `mem_fence` reaches no further than the group, it has no float atomics, and it fuses a
    product with a sum unless the product names its rounding.
    """
    prologue, prims, atomics = dialect.prologue, dict(dialect.prims), dict(dialect.atomics)
    for type, name, register in ((F32, "float", "f"), (F64, "double", "d")):
        ptx = f"f{type.bits}"
        prologue += f"""
static inline {name} lw_ptx_mul_{ptx}({name} a, {name} b) {{
    asm("mul.rn.{ptx} %0, %0, %1;" : "+{register}"(a) : "{register}"(b));
    return a;
}}
static inline {name} lw_ptx_add_{ptx}(volatile __global {name} *p, {name} a) {{
    asm volatile("atom.global.add.{ptx} %0, [%1], %0;" : "+{register}"(a) : "l"(p) : "memory");
    return a;
}}"""
        prims[Prim.MUL, type] = f"lw_ptx_mul_{ptx}({{a}}, {{b}})"
        atomics[AtomicKind.ADD, type] = f"lw_ptx_add_{ptx}({{p}}, {{a}})"
    fences = {**dialect.fences, Scope.DEVICE: 'asm volatile("membar.gl;" ::: "memory")'}
    prologue += _PTX_LOW_HALF.format(function=dialect.function)
    return dialect._replace(
        prologue=prologue, prims=prims, atomics=atomics, fences=fences, low_half=CUDA.low_half
    )
