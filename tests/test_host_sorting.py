"""Sorts, medians and quantiles in compiled host loops, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise as lw
from lanewise.parallel.hostloops import sorting

pytestmark = pytest.mark.parametrize("device", ["cpu"], indirect=True)

SIZE = 300


def rows(dtype):
    rng, ramp = np.random.default_rng(0), np.arange(SIZE)
    found = [rng.normal(size=SIZE) * 50, rng.integers(0, 3, SIZE), ramp, -ramp, abs(ramp - 150)]
    if dtype is not np.int16:
        found += [rng.choice([0.0, -0.0, 1, -np.inf], SIZE), rng.choice([np.nan, 1, 2], SIZE)]
        found += [np.where(ramp == 40, np.nan, found[0])]
    return np.array(found).astype(dtype)


def order_statistics(rows, results, places):
    for i in range(len(rows)):
        for at in range(results.shape[1]):
            row = rows[i, : at * at + 1]
            n, distinct = len(row), np.unique(row)
            results[i, at, 0, :n] = np.sort(row)
            results[i, at, 1, :n] = 1 / np.sort(row, kind="stable")  # which shows each zero's sign
            results[i, at, 2, : len(distinct)] = distinct
            results[i, at, 3, 0] = np.median(row)
            results[i, at, 3, 1] = np.quantile(np.maximum(row, -99), at / 16 % 1.0625)
            results[i, at, 3, 2] = np.percentile(np.maximum(row, -99), 75)
            places[i, at, :n] = row.argsort(kind="stable")
        rows[i, ::-2].sort()


@pytest.mark.parametrize(("dtype", "passes"), [(float, None), (np.int16, None), (float, 1)])
def test_long_vectors_are_put_in_order(device, dtype, passes, monkeypatch):
    if passes:  # as after many bad pivots
        monkeypatch.setattr(sorting, "_MOST_PASSES", passes)
    count = len(rows(dtype))
    got, want = (
        (rows(dtype), np.zeros((count, 18, 4, SIZE)), np.zeros((count, 18, SIZE), int))
        for _ in range(2)
    )
    ours = lw.parallel(order_statistics)
    with np.errstate(all="ignore"):
        assert [note.kind for note in ours.explain(*got).notes] == ["compiled"]
        ours(*got)
        order_statistics(*want)
    for one, other in zip(got, want, strict=True):
        assert_array_equal(one, other)
