"""What the generator knows at one point of a kernel, and how it makes its choices."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple

from fuzz.tree import Function, Node, names_in

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("float32", "float64")
COMPLEX = ("complex64", "complex128")
HALVES = ("float16", "bfloat16")
ATOMIC = (*INTEGERS, *FLOATS)
INDEX = "int64"


class Spread(IntEnum):
    """The work-items among which a value, or the path taken, is sure to be the same."""

    GROUP = 0
    SUB_GROUP = 1
    ITEM = 2


class Variable(NamedTuple):
    name: str  # or any other expression that is cheap and cannot fail
    type: str
    spread: Spread
    mutable: bool = False
    small: bool = False  # an int64 that is likely to be of the order of the launch's size


class Use(Enum):
    """The rule that keeps an array free of races."""

    INPUT = auto()  # nobody writes it
    TIGHT = auto()  # an input that is sized afterwards, to just fit the indices or just miss
    PIVOT = auto()  # no array, but a number that is chosen afterwards in the same way
    MINE = auto()  # only this work-item sees it
    OWNED = auto()  # each work-item uses only the elements that `element` gives it
    TILE = auto()  # written as OWNED between two barriers, and read at will elsewhere
    COUNTER = auto()  # only `update` touches it, and nobody looks at the old value


class Memory(NamedTuple):
    name: str
    type: str  # of the values that it holds
    use: Use
    ndim: int = 1
    spread: Spread = Spread.GROUP  # of the view itself
    element: str = ""  # an index, whose `{0}` is a number below `slots`
    slots: int = 1
    update: str = ""  # an atomic that commutes
    field: str = ""  # the subscript that follows the index, in an array of records
    load: str = "{}"  # widens an element of a type that is only for storage
    may_be_empty: bool = False

    @property
    def is_plain(self) -> bool:
        return not self.field and self.load == "{}"


class Helper(NamedTuple):
    """A device function that any work-item may call on its own, wherever `needs` are in scope."""

    name: str
    needs: frozenset[str]
    takes: tuple[str, ...]
    gives: str


@dataclass
class Program:
    """The state of the generator that outlives a scope."""

    random: random.Random
    fma: bool
    types: tuple[str, ...] = ()
    local_size: tuple[int, ...] | None = None
    statements_left: int = 0
    functions: list[Function] = field(default_factory=list)
    helpers: list[Helper] = field(default_factory=list)
    tiles: set[str] = field(default_factory=set)
    turns: Counter[Use] = field(default_factory=Counter)
    _emphases: dict[str, float] = field(default_factory=dict)
    _names: int = 0

    def new_name(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def emphasis(self, feature: str) -> float:
        """A feature's weight in this kernel. Leaving some features out exercises others more."""
        if feature not in self._emphases:
            self._emphases[feature] = self.random.choice((0.01, 0.3, 1, 1, 1, 3))
        return self._emphases[feature]


@dataclass
class Scope:
    program: Program
    variables: list[Variable]
    memories: list[Memory]
    together: Spread = Spread.GROUP  # the work-items that are sure to reach this point together
    loop: Spread | None = None  # those that must leave the innermost loop together
    leave: Callable[[Scope], Node | None] | None = None  # makes a `return`, if one is allowed
    trips: int = 1  # roughly how often this point is reached
    depth: int = 0
    calls: int = 0  # how many device functions deep

    def nested(self, **changes: Any) -> Scope:
        copies = {"variables": self.variables[:], "memories": self.memories[:]}
        return replace(self, **{**copies, "depth": self.depth + 1, **changes})

    def names(self) -> set[str]:
        """The kernel's own names that are visible here."""
        text = " ".join(thing.name for thing in (*self.variables, *self.memories))
        return names_in(text) - {"len", "np"} | {"item"}

    def chance(self, probability: float) -> bool:
        return self.program.random.random() < probability

    def pick(self, *options: Any) -> Any:
        return self.program.random.choice(options)

    def recent(self, options: list[Any]) -> Any:
        """One of `options`, or None. The last ones are likelier, so that values feed each other."""
        return self.pick(*(options[-3:] if self.chance(0.4) else options)) if options else None

    def memory(self, *uses: Use, where: Callable[[Memory], bool] = lambda _: True) -> Any:
        return self.recent([m for m in self.memories if m.use in uses and where(m)])

    def in_turn(self, use: Use) -> Memory:
        """The next tight array or pivot, so that most are fitted to one expression."""
        found = [m for m in self.memories if m.use is use and m.ndim == 1]
        self.program.turns[use] += 1
        return found[self.program.turns[use] % len(found)]

    def some_type(self, among: tuple[str, ...] | None = None) -> str:
        """One of the few types that this kernel favours, if one of those will do."""
        liked = [type for type in self.program.types if among is None or type in among]
        return self.pick(*(liked or among or ()))

    def attempt(self, makers: Mapping[Callable[..., Node | None], float], *args: Any) -> Node:
        """Tries the weighted `makers` at random until one applies."""
        weights = [weight * self.program.emphasis(make.__name__) for make, weight in makers.items()]
        while True:
            (make,) = self.program.random.choices(list(makers), weights)
            if (made := make(self, *args)) is not None:
                return made
