"""`check` notes 8 and 16-bit arithmetic that wraps, if the lost bits would have mattered."""

import numpy as np
import pytest

import lanewise as lw
from lanewise import algorithms


@lw.kernel
def apply(item, function, x, table, out):
    i = item.get_id(0)
    out[i] = function(x[i], x[i + 1], table)


def run(function, dtype=np.uint8, out=None, values=(1, 2, 200, 100)):
    x, table = np.array(values, dtype), np.zeros(1000, dtype)
    with lw.check() as session:
        apply[len(x) - 1](function, x, table, np.zeros(len(x), out or dtype))
    return session.notes


def in_a_loop(a, b, table):
    total = a
    for _ in range(2):
        if b > 50:
            total += b
    return total // 3


def hashed(a, b, table):
    h = a
    for k in range(100):
        h = (h * 31 + b) ^ np.uint8(k) if k % 2 else h * 33 + a
    return h


def test_the_note_has_both_lines_and_both_values():
    with pytest.warns(RuntimeWarning, match="gives 146 in place of 402") as caught:
        [note] = run(in_a_loop)
    assert caught[0].filename == __file__
    assert note.index("total += b") < note.index("(1,) divides it") < note.index("total // 3")


@pytest.mark.parametrize(
    ("function", "dtype", "out", "text"),
    [
        (lambda a, b, table: a + b, "u1", "i4", "gives 44 in place of 300.*widens it to int32"),
        (lambda a, b, table: (a + b) / 2, "u1", None, "widens it to float64"),
        (lambda a, b, table: (a + b) % 7, "u1", None, "divides it"),
        (lambda a, b, table: a * b * b >> 4, "i2", None, "int16 arithmetic.*shifts it right"),
        (lambda a, b, table: abs(a - b) > 9, "u2", None, "65535 in place of 1.*compares it"),
        (lambda a, b, table: min(a + b, 255), "u1", None, "compares it"),
        (lambda a, b, table: np.minimum(a**2, b), "u1", None, "compares it"),
        (lambda a, b, table: table[a + b], "u1", None, "widens it to an index"),
    ],
)
def test_a_wrap_that_matters_is_noted(function, dtype, out, text):
    with pytest.warns(RuntimeWarning, match=f"(?s){text}"):
        assert len(run(function, dtype, out)) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("function", "out"),
    [
        (hashed, None),
        (lambda a, b, table: (a + b & 0xFF) >> 1, "i4"),
        (lambda a, b, table: (a + b) % 16, "i4"),
        (lambda a, b, table: np.uint32(a * b) & 0xFF, "i4"),
        (lambda a, b, table: np.int64(a * b) + 1, None),
        (lambda a, b, table: table[:256][a + b], "i4"),
        (lambda a, b, table: (a - b + b) // 2, "i4"),
        (lambda a, b, table: (a - b if a > b else b - a) // 2, "i4"),
        (lambda a, b, table: (np.int32(a) + b) // 2, None),
    ],
)
def test_a_wrap_whose_lost_bits_play_no_part_is_not(function, out):
    assert not run(function, out=out)


@pytest.mark.parametrize("device", ["cpu", "interp"], indirect=True)
def test_the_algorithms_wrap_as_numpy_does_and_get_no_note(device):
    x = np.random.default_rng(0).integers(-128, 128, (33, 300), np.int8)
    with lw.check() as session:
        algorithms.sum(x, 1, dtype=np.int8)
        algorithms.cumprod(x, 1, dtype=np.int8)
        algorithms.matmul(x[:, :3], x[:3, :32])
        algorithms.histogram(x, weights=x)
        algorithms.top_k(x, 3)
    assert not session.notes
