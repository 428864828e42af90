"""What DLPack does not say of the arrays of PyTorch, CuPy and JAX. None is imported here."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import Any

from lanewise.errors import LaunchError
from lanewise.runtime.devices import get_device
from lanewise.runtime.layout import Ints
from lanewise.runtime.memory.dtypes import alignment, as_dtype
from lanewise.runtime.memory.packing import SLOW, ArrayKind, Packed, pack_address, pack_layout
from lanewise.runtime.memory.strided import is_addressable

#: Gives an array's key and words from its attributes, since DLPack takes 50 µs an array. It gives
#: SLOW for all that is unusual.
Reader = Callable[[Any], Packed]
#: Gives equal values for two tensors only if their address, device, type and layout are the same.
Fingerprint = Callable[[Any], Hashable]

#: An array's kind, the words after its address, and what the address must be a multiple of.
_Layout = tuple[ArrayKind, bytes, int]

TRACED_HELP = (
    "put the launch in a function of Arrays, and wrap that with `lanewise.jax.op` or "
    "`lanewise.torch.op`"
)

_TRACERS = ("Tracer", "FakeTensor", "FunctionalTensor")
_MOST_KNOWN = 1024  # fingerprints that a reader remembers
_modules = sys.modules


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(_modules.get("torch"), "Tensor", ()))


def is_traced(value: Any) -> bool:
    """Whether it stands for an array while JAX or PyTorch traces a function."""
    names = {kind.__name__ for kind in type(value).__mro__}
    library = type(value).__module__.partition(".")[0]
    return library in ("jax", "torch") and not names.isdisjoint(_TRACERS)


def has_current_stream(array: Any) -> bool:
    """Whether `current_streams` knows the stream that this array's library works in."""
    return is_tensor(array) or isinstance(array, getattr(_modules.get("cupy"), "ndarray", ()))


def is_immutable(array: Any) -> bool:
    """These libraries never change an array, and do not mark its export as read-only."""
    return type(array).__module__.partition(".")[0] in ("jax", "jaxlib", "tensorflow")


def current_streams(index: int) -> list[int]:
    """The streams that PyTorch and CuPy now use on a CUDA device, other than the default one."""
    handles = []
    try:
        torch, cupy = _modules.get("torch"), _modules.get("cupy")
        if torch and torch.cuda._initialized and (own := torch._C._cuda_getCurrentRawStream(index)):
            handles.append(own)
        if cupy and (own := cupy.cuda.get_current_stream(index).ptr):
            handles.append(own)
    except AttributeError:  # another thread is halfway through importing it
        pass
    return handles


def require_values(array: Any) -> None:
    """Refuses a tensor whose values are not in memory at its address and strides."""
    if not is_tensor(array):
        return
    if array.is_nested:
        raise LaunchError(
            "this tensor is nested, so it has no single shape",
            help="pass tensor.to_padded_tensor(0), or each part of tensor.unbind() in turn",
        )
    if array.layout is not _modules["torch"].strided:
        raise LaunchError(
            f"this tensor has the layout {array.layout}, and a kernel needs a dense one",
            help="pass tensor.to_dense(), or a sparse tensor's indices and values separately",
        )
    if array.is_meta:
        raise LaunchError(
            "this tensor is on the `meta` device, and has no memory",
            help="make it on the CPU or on a CUDA device",
        )
    if array.is_conj() or array.is_neg():
        raise LaunchError(
            "this tensor's memory does not hold its values: it is conjugated or negated lazily",
            help="pass tensor.resolve_conj().resolve_neg()",
        )
    if array._is_zerotensor():
        raise LaunchError(
            "this tensor stands for zeros, and has no memory",
            help="pass torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)",
        )
    if _lacks_memory(array):
        raise LaunchError(
            "this tensor has no memory: its storage has been freed, or it only stands for another",
            help="pass a tensor that holds its values, and outside `torch.func.functionalize`",
        )


@contextmanager
def exportable(array: Any) -> Iterator[Any]:
    """PyTorch exports no tensor that autograd follows, and none on a GPU but its current one."""
    if not is_tensor(array):
        yield array
        return
    with _modules["torch"].cuda.device(array.device) if array.is_cuda else nullcontext():
        yield array.detach() if array.requires_grad else array


def _lacks_memory(tensor: Any) -> bool:
    """Whether it has elements, and its storage is at address 0. PyTorch exports it all the same."""
    offset = tensor.storage_offset() * tensor.element_size()
    return tensor.numel() > 0 and tensor.data_ptr() == offset


def reader_for(kind: type, fingerprinter: Callable[[type], Fingerprint | None]) -> Reader | None:
    """Subclasses get none: they may keep their values elsewhere."""
    torch, cupy = _modules.get("torch"), _modules.get("cupy")
    if torch and kind in (torch.Tensor, torch.nn.Parameter):
        return _tensor_reader(fingerprinter(kind) or _attributes)
    return _read_cupy if cupy and kind is cupy.ndarray else None


def _attributes(tensor: Any) -> Hashable:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride(), tensor.device


def _tensor_reader(fingerprint: Fingerprint) -> Reader:
    known: dict[Hashable, tuple[Packed, bool]] = {}

    def read(tensor: Any) -> Packed:
        try:
            found = known.get(key := fingerprint(tensor))
            if found is None:
                if len(known) >= _MOST_KNOWN:
                    known.clear()
                found = known[key] = _pack_tensor(tensor), tensor.is_complex()
        except (RuntimeError, TypeError, BufferError):  # it is sparse, nested, or has no storage
            return SLOW
        packed, is_complex = found
        return SLOW if tensor.is_neg() or (is_complex and tensor.is_conj()) else packed

    return read


def _pack_tensor(tensor: Any) -> Packed:
    address = tensor.data_ptr()
    layout = _tensor_layout(tensor.dtype, tensor.shape, tensor.stride(), tensor.device)
    if layout is None or not address or address % layout[2] or _lacks_memory(tensor):
        return SLOW
    return layout[0], pack_address(address) + layout[1]


def _read_cupy(array: Any) -> Packed:
    data = array.data
    layout = _layout(array.dtype, array.shape, array.strides, data.device_id)
    if layout is None or not data.ptr or data.ptr % layout[2]:
        return SLOW
    return layout[0], pack_address(data.ptr) + layout[1]


@lru_cache(1024)
def _tensor_layout(dtype: Any, shape: Ints, steps: Ints, device: Any) -> _Layout | None:
    if device.type not in ("cpu", "cuda"):
        return None
    strides = tuple(step * dtype.itemsize for step in steps)
    index = device.index if device.type == "cuda" else None
    return _layout(str(dtype).removeprefix("torch."), tuple(shape), strides, index)


@lru_cache(1024)
def _layout(dtype: Any, shape: Ints, strides: Ints, index: int | None) -> _Layout | None:
    try:
        element = as_dtype(dtype)
    except TypeError:
        return None
    if 0 in shape or element != dtype or not is_addressable(0, shape, strides, element):
        return None
    device = None if index is None else get_device(f"cuda:{index}")
    return *pack_layout(element, shape, strides, True, device, True), alignment(element)
