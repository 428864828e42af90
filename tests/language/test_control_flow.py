"""Branches, loops and jumps give what CPython gives."""

import enum
import textwrap

import numpy as np
import pytest
from language.support import assert_as_in_python, define, grid, on_device

import lanewise as lw

PAIRS = grid(range(-3, 9), range(-2, 7))


def test_break_and_continue(device):
    def scan(a, b):
        total, last = 0, -1
        for k in range(a):
            if k == b:
                continue
            if k > 1:
                if (k + b) % 3 == 0:
                    continue
                if k * b > 20:
                    last = k
                    break
                total += 100
            total += k
        n = a
        while n < 30:
            n += 3
            if n % 5 == b:
                break
            if n % 2:
                continue
            n += 1
        return total, last, n

    assert_as_in_python(scan, *PAIRS)


def test_return_from_nested_loops(device):
    def search(a, b):
        seen = 0
        for i in range(a):
            j = 0
            while True:
                if i * j == b + 4:
                    return i, j, seen
                if j > i:
                    break
                j += 1
                seen += 1
            if seen > 18:
                return -2, i, seen
        return -1, -1, seen

    assert_as_in_python(search, *PAIRS)


def test_else_runs_unless_the_loop_broke(device):
    def classify(a, b):
        for k in range(2, a):
            if a % k == 0:
                factor = k
                break
        else:
            factor = -1
        rounds = 0
        for _ in range(3):
            n = a
            while n > 0:
                n -= 2
                if n == b:
                    break
            else:
                rounds += 1
                continue
            rounds += 10
            break
        return factor, rounds

    assert_as_in_python(classify, *PAIRS)


def test_range_takes_any_step_and_leaves_its_last_value(device):
    def walk(start, stop, step):
        total, k = 0, 99
        for k in range(start, stop, step):
            total = total * 3 + k
        steps = range(start, stop, step)
        backwards = 0
        for n, value in enumerate(reversed(steps), 1):
            backwards += n * value
        return total, k, len(steps), backwards, 2 in steps

    assert_as_in_python(walk, *grid(range(-4, 6, 3), range(-5, 8, 2), [-3, -1, 1, 2, 5]))


def test_a_range_past_int64_fails(reference):
    def trips(start):
        return sum(1 for _ in range(start, start + 3))

    assert_as_in_python(trips, np.uint64([0, 2**63 - 4]))
    with pytest.raises(lw.KernelValueError, match=f"{2**63} does not fit in int64"):
        on_device(trips, [np.uint64([2**63 - 3])], np.int64)


def test_a_loop_that_ends_early_may_have_a_bound_past_int64(reference):
    def root(n):
        for k in range(2**64):
            if k * k >= n:
                return k

    assert_as_in_python(root, np.arange(10))


def test_assigning_to_the_counter_or_the_bound_does_not_change_the_trips(device):
    def meddle(a, b):
        trips = 0
        for k in range(a):
            k += b
            a -= 1
            trips += k
        return trips

    assert_as_in_python(meddle, *PAIRS)


def test_loop_over_a_tuple_types_each_trip_apart(device):
    def chain(a, b):
        for step in (abs, lambda x: x - b, lambda x: x * 0.5, np.floor):
            if a == 3:
                continue
            if a < -1:
                break
            a = step(a)
            if a == 2:
                return 100.0
        else:
            a += 0.25
        return a

    assert_as_in_python(chain, *PAIRS, dtype=np.float64)


def test_a_trip_reads_what_the_one_before_assigned(device):
    def differences(a, b):
        total = 0
        for k in range(a):
            if k > 1:
                total += previous * before  # noqa: F821
            if k > 0:
                before = previous  # noqa: F821, F841
            previous = k * b  # noqa: F841
        return total

    assert_as_in_python(differences, *PAIRS)


def test_short_circuits_and_chains_guard_their_operands(device):
    def guarded(a, b):
        return (
            b != 0 and a // b > 1,
            b == 0 or a % b,
            a and b,
            a or b or 7,
            0 < b <= 12 // b < a,
            not (a > 2 or b > 2),
            a // b if b else -1,
        )

    assert_as_in_python(guarded, *PAIRS)


def test_walrus_assigns_only_where_it_runs(device):
    def halve(a, b):
        steps = half = 0
        while (a := a // 2) > 0:
            steps += a
            if a == b:
                break
        if b > 1 and (half := b // 2) > 1:
            steps += half
        return a, steps, half

    assert_as_in_python(halve, *PAIRS)


class Mode(enum.IntEnum):
    ADD = 1
    SUBTRACT = 2


def test_match(device):
    def dispatch(a, b):
        match a:
            case 0 | -1:
                first = 10
            case Mode.ADD:
                first = b + 1
            case n if n > b:
                first = n
            case _:
                first = -5
        match a % 2, b:
            case 0, 0:
                return first, 1
            case 1, other:
                return first, other
        return first, 0

    assert_as_in_python(dispatch, *PAIRS)


def test_a_sequence_pattern_matches_only_sequences(reference):
    table, places = np.arange(2), [0, 1]

    def is_pair(value):
        match value:
            case _, _:
                return True
        return False

    def pairs(a, b):
        return tuple(is_pair(value) for value in (a, "ab", table, places, range(b), (a, b)))

    assert_as_in_python(pairs, *PAIRS)


def test_a_generator_sees_the_users_variables_whatever_their_names(reference):
    def weighted(_total_, _item_):
        return sum(_total_ * k + _item_ for k in range(3))

    assert_as_in_python(weighted, *PAIRS)


def test_any_and_all_stop_early_in_a_generator_but_not_in_a_list(reference):
    def count(a, b):
        calls = lw.private_array(1, np.int64, fill_zeros=True)

        def exceeds(k):
            calls[0] += 1
            return k > b

        some, every = any([exceeds(k) for k in range(a)]), all([exceeds(k) for k in range(a)])
        return some, every, any(exceeds(k) for k in range(a)), calls[0]

    assert_as_in_python(count, *PAIRS)


def test_reductions_over_tuples_and_generators(device):
    def reduce(a, b):
        three = a, b, 2
        return (
            sum(three),
            min(three),
            max(a, b, 2),
            any(x > 4 for x in three),
            all(b and 6 % b == x for x in (0, 0)),
            sum(i * j for i in range(a) for j in range(b) if i != j),
            max(k * (b - k) for k in range(abs(a) + 1)),
            sum(x * y for x, y in zip(three, reversed(three), strict=True)),
            three[a % 3],
            three < (3, 1, 2),
            a in three[1:],
        )

    assert_as_in_python(reduce, *PAIRS)


def test_an_iterator_can_be_used_once_on_each_path(device):
    def weigh(pairs):
        return sum(k * x for k, x in pairs)

    def use(a, b):
        steps, total = enumerate(reversed(range(a)), b), 0
        for k in range(b):
            pairs = zip(range(k), range(a, 20), strict=False)
            total += weigh(pairs) if k % 2 else (0, 1) in pairs
        first, second = reversed((a, b)) if a > b else (a, b)
        if b > 2:
            return total, first, second, weigh(steps)
        for k, x in steps:
            total += k - x
        return total, first, second, bool(zip((), (), strict=True))

    assert_as_in_python(use, *PAIRS)


def test_an_iterator_may_cross_trips_and_paths_if_it_is_used_once(device):
    def weigh(pairs):
        return sum(k * x for k, x in pairs)

    def use(a, b):
        early, renewed, total = enumerate(range(5)), enumerate(range(b)), 0
        for k in range(a):
            total += weigh(renewed)
            renewed = enumerate(range(k), b)
            if k == b:
                total += weigh(early)
                break
        else:
            total -= weigh(early)
        order = reversed((a, b)) if a > b else (a, b)
        first, second = order
        if a <= b:
            first, second = order
        return total, weigh(renewed), first, second

    assert_as_in_python(use, *PAIRS)


@pytest.mark.parametrize(
    ("body", "blamed"),
    [
        ("z = zip(x, x)\nfor a in z: pass\nfor b in z: pass", "z"),
        ("z = enumerate((1, 2)); y = z; a, b = z; c, d = y", "c, d"),
        ("z = reversed(x)\nif i: sum(z)\nmax(z)", "max(z)"),
        ("z = reversed(x); y = i and sum(z); all(z)", "all(z)"),
        ("while any(z := reversed(x)): pass\nall(z)", "all(z)"),
        ("z = reversed(x); y = z if i else reversed(x); sum(y); min(z)", "min(z)"),
        ("z = reversed(x)\nfor k in range(i): sum(z)", "sum(z)"),
        ("z = reversed(x)\nwhile all(z) == 0: pass", "all(z)"),
        ("z = reversed(x); sum(b for a in x for b in z)", "z"),
        ("zip(*(reversed(x),) * 2)", "zip(*(reversed(x),) * 2)"),
        ("def g(z=reversed(x)): return sum(z)\ng(); g()", "sum(z)"),
        ("for k in range(i):\n y = reversed(x)\n if not k: z = y\n sum(z)", "sum(z)"),
        ("for k in range(i): z = reversed(x); sum(z)\nmin(z)", "min(z)"),
    ],
)
def test_a_second_use_of_an_iterator_fails(reference, body, blamed):
    text = "def f(item, x):\n    i = item.get_id(0) + 2\n" + textwrap.indent(body, "    ")
    with pytest.raises(lw.KernelValueError, match="used up") as caught:
        define(text, "f", lw.kernel)[1](np.zeros(2))
    span = caught.value.span
    assert span.text[span.start : span.end] == blamed


def test_return_ends_only_its_own_work_item(device):
    @lw.kernel
    def count(item, out):
        i = item.get_id(0)
        for k in range(5):
            if k == i:
                return
            out[i] += 1
        out[i] += 100

    out = lw.zeros(7, np.int32)
    count[7](out)
    assert lw.asnumpy(out).tolist() == [0, 1, 2, 3, 4, 105, 105]


def test_reading_an_unassigned_variable_fails(device):
    def last_counter(n):
        for k in range(n):  # noqa: B007
            pass
        return k

    assert on_device(last_counter, [np.array([1, 5])], np.int64).ravel().tolist() == [0, 4]
    with pytest.raises(lw.KernelValueError, match="`k` is read before it is assigned") as caught:
        on_device(last_counter, [np.array([1, 0])], np.int64)
    assert caught.value.work_item == (1,)


def test_using_a_missing_result_fails(reference):
    def positive(n):
        if n > 0:
            return n

    assert on_device(positive, [np.array([4])], np.int64) == 4
    with pytest.raises(lw.KernelValueError, match="ended with no `return`"):
        on_device(positive, [np.array([0])], np.int64)


def test_a_dead_variable_may_have_any_type(reference):
    def reuse(a, b):
        if a > b:
            scratch = a, b
            result = scratch[0]
        else:
            scratch = 0.5
            result = b * scratch * 2
        return result

    assert_as_in_python(reuse, *PAIRS, dtype=np.float64)


@pytest.mark.parametrize(
    "arm",
    ["if x == {0}: return {0} * x", "elif x == {0}: x = {0} * x", "x = {0} + x - x + 1 + x"],
    ids=["returns", "elifs", "assignments"],
)
def test_hundreds_of_branches_in_a_row(reference, arm):
    lines = ["def f(x):", "if x < 0: x = 0", *map(arm.format, range(300)), "return x"]
    assert_as_in_python(define("\n    ".join(lines), "f"), np.array([-1, 2, 12, 13, 299, 300]))


def test_a_sum_of_hundreds_of_terms(reference):
    text = "def f(x): return " + " + ".join(f"{k} * x" for k in range(600))
    assert_as_in_python(define(text, "f"), np.arange(3))


def test_deep_loops_whose_types_widen_are_typed_in_few_attempts(reference):
    depth, attempts = 12, []

    class Counted(lw.DeviceFunction):
        def convert(self, args):
            attempts.append(args)

    lines = ["def f(x):"]
    for level in range(1, depth + 1):
        lines += [" " * level + f"s{level} = 0", " " * level + "for _ in range(1):"]
    lines.append(" " * (depth + 1) + "y = half(x)")
    lines += [" " * (depth + 1) + f"s{level} += y" for level in range(1, depth + 1)]
    function = define("\n".join([*lines, " return s1"]), "f", half=Counted(lambda x: x / 2))
    assert_as_in_python(function, np.arange(3), dtype=np.float64)
    assert len(attempts) <= depth + 1


def test_a_value_may_be_none_on_some_paths(device):
    def root(a, b):
        for k in range(a):
            if k * k == b:
                return k
        return None

    def scan(a, b):
        found, previous, rises = root(a, b), None, 0
        for k in range(a):
            if k > 0:
                rises += k * b % 5 > previous
            previous = k * b % 5
        pair = found, previous
        first = (lambda at=found: at if at is not None else -1)()
        first += found if found is not None else -1
        return first, previous or -2, rises, pair == (None, 0), found == 2, 1 if pair[1] else 0

    assert_as_in_python(scan, *PAIRS)


def test_using_none_names_the_line(device):
    @lw.kernel
    def halve(item, x):
        i = item.get_id(0)
        half = x[i] // 2 if x[i] % 2 == 0 else None
        x[i] = half + 1

    with pytest.raises(ValueError, match=r"(?s)`half` is None here.*half \+ 1"):
        halve[3](np.array([2, 3, 4]))
