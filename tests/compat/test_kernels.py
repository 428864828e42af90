"""Both of numba-dpex's kernel interfaces."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise as lw


def test_older_ids_follow_the_launch_and_are_neutral_past_it(dpex, dpt, device):
    @dpex.kernel
    def report(out):
        mine = out[dpex.get_global_id(0), dpex.get_global_id(np.float32(1))]
        for d in range(3):
            mine[d, 0], mine[d, 1] = dpex.get_local_id(d), dpex.get_group_id(d)
            mine[d, 2], mine[d, 3] = dpex.get_global_size(d), dpex.get_local_size(d)
            mine[d, 4], mine[d, 5] = dpex.get_num_groups(d), dpex.get_work_dim()

    out = dpt.empty(sh=(4, 9, 3, 6), dtype="i8", order="F")
    report[[4, 9], (2, 3)](out)

    for i, j in np.ndindex(4, 9):
        expected = [[i % 2, i // 2, 4, 2, 2, 2], [j % 3, j // 3, 9, 3, 3, 2], [0, 0, 1, 1, 1, 2]]
        assert_array_equal(dpt.asnumpy(out)[i, j], expected)


def test_every_spelling_of_a_launch(dpex, dpnp, device):
    @dpex.kernel
    def count(visits):
        dpex.atomic.add(visits, (dpex.get_global_id(0), dpex.get_global_id(1)), 1)

    visits = dpnp.zeros((4, 2), dtype="f4")
    columns = [count[4], count[4, 2], count[(4,), [2]], count[4, dpex.DEFAULT_LOCAL_SIZE]]
    grids = [count[[4, 2]], count[dpex.Range(4, 2)], count[(4, 2), []]]
    for launch in 2 * (columns + grids):
        launch(visits)

    assert_array_equal(visits.asnumpy(), [[14, 6]] * 4)


def test_default_local_size_is_the_whole_range_or_divides_it(dpex, dpnp, device):
    @dpex.kernel
    def rotate(data, sizes):
        i, size = dpex.get_global_id(0), dpex.get_local_size(0)
        value = data[dpex.get_group_id(0) * size + (dpex.get_local_id(0) + 1) % size]
        dpex.barrier()
        dpex.mem_fence(dpex.CLK_GLOBAL_MEM_FENCE)
        data[i], sizes[i] = value, size

    for n in 37, 2 * 3 * 5 * 7 * 11 * 13:
        data, sizes = dpnp.arange(n), dpnp.zeros(n, dtype=int)
        rotate[n, dpex.DEFAULT_LOCAL_SIZE](data, sizes)
        dpex.call_kernel(rotate, dpex.Range(n), data, sizes)
        size = int(sizes[0])
        assert size == 37 if n == 37 else size > 1
        assert_array_equal(data.asnumpy(), np.roll(np.arange(n).reshape(-1, size), -2, 1).ravel())


@pytest.mark.parametrize("device", ["cpu", "python"], indirect=True)
def test_only_the_older_interface_leaves_groups_to_us(dpex, dpctl, dpt, device):
    @dpex.kernel
    def older(out):
        out[dpex.get_global_id(0)] += dpt.float32.type(dpex.get_local_size(0))

    @dpex.kernel
    def newer(item, out):
        dpex.barrier()

    out = np.ndarray(6, "f4", buffer=dpctl.memory.MemoryUSMShared(24))
    older[6](out)
    assert out.tolist() == [6] * 6
    with pytest.raises(lw.CompileError, match="work-groups"):
        dpex.call_kernel(newer, dpex.Range(6), out)


def test_the_interfaces_mix_and_keep_their_own_types(dpex, dpnp, device):
    @lw.device_func
    def native_third(x):
        return x * (1 / 3)

    @dpex.func
    def numba_third(x):
        return x * (1 / 3)

    @dpex.kernel(debug=True, inline_threshold=2)
    def thirds(item, x, out):
        tile = dpex.local.array(shape=2, dtype=x.dtype)
        tile[item.get_local_id(0)] = dpnp.sqrt(x[dpex.get_global_id(0)])
        dpex.barrier(dpex.LOCAL_MEM_FENCE)
        out[0], out[1] = native_third(tile[0]), numba_third(dpex.float32(tile[0]))

    out = dpnp.empty(2)
    dpex.call_kernel(thirds, dpex.NdRange((1,), (1,)), dpnp.ones(1, "f4"), out)
    assert out.tolist() == [float(np.float32(1 / 3)), 1 / 3]


def test_a_kernel_with_signatures_takes_only_those(dpex, dpnp, numba):
    def fill(item, out, value):
        out[item.get_id(0)] = value

    item = dpex.core.types.kernel_api.index_space_ids.ItemType(1)
    vector = dpex.usm_ndarray(1, "C", dpex.float32)
    kernel = pickle.loads(pickle.dumps(dpex.kernel([dpex.void(item, vector, dpex.i8)])(fill)))
    out = dpnp.zeros(3, dtype="f4")

    dpex.call_kernel(kernel, dpex.Range(3), out, 7)

    assert out.tolist() == [7, 7, 7]
    for args in (out, 0.5), (out.astype("f8"), 7):
        with pytest.raises(dpex.core.exceptions.MissingSpecializationError, match="float32"):
            dpex.call_kernel(kernel, dpex.Range(3), *args)
    with pytest.raises(dpex.core.exceptions.InvalidKernelSpecializationError):
        dpex.kernel((item, dpex.float32[:], dpex.i8))(fill)
    with pytest.raises(numba.TypingError, match="`out`"):  # where it is defined, before a launch
        dpex.kernel((item, dpex.f4, dpex.i8))(fill)
    with pytest.raises(NotImplementedError):
        dpex.kernel("void(f4[:], i8)")


def test_a_function_with_signatures_converts_to_the_closest(dpex, dpnp, numba, device):
    whole = dpex.func(numba.int32(numba.int32))(lambda x: x * 1.5)
    either = dpex.func([dpex.i4(dpex.i4), dpex.f8(dpex.f8)])(lambda x: x / 2)

    @dpex.kernel
    def convert(x, out):
        out[0], out[1], out[2] = whole(x[0]), either(x[0]), either(np.int16(x[0]))

    out = dpnp.empty(3)
    convert[1](dpnp.asarray([3.5], dtype="f4"), out)
    assert out.tolist() == [4, 1.75, 1]
    assert pickle.loads(pickle.dumps(either)).signatures == [(dpex.i4,), (dpex.f8,)]


def test_asynchronous_launches_follow_their_events(dpex, dpctl, dpnp, device):
    @dpex.kernel
    def step(item, x, digit):
        x[item.get_id(0)] = 10 * x[item.get_id(0)] + digit

    queue = dpctl.SyclQueue()
    x, event = dpnp.zeros(100, dtype=int, sycl_queue=queue), dpctl.SyclEvent()
    event = queue.memcpy_async(x.usm_data, np.full(100, 9), x.nbytes, [event])
    for digit in 1, 2, 3:
        host_task, event = dpex.call_kernel_async(step, dpex.Range(100), (event,), x, digit)
    host_task.wait()
    assert x.tolist() == [9123] * 100

    _, event = dpex.call_kernel_async(step, dpex.Range(101), (), x, 0)
    with pytest.raises(IndexError):
        event.wait()


def test_kernel_api_runs_plain_python_with_barriers(kapi, dpnp, device):
    seen = []

    def mirror(item, data, tile):
        i = item.get_local_id(0)
        tile[i] = data[i]
        kapi.group_barrier(item.get_group())
        data[i] = tile[-1 - i]
        seen.append(i)

    for data in np.arange(4), dpnp.arange(4):
        kapi.call_kernel(mirror, kapi.NdRange((4,), (4,)), data, kapi.LocalAccessor(4, data.dtype))
        assert data.tolist() == [3, 2, 1, 0]
    assert sorted(seen) == [0, 0, 1, 1, 2, 2, 3, 3]


def test_kernel_api_lets_arguments_overlap(kapi, dpnp, device):
    def bump(item, whole, tail):
        whole[1] += 1
        tail[0] *= 10

    x = dpnp.arange(3)
    kapi.call_kernel(bump, kapi.Range(1), x, x[1:])
    assert x.tolist() == [0, 20, 2]


def test_accumulating_into_fresh_memory_starts_from_zero_and_is_reported(dpex, dpnp, device):
    @dpex.kernel
    def count(out):
        i = dpex.get_local_id(0)
        mine, ours = dpex.private.array(40, np.int32), dpex.local.array(40, np.int32)
        for k in range(40):
            mine[(i + k) % 40] += 1
            dpex.atomic.add(ours, k, 1)
        dpex.barrier()
        out[dpex.get_global_id(0)] = 100 * mine[i] + ours[39 - i]

    out = dpnp.empty(160, dtype=int)
    count[160, 16](out)
    assert out.tolist() == [116] * 160
    with pytest.raises(lw.UninitializedError), lw.check():
        count[16, 16](out)
