"""Dicts and sets in the serial loops of parallel functions. Plain Python gives every answer."""

import numpy as np
import pytest
from test_host_lists import compare

import lanewise as lw
from lanewise.parallel.hostloops import records

on_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)
pytestmark = pytest.mark.usefixtures("device")

TABLE = {0: 1}


def first_of_table():
    return TABLE[0]


@on_cpu
@pytest.mark.parametrize(
    "body",
    [
        """
        counts, ranks = {}, dict()
        for i in range(3000): counts[i * i % 2503] = counts.get(i * i % 2503, 0) + 1
        for at, (key, count) in enumerate(counts.items()): counts[key] = ranks[count, at % 2] = x[7]
        return counts, ranks""",
        """
        for i in range(900):
            if i % 50 in given: del given[i % 50]
            given[i * 7 % 50] = given.pop(i % 13, 0.5) + given.setdefault(i % 3, i)
            same = given
            x[0] = x[1] or given.get(2, 0)
        return same is given, list(given.values())""",
        """
        equal = {}
        for i in range(40):
            for key in (i, i / 2, np.float32(i / 10), i / 10, i > 3, -0.0, np.uint64(-i % 7), -i):
                equal[key] = equal.get(key, 0) + 1
            equal[np.uint64(i) - np.uint64(9)] = equal[2.0**53 + i] = equal[2**53 + i] = i
        return equal""",
        """
        seen, window = {3, 77, 11, 19, 64}, set()
        for i in range(500):
            seen.add(i * 37 % 1000)
            window.add(i); window.discard(i - 9)
            x[i % 60] += i in seen or i % 5 in {1, 2}
        return list(seen), sorted(window), len(window)""",
        """
        for i in range(40):
            squares, odd = {j: j * j for j in range(i)}, {v for v in x[:i] if v % 2}
            x[i] += (i in squares.keys()) + max(squares.values()) if squares else len(set(x))
        return squares, list(odd)""",
    ],
)
def test_a_loop_with_dicts_or_sets_is_compiled(body):
    with np.errstate(over="ignore"):
        notes = compare(body, {7: 1, 2.0: 3, np.int8(4): True})
    assert notes and all(note.startswith("compiled") for note in notes)


@on_cpu
@pytest.mark.parametrize(
    "step, given",
    [
        ("x[i] += given[x[i]]", {1: 2}),
        ("del given[i]", dict.fromkeys(range(9), 0)),
        ("given.pop((i, 0))", {(0, 0): 1}),
        ("given[i] = x[9 * i]", {}),
        ("for key in given: given[key + 1] = 0", {0: 0}),
    ],
)
def test_errors_are_pythons_and_leave_what_python_leaves(step, given):
    assert compare(f"for i in range(40):\n x[i] += 1\n {step}", given) is None


@on_cpu
@pytest.mark.parametrize(
    "step, given, reason",
    [
        ("given.add(8 * i); x[i] = list(given)[1]", {8, 1, 16}, "the order of this set"),
        ("x[i] = [v for v in {8, i}][0]", set(), "the order of this set"),
        ("x[i] = [v for v in {k / 2 for k in range(5)}][1]", set(), "other numbers than int64"),
        ("given.add(8 * i); given.discard(8 * i - 24)", set(), "the order of a set"),
        ("given |= {8 * i, 1}", set(), "the order of a set"),
        ("given = given | {8 * i}", set(), "the order of a set"),
        ("given = {16, 8, 0, 24, 32}", set(), "the order of a set"),
        ("given[x[i] * np.nan] = 1", {}, "NaN"),
        ("given[i] = given[i, i] = 1", {}, "tuples and numbers"),
        ("given[i] = 1", {"a": 1}, "other things than numbers"),
        ("given[i] = 1", {2**70: 1}, "outgrown"),
    ],
)
def test_python_runs_what_compiled_code_cannot_follow(step, given, reason):
    notes = compare(f"for i in range(40):\n {step}\nreturn list(given)", given)
    assert notes[0].startswith("python") and reason in notes[0]


@on_cpu
def test_a_set_that_has_lost_items_keeps_pythons_order_for_a_later_loop():
    body = "s = set()\nfor i in range(40): s.add(8 * i); s.discard(8 * i - 24)\n"
    notes = compare(f"{body}for i in range(40): s.add(i % 2)\nreturn [v for v in s]")
    assert "the order of a set" in notes[0]


@on_cpu
def test_a_set_that_has_lost_items_in_a_branch_keeps_pythons_order():
    body = "s = set()\nif len(x):\n for i in range(400):\n"
    body += "  if i < 200: s.add(i * 7919 % 1009)\n"
    body += "  elif i < 392: s.discard((i - 200) * 7919 % 1009)\n"
    assert "compiled" in compare(f"{body}return list(s)")[0]


@on_cpu
def test_a_function_sees_changes_to_the_dict_that_it_captures(monkeypatch):
    @lw.parallel
    def double(table, total=0):
        for i in range(40):
            table[0] = 2 - i % 2
            total += first_of_table()
        return total

    monkeypatch.setitem(globals(), "TABLE", {0: 1})
    assert double(TABLE) == 60


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
def test_a_dict_that_only_loops_use_never_becomes_pythons(device, monkeypatch):
    @lw.parallel
    def pairs(x):
        counts, total = {}, 0
        for value in x:
            counts[value] = counts.get(value, 0) + 1
        kinds = len(counts)
        for key in counts:
            counts[key] *= 0.5
            total += counts[key] * key
        return kinds, total

    monkeypatch.delattr(records.Records, "items")
    assert pairs(lw.asarray(np.arange(300) % 100, device=device)) == (100, 1.5 * sum(range(100)))


@on_cpu
def test_a_loop_goes_through_a_set_in_pythons_order():
    body = """
    s, found = set(), []
    for i in range(40): s.add(i * i * 8 % 91)
    for v in s: found.append(v)
    for i in range(40): found.append([v for v in given][i % 3])
    for i in range(40):
        near = {i * 8, 3, -i}; near.discard(3)
        found += sorted(near) + [min(near), max(near)]
    return found"""
    assert {*compare(body, {8, 1, 16})} == {"compiled: as one launch on cpu"}


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
def test_a_loop_goes_through_the_sets_that_it_makes_in_pythons_order(device):
    def orders(keys, out):
        at = 0
        for count in range(0, len(keys), 40):
            numbers = set(keys[:count])
            for key in keys[:count:3]:
                numbers.discard(key)
            for key in numbers:
                out[at], at = key, at + 1
            for (key, _), _ in {((key, count), key % 4 * 1.0) for key in keys[:count]}:
                out[at], at = key, at + 1

    keys = np.random.default_rng(0).integers(-(2**63), 2**63, 400) >> np.arange(400) % 64
    keys[:6] = -(2**63), 2**61 - 1, 1 - 2**61, -1, -2, 0
    expected, out = np.zeros(3000, np.int64), lw.zeros(3000, np.int64, device=device)
    orders(keys, expected)
    ours, args = lw.parallel(orders), (lw.asarray(keys, device=device), out)
    assert [note.kind for note in ours.explain(*args).notes] == ["compiled"]
    ours(*args)
    np.testing.assert_array_equal(lw.asnumpy(out), expected)


@on_cpu
@pytest.mark.parametrize("start", ["set()", "{5}", "given"])
def test_a_set_keeps_pythons_order_from_loop_to_loop(start):
    body = f"""
    s, found = {start}, []
    for i in range(90_000):
        if i == 9: s.clear()
        s.add(i * 7919 % 1_000_003)
    for i in range(40_000): s.discard(i * 7919 % 1_000_003)
    for i in range(40):
        for key in s:
            if key % 40_000 == i: found.append(key)
        s.discard(found[-1])
    return found, list(s)"""
    assert {*compare(body, {8, 1, 16})} == {"compiled: as one launch on cpu"}


@on_cpu
def test_sets_and_dicts_are_combined_as_in_python():
    body = """
    found, seen, last = [], set(), {}
    for i in range(40):
        a, b = set(range(i % 7, 9)), {float(j) for j in range(i % 11)}
        found += [len(a | b), len(a.copy() & b)]
        seen |= a; seen.update(x[:3]); a.update(j * j for j in range(i))
        found += sorted(a - b) + [len(seen)]
        own = given.copy(); own[i % 3, (1, i % 2)] = i; last.update(own)
    return found, last"""
    assert {*compare(body, {(0, (1, 2)): 3})} == {"compiled: as one launch on cpu"}


@on_cpu
def test_a_comprehension_outside_loops_is_compiled():
    body = """
    at = {given.pop(): given.pop() for i in range(40)}
    odd = {k * 8 for k in at if k % 3}
    return at, list(odd)"""
    assert compare(body, [*range(90)]) == ["compiled: as one launch on cpu"] * 2
