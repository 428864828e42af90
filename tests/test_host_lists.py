"""Lists in the serial loops of parallel functions. Plain Python gives every expected answer."""

import copy
import heapq
import math
import subprocess
import sys
import textwrap
from collections import namedtuple
from typing import NamedTuple

import numpy as np
import pytest

import lanewise as lw
from lanewise.parallel.hostloops.packed import PackedList

pytestmark = [
    pytest.mark.parametrize("device", ["cpu"], indirect=True),
    pytest.mark.usefixtures("device"),
]

X = np.random.default_rng(0).integers(0, 20, 60) / 4
SHARED = [1]
Point = namedtuple("Point", "a b")


def split(items, at):
    items.append(at + 0.5)
    return [item for item in items if item > at]


def shared_length():
    return len(SHARED)


def compare(body, *args):
    """Runs `body` both ways, on `x` and `given`. Returns what `explain` says."""
    source = "def f(x, given=None):\n" + textwrap.indent(textwrap.dedent(body), " ")
    names = {"np": np, "heapq": heapq, "split": split, "shared_length": shared_length}
    names |= {"math": math, "Point": Point}
    exec(source, names)
    ours, outcomes = lw.parallel(source=source)(names["f"]), []
    for function in ours, ours, names["f"]:
        copies = copy.deepcopy((X, *args))
        try:
            result = function(*copies)
        except Exception as error:
            result = error
        with np.printoptions(floatmode="unique", threshold=10**6):
            outcomes.append(repr((result, copies)))
    assert outcomes[0] == outcomes[1] == outcomes[2]
    if not isinstance(result, Exception):
        return [
            f"{note.kind}: {note.text}" for note in ours.explain(*copy.deepcopy((X, *args))).notes
        ]


@pytest.mark.parametrize(
    "body",
    [
        """
        stack, last = [], []
        for i in range(len(x)):
            while stack and x[stack[-1]] < x[i]: last.append((stack.pop(), x[i]))
            stack.append(i)
        return stack, last""",
        """
        queue = [(0, 1.5)]
        while len(queue) > 0 and queue[0][0] < 40:
            a, b = queue.pop(0)
            queue.append((a + 1, b * x[a]))
            if a % 9 == 0: queue.append((a + 7, a))
        return queue""",
        """
        turns = [(0, 1j), (np.complex64(2 - 1j), 0.5)]
        for i in range(len(x)):
            a, b = turns[-2]
            turns.append((b + x[i], a * 1j if i % 3 else i))
            given[i] = complex(i, given[i + 1].real)
            given.append(turns.count((0, 1j)) + (3j in given))
        return turns""",
        """
        level, total = [1], 0
        while level:
            following = []
            for n in level:
                total += n
                if n < 50: following.append(2 * n); following.append(3 * n)
            if not following: return total, level, level, following
            level = following""",
        """
        i = 7
        heap = [(x[i], i % 2 if i % 4 else i % 2 * 1.0) for i in range(len(x)) if i % 9]
        heapq.heapify(heap)
        out = [heapq.heapreplace(heap, (v, 1)) for v in x]
        more = [heapq.heappushpop(heap, (v, 0)) for v in x]
        return heap, out, more, i""",
        """
        pairs = []
        for v in x: pairs.append((v, 1))
        pairs.extend((v, 2) for v in x[:2])
        pairs.extend([(0.5, 3)])
        return np.array(pairs), pairs""",
        """
        x = np.array([x * k for x in x for k in (1, 2)]).cumsum()
        given = [n + 1 for n in given]
        if len(x): return len([v for v in x if v > 3]) + 1, x, given""",
        """
        heap, out = [], []
        for i, v in enumerate(x):
            heapq.heappush(heap, (v, i % 2 if i % 4 else i % 2 * 1.0))
            if i % 3 == 2: out.append(heapq.heappop(heap))
        return heap, out""",
        """
        for i in range(40):
            near = [x[j] * k for j in range(i + 1) for k in (1, 2) if j % 2 == 0]
            x[i] = (sum(near) - min(near) + max(v % 3 for v in near) + np.array(near)[-1]) % 5
        return near, 2.0 in near, sum(j for j in range(i))""",
        """
        for i in range(40):
            given[i % 3] += given[-1 - i]
            if i in given or x[i] not in given: given[i] = True
            for a, b in zip(given, reversed(given)): x[i] += a > b
        return given""",
        """
        k = 3
        for i in range(40):
            x = x * 0.5 + k
            given.append(sum(k for k in range(i)) + max([x[0] for x in (np.ones(60),) if k]))
        return x""",
        """
        for i in range(40):
            if i % 7 == 0: given.clear()
            other = given
            above = split(given, i % 5)
        return above, other is given""",
        """
        for i in range(40):
            for k in range(300): given.append(np.uint64(2**63 + 1) if k else np.float32(len(given)))
        """,
        """
        for i in range(-100, 100, 3):
            for step in (-7, 1):
                for v in given[i : 40 - i : step]: x[i % 60] = x[i % 60] / 2 + v
            ends = given[:i:-1] + [0.5] * (i - 90)
        return ends""",
        """
        for i in range(40):
            given.insert(7 * i - 130, i); del given[i]
            given += list(range(i % 3))
            given.remove(given.pop(i) * 0 + given[-2]); given.reverse()""",
        """
        for i in range(60): pairs = sorted((x[j] // 2, -0.0 if j % 3 else 0.0) for j in range(i))
        return pairs""",
        """
        x[x == 1] = np.nan
        for i in range(40):
            order, rest = np.argsort(x[i:], kind="stable"), np.sort(x[:i])
            x[i : i + 9].sort()
        return order, rest""",
        """
        queue = [(0.5, (0, Point(1, 2)))]
        for i in range(60): queue.append((i, (i % 3, Point(x[i], queue[-1][1][1].a))))
        return queue""",
        """
        queue = []
        for i in range(60): heapq.heappush(queue, (x[i], (i % 3, -i)))
        return queue""",
        """
        for i in range(40):
            own = [1, 2.0, i, 5]; a, b = own[1:3]
            given += [own == [1, 2, 3, 5], own != [a, b], any([v > 3 for v in own]), all((i, 1))]
            own[i % 7 - 3 : i % 5] = [7, 8, 9]; own[1:] = own; del own[i - 20 : 2]
            given.extend(own); given.extend(range(i % 3))
            given.extend(v for v in (i + 100, i + 100) if v not in given)
            given += [sum((a, b) + (0.25,)), math.prod(j for j in range(1, i % 9))]""",
        """
        for i in range(40):
            pairs, rows = [(j, x[i + j]) for j in range(3)], [[i * j] * 2 for j in range(4)]
            own = [x[j] for j in range(i, i + 3)]; x[:3] = own
            given += [np.array(pairs)[2, 0], np.sum(rows, 0)[1], np.dot(own, x[3:6])]
            given += [np.array(rows[1], dtype=float)[0], np.maximum(own, 2)[1]]""",
        """
        for i in range(-3000, 3000):
            given += [round(i / 1000, 2), round(np.float64(i) / 1000, 2), round(-1e-9 * i, i % 7)]
            given += [round(i, 1), math.lcm(i, 6), (i * 9**15).bit_length()]""",
    ],
)
def test_a_loop_with_lists_is_compiled(body):
    notes = compare(body, [*range(90), np.int16(-3), 0.25])
    assert notes[0] == "compiled: as one launch on cpu"


@pytest.mark.parametrize("item", ["i + 2j", "(x[i] * 1j, 1 - 1j)", "np.complex64(i - 1j)"])
def test_a_list_of_complex_numbers_becomes_an_array(item):
    body = f"found = []\nfor i in range(60): found.append({item})\nreturn np.array(found)"
    assert compare(body)[0].startswith("compiled")


@pytest.mark.parametrize("item", ["i", "x[i]", "i > 3", "(i, 2 * i)", "(i, x[i])", "np.uint8(i)"])
@pytest.mark.parametrize("rest", ["", ", np.float32", ", np.int8"])
@pytest.mark.parametrize("test", ["x[i] > 2", "x[i] > 9"])
def test_a_list_that_only_becomes_an_array(item, rest, test):
    body = f"found = []\nfor i in range(60):\n if {test}: found.append({item})\n"
    notes = compare(f"{body}return np.array(found{rest}), len(found), np.asarray(found)")
    assert notes[0].startswith("compiled")


@pytest.mark.parametrize(
    "step",
    [
        "given[i]",
        "(1, 2.5)[i]",
        "given[-i] = 0",
        "given.pop()",
        "given.pop(0)",
        "given.pop(i)",
        "heapq.heappop(given)",
    ],
)
def test_index_errors_are_pythons(step):
    compare(f"for i in range(40):\n x[i] += 1\n given[0] += 1\n {step}", [*range(9)])
    compare(f"for i in range(40):\n x[i] += 1\n {step}", [*range(9)])


@pytest.mark.parametrize(
    "step, reason",
    [
        ("new = [i]\n if i == 3: given = new\n x[i] += given[0]", "still in use"),
        ("for v in given:\n  if v == 2: given.append(7)\n  x[i] += v", "changes its length"),
        ("given.append((i, i)); given[0] += 1", "mixes numbers"),
        ("given.append(i); x[i] = sum((given[-1] for _ in x), given.pop())", "generator"),
        ("given[0] *= 1000; x[i] += 1", "outgrow"),
        ("given += x[:3]", "`+=` on a list"),
        ("given.append(x[i]); given.sort()", "several types"),
        ("given = sorted(np.complex128(1j * j) for j in (2, 1))", "sorting complex"),
        ("x[i] = len({1j * i, 0})", "as a key"),
        ("given = sorted(x[i] * np.nan for j in range(3))", "NaN"),
        ("x[i] += np.sum([j for j in range(i)])", "an empty list"),
    ],
)
def test_python_runs_what_compiled_code_cannot_follow(step, reason):
    notes = compare(f"for i in range(40):\n {step}\nreturn given", [1, 0, 2])
    assert notes[0].startswith("python") and reason in notes[0]


@pytest.mark.parametrize(
    "step", ["x[:2] = [[1.0, 2.0] for _ in range(1)]", "own = [1.0]; x[0] = own", "a, b = given"]
)
def test_a_list_of_the_wrong_shape_raises_pythons_error(step):
    compare(f"for i in range(40):\n {step}", [1, 0, 2])


@pytest.mark.parametrize(
    "given, is_compiled", [(False, True), (None, True), (1, False), ([], False)]
)
def test_a_loop_may_print_under_a_flag_that_is_false(given, is_compiled):
    grow = "given.append(i)" if given == [] else "pass"
    notes = compare(
        f"for i in range(40):\n {grow}\n if given and i > 38: x[0] = len(f'{{i}}')", given
    )
    assert (notes[0] == "compiled: as one launch on cpu") == is_compiled


class Span(NamedTuple):
    low: int
    high: int

    def __len__(self):
        return self.high - self.low


class Node:
    def _make(self): ...

    def __repr__(self):
        return "Node"


@pytest.mark.parametrize("item", [Span(3, 3), Node()])
def test_an_item_with_methods_of_its_own_stays_in_python(item):
    compare("for i in range(40): x[i] = 1 if given[i] else 2; given.append(given[0])", [item] * 99)


@pytest.mark.parametrize("start", ["0.5", "0", "2**63", "np.float32(1)", "(1.0, 2.0)", "'a'"])
@pytest.mark.parametrize("item", ["i", "x[i] if i % 2 else 0.25", "(x[i], 0.5)"])
def test_a_list_that_becomes_an_array_may_start_with_an_item(start, item):
    body = f"found, n = [{start}], 60\nfor i in range(n): found.append({item})\n"
    compare(f"{body}a = np.array(found)\nreturn a, a.strides, np.array(found, object)")


@pytest.mark.parametrize("last", ["60", "0.5", "np.uint64(1)", "'a'"])
def test_a_list_that_becomes_an_array_may_end_with_an_item(last):
    body = f"found = []\nfor i in range(60): found.append(i)\nfound.append({last})\n"
    compare(f"{body}return np.array(found), len(found)")


@pytest.mark.parametrize(
    "then",
    [
        "other = found\nfor i in range(60): found.append(i)\nreturn other, other is found",
        "found.append('a')\nfor i in range(60): found.append(i)\nreturn found",
        "found.append(2)\ntotal = 0\nfor i in found: total += i\nreturn total, np.array(found)",
        "later = (i for i in found)\nfor i in range(60): found.append(i)\nreturn list(later)",
        "if len(found) > 3:\n for i in range(40): found.pop()\nreturn found",
        "for i in range(40): found = same = [v + i for v in found]\nsame.pop()\nreturn found[-1]",
    ],
)
def test_a_list_may_stay_packed_between_loops(then):
    compare("found = [1]\nfor i in range(60): found.append(x[i])\n" + then)


@pytest.mark.parametrize(
    "then, stays_packed",
    [
        ("row[1] = 0.5; row[-2] += 1; return row[1], row[-2], rows[3][-1], sum(row)", True),
        ("return row[2000]", False),
        ("return rows[0][40]", False),
        ("row[0] = 'a'; inner = rows[3]; inner[0] = 9; return row[:3], rows[3][0]", False),
        ("rows[3][0] = 2**70; row[5] = 2**70; return row[5], rows[3], rows[4][1:]", False),
    ],
)
def test_a_subscript_takes_one_item_of_a_packed_list(then, stays_packed, monkeypatch):
    made, flush = [], PackedList.flush
    monkeypatch.setattr(PackedList, "flush", lambda own: made.append(len(own)) or flush(own))
    compare(
        "row = [0, 1] * 1000\nrow[0] = 5\nrows = [[i] * 9 for i in range(40)]\n"
        f"for i in range(1, 40): row[i] += row[i - 1]; rows[i][8] += row[i]\n{then}"
    )
    assert (not made) == stays_packed


@pytest.mark.parametrize(
    "step",
    [
        "given.sort(key=lambda v: (v % 3, -x[v + 9]), reverse=i > 20)",
        "given = sorted(given[::-1], key=abs)",
        "given[i % 4] = max(range(50), key=lambda j: x[i + j // 9]) - min(given, key=abs)",
    ],
)
def test_equal_keys_keep_the_order_of_their_items(step):
    notes = compare(
        f"for i in range(40):\n {step}\n x[i] += given[1]\nreturn given", [3, -6, 6, 1, -3]
    )
    assert notes == ["compiled: as one launch on cpu"]


def test_a_loop_may_change_its_list_if_it_then_breaks():
    body = "for i in range(40):\n for k, v in enumerate(given):\n  if v > x[i]: del given[k]; break"
    assert compare(body, [*range(60)]) == ["compiled: as one launch on cpu"]


def test_a_function_sees_changes_to_the_list_that_it_captures(monkeypatch):
    @lw.parallel
    def grow(items):
        for _ in range(40):
            items.append(shared_length())

    monkeypatch.setitem(globals(), "SHARED", [1])
    grow(SHARED)
    assert [1, *range(1, 41)] == SHARED


def test_sorting_with_a_nan_needs_no_assertions(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import math, lanewise as lw\n"
        "def f():\n"
        " for i in range(40): items = sorted([3.0, math.nan, 1.0, 2.0, i / 2, math.nan, 0.1])\n"
        " return items\n"
        "raise SystemExit(repr(lw.parallel(f)()) != repr(f()))"
    )
    subprocess.run([sys.executable, "-O", script], check=True)


@pytest.mark.parametrize(
    "item",
    [
        "float(v) / 10",
        "float(v) * 1e16 if v > 4 else -float(v) * 1e15 if v > 2 else 0.1",
        "int(v) if v > 2 else float(v) / 10",
        "bool(v > 4) if v > 2 else float(v) / 10",
        "v / 10 if v > 4.5 else float(v) / 10",
        "np.float32(v) if v > 4.5 else float(v) / 10",
        "1e308 if v > 4 else 0.1",
        "int(v)",
    ],
)
def test_a_sum_is_rounded_as_by_this_version_of_python(item):
    body = f"""
    sums = []
    for i in range(len(x)):
        items = [{item} for v in x[i : i + 20]]
        sums.append((sum(items), sum(items, 0.1), sum(items, -0.0)))
    return sums"""
    assert compare(body) == ["compiled: as one launch on cpu"]


@pytest.mark.parametrize(
    "body",
    [
        "def often(w): return given.count(w)\n"
        "for i in range(40): given.sort(key=lambda w: often(w))",
        "p = [given[:]]\nfor i in range(40): r = p[0]; r.sort(key=lambda w: p[0].count(w)); r = 0\n"
        "given = p",
        "for i in range(40): p = [1, 2, 3]; given = sorted(p, key=lambda w: p.pop())",
        "b = [np.zeros(2) for _ in range(99)]\na = [b[0]]\n"
        "for i in range(40): b[0][0] += 1; a.append(a[0] * 1)\ngiven = float(a[-1][0])",
    ],
)
def test_a_list_that_has_a_second_way_to_it_changes_as_in_python(body):
    compare(f"{body}\nreturn given", [2, 2, 1])
