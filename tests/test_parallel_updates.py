"""Array elements that several iterations of a `prange` loop update. Plain Python is the oracle."""

import warnings
from contextlib import nullcontext

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise as lw
from lanewise.compat.dpjit import DpjitFunction
from lanewise.jit.launch import Launch
from lanewise.runtime.streams import dispatch

N = 300
rng = np.random.default_rng(0)
KEYS, VALUES = rng.integers(-4, 4, N), rng.integers(1, 100, N)


def bump(row, at, amount):
    row[at] += amount


def bucket(key):
    count = 0
    while key > 0:
        key, count = key - 2, count + 1
    return count


def loop(body, parameters="a, k, x", head="for i in prange(len(x)):"):
    """The plain function, and its source."""
    lines = "".join(f"\n        {line}" for line in body.split("\n"))
    source = f"def f({parameters}):\n    {head}{lines}"
    names = {"prange": lw.prange, "np": np, "bump": bump, "bucket": bucket}
    exec(source, names)
    return names["f"], source


def agrees(body, make, *signature, decorator=lw.parallel):
    """Checks the arrays that `make` gives against plain Python's, and returns the launches."""
    function, source = loop(body, *signature)
    ours, theirs, launches = make(), make(), []

    def note(launch, proceed):
        if isinstance(launch, Launch):
            launches.append(launch)
        proceed(launch)

    with dispatch.intercept(note), warnings.catch_warnings():
        warnings.simplefilter("error")
        decorator(function, source=source)(*ours)
    with np.errstate(all="ignore"):
        function(*theirs)
    for got, expected in zip(ours, theirs, strict=True):
        assert_array_equal(got, expected, body, strict=True)
    return launches


@pytest.fixture(params=[False, True], ids=["plain", "check"])
def checked(request, device):
    """Runs a test under the sanitizer too, once."""
    if request.param and device.backend != "interp":
        pytest.skip("the sanitizer is the same on every device")
    with lw.check() if request.param else nullcontext():
        yield


# Each line updates a row of its own. Powers of two keep products exact in any order.
ARITHMETIC = """\
a[0, k[i]] += x[i]
a[1, k[i]] -= x[i] * 2
a[2, k[i]] *= 2 if i % 50 == 0 else 1
a[3, i % 4] = x[i] + a[3, i % 4] - 1
bump(a[4], 0, x[i])"""
EXTREMES = """\
a[5, k[i]] = max(a[5, k[i]], x[i])
a[6, k[i]] = np.minimum(x[i], a[6, k[i]])
if x[i] > a[7, 0]:
    a[7, 0] = x[i]"""
BITS = "a[8, k[i]] &= x[i] | 9\na[9, k[i]] |= x[i] & 21\na[10, 0] ^= x[i]"
QUOTIENT = "a[8, k[i]] /= 2 if i % 50 == 0 else 1"


@pytest.mark.parametrize(
    "dtype", ["int8", "uint16", "int64", "float16", ml_dtypes.bfloat16, "float32", "complex128"]
)
def test_every_type_accumulates(device, checked, dtype):
    kind = np.dtype(dtype).kind
    parts = {"i": [EXTREMES, BITS], "u": [EXTREMES, BITS], "c": [QUOTIENT]}
    body = "\n".join([ARITHMETIC, *parts.get(kind, [EXTREMES, QUOTIENT])])
    x = VALUES if kind in "iu" else (VALUES % 3 == 0) * (1 + 1j if kind == "c" else 1)
    x = x * (np.arange(N) < 150)  # so that every sum is exact, even in bfloat16
    agrees(body, lambda: (np.full((11, 4), 8, dtype), KEYS, x.astype(dtype)))


SPELLINGS = {
    "temporaries": "t = a[0, k[i]]\nu = t + x[i]\na[1, k[i]] += 1\na[0, k[i]] = u",
    "in a row": "a[0, k[i]] += x[i]\na[0, k[i]] += 1",
    "stored twice": "t = a[1, 0]\na[1, 0] = t + 1\na[1, 0] = t + 3",
    "inner loop": "t = a[0, 0]\nfor j in range(i % 3):\n    t += x[j]\na[0, 0] = t",
    "branches": "t = a[0, 1]\nif i % 3:\n    t -= x[i]\na[0, 1] = t + 1 if x[i] > 9 else t",
    "views": "row = a[k[i] % 2]\nrow[::-1][1:][k[i] % 3] += x[i]",
    "chosen view": "(a[0] if i % 2 else a[1])[3] += 1",
    "index found twice": "a[0, bucket(k[i])] = a[0, bucket(k[i])] + x[i]",
    "guarded maximum": "if i % 2 and a[0, k[i]] <= x[i]:\n    a[0, k[i]] = x[i]",
    "continue": "if x[i] >= a[0, 0]:\n    continue\na[0, 0] = x[i]",
    "chained": "a[0, 0] = max(x[i], a[0, 0], 7)\na[1, 0] = a[1, 0] if a[1, 0] < -i else -i",
    "both at once": "p, q = k[i], k[-i]\na[0, p], a[0, q] = a[0, p] + x[i], a[0, q] - x[i]",
    "place of a maximum": "if x[i] > a[0, k[i]]:\n    a[0, k[i]] = x[i]\n    a[1, k[i]] = i",
    "saturating": "if a[0, k[i]] < 70:\n    a[0, k[i]] += 1\na[1, k[i]] = (a[1, k[i]] + x[i]) % 7",
    "guarded count": "if x[i] > 9 and k[i] != 1 and a[0, k[i]] < 90:\n    a[0, k[i]] += 1",
    "loaded in an arm": "t = a[0, k[i]] if x[i] > 0 else 0\na[0, k[i]] = t + 1",
    "loaded in a loop": "t = 1\nfor _ in x[i : i + 1]:\n    t += a[0, k[i]]\na[0, k[i]] = t",
    "an update or a store": "if x[i] > 0:\n    a[0, k[i]] += 1\nelse:\n    a[0, k[i]] = 0",
    "enumerated": "for j, t in enumerate(a[k[i] % 2]):\n    a[k[i] % 2, j] = t + x[i]",
    "unpacked": "p, q = a[:, k[i]]\na[0, k[i]], a[1, k[i]] = p + 1, q + x[i]",
    "transposed": "a[i % 2, k[i]] = a.T[k[i], i % 2] + x[i]",
    "counted from both ends": "a[0, a.shape[1] - 1] = a[0, -1] + x[i]",
    "a row from both ends": "for j in range(4):\n    a[1, j - 4] = a[1, j] + x[i]",
    "a key from both ends": "a[0, k[i] % 4 - a.shape[1]] = a[0, k[i]] + x[i]",
    "a key wrapped by hand": "a[0, k[i] + 4 if k[i] < 0 else k[i]] = a[0, k[i]] + x[i]",
    "a masked key": "a[0, k[i] & 3] = a[0, k[i]] + x[i]",
    "a key in a slice": "a[0, 1:][k[i] % 3] = a[0, k[i] % 3 + 1] + x[i]",
    "a key of a reversed view": "a[0, ::-1][k[i]] = a[0, ~k[i]] + x[i]",
    "the end of a slice": "row = a[0, : 1 + k[i] % 4]\nrow[-1] = row[len(row) - 1] + x[i]",
    "equal by their data": "a[0, k[0]] = a[0, k[0] % 4] + x[i]",
    "first visit": "if a[0, k[i]] == 50:\n    a[0, k[i]] = 0\n    a[1, 0] += 1",
    "neighbours": "a[0, i // 100] += 1\na[0, i // 100 + 1] += x[i]",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_any_spelling_gives_the_plain_loops_result(device, checked, name):
    agrees(SPELLINGS[name], lambda: (np.full((2, 4), 50.0), KEYS, VALUES.astype(float)))


@pytest.mark.parametrize("device", ["cpu", "opencl"], indirect=True)
@pytest.mark.parametrize("shape, count", [((), 3_000_000), ((2,), 1000)])
def test_the_place_of_a_maximum_is_the_first_beside_a_reduction(device, shape, count):
    def first_peak(x, total):
        best = np.zeros(2)
        for i in lw.prange(len(x)):
            total += x[i]
            if x[i] > best[0]:
                best[0], best[1] = x[i], i
        return [*best, total.sum()]

    x = (np.arange(count) >= 3) * 1.0
    assert lw.parallel(first_peak)(x, np.zeros(shape)[()]) == first_peak(x, np.zeros(shape)[()])


def test_nan_is_treated_as_each_maximum_treats_it(device):
    forms = "max({}, x[i])", "np.maximum({}, x[i])", "np.fmax({}, x[i])", "np.minimum(x[i], {})"
    body = "\n".join(
        f"a[{n}, i % 4] = {form.format(f'a[{n}, i % 4]')}" for n, form in enumerate(forms)
    )
    x = np.where(np.arange(N) == 101, np.nan, VALUES)
    agrees(body, lambda: (np.tile([np.nan, 50, 50, 50], (4, 1)), KEYS, x))


def test_mixed_types_and_bools(device, checked):
    body = """\
wide[k[i]] = max(wide[k[i]], i)
wide[4] += 1.5
single[k[i]] += x[i]
flags[0] = flags[0] or x[i] > 98
flags[1] = flags[1] and x[i] > 0
flags[2 + i % 2] ^= x[i] % 2 == 0"""

    def make():
        return np.zeros(9, "i4")[::-1], np.zeros(4, "f4"), np.arange(4) == 1, KEYS % 4, VALUES / 2

    for decorator in lw.parallel, DpjitFunction:
        agrees(body, make, "wide, single, flags, k, x", decorator=decorator)


@pytest.mark.parametrize("fields", ["f4,f4", "i4,f4", "i2,f8"])
def test_record_fields(device, checked, fields):
    body = "cell = a[k[i]]\ncell['f0'] += 1\na[k[i]]['f1'] += x[i]"
    agrees(body, lambda: (np.zeros(4, np.dtype(fields, align=True)), KEYS, VALUES))


def test_arguments_that_share_memory(device, checked):
    def shifted():
        return (whole := np.zeros(N + 1))[1:], whole[:-1], VALUES

    def same():
        return (a := np.zeros(4)), a, VALUES

    def repeated():
        return np.lib.stride_tricks.as_strided(np.zeros(1), (N,), (0,)), np.zeros(N), VALUES

    for make in shifted, repeated:
        agrees("a[i] += x[i]\nb[i] -= 1", make, "a, b, x")
    agrees("a[i % 4] = b[i % 4] + x[i]", same, "a, b, x")


@pytest.mark.parametrize("dtype", [float, complex])
def test_arrays_that_are_chosen_as_the_loop_runs(device, checked, dtype):
    body = "s, t = (a, b) if x[i] > 30 else (b, a)\ns[k[i]] += x[i]\nt[k[i], 1] -= 1"
    agrees(body, lambda: (*np.zeros((2, 4, 3), dtype), KEYS, VALUES), "a, b, k, x")


def test_an_index_that_is_read_again_from_an_array_that_the_loop_writes(device, checked):
    body = "k[i] %= 4\ns, t = a[0, k[i]], b[k[i]]\na[0, k[i]], b[k[i]] = s + 1, t + x[i]"
    agrees(body, lambda: (np.zeros((1, 4)), np.zeros(4), KEYS.copy(), VALUES), "a, b, k, x")


def test_an_unsigned_index_that_wraps_below_zero(device, checked):
    body = "a[np.int64((np.uint64(i) - np.uint64(1)) % np.uint64(len(a)))] += x[i]"
    agrees(body, lambda: (np.zeros(17), VALUES[:17]), "a, x")  # 2**64 - 1 is a multiple of 17


def test_each_iteration_gets_its_own_ticket(device, checked):
    function, source = loop("ticket = a[k[i]]\na[k[i]] += 1\nx[i] = ticket")
    counts, tickets = np.zeros(4, int), np.zeros(N, int)
    lw.parallel(function, source=source)(counts, KEYS, tickets)
    for key, count in enumerate(np.bincount(KEYS % 4)):
        assert sorted(tickets[key == KEYS % 4]) == [*range(count)] and counts[key] == count


def test_no_update_is_lost_among_threads(device):
    n = 3000 if device.backend == "interp" else 400_000
    body = "a[0, i % 4] += x[i]\na[1, k[i]] = (a[1, k[i]] + 3) % 1000003"
    function, source = loop(body)
    a = np.zeros((2, 4), np.int64)
    lw.parallel(function, source=source)(a, np.arange(n) % 4, np.ones(n, np.int64))
    assert a.tolist() == [[n // 4] * 4, [3 * n // 4] * 4]


compiled = pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
ROWS = "for i in prange(m):"
#: The iterations of each meet if `n` has the value given, and do not if it is 30.
SOMETIMES_APART = [
    ("for j in range(30):\n    a[i * n + j] += x", ROWS, 29),
    ("for j in prange(30):\n    a[i * n + j] += x", ROWS, 0),
    ("for j in range(i * n, min(i * n + 30, len(a))):\n    a[j] += x", ROWS, 20),
    ("for j in range(i, len(a), n - 10):\n    a[j] += x", ROWS, 29),
    ("for j in range(99):\n    if j < 30:\n        a[i * n + j] += x", ROWS, 29),
    ("a[2 * i] += x\na[2 * i + 1] -= 2\na[i + n + 10] -= 1", ROWS, 20),
    ("a[(i + 7) % (n - 10)] += x", ROWS, 29),
    ("a[np.int64(i * (n - 20)).astype(np.uint8)] += x", ROWS, 52),
    ("a[i] += x", "for i in prange(n - 30, len(a)):", 29),
]


@compiled
@pytest.mark.parametrize("body, head, unsafe", SOMETIMES_APART)
def test_only_the_launches_that_need_atomics_get_them(device, body, head, unsafe):
    for n in 30, unsafe:
        (launch,) = agrees(body, lambda n=n: (np.ones(700), 20, n, 3), "a, m, n, x", head)
        found = launch.kernel.inspect(launch.space, *launch.args)
        assert ("atomic" in found.optimized) == (n == unsafe)


#: Each loads the element that it stores if `n` has the value given, and never does if it is 2.
SOMETIMES_ALIKE = [
    ("a[0, k[i] - n] = a[0, k[i]] + 1", 4 * N),
    ("a[0, k[i] + n] = a[0, k[i]] + 1", 0),
    ("a[n, k[i]] = a[1, k[i]] + 1", -2),
    ("a[1, k[i]] += a[n, k[i]] % 5 + 1", 1),
    ("a[0, k[i] + n - 1] = b[k[i]] + 1", 1),
    ("a[0, k[i]], a[0, k[i] + n] = a[0, k[i] + n] + 1, a[0, k[i]] + 2", 0),
]


@compiled
@pytest.mark.parametrize("body, alike", SOMETIMES_ALIKE)
def test_only_the_launches_whose_two_indices_are_one_run_in_order(device, body, alike):
    for n, keys in (2, 4 * np.arange(N)), (alike, KEYS % 4):

        def make(n=n, keys=keys):
            return (a := np.arange(12 * N).reshape(3, -1)), a[0], keys, n

        (launch,) = agrees(body, make, "a, b, k, n", "for i in prange(len(k)):")
        found = launch.kernel.inspect(launch.space, *launch.args)
        assert (" for " in found.optimized) == (n == alike)


@compiled
def test_a_move_between_fixed_columns_needs_no_version_in_order(device):
    places, body = rng.permutation(N), "a[k[i], 0] = a[k[i], 2] + a[k[i], 3]"
    (launch,) = agrees(body, lambda: (np.arange(4 * N).reshape(N, 4), places, places))
    assert "guard" not in launch.kernel.inspect(launch.space, *launch.args).ir


@compiled
@pytest.mark.parametrize("body", ["a[k[i]] = a[x[i]] + 1", "a[k[i]], a[x[i]] = a[x[i]], a[k[i]]"])
def test_a_move_between_elements_that_the_data_chooses_stays_plain(device, body):
    places = rng.permutation(2 * N)
    (launch,) = agrees(body, lambda: (np.arange(2 * N), places[:N], places[N:]))
    assert "guard" not in (text := launch.kernel.inspect(launch.space, *launch.args).ir)
    assert "atomic" not in text


@compiled
def test_iterations_that_do_not_meet_keep_their_fused_products(device):
    @lw.parallel
    def update(a, left, right, x):
        rows, columns = a.shape
        for i in lw.prange(rows):
            for j in lw.prange(columns):
                a[i, j] += x * x
        for i in lw.prange(rows * columns):
            a[i // columns, i % columns] += x * x
        for i in lw.prange(len(left)):
            left[i] += x * x
            right[i] += x * x

    x = 1 + 2.0**-30
    a, pair = np.full((17, 39), -1.0), np.full((20, 2), -1.0)
    update(a.T[::2], pair[:, 0], pair[:, 1], x)
    once = lw.fma(x, x, -1.0)
    assert once != x * x - 1 and (pair == once).all() and (a[:, ::2] == lw.fma(x, x, once)).all()


@pytest.mark.parametrize(
    "element, space", [("i, 0", (20,)), ("i, j", (20, 30)), ("i, k", (20,)), ("0, j", (20, 30, 40))]
)
def test_a_loop_whose_iterations_share_an_element_is_no_dimension(device, element, space):
    body = f"for j in prange(30):\n    for k in prange(40):\n        a[{element}] += j + k"
    size = 3 if device.backend == "interp" else 20
    head = f"for i in prange({size}):"
    (launch,) = agrees(body, lambda: [np.zeros((20, 40), int)], "a", head)
    assert launch.global_size == (size, *space[1:])


@pytest.mark.parametrize(
    "body",
    [
        "a[0] = 2 * a[0] + x[i]",
        "a[i % 4] = x[i] - a[i % 4]",
        "a[0] += x[i]; x[i] = a[0]",
        "t = a[0]; a[0] = t + 1; x[t] = i",
        "a[0] += x[i]; a[0] *= 2",
        "if a[1] < 5: a[1] += 1",
    ],
)
def test_an_update_that_depends_on_the_order_is_refused(device, body):
    function, source = loop(body, "a, x")
    parallel, a = lw.parallel(function, source=source), np.zeros(4, int)
    parallel(a.copy(), np.ones(1, int))  # one iteration meets no other
    for _ in range(2):
        with pytest.raises(lw.CompileError, match="would depend on their order") as caught:
            parallel(a, np.ones(N, int))
    assert caught.value.span.text.strip() == body and not a.any()


def test_an_update_that_only_one_iteration_makes_is_not_refused(device):
    body = "if i == 7: a[0] = 2 * a[0] + 1\nif k[i] == 9: a[1] = 3 - a[1]\nif not a[2]: a[2] = 5"
    agrees(body, lambda: (np.arange(3)[::-1], np.arange(N), VALUES))


def test_an_update_through_private_memory_is_not_lost(device):
    def count(totals, places):
        for i in lw.prange(len(places)):
            totals[places[i]] += 1

    places = rng.permuted(np.tile(np.arange(100), (N, 1)), axis=1)[:, :70].copy()
    totals = np.zeros(100, int)

    lw.parallel(count)(totals, places)

    assert_array_equal(totals, np.bincount(places.ravel()))
