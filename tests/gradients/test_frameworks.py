"""Functions of kernels as PyTorch's and JAX's operations."""

import functools
import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
import torch
from gradients.differences import numbers

import lanewise as lw
import lanewise.jax
import lanewise.torch
from lanewise.gradients import operations

pytestmark = pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)


@lw.kernel
def normalise(item, x, gain, epsilon, y, peaks):
    row, total = item.get_id(0), 0.0
    for value in x[row]:
        total += value * value
    for j in range(len(gain)):
        y[row, j] = x[row, j] * gain[j] / math.sqrt(total / len(gain) + epsilon)
    peaks[row] = max(x[row, 0], x[row, 1])


def rms_norm(x, gain, epsilon=1e-3):
    y, peaks = lw.empty_like(x), lw.empty(len(x), x.dtype, device=x.device)
    normalise[len(x)](x, gain, epsilon, y, peaks)
    return y, peaks


def reference(library, x, gain, epsilon=1e-3):
    scale = library.sqrt((x * x).mean(1)[:, None] + epsilon)
    return x * gain / scale, library.amax(x[:, :2], 1)


def loss_of(function):
    def loss(x, gain):
        y, peaks = function(x, gain, epsilon=0.5)
        return (y**3).sum() + (peaks * peaks).sum()

    return loss


torch_op, jax_op = lanewise.torch.op(rms_norm), lanewise.jax.op(rms_norm)


@pytest.fixture
def tensors(device):
    values = numbers(5, 7).T, numbers(5)
    return [
        torch.tensor(x, device=str(device).removesuffix(":0"), requires_grad=True) for x in values
    ]


def test_torch_autograd_also_compiled(tensors):
    expected = torch.autograd.grad(
        loss_of(lambda *x, **k: reference(torch, *x, **k))(*tensors), tensors
    )
    compiled = torch.compile(loss_of(torch_op), fullgraph=True, backend="aot_eager")

    for loss in (loss_of(torch_op), compiled):
        torch.testing.assert_close(torch.autograd.grad(loss(*tensors), tensors), expected)
    torch.library.opcheck(torch_op, tuple(tensors))


@lw.kernel
def halve_until_small(item, x, y):
    i, value = item.get_id(0), x[item.get_id(0)]
    while abs(value) > 0.01:
        value = 0.5 * math.sin(value)
    y[i] = value


@lw.kernel
def multiply(item, x, y, by, out):
    out[item.get_id(0)] = x[item.get_id(0)] * y[item.get_id(0)] * by


def product(x, y, by=1.0):
    out = lw.empty(len(x), x.dtype, device=x.device)
    multiply[len(x)](x, y, by, out)
    return out


@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x, x),
        lambda x: (x, x.detach()),
        lambda x: (x[1:], x[:-1]),
        lambda x: (x[:1].expand(4), x[1:]),
    ],
    ids=["same", "detached", "overlapping", "expanded"],
)
def test_arguments_that_share_memory(tensors, views):
    x = tensors[1]
    found, expected = (
        torch.autograd.grad(function(*views(x)).sum(), x)
        for function in (lanewise.torch.op(product), torch.mul)
    )
    torch.testing.assert_close(found, expected)


def test_a_repeated_backward_pass_needs_no_tape_and_follows_the_function(device, monkeypatch):
    options, tapes = {"by": 2.0, "is_looping": False}, []
    monkeypatch.setattr(operations, "Tape", lambda *x: tapes.append(1) or lw.Tape(*x))

    def function(x, y):
        half, out = lw.empty_like(x), lw.empty_like(x)
        multiply[len(x)](x, y, options["by"], half)
        if options["is_looping"]:  # its trips must be counted each time
            halve_until_small[len(x)](half, out)
        else:
            multiply[len(x)](half, y, 1.0, out)
        return out

    def reference(x, y):
        value = x * y * options["by"]
        while options["is_looping"] and (is_large := value.abs() > 0.01).any():
            value = torch.where(is_large, 0.5 * value.sin(), value)
        return value if options["is_looping"] else value * y

    def count_tapes():
        tapes.clear()
        for seed in range(5):
            place = str(device).removesuffix(":0")
            x, y, weights = torch.tensor(numbers(3, 8, seed=seed) * 0.1 ** (4 - seed), device=place)
            x, y, weights = x.clone().requires_grad_(), y.clone().requires_grad_(), weights.clone()
            found, expected = (
                torch.autograd.grad(f(x, y), (x, y), weights) for f in (op, reference)
            )
            torch.testing.assert_close(found, expected, rtol=1e-9, atol=0)
        return len(tapes)

    op = lanewise.torch.op(function)
    assert count_tapes() == 2
    options["by"] = 3.0
    assert count_tapes() == 2
    options["is_looping"] = True
    assert count_tapes() == 5


@pytest.mark.parametrize("work", ["its own", "unrelated"])
def test_launches_from_another_thread_are_never_left_out(tensors, work):
    x = tensors[1]
    spare = lw.asarray(x.detach().clone())

    def function(x, by: float = 1.0):
        half, out = lw.empty_like(x), lw.empty_like(x)
        multiply[len(x)](x, x, 1.0, half)
        args = (half, x, by, out) if work == "its own" else (spare, spare, 1.0, spare.copy())
        with ThreadPoolExecutor(1) as thread:
            thread.submit(multiply[len(x)], *args).result()
        if work == "unrelated":
            multiply[len(x)](half, x, by, out)
        return out

    op = lanewise.torch.op(function)
    for by in 1.0, 1.0, 1.0, 2.0, 3.0:
        (found,) = torch.autograd.grad(op(x, by), x, torch.ones_like(x))
        torch.testing.assert_close(found, 3 * by * x.detach() ** 2)


def test_a_backward_pass_leaves_the_ops_of_other_threads_alone(tensors):
    x, square, meanwhile = tensors[1], lanewise.torch.op(lambda x: product(x, x)), []

    def function(array):
        with ThreadPoolExecutor(1) as thread:
            meanwhile.append(thread.submit(square, x.detach()).result())
        return product(array, array)

    (found,) = torch.autograd.grad(lanewise.torch.op(function)(x).sum(), x)

    torch.testing.assert_close(found, 2 * x.detach())
    torch.testing.assert_close(meanwhile[-1], x.detach() ** 2)


@pytest.mark.parametrize("is_traced", [False, True])
def test_a_table_that_the_function_keeps_is_always_filled(device, tensors, is_traced):
    @lw.kernel
    def count_from(item, first, out):
        out[item.get_id(0)] = first + item.get_id(0)

    @functools.lru_cache(1)
    def table(size):
        count_from[size](size, out := lw.empty(size, device=device))
        return out

    op = lanewise.torch.op(lambda x: product(x, table(len(x))))
    run = torch.compile(op, fullgraph=True, backend="aot_eager", dynamic=False) if is_traced else op
    x = tensors[1]

    loss = run(x).sum() + op(x[:4]).sum()  # the second call pushes the first one's table out

    expected = torch.tensor([5 + 4, 6 + 5, 7 + 6, 8 + 7, 9]).to(x)
    torch.testing.assert_close(loss, x @ expected)
    torch.testing.assert_close(torch.autograd.grad(loss, x)[0], expected)


def test_a_seed_of_zeros_that_has_no_memory(tensors):
    x = tensors[1]
    (found,) = torch.autograd.grad(lanewise.torch.op(product)(x, x).sgn().sum(), x)
    assert not found.any()


def test_defaults_that_pytorch_cannot_spell(tensors):
    @lanewise.torch.op
    def square(x, y=None, by: float | None = None, limit=math.inf):
        return product(x, x if y is None else y, min(by or 2.0, limit))

    x = tensors[1]
    for args, slope in ((), 4), ((x.detach(),), 2), ((None, 3.0), 6), ((None, 3.0, 0.5), 1):
        torch.testing.assert_close(torch.autograd.grad(square(x, *args).sum(), x)[0], slope * x)


def test_an_ops_name_is_random_so_that_no_graph_on_disk_has_it(device):
    first, second = (lanewise.torch.op(product)._name.rpartition("_")[2] for _ in "12")
    assert abs(int(first, 16) - int(second, 16)) > 1000


def test_a_function_that_draws_its_own_numbers_is_refused(device, tensors):
    x, counter, random = tensors[1], itertools.count(1), np.random.default_rng(0)
    noise, state = np.zeros(len(x)), lw.ones(len(x), device=device)

    def harmless(x):
        product(x, x, next(counter))
        return product(x, x)

    def advancing(x):
        multiply[len(x)](state, state, 2.0, state)
        return product(x, state)

    for function in (
        lambda x: product(x, x, 2.0 ** next(counter)),
        lambda x: product(x, random.random(len(x))),
        lambda x: product(x, x, 1 + 1e-6 * next(counter)),  # as close as two means of dropouts
        lambda x: product(x, random.random(out=noise)),
        advancing,
    ):
        with pytest.raises(lw.GradientError, match="other values each time"):
            lanewise.torch.op(function)(x).sum().backward()
    (found,) = torch.autograd.grad(lanewise.torch.op(harmless)(x).sum(), x)
    torch.testing.assert_close(found, 2 * x)


class Layer:
    """It holds each kind of value that a function can capture."""

    def __init__(self, device, size):
        place, self.number, self.steps, self.first = str(device).removesuffix(":0"), 2.0, 2, 0
        self.array, self.numpy = lw.full(size, 2.0, device=device), np.full(size, 2.0)
        self.tensor = torch.full((size, 2), 2.0, dtype=torch.float64, device=place)
        self.table = functools.cache(lambda by: lw.full(size, by, device=device))

    @lw.kernel
    def scale(self, item, x, out):
        out[item.get_id(0)] = x[item.get_id(0)] * self.number

    def in_kernel(self, x):
        self.scale[len(x)](x, out := lw.empty_like(x))
        return out

    def repeated(self, x):
        for _ in range(self.steps):
            x = product(x, x)
        return x


#: A function of a layer and an Array; and an attribute, a place in it and a new value for that.
CHANGES = {
    "number": (lambda it, x: product(x, x, it.number), "number", None, 3.0),
    "in kernel": (Layer.in_kernel, "number", None, 3.0),
    "fill": (lambda it, x: product(x, lw.full_like(x, it.number)), "number", None, 3.0),
    "kept table": (lambda it, x: product(x, it.table(it.number)), "number", None, 3.0),
    "steps": (Layer.repeated, "steps", None, 1),
    "slice": (lambda it, x: product(x[it.first :][:2], x), "first", None, 1),
    "array": (lambda it, x: product(x, it.array), "array", -1, 3.0),
    "numpy": (lambda it, x: product(x, it.numpy), "numpy", -1, 3.0),
    "column": (lambda it, x: product(x, it.tensor[:, 1]), "tensor", (-1, 1), 3.0),
}


def change(layer, name, place, value):
    """Gives the value that undoes it."""
    holder, key = (vars(layer), name) if place is None else (getattr(layer, name), place)
    old, holder[key] = holder[key] if place is None else float(holder[key]), value
    return old


@pytest.mark.parametrize("size", [5, 10_001])  # the host sums up a short array, a kernel a long one
@pytest.mark.parametrize("kind", CHANGES)
def test_a_captured_value_that_changes_before_the_backward_pass_is_refused(device, kind, size):
    layer, (function, name, place, value) = Layer(device, size), CHANGES[kind]
    op = lanewise.torch.op(lambda x: function(layer, x))
    x = torch.tensor(numbers(size), device=layer.tensor.device, requires_grad=True)
    step = 1e-6 * torch.ones_like(x)

    for _ in range(4):  # with a tape, and replayed
        expected = (op(x + step) - op(x - step)).sum().detach() / 2e-6
        before = op(x).sum()
        old = change(layer, name, place, value)
        after = op(x).sum()
        with pytest.raises(lw.GradientError, match="captures has changed") as caught:
            torch.autograd.grad(before, x, retain_graph=True)
        torch.autograd.grad(after, x)
        change(layer, name, place, old)

        assert caught.value.span.file == __file__
        torch.testing.assert_close(
            torch.autograd.grad(before, x)[0].sum(), expected, rtol=1e-5, atol=0
        )


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_change_is_refused_at_its_line_in_a_compiled_graph(tensors, backend):
    x, scales = tensors[1], [2.0]

    def function(x):
        square, out = product(x, x), lw.empty_like(x)
        multiply[len(x)](square, x, scales[0], out)
        return product(out, x)

    run = torch.compile(lanewise.torch.op(function), fullgraph=True, backend=backend)
    before = run(x)
    scales[0] = 3.0
    after = run(x)

    with pytest.raises(lw.GradientError, match=r"square, x, scales\[0\], out"):
        before.backward(torch.ones_like(x))
    torch.testing.assert_close(torch.autograd.grad(after, x, x)[0], 12 * x**4)


def test_jax_refuses_a_change_at_its_line(device):
    place = jax.devices("gpu" if device.backend == "cuda" else "cpu")[0]
    x, scales = jax.device_put(numbers(5).astype("f4"), place), [2.0]

    @lanewise.jax.op
    def function(x):
        square, out = product(x, x), lw.empty_like(x)
        multiply[len(x)](square, x, scales[0], out)
        return product(out, x)

    before = jax.block_until_ready(jax.vjp(jax.jit(function), x))[1]
    scales[0] = 3.0
    after = jax.vjp(jax.jit(function), x)[1]

    np.testing.assert_allclose(after(x)[0], 12 * x**4, rtol=1e-5)
    with pytest.raises(Exception, match=r"(?s)captures has changed.*square, x, scales\[0\], out"):
        jax.block_until_ready(before(x))


def test_jax_may_run_the_backward_pass_of_a_branch_that_was_not_taken(device):
    place = jax.devices("gpu" if device.backend == "cuda" else "cpu")[0]
    rows = np.array([[1, 2, 3], [-1, 2, 3]], np.float32)
    square = lanewise.jax.op(lambda x: product(x, x))

    def loss(x):
        return jax.lax.cond(x[0] > 0, square, lambda x: x, x).sum()

    gradients = jax.vmap(jax.grad(loss))(jax.device_put(rows, place))

    np.testing.assert_array_equal(gradients, np.where(rows[:, :1] > 0, 2 * rows, 1))


def test_what_only_looks_like_a_change_is_let_through(device, tensors):
    layer, scratch = Layer(device, 5), lw.zeros(5, device=device)

    def function(x):
        multiply[len(x)](layer.array, layer.tensor[:, 0], 1.0, scratch)
        fresh = np.full(len(x), 0.5)
        order = lw.algorithms.argsort(x)  # a tape sorts with other kernels
        return lw.algorithms.sort(product(product(x, scratch), fresh)), order

    x = tensors[1].detach().repeat_interleave(2)[::2].requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.contiguous, lambda saved: saved):
        y, order = lanewise.torch.op(function)(x)
    layer.array, layer.tensor[:, 1] = layer.array.copy(), 7.0
    scratch.fill(9.0)

    weights = torch.arange(5.0).to(x)
    torch.testing.assert_close(torch.autograd.grad(y, x, weights)[0][order], 2 * weights)


def test_a_captured_parameter_is_refused(tensors):
    weights = tensors[1]
    for x in weights.detach(), weights + 1:
        op = lanewise.torch.op(lambda x: product(x, weights))
        with torch.no_grad():
            torch.testing.assert_close(op(x), x * weights)
        with pytest.raises(lw.GradientError, match="not an argument"):
            op(x).sum().backward()


def test_a_result_that_the_function_keeps_is_refused(device, tensors):
    kept = lw.zeros(5, device=device)
    with pytest.raises(lw.LaunchError, match="keeps between calls"):
        lanewise.torch.op(lambda x: kept)(tensors[1])


def test_torch_refusals(tensors):
    x, gain = tensors
    (slope,) = torch.autograd.grad(torch_op(x, gain)[0].sum(), x, create_graph=True)
    with pytest.raises(lw.GradientError, match="second derivative"):
        slope.sum().backward()
    with pytest.raises(lw.GradientError, match="forward mode"):
        torch.func.jvp(lambda x: torch_op(x, gain.detach()), (x.detach(),), (x.detach(),))

    def bare(x, gain):
        normalise[len(x)](x, gain, 0.1, torch.empty_like(x), x.new_empty(len(x)))

    with pytest.raises(Exception, match=r"lanewise\.torch\.op"):
        torch.compile(bare, fullgraph=True, backend="eager")(x.detach(), gain.detach())


def test_torch_streams_and_cuda_graphs(device, tensors):
    if device.backend != "cuda":
        pytest.skip("only a GPU has streams")
    loss, stream = loss_of(torch_op), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.autograd.grad(loss(*(2 * x for x in tensors)), tensors)  # this compiles
        torch.cuda._sleep(10**9)
        expected = torch.autograd.grad(loss(*(2 * x for x in tensors)), tensors)
        assert not stream.query()
    torch.cuda.synchronize()
    inputs = [torch.ones_like(x, requires_grad=True) for x in tensors]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = torch.autograd.grad(loss(*(2 * x for x in inputs)), inputs)
    for target, values in zip(inputs, tensors, strict=True):
        target.detach().copy_(values)

    graph.replay()

    torch.testing.assert_close(found, expected)


def test_jax_jit_grad_and_vmap(device):
    place = jax.devices("gpu" if device.backend == "cuda" else "cpu")[0]
    x, gain = (jax.device_put(each.astype("f4"), place) for each in (numbers(3, 7, 5), numbers(5)))

    def gradients(function):
        return jax.jit(jax.vmap(jax.grad(loss_of(function), (0, 1)), (0, None)))(x, gain)

    expected = gradients(lambda *x, **k: reference(jax.numpy, *x, **k))
    for found, its in zip(gradients(jax_op), expected, strict=True):
        np.testing.assert_allclose(found, its, rtol=1e-4, atol=1e-6)
    with pytest.raises(lw.GradientError, match="second derivative"):
        jax.grad(lambda x: jax.grad(loss_of(jax_op))(x, gain).sum())(x[0])
    with pytest.raises(lw.LaunchError, match=r"lanewise\.jax\.op"):
        jax.jit(lambda x: normalise[7](x, gain, 0.1, x, gain))(x[0])


def test_jax_tells_equal_arguments_apart_and_checks_the_results(device):
    place = jax.devices("gpu" if device.backend == "cuda" else "cpu")[0]
    x, lengths = jax.device_put(np.ones(2, "f4"), place), [2]
    op = lanewise.jax.op(lambda x, by: product(x[: lengths[0]], x, by[0]))

    assert [np.signbit(op(x, (by,))).all() for by in (0.0, -0.0)] == [False, True]
    lengths[0] = 1
    with pytest.raises(Exception, match="when JAX traced it"):
        op(x, (0.0,)).block_until_ready()
