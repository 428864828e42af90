"""Emits the loads and stores that `records` has put together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lanewise.backends.cpu.arithmetic import stored
from lanewise.backends.cpu.code import YES, Operand, i64
from lanewise.backends.cpu.loads import Loads
from lanewise.backends.cpu.memory import Buffers
from lanewise.backends.cpu.records import is_contiguous
from lanewise.backends.cpu.stores import Stores
from lanewise.ir import nodes as ir


class Fields:
    def __init__(self, memory: Buffers) -> None:
        self.memory, self.records, self.width = memory, memory.plan.records, memory.width
        self.code, self.values, self.masks = memory.code, memory.values, memory.masks
        self.loads, self.stores = Loads(memory), Stores(memory)

    def load(self, op: ir.Load) -> Operand:
        """The first of a record's loads to be emitted does the work for all."""
        code, fields = self.code, self.records.loads.get(op, ())
        are_adjacent = self._is_shuffled(op, len(fields))
        lacks_mask = are_adjacent and not (self.masks.scope.full or self._can_mask(op))
        if not 0 < len(fields) <= self.width or lacks_mask:
            return self.loads.load(op)
        if (op, "field") not in code.available:
            load = self._load_adjacent if are_adjacent else self._load_apart
            vectors = load(op, len(fields), fields.index(op))
            code.available.update(zip(((x, "field") for x in fields), vectors, strict=True))
        x = code.available[op, "field"]
        x = code.make(x.type, f"freeze {x}") if op.buffer.space is ir.Space.PRIVATE else x
        return self.values.many.from_memory(x, op.buffer.type)

    def _is_shuffled(self, op: ir.Access, count: int) -> bool:
        """Whether whole vectors are moved. For records of 16 bytes, transposing is quicker."""
        return is_contiguous(op, self.memory.lanes) and count * op.buffer.type.size != 16

    def _can_mask(self, op: ir.Access) -> bool:
        return self.memory.plan.processor.has_masked_access(op.buffer.type.size)

    def _parts(self, start: Operand, element: str, count: int) -> Iterator[tuple[Operand, Operand]]:
        """The address and the mask of each of the `count` vectors that the lanes' records fill."""
        code, masks = self.code, self.masks
        for at in range(0, count * self.width, self.width):
            mask = code.shuffle(masks.current(), [(at + n) // count for n in range(self.width)])
            yield code.offset(start, element, i64(at)), masks.many.test(mask)

    def _load_adjacent(self, op: ir.Load, count: int, at: int) -> list[Operand]:
        code, length, element = self.code, count * self.width, stored(op.buffer.type)
        start = self.memory.element(
            op.buffer, code.binary("sub", self.values.scalar(op.args[0]), at)
        )
        if self.masks.scope.full:
            whole = code.load(f"<{length} x {element}>", start)
        else:
            parts = self._parts(start, element, count)
            whole = code.concatenate([code.masked_load(element, *part) for part in parts])
        return [code.shuffle(whole, range(field, length, count)) for field in range(count)]

    def _load_apart(self, op: ir.Load, count: int, at: int) -> list[Operand]:
        code, element = self.code, stored(op.buffer.type)
        places = (code.offset(place, element, i64(-at)) for place in self._places(op))
        runs = [code.load(f"<{count} x {element}>", place) for place in places]
        return self._transposed([code.concatenate(runs[n::count]) for n in range(count)])

    def _places(self, op: ir.Access) -> list[Operand]:
        """Each lane's address. Those that are off take that of one that is on."""
        code, masks, offset = self.code, self.masks, op.args[0]
        if masks.scope.full and offset.type.size == 8:
            offsets = [*map(masks.reader(offset, spill=False), map(i64, range(self.width)))]
        else:
            x = self.values.vector(offset)
            if not masks.scope.full:
                spare = self.values.splat(code.extract(x, masks.first_lane(masks.current())))
                x = code.select(masks.test(), x, spare)
            offsets = [*code.offsets(x)]
        return [self.memory.element(op.buffer, at) for at in offsets]

    def _transposed(self, rows: list[Operand]) -> list[Operand]:
        """Transposes each square of the matrix with these rows, by interleaving their halves."""
        count, half = len(rows), len(rows) // 2
        low = [n - n % count + n % count // 2 + n % 2 * self.width for n in range(self.width)]
        for _ in range(count.bit_length() - 1):
            rows = [*map(self.code.fenced, rows)]  # or LLVM would merge them into slower shuffles
            pairs = [self.code.concatenate(rows[n::half]) for n in range(half)]
            rows = [self.code.shuffle(x, [n + up for n in low]) for x in pairs for up in (0, half)]
        return [*map(self.code.fenced, rows)]

    def store(self, op: ir.Store) -> None:
        fields = self.records.stores.get(op)
        if fields is None:
            self.stores.store(op)
        elif fields:
            self._store_all(fields)

    def _store_all(self, fields: Sequence[ir.Store]) -> None:
        code, values, masks, memory = self.code, self.values, self.masks, self.memory
        count, first = len(fields), fields[0]

        def vectors() -> list[Operand]:
            return [values.many.to_memory(values.vector(x.args[1]), x.buffer.type) for x in fields]

        def adjacent() -> None:
            picks = [at % count * self.width + at // count for at in range(count * self.width)]
            place = memory.element(first.buffer, values.wide(values.scalar(first.args[0])))
            x = code.concatenate(vectors())
            if not is_masked:
                memory.streams.store(first, lambda: code.shuffle(x, picks), place, count)
                return
            for at, part in enumerate(self._parts(place, stored(first.buffer.type), count)):
                code.masked_store(code.shuffle(x, picks[at * self.width :][: self.width]), *part)

        def apart() -> None:
            rows = self._transposed(vectors())
            for lane, place in enumerate(self._places(first)):
                start = lane - lane % count
                code.store(code.shuffle(rows[lane % count], range(start, start + count)), place)

        def put(_: Operand, at: Operand, *scalars: Operand) -> None:
            place = memory.element(first.buffer, at)
            for field, x in enumerate(scalars):
                code.store(x, code.offset(place, x.type, i64(field)))

        def lane_by_lane() -> None:
            masks.each_lane([first.args[0], *(field.args[1] for field in fields)], None, put)

        are_adjacent = self._is_shuffled(first, count)
        if (masks.is_rare and not are_adjacent) or count > self.width:
            lane_by_lane()
            return
        is_masked = (
            are_adjacent and not masks.scope.full and memory.plan.processor.has_mask_registers
        )
        is_linear = memory.is_linear(first.args[0]) if are_adjacent else YES
        suits = is_linear if is_masked else code.both(is_linear, masks.all_on())
        code.either(suits, adjacent if are_adjacent else apart, lane_by_lane, likely=True)
