"""Corners in which a parallel function must do what plain Python does on NumPy arrays."""

import itertools
import math
import random
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from lanewise.compat.dpjit import DpjitFunction

on_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)
on_gpus = pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)
on_all = pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)

X = np.arange(1.0, 13.0)
PRELUDE = """
S, A = [7], np.zeros(3)
def depth(): return len(S)
def first(): return A[0]
class Operand:
    __array_ufunc__ = None
    def __matmul__(self, other): return type(other).__name__
    __rmatmul__ = __matmul__
"""


def define(body, parameters="x"):
    """The plain function and the parallel one, each with globals of its own."""
    source = f"def f({parameters}):\n" + textwrap.indent(body, " ")
    plain, ours = ({"np": np, "math": math, "random": random, "lw": lw} for _ in range(2))
    for names in plain, ours:
        exec(PRELUDE + source, names)
    return plain["f"], lw.parallel(source=source)(ours["f"])


def outcome(function, *args):
    try:
        return repr(function(*args))
    except (ArithmeticError, ValueError, IndexError) as error:
        return type(error)


def compare(body, device):
    plain, ours = define(body)
    for _ in range(2):
        assert outcome(ours, lw.asarray(X, device=device, copy=True)) == outcome(plain, X.copy())


@on_cpu
def test_a_failed_index_that_is_checked_ahead_leaves_each_update_once(device):
    body = "s = 0.0\nfor i in range(len(y)):\n s = 0.5 * s + math.tanh(x[at[i]])\n y[i] += s"
    at, results = np.zeros(10**6, int), []
    at[1000] = 99
    for function in define(body, "x, at, y"):
        results.append(np.zeros(len(at)))
        with pytest.raises(IndexError):
            function(X, at, results[-1])
    np.testing.assert_allclose(results[1], results[0], rtol=1e-13)


@on_cpu
@pytest.mark.parametrize(("name", "module"), [("np.random", np.random), ("random", random)])
def test_threads_neither_lose_nor_repeat_random_numbers(device, name, module):
    plain, ours = define(f"for i in range(len(x)): x[i] = {name}.random()")
    ours(np.zeros(100))
    drawn = np.zeros((12, 50_000))
    module.seed(1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda f, row: f(row), [ours, ours, plain] * 4, drawn))
    module.seed(1)
    np.testing.assert_array_equal(np.sort(drawn, None), sorted(module.random() for _ in drawn.flat))


@on_cpu
def test_a_replaced_random_function_is_called(device, monkeypatch):
    def rand():
        return 0.25

    body = "t = 0\nfor i in range(40): t += np.random.rand()\nreturn t"
    (plain, compiled), (_, new) = define(body), define(body)
    compiled(X)
    monkeypatch.setattr(np.random, "rand", rand)
    assert new(X) == plain(X)
    assert compiled(X) == plain(X)


@on_cpu
@pytest.mark.parametrize(
    "step",
    [
        "s.append(i); t += S[-1]; s.pop()",
        "s.append(i); t += depth(); s.pop()",
        "s.append(i); t += S[i]",
        "a[0] += 1; t += first(); a[0] -= 1",
    ],
)
def test_an_input_that_is_also_captured_is_not_read_stale(device, step):
    compare(f"s, a, t = S, A, 0\nfor i in range(40): {step}\nreturn t, S", device)


@on_cpu
def test_a_captured_list_is_followed_when_an_equal_one_replaces_it(device):
    functions = define("t = 0\nfor i in range(40): x.append(i); t += S[-1]; x.pop()\nreturn t")
    results = []
    for function in functions:
        names = getattr(function, "__wrapped__", function).__globals__
        before = function([7])
        names["S"] = [7]
        results.append((before, function(names["S"])))
    assert results[0] == results[1]


@on_all
@pytest.mark.parametrize(
    ("step", "is_array", "is_compiled"),
    [
        ("a = a + x[i % 12]", False, True),
        ("a = a + x[:3].sum()", False, True),
        ("a = a + x[:3]", True, True),
        ("a = np.ones(3) if i % 2 else x[:3] + 1", False, False),
    ],
)
def test_a_new_array_is_an_array_only_if_an_operand_is(device, step, is_array, is_compiled):
    plain, ours = define(f"a = np.zeros(3)\nfor i in range(100): {step}\nreturn a")
    x = lw.asarray(X, device=device)
    result = ours(x)
    assert type(result) is (lw.Array if is_array else np.ndarray)
    np.testing.assert_array_equal(lw.asnumpy(result), plain(X))
    assert (ours.explain(x).notes[0].kind == "compiled") == is_compiled


@on_gpus
@pytest.mark.parametrize(
    "rest",
    [
        "return Operand() @ a, a @ Operand()",
        "return a @ np.ones(4, object)",
        "return np.ma.ones((2, 4)).view(np.matrix) @ a",
        "b = a[:]; c = a.reshape(4); return b is a, c is a, b.base is a, a.base",
        "b = a[:]; b.shape = 2, 2; return a.shape, len(b)",
        "b = a.reshape(4); b.flags.writeable = False; a[0] = 2; return a",
        "a.shape = 2, 2; return len(a)",
        "b = a.reshape(2, 2); d = np.diag(b); b[1] = 5; return d.sum(), d, d.flags.writeable",
        "b = a.reshape(2, 2); b.ravel()[1] = 0; b.T.ravel()[2] = 7; b.flatten()[3] = 8; return a",
        "a[1] = np.nan; a[2] = 0; return np.nansum(a), np.flatnonzero(a), np.flatnonzero(a > 9)",
        "z = []\nfor i in range(60): z.append(a[i % 4] * i + 2j)\nreturn np.array(z), z[7]",
        "a[:] = np.ma.array(np.arange(4.0), mask=[0, 1, 0, 0]); return a",
        "a *= -0.0; return a.sum(), a.mean(), np.dot(a, a + 1), a @ (a + 1), a.max()",
        "b = np.full((2, 2), -0.0); return b.sum(axis=0), b @ (b + 1)",
    ],
)
def test_an_array_on_the_gpu_acts_as_numpys(device, rest):
    compare(f"a = np.ones(4)\n{rest}", device)


@on_all
@pytest.mark.parametrize("rows", [2, 20_000])
@pytest.mark.parametrize("name", ["nansum", "nanprod", "nancumsum", "nancumprod"])
def test_functions_that_skip_nans(device, rows, name):
    start = f"a = np.ones(({rows}, 2), np.float32)\na[::3, 1] = np.nan\na[1] = -2\nf = a[::-1].T"
    calls = (f"np.{name}({x})" for x in ("a", "f", "a, 0", "a, axis=1, dtype=float", "a > 0"))
    compare(f"{start}\nreturn [(r.dtype, r.tolist()) for r in ({', '.join(calls)}, a)]", device)


@on_all
@pytest.mark.parametrize("size", [4, 40_000])
@pytest.mark.parametrize("step", ["1 / a", "np.log(a)", "a /= a", "(a + 1e308).sum()"])
def test_numpy_arrays_follow_seterr(device, size, step):
    start = f"a = np.zeros({size})\nold = np.seterr(all='raise')"
    compare(f"{start}\ntry: {step}\nfinally: np.seterr(**old)", device)


@on_all
@pytest.mark.parametrize(
    "body",
    [
        "try: r = a ** (a - 2)\nexcept ValueError: r = str(0)\nreturn r",
        "k = 0\ntry: t = a ** (a - 2); k = 1; r = t + 1\nexcept ValueError: return k",
    ],
)
def test_an_array_expression_raises_once_on_its_own_line(device, body):
    compare(f"a = np.arange(40_000)\n{body}", device)


@on_cpu
@pytest.mark.parametrize(
    "loop",
    [
        "for i, v in enumerate(items): y = v * 2 + 1; o[i] = y",
        "for i in range(5): o[i] = -items[i]",
        "for i in range(5): s = 1; s += items[i]; o[i] = s",
        "for i in range(5): v = items[i]; o.setdefault(i, 1 / v)",
    ],
)
def test_an_array_may_follow_numbers_in_a_loop_in_python(device, loop):
    end = "return [np.asarray(value).tolist() for value in o.values()]"
    compare(f"o, items = {{}}, [1, 2, 3, x, 4]\n{loop}\n{end}", device)


@on_cpu
@pytest.mark.parametrize(
    "body",
    [
        "s, t = [math.nan, 1.0, 2.0], 0\nfor i in range(40): t += s[i % 3] in s\nreturn t",
        "for i in range(40): a = np.random.normal(0, -1.0, size=0)\nreturn a",
        "for i in range(40): r = (x[i % 2], 1) < (x[1], 2); s = (x[0], 1) < (x[1], 2)\nreturn r, s",
        "for i in range(40): r = (x[0], 1) == (x[1], 2)\nreturn r",
        "for i in range(40): r = np.random.permutation(np.uint64(1))\nreturn r",
    ],
)
def test_corners_of_compiled_loops(device, body):
    compare(body, device)


@on_cpu
@pytest.mark.parametrize(
    ("item", "array"),
    [
        ("i / 2", "np.array(o, str)"),
        ("i / 2", "np.array(o, np.float32)"),
        ("i", "np.asarray(o, copy=False)"),
        ("(i, 2 * i)", "np.array(o, dtype=[('u', 'i4'), ('v', 'i4')])"),
    ],
)
def test_an_array_of_a_list_that_a_loop_has_filled(device, item, array):
    compare(f"o = []\nfor i in range(40): o.append({item})\nreturn {array}", device)


@on_cpu
def test_dpjit_divides_wide_integers_alike_in_every_trip(device):
    def divide(p, q, x, y, out):
        for i in range(3):
            try:
                out[i] = p // q
            except OverflowError:
                out[i] = None
            p, q = x, y

    ours, plain, args = {}, {}, (np.int8(1), np.int8(1), 2**63, np.int64(-3))
    DpjitFunction(divide)(*args, ours)
    divide(*args, plain)
    assert ours == plain


def compare_in_a_loop(statement):
    """Plain Python and a compiled loop, or the Python that it leaves the loop to."""
    body = f"for i in range(41):\n {statement}\nreturn r, k, f, u, m"
    found = []
    for function in define(body, "k, f, u, m"):
        k = np.arange(40) * 7 % 40
        found.append(outcome(function, k, np.float32(k / 8), np.uint8(k), X.reshape(4, 3).copy()))
    assert found[1] == found[0]


@on_cpu
@pytest.mark.parametrize(
    "value",
    [
        "np.quantile(k + 2**60, 1), np.quantile(f, (0, 1)), np.nanquantile(u, 0)",
        "np.quantile(f, m[0, 0] / 4), np.percentile(f, k[1]), np.percentile(f, 25)",
        "np.ma.unique(k)",
    ],
)
def test_the_class_of_a_quantile_or_a_sort(device, value):
    compare_in_a_loop(f"r = {value}")


@on_cpu
@pytest.mark.parametrize(
    "value",
    [
        "k @ f",
        "np.matmul(f, k)",
        "f.dot(k)",
        "np.convolve(f, [1, 2, 1])",
        "np.average(f, weights=k)",
        "np.select([k > 9], [f], k[1])",
        "np.setdiff1d(k + 2**24, f + 2**24)",
        "np.iscomplexobj(f), np.isrealobj(i), np.iscomplex(1j * i)",
        "np.isreal(0.5 * i)",
        "np.isscalar(np.asarray(f[0]))",
        "np.trim_zeros([0, i, 0])",
        "np.polynomial.polynomial.polyval(f, k[:2])",
        "np.linalg.eigvals(np.diag(m[0]))",
        "np.roots(m[0])",
        "u[:1].item() - 1, f[1:2].item(), np.allclose(f, f), np.isposinf(f[0])",
    ],
)
def test_numpys_functions_give_numpys_classes(device, value):
    compare_in_a_loop(f"r = {value}")


@on_cpu
@pytest.mark.parametrize(
    "store",
    [
        "u[:2] = [1, i + 250]",
        "u[:2] = 1, i + 250",
        "k[:2] = [1, math.inf * i]",
        "k[:2] = [2**60 + i, 0.5]",
        "m[:2] = [m[1], m[0]]",
    ],
)
def test_a_sequence_is_stored_item_by_item(device, store):
    compare_in_a_loop(f"{store}; r = i")


@on_cpu
@pytest.mark.parametrize(
    "step",
    [
        "np.diag(m)[1:][0] = r = i",
        "r = m.diagonal() if i > 5 else m[0]; r += 1; r = i",
        "d = m[0]\n for j in range(i): d[0] += 1; r = d = np.diag(m)\n r = i",
        "r = np.diag(m).copy(); r[0] = i; np.fill_diagonal(m, r)",
    ],
)
def test_a_diagonal_is_read_only(device, step):
    compare_in_a_loop(step)


@on_cpu
@pytest.mark.parametrize("x", ["7 * i", "7 * k[i - 1]", "7.5 * i"])
@pytest.mark.parametrize(
    "step",
    [
        "u.fill({})",
        "np.fill_diagonal(u[:, None], {})",
        "u[0] = np.array({}, np.uint8)",
        "u[k] = {}",
    ],
)
def test_a_number_that_an_array_cannot_hold(device, step, x):
    plain, ours = define(f"for i in range(41): {step.format(x)}", "k, u")
    k, (u, own) = np.arange(40), np.zeros((2, 40), np.uint8)
    assert (outcome(ours, k, own), own.tolist()) == (outcome(plain, k, u), u.tolist())


@on_cpu
def test_a_logarithm_with_a_base_fails_where_pythons_does(device):
    plain, ours = define("for i in range(40): r = math.log(x, base)\nreturn r", "x, base")
    for pair in itertools.product([-1.0, 0.0, 1.0, math.inf, math.nan], repeat=2):
        assert outcome(ours, *pair) == outcome(plain, *pair)


@on_cpu
def test_an_annotation_sees_the_list_that_a_loop_has_left(device):
    plain, ours = define(
        "r = []\nfor i in range(40): r.append(i)\ndef g(k: r[0]) -> r[1]: return k\nreturn g(x)"
    )
    assert ours(3) == plain(3)


@on_cpu
@pytest.mark.parametrize("items", ["m.flat", "{i}"])
def test_only_what_python_reverses_is_reversed(device, items):
    for function in define(f"for i in range(40):\n for x in reversed({items}): i += x", "m"):
        with pytest.raises(TypeError, match="not reversible"):
            function(X)


@on_cpu
@pytest.mark.parametrize("power", ["1", "i % 2", "2"])
@pytest.mark.parametrize("change", ["r[0] = 0", "m[0] = 0; r = r.sum()", "r = r.sum()"])
def test_the_first_power_of_a_matrix_is_that_matrix(device, power, change):
    compare_in_a_loop(f"r = np.linalg.matrix_power(m[:3], {power}); {change}")


@on_all
@pytest.mark.parametrize("step", ["x /= 2", "x[1:] += x[1:] * 0.5", "x += np.ones((2, 3), int)"])
def test_an_update_that_an_array_cannot_take_raises_numpys_error(device, step):
    plain, ours = define(f"try: {step}\nexcept Exception as error: return repr(error), x.tolist()")
    assert ours(lw.asarray(np.arange(3), device=device)) == plain(np.arange(3))


@on_all
@pytest.mark.parametrize(
    "body",
    [
        "h = x.astype(np.float16); h[1:] += h[:-1] / 3; h *= 1.1; r = abs(-h) + [0.1] + (h == 1.1)",
        "r = x.astype(np.uint8) * np.float16(0.1)",
        "z = x * 1j; r = z < z[::-1]",
        "r = x.astype(int) < 2**70",
        "r = x == range(1, 13)",
        "r = np.where(x > 3, x.astype(np.uint8), -1) + x",
    ],
)
def test_numpy_does_the_operators_that_kernels_lack(device, body):
    compare(f"{body}\nreturn r.dtype, r.tolist(), isinstance(r, type(x))", device)


@on_all
@pytest.mark.parametrize(
    "step",
    [
        "np.random.seed(1); r = np.random.shuffle(x.reshape(6, 2))",
        "r = np.add(x[1:], x[:-1], out=x[1:]).tolist(), np.negative(x, x) is x",
        "r = np.cumsum(x[::-1], out=x) is x, x.clip(20, 50, out=x) is x",
        "r = np.add.at(x, [1, 1], 2), np.fill_diagonal(x.reshape(3, 4), 0), np.copyto(x[9:], 1)",
        "r = np.copyto(src=x[::-1] + 1, dst=x), np.put(ind=[0], v=5, a=x)",
        "w = [1, 2, 3] * x[:3]\nr = 0\nfor i in range(99): r += int(w[i % 3])",
        "a = [np.nan] * 2000\nfor i in range(99): r = a[i]\nr = a.count(np.nan)",
        "try: r = np.bincount(x)\nexcept TypeError: r = None",
    ],
)
def test_numpys_functions_take_an_array_for_one_of_their_own(device, step):
    compare(f"{step}\nreturn r, x.tolist()", device)


@on_cpu
@pytest.mark.parametrize(
    "result", ["m.T + m", "m[0] + m.T", "np.maximum(m.T * 2, m)", "cube.swapaxes(0, 1) + 1"]
)
def test_a_result_has_numpys_order_so_that_ravel_is_a_view_where_numpys_is(device, result):
    plain, ours = define(f"r = {result}\nr.ravel()[0] = 9\nreturn r.strides, r.max()", "m, cube")
    arrays = np.ones((200, 200)), np.ones((40, 40, 40))
    assert ours(*arrays) == plain(*arrays)


@on_cpu
@pytest.mark.parametrize("step", ["u += k", "u[1:] *= k[0]", "r = k ** -1", "u += i"])
def test_a_loop_refuses_the_operators_on_arrays_that_numpy_does(device, step):
    body = f"try:\n for i in range(41): {step}\nexcept Exception as e: return type(e)\nreturn [*u]"
    plain, ours = (f(np.arange(1, 9), np.ones(8, np.uint8)) for f in define(body, "k, u"))
    assert ours == plain


@on_all
@pytest.mark.parametrize("generator", ["np.random", "np.random.default_rng(1)"])
def test_a_permutation_of_an_array_is_a_new_one(device, generator):
    plain, ours = define(f"np.random.seed(1)\nreturn {generator}.permutation(x), x.tolist()")
    assert repr(ours(lw.asarray(X, device=device))) == repr(plain(X))


@on_all
def test_generators_end_in_pythons_state_at_the_end_of_a_block(device):
    found = []
    for function in define("for i in range(len(x)): x[i] = random.random() + np.random.random()"):
        random.seed(1)
        np.random.seed(1)
        function(lw.zeros(624, device=device))
        found.append((random.getstate(), [*np.random.get_state()[1]], np.random.get_state()[2]))
    assert found[1] == found[0]


@on_cpu
def test_sorting_takes_the_flags_that_python_takes(device):
    found = []
    for function in define("for i in range(40): r = sorted([i, 1], reverse=x)\nreturn r"):
        try:
            found.append(function(1.5))
        except TypeError:  # before Python 3.12
            found.append(TypeError)
    assert found[1] == found[0]
