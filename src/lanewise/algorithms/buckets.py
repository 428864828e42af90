"""Sorting on the CPU, where a radix pass is several times faster within the cache than outside it.

One pass over memory deals a long row out to buckets of neighbouring keys, whose bounds come from a
sample. A thread then radix-sorts a whole bucket in its cache. A short row is a bucket as it is.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import lanewise as lw
from lanewise.algorithms.keys import key_of
from lanewise.algorithms.radix import kernels_for_runs
from lanewise.algorithms.scans import scanned
from lanewise.algorithms.work import (
    ceil_div,
    launcher,
    thread_run,
    unchecked_func,
    unchecked_kernel,
)
from lanewise.language.ranges import independent_range

#: Places are counted in 32 bits.
LONGEST_ROW = 2**31 - 1
#: The longest row that is sorted as one bucket.
_SHORT_ROW = 1 << 16
_BUCKETS, _SAMPLES = 256, 4096
#: A table gives the bucket for each value of this many leading bits of a key.
_PREFIX_BITS = 16
_MOST_DIGIT_BITS = 11


@unchecked_kernel
def _sample_keys(item: lw.Item, x: Any, flip: Any, out: Any) -> None:
    k = item.get_id(0)
    at = k * x.shape[1] // len(out) + k * 7919 % max(x.shape[1] // len(out), 1)  # not periodic
    out[k] = key_of(x[k % len(x), at], flip)


@unchecked_kernel
def _find_buckets(item: lw.Item, x: Any, flip: Any, rule: Any, out: Any) -> None:
    (low, high, shift, table), row, at = rule, item.get_id(0), item.get_id(1)
    key = min(max(key_of(x[row, at], flip), low), high)
    out[row, at] = table[np.uint16(key - low >> shift)]


def _rule_for_buckets(x: lw.Array, flip: Any) -> tuple[Any, ...]:
    """The range of keys that is divided, the shift that gives a prefix, and each one's bucket."""
    sample = lw.empty(_SAMPLES, flip.dtype, device=x.device)
    _sample_keys[_SAMPLES](x, flip, sample)
    splitters = np.sort(lw.asnumpy(sample))[:: _SAMPLES // _BUCKETS][1:]
    low, high = splitters[0] - (splitters[0] > 0), splitters[-1]
    shift = type(flip)(max(int(high - low).bit_length() - _PREFIX_BITS, 0))
    widths = np.diff((splitters - low >> shift).astype(int), prepend=0, append=1 << _PREFIX_BITS)
    table = np.repeat(np.arange(_BUCKETS, dtype=np.int32), widths)
    return low, high, shift, lw.asarray(table, device=x.device)


def _deal_out(old: tuple[Any, Any], flip: Any, new: tuple[Any, Any]) -> np.ndarray:
    """Moves the elements to their buckets, in order. Returns where each of a row's buckets ends."""
    x, device = old[0], old[0].device
    buckets = lw.empty(x.shape, np.uint8, device=device)
    _find_buckets[lw.Range(x.shape)](x, flip, _rule_for_buckets(x, flip), buckets)
    length = thread_run(x.size, 4 * device.limits.compute_units)
    runs = ceil_div(x.shape[1], length)
    count, move = (launcher(k, (len(x), runs, 1), length, device) for k in kernels_for_runs(8))
    counts = lw.empty((len(x), _BUCKETS * runs, 1), np.int32, device=device)
    count(buckets, length, counts)
    ends = scanned(counts, np.add, counts.dtype)
    move(old, buckets, length, ends, new)
    return lw.asnumpy(ends)[:, runs - 1 :: runs, 0]


@unchecked_kernel
def _copy_rows(item: lw.Item, old: Any, new: Any) -> None:
    (x, indices), (values, new_indices), row, at = old, new, item.get_id(0), item.get_id(1)
    values[row, at] = x[row, at]
    if new_indices is not None:
        new_indices[row, at] = at if indices is None else indices[row, at]


@unchecked_func
def _radix_pass(old: Any, new: Any, digit_of: Any, radix: int, digits: Any) -> None:
    """The digits are found first, since that loop can use vectors and the others cannot."""
    for at in independent_range(len(digits)):
        digits[at] = digit_of(old[0][at])
    free = lw.private_array(1 << _MOST_DIGIT_BITS, np.uint32)
    for digit in range(radix):
        free[digit] = 0
    for digit in digits:
        free[digit] += 1
    total = np.uint32(0)
    for digit in range(radix):
        total, free[digit] = total + free[digit], total
    for at, digit in enumerate(digits):
        to = free[digit]
        free[digit] = to + 1
        new[0][to] = old[0][at]
        if old[1] is not None:
            new[1][to] = old[1][at]


@unchecked_func
def _sort_bucket(bucket: Any, spare: Any, digits: Any, flip: Any) -> None:
    """Sorts in place, by pairs of passes that go to `spare` and back."""
    unsigned = type(flip)
    low, high = ~unsigned(0), unsigned(0)
    for value in bucket[0]:
        low, high = min(low, key_of(value, flip)), max(high, key_of(value, flip))
    if high <= low:
        return
    bits = 8 * np.dtype(unsigned).itemsize - int(lw.clz(high - low))
    widest = min(len(digits).bit_length(), _MOST_DIGIT_BITS)
    width = ceil_div(bits, 2 * ceil_div(bits, 2 * widest))
    radix = 1 << width

    def digit_at(shift: int) -> Any:
        by, mask = unsigned(shift), np.uint16(radix - 1)
        return lambda value: np.uint16(key_of(value, flip) - low >> by) & mask

    for shift in range(0, bits, 2 * width):
        _radix_pass(bucket, spare, digit_at(shift), radix, digits)
        _radix_pass(spare, bucket, digit_at(shift + width), radix, digits)


@unchecked_kernel
def _sort_buckets(
    item: lw.Item, arrays: Any, bounds: Any, flip: Any, spares: Any, digits: Any
) -> None:
    """Each work-item takes buckets in turn, so that it reuses its row of `spares`."""
    own = item.get_id(0)
    for k in range(own, len(bounds) - 1, item.get_range(0)):
        start, stop = bounds[k], bounds[k + 1]
        bucket = tuple(None if x is None else x[start:stop] for x in arrays)
        spare = tuple(None if x is None else x[own, : stop - start] for x in spares)
        _sort_bucket(bucket, spare, digits[own, : stop - start], flip)


def sort_into(old: tuple[Any, Any], flip: Any, new: tuple[Any, Any]) -> None:
    """Sorts each row. `old` and `new` are values and indices, as in `radix`."""
    (rows, size), device = old[0].shape, old[0].device
    if size > _SHORT_ROW:
        ends = _deal_out(old, flip, new)
    else:
        _copy_rows[lw.Range(rows, size)](old, new)
        ends = np.full((rows, 1), size)
    bounds = np.append(0, ends + size * np.arange(rows)[:, None])
    longest = int(np.diff(bounds).max())
    items = min(4 * device.limits.compute_units, rows * size // longest)
    arrays = tuple(None if x is None else x.reshape(-1) for x in new)
    spares = tuple(
        None if x is None else lw.empty((items, longest), x.dtype, device=device) for x in new
    )
    digits = lw.empty((items, longest), np.uint16, device=device)
    _sort_buckets[items](arrays, lw.asarray(bounds, device=device), flip, spares, digits)
