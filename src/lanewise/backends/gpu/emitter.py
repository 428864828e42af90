"""A kernel as one C function: its parameters, its arrays, its ids and its body.

The parameters are a struct, which holds the grid's first block; the launch's words; a pointer for
each global buffer (or an allocation and an offset); and the report and the alarm. OpenCL charges
for each argument, so there the words are in the struct. CUDA gets only those that the kernel reads.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from lanewise.analysis.queries import exits_before_sync, item_body, uses
from lanewise.backends.gpu import records
from lanewise.backends.gpu.atomics import crowded_sums, shifted_sums
from lanewise.backends.gpu.dialects import CDialect
from lanewise.backends.gpu.grid import BLOCK_THREADS, GATHERING_BLOCK_THREADS, Mapping
from lanewise.backends.gpu.lowering import hardware_dims, uses_sub_groups
from lanewise.backends.gpu.ptx import PtxScalars
from lanewise.backends.gpu.scalars import C_TYPES, Scalars, bare, stored
from lanewise.backends.gpu.spills import NO_SPILLS, Spills
from lanewise.backends.gpu.statements import Statements, is_failure, is_narrowing
from lanewise.backends.gpu.text import Text
from lanewise.backends.gpu.vectors import find_runs
from lanewise.ir import nodes as ir
from lanewise.ir.signature import SIZE_WORDS
from lanewise.ir.types import BOOL, I32, I64, U8, U32, Type

#: A private array that may end up in registers starts as zeros. C makes it undefined to read one
#: that was never written, and a compiler could then drop the bounds check on such an index.
_ZEROED_LENGTH = 64


def emit(
    kernel: ir.Kernel,
    dialect: CDialect,
    max_threads: int,
    fits_grid: bool = False,
    spills: Spills = NO_SPILLS,
) -> dict[str, Any]:
    """The `source` of a lowered kernel and how to call it, as `program.Code` reads them.

    If every launch `fits_grid`, its first block is zero and its ids fit in 32 bits, so that the
    kernel starts sooner.
    """
    function = _Function(kernel, dialect, max_threads, spills)
    function.fits_grid = fits_grid
    return function.emit()


class _Function:
    fits_grid = False

    def __init__(
        self, kernel: ir.Kernel, dialect: CDialect, max_threads: int, spills: Spills
    ) -> None:
        self.kernel, self.dialect = kernel._replace(body=item_body(kernel)), dialect
        self.text, self.scalars = Text(), (PtxScalars if dialect.low_half else Scalars)(dialect)
        self.entry = self.text.name(kernel.name)
        self.ops = list(self.kernel.body.walk())
        #: The code of a thread's several work-items, if it has more than one.
        self.together = None if self.kernel.body is kernel.body else kernel.body.ops[0].blocks[0]
        self.is_adjacent = any(op.is_adjacent for op in kernel.body.find(ir.Lockstep))
        self.shifted = shifted_sums(kernel) if dialect.sums_in_warps else {}
        self.spills, mapping = spills, self._map(max_threads)
        self.mapping = mapping._replace(most_blocks=spills.slots // mapping.threads)
        self.layout = records.Layout(
            max((1 + len(op.args) for op in self.ops if is_failure(op)), default=0),
            max((1 + len(op.args) for op in self.ops if isinstance(op, ir.Print)), default=0),
            spills.nbytes,
        )
        used = dict.fromkeys(self.kernel.buffers() + kernel.buffers())
        self.buffers = {each: self.text.name(each.name) for each in used}
        self.leaves: dict[ir.Value, str] = {}
        self.narrowed = {op.args[0] for op in self.ops if is_narrowing(op)}
        self.low_halves: dict[ir.Value, str] = {}

    def _map(self, max_threads: int) -> Mapping:
        dims, local_size = hardware_dims(self.kernel), self.kernel.local_size
        if local_size is not None:
            return Mapping(dims, local_size, math.prod(local_size), 1)
        # An index that still needs a check most likely comes from the data.
        gathers = not self.together and any(isinstance(op, ir.Index) for op in self.ops)
        threads = min(GATHERING_BLOCK_THREADS if gathers else BLOCK_THREADS, max_threads)
        threads = 1 << threads.bit_length() - 1  # as `Mapping.stretch` assumes
        factor = len(self.together.params) if self.together else 1
        return Mapping(dims, None, threads, factor, self.is_adjacent)

    def emit(self) -> dict[str, Any]:
        text, dialect, mapping = self.text, self.dialect, self.mapping
        params = {value for value in uses(self.kernel.body) if isinstance(value, ir.Param)}
        params.update(ir.global_size(dim) for dim in range(self.kernel.ndim))
        word_count = max(SIZE_WORDS, 1 + max(param.word for param in params))
        pointers, setup = self._pointers()
        reports = records.report_parameters(self.scalars) if any(self.layout) else []
        read = sorted({param.word for param in params}) * (not dialect.takes_offsets)
        words = [f"const u64 word{word}" for word in read]
        signature = ",\n    ".join(["const lw_launch launch", *words, *pointers, *reports])
        start = dialect.kernel if mapping.local_size is None else dialect.grouped_kernel
        head = f"{start.format(threads=mapping.threads)} {self.entry}(\n    {signature})"
        with text.braces(head):
            for line in setup:
                text.add(line)
            dynamic_bytes = self._local_arrays()
            self._private_arrays()
            for param in sorted(params, key=lambda param: param.word):
                word = f"word{param.word}" if read else f"launch.word[{param.word}]"
                self._define(param, self._from_word(word, param.type))
            if mapping.local_size is None:
                self._range_body()
            else:
                self._group_body(mapping.local_size)
        fields = "i64 first[3];" if read else f"i64 first[3]; u64 word[{word_count}];"
        launch = f"typedef struct {{ {fields} }} lw_launch;"
        parts = [dialect.prologue, launch, *self._tables(), *self.scalars.helpers.values()]
        return {
            "source": "\n\n".join([*parts, "\n".join(text.lines)]) + "\n",
            "entry": self.entry,
            "fits_grid": self.fits_grid,
            "mapping": tuple(mapping),
            "layout": tuple(self.layout),
            "word_count": word_count,
            "scalar_words": tuple(read),
            "pointer_words": tuple(buffer.word for buffer in self._in_space(ir.Space.GLOBAL)),
            "dynamic_bytes": dynamic_bytes,
            "votes": any(isinstance(op, ir.AnyItem) for op in self.ops),
        }

    def _in_space(self, space: ir.Space) -> dict[ir.Buffer, str]:
        return {buffer: name for buffer, name in self.buffers.items() if buffer.space is space}

    def _define(self, value: ir.Value, expression: str) -> str:
        name = self.leaves[value] = self.text.name(value.name)
        self.text.add(f"const {C_TYPES[value.type]} {name} = {expression};")
        if value.type is I64 and value in self.narrowed:
            # A local id comes from 32 bits, and the compiler gains from seeing its range.
            is_local = isinstance(value, ir.Id) and value.kind is ir.IdKind.LOCAL
            self._define_low_half(value, self.scalars.cast(name, U32 if is_local else I64, I32))
        return name

    def _define_low_half(self, value: ir.Value, expression: str) -> None:
        name = self.low_halves[value] = self.text.name(f"{value.name}_low")
        self.text.add(f"const i32 {name} = {expression};")

    def _from_word(self, word: str, type: Type) -> str:
        return f"(u8){word} != 0" if type is BOOL else self.scalars.bitcast(word, U8, type)

    def _pointers(self) -> tuple[list[str], list[str]]:
        """The parameters for the global buffers, and the lines that make pointers of them."""
        kernel, dialect = self.kernel, self.dialect
        buffers, written = self._in_space(ir.Space.GLOBAL), kernel.written()
        # `restrict` also promises that no other thread writes through the pointer.
        communicates = bool(kernel.body.find(ir.Barrier, ir.Fence, ir.Atomic, ir.TileOp))
        # C assumes that pointers to different types do not alias, unless told so.
        punned = not kernel.disjoint and len({buffer.type for buffer in buffers}) > 1
        # NVIDIA's compiler (13.0 to 13.5) can merge a load of a read-only `restrict` array with one
        # of a written array, and then read both through a cache that does not see the stores.
        updated = written.intersection(buffers, (x for op in kernel.body.walk() for x in op.reads))
        may_merge = bool(updated) and isinstance(self.scalars, PtxScalars)
        space, params, setup = dialect.pointers[ir.Space.GLOBAL], [], []
        for buffer, name in buffers.items():
            element = C_TYPES[stored(buffer.type)]
            if punned:
                element = self.scalars.aliasing(element)
            const = "" if buffer in written else "const "
            alone = kernel.disjoint and not (communicates if buffer in written else may_merge)
            restrict = f"{dialect.restrict} " * alone
            pointer = f"{space}{const}{element} *"
            if dialect.takes_offsets:
                params.append(f"{space}{const}char *{restrict}{name}base, const i64 {name}offset")
                setup.append(f"{pointer}{name} = ({pointer})({name}base + {name}offset);")
            else:
                params.append(f"{pointer}{restrict}{name}")
        return params, setup

    def _tables(self) -> Iterator[str]:
        """Constant buffers. They hold floats as bits, since C has no literal for a NaN."""
        for buffer, name in self._in_space(ir.Space.CONSTANT).items():
            assert buffer.data is not None
            type = buffer.type if buffer.type.is_int else buffer.type.unsigned
            numbers = buffer.data.view(type.dtype).tolist() or [0]
            items = ", ".join(self.scalars.literal(ir.Const(type, number)) for number in numbers)
            yield f"{self.dialect.arrays[buffer.space]} {C_TYPES[type]} {name}[] = {{{items}}};"

    def _local_arrays(self) -> int:
        """Defines them, and returns the bytes that the launch must supply."""
        buffers, qualifier = self._in_space(ir.Space.LOCAL), self.dialect.arrays[ir.Space.LOCAL]
        limit = self.dialect.static_local_memory
        is_dynamic = limit is not None and sum(x.padded_bytes for x in buffers) > limit
        if is_dynamic:
            self.text.add(f"extern {qualifier} u8 local_memory[];")
        offset = 0
        atomic = {op.buffer for op in self.ops if isinstance(op, ir.Atomic)}
        for buffer, name in buffers.items():
            element = C_TYPES[stored(buffer.type)]
            if is_dynamic:
                self.text.add(f"{element} *{name} = ({element} *)(local_memory + {offset});")
                offset += buffer.padded_bytes
            elif buffer in atomic and buffer.type.size < 4:  # its atomics use whole words
                length, aligned = buffer.padded_bytes // buffer.type.size, self.dialect.word_aligned
                self.text.add(f"{qualifier} {element} {name}[{length}] {aligned};")
            else:
                self.text.add(f"{qualifier} {element} {name}[{max(buffer.length, 1)}];")
        if any(isinstance(op, ir.AnyItem) for op in self.ops):
            self.text.add(f"{qualifier} volatile u32 votes[1];")
        return offset

    def _private_arrays(self) -> None:
        space = self.dialect.pointers[ir.Space.GLOBAL]
        if self.spills.offsets:
            start = f"({space}u8 *)(report + {self.layout.first_spilled_word})"
            slot = f"(u64)({self._slot()}) * {self.spills.slot_bytes}"
            self.text.add(f"{space}u8 *spilled = {start} + {slot};")
        for buffer, name in self._in_space(ir.Space.PRIVATE).items():
            element = C_TYPES[stored(buffer.type)]
            if (offset := self.spills.offsets.get(buffer)) is not None:
                pointer = f"{space}{element} *"
                self.text.add(f"{pointer}{name} = ({pointer})(spilled + {offset});")
            else:
                zeros = " = {0}" * (buffer.length <= _ZEROED_LENGTH)
                self.text.add(f"{element} {name}[{max(buffer.length, 1)}]{zeros};")

    def _slot(self) -> str:
        """The thread's number within its hardware launch."""
        dialect, place = self.dialect, self._hardware(self.dialect.thread, 2)
        for axis in 1, 0:
            width, own = (self._hardware(x, axis) for x in (dialect.threads, dialect.thread))
            place = f"({place}) * {width} + {own}"
        return f"{self._hardware(dialect.group, 0)} * {self.mapping.threads} + {place}"

    def _hardware(self, template: str, axis: int) -> str:
        return template.format(axis=axis, letter="xyz"[axis])

    def _block_id(self, axis: int) -> str:
        block = self._hardware(self.dialect.group, axis)
        return block if self.fits_grid else f"launch.first[{axis}] + {block}"

    def _statements(self, whole_sub_groups: bool = False) -> Statements:
        names = self.leaves, self.low_halves, self.buffers
        statements = Statements(
            self.text, self.scalars, self.layout, *names, whole_sub_groups, self.mapping.threads
        )
        if self.dialect.sums_in_warps:
            statements.crowded = crowded_sums(self.kernel)
            statements.shifted = self.shifted
        return statements

    def _work_item(self, statements: Statements, ids: Sequence[str]) -> None:
        """The kernel's own body, for the item with these global ids."""
        if any(self.layout):
            linear = ids[0]
            for dim in range(1, len(ids)):
                linear = f"({linear}) * {self.leaves[ir.global_size(dim)]} + {ids[dim]}"
            self.text.add(f"const u64 item = {linear};")
        body = self.kernel.body
        statements.prepare(body)
        if any(isinstance(op, ir.Items) for op in self.ops):
            self.text.add("bool live = true;")
            statements.block(body)
        else:
            statements.region(body, "")

    def _group_body(self, local_size: tuple[int, ...]) -> None:
        text, threads, stride = self.text, self.mapping.threads, 1
        text.add(f"const u32 thread = {self._hardware(self.dialect.thread, 0)};")
        ids = [""] * len(local_size)
        for axis, dim in enumerate(self.mapping.dims):
            size = local_size[dim]
            group = self._define(ir.Id(ir.IdKind.GROUP, dim), self._block_id(axis))
            row = f"thread / {stride}" if stride > 1 else "thread"
            local = self._define(ir.Id(ir.IdKind.LOCAL, dim), f"{row} % {size}")
            ids[dim] = f"{group} * {size} + {local}"
            stride *= size
        ragged = threads % ir.SUB_GROUP_SIZE
        if self.dialect.shuffle and uses_sub_groups(self.kernel.body):
            last = f"thread >= {threads - ragged} ? {(1 << ragged) - 1}U : " * bool(ragged)
            text.add(f"const u32 members = {last}0xFFFFFFFFU;")
        whole = not ragged and not exits_before_sync(self.kernel.body)
        self._work_item(self._statements(whole), ids)

    def _range_body(self) -> None:
        text, dialect, mapping = self.text, self.dialect, self.mapping
        own_ids = [ir.Id(ir.IdKind.GLOBAL, dim) for dim in range(self.kernel.ndim)]
        beyond = []
        are_adjacent = mapping.is_adjacent or mapping.coarse_axis > 0
        for axis, dim in enumerate(mapping.dims):
            block, thread = self._block_id(axis), self._hardware(dialect.thread, axis)
            threads = self._hardware(dialect.threads, axis)
            position = f"({block}) * {threads} + {thread}"
            if self.together and axis == mapping.coarse_axis:
                across = f"({block}) * {threads} * {mapping.factor} + {thread}"
                position = f"({position}) * {mapping.factor}" if are_adjacent else across
            name = self._define(own_ids[dim], position)
            beyond.append(f"({name} >= {self.leaves[ir.global_size(dim)]})")
        text.add(f"if ({bare(' | '.join(beyond))}) return;")
        if self.together is None:
            return self._work_item(self._statements(), [self.leaves[each] for each in own_ids])

        dim = mapping.dims[mapping.coarse_axis]
        first, size = self.leaves[own_ids[dim]], self.leaves[ir.global_size(dim)]
        step = "1" if are_adjacent else self._hardware(dialect.threads, 0)
        for at, value in enumerate(self.together.params):
            last = self._define(value, f"{first} + {at} * {step}")
            if own_ids[dim] in self.narrowed:  # like this, the compiler sees which rows coincide
                low = f"(i32)((u32){self.low_halves[own_ids[dim]]} + {at} * {step})"
                self._define_low_half(value, low)
        with text.braces(f"if ({last} < {size})"):
            statements = self._statements()
            statements.prepare(self.together)
            if mapping.is_adjacent:
                statements.share(find_runs(self.together, self.kernel.aligned))
            statements.attempt(self.together, "one_by_one")
            text.add("return;")
        each = text.name("next")
        text.add("one_by_one: ;")
        text.add("#pragma unroll 1")
        head = f"for (i64 {each} = {first}; {each} <= {last} && {each} < {size}; {each} += {step})"
        with text.braces(head):
            self._define(own_ids[dim], each)
            self._work_item(self._statements(), [self.leaves[value] for value in own_ids])
