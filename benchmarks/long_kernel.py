"""Prints the seconds and bytes that it takes to compile a kernel of so many stages.

A short kernel goes first, so that loading the compiler does not hide how the cost grows.
"""

import json
import re
import resource
import sys
import time
from pathlib import Path

import numpy as np

import lanewise as lw

SIZE = 64
STAGE = """
    t = x[(i + {k}) % n]
    if t > 0.5:
        v = v * 0.5 + t
    else:
        for j in range(steps):
            v = v * 0.75 + x[j + {k} % 7]
"""


def peak_bytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage starts from the parent's peak
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1])
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def first_call(stages):
    body = "".join(STAGE.format(k=k) for k in range(stages))
    source = (
        "def staged(item, x, out, steps):\n"
        f"    i, n, v = item.get_id(0), len(x), x[0]\n{body}"
        "    out[i] = v\n"
    )
    names = {}
    exec(source, names)
    x, out = np.random.default_rng(0).random(SIZE), np.zeros(SIZE)
    start, before = time.perf_counter(), peak_bytes()
    lw.kernel(names["staged"], source=source)[SIZE](x, out, 3)
    cost = time.perf_counter() - start, peak_bytes() - before

    expected = np.full(SIZE, x[0])
    for k in range(stages):
        t, looped = np.roll(x, -k), expected
        for j in range(3):
            looped = looped * 0.75 + x[j + k % 7]
        expected = np.where(t > 0.5, expected * 0.5 + t, looped)
    np.testing.assert_allclose(out, expected)
    return cost


if __name__ == "__main__":
    first_call(1)
    print(json.dumps(first_call(int(sys.argv[1]))))
