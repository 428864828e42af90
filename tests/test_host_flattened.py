"""Strings, lists of arrays and None in parallel functions. Plain Python gives the answers."""

import numpy as np
import pytest
from test_host_lists import compare

import lanewise as lw

on_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)
pytestmark = pytest.mark.usefixtures("device")

RNG = np.random.default_rng(0)
TEXT = "".join(RNG.choice([*"ACGTé😀\ud800 "], 300))
WORDS = TEXT.replace("A", " ").split(" ")
ROWS = [RNG.integers(0, 9, (n % 7, 2)) / 4 for n in range(70)]


def is_compiled(notes):
    return notes and all(note.startswith("compiled") for note in notes)


@on_cpu
@pytest.mark.parametrize(
    ("body", "given"),
    [
        (
            """
            found, last = [], ""
            for i, c in enumerate(given):
                kind = "ACGT".find(c) + 10 * (c in "é😀") + 100 * (c in ("G", "T", "GT"))
                found.append((kind, ord(c), c == last, c > given[-i], given[i:i + 2] == "CG"))
                last = c if i % 5 else "A"
            return found""",
            TEXT,
        ),
        (
            """
            found, best = [], given[:0]
            for i in range(len(given)):
                part = given[i:i + i % 4]
                found.append((given.count(part), given.index(part), given[::-1].find(part), 0))
                found.append((given.startswith(part), part.endswith("T"), part <= best, not part))
                if part > best: best = part
            return found, best""",
            TEXT,
        ),
        (
            """
            total, word = 0, given[:1]
            for a, b in zip(given, reversed(given)):
                total = (total * 31 + a - b + (a in b"AC") + (given[a % 9:a % 11] in given)) % 9973
                if a == 65: word = given[b:b + 2]
            return total, word""",
            TEXT.encode(errors="replace"),
        ),
        (
            """
            same = 0
            for word in given:
                for j in range(len(given)):
                    same += word == given[j] or 2 * (word < given[j] and word[:1] in given[j])
            return same""",
            WORDS,
        ),
        (
            """
            totals = np.zeros((len(given), 2))
            for i, rows in enumerate(given):
                if len(rows): totals[i] = (rows[1:] - rows[:-1]).sum(0) + given[-i].size
                rows *= i
            return totals""",
            ROWS,
        ),
        (
            """
            best = low = previous = pair = None
            rises = 0
            for i, v in enumerate(x):
                if i > 0: rises += v > previous
                if low is None or v < low: low, best = v, x[i:i + 3] * 2
                previous, pair = v, (i, None) if v > 4 else (None if i % 2 else pair)
            return best, low, rises, pair""",
            None,
        ),
        (
            """
            def find(value, start):
                for i in range(start or 0, 60):
                    if x[i] == value: return i
            seen, gaps, at = {}, [], None
            for i in range(60):
                at = find(i / 8, at)
                before = seen.get(x[i])
                gaps.append((-1 if at is None else at, i - before if before else 0))
                seen[x[i]] = i
            return gaps, at, before""",
            None,
        ),
    ],
    ids=["characters", "searches", "bytes", "words", "arrays", "None", "no result"],
)
def test_such_a_loop_is_compiled(body, given):
    assert is_compiled(compare(body, given))


@on_cpu
@pytest.mark.parametrize(
    ("body", "given"),
    [
        ("for i in range(400): x[0] = ord(given[i])", TEXT),
        ("for i in range(400): x[0] = given[-i]", b"abc" * 99),
        ("for i in range(60): x[i] = given.index(given[i + 9:i:-1])", TEXT),
        ("for i in range(60): x[i] = ord(given[i:50])", TEXT),
        ("for i in range(99): given[i][:] = i", ROWS),
        ("for i in range(60): given[i][1] = i", ROWS[2:]),
        ("low = None\nfor i in range(60):\n  if i > 9: x[i] = low + 1\n  if i > 20: low = i", None),
    ],
)
def test_its_exceptions_are_pythons(body, given):
    assert compare(body, given) is None


@on_cpu
@pytest.mark.parametrize(
    "body",
    [
        "rows = [x[i:i + 3] for i in range(57)] * 2\nfor row in rows: row += row[0]",
        "rows = [x[i // 2:][:3] for i in range(99)]\nfor i in range(99): x[i // 2] += rows[i][0]",
        "a, b = given[1:7] * 20, given\nfor row in b: row += a[3][0, 0]",
        "for row in given:\n  if len(row) == 5: kept = row\nkept[0] = 7",
    ],
)
def test_copies_of_a_lists_arrays_are_never_seen(body):
    assert compare(body, ROWS)[-1].startswith("python")


@on_cpu
def test_what_joined_inputs_do_not_allow_is_compiled_item_by_item():
    assert is_compiled(compare("for row in given:\n  kept = row\nkept[0] = 7", ROWS[:12]))
    assert is_compiled(compare("for i in range(60): x[i] += float(given)", "0." + "3" * 40))


@on_cpu
def test_a_loop_is_not_compiled_again_for_each_string():
    @lw.parallel
    def vowels(word):
        count = 0
        for i in range(40):
            count += word[i % len(word)] in "aeiou"
        return count

    for n in range(1, 40):
        word = "lanewise" * (n // 9) + "education"[: 1 + n % 9]
        assert vowels(word) == vowels.__wrapped__(word)
    assert "compiled" in str(vowels.explain("new"))


def measure(rows, words, near, weights, steps, text, out):
    for i in lw.prange(len(rows)):
        total = weights[i] + text.count(words[i % len(words)])
        for j in near[i]:
            total += (rows[j] * 2).sum() if words[j % 9] else 0.25
        for a, b in steps:
            total += a * b
        out[i] = total


def test_a_prange_loop_reads_lists_and_strings(device):
    near = [[(i * k) % 70 for k in range(i % 4)] for i in range(70)]
    given = ROWS, WORDS, near, [i / 2 for i in range(70)], [(1, 2.0), (3, 4)], TEXT
    out, expected = np.zeros((2, 70))
    lw.parallel(measure)(*given, out)
    measure(*given, expected)
    np.testing.assert_array_equal(out, expected)


@lw.parallel
def scale(rows, by):
    for i in lw.prange(len(rows)):
        rows[i][:] = rows[i] * by[i]


def test_a_prange_loop_changes_a_lists_arrays(device):
    rows = [row.copy() for row in ROWS]
    scale(rows, np.arange(70))
    assert [row.tolist() for row in rows] == [(row * i).tolist() for i, row in enumerate(ROWS)]


@on_cpu
def test_a_prange_loop_refuses_copies_of_arrays_that_share_what_it_writes():
    whole = np.ones(140)
    with pytest.raises(lw.LaunchError, match=r"`rows`.*share memory"):
        scale(np.split(whole, 70), whole)
    assert whole.tolist() == [1] * 140
