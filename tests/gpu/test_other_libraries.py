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


def test_a_long_burst_keeps_its_order_with_pytorch(cuda, torch):
    x, out = torch.zeros((2, SIZE), dtype=torch.int64, device="cuda")
    ours, total = lw.ones((2, SIZE), np.int64, device=cuda), torch.zeros_like(x)
    with lw.Queue(cuda) as queue:
        for _ in range(600):
            x += 1
            queue.submit(add, SIZE, ours[0], ours[1])
            queue.submit(add, SIZE, x, out)
            total += out
    assert total.unique().tolist() == [600 * 601 * 602 // 6]
    assert np.all(lw.asnumpy(ours[1]) == 601)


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


def test_exported_memory_outlives_the_streams_that_read_it(cuda, torch):
    side = torch.cuda.Stream()
    for value in 1, 2:  # the first round loads the kernels, which waits
        ours = lw.full(SIZE, value, np.float32, device=cuda)
        with torch.cuda.stream(side):
            tensor = torch.from_dlpack(ours)
            torch.cuda._sleep(300_000_000)
            result = tensor + 0
        del ours, tensor
        lw.full(SIZE, -1, np.float32, device=cuda)
        torch.cuda.synchronize()
        assert bool((result == value).all())


@lw.kernel
def gather(item, table, at, out):
    out[item.get_id(0)] += table[at[item.get_id(0)]]


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_launches_inside_another_librarys_capture_are_captured(cuda, library):
    xp = pytest.importorskip(library)
    place = {"device": "cuda"} if library == "torch" else {}
    table, at = xp.arange(4, **place), xp.arange(4, **place)
    out, ours = xp.zeros(4, **place), lw.zeros(4, np.int64, device=cuda)

    @lw.kernel
    def never_compiled(item, x):
        x[item.get_id(0)] += 1

    def work():
        table.__iadd__(10)
        gather[4](table, at, out)
        never_compiled[4](ours)
        lw.Queue(cuda).submit(add, 4, ours, out)
        fresh = lw.zeros(1, np.int64, device=cuda)
        add[1](ours, fresh)
        with pytest.raises(lw.LaunchError, match="capturing"):
            ours.tolist()
        return fresh, lw.algorithms.sum(out)

    if library == "torch":
        with xp.cuda.graph(graph := xp.cuda.CUDAGraph()):
            fresh, total = work()
        replay, wait = graph.replay, xp.cuda.synchronize
    else:
        with xp.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            fresh, total = work()
            graph = stream.end_capture()
        replay, wait = graph.launch, xp.cuda.Device().synchronize
    assert out.tolist() == [0] * 4
    replay(), replay(), wait()
    assert out.tolist() == [33, 35, 37, 39] and (fresh.item(), total.item()) == (2, 144)

    at[2] = 9
    replay(), wait()
    with pytest.raises(lw.BoundsError, match="index 9"):
        never_compiled[4](ours)
    never_compiled[4](ours)


def test_a_tensor_is_taken_by_dlpack_on_its_own_gpu(cuda, torch, monkeypatch):
    """With one GPU, we can only see that the tensor's own is made current for the export."""
    entered, enter = [], torch.cuda.device.__enter__
    monkeypatch.setattr(
        torch.cuda.device, "__enter__", lambda self: entered.append(self.idx) or enter(self)
    )
    tensor = torch.ones(3, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    assert lw.asarray(tensor).tolist() == [1, 1, 1] and tensor.get_device() in entered
