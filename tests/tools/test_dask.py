import os
import signal

import numpy as np
import pytest

import lanewise as lw
from lanewise.compat import dpnp

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

IMAGE = np.random.default_rng(0).integers(0, 100, (23, 17), dtype=np.int32)


def make_cross():
    """A closure, which pickles by value: workers cannot import this file."""

    @lw.kernel
    def cross(item: lw.NdItem, x, weight, out):
        i, j = item.get_global_id(0), item.get_global_id(1)
        rows, cols = x.shape
        if i < rows and j < cols:
            up, right = x[max(i - 1, 0), j], x[i, min(j + 2, cols - 1)]
            out[i, j] = weight * x[i, j] + up + right

    return cross


def crossed(x, mode="edge"):
    padded = np.pad(x, ((1, 0), (0, 2)), mode)
    return 3 * x + padded[:-1, :-2] + padded[1:, 2:]


def cross_blocks(x, **options):
    return lw.map_blocks(make_cross(), x, 3, halo=(1, 2), local_size=(4, 4), **options)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", processes=True, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize(
    "boundary, mode", [("none", "edge"), ("periodic", "wrap"), (0, "constant")]
)
def test_halos_make_blocks_agree_with_the_whole_array(device, boundary, mode):
    result = cross_blocks(da.from_array(IMAGE, (8, 7)), boundary=boundary)
    np.testing.assert_array_equal(result.compute(), crossed(IMAGE, mode))


@pytest.mark.parametrize("place", [np.asarray, dpnp.asarray])  # dpnp's strides count elements
def test_arrays_that_are_chunked_differently_line_up(place):
    @lw.kernel
    def combine(item, a, table, b, out):
        i = item.get_id(0)
        out[i] = table[a[i]] / b[i]

    a, table = np.arange(10), np.arange(10) ** 2
    args = da.from_array(a, 3), place(table), da.from_array(a + 1, 4)
    result = lw.map_blocks(combine, *args, dtype="f8")
    np.testing.assert_array_equal(result.compute(), table / (a + 1))


def test_a_kernel_cannot_change_its_input_blocks():
    @lw.kernel
    def clear(item, x, out):
        x[item.get_id(0)] = 0

    with pytest.raises(lw.LanewiseError, match="read-only"):
        lw.map_blocks(clear, da.arange(4, chunks=2)).compute()


@pytest.mark.parametrize(
    "args, options, message",
    [
        ([IMAGE], {}, "needs Dask arrays"),
        ([da.ones(4), da.ones(1)], {}, "one shape"),
        ([da.ones(4)], {"halo": (1, 1)}, "halo"),
        ([da.ones(4)], {"halo": 1, "boundary": "mirror"}, "periodic"),
        ([da.ones(4)], {"halo": 1, "chunks": (1,)}, "chunks"),
        ([da.ones(4)], {"chunks": (1,)}, r"expects float64 of shape \(1,\)"),
        ([da.ones(4)], {"dtype": "f4"}, "expects float32"),
    ],
)
def test_misuse_is_explained(args, options, message):
    with pytest.raises(lw.LaunchError, match=message):
        lw.map_blocks(lambda block: block, *args, **options).compute()


def test_each_worker_uses_the_named_device(client):
    def where(block):
        return np.array([block.device.backend == "interp"])

    flags = lw.map_blocks(where, da.ones(4, chunks=2), dtype=bool, chunks=(1,), device="interp")
    assert client.compute(flags).result().tolist() == [True, True]


def test_an_error_on_a_worker_arrives_whole(client):
    @lw.kernel
    def shift(item, x, out):
        out[item.get_id(0)] = x[item.get_id(0) + 1]

    with pytest.raises(lw.BoundsError, match=r"x\[item.get_id\(0\) \+ 1\]") as caught:
        client.compute(lw.map_blocks(shift, da.arange(8, chunks=4))).result()
    assert caught.value.work_item == (3,)


@pytest.mark.skipif(os.cpu_count() < 2, reason="one core cannot be oversubscribed")
def test_a_task_starts_no_threads_unless_it_is_given_them(client):
    @lw.kernel
    def churn(item, x, out):
        i = item.get_id(0)
        for _ in range(200):
            out[i] = out[i] * 0.5 + x[i]

    def started_threads():
        from lanewise.backends.cpu.pool import pool

        _, started, *_ = pool()._state
        return started.value

    def pool_threads(threads):
        blocks = lw.map_blocks(churn, da.ones(2_000_000, chunks=500_000), threads=threads)
        assert client.compute(blocks.min()).result() == 2
        return sum(client.run(started_threads).values())

    assert pool_threads(1) == 0
    assert pool_threads(2) > 0


def test_the_result_survives_a_worker_that_is_killed_mid_run(client):
    reached, killed = distributed.Queue(client=client), distributed.Event("killed", client)

    def stall_once(block, block_id):
        if block_id == (1, 1) and not killed.is_set():
            reached.put(os.getpid())
            killed.wait()
        return block

    once = cross_blocks(da.from_array(IMAGE, (8, 7)))
    future = client.compute(cross_blocks(once.map_blocks(stall_once, meta=IMAGE[:0, :0])))
    victim = reached.get(timeout=120)
    os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
    killed.set()

    np.testing.assert_array_equal(future.result(timeout=120), crossed(crossed(IMAGE)))
    assert victim not in client.run(os.getpid).values()
