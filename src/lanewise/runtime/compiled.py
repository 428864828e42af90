"""What the back ends that generate code share: variants of a kernel, and their place on disk."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from lanewise.runtime.backend import Program

if TYPE_CHECKING:
    from lanewise.config import Options
    from lanewise.ir.nodes import Kernel

Code = TypeVar("Code")


class CompiledProgram(Program, Generic[Code]):
    """A program that is compiled for what holds at each launch, such as "no index is too large".

    A subclass turns optimised IR into a binary, and a binary into `Code` that it can call.
    Its `run` starts with `self.select(words)`.
    """

    def __init__(self, kernel: Kernel, options: Options, target: str) -> None:
        """`target` names the hardware and the code generator's version, for the cache key."""
        self.kernel, self.options, self.target = kernel, options, target
        self._code: Code | None = None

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
        if self._code is None:
            self._code = self.load(self.build(self.lower(self.kernel, set())))
        return self._code

    def prepare(self, words: bytes) -> None:
        self.select(words)

    def inspect(self, words: bytes) -> Mapping[str, Any]:
        from lanewise.ir.printer import format_kernel

        kernel = self.lower(self.kernel, set())
        return {"optimized": format_kernel(kernel, lines=True), **self.describe(kernel)}
