"""What `dpjit` adds to `parallel`: Numba's types, and dpnp's arrays."""

import numpy as np
import pytest

import lanewise as lw


def test_types_follow_numba(dpex, dpnp, device):
    @dpex.dpjit
    def mix(x, n):
        total = 0
        for i in dpex.prange(1, len(x)):
            total += x[i]
        return x * 0.1, x * 2 + n, total, n[0] * n[0], x[0] * 0.1

    host = np.full(3, 1 + 2**-23, np.float32)
    scaled, mixed, *scalars = mix(dpnp.asarray(host), dpnp.full(3, 2**20, dtype="i4"))

    assert (scaled.dtype, mixed.dtype) == (np.float64, np.float32)
    assert scaled.tolist() == [float(host[0]) * 0.1] * 3
    assert scalars == [2 + 2**-22, 2**40, float(host[0]) * 0.1]
    assert [*map(type, scalars)] == [float, int, float]


def test_host_code_keeps_the_high_bit_and_counts_booleans(dpex, dpnp, device):
    @dpex.dpjit
    def mix(x, flags):
        above = x[0] > 1
        return x[0] >> 1, x[0] / 2, above + above, above & above, dpnp.where(flags, 2**60 + 1, 0)

    big = 2**63 + 2
    *scalars, chosen = mix(dpnp.asarray([big], dtype="u8"), dpnp.ones(1, "f4"))

    assert repr(scalars) == repr([big >> 1, big / 2, 2, True])
    assert chosen.tolist() == [2**60 + 1]


def test_host_code_updates_a_numpy_array_in_place(dpex, dpnp, device):
    @dpex.dpjit
    def add(total, x):
        total += x

    total = np.ones(2, np.float16)
    add(total, dpnp.ones(2, "f4"))
    assert total.tolist() == [2, 2]


def test_host_code_makes_arrays_reads_elements_and_launches(dpex, dpnp, numba, device):
    @dpex.kernel
    def double(item, x):
        x[item.get_id(0)] *= 2

    @dpex.dpjit
    def square(value):
        return value * value

    @dpex.dpjit
    def build(n):
        x = dpnp.empty(n, dtype=dpnp.int64)
        for i in numba.prange(n):
            x[i] = square(i)
        before = x + 1
        dpex.call_kernel(double, dpex.Range(n), x)
        x[0], x[-1] = x[-1], x[0]
        return (square(before) + x)[::-1]

    assert build(4).tolist() == [100, 33, 6, 19]


def test_every_way_to_take_an_element_gives_a_number(dpex, dpnp, device):
    def take(a, rows):
        first, *rest = a
        peek = lambda: a[0]  # noqa: E731
        kept = [first, *rest, *reversed(a), max(a), peek(), *(x for x, _ in rows)]
        for i, value in enumerate(a):
            a[i] = rows[0, 0] = -1
            kept.append(value)
        return kept

    a, rows = np.arange(3.0), np.ones((2, 2))
    for decorator in dpex.dpjit, lw.parallel:
        assert decorator(take)(dpnp.asarray(a), dpnp.asarray(rows)) == take(a.copy(), rows.copy())
    assert isinstance(dpnp.asarray(a)[0], dpnp.ndarray)


def test_decorated_methods_bind(dpex, dpnp, device):
    class Model:
        gain = 3

        @dpex.device_func
        def scaled(self, x):
            return self.gain * x

        @dpex.func
        @classmethod
        def shifted(cls, x):
            return cls.gain + x

        @dpex.dpjit
        def run(self, x):
            for i in dpex.prange(len(x)):
                x[i] = self.scaled(self.shifted(x[i]))
            return x

    assert Model().run(dpnp.arange(2)).tolist() == [9, 12]


@pytest.mark.parametrize("log", [None, []])
def test_a_host_loop_raises_for_an_integer_divisor_of_zero(dpex, dpnp, log):
    @dpex.dpjit
    def divide(x):
        for i in range(40):
            x[i] //= 9 - i
            if log is not None:
                log.append(str(i))

    with pytest.raises(ZeroDivisionError):
        divide(x := dpnp.full(40, 72))
    assert x.tolist()[7:10] == [36, 72, 72]


def test_a_loop_in_python_computes_with_short_arrays(dpex, dpnp, device):
    def smooth(u, v):
        kept, total = {}, 0.0
        for step in range(3):
            change = u[2:] - 2 * u[1:-1] + u[:-2]
            v[1:-1] += change / 4
            u += v
            total += u[3] * 2
            kept[step] = u * total
            kept[-1] = change
        return kept

    u, v = np.arange(9.0) ** 3, np.ones(9)
    ours = dpex.dpjit(smooth)(dpnp.asarray(u.copy()), dpnp.asarray(v.copy()))
    assert all(isinstance(array, dpnp.ndarray) for array in ours.values())
    np.testing.assert_equal({key: x.asnumpy() for key, x in ours.items()}, smooth(u, v))


def test_a_short_statement_follows_a_number_that_changes_its_type(dpex, dpnp, device):
    @dpex.dpjit
    def scale(u, factors):
        kept = []
        for factor in factors:
            scaled = u * factor
            kept.append(scaled)
        for k in range(2):
            kept.append([k * 200 for k in (np.uint8(2),) * (k + 2)][-1])
        return kept

    factors = [np.uint8(2), np.uint8(3), np.uint8(2), 2, 300, np.uint8(3)]
    *arrays, _, number = scale(dpnp.full(3, 100, dtype="u1"), factors)
    assert [int(x[0]) for x in arrays] == [200, 44, 200, 200, 30_000, 44] and number == 400


@pytest.mark.parametrize("dtypes", ["BB", "bB", "Hq", "ff", "fh", "fd", "Qi"])
@pytest.mark.parametrize("part", ["[k % 5]", "[:5]"])
def test_a_loop_in_python_has_the_types_of_straight_code(dpex, dpnp, device, dtypes, part):
    """Only loops have shortcuts, so the same statement outside one gives the expected values."""
    values = ", ".join(
        f"a{part} {symbol} {right}"
        for symbol in ("+", "-", "*", "/", "//", "%", "<")
        for right in (f"b{part}", "3", "0.1")
    )
    source = f"""def f(a, b, k):
    seen = {{-1: ({values})}}
    for k in range(k, k + 15, 5):
        seen[k] = ({values})
        c = a{part} * 0.1 - b{part}
        seen[k + 1] = c
    return seen[-1], seen[k], seen[k + 1], a{part} * 0.1 - b{part}"""
    exec(source, names := {})
    a, b = (
        dpnp.asarray(np.arange(100, 125, 5)[::way], x)
        for x, way in zip(dtypes, (1, -1), strict=True)
    )
    expected, *found, last = dpex.dpjit(source=source)(names["f"])(a, b, 2)
    assert repr(found) == repr([expected, last])


def test_host_loops_have_numbas_types_compiled_or_not(dpex, dpnp, device):
    @dpex.dpjit
    def squares(x, log):
        last, total = 0, 0
        for i in range(len(x)):
            total += last * last
            last = x[i]
            if log is not None:
                log.append(str(i))
        return total

    x = dpnp.full(40, 2**20, dtype="i4")
    assert squares(x, None) == squares(x, []) == 39 * 2**40
    if device.backend != "interp":
        assert [note.kind for note in squares.explain(x, None).notes] == ["compiled"]
