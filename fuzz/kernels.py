"""Puts a whole kernel together: its parameters, its first lines and some launches of it."""

from __future__ import annotations

import random
from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from fuzz import control, groups, indices, statements  # noqa: F401 (they add makers)
from fuzz.blocks import body, hashed
from fuzz.expressions import constructor, literal
from fuzz.expressions import element as element_of
from fuzz.inputs import RECORD, Alias, Array, Launch, Local, Pivot, Tight, random_values
from fuzz.scope import (
    ATOMIC,
    COMPLEX,
    FLOATS,
    HALVES,
    INDEX,
    INTEGERS,
    Memory,
    Program,
    Scope,
    Spread,
    Use,
    Variable,
)
from fuzz.tree import ESSENTIAL, TEXT, Function, Node, block, node, render, statement

_TYPES = (*INTEGERS, *FLOATS, *FLOATS, *COMPLEX, "bool", "int32", "int32", "float32", "uint32")
_STORAGE = (*HALVES, "record")
_GROUPS = (
    *[(n,) for n in (1, 2, 3, 4, 7, 8, 8, 12, 16, 16, 24, 32, 33, 40, 48, 64, 72)],
    *[
        (2, 8),
        (4, 4),
        (3, 5),
        (8, 1),
        (1, 9),
        (8, 8),
        (2, 16),
        (16, 3),
        (2, 2, 4),
        (3, 1, 8),
        (4, 3, 2),
    ],
)
_EXTENTS = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 37, 63, 64, 65, 70, 100, 131)
#: About so many work-items make `cpu` split even a short kernel among threads.
_LARGE_ITEMS = 40_000
_MOST_ELEMENTS = 1 << 19


class Shape(NamedTuple):
    """What the sizes of a launch's arguments depend on."""

    size: tuple[int, ...]
    n: int  # how many work-items own elements
    groups: int


class Sample(NamedTuple):
    """A kernel's text and its launches: all that it takes to run it."""

    source: str
    parameters: tuple[str, ...]
    fma: bool
    launches: tuple[Launch, ...]

    @property
    def is_large(self) -> bool:
        """Whether CPython would take too long over it."""
        return any(prod(launch.size) > _LARGE_ITEMS // 2 for launch in self.launches)


class Case(NamedTuple):
    """A sample in the form that can be shrunk."""

    functions: tuple[Function, ...]
    fma: bool
    launches: tuple[Launch, ...]

    def sample(self) -> Sample:
        source, parameters = render(self.functions)
        return Sample(
            source, parameters, self.fma, tuple(x.only(parameters) for x in self.launches)
        )


def generate(seed: int) -> Case:
    return _KernelGenerator(seed).case()


def enlarged(seed: int, fitted: Case) -> Case | None:
    """A seed's kernel with one launch that is large enough to be split among threads.

    The arguments that need a trial run are taken from `fitted`, with longer arrays, so they no
    longer lie on an edge. None if the kernel does not suit such a launch.
    """
    builder = _KernelGenerator(seed)
    case, small = builder.case(), fitted.launches[0]
    factor = _LARGE_ITEMS // prod(small.size)
    launch = builder.launch_over((small.size[0] * factor, *small.size[1:]))
    for name, recipe in launch.args.items():
        if isinstance(recipe, Pivot):
            launch.args[name] = small.args[name]
        elif isinstance(recipe, Tight):
            first, *rest = small.args[name].shape
            rows = min((first + 1) * factor, _MOST_ELEMENTS // prod(rest))
            launch.args[name] = recipe.array._replace(shape=(rows, *rest))
    case = case._replace(launches=(launch,))
    sample = case.sample()
    arrays = [a for a in sample.launches[0].args.values() if isinstance(a, Array)]
    has_inexact_sum = any(m.update == "add" and m.type == "float32" for m in builder.scope.memories)
    is_too_large = any(prod(array.shape) > _MOST_ELEMENTS for array in arrays)
    return None if has_inexact_sum or is_too_large or "print(" in sample.source else case


class _KernelGenerator:
    def __init__(self, seed: int) -> None:
        rng = self.rng = random.Random(seed)
        program = self.program = Program(rng, fma=rng.random() < 0.15)
        program.types = (INDEX, *rng.sample(_TYPES, rng.choice((1, 2, 3))))
        #: A short and regular kernel, since only those are blocked, batched and coarsened.
        self.is_dense = rng.random() < 0.15
        program.local_size = rng.choice(_GROUPS) if rng.random() < 0.45 else None
        program.statements_left = rng.choice((2, 3, 3, 4, 5, 6, 7, 9, 14))
        self.ndim = len(program.local_size or range(rng.choice((1, 1, 1, 2, 2, 3))))
        if self.is_dense:
            program.local_size, program.statements_left = None, 0
            self.ndim = rng.choice((1, 2, 2, 2, 3))
        self.is_ragged = rng.random() < (0.1 if self.is_dense else 0.3)
        self.scope = Scope(program, [], [], leave=_exit)
        self.recipes: dict[str, Callable[[Shape], Any]] = {}
        self.opening: list[Node] = []

    def case(self) -> Case:
        scope, program = self.scope, self.program
        self._ids()
        self._scalars()
        for _ in range(scope.pick(0, 1, 1, 2) if program.local_size else 0):
            scope.pick(self._tile, self._block_tile if self.ndim > 1 else self._tile)()
        if self.is_ragged:
            self.opening.append(node(ESSENTIAL, "if g >= n:\n    return"))
        for add, counts in (
            (self._input, (1, 2, 2)),
            (self._counter, (0, 1)),
        ):
            for _ in range(scope.pick(*counts)):
                add()
        for ndim in (1,) * 8 + (2, 2):
            self._tight(ndim)
        if scope.chance(0.1):
            scope.memories.append(Memory("TABLE", "int16", Use.INPUT))
        for _ in range(scope.pick(1, 1, 2)):
            self._output()
        self.recipes["hashes"] = lambda shape: Array(INDEX, (prod(shape.size),), None)
        code = block(*self.opening, *self._work(), statement("hashes[g] = h"))
        item = "lw.NdItem" if program.local_size else "lw.Item"
        header = f"@lw.kernel(fma={program.fma})\ndef kernel(item: {item}, <kernel>):\n{{:in}}"
        kernel = Function("kernel", tuple(self.recipes), node(ESSENTIAL, header, code))
        # Most launches cost a compile. Many of one kernel make it merge its variants.
        count = 10 if scope.chance(0.015) else scope.pick(1, 1, 2, 2, 2)
        launches = tuple(self._launch() for _ in range(count))
        return Case((*program.functions, kernel), program.fma, launches)

    def _work(self) -> list[Node]:
        scope = self.scope
        if self.is_dense:
            is_provable = scope.chance(0.6)
            loop, total = control.accumulate(scope, is_provable), scope.variables[-1]
            stores = [statements.store(scope)] if not is_provable and scope.chance(0.5) else []
            work = [loop, *stores, hashed(node(total.type, total.name))]
            if scope.chance(0.25):
                guard = f"if i0 < {scope.pick('w', 'n', '9')}:\n{{:in}}"
                return [statement(guard, block(*work))]
            return work
        first = [statements.declare(scope) for _ in range(scope.pick(1, 1, 2))]
        return [*first, *body(scope, 20, since=len(scope.variables) - len(first)).parts]

    def _launch(self) -> Launch:
        scope, local = self.scope, self.program.local_size
        while True:
            if local:
                size = tuple(part * scope.pick(1, 1, 2, 3) for part in local)
            else:
                size = tuple(scope.pick(*_EXTENTS) for _ in range(self.ndim))
            if prod(size) <= (64 if local and prod(local) < 64 else 140):
                break
        if self.is_dense and self.ndim == 2 and scope.chance(0.7):  # enough rows for blocks of them
            size = (scope.pick(8, 9, 10, 11, 11, 15), scope.pick(8, 11, 16, 19))
        if not local and scope.chance(0.01):
            size = (size[0] * (2500 // prod(size)), *size[1:])
        return self.launch_over(size)

    def launch_over(self, size: tuple[int, ...]) -> Launch:
        scope, local = self.scope, self.program.local_size
        n = max(1, prod(size) - scope.pick(0, 1, 3, 9)) if self.is_ragged else prod(size)
        shape = Shape(size, n, prod(size) // prod(local or size))
        return Launch(size, local, {name: recipe(shape) for name, recipe in self.recipes.items()})

    def _know(self, value: str, spread: Spread, name: str = "") -> None:
        """Makes a small int64 available, as it is or under a name."""
        if name:
            self.opening.append(statement(f"{name} = {value}"))
        self.scope.variables.append(Variable(name or value, INDEX, spread, small=True))

    def _ids(self) -> None:
        local = self.program.local_size
        whole = "item.get_global_" if local else "item.get_"
        self._know(f"{whole}linear_range()", Spread.GROUP)
        for dim in range(self.ndim):
            self._know(f"{whole}range({dim})", Spread.GROUP)
            self._know(f"{whole}id({dim})", Spread.ITEM, f"i{dim}")
            if local:
                self._know(f"item.get_local_id({dim})", Spread.ITEM)
                self._know(f"item.get_group().get_group_id({dim})", Spread.GROUP)
        self._know(f"{whole}linear_id()", Spread.ITEM, "g")
        if local:
            self._know("item.get_local_linear_id()", Spread.ITEM, "lid")
            self._know("item.get_local_linear_range()", Spread.GROUP)
            self._know(f"(i0 // {local[0]})", Spread.GROUP)  # uniform, but not evidently so
            self._know(
                self.scope.pick("(lid // 32)", "item.get_sub_group().get_group_id()"),
                Spread.SUB_GROUP,
            )
        self.opening.append(statement("h = np.int64(0)"))
        self.scope.variables.append(Variable("h", INDEX, Spread.ITEM))

    def _scalars(self) -> None:
        scope, type = self.scope, self.scope.some_type()
        self.recipes |= {
            "n": lambda shape: np.int64(shape.n),
            "w": lambda _: np.int64(scope.pick(1, 2, 3, 4, 5, 8, 10, 16, 19, 32, 45, 64, 100)),
            "d": lambda _: np.int64(scope.pick(0, 0, 1, 1, -1, 2, 3, -4, 7, 12, -20)),
            "big": lambda _: np.int64(indices.edge(scope) if scope.chance(0.7) else 6),
            "s": lambda _: random_values(np.random.default_rng(self._seed()), np.dtype(type), 1)[0],
        }
        for name in "tickets", "holders":
            self.recipes[name] = lambda _: Array("int32", (7,), None)
        for name in (self.program.new_name("e") for _ in range(8)):
            self.recipes[name] = lambda _: Pivot()
            scope.memories.append(Memory(name, INDEX, Use.PIVOT))
        for name in "nwd":
            self._know(name, Spread.GROUP)
        scope.variables += [Variable("big", INDEX, Spread.GROUP), Variable("s", type, Spread.GROUP)]

    def _seed(self) -> int:
        return self.rng.randrange(1000)

    def _array(self, memory: Memory, shape: Callable[[Shape], tuple[int, ...]]) -> None:
        """Adds an array argument. Its layout is the same in each launch, to spare compiles."""
        step = self.scope.pick(1, 1, 1, 1, 1, 1, 2, 3, -1, -2)
        transposed = memory.ndim > 1 and self.scope.chance(0.2)
        dtype, is_zero = memory.type, memory.use is Use.COUNTER and memory.type in FLOATS + HALVES
        self.recipes[memory.name] = lambda launch: Array(
            dtype, shape(launch), None if is_zero else self._seed(), step, transposed
        )
        if dtype == "record":
            self.scope.memories += [
                memory._replace(type=RECORD[field].name, field=f"[{field!r}]")
                for field in RECORD.names
            ]
        elif dtype in _STORAGE:
            self.scope.memories.append(memory._replace(type="float32", load="np.float32({})"))
        else:
            self.scope.memories.append(memory)

    def _element_type(self) -> str:
        return self.scope.pick(*_STORAGE) if self.scope.chance(0.06) else self.scope.some_type()

    def _input(self) -> None:
        scope, name = self.scope, self.program.new_name("x")
        memory = Memory(name, self._element_type(), Use.INPUT, scope.pick(1, 1, 1, 2, 2, 3))
        others, most = _EXTENTS[: 22 // memory.ndim], 150 if memory.ndim == 3 else _MOST_ELEMENTS
        self._array(
            memory,
            lambda launch: tuple(
                scope.pick(min(launch.n, 150), min(launch.size[-1], most), *others)
                for _ in range(memory.ndim)
            ),
        )
        self._know(f"np.int64({name}.shape[-1])", Spread.GROUP)

    def _tight(self, ndim: int) -> None:
        scope, name = self.scope, self.program.new_name("y")
        memory = Memory(name, scope.some_type(), Use.TIGHT, ndim)
        self._array(memory, lambda _: (1,) * memory.ndim)
        loose = self.recipes[name]
        self.recipes[name] = lambda shape: Tight(loose(shape))

    def _counter(self) -> None:
        scope, type = self.scope, self.scope.some_type((*ATOMIC, "bool"))
        type = scope.pick(*HALVES) if scope.chance(0.1) else type
        memory = Memory(self.program.new_name("c"), type, Use.COUNTER, scope.pick(1, 1, 2))
        memory = memory._replace(update=self._update(type))
        self._array(memory, lambda _: tuple(scope.pick(1, 1, 3, 16) for _ in range(memory.ndim)))

    def _update(self, type: str) -> str:
        sums = ("add",) * 3 * (type not in (*HALVES, "bool"))  # a sum of halves is seldom exact
        bitwise = ("and", "or", "xor") * (type in (*INTEGERS, "bool"))
        return self.scope.pick(*sums, "min", "max", *bitwise)

    def _output(self) -> None:
        """Adds an array that the work-items divide among themselves, and perhaps an alias of it."""
        scope, name, k = self.scope, self.program.new_name("o"), self.scope.pick(2, 3, 4)
        ids = [f"i{dim}" for dim in range(self.ndim)]
        element, slots, shape = scope.pick(
            ("g", 1, lambda s: (s.n,)),
            ("g", 1, lambda s: (s.n - (s.n > 1 and scope.chance(0.1)),)),
            ("n - 1 - g", 1, lambda s: (s.n,)),
            ("-1 - g", 1, lambda s: (s.n + 1,)),
            ("(g + d) % n", 1, lambda s: (s.n,)),
            ("g ^ 1", 1, lambda s: (s.n + 1,)),
            (f"{k} * g + {{0}}", k, lambda s: (k * s.n,)),
            ("{0} * n + g", k, lambda s: (k * s.n,)),
            ("g, {0}", k, lambda s: (s.n, k)),
            ("{0}, g", k, lambda s: (k, s.n)),
            ("g // w, g % w", 1, lambda s: (s.n, min(s.n, 100))),
            (f"g % {k}, g // {k}", 1, lambda s: (k, s.n // k + 1)),
            (", ".join(ids), 1, lambda s: s.size),
            (", ".join(ids), 1, lambda s: s.size),
            (", ".join(ids[::-1]), 1, lambda s: s.size[::-1]),
        )
        memory = Memory(
            name,
            self._element_type(),
            Use.OWNED,
            element.count(",") + 1,
            Spread.ITEM,
            element,
            slots,
        )
        self._array(memory, shape)
        memory = scope.memories[-1]
        if scope.chance(0.25):
            alias, step = self.program.new_name("o"), scope.pick(1, -1)
            first, comma, rest = element.partition(",")
            mirrored = element if step == 1 else f"-1 - ({first}){comma}{rest}"
            self.recipes[alias] = lambda _: Alias(name, step)
            scope.memories.append(twin := memory._replace(name=alias, element=mirrored))
            one, other = (element_of(m, node(TEXT, m.element.format(0))) for m in (memory, twin))
            value, seen = literal(scope, memory.type), node(memory.type, memory.load, one)
            write = statement("{} = {}", other, value)
            self.opening.append(statement("{}", block(hashed(seen), write, hashed(seen))))
        own = {"g, {0}": "g", "{0}, g": ":, g", f"{k} * g + {{0}}": f"{k} * g : {k} * g + {k}"}
        if element in own and scope.chance(0.6):
            row = self.program.new_name("r")
            self.opening.append(statement(f"{row} = {name}[{own[element]}]"))
            scope.memories.append(memory._replace(name=row, use=Use.MINE, ndim=1))

    def _tile(self) -> None:
        """Adds memory that a group or a sub-group shares, and fills it before anyone can exit."""
        scope, program = self.scope, self.program
        name, type, slots = program.new_name("t"), scope.some_type(), scope.pick(1, 1, 2, 3)
        spread, members, me = Spread.GROUP, prod(program.local_size), "lid"
        match scope.pick("array", "array", "accessor", "global", "sub-group"):
            case "array":
                make = f"lw.local_array({members * slots}, np.{type})"
            case "accessor":
                make = program.new_name("a")
                self.recipes[make] = lambda _: Local(type, (members * slots,))
            case "global":
                whole = program.new_name("a")
                self.recipes[whole] = lambda s: Array(type, (s.groups, members * slots), None)
                make = f"{whole}[item.get_group().get_group_linear_id()]"
            case _:
                make = f"lw.local_array(({-(-members // 32)}, {32 * slots}), np.{type})[lid // 32]"
                spread, members, me = Spread.SUB_GROUP, 32, "lid % 32"
        present = "item.get_sub_group().get_local_range()" if spread else members
        value = "(g + k) % 3 == 0" if type == "bool" else f"np.{type}(g * 3 + k)"
        fill = f"for k in range({me}, len({name}), {present}):\n    {name}[k] = {value}"
        self.opening.append(statement(f"{name} = {make}\n{fill}\nlw.barrier()"))
        place = scope.pick(me, me, f"{members - 1} - {me}", f"({me} + 1) % {members}")
        element = scope.pick(f"({place}) * {slots} + {{0}}", f"{{0}} * {members} + {place}")
        update = self._update(type) if type in INTEGERS else ""
        scope.memories.append(Memory(name, type, Use.TILE, 1, spread, element, slots, update))
        program.tiles.add(name)

    def _block_tile(self) -> None:
        """A tile with an element for each work-item, in the group's shape or its transpose."""
        name, type = self.program.new_name("t"), self.scope.some_type()
        order = self.scope.pick(1, 1, -1)
        element = ", ".join([f"item.get_local_id({dim})" for dim in range(self.ndim)][::order])
        make = f"lw.local_array({self.program.local_size[::order]}, np.{type})"
        fill = f"{name}[{element}] = {constructor(type)}(g % 7)"
        self.opening.append(statement(f"{name} = {make}\n{fill}\nlw.barrier()"))
        self.scope.memories.append(Memory(name, type, Use.TILE, self.ndim, element=element))
        self.program.tiles.add(name)


def _exit(scope: Scope) -> Node:
    return node(ESSENTIAL, "hashes[g] = h\nreturn")
