"""Other libraries' arrays come in, and ours go out, with no copy."""

import array as stdlib_array
import gc
import io
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise as lw

pytestmark = pytest.mark.parametrize("device", ["cpu"], indirect=True)


@lw.kernel
def increment(item, data):
    data[item.get_id(0)] += 1


class Foreign:
    """An array that offers DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OldForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("wrap", [Foreign, OldForeign])
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float16, np.complex64])
def test_dlpack_shares_memory_both_ways(device, wrap, dtype):
    host = np.arange(24).reshape(4, 6).astype(dtype)[::-1, 1::2]
    back = np.from_dlpack(wrap(lw.from_dlpack(wrap(host))))
    assert_array_equal(back, host, strict=True)
    assert (back.ctypes.data, back.strides) == (host.ctypes.data, host.strides)


def test_dlpack_carries_bfloat16_and_odd_shapes(device):
    for shape in [(3,), (), (0, 2)]:
        back = lw.from_dlpack(Foreign(lw.full(shape, 1.5, "bfloat16")))
        assert_array_equal(lw.asnumpy(back), np.full(shape, 1.5, ml_dtypes.bfloat16), strict=True)


def test_memory_lives_exactly_as_long_as_its_last_user(device):
    host = np.ones(5)
    alive = weakref.ref(host)
    imported = lw.from_dlpack(Foreign(host))
    unused_capsule, exported = imported.__dlpack__(), np.from_dlpack(imported)
    del host, imported
    gc.collect()
    assert alive() is not None and exported.sum() == 5
    del exported, unused_capsule
    gc.collect()
    assert alive() is None


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="needs DLPack 1.0")
def test_dlpack_keeps_an_array_read_only(device):
    imported = lw.from_dlpack(Foreign(np.broadcast_to(1.0, 3)))
    assert not np.from_dlpack(imported).flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        imported[0] = 2


def test_foreign_arrays_and_buffers_are_kernel_arguments(device):
    host, raw, ints = np.zeros(3, np.int32), bytearray(3), stdlib_array.array("i", [0] * 3)
    for argument in (Foreign(host), raw, ints, memoryview(ints)):
        increment[3](argument)
    assert (host.tolist(), list(raw), list(ints)) == ([1] * 3, [1] * 3, [2] * 3)


def test_host_arrays_offer_their_buffer(device):
    array = lw.zeros(3, np.int32)
    io.BytesIO(np.int32(4).tobytes()).readinto(array[:1])
    np.asarray(array)[1] = 5
    memoryview(array)[2] = 6
    assert array.tolist() == [4, 5, 6]
    assert memoryview(array[::-2]).tolist() == [6, 4]
    with pytest.raises((TypeError, BufferError)):
        io.BytesIO().write(array[::2])
    assert not hasattr(array, "__cuda_array_interface__")


def test_pytorch_tensors_are_arguments_on_the_first_launch_and_on_later_ones(device):
    torch = pytest.importorskip("torch")
    for dtype in (torch.int16, torch.bfloat16, torch.complex64):
        for rows in (3, 5):
            tensor = torch.zeros(rows, 2, dtype=dtype, requires_grad=dtype.is_floating_point)
            plain = tensor.detach()
            for column in (plain[:, 1], plain[1:, 1], plain.reshape(-1)[:1], plain[:0, 0]):
                increment[len(column)](column)
            increment[1](tensor.reshape(-1))
            assert tensor.tolist() == [[2, 1]] + [[0, 2]] * (rows - 1)
    with pytest.raises(lw.LaunchError, match="resolve_conj"):
        increment[1](plain[:, 1].conj())
    with pytest.raises(lw.LaunchError, match="has no memory"):
        increment[4](torch._efficientzerotensor(4))
    assert torch.from_dlpack(lw.full(2, 1.5, "bfloat16")).tolist() == [1.5, 1.5]


@pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch calls some of these experimental
def test_a_sparse_nested_or_meta_tensor_is_refused(device):
    torch = pytest.importorskip("torch")
    rows = [torch.zeros(2), torch.zeros(3)]
    for tensor, cause in [
        (torch.ones(4).to_sparse(), "sparse_coo"),
        (torch.eye(4).to_sparse_csr(), "sparse_csr"),
        (torch.nested.nested_tensor(rows), "nested"),
        (torch.nested.nested_tensor(rows, layout=torch.jagged), "nested"),
        (torch.zeros(4, device="meta"), "`meta` device"),
    ]:
        for use in increment[2], lw.asarray:
            with pytest.raises(lw.LaunchError, match=cause):
                use(tensor)


@pytest.mark.parametrize("start", [0, 4])
def test_a_tensor_without_memory_is_refused(device, start):
    torch = pytest.importorskip("torch")
    tensor = torch.zeros(8)[start:]
    increment[4](tensor)
    with pytest.raises(lw.LaunchError, match="has no memory"):
        torch.func.functionalize(increment[4])(tensor)
    tensor.untyped_storage().resize_(0)
    with pytest.raises(lw.LaunchError, match="has no memory"):
        increment[4](tensor)
