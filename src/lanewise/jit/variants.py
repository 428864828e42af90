"""The compiled forms of one kernel."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from lanewise.frontend.launches import LaunchSignature
from lanewise.jit import limits
from lanewise.runtime.program import KernelSource
from lanewise.support import locks, trace

if TYPE_CHECKING:
    from lanewise.config import Options
    from lanewise.frontend.translate import Translation
    from lanewise.ir.nodes import Kernel
    from lanewise.ir.signature import Signature
    from lanewise.runtime.backend import Device

#: A kernel keeps so many variants. Past that, the one that was compiled first goes.
MAX_VARIANTS = 128
#: A variant keeps so many siblings. The first few may be made for the exact lengths of short axes.
MAX_SIBLINGS, SPECIALISED_SIBLINGS = 32, 8

#: The way to an array in a launch's arguments: an index for each level of tuples.
Path = tuple[int, ...]


class Variant:
    """A kernel for one device, signature and set of options."""

    #: None unless it takes other libraries' arrays. Then it has the name of each that it writes.
    lent: dict[Path, str] | None = None

    def __init__(
        self,
        kernel: Any,
        signature: Signature,
        translation: Translation | None,
        device: Device,
        options: Options,
    ) -> None:
        """The translation may be missing if the device takes no IR."""
        self.kernel, self.signature, self.translation = kernel, signature, translation
        self.device, self.options = device, options
        self.space_key = signature.local_size or signature.ndim  # as in `Range._key`
        #: Whether all that the kernel has captured is still what it was.
        self.is_current: Callable[[], bool] = translation.is_current if translation else _always
        #: Takes a launch's words. If it refuses them, the launch needs a `sibling`.
        self.suits = translation.suits if translation and device.takes_ir else None
        self._siblings: tuple[Variant, ...] = ()
        ir = translation.kernel if translation and device.takes_ir else None
        if ir is not None:
            limits.check_local_memory(ir, device)
            limits.check_private_memory(ir, device)
        source = KernelSource(ir, signature, kernel._function.python_function)
        self.program = device.compile(source, options)
        self.command = self.program.command

    @property
    def ir(self) -> Kernel:
        """The kernel as the front end makes it."""
        return (self.translation or self.kernel._translate(self.signature)).kernel

    def sibling(
        self, words: bytes, find_lent: Callable[[Variant], dict[Path, str] | None]
    ) -> Variant:
        """The same kernel, translated for other facts about a launch, such as an axis's length."""
        for other in self._siblings:
            if (other.suits is None or other.suits(words)) and other.is_current():
                return other
        may_specialise = len(self._siblings) < SPECIALISED_SIBLINGS
        signature = LaunchSignature.of(self.signature, words, may_specialise)
        with locks.compiler:
            with trace.record("translate", self.kernel.__name__, device=str(self.device)):
                translation = self.kernel._translate(signature)
            new = Variant(self.kernel, signature, translation, self.device, self.options)
            new.lent = find_lent(new)
            self._siblings = (*self._siblings[1 - MAX_SIBLINGS :], new)
        return new

    def elsewhere(self, device: Device, options: Options) -> Variant:
        """The same translation on another device, or with other options."""
        if (device, options) == (self.device, self.options):
            return self
        translation = self.translation or self.kernel._translate(self.signature)
        return Variant(self.kernel, self.signature, translation, device, options)


def _always() -> bool:
    return True


class Variants:
    """Several keys may lead to one variant, as for a NumPy array and for an Array on the host."""

    def __init__(self) -> None:
        self.by_key: dict[Hashable, Variant] = {}
        self._all: deque[Variant] = deque()

    def __len__(self) -> int:
        return len(self._all)

    def current(self, key: Hashable) -> Variant | None:
        variant = self.by_key.get(key)
        return variant if variant is not None and variant.is_current() else None

    def add(self, key: Hashable, variant: Variant) -> None:
        """Files a new variant, in place of a stale one. Hold the compiler's lock."""
        if key in self.by_key or len(self._all) >= MAX_VARIANTS:
            old = self.by_key.get(key, self._all[0])
            self._all.remove(old)
            for its_key in [its for its, each in tuple(self.by_key.items()) if each is old]:
                del self.by_key[its_key]
        self._all.append(variant)
        self.by_key[key] = variant

    def add_key(self, key: Hashable, variant: Variant) -> None:
        """Lets another key lead to a variant. Hold the compiler's lock."""
        if variant in self._all:
            self.by_key[key] = variant
