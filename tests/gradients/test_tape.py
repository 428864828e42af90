"""Gradients through sequences of launches and copies, and what a tape refuses."""

import gc
import math
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gradients.differences import assert_gradients, launching, numbers

import lanewise as lw
from lanewise import algorithms
from lanewise.runtime.streams import dispatch


@lw.kernel
def diffuse(item, u, rate, v):
    i = item.get_id(0)
    if 0 < i < len(u) - 1:
        v[i] = u[i] + rate[0] * math.sin(u[i - 1] - 2 * u[i] + u[i + 1])


@lw.kernel
def times(item, a, b, out):
    out[item.get_id(0)] = a[item.get_id(0)] * b[item.get_id(0)]


product = launching(times)


def taking_turns(u, rate, steps=40):
    v = u.copy()
    for _ in range(steps):
        diffuse[len(u)](u, rate, v)
        u, v = v, u
    return u


def new_array_each_step(u, rate):
    for _ in range(40):
        u = launching(diffuse)(u, rate)
    return u


@lw.kernel
def diffuse_row(item, states, t, rate):
    i = item.get_id(0) + 1
    states[t + 1, i] = states[t, i] * math.cos(rate[0] * states[t, i - 1])


def one_array_of_all_states(u, rate):
    states = lw.zeros((41, len(u)))
    states[0] = u
    for t in range(40):
        diffuse_row[len(u) - 1](states, t, rate)
    return states[-1]


@pytest.mark.parametrize(
    ("simulate", "limit"),
    [(taking_turns, 30), (new_array_each_step, 16), (one_array_of_all_states, None)],
)
def test_simulations_with_and_without_checkpoints(device, simulate, limit):
    values = numbers(64), np.array([0.3])
    kept = assert_gradients(simulate, *values)
    if limit:
        again = assert_gradients(simulate, *values, memory_limit=limit * values[0].nbytes)
        np.testing.assert_allclose(again[0], kept[0], rtol=1e-12)


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_a_thousand_steps_fit_in_a_hundred_states(device):
    u, rate = lw.asarray(numbers(50_000), copy=True), lw.full(1, 0.2)

    def peak(steps, **options):
        tracemalloc.start()
        try:  # tracing that is left on makes all later tests several times slower
            with lw.Tape(rate, **options) as tape:
                loss = algorithms.sum(product(last := taking_turns(u.copy(), rate, steps), last))
            (gradient,) = tape.gradient(loss)
            return tracemalloc.get_traced_memory()[1], gradient.item()
        finally:
            tracemalloc.stop()

    peak(40, memory_limit=20 * u.nbytes)  # the compiler's memory is not at issue
    (most, expected), (limited, found) = peak(1000), peak(1000, memory_limit=64 * u.nbytes)

    assert limited < 100 * u.nbytes < most / 5
    assert found == pytest.approx(expected, rel=1e-12)
    with pytest.raises(lw.GradientError, match="memory_limit"):
        peak(100, memory_limit=u.nbytes)


def filled_by_numpy(u):
    np.asarray(made := lw.empty_like(u))[:] = 0.5
    return made


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
@pytest.mark.parametrize("constant_like", [lw.detach, filled_by_numpy])
def test_checkpoints_keep_the_constants_that_the_block_makes(device, constant_like):
    start = numbers(64, low=0.99, high=1.0)
    u = x = lw.asarray(start, copy=True)
    expected, ones = np.ones(64), lw.ones(64)
    with lw.Tape(x, memory_limit=30 * start.nbytes) as tape:
        for _ in range(4):
            expected *= lw.asnumpy(lw.detach(constant := constant_like(u)))
            u = product(u, constant)
            for _ in range(10):
                u = product(ones, u)

    np.testing.assert_allclose(lw.asnumpy(tape.gradient(u, 1)[0]), expected)


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_threads_record_their_own_tapes_at_once(device):
    shared, in_turn = lw.full(4, 3.0), threading.Barrier(2, timeout=60)

    def slopes(value):
        x, squares = lw.full(4, value), lw.empty(4)
        with lw.Tape(x, shared) as tape:
            in_turn.wait()
            with ThreadPoolExecutor(1) as helper:
                helper.submit(times[4], x, x, squares).result()
            result = product(squares, shared)
            in_turn.wait()
        return [gradient[0] for gradient in tape.gradient(result, 1)]

    with ThreadPoolExecutor(2) as threads:
        assert [*threads.map(slopes, [1.0, 2.0])] == [[6, 1], [12, 4]]


def test_views_aliases_updates_in_place_and_copies(device):
    def shuffle(x, y):
        times[12](x[:, 0], x[::-1, 1], y)
        times[12](y, y, y)
        y[1:] = y[:-1]
        x[3:5] = 2.0
        x[:, 2] = y
        x[6:8] = y[:3]
        times[12](x[:, 2], x[:, 1], x[:, 2])
        return x.T.reshape(-1).to_device("cpu").to_device(device).astype(complex)

    assert_gradients(shuffle, numbers(12, 3), numbers(12))


@pytest.mark.parametrize("device", ["cpu", "cuda", "python"], indirect=True)
def test_algorithms(device):
    def mix(a, b):
        c = algorithms.matmul(a, b)
        best = algorithms.top_k(algorithms.cumsum(c, axis=1), 2)[0]
        d = algorithms.matmul(algorithms.sort(best, axis=0), algorithms.sum(a, axis=(1, 2)))
        ends = algorithms.sort_by_key(algorithms.max(d, axis=0), algorithms.prod(d, axis=0))
        return algorithms.mean(algorithms.take(product(*ends), [1, 0, 1]))

    assert_gradients(mix, numbers(2, 5, 3), numbers(3, 4))


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_parallel_functions_queues_and_graphs(device):
    @lw.parallel
    def scatter(x, out):
        for i in lw.prange(len(x)):
            out[i % 3] += np.exp(x[i]) / 4
        out[:] = out * out

    def run(x):
        out, cube = lw.zeros(3), lw.ones(3)
        scatter(x, out)
        with lw.Graph() as graph:
            times[3](cube, out, cube)
            cube[:1] = algorithms.sum(cube[1:], keepdims=True)
        graph.run(times=3)
        lw.Queue().submit(times, 3, cube, x[:3], out)
        return out

    assert_gradients(run, numbers(10))


def test_the_total_of_a_prange_loop_can_be_the_result(device):
    @lw.parallel
    def energy(x):
        total = 1.0
        for i in lw.prange(len(x)):
            total += x[i] ** 2
        return total

    x = lw.arange(100.0)
    with lw.Tape(x) as tape:
        total = energy(x)

    np.testing.assert_array_equal(tape.gradient(total)[0], 2 * np.arange(100))
    with pytest.raises(lw.GradientError, match="was read here"):
        tape.gradient(total / 2)


def test_later_changes_to_any_input_leave_the_gradient_alone(device):
    shared, constant = np.array([1.0, 2.0]), np.array([3.0, 4.0])
    x, own = lw.asarray(shared), lw.full(2, 5.0)
    with lw.Tape(x) as tape:
        y = product(product(x, x), constant)
        constant[:] = 10
        y = product(product(y, constant), own)
    shared[:] = constant[:] = own[:] = 0

    for _ in range(2):
        assert tape.gradient(y, 1)[0].tolist() == [300, 800]
    del tape
    gc.collect()
    assert not dispatch.watchers


@lw.kernel
def swap_in(item, x, out):
    lw.atomic_exchange(out, 0, x[item.get_id(0)])


@lw.kernel
def through_bits(item, x, out):
    out[0] = lw.bitcast(lw.bitcast(x[0], np.int64) >> 1, np.float64)


@lw.kernel
def compact(item, x, count, out):
    out[lw.atomic_add(count, 0, 1)] = x[item.get_id(0)]


def by_number(x, out):
    out[0] = 2 * float(x[0])


REFUSED = {
    "atomic_exchange": lambda x, out: swap_in[2](x, out),
    "lw.bitcast": lambda x, out: through_bits[1](x, out),
    "lw.atomic_add": lambda x, out: compact[2](x, lw.zeros(1, np.int32), out),
    "float(x[0])": by_number,
    "lw.asnumpy": lambda x, out: lw.asnumpy(x),
    "np.asarray": lambda x, out: np.asarray(x),
    "np.zeros": lambda x, out: times[2](x, x, np.zeros(2)),
    "x.view": lambda x, out: times[2](x.view(np.float32), x, out),
}


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
@pytest.mark.parametrize("line", REFUSED)
def test_what_has_no_derivative_is_refused_with_its_line(device, line):
    x, out = lw.ones(2), lw.zeros(2)
    with pytest.raises(lw.GradientError) as refusal:
        with lw.Tape(x) as tape:
            REFUSED[line](x, out)
            y = product(out, x)
        tape.gradient(y, 1)

    assert line in refusal.value.span.text


def test_what_is_off_the_path_or_detached_is_not_refused(device):
    x, aside = lw.full(2, 3.0), lw.zeros(2)
    with lw.Tape(x) as tape:
        swap_in[2](x, aside)
        fixed = lw.asnumpy(lw.detach(x))
        loss = algorithms.sum(product(x, fixed))
        unrelated = product(lw.ones(2), fixed)
        assert str(loss) == "18.0" and float(loss) == 18

    assert tape.gradient(loss)[0].tolist() == [3, 3]
    assert tape.gradient(unrelated, 1)[0].tolist() == [0, 0]


def test_mistakes_in_using_a_tape():
    x = lw.ones(2)
    with pytest.raises(lw.GradientError, match="is a ndarray"):
        lw.Tape(np.ones(2))
    with pytest.raises(lw.GradientError, match="only floats"):
        lw.Tape(lw.ones(2, int))
    with lw.Tape(x) as tape:
        y = product(x, x)
        with pytest.raises(lw.GradientError, match="another tape"), lw.Tape(x):
            pass
        (slope,) = tape.gradient(y, 1)
    for arguments, message in [
        ((y,), "pass a `seed`"),
        ((y, [1, 2, 3]), "shape"),
        ((product(y, y), 1), "did not compute"),
        ((slope, 1), "second derivatives"),
    ]:
        with pytest.raises(lw.GradientError, match=message):
            tape.gradient(*arguments)


def test_gradcheck_names_the_first_launch_that_disagrees():
    @lw.device_func(derivative=math.cos)
    def wrong(x):
        return math.cos(x)

    @lw.kernel
    def bend(item, x, out):
        out[item.get_id(0)] = wrong(x[item.get_id(0)])

    x = lw.asarray(numbers(5), np.float32)

    assert lw.gradcheck(lambda x: algorithms.sum(product(x, x)), x)
    with pytest.raises(lw.GradientError, match="launch 2, of kernel `bend`"):
        lw.gradcheck(lambda x: product(launching(bend)(product(x, x)), x), x)
