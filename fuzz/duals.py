"""The oracle for gradients: CPython runs a kernel's source on dual numbers.

It shares nothing with the compiler. Work-items are generators, which yield at each barrier or
collective.
"""

from __future__ import annotations

import math
import re
from types import SimpleNamespace

import numpy as np


class TooClose(Exception):
    """A comparison is so near a tie that rounding could decide it."""


class Dual:
    """A number, and its slopes along several directions."""

    def __init__(self, value, slopes=0.0):
        self.value, self.slopes = float(value), slopes

    def chain(self, value, slope):
        return Dual(value, slope * self.slopes)

    def __add__(self, other):
        other = dual(other)
        return Dual(self.value + other.value, self.slopes + other.slopes)

    def __mul__(self, other):
        other = dual(other)
        return Dual(self.value * other.value, self.slopes * other.value + other.slopes * self.value)

    def __neg__(self):
        return self.chain(-self.value, -1)

    def __sub__(self, other):
        return self + -dual(other)

    def __rsub__(self, other):
        return -self + other

    def __truediv__(self, other):
        other = dual(other)
        return self * other.chain(1 / other.value, -1 / other.value**2)

    def __rtruediv__(self, other):
        return dual(other) / self

    def __pow__(self, other):
        return exp(dual(other) * self.chain(math.log(self.value), 1 / self.value))

    def __abs__(self):
        return -self if self < 0 else self

    def __lt__(self, other):
        if abs(self.value - dual(other).value) < 1e-9:
            raise TooClose
        return self.value < dual(other).value

    def __gt__(self, other):
        return dual(other) < self

    __radd__, __rmul__ = __add__, __mul__


def dual(x):
    return x if isinstance(x, Dual) else Dual(x)


def _lifted(function, slope):
    return lambda x: dual(x).chain(function(dual(x).value), slope(dual(x).value))


exp = _lifted(math.exp, math.exp)
MATH = SimpleNamespace(
    exp=exp,
    sin=_lifted(math.sin, math.cos),
    cos=_lifted(math.cos, lambda x: -math.sin(x)),
    tanh=_lifted(math.tanh, lambda x: 1 - math.tanh(x) ** 2),
    atan=_lifted(math.atan, lambda x: 1 / (1 + x * x)),
    log=_lifted(math.log, lambda x: 1 / x),
    sqrt=_lifted(math.sqrt, lambda x: 0.5 / math.sqrt(x)),
)


def _atomic_add(array, index, value):
    array[index] = array[index] + value


def _collective(name, requests, lane):
    """What one of the work-items that are still there gets. `requests` is by lane."""
    if name == "reduce_over_group":
        return sum(request[2] for request in requests.values())
    if name == "inclusive_scan_over_group":
        return sum(request[2] for other, request in requests.items() if other <= lane)
    if name == "select_from_group":
        source = requests.get(requests[lane][3])
        return source[2] if source else 0.0
    return None


def launch(source, name, size, group, args):
    """Runs a kernel of `source` on arrays of `Dual`s."""
    text = re.sub(r"lw\.(barrier|\w+_group)\((.*)\)$", r'(yield ("\1", \2))', source, flags=re.M)
    local = {}
    language = SimpleNamespace(
        kernel=lambda function: function,
        atomic_add=_atomic_add,
        private_array=lambda length, dtype: [None] * length,
        local_array=lambda length, dtype: local.setdefault("tile", [None] * length),
    )
    names = {}
    exec(text, names)
    names.update(lw=language, math=MATH)
    for first in range(0, size, group or 1):
        local.clear()
        items, answers = {}, {}
        for lane in range(group or 1):
            own = {"get_id": first, "get_global_id": first + lane, "get_local_id": lane}
            methods = {key: lambda dim, id=id: id for key, id in own.items()}
            if run := names[name](SimpleNamespace(**methods, get_group=tuple), *args):
                items[lane] = run
        while items:
            requests = {lane: _resume(item, answers.get(lane)) for lane, item in items.items()}
            requests = {lane: request for lane, request in requests.items() if request}
            answers = {lane: _collective(x[0], requests, lane) for lane, x in requests.items()}
            items = {lane: items[lane] for lane in requests}


def _resume(item, answer):
    try:
        return item.send(answer)
    except StopIteration:
        return None


def array_of(values, slopes):
    """`slopes` has one more axis than `values`, for the directions."""
    array = np.empty(values.shape, object)
    for at in np.ndindex(values.shape):
        array[at] = Dual(values[at], slopes[at])
    return array
