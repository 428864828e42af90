"""Times loops that stay in Python, beside the undecorated function on NumPy arrays.

    python -m benchmarks.python_loops [NAME...]

Each figure is the decorated function's least CPU time over the plain one's, so less is better.
"""

import argparse
import copy
import time
from collections import defaultdict

import numpy as np

import lanewise as lw

ROUNDS = 7
rng = np.random.default_rng(0)


def tally(x):
    """A `defaultdict`, and little arithmetic."""
    counts = defaultdict(int)
    for i in range(len(x)):
        key = int(x[i] * 3) % 16
        if key in counts:
            counts[key] += 1
        else:
            counts[key] = 1
    return sorted(counts.values())


def checksum(x):
    """Arithmetic on elements, and a string now and then."""
    low, high, log = 1, 0, []
    for i in range(len(x)):
        low = (low + int(x[i] * 2)) % 65521
        high = (high + low) % 65521
        if i % 1000 == 0:
            log.append(f"{i}: {high}")
    return len(log), high


def smooth(x):
    """Elements that are read and written, inside `try`."""
    for i in range(1, len(x) - 1):
        try:
            x[i] = (x[i - 1] + x[i + 1]) / 4 + x[i] / 2
        except ZeroDivisionError:
            break
    return float(x[7])


def words(x):
    """No arrays at all, but for their length."""
    longest, total = "", 0
    for n in range(len(x)):
        text = str(n * n)
        if len(text) > len(longest):
            longest = text
        elif text.endswith("1"):
            total += 1
    return len(longest), total


def relax(x):
    """Statements on short arrays."""
    u, v, peaks = x[:50], x[50:100], defaultdict(float)
    for step in range(len(x) // 10):
        v[1:-1] += (u[2:] - u[1:-1] - u[1:-1] + u[:-2]) / 4
        u += v
        peaks[step % 4] = u[7]
    return len(peaks)


#: Each function, with the types that it is timed on.
CASES = {
    tally: ("float64", "float32", "uint8"),
    checksum: ("float64", "float32", "uint8"),
    smooth: ("float64", "float32"),
    words: ("float64",),
    relax: ("float64", "float32"),
}


def ratios(function, x, ways):
    """For each way to decorate the function and make its array, the time over plain Python's."""
    calls = [(function, copy.copy), *((decorate(function), make) for decorate, make in ways)]
    best, expected = [np.inf] * len(calls), function(x.copy())
    for _ in range(ROUNDS):
        for at, (call, make) in enumerate(calls):
            array = make(x.copy())
            start = time.process_time()
            result = call(array)
            best[at] = min(best[at], time.process_time() - start)
            np.testing.assert_allclose(result, expected, rtol=1e-5)
    notes = calls[1][0].explain(x).notes
    assert all(note.kind == "python" for note in notes), "this loop is compiled"
    return [seconds / best[0] for seconds in best[1:]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"of {', '.join(f.__name__ for f in CASES)}")
    names = parser.parse_args().names
    lw.compat.install()
    import dpnp
    import numba_dpex

    ways = [(lw.parallel, copy.copy), (lw.parallel, lw.asarray), (numba_dpex.dpjit, dpnp.asarray)]
    print("| Loop | Type | `parallel`, NumPy | `parallel`, `Array` | `dpjit`, dpnp |")
    print("|---|---|--:|--:|--:|")
    for function, dtypes in CASES.items():
        for dtype in dtypes if not names or function.__name__ in names else ():
            found = ratios(function, rng.integers(0, 80, 100_000).astype(dtype), ways)
            cells = function.__name__, dtype, *(f"{ratio:.2f}" for ratio in found)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
