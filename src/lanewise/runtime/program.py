"""A kernel on one device, and the choice of the code that each of its launches runs."""

from __future__ import annotations

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import groupby
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from lanewise.driver.compiler import Compiler, GuardTest
from lanewise.driver.target import Artifact, Assumptions, Target
from lanewise.ir.nodes import Space
from lanewise.ir.signature import SIZE_WORDS, Arg, ArrayArg, ScalarArg, Signature, TupleArg
from lanewise.runtime import layout
from lanewise.runtime.tasks import Command, Task, Touch
from lanewise.support import locks

if TYPE_CHECKING:
    from lanewise.config import Options
    from lanewise.ir.nodes import Kernel

Code = TypeVar("Code")

_MOST_COMMANDS = 256  # that a program remembers
_MOST_EXACT = 6  # artifacts that assume all they can; later launches share one that assumes less
_NO_WORK = bytes(8)


class KernelSource(NamedTuple):
    """What a device makes a program of. All but device `python` take the IR."""

    ir: Kernel | None
    #: It may be left out for IR that was built by hand.
    signature: Signature | None = None
    function: Callable[..., Any] | None = None


class Program(ABC):
    """A kernel made ready for one device and one signature."""

    def __init__(self, device: Any, source: KernelSource) -> None:
        self.device, self.source = device, source
        words = list(_word_owners(source.signature.args if source.signature else ()))
        #: Each array argument, by the launch word that holds its address.
        self.arrays = {at: arg for at, arg in enumerate(words) if isinstance(arg, ArrayArg)}
        #: The words of the arrays that the kernel may change.
        self.written = {word for word, array in self.arrays.items() if array.writable}
        #: The rank and the element size of each array that it may touch.
        self.used = {word: (arg.ndim, arg.dtype.itemsize) for word, arg in self.arrays.items()}
        if source.ir is not None:
            passed = [buffer for buffer in source.ir.buffers() if buffer.space is Space.GLOBAL]
            self.used = {
                each.word: (len(each.shape), each.width * each.type.size) for each in passed
            }
            self.written = {buffer.word for buffer in source.ir.written()} & set(self.used)

        runs = groupby("x" if isinstance(arg, ScalarArg) else "s" for arg in words)
        pattern = "".join(f"{8 * len(list(run))}{code}" for code, run in runs)
        self._without_scalars = struct.Struct(pattern).unpack if "x" in pattern else None
        self._commands: dict[object, Command | _ByScalars] = {}

    @cached_property
    def address_words(self) -> list[int]:
        """All the launch words that hold an address."""
        buffers = self.source.ir.buffers(Space.GLOBAL) if self.source.ir else ()
        spares = (buffer.spare_word for buffer in buffers if buffer.spare_word is not None)
        return sorted({*self.arrays, *self.used, *spares})

    def command(self, words: bytes) -> Command:
        """What runs a launch. Launches that differ only in their scalars usually share one."""
        place = words if self._without_scalars is None else self._without_scalars(words)
        found = self._commands.get(place)
        if found is None:
            if len(self._commands) >= _MOST_COMMANDS:
                self._commands.clear()
            is_empty = _NO_WORK in (words[:8], words[8:16], words[16:24])
            found = self._commands[place] = _Idle(self, words) if is_empty else self._bind(words)
        if type(found) is _ByScalars:
            last = found.last
            if last[0] != words:
                results = found.test(found.unpack(words))
                last = found.last = words, found.commands.get(results) or found.add(results, words)
            return last[1]
        return found  # type: ignore[return-value]

    def task(self, words: bytes, keep: object = None) -> Task:
        return Task(self.command(words), words, keep)

    @abstractmethod
    def _bind(self, words: bytes) -> Command | _ByScalars:
        """The command for a launch that has work-items. This compiles what it needs."""

    def inspect(self, words: bytes) -> Mapping[str, Any]:
        """What such a launch runs: `optimized` IR, `source`, `assembly`, `registers`..."""
        return {}

    def stages(self, words: bytes) -> Sequence[tuple[str, Kernel]]:
        """Each stage of the compiler that such a launch goes through, with its output."""
        return ()


class KernelCommand(Command):
    """A program, for one index space and one set of arrays."""

    def __init__(self, program: Program, words: bytes) -> None:
        self.program, self.device, self._words = program, program.device, words

    def _find_touches(self) -> Sequence[Touch]:
        program, words = self.program, memoryview(self._words).cast("q")
        space, touches = None if self.device.is_host else self.device, []
        for word, (ndim, size) in program.used.items():
            address, *numbers = words[word : word + 1 + 2 * ndim]
            strides = tuple(size * step for step in numbers[ndim:])
            extent = layout.extent(address, tuple(numbers[:ndim]), strides, size)
            touches.append(Touch(space, *extent, word in program.written))
        return touches


class _Idle(KernelCommand):
    """A launch with no work-items."""

    def run(self, task: Task) -> None:
        pass


class _ByScalars:
    """The commands for one index space and set of arrays, where guards read scalar arguments."""

    def __init__(
        self, program: CompiledProgram, known: Assumptions, test: GuardTest, count: int
    ) -> None:
        self._program, self._known, self.test = program, known, test
        self.unpack = struct.Struct(f"{count}q").unpack
        self.commands: dict[tuple[int, ...], Command] = {}
        self.last: tuple[bytes, Any] = b"", None  # the latest words, and their command

    def add(self, results: tuple[int, ...], words: bytes) -> Command:
        code = self._program.code(_with_results(self._known, results))
        return self.commands.setdefault(results, self._program.bind(code, words))


class CompiledProgram(Program, Generic[Code]):
    """A program that is compiled for what holds at each launch, such as "no index is too large"."""

    def __init__(self, device: Any, source: KernelSource, target: Target, options: Options) -> None:
        super().__init__(device, source)
        assert source.ir is not None
        self.kernel, self.options = source.ir, options
        self._compiler = Compiler(source.ir, target, options)
        self._loaded: dict[Assumptions, Code] = {}

    @abstractmethod
    def load(self, artifact: Artifact) -> Code: ...

    @abstractmethod
    def bind(self, code: Code, words: bytes) -> Command: ...

    def code(self, wanted: Assumptions) -> Code:
        """Loaded code that assumes no more than this."""
        if wanted in self._loaded:
            return self._loaded[wanted]
        with locks.compiler:
            peers = [other for other in self._loaded if other.is_large == wanted.is_large]
            if len(peers) >= _MOST_EXACT:
                usable = [other for other in peers if wanted.common(other) == other]
                wanted = usable[0] if usable else reduce(Assumptions.common, peers, wanted)
            if wanted not in self._loaded:
                self._loaded[wanted] = self.load(self._compiler.compile(wanted))
            return self._loaded[wanted]

    def inspect(self, words: bytes) -> Mapping[str, Any]:
        return self._compiler.describe(self.assumptions(words))

    def stages(self, words: bytes) -> Sequence[tuple[str, Kernel]]:
        return self._compiler.stages(self.assumptions(words))

    def assumptions(self, words: bytes) -> Assumptions:
        numbers = memoryview(words).cast("q")
        known, test = self._compiler.assumptions(numbers)
        return known if test is None else _with_results(known, test(numbers))

    def _bind(self, words: bytes) -> Command | _ByScalars:
        known, test = self._compiler.assumptions(memoryview(words).cast("q"))
        if test is None:
            return self.bind(self.code(known), words)
        return _ByScalars(self, known, test, len(words) // 8)


def _with_results(known: Assumptions, results: tuple[int, ...]) -> Assumptions:
    return known._replace(results=(known.results or ()) + results)


def _word_owners(args: Sequence[Arg], start: int = SIZE_WORDS) -> Iterator[Arg | None]:
    """For each launch word, the scalar that it belongs to, or the array whose address it is."""
    yield from [None] * start
    for arg in args:
        if isinstance(arg, ArrayArg):
            yield from [arg, *[None] * (2 * arg.ndim)]
        elif isinstance(arg, ScalarArg):
            yield from [arg] * (2 if arg.dtype.kind == "c" else 1)
        elif isinstance(arg, TupleArg):
            yield from _word_owners(arg.items, 0)
