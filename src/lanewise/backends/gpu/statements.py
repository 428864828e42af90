"""The ops of a kernel as C statements."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from lanewise.analysis.neighbours import Neighbours
from lanewise.analysis.queries import carried
from lanewise.backends.gpu import records
from lanewise.backends.gpu.atomics import spell_atomic, spell_joint_sums, spell_shifted_sums
from lanewise.backends.gpu.exit_tests import exit_tests
from lanewise.backends.gpu.scalars import C_TYPES, Scalars, bare
from lanewise.backends.gpu.text import Text
from lanewise.backends.gpu.tiles.calls import TileCalls
from lanewise.backends.gpu.vectors import Run, Vector
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.prims import COMPARISONS, Prim
from lanewise.ir.types import BOOL, I32, U64

#: A longer expression gets a variable, even if it has no name and one use.
_INLINE_LENGTH = 48
_MOST_JOINT_SUMS = 8
_RELEASING = (ir.Order.RELEASE, ir.Order.ACQ_REL, ir.Order.SEQ_CST)
_ACQUIRING = (ir.Order.ACQUIRE, ir.Order.ACQ_REL, ir.Order.SEQ_CST)


class Statements:
    """Writes blocks into `text`.

    The surrounding function (see `emitter`) supplies the leaves, the buffers and these variables:
    `item`, `report` and `alarm` if the kernel reports; `thread` and `members` if it synchronises;
    `live` and `votes` in the group form.
    """

    def __init__(
        self,
        text: Text,
        scalars: Scalars,
        layout: records.Layout,
        leaves: Mapping[ir.Value, str],
        low_halves: Mapping[ir.Value, str],
        buffers: Mapping[ir.Buffer, str],
        whole_sub_groups: bool,
        threads: int,
    ) -> None:
        self.text, self.scalars, self.dialect, self.layout = text, scalars, scalars.dialect, layout
        self.values, self.buffers = dict(leaves), buffers
        self.whole_sub_groups = whole_sub_groups  # every lane is live at every shuffle
        self.low_halves = low_halves  # the leaves that the kernel narrows, as int32
        self.tiles = TileCalls(scalars, buffers, self.value, threads)
        self._exit_tests: Mapping[ir.Op, int] = {}
        self._in_region = False  # of the group form
        self.uses: Counter[ir.Value] = Counter()
        self.used_here: set[ir.Value] = set()
        self.crowded: Collection[ir.Buffer] = ()  # see `atomics.crowded_sums`
        self.shifted: Mapping[ir.Op, Neighbours] = {}
        self.runs: dict[ir.Op, Run] = {}
        self.leave: Callable[[int | None, Sequence[ir.Value]], None]

    def region(self, block: ir.Block, after_exit: str) -> None:
        """A work-item's code. An item that exits runs `after_exit`, and goes on below.

        Failures share one tail, which keeps their code away from the path that succeeds.
        """
        text = self.text
        if not block.effects & ir.EXITS:
            return self.block(block)
        failed, left, done = (text.name(label) for label in ("failed", "left", "done"))
        fails = any(is_failure(op) for op in block.walk())
        words = [text.name("fault") for _ in range(self.layout.failure_words * fails)]

        def leave(site: int | None, values: Sequence[ir.Value]) -> None:
            if site is not None:
                record = zip(words, self._record(site, values, len(words)), strict=True)
                text.add(" ".join(f"{word} = {value};" for word, value in record))
            text.add(f"goto {left if site is None else failed};")

        self.leave = leave
        if fails:
            text.add(f"u64 {', '.join(words)};")
        with text.braces():
            self.block(block)
            text.add(f"goto {done};")
        if fails:
            function = records.failure_function(self.scalars, self.layout)
            text.add(f"{failed}: {function}(report, alarm, item, {', '.join(words)});")
        text.add(f"{left}: {after_exit};")
        text.add(f"{done}: ;")

    def attempt(self, block: ir.Block, label: str) -> None:
        """Code in which every exit is a jump to `label`."""
        self.leave = lambda site, values: self.text.add(f"goto {label};")
        self.block(block)

    def share(self, runs: Sequence[Run]) -> None:
        """Makes one wide access of each run."""
        self.runs = {op: run for run in runs for op in run}

    def prepare(self, block: ir.Block) -> None:
        """Counts uses and finds exit tests. Call this on the outermost block before writing it."""
        self.uses.update(block.results)
        for op in block.walk():
            self.uses.update([*op.args, *(x for inner in op.blocks for x in inner.results)])
        self._exit_tests = exit_tests(block)

    def block(self, block: ir.Block) -> None:
        # An expression is folded into its use only within a block. Variables change only at the
        # end of one, so it still means the same there.
        simple = (ir.Apply, ir.Access, ir.If)
        used_here = {arg for op in block.ops if isinstance(op, simple) for arg in op.args}
        for buffer, ops in groupby(block.ops, self._crowded_target):
            if buffer is not None:
                self._joint_sums([*ops])
                continue
            for op in ops:
                self.text.span, self.used_here = op.span, used_here
                self.op(op)

    def _crowded_target(self, op: ir.Op) -> ir.Buffer | None:
        """The buffer of an addition that a warp may sum first."""
        if not (isinstance(op, ir.Atomic) and op.buffer in self.crowded) or op in self.shifted:
            return None
        is_sum = op.kind is ir.AtomicKind.ADD and op.order is ir.Order.RELAXED
        return op.buffer if is_sum and not self.uses[op.result] else None

    def _joint_sums(self, ops: Sequence[Any]) -> None:
        while ops:
            count = min(_MOST_JOINT_SUMS, 1 << len(ops).bit_length() - 1)
            some, ops, self.text.span = ops[:count], ops[count:], ops[0].span
            pointers = [f"&{self._element(op)}" for op in some]
            operands = [self.value(op.args[1]) for op in some]
            self.text.add(f"{spell_joint_sums(self.scalars, some[0], pointers, operands)};")

    def op(self, op: ir.Op) -> None:
        text, dialect = self.text, self.dialect
        match op:
            case ir.Apply():
                self._apply(op)
            case ir.Index():
                self._index(op)
            case ir.Access() if op in self.runs:
                if op is self.runs[op][0]:
                    self._wide_access(self.runs[op])
            case ir.Load():
                self._load(op)
            case ir.Store():
                text.add(f"{self._element(op)} = {bare(self.value(op.args[1]))};")
            case ir.Atomic() if op in self.shifted:
                if sums := self.shifted[op]:
                    pointer = f"&{self._element(sums[0][0])}"
                    operands = [self.value(each.args[1]) for each, _ in sums]
                    text.add(f"{spell_shifted_sums(self.scalars, sums, pointer, operands)};")
            case ir.Atomic():
                self._atomic(op)
            case ir.Fence():
                text.add(f"{dialect.fences[op.scope]};")
            case ir.Declare():
                pass  # private arrays live as long as the kernel
            case ir.Barrier():
                self._barrier(op.scope)
            case ir.Shuffle():
                self._shuffle(op)
            case ir.Ballot():
                assert dialect.ballot
                flag = bare(self.value(op.args[0]))
                self._define(op.result, dialect.ballot.format(a="members", b=flag))
            case ir.TileOp():
                text.add(self.tiles.statement(op))
            case ir.Print():
                function = records.print_function(self.scalars, self.layout)
                record = self._record(op.site, op.args, self.layout.print_words)
                text.add(f"{function}(report, alarm, item, {', '.join(record)});")
            case ir.Exit():
                self.leave(op.site, op.args)
            case ir.If():
                self._if(op)
            case ir.For():
                self._for(op)
            case ir.While():
                self._while(op)
            case ir.Items():
                with text.braces(f"if ({self._is_active(op.when)})"):
                    self._in_region = True
                    self.region(op.blocks[0], "live = false")
                    self._in_region = False
                if dialect.loops_over_items:
                    self._barrier()
            case ir.AnyItem():
                self._any_item(op)
            case _:
                raise AssertionError(f"no C for {type(op).__name__}")

    def value(self, value: ir.Value) -> str:
        return self.scalars.literal(value) if isinstance(value, ir.Const) else self.values[value]

    def _define(self, value: ir.Value, expression: str, qualifier: str = "const ") -> str:
        name = self.values[value] = self.text.name(value.name)
        self.text.add(f"{qualifier}{C_TYPES[value.type]} {name} = {bare(expression)};")
        return name

    def _declare(self, values: Sequence[ir.Value]) -> None:
        for value in values:
            self.values[value] = self.text.name(value.name)
            self.text.add(f"{C_TYPES[value.type]} {self.values[value]};")

    def _assign(self, targets: Sequence[ir.Value], sources: Sequence[ir.Value]) -> None:
        """Assigns all at once: a source may be one of the targets."""
        pairs = [(to, source) for to, source in zip(targets, sources, strict=True) if to != source]
        changed = {to for to, _ in pairs}
        expressions = [
            self._define(ir.Value(source.type, source.name), self.value(source))
            if source in changed
            else self.value(source)
            for _, source in pairs
        ]
        for (target, _), expression in zip(pairs, expressions, strict=True):
            self.text.add(f"{self.values[target]} = {expression};")

    def _record(self, site: int, values: Sequence[ir.Value], length: int) -> list[str]:
        words = [str(site)]
        for value in values:
            bits = value.type.unsigned if value.type.is_float else U64
            words.append(self.scalars.bitcast(self.value(value), value.type, bits))
        return words + ["0"] * (length - len(words))

    def _apply(self, op: ir.Apply) -> None:
        result, operands = op.result, [self.value(arg) for arg in op.args]
        if is_narrowing(op) and op.args[0] in self.low_halves:
            self.values[result] = self.low_halves[op.args[0]]
            return
        type = op.args[-1].type
        if (side := self._exit_tests.get(op)) is not None:
            operands[side] = self.scalars.in_exit_test(operands[side], type)
        if op.prim in COMPARISONS and any(map(_is_chosen, op.args)):
            expression = self.scalars.compare_chosen(op.prim, operands, type)
        else:
            expression = self.scalars.apply(op.prim, operands, type, result.type)
        once = self.uses[result] == 1 and result in self.used_here
        if once and not result.name and len(expression) <= _INLINE_LENGTH:
            self.values[result] = expression
        else:
            self._define(result, expression)

    def _index(self, op: ir.Index) -> None:
        index, size = map(self.value, op.args)
        unsigned = f"({C_TYPES[op.result.type.unsigned]})"
        wrapped = self._define(op.result, self.scalars.wrap(index, size, op.result.type))
        if op.site is not None:
            with self.text.braces(f"if ({unsigned}{wrapped} >= {unsigned}{size})"):
                self.leave(op.site, op.args)

    def _element(self, op: ir.Access) -> str:
        return f"{self.buffers[op.buffer]}[{bare(self.value(op.args[0]))}]"

    def _load(self, op: ir.Load) -> None:
        element, type = self._element(op), op.buffer.type
        if type is BOOL:
            element += " != 0"
        elif type.is_float and op.buffer.space is ir.Space.CONSTANT:
            element = self.scalars.bitcast(element, type.unsigned, type)
        self._define(op.result, element)

    def _wide_access(self, run: Run) -> None:
        vector, name = Vector(self.scalars, run), self.text.name(f"{run[0].buffer.name}_run")
        first = self._element(run[0])
        if isinstance(run[0], ir.Load):
            self.text.add(f"const {vector.type} {name} = {vector.access(first, 'const ')};")
            for op, element in zip(run, vector.unpack(name), strict=True):
                self._define(op.result, element)
            return
        self.text.add(f"{vector.type} {name};")
        words = vector.pack([self.value(op.args[1]) for op in run])
        for target, word in zip(vector.words(name), words, strict=True):
            self.text.add(f"{target} = {word};")
        self.text.add(f"{vector.access(first)} = {name};")

    def _atomic(self, op: ir.Atomic) -> None:
        fence = f"{self.dialect.fences[op.scope]};"
        operands = [self.value(arg) for arg in op.args[1:]]
        update = spell_atomic(self.scalars, op, f"&{self._element(op)}", operands)
        if op.order in _RELEASING:
            self.text.add(fence)
        if op.results:
            self._define(op.result, update)
        else:
            self.text.add(f"{update};")
        if op.order in _ACQUIRING:
            self.text.add(fence)

    def _barrier(self, scope: ir.Scope = ir.Scope.GROUP) -> None:
        """Leaves out one that follows another, since PoCL's compile time grows as their square."""
        line = self.dialect.barriers[scope].format(a="members") + ";"
        if not (self.dialect.loops_over_items and self.text.lines[-1].strip() == line):
            self.text.add(line)

    def _shuffle(self, op: ir.Shuffle) -> None:
        assert self.dialect.ballot and self.dialect.shuffle
        type, (value, lane) = op.result.type, map(self.value, op.args)
        found = f"(u64){lane} < {ir.SUB_GROUP_SIZE}"
        if not self.whole_sub_groups:
            live = self.dialect.ballot.format(a="members", b=1)
            found += f" && {self._define(ir.Value(I32.unsigned, 'lanes'), live)} >> {lane} & 1"
        moved = ir.Value(type if type.bits >= 32 else I32)
        operand = f"({C_TYPES[moved.type]}){value}"
        self._define(moved, self.dialect.shuffle.format(a="members", b=operand, c=f"(i32){lane}"))
        self._define(op.result, f"{found} ? ({C_TYPES[type]}){self.value(moved)} : 0")

    def _arm(self, block: ir.Block, targets: Sequence[ir.Value]) -> None:
        self.block(block)
        if not block.always_exits:
            self._assign(targets, block.results)

    def _needs_single_path(self, op: ir.Op) -> bool:
        """Whether `op` is the group's control flow, for a compiler that loops over work-items.

        PoCL copies the rest of the kernel for each way to get past some barriers, which takes
        exponential time. A loop with a barrier before its test has just one such way.
        """
        return self.dialect.loops_over_items and bool(ir.Block([op]).find(ir.Items, ir.Barrier))

    def _carried(self, loop: ir.Op) -> str:
        """Qualifies a loop's variables. PoCL can share one, yet update it for each work-item."""
        return "volatile " * self._needs_single_path(loop)

    def _counter(self, loop: ir.For) -> str:
        """Qualifies a loop's counter. LLVM may move a branch out of the loop, after which PoCL
        (3.1) can take the loop for one that the whole group runs. It leaves a volatile one alone.
        """
        has_branch = (
            self._in_region and self.dialect.loops_over_items and loop.blocks[0].find(ir.If)
        )
        return "volatile " if has_branch else self._carried(loop)

    def _define_carried(self, loop: ir.Op) -> None:
        """A flag that every trip sets is volatile too. Intel's compiler for CPUs (2026.2) would
        delete a loop that only sets it and keeps the counter, and crash on what is left.
        """
        for param, first, following in carried(loop):
            is_flag = self.dialect.loops_over_items and isinstance(following, ir.Const)
            self._define(param, self.value(first), "volatile " if is_flag else self._carried(loop))

    @contextmanager
    def _loop(self, op: ir.Op, start: str, test: str, step: str) -> Iterator[None]:
        single_path = self._needs_single_path(op)
        with self.text.braces(f"for ({start}; {'' if single_path else test}; {step})"):
            if single_path:
                self._barrier()
                self.text.add(f"if (!({test})) break;")
            yield

    def _if(self, op: ir.If) -> None:
        then, otherwise = op.blocks
        self._declare(op.results)
        if self._needs_single_path(op):
            condition = self._define(ir.Value(BOOL), self.value(op.args[0]))
            for arm, test in ((then, condition), (otherwise, f"!{condition}")):
                if arm.ops or op.results:
                    go = self.text.name("go")
                    with self._loop(op, f"volatile bool {go} = {test}", go, f"{go} = false"):
                        self._arm(arm, op.results)
            return
        with self.text.braces(f"if ({bare(self.value(op.args[0]))})"):
            self._arm(then, op.results)
        if otherwise.ops or op.results:
            with self.text.braces("else"):
                self._arm(otherwise, op.results)

    def _for(self, op: ir.For) -> None:
        (body,), (start, stop, step) = op.blocks, op.args[:3]
        counter, *params = body.params
        self._define_carried(op)
        self.values.update(zip(op.results, map(self.value, params), strict=True))
        name = self.values[counter] = self.text.name(counter.name)
        test = ">" if isinstance(step, ir.Const) and step.value < 0 else "<"
        first_trip = f"{self._counter(op)}{C_TYPES[counter.type]} {name} = {self.value(start)}"
        goes_on = f"{name} {test} {self.value(stop)}"
        with self._loop(op, first_trip, goes_on, f"{name} += {self.value(step)}"):
            self.block(body)
            if body.always_exits:
                return
            again, *results = body.results
            saved = again != TRUE and self._define(ir.Value(BOOL, "again"), self.value(again))
            self._assign(params, results)
            if saved:
                self.text.add(f"if (!{saved}) break;")

    def _while(self, op: ir.While) -> None:
        head, body = op.blocks
        self._define_carried(op)
        self._declare(op.results)
        with self._loop(op, "", "true", ""):
            self.block(head)
            if head.always_exits:
                return
            condition, *outcome = head.results
            with self.text.braces(f"if (!{self.value(condition)})"):
                self._assign(op.results, outcome)
                self.text.add("break;")
            self._arm(body, head.params)

    def _is_active(self, when: ir.Buffer | None) -> str:
        return "live" if when is None else f"live && {self.buffers[when]}[0]"

    def _any_item(self, op: ir.AnyItem) -> None:
        self.text.add("if (thread == 0) votes[0] = 0;")
        self._barrier()
        self.text.add(f"if ({self._is_active(op.when)}) votes[0] = 1;")
        self._barrier()
        self._define(op.result, "votes[0] != 0")
        self._barrier()


def _is_chosen(value: ir.Value) -> bool:
    """Whether `value` is one of two others, which a C compiler may see as a minimum or maximum."""
    while isinstance(op := value.op, ir.Apply) and op.prim is Prim.CAST:
        value = op.args[0]
    is_choice = isinstance(op, ir.Apply) and op.prim in (Prim.MIN, Prim.MAX, Prim.SELECT)
    return is_choice or isinstance(op, ir.If)


def is_narrowing(op: ir.Op) -> bool:
    return isinstance(op, ir.Apply) and op.prim is Prim.CAST and op.result.type is I32


def is_failure(op: ir.Op) -> bool:
    """Whether `op` itself can make a work-item fail on a GPU."""
    return isinstance(op, (ir.Index, ir.Exit)) and op.site is not None
