"""Comparisons and searches of strings, which come here as vectors of codes."""

import numpy as np


def difference(a, b, at):
    return np.int64(a[at]) - np.int64(b[at])


def order(a, b):
    """Below zero if `a` comes first, and zero if they are equal."""
    for at in range(min(len(a), len(b))):
        if a[at] != b[at]:
            return difference(a, b, at)
    return len(a) - len(b)


def differs(a, b):
    return len(a) != len(b) or not _is_at(a, b, 0)


def _is_at(text, part, start):
    for at in range(len(part)):  # noqa: SIM110 (a kernel's `all` does not stop early)
        if text[start + at] != part[at]:
            return False
    return True


def startswith(text, part):
    return len(part) <= len(text) and _is_at(text, part, 0)


def endswith(text, part):
    return len(part) <= len(text) and _is_at(text, part, len(text) - len(part))


def find(text, part):
    for start in range(len(text) - len(part) + 1):
        if _is_at(text, part, start):
            return start
    return -1


def index(text, part):
    place = find(text, part)
    if place < 0:
        raise ValueError("substring not found")
    return place


def count(text, part):
    total, start = 0, 0
    while start + len(part) <= len(text):
        is_here = _is_at(text, part, start)
        total += 1 if is_here else 0
        start += max(len(part), 1) if is_here else 1
    return total


def has_byte(text, byte):
    if not 0 <= byte < 256:
        raise ValueError("byte must be in range(0, 256)")
    return any(code == byte for code in text)
