"""Recursive functions in host code. Plain Python gives every expected answer."""

import sys
import traceback

import numpy as np
import pytest

import lanewise as lw
from lanewise.compat.dpjit import DpjitFunction

on_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)
pytestmark = pytest.mark.usefixtures("device")


def verdicts(function, *args):
    return [f"{note.kind}: {note.text}" for note in function.explain(*args).notes]


def merge_sort(a, spare):
    if len(a) > 1:
        half = len(a) // 2
        merge_sort(a[:half], spare[:half])
        merge_sort(spare=spare[half:], a=a[half:])
        i, j = 0, half
        for k in range(len(a)):
            takes_left = j == len(a) or (i < half and a[i] <= a[j])
            spare[k] = a[i if takes_left else j]
            i, j = i + takes_left, j + 1 - takes_left
        for k in range(len(a)):
            a[k] = spare[k]


def gcd(a, b):
    return gcd(b, a % b) if b else a


def chains(used, path, memo, last=1):
    """Counts the orders in which neighbours have no common factor."""
    if len(path) == len(used):
        return 1
    total = 0
    for n, is_used in enumerate(used, 2):
        if is_used or gcd(n, last) > 1:
            continue
        used[n - 2] = True
        path.append(n)
        total += chains(used, path, memo, n)
        memo[path.pop(), len(path)] = total
        used[n - 2] = False
        if total > 20:
            break
    return total


def depth(x, n):
    x[n % 4] += 1
    return 0 if n == 0 else 1 + depth(x, n - 1)


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def merged(a):
    if len(a) < 2:
        return a
    left, right = merged(a[: len(a) // 2]), merged(a[len(a) // 2 :])
    out, i = np.empty(len(a)), 0
    for k in range(len(a)):
        takes_left = k - i == len(right) or (i < len(left) and left[i] <= right[k - i])
        out[k] = left[i] if takes_left else right[k - i]
        i += takes_left
    return out


def fourier(a):
    if len(a) == 1:
        return a + 0j
    even, odd = fourier(a[::2]), fourier(a[1::2])
    turned = np.exp(-2j * np.pi * np.arange(len(odd)) / len(a)) * odd
    return np.concatenate((even + turned, even - turned))


def through_views(a):
    """A call changes its caller's new array, through views that overlap."""
    if len(a) < 2:
        return a * 2
    own = a + 1
    backwards = own[::-1]
    backwards[0] += through_views(own[1:])[0]
    own[:2] -= through_views(backwards[: len(a) // 4 + 1]).sum()
    a[0] += backwards[-2]
    return backwards


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


def sometimes(n):
    if n > 3:
        return sometimes(n - 2)
    if n == 3:
        return 1


def read_down(x, n):
    return read_down(x, n + 1) if x[n] < 5 else 0


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
def test_a_call_outside_any_loop_is_compiled(device):
    @lw.parallel
    def sort_twice(x, spare):
        x = x * 2
        merge_sort(x, spare)
        return x

    x = np.random.default_rng(0).random(300)
    args = lw.asarray(x, device=device), lw.asarray(x.copy(), device=device)
    np.testing.assert_array_equal(lw.asnumpy(sort_twice(*args)), np.sort(2 * x))
    assert verdicts(sort_twice, *args)[0].startswith("compiled")


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
@pytest.mark.parametrize("helper", [merged, fourier, through_views])
def test_calls_take_return_and_outlast_new_arrays(device, helper):
    @lw.parallel
    def outermost(x, out):
        out[:] = helper(x)

    x = np.random.default_rng(0).random(16)
    args = [lw.asarray(a, device=device, copy=True) for a in (x, x + 0j)]
    outermost(*args)
    np.testing.assert_allclose(lw.asnumpy(args[1]), helper(x), rtol=1e-13)
    np.testing.assert_allclose(lw.asnumpy(args[0]), x, rtol=1e-13)
    assert verdicts(outermost, *args)[0].startswith("compiled")


@on_cpu
def test_backtracking_with_a_list_a_dict_and_another_recursive_function():
    def count(n):
        path, memo = [], {}
        if (total := chains(np.zeros(n, bool), path, memo)) > 2:
            return total, path, memo

    assert repr(lw.parallel(count)(7)) == repr(count(7))
    assert verdicts(lw.parallel(count), 7)[0].startswith("compiled")


@on_cpu
@pytest.mark.parametrize("decorate, result", [(lw.parallel, np.int64), (DpjitFunction, int)])
def test_a_parallel_function_may_call_itself(decorate, result):
    @decorate
    def fibonacci(n):
        if n < 2:
            return n
        return fibonacci(n - 1) + fibonacci(n - 2)

    found = fibonacci(np.int64(24))
    assert found == 46368 and type(found) is result
    assert verdicts(fibonacci, 9) == ["compiled: as one launch on cpu"]


@on_cpu
def test_a_nested_function_may_call_itself():
    @lw.parallel
    def roots(parent):
        def find(x):
            return x if parent[x] == x else find(parent[x])

        for i in range(len(parent)):
            parent[i] = find(i)

    parent = np.arange(50) - (np.arange(50) % 10 > 0)
    assert verdicts(roots, parent) == ["compiled: as one launch on cpu"]
    roots(parent)
    np.testing.assert_array_equal(parent, np.arange(50) // 10 * 10)


@on_cpu
def test_the_recursion_limit_is_pythons():
    ours, limit, x = lw.parallel(lambda x, n: depth(x, n)), sys.getrecursionlimit(), np.zeros(4)
    with pytest.raises(RecursionError):
        ours(x, limit)
    assert x.sum() < limit  # the compiled run's stores were undone
    sys.setrecursionlimit(limit + 20_000)
    try:
        assert ours(x, 20_000) == 20_000 and verdicts(ours, x, 20_000)[0].startswith("compiled")
    finally:
        sys.setrecursionlimit(limit)


@on_cpu
@pytest.mark.parametrize(
    "helper, reason",
    [
        (factorial, "outgrow"),
        (sometimes, "None on only some paths"),
        (is_even, "calls itself"),
    ],
)
def test_python_runs_what_compiled_code_cannot_follow(helper, reason):
    @lw.parallel
    def last(n):
        while n < 31:
            result, n = helper(n), n + 1
        return result

    assert repr(last(3)) == repr(helper(30))
    assert reason in verdicts(last, 3)[0]


@on_cpu
def test_an_error_names_the_line_in_the_recursive_function():
    with pytest.raises(IndexError, match="index 4 is out of bounds") as caught:
        lw.parallel(lambda x: read_down(x, 0))(np.zeros(4))
    assert "x[n] < 5" in traceback.extract_tb(caught.tb)[-1].line


@on_cpu
def test_a_function_whose_name_is_rebound_calls_the_new_one(monkeypatch):
    ours = lw.parallel(lambda n, own=factorial: own(n) + gcd(n, n))
    assert ours(5) == 125
    monkeypatch.setitem(globals(), "factorial", lambda n: 2)
    assert ours(5) == 15


@on_cpu
def test_a_new_array_beside_a_recursive_call_has_numpys_order():
    def shifted(m):
        return m.T + gcd(12, 18)

    m = np.arange(6).reshape(2, 3)
    assert lw.parallel(shifted)(m).strides == shifted(m).strides
