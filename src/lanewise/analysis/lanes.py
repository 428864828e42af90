"""How each value varies across the lanes of a vector of neighbouring work-items, or trips."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from lanewise.analysis.queries import (
    carried,
    computed_from,
    constant,
    controls,
    declared,
    operands,
    origins,
    reachable,
)
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import COMPARISONS, DIVISIONS, Prim

_MOST_FALLBACK_OPS = 8
_LONGEST_STRIDE = 1 << 20
#: At these strides, whole vectors of records are loaded or stored, and shuffled.
RECORD_STRIDES = (2, 3, 4)
#: The greatest `n` for which `id // n` often differs between the lanes of a vector.
SHORT_ROW = 63


class Linear(NamedTuple):
    """The lanes that are on hold `base + lane * stride`, wrapping in the value's type.

    `i % n` is only usually linear. Then `fallback_ops` is set, and the code tests it.
    """

    stride: int | None  # None: the same for every lane, but known only at run time
    fallback_ops: int = 0  # how many ops must be redone, lane by lane, if the test fails


Form = Linear | None  # None: varying
UNIFORM, CONSECUTIVE = Linear(0), Linear(1)


class Lanes:
    """The form of every value, with lanes along `dim`. With no `dim` there is one lane.

    Loop-carried values and private cells are taken to keep their first form until the kernel
    shows otherwise.
    """

    def __init__(self, kernel: ir.Kernel, dim: int | None, width: int = 8) -> None:
        self.width = width
        ids = [] if dim is None else [ir.Id(ir.IdKind.GLOBAL, dim), ir.Id(ir.IdKind.LOCAL, dim)]
        self.forms: dict[object, Form] = dict.fromkeys(ids, CONSECUTIVE)
        #: If the lanes are trips of a loop, the private buffers of each trip. They share the rest.
        self.declared: set[ir.Buffer] | None = None
        if dim is not None:
            self.solve(kernel.body)

    def solve(self, block: Block) -> None:
        self.changed = True
        while self.changed:
            self.changed = False
            self.visit(block, diverged=False)

    @staticmethod
    def of_items(kernel: ir.Kernel) -> Lanes:
        """For the kernel's own tiling."""
        dim, width, _ = kernel.tiling
        return Lanes(kernel, dim if width > 1 else None, width)

    @staticmethod
    def of_trips(kernel: ir.Kernel, loop: ir.For, width: int) -> Lanes:
        """For the body of a loop, in a work-item that runs alone."""
        lanes, (body,) = Lanes(kernel, None, width), loop.blocks
        lanes.declared = declared(body)
        if width > 1:
            step = _combine(constant(loop.args[2]), 1, int.__mul__)
            lanes.forms = {body.params[0]: Linear(step), **dict.fromkeys(body.params[1:])}
            lanes.solve(body)
        return lanes

    @staticmethod
    def of(kernel: ir.Kernel) -> Lanes:
        """The forms of all values, whether the kernel's lanes are work-items or trips."""
        lanes = Lanes.of_items(kernel)
        for loop in kernel.body.find(ir.For) if kernel.tiling.width == 1 else ():
            if loop.lanes:
                lanes.forms |= Lanes.of_trips(kernel, loop, loop.lanes).forms
        return lanes

    def is_per_lane(self, buffer: ir.Buffer) -> bool:
        """Whether each lane has a buffer to itself."""
        if self.declared is None:
            return buffer.space is ir.Space.PRIVATE
        return buffer in self.declared

    def __getitem__(self, value: Value | ir.Buffer) -> Form:
        return self.forms.get(value, UNIFORM)

    def is_uniform(self, values: Iterable[Value]) -> bool:
        for value in values:  # noqa: SIM110  (a generator takes twice as long)
            if self.forms.get(value, UNIFORM) != UNIFORM:
                return False
        return True

    def diverges(self, op: Op) -> bool:
        """Whether lanes may take different ways through an op with blocks."""
        if isinstance(op, ir.Items):
            return op.when is not None and self[op.when] != UNIFORM
        return not self.is_uniform(controls(op))

    def merge(self, target: Value | ir.Buffer, forms: Sequence[Form]) -> None:
        """Widens the form of something that is set in several places."""
        known = target in self.forms
        if known:
            forms = [*forms, self.forms[target]]
        first = forms[0] if forms else UNIFORM
        exact = first is not None and first.stride is not None and not first.fallback_ops
        form = first if exact and all(other == first for other in forms) else None
        # A buffer may have been read before its first store in the text.
        self.changed |= form != self[target] and (known or isinstance(target, ir.Buffer))
        self.forms[target] = form

    def visit(self, block: Block, diverged: bool) -> None:
        for op in block.ops:
            if isinstance(op, ir.Apply | ir.Index):
                uniform = self.is_uniform(op.args)
                self.forms[op.result] = UNIFORM if uniform else self.of_arithmetic(op)
            elif op.blocks:
                self.visit_control(op, diverged)
            elif isinstance(op, ir.Access) and self.is_per_lane(op.buffer):
                scalar = op.buffer.length == 1 and self.is_uniform(op.args[:1])
                if isinstance(op, ir.Store) or not scalar:
                    self.merge(op.buffer, [self[op.args[1]] if scalar and not diverged else None])
                self.forms.update(dict.fromkeys(op.results, self[op.buffer]))
            elif op.results:
                # Where sub-groups still exchange values, a vector is a sub-group.
                is_read = isinstance(op, ir.Load | ir.AnyItem | ir.Shuffle)
                same = isinstance(op, ir.Ballot) or (is_read and self.is_uniform(op.args[-1:]))
                self.forms[op.result] = UNIFORM if same else None

    def visit_control(self, op: Op, diverged: bool) -> None:
        values = carried(op)
        if isinstance(op, ir.For):
            start, _, step = op.args[:3]
            self.merge(op.blocks[0].params[0], [self[start] if self[step] == UNIFORM else None])
        for param, initial, _ in values:
            self.merge(param, [self[initial]])
        diverges = self.diverges(op)
        for block in op.blocks:
            self.visit(block, diverged or diverges)
        self.changed |= diverges != self.diverges(op)
        if not op.blocks[-1].always_exits:
            for param, _, following in values:
                self.merge(param, [self[following]])
        for at, result in enumerate(op.results):
            sources = origins(op, at)
            if isinstance(op, ir.For):
                sources = [values[at][0]]
            one_way = not self.diverges(op) or (isinstance(op, ir.If) and len(sources) < 2)
            self.merge(result, [self[source] for source in sources] if one_way else [None])

    def of_arithmetic(self, op: ir.Apply | ir.Index) -> Form:
        prim = op.prim if isinstance(op, ir.Apply) else None  # None: an `Index`
        args = op.args[1:] if prim is Prim.SELECT else op.args
        forms = [form for arg in args if (form := self[arg]) is not None]
        if len(forms) < len(args) or not (op.result.type.is_int and args[0].type.is_int):
            return None
        a, b, number = forms[0], forms[-1], constant(op.args[-1])
        fallback_ops = sum(form.fallback_ops for form in forms)
        sure = True
        match prim:
            case Prim.SELECT:  # an index that is moved at an edge
                stride, sure = self.stride_tested(op.args[0]), False
                if not stride or stride not in (a.stride, b.stride):
                    return None
                fallback_ops = max(a.fallback_ops, b.fallback_ops) + 1
            case Prim.ADD:
                stride = _combine(a.stride, b.stride, int.__add__)
            case Prim.SUB:
                stride = _combine(a.stride, b.stride, int.__sub__)
            case Prim.NEG:
                stride = _combine(a.stride, -1, int.__mul__)
            case Prim.MUL if a.stride == 0 or b.stride == 0:
                stride = 0 if a.stride == b.stride else _combine(a.stride, number, int.__mul__)
            case Prim.SHL if number is not None and 0 <= number < 20:
                stride = _combine(a.stride, 1 << number, int.__mul__)
            case Prim.CAST if op.result.type.size <= op.args[0].type.size:
                stride = a.stride
            case Prim.CAST | None if a.stride is not None and (prim or b == UNIFORM):
                stride, sure = a.stride, False  # a lane may have wrapped, or be negative
            case Prim.MIN | Prim.MAX if UNIFORM in forms and (a.stride or b.stride):
                stride, sure = a.stride or b.stride, False
            case _ if a.stride == 1 and b == UNIFORM and self.suits(run := run_length(op)):
                # A vector of ids starts at a multiple of the width.
                source = (operands(op.args[0], Prim.CAST) or op.args)[0]
                sure = isinstance(source, ir.Id) and run % self.width == 0
                stride = int(prim in (Prim.MOD, Prim.REM, Prim.AND))
            case _ if a.stride == b.stride == 0 and prim in DIVISIONS:
                stride = 0
            case _:
                return None
        fallback_ops += bool(fallback_ops) or not sure
        pays_off = fallback_ops <= _MOST_FALLBACK_OPS and op.result.type.size >= 4
        return Linear(stride, fallback_ops) if pays_off else None

    def suits(self, run: float) -> bool:
        """Whether most vectors lie within one run of so many ids."""
        return run >= self.width and (run > SHORT_ROW or run % self.width == 0)

    def stride_tested(self, test: Value) -> int | None:
        """If a test compares a linear value with a uniform one, the stride of the former."""
        op = test.op
        if not (isinstance(op, ir.Apply) and op.prim in COMPARISONS):
            return None
        line, limit = sorted((self[arg] for arg in op.args), key=lambda form: form == UNIFORM)
        return line.stride if line and limit == UNIFORM else None


def _combine(a: int | None, b: int | None, by: Callable[[int, int], int]) -> int | None:
    return None if a is None or b is None or abs(by(a, b)) > _LONGEST_STRIDE else by(a, b)


def run_length(op: Op) -> float:
    """The `n` for which an op is `x // n` or `x % n`: infinite if the launch sets it, 0 if none."""
    prim, number = op.prim if isinstance(op, ir.Apply) else None, constant(op.args[-1])
    if prim in DIVISIONS:
        if number is not None:
            return number
        # A divisor that changes as the kernel runs, as in a butterfly, is often small. So is one
        # that has a limit, which `assume` gives to those that the launch makes small.
        sources = [*islice(reachable(op.args[1:], computed_from), 12)]
        is_fixed = all(isinstance(x, ir.Leaf) or computed_from(x) for x in sources)
        return math.inf if is_fixed and not any(operands(x, Prim.MIN) for x in sources) else 0
    if prim is Prim.SHR and number is not None and 0 <= number < 31:
        return 1 << number
    is_mask = prim is Prim.AND and number is not None and 0 < number < 2**30
    return number + 1 if is_mask and number and number & (number + 1) == 0 else 0
