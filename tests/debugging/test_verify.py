"""`verify` accepts what a correct device may do, and names whoever is at fault otherwise."""

import functools
import math
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from lanewise.backends.cpu.target import CpuTarget
from lanewise.backends.gpu import lowering
from lanewise.backends.interp.device import Interpreter
from lanewise.config import settings
from lanewise.debug.verifier import device_math
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.passes.pipeline import stage
from lanewise.passes.rewrite import Rewriter
from lanewise.runtime.streams import dispatch


class Faulty(Interpreter):
    """A device that runs a launch rightly, and then calls `spoil` with its last array."""

    backend = "faulty"

    def __init__(self, spoil):
        super().__init__()
        self.spoil = spoil

    def compile(self, source, options):
        program = super().compile(source, options)
        command_for = program.command

        def command(words):
            sound = command_for(words)

            def run(launch):
                sound.run(launch)
                self.spoil([*launch.arrays.values()][-1]._memory)

            return SimpleNamespace(run=run)

        program.command = command
        return program


def spoiled(launch, *args, spoil):
    """The errors of a launch whose last array is changed by `spoil` afterwards."""

    def edit(memory):
        values = np.empty_like(args[-1])
        memory.device.read(memory, 0, values)
        spoil(values)
        memory.device.write(memory, 0, values)

    device, session = Faulty(edit), lw.verify(None)
    try:
        with session:
            launch(*(lw.asarray(arg, device=device, copy=True) for arg in args))
    except lw.LanewiseError:
        assert session.errors
    return session


def one_ulp_up(values):
    values[3] = np.nextafter(values[3], np.inf, dtype=values.dtype)


@lw.kernel
def halve(item, x, out):
    out[item.get_id(0)] = x[item.get_id(0)] / 2


@lw.kernel
def slope(item, x, bins, out):
    i = item.get_id(0)
    out[i] = math.exp(x[i] + 0.001) - math.exp(x[i])
    lw.atomic_add(bins, int(1000 * math.sin(x[i])), 1)


@lw.kernel
def gather(item, x, total, count, kept):
    value = x[item.get_id(0)]
    lw.atomic_add(total, 0, value)
    if value > 0.5:
        kept[lw.atomic_add(count, 0, 1)] = value


X = np.random.default_rng(0).random(4000, np.float32)


def test_rounding_and_the_order_of_atomics_are_allowed(device):
    total, count, kept = np.zeros(1, "f4"), np.zeros(1, "i4"), np.zeros_like(X)
    with lw.verify(None) as session:
        slope[len(X)](X, np.zeros(1000, np.int32), np.zeros_like(X))
        gather[len(X)](X, total, count, kept)
    assert (session.launches, session.notes) == (2, [])
    np.testing.assert_array_equal(np.sort(kept[: count[0]]), np.sort(X[X > 0.5]))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_sum_of_16_bit_floats_may_round_in_any_order(device, dtype):
    @lw.kernel
    def add(item, x, totals):
        lw.atomic_add(totals, item.get_id(0) % 50, x[item.get_id(0)])

    def backwards(totals):
        totals[:] = functools.reduce(np.add, X[:1000].astype(dtype).reshape(20, 50)[::-1])

    def doubled(totals):
        totals *= 2

    with lw.verify(None):
        add[1000](X, np.zeros(50, dtype))
    assert not spoiled(add[1000], X, np.zeros(50, dtype), spoil=backwards).errors
    assert spoiled(add[1000], X, np.zeros(50, dtype), spoil=doubled).errors


def test_output_and_errors_reach_the_program_once(device, capsys):
    @lw.kernel
    def noisy(item, out):
        print("item", item.get_id(0))
        out[item.get_id(0)] = 1

    out = np.zeros(1)
    with lw.verify(None), pytest.raises(lw.BoundsError):
        noisy[2](out)
    assert (sorted(capsys.readouterr().out.splitlines()), out[0]) == (["item 0", "item 1"], 1)


def test_plain_arithmetic_must_match_to_the_bit():
    [error] = spoiled(halve[8], X[:8], np.zeros(8, "f4"), spoil=one_ulp_up).errors
    assert error.culprit == "faulty"
    assert f"should be {X[3] / 2!s} (1 of 8 elements differ)" in error.message


@pytest.mark.parametrize(("change", "is_wrong"), [(1e-6, False), (1e-4, True)])
def test_tolerance_follows_a_cancellation_and_no_further(change, is_wrong):
    def spoil(values):
        values[3] += change

    session = spoiled(slope[8], X[:8], np.zeros(1000, "i4"), np.zeros(8, "f4"), spoil=spoil)
    assert len(session.errors) == is_wrong


def kepler(item, mean, anomaly, steps):
    i = item.get_id(0)
    e, n = mean[i], 0
    while abs(e - 0.6 * math.sin(e) - mean[i]) > 3e-7 and n < 50:
        e -= (e - 0.6 * math.sin(e) - mean[i]) / (1 - 0.6 * math.cos(e))
        n += 1
    anomaly[i], steps[i] = e, n


#: For a few of these, the last bit of `sin` decides whether Newton's method ever settles.
MEANS = np.random.default_rng(0).random(5000).astype(np.float32) * 6


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
@pytest.mark.parametrize("fastmath", [False, True])
def test_an_error_within_the_bound_may_change_the_trips_of_a_loop(device, fastmath):
    with lw.verify(None) as session:
        lw.kernel(kepler, fastmath=fastmath)[5000](MEANS, MEANS * 0, np.zeros(5000, np.int32))
    assert fastmath or not session.notes


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
@pytest.mark.parametrize(("prim", "change"), [(Prim.SIN, 1e-4), (Prim.ADD, 1)])
def test_a_fault_in_such_a_loop_or_in_its_sine_is_still_found(device, monkeypatch, prim, change):
    class Spoil(Rewriter):
        def visit(self, op, args):
            results = super().visit(op, args)
            is_hit = getattr(op, "prim", None) is prim
            return [self.apply(Prim.ADD, *results, change)] if is_hit else results

    def stages(target, options, sound=CpuTarget.stages):
        return [*stage(spoil), *sound(target, options)]

    def spoil(kernel):
        return Spoil(kernel).run()

    monkeypatch.setattr(CpuTarget, "stages", stages)
    monkeypatch.setattr(settings, "cache_dir", None)
    device_math._program.cache_clear()
    with pytest.raises(lw.InternalError, match="pass `spoil`"), lw.verify(None):
        lw.kernel(kepler)[200](MEANS / 50, MEANS * 0, np.zeros(200, np.int32))
    device_math._program.cache_clear()


def test_appended_values_may_move_but_not_change():
    args = X[:64], np.zeros(1, "f4"), np.zeros(1, "i4"), np.zeros(64, "f4")
    assert not spoiled(gather[64], *args, spoil=lambda kept: kept[:8].sort()).errors
    assert spoiled(gather[64], *args, spoil=lambda kept: kept[:2].fill(kept[0])).errors


def test_array_that_the_order_of_atomics_decides_is_a_note():
    @lw.kernel
    def last(item, winner):
        lw.atomic_store(winner, 0, item.get_id(0))

    session = spoiled(last[50], np.zeros(1, "i4"), spoil=lambda winner: winner.fill(17))
    assert not session.errors
    assert "`winner` of kernel `last` was not compared" in session.notes[0]


def _two_tickets(item, counter, out):
    out[item.get_id(0)] = lw.atomic_add(counter, 0, 1)
    lw.atomic_add(counter, 0, 1)


def _add_and_limit(item, counter, out):
    lw.atomic_add(counter, 0, 1)
    lw.atomic_min(counter, 0, 10)
    lw.atomic_add(counter, 0, 1)


def _look_then_raise_flag(item, flag, out):
    lw.barrier()
    out[item.get_id(0)] = lw.atomic_load(flag, 0)
    if item.get_id(0) == 0:
        lw.atomic_store(flag, 0, 1)
    lw.barrier()


@pytest.mark.parametrize("function", [_two_tickets, _add_and_limit, _look_then_raise_flag])
def test_one_item_may_pass_several_atomics_before_another_starts(device, function):
    with lw.verify(None) as session:
        lw.kernel(function)[128, 128](np.zeros(1, "i4"), np.zeros(128, "i4"))
    assert all("the order of atomics" in note for note in session.notes)


@pytest.mark.parametrize("device", ["python"], indirect=True)
def test_pythons_own_rules_are_no_fault_to_report(device, tmp_path):
    @lw.kernel
    def add_up(item, data, out):
        total = 0
        for byte in data:
            total += byte
        out[0] = total

    @lw.kernel
    def stray(item, out):
        out[1] = 0

    with pytest.raises(lw.LanewiseError, match="is 144, and should be 400"), lw.verify(tmp_path):
        add_up[1](np.uint8([200, 200]), np.zeros(1, np.int64))
    assert not list(tmp_path.iterdir())
    with lw.verify(None), pytest.raises(lw.BoundsError):  # in NumPy's words
        stray[1](np.zeros(1))


@pytest.mark.parametrize("device", ["cpu-O0", "interp"], indirect=True)  # differing, and agreeing
@pytest.mark.filterwarnings("ignore:kernel `count` has a race")
def test_race_is_blamed_on_the_kernel(device, tmp_path):
    @lw.kernel
    def count(item, total):
        total[0] += 1

    with pytest.raises(lw.RaceError, match="The kernel races"), lw.verify(tmp_path):
        count[100](np.zeros(1, np.int32))
    assert not list(tmp_path.iterdir())


def test_what_another_thread_prints_is_left_alone(capsys):
    @lw.kernel
    def greet(item, out):
        print("kernel")

    def run_and_interject(launch, proceed):
        proceed(launch)
        if hasattr(launch, "kernel"):  # not a copy
            other = threading.Thread(target=print, args=["thread"])
            other.start()
            other.join()

    with dispatch.intercept(run_and_interject), lw.verify(None):
        greet[1](np.zeros(1))
    assert capsys.readouterr().out == "thread\nkernel\n"


@pytest.mark.parametrize("device", ["cpu", "opencl"], indirect=True)
@pytest.mark.parametrize("session", [lw.check, lw.verify])
def test_threads_may_use_other_parts_of_an_array(device, session):
    @lw.kernel
    def bump(item, counts, at):
        counts[at] += 1

    def count(at):
        for _ in range(10):
            bump[1](counts, at)

    counts = lw.zeros(2, np.int32)
    threads = [threading.Thread(target=count, args=[at]) for at in range(2)]
    with session():
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert counts.tolist() == [10, 10]


def test_an_atomic_maximum_may_keep_either_zero():
    @lw.kernel
    def greatest(item, x, out):
        for value in x[item.get_id(0)]:
            lw.atomic_max(out, 0, value)

    x = np.full((64, 2), -1.0)
    x[0, 1], x[-1, 0] = 0.0, -0.0
    with lw.verify(None):
        greatest[64](x, np.full(1, -2.0))


def test_what_numpy_writes_during_a_launch_is_kept():
    @lw.kernel
    def set_first(item, out):
        out[0] = 1

    def write_meanwhile(task, proceed):
        out[1] += 1
        done.append(task)
        proceed(task)

    out, done = np.zeros(2), []
    with dispatch.intercept(write_meanwhile), lw.verify(None):
        set_first[1](lw.asarray(out, device="cpu"))
    assert out.tolist() == [1, len(done)]


#: Faults for a new process to start with: a pass, and an emitter, that subtract backwards.
PLANTED = {
    "unroll": """
from lanewise.backends.cpu import lower
from lanewise.ir.prims import Prim
from lanewise.passes.rewrite import Rewriter

class Swap(Rewriter):
    def visit(self, op, args):
        is_sub = getattr(op, "prim", None) is Prim.SUB and op.result.type.is_float
        return super().visit(op, args[::-1] if is_sub else args)

def unroll(kernel, sound=lower.unroll):
    return Swap(sound(kernel)).run()

lower.unroll = unroll
""",
    "cpu": """
from lanewise.backends.cpu.code import LlvmFunction

def binary(self, op, a, b, sound=LlvmFunction.binary):
    return sound(self, op, b, a) if op.startswith("fsub") else sound(self, op, a, b)

LlvmFunction.binary = binary
""",
}

JOB = """
import collections, enum
import numpy as np
import lanewise as lw

Step = collections.namedtuple("Step", "scale shift")
Mode = enum.Enum("Mode", "ADD SUBTRACT")
STEP = Step(2.0, 0.25)

def combine(a, b, mode):
    return a + b if mode == Mode.ADD else a - b

@lw.kernel
def shift(item, first, second, mode):
    i = item.get_global_id(0)
    for _ in range(len(first) % 3):
        second[i ^ 1] = 3
        lw.barrier()
    first[i] = combine(first[i], STEP.shift, mode)

x = np.arange(40, dtype=np.float32)
shift[20, 4](x[::-2], x[::-2], Mode.SUBTRACT)
"""


@pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)
def test_a_fault_in_gpu_coarsening_is_named(device, monkeypatch):
    def skip_last_store(*args, sound=lowering.interleave):
        together = sound(*args)
        return ir.Block(together.ops[:-1], (), together.params)

    @lw.kernel
    def number(item, out):
        out[item.get_id(0)] = item.get_id(0)

    monkeypatch.setattr(lowering, "interleave", skip_last_store)
    monkeypatch.setattr(settings, "options", settings.options._replace(opt=3, lanes=4))
    with pytest.raises(lw.LanewiseError, match="pass `coarsen`"), lw.verify(None):
        number[4096](lw.zeros(4096, int))


@pytest.mark.parametrize("culprit", PLANTED)
def test_planted_fault_is_named_and_its_reproducer_stands_alone(culprit, tmp_path):
    def run(*command, planted):
        start = PLANTED[culprit] * planted + "import runpy, sys\nsys.argv.pop(0)\n"
        start += "runpy.run_path(sys.argv[0], run_name='__main__')"
        cache = str(tmp_path / str(planted))
        settings = {"LANEWISE_CACHE_DIR": cache, "LANEWISE_DEVICE": "cpu", "LANEWISE_OPT": "3"}
        return subprocess.run(
            [sys.executable, "-c", start, *command],
            cwd=tmp_path,
            env=os.environ | settings,
            capture_output=True,
            text=True,
            check=False,
        )

    (tmp_path / "job.py").write_text(JOB)
    found = run(f"{lw.__path__[0]}/__main__.py", "verify", "job.py", planted=True)
    (tmp_path / "job.py").unlink()
    again, fixed = (run("reproduce_shift.py", planted=planted) for planted in (True, False))

    for result in (found, again):
        assert result.returncode == 1
        assert "first[0] is -2.75, and should be 2.75" in result.stderr
        assert (f"pass `{culprit}`" if culprit != "cpu" else "`cpu` back end") in result.stderr
    assert (fixed.returncode, fixed.stderr) == (0, "")
