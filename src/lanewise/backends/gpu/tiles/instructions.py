"""The C++ structs that wrap one matrix instruction each: the `Unit` of `tiles.cuh`."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir.types import BF16, F16, F32, F64, I8, Type

#: The shape and the types of `mma`, for each type of operand.
_MMA = {
    F16: "m16n8k16.row.col.f32.f16.f16.f32",
    BF16: "m16n8k16.row.col.f32.bf16.bf16.f32",
    F32: "m16n8k8.row.col.f32.tf32.tf32.f32",
    F64: "m16n8k8.row.col.f64.f64.f64.f64",
    I8: "m16n8k32.row.col.s32.s8.s8.s32",
}
_ROUND_TO_TF32 = """
        LW_UNROLL for (u32 &word : words)
            asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(__uint_as_float(word)));
    """


def mma(name: str, element: Type, architecture: int) -> str:
    """`add` takes two sums in each of two rows that are `row` apart, and 4 and 2 words."""
    total, kind = {F64: ("double", "d"), I8: ("i32", "r")}.get(element, ("float", "f"))
    word, word_kind = ("double", "d") if element is F64 else ("u32", "r")

    def instruction(shape: str, sums: Sequence[str], a: Sequence[int], b: Sequence[int]) -> str:
        numbers = iter(range(len(sums) + len(a) + len(b)))
        d, left, right = (_registers([next(numbers) for _ in part]) for part in (sums, a, b))
        words = [*(f"a[{at}]" for at in a), *(f"b[{at}]" for at in b)]
        outputs, inputs = _operands(f"+{kind}", sums), _operands(word_kind, words)
        return f'asm("mma.sync.aligned.{shape} {d}, {left}, {right}, {d};" : {outputs} : {inputs});'

    sums = ["sums[0]", "sums[1]", "sums[row]", "sums[row + 1]"]
    body = instruction(_MMA[element], sums, range(4), range(2))
    if element is F64 and architecture < 90:  # there it has only 8 rows and a depth of 4
        shape = _MMA[F64].replace("m16n8k8", "m8n8k4")
        parts = (instruction(shape, sums[at % 2 * 2 :][:2], [at], [at // 2]) for at in range(4))
        body = "\n        ".join(parts)
    return f"""struct {name} {{
    typedef {word} Word;
    static LW_INLINE void round(Word (&words)[4]) {{{_ROUND_TO_TF32 * (element is F32)}}}
    static LW_INLINE void add({total} *sums, int row, const Word *a, const Word *b) {{
        {body}
    }}
}};"""


def wgmma(name: str, element: Type, columns: int, transposed: Sequence[bool]) -> str:
    """`add` takes two rows of a fragment with so many `columns`, and the operands.

    `transposed` has a flag for each operand that is in shared memory.
    """
    places = [i * columns + j + n for j in range(0, columns, 2) for i in (0, 1) for n in (0, 1)]
    count, type = len(places), "f16" if element is F16 else "bf16"
    parameter, inputs, left = "u64 a", '"l"(a)', f"%{count + 1}"
    if len(transposed) == 1:
        parameter, inputs = "const u32 *a", _operands("r", [f"a[{at}]" for at in range(4)])
        left = _registers(range(count + 1, count + 5))
    flags = ", ".join(str(int(flag)) for flag in transposed)
    return f"""struct {name} {{
    static LW_INLINE void add(float *sums, {parameter}, u64 b) {{
        asm volatile("wgmma.mma_async.sync.aligned.m64n{4 * columns}k16.f32.{type}.{type} "
            "{_registers(range(count))}, {left}, %{count}, 1, 1, 1, {flags};"
            : {_operands("+f", [f"sums[{at}]" for at in places])}
            : "l"(b), {inputs});
    }}
}};"""


def _registers(numbers: Sequence[int]) -> str:
    return "{" + ", ".join(f"%{number}" for number in numbers) + "}"


def _operands(constraint: str, expressions: Sequence[str]) -> str:
    return ", ".join(f'"{constraint}"({expression})' for expression in expressions)
