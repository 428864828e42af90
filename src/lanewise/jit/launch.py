"""A launch: code, argument words, and the memory that it uses."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.errors import LaunchError
from lanewise.frontend.launches import LaunchSignature
from lanewise.ir.signature import SIZE_WORDS, Signature, StaticArg
from lanewise.jit import arguments, limits
from lanewise.jit.arguments import item_of
from lanewise.jit.staging import Staging, clone_arrays
from lanewise.jit.variants import Path, Variant
from lanewise.language import LocalAccessor, NdRange, Range
from lanewise.language.ranges import LaunchTypeError
from lanewise.runtime.array import Array
from lanewise.runtime.devices import get_device
from lanewise.runtime.tasks import Label, Task

if TYPE_CHECKING:
    from lanewise.config import Options
    from lanewise.ir import nodes as ir
    from lanewise.runtime.backend import Device


class Arguments:
    """The user's values for a launch, on the device where it will run.

    Attributes:
        values: One for each parameter, the work-item's left out. Every array is an `Array`.
        key: Launches with equal keys have the same types.
        staging: How NumPy's arrays got there, if there were any.
    """

    def __init__(self, names: Sequence[str], values: Sequence[Any], device: Device | None) -> None:
        self.names, self.values = names, tuple(map(arguments.normalize, values, names))
        self.device = self._find_device(device)
        arrays = [leaf for _, leaf in self.leaves() if isinstance(leaf, Array | np.ndarray)]
        self.staging = None
        if any(isinstance(array, np.ndarray) for array in arrays):
            self.staging = Staging(arrays, self.device)
            self.values = arguments.map_arrays(self.values, self.staging.stand_in)
        self.key, self.words = arguments.pack(self.values)

    def leaves(self) -> Iterator[tuple[Path, Any]]:
        return arguments.paths(self.values)

    def arrays(self) -> dict[int, tuple[Path, Array]]:
        """Each array and where it is, by the launch word that holds its address."""
        found, word = {}, SIZE_WORDS
        for path, leaf in self.leaves():
            if isinstance(leaf, Array):
                found[word] = path, leaf
            word += len(arguments.pack(leaf)[1]) // 8
        return found

    def signature(self, space: Range | NdRange) -> Signature:
        types, float64 = tuple(map(arguments.describe, self.values)), self.device.limits.float64
        local = tuple(space.local_range) if isinstance(space, NdRange) else None
        ndim = len(space.local_range if isinstance(space, NdRange) else space)
        plain = Signature(ndim, local, types, float64, self.device.backend == "cpu")
        return LaunchSignature.of(plain, space._words + self.words)

    def check(self, kernel_name: str, space: Range | NdRange) -> None:
        """Refuses an index space that does not suit the device or the arguments."""
        if isinstance(space, NdRange):
            return limits.check_group_size(kernel_name, tuple(space.local_range), self.device)
        for path, leaf in self.leaves():
            if isinstance(leaf, LocalAccessor):
                raise LaunchTypeError(
                    f"argument `{self.names[path[0]]}` is a LocalAccessor, and a Range has no "
                    "work-groups",
                    help="launch with NdRange(global, local) or kernel[global, local]",
                )

    def lent(self, written: set[int]) -> dict[Path, str] | None:
        """See `Variant.lent`."""
        lent = {word: path for word, (path, array) in self.arrays().items() if array._key.is_lent}
        names = {
            lent[word]: f"argument `{self.names[lent[word][0]]}`" for word in written & set(lent)
        }
        return names if lent else None

    def _find_device(self, device: Device | None) -> Device:
        reason = "the queue"
        for path, leaf in self.leaves():
            if isinstance(leaf, Array):
                name, place = self.names[path[0]], leaf._memory.device
                if device is None:
                    device, reason = place, f"argument `{name}`"
                elif place is not device:
                    raise LaunchError(
                        f"{reason} is on {device} and argument `{name}` is on {place}, "
                        "but a launch runs on one device",
                        help=f'move it with lanewise.asarray({name}, device="{device}")',
                        devices=(device, place),
                    )
        return device or get_device()


def variant_for(variant: Variant, words: bytes, values: tuple[Any, ...]) -> Variant:
    """The sibling of a variant whose translation suits a launch."""

    def find_lent(new: Variant) -> dict[Path, str] | None:
        given = Arguments(new.kernel._names(len(values)), values, new.device)
        return given.lent(new.program.written)

    return variant.sibling(words, find_lent)


class Launch(Task):
    """A kernel that is ready to run. Queues, graphs and every tool take this one form.

    Making it is all that most launches need, so the rest is worked out when a tool asks.
    """

    def __init__(
        self, variant: Variant, space: Range | NdRange, words: bytes, values: tuple[Any, ...]
    ) -> None:
        if variant.suits is not None and not variant.suits(words):
            variant = variant_for(variant, words, values)
        self.command, self.words, self.keep = variant.command(words), words, values
        self.variant, self.space = variant, space
        if variant.lent is not None:
            self.loans = loans = []
            for path, name in variant.lent.items():
                array = values[path[0]] if len(path) == 1 else reduce(item_of, path, values)
                loans.append((array._memory.lender if isinstance(array, Array) else array, name))

    @classmethod
    def of(
        cls, kernel: Any, space: Any, values: tuple[Any, ...], device: Device | None = None
    ) -> Launch:
        """A launch for a tool to examine. If it has copies of NumPy's arrays, none goes back."""
        given = Arguments(kernel._names(len(values)), values, device)
        variant, space = kernel._variant(space, given)
        return cls(variant, space, space._words + given.words, given.values)

    @property
    def signature(self) -> Signature:
        return self.variant.signature

    @property
    def kernel(self) -> Any:
        return self.variant.kernel

    @property
    def device(self) -> Device:
        return self.variant.device

    @property
    def options(self) -> Options:
        return self.variant.options

    @property
    def ir(self) -> ir.Kernel:
        return self.variant.ir

    @property
    def is_compiled(self) -> bool:
        return self.device.takes_ir

    @property
    def global_size(self) -> tuple[int, ...]:
        return tuple(self.space.global_range if isinstance(self.space, NdRange) else self.space)

    @property
    def local_size(self) -> tuple[int, ...] | None:
        return self.variant.signature.local_size

    @property
    def is_empty(self) -> bool:
        return 0 in self.global_size

    @cached_property
    def _arguments(self) -> Arguments:
        return Arguments(self.kernel._names(len(self.keep)), self.keep, self.device)

    @property
    def args(self) -> tuple[Any, ...]:
        """The arguments, with an `Array` for every array."""
        return self._arguments.values

    @cached_property
    def arrays(self) -> dict[int, Array]:
        """Those arrays, by the launch word that holds their address."""
        given = [value for value in self.keep if type(value) is Array]
        if len(given) == len(self.variant.program.arrays):  # as usual, and none needs converting
            return dict(zip(self.variant.program.arrays, given, strict=True))
        return {word: array for word, (_, array) in self._arguments.arrays().items()}

    @cached_property
    def names(self) -> dict[int, str]:
        """What the kernel calls each array, by the same word."""
        names = self._arguments.names
        return {word: names[path[0]] for word, (path, _) in self._arguments.arrays().items()}

    @property
    def written(self) -> dict[int, Array]:
        """The part of `arrays` that the kernel may change."""
        return {word: self.arrays[word] for word in sorted(self.variant.program.written)}

    @property
    def label(self) -> Label:  # type: ignore[override]
        words = memoryview(self.words).cast("q")
        nbytes = sum(
            array.dtype.itemsize * math.prod(words[word + 1 : word + 1 + array.ndim])
            for word, array in self.variant.program.arrays.items()
        )
        facts = {"device": str(self.device), "global_size": self.global_size}
        local = {"local_size": self.local_size} if self.local_size else {}
        return Label("launch", self.kernel.__name__, {**facts, **local, "bytes": nbytes})

    def python_args(self) -> list[Any]:
        """The arguments as device `python` passes them."""
        values = Arguments(self.kernel._names(len(self.keep)), self.keep, self.device).values
        views = arguments.with_dataclasses(arguments.map_arrays(values, Array._numpy))
        return [arg.value if isinstance(arg, StaticArg) else arg for arg in views]

    def copied(self, device: Device | None = None, options: Options | None = None) -> Launch:
        """The same launch on copies of the arrays, which overlap as the originals do."""
        variant = self.variant.elsewhere(device or self.device, options or self.options)
        clones = clone_arrays(list(self.arrays.values()), variant.device)
        values = arguments.map_arrays(self.args, lambda array: clones[id(array)])
        return Launch(variant, self.space, self.space._words + arguments.pack(values)[1], values)

    def run(self) -> None:
        """Runs the launch to its end, past any hooks and queues."""
        self.command.run(self)
