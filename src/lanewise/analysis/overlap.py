"""Do two work-items, or two iterations of a loop, meet at one element?

The proof that they do not
--------------------------
Suppose that one reaches an access, another reaches a second access, and the offsets are equal.
Each offset is a sum of variables times factors, like the digits of a number. If the largest factor
exceeds all that the rest can differ by, its variable is equal on both sides, and the same is then
asked of the rest. A checked index that is equal gives a new equation, for what was checked. If all
the counters come out equal, the two were one and the same.

Such steps often depend on sizes, strides and arguments: `a[i * n + j]` needs `j < n`. So the answer
is a condition, which `emit` turns into IR. It is False if there is no proof. To show that two
work-items do meet, `races` looks for an example.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from lanewise.analysis.affine import ZERO, AffineForms, Invariance
from lanewise.analysis.polynomials import Condition, Polynomial, Symbols, all_of, any_of
from lanewise.analysis.queries import implied, uses
from lanewise.ir import nodes as ir
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64

#: (value, limit, gap) says that `value + gap <= limit`.
Limit = tuple[Value, Value, int]


class Overlaps:
    """Compares the accesses in `body`, as made by two runs that differ in some of `counters`.

    The counters are ids, or the counter of a `For` in `body`. For the iterations of a loop inside a
    kernel, `body` should hold only that loop, so that what comes before it counts as invariant.
    """

    def __init__(
        self, body: Block, counters: Sequence[Value], local_size: Sequence[int] | None = None
    ) -> None:
        self.body, self.counters, self.local_size = body, counters, local_size
        self.invariance = Invariance(body, any(isinstance(x, ir.Id) for x in counters))
        self.symbols = Symbols()
        self._limits: dict[Op, tuple[Limit, ...]] = {}
        self._find_limits(body, ())
        self._forms: dict[tuple[Limit, ...], AffineForms] = {}
        self._proved: dict[object, Condition] = {}
        self.forms = self._forms_under(())

    def apart(self, a: ir.Access, b: ir.Access) -> Condition:
        """When no two runs touch the same memory, one at `a` and the other at `b`."""
        if a.buffer is not b.buffer:
            return self.disjoint(a.buffer, b.buffer)
        return all_of(self.indices_differ(a, b), self._has_distinct_elements(a.buffer))

    def indices_differ(self, a: ir.Access, b: ir.Access) -> Condition:
        """As `apart`, within one array whose elements are taken not to share memory."""
        condition = self._prove(self.forms, a, b)
        shared = tuple(limit for limit in self._limits[a] if limit in self._limits[b])
        if condition is True or not shared:
            return condition
        return any_of(condition, self._prove(self._forms_under(shared), a, b))

    def disjoint(self, a: ir.Buffer, b: ir.Buffer) -> Condition:
        """When two buffers share no memory."""
        if a is b or a.space is not ir.Space.GLOBAL or b.space is not ir.Space.GLOBAL:
            return a is not b
        less, (low, high), (start, end) = self.symbols.less, self._extent(a), self._extent(b)
        separate = any_of(less(high - 1, start), less(end - 1, low))
        if len(a.shape) != 1 or len(b.shape) != 1 or isinstance(a.strides[0], ir.Const):
            return separate
        # Two columns of one matrix have the same stride, and start less than that apart.
        step, other_step = (self.forms.form(x.strides[0]) * _item_size(x) for x in (a, b))
        gap = self.symbols.abs(self.address(a) - self.address(b))
        size = max(_item_size(a), _item_size(b))
        same_step = all_of(less(step - 1, other_step), less(other_step - 1, step))
        return any_of(separate, all_of(same_step, less(size - 1, gap), less(gap + size - 1, step)))

    def distinct(self, a: Op, b: Op) -> Condition:
        """When two ops that use memory use different memory, within one run."""
        if not (isinstance(a, ir.Access) and isinstance(b, ir.Access) and a.buffer is b.buffer):
            pairs = product(dict.fromkeys(a.reads + a.writes), dict.fromkeys(b.reads + b.writes))
            return all_of(*(self.disjoint(*pair) for pair in pairs))
        never = self._equate(self.forms, a, b).impossible
        is_laid_out = self._has_distinct_elements(a.buffer)
        return bool(self.distance(a, b)) or all_of(never, self.forms.validity, is_laid_out)

    def distance(self, a: ir.Access, b: ir.Access) -> int | None:
        """The difference of two offsets within one run, if that is a constant."""
        return (self.forms.form(a.args[0]) - self.forms.form(b.args[0])).constant

    def emit(self, build: Builder, condition: Condition) -> Value:
        """Emits a condition, at a place before `body`."""
        outside = uses(self.body) - self.invariance.inside
        block = build.block(lambda: [self.symbols.emit(build, condition, outside)])
        return build.emit(ir.Guard, (), [block.results[0].type], [block])[0]

    def _find_limits(self, block: Block, limits: tuple[Limit, ...]) -> None:
        """Notes, for each access, what the conditions around it say, as `if j < n:` does."""
        varies = self.invariance.varies
        for op in block.ops:
            if isinstance(op, ir.Access):
                self._limits[op] = limits
            for inner in op.blocks:
                tests = implied(op.args[0], inner is op.blocks[0]) if isinstance(op, ir.If) else ()
                found = (
                    (value, limit, int(prim is Prim.LT))
                    for prim, value, limit in tests
                    if prim in (Prim.LT, Prim.LE) and varies(value) and not varies(limit)
                )
                self._find_limits(inner, (*limits, *found))

    def _forms_under(self, limits: tuple[Limit, ...]) -> AffineForms:
        if limits not in self._forms:
            table = {value: (limit, gap) for value, limit, gap in limits}
            self._forms[limits] = AffineForms(self.invariance, self.symbols, self.local_size, table)
        return self._forms[limits]

    def _prove(self, forms: AffineForms, a: ir.Access, b: ir.Access) -> Condition:
        key = forms, a.buffer.space, a.buffer.strides, a.args[0], b.args[0]
        if key not in self._proved:
            self._proved[key] = self._prove_anew(forms, a, b)
        return self._proved[key]

    def _prove_anew(self, forms: AffineForms, a: ir.Access, b: ir.Access) -> Condition:
        proof = self._equate(forms, a, b)
        is_local = a.buffer.space is ir.Space.LOCAL  # then each group has its own
        counters = (x for x in self.counters if not (is_local and _is_group_id(x)))
        same = all_of(*(proof.equal.get(forms.counters.get(x), False) for x in counters))
        return all_of(any_of(same, proof.impossible), forms.validity)

    def _equate(self, forms: AffineForms, a: ir.Access, b: ir.Access) -> _Proof:
        proof = _Proof(forms)
        sides = [forms.form(access.args[0]) for access in (a, b)]
        strides = [x for x in a.buffer.strides if isinstance(x, ir.Param)]
        if not any(self._hides(access.args[0], strides) for access in (a, b)):
            for stride in strides:  # what multiplies a stride is the index along that axis
                (number,) = forms.form(stride).symbols
                indices, sides = map(list, zip(*(x.split(number) for x in sides), strict=True))
                proof.equate(*indices)
        proof.equate(*sides)
        return proof

    def _hides(self, offset: Value, strides: Sequence[Value]) -> bool:
        """Whether a stride may be in a part of an offset that is not a sum or a product.

        That is so for a view that is chosen as the kernel runs.
        """
        pending, seen = [(offset, False)] if strides else [], set()
        while pending:
            value, is_hidden = item = pending.pop()
            op = value.op
            if item in seen or value in self.invariance.loops or isinstance(op, ir.Index | ir.Load):
                continue
            seen.add(item)
            if isinstance(op, ir.Apply) and value in self.invariance.inside:
                varying = sum(map(self.invariance.varies, op.args))
                is_plain = op.prim is Prim.ADD or (op.prim is Prim.MUL and varying < 2)
                pending += ((arg, is_hidden or not is_plain) for arg in op.args)
            elif not isinstance(value, ir.Leaf) or (is_hidden and value in strides):
                return True
        return False

    def _has_distinct_elements(self, buffer: ir.Buffer) -> Condition:
        """When different indices mean different memory, which a stride of zero would spoil."""
        if buffer.space is not ir.Space.GLOBAL:
            return True
        less, form = self.symbols.less, self.forms.form
        axes = [
            (form(size), self.symbols.abs(form(stride)))
            for size, stride in zip(buffer.shape, buffer.strides, strict=True)
        ]

        def is_within(inner: tuple[Polynomial, Polynomial], stride: Polynomial) -> Condition:
            size, step = inner
            return less(step * (size - 1) if len(axes) == 2 else step * size - 1, stride)

        return all_of(
            *(any_of(less(0, step), less(size, 2)) for size, step in axes),
            *(
                any_of(is_within(x, y[1]), is_within(y, x[1]), less(x[0], 2), less(y[0], 2))
                for x, y in combinations(axes, 2)
            ),
        )

    def address(self, buffer: ir.Buffer) -> Polynomial:
        return self.forms.form(ir.Param(I64, buffer.word, f"{buffer.name}_address"))

    def _extent(self, buffer: ir.Buffer) -> tuple[Polynomial, Polynomial]:
        """Where a global buffer's bytes start and end."""
        low, high = self.address(buffer), self.address(buffer) + _item_size(buffer)
        for size, stride in zip(buffer.shape, buffer.strides, strict=True):
            last, step = (self.forms.form(size) - 1) * _item_size(buffer), self.forms.form(stride)
            low += last * self.symbols.derived(Prim.MIN, step, ZERO)
            high += last * self.symbols.derived(Prim.MAX, step, ZERO)
        return low, high


def contested_stores(kernel: ir.Kernel) -> list[int]:
    """The places, among a kernel's ops, of the stores whose indices two work-items may share."""
    dims, local_size = range(kernel.ndim), kernel.local_size
    kinds = (ir.IdKind.LOCAL, ir.IdKind.GROUP) if local_size else (ir.IdKind.GLOBAL,)
    ids = [ir.Id(kind, dim) for kind in kinds for dim in dims]
    overlaps = Overlaps(kernel.body, ids, local_size)
    return [
        at
        for at, op in enumerate(kernel.body.walk())
        if isinstance(op, ir.Store) and op.buffer.space is not ir.Space.PRIVATE
        if overlaps.indices_differ(op, op) is not True
    ]


def _item_size(buffer: ir.Buffer) -> int:
    return buffer.type.size * buffer.width


def _is_group_id(value: Value) -> bool:
    return isinstance(value, ir.Id) and value.kind is ir.IdKind.GROUP


class _Proof:
    """Draws conclusions from equations whose left side is one run's, and right side another's."""

    def __init__(self, forms: AffineForms) -> None:
        self.forms, self.symbols = forms, forms.symbols
        #: When each variable is the same in both runs.
        self.equal: dict[int | None, Condition] = {}
        #: When the equations have no solution at all.
        self.impossible: Condition = False
        self._parts: dict[object, Condition] = {}  # when a quotient or a remainder is the same

    def equate(self, a: Polynomial, b: Polynomial, given: Condition = True) -> None:
        """Uses `a == b`, which is known if `given` holds."""
        forms, less = self.forms, self.symbols.less
        common = Polynomial(tuple(x for x in b.terms if forms.variables.keys().isdisjoint(x[0])))
        a, b = a - common, b - common
        out_of_reach = a != b and any_of(*(less(gap, 0) for gap in self._gaps(a, b)))
        self.impossible = any_of(self.impossible, all_of(given, out_of_reach))
        for factor, left, right in self._digits(a, b):
            a, b = a.split(left)[1], b.split(right)[1]
            given = all_of(given, self._exceeds(factor, a, b))
            if given is False:
                return
            self._identify(left, right, given)

    def _digits(self, a: Polynomial, b: Polynomial) -> Iterator[tuple[Polynomial, int, int]]:
        """Pairs the variables that have the same factor. Those that look largest come first."""
        left, right = ({n: x.split(n)[0] for n in self.forms.varying(x)} for x in (a, b))

        def magnitude(number: int) -> tuple[int, int]:
            return max((len(monomial), abs(x)) for monomial, x in left[number].terms)

        for number in sorted(left, key=magnitude, reverse=True):
            partners = [other for other, factor in right.items() if factor == left[number]]
            if partners:
                partner = number if number in partners else partners[0]
                yield right.pop(partner), number, partner

    def _gaps(self, a: Polynomial, b: Polynomial) -> Iterator[Polynomial | None]:
        """The most that `a - b` can be, and the most that `b - a` can be."""
        for x, y in (a, b), (b, a):
            high, low = self.forms.highest(x), self.forms.highest(-y)
            yield high + low if high and low else None

    def _exceeds(self, size: Polynomial, a: Polynomial, b: Polynomial) -> Condition:
        """When `abs(a - b) < abs(size)`."""
        gaps = list(self._gaps(a, b))
        return any_of(*(all_of(*(self.symbols.less(x, n) for x in gaps)) for n in (size, -size)))

    def _identify(self, left: int, right: int, given: Condition) -> None:
        """Uses that a variable in one run equals a variable in the other."""
        if left == right:
            self.equal[left] = any_of(self.equal.get(left, False), given)
        x, y = self.forms.variables[left], self.forms.variables[right]
        if not (x.source and y.source) or (x.prim, x.divisor) != (y.prim, y.divisor):
            return
        settles: Condition = x.prim is None
        if x.prim is Prim.MOD:
            settles = self._exceeds(x.divisor, x.source, y.source)
            if x.is_index:
                signs = (self.forms.highest(-source) for source in (x.source, y.source))
                settles = any_of(settles, all_of(*(self.symbols.less(s, 1) for s in signs)))
        if x.prim and not x.is_index:  # a quotient and its remainder settle the dividend together
            key = x.source, y.source, x.divisor
            other = self._parts.get((Prim.MOD if x.prim is Prim.FLOOR_DIV else Prim.FLOOR_DIV, key))
            self._parts[x.prim, key] = given
            settles = any_of(settles, other or False)
        if settles is not False:
            self.equate(x.source, y.source, all_of(given, settles))
