"""Strings, lists of arrays and None in parallel functions. Plain Python gives the answers."""

import enum
import threading

import numpy as np
import pytest
from test_host_lists import compare

import lanewise as lw
from lanewise.parallel import flattening
from lanewise.parallel.hostloops import loop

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
        ("for i in range(60): last = Point(i if i % 3 else None, x[i])\nreturn last", None),
    ],
    ids=["characters", "searches", "bytes", "words", "arrays", "None", "no result", "field"],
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
        ("for k in range(60):\n  for i, j in np.ndindex(9 - k, 2): x[k] += i", None),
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


@pytest.mark.parametrize("count", [3, 70])
def test_a_prange_loop_may_update_an_array_in_a_list_but_not_replace_it(count):
    @lw.parallel
    def update(rows):
        for i in lw.prange(len(rows)):
            rows[i] += i

    @lw.parallel
    def replace(rows):
        for i in lw.prange(len(rows)):
            rows[i] = rows[i] + i

    update(rows := [row.copy() for row in ROWS[:count]])
    assert [row.tolist() for row in rows] == [(ROWS[i] + i).tolist() for i in range(count)]
    with pytest.raises(lw.CompileError, match="cannot replace an array in the list `rows`"):
        replace(rows)


@on_cpu
def test_a_prange_loop_refuses_copies_of_arrays_that_share_what_it_writes():
    whole = np.ones(140)
    with pytest.raises(lw.LaunchError, match=r"`rows`.*share memory"):
        scale(np.split(whole, 70), whole)
    assert whole.tolist() == [1] * 140


@on_cpu
@pytest.mark.parametrize(
    ("row", "flat"),
    [
        ("np.ones((3, 2), order='F')", "row.T.ravel()"),
        ("np.ones((3, 4))[:, :2]", "row.ravel()"),
        ("np.ones(6)[::-1]", "row[::-1].ravel()"),
        ("np.lib.stride_tricks.as_strided(np.ones(1), (3,), (0,))", "row"),
    ],
)
def test_a_write_reaches_the_elements_that_it_does_in_numpy(row, flat):
    compare(f"rows = [{row} for _ in range(70)]\nfor row in rows: {flat}[0] = 7\nreturn rows")


@on_cpu
def test_slices_of_a_matrix_are_read_in_a_list():
    body = "for i, row in enumerate(rows): x[i % 60] += row.sum()"
    rows = "rows = list(np.arange(280.0).reshape(4, 70).T)"
    assert is_compiled(compare(f"{rows}\n{body}"))


@on_cpu
def test_a_list_of_arrays_is_not_taken_for_a_number():
    compare("for i in range(60): x[i] = np.ndim(given)", [np.ones(2)] * 70)


@on_cpu
def test_a_loop_keeps_what_another_thread_writes_in_a_lists_arrays(monkeypatch):
    rows, run = [np.ones(2, complex) for _ in range(70)], flattening.WriteBack.run
    may_write = threading.Event()
    other = threading.Thread(target=lambda: may_write.wait(60) and rows[5].put(1, 9))

    def after_the_other_thread(write_back):
        may_write.set()
        other.join()
        run(write_back)

    @lw.parallel
    def turn_first(rows):
        for i in lw.prange(len(rows)):
            rows[i][0] += 1j

    monkeypatch.setattr(flattening.WriteBack, "run", after_the_other_thread)
    other.start()
    turn_first(rows)
    assert [row.tolist() for row in rows] == [[1 + 1j, 9 if i == 5 else 1] for i in range(70)]


@on_cpu
@pytest.mark.parametrize("is_refused", [False, True])
def test_a_long_string_is_not_copied_for_each_brief_run(monkeypatch, is_refused):
    def end_of_word(text, at):
        while text[at] != " ":
            at += 1
        return at

    def end_of_letters(text, at):
        while text[at].isalpha():
            at += 1
        return at

    copies, encoded = [], flattening.encoded
    monkeypatch.setattr(flattening, "encoded", lambda text: copies.append(1) or encoded(text))
    monkeypatch.setattr(loop, "_BYTES_PER_SECOND", 1e3)  # so that a run is brief on any machine
    plain = end_of_letters if is_refused else end_of_word
    ours, text = lw.parallel(plain), "word " * 100_000
    assert [ours(text, at) for at in range(200)] == [plain(text, at) for at in range(200)]
    assert len(copies) < 20


Base = enum.Enum("Base", {"A": "A"}, type=str)


@on_cpu
@pytest.mark.parametrize("test", [lambda c: c == Base.A, lambda c: c is Base.A.value])
def test_a_string_is_not_taken_to_differ_from_what_may_equal_it(test):
    @lw.parallel
    def mark(text, out):
        for i in lw.prange(len(out)):
            out[i] = test(text[i])

    with pytest.raises(lw.CompileError, match="a str"):
        mark(TEXT, np.zeros(300))


@on_cpu
def test_a_prange_loop_reads_a_few_strings_and_lists_that_are_all_empty():
    given = ROWS, ["A", "CG", ""], [[]] * 70, [0.5] * 70, [], TEXT
    out, expected = np.zeros((2, 70))
    lw.parallel(measure)(*given, out)
    measure(*given, expected)
    np.testing.assert_array_equal(out, expected)


@on_cpu
def test_a_few_long_arrays_are_not_copied(monkeypatch):
    monkeypatch.delattr(flattening, "joined")
    rows = [np.ones(3000 + i) for i in range(12)]
    scale(rows, np.arange(12))
    assert [row.tolist() for row in rows] == [[i] * (3000 + i) for i in range(12)]
