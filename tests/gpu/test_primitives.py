"""The C spelling of every exact primitive gives the bits of its NumPy definition."""

import struct

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from lanewise.config import Options
from lanewise.ir import nodes as ir
from lanewise.ir.builder import Builder
from lanewise.ir.prims import CASTS, Prim
from lanewise.ir.types import BOOL, F32, F64, I64, Type
from lanewise.runtime.program import KernelSource

pytestmark = pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)


def awkward_values(type):
    rng = np.random.default_rng(0)
    if type is BOOL:
        return np.array([False, True])
    if type.is_int:
        edges = [0, 1, 2, 3, 7, -1, -2, -7, type.bits - 1, type.bits, 256, type.min, type.max]
        edges += [2**24 + 1, 2**60 + 2**36 + 1, *rng.integers(-(2**62), 2**62, 8).tolist()]
        return np.array([type.wrap(number) for number in edges], type.dtype)
    info = ml_dtypes.finfo(type.dtype)
    edges = [0, 0.5, 1, 1.5, 2.5, 1 / 3, np.inf, info.max, info.tiny, info.smallest_subnormal]
    edges += [info.tiny / 3, 127.9, 128, 255.5, 2**15, 2**16, 2**31, 2**32, 2**63, 2**64]
    edges += list(rng.random(6) * 100)
    with np.errstate(over="ignore"):
        return np.array([*edges, *(-np.array(edges, float)), np.nan], float).astype(type.dtype)


def cases(type):
    """Each primitive that takes `type`, with its result type."""
    for prim in Prim:
        if prim.approximate or not prim.accepts(type) or prim is Prim.SELECT:
            continue
        if prim not in CASTS:
            yield prim, prim.result_type([type])
            continue
        for target in Type:
            fits = prim is Prim.CAST or (target.size == type.size and target is not BOOL)
            if target is not type and fits:
                yield prim, target


def run(device, inputs, compute):
    """The arrays of what `compute(build, *elements)` returns."""
    count, build, memories = len(inputs[0]), Builder(), []
    index = ir.Id(ir.IdKind.GLOBAL, 0)

    def buffer(type):
        memories.append(device.allocate(count * type.size))
        shape, strides = [ir.global_size(0)], [ir.Const(I64, 1)]
        return ir.Buffer("x", type, ir.Space.GLOBAL, shape, strides, word=2 + len(memories))

    elements = [build.load(buffer(Type(array.dtype.name)), index) for array in inputs]
    for memory, array in zip(memories, inputs, strict=True):
        device.write(memory, 0, array.view(np.uint8))
    results = compute(build, *elements)
    for result in results:
        build.store(buffer(result.type), index, result)
    kernel = ir.Kernel("primitives", 1, None, ir.Block(build.ops), ())
    words = struct.pack(f"{3 + len(memories)}q", count, 1, 1, *(each.address for each in memories))
    task = device.compile(KernelSource(kernel), Options(opt=0)).task(words)
    task.command.run(task)
    outputs = [np.empty(count, result.type.dtype) for result in results]
    for memory, output in zip(memories[len(inputs) :], outputs, strict=True):
        device.read(memory, 0, output.view(np.uint8))
    return outputs


def assert_same_bits(found, expected, what):
    if Type(found.dtype.name).is_float:
        nan = found.dtype.type(np.nan)
        found, expected = (
            np.where(np.isnan(x), nan, x).view(f"u{x.itemsize}") for x in (found, expected)
        )
    np.testing.assert_array_equal(found, expected, what)


@pytest.mark.parametrize("type", Type, ids=str)
def test_exact_primitives_match_their_definitions(device, type):
    values = awkward_values(type)
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    operands = [a, b, np.roll(a, 5)]

    def compute(build, *args):
        return [build.apply(prim, *args[: prim.arity], type=to) for prim, to in cases(type)]

    for (prim, to), found in zip(cases(type), run(device, operands, compute), strict=True):
        expected = prim.evaluate(to, *operands[: prim.arity])
        defined = b != 0 if prim in (Prim.QUOT, Prim.REM) else ...
        assert_same_bits(found[defined], expected[defined], f"{prim.label} to {to}")


def test_constants_keep_their_bits(device):
    constants = [ir.Const(type, value) for type in Type for value in awkward_values(type)[::3]]
    constants += [ir.Const(type, type.min) for type in Type if type.is_signed]
    constants += [ir.Const(F32, np.nan), ir.Const(F64, -0.0)]
    found = run(device, [np.zeros(1, np.uint8)], lambda build, _: constants)
    for constant, array in zip(constants, found, strict=True):
        assert_same_bits(array, np.array([constant.value], array.dtype), str(constant.value))


@pytest.mark.parametrize("type", [F32, F64], ids=str)
def test_rounding_is_ieee_and_products_are_not_fused(device, type):
    a, b, c = np.random.default_rng(1).random((3, 100_000), type.dtype)

    def compute(build, a, b, c):
        return [
            build.apply(Prim.ADD, build.apply(Prim.MUL, a, b), c),
            build.apply(Prim.SUB, a, build.apply(Prim.MUL, b, c)),
            build.apply(Prim.ADD, build.apply(Prim.DIV, a, 3.0), c),
            build.apply(Prim.DIV, 1.0, build.apply(Prim.SQRT, a)),
            build.apply(Prim.DIV, a, b),
        ]

    expected = [a * b + c, a - b * c, a / 3 + c, 1 / np.sqrt(a), a / b]
    for at, found in enumerate(run(device, [a, b, c], compute)):
        assert_same_bits(found, expected[at], f"expression {at}")


@pytest.mark.parametrize("opt", [0, 3])
def test_a_counter_is_read_after_a_loop_that_does_nothing_else(device, opt):
    @lw.kernel(opt=opt)
    def by_for(item, n, out):
        for k in range(n[item.get_id(0)]):  # noqa: B007
            pass
        out[item.get_id(0)] = k

    @lw.kernel(opt=opt)
    def by_while(item, n, out):
        count = 0
        while count < n[item.get_id(0)]:
            k, count = count, count + 1
        out[item.get_id(0)] = k

    for kernel in by_for, by_while:
        kernel[40](np.arange(1, 41), out := np.zeros(40, int))
        assert out.tolist() == [*range(40)]


def test_the_larger_of_two_narrowed_integers_keeps_all_its_bits(device):
    @lw.kernel
    def count(item, limit, table, out):
        i = item.get_id(0)
        for _ in range((limit + i) % 6):
            k = 0
            while k < 5 and max(len(table), limit) < k // limit:
                k += 1
                out[i] += table[k // 3]
            out[-1 - i] += 1

    out = np.zeros(34, np.int64)[::-2]
    count[8](45, np.ones(1, np.int64), out)
    np.testing.assert_array_equal(out[::-1], [*(45 + np.arange(8)) % 6, *[0] * 9])


@lw.kernel
def count_until_wrapped(item, firsts, trips, out):
    i = item.get_id(0)
    first = firsts[i]
    total = 0
    for k in range(trips[i]):
        if first + (k + 1) < first:
            break
        total = 3 * total + k
    out[i] = total


def test_a_loop_that_looks_for_an_overflow_makes_all_its_trips(device):
    firsts, out = np.array([0, -5, 2**63 - 4]), np.zeros(3, np.int64)
    count_until_wrapped[3](firsts, np.full(3, 5), out)
    assert out.tolist() == [58, 58, 5]


@lw.kernel
def count_with_a_respelled_start(item, firsts, trips, out):
    i = item.get_id(0)
    number = firsts.dtype.type
    for k in range(trips):
        out[0, i] = k
        if firsts[i] * 3 + number(k) + 1 < firsts[i] + firsts[i] + firsts[i]:
            break
    for k in range(trips):
        out[1, i] = k
        if firsts[i] > firsts[i] + number(k) + 1:
            break
    for k in range(trips):
        out[2, i] = k
        if np.int64(firsts[i] - number(k) - 1) - np.int64(firsts[i]) > 0:
            break


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_a_loop_makes_all_its_trips_however_its_start_is_spelled(device, dtype):
    out = np.zeros((3, 2), np.int64)
    count_with_a_respelled_start[2](np.array([10, 99], dtype), 6, out)
    assert (out == 5).all()
