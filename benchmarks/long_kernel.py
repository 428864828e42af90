"""Prints the seconds and bytes that it takes to compile a kernel of so many stages.

A short kernel goes first, so that loading the compiler does not hide how the cost grows.
"""

import json
import resource
import sys
import time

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
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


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
