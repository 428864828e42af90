"""Saves a launch as a script that runs without the program that made it."""

from __future__ import annotations

import base64
import io
import itertools
import pickle
import re
import sys
import textwrap
import zlib
from collections import namedtuple
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from lanewise.config import Options
from lanewise.errors import LanewiseError
from lanewise.jit.launch import Launch
from lanewise.runtime.array import Array
from lanewise.runtime.backend import Memory
from lanewise.runtime.devices import get_device
from lanewise.runtime.streams import dispatch

_SCRIPT = '''\
"""Runs one launch on which a device and lanewise's reference interpreter disagreed."""

{report}
#
{source}

import lanewise
from lanewise.debug.verifier.reproducer import replay
{compat}
#: The kernel with all that it captures, the index space, and the arguments, pickled.
LAUNCH = """
{data}
"""

with lanewise.verify(folder=None):
    replay(LAUNCH, device={device!r}, {options})
print("the device agrees with the reference")
'''
_COMPAT = "import lanewise.compat\n\nlanewise.compat.install()\n"


def write(launch: Launch, error: LanewiseError, folder: Path) -> None:
    """Adds the script's path to `error`, or else the reason why there is none."""
    try:
        text = _script(launch, str(error))
        folder.mkdir(parents=True, exist_ok=True)
        stem = "reproduce_" + re.sub(r"\W", "", launch.kernel.__name__)
        paths = (folder / f"{stem}{n or ''}.py" for n in itertools.count())
        path = next(path for path in paths if not path.exists())
        path.write_text(text, encoding="utf-8")
    except (OSError, pickle.PicklingError, TypeError, AttributeError) as problem:
        error.help = f"{error.help} (no reproducer could be written: {problem})"
    else:
        error.help = f"{error.help} with the script {path}"
        vars(error)["reproducer"] = path


def replay(data: str, device: str, **options: Any) -> None:
    """Runs the launch that a script holds."""
    kernel, space, args = pickle.loads(zlib.decompress(base64.b64decode(data)))
    launch = Launch.of(kernel, space, args, get_device("interp"))
    dispatch.run(launch.copied(get_device(device), Options(**options)))


def _script(launch: Launch, report: str) -> str:
    def comment(text: str) -> str:
        return "\n".join(f"# {line}".rstrip() for line in text.splitlines())

    copy, data = launch.copied(get_device("interp")), io.BytesIO()
    _Pickler(data).dump((copy.kernel, copy.space, copy.args))
    source = launch.kernel._function.source
    lines = source.lines[source.definition.lineno - 1 : source.definition.end_lineno]
    return _SCRIPT.format(
        report=comment(report),
        source=comment(textwrap.dedent("".join(lines))),
        compat=_COMPAT * ("numba_dpex" in sys.modules or "dpnp" in sys.modules),
        data=base64.encodebytes(zlib.compress(data.getvalue())).decode().rstrip(),
        device=str(launch.device),
        options=", ".join(f"{name}={value}" for name, value in launch.options._asdict().items()),
    )


class _Pickler(pickle.Pickler):
    """Preserves the overlap of arrays, and pickles the program's own classes by value."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Array):
            view = value.dtype, value.shape, value._strides, value.writable
            return _array, (value._memory, value._address - value._memory.address, *view)
        if isinstance(value, Memory):
            contents = np.empty(value.nbytes, np.uint8)
            value.device.read(value, 0, contents)
            return _memory, (contents,)
        if isinstance(value, type) and not value.__module__.startswith("lanewise."):
            if issubclass(value, tuple) and hasattr(value, "_fields"):
                return namedtuple, (value.__name__, value._fields)
            if issubclass(value, Enum) and value.__module__ != "enum":
                members = {member.name: member.value for member in value}
                return _enum, (value.__name__, members, issubclass(value, int))
        return NotImplemented


def _memory(contents: np.ndarray) -> Memory:
    memory = get_device("interp").allocate(contents.nbytes)
    memory.device.write(memory, 0, contents)
    return memory


def _array(memory: Memory, offset: int, *view: Any) -> Array:
    return Array(memory, memory.address + offset, *view)


def _enum(name: str, members: dict[str, Any], is_int: bool) -> Any:
    return Enum(name, members, type=int if is_int else None)
