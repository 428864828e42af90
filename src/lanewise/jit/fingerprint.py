"""Reads a tensor's address, device, type, shape and strides in one call, as a string of bytes.

Asking for each in Python takes as long as the rest of a launch. DLPack's exchange API, which
PyTorch has from 2.10, gives them all at once, but only to native code.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import Structure, c_char_p, c_int, c_uint32, c_void_p, py_object
from functools import cache
from typing import Any

from lanewise.backends.native.handwritten import load_for_good, python_api
from lanewise.errors import DeviceError
from lanewise.runtime.interop.dlpack import DLTensor, capsule_pointer, is_capsule_named

_CAPSULE_NAME = b"dlpack_exchange_api"
_ONE_ARGUMENT = 8  # CPython's METH_O


class _ExchangeApi(Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("unused", c_void_p * 4),
        ("fill_dltensor", c_void_p),  # dltensor_from_py_object_no_sync, which may be null
    )


class _MethodDef(Structure):
    _fields_ = (("name", c_char_p), ("function", c_void_p), ("flags", c_int), ("doc", c_char_p))


def fingerprinter(kind: type) -> Callable[[Any], bytes] | None:
    """The function that reads arrays of this class, if their library and this process allow it."""
    capsule = getattr(kind, "__dlpack_c_exchange_api__", None)
    if not is_capsule_named(capsule, _CAPSULE_NAME):
        return None
    api = _ExchangeApi.from_address(capsule_pointer(capsule, _CAPSULE_NAME))
    try:
        return _load(api.fill_dltensor) if api.major == 1 and api.fill_dltensor else None
    except DeviceError:  # generated code may not run here
        return None


@cache
def _load(fill_dltensor: int) -> Callable[[Any], bytes]:
    imports = python_api("PyBytes_FromStringAndSize PyBytes_AsString")
    imports["fill_dltensor"] = fill_dltensor
    library = load_for_good(__package__, ["fingerprint.ll"], [DLTensor], {}, imports)
    method = _MethodDef(b"fingerprint", library.address("lanewise_fingerprint"), _ONE_ARGUMENT)
    new = ctypes.PYFUNCTYPE(py_object, c_void_p, py_object, c_void_p)
    # As the function's `self`, the definition lives as long as the function that points to it.
    return new(("PyCFunction_NewEx", ctypes.pythonapi))(ctypes.addressof(method), method, None)
