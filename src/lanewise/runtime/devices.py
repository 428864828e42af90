"""Finds devices by name. A back end is loaded only when a name asks for it."""

from __future__ import annotations

import copyreg
import importlib
from contextlib import suppress
from typing import TYPE_CHECKING

from lanewise.config import settings
from lanewise.errors import DeviceError
from lanewise.runtime.backend import Device
from lanewise.support import locks
from lanewise.support.frames import public

if TYPE_CHECKING:
    DeviceLike = Device | str | None

#: Each back end's module, which has `find_devices()`.
BACKENDS = {
    "cpu": "lanewise.backends.cpu.device",
    "cuda": "lanewise.backends.gpu.cuda",
    "opencl": "lanewise.backends.gpu.opencl",
    "interp": "lanewise.backends.interp.device",
    "python": "lanewise.backends.python.device",
}
_KINDS = ("cpu", "gpu")
_GPU_BACKENDS = ("cuda", "opencl")  # the better one first

_found: dict[str, list[Device] | DeviceError] = {}
_selected: dict[Device | str, Device] = {}


def probe(backend: str) -> list[Device] | DeviceError:
    """A back end's devices, or the reason why it has none."""
    with locks.compiler:
        if backend not in _found:
            try:
                found = importlib.import_module(BACKENDS[backend]).find_devices()
                for device in found:  # it pickles as its name
                    copyreg.pickle(type(device), lambda each: (get_device, (str(each),)))
                _found[backend] = found or DeviceError("its driver reports no device")
            except DeviceError as error:
                _found[backend] = error
        return _found[backend]


def _present(backend: str, kind: str | None = None) -> list[Device]:
    found = probe(backend)
    if isinstance(found, DeviceError):
        return []
    return [device for device in found if kind in (None, device.kind)]


class _DeviceList(list[Device]):
    """A list that Jupyter shows as a table."""

    def _repr_html_(self) -> str:
        from html import escape

        rows = [{"device": str(each), "name": each.name, **each.describe()} for each in self]
        lines = ["".join(f"<th>{label}</th>" for label in row) for row in rows[:1]]
        lines += ["".join(f"<td>{escape(text)}</td>" for text in row.values()) for row in rows]
        return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def devices() -> list[Device]:
    """Every device that can run kernels here. `lanewise devices` says why others are missing."""
    return _DeviceList(device for backend in BACKENDS for device in _present(backend))


def get_device(name: DeviceLike = None) -> Device:
    """The device of that name, or the default device.

    A name is `backend[:kind][:index]`, such as "cpu", "cuda:1" or "opencl:gpu", or else
    `gpu[:index]` for the best back end that has a GPU.

    Raises:
        DeviceError: There is no such device. Another one is never used in its place.
    """
    try:
        return _selected[settings.device if name is None else name]
    except (KeyError, TypeError):
        pass
    return _find(settings.device if name is None else name)


@public
def _find(name: object) -> Device:
    if not isinstance(name, Device | str):
        raise DeviceError(f"{name!r} is not a device", help='pass a Device or a name like "gpu"')
    return _selected.setdefault(name, _select(name) if isinstance(name, str) else name)


@public
def set_default_device(device: DeviceLike) -> Device | None:
    """Sets where arrays are made and where launches with no `Array` run.

    Returns the old default, or None if that was a device which is not present.
    """
    chosen, previous = get_device(device), None
    with suppress(DeviceError):
        previous = get_device()
    settings.device = str(chosen)
    return previous


def _select(name: str) -> Device:
    parts = name.strip().lower().split(":")
    index = int(parts.pop()) if parts[-1].isdecimal() else 0
    backend = parts.pop(0) if parts and parts[0] in BACKENDS else None
    kind = parts.pop(0) if parts and parts[0] in _KINDS else None
    if parts or not (backend or kind):
        raise DeviceError(
            f"{name!r} is not the name of a device",
            help=f'use "gpu", or one of {", ".join(BACKENDS)}, as in "cuda:1" or "opencl:gpu"',
        )
    reasons = []
    for candidate in [backend] if backend else _GPU_BACKENDS:
        matches = _present(candidate, kind)
        if index < len(matches):
            return matches[index]
        found = probe(candidate)
        if isinstance(found, DeviceError):
            reasons.append(f"{candidate}: " + "; ".join(filter(None, (found.message, found.help))))
        else:
            listed = ", ".join(f"{device} (a {device.kind.upper()})" for device in found)
            reasons.append(f"{candidate} has only {listed}")
        if matches:
            break  # the next back end would offer the same cards again
    raise DeviceError(
        "\n  ".join([f"there is no device {name!r}", *reasons]),
        help="`lanewise devices` lists what is here",
    )
