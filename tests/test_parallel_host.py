"""The host code of a parallel function: methods, other people's code, and errors."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from lanewise import prange


def test_a_method_passes_its_attributes_to_its_loops(device):
    class Model:
        def __init__(self):
            self.state, self.__step = SimpleNamespace(x=lw.asarray(np.arange(3.0))), 2

        @lw.parallel
        def advance(self, times=1):
            total = 0.0
            for i in prange(len(self.state.x)):
                self.state.x[i] += self.__step * times
                total += self.state.x[i]
            return total

        @lw.parallel
        @classmethod
        def named(cls, x):
            return cls.__name__, cls.negated(x).tolist()

        @staticmethod
        @lw.parallel
        def negated(x):
            return -x

    model = Model()
    assert (model.advance(), model.advance(2)) == (9, 21)
    assert model.named(np.ones(1)) == ("Model", [-1])


def test_numbas_prange_is_a_parallel_loop():
    numba = pytest.importorskip("numba")

    @lw.parallel
    def fill(grid):
        for i in numba.prange(len(grid)):
            for j in numba.prange(i):
                grid[i, j] = 1

    with lw.profile() as profile:
        fill(grid := np.zeros((3, 3)))
    assert any(row.kind == "launch" for row in profile.rows)
    assert (grid == np.tri(3, k=-1)).all()


def test_an_error_in_a_fused_expression_quotes_the_operation_that_failed(device):
    @lw.parallel
    def powers(a):
        raised = 2**a + 1
        return raised * 3

    with pytest.raises(lw.KernelValueError) as caught:
        powers(lw.asarray([2, -1]))
    span = caught.value.span
    assert span.text[span.start : span.end] == "2**a" and span.file == __file__


def run(source, *args):
    """The results of the function `f` as a parallel function, and in plain Python."""
    names = {"prange": prange, "contextlib": contextlib}
    exec(source, names)
    copies = [x.copy() for x in args]
    return lw.parallel(source=source)(names["f"])(*args), names["f"](*copies)


@pytest.mark.parametrize(
    "after",
    [
        "y = len(x) > 9 and (t := 0)",
        "y = (t := 0) if len(x) > 9 else 0",
        "y = 9 < len(x) < (t := 0)",
        "y = [t := 0 for _ in ()]",
        "with contextlib.suppress(IndexError): x[9]; t = 0",
    ],
)
def test_an_assignment_that_may_not_run_hides_no_stale_variable(after):
    with pytest.raises(lw.CompileError, match="`t` is assigned in a `prange` loop and used after"):
        run(f"def f(x):\n t = 5\n for i in prange(3): t = x[i]\n {after}\n return t", np.ones(3))


def test_a_walrus_that_is_sure_to_run_makes_a_variable_private():
    source = "def f(x):\n for i in prange(3):\n  if (t := x[i]) > 0: x[i] = t * t\n return x"
    np.testing.assert_array_equal(*run(source, np.arange(3)))


@pytest.mark.parametrize(
    "use",
    [
        "y, = once",
        "y = [*once]",
        "y = 0 in once",
        "y = [v for v in once]",
        "y = probe.value",
        "y = probe[0]",
        "y = -probe",
        "(y,), = pair",
    ],
)
def test_a_pending_expression_is_computed_before_other_code_writes(use):
    source = f"""def f(x):
    def clearing():
        x[:] = 0
        yield 0
    class Probe:
        value = property(lambda self: x.fill(0))
        __getitem__ = __neg__ = lambda *_: x.fill(0)
    once, probe, pair = clearing(), Probe(), (clearing(),)
    before = x + 1
    {use}
    return before * 2
"""
    np.testing.assert_array_equal(*run(source, np.ones(3)))


def test_arrays_are_multiplied_as_matrices_where_they_are(device):
    @lw.parallel
    def walk(moves, state):
        for _ in "abc":
            state = moves @ (state + 1)
        return state, float(state @ state)

    moves = np.array([[0.0, 1], [2, 1]])
    state, size = walk(lw.asarray(moves), lw.zeros(2))
    assert (state.device, state.tolist(), size) == (device, [9, 19], 442)
