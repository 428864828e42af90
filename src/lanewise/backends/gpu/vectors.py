"""Loads and stores of up to 16 bytes, for threads that run adjacent work-items.

A thread that moves one or two bytes at a time cannot keep a GPU's memory busy. `passes.coarsen`
puts the copies of an access side by side. If they touch adjacent elements, and the first is
aligned, they become one access of several 32-bit words.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from lanewise.analysis.queries import all_blocks, constant, operands
from lanewise.backends.gpu.scalars import C_TYPES, Scalars, stored
from lanewise.driver.target import VECTOR_BYTES
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, U32, U64

#: Accesses of adjacent elements, in order. They cover 4, 8 or 16 bytes.
Run = Sequence[ir.Access]

_WORD = U32.size


def find_runs(together: ir.Block, aligned: Collection[int]) -> list[Run]:
    """The runs in a thread's code, whose params are the ids of its items. See `Kernel.aligned`."""
    ids, runs = together.params, []
    for block in all_blocks(together):
        for at, op in enumerate(block.ops):
            if isinstance(op, ir.Load | ir.Store) and op.buffer.word in aligned:
                copies = block.ops[at : at + len(ids)]
                length = min(len(ids), VECTOR_BYTES // op.buffer.type.size)
                if _are_adjacent(op, copies, ids, length):
                    runs += [copies[k : k + length] for k in range(0, len(ids), length)]
    return runs  # type: ignore[return-value]


def _are_adjacent(
    first: ir.Access, copies: Sequence[ir.Op], ids: Sequence[ir.Value], length: int
) -> bool:
    """Whether each offset is its item's id plus one base, which is a multiple of `length`."""
    base = _base(first.args[0], ids[0])
    return (
        base is not None
        and len(copies) == len(ids)
        and length * first.buffer.type.size >= _WORD
        and all(_is_multiple(term, length, first.buffer) for term in base)
        and all(
            (type(op), op.reads, op.writes) == (type(first), first.reads, first.writes)
            and _base(op.args[0], own_id) == base
            for op, own_id in zip(copies, ids, strict=True)
        )
    )


def _base(offset: ir.Value, own_id: ir.Value) -> list[ir.Value] | None:
    """The terms that an offset adds to an id, if it is such a sum."""
    terms = list(_terms(offset, own_id))
    return [term for term in terms if term is not own_id] if terms.count(own_id) == 1 else None


def _terms(offset: ir.Value, own_id: ir.Value) -> Iterator[ir.Value]:
    value = _uncast(offset)
    if isinstance(value.op, ir.Index) and _uncast(value.op.args[0]) is own_id:
        yield own_id  # which is not negative, so the check leaves it as it is
    elif parts := operands(value, Prim.ADD):
        for part in parts:
            yield from _terms(part, own_id)
    else:
        yield value


def _uncast(value: ir.Value) -> ir.Value:
    """Looks through casts between int32 and int64. An aligned run never straddles a wrap."""
    while (source := operands(value, Prim.CAST)) and all(
        each.type.is_signed and each.type.size >= _WORD for each in (value, *source)
    ):
        (value,) = source
    return value


def _is_multiple(term: ir.Value, length: int, buffer: ir.Buffer) -> bool:
    value = _uncast(term)
    if (number := constant(value)) is not None:
        return number % length == 0
    if shift := operands(value, Prim.SHL):
        return 1 << min(max(constant(shift[1]) or 0, 0), 4) >= length
    factors = operands(value, Prim.MUL)
    return value in buffer.strides or any(_is_multiple(each, length, buffer) for each in factors)


class Vector:
    """The C of one run."""

    def __init__(self, scalars: Scalars, run: Run) -> None:
        self._scalars, self._type = scalars, run[0].buffer.type
        self._bits = stored(self._type).unsigned
        self._count = len(run) * self._type.size // _WORD
        self.type = f"lw_words{self._count}"
        fields, traits = ", ".join("xyzw"[: self._count]), f"aligned({self._count * _WORD})"
        scalars.helpers[self.type] = (
            f"typedef struct __attribute__(({traits}, may_alias)) {{ u32 {fields}; }} {self.type};"
        )

    def access(self, element: str, qualifier: str = "") -> str:
        """The whole run as an lvalue, given its first element."""
        space = self._scalars.dialect.pointers[ir.Space.GLOBAL]
        return f"*({space}{qualifier}{self.type} *)&{element}"

    def words(self, name: str) -> list[str]:
        return [f"{name}.{x}" for x in "xyzw"[: self._count]]

    def unpack(self, name: str) -> list[str]:
        """The elements of the vector in a variable."""
        words, bits = self.words(name), self._bits
        if bits is U64:
            pairs = zip(words[::2], words[1::2], strict=True)
            parts = [f"((u64){high} << 32 | {low})" for low, high in pairs]
        else:
            shifts = range(0, 32, bits.bits)
            parts = [f"({C_TYPES[bits]})({word} >> {shift})" for word in words for shift in shifts]
        if self._type is BOOL:
            return [f"{part} != 0" for part in parts]
        return [self._scalars.bitcast(part, bits, self._type) for part in parts]

    def pack(self, elements: Sequence[str]) -> list[str]:
        """The words that hold these elements."""
        bits = self._bits
        parts = [self._scalars.bitcast(element, self._type, bits) for element in elements]
        if bits is U64:
            return [f"(u32)({part} >> {shift})" for part in parts for shift in (0, 32)]
        shifted = [f"(u32){part} << {at * bits.bits % 32}" for at, part in enumerate(parts)]
        share = 32 // bits.bits
        return [" | ".join(shifted[at : at + share]) for at in range(0, len(shifted), share)]
