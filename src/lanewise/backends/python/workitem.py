"""Running work-items. One that can wait at a barrier has a thread, to keep its Python stack."""

from __future__ import annotations

import dis
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from queue import Empty, SimpleQueue
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from lanewise.backends.python.arrays import for_kernel
from lanewise.backends.python.debugger import DebuggerFocus
from lanewise.backends.python.failures import IntegerDivisionTrap
from lanewise.backends.python.interruption import start_polling, stop_polling
from lanewise.errors import KernelError, ResourceError
from lanewise.frontend.function import UserFunction
from lanewise.ir.nodes import Scope
from lanewise.language import Item, NdItem
from lanewise.language.items import needs_group
from lanewise.language.running import running
from lanewise.support import interrupts

#: A call in the kernel's text: the line and instruction of each frame, from the kernel inwards.
Place = tuple[tuple[int, int], ...]


class Body(NamedTuple):
    """The kernel, with all its arguments but the work-item."""

    function: UserFunction
    args: tuple[Any, ...]

    def __call__(self, item: Item | NdItem) -> None:
        takes_item = len(self.function.parameters) > len(self.args)
        self.function.call(*[item] * takes_item, *self.args)


class RangeWorkItem:
    """A work-item of a launch over a `Range`. It runs on the caller's thread."""

    def __init__(
        self, item: Item | NdItem, id: tuple[int, ...], body: Body, focus: DebuggerFocus
    ) -> None:
        self.item, self.id, self.body, self.focus = item, id, body, focus
        self.error: BaseException | None = None

    def run(self) -> None:
        token = running.set(self)
        try:
            with np.errstate(all="ignore", divide="log", call=IntegerDivisionTrap()):
                self.focus.start(self.id)
                start_polling()
                self._call()
        except BaseException as error:  # the launch decides whether the others run on
            self.error = error
        finally:
            running.reset(token)

    def _call(self) -> None:
        self.body(self.item)

    def meet(self, scope: Scope, value: Any = None) -> dict[int, Any]:
        raise needs_group("a barrier or a shuffle")

    def shared(self, make: Callable[[], np.ndarray]) -> np.ndarray:
        raise needs_group("local memory")


class _Abandoned(BaseException):
    """Unwinds a waiting work-item whose launch has ended."""


class ItemThreads:
    """The work-items' threads. They take turns with the launching thread, so only one runs."""

    def __init__(self) -> None:
        self._inboxes: dict[threading.Thread, SimpleQueue[GroupWorkItem | None]] = {}
        self._idle: list[threading.Thread] = []
        self._turn: SimpleQueue[None] = SimpleQueue()
        self._busy: threading.Thread | None = None
        self._closed = False

    def __enter__(self) -> ItemThreads:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        for inbox in self._inboxes.values():
            inbox.put(None)
        for thread in self._inboxes:
            # After Ctrl-C the running work-item stops at its next line, but it may be in a call.
            thread.join(1 if thread is self._busy else None)

    def take_thread(self) -> threading.Thread:
        if self._idle:
            return self._idle.pop()
        thread = threading.Thread(target=self._work, name="lanewise work-item", daemon=True)
        self._inboxes[thread] = SimpleQueue()
        try:
            thread.start()
        except RuntimeError:
            del self._inboxes[thread]
            raise ResourceError(
                "device `python` needs a thread for each work-item that waits at a barrier, "
                f"and could start only {len(self._inboxes)}",
                help="use smaller work-groups while you debug",
            ) from None
        return thread

    def run_on_thread(self, thread: threading.Thread, item: GroupWorkItem) -> None:
        """Lets `item` run until it waits or ends."""
        self._busy = thread
        self._inboxes[thread].put(item)
        while self._busy:
            interrupts.check()
            with suppress(Empty):  # an endless wait misses a Ctrl-C that comes just before it
                self._turn.get(timeout=0.1)
                self._busy = None

    def pause(self) -> None:
        """Gives the turn back, from a work-item's thread, and waits for the next."""
        inbox = self._inboxes[threading.current_thread()]
        self._turn.put(None)
        if inbox.get() is None:
            sys.settrace(None)  # a debugger should not step through the unwinding
            raise _Abandoned

    def _work(self) -> None:
        thread = threading.current_thread()
        interrupts.is_cancelled.set(lambda: self._closed)
        while not self._closed and (item := self._inboxes[thread].get()):
            item.run()
            self._idle.append(thread)
            self._turn.put(None)
        stop_polling()


class GroupWorkItem(RangeWorkItem):
    """A work-item of a work-group.

    While it waits, `waits_for` and `place` say where and `offer` is the value that it brought. The
    launch sets `answer` before it resumes.
    """

    def __init__(
        self,
        item: NdItem,
        id: tuple[int, ...],
        body: Body,
        focus: DebuggerFocus,
        threads: ItemThreads,
        arrays: dict[Place, np.ndarray],
    ) -> None:
        super().__init__(item, id, body, focus)
        self._threads, self._arrays = threads, arrays
        self._thread: threading.Thread | None = None
        self._frame: FrameType | None = None  # the kernel's
        self.waits_for: Scope | None = None
        self.place: Place = ()
        self.offer: Any = None
        self.answer: dict[int, Any] | KernelError = {}

    @property
    def last_line(self) -> int:
        """The line of the kernel that this work-item ran last."""
        return self._frame.f_lineno if self._frame else 0

    def waits_at(self, scope: Scope, place: Place) -> bool:
        return self.waits_for is scope and self.place == place

    def resume(self) -> None:
        """Runs up to the next barrier, or to the end."""
        self._thread = self._thread or self._threads.take_thread()
        self._threads.run_on_thread(self._thread, self)

    def _call(self) -> None:
        # A frame keeps the line at which it returned. A profile hook is the only way to get
        # the kernel's frame without disturbing a debugger.
        def catch(frame: FrameType, *_: object) -> None:
            if frame.f_code is self.body.function.python_function.__code__:
                self._frame = frame
                sys.setprofile(previous)

        previous = sys.getprofile()
        sys.setprofile(catch)
        self.body(self.item)

    def _here(self) -> Place:
        frames = [sys._getframe(2)]
        while frames[-1] is not self._frame and frames[-1].f_back:
            frames.append(frames[-1].f_back)
        return tuple((x.f_lineno, _call_offset(x.f_code, x.f_lasti)) for x in reversed(frames))

    def meet(self, scope: Scope, value: Any = None) -> dict[int, Any]:
        self.waits_for, self.place, self.offer = scope, self._here(), value
        self._threads.pause()
        self.focus.switch(self.id)
        self.waits_for = None
        if isinstance(self.answer, KernelError):
            raise self.answer
        return self.answer

    def shared(self, make: Callable[[], np.ndarray]) -> np.ndarray:
        place = self._here()
        if place not in self._arrays:
            self._arrays[place] = for_kernel(make())
        return self._arrays[place]


@lru_cache(1024)
def _call_offset(code: CodeType, offset: int) -> int:
    """The first offset with the same source text. CPython may compile one call once per branch."""
    if not hasattr(code, "co_positions"):
        # Python 3.10 has no columns. It copies only code that ends in a return, so compare that.
        opcodes = code.co_code[::2]
        end = opcodes.find(dis.opmap["RETURN_VALUE"], offset // 2)
        return offset if end < 0 else code.co_code.index(code.co_code[offset : 2 * end + 2])
    positions = list(code.co_positions())
    if None in positions[offset // 2]:
        return offset
    return 2 * positions.index(positions[offset // 2])
