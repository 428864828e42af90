"""Writes the text of one LLVM function.

Variables are stack slots, which LLVM turns into registers; so nothing here needs a phi.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lanewise.backends.cpu.outline import NAME, PIECE_LINES, Outliner, Piece


class Operand(NamedTuple):
    type: str
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


class Slot(NamedTuple):
    type: str
    pointer: Operand

    @property
    def align(self) -> int:
        """An array starts a cache line, so that none of its whole vectors lies in two."""
        return {"[": 64, "<": 32}.get(self.type[0], 8)


YES, NO = Operand("i1", "true"), Operand("i1", "false")
#: The function's parameters, which the thread pool passes. It runs the tasks from BEGIN up to END.
WORDS, THREAD, SCRATCH = (Operand("ptr", name) for name in ("%words", "%thread", "%scratch"))
BEGIN, END = Operand("i64", "%begin"), Operand("i64", "%end")
#: What is worked out here if both operands are int64s that are not negative.
_FOLDED: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "udiv": operator.floordiv,
    **dict.fromkeys(("umin", "smin"), min),
    "smax": max,
}
_MAY_TRAP = "udiv", "urem", "sdiv", "srem"
_ODDS = {None: "", True: ", !prof !0", False: ", !prof !1"}


def i64(number: int) -> Operand:
    return Operand("i64", str(number))


def literal(x: Operand) -> int | None:
    """The value of an integer constant that is not negative, or of a vector of one."""
    text = x.text.rstrip(")").rpartition(" ")[2]
    return int(text) if text.isdecimal() else None


def _folded(op: str, a: Operand, b: Operand | int) -> Operand | None:
    """LLVM keeps an array in registers only if its offsets are constants already."""
    if a.type != "i64" or (function := _FOLDED.get(op.partition(" ")[0])) is None:
        return None
    x, y = literal(a), literal(b) if isinstance(b, Operand) else b
    if x is not None and y is not None and y >= 0:
        return i64(number) if 0 <= (number := function(x, y)) < 2**63 else None
    return a if (function, y) in ((operator.add, 0), (operator.sub, 0), (operator.mul, 1)) else None


def zero(type: str) -> Operand:
    return Operand(type, "zeroinitializer")


def like(type: str, element: str) -> str:
    """The type with the shape of `type` and another element."""
    return f"{type[: type.index(' x ')]} x {element}>" if type[0] == "<" else element


def element_of(type: str) -> str:
    return type[type.index(" x ") + 3 : -1] if type[0] == "<" else type


def suffix(type: str) -> str:
    """A type as it is spelled in the name of an intrinsic."""
    element = element_of(type)
    name = {"float": "f32", "double": "f64", "ptr": "p0"}.get(element, element)
    return f"v{type[1 : type.index(' ')]}{name}" if type[0] == "<" else name


def module_text(globals: dict[str, str]) -> str:
    return "\n".join([
        *globals.values(),
        '!0 = !{!"branch_weights", i32 2000, i32 1}',
        '!1 = !{!"branch_weights", i32 1, i32 2000}',
        "!2 = !{}",
        "!3 = !{i32 1}",
    ])  # fmt: skip


class LlvmFunction:
    def __init__(self, globals: dict[str, str], has_avx512: bool, hoists: bool) -> None:
        """`globals` has the text of the module's declarations, tables and finished functions."""
        self.globals, self.has_avx512 = globals, has_avx512
        self.entry: list[str] = []
        self.lines: list[str | Piece] = []
        self.types = {x.text: x.type for x in (WORDS, THREAD, SCRATCH, BEGIN, END)}
        #: The values that every path to here has computed. A branch removes its own when it ends.
        self.available: dict[object, Operand] = {}
        #: Where to jump to run this vector again by the general code, while that does no harm.
        self.retry: str | None = None
        self.retries = 0  # the jumps there so far
        #: Whether `pure` may leave to the function's start what depends only on the launch.
        self.hoists = hoists
        self._hoisted: dict[str, Operand] = {}  # by their instructions
        self._fixed: set[str] = set()  # their names
        self._names = 0

    def define(self, name: str, header: str) -> None:
        """Adds the finished function to the module."""
        functions = {name: (header, [*self.entry, *(x for x in self.lines if isinstance(x, str))])}
        if any(isinstance(line, Piece) for line in self.lines):
            outliner = Outliner(name, self.entry, self.lines, self.types)
            functions = outliner.functions | {name: (header, outliner.lines)}
        for each, (header, lines) in functions.items():
            # LLVM does not align the stack for its spills. One that lies in two cache lines is
            # slow, and one that lies in two pages can halve a loop's speed.
            first = f'define {header} nounwind alignstack(64) "min-legal-vector-width"="512" {{'
            self.globals[each] = "\n".join([first, *lines, "}"])

    def cut(self, start: int) -> int:
        """If the lines since `start` are many, makes a piece of them. Returns the next start."""
        if len(self.lines) - start < PIECE_LINES:
            return start
        self.lines[start:] = [Piece(self.lines[start:])]
        return start + 1

    def name(self, stem: str = "v") -> str:
        self._names += 1
        return f"{stem}{self._names}"

    # Instructions

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def make(self, type: str, instruction: str) -> Operand:
        result = f"%{self.name()}"
        self.lines.append(f"  {result} = {instruction}")
        self.types[result] = type
        return Operand(type, result)

    def pure(self, type: str, instruction: str) -> Operand:
        """As `make`, for an instruction that may be shared with an earlier one."""
        if known := self.available.get(instruction) or self._hoisted.get(instruction):
            return known
        may_move = self.hoists and not instruction.startswith(_MAY_TRAP)
        if may_move and self._fixed.issuperset(NAME.findall(instruction)):
            return self.once(type, instruction)
        return self.available.setdefault(instruction, self.make(type, instruction))

    def once(self, type: str, instruction: str) -> Operand:
        """As `at_entry`, for a value that depends only on the launch."""
        if instruction not in self._hoisted:
            self._hoisted[instruction] = result = self.at_entry(type, instruction)
            self._fixed.add(result.text)
        return self._hoisted[instruction]

    def is_fixed(self, x: Operand) -> bool:
        """Whether `x` depends only on the launch, and what is computed from it alone is hoisted."""
        return self.hoists and x.text in self._fixed

    def at_entry(self, type: str, instruction: str) -> Operand:
        result = f"%{self.name()}"
        self.entry.append(f"  {result} = {instruction}")
        self.types[result] = type
        return Operand(type, result)

    def binary(self, op: str, a: Operand, b: Operand | int) -> Operand:
        return _folded(op, a, b) or self.pure(a.type, f"{op} {a}, {self._operand(a, b)}")

    def compare(self, test: str, a: Operand, b: Operand | int) -> Operand:
        op = "icmp" if element_of(a.type)[0] == "i" else "fcmp"
        return self.pure(like(a.type, "i1"), f"{op} {test} {a}, {self._operand(a, b)}")

    def _operand(self, a: Operand, b: Operand | int) -> str:
        if isinstance(b, Operand):
            return b.text
        return f"splat ({element_of(a.type)} {b})" if a.type[0] == "<" else str(b)

    def both(self, *tests: Operand) -> Operand:
        result = YES
        for test in tests:
            if test != YES:
                result = test if result == YES else self.binary("and", result, test)
        return result

    def select(self, test: Operand, a: Operand, b: Operand) -> Operand:
        if self.has_avx512 and test.type[0] == "<":
            a, b = self.fenced(a), self.fenced(b)
        return self.pure(a.type, f"select {test}, {a}, {b}")

    def extreme(self, a: Operand, b: Operand, is_least: bool) -> Operand:
        """For floats, `a if a < b else b` or the reverse choice, which is one instruction on x86.

        LLVM sees that only if the test and the select have the same operands, fences included.
        """
        a, b = (self.fenced(x) if self.has_avx512 else x for x in (a, b))
        first, second = (a, b) if is_least else (b, a)
        return self.pure(a.type, f"select {self.compare('olt', a, b)}, {first}, {second}")

    def fenced(self, x: Operand) -> Operand:
        """`x`, with the op that made it hidden from whatever uses it.

        For AVX-512, LLVM 20 to 22 can merge a select with a blend of bits, such as
        `a & ~31 | b & 31`, into a masked `vpternlog` whose truth table is wrong.
        """
        element = element_of(x.type)
        real = {"i32": "float", "i64": "double"}.get(element, element)
        if x.text[0] != "%" or real not in ("float", "double"):
            return x
        fenced = self.intrinsic("arithmetic.fence", self.convert("bitcast", x, real))
        return self.convert("bitcast", fenced, element)

    def opaque(self, x: Operand) -> Operand:
        """`x`, such that LLVM spends no register of a loop on counting what is computed from it."""
        return self.pure(x.type, f"freeze {x}")

    def convert(self, op: str, x: Operand, element: str) -> Operand:
        type = like(x.type, element)
        return x if type == x.type else self.pure(type, f"{op} {x} to {type}")

    def call(self, type: str, function: str, *args: Operand) -> Operand:
        text = self._call_text(type, function, args)
        if type == "void":
            self.do(text)
            return NO
        return self.make(type, text)

    def _call_text(self, type: str, function: str, args: Sequence[Operand], flags: str = "") -> str:
        params = ", ".join(arg.type for arg in args)
        self.globals.setdefault(function, f"declare {type} @{function}({params}) nounwind")
        return f"call {flags}{type} @{function}({', '.join(map(str, args))})"

    def intrinsic(self, name: str, *args: Operand, flags: str = "") -> Operand:
        """Calls one that touches no memory, so that the result may be shared."""
        if len(args) == 2 and (folded := _folded(name, *args)):
            return folded
        type = args[0].type
        return self.pure(type, self._call_text(type, f"llvm.{name}.{suffix(type)}", args, flags))

    def splat(self, x: Operand, count: int) -> Operand:
        type = f"<{count} x {x.type}>"
        first = self.pure(type, f"insertelement {type} poison, {x}, i64 0")
        return self.pure(
            type, f"shufflevector {first}, {type} poison, <{count} x i32> zeroinitializer"
        )

    def shuffle(self, x: Operand, picks: range | list[int]) -> Operand:
        order = f"<{len(picks)} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"
        type = f"<{len(picks)} x {element_of(x.type)}>"
        return self.pure(type, f"shufflevector {x}, {x.type} poison, {order}")

    def concatenate(self, parts: Sequence[Operand]) -> Operand:
        """Vectors of one type, one after another. The last is repeated up to a power of two."""
        while len(parts) > 1:
            count = 2 * int(parts[0].type[1 : parts[0].type.index(" ")])
            order = f"<{count} x i32> <{', '.join(f'i32 {pick}' for pick in range(count))}>"
            type = f"<{count} x {element_of(parts[0].type)}>"
            pairs = zip(parts[::2], [*parts[1::2], parts[-1]], strict=False)
            parts = [self.pure(type, f"shufflevector {a}, {b}, {order}") for a, b in pairs]
        return parts[0]

    def extract(self, x: Operand, lane: Operand) -> Operand:
        return self.pure(element_of(x.type), f"extractelement {x}, {lane}")

    def offsets(self, x: Operand) -> Iterator[Operand]:
        """Each lane of a vector of signed integers, as an int64.

        Leaving a vector register is slow, so int32s leave it in pairs.
        """
        count = int(x.type[1 : x.type.index(" ")])
        if element_of(x.type) != "i32" or count % 2:
            yield from (self.convert("sext", self.extract(x, i64(n)), "i64") for n in range(count))
            return
        type = f"<{count // 2} x i64>"
        pairs = self.pure(type, f"bitcast {x} to {type}")
        for n in range(count // 2):
            # The empty assembly keeps LLVM from extracting the halves one by one after all.
            pair = self.pure("i64", f'call i64 asm "", "=r,0"({self.extract(pairs, i64(n))})')
            yield self.convert("sext", self.convert("trunc", pair, "i32"), "i64")
            yield self.binary("ashr", pair, 32)

    def vector_of(self, type: str, lanes: Iterable[Operand]) -> Operand:
        x = Operand(type, "poison")
        for at, lane in enumerate(lanes):
            x = self.make(type, f"insertelement {x}, {lane}, i64 {at}")
        return x

    # Memory

    def offset(self, pointer: Operand, type: str, count: Operand) -> Operand:
        return self.pure(like(count.type, "ptr"), f"getelementptr {type}, {pointer}, {count}")

    def load(self, type: str, pointer: Operand, align: int = 1) -> Operand:
        return self.make(type, f"load {type}, {pointer}, align {align}")

    def store(self, value: Operand, pointer: Operand, align: int = 1) -> None:
        self.do(f"store {value}, {pointer}, align {align}")

    def masked_load(self, element: str, pointer: Operand, mask: Operand) -> Operand:
        type = like(mask.type, element)
        name = f"llvm.masked.load.{suffix(type)}.p0"
        return self.call(type, name, pointer, Operand("i32", "1"), mask, zero(type))

    def masked_store(self, x: Operand, pointer: Operand, mask: Operand) -> None:
        name = f"llvm.masked.store.{suffix(x.type)}.p0"
        self.call("void", name, x, pointer, Operand("i32", "1"), mask)

    def gather(self, type: str, pointers: Operand) -> Operand:
        name = f"llvm.masked.gather.{suffix(type)}.{suffix(pointers.type)}"
        everyone = Operand(like(type, "i1"), "splat (i1 true)")
        return self.call(type, name, pointers, Operand("i32", "1"), everyone, zero(type))

    def scatter(self, x: Operand, pointers: Operand, mask: Operand) -> None:
        """Stores the lanes that are on, in order."""
        name = f"llvm.masked.scatter.{suffix(x.type)}.{suffix(pointers.type)}"
        self.call("void", name, x, pointers, Operand("i32", "1"), mask)

    def slot(self, type: str, first: Operand | None = None) -> Slot:
        slot = Slot(type, self.at_entry("ptr", f"alloca {type}, align {Slot(type, NO).align}"))
        if first:
            self.set(slot, first)
        return slot

    def variable(self, first: Operand) -> Slot:
        return self.slot(first.type, first)

    def get(self, slot: Slot) -> Operand:
        return self.load(slot.type, slot.pointer, slot.align)

    def set(self, slot: Slot, value: Operand) -> None:
        self.store(value, slot.pointer, slot.align)

    # Control flow

    def place(self, label: str) -> None:
        """Falls through into `label`."""
        self.lines += (f"  br label %{label}", f"{label}:")

    def jump(self, label: str) -> None:
        self.lines += (f"  br label %{label}", f"{self.name('dead')}:")

    def jump_if(self, test: Operand, label: str, likely: bool | None = None) -> None:
        rest = self.name("on")
        self.lines += (f"  br {test}, label %{label}, label %{rest}{_ODDS[likely]}", f"{rest}:")

    def jump_unless(self, test: Operand, label: str, likely: bool | None = None) -> None:
        """`likely` is about the test."""
        rest = self.name("on")
        self.lines += (f"  br {test}, label %{rest}, label %{label}{_ODDS[likely]}", f"{rest}:")

    def expect(self, test: Operand) -> Operand:
        """If the vector can be retried, does so unless `test` holds. Returns what is left of it."""
        if self.retry is None or test == YES:
            return test
        if ("expected", test) not in self.available:
            self.jump_unless(test, self.retry, likely=True)
            self.available["expected", test] = YES
            self.retries += 1
        return YES

    @contextmanager
    def escapable(self) -> Iterator[str]:
        """Code that can jump to the given label, which is at its end."""
        end, depth = self.name("end"), len(self.available)
        yield end
        while len(self.available) > depth:
            self.available.popitem()
        self.place(end)

    @contextmanager
    def when(self, test: Operand, likely: bool | None = None) -> Iterator[None]:
        with self.escapable() as end:
            self.jump_unless(test, end, likely)
            yield

    def either(
        self,
        test: Operand,
        then: Callable[[], object],
        otherwise: Callable[[], object],
        likely: bool | None = None,
    ) -> None:
        if test == YES:
            then()
            return
        with self.escapable() as end:
            with self.when(test, likely):
                then()
                self.jump(end)
            otherwise()

    def choose(
        self, test: Operand, type: str, usual: Callable[[], Operand], rare: Callable[[], Operand]
    ) -> Operand:
        if test == YES:
            return usual()
        result = self.slot(type)
        self.either(test, lambda: self.set(result, usual()), lambda: self.set(result, rare()), True)
        return self.get(result)

    @contextmanager
    def loop(self) -> Iterator[str]:
        """Repeats some code until it jumps to the given label."""
        with self.escapable() as end:
            self.place(top := self.name("loop"))
            yield end
            self.jump(top)

    @contextmanager
    def count(self, begin: Operand, end: Operand) -> Iterator[Operand]:
        """Counts from `begin` up to `end`, which is greater."""
        counter = self.variable(begin)
        with self.loop() as done:
            yield (at := self.get(counter))
            self.set(counter, following := self.binary("add nuw nsw", at, 1))
            self.jump_if(self.compare("eq", following, end), done)
