"""range() visits Python's values in Python's order when bounds and step sign differ by lane."""

import dpnp
import numba_dpex as dpex
import numpy as np


@dpex.kernel
def walk(item, bounds, out):
    i = item.get_id(0)
    trips = 0
    trail = 0
    k = -1000
    for k in range(bounds[i, 0], bounds[i, 1], bounds[i, 2]):
        trips += 1
        trail = (trail * 31 + k + 50) % 1000003
    out[i, 0] = trips
    out[i, 1] = trail
    out[i, 2] = k
    countdown = 0
    for digit in range(i % 7, -1, -1):
        countdown = countdown * 10 + digit
    out[i, 3] = countdown


triples = [(a, b, s) for a in (-7, 0, 12) for b in (-8, 0, 12, 13) for s in (-20, -3, -1, 1, 4)]
out = dpnp.zeros((len(triples), 4), dtype=np.int64)
bounds = dpnp.asarray(np.array(triples, dtype=np.int64))
dpex.call_kernel(walk, dpex.Range(len(triples)), bounds, out)
got = dpnp.asnumpy(out).tolist()
for i, triple in enumerate(triples):
    seen = list(range(*triple))
    trail = sum((k + 50) * 31**p for p, k in enumerate(reversed(seen))) % 1000003
    countdown = int("6543210"[6 - i % 7 :])
    assert got[i] == [len(seen), trail, seen[-1] if seen else -1000, countdown], triple
