"""Uniformity within a group, the split at barriers, and shuffles through local memory."""

import numpy as np
import pytest
from passes.small_ir import LOCAL_ID, Sketch, assert_same_results, const, dense, interpret, ops

import lanewise as lw
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import nodes as ir
from lanewise.ir.types import I64
from lanewise.passes.regions import split_at_barriers
from lanewise.passes.shuffles import shuffles_through_memory

GROUP_ID = ir.Id(ir.IdKind.GROUP, 0)


def test_uniform_values_come_from_no_local_id_and_no_memory():
    build = Sketch(local_size=(4,))

    def trip(k, steady, drifting):
        build.barrier(ir.Scope.GROUP)
        return [build.ADD(steady, k), build.ADD(drifting, LOCAL_ID)]

    values = [*build.loop(GROUP_ID, trip, const(0), const(0)), build.load(build.array())]

    uniform = Uniformity(build.kernel())

    assert [value in uniform for value in values] == [True, False, False]
    assert uniform.is_static(*ops(build.kernel(), ir.For))


@pytest.mark.parametrize("trips_are_loaded", [False, True])
def test_the_group_form_has_no_barrier_in_a_region_and_gives_the_same(trips_are_loaded):
    build = Sketch(local_size=(4,))
    a, trips, shared = build.array(), build.array(), dense(ir.Space.LOCAL, 4)

    def rotate(_, x):
        build.store(shared, LOCAL_ID, x)
        build.barrier(ir.Scope.GROUP)
        neighbour = build.load(shared, build.MOD(build.ADD(LOCAL_ID, 1), 3))
        build.barrier(ir.Scope.GROUP)
        return [build.ADD(build.MUL(x, 2), neighbour)]

    build.leave_if(build.EQ(LOCAL_ID, 3))
    at = build.ADD(build.MUL(GROUP_ID, 4), LOCAL_ID)
    stop = build.load(trips, GROUP_ID) if trips_are_loaded else GROUP_ID
    build.store(a, at, *build.loop(stop, rotate, build.load(a, at)))

    kernel = split_at_barriers(build.kernel())

    regions = [op.blocks[0] for op in ops(kernel, ir.Items)]
    assert not any(region.find(ir.Barrier) for region in regions)
    assert sum(len(region.find(ir.Access)) for region in regions) == len(ops(kernel, ir.Access))
    assert_same_results(build.kernel(), kernel, 12, np.arange(12), np.array([2, 0, 3]))


def test_a_divergent_barrier_still_fails():
    build = Sketch(local_size=(4,))
    build.when(build.LT(LOCAL_ID, 2), lambda: build.barrier(ir.Scope.GROUP))
    build.barrier(ir.Scope.GROUP)

    with pytest.raises(lw.BarrierError):
        interpret(split_at_barriers(build.kernel(), check=True), 4)


def test_shuffles_through_memory_see_absent_lanes_as_zero():
    build = Sketch(local_size=(40,))
    a, masks = build.array(), build.array()
    build.leave_if(build.EQ(build.MOD(LOCAL_ID, 7), 3))
    build.store(a, LOCAL_ID, build.shuffle(build.ADD(LOCAL_ID, 1), build.load(a, LOCAL_ID)))
    build.store(masks, LOCAL_ID, build.cast(build.ballot(build.LT(2, LOCAL_ID)), I64))

    kernel = shuffles_through_memory(build.kernel())

    assert not ops(kernel, ir.SubGroupOp)
    assert_same_results(build.kernel(), kernel, 40, np.arange(37, -3, -1), np.zeros(40, int))
