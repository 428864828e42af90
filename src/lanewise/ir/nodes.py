"""The whole IR: values, buffers, operations and kernels.

A kernel is the program of one work-item, as a tree. Values are in SSA form and are visible from
their definition to the end of their block. `If`, `For` and `While` hold blocks and yield results;
there are no jumps. Device functions are already inlined, and memory is flat: a buffer and an
offset in elements. Nodes are never changed once built.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from lanewise.errors import KernelError, Span
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, I64, Type

#: A sub-group is this many work-items with consecutive linear local ids, on every device.
SUB_GROUP_SIZE = 32
_OpT = TypeVar("_OpT", bound="Op")


class Value:
    """An op's result or a block's parameter. `name` is the user's name for it, if any."""

    __slots__ = ("name", "op", "type")

    def __init__(self, type: Type, name: str = "") -> None:
        self.type, self.name = type, name
        self.op: Op | None = None  # the op that has this among its results


class Leaf(Value):
    """A value that no op defines, and that is visible everywhere. Equal leaves are the same."""

    __slots__ = ("key",)
    key: tuple[object, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Leaf) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class Const(Leaf):
    """A constant, held as a Python bool, int or float that is exact in its type.

    A 16-bit float is held as a NumPy scalar, which keeps the bits of a NaN.
    """

    __slots__ = ("value",)

    def __init__(self, type: Type, value: Any) -> None:
        self.type, self.name, self.op = type, "", None
        if type.is_float:
            with np.errstate(over="ignore"):
                number = type.dtype.type(value)
            self.value: Any = number if type.is_half else float(number)
            self.key = (type, np.asarray(self.value).tobytes())  # tells -0.0 from 0.0
        else:
            self.value = type.wrap(int(value)) if type.is_int else bool(value)
            self.key = (type, self.value)


class Param(Leaf):
    """A scalar that the launch passes in one of its 8-byte words (see `signature`).

    `is_size` promises an extent of an array or of the index space, which is not negative.
    """

    __slots__ = ("is_size", "word")

    def __init__(self, type: Type, word: int, name: str = "", is_size: bool = False) -> None:
        super().__init__(type, name)
        self.word, self.is_size, self.key = word, is_size, ("param", word)


class IdKind(Enum):
    GLOBAL = "global_id"  # only in kernels without groups
    GROUP = "group_id"  # only in kernels with groups, whose global id is group * size + local
    LOCAL = "local_id"


class Id(Leaf):
    """A work-item's position in one dimension of the launch."""

    __slots__ = ("dim", "kind")

    def __init__(self, kind: IdKind, dim: int) -> None:
        super().__init__(I64, f"{kind.value}{dim}")
        self.kind, self.dim, self.key = kind, dim, (kind.value, dim)


class Space(Enum):
    GLOBAL = "global"  # an array argument
    LOCAL = "local"  # one per work-group
    PRIVATE = "private"  # one per work-item
    CONSTANT = "constant"  # a captured table


class Buffer:
    """A piece of memory, addressed in elements of `type`.

    `shape` and `strides` are leaves that describe the positions that may be touched. Each is
    `width` elements (a complex number, a record), so an offset is `width` times the sum of index
    by stride, plus less than `width`. A global buffer's offsets count from the array's first
    element, whose address is in launch word `word`, and are negative under a negative stride.
    Other buffers are dense, with a constant shape. Only global buffers can overlap.

    On the CPU, a flat buffer that only has atomic additions may have a `spare_word`. Each thread
    but the first then adds to a copy of its own. The copies are side by side, from that address.
    If it is zero there are none, and the launch must keep its threads apart.
    """

    __slots__ = (
        "data",
        "name",
        "shape",
        "space",
        "span",
        "spare_word",
        "strides",
        "type",
        "width",
        "word",
    )

    def __init__(
        self,
        name: str,
        type: Type,
        space: Space,
        shape: Sequence[Value],
        strides: Sequence[Value],
        *,
        word: int = -1,
        width: int = 1,
        data: np.ndarray | None = None,
        span: Span | None = None,
    ) -> None:
        self.name, self.type, self.space = name, type, space
        self.shape, self.strides = tuple(shape), tuple(strides)
        self.word, self.width, self.span = word, width, span
        self.spare_word: int | None = None
        self.data = data  # the flat contents of a constant buffer

    @classmethod
    def dense(
        cls, name: str, type: Type, space: Space, shape: Sequence[int], **rest: Any
    ) -> Buffer:
        strides = [Const(I64, np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
        return cls(name, type, space, [Const(I64, n) for n in shape], strides, **rest)

    def copy(self, type: Type | None = None) -> Buffer:
        """Another buffer like this one. `type` gives its elements another type of the same size."""
        type = type or self.type
        data = None if self.data is None else self.data.view(type.dtype)
        rest: dict[str, Any] = {"word": self.word, "width": self.width, "span": self.span}
        return Buffer(self.name, type, self.space, self.shape, self.strides, data=data, **rest)

    @property
    def length(self) -> int:
        """The number of elements of a buffer that is not global."""
        length = self.width
        for extent in self.shape:
            assert isinstance(extent, Const)
            length *= extent.value
        return length

    @property
    def nbytes(self) -> int:
        return self.length * self.type.size

    @property
    def padded_bytes(self) -> int:
        """The room that it takes on a GPU, where each array starts at a multiple of 16 bytes."""
        return -(-max(self.nbytes, 1) // 16) * 16


class Site(NamedTuple):
    """A place that reports to the host. Devices record its number and the raw values only."""

    span: Span | None
    types: tuple[Type, ...]
    #: Turns the recorded NumPy scalars into the text to print (newline included) or the error.
    render: Callable[..., str | KernelError]


# An op's effects are a union of these bits. Passes ask for them, not for the op's class.
READS = 1
WRITES = 2  # memory or output
EXITS = 4  # may end the work-item
SYNCS = 8  # involves other work-items of the group
SPINS = 16  # may never end


class Block:
    """A sequence of ops. `params` are set on entry, and `results` go to the op that holds it."""

    __slots__ = ("_all_ops", "effects", "ops", "params", "results", "size")

    def __init__(
        self, ops: Sequence[Op], results: Sequence[Value] = (), params: Sequence[Value] = ()
    ) -> None:
        self.ops, self.results, self.params = tuple(ops), tuple(results), tuple(params)
        effects, size = 0, len(self.ops)
        for op in self.ops:
            effects |= op.effects
            for block in op.blocks:
                size += block.size
        self.effects: int = effects
        self.size: int = size  # the ops at any depth
        self._all_ops: Sequence[Op] | None = self.ops if size == len(self.ops) else None

    def walk(self) -> Sequence[Op]:
        """Every op in this block and in those below it, in program order."""
        if self._all_ops is None:
            found, pending = [], [*reversed(self.ops)]  # a long `elif` is too deep for recursion
            while pending:
                found.append(op := pending.pop())
                if op.blocks:
                    for block in reversed(op.blocks):
                        pending += reversed(block.ops)
            self._all_ops = tuple(found)
        return self._all_ops

    def find(self, *classes: type[_OpT]) -> list[_OpT]:
        """The ops of these classes, at any depth."""
        return [op for op in self.walk() if isinstance(op, classes)]

    def buffers(self) -> list[Buffer]:
        """The buffers that the ops read or write, in order of first use."""
        return list({buffer: None for op in self.walk() for buffer in op.reads + op.writes})

    def written(self) -> set[Buffer]:
        """The buffers that the ops may change."""
        return {buffer for op in self.walk() for buffer in op.writes}

    @property
    def always_exits(self) -> bool:
        """Whether no work-item reaches the end, so that the results mean nothing."""
        return bool(self.ops) and isinstance(self.ops[-1], Exit)


class Op:
    """An operation. Subclasses say what `args`, `results` and `blocks` hold."""

    __slots__ = ("args", "blocks", "effects", "results", "span")
    own_effects: ClassVar[int] = 0
    #: The names of a subclass's constant attributes, which are passed as keywords.
    attributes: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        args: Sequence[Value] = (),
        results: Sequence[Value] = (),
        blocks: Sequence[Block] = (),
        span: Span | None = None,
        **attributes: Any,
    ) -> None:
        self.args, self.results, self.blocks = tuple(args), tuple(results), tuple(blocks)
        self.span = span
        for name in self.attributes:
            setattr(self, name, attributes[name])
        for result in self.results:
            result.op = self
        self.effects = self.own_effects
        for block in self.blocks:
            self.effects |= block.effects

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def reads(self) -> tuple[Buffer, ...]:
        """The buffers that this op may read. Those of the ops in its blocks are not included."""
        return ()

    @property
    def writes(self) -> tuple[Buffer, ...]:
        """The buffers that this op may change. Those of the ops in its blocks are not included."""
        return ()

    def rebuilt(
        self,
        args: Sequence[Value],
        blocks: Sequence[Block] = (),
        results: Sequence[Value] | None = None,
        buffers: Mapping[Buffer, Buffer] | None = None,
        **changes: Any,
    ) -> Op:
        """The same operation on other operands, with new results and with `buffers` replaced."""
        for name in self.attributes:
            value = changes[name] if name in changes else getattr(self, name)
            changes[name] = buffers.get(value, value) if buffers else value
        if results is None:
            results = []
            for result in self.results:
                results.append(Value(result.type, result.name))
        return type(self)(args, results, blocks, self.span, **changes)


class Apply(Op):
    """`result = prim(*args)`."""

    __slots__ = attributes = ("prim",)
    prim: Prim

    def __init__(
        self,
        args: Sequence[Value],
        results: Sequence[Value],
        blocks: Sequence[Block] = (),
        span: Span | None = None,
        *,
        prim: Prim,
    ) -> None:
        """Most ops are of this class, and the general constructor takes twice as long."""
        self.args, self.results, self.blocks = tuple(args), tuple(results), ()
        self.span, self.prim, self.effects = span, prim, 0
        for result in self.results:
            result.op = self


class Index(Op):
    """args: index, size. The index, plus the size if it is negative. All three are int64.

    Outside `-size <= index < size` the work-item reports both operands at `site` and exits.
    With no site the user has promised that this cannot happen. The CPU's passes may narrow it
    to int32; the site still takes int64.
    """

    __slots__ = attributes = ("site",)
    site: int | None

    def __init__(self, *args: Any, **attributes: Any) -> None:
        super().__init__(*args, **attributes)
        self.effects = 0 if self.site is None else EXITS


class Access(Op):
    """An op on one element. args[0] is the offset: int64, or int32 after narrowing."""

    __slots__ = ("buffer",)
    attributes: ClassVar[tuple[str, ...]] = ("buffer",)
    buffer: Buffer


class Load(Access):
    """args: offset. A work-item that does not reach this op touches no memory."""

    __slots__ = ()
    own_effects = READS

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return (self.buffer,)


class Store(Access):
    """args: offset, value."""

    __slots__ = ()
    own_effects = WRITES

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return (self.buffer,)


class AtomicKind(Enum):
    ADD = "add"
    SUB = "sub"
    MIN = "min"  # stores the operand if operand < old, so a NaN on either side changes nothing
    MAX = "max"  # stores the operand if operand > old
    AND = "and"
    OR = "or"
    XOR = "xor"
    EXCHANGE = "exchange"
    COMPARE_EXCHANGE = "compare_exchange"  # compares bits, and never fails spuriously
    LOAD = "load"
    STORE = "store"
    # The language has no names for these. The updates in `prange` loops need them.
    MUL = "mul"
    DIV = "div"
    MINIMUM = "minimum"  # as NumPy's function, so a NaN on either side gives NaN
    MAXIMUM = "maximum"

    def accepts(self, type: Type) -> bool:
        if self.value in ("and", "or", "xor"):
            return not type.is_float
        if self.value in ("div", "minimum", "maximum"):
            return type.is_float
        return type is not BOOL or self.value not in ("add", "sub", "mul", "min", "max")


class Order(Enum):
    RELAXED = "relaxed"
    ACQUIRE = "acquire"
    RELEASE = "release"
    ACQ_REL = "acq_rel"
    SEQ_CST = "seq_cst"


class Scope(Enum):
    SUB_GROUP = "sub_group"
    GROUP = "group"
    DEVICE = "device"


class Atomic(Access):
    """An indivisible update of one element in global or local memory.

    args: offset (LOAD); offset, expected, desired (COMPARE_EXCHANGE); or offset, operand.
    The result is the old value. STORE has none. On a 16-bit float, arithmetic is done in float32.
    """

    __slots__ = ("kind", "order", "scope")
    attributes = ("buffer", "kind", "order", "scope")
    own_effects = READS | WRITES
    kind: AtomicKind
    order: Order
    scope: Scope

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return () if self.kind is AtomicKind.STORE else (self.buffer,)

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return () if self.kind is AtomicKind.LOAD else (self.buffer,)


class Fence(Op):
    """Orders this work-item's memory accesses, as C++'s atomic_thread_fence does."""

    __slots__ = attributes = ("order", "scope")
    own_effects = READS | WRITES
    order: Order
    scope: Scope


class Declare(Op):
    """Starts the life of a private buffer, again on each trip of a loop. It holds nothing yet."""

    __slots__ = attributes = ("buffer",)
    own_effects = WRITES
    buffer: Buffer

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return (self.buffer,)


class GroupOp(Op):
    """An op that `when` can limit to some of the group's work-items: see `Items`."""

    __slots__ = ("when",)
    attributes: ClassVar[tuple[str, ...]] = ("when",)
    when: Buffer | None

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return (self.when,) if self.when else ()


class Barrier(GroupOp):
    """Waits for the live work-items of the group or sub-group, and orders their memory accesses.

    Think of a group as running in lockstep, with an `If` that synchronises in only one arm
    running its other arm first. An item that has met `Exit` by then is not live. If some live
    items arrive and others do not, those that arrive report `site` and exit; GPUs need not
    notice. `when` is for the group form: see `Items`.
    """

    __slots__ = ("scope", "site")
    attributes = ("scope", "site", "when")
    own_effects = READS | WRITES | SYNCS
    scope: Scope
    site: int


class SubGroupOp(Op):
    """Work-items must arrive at this as at a sub-group barrier, but memory is not ordered."""

    __slots__ = attributes = ("site",)
    own_effects = SYNCS
    site: int


class Shuffle(SubGroupOp):
    """args: value, lane (int64). The `value` of the item at that place in this sub-group.

    The result is zero if no live item is there.
    """

    __slots__ = ()


class Ballot(SubGroupOp):
    """args: flag. A uint32 with a 1 bit for each live item of this sub-group with a true flag."""

    __slots__ = ()


class TileOp(Op):
    """Something that a whole group does with a tile. Its block is its definition.

    The block has no params and no results, so an op can always be replaced by it: see
    `passes.definitions`. The operands and attributes let a GPU use its matrix units instead.

    `tile` is a private buffer with the work-item's fragment (see `frontend.tiles.layout`). A
    *place* is five operands that pick a 2-d part of a buffer: its offset, shape and strides.
    """

    __slots__ = ("array", "tile")
    attributes: ClassVar[tuple[str, ...]] = ("tile", "array")
    own_effects = READS | WRITES | SYNCS
    tile: Buffer
    array: Buffer


class TileLoad(TileOp):
    """args: a place in `array`, and the value for the elements that lie outside it."""

    __slots__ = ()

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return (self.array,)

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return (self.tile,)


class TileStore(TileOp):
    """args: a place in `array`. If `element` is a 16-bit float, `tile` may hold float32."""

    __slots__ = ("element",)
    attributes = ("tile", "array", "element")
    element: Type

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return (self.tile,)

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return (self.array,)


class TileProduct(TileOp):
    """args: depth, a place in `array`, a place in `left`. Adds `left @ array` to `tile`.

    A private `left` has no place. It is a fragment, which may hold float32 for a 16-bit `element`.
    A device may add in any order, and with `tf32` round the operands to 11 significant bits.
    """

    __slots__ = ("element", "left", "tf32")
    attributes: ClassVar[tuple[str, ...]] = ("tile", "array", "left", "element", "tf32")
    left: Buffer
    element: Type
    tf32: bool

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return (self.tile, self.left, self.array)

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return (self.tile,)


class Print(Op):
    """Sends `args` to the host, which prints what `site` makes of them."""

    __slots__ = attributes = ("site",)
    own_effects = WRITES
    site: int


class Exit(Op):
    """Ends the work-item. It is the last op of its block, whose results then mean nothing.

    With a site it is a failure, and reports `args`. The other work-items run on, and the launch
    raises the error of the failed item with the lowest linear global id.
    """

    __slots__ = attributes = ("site",)
    own_effects = EXITS
    site: int | None


class If(Op):
    """args: condition. blocks: then, otherwise. The results are those of the block that ran."""

    __slots__ = ()


class Guard(Op):
    """The bool that its block yields. The block is arithmetic on what is known before a loop.

    It chooses between versions of that loop. If it depends only on the launch's words, the host
    evaluates it, and the other versions are not compiled.
    """

    __slots__ = ()


class For(Op):
    """args: start, stop, step, *initial. Counts exactly as `range` does; the step is not zero.

    The block's params are (counter, *carried) and its results (again, *carried). The loop also
    ends after a trip that yields a false `again`. The results are the last carried values.
    The counter is int64, or int32 after narrowing.

    `independent` promises that the trips may run in any order or at once, as long as the loop
    carries nothing and `again` is always true. A private buffer that the block declares then
    belongs to one trip. If trips fail, the first one's error counts, and later ones may have run.
    A back end is free to ignore the promise.

    The other attributes are set by passes, and only steer the speed. A loop that makes few
    trips has their limit in `short`. The CPU runs so many trips at once as `lanes` says, and may
    share those of a `threaded` loop among its threads.

    If `assume` sets `trips`, every work-item makes that many, or one fewer.
    """

    __slots__ = attributes = ("independent", "lanes", "short", "threaded", "trips")
    independent: bool | None
    lanes: int | None
    short: int | None
    threaded: bool | None
    trips: int | None

    def __init__(self, *args: Any, **attributes: Any) -> None:
        attributes = dict.fromkeys(self.attributes) | attributes
        super().__init__(*args, **attributes)


class While(Op):
    """args: the initial carried values. blocks: head, body.

    The head's params are the carried values and its results (condition, *outcome). While the
    condition holds the body runs, sees the head's values, and yields the next carried values.
    Then the outcome becomes the results.
    """

    __slots__ = ()
    own_effects = SPINS


class Items(GroupOp):
    """Runs its block for each live work-item of the group whose `when` flag is set.

    Only `passes.regions` makes this, for the *group form* of a kernel. There, all code outside
    `Items` is the same for the whole group and is free of effects, but for `Barrier` and
    `AnyItem`. `when` is a private buffer of one bool, or None for every live item. An `Exit`
    leaves the block and keeps the item out of all later ones. No value leaves the block.
    """

    __slots__ = ()


class AnyItem(GroupOp):
    """In the group form: whether some live work-item of the group has its `when` flag set."""

    __slots__ = ()
    own_effects = READS | SYNCS


class Lockstep(Op):
    """blocks: together, alone. It is the whole body of a kernel whose threads run several items.

    The items are dealt into bundles that differ only in their id in `dim`. A full bundle runs
    `together` once, with those ids as its params. If that meets an exit or a failing check, which
    must come before any write, or if the bundle is not full, each item runs `alone`.

    With `is_adjacent` a bundle's ids are consecutive, and the first is a multiple of their number.
    """

    __slots__ = attributes = ("dim", "is_adjacent")
    dim: int
    is_adjacent: bool


class Tiling(NamedTuple):
    """How work-items are laid over vectors."""

    dim: int = 0  # the dimension that the lanes run along
    width: int = 1
    items: tuple[int, ...] = ()  # how many one run of the body covers on the CPU, by dimension


class Kernel(NamedTuple):
    """The program of one work-item, for one signature."""

    name: str
    ndim: int
    local_size: tuple[int, ...] | None  # None for a launch without groups
    body: Block
    sites: tuple[Site, ...]
    span: Span | None = None
    #: Set by the passes: no global buffer that is written overlaps another one.
    disjoint: bool = False
    #: Set for a launch without groups: the dimensions that are too short to fill a vector.
    short_dims: tuple[int, ...] = ()
    #: Set for a launch without groups: it fills a GPU several times over, or exceeds its grid.
    is_large: bool = False
    #: Set by `assume`, or for a host loop, if the launch has no more than a handful of work-items.
    most_items: int | None = None
    #: Set by `assume`: for an integer, the narrower types that hold it. Most rewrites empty it.
    small: Mapping[Value, Collection[Type]] = {}
    #: The arrays, by word, whose address and variable strides are multiples of 16 bytes.
    aligned: tuple[int, ...] = ()
    #: On the CPU, the launch's size in its last dimension if that is short and another is not.
    columns: int = 0
    #: On the CPU: the launch has many rows, each of a few vectors.
    has_short_rows: bool = False
    #: Set for a host loop: the arrays, by word, whose elements nobody sees if the kernel fails.
    unseen: tuple[int, ...] = ()
    #: Set by a back end's stages.
    tiling: Tiling = Tiling()

    def buffers(self, space: Space | None = None) -> list[Buffer]:
        """The buffers that the kernel touches, or those in one space, in order of first use."""
        return [buffer for buffer in self.body.buffers() if space in (None, buffer.space)]

    def written(self) -> set[Buffer]:
        """The buffers that the kernel may change."""
        return self.body.written()


def global_size(dim: int) -> Param:
    """The extent of the launch in one dimension."""
    return Param(I64, dim, f"global_size{dim}", is_size=True)
