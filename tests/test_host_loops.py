"""The serial loops of parallel functions. Plain Python gives every expected answer."""

import contextlib
import copy
import math
import random
import runpy
import sys
import textwrap
import traceback
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from lanewise import prange
from lanewise.ir import nodes as ir
from lanewise.parallel.hostloops import loop
from lanewise.parallel.hostloops.plan import LoopPlan
from lanewise.runtime.streams import dispatch

on_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)

FLOATS = np.linspace(-3, 5, 40)
BYTES = (np.arange(40) * 37).astype(np.uint8)
SINGLES, WORDS = FLOATS.astype(np.float32), BYTES.astype(np.int64)
TABLE = np.arange(3.0)


def define(body, parameters="x"):
    source = f"def f({parameters}):\n" + textwrap.indent(textwrap.dedent(body), " ")
    names = {"np": np, "math": math, "prange": prange, "find": find, "bump": bump, "TABLE": TABLE}
    names["random"] = random
    exec(source, names)
    return names["f"], source


def find(parent, node):
    while parent[node] != node:
        parent[node] = node = parent[parent[node]]
    return node


def bump(x):
    x[0] += 1
    return TABLE[0]


def outcome(function, *args):
    """The result or the exception, and the arguments afterwards, as text that shows all types."""
    args = [x.copy() if isinstance(x, np.ndarray) else x for x in args]
    try:
        with np.errstate(all="ignore"):
            result = function(*args)
    except Exception as error:
        result = error
    with np.printoptions(floatmode="unique", threshold=sys.maxsize):
        return repr(result), repr(args)


def kinds(function, *args):
    return [note.kind for note in function.explain(*args).notes]


@on_cpu
@pytest.mark.parametrize(
    "body, x",
    [
        ("s = 0\nfor v in x: s += v\nreturn s, v", BYTES),  # it wraps, as a uint8
        (
            "out = []\nfor i, v in enumerate(x):\n k = v if i % 3 else int(v)\n"
            " out.append((k + 2**30 - 1, -(2**30) - k, k - i, k + (i if i % 2 else v)))\n"
            "return out",
            np.int32([0, 5, 2**30 - 1, 2**30, 2**30 + 1, -(2**31), 2**31 - 1] * 6),
        ),
        ("s = 0\nfor v in x: s = (s * 31 + int(v)) % 65521\nreturn s", BYTES),
        ("s = 0.1\nfor i, v in enumerate(x): x[i] = s; s = s * 0.3 + v\nreturn s, i", SINGLES),
        ("m = 0\nfor v in x: m = max(m, -abs(v))\nreturn m", FLOATS),  # still the integer
        ("k = 1\nfor v in x: k = k / 2 if v > 4 else k + 1; x[0] += k // 2\nreturn k", FLOATS),
        ("h = 7\nfor v in x: h = (h * 3**39 + int(v)) & 0xFFFFFFFFFF\nreturn h", BYTES),
        ("for i in range(40):\n if 1 < x[i] < 2 and i % 2: return i, x[i:], None", FLOATS),
        ("a, b = x[:9], x\nfor i in range(41): a, b = b, a; a[0] -= b[3]\nreturn a is x", FLOATS),
        (
            "a, b, c = x, -x, 2 * x\nfor v in x:\n t = a; a = b; b = c; c = t\n"
            " if v > 4: break\n a[0] += b[1]\nreturn a, t",
            FLOATS,
        ),
        ("y = x[1:]\nfor i in range(1, 39): x[i] += x[i - 1]; y[i - 1] *= 2; y[0] -= 1", FLOATS),
        ("y = x[::-1]\nfor i in range(1, 39): x[i] += x[i - 1]; y[i] *= y[i - 1]", FLOATS),
        ("for i in range(40): old = x; x = x[::-1] / 2; x[0] += old[1]\nreturn x", FLOATS),
        ("v = w = x\nfor i in range(40): w = v; v = v + i\nreturn v, w", FLOATS),
        ("for i in range(40): x[i] += 1; x = -x\nreturn x", FLOATS),
        (
            "r = [1]\nfor v in x:\n for k in range(200): r.append(v if k else len(r))\nreturn r",
            BYTES,
        ),
        (
            "r, by = [], [1, 0.5]\nfor v in x:\n for d in by: r.append((d, v * by[1]))\nreturn r",
            SINGLES,
        ),
        ("for (i, j), v in np.ndenumerate(x): x[i, j] = v * i + j", FLOATS.reshape(5, 8)),
        ("for at, v in np.ndenumerate(x): x[at] = v * at[0]\nreturn at", FLOATS.reshape(5, 8)),
        (
            "for at in np.ndindex(*x.shape):\n if at > (3, 2): break\n x[at] = at[1]\nreturn at",
            FLOATS.reshape(5, 8),
        ),
        (
            "for v in x.flat: s = np.array([v, 0.1]) * x.ravel()[:2]\nreturn s",
            SINGLES.reshape(5, 8),
        ),
        ("for i in range(40): x.flat[i - 9] += x.flat[np.uint8(i // 2)]", FLOATS.reshape(5, 8)),
        (
            "y = x[:0]\nfor v in x: y = np.append(y, np.bincount(x % 9 + v // 9)[-9:])\nreturn y",
            WORDS,
        ),
        ("t = 0\nfor v in x: y = np.ones((v, 400)); y[:, 9] = 3; t += y.sum()\nreturn t", WORDS),
        ("for i in range(40): x[i] = any(v > 9 * i for v in x) + 2 * (i * 37 in x)", WORDS),
        ("for i in range(40): x[i] = all(1 // v == 0 for v in range(i + 1, -1, -1))", WORDS),
        (
            "for i in range(40): x[i] = math.factorial(i % 21) - math.comb(i, 7) + pow(i, i, -97)",
            WORDS,
        ),
        ("for i in range(40): x[i] = math.isclose(x[i], i / 5 - 3, abs_tol=0.1)", FLOATS),
        (
            "for i in range(38): x[i : i + 3] = [i, 0.5, x[i - 1].item() / 3]"
            "; y = x[i].item()\nreturn y",
            SINGLES,
        ),
        (
            "for i in range(40): r = sorted([v // 9 * 0.0 * (i - v) for v in x], reverse=i > 9)"
            "; x[i] = r.count(0)\nreturn r",
            FLOATS,
        ),
        ("while x > 1: x = x // 2 if x % 2 == 0 else 3 * x + 1\nelse: x = -x\nreturn x", 27),
        ("for i in range(1, 40): x[i] = find(x, i - 1) or i >> 1", np.arange(40, dtype="i4")),
        ("for a, b in zip(x, reversed(x)): z = 1j * b + math.floor(a)\nreturn z", FLOATS),
        ("for i in range(40): x[i] = x[i] // (i % 3) + round(i / 4) + (i in (3, 4))", WORDS),
        ("for i in range(40): x[1:] = x[:-1] / 2 + i; x[x > 9] -= x.max()", FLOATS),
        ("y = x[:3]\nfor i in range(40):\n if x[i] > 9: y = y * 2\ny[0] = 9\nreturn y", FLOATS),
        ("for v in x: z = (v + 1j).conjugate() * (2j).conjugate()\nreturn z", SINGLES),
        (
            "by, seen = 2, [0]\ndef put(i, v): x[i] = half(v) + by; seen.append(by)\n"
            "def half(by): return by // 2\nfor i in range(40): by += 1; put(i, x[i - 1])\n"
            "return seen",
            WORDS,
        ),
        (
            "a, b = x, -x\ndef first(): return a[0]\n"
            "for i in range(41): b[0] = first() + sum([b[j] for j in (1, 2)]); a, b = b, a",
            WORDS,
        ),
        (
            "y, n = -x, 0\nfor i in range(40): y[i] = x[i - 3] - x[i - 1]; n += i\nreturn y, n",
            FLOATS,
        ),
        ("y = -x\nfor _ in x:\n for i in range(1, len(y)): y[i] += x[i - 4]\nreturn y, i", TABLE),
        (
            "for i in range(40):\n j = i\n while j > 0 and (t := x[j - 1]) > x[j] and j != 9:\n"
            "  x[j - 1], x[j] = x[j], t; j -= 1\n  if j % 5: continue\n  x[j] //= 2\nreturn t, j",
            BYTES,
        ),
        ("y = z = x\nfor i in range(40): y, z = z[::-1] * i % 7, y.copy()\nreturn y, z", BYTES),
    ],
)
def test_a_compiled_loop_gives_pythons_values_and_classes(device, body, x):
    plain, source = define(body)
    ours = lw.parallel(source=source)(plain)
    assert outcome(ours, x) == outcome(plain, x)
    assert kinds(ours, x) == ["compiled"]


@on_cpu
@pytest.mark.parametrize(
    "step",
    [
        "n *= 5",
        "n += n + n + n",
        "n = 3**i * 3**i",
        "n = 1 << 2 * i",
        "n = int(10.0**i)",
        "n = 2 ** (9 - i)",
    ],
)
def test_python_takes_over_where_an_integer_outgrows_64_bits(device, step):
    plain, source = define(f"n = 1\nfor i in range(40):\n x[i] += 1\n {step}\nreturn n")
    ours = lw.parallel(source=source)(plain)
    assert outcome(ours, FLOATS) == outcome(plain, FLOATS)
    assert "started again" in str(ours.explain(FLOATS))


@on_cpu
@pytest.mark.parametrize(
    "step",
    [
        "x[i + 5]",
        "1.5 / (i - 9)",
        "7 % (i - 9)",
        "math.sqrt(9 - i)",
        "x[0] = 30 * i",
        "x[i] + 30 * i",
        "assert i < 9, i",
        "np.full_like(x, 30 * i)",
        "-(x > i)",
        "np.copyto(x, 0.5)",
        "math.gcd(x[i] > 9, 6)",
        "for j, k in np.ndindex([2, 3]): pass",
        "for j, k in np.ndindex(x[:2]): pass",
        "for at in np.ndindex(*i): pass",
        "for pair in reversed(zip(x, x)): pass",
    ],
)
def test_exceptions_are_pythons(device, step):
    plain, source = define(f"for i in range(40):\n x[i] += 1\n {step}")
    ours = lw.parallel(source=source)(plain)
    assert "Error" in outcome(plain, BYTES)[0]
    assert outcome(ours, BYTES) == outcome(plain, BYTES)


@on_cpu
@pytest.mark.parametrize("size", [4, 40])
@pytest.mark.parametrize(
    "step",
    [
        "y = y[::-1]",
        "y = y * 2 if i > 50 else y",
        "y = y * 2 if i == 7 else y",
        "z = y.sum() + z; y = z if i > 50 else x[::-1]",
        "y = np.lib.stride_tricks.sliding_window_view(x, 2)",
        "y = np.broadcast_arrays(x, z)[0]",
        "w = np.ascontiguousarray(w)",
    ],
)
def test_an_array_that_a_loop_leaves_shares_memory_as_in_numpy(device, step, size):
    plain, source = define(
        f"y, z, w = x, -x, x[::-1]\nfor i in range(41): {step}\nx += 1\nreturn y, w"
    )
    assert outcome(lw.parallel(source=source)(plain), FLOATS[:size]) == outcome(
        plain, FLOATS[:size]
    )


@on_cpu
def test_a_field_of_a_record_must_hold_its_value(device):
    plain, source = define("for i in range(40): x[i] = 30 * i, i / 2")
    ours, x = lw.parallel(source=source)(plain), np.zeros(40, "u1, f8")
    assert outcome(ours, x) == outcome(plain, x) and "Overflow" in outcome(plain, x)[0]


@on_cpu
@pytest.mark.parametrize(
    "value", ["np.sqrt(x)", "np.square(x > i)", "np.arange(np.float32(i))", "np.frexp(x / 3)"]
)
def test_an_array_has_numpys_dtype_where_a_kernel_has_another(device, value):
    plain, source = define(f"for i in range(40): y = {value}\nreturn y")
    assert outcome(lw.parallel(source=source)(plain), BYTES) == outcome(plain, BYTES)


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
@pytest.mark.parametrize("form", ["dense", "strided", "swapped", "packed"])
def test_a_loop_may_leave_a_view_of_an_array_that_a_launch_would_copy(device, form):
    plain, source = define("for i in range(35): out[i] = i; y = x[i // 3 :]\nreturn y", "x, out")
    ours, out = lw.parallel(source=source)(plain), lw.zeros(40)
    x = {
        "dense": FLOATS,
        "strided": FLOATS[::-2],
        "swapped": FLOATS.astype(FLOATS.dtype.newbyteorder()),
        "packed": np.array([*enumerate(FLOATS)], "i4, f8")["f1"],
    }[form]
    assert ours(x, out).__array_interface__ == plain(x, np.zeros(40)).__array_interface__
    assert form != "dense" or kinds(ours, x, out) == ["compiled"]


@on_cpu
@pytest.mark.parametrize(
    "step, is_ahead",
    [
        ("s = s / 2 + math.sqrt(abs(x[i])) / (i + 1)", True),
        ("d = 0.0\n for k in range(3): d += x[i - k] ** 2\n s += 1 / np.sqrt(d)", True),
        ("if i % 3:\n  y[i % 7] += math.sqrt(x[i] + 3) / 3 if i > 9 else s\n s += 1.5", True),
        ("s += np.sqrt(i) / x[i + 1] if i < len(x) - 1 else -s", True),
        ("y[i] = s; s += math.sqrt(4.9 - x[i]) / 3", True),  # it raises in the last strip
        ("y[i] += 1; y[2 * i] += 1; s += 2 / x[i + 9] / x[i]", True),  # the late check fails first
        ("s += math.sqrt(4.9 - x[i]) / 3\n if x[i] > 4.8: return i, s", False),
        ("s += math.sqrt(4.9 - x[i]) / 3\n if x[i] > 4.8: break", False),
        ("s = math.sqrt(abs(s)) / x[i]", False),
    ],
)
def test_slow_operations_are_done_ahead_with_the_same_results(device, monkeypatch, step, is_ahead):
    plain, source = define(f"s = 0.0\nfor i in range(len(x)):\n {step}\nreturn s", "x, y")
    ours, x, kernels = lw.parallel(source=source)(plain), np.linspace(-3, 5, 300), []
    monkeypatch.setattr(loop, "LoopPlan", lambda x: kernels.append(x.ir) or LoopPlan(x))
    assert outcome(ours, x, x / 7) == outcome(plain, x, x / 7)
    assert any(op.independent for op in kernels[0].body.find(ir.For)) == is_ahead
    assert outcome(lambda x: ours(x[1:], x[:-1]), x) == outcome(lambda x: plain(x[1:], x[:-1]), x)
    assert outcome(lambda x: ours(x[:-1], x[1:]), x) == outcome(lambda x: plain(x[:-1], x[1:]), x)


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
@pytest.mark.parametrize(
    "draw",
    [
        "r.random() + r.rand() * r.uniform(-i, 2) + r.uniform()",
        "r.randint(1 + i % 9) + r.randint(-3, 2**32 - 3) + r.randint(-5, i)",
        "r.randn() + r.normal(i, 2) * r.standard_normal() + r.exponential(3)",
        "r.rand(2, 3)[1, 0] + r.normal(size=3)[2] + r.randint(0, 9, (2, 1)).sum() + r.random(1)[0]",
        "r.poisson(i % 25) + r.poisson(lam=i * 37.5) + r.lognormal(sigma=0.5)",
        "r.binomial(i % 70, i % 11 / 10) + r.binomial(100 * i, 0.83)",
        "r.gamma(0.1 + i % 30 / 10, 2) + r.beta(0.3 + i % 4 / 3, 0.5 + i % 3 / 2)",
        "r.choice(9) + r.choice((1, -1)) + r.choice(TABLE, 2, False)[1] + r.permutation(7)[2]",
        "r.choice(3, p=TABLE / 3) + r.choice(TABLE, 2, p=[0.2, 0.5, 0.3])[1]",
        "r.shuffle(x[max(i - 5, 0) : i]) or r.shuffle(x[:6].reshape(3, 2)) or i",
        "random.random() + random.uniform(-i, 2) + random.gauss(i, 2) + r.randn()",
        "random.randint(0, i) + random.randrange(7) + random.choice((1, 5)) + random.random()",
        "random.shuffle(x[max(i - 5, 0) : i]) or random.expovariate(2)",
        "random.random() / (300 - i)",
        "r.random() + r.randint(300 - i)",  # it raises
        "r.random() / (300 - i)",
    ],
)
def test_a_loop_continues_the_global_random_streams(device, draw):
    plain, source = define(f"for i in range(len(x)): x[i] = {draw.replace('r.', 'np.random.')}")
    ours, found = lw.parallel(source=source)(plain), []
    for function, x in (plain, np.zeros(401)), (ours, lw.zeros(401)):
        np.random.seed(1)
        random.seed(2)
        np.random.randn(), random.gauss(0, 1)  # each leaves a number for later
        with pytest.raises(Exception) if "300" in draw else contextlib.nullcontext() as caught:
            function(x)
        following = np.random.randn(), np.random.rand(), random.gauss(0, 1), random.random()
        found.append(([*x.tolist(), *following], caught and caught.type))
    np.testing.assert_allclose(found[1][0], found[0][0], rtol=1e-12)
    assert found[0][1] is found[1][1]
    assert "300" in draw or kinds(ours, lw.zeros(401)) == ["compiled"]


@on_cpu
def test_an_exception_has_its_line_and_a_handler_sees_the_variables(device):
    @lw.parallel
    def walk(parent, catches):
        if not catches:
            for i in range(40):
                parent[i] = find(parent, i)
        try:
            for i in range(50):
                parent[i % 40] += parent[i]
        except IndexError:
            return i

    with pytest.raises(IndexError) as caught:
        walk(np.arange(40) + 50, False)
    assert "node = parent[parent[node]]" in traceback.format_tb(caught.tb)[-1]
    assert outcome(walk, BYTES, True) == outcome(walk.__wrapped__, BYTES, True)


@on_cpu
@pytest.mark.parametrize("step", ["n += 1", "n = int(x[0]) if v == 1 else n - 2 + 3"])
def test_a_counter_may_come_near_the_limit(device, step):
    plain, source = define(f"for v in x: x[2] += 1; {step}\nreturn n", "x, n")
    ours, x = lw.parallel(source=source)(plain), np.array([2**63 - 9, 1, *[2] * 20])
    for n in 5, 2**63 - 9:
        assert outcome(ours, x, n) == outcome(plain, x, n)


@on_cpu
def test_a_function_sees_changes_to_the_array_that_it_captures(device, monkeypatch):
    plain, source = define("s = 0\nfor i in range(4): s += bump(x)\nreturn s")
    monkeypatch.setitem(globals(), "TABLE", np.zeros(3))
    assert lw.parallel(source=source)(plain)(TABLE) == 1 + 2 + 3 + 4


@on_cpu
def test_a_closure_and_locals_see_the_loops_variables(device):
    plain, source = define("""
        peeks, total = [lambda: k], 0
        peek = peeks[0]
        for k in range(40): total += peek()
        for last in x: pass
        return total, locals()["last"]""")
    assert outcome(lw.parallel(source=source)(plain), FLOATS) == outcome(plain, FLOATS)


def relax(a, counts, steps):
    b, total, most = a.copy(), 0.0, 0
    for step in range(steps):
        for i in prange(1, len(a) - 1):
            b[i] = 0.3 * (a[i - 1] + a[i + 1]) + step
            total += b[i] * 0.1
            most = max(most, 2**60 + i * step)
            counts[i % 3] += 1
        a, b = b, a
    return a, total, most


def test_prange_loops_inside_give_the_bits_of_their_launches(device):
    ours, a = lw.parallel(relax), np.random.default_rng(0).random(1000, np.float32)
    result, *totals = ours(lw.asarray(a, copy=True), counts := lw.zeros(3, int), 3)
    on_host = [lw.asarray(x, device="cpu", copy=True) for x in (a, np.zeros(3, int))]
    assert kinds(ours, *on_host, 3) == ["compiled"]
    compiled, *its_totals = ours(*on_host, 3)
    assert (result.tolist(), repr(totals)) == (compiled.tolist(), repr(its_totals))
    assert counts.tolist() == on_host[1].tolist() == [996, 999, 999]
    np.testing.assert_allclose(totals, relax(a, np.zeros(3), 3)[1:], 1e-4)


@on_cpu
@pytest.mark.parametrize("start, columns", [(0.0, 70), (0, 20), (0.0, 3)])
def test_a_sum_over_nested_prange_loops_has_the_bits_of_its_launch(device, start, columns):
    plain, source = define(
        """
        for step in range(2):
            for i in prange(1, len(x)):
                for j in prange(x.shape[1]):
                    if j == 5: continue
                    x[i, j] = x[i, j] / 3 + j
                    total += x[i, j]
        return total""",
        "x, total",
    )
    ours, x = lw.parallel(source=source)(plain), np.random.default_rng(0).random((30, columns))
    with dispatch.intercept(lambda task, proceed: proceed(task)):
        as_launches = outcome(ours, x, start)
    assert outcome(ours, x, start) == as_launches
    assert kinds(ours, x, start) == ["compiled" if columns > 3 else "python"]


@on_cpu
def test_a_prange_loop_inside_may_update_arrays_that_the_loop_made(device):
    plain, source = define("""
        for step in range(2):
            sums, squares = np.zeros(20), np.ones(len(x))
            for i in prange(len(x)):
                sums[x[i] % 3] += step
            for i in prange(len(x)):
                squares[i] += x[i] ** 2
            for i in prange(10):
                sums += squares[i : i + 20]
            x[:20] += np.int64(sums + squares[:20])""")
    ours, x = lw.parallel(source=source)(plain), np.arange(300)
    assert outcome(ours, x) == outcome(plain, x) and kinds(ours, x) == ["compiled"]


@on_cpu
@pytest.mark.parametrize(
    "step, error, problem",
    [
        ("x[i] = {1: i}[i]", lw.CompileError, "a dict"),
        ("x[0] = 2 * x[0] + x[i]", lw.CompileError, "depend on their order"),
        ("x[i + 1] = 0", lw.BoundsError, "index 40"),
    ],
)
def test_a_prange_loop_inside_fails_as_a_launch_does(device, step, error, problem):
    plain, source = define(f"for _ in range(2):\n for i in prange(len(x)):\n  {step}")
    with pytest.raises(error, match=problem):
        lw.parallel(source=source)(plain)(FLOATS.copy())


@on_cpu
def test_only_long_prange_loops_are_launches(device):
    @lw.parallel
    def record(history, n):
        for step in range(2):
            for i in prange(n):
                history[step, i] = step

    history = np.zeros((2, 1 << 21), np.int8)
    assert kinds(record, history, 100) == ["compiled"]
    assert kinds(record, history, 1 << 21) == ["python"]


def test_a_loop_over_elements_is_one_launch_where_the_arrays_are(device):
    @lw.parallel
    def accumulate(state):
        for i in range(1, len(state.x)):
            state.x[i] += state.x[i - 1]

    state = SimpleNamespace(x=lw.asarray(FLOATS, copy=True))
    with lw.profile() as profile:
        accumulate(state)
    assert state.x.tolist() == np.cumsum(FLOATS).tolist()
    if device.backend != "interp":
        assert [row.calls for row in profile.rows if row.kind in ("launch", "copy")] == [1]


@pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)
@pytest.mark.parametrize(
    "body, size, kind",
    [
        ("x += x[i]", 300, "compiled"),
        ("x += x[i]", 3000, "python"),
        ("x[i:] += x[i]", 300, "compiled"),
        ("x[:300] += x[i]; x[:400] *= 3; x += x[i]", 3000, "compiled"),  # the average counts
        ("x[i] += 1; x[i:] += x[i]", 9000, "python"),  # it finds that out as it runs
        ("x[i] = x[i : i + 9].sum()", 30_000, "compiled"),
        ("x[: len(x) if i == 30 else 3] += i", 30_000, "compiled"),
        ("x[i] = np.roll(x % 7, i).max()", 3000, "compiled"),  # Python would copy `x`
        ("x[i] = np.roll(x % 7, i).max()", 300_000, "python"),
        ("x[i] = np.bincount(x % 7).max()", 30_000, "python"),  # Python leaves `x` on the GPU
        ("x[i] = bump(x); x *= 3", 3000, "compiled"),
    ],
)
def test_only_long_array_statements_are_launches_on_a_gpu(device, body, size, kind):
    plain, source = define(f"for i in range(40): {body}")
    ours, x = lw.parallel(source=source)(plain), np.arange(size)
    ours(given := lw.asarray(x)), plain(x)
    assert kinds(ours, given) == [kind]
    assert given.tolist() == x.tolist()


@pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)
def test_a_loop_takes_little_of_a_gpus_private_memory(device, monkeypatch):
    plain, source = define("t = 0\nfor i in range(40): t += np.argsort(x)[i % 12]\nreturn t")
    ours, launches = lw.parallel(source=source)(plain), []
    monkeypatch.setattr(loop, "LoopPlan", lambda x: launches.append(x) or LoopPlan(x))
    for size in 12, 3000:
        x = np.random.default_rng(0).random(size)
        assert ours(lw.asarray(x)) == plain(x)
        code = launches[-1].variant.program.inspect(launches[-1].words)["source"]
        assert ("spilled" in code) == (size > 12)


@pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)
def test_a_loop_on_a_gpu_may_make_more_than_private_memory_holds(device):
    plain, source = define("""
        for i in range(2):
            order, is_odd, halves = np.argsort(x, kind="stable"), x % 2 == 1, x / 2
            x[:] = x[order] * is_odd + np.floor(np.roll(halves, i + 1))
    """)
    ours = lw.parallel(source=source)(plain)
    for size in 3000, 40_000, 3001:
        x = np.arange(size) ** 2 % 1009
        ours(given := lw.asarray(x)), plain(x)
        assert kinds(ours, given) == ["compiled"]
        assert given.tolist() == x.tolist()


@pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)
def test_a_loop_of_launches_waits_once(device, monkeypatch):
    @lw.parallel
    def decay(x):
        for _ in range(40):
            x *= 0.5
            for i in prange(len(x)):
                x[i] += 1

    decay(x := lw.zeros(1000, np.float32))
    waits, stream = [], type(device.own_stream)
    monkeypatch.setattr(stream, "wait", lambda *args, f=stream.wait: waits.append(f(*args)))
    decay(x)
    assert len(waits) == 1 and x.tolist() == [2] * 1000


@on_cpu
def test_an_expression_of_numpy_arrays_has_its_value_while_a_graph_is_recorded(device):
    @lw.parallel
    def shift(x, steps):
        weights = steps * 2
        last = float(weights[-1])
        for i in prange(len(x)):
            x[i] += weights[i] + last

    x, steps = np.zeros(8), np.arange(8.0) + 0.125
    with lw.Graph() as graph:
        shift(x, steps)
    steps[0] = 50
    graph.run()
    assert x.tolist() == (2 * steps + 14.25).tolist()


class Batches:
    count = 0

    @property
    def next(self):
        self.count += 1
        return {self.count: 1}


@on_cpu
@pytest.mark.parametrize(
    "body",
    [
        "n, t = 50, 0\nfor i in range(n := n + 1): t += i\nreturn t, n",
        "t = 0\nfor i in range(50): t += BATCHES.next.get(i + 1, 0)\nreturn t",
        "t = 0\nif len(x):\n for i in range(50): t += late\nlate = 2\nreturn t",
        "for i in range(40):\n global TABLE\n TABLE = TABLE + x[i]\nreturn TABLE",
    ],
)
def test_looking_at_a_loop_changes_nothing_that_it_does(device, body):
    (ours, source), (plain, _) = define(body), define(body)
    for function in ours, plain:
        function.__globals__["BATCHES"] = Batches()
    ours, plain = outcome(lw.parallel(source=source)(ours), FLOATS), outcome(plain, FLOATS)
    assert ours == plain


@on_cpu
def test_postponed_annotations_stay_unevaluated(device):
    source = textwrap.dedent("""
        from __future__ import annotations
        def f(x):
            def half(y: Unknown) -> Unknown:
                return y / 2
            return half(x)
    """)
    exec(source, names := {})
    assert lw.parallel(source=source)(names["f"])(3) == names["f"](3)


@on_cpu
def test_a_variable_of_a_compiled_loop_can_be_deleted(device):
    plain, source = define("for i in range(40): step = x[i] / 2; x[i] -= step\ndel i, step")
    ours = lw.parallel(source=source)(plain)
    assert outcome(ours, FLOATS) == outcome(plain, FLOATS)
    assert kinds(ours, FLOATS) == ["compiled"]


@on_cpu
def test_an_empty_histogram_has_numpys_edges(device):
    plain, source = define(
        "for i in range(41): counts, edges = np.histogram(x[i:], 7)\nreturn edges"
    )
    ours = lw.parallel(source=source)(plain)
    assert outcome(ours, SINGLES) == outcome(plain, SINGLES)
    assert kinds(ours, SINGLES) == ["compiled"]


@on_cpu
def test_explain_says_which_loops_stay_and_why(device):
    @lw.parallel
    def collect(x, found):
        for row in x:
            total = 0.0
            for value in row:
                total += value
            found.append(str(total))

    x = np.ones((2, 3))
    lines = str(collect.explain(x, [])).splitlines()
    assert lines[1].endswith("for row in x:") and "python: this call of `str`" in lines[2]
    assert lines[3].endswith("for value in row:") and lines[4].startswith("    compiled:")


@on_cpu
def test_a_loop_that_stays_in_python_makes_no_calls_of_ours(device):
    @lw.parallel
    def count(x, times):
        seen = {}
        for k in range(times):
            key = str(int(x[k % 40] * 2) if k % 2 else k % 5)
            seen[key] = seen.get(key, 0) + x[3] / 2
            x[:2] = 0.5 * x[2:4]
        return seen

    def calls(times):
        made = []
        sys.setprofile(lambda frame, event, _: event == "call" and made.append(event))
        try:
            count(FLOATS.copy(), times)
        finally:
            sys.setprofile(None)
        return len(made)

    assert outcome(count, FLOATS, 100) == outcome(count.__wrapped__, FLOATS, 100)
    assert calls(100) == calls(200)


@on_cpu
@pytest.mark.parametrize("start", ["ab", (1,), [1], np.arange(3.0)])
def test_a_loop_in_python_reads_the_items_of_a_variable_that_it_updates(device, start):
    plain, source = define("""
        seen = {}
        for k in range(6):
            x += x[-1:] * 2
            seen[k] = x[-1], x[len(x) - 1]
        return seen""")
    expected = plain(copy.copy(start))
    assert lw.parallel(source=source)(plain)(copy.copy(start)) == expected
    if isinstance(start, np.ndarray):
        assert lw.parallel(source=source)(plain)(lw.asarray(start, copy=True)) == expected


def test_a_branch_that_runs_late_may_bring_arrays(device):
    @lw.parallel
    def late(x):
        kept, value = {}, 1.0
        for k in range(9):
            if k == 6:
                value = x
            kept[k] = value * 2
            if k == 7:
                kept[-1] = value + 1
                break
        return kept

    kept = late(lw.asarray(TABLE))
    assert [kept[5], kept[6].tolist(), kept[-1].tolist()] == [2, [0, 2, 4], [1, 2, 3]]


def test_a_step_that_has_seen_numbers_may_meet_arrays_later(device):
    @lw.parallel
    def grow(x):
        kept, value = [], 1.0
        for k in range(4):
            kept += [2 * value]
            value = x + k if k > 1 else 3.0
        return kept

    *numbers, array = grow(lw.asarray(TABLE))
    assert numbers == [2, 6, 6] and array.tolist() == [4, 6, 8]


@on_cpu
@pytest.mark.parametrize("step", [1, -1])
def test_a_tiny_loop_makes_each_trip_once_whatever_their_number(device, step):
    plain, source = define(f"""
        for n in range(60):
            s = 0.5
            for k in range(n % 7, n % 7 + {step} * (n // 2), {step}):
                s = s / 2 + x[k]
                if k == 23: break
            x[n % 40] = s""")
    assert outcome(lw.parallel(source=source)(plain), FLOATS) == outcome(plain, FLOATS)


@on_cpu
@pytest.mark.parametrize(
    "head",
    [
        "for _ in range(40 * len([bump(x) for k in range(2)]))",
        "while max(bump(x) for k in range(2)) + x[0] < 200",
    ],
)
def test_a_call_in_a_comprehension_in_a_loops_head_is_not_repeated(device, tmp_path, head):
    source = f"def bump(x):\n x[0] += 1\n return 0\ndef helper(x):\n {head}: x[1] += 1\n"
    source += f"def own(x):\n {head}: x[1] += 1\ndef through_helper(x):\n helper(x)\n"
    (path := tmp_path / "heads.py").write_text(source)
    names = runpy.run_path(str(path))
    for plain in names["own"], names["through_helper"]:
        assert outcome(lw.parallel(plain), FLOATS) == outcome(plain, FLOATS)


@on_cpu
def test_a_statement_with_a_call_in_a_comprehension_is_not_repeated_for_an_array(device):
    plain, source = define(
        """
        for i in range(len(items)):
            print(end="")
            y = len([bump(x) for k in range(2)]) * items[i]""",
        "x, items",
    )
    calls = np.zeros(1)
    with pytest.raises(TypeError, match="unsupported operand"):
        lw.parallel(source=source)(plain)(calls, [1.0] * 50 + [lw.ones(2)])
    assert calls[0] == 2 * 51
