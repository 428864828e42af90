"""Plain functions that a parallel function calls. Plain Python gives every expected answer."""

import runpy
import sys

import numpy as np
import pytest
from test_host_loops import FLOATS, define, kinds, on_cpu, outcome

import lanewise as lw
from lanewise import prange


def smoothed(x, weight=0.5):
    out = x.copy()
    for i in range(1, len(x)):
        out[i] += weight * out[i - 1]
    return out


def smoothed_twice(x):
    return smoothed(smoothed(x), weight=0.25)


def running_totals(x):
    for i in prange(1, len(x)):  # in a plain function, this is `range`
        x[i] += x[i - 1]
    return x


def halves(x):
    for value in x:
        yield value / 2


def doubled(x):
    return 2 * x


@on_cpu
def test_the_loops_of_a_plain_helper_are_compiled(device, monkeypatch):
    def plain(x):
        return smoothed_twice(x), running_totals(x.copy()), sum(halves(x))

    ours = lw.parallel(plain)
    assert outcome(ours, FLOATS) == outcome(plain, FLOATS)
    assert kinds(ours, FLOATS) == ["compiled"] * 2
    monkeypatch.setattr(smoothed, "__defaults__", (2.0,))
    assert outcome(ours, FLOATS) == outcome(plain, FLOATS)
    monkeypatch.setitem(globals(), "smoothed_twice", doubled)
    assert outcome(ours, FLOATS) == outcome(plain, FLOATS)


def test_a_plain_helper_treats_an_array_as_plain_python_does(device):
    def describe(x):
        sizes, total = np.abs(x).round(1), 0.0
        for row in np.arange(3):
            for i in range(len(x)):
                total += x[i] * sizes[row]
        for i in range(len(x)):
            last = np.sqrt(sizes[i:]) + x[i:]
        return total, sizes, last

    ours = lw.parallel(lambda x: describe(x))
    assert outcome(ours, lw.asarray(FLOATS)) == outcome(describe, lw.asarray(FLOATS))
    assert kinds(ours, lw.asarray(FLOATS))[0] == (
        "python" if device.backend == "interp" else "compiled"
    )


def test_a_plain_helper_computes_at_once_while_a_graph_is_recorded(device):
    def last_weight(n):
        weights = np.zeros(n)
        for i in range(n):
            weights[i] = i
        return float((weights * 3)[-1])

    @lw.parallel
    def shift(x):
        by = last_weight(len(x))
        for i in prange(len(x)):
            x[i] += by

    x = lw.zeros(8)
    with lw.Graph() as graph:
        shift(x)
    graph.run()
    assert x.tolist() == [last_weight(8)] * 8


@on_cpu
def test_helpers_that_call_each_other_go_as_deep_as_in_python(device):
    def ping(depth):
        total = 0
        for i in range(3):
            total += i
        return total + pong(depth - 1) if depth > 0 else 0

    def pong(depth):
        return ping(depth - 1)

    depth = sys.getrecursionlimit() // 2
    assert lw.parallel(lambda n: ping(n))(depth) == ping(depth)


@on_cpu
def test_a_plain_helper_sees_only_its_own_locals(device):
    def summary(n):
        total = 0
        for i in range(n):
            total += i
        return dict(locals())

    assert lw.parallel(lambda n: summary(n))(50) == summary(50)


UNREWRITABLE = {
    "20 loops": "".join(f"{' ' * k}for _ in [0]:\n" for k in range(20)) + " " * 20 + "x[0] = 1",
    "long sum": "for i in range(40): x[i] += i\nreturn " + " + ".join(["x[1]"] * 300),
}
if sys.version_info >= (3, 11):
    UNREWRITABLE["except*"] = "try: x[40] = 0\nexcept* IndexError:\n for i in range(40): x[i] += i"


@on_cpu
@pytest.mark.parametrize("body", UNREWRITABLE.values(), ids=UNREWRITABLE)
def test_a_plain_helper_that_cannot_be_rewritten_runs_as_written(device, body, tmp_path):
    path = tmp_path / "program.py"
    path.write_text(f"{define(body)[1]}\ndef main(x): return f(x)\n")
    plain, other = (runpy.run_path(str(path))["main"] for _ in range(2))
    assert outcome(lw.parallel(other), FLOATS) == outcome(plain, FLOATS)


def steps_to_one(n):
    steps = 0
    while n != 1:
        n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
    return steps


@on_cpu
def test_a_loop_in_python_compiles_only_the_long_loops_of_its_helpers(device):
    def plain(x, starts):
        return [f"{smoothed(x)[-1]} {steps_to_one(n)}" for n in starts]

    ours = lw.parallel(plain)
    for x, starts, compiled in (FLOATS, (6, 27, 2**31, 2**32), 2), (FLOATS[:9], (6, 7), 0):
        assert outcome(ours, x, starts) == outcome(plain, x, starts)
        assert kinds(ours, x, starts).count("compiled") == compiled


@on_cpu
def test_a_callee_that_reads_a_helpers_frame_sees_what_its_loop_left(device):
    def query(name):
        return sys._getframe(1).f_locals[name]

    def limit_of(n):
        limit = 0
        for i in range(n):
            limit += i
        return query("limit")

    assert lw.parallel(lambda n: limit_of(n))(50) == limit_of(50)


@on_cpu
def test_a_word_in_a_message_does_not_make_a_loop_leave_its_variable(device):
    @lw.parallel
    def clear(x, mode):
        """Clears each step."""
        for i in range(len(x)):
            if x[i]:
                step = x[i]  # a loop that must leave this unassigned runs again in Python
                x[i] -= step
        assert mode != "step", "no step"
        if not mode:
            print(f"no step for {mode}")
            raise ValueError("no step")

    assert kinds(clear, np.zeros(99), "all") == ["compiled"]


def centred(x, *others, by=None):
    moved = x - x.mean()
    for other in others:
        other += 1
    x *= by or 1
    return moved.clip(-1, 1) @ x, moved, x[::2]


def tallied(x):
    counts = np.zeros(len(x))
    for i in range(1, len(x)):
        counts[i] = counts[i - 1] + (x[i] > 0)
    return counts * x


def test_a_helper_computes_with_arrays_and_gives_numpys(device):
    def plain(x):
        made = np.arange(40.0)
        total, moved, part = centred(x, made, by=2)
        kept = [centred(made), tallied(x), centred(x)[1]]
        return total, moved + made, kept, np.asarray(part).tolist()

    x = np.arange(40.0) - 7.5
    ours, theirs = lw.asarray(x, copy=True), x.copy()
    assert repr(lw.parallel(plain)(ours)) == repr(plain(theirs))
    assert ours.tolist() == theirs.tolist()


@pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)
def test_what_a_helper_makes_stays_on_its_gpu(device):
    function, x = lw.parallel(lambda x: tallied(doubled(x)).max()), np.arange(1000.0)
    with lw.profile() as profile:
        assert function(lw.asarray(x)) == tallied(doubled(x)).max()
    assert sum(row.bytes for row in profile.rows if row.name.endswith(" to host")) < 512


def test_a_function_under_njit_takes_arrays(device):
    numba = pytest.importorskip("numba")

    @numba.njit
    def add_into(target, source):
        target[0] += 1
        return source[0] + source.shape[0], source.dtype.type(2)

    x = lw.asarray(FLOATS, copy=True)
    result = lw.parallel(lambda x: add_into(x[1:], source=x[1:5]))(x)
    assert result == (FLOATS[1] + 5, 2) and x[1] == FLOATS[1] + 1


def test_a_function_under_njit_may_return_its_argument_or_a_view(device):
    parts = pytest.importorskip("numba").njit(lambda x: (x, x[:1:-2], x.copy()))

    def plain(x):
        whole, view, copy = parts(x)
        whole[0], view[1], copy[2], x[-1] = 10, 20, 30, 40
        return whole is x, x.tolist(), view.tolist(), copy.tolist()

    assert lw.parallel(plain)(lw.asarray(FLOATS, copy=True)) == plain(FLOATS.copy())


def test_abs_and_lists_meet_an_array_as_they_do_numpys(device):
    def compared(x):
        x += (1, 2, 3)
        return abs(x), x == [0, 5, 3], [1, 2, 3] - x * 2

    expected = [x.tolist() for x in compared(np.array([-1, -5, 0]))]
    for function in compared, lambda x: compared(x):
        assert [x.tolist() for x in lw.parallel(function)(lw.asarray([-1, -5, 0]))] == expected


@lw.kernel
def store_first(item, x, first):
    first[()] = x[0]


def test_a_helper_keeps_an_array_with_no_dimensions(device):
    def first_and_total(x):
        first, total = lw.zeros(()), lw.algorithms.sum(x)
        store_first[1](x, first)
        return float(first), type(total), float(np.abs(total))

    x = lw.asarray(FLOATS)
    assert lw.parallel(lambda x: first_and_total(x))(x) == first_and_total(x)
