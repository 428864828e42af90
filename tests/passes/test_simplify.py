"""Folding, value reuse, dead code, loop rewrites and zero initialisation."""

import itertools
from functools import reduce

import numpy as np
import pytest
from passes.small_ir import (
    ID,
    LOCAL_ID,
    Sketch,
    assert_same_results,
    const,
    dense,
    interpret,
    ops,
)

from lanewise.analysis.dependencies import dependencies
from lanewise.analysis.queries import reachable
from lanewise.backends.cpu.prediction import branch_on_late_tests
from lanewise.backends.cpu.speculation import speculate_past_checks
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import F32, I8, I64, U8
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.loops import for_to_while, unroll
from lanewise.passes.simplify import simplify
from lanewise.passes.zero_init import zero_initialize

X = np.arange(-3, 5)
ON_INTEGERS = "ADD SUB MUL AND OR XOR MIN MAX SHL SHR FLOOR_DIV MOD EQ NE LT LE"


@pytest.mark.parametrize(
    ("type", "prims", "numbers"),
    [
        (I8, ON_INTEGERS, [-128, -1, 0, 1, 2, 8, 127]),
        (U8, ON_INTEGERS, [0, 1, 2, 8, 255]),
        (F32, "ADD SUB MUL DIV EQ NE LT LE", [-np.inf, -1, -0.0, 0, 1, 2, 3, 1e-45, np.nan]),
    ],
)
def test_folding_keeps_the_bits_of_every_edge_case(type, prims, numbers):
    build, values = Sketch(), np.array(numbers, type.dtype)
    source, out = build.array(type), build.array(type)
    x = build.load(source, ID)
    operands = [x, *(ir.Const(type, number) for number in numbers)]
    cases = list(itertools.product(prims.split(), operands, operands))
    for at, (prim, a, b) in enumerate(cases):
        result = build.cast(build.apply(Prim[prim], a, b), type)
        build.store(out, build.ADD(ID, at * len(values)), result)
    kernel, empty = build.kernel(), np.zeros(len(cases) * len(values), type.dtype)

    folded = simplify(kernel)

    got, expected = (interpret(k, len(values), values, empty)[1] for k in (folded, kernel))
    np.testing.assert_array_equal(got, expected)
    assert (np.signbit(got) == np.signbit(expected))[got == got].all()
    assert len(ops(folded, ir.Apply)) < 0.6 * len(ops(kernel, ir.Apply))


def test_a_load_is_reused_only_until_something_is_written():
    build = Sketch()
    a, b = build.array(), build.array()
    build.store(b, ID, build.ADD(build.load(a, ID), build.load(a, ID)))
    build.store(a, ID, build.MUL(build.load(a, ID), build.load(b, ID)))

    kernel = simplify(build.kernel())

    assert [op.buffer for op in ops(kernel, ir.Load)] == [a, a]  # `b` may be `a`
    assert_same_results(build.kernel(), kernel, len(X), X, X)


def test_a_cheap_branch_becomes_a_select_and_one_that_loads_stays():
    build = Sketch()
    a = build.array()
    (x,) = build.branch(build.LT(ID, 2), lambda: [build.NEG(ID)], lambda: [ID])
    (y,) = build.branch(build.LT(ID, 5), lambda: [build.load(a, ID)], lambda: [x])
    build.store(a, ID, build.ADD(x, y))

    kernel = simplify(build.kernel())

    assert (len(ops(kernel, Prim.SELECT)), len(ops(kernel, ir.If))) == (1, 1)
    assert_same_results(build.kernel(), kernel, len(X), X)


def test_a_store_depends_on_what_reaches_it_through_a_private_array():
    build = Sketch()
    out, cell = build.array(), build.private(1)
    needed, unrelated = build.MUL(ID, 3), build.MUL(ID, 5)
    build.store(cell, None, needed)
    build.store(out, ID, build.load(cell))

    needs, roots = dependencies(build.kernel().body)

    assert roots == build.ops[-1:]
    assert {needed, unrelated} & set(reachable(roots, needs.__getitem__)) == {needed}


def test_dead_code_includes_carried_values_and_unread_arrays_but_no_check():
    build = Sketch()
    a, unread = build.array(), build.private(1)
    build.index(a, ID)
    total, power = build.loop(ID, lambda k, s, p: [build.ADD(s, k), build.MUL(p, 2)], ID, ID)
    build.store(unread, None, power)
    build.store(a, ID, total)

    kernel = remove_dead_code(build.kernel())

    assert kernel.buffers() == [a]
    assert ops(kernel, ir.Index) and not ops(kernel, Prim.MUL)
    assert_same_results(build.kernel(), kernel, len(X), X)


@pytest.mark.parametrize(("stop", "stays"), [(4, False), (1000, True), (ID, True)])
def test_only_a_short_constant_loop_is_unrolled(stop, stays):
    build = Sketch()
    build.store(build.array(), ID, *build.loop(stop, lambda k, s: [build.XOR(s, k)], ID))

    kernel = unroll(build.kernel())

    assert bool(ops(kernel, ir.For)) == stays
    assert_same_results(build.kernel(), kernel, len(X), X)


@pytest.mark.parametrize(("start", "step"), [(1, 2), (6, -1)])
def test_a_for_with_a_break_becomes_a_while(start, step):
    build = Sketch()

    def trip(k, total):
        return [build.LT(total, 9), build.ADD(total, k)]

    body = build.block(trip, [ir.Value(I64), ir.Value(I64)])
    (total,) = build.emit(ir.For, [const(start), ID, const(step), ID], [I64], [body])
    build.store(build.array(), ID, total)

    kernel = for_to_while(build.kernel(), lambda loop: True)

    assert not ops(kernel, ir.For)
    assert_same_results(build.kernel(), kernel, 12, np.zeros(12, int))


def test_only_memory_that_is_read_first_is_zeroed():
    build = Sketch(local_size=(4,))
    out, shared = build.array(), dense(ir.Space.LOCAL, 10)

    def trip(_, total):
        counted, filled = build.private(1), build.private(1)
        build.store(filled, None, build.load(shared, LOCAL_ID))
        build.store(counted, None, build.ADD(build.load(counted), 1))
        return [build.ADD(total, build.ADD(build.load(counted), build.load(filled)))]

    build.store(out, LOCAL_ID, *build.loop(3, trip, const(0)))

    kernel = zero_initialize(build.kernel())

    zeroed = [op.buffer for op in ops(kernel, ir.Store) if op.args[1] == const(0)]
    assert zeroed == [shared, build.kernel().buffers()[0]]
    assert interpret(kernel, 4, np.zeros(4, int))[0].tolist() == [3] * 4


def test_a_check_that_is_speculated_past_counts_only_in_its_own_arm():
    build = Sketch()
    x = build.array()
    value = build.load(x, ID)

    def odd():
        build.leave_if(build.LT(const(1), value))
        return [build.MUL(value, 3)]

    (new,) = build.when(build.EQ(build.AND(value, 1), 1), odd, lambda: [build.SHR(value, 1)])
    build.store(x, ID, new)

    kernel = speculate_past_checks(build.kernel())

    assert [op.results for op in ops(kernel, ir.If)] == [()]
    assert interpret(kernel, len(X), X)[0].tolist() == [-9, -1, -3, 0, 3, 1, 3, 2]


@pytest.mark.parametrize(("divisions", "selects", "branches"), [(1, 1, 0), (4, 1, 1), (1, 3, 3)])
def test_selects_become_branches_if_the_next_trip_would_wait_long(divisions, selects, branches):
    build = Sketch()
    x = build.array()

    def trip(counter, total):
        late = total
        for _ in range(divisions):
            late = build.FLOOR_DIV(build.MUL(late, 5), 3)
        test = build.LT(late, counter)
        chosen = [build.SELECT(test, build.ADD(total, 2 + k), total) for k in range(selects)]
        return [reduce(build.XOR, chosen)]

    build.store(x, ID, *build.loop(const(50), trip, build.load(x, ID)))

    kernel = branch_on_late_tests(build.kernel())

    assert len(ops(kernel, ir.If)) == branches
    assert_same_results(build.kernel(), kernel, len(X), X)


def test_the_ops_that_only_serve_a_check_do_not_make_a_branch_too_long_to_speculate():
    build = Sketch()
    x = build.array()
    value = build.load(x, ID)

    def arm(step):
        new = build.ADD(build.MUL(value, 3), step)
        build.leave_if(build.OR(build.LT(new, -6), build.LT(const(9), new)))
        return [new]

    (new,) = build.when(build.EQ(build.AND(value, 1), 1), lambda: arm(1), lambda: arm(-2))
    build.store(x, ID, new)

    kernel = speculate_past_checks(build.kernel())

    assert [op.results for op in ops(kernel, ir.If)] == [(), ()]
    assert_same_results(build.kernel(), kernel, len(X), X)


@pytest.mark.parametrize(("between", "loads"), [("beside", 0), ("same", 0), ("unknown", 1)])
def test_a_stored_value_is_remembered_past_a_store_to_another_field(between, loads):
    build = Sketch()
    fields, out = build.array(), build.array()
    first = build.MUL(ID, 2)
    other = {"beside": build.ADD(first, 1), "same": first, "unknown": build.MUL(ID, ID)}[between]
    build.store(fields, first, ID)
    build.store(fields, other, const(9))
    build.store(out, ID, build.load(fields, first))
    kernel = build.kernel()
    assert len(ops(simplify(kernel), ir.Load)) == loads
    assert_same_results(kernel, simplify(kernel), 2, X, X)


@pytest.mark.parametrize(("first_trips", "loops"), [(50, 0), (1000, 2)])
def test_a_long_loop_is_unrolled_only_if_that_frees_its_private_array(first_trips, loops):
    build = Sketch()
    out, cells = build.array(), build.private(1000)
    build.loop(first_trips, lambda k: build.store(cells, k, build.ADD(k, ID)))

    def step(k, total):
        return [build.XOR(build.ADD(build.MUL(total, 3), build.load(cells, k)), k)]

    build.store(out, ID, *build.loop(50, step, ID))
    kernel = build.kernel()
    assert len(ops(unroll(kernel), ir.For)) == loops
    assert_same_results(kernel, unroll(kernel), 2, X)


@pytest.mark.parametrize("prim", ["EQ", "NE"])
def test_bools_are_compared_without_widening(prim):
    build = Sketch()
    out, tests = build.array(), [build.LT(ID, 2), build.EQ(build.AND(ID, 1), 0)]
    same = build.apply(Prim[prim], *(build.cast(test, I64) for test in tests))
    build.store(out, ID, build.cast(same, I64))
    kernel = build.kernel()
    assert len(ops(simplify(kernel), Prim.CAST)) == 1
    assert_same_results(kernel, simplify(kernel), 4, X)
