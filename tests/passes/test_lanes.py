"""How values vary among work-items, and the passes that run several of those together."""

import numpy as np
import pytest
from passes.small_ir import ID, Sketch, assert_same_results, const, interpret, ops

import lanewise as lw
from lanewise.analysis.accesses import lane_dimension
from lanewise.analysis.lanes import CONSECUTIVE, UNIFORM, Lanes, Linear
from lanewise.analysis.polling import polls
from lanewise.backends.cpu.blocking import ROWS, block_rows, dimension_to_block
from lanewise.backends.gpu.batching import TRIPS, batch_loads, batch_updates
from lanewise.backends.gpu.lowering import coarsen
from lanewise.ir import nodes as ir
from lanewise.ir.types import I64
from lanewise.passes.coarsen import interleave

COLUMN = ir.Id(ir.IdKind.GLOBAL, 1)


def test_each_value_gets_its_form():
    build = Sketch()
    a, n = build.array(), build.scalar()
    expected = {
        build.ADD(ID, n): CONSECUTIVE,
        build.SUB(n, build.MUL(ID, 3)): Linear(-3),
        build.MUL(ID, n): Linear(None),
        build.MOD(ID, n): Linear(1, fallback_ops=1),
        build.MUL(ID, ID): None,
        build.load(a, n): UNIFORM,
        build.load(a, ID): None,
        build.loop(n, lambda _, x: [build.ADD(x, n)], ID)[0]: CONSECUTIVE,
        build.loop(ID, lambda _, x: [build.ADD(x, n)], n)[0]: None,
    }

    lanes = Lanes(build.kernel(), 0)

    assert [lanes[value] for value in expected] == [*expected.values()]
    assert [lanes.diverges(loop) for loop in ops(build.kernel(), ir.For)] == [False, True]


@pytest.mark.parametrize(("fast", "slow"), [(ID, COLUMN), (COLUMN, ID)])
def test_lanes_run_along_the_contiguous_dimension(fast, slow):
    build = Sketch(ndim=2)
    build.store(build.array(), build.ADD(build.MUL(slow, 100), fast), fast)

    assert lane_dimension(build.kernel()) == fast.dim


def test_a_loop_polls_if_an_atomic_decides_whether_it_goes_on():
    def exchange():
        return build.atomic(ir.AtomicKind.EXCHANGE, a, [const(0), const(1)])[0]

    build = Sketch()
    a, out = build.array(), build.array()
    build.loop(9, lambda k: build.store(out, k, exchange()))
    assert polls(build.kernel()) == []
    build.loop(9, lambda _: build.leave_if(build.EQ(exchange(), 0)))
    build.repeat(lambda: build.NE(exchange(), 0), tuple)
    assert polls(build.kernel()) == [{ir.AtomicKind.EXCHANGE}] * 2


def gather():
    """`out[i] += table[keys[i]] + table[0]`, unless the key is zero."""
    build = Sketch()
    out, table, keys = build.array(), build.array(), build.array()
    build.leave_if(build.EQ(key := build.load(keys, ID), 0))
    found = build.ADD(build.load(table, build.index(table, key)), build.load(table))
    build.store(out, ID, build.ADD(build.load(out, ID), found))
    return build


def test_interleaving_shares_common_loads_and_refuses_an_exit_after_a_write():
    build = gather()
    assert len(interleave(build.kernel(), 0, 4).find(ir.Load)) == 3 * 4 + 1
    build.leave_if(build.LT(ID, 2))
    assert interleave(build.kernel(), 0, 4) is None


def test_a_coarsened_kernel_runs_each_item_once_and_fails_alike():
    kernel, keys = gather().kernel(), np.array([1, 2, 3, 4, 1, 0, -2, 3, 4, 4, 1])
    args = np.ones(11, int), np.arange(10, 15), keys

    coarse = coarsen(kernel, 4, 1)

    assert ops(coarse, ir.Lockstep)
    assert_same_results(kernel, coarse, 11, *args)
    keys[2] = 5
    with pytest.raises(lw.BoundsError) as failure:
        interpret(coarse, 11, *args)
    assert failure.value.work_item == (2,)


def test_row_blocks_share_loads_and_cover_a_ragged_end():
    build, rows = Sketch(ndim=2), 2 * ROWS + 1
    out, a = build.array(), build.array()

    def trip(k, total):
        return [build.ADD(total, build.MUL(build.load(a, build.ADD(k, COLUMN)), ID))]

    build.store(out, build.ADD(build.MUL(ID, 3), COLUMN), *build.loop(5, trip, const(0)))
    kernel, args = build.kernel(), (np.zeros(3 * rows, int), np.arange(7))
    assert dimension_to_block(kernel, 1) == 0

    blocked = block_rows(kernel._replace(tiling=ir.Tiling(1, 8, (ROWS, 8))))

    assert (len(ops(blocked, ir.Load)), len(ops(blocked, ir.Store))) == (2, ROWS + 1)
    assert_same_results(kernel, blocked, (rows, 3), *args)


def test_the_first_column_does_the_work_of_all_once():
    build = Sketch(ndim=2)
    out, at = build.array(), build.ADD(build.MUL(ID, 3), COLUMN)
    build.store(out, at, build.ADD(build.load(out, at), COLUMN))
    kernel = build.kernel()

    blocked = block_rows(kernel._replace(tiling=ir.Tiling(0, 8, (8, 3)), columns=3))

    assert len(ops(blocked, ir.Store)) == 3
    assert_same_results(kernel, blocked, (9, 3), np.arange(27))


@pytest.mark.parametrize("last_key", [3, -1])
def test_batched_loads_leave_wraps_and_last_trips_to_the_original_loop(last_key):
    build = Sketch()
    out, table, keys = build.array(), build.array(), build.array()

    def trip(k, total):
        found = build.load(table, build.index(table, build.load(keys, k)))
        return [build.ADD(build.MUL(total, 3), found)]

    build.store(out, ID, *build.loop(ID, trip, ir.Const(I64, 0)))

    kernel = batch_loads(build.kernel())

    assert len(ops(kernel, ir.Load)) == 2 * TRIPS + 2
    keys = np.array([0, 1, 2, 3, 2, 1, last_key, 0, 1, 2])
    assert_same_results(build.kernel(), kernel, 11, np.zeros(11, int), np.arange(5, 9), keys)


@pytest.mark.parametrize(("shift", "together"), [(0, 2 * TRIPS), (1, TRIPS)])
def test_batched_updates_load_early_only_what_no_earlier_trip_writes(shift, together):
    build = Sketch()
    cells, x, total = build.array(), build.array(), build.array()

    def trip(k):
        at, value = build.SHR(k, shift) if shift else k, build.load(x, k)
        build.atomic(ir.AtomicKind.ADD, total, [ir.Const(I64, 0), value])
        build.store(cells, at, build.ADD(build.MUL(build.load(cells, at), 3), value))
        return []

    build.loop(ir.Const(I64, 11), trip)
    plain = build.kernel()._replace(disjoint=True)

    kernel = batch_updates(plain)

    kinds = [type(op) for op in ops(kernel, ir.While)[0].blocks[1].find(ir.Access)]
    assert kinds[:together] == [ir.Load] * together
    assert kinds[-TRIPS:] == [ir.Atomic] * TRIPS
    assert_same_results(plain, kernel, 1, np.arange(11), np.arange(11) ** 2, np.zeros(1, int))
