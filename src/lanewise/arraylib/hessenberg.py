"""The eigenvalues and eigenvectors of any square matrix, by way of a Hessenberg one.

The matrix is balanced, and plane rotations then make it triangular. A real matrix stays real, so a
complex pair is an error. The steps are detached, and gradients come from a formula instead.
"""

import numpy as np

from lanewise.arraylib.rows import (
    follow,
    following,
    leading_phase,
    over,
    places,
    raise_largest,
    scale_of,
    size,
    square,
    times,
)
from lanewise.language import detach
from lanewise.language.arrays import tabulate

_PATIENCE = 10  # steps for one eigenvalue, after which an arbitrary shift breaks any cycle
_MOST_STEPS = 300  # for one eigenvalue; seldom more than 6 are needed


def decomposed(a, has_vectors):
    """The eigenvalues by falling magnitude, and their vectors as rows if they are wanted."""
    if not np.isfinite(a).all():
        raise np.linalg.LinAlgError("a matrix with a NaN or an infinity has no eigenvalues")
    n, (place, is_coupled) = len(a), _isolating_order(a)
    m = np.zeros_like(a)
    for i, j in np.ndindex(n, n):
        m[place[i], place[j]] = a[i, j]
    scales, unit = _balance(m, is_coupled)
    upper, basis = tabulate((n, n), lambda i, j: detach(m[i, j])), np.eye(n, dtype=a.dtype)
    _make_triangular(upper, basis, scale_of(np.where(is_coupled & is_coupled[:, None], upper, 0)))
    values, found = np.diagonal(upper).copy(), _vectors_of_triangle(upper)
    turned = _diagonal_form(basis.conj() @ m @ basis.T, found)
    for k in range(n):
        values[k] = following(values[k], turned[k, k])
    vectors = np.zeros((n, n if has_vectors else 0), a.dtype)
    if has_vectors:
        follow(found, _mixing(turned, values) @ found)
        vectors[:] = (found @ basis * scales)[:, place]
        for k in range(n):
            _normalise(vectors[k])
    sizes = abs(values)
    for k in range(n):
        raise_largest(k, lambda i: sizes[i], sizes[:, None], values[:, None], vectors)
    return tabulate(n, lambda k: times(values[k], unit)), vectors


def _isolating_order(a):
    """A place for each row and column that makes as much of `a` triangular as can be.

    Those eigenvalues are then exact. Also returns which places hold the block that is left.
    """
    n = len(a)
    place, low, high, left_before = np.full(n, -1), 0, n, 0
    while high - low != left_before:
        left_before = high - low
        for i in range(n):
            has_row = has_column = False
            for j in range(n):
                has_row |= (j != i) & (place[j] < 0) & (a[i, j] != 0)
                has_column |= (j != i) & (place[j] < 0) & (a[j, i] != 0)
            if place[i] < 0 and not has_row:
                place[i] = high = high - 1
            elif place[i] < 0 and not has_column:
                place[i], low = low, low + 1
    is_coupled = tabulate(n, lambda k: low <= k < high)
    for i in range(n):
        if place[i] < 0:
            place[i], low = low, low + 1
    return place, is_coupled


def _balance(m, is_coupled):
    """Makes each row about as large as its column, and moves `m` away from the ends of the range.

    Returns the factor of each column, and the divisor of the whole. All are powers of two.
    """
    n, real = len(m), m.real.dtype.type
    scales, limit, is_done = np.ones(n, real), np.finfo(real).eps / np.finfo(real).tiny, False
    while not is_done:
        is_done = True
        for i in range(n):
            row, column, factor = real(0), real(0), real(1)
            for j in range(n):
                if is_coupled[i] and is_coupled[j]:
                    row, column = max(row, size(m[i, j])), max(column, size(m[j, i]))
            while 0 < 2 * column < row and max(scales[i], 1) * factor < limit:
                row, column, factor = row / 2, column * 2, factor * 2
            while 0 < 2 * row < column and min(scales[i], 1) * factor > 1 / limit:
                row, column, factor = row * 2, column / 2, factor / 2
            if factor != 1:
                scales[i], is_done = scales[i] * factor, False
                for j in range(n):
                    if j != i:
                        m[i, j], m[j, i] = over(m[i, j], factor), times(m[j, i], factor)
    largest, far = scale_of(m), real(2.0 ** (np.finfo(real).maxexp // 4))
    unit = far if largest > far else 1 / far if largest < 1 / far else real(1)
    for i, j in np.ndindex(n, n):
        m[i, j] = times(m[i, j], 1 / unit)
    return scales, unit


def _make_triangular(m, basis, norm):
    """Schur's form. The rows of `basis` take the same rotations as the columns of `m`."""
    n, noise = len(m), np.finfo(norm.dtype).eps * norm
    is_symmetric = m.dtype.kind != "c" and np.all(m == m.T)
    for column in range(n - 2):
        for k in range(n - 2, column, -1):
            _rotate(m, basis, k, m[k, column], m[k + 1, column], column)
            m[k + 1, column] = 0
    for last in range(n - 1, 0, -1):
        for steps in range(_MOST_STEPS + 1):
            first = _deflate(m, last, noise if steps >= 3 * _PATIENCE else 0 * noise)
            if first >= last - 1:
                break
            if steps == _MOST_STEPS:
                raise np.linalg.LinAlgError("the eigenvalues did not converge")
            _shifted_qr_step(m, basis, first, last, steps % _PATIENCE == _PATIENCE - 1)
        if m[last, last - 1] != 0:
            _split_pair(m, basis, last, is_symmetric)


def _rotate(m, basis, k, x, y, start):
    """The rotation of axes `k` and `k + 1` that takes `(x, y)` to the first, on both sides of `m`.

    The two rows are zero before the column `start`.
    """
    if y != 0:
        scale = max(size(x), size(y))
        x, y = over(x, scale), over(y, scale)
        inverse = 1 / np.sqrt(square(x) + square(y))
        x, y = times(x, inverse), times(y, inverse)
        _mix(m[k], m[k + 1], np.conjugate(x), np.conjugate(y), start)
        _mix(m[:, k], m[:, k + 1], x, y, 0)
        _mix(basis[k], basis[k + 1], x, y, 0)


def _mix(one, other, cosine, sine, start):
    for j in places(start, one):
        p, q = one[j], other[j]
        one[j], other[j] = cosine * p + sine * q, np.conjugate(cosine) * q - np.conjugate(sine) * p


def _deflate(m, last, floor):
    """Clears what is negligible under the diagonal. Returns where the block of row `last` starts.

    The test is Ahues and Tisseur's, which spares the small eigenvalues of a graded matrix.
    """
    first, limits = 0, np.finfo(floor.dtype)
    for k in range(1, last + 1):
        below, own, gap = size(m[k, k - 1]), size(m[k, k]), size(m[k - 1, k - 1] - m[k, k])
        is_negligible = below <= max(floor, limits.tiny)
        if not is_negligible and below <= limits.eps * (own + size(m[k - 1, k - 1])):
            scale = max(own, gap)
            is_negligible = below / scale * size(m[k - 1, k]) <= limits.eps * (own / scale * gap)
        if is_negligible:
            first, m[k, k - 1] = k, 0
    return first


def _corner(m, k):
    """The eigenvalues of the 2 by 2 block that ends in row `k`, less `m[k, k]`.

    Returns the larger, the smaller and zero. For a real block's complex pair, it returns the real
    part twice, and the imaginary part.
    """
    half, above, below = times(m[k - 1, k - 1] - m[k, k], 0.5), m[k - 1, k], m[k, k - 1]
    scale = max(size(half), size(above), size(below))
    mean, product = over(half, scale), over(above, scale) * over(below, scale)
    discriminant = mean * mean + product
    if m.dtype.kind != "c" and discriminant.real < 0:
        return half, half, np.sqrt(-discriminant.real) * scale
    root = np.sqrt(discriminant)
    larger = mean + root if (np.conjugate(mean) * root).real >= 0 else mean - root
    smaller = -product / larger if larger != 0 else larger
    return times(larger, scale), times(smaller, scale), 0 * scale


def _shifted_qr_step(m, basis, first, last, is_stuck):
    """One step on the rows from `first` to `last`, with Wilkinson's shift.

    If that of a real matrix is complex, it is Francis's double step, whose bulge has a second row.
    """
    _, move, imag = _corner(m, last)
    if is_stuck:
        turn = m.dtype.type(0.8 + 0.6j if m.dtype.kind == "c" else 0.8)
        move += times(turn, size(m[last, last - 1]) + size(m[last - 1, last - 2]))
    shift = m[last, last] + move
    for k in range(last):
        if k >= first:
            left = max(k - 1, 0)
            x, y = (m[k, k] - shift, m[k + 1, k]) if k == first else (m[k, left], m[k + 1, left])
            if m.dtype.kind != "c" and imag != 0 and k + 2 <= last:
                z = m[k + 2, left]
                if k == first:  # the first column of `(m - shift)**2 + imag**2`, scaled
                    scale = max(abs(x), abs(y), imag)
                    own, part = x / scale * x + imag / scale * imag, y / scale
                    x, y = own + part * m[k, k + 1], part * (x + (m[k + 1, k + 1] - shift))
                    z = part * m[k + 2, k + 1]
                _rotate(m, basis, k + 1, y, z, left)
                y = _length(y, z)
                if k > first:
                    m[k + 2, left] = 0
            _rotate(m, basis, k, x, y, left)
            if k > first:
                m[k + 1, left] = 0


def _length(x, y):
    """What `_rotate` makes of `x`."""
    scale = max(abs(x), abs(y))
    return x if y == 0 else scale * np.sqrt(square(x / scale) + square(y / scale))


def _split_pair(m, basis, k, is_symmetric):
    """Makes the 2 by 2 block that ends in row `k` triangular.

    A complex pair counts as real if rounding errors of the pair's own size could have caused it.
    """
    (larger, smaller, imag), own, above, below = _corner(m, k), m[k, k], m[k - 1, k], m[k, k - 1]
    real, spread = size(own + larger), max(size(larger), size(above), size(below))
    noise = 4 * len(m) * np.finfo(imag.dtype).eps * real
    if imag != 0 and not is_symmetric and imag / min(real, spread) * imag > noise:
        raise ValueError(
            "the input is real and a result is not; in a kernel, convert it with `astype(complex)`"
        )
    x, y = (above, -larger) if imag != 0 and size(above) > size(below) else (larger, below)
    _rotate(m, basis, k - 1, x, y, k - 1)
    m[k - 1, k - 1], m[k, k - 1], m[k, k] = own + larger, 0, own + smaller


def _vectors_of_triangle(upper):
    """The eigenvectors as rows. Equal eigenvalues count as a rounding error apart."""
    n, limits = len(upper), np.finfo(upper.real.dtype)
    vectors = np.eye(n, dtype=upper.dtype)
    for k in range(1, n):
        least = max(limits.eps * size(upper[k, k]), limits.tiny / limits.eps)
        for i in range(k - 1, -1, -1):
            gap, total = upper[k, k] - upper[i, i], upper.dtype.type(0)
            gap = gap if size(gap) > least else upper.dtype.type(least)
            for j in range(i + 1, k + 1):
                total += upper[i, j] * vectors[k, j]
            larger = max(size(total), size(gap))
            for j in range(i + 1, k + 1):  # no element grows much beyond 1
                vectors[k, j] = times(vectors[k, j], size(gap) / larger)
            vectors[k, i] = over(total, larger) / over(gap, size(gap))
    return vectors


def _diagonal_form(upper, vectors):
    """The matrix in the basis of its vectors. Only gradients compute it, for its derivative."""
    n, turned = len(upper), upper @ vectors.T
    for k in range(n - 1, -1, -1):
        for j in range(n):
            for i in range(k + 1, n):
                turned[k, j] -= vectors[i, k] * turned[i, j]
            turned[k, j] /= vectors[k, k]
    return turned


def _mixing(turned, values):
    """How much of vector `q` a tiny change of the diagonal form adds to vector `p`."""

    def element(p, q):
        return turned[q, p] / (values[p] - values[q]) if p != q else turned.dtype.type(0)

    return tabulate(turned.shape, element)


def _normalise(vector):
    scale = scale_of(vector)
    near_one = tabulate(len(vector), lambda i: over(vector[i], scale))
    vector[:] = near_one * over(np.conjugate(leading_phase(near_one)), np.linalg.norm(near_one))
