"""NumPy arrays that a parallel function makes beside Arrays on a GPU.

The expected answers are plain Python's, on NumPy arrays.
"""

import heapq
import textwrap
from collections import namedtuple

import numpy as np
import pytest

import lanewise as lw

pytestmark = pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)

X = np.arange(200.0).reshape(2, 100) % 17
START = """
out = np.zeros(x.shape[1])
tail = out[60:]
for i in prange(len(out)):
    out[i] = x[0, i] + i
"""
AGAIN = """
for k in prange(len(tail)):
    tail[k] += x[1, k]
return out, tail, np.shares_memory(out, tail), seen
"""


def bump(array):
    assert type(array) is np.ndarray
    array[-1] += 1
    return 2


Pair = namedtuple("Pair", "left size")


class CheckedPair(Pair):
    def __new__(cls, left, size):
        return super().__new__(cls, left, bump(left))


def text(value):
    with np.printoptions(floatmode="unique", threshold=10**6):
        return repr(value)


def compare(body, device):
    """Returns the bytes that a second call copies to the host."""
    source = "def f(x):\n" + textwrap.indent(body, " ")
    names = {"np": np, "lw": lw, "prange": lw.prange, "bump": bump, "heapq": heapq}
    names |= {"Pair": Pair, "CheckedPair": CheckedPair}
    exec(source, names)
    ours = lw.parallel(source=source)(names["f"])
    expected = text(names["f"](X.copy()))
    assert text(ours(lw.asarray(X, device=device))) == expected
    x = lw.asarray(X, device=device)
    with lw.profile() as profile:
        assert text(ours(x)) == expected
    return sum(row.bytes for row in profile.rows if row.name.endswith(" to host"))


@pytest.mark.parametrize(
    "step",
    [
        "seen = None",
        "seen = np.percentile(x / 7, 99.5), np.percentile(out, 100), np.quantile(out / 3, 0.37)\n"
        "seen += np.quantile(tail, 0), np.percentile(np.where(x > 3, x, np.nan), 5)",
        "at = np.arange(100) % 7; return out, out[at].sum()",
        "out[0] = tail[-1] = 7; out[1], out[2] = out[2], out[1]; seen = 0",
        "out += np.cumsum(out) + x.cumsum(axis=0)[1]; seen = np.cumprod(out[:3])[2]",
        "out[1:] += 2 * out[:-1]; out -= x[1]; seen = out[3], tail[-1]",
        "out[0] = 7; out[1] += out[2]; tail[:3] = np.arange(3); seen = out.shape, len(tail)",
        "old = out.copy(); out.fill(1); out[::-1] = old; seen = float(old @ out)",
        "grid = out.reshape(10, 10).T; grid[2] = grid.sum(axis=0); seen = np.argmax(grid), x.max()",
        "a, b = np.ones_like(x), np.full(100, 2); a[1] = a[0] + b; out += np.sum(a, 0); seen = 1",
        "for _ in 'abc': out, tail = out * 2, np.sqrt(tail * tail)\ntail, seen = out[60:], 0",
        "for j in range(1, 100): out[j] += out[j - 1] % 3\nseen = np.var(out[:1]), out.any()",
        "seen = 0.0\nfor j in prange(100): seen += out[j]",
        "part = np.zeros(100)\nfor j in prange(2): part += x[j]\nout += part; seen = 0",
        "out[:] = np.concatenate((tail, x[0, :60])); seen = np.concatenate([x, x * 2]).sum()",
        "for j in range(100): out[j] += np.random.rand() // 1\nseen = 0",
        "steps, grid = np.diff(x), np.outer(np.arange(3), out); sums = (x * x).sum(axis=0)\n"
        "for j in range(99): out[j] += steps[1, j] + grid[2, j] + sums[j]\nseen = 0",
        "at = np.arange(100) ** 2 % 91; counts = np.bincount(at, minlength=100)\n"
        "out += counts; seen = 0",
        "at = np.arange(100) % 7; out[:7] = np.bincount(at, x[1]) + np.unique(at)\n"
        "seen = np.ptp(x), np.median(x), np.median(out[1:]), np.count_nonzero(x)",
        "rows, columns = np.nonzero(x); (at,) = np.where(out > 9); near = x[1].nonzero()[0]\n"
        "seen = rows.sum(), columns.sum(), at.sum(), near.sum(), np.where(x > 3)[1].sum()",
        "out += np.convolve(x[0], tail)[20:120] + np.correlate(x[1], x[0, :6], 'same'); seen = 0",
        "out += np.searchsorted(np.sort(out), x[0], side='right'); seen = 0",
        "near = [x[0, j] * 2 for j in range(100) if x[1, j] > 3]; heapq.heapify(near)\n"
        "for j in range(50): out[j] = heapq.heappop(near)\nseen = 0",
        "out[:2], tail[:] = x[:, 0].copy(), np.cumsum(x[1, :40]); seen = 0",
        "low = np.sort(out); rows = x.T[np.argsort(x[0], kind='stable')]; tail.sort()\n"
        "for j in range(100): out[j] += low[j] * rows[j, 1]\nseen = 0",
        "for j in range(100): out[j] = min([out[k] for k in range(j + 1)])\nseen = 0",
        "ends = np.arange(0, 2001, 20); long = np.zeros(2000)\n"
        "for j in range(100): long[ends[j] : ends[j + 1]] = out[j]\nseen = long.sum()",
        "items = [0]\nfor j in range(100): items.append(j % 7)\nitems.append(3)\n"
        "seen = len(items)\nfor j in items: out[j] += 1\nat = np.array(items); out += at[2:]",
        "for j in range(99): part = list(range(j)); out[j] = len([k for k in part if k])\nseen = 0",
        "for c in 'ab':\n items = [0]\n for v in out: items.append(v)\n"
        " for j in range(100): out[j] += items[-j]\nseen = 0",
        "d = {}\nfor j in range(200):\n d[j] = out[j // 2]; d.pop(j // 3, 0.0)\n"
        "seen = len(d)\nfor key in d: seen += key",
        "a = np.vstack((out, x)); b = np.hstack([a, np.column_stack((x[:, 0], x[:, 1:3]))[:1].T])\n"
        "c = np.concatenate((np.stack((b, b), -1), np.dstack((b, b > 3))), axis=1)\n"
        "out += c[1, 51:151, 1] + np.concatenate(([0], out))[:-1]; seen = 0",
        "at = np.arange(100) ** 2 % 91 - 9; out[at] = x[1]; out[at] += 1; out[out > 9] *= 2\n"
        "grid = x * 1; grid[x > 9] = -1; grid.T[at] = x[:, 5]; out += grid[1]; seen = 0",
        "at = np.argwhere(x > 3); counts, edges = np.histogram(x, 100, (1, 9))\n"
        "out += at[:100, 1] + counts + edges[1:] + np.interp(x[0], edges, edges**2); seen = 0",
        "grid = np.triu(np.full((100, 100), 2.0)); out += grid[3]; seen = 0",
        "at = {j * j: j for j in range(100)}; odd = {k for k in at if k % 2}\n"
        "for j in range(100): out[j] += at[j * j] + (j in odd)\nseen = 0",
        "items = []\nfor c in 'ab':\n str(c)\n for v in out: items.append(v)\n"
        "at = np.array(items); out += at[100:]; seen = 0",
        "near = [[] for _ in out]\nfor j in range(900): near[j * j % 100].append((j, x[0, 3]))\n"
        "for j in range(100): near[j].append((1, 2.0 * out[j])); near[j - 1] = near[j // 2]\n"
        "for j in range(100): out[j] += near[j][-1][1] + len(near[j])\nseen = 0",
        "d = {}\nfor j in range(900): d.setdefault(j % 91, []).append(out[j // 9])\n"
        "for j in range(40): out[j] += sum(d.pop(2 * j))\n"
        "for j in d: out[j] += d[j][-1]\nseen = 0",
        "w = np.arange(100, dtype=np.float32) / 7\nfor s in range(70):\n out[:] *= 1.5\n"
        " for j in prange(100): out[j] += 1\n out[s // 2] += w[s] * 0.1 - x[1, -s] / 3\n"
        " w[s + 1] = -tail[0] * s\nseen = 0",
        "items = [0.1]\nfor v in out: items.append(v / 7)\nseen = sum(items), max(items)",
        "def left(j): return out[j - 1]\nfor j in range(100): out[j] += left(j) % 3\nseen = 0",
        "row = x[0]; high = row[row > 1]\nfor j in prange(80): out[j] += high[j]\nseen = 0",
        "up = np.arange(100.0); seen = [np.searchsorted(up, 7, 'right'), up.searchsorted(np.nan)]",
        "d = {}\nfor j in range(100): d[j * j % 97 + 99 * (j % 2)] = out[j]\n"
        "keys = sorted(d.keys()); values = list(d.values()); values.sort(reverse=True)\n"
        "odd = set([k for k in keys if k % 2]); heapq.heapify(values)\n"
        "for j in range(len(d)): out[j] += keys[j] * values[j] + (j in odd)\nseen = 0",
        "high = {j for j in range(100) if out[j] > 9}\ndef is_high(j): return j in high\n"
        "for j in range(100): out[j] += is_high(j - 1)\nseen = 0",
        "w = np.ones_like(x[0]) if len(x) else None; t = None if x.ndim < 2 else (w, out * 2)\n"
        "for c in 'ab': out += t[0] if c == 'a' else t[1]\nseen = 0",
        "holes = np.where(x > 3, x, np.nan).T; seen = np.nanmedian(holes), np.nanmax(x > 3)\n"
        "seen += np.nanmin(holes), np.nanmean(holes), np.nanstd(holes) // 1, np.nanvar(tail[:1])",
        "at = np.arange(100) % 7; w = np.clip(out, 2, 50.5) + np.clip(-out, -9, None)\n"
        "out[:7] = np.bincount(at, weights=w); flat = np.full(100, 2.0); zeros = flat * -0.0\n"
        "seen = np.average(out, weights=flat), np.average(at), np.var(at[:98]), np.std(at < 9)\n"
        "out += np.copysign(1, np.clip(zeros, 0.0, 1)) + np.copysign(2, np.clip(zeros, None, 1))",
        "z = np.array([1, 1j, -1, -2j] * 25); seen = np.angle(z[::-1])[1]\n"
        "out += np.angle(z, True) + np.angle(x[0] - 3, deg=True)",
        "out += np.vander(x[0] / 7, 6)[:, 0] + np.vander(np.arange(100), increasing=True)[3]\n"
        "seen = 0",
        "same, part = np.ascontiguousarray(out), np.ascontiguousarray(x[:, 1:]); part += 1\n"
        "same[1:] += part[1] + np.ascontiguousarray(x)[0, 1:]; seen = 0",
    ],
)
def test_only_the_result_and_numbers_come_to_the_host(device, step):
    assert 800 <= compare(START + step + AGAIN, device) <= 800 + 512


@pytest.mark.parametrize(
    "step",
    [
        "seen = bump(tail)",
        "out[:2], out[bump(out)], tail[[0, 1]] = out[3:5], 1, [2, 3]; seen = 0",
        "seen = [out, tail.T]; seen[0][0] = -1",
        "seen = out + bump(out)",
        "twice = out * 2; n = bump(out); seen = twice + n",
        "twice = out * 2; pair = (out, 1); pair[0][0] = 5; seen = twice",
        "out[bump(out)] += bump(tail); seen = out[:3]",
        "out[out > 50] = [0]; seen = out[[1, 2]], out[0, ...]",
        "out += [1] * 100; seen = out.argsort(), out.sum(dtype=int), out.astype(np.int8)",
        "seen = {}\nfor j in range(100): seen[str(j % 3)] = out[j]; out[j] += 1; tail *= 1",
        "seen = []\nfor j in range(100): seen.append(str(0 if j < 5 else j < 50 or tail))",
        "seen = []\nfor j in 'ab':\n for row in tail: seen.append(f'{row}')",
        "seen = [v for v in out], (lambda: tail[0])()",
        "out.fill(out.tolist()[5]); seen = np.array(out), np.zeros_like(tail, object)",
        "seen = []\nfor j in range(100):\n if out[j] % 2: seen.append((j, x[0, j]))",
        "for j in range(40): pair = tail, out[j:]\nseen = bump(pair[0]), pair",
        "for j in range(40):\n if j == 30: return tail[j:], j",
        "for j in range(40): seen = x[0, :3] * 1j + out[j]\nseen = np.asarray(seen).tolist()",
        "seen = []\nfor j in range(5): seen.append(str(j + (bump(out) if j > 2 else j)))",
        "seen = [[bump(out) for _ in range(j)] + [out[j] - 1] for j in range(50)]",
        "d = {}\nfor j in range(99): d[j] = out[j]; d.pop(j // 3, 0.0)\nseen = np.array(d), d",
        "seen = np.diff(x.T > 3), np.diff(x, 2), np.diff(x[:, :1])",
        "seen = np.diff(x.reshape(10, 20).T).strides, np.diff(x[:, ::-1]).strides",
        "seen = np.outer(x[:, :2], tail), np.outer(x[0, ::9] > 3, out[:3]), np.outer([1], tail)",
        "seen = np.nonzero(x), x[np.where(x > 9)], np.where(x > 99), [*x.nonzero()]",
        "rows, columns = np.nonzero(x); rows += 1; seen = [rows], (lambda: columns)()",
        "seen = np.median(np.append(out, np.nan)), np.median(x > 3), np.ptp(x, 0), np.unique(x)",
        "column = np.ones((3, 4), order='F'); seen = column * 2, (column + 1).flags.f_contiguous",
        "seen = np.hstack((x.T, x.T)).strides, np.argwhere(x).strides, np.concatenate([x], None)",
        "seen = np.argwhere(x > 99), np.histogram(out), np.histogram(x, [0, 1, 5]), x[x > 99]",
        "up = np.arange(4.0); seen = [np.interp(x[0] / 4 - 1, p, up * -0.0) for p in (up, -up)]\n"
        "seen += [np.interp(x[0, :3], up, np.array([-0.0, 1, np.inf, 2]))]",
        "seen = [[] for _ in out]\nfor j in range(900): seen[j * j % 100].append(out[j // 9])\n"
        "for j in range(100): seen[j].append(j); out[j] += len(seen[j])\n"
        "for j in range(40): seen.append([out[j]])\nfor j in range(140): seen[j].reverse()",
        "m, n, at = np.ones((3, 3)), np.ones(3, int), np.arange(3)\nfor s in range(3):\n"
        " for j in prange(100): out[j] += 1\n"
        " m[s] += out[s]; n[s] += out[s] / 3; out[at] += m[0, s]\nseen = m, n",
        "items = []\nfor v in out: items.append(v)\nseen = min(items), items.append('a')\n"
        "try: sum(items)\nexcept TypeError as error: seen = seen, type(error)",
        "def f(): return bump(part)\nseen = []\n"
        "for j in range(3): part = np.ones(3) * out[j]; seen.append((str(f()), part))",
        "def f(): return bump(late)\ntry: f()\nexcept NameError: late = out\nseen = f()",
        "def f(): yield type(part)\npart = 0; g = f(); part = np.ones(3); seen = next(g)",
        "up = np.arange(9); seen = [str(np.searchsorted(up, v)) for v in (2.5, True, 2**70)]",
        "at = np.arange(100)[::-1] * 1; at[at] = at; out[at] = out; seen = at",
        "w = np.zeros(100); sums = np.ones(100); seen = np.cumsum(out, out=sums) is sums\n"
        "try: np.average(out, weights=w)\n"
        "except ZeroDivisionError: seen = np.clip(x.T, 1, 3).strides",
        "seen = np.nanmedian(x, axis=0), np.vander(tail[:2], 0), np.angle(x.T + 0j).strides",
        "a = [v for v in out]; b = sorted(a, key=lambda v: -v); a.append(np.nan); a.sort()\n"
        "c = set(b)\nfor j in range(100): out[j] += b[j] + (j in c)\nseen = a, b, c",
        "s = set()\ndef f(): return str(s), type(s)\nfor j in range(400):\n"
        " if j < 200: s.add(j * 7919 % 1009)\n"
        " elif j < 392 + out[0]: s.discard((j - 200) * 7919 % 1009)\nseen = f()",
        "seen = np.ascontiguousarray(out) is out, np.ascontiguousarray(x.T).strides",
        "seen = np.linalg.pinv(np.outer(tail, x[0, 1:3])), np.linalg.pinv(x)",
    ],
)
def test_any_other_use_sees_a_numpy_array(device, step):
    compare(START + step + AGAIN, device)


@pytest.mark.parametrize(
    "step",
    [
        "t = out, np.ones(100); t[0][:] += t[1]; a, b = t; a += b; seen = len(t)",
        "t = out, np.ones(100)\nfor j in prange(100): t[0][j] += t[1][j]\nseen = 0",
        "t = out, np.ones(100)\nfor j in range(100): t[0][j] += t[0][j - 1] + t[1][j]\nseen = 0",
        "t = Pair(out, size=np.ones(100)); t.left[:] += t.size\n"
        "for j in prange(100): t.left[j] += t.size[j]\nseen = 0",
        "a = [x[0]]; a.append(out * 2); b = a; a[1] += a[0]; a[0] = a[1]; out += b[0]; seen = 0",
        "a = [np.full(100, j) for j in range(3)]; out += np.stack(a).sum(axis=0); seen = 0",
        "a = [np.zeros(3) * 0, out]\nfor b in a:\n for j in prange(len(b)): b[j] += 1\nseen = 0",
        "t = out, out * 2\nfor c in 'abc':\n a, b = t; b[:] = a + 1; t = b, a\nseen = 0",
        "at = np.nonzero(x > 3); seen = at[0].sum(), at[1].sum()",
    ],
)
def test_arrays_stay_on_the_device_in_a_tuple_or_list(device, step):
    assert compare(START + step + AGAIN, device) <= 800 + 512


@pytest.mark.parametrize(
    "step",
    [
        "t = out, tail; u = t; seen = [t, u]; seen = seen[0] is seen[1], t[0] is out, type(t)",
        "a = [out]; seen = {0: a}; a.append(x[0, :3].cumsum()); a[0] = tail * 2; bump(seen[0][1])",
        "a = [out]; a.append(a); a += [tail]; seen = a[1] is a, bump(a[2])",
        "a = [out, tail]; part = slice(1); seen = bump(a[part][0])",
        "t = out, 1\ntry: t[0] += 1\nexcept TypeError as error: seen = repr(error)",
        "a = [out]\ntry: b, c = a\nexcept ValueError as error: seen = repr(error)",
        "t = Pair(out, tail); seen = t._asdict(), CheckedPair(tail * 2, 0)",
        "a = [1, 2, 3, out]; seen = []\nfor b in a:\n c = b\n if len(a): seen.append(str(type(c)))",
        "a = [1.0, out, 2.0]; seen = []\nfor j in range(3): seen.append(str(type(a[j])))",
        "a = [out]\nfor j in range(40): b = a\nb.append(tail * 2); a.append(out * 2); seen = b",
    ],
)
def test_other_code_sees_one_tuple_or_list_of_numpy_arrays(device, step):
    compare(START + step + AGAIN, device)


def new_levels(x):
    levels = [np.zeros(len(x))]
    add_level(levels, x)
    return levels


def add_level(levels, x):
    levels.append(levels[-1] + x)


def total_of_levels(x):
    levels = new_levels(x)
    add_level(levels, x)
    return levels[1].sum() + levels[2].sum()


def test_a_list_of_arrays_passes_through_helpers(device):
    x = lw.asarray(X[0], device=device)
    with lw.profile() as profile:
        assert lw.parallel(total_of_levels)(x) == total_of_levels(X[0])
    assert sum(row.bytes for row in profile.rows if row.name.endswith(" to host")) <= 512


def weigh(x):
    weights = np.arange(3.0)

    def weight(j):
        return weights[j]

    for j in lw.prange(3):
        x[j] *= weight(j)
    return x.sum()


def test_a_prange_loop_captures_an_array_through_a_nested_function(device):
    assert lw.parallel(weigh)(lw.ones(3, device=device)) == weigh(np.ones(3))


def class_of(value, depth):
    return class_of(value, depth=depth - 1) if depth else str(type(value))


def classes_in_a_loop(x):
    out, seen = np.zeros(3), []
    out.tolist()
    for _ in "abc":
        seen.append(class_of(out, depth=0))
    return seen


def test_a_call_with_keywords_gets_a_numpy_array_in_every_trip(device):
    assert lw.parallel(classes_in_a_loop)(lw.ones(1, device=device)) == classes_in_a_loop(None)


@pytest.mark.parametrize("name", ["convolve", "correlate"])
def test_windows_slide_as_in_numpy(device, name):
    body = f"""
seen = []
for mode in "full", "same", "valid":
    for n, m in (7, 4), (8, 3), (4, 7), (3, 8), (4, 4):
        seen.append((mode, np.{name}(x[0, 1 : 1 + n], x[1, :m], mode)))
return seen, np.{name}(x[0], np.array([np.inf, 1]), "full"), np.{name}(x[0] > 3, x[1, :4] > 3)"""
    compare(body, device)


@pytest.mark.parametrize(
    "step", ["seen = x[0][out > 50].sum()", "out[:2] = x.T[np.arange(2) - 1].sum(0); seen = 0"]
)
def test_a_vector_selects_rows_on_the_device(device, step):
    assert compare(START + step + AGAIN, device) <= 800 + 512


@pytest.mark.parametrize(
    "step",
    [
        "out[np.arange(101)] = 1",
        "out[x[0] > 3] = x[1]",
        "out[x[0, 1:] > 3] = 1",
        "at = np.zeros(100, np.int8); at[out > 3] = 300",
        "np.stack((x, out), 2)",
        "np.hstack((x, out))",
        "np.histogram(x, 3, (2, 1))",
        "np.linalg.inv(x[:, :3])",
        "np.linalg.solve(np.outer(x[0, :3], x[1, :3]), out[:3])",
    ],
)
def test_an_error_is_numpys_and_changes_nothing(device, step):
    guarded = f"try: {step}\nexcept Exception as error: seen = repr(error)"
    compare(START + guarded + AGAIN, device)


def solves(a, b):
    x, inverse = np.linalg.solve(a[:20], b[:20]), np.linalg.inv(a[:20])
    return (abs(x - 1).sum(), abs(inverse - 1).sum()), ()


def fits(a, b):
    return np.linalg.lstsq(a[:, :2], b), np.linalg.lstsq(a[:200, :2] * np.array([1, 0]), b[:200])


@pytest.mark.parametrize("function", [solves, fits])
@pytest.mark.parametrize(("unit", "sides"), [(1, ()), (1 + 2j, (1,)), (1, (2,))])
def test_a_linear_system_is_not_copied_to_the_host(device, function, unit, sides):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(20_000, 20)) + unit) ** 2, rng.normal(size=(20_000, *sides))
    arrays = [lw.asarray(x, device=device) for x in (a, b)]
    with lw.profile() as profile:
        found = lw.parallel(function)(*arrays)
    for ours, numpys in zip(sum(found, ()), sum(function(a, b), ()), strict=True):
        np.testing.assert_allclose(ours, numpys, rtol=1e-9, atol=1e-12, strict=True)
    assert sum(row.bytes for row in profile.rows if row.name.endswith(" to host")) <= 512


@pytest.mark.parametrize("rows", [6, 300])
def test_a_pseudo_inverse_is_not_copied_to_the_host(device, rows):
    def fit(x):
        return np.linalg.pinv(np.vander(x, 6))

    x = np.linspace(0, 1, rows)
    on_device = lw.asarray(x, device=device)
    with lw.profile() as profile:
        found = lw.parallel(fit)(on_device)
    np.testing.assert_allclose(found, fit(x), rtol=1e-9, atol=1e-9, strict=True)
    copied = sum(row.bytes for row in profile.rows if row.name.endswith(" to host"))
    assert copied <= found.nbytes + 40


def test_it_may_meet_an_array_on_another_device(device):
    @lw.parallel
    def mix(x):
        first, second, near = np.ones(3), np.ones(3), lw.ones(3, device="cpu")
        for i in lw.prange(3):
            near[i] += first[i]
        return near + 2 * second

    result = mix(lw.zeros(1))
    assert (str(result.device), result.tolist()) == ("cpu", [4, 4, 4])
