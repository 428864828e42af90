"""What the compiler made of each source line, and what its author could change."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from lanewise.analysis.accesses import repeats
from lanewise.analysis.lanes import UNIFORM, Lanes
from lanewise.analysis.queries import declared, is_check, item_body
from lanewise.errors import Span
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import F32, F64

_ADVICE = {
    "gather": "index the contiguous axis with the id that the lanes run along, or transpose",
    "scatter": "index the contiguous axis with the id that the lanes run along, or transpose",
    "masked": "neighbouring work-items that take the same way waste no lanes",
    "check": "a check goes away if ids, shapes, arguments and guards such as `if i < len(x)` "
    "bound the value; `boundscheck=False` drops the rest",
    "float64": "cast the other operand with np.float32(...) to stay in single precision",
    "saved": "a value made from ids and arguments alone is recomputed, not saved",
}


class Note(NamedTuple):
    """One fact about a line.

    `kind` is "load", "store", "gather", "scatter", "atomic", "masked", "check", "float64",
    "saved" or "loop".
    """

    span: Span
    kind: str
    text: str


class Explanation:
    """What `Kernel.explain` returns. Print it, or read its `notes`."""

    def __init__(self, summary: str, notes: list[Note]) -> None:
        self.summary, self.notes = summary, notes

    def __str__(self) -> str:
        lines: dict[tuple[str, int, str], dict[str, None]] = defaultdict(dict)
        for span, kind, text in self.notes:
            lines[span.file, span.line, span.text.strip()][f"    {kind}: {text}"] = None
        out = [self.summary]
        for (file, line, source), facts in sorted(lines.items()):
            out += [f"{os.path.basename(file)}:{line}  {source}", *facts]
        kinds = {note.kind for note in self.notes}
        out += (f"help ({kind}): {advice}" for kind, advice in _ADVICE.items() if kind in kinds)
        return "\n".join(out)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from html import escape

        return f"<pre>{escape(str(self))}</pre>"


def explain(kernel: ir.Kernel) -> Explanation:
    """Explains a lowered kernel. On a GPU, the lanes are those of a warp."""
    kernel = kernel._replace(body=item_body(kernel))
    (dim, width, _), named = kernel.tiling, declared(kernel.body)

    def notes(block: ir.Block, lanes: Lanes) -> Iterator[Note]:
        for op in block.ops:
            if op.span:
                yield from (Note(op.span.chain()[0], *fact) for fact in _facts(op, lanes, named))
            if isinstance(op, ir.For) and op.lanes:
                yield from notes(op.blocks[0], Lanes.of_trips(kernel, op, op.lanes))
            else:
                yield from (note for inner in op.blocks for note in notes(inner, lanes))

    shape = f"{width} lanes along dimension {dim}" if width > 1 else "one work-item at a time"
    found = dict.fromkeys(notes(kernel.body, Lanes.of_items(kernel)))
    return Explanation(f"kernel `{kernel.name}`: {shape}", list(found))


def _facts(op: ir.Op, lanes: Lanes, named: set[ir.Buffer]) -> Iterator[tuple[str, str]]:
    match op:
        case ir.Access(buffer=buffer) if buffer.space is ir.Space.PRIVATE and buffer not in named:
            if isinstance(op, ir.Store):
                what = f"`{buffer.name}`" if buffer.name else "a value"
                yield "saved", f"{what} across a barrier"
        case ir.Atomic():
            same = lanes[op.args[0]] == UNIFORM
            yield "atomic", f"`{op.buffer.name}`, {'one element' if same else 'lane by lane'}"
        case ir.Access():
            yield _access(op, lanes)
        case ir.Index() if op.site is not None:
            often = "for each lane" if lanes[op.result] is None else "once for all lanes"
            yield "check", f"an index is tested {often}"
        case ir.If() if is_check(op):
            yield "check", "a condition that would fail the work-item is tested"
        case ir.If() if lanes.diverges(op):
            yield "masked", "lanes may take different arms"
        case ir.For() if op.lanes or op.threaded:
            ways = [f"{op.lanes} at a time"] * bool(op.lanes)
            ways += ["on several threads if they are many"] * bool(op.threaded)
            yield "loop", f"its trips run {', and '.join(ways)}"
        case ir.For() | ir.While() if lanes.diverges(op):
            yield "masked", "the loop runs until its last lane leaves"
        case ir.Apply(prim=Prim.CAST) if op.args[0].type is F32 and op.result.type is F64:
            yield "float64", "a float32 is widened"


def _access(op: ir.Access, lanes: Lanes) -> tuple[str, str]:
    plain, spread = ("load", "gather") if isinstance(op, ir.Load) else ("store", "scatter")
    name, form = f"`{op.buffer.name}`", lanes[op.args[0]]
    if lanes.is_per_lane(op.buffer):
        return (plain, f"{name} is private") if form == UNIFORM else (spread, f"{name} by lane")
    if form is None and isinstance(op, ir.Load) and (run := repeats(op.args[0], lanes)):
        return plain, f"{name} is contiguous, with each element in {run} lanes"
    if form is None:
        return spread, f"{name} at unrelated places"
    tested = ", if a test at run time agrees" * bool(form.fallback_ops)
    if form.stride in (0, 1, -1):
        return plain, f"{name} {'is contiguous' if form.stride else 'at one place'}{tested}"
    return spread, f"{name} with a stride of {form.stride or 'a whole row'}{tested}"
