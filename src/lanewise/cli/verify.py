"""`lanewise verify`."""

from __future__ import annotations

import os

from lanewise.cli.check import report
from lanewise.cli.run import program_parser
from lanewise.debug.verify import verify
from lanewise.runtime.devices import set_default_device


def main(argv: list[str]) -> int:
    description = (
        "Run a Python program, comparing each launch with the reference interpreter. On a "
        "mismatch, say whether the kernel or lanewise is at fault, and exit with status 1."
    )
    parser = program_parser("verify", description)
    parser.add_argument("--device", help="the default device, in place of LANEWISE_DEVICE")
    parser.add_argument("--folder", default=".", help="where reproducers go (default: here)")
    options = parser.parse_args(argv)
    if options.device:
        set_default_device(options.device)
        os.environ["LANEWISE_DEVICE"] = options.device  # or `numba.cuda` would look for a GPU
    return report("verify", verify(options.folder), options)
