"""Range analysis, its guards, and the two passes that use them: `assume` and `narrow`."""

import itertools

import numpy as np
import pytest
from passes.small_ir import ID, Sketch, assert_same_results, const, interpret, ops, words

import lanewise as lw
from lanewise.analysis.guards import find_guards
from lanewise.analysis.ranges import Interval, Intervals
from lanewise.analysis.recurrences import recurrence
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE
from lanewise.ir.prims import Prim
from lanewise.ir.types import I8, I32, I64
from lanewise.passes.assume import assume
from lanewise.passes.narrow import narrow


def assumed(kernel, size, *args):
    """The kernel, specialised for one launch."""
    guards, names, launch = find_guards(kernel), {}, np.frombuffer(words(size, *args), "i8")
    exec(guards.source, names)
    results, test_scalars = names["guards"](launch.tolist())
    return assume(kernel, guards, results + (test_scalars(launch.tolist()) if test_scalars else ()))


@pytest.mark.parametrize(
    "name",
    ["ADD", "SUB", "MUL", "MIN", "MAX", "FLOOR_DIV", "MOD", "SHL", "SHR", "AND", "OR", "XOR"],
)
def test_an_interval_holds_every_result(name):
    intervals, ends = Intervals(Sketch().kernel()), [-128, -7, -1, 0, 1, 3, 100, 127]
    ranges = [Interval(*pair) for pair in itertools.combinations_with_replacement(ends, 2)]
    for a, b in itertools.product(ranges, ranges):
        x, y = (np.arange(r.low, r.high + 1).astype(np.int8) for r in (a, b))
        results = Prim[name].evaluate(I8, x[:, None], y)
        low, high = intervals.of_prim(Prim[name], I8, [a, b])
        assert low <= results.min() <= results.max() <= high, (a, b)


def shifted(build, a, n):
    build.index(a, build.ADD(build.FLOOR_DIV(ID, 3), n))


def under_a_test(build, a, n):
    build.when(build.LT(ID, n), lambda: build.store(a, build.index(a, ID), ID))


def after_a_return(build, a, n):
    build.leave_if(build.LE(n, ID))
    build.index(a, ID)


def after_an_and(build, a, n):
    both = build.branch(build.LT(ID, n), lambda: [build.LT(0, ID)], lambda: [FALSE])
    build.when(*both, lambda: build.store(a, build.index(a, ID), ID))


def counted(build, a, n):
    build.loop(n, lambda k: build.store(a, build.index(a, k), k), start=1, step=2)


def carried(build, a, n):
    build.loop(n, lambda _, at: [build.ADD(at, 3), build.index(a, at)][:1], const(0))


@pytest.mark.parametrize(
    ("body", "largest"),
    [
        (shifted, 3),
        (under_a_test, 10),
        (after_a_return, 10),
        (after_an_and, 10),
        (counted, 11),
        (carried, 4),
    ],
)
def test_a_check_goes_for_exactly_the_launches_that_pass_it(body, largest):
    build, size, a = Sketch(), 20, np.zeros(10, int)
    body(build, build.array(), build.scalar())

    assert not ops(assumed(build.kernel(), size, a, largest), ir.Index)
    with pytest.raises(lw.BoundsError):
        interpret(assumed(build.kernel(), size, a, largest + 1), size, a, largest + 1)


@pytest.mark.parametrize(("n", "prim"), [(0, Prim.QUOT), (1, Prim.FLOOR_DIV)])
def test_a_division_loses_its_sign_fix_only_if_nothing_is_negative(n, prim):
    build, a = Sketch(), np.zeros(8, int)
    build.store(build.array(), ID, build.FLOOR_DIV(build.SUB(ID, build.scalar()), 3))

    kernel = assumed(build.kernel(), 8, a, n)

    assert ops(kernel, prim)
    assert_same_results(build.kernel(), kernel, 8, a, n)


def test_arrays_are_disjoint_only_if_they_share_no_byte():
    build, a = Sketch(), np.zeros(8, int)
    build.store(build.array(), ID, build.load(build.array(), ID))

    assert assumed(build.kernel(), 4, a[:4], a[4:]).disjoint
    assert not assumed(build.kernel(), 4, a[:4], a[3:]).disjoint


def test_a_counter_near_its_limit_counts_trips_instead():
    build, a = Sketch(), np.zeros(1, int)
    out, stop = build.array(), build.scalar()
    (last,) = build.loop(stop, lambda k, _: [k], ID, start=build.SUB(stop, 7), step=5)
    build.store(out, ID, last)

    steps = [ops(assumed(build.kernel(), 1, a, n), ir.For)[0].args[2] for n in (9, I64.max)]

    assert steps == [const(5), const(1)]
    assert interpret(assumed(build.kernel(), 1, a, I64.max), 1, a, I64.max)[0] == I64.max - 2


def test_a_recurrence_lists_its_steps_and_its_resets():
    build = Sketch()
    build.loop(9, lambda k, x: [build.SELECT(build.LT(k, 3), build.ADD(x, 2), k)], ID)
    (body,) = build.ops[-1].blocks

    found = recurrence(body.params[1], body.results[1], set())

    assert (found.steps, found.others) == ([(Prim.ADD, const(2))], [body.params[0]])


@pytest.mark.parametrize(("n", "type"), [(1000, I32), (2**30, I64)])
def test_a_value_is_narrowed_only_if_it_fits(n, type):
    build, a = Sketch(), np.zeros(8, int)
    build.store(build.array(), ID, build.MAX(build.MUL(ID, build.scalar()), 5))

    kernel = narrow(assumed(build.kernel(), 8, a, n), lambda value: True)

    assert [op.result.type for op in ops(kernel, Prim.MAX)] == [type]
    assert_same_results(build.kernel(), kernel, 8, a, n)


@pytest.mark.parametrize(("step", "checks"), [(4, 0), (5, 1), (-1, 1)])
def test_a_check_of_two_limits_goes_if_the_launch_keeps_within_both(step, checks):
    build = Sketch()
    at = build.MUL(ID, build.scalar())
    is_outside = build.OR(build.LT(at, -4), build.LT(const(36), at))
    build.fail_if(is_outside, build.site([], lambda: lw.KernelError("out of range")))
    assert len(ops(assumed(build.kernel(), 10, np.int64(step)), ir.If)) == checks
