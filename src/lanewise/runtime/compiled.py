"""What the back ends that generate code share: variants of a kernel, and their place on disk."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from lanewise.ir.printer import format_kernel
from lanewise.runtime import cache, locks, trace
from lanewise.runtime.backend import Program

if TYPE_CHECKING:
    from lanewise.config import Options
    from lanewise.ir.nodes import Kernel
    from lanewise.passes.survey import Survey

Code = TypeVar("Code")

_MOST_EXACT = 6  # variants; later launches share one that assumes less
_MOST_RECENT = 64  # launches whose variant is remembered
_SHORT = 8  # items, below which a dimension does not fill a vector


class _Variant(NamedTuple):
    answers: tuple[int, ...] | None  # see `passes.survey`
    short_dims: tuple[int, ...]

    def common(self, other: _Variant) -> _Variant:
        """What both assume, with the shape that `other` was made for."""
        if self.answers is None or other.answers is None:
            return _Variant(None, other.short_dims)
        return _Variant(tuple(map(min, self.answers, other.answers)), other.short_dims)


class CompiledProgram(Program, Generic[Code]):
    """A program that is compiled for what holds at each launch, such as "no index is too large".

    A subclass turns optimised IR into a binary, and a binary into `Code` that it can call.
    Its `run` starts with `self.select(words)`.
    """

    def __init__(self, kernel: Kernel, options: Options, target: str) -> None:
        """`target` names the hardware and the code generator's version, for the cache key."""
        self.kernel, self.options, self.target = kernel, options, target
        text = f"{format_kernel(kernel)} {options} {target}".encode(errors="backslashreplace")
        self._key = cache.digest(text).hex()
        self._surveyed: tuple[Kernel, Survey] | None = None
        self._answers: Callable[[Sequence[int]], tuple[int, ...] | None] | None = None
        self._variants: dict[_Variant, Code] = {}
        self._recent: dict[bytes, Code] = {}

    @abstractmethod
    def lower(self, kernel: Kernel, small: set[Any]) -> Kernel:
        """The target's own passes. `small` holds the int64 values known to fit in an int32."""

    @abstractmethod
    def build(self, kernel: Kernel) -> dict[str, Any]:
        """Compiles lowered IR. The result goes in the cache, so `marshal` must accept it."""

    @abstractmethod
    def load(self, binary: dict[str, Any]) -> Code: ...

    @abstractmethod
    def describe(self, kernel: Kernel) -> Mapping[str, Any]:
        """The `source`, `assembly` and resource use of lowered IR."""

    def select(self, words: bytes) -> Code:
        """The code for this launch, compiled or read from the cache if it is new."""
        code = self._recent.get(words)
        if code is None:
            variant = self._variant(words)
            code = self._variants.get(variant)
            if code is None:
                with locks.compiler:
                    code = self._find_or_make(variant)
            if len(self._recent) >= _MOST_RECENT:
                self._recent.clear()
            self._recent[words] = code
        return code

    def prepare(self, words: bytes) -> None:
        self.select(words)

    def inspect(self, words: bytes) -> Mapping[str, Any]:
        from lanewise.passes.explain import explain

        with locks.compiler:
            kernel = self._lowered(self._variant(words))
            text = format_kernel(kernel, lines=True)
            return {"optimized": text, "explain": explain(kernel), **self.describe(kernel)}

    def stages(self, words: bytes) -> list[tuple[str, Kernel]]:
        """Each pass that such a launch goes through, with its output."""
        from lanewise.passes.pipeline import stage_log

        variant, log = self._variant(words), list[tuple[str, "Kernel"]]()
        token = stage_log.set(log)
        try:
            with locks.compiler:
                self._surveyed = None  # so that the first passes run again, into the log
                log.append(("lower", self._lowered(variant)))
        finally:
            stage_log.reset(token)
        return log

    def _variant(self, words: bytes) -> _Variant:
        if self._answers is None:
            with locks.compiler:
                self._answers = self._load_questions()
        numbers = memoryview(words).cast("q")
        short: tuple[int, ...] = ()
        if self.kernel.ndim > 1 and self.kernel.local_size is None:
            short = tuple(dim for dim in range(self.kernel.ndim) if numbers[dim] < _SHORT)
        return _Variant(self._answers(numbers), short)

    def _load_questions(self) -> Callable[[Sequence[int]], tuple[int, ...] | None]:
        code = cache.load(self._key)
        if code is None:
            code = compile(self._survey()[1].source, "<launch questions>", "exec")
            cache.store(self._key, code)
        names: dict[str, Any] = {}
        exec(code, names)
        return names.pop("answers")

    def _survey(self) -> tuple[Kernel, Survey]:
        from lanewise.passes.pipeline import before_launch

        self._surveyed = self._surveyed or before_launch(self.kernel, self.options)
        return self._surveyed

    def _lowered(self, variant: _Variant) -> Kernel:
        from lanewise.passes.pipeline import for_launch

        kernel, small = for_launch(*self._survey(), variant.answers, self.options)
        self._surveyed = None  # it is large, and most kernels need no second variant
        return self.lower(kernel._replace(short_dims=variant.short_dims), small)

    def _find_or_make(self, variant: _Variant) -> Code:
        if variant not in self._variants and len(self._variants) >= _MOST_EXACT:
            usable = [other for other in self._variants if variant.common(other) == other]
            variant = usable[0] if usable else reduce(_Variant.common, self._variants, variant)
        if variant not in self._variants:
            answers = None if variant.answers is None else bytes(variant.answers).hex()
            key = f"{self._key} {answers} {variant.short_dims}"
            facts = {"target": self.target.split()[0], "opt": self.options.opt}
            binary = cache.load(key)
            event = "compile" if binary is None else "cache hit"
            with trace.record(event, self.kernel.name, **facts):
                if binary is None:
                    binary = self.build(self._lowered(variant))
                    cache.store(key, binary)
                self._variants[variant] = self.load(binary)
        return self._variants[variant]
