"""The kernel language's names as the host sees them."""

import pickle

import numpy as np
import pytest

import lanewise as lw


@pytest.mark.parametrize(
    "space", [lw.Range(6, 4), lw.Range((6, 4)), lw.Range([6, 4]), lw.Range(np.array([6, 4]))]
)
def test_range_is_a_tuple_of_python_ints(space):
    assert space == (6, 4) and {type(n) for n in space} == {int}
    assert (space.ndim, space.size(), space.get(1), space.dim0, space.dim2) == (2, 24, 4, 6, -1)


@pytest.mark.parametrize(
    "space", [lw.Range(0), lw.Range(np.int8(3), 2, 1), lw.NdRange(8, 4), lw.NdRange([4, 6], (2, 3))]
)
def test_spaces_survive_pickle_and_repr(space):
    assert {space, pickle.loads(pickle.dumps(space)), eval(f"lw.{space!r}")} == {space}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lw.Range(-1), "at least 0"),
        (lambda: lw.Range(8 / 2), "integers"),
        (lambda: lw.Range("8"), "integers"),
        (lambda: lw.Range(2, None, 2), "integers"),
        (lambda: lw.Range(()), r"is \(\)"),
        (lambda: lw.Range(1, 2, 3, 4), "limit is 3"),
        (lambda: lw.Range(2**32, 2**31), "too large"),
        (lambda: lw.NdRange((4, 4), 2), "number of dimensions"),
        (lambda: lw.NdRange(4, 0), "empty"),
        (lambda: lw.NdRange((4, 1000), (2, 256)), r"up to \(4, 1024\)"),
        (lambda: lw.LocalAccessor(0, np.int32), "at least 1"),
        (lambda: lw.LocalAccessor(4, object), "numeric"),
        (lambda: lw.LocalAccessor(4, "nonsense"), "numeric"),
        (lambda: lw.LocalAccessor(4, np.int32)[0], "outside a kernel"),
        (lw.barrier, "outside a kernel"),
        (lw.current_item, "outside a kernel"),
        (lambda: lw.local_array(4, np.int32), "outside a kernel"),
    ],
)
def test_misuse_is_a_launch_error(make, message):
    with pytest.raises(lw.LaunchError, match=message):
        make()


def test_fma_rounds_once_in_the_type_of_its_typed_operands():
    x = np.float32(1 + 2**-12)
    result = lw.fma(x, x, -1.0)
    assert type(result) is np.float32 and result == 2**-11 + 2**-24 != x * x - 1


def test_compare_exchange_reports_the_value_that_it_met():
    cell, expected = np.array([-0.0]), np.array([0.0])
    assert not lw.AtomicRef(cell, 0).compare_exchange(expected, 5)
    assert np.signbit(expected[0])
    assert lw.AtomicRef(cell, 0).compare_exchange(expected, 5) and cell[0] == 5
