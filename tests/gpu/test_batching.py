"""A checked loop that loads for several trips at once still behaves as if it took them in turn."""

import numpy as np
import pytest

import lanewise as lw

pytestmark = pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)


def test_every_trip_before_a_failure_has_its_effects_once(device):
    @lw.kernel
    def weigh(item, stops, step, keys, table, totals):
        i = item.get_id(0)
        total = 0
        for k in range(i % 3, stops[i], step):
            if k < keys.shape[1]:
                assert keys[i, k] != 5
                total = 3 * total + table[keys[i, k]]
                totals[i] += total

    rng = np.random.default_rng(0)
    table, stops = rng.integers(0, 99, 50), rng.integers(0, 30, 500)
    keys = rng.integers(-2, 51, (500, 25))
    for step in (1, 2):
        expected, totals = np.zeros((2, 500), np.int64)
        for i, stop in enumerate(stops):
            total = 0
            for key in keys[i, i % 3 : stop : step]:
                if key in (5, 50):
                    break
                total = 3 * total + table[key]
                expected[i] += total
        with pytest.raises(lw.KernelError):
            weigh[500](stops, step, keys, table, totals)
        np.testing.assert_array_equal(totals, expected)
    source = weigh.inspect(500, stops, 1, keys, table, totals).source
    assert source.partition("totals_[")[0].count("= table_[") == 4


def test_a_load_does_not_pass_a_store_that_it_may_see(device):
    @lw.kernel
    def follow(item, links, source, target):
        for k in range(len(links)):
            target[k + 1] = source[links[k]] + 1

    x = lw.zeros(21, np.int64)
    follow[1](np.arange(20), x, x)
    np.testing.assert_array_equal(lw.asnumpy(x), np.arange(21))
