"""Runs small functions over columns of values, on a device and in CPython."""

import contextlib
import io
import itertools

import numpy as np

import lanewise as lw


@lw.kernel
def _tabulate(item, function, columns, out):
    i = item.get_id(0)
    results = function(*tuple(column[i] for column in columns))
    for k, result in enumerate(results if isinstance(results, tuple) else (results,)):
        out[i, k] = result


def grid(*axes, dtype=np.int64):
    """Columns that hold every combination of the values."""
    return [np.array(column, dtype) for column in zip(*itertools.product(*axes), strict=True)]


def in_python(function, columns, dtype):
    with np.errstate(all="ignore"):
        rows = [function(*values) for values in zip(*columns, strict=True)]
        return np.array(rows, object).reshape(len(rows), -1).astype(dtype)


def on_device(function, columns, dtype, width=1):
    out = lw.zeros((len(columns[0]), width), dtype)
    _tabulate[len(out)](function, tuple(map(lw.asarray, columns)), out)
    return lw.asnumpy(out)


def assert_as_in_python(function, *columns, dtype=np.int64, rtol=0, atol=0):
    """Checks `function` of each row against CPython, down to the signs of real zeros."""
    expected = in_python(function, columns, dtype)
    actual = on_device(function, columns, dtype, expected.shape[1])
    for k in range(expected.shape[1]):
        got, wanted = actual[:, k], expected[:, k]
        if rtol:
            np.testing.assert_allclose(got, wanted, rtol, atol, err_msg=f"result {k}")
        else:
            np.testing.assert_array_equal(got, wanted, f"result {k}")
        if wanted.dtype.kind == "f" and not atol:
            zeros = wanted == 0
            np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(wanted[zeros]), str(k))


@lw.kernel
def _print_type(item, function, args):
    print(type(function(*args)).__name__)


def type_of(function, *args):
    """The name of the type that `function` gives in a kernel."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        _print_type[1](function, args)
    return printed.getvalue().strip()


def define(text, name, decorator=lw.device_func, **names):
    """The function `name` of `text`, decorated."""
    namespace = {"np": np, "lw": lw, **names}
    exec(text, namespace)
    return decorator(namespace[name], source=text)
