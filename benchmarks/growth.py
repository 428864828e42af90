"""Prints the CPU seconds and the bytes that it takes to compile a kernel of some shape and size.

    python -m benchmarks.growth SHAPE SIZE

A kernel of size 1 goes first, so that loading the compiler does not hide how the cost grows.
"""

import ctypes
import gc
import json
import platform
import re
import resource
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

import lanewise as lw

ITEMS, GROUP = 250, 64
LEAST_BYTES = 1 << 20  # a smaller rise of the peak is mostly the allocator's noise
X = np.random.default_rng(0).random(ITEMS)


class Source(NamedTuple):
    """The middle of a kernel, which has `i` and `x`, and leaves its result in `v`."""

    lines: list[str]
    expected: np.ndarray
    arrays: tuple[np.ndarray, ...] = ()  # further arguments, named a0, a1...
    group: int | None = None


def collectives(size):
    """Group reductions after an early return."""
    lines = ["if i >= len(x):", "    return", "v = 0.0"]
    lines += [f"v += lw.reduce_over_group(item.get_group(), x[i] + {k})" for k in range(size)]
    block = np.arange(ITEMS) // GROUP
    return Source(lines, sum(np.bincount(block, X + k)[block] for k in range(size)), group=GROUP)


def elif_chain(size):
    """A table, written as code."""
    lines, codes = [], (X * size).astype(np.int16)
    for k in range(size):
        lines += [f"{'elif' if k else 'if'} a0[i] == {k}:", f"    a0[i] = {k * 7 % 100}"]
    return Source([*lines, "v = a0[i]"], codes.astype(int) * 7 % 100, (codes,))


def array_arguments(size):
    """Each is read and written."""
    lines = ["v = x[i]", *(f"a{k}[i] += v; v = a{k}[i]" for k in range(size))]
    return Source(lines, (size + 1) * X, tuple(X.copy() for _ in range(size)))


def straight_line(size):
    lines, v, w = ["v, w = x[i], 1.0"], X, 1.0
    for k in range(size):
        lines.append(f"v, w = 0.5 * w + x[{k % ITEMS}], 0.25 * (v - w) + {k % 7}")
        v, w = 0.5 * w + X[k % ITEMS], 0.25 * (v - w) + k % 7
    return Source(lines, v)


def branches_and_loops(size):
    lines, v = ["v = x[0]"], np.full(ITEMS, X[0])
    for k in range(size):
        lines += [f"t = x[(i + {k}) % len(x)]", "if t > 0.5:", "    v = v * 0.5 + t", "else:"]
        lines += ["    for j in range(len(x) // 80):", f"        v = v * 0.75 + x[j + {k % 7}]"]
        t, looped = np.roll(X, -k), v
        for j in range(ITEMS // 80):
            looped = looped * 0.75 + X[j + k % 7]
        v = np.where(t > 0.5, v * 0.5 + t, looped)
    return Source(lines, v)


class Shape(NamedTuple):
    write: Callable[[int], Source]
    size: int  # the smaller of the two that are compared


SHAPES = {
    "collectives": Shape(collectives, 6),
    "elif_chain": Shape(elif_chain, 64),
    "array_arguments": Shape(array_arguments, 30),
    "straight_line": Shape(straight_line, 200),
    "branches_and_loops": Shape(branches_and_loops, 30),
}


def peak_bytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage starts from the parent's peak
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1])
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def reset_peak():
    """Gives back what earlier compiles freed, or a small kernel would seem to need no memory."""
    if platform.libc_ver()[0] == "glibc":
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")


def first_call(source):
    parameters = "".join(f", a{k}" for k in range(len(source.arrays)))
    lines = [f"i = item.{'get_global_id' if source.group else 'get_id'}(0)", *source.lines]
    text = "\n    ".join([f"def grown(item, x, out{parameters}):", *lines, "out[i] = v"])
    names, out = {"lw": lw}, np.zeros(ITEMS)
    exec(text, names)
    space = (ITEMS + -ITEMS % GROUP, GROUP) if source.group else ITEMS
    reset_peak()
    start, before = time.process_time(), peak_bytes()
    lw.kernel(names["grown"], source=text)[space](X, out, *source.arrays)
    cost = time.process_time() - start, max(peak_bytes() - before, LEAST_BYTES)
    np.testing.assert_allclose(out, source.expected)
    return cost


if __name__ == "__main__":
    write = SHAPES[sys.argv[1]].write
    first_call(write(1))
    print(json.dumps(first_call(write(int(sys.argv[2])))))
