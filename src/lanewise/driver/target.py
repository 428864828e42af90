"""What a back end gives the compiler, and what it gets back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from lanewise.config import Options
    from lanewise.ir.nodes import Kernel, Site
    from lanewise.passes.pipeline import Stage

#: The most that a GPU's thread loads at once, from an address that is a multiple of it.
VECTOR_BYTES = 16


class Target(ABC):
    """A kind of hardware, and the way from IR to its code. It holds no state of a launch."""

    #: Names the hardware and the code generator's version, for the cache key.
    name: str
    #: Whether it emits vectors itself, and so has a use for more guards (see `find_guards`).
    has_vectors = False

    #: Whether its code depends on `Kernel.aligned`, and whether it can cast to and from float16.
    uses_alignment = converts_float16 = False
    #: Whether it has code of its own for each `TileOp`. If not, it gets their definitions.
    has_matrix_units = False

    def is_large(self, size: Sequence[int]) -> bool:
        """For a launch without groups, if the target's code depends on it: see `ir.Kernel`."""
        return False

    @abstractmethod
    def stages(self, options: Options) -> list[Stage]:
        """The target's own passes, which follow those of `passes.pipeline` and `assume`."""

    @abstractmethod
    def generate(self, kernel: Kernel, options: Options) -> dict[str, Any]:
        """Compiles lowered IR. The result goes in the cache, so `marshal` must accept it."""

    @abstractmethod
    def describe(self, kernel: Kernel, options: Options) -> Mapping[str, Any]:
        """The `source` of lowered IR, and what else is known without a device."""


class Assumptions(NamedTuple):
    """What code may take for granted about the launches that run it."""

    #: The result of each guard (see `analysis.guards`), or None if nothing may be assumed.
    results: tuple[int, ...] | None
    #: See the fields of `ir.Kernel` with the same names.
    short_dims: tuple[int, ...] = ()
    is_large: bool = False
    aligned: tuple[int, ...] = ()
    columns: int = 0
    has_short_rows: bool = False

    def common(self, other: Assumptions) -> Assumptions:
        """What both assume, for the shape of launch that `other` is for."""
        other = other._replace(aligned=tuple(x for x in other.aligned if x in self.aligned))
        other = other._replace(
            columns=other.columns * (other.columns == self.columns),
            has_short_rows=other.has_short_rows and self.has_short_rows,
        )
        if self.results is None or other.results is None:
            return other._replace(results=None)
        return other._replace(results=tuple(map(min, self.results, other.results)))


class Artifact(NamedTuple):
    """A compiled kernel, as data. A device loads it to get something that it can call."""

    code: dict[str, Any]  # what `Target.generate` made
    assumptions: Assumptions
    sites: tuple[Site, ...]
