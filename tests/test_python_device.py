"""Device `python`. The generated kernels of test_fuzz.py compare it with the other devices."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import lanewise as lw

pytestmark = pytest.mark.parametrize("device", ["python"], indirect=True)


def test_groups_share_local_memory_across_barriers(device):
    @lw.kernel
    def block_sums(item, x, sums):
        i, lid = item.get_global_id(0), item.get_local_id(0)
        tile = lw.local_array(8, x.dtype)
        tile[lid] = x[i] if i < len(x) else 0
        step = 4
        while step > 0:
            lw.barrier()
            if lid < step:
                tile[lid] += tile[lid + step]
            step //= 2
        if lid == 0:
            sums[i // 8] = tile[0]

    x, sums = np.arange(21, dtype=np.float32), np.empty(3, np.float32)
    threads = threading.active_count()
    block_sums[24, 8](x, sums)

    np.testing.assert_array_equal(sums, np.add.reduceat(x, [0, 8, 16]))
    assert threading.active_count() == threads


def test_each_call_of_a_device_function_has_its_own_local_array(device):
    @lw.device_func
    def filled(value):
        tile = lw.local_array(4, np.int64)
        tile[lw.current_item().get_local_id(0)] = value
        return tile

    @lw.kernel
    def mirror(item, out):
        i = item.get_local_id(0)
        first, second = filled(i), filled(10 * i)
        lw.barrier()
        out[i] = first[3 - i] + second[3 - i]

    out = np.zeros(4, np.int64)
    mirror[4, 4](out)
    assert out.tolist() == [33, 22, 11, 0]


def test_sub_groups_shuffle_apart_and_skip_those_who_returned(device):
    @lw.kernel
    def rotate(item, out):
        i = item.get_local_id(0)
        if i == 35:
            return
        if item.get_sub_group().get_group_id() == 1:
            out[i] = lw.shuffle(i, i % 32 + 1)
        lw.barrier()

    out = np.zeros(38, np.int64)
    rotate[38, 38](out)
    assert out.tolist() == [0] * 32 + [33, 34, 0, 0, 37, 0]


def test_stores_wrap_integers_and_saturate_floats(device):
    @lw.kernel
    def narrow(item, integers, floats, out, given):
        i, made = item.get_local_id(0), lw.local_array(3, np.int8)
        given[i], made[i] = integers[i], floats[i]
        out[i, :2] = given[i], made[i]
        out[i][2] = integers[i]

    integers, out = np.array([300, -129, 2**40 + 5]), np.zeros((3, 3), np.int8)
    narrow[3, 3](integers, np.float32([300.7, -1e30, np.nan]), out, lw.LocalAccessor(3, np.int8))

    wrapped = integers.astype(np.int8).tolist()
    assert out.T.tolist() == [wrapped, [127, -128, 0], wrapped]


def test_fields_are_attributes(device):
    @lw.kernel
    def advance(item, bodies, step):
        i = item.get_id(0)
        bodies[i].x += bodies.v[i] * step.v

    bodies = np.array([(0, 1), (5, -2)], [("x", "f4"), ("v", "f4")])
    advance[2](bodies, np.array((0, 3), bodies.dtype)[()])
    assert bodies["x"].tolist() == [3, -1]


def _only_half(item):
    if item.get_local_id(0) >= 2:
        lw.barrier()


def _only_half_then_return(item):
    if item.get_local_id(0) >= 2:
        lw.barrier()
    return


def _two_barriers(item):
    if item.get_local_id(0) >= 2:
        lw.barrier()
    else:
        lw.barrier()


def _unequal_trips(item):
    for _ in range(1 + item.get_local_id(0) // 2):
        lw.sub_group_barrier()


@pytest.mark.parametrize(
    "function", [_only_half, _only_half_then_return, _two_barriers, _unequal_trips]
)
def test_divergent_barrier_is_reported(device, function):
    with pytest.raises(lw.BarrierError, match="only 2 of the 4") as caught:
        lw.kernel(function)[4, 4]()
    assert caught.value.work_item == (2,)
    assert caught.value.span.line == function.__code__.co_firstlineno + 2


@pytest.mark.parametrize("space", [lw.Range(2, 4), lw.NdRange((2, 4), (2, 2))])
@pytest.mark.parametrize(
    ("fail", "error"),
    [
        (lambda x, i: x[i + 100], lw.BoundsError),
        (lambda x, i: i // x[0], lw.DivisionError),
        (lambda x, i: np.fmod(i, x[0]), lw.DivisionError),
        (lambda x, i: range(0, 1, x[0]), lw.KernelValueError),
        (lambda x, i: np.int8(i) + 300, lw.KernelValueError),
        (lambda x, i: (k := 1) if x[0] else k, lw.KernelValueError),
    ],
)
def test_first_failure_by_global_id_is_raised_after_the_rest_ran(device, space, fail, error):
    @lw.kernel
    def risky(item, x, done):
        i = item.get_linear_id()
        assert i == item.get_global_linear_id()
        if i in (3, 4):
            fail(x, i)
        done[i] = 1

    done = np.zeros(8, np.int8)
    with pytest.raises(error) as caught:
        lw.call_kernel(risky, space, np.zeros(1, np.int64), done)

    assert caught.value.work_item == (0, 3)
    assert [span.function for span in caught.value.span.chain()] == ["<lambda>", "risky"]
    assert done.tolist() == [1, 1, 1, 0, 0, 1, 1, 1]


def test_python_error_ends_the_launch_and_its_threads(device):
    @lw.kernel
    def broken(item):
        if item.get_local_id(0) == 5:
            raise KeyError("mine")
        lw.barrier()

    threads = threading.active_count()
    with pytest.raises(KeyError, match="mine"):
        broken[16, 8]()
    assert threading.active_count() == threads


@pytest.mark.parametrize("function", [lambda item: lw.barrier(), lambda item: item.get_local_id(0)])
def test_groups_need_an_nd_range(device, function):
    with pytest.raises(lw.NeedsGroupError, match="NdRange"):
        lw.kernel(function)[4]()


SCRIPT = """\
import numpy as np, lanewise as lw

@lw.kernel
def mirror(item, x):
    i, tile = item.get_global_id(0), lw.local_array(4, x.dtype)
    tile[i % 4] = x[i]
    {stop}
    lw.barrier()
    other = tile[3 - i % 4]
    x[i] = other

x = np.arange(8) * 10
mirror[8, 4](x)
print("result", x.tolist(), flush=True)
"""


def _session(tmp_path, stop, commands, *flags, **variables):
    (tmp_path / "mirror.py").write_text(SCRIPT.format(stop=stop))
    environment = os.environ | {"LANEWISE_DEVICE": "python", "PYTHONBREAKPOINT": ""} | variables
    return subprocess.run(
        [sys.executable, *flags, "mirror.py"],
        input="".join(f"{command}\n" for command in commands),
        env=environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
    ).stdout


@pytest.mark.parametrize(
    ("stop", "first", "flags", "variables"),
    [
        ("breakpoint()", [], [], {"LANEWISE_DEBUG_ITEM": "5"}),
        ("if i == 5: breakpoint()", [], [], {}),
        ("pass", ["break 8", "continue"], ["-m", "pdb"], {"LANEWISE_DEBUG_ITEM": "5"}),
    ],
)
def test_pdb_follows_one_work_item_over_a_barrier(device, tmp_path, stop, first, flags, variables):
    commands = [*first, "until 10", "p f'at {i}: {other} of {tile!r}'", "!tile[:] = -1", "continue"]
    output = _session(tmp_path, stop, commands, *flags, **variables)

    assert "at 5: 60 of array([40, 50, 60, 70])" in output
    assert "result [30, 20, 10, 0, 70, 60, -1, -1]" in output


def test_quitting_pdb_ends_the_launch_while_others_are_being_stepped(device, tmp_path):
    output = _session(tmp_path, "breakpoint()", ["until 9", "until 9", "p f'at {i}'", "quit", "y"])
    assert "at 2" in output and "result" not in output


def test_a_bad_index_into_records_names_the_users_line(device):
    @lw.kernel
    def weigh(item, bodies):
        bodies[0].mass = bodies[2].mass

    with pytest.raises(lw.BoundsError) as caught:
        weigh[1](np.zeros(2, [("mass", "f4")]))
    assert caught.value.span.text.strip() == "bodies[0].mass = bodies[2].mass"


def test_a_call_that_cpython_compiles_twice_is_one_collective(device):
    @lw.device_func
    def pick(x, is_odd):
        return lw.shuffle(x, 0 if is_odd else 1)

    @lw.kernel
    def cross(item, out):
        i = item.get_global_id(0)
        out[i] = pick(10 + i, i % 2)

    cross[4, 4](out := np.zeros(4, int))

    assert out.tolist() == [11, 10, 11, 10]
