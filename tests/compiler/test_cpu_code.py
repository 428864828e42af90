"""The shape of the CPU's code. Clocks are left to the benchmarks."""

import math
import platform
import re

import numpy as np
import pytest

import lanewise as lw
from lanewise.config import Options, settings
from lanewise.support import trace

N = 1024
on_x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 code")


@pytest.fixture(autouse=True)
def _on_the_cpu(monkeypatch):
    monkeypatch.setattr(settings, "device", "cpu")
    monkeypatch.setattr(settings, "options", Options())


def floats(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def notes(kernel, space, *args):
    """The texts of each kind of note."""
    found = {}
    for note in kernel.explain(space, *args).notes:
        found.setdefault(note.kind, []).append(note.text)
    return found


@lw.kernel
def blur(item, x, out):
    i = item.get_id(0)
    if 0 < i < len(x) - 1:
        out[i] = math.exp(x[i - 1] + x[i + 1])


@on_x86
def test_arithmetic_and_math_are_vector_instructions():
    assembly = blur.inspect(N, floats(N), floats(N)).assembly
    assert re.search(r"addps", assembly)
    assert not re.search(r"addss|mulss|expf", assembly)


def test_guards_and_sizes_prove_indices_in_range():
    found = notes(blur, N + 7, floats(N), floats(N))
    assert found["load"] == ["`x` is contiguous"] * 2
    assert "check" not in found


def test_a_check_stays_only_at_a_launch_that_needs_it():
    x = floats(N)
    blur[N](x, floats(N))
    assert notes(blur, N, x, floats(N - 9))["check"] == ["an index is tested once for all lanes"]
    with pytest.raises(lw.BoundsError) as caught:
        blur[N](x, floats(N - 9))
    assert caught.value.work_item == (N - 9,)


def test_many_kinds_of_launch_share_a_bounded_number_of_variants(monkeypatch):
    @lw.kernel
    def pick(item, x, out, a, b, c, d):
        i = item.get_id(0)
        out[i] = x[i + a] + x[i + b] + x[i + c] + x[i + d]

    x, out = np.arange(40), np.zeros(20, int)
    kinds = []
    monkeypatch.setattr(trace, "listeners", [lambda record: kinds.append(record.kind)])
    for shifts in np.ndindex(2, 2, 2, 2):
        shifts = [-3 * shift for shift in shifts]  # a negative index needs its wrap
        pick[20](x, out, *shifts)
        np.testing.assert_array_equal(out, sum(x[np.arange(20) + shift] for shift in shifts))
    assert 1 < kinds.count("compile") + kinds.count("cache hit") <= 10


@pytest.mark.parametrize("order", "CF")
def test_lanes_run_along_the_contiguous_axis(order):
    @lw.kernel
    def double(item, x):
        x[item.get_id(0), item.get_id(1)] *= 2

    found = notes(double, lw.Range(64, 64), np.ones((64, 64), order=order))
    assert found.keys() == {"load", "store"}


def test_a_flat_index_taken_apart_is_still_contiguous():
    @lw.kernel
    def copy(item, x, out, n):
        i = item.get_id(0)
        out[i] = x[i // n, i % n]

    x, out = floats(9, 100), floats(900)
    copy[900](x, out, 100)
    np.testing.assert_array_equal(out, x.ravel())
    assert notes(copy, 900, x, out, 100)["load"] == [
        "`x` is contiguous, if a test at run time agrees"
    ]


def test_only_what_cannot_be_recomputed_is_saved_across_a_barrier():
    @lw.kernel
    def mirror(item, x):
        i, lid = item.get_global_id(0), item.get_local_id(0)
        tile = lw.local_array(64, x.dtype)
        mine = x[i]
        tile[lid] = mine
        lw.barrier()
        x[i] = mine + tile[63 - lid]

    assert notes(mirror, (N, 64), floats(N))["saved"] == ["`mine` across a barrier"]


def test_explain_names_gathers_masks_and_promotions_by_line():
    @lw.kernel
    def costly(item, x, order, out):
        i = item.get_id(0)
        value = x[order[i]]
        while value < 100:
            value = np.float32(math.sqrt(value) * np.float64(1.1) + math.exp(value))
        out[i] = value

    explanation = costly.explain(N, floats(N), np.arange(N), floats(N))
    lines = {note.kind: note.span.text.split()[0:3:2] for note in explanation.notes}
    assert lines["gather"] == lines["check"] == ["value", "x[order[i]]"]
    assert lines["masked"][0] == "while"
    assert lines["float64"][1].startswith("np.float32")
    assert "help (gather)" in str(explanation)


@pytest.mark.parametrize("rows", [8, 9, 11])
def test_rows_that_share_their_loads_run_together(rows):
    @lw.kernel
    def product(item, a, b, out):
        i, j, total = item.get_id(0), item.get_id(1), 0
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        out[i, j] = total

    a, b = np.arange(rows * 5).reshape(rows, 5), np.arange(5 * 37).reshape(5, 37)
    out, space = np.zeros((rows, 37), int), lw.Range(rows, 37)
    product[space](a, b, out)
    np.testing.assert_array_equal(out, a @ b)
    assert product.inspect(space, a, b, out).optimized.count("store @out") > 1


def test_totals_that_threads_keep_in_private_reach_the_array():
    @lw.kernel
    def tally(item, keys, counts, least):
        i = item.get_id(0)
        lw.atomic_add(counts, keys[i], 2)
        lw.atomic_sub(counts, 0, 1)
        lw.atomic_min(least, keys[i], i)

    keys = np.random.default_rng(1).integers(0, 9, 200_001)
    padded, least = np.full(20, 5.0), np.full(10, 10**9)
    tally[len(keys)](keys, padded[::2], least)
    expected = 5 + 2 * np.bincount(keys, minlength=10) - len(keys) * (np.arange(10) == 0)
    np.testing.assert_array_equal(padded.reshape(10, 2).T, [expected, [5] * 10])
    assert least.tolist() == [keys.tolist().index(key) for key in range(9)] + [10**9]


@pytest.mark.parametrize("skip", [0, 1])
def test_an_output_larger_than_the_caches_is_written_whole(skip):
    @lw.kernel
    def count(item, out):
        out[item.get_id(0)] = item.get_id(0)

    out = np.full(11_000_001, -1, np.int32)[skip:]
    count[len(out)](out)
    assert np.array_equal(out, np.arange(len(out)))


def _negate_rows(item, x, out):
    i, j = item.get_id(0), item.get_id(1)
    out[i, j] = -x[i, j]


def _negate_records(item, x, out):
    for k in range(3):
        out[item.get_id(0), k] = -x[item.get_id(0), k]


def _negate_in_strides(item, x, out):
    for i in range(item.get_global_id(0), len(x), item.get_global_range(0)):
        out[i] = -x[i]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 bypasses its caches")
@pytest.mark.parametrize(
    ("function", "shape", "space"),
    [
        (_negate_rows, (3000, 2048), lw.Range(3000, 2048)),
        (_negate_rows, (3000, 2001), lw.Range(3000, 2001)),
        (_negate_records, (2_000_001, 3), lw.Range(2_000_001)),
        (_negate_in_strides, (6_000_001,), lw.NdRange((1024,), (256,))),
    ],
)
def test_rows_records_and_strided_trips_may_bypass_the_caches(function, shape, space):
    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    kernel, out = lw.kernel(function), np.ones_like(x)
    lw.call_kernel(kernel, space, x, out)
    assert np.array_equal(out, -x)
    assert "nontemporal" in kernel.inspect(space, x, out).source


@pytest.mark.parametrize("opt", [0, 3])
def test_an_item_can_wait_for_a_later_one(opt):
    @lw.kernel(opt=opt)
    def hand_over(item, flag, seen):
        if item.get_id(0) == 1:
            seen[1] = 7
            lw.atomic_store(flag, 0, 1, memory_order=lw.MemoryOrder.RELEASE)
        else:
            while lw.atomic_load(flag, 0, memory_order=lw.MemoryOrder.ACQUIRE) == 0:
                pass
            seen[0] = seen[1]

    seen = np.zeros(2, int)
    hand_over[2](np.zeros(1, int), seen)
    assert seen.tolist() == [7, 7]
