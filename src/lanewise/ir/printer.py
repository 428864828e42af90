"""The IR as text. The text holds everything that decides the generated code, so it is hashed."""

from __future__ import annotations

import math
from collections.abc import Iterable
from enum import Enum

from lanewise.ir import nodes as ir

_LABELS: dict[type, list[str]] = {
    ir.If: ["then", "else"],
    ir.While: ["head", "body"],
    ir.Lockstep: ["together", "alone"],
}


def format_kernel(kernel: ir.Kernel, lines: bool = False) -> str:
    """With `lines`, each op is followed by its source line's number."""
    return _Printer(lines).kernel(kernel)


class _Printer:
    def __init__(self, lines: bool) -> None:
        self.show_lines = lines
        self.names: dict[object, str] = {}
        self.buffers: list[str] = []
        self.text: list[str] = []

    def kernel(self, kernel: ir.Kernel) -> str:
        self.block(kernel.body, "  ")
        head = f"kernel {kernel.name} ndim={kernel.ndim} local_size={kernel.local_size}"
        head += f" most_items={kernel.most_items}" * bool(kernel.most_items)
        head += f" unseen={kernel.unseen}" * bool(kernel.unseen)
        return "\n".join([head + " disjoint" * kernel.disjoint, *self.buffers, *self.text, ""])

    def value(self, value: ir.Value) -> str:
        if isinstance(value, ir.Const) and value.type.is_half:
            bits = f"{int(value.value.view('u2')):#x}"
            return f"{float(value.value) if value.value == value.value else bits}:{value.type}"
        if isinstance(value, ir.Const):
            negative_nan = value.value != value.value and math.copysign(1, value.value) < 0
            return f"{'-' * negative_nan}{value.value!r}:{value.type}"
        if isinstance(value, ir.Param):
            return f"${value.name}.{value.word}:{value.type}"
        if isinstance(value, ir.Id):
            return value.name
        return self.names.setdefault(
            value, f"%{value.name}{'.' * bool(value.name)}{len(self.names)}"
        )

    def values(self, values: Iterable[ir.Value]) -> str:
        return ", ".join(map(self.value, values))

    def definitions(self, values: Iterable[ir.Value]) -> str:
        return ", ".join(f"{self.value(value)}:{value.type}" for value in values)

    def buffer(self, buffer: ir.Buffer) -> str:
        if buffer not in self.names:
            self.names[buffer] = f"@{buffer.name}.{len(self.buffers)}"
            text = f"  {buffer.space.value} {self.names[buffer]}: {buffer.type}"
            text += f"[{self.values(buffer.shape)}]"
            if buffer.width > 1:
                text += f" x {buffer.width}"
            if buffer.space is ir.Space.GLOBAL:
                text += f" strides [{self.values(buffer.strides)}] word {buffer.word}"
            if buffer.spare_word is not None:
                text += f" spare {buffer.spare_word}"
            if buffer.data is not None:
                text += f" = {buffer.data.tobytes().hex()}"
            self.buffers.append(text)
        return self.names[buffer]

    def attribute(self, name: str, value: object) -> str:
        if isinstance(value, ir.Buffer):
            return self.buffer(value)
        return value.name.lower() if isinstance(value, Enum) else f"{name}={value}"

    def block(self, block: ir.Block, indent: str) -> None:
        for op in block.ops:
            words = [f"{self.definitions(op.results)} ="] if op.results else []
            if not isinstance(op, ir.Apply):
                words.append(type(op).__name__.lower())
            attributes = ((name, getattr(op, name)) for name in op.attributes)
            words += [self.attribute(*pair) for pair in attributes if pair[1] is not None]
            words.append(self.values(op.args))
            if self.show_lines and op.span:
                words.append(f" # line {op.span.line}")
            self.text.append(indent + " ".join(words).rstrip())
            labels = _LABELS.get(type(op), ["body"])
            for label, inner in zip(labels, op.blocks, strict=False):
                self.text.append(f"{indent}{label}({self.definitions(inner.params)}):")
                self.block(inner, indent + "  ")
        if block.results:
            self.text.append(f"{indent}yield {self.values(block.results)}")
