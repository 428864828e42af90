"""Lists and vectors inside lists or dicts, in host loops. Plain Python gives the answers."""

import copy

import pytest
from test_host_lists import X, compare

import lanewise as lw
from lanewise.parallel.hostloops import records

on_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)
pytestmark = pytest.mark.usefixtures("device")

ROW = [1]


def ragged():
    return [[3, 1, 2], [], [0], [5, 4]]


@on_cpu
@pytest.mark.parametrize(
    "body",
    [
        """
        near = [[] for _ in range(40)]
        for i in range(9000): near[i * i % 40].append((i, x[i % 60]))
        for i in range(40):
            while len(near[i]) > 3 and near[i].pop(0)[1] < 4.6: near[i - 1].append((0.5, i))
        return near""",
        """
        table = [[0] * 30 for _ in range(40)]
        for i in range(1, 40):
            for j in range(30): table[i][j] += max(table[i - 1][j], table[i][j - 1] + x[i + j // 2])
            table[i - 1] = table[i][::9] if i % 2 else [i, 0.5]
        return table""",
        """
        runs, run = [], []
        for v in x:
            if run and v < run[-1]:
                runs.append(run)
                run = []
            run.append(v)
        return runs, run""",
        """
        paths, ends = [[0]], []
        while paths:
            path = paths.pop()
            if len(path) == 6: ends.append([sum(path), path[-2]]); continue
            for step in 1, 2: paths.append(path + [path[-1] + step])
        return np.array(ends)""",
        """
        for i in range(40):
            given[i % 4] += [i]
            given[i % 3].sort(reverse=True)
            given[0], given[-1] = given[-1], given[0]
            given.insert(1, [i])
            given[2] = given[1]
        return given[1] is given[2], given[0] is given[1]""",
        """
        kept = tuple(given); names = len(kept)
        while given: given.pop().append(names)
        return kept""",
        """
        old, new = given, [[] for _ in range(34)]
        for i in range(40):
            new[i % 4].extend(old[i % 3][:2]); old, new = new, old
        return old, new""",
        """
        groups = {}
        for i in range(400):
            groups.setdefault(i * i % 37, []).append(i)
            if i % 5 not in groups: groups[i % 5] = [-i]
            if i % 7 == 0: x[i % 60] = len(groups.pop(i % 5))
        for i in range(40):
            for v in groups.get(i, []): x[i] += v
            other = groups.get(i, [1]); other.append(7); x[i] += other[-1] + other[0]
        return groups""",
    ],
)
def test_they_are_compiled(body):
    assert {*compare(body, ragged())} == {"compiled: as one launch on cpu"}


@on_cpu
@pytest.mark.parametrize(
    "step, reason",
    [
        ("row = [i]; given.append(row); row.append(1)", "put in another"),
        ("given = [[i]] * 2; given[0].append(1)", "one list of lists is put in another"),
        ("given[0].append([i])", "lists of lists"),
        ("given[0] = i", "mixes numbers"),
        ("seen = given[i % 4]", "leaves an item"),
        ("given.append(seen)", "other code may hold it"),
        ("given.sort()", "comparing"),
        ("d = {0: [i]}\n if i == 0: row = d[0]\n x[i] = row[0]", "still in use"),
    ],
)
def test_python_runs_what_compiled_code_cannot_follow(step, reason):
    body = f"seen, row = [2], [3]\nfor i in range(40):\n {step}\nreturn given, seen"
    notes = compare(body, [[3, 1], [2, 0], [0, 0], [5, 4]])
    assert notes[0].startswith("python") and reason in notes[0]


@on_cpu
@pytest.mark.parametrize("start", ["given *= 2; row = [0]", "row = given[0]"])
def test_an_inner_list_may_have_two_names(start):
    notes = compare(f"{start}\nfor i in range(40): given[i % 4].append(len(row))", ragged())
    assert notes == ["python: a list, dict or set has two names"]


@on_cpu
def test_an_inner_list_may_be_a_global_too():
    @lw.parallel
    def grow(rows):
        for _ in range(40):
            rows[0].append(ROW[-1] + 1)

    grow([ROW])
    assert [*range(1, 42)] == ROW
    del ROW[1:]


@on_cpu
@pytest.mark.parametrize("value", ["given[3][i - 2]", "np.sum(given)"])
def test_an_error_is_pythons(value):
    compare(f"for i in range(40):\n given[0].append(i)\n x[i] = {value}", ragged())


def sum_by_halves(x):
    for _ in range(2):
        todo = [(0, x[:0].copy(), x[:0] > 1), (1, x.copy(), x > 1)]
        while todo:
            node, part, is_high = todo.pop()
            x[node % 60] += part[is_high].sum() % 3
            for side in range(2 * (len(part) > 1)):
                todo.append((2 * node + side, part[side::2], is_high[side::2]))


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
def test_a_list_may_hold_the_vectors_that_its_loop_makes(device):
    sum_by_halves(expected := copy.copy(X))
    ours, x = lw.parallel(sum_by_halves), lw.asarray(X, device=device, copy=True)
    assert [note.kind for note in ours.explain(x).notes] == ["compiled"]
    ours(x)
    assert x.tolist() == expected.tolist()


@on_cpu
@pytest.mark.parametrize(
    "step, reason",
    [
        ("a = x[:3] * i; s = [a]; a[0] = 7; x[i] = s[0][0]", "changed in place"),
        ("s = [x * i]; s[0][1:] += 1; x[i] = s[0][1]", "changed in place"),
        ("s = [x[i:]]; x[i] += 1; x[0] = s[0][0]", "holds a 1-d array"),
        ("s = [x.astype(np.float16)]; x[i] = s[0][0]", "holds a 1-d array"),
        ("s = [[x * i]]; x[i] = s[0][0][0]", "lists or arrays"),
        ("a = x * i; given.append(a); given.append(a)", "one array twice"),
        ("given.append(x * i); given.append(given[0])", "one array twice"),
        ("a = x * i\n for k in range(2): given.append(a)", "one array twice"),
        ("if i % 2 == 0: a = x * i\n given.append(a)", "one array twice"),
        ("if i == 9: return s\n a = x * i; s = [a]; s.append(a)", "one array twice"),
        ("d = {i: x * i}\n if i == 9: return d", "a dict of arrays"),
        ("s = [x * i]\n if i == 9: return s[0]", "leaves a new array"),
        ("s = [x * i, x + 1]; x[i] = np.array(s)[1, 0]", "such a list"),
    ],
)
def test_python_runs_a_loop_that_could_tell_a_vector_from_its_copy(step, reason):
    notes = compare(f"for i in range(40):\n {step}", [])
    assert notes[0].startswith("python") and reason in notes[0]


@on_cpu
@pytest.mark.parametrize(
    "loop, kind",
    [
        (
            "for i in range(40): y = y[:9] / 2 + i; given.append((i, y.astype(np.float32)))",
            "compiled",
        ),
        ("for i in range(40): y = y + given[-1][0]; given.append(y)", "compiled"),
        (
            "for i in range(40):\n if given[i % 3][1] > i: given[i % 3] = given[2] - x[i]",
            "compiled",
        ),
        ("for i in range(40): given = [x[:i] > 2, x[i:] > 9]; del given[i % 2]", "compiled"),
        (
            "given.append(x[5:])\nfor i in range(40): x[i] = given[3][0] + 1; given[0] = -x",
            "python",
        ),
    ],
)
def test_python_may_give_and_get_lists_of_vectors(loop, kind):
    body = f"y, before = np.ones(300), given[:]\n{loop}\n"
    body += "return given, [a is b for a, b in zip(given, before)]"
    assert compare(body, [X[:7], X[3:6] + 1, X[:3] * 9])[0].startswith(kind)


def neighbour_totals(x):
    near = [[] for _ in range(40)]
    for i in range(len(x)):
        near[int(x[i] * 4)].append(i)
    for i in range(40):
        for j in near[i]:
            x[j] += len(near[i])


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
def test_they_stay_packed_between_loops(device, monkeypatch):
    neighbour_totals(expected := copy.copy(X))
    monkeypatch.delattr(records.InnerLists, "items")
    monkeypatch.delattr(records.Records, "items")
    lw.parallel(neighbour_totals)(x := lw.asarray(X, device=device, copy=True))
    assert x.tolist() == expected.tolist()
