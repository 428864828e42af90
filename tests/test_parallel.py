"""`lanewise.parallel`. The same function run by plain Python gives the expected answers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lanewise as lw
from lanewise import prange
from lanewise.jit.launch import Launch
from lanewise.runtime.streams import dispatch

TABLE = np.arange(5) * 100


def agrees(function, *args, rtol=0):
    """Checks results and effects against plain Python's. Returns the launches' index spaces."""
    ours = [lw.asarray(x, copy=True) if isinstance(x, np.ndarray) else x for x in args]
    theirs = [x.copy("K") if isinstance(x, np.ndarray) else x for x in args]
    spaces = []

    def note(launch, proceed):
        proceed(launch)
        if isinstance(launch, Launch):
            spaces.append(launch.global_size)

    with dispatch.intercept(note):
        got = lw.parallel(function)(*ours)
    with np.errstate(all="ignore"):
        expected = function(*theirs)
    for a, b in zip([*(got or ()), *ours], [*(expected or ()), *theirs], strict=True):
        assert_allclose(np.asarray(a), b, rtol, strict=True)
    return spaces


def test_any_bounds_and_the_counter_afterwards(device):
    @lw.parallel
    def mark(out, start, stop, step):
        i = None
        for i in prange(start, stop, step):
            if i == 4:
                continue
            out[i] += TABLE[i % 5] + 1
        return i

    for bounds in (1, 9, 1), (8, -1, -2), (2, 10, 3), (5, 5, 1), (-3, 0, 1):
        out, expected = np.zeros(10, int), np.zeros(10, int)
        assert mark(out, *bounds) == mark.__wrapped__(expected, *bounds)
        assert_array_equal(out, expected)


def test_nested_loops_become_dimensions_where_they_can(device):
    def fill(grid, steps):
        rows, columns = grid.shape
        for step in range(steps):
            for i in prange(1, rows):
                for j in prange(columns - 1):
                    grid[i, j] += i * j + step
        for i in prange(rows):
            for j in prange(i):
                grid[i, j] = -1
        total = 5
        for i in prange(rows):
            for j in prange(columns):
                total += grid[i, j]
        return (total,)

    assert agrees(fill, np.zeros((7, 70), int), 2) == [(6, 69), (6, 69), (7,), (7, 2, 64)]


@pytest.mark.parametrize("n", [1, 1000])
def test_reductions(device, n):
    def reduce(x, k):
        total, left, product, low, best, bits = 10, 0.5, np.int64(3), 0.3, -1.0, 1
        for i in prange(len(x)):
            value = x[i]
            total = k[i] + total - 1
            for _ in range(2):
                left -= value
            if k[i] > 97:
                product *= 2
                left += 1
            low = min(low, value)
            if value > best:
                best = value
            bits ^= k[i]
        return total, left, product, low, best, bits

    rng = np.random.default_rng(0)
    agrees(reduce, rng.random(n) / 4, rng.integers(0, 100, n), rtol=1e-12)


@pytest.mark.parametrize("shape", [(700, 3), (9, 40, 30)])
def test_reductions_into_arrays(device, shape):
    def reduce(x, total, peak):
        count = 1
        for i in prange(len(x)):
            total -= 2 * x[i]
            peak = np.maximum(peak, x[i])
            count += x[i].size
        return peak, count

    x = np.random.default_rng(0).integers(-99, 99, shape)
    agrees(reduce, x, x[0] + 1, x[1] - 1)


def test_a_reduction_into_an_array_keeps_the_updates_that_have_another_name(device):
    def reduce(x, total):
        first, same = total[:1], total
        for i in prange(len(x)):
            total += x[i]
            first[0] += 10
        for i in prange(len(x)):
            total += x[i]
            same *= -1

    x = np.random.default_rng(0).integers(-99, 99, (41, 3))
    agrees(reduce, x, x[0] + 1)


def test_a_reduction_into_an_array_of_a_long_list_that_the_loop_writes_is_refused():
    @lw.parallel
    def reduce(m):
        first, rows = m[0], list(m)
        for i in prange(1000):
            first += 2
            rows[i % 100][0] += 1

    with pytest.raises(lw.LaunchError, match="the arrays in `rows` share memory"):
        reduce(np.ones((100, 3)))


def test_an_array_whose_size_depends_on_the_data_finds_room(device):
    def tails(lengths, out):
        total, seen = 0, np.zeros(3)
        for i in prange(len(lengths)):
            out[i] += 1
            seen += np.arange(3)
            steps = np.arange(lengths[i]).cumsum()
            total += steps[lengths[i] // 2]
        return total, seen

    agrees(tails, np.array([3, 700, 40, 9000, 1] * 4), np.zeros(20))
    with pytest.raises(lw.KernelError, match="the most is 16,777,216") as caught:
        lw.parallel(tails)(np.array([2**25]), np.zeros(1))
    assert "np.arange(lengths[i])" in str(caught.value)


def test_repeat_and_bincount_take_their_sizes_from_the_data(device):
    def recount(counts, out):
        for i in prange(len(counts)):
            seen = np.bincount(np.repeat(np.arange(counts.shape[1]), counts[i])[::2])
            out[i, : len(seen)] = seen + 1

    counts = np.array([[3, 0, 900, 1], [0, 0, 0, 0], [2, 5, 0, 0]])
    agrees(recount, counts, np.zeros((3, 4), int))
    with pytest.raises(lw.KernelValueError, match="negative"):
        lw.parallel(recount)(counts - 1, np.zeros((3, 4), int))


def test_the_sanitizer_lets_a_loop_start_again_with_more_room():
    @lw.parallel
    def middle(lengths):
        for i in prange(len(lengths)):
            lengths[i] = np.arange(lengths[i]).cumsum()[lengths[i] // 2]

    with lw.check():
        middle(lengths := np.array([600]))
    assert lengths[0] == 300 * 301 // 2


def test_a_total_has_the_type_that_it_would_in_a_kernel(device, monkeypatch):
    @lw.parallel
    def total(x, result):
        for i in prange(len(x)):
            result += x[i]
        return result

    assert total(np.full(300, 255, np.uint8), 0) == 300 * 255
    assert total(np.full(3, 1j, np.complex64), 1) == 1 + 3j
    monkeypatch.setattr(device, "limits", device.limits._replace(float64=False))
    assert repr(total(np.ones(3, np.float32), 0.5)) == "np.float32(3.5)"


def test_a_totals_type_follows_captured_values_and_tuples(device):
    scale = 2

    @lw.parallel
    def total(pair):
        result = 0
        for i in prange(len(pair[0])):
            result += pair[0][i] * pair[1] * scale
        return result

    assert repr(total((np.arange(3), 1))) == "np.int64(6)"
    assert repr(total((np.arange(3), 0.25))) == "np.float64(1.5)"
    scale = 0.5
    assert repr(total((np.arange(3), 1))) == "np.float64(1.5)"


def test_a_long_float_sum_has_the_same_bits_everywhere(device):
    @lw.parallel
    def total(x):
        result = 0.0
        for i in prange(len(x)):
            result += x[i]
        return result

    n = 200_003 if device.backend == "interp" else 9_000_001
    x = np.random.default_rng(1).random(n, np.float32)

    assert total(x).dtype == np.float32
    assert total(x) == total(lw.asarray(x, device="cpu"))
    assert_allclose(total(x), x.sum(dtype=float), 1e-6)


@pytest.mark.parametrize("device", ["python"], indirect=True)
def test_a_reduction_changes_type_on_the_python_device(device):
    def total(x):
        result = 0
        for i in prange(len(x)):
            result += x[i]
        return (result,)

    agrees(total, np.full(5, 0.25))


@pytest.mark.parametrize(
    "body, after, problem",
    [
        ("x[i] = s; s = x[i] + 1", "pass", "`s` may carry a value"),
        ("s += 1; x[i] = s", "pass", "`s` may carry a value"),
        ("s += 1; s *= 2", "pass", "`s` may carry a value"),
        ("s = x[i] - s", "pass", "`s` may carry a value"),
        ("s += s", "pass", "`s` may carry a value"),
        ("s = max(s, 1) + 1", "pass", "`s` may carry a value"),
        ("s = x[i]", "return s", "`s` is assigned in a `prange` loop and used after it"),
        ("s = x[i]", "return lambda: s", "`s` is assigned in a `prange` loop and used after it"),
        ("s = x[i]", "return lambda s=s: s", "`s` is assigned in a `prange` loop and used after"),
        ("s = x[i]", "def g(): nonlocal s; s += 1", "`s` is assigned in a `prange` loop and used"),
        ("break", "pass", "`break` cannot leave"),
        ("return", "pass", "`return` cannot leave"),
    ],
)
def test_a_dependence_is_refused_before_anything_runs(body, after, problem):
    source = f"def f(x):\n s = x[0] = 1\n for i in prange(len(x)):\n  {body}\n {after}"
    namespace, x = {"prange": prange}, np.zeros(3)
    exec(source, namespace)

    with pytest.raises(lw.CompileError, match=problem) as caught:
        lw.parallel(source=source)(namespace["f"])(x)

    assert caught.value.span.text.strip() == body and not x.any()


def test_a_comprehension_may_set_a_loops_variable_anew(device):
    def double(x):
        for i in prange(len(x)):
            value = 2 * x[i]
            x[i] = value
        return [value for k in range(4) if (value := k * k) > 1]

    agrees(double, np.arange(3))


def test_a_variable_that_only_the_loop_mentions_is_private(device):
    def last_below(x, out):
        for _ in range(2):
            for i in prange(len(out)):
                for j in range(len(x)):
                    if x[j] < i + out[i]:
                        found = j
                out[i] = found

    agrees(last_below, np.array([-1, 3, 2, 9]), np.zeros(8, int))
    with pytest.raises(lw.KernelError, match="`found` is read before it is assigned"):
        lw.parallel(last_below)(lw.asarray([5]), lw.zeros(8, int))


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
@pytest.mark.parametrize("size, start", [(1 << 17, 0), (400, np.zeros(2, int))])
def test_a_private_variable_does_not_outlive_its_iteration_in_a_reduction(device, size, start):
    def filled(x, total):
        for i in prange(len(x)):
            if x[i] == 7:
                continue
            if x[i]:
                last = x[i]
            total += last
        return (total,)

    x = np.arange(1, size + 1)
    agrees(filled, x, start)
    x[-1] = 0
    with pytest.raises(lw.KernelError, match="`last` is read before it is assigned"):
        lw.parallel(filled)(lw.asarray(x), start * 1)


@pytest.mark.parametrize("start", [2**63, -(2**70)])
def test_a_sum_does_not_start_from_an_integer_that_it_cannot_hold(device, start):
    @lw.parallel
    def add(x, total):
        for i in prange(len(x)):
            total += x[i]
        return total

    assert add(np.arange(9.0), start) == float(start)
    with pytest.raises(lw.LaunchError, match=f"int64 cannot start from {start}"):
        add(np.arange(9), start)


def paths(across, down):
    return 1 if min(across, down) == 0 else paths(across - 1, down) + paths(across, down - 1)


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
def test_a_loop_that_recurses_or_grows_a_list_runs_in_order_and_says_so(device):
    def with_text(x):
        for i in prange(len(x)):
            x[i] = len(str(paths(i, 2)))

    def numbers(x):
        total = 0
        for i in prange(len(x)):
            divisors = [k for k in range(1, x[i]) if x[i] % k == 0]
            total += paths(len(divisors), 3)
            x[i] = sum(divisors)
        for i in prange(len(x)):
            total += len(set(x[:i]))
        return total

    ours, x, expected = lw.parallel(numbers), lw.asarray(np.arange(40)), np.arange(40)
    with pytest.warns(RuntimeWarning, match="runs in order") as caught:
        assert [ours(x), ours(x)] == [numbers(expected), numbers(expected)]
    assert len(caught) == 2 and x.tolist() == expected.tolist()
    with pytest.raises(lw.CompileError):
        lw.parallel(with_text)(x)


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
def test_a_loop_that_runs_in_order_evaluates_its_bounds_once(device):
    def count(x, sizes):
        for i in prange(1, sizes.pop()):
            x[i] = paths(i, 2)
        return x.tolist(), sizes

    def count_in_generator(x, sizes):
        for i in prange(1, max(sizes.pop() for _ in range(2))):
            x[i] = paths(i, 2)
        return x.tolist(), sizes

    for function in count, count_in_generator:
        expected = function(np.zeros(9, int), [2, 4, 3, 8])
        with pytest.warns(RuntimeWarning, match="runs in order"):
            assert lw.parallel(function)(lw.zeros(9, int), [2, 4, 3, 8]) == expected


def test_a_handler_may_not_read_what_a_loop_assigns():
    @lw.parallel
    def last(x):
        value = 0
        try:
            for i in prange(len(x)):
                value = x[i]
            value = x[len(x)]
        except IndexError:
            return value

    with pytest.raises(lw.CompileError, match="`value` is assigned in a `prange` loop and used"):
        last(np.ones(3))


def test_errors_in_a_loop_quote_its_line(device):
    @lw.parallel
    def shift(x):
        for i in prange(len(x)):
            x[i + 1] = 1

    @lw.parallel
    def into_list(x):
        for _ in prange(3):
            x += 1

    with pytest.raises(lw.BoundsError, match=r"x\[i \+ 1\] = 1"):
        shift(np.zeros(4))
    with pytest.raises(lw.CompileError, match="`x`, which has the type list"):
        into_list([])


def test_expressions_fuse_across_statements_with_numpys_types_and_bits(device):
    def price(x, row, column, k):
        scaled = x * 0.1 + row
        shifted = np.where(k > 300, -scaled, scaled**2) / column
        return (abs(shifted) + np.sqrt(x) * scaled + k // (k - 2),)

    x = np.asfortranarray(np.random.default_rng(2).random((5, 6), np.float32))
    k = np.arange(6, dtype=np.int8)
    assert len(agrees(price, x, x[0], x[:, :1], k)) == 1


def test_an_array_expression_keeps_its_operands_order_in_memory():
    x = np.ones((300, 400), order="F")
    assert lw.parallel(lambda a: a * 2 + 1)(x).flags.f_contiguous


def test_powers_that_numpy_computes_otherwise_have_its_values(device):
    agrees(lambda x: (x**0.5, 1 / x**0.5, x**-1), np.array([-np.inf, -0.0, 3.3, 49]))


@pytest.mark.parametrize("size", [2, 1 << 17])
def test_an_error_in_an_array_expression_quotes_it_at_any_size(size):
    @lw.parallel
    def powers(a):
        return 2**a

    assert powers(np.full(size, 3))[0] == 8
    with pytest.raises(lw.KernelValueError, match=r"return 2\*\*a"):
        powers(np.full(size, -1))


def test_a_variable_keeps_its_meaning_wherever_it_is_used(device):
    def tangled(x, range):
        at = x + 1
        x[0], x[at[0]] = 0, 9
        kept = x * 2
        tripled = kept * 3
        recall = lambda kept=kept: kept  # noqa: E731
        total = 0
        for i in prange(len(x)):
            total += x[i] * range
        return tripled, recall(), total

    agrees(tangled, np.array([3, 1, 4, 1, 5]), 2)


def test_many_axes_and_no_elements(device):
    def outer(a, b):
        return a * b, a[:0] + 1

    a, b = np.arange(24).reshape(2, 1, 3, 1, 4), np.arange(6).reshape(2, 1, 3, 1)
    assert agrees(outer, a, b) == [(12, 3, 4)]


def test_stores_read_before_they_write(device):
    def clear(x):
        x[0] = 0

    def smooth(x, y):
        x[1:-1] = x[:-2] + x[2:]
        x += x[::-1]
        y[::2] *= x[:4] + 0.5
        old = x + 1
        _ = clear(x)
        return old * 2, (x + 1) * (clear(x[1:]) or 1)

    agrees(smooth, np.arange(8) ** 2, np.ones(8))


def test_numpy_arrays_stay_numpy_arrays_and_keep_their_rules(device):
    @lw.parallel
    def bump(x, by=1, *, names=("a",)):
        x += by
        return x * 2, names + names, x @ x, [value + 1 for value in range(2)]

    x = np.arange(3)
    doubled, *rest = pickle.loads(pickle.dumps(bump))(x)

    assert type(doubled) is np.ndarray and doubled.tolist() == [2, 4, 6]
    assert rest == [("a", "a"), 14, [1, 2]]
    with pytest.raises(TypeError, match="cast"):
        bump(x, 0.5)
    with pytest.raises(ValueError, match="broadcast"):
        bump(x, np.ones(2, int))
    assert x.tolist() == [1, 2, 3]


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_the_rest_of_python_keeps_its_meaning(device):
    calls = 0

    def mixed(x, depth=1):
        nonlocal calls
        calls += 1
        log = {"sums": []}
        with np.errstate(all="ignore"):
            half: np.ndarray = x / 2
        try:
            for i in prange(len(x)):
                x[i] += half[i]
            else:
                log["sums"] += [float((total := x.sum()) + total)]
            raise KeyError(f"{x[0] * 2:.1f}")
        except KeyError as error:
            match error.args:
                case [str(text)] if 0 < len(text) < 9:
                    log["sums"].append(float(text))
        doubled = x * 2
        parts = [doubled[k] + k for k in range(2)]
        inner = mixed(x, depth=depth - 1)[0] if depth else 0
        return inner + max(*parts), np.array(log["sums"]), not x[0], x is not doubled

    np.testing.assert_equal(lw.parallel(mixed)(np.arange(1.0, 5)), mixed(np.arange(1.0, 5)))
    assert calls == 4
