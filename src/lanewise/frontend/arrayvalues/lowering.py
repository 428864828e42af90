"""Replaces the ops of array values by loops, loads and stores.

An array that is neither fused nor small gets private memory, of a size that the launch bounds.
Loops over small arrays are unrolled, so that `registers` finds constant offsets.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from lanewise.analysis.formulas import Number
from lanewise.analysis.queries import constant, trip_range
from lanewise.errors import CompileError, ResourceError
from lanewise.frontend.arrayvalues.aliases import check_aliases
from lanewise.frontend.arrayvalues.copier import Copier
from lanewise.frontend.arrayvalues.fusion import Fusion, sources
from lanewise.frontend.arrayvalues.ops import (
    SMALL,
    UNNAMED,
    Alias,
    Allocate,
    Compute,
    ForEachIndex,
    Reserve,
    Temporary,
    constant_size,
    is_small,
)
from lanewise.frontend.arrayvalues.registers import promote
from lanewise.frontend.arrayvalues.state import UNBOUNDED, ArrayValues, Room
from lanewise.frontend.context import ONE, ZERO
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64

#: An array of more elements is computed again rather than stored. A GPU stores it for each thread.
_BULKY, _BULKY_ON_CPU = 1 << 13, 1 << 17
_UNROLL_BUDGET = 1500  # ops in a loop that is unrolled for the sake of a small array


def lower(body: ir.Block, state: ArrayValues) -> ir.Block:
    check_aliases(body, state)
    expansion = _Expansion(body, state)
    return promote(expansion.copy_block(body), expansion.small)


class _Expansion(Copier):
    def __init__(self, body: ir.Block, state: ArrayValues) -> None:
        super().__init__()
        self.state = state
        bulky = _BULKY_ON_CPU if state.signature.is_cpu else _BULKY
        self.fusion = Fusion(body, state, lambda op: state.facts.peek(self.bound(op)) > bulky)
        self.map.update((x, ir.Const(I64, n)) for x, n in state.facts.constants.items())
        #: The memory of each temporary. Each copy of an `Allocate` makes another.
        self.memory: dict[ir.Buffer, ir.Buffer] = {}
        #: The buffers that may go to registers, and whether each counts as written from the start.
        self.small: dict[ir.Buffer, bool] = {}
        self.needs: dict[ir.Buffer, list[Allocate | Reserve]] = {}
        for op in body.walk():
            if isinstance(op, Allocate | Reserve):
                self.needs.setdefault(op.buffer, []).append(op)
        small = {x for x, ops in self.needs.items() if all(is_small(op.args) for op in ops)}
        offsets = {op.args[0] for op in body.find(ir.Access) if op.buffer in small}
        #: The values that offsets into small arrays are computed from.
        self.steering = {value for offset in offsets for value in sources(offset)}

    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        match op:
            case ir.Apply():
                pass
            case ir.Load() if op.buffer in self.fusion.fused:
                indices, part = self.fusion.positions[op]
                element = self.fusion.fused[op.buffer].blocks[0]
                return [self.inline(element, [*map(self.total, indices)])[part]]
            case ir.Load(buffer=ir.Buffer(data=table)) if table is not None:
                if (at := constant(args[0])) is not None and 0 <= at < len(table):
                    return [ir.Const(op.buffer.type, table[at])]
            case ir.Access(buffer=Temporary() as buffer):
                return self.add(op.rebuilt(args, buffer=self.memory_of(buffer)))
            case ir.Index():
                index, size = map(constant, args)
                if index is not None and size and -size <= index < size:
                    return [ir.Const(I64, index % size)]
            case ir.Declare(buffer=Temporary() as buffer):
                return self.declare(buffer)
            case Allocate():
                return self.allocate(op, args)
            case ForEachIndex():
                self.each_index(op, args, partial(self.inline, op.blocks[0]))
                return ()
            case Alias():
                return ()
            case Reserve():
                self.check_room(op, args)
                return ()
            case ir.If() if isinstance(args[0], ir.Const):
                if not (taken := op.blocks[not args[0].value]).always_exits:
                    return self.inline(taken)
            case ir.For() if self.is_worth_unrolling(op, args):
                values = args[3:]
                for counter in trip_range(args) or ():
                    values = self.inline(op.blocks[0], [ir.Const(I64, counter), *values])[1:]
                return values
        return super().visit(op, args)

    def total(self, terms: Sequence[Sequence[ir.Value]]) -> ir.Value:
        products = (self.product([self.map.get(x, x) for x in term]) for term in terms)
        return reduce(partial(self.fold, Prim.ADD), [ZERO, *products])

    def product(self, factors: Sequence[ir.Value]) -> ir.Value:
        return reduce(partial(self.fold, Prim.MUL), [ONE, *factors])

    def allocate(self, op: Allocate, shape: list[ir.Value]) -> Sequence[ir.Value]:
        if op.buffer in self.fusion.fused:
            return [ZERO] * len(op.results)
        self.declare(op.buffer)
        self.check_room(op, shape)
        memory, width = self.memory[op.buffer], ir.Const(I64, op.buffer.width)
        strides = [self.product([width, *shape[axis + 1 :]]) for axis in range(len(shape))]

        def store(at: Sequence[ir.Value]) -> None:
            steps = map(partial(self.fold, Prim.MUL), at, strides)
            offset = reduce(partial(self.fold, Prim.ADD), [ZERO, *steps])
            for number, part in enumerate(self.inline(op.blocks[0], at)):
                self.store(memory, self.fold(Prim.ADD, offset, ir.Const(I64, number)), part)

        if isinstance(op, Compute):
            self.each_index(op, shape, store)
        return strides[: len(op.results)]

    def each_index(
        self, op: ir.Op, shape: Sequence[ir.Value], run: Callable[[list[ir.Value]], object]
    ) -> None:
        is_unrolled = is_small(shape) and not _has_long_loop(op.blocks[0])
        independent = getattr(op, "independent", True)

        def nest(*at: ir.Value) -> Sequence[ir.Value]:
            if len(at) == len(shape):
                run([*at])
            elif is_unrolled:
                for index in trip_range([ZERO, shape[len(at)], ONE]) or ():
                    nest(*at, ir.Const(I64, index))
            else:
                body = self.block(partial(nest, *at), [ir.Value(I64)])
                bounds = ZERO, shape[len(at)], ONE
                self.emit(ir.For, bounds, (), [body], independent=independent or None)
            return [TRUE]

        nest()

    def is_worth_unrolling(self, loop: ir.For, args: Sequence[ir.Value]) -> bool:
        (body,), trips = loop.blocks, trip_range(args)
        if trips is None or trips[SMALL:] or body.params[0] not in self.steering:
            return False
        if loop.independent or body.results[0] != TRUE or body.always_exits:
            return False
        return not body.effects & ir.SYNCS and len(trips) * self.size(body) <= _UNROLL_BUDGET

    def size(self, block: ir.Block) -> int:
        """A guess at the number of ops once the block is lowered."""
        total = 0
        for op in block.ops:
            trips = 1
            if isinstance(op, Compute | ForEachIndex) and is_small(op.args):
                trips = constant_size(op.args) or 0
            elif isinstance(op, ir.For) and op.blocks[0].params[0] in self.steering:
                trips = len((trip_range(op.args) or range(2))[:SMALL])
            is_address = isinstance(op, ir.Apply | ir.Index) and op.result in self.steering
            total += (not is_address) + trips * sum(map(self.size, op.blocks))
        return total

    def declare(self, temporary: Temporary) -> Sequence[ir.Value]:
        self.memory.pop(temporary, None)
        return self.emit(ir.Declare, buffer=self.memory_of(temporary))

    def memory_of(self, temporary: Temporary) -> ir.Buffer:
        if temporary not in self.memory:
            length = max([1, *map(self.capacity, self.needs.get(temporary, ()))])
            memory = self.memory[temporary] = ir.Buffer.dense(
                temporary.name,
                temporary.type,
                ir.Space.PRIVATE,
                [length],
                width=temporary.width,
                span=temporary.span,
            )
            if length <= SMALL:
                self.small[memory] = temporary.join is not None
        return self.memory[temporary]

    def bound(self, op: Allocate | Reserve) -> Number:
        """A formula that the number of elements never exceeds."""
        return reduce(self.state.facts.mul, [1, *map(self.state.bounds.longest, op.args)])

    def capacity(self, op: Allocate | Reserve) -> int:
        """Room for the elements. A power of two suits other launches too."""
        facts, bound = self.state.facts, constant_size(op.args)
        if bound is not None:
            return bound
        if room := self.room_for(op):
            return room.elements
        needed = facts.peek(formula := self.bound(op))
        if needed >= UNBOUNDED:
            raise self.too_large(op, needed)
        if isinstance(formula, int):
            return needed
        capacity = 1 << (max(needed, 2) - 1).bit_length()
        least = capacity // 4 if capacity > 256 else 0
        facts.ask(facts.both(facts.le(least, formula), facts.le(formula, capacity)))
        return capacity

    def room_for(self, op: Allocate | Reserve) -> Room | None:
        """The kernel's `Room`, if the array has no limit even once carried lengths have theirs."""
        state = self.state
        is_last_resort = state.room and state.lessons.rising is not None
        return (
            state.room if is_last_resort and state.facts.peek(self.bound(op)) >= UNBOUNDED else None
        )

    def check_room(self, op: Allocate | Reserve, shape: Sequence[ir.Value]) -> None:
        if room := self.room_for(op):
            room.check(self, shape, op.span)
            self.state.uses_room = True

    def too_large(self, op: Allocate | Reserve, needed: int) -> Exception:
        bounds, buffer = self.state.bounds, op.buffer
        name = "this array" if buffer.name == UNNAMED else f"`{buffer.name}`"
        if all(bounds.is_known_at_launch(bounds.form(length)) for length in op.args):
            return ResourceError(
                f"{name} needs {needed:,} elements of private memory, and the most is "
                f"{UNBOUNDED - 1:,}",
                buffer.span,
                "make it smaller, or pass it as an argument",
                requested=needed,
                limit=UNBOUNDED - 1,
            )
        if not self.state.lessons.uses_arrays:  # then the joins before the first also match shapes
            self.state.lessons.uses_arrays = self.state.has_learnt = True
        elif self.state.lessons.rising is None:
            self.state.lessons.rising, self.state.has_learnt = set(), True
        return CompileError(
            f"{name} needs memory, and nothing that is known at the launch limits its size",
            buffer.span,
            "take a slice of an array of the largest size, as in `np.zeros(limit)[:n]`, "
            "or write the length as `min(n, limit)`",
        )


def _has_long_loop(block: ir.Block) -> bool:
    return any(trip_range(loop.args) is None for loop in block.find(ir.For))
