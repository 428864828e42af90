"""PyTorch's autograd hears of every write, and JAX's arrays are never written."""

from functools import partial

import numpy as np
import pytest

import lanewise as lw
from lanewise.jit.arguments import PACKERS
from lanewise.runtime.interop.tensors import reader_for


@lw.kernel
def double(item, pair):
    pair[1][item.get_id(0)] = 2 * pair[0][item.get_id(0)]


def in_a_graph(x):
    with lw.Graph() as graph:
        double[3]((x, x))
    return graph.run


#: Each takes a tensor, and gives a function that writes it.
WRITERS = {
    "launch": lambda x: lambda: double[3]((x, x)),
    "queue": lambda x: lambda: lw.Queue(lw.asarray(x).device).submit(double, 3, (x, x)).wait(),
    "array": lambda x: partial(double[2], (lw.asarray(x)[1:],) * 2),
    "assignment": lambda x: lambda: lw.asarray(x).fill(0),
    "graph": in_a_graph,
}


@pytest.fixture
def torch(device):
    torch = pytest.importorskip("torch")
    with torch.device("cuda" if device.backend == "cuda" else "cpu"):
        yield torch


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize("writer", WRITERS)
def test_a_backward_pass_never_uses_a_tensor_that_was_overwritten(torch, writer):
    weights, x = torch.ones(3, requires_grad=True), torch.tensor([1.0, 2.0, 3.0])
    write = WRITERS[writer](x)
    for _ in range(2):  # the first launch, and a later one
        loss = (weights * x).sum()
        write()
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_only_a_tracked_result_is_refused(torch):
    weights, out = torch.ones(3, requires_grad=True), torch.zeros(3)
    result = weights * 3
    double[3]((result, out))  # reading it changes nothing
    double[3]((out, weights))  # as an optimiser does
    for target in result, result[:]:
        with pytest.raises(lw.LaunchError, match=r"`pair` would be written.*tracking"):
            double[3]((out, target))
    assert (result.tolist(), weights.tolist()) == ([3] * 3, [12] * 3)
    with torch.no_grad():
        double[3]((out, result))
    assert result.tolist() == [12] * 3


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize("reads_natively", [True, False])
def test_a_tensor_is_read_afresh_for_each_launch(torch, monkeypatch, reads_natively):
    @lw.kernel
    def copy(item, x, out):
        out[item.get_id(0), item.get_id(1)] = x[item.get_id(0), item.get_id(1)]

    if not reads_natively:
        monkeypatch.setitem(PACKERS, torch.Tensor, reader_for(torch.Tensor, lambda kind: None))
    x = torch.arange(16.0).reshape(4, 4)
    for change in (
        lambda: x,
        x.t_,
        lambda: x.as_strided_((2, 4), (1, 4)),
        lambda: x.as_strided_((2, 4), (1, 4), 1),
        lambda: x.view(torch.int32),
        lambda: x.set_(x + 1),
    ):
        tensor = change()
        out = torch.zeros(tensor.shape, dtype=torch.float64)
        copy[lw.Range(*out.shape)](tensor, out)
        assert out.tolist() == tensor.tolist()


def test_jaxs_arrays_are_read_only(device):
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        theirs = jax.numpy.arange(3.0)
    out = np.zeros(3)
    double[3]((theirs, out))
    with pytest.raises(lw.CompileError, match="read-only"):
        double[3]((out, theirs))
    with pytest.raises(ValueError, match="read-only"):
        lw.from_dlpack(theirs).fill(1)
    assert (theirs.tolist(), out.tolist()) == ([0, 1, 2], [0, 2, 4])
