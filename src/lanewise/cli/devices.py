"""`lanewise devices`."""

from __future__ import annotations

import argparse

from lanewise.config import settings
from lanewise.errors import DeviceError
from lanewise.runtime.devices import BACKENDS, get_device, probe


def main(argv: list[str]) -> int:
    description = "List each device with its driver and limits, and say why a back end is missing."
    argparse.ArgumentParser("lanewise devices", description=description).parse_args(argv)
    for backend in BACKENDS:
        found = probe(backend)
        if isinstance(found, DeviceError):
            print(f"{backend}: not available", *str(found).splitlines(), sep="\n  ", end="\n\n")
            continue
        for device in found:
            rows = (f"{label:16}{text}" for label, text in device.describe().items())
            print(f"{device}: {device.name}", *rows, sep="\n  ", end="\n\n")
    print(f"default: {get_device(settings.device)}")
    return 0
