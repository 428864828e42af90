"""Loads the thread pool, whose LLVM IR is in `pool_ir`, and defines the structures that it uses."""

from __future__ import annotations

import ctypes
import sys
from ctypes import Structure, c_int64, c_void_p
from functools import cache

from lanewise.backends.native.handwritten import load_for_good, python_api
from lanewise.backends.native.loader import address_of, c_function
from lanewise.config import MAX_THREADS
from lanewise.runtime.streams.batch import Progress
from lanewise.support import interrupts
from lanewise.support.locks import after_fork


class NativeKernel(Structure):
    _fields_ = (
        ("entry", c_void_p),
        ("scratch_bytes", c_int64),  # for each thread
        ("cost", c_int64),  # a guess at the ops in a task
        ("most_threads", c_int64),
        ("task_shape", c_int64 * 3),  # in work-items
        ("waits", c_int64),  # whether a task may wait for another
        ("estimate", c_void_p),  # if not null, a function of the words that replaces `cost`
    )


class Job(Structure):
    _fields_ = (
        ("kernel", c_void_p),
        ("words", c_void_p),
        ("tasks", c_int64),
        ("chunk", c_int64),  # the tasks that a thread takes at a time
        ("threads", c_int64),
        ("thread_limit", c_int64),
        ("launch", c_void_p),  # this job, or the launch whose loop it runs: that has the rest
        ("cancelled", c_int64),
        ("starved", c_int64),  # STARVED if memory ran out
        ("log", c_void_p),
        ("log_lock", c_int64),
        ("lowest_failure", c_int64),  # a work-item's linear id
        ("padding", c_int64 * 4),
        ("next_task", c_int64),  # on a cache line of its own
        ("more_padding", c_int64 * 7),
    )


class Thread(Structure):
    _fields_ = (
        ("job", c_void_p),
        ("python_state", c_void_p),  # null in a worker
        ("fuel", c_int64),  # the ops left until the next poll; kernels know it as word 2
        ("trouble", c_int64),  # zero, INTERRUPTED or STARVED
        ("number", c_int64),  # zero in the caller; kernels know it as word 4
    )


class Worker(Structure):
    _fields_ = (("parked", c_int64), ("lock", c_void_p))


class Log(Structure):
    _fields_ = (("used", c_int64), ("capacity", c_int64))  # in bytes


class LogRecord(Structure):
    _fields_ = (
        ("site", c_int64),
        ("item", c_int64),
        ("rank", c_int64),  # 0 for a print. Of an item's failures, the lowest counts
        ("count", c_int64),  # of 8-byte values
    )


_STRUCTURES = NativeKernel, Job, Thread, Worker, Log, LogRecord, Progress
_CONSTANTS = {"MAX_THREADS": MAX_THREADS, "FUEL": 1 << 22, "INTERRUPTED": 1, "STARVED": 2}
_FILES = [f"pool_ir/{name}.ll" for name in ("launch", "workers", "log")]
_EXPORTS = "lanewise_poll", "lanewise_report", "lanewise_run_loop"
_PYTHON_API = (
    "PyEval_SaveThread PyEval_RestoreThread PyObject_CallNoArgs Py_DecRef PyErr_NoMemory "
    "PyMem_RawMalloc PyMem_RawRealloc PyMem_RawFree PyThread_start_new_thread "
    "PyThread_allocate_lock PyThread_acquire_lock PyThread_acquire_lock_timed PyThread_release_lock"
)


class Pool:
    def __init__(self) -> None:
        imports = python_api(_PYTHON_API)
        clock = c_function("_timespec64_get" if sys.platform == "win32" else "timespec_get")
        imports |= {"timespec_get": address_of(clock), "lanewise_checkpoint": id(interrupts.check)}
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(interrupts.check))
        library = load_for_good(__package__, _FILES, _STRUCTURES, _CONSTANTS, imports)

        # PYFUNCTYPE keeps the GIL, and raises the exception that the call has set. It is quickest
        # without the arguments' types, which must then be bytes, C ints or ctypes' objects.
        returning_log = ctypes.PYFUNCTYPE(c_void_p)
        self.launch = returning_log(library.address("lanewise_launch"))
        self.run_batch = returning_log(library.address("lanewise_run_batch"))
        self.launch.argtypes = self.run_batch.argtypes = None  # type: ignore[assignment]
        self.run_bands = library.address("lanewise_run_bands")
        self._free = ctypes.PYFUNCTYPE(None, c_void_p)(imports["PyMem_RawFree"])
        #: What kernels call.
        self.exports = {name: library.address(name) for name in _EXPORTS}
        self._state = [
            c_int64.from_address(library.address(f"lanewise_{name}"))
            for name in ("taken", "started", "open", "inside")
        ]
        after_fork(self._forget_workers)

    def _forget_workers(self) -> None:
        for variable in self._state:
            variable.value = 0

    def records(self, log: int) -> list[tuple[int, int, bytes]]:
        """Frees a log, and returns each record's item, site and values, in the order of items."""
        data = ctypes.string_at(log, Log.from_address(log).used)
        self._free(log)
        records, at = [], ctypes.sizeof(Log)
        while at < len(data):
            record, start = LogRecord.from_buffer_copy(data, at), at + ctypes.sizeof(LogRecord)
            at = start + 8 * record.count
            records.append((record.item, record.rank, record.site, data[start:at]))
        records.sort(key=lambda record: record[:2])
        return [(item, site, values) for item, _, site, values in records]


pool = cache(Pool)
