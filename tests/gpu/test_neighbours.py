"""PyTorch and CuPy share a GPU's memory with lanewise, in stream order."""

import contextlib
import gc
import threading

import numpy as np
import pytest

import lanewise as lw

SIZE = 1 << 22


@lw.kernel
def add(item, x, out):
    out[item.get_id(0)] += x[item.get_id(0)]


@lw.kernel
def slow_fill(item, out, rounds):
    state = np.uint32(item.get_id(0))
    for _ in range(rounds):
        state = state * state + np.uint32(1)
    out[item.get_id(0)] = 7 if state != 3 else 8  # a square plus one is never 3, modulo 4


class OnlyInterface:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


@pytest.fixture
def torch(cuda):
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(cuda):
    return pytest.importorskip("cupy")


@pytest.mark.parametrize("queued", [False, True])
@pytest.mark.parametrize("side_stream", [False, True])
def test_a_launch_waits_for_pytorch(cuda, torch, side_stream, queued):
    x, out = torch.zeros((2, SIZE), device="cuda")
    add[SIZE](x, out)
    with torch.cuda.stream(torch.cuda.Stream()) if side_stream else contextlib.nullcontext():
        torch.cuda._sleep(200_000_000)
        x += 3
        if queued:
            lw.Queue(cuda).submit(add, SIZE, x, out).wait()
        else:
            add[SIZE](x, out)
        assert bool((out == 3).all())


@pytest.mark.parametrize("wrap", [lambda array: array, OnlyInterface], ids=["dlpack", "interface"])
def test_a_launch_waits_for_cupy(cupy, wrap):
    slow = cupy.ElementwiseKernel(
        "", "float32 x", "for (long long t = clock64(); clock64() - t < 5000000;) {} x = 3"
    )
    with cupy.cuda.Stream(non_blocking=True):
        x, out = cupy.zeros((2, SIZE), np.float32)
        add[SIZE // 2](wrap(x[::-2]), wrap(out[::2]))
        slow(x)
        add[SIZE // 2](wrap(x[::-2]), wrap(out[::2]))
        np.testing.assert_array_equal(out.get(), np.tile([3, 0], SIZE // 2))


def test_both_see_queued_work_in_our_memory_and_keep_it_alive(cuda, torch, cupy):
    takers = [torch.from_dlpack, cupy.from_dlpack, cupy.asarray]
    takers.append(lambda array: torch.as_tensor(OnlyInterface(array), device="cuda"))
    for take in takers:
        ours = lw.zeros(SIZE, np.float32, device=cuda)
        lw.Queue(cuda).submit(slow_fill, SIZE, ours, 100_000)
        theirs = take(ours)
        assert bool((theirs == 7).all())
        theirs += 1
        np.testing.assert_array_equal(lw.asnumpy(ours), 8)
        del ours
        gc.collect()
        lw.zeros(SIZE, np.float32, device=cuda)
        assert bool((theirs == 8).all())


def test_strided_tensors_are_used_in_place(cuda, torch):
    tensor = torch.arange(12, device="cuda").reshape(3, 4)
    array = lw.asarray(tensor.T[1:])
    assert array.device is cuda
    add[3](array[0], array[2])
    assert tensor[:, 3].tolist() == [4, 12, 20]


def test_a_thread_that_never_met_cuda_can_launch(cuda):
    x, out = (lw.ones(10, device=cuda) for _ in range(2))
    thread = threading.Thread(target=add[10], args=(x, out))
    thread.start()
    thread.join()
    np.testing.assert_array_equal(lw.asnumpy(out), 2)
