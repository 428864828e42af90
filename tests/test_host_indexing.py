"""Masks, lists of indices and sorts on Arrays in host code. NumPy gives every expected answer."""

import textwrap

import numpy as np
import pytest

import lanewise as lw

pytestmark = pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)

X = np.arange(60.0).reshape(6, 10) * 7 % 11


@pytest.mark.parametrize(
    "body",
    [
        "return x[at], x[0][at], x[:, at], x[at, at], x.T[at], x[[1, 2]], x[at[:0]], x[True]",
        "return x[x > 5], x[x[:, 0] > 5], x[0][x[0] > 99]",
        "rows = x[at]; rows[0] = -1; return rows",
        "x[at] = 7; x[at] += 1; x[:, at] *= x[0, :3]; x[x < 3] = -1; x[::2][[0, 1]] = x[1] * 2",
        "x[at], x[at - 1] = x[at - 1], x[at]",
        "for k in 'abc': x[at] += x[at - 1] * ord(k); at += 1 - 2 * (k == 'a')",
        "x[0, ::-1].sort(); x[1:].sort(axis=0); return x.argsort(kind='stable')",
        "for k in [0, 1, at, [2, 0]]: x[k] = 1; x[k, 2] += 1",
        "return [x[0 if k < 2 else at, k] for k in range(3)]",
        "return x[at + 5]",
        "x[at + 5] = 0",
        "return x[at > 0]",
        "return x[at / 2]",
    ],
)
def test_an_array_is_indexed_as_in_numpy(device, body):
    source = "def f(x, at):\n" + textwrap.indent(body, " ")
    exec(source, names := {})

    def outcome(function, x):
        try:
            result = function(x, np.array([3, -1, 3]))
        except IndexError as error:
            result = error
        return repr((result, x.tolist()))

    ours = lw.parallel(source=source)(names["f"])
    assert outcome(ours, lw.asarray(X, device=device, copy=True)) == outcome(names["f"], X.copy())
