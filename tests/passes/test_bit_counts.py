"""The loop that counts bits by clearing them."""

import numpy as np
import pytest
from passes.small_ir import ID, Sketch, const, interpret, ops

from lanewise.ir import nodes as ir
from lanewise.ir.types import I8
from lanewise.passes.bit_counts import count_bits
from lanewise.passes.simplify import simplify

X = np.int8([0, 1, 6, 127, -1, -128])


@pytest.mark.parametrize(
    ("test", "clears", "counts"),
    [
        ("NE", True, [0, 1, 2, 7, 8, 1]),
        ("LT", True, [0, 1, 2, 7, 0, 0]),
        ("LT", False, [0, 1, 6, 127, 0, 0]),
    ],
)
def test_only_a_loop_that_clears_the_lowest_bit_becomes_a_count(test, clears, counts):
    build = Sketch()
    x, out = build.array(I8), build.array()

    def goes_on(bits, _):
        return build.NE(bits, 0) if test == "NE" else build.LT(0, bits)

    def trip(bits, total):
        less = build.ADD(bits, -1)
        return [build.AND(bits, less) if clears else less, build.ADD(total, 3)]

    _, total = build.repeat(goes_on, trip, build.load(x, ID), const(10))
    build.store(out, ID, total)
    kernel = count_bits(simplify(build.kernel()))
    assert bool(ops(kernel, ir.While)) == (not clears)
    assert interpret(kernel, len(X), X, np.zeros(len(X), int))[1].tolist() == [
        10 + 3 * n for n in counts
    ]
