"""Finds the command that was asked for."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence

from lanewise._version import __version__

#: Each is a module beside this one, with `main(argv: list[str]) -> int`.
COMMANDS = {
    "run": "run a script, with numba_dpex, dpctl, dpnp or numba.cuda provided by lanewise",
    "check": "run a script under the sanitizer, to find races and other faults in its kernels",
    "verify": "run a script, comparing each launch with the reference interpreter",
    "devices": "list the devices, their limits, and why a back end is missing",
}

_USAGE = "usage: lanewise [--version] COMMAND [--help] ...\n\ncommands:\n" + "\n".join(
    f"  {name:9}{summary}" for name, summary in COMMANDS.items()
)


def main(argv: Sequence[str] | None = None) -> int:
    command, *rest = (sys.argv[1:] if argv is None else argv) or [""]
    if command in ("-h", "--help"):
        print(_USAGE)
        return 0
    if command in ("-V", "--version"):
        print(f"lanewise {__version__}")
        return 0
    if command not in COMMANDS:
        problem = f"lanewise: there is no command {command!r}\n" if command else ""
        print(problem + _USAGE, file=sys.stderr)
        return 2
    from lanewise.errors import InternalError, LanewiseError

    try:
        return importlib.import_module(f"lanewise.cli.{command}").main(rest)
    except InternalError:
        raise
    except LanewiseError as error:
        print(f"lanewise: {error}", file=sys.stderr)
        return 2
