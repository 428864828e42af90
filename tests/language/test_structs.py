"""Lists, dataclasses, atomics on vectors, and helpers written for Numba, against plain Python."""

import copy
import dataclasses
import math
from dataclasses import dataclass, field

import numpy as np
import pytest
from language.support import assert_as_in_python, define, grid, type_of

import lanewise as lw
from lanewise.errors import CompileError


@dataclass
class Tally:
    total: float = 0
    count: int = 0
    last: tuple = (0, 0)

    def add(self, x):
        self.total += x
        self.count += 1

    @property
    def mean(self):
        return self.total / self.count

    def __add__(self, other):
        return Tally(self.total + other.total, self.count + other.count)


@dataclass
class Body:
    place: np.ndarray
    speed: np.ndarray = field(default_factory=lambda: np.zeros(2))


@dataclass(frozen=True)
class Settings:
    gain: float
    offsets: np.ndarray


def note(tally, a, b):
    tally.last = a, b


def tallies(a, b):
    one, other = Tally(), Tally(1, 1)
    chosen = one if a > b else other
    for k in range(a):
        chosen.add(k / 2)
        note(one, k, b)
    before = copy.copy(other)
    other.count = 9
    both = dataclasses.replace(one + other, last=(b, 1))
    return one.total, before.count, both.mean, one.last[0], both.last[0]


def bodies(a, b):
    body = Body(np.array([a, b], np.float64))
    for k in range(b):
        old = body.place
        body.speed += (1, k)
        body.place = body.place + body.speed
        body.place[0] += old[1]
    best = Tally()
    for k in range(a):
        if k * b % 3 == 1:
            best = Tally(k / 4, b)
    spare = Body(np.ones(2))
    chosen = body if a > b else spare
    chosen.place = chosen.place + 1
    return *body.place, spare.place[0], best.total, best.count


def bump(items, at):
    items[at] += 0.5


def lists(a, b):
    counts, squares, weights = [0] * 4, [k * k for k in range(4)], [a, b, 1]
    same, table = counts, [[0, 0] for _ in range(2)]
    for k in range(a + b):
        bump(counts, k * b % 4)
        table[k % 2][a % 2] += k
    other = counts.copy()
    same[0], other[1] = counts[-1], 7
    return *counts, sum(other), squares[a], max(weights), len(counts + weights), *table[1]


@pytest.mark.parametrize("function", [tallies, bodies, lists])
def test_changes_are_seen_through_every_name(device, function):
    assert_as_in_python(function, *grid(range(4), range(4)), dtype=np.float64)


def test_a_dataclass_is_an_argument(device):
    @lw.kernel
    def shift(item, settings, body):
        i = item.get_id(0)
        body.place[i] += settings.gain * settings.offsets[i]

    body = Body(np.ones(3))
    for gain in 2.0, 3.0:
        shift[3](Settings(gain, np.arange(3.0)), body)
    assert body.place.tolist() == [1, 6, 11]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("body.speed = x", "only in an instance that the kernel made"),
        ("Settings(1, x).gain = 2", "is frozen"),
        ("Tally().totl = 2", "has no field `totl`"),
        ("Tally().total = x", "is a number, and cannot become a 1-d array"),
        ("b = Body(x); b.place = x * 2; v = b.place; v[0] = 1; x[:] = b.place", "one array"),
        ("[1].append(2)", "its length is fixed"),
        ("a = [1]; a += [2]", "keeps its length"),
        ("a = [x, x]; a[0] = x * 2", "cannot replace an array"),
        ("a = [1, None]; a[0] = 2", "a list of numbers"),
        ("x[0] = lw.atomic_add(x, ..., x)", "on several elements"),
    ],
)
def test_refusal(reference, statement, message):
    names = {"Body": Body, "Settings": Settings, "Tally": Tally}
    kernel = define(f"def f(item, x, body):\n    {statement}", "f", lw.kernel, **names)
    with pytest.raises(CompileError, match=message):
        kernel[1](np.zeros(2), Body(np.zeros(2)))


@pytest.mark.parametrize("width", [3, 20])
def test_atomic_add_of_a_vector(device, width):
    @lw.kernel
    def gather(item, points, labels, totals):
        i = item.get_id(0)
        lw.atomic_add(totals, labels[i], 2 * points[i])

    points, labels = np.arange(40.0 * width).reshape(40, -1), np.arange(40) % 3
    totals, expected = np.zeros((2, 3, width))
    np.add.at(expected, labels, 2 * points)
    gather[40](points, labels, totals)
    np.testing.assert_array_equal(totals, expected)


def test_a_small_array_prints_as_in_numpy(reference, capsys):
    @lw.kernel
    def show(item, x):
        print(x * 2, [x[0, 0] > 0, 1])

    show[1](x := np.float32([[0.1, 1], [2, 3]]))
    assert capsys.readouterr().out == f"{x * 2} [True, 1]\n"


def test_numbas_helpers_keep_its_types(reference):
    numba = pytest.importorskip("numba")
    halved, floored = numba.njit(lambda x: x * 0.5), numba.njit(lambda x: math.floor(x))
    doubled, declared = numba.njit(lambda x: x + x), numba.njit("f4(i4)")(lambda x: x / 2)
    one = np.float32(1)
    assert type_of(lambda x: numba.float32(x), 1) == "float32"
    assert type_of(lambda x: halved(x), one) == "float64"
    assert type_of(lambda x: floored(x), one) == "int64"
    assert type_of(doubled, np.int8(100)) == "int64"
    assert_as_in_python(lambda x: declared(x), np.array([3.5, 2.0**24 + 3]), dtype=np.float64)
