"""`lanewise devices`."""

from __future__ import annotations

import argparse

from lanewise.config import settings
from lanewise.errors import DeviceError
from lanewise.runtime.backend import Device
from lanewise.runtime.devices import BACKENDS, get_device, probe


def main(argv: list[str]) -> int:
    description = "List each device with its driver and limits, and say why a back end is missing."
    argparse.ArgumentParser("lanewise devices", description=description).parse_args(argv)
    sections = [section for backend in BACKENDS for section in _sections(backend)]
    print("\n\n".join([*map("\n  ".join, sections), _default()]))
    return 0


def _sections(backend: str) -> list[list[str]]:
    found = probe(backend)
    if isinstance(found, DeviceError):
        return [[f"{backend}: not available", *str(found).splitlines()]]
    return [[f"{device}: {device.name}", *_rows(device)] for device in found]


def _rows(device: Device) -> list[str]:
    return [f"{label:16}{text}" for label, text in device.describe().items()]


def _default() -> str:
    try:
        return f"default: {get_device()}"
    except DeviceError:
        return f"default: {settings.device!r}, which is not here"
