"""The order in which Python goes through a set, in the kernel language.

That is the order of the slots in CPython's own hash table. It follows from the keys' hashes and the
order of their insertion, so it is found by making those insertions again. A removal moves no other
key. Hashes are followed for integers and tuples of them.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from lanewise.parallel.hostloops.heap import REMOVED
from lanewise.parallel.hostloops.helpers import helper
from lanewise.parallel.hostloops.records import END, HEADER

_MODULUS = (1 << 61) - 1
#: A tuple's hash is xxHash of its items' hashes. These are three of its primes, as int64.
_PRIME_1, _PRIME_2, _PRIME_5 = -7046029288634856825, -4417276706812531889, 2870177450012600261
_FIRST_SIZE = 8  # slots in a new set's table
_NEIGHBOURS = 9  # slots after a taken one that are tried, before a jump elsewhere
_UNUSED = -1


@cache
def matches_python() -> bool:
    """Whether this Python orders two sample sets as 64-bit CPython 3.10 to 3.14 do."""
    small, large = {(k * k, -k) for k in range(300)}, set(range(0, 10**8, 1237))
    return hash((*small, *large)) == -4108054397825005701


@helper
def hash_of_integer(value: Any) -> Any:
    size = np.int64(np.uint64(abs(value)) % np.uint64(_MODULUS))
    result = -size if value < 0 else size
    return -2 if result == -1 else result


@helper
def hash_of_tuple(hashes: Any) -> Any:
    total = _PRIME_5
    for own in hashes:
        total += own * _PRIME_2
        total = (total << 31 | total >> 33 & (1 << 31) - 1) * _PRIME_1
    total += len(hashes) ^ _PRIME_5 ^ 3527539
    return 1546275796 if total == -1 else total


@helper
def _is_full(size: Any, count: Any) -> Any:
    return 5 * count >= 3 * (size - 1)


@helper
def _grown(size: Any) -> Any:
    return size * (4 if size < 1 << 17 else 2)


@helper
def _enter(row: Any, table: Any, size: Any, entry: Any) -> None:
    """Gives an entry its slot in the table that starts at the word `table`."""
    code = row[HEADER + entry]
    first, spread = code & size - 1, code >> 5 & (1 << 59) - 1
    at = first
    while row[table + at] != _UNUSED:
        if at < first + _NEIGHBOURS < size:
            at += 1
        else:
            at = first = 5 * first + 1 + spread & size - 1
            spread >>= 5
    row[table + at] = entry


@helper
def words_needed(count: Any) -> Any:
    """For `list_by_slots`: a hash for each entry, and then each table that the set has had."""
    size = total = _FIRST_SIZE
    while _is_full(size, count):
        size = _grown(size)
        total += size
    return HEADER + count + total


@helper
def list_by_slots(row: Any, codes: Any, hash_of_entry: Any) -> None:
    """Leaves in `row` the numbers of the entries that are not removed, in Python's order."""
    count = codes[END]
    table, size = HEADER + count, _FIRST_SIZE
    for at in range(table, table + size):
        row[at] = _UNUSED
    for entry in range(count):
        row[HEADER + entry] = hash_of_entry(entry)
        _enter(row, table, size, entry)
        if _is_full(size, entry + 1):
            old, table, size = table, table + size, _grown(size)
            for at in range(table, table + size):
                row[at] = _UNUSED
            for at in range(old, table):
                if row[at] != _UNUSED:
                    _enter(row, table, size, row[at])
    end = HEADER
    for at in range(table, table + size):
        if row[at] != _UNUSED and codes[HEADER + row[at]] != REMOVED:
            row[end] = row[at]
            end += 1


@helper
def list_as_given(row: Any, codes: Any) -> None:
    """As `list_by_slots`, for entries that are in Python's order already."""
    end = HEADER
    for entry in range(codes[END]):
        if codes[HEADER + entry] != REMOVED:
            row[end] = entry
            end += 1
