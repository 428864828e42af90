"""Copies between any two devices and layouts, as tasks that can be run, queued or recorded."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from lanewise.errors import LaunchError
from lanewise.runtime import layout
from lanewise.runtime.backend import Device
from lanewise.runtime.devices import get_device
from lanewise.runtime.memory import kernels
from lanewise.runtime.memory.strided import Strided, lender_of, touch_of
from lanewise.runtime.streams import dispatch, events
from lanewise.runtime.tasks import Command, Label, Task, Touch
from lanewise.support.frames import warn

AnyArray = Strided | np.ndarray


def axes_for(order: str, ndim: int, like: Strided | np.ndarray | None = None) -> layout.Ints:
    """The axes from slowest to fastest: in "C" or "F" order, or ("K") in that of `like`."""
    if order == "K" and like is not None:
        strides = like.strides
        if all(strides) or all(x or n <= 1 for n, x in zip(like.shape, strides, strict=True)):
            return layout.axes_by_stride(strides)
    if order not in ("C", "F", "K"):
        raise ValueError(f"order must be 'C', 'F' or 'K', not {order!r}")
    return tuple(range(ndim))[:: -1 if order == "F" else 1]


def assign(target: AnyArray, source: AnyArray) -> None:
    """`target[...] = source`, with NumPy's broadcasting and conversions."""
    for task in tasks(target, source):
        dispatch.run(task)


def to_host(array: Strided) -> np.ndarray:
    """The finished values: a view of host memory, or a copy with the axes in the same order."""
    if events.active or dispatch.hooks or dispatch.recorder.get():
        dispatch.before_host_access(array._touch(writes=False))
    if array._memory.device.is_host:
        return array._numpy()
    axes = layout.axes_by_stride(array._strides)
    values = np.empty([array._shape[axis] for axis in axes], array._dtype)
    values = values.transpose(np.argsort(axes))
    for task in _download(values, array) if values.size else ():
        dispatch.run_unrecorded(task)
    return values


def tasks(target: AnyArray, source: AnyArray) -> Iterator[Task]:
    """The steps of `assign`. Run each before you ask for the next."""
    if not (target._writable if isinstance(target, Strided) else target.flags.writeable):
        raise ValueError("the array is read-only")
    shape = target.shape
    if source.shape not in ((), shape):
        layout.broadcast(source.shape, source.strides, shape)  # or raise
    if 0 in shape:
        return
    steps: Iterable[Task]
    gpu, is_recorded = _gpu_of(target), dispatch.recorder.get() is not None
    if gpu and gpu is _gpu_of(source) and kernels.can_convert(source.dtype, target.dtype, gpu):
        steps = _within_gpu(target, source)  # type: ignore[arg-type]
    else:
        is_deferred = is_recorded or (gpu is not None and gpu.is_captured())
        if is_deferred and isinstance(source, np.ndarray):
            source = source.copy()
        steps = _through_host(target, source, is_deferred)
    lender = lender_of(target)
    for task in steps:
        if is_recorded or dispatch.hooks:
            task.copies = target, source
        if lender is not None or lender_of(source) is not None:
            task.loans = [(lender, "the target of a copy")]
        yield task


def _through_host(target: AnyArray, source: AnyArray, is_deferred: bool) -> Iterable[Task]:
    gpu, source_gpu = _gpu_of(target), _gpu_of(source)
    if is_deferred and isinstance(source, Strided) and source_gpu is not gpu:
        raise LaunchError(
            "a graph runs on one device, and cannot hold a copy between two",
            help="make this copy before or after running the graph",
        )
    if isinstance(source, Strided) and source_gpu:
        if gpu is None and _can_receive(_on_host(target), source):
            return _download(_on_host(target), source)
        source = to_host(source)
    if isinstance(target, Strided) and gpu:
        return _upload(target, _on_host(source), is_deferred)
    return [_host_task(target, source)]


def without_repeats(values: np.ndarray) -> np.ndarray:
    """A view in which each axis that only repeats its elements has length one."""
    return values[(*(slice(None if stride else 1) for stride in values.strides), ...)]


def _gpu_of(array: AnyArray) -> Device | None:
    if isinstance(array, Strided) and not array._memory.device.is_host:
        return array._memory.device
    return None


def _on_host(array: AnyArray) -> np.ndarray:
    return array._numpy() if isinstance(array, Strided) else array


class _HostCopy(Command):
    def __init__(self, device: Device, target: AnyArray, source: AnyArray) -> None:
        self.device, self._arrays = device, (weakref.ref(target), weakref.ref(source))

    def _find_touches(self) -> Sequence[Touch]:
        arrays = zip((array() for array in self._arrays), (True, False), strict=True)
        return [touch_of(array, writes) for array, writes in arrays if array is not None]

    def run(self, task: Task) -> None:
        target, source = task.keep
        _on_host(target)[...] = _on_host(source)


def _host_task(target: AnyArray, source: AnyArray) -> Task:
    device = target._memory.device if isinstance(target, Strided) else get_device("cpu")
    task = Task(_HostCopy(device, target, source), b"", (target, source))
    return _labelled(task, "host", device, target.nbytes)


def _upload(target: Strided, source: np.ndarray, is_deferred: bool) -> Iterator[Task]:
    """If the copy is to run later, it takes the values that the host has now."""
    device = target._memory.device
    axes = layout.axes_by_stride(target._strides)
    values = source.reshape(source.shape[max(0, source.ndim - target.ndim) :])
    values = without_repeats(np.broadcast_to(values, target.shape).transpose(axes))
    target = target._as(Strided).transpose(axes)
    is_direct = values.shape == target.shape and target.is_contiguous and not is_deferred
    if not is_direct or values.dtype != target.dtype or not values.flags.c_contiguous:
        dispatch.before_host_access(touch_of(values, writes=False))
        values = np.asarray(values, target.dtype, order="C")
    if is_direct:
        yield _transfer(target, values, to_device=True)
    elif values.size == 1 and kernels.can_fill(target):
        yield _labelled(kernels.fill_task(target, values), "host", device, target.nbytes)
    else:
        landing = Strided._allocate(values.shape, target.dtype, device)
        dispatch.run_unrecorded(_transfer(landing, values, to_device=True))
        yield kernels.copy_task(target, landing)


def _within_gpu(target: Strided, source: Strided) -> list[Task]:
    into, memory, steps = target._memory, source._memory, []
    device = into.device
    if source._dtype.kind == "c" and target._dtype.kind not in "cb":
        message = "Casting complex values to real discards the imaginary part"
        warn(message, np.exceptions.ComplexWarning)
    may_overlap = into is memory or into.lender is not None or memory.lender is not None
    if may_overlap and source._touch(writes=False).conflicts(target._touch(writes=True)):
        aside = Strided._allocate(source._shape, source._dtype, device)
        steps.append(kernels.copy_task(aside, source))
        source = aside
    return [*steps, _labelled(kernels.copy_task(target, source), device, device, target.nbytes)]


def _can_receive(target: np.ndarray, source: Strided) -> bool:
    """Whether a GPU's array can go straight into this memory."""
    is_dense = target.transpose(layout.axes_by_stride(target.strides)).flags.c_contiguous
    return is_dense and (target.shape, target.dtype) == (source._shape, source._dtype)


def _download(target: np.ndarray, source: Strided) -> Iterator[Task]:
    if source._memory.device.is_captured():
        raise LaunchError(
            "the host cannot read a GPU's array while another library is capturing the stream",
            help="read it after the graph has been replayed",
        )
    axes = layout.axes_by_stride(target.strides)
    source = source._as(Strided).transpose(axes)
    if not source.is_contiguous:
        dense = Strided._allocate(source.shape, source.dtype, source.device)
        yield kernels.copy_task(dense, source)
        source = dense
    yield _transfer(source, target.transpose(axes), to_device=False)


def _transfer(array: Strided, values: np.ndarray, to_device: bool) -> Task:
    """Moves the bytes between two contiguous arrays."""
    device, data = array.device, values.reshape(-1).view(np.uint8)
    task = Task(device.transfer(array._address, data, to_device), b"", [array._memory, data])
    if to_device:
        return _labelled(task, "host", device, data.nbytes)
    return _labelled(task, device, "host", data.nbytes)


def _labelled(task: Task, source: Device | str, target: Device | str, nbytes: int) -> Task:
    task.label = _label(source, target, nbytes, task.command.device)
    return task


@lru_cache(256)
def _label(source: Device | str, target: Device | str, nbytes: int, device: Device) -> Label:
    return Label("copy", f"{source} to {target}", {"bytes": nbytes, "device": str(device)})
