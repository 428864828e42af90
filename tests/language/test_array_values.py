"""Expressions of whole arrays, and NumPy's functions of them, against NumPy itself."""

import pickle
import warnings

import numpy as np
import pytest
from language.support import define

import lanewise as lw
from lanewise.errors import BoundsError, CompileError, KernelValueError, ResourceError
from lanewise.ir import nodes as ir
from lanewise.jit.launch import Launch

ITEMS = 5


@lw.kernel
def each_item(item, function, arguments, outs):
    i = item.get_id(0)
    results = function(*tuple(argument[i] for argument in arguments))
    results = results if isinstance(results, tuple) else (results,)
    for out, result in zip(outs, results, strict=True):
        assert np.shape(result) == out.shape[1:]
        assert result.dtype == out.dtype
        out[i] = result


def assert_as_in_numpy(function, *arguments, tolerance=1e-12):
    """Each work-item calls `function` on its own part of each argument, which it may change."""
    after = [argument.copy() for argument in arguments]
    with np.errstate(all="ignore"):
        rows = [function(*parts) for parts in zip(*after, strict=True)]
    rows = [row if isinstance(row, tuple) else (row,) for row in rows]
    expected = [np.array(column) for column in zip(*rows, strict=True)]
    outs, given = [*map(lw.asarray, map(np.zeros_like, expected))], [*map(lw.asarray, arguments)]
    given = [x.copy() for x in given]
    each_item[len(rows)](function, tuple(given), tuple(outs))
    for at, (got, wanted) in enumerate(zip(outs + given, expected + after, strict=True)):
        np.testing.assert_allclose(lw.asnumpy(got), wanted, tolerance, tolerance, err_msg=str(at))


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=(ITEMS, *shape))


def operands(n):
    picks = np.random.default_rng(n).integers(-n, n, (ITEMS, n), np.int32)
    return floats(n), floats(n, seed=1), floats(n, n), picks


def function_of(body):
    lines = "".join(f"\n    {line}" for line in body.strip("\n").split("\n"))
    return define(f"def f(x, y, m, k):{lines}", "f")


SIZES = pytest.mark.parametrize("n", [3, 17], ids=["registers", "loops"])

ON_EVERY_DEVICE = {
    "operators": "return 2 * x - y / 3, -m + x, x[:, None] * y, (x > y) & ~(k < 0), k // 2 << 1",
    "reductions": "return (x * y).sum(), m.max(0), m.min(), np.argmax(x), k.sum(), m.mean(axis=1)",
    "products": "return x @ y, m @ x, x @ m, m[:, :2].T @ m, np.linalg.norm(x - y)",
    "sorting": "return np.sort(x), np.argsort(k, kind='stable'), np.searchsorted(np.sort(x), y)",
    "picking": "m[k, 0] = 1\nx[x < 0] = 0\nreturn x[k] * y, y[y > 0].sum()",
    "overlapping": "x[1:] += x[:-1]\ny[:] = y[::-1]\nm -= m[0]\nm[0] = m[:, 1]\nreturn x[0]",
    "carried": """
v, before = np.ones(len(x)), y
for step in range(k[0] % 4):
    before, v = v, m @ v
    v /= np.linalg.norm(v)
    if v[0] < 0:
        v = -v
return v, before""",
}

IN_THE_FRONT_END = {
    "ufuncs": "return np.exp(x), np.maximum(x, 0), abs(k), np.where(x > 0, x, y), np.modf(x)[0]",
    "clip": "return np.clip(x, -1, y), x.clip(min=0), np.clip(k, None, 1), np.round(x, 1)",
    "types": "return k * 2, k / 2, x.astype(np.float32) * 0.5, np.int8(k), (x > 0) + (y > 0)",
    "complex": "z = x + 1j * y\nw = z * z\nreturn w, abs(w), w.imag, np.real(w), np.vdot(z, w)",
    "out": "np.add(x, y, out=x)\nnp.negative(y, y)\nreturn np.dot(m, x, out=np.empty(len(x)))",
    "literals": "return x[:3] + (1, 2, 3), np.array([[x[0], 1], [2, y[0]]]), np.array([x, y])",
    "makers": "n = len(x)\nreturn np.zeros(n, np.int8), np.ones((2, n)), np.full(n, "
    "k[0]), np.eye(n)",
    "like": "return np.zeros_like(k), np.ones_like(m), np.full_like(k, 2.5), "
    "np.full((2, len(x)), x)",
    "ranges": "n = len(x)\nreturn np.arange(n), np.arange(1, n, 0.5), "
    "np.arange(2.0), np.linspace(x[0], y[0], n)",
    "nanprod": "return np.nanprod(np.where(m > m.mean(), np.nan, m), 0)",
    "reshape": "t = m * 2\nreturn m.reshape(-1), t.reshape(1, -1), m.T.ravel(), t.T.flatten()",
    "views": "m.ravel()[1] = 7\nm.T[0] *= 2\nnp.flip(x)[0] = 5\nm.T.reshape(-1)[2] = 9\nreturn x",
    "rows": "m[1:].reshape(-1)[:] = m[:-1].reshape(-1)\nm[1, 1:] = m[0, :-1]\nreturn x",
    "diagonals": "return np.diag(m), np.diag(x, 1), np.trace(m), np.triu(m), m.diagonal(-1)",
    "joined": "return np.concatenate((x, k)), np.stack([x, y], 1), np.vstack((m, "
    "x)), np.append(x, 1)",
    "shifted": "return np.diff(x), np.diff(m, 2, 0), np.roll(x, k[0]), np.repeat(k, "
    "2), np.tile(k, (2, 2))",
    "statistics": "return x.var(), m.std(0, ddof=1), np.ptp(k), np.median(x), np.percentile(y, 30)",
    "axes": "return m.sum((0, 1)), m.prod(-1), m - m.max(1, keepdims=True), "
    "m.argmin(0), m.argmax()",
    "tests": "return (x > 0).any(), np.all(m > -1, axis=0), np.sum(k > 0), np.average(x, 0, y)",
    "nan": "x[1] = np.nan\nreturn x.max(), x.argmin(), np.sort(x), np.nanmax(x), np.nanmean(x)",
    "scans": "return x.cumsum(), np.cumsum(m, 0), np.cumprod(k[:3]), np.cumsum(m)",
    "outer": "return np.outer(x, k), np.cross(x[:3], y[:3]), np.cross(m[:, :3], "
    "x[:3]), np.dot(2, x)",
    "norms": "return tuple(np.linalg.norm(a, p) for a in (x, m) for p in (None, 1, np.inf))",
    "stacks": "s = np.array([m[:2], m[-2:]])\nreturn s @ m[:, :2], s @ x, x[:2] @ s",
    "signals": "return np.convolve(x, y[:2], 'same'), np.interp(x, np.sort(y), k)",
    "bins": "return np.correlate(x, y[:2]), np.correlate(y[:2], x), np.digitize(x, np.sort(y))",
    "fitting": "a = m[:, :2]\nc, left, rank, s = np.linalg.lstsq(a, x)\n"
    "return c, left, s, np.linalg.pinv(a[:1]), np.linalg.matrix_power(a[:2], k[0] % 5)",
    "indices": "return m[k], m[:, k], m[k, k], m[k[:, None], k], x[[0, 2]], np.take(x, k)",
    "masks": "m[m > 1] *= 2\nm[x > 0] = y\nm[:, y > 0] = 3\nreturn np.where(x > 0)[0].sum()",
    "scatter": "x[k] += 1\ny[k[:2]] = y[:2]\nreturn np.bincount(k % 3, minlength=3)",
    "ndindex": "for i, j in np.ndindex(m[1:].shape):\n    m[i, j] += i - j\nreturn x",
    "counts": "u, c = np.unique(k, return_counts=True)\nh, edges = np.histogram(x, 4)\n"
    "return u @ c, h, edges, np.isin(k, (1, 2)), np.argwhere(m > 0).sum(0)",
    "estimates": "y[1] = np.nan\nreturn np.corrcoef(x, k), np.cov(m[:2]), np.nanstd(y), "
    "np.nanmedian(y), np.trapezoid(x), np.polyval(x[:3], k)",
    "counted": "c = 0\nfor row in m:\n    for z in row:\n        c += z > 0\n"
    "t = np.ones(c)\nt[:2] = 3\nreturn t.sum()",
    "results do not alias": "t = x + 1\nx[0] = 9\nu = t[1:]\nt[1] = 4\nc = t.copy()\nt[0] = 2\n"
    "return u, c",
    "operand changes in a loop": "t = x * 2\nfor j in range(len(x)):\n    x[j] = t[-j]\nreturn x",
    "alias through a branch": "t = x if k[0] > 0 else x + 1\nt[0] = 5\nreturn t",
    "alias through a loop": "t = x\nfor _ in range(k[0] % 2):\n    t = t + 1\nx[0] = 5\nreturn t",
    "alias of a temporary": "a, b = x + 1, y + 1\nt = a if k[0] > 0 else b\nt += 1\nreturn a, b",
    "swapping": "a, b = x + 1, y\nfor _ in range(k[0] % 3):\n    a, b = b, a\n"
    "    a += 1\nreturn a, b",
    "returned from a loop": "for row in m:\n    if row[0] > 0:\n"
    "        return row * 2\nreturn x + y",
    "made in a while": "while abs(x).max() > 0.1:\n    x = x / 2\nreturn x",
    "filtered in a loop": "for j in range(3):\n    if k[j] > 0:\n        x = x[x >= np.median(x)]\n"
    "return np.median(x)",
    "shortened in a loop": "while len(x) > 1:\n    x = x[:-1] * 0.3 + x[1:] * 0.7\nreturn x[0]",
    "ties and NaN": "m[:] = m > 0\na = m.argmax(), m.T.argmin()\nm[2, 0] = m[1, 2] = np.nan\n"
    "return *a, m.argmin(), m.T.argmax(), m.argmax(1), np.full(len(x), np.inf).argmin()",
    "edges": "e = np.array([-9, -1, -1, 0, 2.5])\n"
    "return np.histogram(k, e)[0], np.histogram(k, 6)[0]",
    "long masks": "z = np.sin(np.arange(200.0) * x[0])\nz[64:128], z[128:192] = -1, 1\n"
    "grid = z.reshape(100, 2)\nreturn z[z > 0] @ np.flatnonzero(z > 0), grid[z[::2] > 0].sum(0)",
    "long histogram": "z = np.linspace(x[0], x[0] + 7, 301)\n"
    "return np.histogram(z, 20)[0], np.histogram(z, 10, (x[0] + 1, x[0] + 3))[0]",
    "windows": "n = len(x)\nw = np.lib.stride_tricks.sliding_window_view\n"
    "return w(x, 2).max(1), w(m, (2, 3))[-1], np.hanning(n), np.hamming(1), np.blackman(n)",
    "grids": "n = len(x)\nreturn *np.meshgrid(x, k[:2]), np.meshgrid(x, k[:2], indexing='ij')[1], "
    "np.logspace(0, x[0], n), np.vander(k, 3), np.tri(n, 2, 1), np.triu_indices(n, 1)[1], "
    "np.tril_indices(n)[0], np.kron(m[:2], k[:2])",
    "turned": "np.fill_diagonal(m, y[:2])\nnp.fliplr(m)[0, 0] = 3\n"
    "return np.flipud(m), np.rot90(m[:2]), np.rot90(m[:2], -1), m[:1].squeeze(0), np.ediff1d(m)",
    "split": "a, b = np.split(m[:, :2], 2, 1)\n"
    "return a, b, np.array_split(m, 2)[1], np.split(m, [1, 2])[1], np.dstack((m, m))",
    "split by name": "np.hsplit(m, [1])[1][0] = np.vsplit(m, [2])[1][0, 0]\n"
    "np.dsplit(np.atleast_3d(m), 1)[0][1] = 7\n"
    "return np.hsplit(x[:2], 2)[1], np.atleast_3d(k), np.atleast_3d(x[0])",
    "trimmed": "x[0] = x[-1] = 0\nx *= y > 0\nnp.trim_zeros(x)[:1] = 7\n"
    "return tuple(np.int64(len(np.trim_zeros(x, ends))) for ends in ('fb', 'f', 'b'))",
    "resized": "a = np.resize(x, len(x))\na[0] = 7\n"
    "return a, np.resize(m.T, (2, 5)), np.resize(k[:0], 2), np.resize(k[0], (1, 2))",
    "more windows": "n = len(x)\nreturn np.bartlett(n), np.bartlett(1), np.bartlett(0), "
    "np.kaiser(n, 9 * x[0]), np.kaiser(np.uint8(4), 300), np.kaiser(1, 5.0)",
    "triangles": "return *np.tril_indices_from(m[1:]), *np.triu_indices_from(m[:, 1:], 1)",
    "kinds": "z = x + 1j * (y > 0)\nreturn np.iscomplex(z), np.isreal(z), np.iscomplex(k), "
    "np.isreal(z[0]), np.isreal(x > 0), np.array([np.iscomplexobj(z), np.iscomplexobj(1.0), "
    "np.isrealobj(z[0]), np.isrealobj(m), np.isscalar(x), np.isscalar(k[0]), np.isscalar((1,))])",
    "in one set": "a = np.setxor1d(k, k[1:] + 1)\nx[:2] = y[0] = np.nan\n"
    "return a @ np.arange(len(a)), np.setxor1d(x, y), np.setxor1d(k[:0], k[:0])",
    "rising powers": "p = np.polynomial.polynomial.polyval\n"
    "return p(m, x[:3]), p(k, (1, 2, 3)), p(0.5, np.float32(k[:2])), p(x[0], 2)",
    "spaced": "return np.unwrap(9 * x), np.unwrap(m, axis=0, period=1), np.geomspace(-2, -9, 5)",
    "into": "np.dot(m, x, y)\nreturn np.diagflat(y[:2], 1)",
    "edited": "return np.delete(x, k[0]), np.delete(m, [0, -1], 1), np.insert(k, k[0], 2.5)",
    "chosen": "return np.take_along_axis(m, m.argsort(0), 0), np.extract(m > 0, m.T).sum(), "
    "np.select([x > 0, y > 0], [x, k]), np.isposinf(1 / (x * 0)), np.isneginf(1 / (x * 0))",
    "sets": "a, b = np.intersect1d(k, k[1:] + 1), np.setdiff1d(k, k[:1])\n"
    "return a.sum(), b @ np.arange(len(b)), np.union1d(k, x[:2]).cumsum().sum()",
    "past NaN": "m[1, 1] = np.nan\nreturn np.nanargmin(m), np.nanargmax(m, 0), np.nancumsum(m, 1), "
    "np.nancumprod(m[1]), np.nanpercentile(m, 30, 0), np.percentile(x, (25, 75))",
    "factors": "a = m[:, :3]\nq, r = np.linalg.qr(a)\na[:, 2] = a[:, 0]\nreturn q, r, "
    "*np.linalg.slogdet(m + np.eye(len(m))), np.linalg.cond(a[:2, :2]), np.linalg.matrix_rank(a)",
    "comprehensions": "a = np.array([x[j] * y[-j] for j in range(len(x))])\n"
    "b = np.asarray([j for j, z in enumerate(k[k[0] :]) if z > 0], np.float32)\n"
    "return a, b.sum(), np.array([z > 0 for z in x]), np.nanpercentile(m, np.array([10, 90]))",
    "bounded lengths": "t = x[: k[0]].copy()\nt.sort()\nu = np.zeros(k[0] % 5)\nu += 1\n"
    "return t[:1].sum() + u.sum()",
}

#: These do not depend on whether the arrays fit in registers.
LESS_USUAL_ARGUMENTS = {
    "whole steps": "return np.linspace(-1, 1, 4, dtype=int), np.arange(0.5, 4, 1.5, dtype=int)",
    "narrow ends": "ends = np.int8([-100, 120])\n"
    "return np.linspace(ends[0], ends[1], 3), np.interp(np.int8(k + 50), ends, x[:2])",
    "infinite points": "return np.interp(x, [-9, 0, 9], [np.inf, np.inf, 1])",
    "unsigned counts": "return np.hamming(np.uint8(5)), np.triu_indices(3, np.uint8(0))[1]",
    "nothing to fill with": "np.fill_diagonal(m, x[:0])\nreturn m",
    "one bound by name": "return x.clip(0, max=0.5)",
    "weights": "u = np.uint8(k + 200)\nreturn np.average(u, weights=u), "
    "np.average(m, 1, y, keepdims=True), np.average(np.array([m, -m]), (2, 1), m * m)",
    "huge weights": "return np.average(k, weights=np.full(3, 2**62))",
    "a half power": "x[0] = -np.inf\nreturn x ** 0.5, np.float32(y) ** 0.5 > 1",
    "no freedom": "return np.nanvar(x, ddof=3), np.sum(x, ())",
    "bools as places": "return np.take(x, k > 0)",
    "inner": "return np.inner(2.0, m[:2]), np.inner(x, np.array([m, m.T]))",
    "a tiny column": "q, r = np.linalg.qr(m * np.array([1e-170, 1, 1]))\nreturn q, r[0, 0] * 1e170",
    "real roots": "return np.roots([0, 1, -3, 2, 0]), np.roots((1, -2, 1)), np.roots(x[:1])",
    "wide pinv": "return np.linalg.pinv(m[:2], 0.0)",
    "narrow weights": "return np.average(k, weights=np.float32(y))",
    "extremes cast to out": "return np.max(m * 9, axis=0, out=k)",
    "outs": "np.add(x, y, out=(x,))\nreturn np.modf(y, out=(m[0], None))",
    "totals in out's type": "np.cumprod(np.int64(k) + 2**40, out=x)\nreturn np.sum("
    "np.float32(m), 0, out=y)",
    "other forms": "return np.tril(x), np.triu(k, 1), np.tile(x, [2, 2]), "
    "np.bincount(k > 0, minlength=2)",
    "array by name": "return np.isclose(x, y, atol=abs(m[0]))",
    "no copy needed": "np.float64(x)[0] = y.conj()[1] = 7\nreturn x",
    "copies that change": "a, b = m[:, : k[0] % 2 + 1].ravel(), m.T.reshape(-1)\n"
    "a[0] = b[1] = m[1, 0] = 7\nreturn a.sum(), b",
    "reshaped in part": "m[:, 1:].reshape(3, 2, 1)[1] = 7\n"
    "m.T.reshape(1, 3, 3)[0, 0] = 8\nreturn x",
}


@pytest.mark.filterwarnings("ignore:Degrees of freedom")
@pytest.mark.parametrize("case", LESS_USUAL_ARGUMENTS)
def test_less_usual_arguments(reference, case):
    assert_as_in_numpy(function_of(LESS_USUAL_ARGUMENTS[case]), *operands(3))


@SIZES
@pytest.mark.parametrize("case", ON_EVERY_DEVICE)
def test_on_every_device(device, case, n):
    assert_as_in_numpy(function_of(ON_EVERY_DEVICE[case]), *operands(n))


@SIZES
@pytest.mark.parametrize("case", IN_THE_FRONT_END)
def test_numpys_meaning(reference, case, n):
    assert_as_in_numpy(function_of(IN_THE_FRONT_END[case]), *operands(n))


def test_a_sum_has_the_same_bits_everywhere(device):
    """NumPy adds up to 128 numbers in the same order."""
    assert_as_in_numpy(lambda x: x.sum(), floats(100).astype(np.float32), tolerance=0)


def factorised(m, b):
    spd = m @ m.T + np.eye(len(m), dtype=m.dtype)
    values, vectors = np.linalg.eigh(m + m.T)
    return (
        *(np.linalg.det(m), np.linalg.inv(spd), np.linalg.solve(m, b), np.linalg.cholesky(spd)),
        *(values, vectors * values @ vectors.T, vectors.T @ vectors),
    )


def singular_values(m):
    u, s, vh = np.linalg.svd(m)
    return s, u[:, : len(s)] * s @ vh[: len(s)], u.T @ u, vh @ vh.T


def test_eigenvalues_of_sparse_repeated_and_graded_matrices(device):
    def decomposed(m):
        values, vectors = np.linalg.eigh(m)
        return values, vectors * values @ vectors.T, vectors.T @ vectors

    m, scales = floats(12, 12), 1e-3 ** np.arange(12)
    m[0], m[1], m[2], m[3] = (
        1,
        np.eye(12, k=-1),
        m[2] * (m[3] > 0.8),
        m[3] * scales * scales[:, None],
    )
    assert_as_in_numpy(decomposed, m, tolerance=1e-11)


def eigenpairs(m):
    """What depends on neither the order nor the phases."""
    values, vectors = np.linalg.eig(m)
    parts = np.sort(values.real), np.sort((values * 1j).real)
    return *parts, m @ vectors - vectors * values, np.linalg.norm(vectors, axis=0)


@pytest.mark.parametrize("n", [4, 9], ids=["registers", "loops"])
def test_eigenvalues_of_general_matrices(device, n):
    m = floats(n, n) + 1j * floats(n, n, seed=1)
    m[0], m[1], m[2] = 0, np.roll(np.eye(n), 1, 0), np.tril(m[2])  # the usual shifts leave a cycle
    shuffled = np.random.default_rng(n).permutation(n)
    m[3] = (2 * np.eye(n) + np.eye(n, k=1))[shuffled][:, shuffled]  # defective
    assert_as_in_numpy(eigenpairs, m)


@pytest.mark.parametrize("n", [0, 1, 2, 5])
def test_a_real_matrix_has_real_eigenvalues(reference, n):
    turn = floats(n, n) + 3 * np.eye(n)
    m = turn * np.arange(n) @ np.linalg.inv(turn)

    def real_pairs(m):
        """From version 2.5 on, NumPy gives complex numbers for any matrix."""
        values, _, residual, lengths = eigenpairs(m)
        return values, residual.real, lengths

    assert_as_in_numpy(real_pairs, m)
    assert_as_in_numpy(real_pairs, np.float32(m), tolerance=2e-5)


def eigenvalues(m):
    @lw.kernel
    def each(item, m, out):
        out[item.get_id(0)] = np.linalg.eigvals(m[item.get_id(0)])

    each[len(m)](m, out := np.zeros(m.shape[:2], m.dtype))
    return out


def test_eigenvalues_fall_in_magnitude_whatever_the_scale(reference):
    turn, values = floats(4, 4) + 3 * np.eye(4), np.array([-8, 4, -2, 1])
    scales, units = 1e80 ** np.arange(4), np.array([[1], [1], [1e300], [1e-300], [1]])
    m = turn * (units * values)[:, None] @ np.linalg.inv(turn)
    m[0] *= scales / scales[:, None]
    np.testing.assert_allclose(eigenvalues(m), units * values, 1e-12)


def test_rounding_does_not_make_repeated_eigenvalues_complex(reference):
    x, turn = floats(6), np.linalg.qr(floats(2, 2))[0]
    np.testing.assert_allclose(eigenvalues(x[:, None] * x[:, :, None])[:, 1:], 0, atol=1e-14)
    np.testing.assert_allclose(eigenvalues(turn @ [[3, 1], [0, 3]] @ turn.mT), 3, 1e-7)


def test_roots(device):
    def sums_of_powers(p):
        found = np.roots(p)
        return (found ** np.arange(5)[:, None]).sum(1) + 0j

    p = floats(5) + 1j * floats(5, seed=1)
    p[0], p[1, :2], p[2, 3:], p[3] = 0, 0, 0, (1, 0, 0, 0, -1)
    assert_as_in_numpy(sums_of_powers, p)


def test_linear_algebra_in_registers(device):
    m = floats(3, 3)
    assert_as_in_numpy(factorised, m, floats(3), tolerance=1e-11)
    m[0], m[1], m[2, 0], m[3] = 0, np.eye(3), m[2, 1], m[3] * 1e-25
    assert_as_in_numpy(singular_values, m.astype(np.float32), tolerance=5e-6)


@pytest.mark.parametrize(("rows", "columns"), [(2, 2), (4, 2), (2, 9)])
def test_linear_algebra_of_other_sizes(reference, rows, columns):
    assert_as_in_numpy(factorised, floats(rows, rows), floats(rows, 2), tolerance=1e-10)
    assert_as_in_numpy(singular_values, floats(rows, columns))


def test_complex_matrices(reference):
    def decomposed(m, b):
        (u, s, vh), (values, vectors) = np.linalg.svd(m), np.linalg.eigh(m[:3], "U")
        x, _, rank, _ = np.linalg.lstsq(m.T, b, 1e-5)
        return (
            *(s, u[:, :3] * s @ vh, u @ u.conj().T, x, np.int64(rank)),
            *(values, vectors * values @ vectors.conj().T, np.linalg.qr(m)[1][0]),
            *np.linalg.slogdet(m[:3] + np.eye(3, dtype=m.dtype)),
        )

    m = floats(4, 3) + 1j * floats(4, 3, seed=1)
    m[0], m[1], m[2, :, 2] = 0, 1j * np.eye(4, 3), m[2, :, 0]
    assert_as_in_numpy(decomposed, np.complex64(m), np.float32(floats(3)), tolerance=1e-5)


def test_singular_values_of_hard_matrices(reference):
    m = floats(5, 4)
    m[0] = np.eye(5, 4, 1) + np.eye(5, 4) * [0, 1, 0, 2]  # zeros on the diagonal
    m[1], m[2], m[3] = 1, m[2] * 1e-3 ** np.arange(4)[::-1], m[3] * 1e-300
    assert_as_in_numpy(
        lambda m, b: (*singular_values(m), np.linalg.lstsq(m, b * m[0, 1], 1e-2)[0]), m, floats(5)
    )


def test_elimination_in_memory(reference):
    assert_as_in_numpy(
        lambda m, b: (np.linalg.det(m), np.linalg.solve(m, b), np.linalg.inv(m)),
        floats(9, 9),
        floats(9),
    )


def run(body, n=3):
    @lw.kernel
    def once(item, function, x, y, m, k):
        function(x, y, m, k)

    once[1](function_of(body), *(x[0] for x in operands(n)))


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("x + y[1:]", KernelValueError, r"shapes \(3,\) and \(2,\) do not broadcast"),
        (
            "x[: k[0] % 1 + 2] = y",
            KernelValueError,
            r"\(3,\) does not broadcast to the shape \(2,\)",
        ),
        ("m[:, 1:] @ x", KernelValueError, r"\(3, 2\) and \(3,\) do not fit"),
        ("m.reshape(2, -1)", KernelValueError, r"\(3, 3\) cannot take the shape \(2, -1\)"),
        ("x[:0].max()", KernelValueError, r"shape \(0,\) has no minimum"),
        ("np.zeros(len(x) - 5)", KernelValueError, r"\(-2,\) has a negative length"),
        ("x[np.arange(20) * 5][0]", BoundsError, "index 5 is out of range for `x`"),
        ("np.linalg.inv(np.ones((3, 3)))", np.linalg.LinAlgError, "3 by 3 matrix is singular"),
        ("np.linalg.cholesky(-np.eye(2))", np.linalg.LinAlgError, "pivot 0 is -1.0"),
        ("np.linalg.det(m[1:])", np.linalg.LinAlgError, r"has the shape \(2, 3\)"),
        ("np.linalg.eigvals(m * np.nan)", np.linalg.LinAlgError, "NaN or an infinity"),
        ("np.linalg.eig(np.roll(np.eye(3), 1, 0))", ValueError, r"astype\(complex\)"),
        ("np.roots([1e-17, 1, 0, 1])", ValueError, "the input is real and a result is not"),
        ("np.unravel_index(k + 12, m.shape)", KernelValueError, "out of range for 9 places"),
        ("np.average(x, weights=y[:1])", KernelValueError, "weights must have the shape"),
        ("np.average(x, weights=0 * y)", ZeroDivisionError, "add up to zero"),
        ("np.histogram(x, [2, 1])", KernelValueError, "must rise"),
        ("np.histogram(1e16 + x, 64, (1e16, 1e16 + 8))", KernelValueError, "too many"),
        ("np.int8(k)[x > 0] = 300", CompileError, "does not fit"),
        ("x[:: int(x[0] < 9)].ravel()[0] = 1", KernelValueError, r"a view .* shape \(3,\)"),
        ("(m if x[0] < 9 else m.T).reshape(-1)[0] = 1", KernelValueError, "gives a view"),
        ("np.mean(k, dtype=int)", CompileError, "floating-point `dtype`"),
        ("np.repeat(x, y)", CompileError, "needs integers as counts"),
        ("np.bincount(x, minlength=3)", CompileError, "needs integers, not float64"),
        ("np.linspace(x, y, 4)", CompileError, "ends must be numbers"),
        ("np.roll(x, k)", CompileError, "takes one shift"),
        ("np.insert(x, k, 0)", CompileError, "takes one place"),
        ("np.diff(x, k[0])", CompileError, "must be a constant"),
        ("k += x", CompileError, "gives float64, which NumPy will not store"),
        ("m.sum(2)", CompileError, "no axis 2 in an array with 2"),
        ("assert x > 0", CompileError, r"\.any\(\)"),
        ("while x[-1] < 9: x = np.append(x, x[-1] + 1)", CompileError, "`x` needs memory"),
        ("np.empty(int(x[0]))[0] = 1", CompileError, "nothing that is known at the launch limits"),
        ("np.empty(len(x) << 40)[0] = 1", ResourceError, "3,298,534,883,328 elements"),
        ("a = b = x\nfor _ in k:\n    a = b = a + 1\na += 1\nx[:] = b", CompileError, "one array"),
    ],
)
def test_errors_give_the_line_and_the_numbers(reference, body, error, message):
    with pytest.raises(error, match=message) as caught:
        run(body)
    assert caught.value.span.chain()[0].text.strip() in body


def test_eigenvalues_that_do_not_converge_are_an_error(reference, monkeypatch):
    monkeypatch.setattr("lanewise.arraylib.hessenberg._MOST_STEPS", 1)
    with pytest.raises(np.linalg.LinAlgError, match="did not converge") as caught:
        run("np.linalg.eigvals(m + 0j)")
    assert "eigvals" in caught.value.span.chain()[0].text


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_quantiles_of_long_rows(device, dtype):
    rows = (floats(101) * 50).astype(dtype)
    rows[1], rows[2], rows[3, 1:] = rows[1] // 40, 7, rows[3, 0] - 1
    if dtype is not np.int16:
        rows[0, :3], rows[4, 9], rows[2] = (np.inf, -np.inf, 1e-42), np.nan, np.nan
    function = define(
        "def f(x):\n    return np.median(x), np.nanmedian(x[1:]), np.quantile(x[3:], 1.0), "
        "np.nanpercentile(x, 37)",
        "f",
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy's, of a row of NaNs
        assert_as_in_numpy(function, rows, tolerance=1e-12 if dtype is not np.float32 else 1e-6)


def test_a_length_that_is_an_argument_may_be_minus_one(device):
    @lw.kernel
    def row_sums(item, x, rows, columns, out):
        out[:] = x.reshape(rows, columns).sum(1)

    x = np.arange(12)
    for shape in (3, 4), (-1, 4), (3, -1):
        row_sums[1](x, *shape, out := np.zeros(3, int))
        assert out.tolist() == [6, 22, 38]
    with pytest.raises(KernelValueError, match="negative length"):
        row_sums[1](x, -1, -1, out)


def test_raise(device):
    @lw.kernel
    def positive(item, x):
        if x[item.get_id(0)] < 0:
            raise OverflowError(f"got {x[item.get_id(0)]}")
        x[item.get_id(0)] += 1

    x = lw.asarray(np.array([1, -2, 3]))
    with pytest.raises(OverflowError, match="got -2") as caught:
        positive[3](x)
    assert lw.asnumpy(x).tolist() == [2, -2, 4]
    again = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(again, OverflowError) and str(again) == str(caught.value)


@lw.kernel
def blend(item, x, y, out):
    i = item.get_id(0)
    d = x[i] - y[i]
    out[i] += d / np.sqrt(d @ d) + x[i].max()


def private_arrays(kernel, *launch):
    body = Launch.of(kernel, lw.Range(launch[0]), launch[1:]).ir.body
    return {op.buffer.length for op in body.find(ir.Declare)}


def test_expressions_need_no_memory(reference):
    assert private_arrays(blend, ITEMS, floats(3), floats(3, seed=1), floats(3)) == set()
    assert private_arrays(blend, ITEMS, floats(999), floats(999), floats(999)) == {8}  # the sums


def test_each_launch_gets_code_that_suits_it(reference):
    """Lengths differ, and arguments overlap, under one signature."""
    for n in (*range(1, 14), 300, 3):
        x, y = floats(n + 1)[:, 1:], floats(n + 1, seed=1)
        out, y = (y[:, 1:], y[:, :-1]) if n > 11 else (x.copy(), y[:, 1:])
        d = x - y
        expected = out + d / np.linalg.norm(d, axis=1)[:, None] + x.max(1)[:, None]
        blend[ITEMS](x, y, out)
        np.testing.assert_allclose(out, expected, 1e-12)


@pytest.mark.parametrize("width", [3, 40])
def test_iterations_may_update_one_row(device, width):
    @lw.parallel
    def by_label(points, labels, totals, peaks):
        for i in lw.prange(len(points)):
            totals[labels[i]] += 2 * points[i]
            peaks[labels[i]] = np.maximum(peaks[labels[i]], points[i])

    count = 30_000 if device.backend == "cpu" else 100
    points, labels = np.arange(count * width).reshape(count, -1) % 1009, np.arange(count) % 2
    totals, peaks = np.zeros((2, 2, width), np.int64)
    by_label(points, labels, totals, peaks)
    np.testing.assert_array_equal(totals, [2 * points[k::2].sum(0) for k in (0, 1)])
    np.testing.assert_array_equal(peaks, [points[k::2].max(0) for k in (0, 1)])


def test_a_barrier_keeps_an_expression_in_its_place(device):
    @lw.kernel
    def rotate(item, x):
        i, tile = item.get_local_id(0), lw.local_array((ITEMS, 20), np.float64)
        tile[i] = x[i]
        lw.barrier()
        doubled = 2 * tile[i - 1]
        lw.barrier()
        tile[i] = 0
        lw.barrier()
        x[i] = doubled

    rotate[ITEMS, ITEMS](x := floats(20))
    np.testing.assert_array_equal(x, 2 * np.roll(floats(20), 1, 0))


@lw.kernel
def middle(item, x, count, out):
    window = np.empty(x.shape[1])
    window[:count] = x[item.get_id(0), :count]
    out[item.get_id(0)] = np.median(window)


@pytest.mark.parametrize("n", [3, 20])
def test_check_finds_a_read_of_an_empty_array(reference, n):
    with pytest.raises(lw.UninitializedError, match="window"), lw.check():
        middle[ITEMS](floats(n), n - 1, np.zeros(ITEMS))


def test_check_accepts_an_array_that_only_some_trips_make(reference):
    body = "for row in m:\n    if row[0] > 1:\n        return row * 2\nreturn x + y"
    with lw.check():
        assert_as_in_numpy(function_of(body), *operands(17))


def test_explain_names_the_arrays_that_need_memory():
    x = lw.asarray(floats(20), device="cpu")
    assert "`window`" in str(middle.explain(ITEMS, x, 20, np.zeros(ITEMS)))


@pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)
def test_too_much_private_memory(device):
    with pytest.raises(ResourceError, match="`window` 1,073,741,824") as caught:
        middle[1](lw.empty((1, 1 << 27), np.int8), 1, np.zeros(1))
    assert caught.value.span.function == "middle"


def test_a_window_takes_room_for_its_width_wherever_it_is(device):
    @lw.kernel
    def sorted_totals(item, image, centres, r, out):
        c = centres[item.get_id(0)]
        window = np.sort(image[c - r : c + r + 1, c - r : c + r + 1].ravel())
        places = np.argsort(image[c - r : c + r + 1, c - r : c + r + 1].flatten())
        out[item.get_id(0)] = window @ np.sort(places)

    image = np.arange(90_000).reshape(300, 300) ** 2 % 1009
    centres = np.array([5, 0, -1, -150, 299, 302, -301, -304, 2**63 - 2, 1 - 2**63])
    for r, part in (3, image), (-2, image[:9, :9].copy()):
        out = lw.zeros(len(centres), np.int64)
        sorted_totals[len(centres)](lw.asarray(part), centres, r, out)
        ends = zip(centres - r, centres + r + 1, strict=True)
        windows = (np.sort(part[a:b, a:b].ravel()) for a, b in ends)
        assert out.tolist() == [x @ np.arange(len(x)) for x in windows]
    ir = sorted_totals.inspect(1, image, centres, 3, centres).ir
    assert "[64:int64]" in ir and "[131072:int64]" not in ir


def test_an_array_of_a_comprehension_may_be_a_kernels_first_call(device):
    @lw.kernel
    def double(item, x):
        x[:] = np.array([2 * z for z in x])

    x = lw.asarray(np.arange(20.0))
    double[1](x)
    np.testing.assert_array_equal(lw.asnumpy(x), 2 * np.arange(20.0))


@pytest.mark.parametrize(
    ("body", "in_numpy", "message"),
    [
        ("return np.delete(x, k[0] + 10**6)", IndexError, "out of range"),
        ("return np.delete(x, k - 10**6)", IndexError, "out of range"),
        ("return np.insert(np.int8(k), 0, 300)", OverflowError, "does not fit"),
        ("np.add(k, 0.5, out=k)", TypeError, "float64, which does not fit"),
        ("np.copyto(k, x)", TypeError, "float64, which does not fit"),
        ("return np.linalg.matrix_rank(m * np.nan)", np.linalg.LinAlgError, "NaN"),
        ("np.lib.stride_tricks.sliding_window_view(x + 1, 2)[0] = 0", ValueError, "read-only"),
    ],
)
def test_arguments_that_numpy_refuses(device, body, in_numpy, message):
    function, arguments = function_of(f"{body}\nreturn x"), operands(17)
    with pytest.raises(in_numpy):
        function(*(x[0] for x in arguments))

    @lw.kernel
    def run(item, x, y, m, k):
        function(x[0], y[0], m[0], k[0])

    with pytest.raises((lw.LanewiseError, np.linalg.LinAlgError), match=message):
        run[1](*map(lw.asarray, arguments))
