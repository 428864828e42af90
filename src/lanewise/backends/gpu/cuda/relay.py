"""Hands a burst of launches to the driver from a thread of its own.

The driver takes about as long over a launch as Python does to prepare one. With the relay, the two
work at the same time. It needs no bindings, so it can be tested without a GPU.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import Structure, c_char, c_int64, c_void_p
from functools import cache, partial
from typing import Any

from lanewise.backends.native.handwritten import load_for_good, python_api

#: The most bytes of arguments that a launch may have here.
ARGUMENT_BYTES = 952
_SLOTS = 256
_DRIVER = "cuCtxSetCurrent", "cuLaunchKernelEx", "cuGraphLaunch"


class Slot(Structure):
    _fields_ = (
        ("config", c_char * 56),  # a CUlaunchConfig
        ("function", c_void_p),
        ("size", c_int64),
        ("arguments", c_char * ARGUMENT_BYTES),
    )


class Ring(Structure):
    _fields_ = (
        ("context", c_void_p),
        ("stream", c_void_p),
        ("added", c_int64),  # launches so far
        ("is_running", c_int64),
        ("padding", c_int64 * 8),
        ("sent", c_int64),  # launches that the driver has
        ("status", c_int64),
        ("slots", Slot * _SLOTS),
    )


#: A ring is never freed, since its thread may still be looking at it. A later relay takes it.
_spare_rings: dict[int, list[Ring]] = {}


class Relay:
    """The ring of one stream. `driver` has the addresses of the functions in `_DRIVER`."""

    def __init__(self, context: int, stream: int, *driver: int) -> None:
        self._spare = _spare_rings.setdefault(context, [])
        self._ring = self._spare.pop() if self._spare else Ring(context)
        self._ring.stream, self._pointer = stream, ctypes.byref(self._ring)
        self._add, send, send_graph, self._flush = _functions(*driver)
        #: As `add`, but the driver has the launch when it returns, and the result is its status.
        self.send: Callable[[bytes], int] = partial(send, self._pointer)
        #: As `send`, for a CUDA graph.
        self.send_graph: Callable[[Any], int] = partial(send_graph, self._pointer)

    def __del__(self) -> None:
        self._spare.append(self._ring)

    def add(self, launch: bytes) -> None:
        """Takes the start of a `Slot`."""
        self._add(self._pointer, launch, len(launch))

    def flush(self) -> int:
        """Waits until the driver has every launch. Returns the first status that was an error."""
        return self._flush(self._pointer)


@cache
def _functions(*driver: int) -> tuple[Any, ...]:
    imports = python_api("PyThread_start_new_thread") | dict(zip(_DRIVER, driver, strict=True))
    library = load_for_good(__package__, ["relay.ll"], (Slot, Ring), {"SLOTS": _SLOTS}, imports)
    add = ctypes.PYFUNCTYPE(None)(library.address("lanewise_relay"))
    send = ctypes.CFUNCTYPE(ctypes.c_int)(library.address("lanewise_send"))
    send_graph = ctypes.CFUNCTYPE(ctypes.c_int)(library.address("lanewise_send_graph"))
    add.argtypes = send.argtypes = send_graph.argtypes = None  # type: ignore[assignment]  # quickest
    flush = ctypes.CFUNCTYPE(c_int64, c_void_p)(library.address("lanewise_flush"))
    return add, send, send_graph, flush
