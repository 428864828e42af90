"""The hash table of a dict or a set, in the kernel language. It knows nothing of keys.

Entries are numbered in the order of their insertion, and `codes` has the hash code of each, which
is never negative. The table has a few words of its own, and then slots, which are probed in order.
A slot has the high half of an entry's code and its number plus one, or 0 if it has never been used.
A removed entry has `REMOVED` as its code and in its slot.
"""

from __future__ import annotations

from typing import Any

from lanewise.parallel.hostloops.heap import MASK, REMOVED, SLOTS
from lanewise.parallel.hostloops.helpers import helper
from lanewise.parallel.hostloops.records import END, HEADER

_LOW = (1 << 32) - 1
_GOLDEN = 0x1E3779B97F4A7C15


@helper
def code_of(words: Any) -> Any:
    code = 0
    for word in words:
        code ^= word
        code = (code ^ code >> 32) * _GOLDEN
    return (code ^ code >> 32 & _LOW) & (1 << 63) - 1


@helper
def find(table: Any, code: Any, matches: Any) -> Any:
    """The word of the table that leads to the entry that `matches`, and its number or else -1."""
    mask = table[MASK]
    at, entry = code & mask, -1
    while word := table[SLOTS + at]:
        if word >> 32 == code >> 32 and matches((word & _LOW) - 1):
            entry = (word & _LOW) - 1
            break
        at = at + 1 & mask
    return SLOTS + at, entry


@helper
def enter(table: Any, code: Any, entry: Any) -> None:
    mask = table[MASK]
    at = code & mask
    while table[SLOTS + at] > 0:
        at = at + 1 & mask
    table[SLOTS + at] = code & ~_LOW | entry + 1


@helper
def size_for(count: Any) -> Any:
    size = 16
    while size < 3 * count:
        size *= 2
    return size


@helper
def close_gaps(codes: Any, parts: Any) -> None:
    """Drops the removed entries. `parts` has the other rows, each with the words of one entry."""
    count = 0
    for entry in range(codes[END]):
        if codes[HEADER + entry] != REMOVED:
            codes[HEADER + count] = codes[HEADER + entry]
            for row, width in parts:
                for word in range(HEADER, HEADER + width):
                    row[count * width + word] = row[entry * width + word]
            count += 1
    codes[END] = count
    for row, _ in parts:
        row[END] = count


@helper
def fill_codes(codes: Any, code_of_entry: Any) -> None:
    for entry in range(codes[END]):
        codes[HEADER + entry] = code_of_entry(entry)


@helper
def refill(table: Any, size: Any, codes: Any) -> None:
    table[MASK] = size - 1
    for at in range(SLOTS, SLOTS + size):
        table[at] = 0
    for entry in range(codes[END]):
        enter(table, codes[HEADER + entry], entry)
