"""Reads of memory that nothing has written."""

import numpy as np
import pytest

import lanewise as lw


@lw.kernel
def copy(item, source, target):
    i = item.get_id(0)
    target[i] = source[i]


def test_local_memory_is_new_in_each_group():
    @lw.kernel
    def first_group_only(item, out):
        tile = lw.local_array((2, 3), np.float32)
        if item.get_global_id(0) == 0:
            tile[1, 2] = 1
        lw.barrier()
        out[item.get_global_id(0)] = tile[1, 2]

    with lw.check():
        first_group_only[4, 4](np.zeros(4))
    with pytest.raises(lw.UninitializedError, match=r"tile\[1, 2\]") as caught, lw.check():
        first_group_only[8, 4](np.zeros(8))
    assert caught.value.work_items == ((4,),)


def test_private_array_is_new_on_each_trip():
    @lw.kernel
    def stale(item, out, trips):
        for trip in range(trips):
            kept = lw.private_array(2, np.int32)
            if trip == 0:
                kept[1] = 5
            out[item.get_id(0)] = kept[1]

    with lw.check():
        stale[3](np.zeros(3), 1)
    with pytest.raises(lw.UninitializedError, match=r"kept\[1\]"), lw.check():
        stale[3](np.zeros(3), 2)


@pytest.mark.parametrize("size", [4, 40])  # the first is small enough for registers
def test_a_partly_written_private_array_may_be_chosen_by_a_branch(size):
    @lw.kernel
    def choose(item, out, at):
        partial = np.empty(size)
        partial[0] = 1
        chosen = partial if item.get_id(0) % 2 else np.ones(size)
        out[item.get_id(0)] = chosen[at]

    with lw.check():
        choose[4](np.zeros(4), 0)
    with pytest.raises(lw.UninitializedError) as caught, lw.check():
        choose[4](np.zeros(4), 2)
    assert (caught.value.index, caught.value.work_items) == ((2,), ((1,),))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.complex128])
def test_empty_array_is_followed_across_launches_and_host_writes(device, dtype):
    values = np.arange(1, 13).astype(dtype)
    with pytest.raises(lw.UninitializedError) as caught, lw.check() as session:
        x, out = lw.empty(12, dtype), lw.empty(12, dtype)
        x[:4] = values[:4]
        copy[5](values[4:], x[4:])
        copy[9](x, out)
        assert not session.errors
        copy[10](x, out)
    assert (caught.value.array, caught.value.index) == ("source", (9,))
    np.testing.assert_array_equal(lw.asnumpy(out)[:9], values[:9])


def test_write_through_a_numpy_view_counts():
    with lw.check():
        x, out = lw.empty(4, np.int64, device="interp"), np.ones(4)
        np.asarray(x)[:] = 0
        copy[4](x, out)
    assert not out.any()


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
def test_a_byte_counts_as_written_whatever_its_value(device):
    values, out = np.arange(256, dtype=np.uint8), np.zeros(256)
    with lw.check():
        for view in (lambda x: x, np.asarray)[: 1 + device.is_host]:
            pixels = lw.empty((256, 4), np.uint8)
            view(pixels)[:, 3] = values
            copy[256](pixels[:, 3], out)
            assert pixels[:, 3].copy().tolist() == out.tolist() == values.tolist()


def test_atomic_update_reads_its_element():
    @lw.kernel
    def count(item, total):
        lw.atomic_add(total, 0, 1)

    with pytest.raises(lw.UninitializedError, match="zeros"), lw.check():
        count[4](lw.empty(1, np.int32))


def assigned(x, key=..., shape=None):
    target = lw.zeros(shape or x.shape, x.dtype)
    target[key] = x
    return target[key]


#: Each gives the values of its argument, with the same shape.
COPIES = {
    "copy": lambda x: x.copy("F"),
    "astype": lambda x: x.astype(np.float32).astype(np.int16),
    "to_device": lambda x: x.to_device("interp").to_device("cpu"),
    "reshape": lambda x: x.T.reshape(-1).reshape(4, 3).T,
    "assignment": lambda x: assigned(x, np.s_[::-1, 1:5], (3, 8)),
    "broadcast": lambda x: assigned(x, shape=(2, 3, 4))[1],
}


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_copy_of_unwritten_elements_is_unwritten(device, how, dtype):
    with pytest.raises(lw.UninitializedError) as caught, lw.check() as session:
        x, out = lw.empty((3, 4), dtype), np.zeros(4)
        x[::2] = 7
        copied = COPIES[how](x)
        for row in 0, 2:
            copy[4](copied[row], out)
        assert not session.errors and out.tolist() == [7] * 4
        copy[1](copied[1, 2:], out)
    assert caught.value.array == "source"
