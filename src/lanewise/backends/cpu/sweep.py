"""The loop that takes a range of work-items or trips one vector at a time.

Whole vectors run code without masks, which may be several registers wide. What is left over runs a
second copy, with masks, which is one register wide and so adds little to the time to compile.

The wide copy has no code for rare cases, such as a failing check or an index that wraps, as long as
it has done nothing that may not be done twice. It leaves such a vector to the narrow copy.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from lanewise.backends.cpu.code import NO, YES, Operand, i64, literal
from lanewise.backends.cpu.fuel import BRIEF, FUEL, work
from lanewise.backends.cpu.masks import EntryMask

if TYPE_CHECKING:
    from lanewise.backends.cpu.emitter import Emitter

#: Emits the code for one vector, given the number of its first lane.
Run = Callable[["Emitter", Operand, EntryMask], None]


def sweep(
    versions: Sequence[Emitter], begin: Operand, end: Operand, run: Run, is_brief: bool = False
) -> None:
    """`begin` is a multiple of the width, and less than `end`. A brief sweep never polls."""
    wide, narrow = versions[0], versions[-1]
    code, width = wide.code, wide.plan.width
    cost, count = work(wide.kernel.body), literal(end) if literal(begin) == 0 else None
    is_ragged = width > 1 and (count is None or count % width != 0)
    at = code.variable(begin)

    def repeat(emitter: Emitter, stop: Operand, whole: bool) -> None:
        least = emitter.plan.width if whole else 1

        def has_more() -> Operand:
            return code.compare("sle", code.get(at), code.binary("sub", stop, least))

        with code.when(has_more()), code.loop() as done:
            first, masks = code.get(at), emitter.masks
            entry = masks.first(code.binary("sub", stop, first))
            run(emitter, first, entry._replace(whole=YES if whole else NO))
            code.set(at, code.binary("add nuw nsw", first, emitter.plan.width))
            code.jump_unless(has_more(), done)

    def both(stop: Operand) -> None:
        with code.loop() as done:
            before = code.retries
            with code.escapable() as code.retry:
                repeat(wide, stop, whole=True)
            code.retry = None
            if is_ragged or code.retries > before:
                end = code.intrinsic("umin", code.binary("add nuw", code.get(at), width), stop)
                with narrow.masks.rarely():
                    repeat(narrow, end, whole=False)
            code.jump_if(code.compare("sge", code.get(at), stop), done, likely=True)

    # Each round ends with the range, or when it is time to poll for Ctrl-C.
    with code.loop() as finished:
        start, stop = code.get(at), end
        polls = not is_brief and (count is None or count * cost > BRIEF * width)
        if polls:
            longest = i64(max(1, FUEL // cost) * width)
            length = code.intrinsic("umin", code.binary("sub", end, start), longest)
            stop = code.binary("add nuw nsw", start, length)
            wide.fuel.spend(code.binary("mul", length, -(-cost // width)))
        if narrow is wide:
            repeat(wide, stop, whole=not is_ragged)
        else:
            both(stop)
        code.jump_if(code.compare("eq", stop, end) if polls else YES, finished, likely=True)
