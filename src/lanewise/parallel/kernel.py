"""The kernel of a `prange` loop, whose work-items never lose each other's updates."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.driver.sizes import SearchedSizes
from lanewise.errors import CompileError, KernelError, LaunchError
from lanewise.frontend.arrayvalues.state import Room
from lanewise.ir import nodes as ir
from lanewise.jit.arguments import item_of, pack
from lanewise.jit.kernel import Kernel, prepare
from lanewise.jit.launch import Launch
from lanewise.jit.variants import MAX_VARIANTS
from lanewise.parallel.flattening import ArrayCopies, why_not_copies, with_originals, write_backs
from lanewise.runtime.array import as_known_array
from lanewise.runtime.memory.packing import SLOW
from lanewise.runtime.streams import dispatch
from lanewise.support import locks

if TYPE_CHECKING:
    from lanewise.frontend.translate import Translation
    from lanewise.ir.signature import Signature
    from lanewise.language import Range
    from lanewise.passes.updates import SharedUpdates
    from lanewise.runtime.backend import Device

#: Elements of an array whose size depends on the data. A GPU sets them aside for every thread.
_FIRST_ROOM = 1 << 9


class LoopKernel(Kernel):
    """Its translation holds the atomics, so every device and every tool sees the same program.

    Attributes:
        depth: How many loops of the nest should be dimensions. It starts as the number that are,
            and `review` lowers it if iterations of an inner one update the same elements.
        runs_in_order: Whether `review` has found an update for which one work-item may have to run
            them all. The launch must then hand out the iterations in their order.
    """

    def __init__(self, function: Callable[..., Any], depth: int, **options: Any) -> None:
        super().__init__(function, **options)
        self.depth, self.runs_in_order = depth, False
        self._function.room, self._uses_room = _FIRST_ROOM, False
        #: None once it is clear that no launch needs a review.
        self._reviewed: SearchedSizes | None = SearchedSizes()
        self._last: tuple[Signature, Translation, SharedUpdates] | None = None
        #: Each entry holds its signature, to keep alive the objects whose ids are in its key.
        self._totals: dict[Hashable, tuple[list[np.dtype], Callable[[], bool], Signature]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_last": None, "_totals": {}}

    def run(self, space: Range, *args: Any) -> None:
        """Launches it, and updates the lists whose arrays it has changed copies of."""
        if ArrayCopies not in map(type, args):
            return self._run_with_room(space, args)
        lists = [x for x in args if type(x) is ArrayCopies]
        task = prepare(self, space, args, {}, None)
        written = _arrays(task, args, written=True)
        if reason := why_not_copies(lists, _arrays(task, args, written=False), written):
            raise LaunchError(
                f"a `prange` loop gets copies of a list's arrays, but {reason}",
                self._function.source.span(self._function.source.definition),
                "give each array its own memory, with `.copy()`",
            )
        pending = write_backs(lists, written)
        try:
            return self._run_with_room(space, args)
        finally:
            for write_back in pending:
                write_back.run()

    def _run_with_room(self, space: Range, args: tuple[Any, ...]) -> None:
        """If an array lacks room, it undoes the launch and starts again with more."""
        while True:
            task = prepare(self, space, args, {}, None)
            if not self._uses_room or dispatch.recorder.get() or dispatch.tape.get():
                return dispatch.run(task)
            saved = [(array, array.copy()) for array in _arrays(task, args, written=True)]
            try:
                return dispatch.run(task)
            except KernelError as error:
                if not (room := Room.to_fit(error)):
                    raise
            for array, before in saved:
                array[...] = before
            self._function.room, self._last = max(room, self._function.room), None
            self._start()  # forgets the variants that were compiled with less

    def written(self, space: Range, args: tuple[Any, ...]) -> list[Any]:
        """The arrays among the arguments, or in their lists, that a launch may change."""
        task = prepare(self, space, args, {}, None)
        return with_originals(args, _arrays(task, args, written=True))

    def needs_review(self, space: Range) -> bool:
        return self._reviewed is not None and not self._reviewed.covers(space)

    def review(self, space: Range, args: tuple[Any, ...]) -> None:
        """Chooses the depth, and refuses an update whose outcome is sure to depend on the order."""
        given = self._arguments(args, None)
        updates = self._analyse(given.signature(space))[1]
        self.runs_in_order |= updates.needs_order
        depth, self.depth = self.depth, updates.best_depth(self.depth)
        if self.depth < depth or not updates.order_dependent:
            self._reviewed = None
            return
        from lanewise.analysis.races import find_races

        words = memoryview(space._words + given.words).cast("q")
        for race in find_races(updates.simplified, updates.order_dependent, words):
            raise CompileError(
                f"several iterations of a `prange` loop update one element of "
                f"`{race.store.buffer.name}`, and the result would depend on their order",
                race.store.span,
                "only accumulate into the element, with one of `+=` and `-=`, `*=`, `min` or "
                "`max`, and read it after the loop; otherwise use `range`",
            )
        if self._reviewed:
            self._reviewed.add(space)

    def total_types(
        self, space: Range, args: tuple[Any, ...], count: int, device: Device
    ) -> Sequence[np.dtype]:
        """The types of the `count` reductions. `args` has None for each array of totals."""
        types = pack(args)[0]
        key = device, device.limits, self._arguments(args, None).key if types is SLOW[0] else types
        entry = self._totals.get(key)
        if entry is None or not entry[1]():
            signature = self._arguments(args, None).signature(space)
            found = self._analyse(signature)[0]
            arrays = [op.buffer for op in found.kernel.body.ops if isinstance(op, ir.Declare)]
            dtypes = [
                np.dtype(f"c{x.nbytes}") if x.width > 1 else x.type.dtype for x in arrays[-count:]
            ]
            if len(self._totals) >= MAX_VARIANTS:
                self._totals.clear()
            entry = self._totals[key] = dtypes, found.is_current, signature
        return entry[0]

    def _analyse(self, signature: Signature) -> tuple[Translation, SharedUpdates]:
        """Remembers its last result, since a review comes just before a launch that needs it."""
        from lanewise.passes.updates import SharedUpdates

        last = self._last
        if not (last and last[0] == signature and last[1].is_current()):
            with locks.compiler:
                translation = super()._translate(signature)
            last = self._last = signature, translation, SharedUpdates(translation.kernel)
        return last[1:]

    def _translate(self, signature: Signature) -> Translation:
        from lanewise.passes.updates import protect_work_items

        translation, updates = self._analyse(signature)
        self._last, self._uses_room = None, self._uses_room or translation.uses_room
        return translation._replace(kernel=protect_work_items(updates))


def _arrays(task: Any, args: tuple[Any, ...], written: bool) -> list[Any]:
    """The arrays among the arguments. With `written`, only those that the task may change."""
    launch = task if isinstance(task, Launch) else task.keep
    paths = launch._arguments.arrays()
    words = launch.written if written else paths
    return [as_known_array(reduce(item_of, paths[word][0], args)) for word in words]
