"""Loops whose trips run at once: on the lanes, and for a large loop on the threads too.

The body is emitted as a kernel's is, with the counter in the place of an id. A threaded loop gets
a function of its own, which the kernel calls itself unless the loop turns out to be large.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from lanewise.analysis.queries import constant, most_trips
from lanewise.analysis.trips import joining_prims
from lanewise.backends.cpu.code import (
    BEGIN,
    END,
    NO,
    THREAD,
    WORDS,
    LlvmFunction,
    Operand,
    Slot,
    i64,
    literal,
)
from lanewise.backends.cpu.effort import LARGE_LOOP, Effort
from lanewise.backends.cpu.masks import EntryMask
from lanewise.backends.cpu.routine import STOPPED_WORD, Routine
from lanewise.backends.cpu.sweep import sweep
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim

if TYPE_CHECKING:
    from lanewise.backends.cpu.emitter import Emitter


def emit_trips(loop: ir.For, outer: Emitter) -> None:
    """`outer` has one lane. If a trip fails, so does the work-item or the trip that it runs."""
    code, values, count = outer.code, outer.values, _count(loop, outer)
    totals = [code.variable(values.scalar(initial)) for initial in loop.args[3:]]
    with code.when(code.compare("sgt", count, 0)):
        if loop.threaded:
            stopped = _call(loop, outer, count)
        else:
            inner = outer.inner(outer.routine, outer.plan.of_trips(loop))
            stopped = _Trips(loop, inner, totals).emit(i64(0), count)
        if stopped != NO:
            with code.when(stopped, likely=False):
                outer.exits.exit(outer.masks.current(), None, (), everyone=True)
    outer.control.fetch(loop.results, totals)


def _count(loop: ir.For, outer: Emitter) -> Operand:
    """The number of trips, if that is positive."""
    code, values = outer.code, outer.values
    start, stop, step = (values.wide(values.scalar(arg)) for arg in loop.args[:3])
    if (number := constant(loop.args[2]) or 0) < 0:
        start, stop, step = stop, start, i64(-number)
    if literal(start) == 0 and literal(step) == 1:
        return stop
    later = code.binary("udiv", code.binary("sub", code.binary("sub", stop, start), 1), step)
    count = code.binary("add", code.intrinsic("umin", later, i64(2**62)), 1)
    return count if literal(count) else code.select(code.compare("slt", start, stop), count, i64(0))


class _Trips:
    """Each lane keeps a partial total of each value that the loop carries."""

    def __init__(self, loop: ir.For, emitter: Emitter, totals: list[Slot]) -> None:
        self.loop, self.body, self.code, self.totals = loop, loop.blocks[0], emitter.code, totals
        self.is_one_vector = not loop.threaded and most_trips(loop) <= emitter.plan.width
        self.versions = [emitter] if self.is_one_vector else emitter.versions()
        self.prims = [prim for prim in joining_prims(loop) if prim]
        self.partials = {version: self._first_partials(version) for version in self.versions}
        self.failed = self.code.variable(NO)
        for version in self.versions:
            version.exits.failed = self.failed

    def emit(self, begin: Operand, end: Operand) -> Operand:
        """Runs some trips, and returns whether one has failed."""
        with self.code.escapable() as self.abort:
            if self.is_one_vector:
                self._run(self.versions[0], begin, self.versions[0].masks.first(end))
            else:
                sweep(self.versions, begin, end, self._run)
        for version, partials in self.partials.items():
            for result, prim, total, partial in zip(
                self.loop.results, self.prims, self.totals, partials, strict=True
            ):
                joined = version.values.reduce(prim, result.type, self.code.get(partial))
                pair = [self.code.get(total), joined]
                self.code.set(total, version.values.one.apply(prim, result.type, result.type, pair))
        return self.code.get(self.failed) if self.body.effects & ir.EXITS else NO

    def _first_partials(self, emitter: Emitter) -> list[Slot]:
        """A minimum and its like may take in the initial value any number of times."""
        neutral = {Prim.ADD: 0, Prim.XOR: 0, Prim.MUL: 1}
        firsts = (
            ir.Const(initial.type, neutral[prim]) if prim in neutral else initial
            for prim, initial in zip(self.prims, self.loop.args[3:], strict=True)
        )
        with self.code.escapable():  # a vector of one width must not be reused for another
            return [self.code.variable(emitter.values.vector(first)) for first in firsts]

    def _run(self, emitter: Emitter, first: Operand, entry: EntryMask) -> None:
        code, values, masks = self.code, emitter.values, emitter.masks
        (counter, *params), partials = self.body.params, self.partials[emitter]
        start, _, step = map(values.scalar, self.loop.args[:3])
        steps = code.binary("mul", code.convert("trunc", first, step.type), step)
        values.bases[counter], values.strides[counter] = code.binary("add", steps, start), step

        def trip() -> None:
            emitter.control.fetch(params, partials)
            emitter.control.emit_ops(self.body.ops)
            for partial, last in zip(partials, self.body.results[1:], strict=True):
                x = values.vector(last)
                kept = x if masks.scope.full else code.select(masks.test(), x, code.get(partial))
                code.set(partial, kept)

        emitter.control.emit_vector(self.body, entry, diverged=False, emit=trip)
        if self.body.effects & ir.EXITS:
            code.jump_if(code.get(self.failed), self.abort, likely=False)


def _call(loop: ir.For, outer: Emitter, count: Operand) -> Operand:
    """Runs a threaded loop, and returns whether it has stopped early."""
    code, width = outer.code, loop.lanes or 1
    routine = Routine(LlvmFunction(code.globals, code.has_avx512, code.hoists))
    name = _define(loop, outer.inner(routine, outer.plan.of_trips(loop)))
    contents = count, i64(1), i64(1), i64(0), *routine.received
    words = code.slot(f"[{len(contents)} x i64]").pointer
    for word, x in enumerate(contents):
        code.store(x, code.offset(words, "i64", i64(word)), align=8)
    flag = code.offset(words, "i64", i64(STOPPED_WORD))
    tasks = code.binary("udiv", code.binary("add", count, width - 1), width)
    ops = Effort(outer.values, ir.Block([loop])).of_loop(loop)

    def alone() -> None:
        size = routine.scratch_size
        scratch = outer.routine.scratch(size) if size else Operand("ptr", "null")
        code.call("void", name, words, THREAD, scratch, i64(0), tasks)

    def shared() -> None:
        cost = code.binary("add", code.binary("udiv", ops, tasks), 1)
        args = Operand("ptr", f"@{name}"), words, i64(width), cost, i64(routine.scratch_size)
        cut_short = code.call("i64", "lanewise_run_loop", THREAD, *args)
        code.store(code.binary("or", cut_short, code.load("i64", flag)), flag)

    code.either(code.compare("ult", ops, LARGE_LOOP), alone, shared)
    return code.compare("ne", code.load("i64", flag), 0)


def _define(loop: ir.For, emitter: Emitter) -> str:
    """Makes the function that runs a chunk of a loop's vectors, and returns its name."""
    code, routine = emitter.code, emitter.routine
    begin, end = (code.binary("mul nuw nsw", x, emitter.plan.width) for x in (BEGIN, END))
    end = code.intrinsic("umin", end, routine.word("i64", 0))
    with emitter.atomics.accumulating(code.binary("sub", end, begin)):
        failed = _Trips(loop, emitter, []).emit(begin, end)
    with code.when(failed, likely=False):
        code.place(routine.fuel.finish)
        flag = code.offset(WORDS, "i64", i64(STOPPED_WORD))
        code.do(f"store atomic i64 1, {flag} monotonic, align 8")
    routine.define(name := f"loop{len(code.globals)}", "internal")
    return name
