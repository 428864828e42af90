"""Hands the values that a compiled host loop leaves, or returns, back to Python.

The kernel stores their leaves at the start of an array of int64, and the elements of the arrays
that it made at the end, so that those can stay on a GPU. The first word is the number of a site
that never reports, and whose `render` is the `Reader` that turns the rest into Python's objects.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.frontend import arrays, strings
from lanewise.frontend.arrayvalues import elementwise, shapes
from lanewise.frontend.arrayvalues.ops import temporaries_of
from lanewise.frontend.arrayvalues.state import UNBOUNDED
from lanewise.frontend.context import ZERO, Context
from lanewise.frontend.intrinsics.table import takes_none
from lanewise.frontend.values import Choice, Dynamic, OrNone, Scalar, View, describe, kind
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.parallel.hostloops import dicts, lists, packed, replaced
from lanewise.parallel.hostloops.classes import RETURNED
from lanewise.parallel.hostloops.failures import give_up_if, not_compiled
from lanewise.parallel.hostloops.notes import Note
from lanewise.parallel.hostloops.numbers import SLOT, HostNumber, as_word, both, boxed, either
from lanewise.parallel.hostloops.operations import rule
from lanewise.parallel.hostloops.rows import is_list, states
from lanewise.parallel.resident import Resident
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.memory.strided import numpy_view

_MOST_ELEMENTS = 1 << 28
HEAP, WORDS, AS_ARRAYS = -1, -2, -3

#: Takes the words as integers and as floats, and each array argument by its launch word.
#: Among those are the `Heap` and the array of words itself, under `HEAP` and `WORDS`.
#: `AS_ARRAYS` has the variables whose new arrays are to be `Array`s.
Read = Callable[[Any, Any, Mapping[int, Any]], Any]


@dataclass
class Reader(Note):
    returns: bool  # whether the function returns the value
    read: Read
    leaves: int  # the words at the start
    words: int  # that the kernel needs
    makes: frozenset[str]  # the variables that may be left an array that the kernel made
    makes_matrices: bool  # whether any of those may have several axes
    needs_arguments: bool  # whether the value may have an array, a list, a dict or a set
    viewed: frozenset[int]  # the launch words of the arguments that it may have views of


@rule
@takes_none
def finish(context: Context, results: View, names: Any, value: Any) -> None:
    """Ends the loop, and leaves `value`'s items in `names`. With None, the function returns it."""
    writer, returns = _Writer(context, results), names is None
    value = boxed(context, value)
    read = writer.value(value) if returns else writer.variables(names, value)
    sizes = writer.used, writer.used + writer.at_end
    makes, makes_matrices = frozenset(writer.makes), any(len(x.shape) > 1 for x in writer.made)
    viewed = frozenset(writer.viewed)
    reader = Reader(returns, read, *sizes, makes, makes_matrices, writer.needs_arguments, viewed)
    writer.store(0, ir.Const(I64, context.site((), reader)))


class _Writer:
    def __init__(self, context: Context, results: View) -> None:
        self.context, self.results, self.used = context, results, 1
        self.at_end = 0  # words
        self.made: list[View] = []
        self.name = RETURNED  # of the variable that is being stored
        self.makes: set[str] = set()
        self.needs_arguments = False
        self.viewed: set[int] = set()

    def store(self, at: int, leaf: ir.Value) -> None:
        place = arrays.row(self.context, self.results, ir.Const(I64, at))
        arrays.write(self.context, place, as_word(self.context, leaf))

    def leaves(self, *leaves: ir.Value) -> int:
        """Stores them in a row, and returns the place of the first."""
        first, self.used = self.used, self.used + len(leaves)
        for at, leaf in enumerate(leaves, first):
            self.store(at, leaf)
        return first

    def variables(self, names: Sequence[str], values: Sequence[Any]) -> Read:
        items = []
        for self.name, value in zip(names, values, strict=True):
            items.append(self.collection(value) if _is_in_heap(value) else self.value(value))
        return lambda *words: tuple([read(*words) for read in items])

    def value(self, value: Any) -> Read:
        if isinstance(value, HostNumber):
            if not isinstance(value[0], Choice):
                return self.number(value, value[0])
            options = {code: self.number(value, cls) for code, cls in value[0].options.items()}
            at = self.leaves(value[0].selector)
            return lambda ints, *rest: options[ints[at]](ints, *rest)
        if isinstance(value, OrNone):
            return self.or_none(value)
        self.needs_arguments |= isinstance(value, Dynamic)
        if strings.is_text(value):
            return self.text(value.items[0])
        if isinstance(value, View) and value.shape:
            return self.view(value)
        if _is_in_heap(value):
            read = self.collection(value)
            return lambda *words: read(*words).unpacked()
        if type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_make")):
            items, make = [*map(self.value, value)], getattr(type(value), "_make", tuple)
            return lambda *words: make([read(*words) for read in items])
        if isinstance(value, Dynamic | tuple):
            raise not_compiled(f"a loop that leaves {describe(value)}")
        return lambda *words: value

    def collection(self, value: Any) -> Read:
        """A list, a dict or a set, which is read as a `Packed`."""
        context, self.needs_arguments = self.context, True
        rows = [lists.row_of(context, value)] if is_list(value) else dicts.rows_of(context, value)
        start, stop = self.leaves(*rows), self.used
        return lambda ints, _, given: packed.left_in(given[HEAP], ints[start:stop].tolist())

    def or_none(self, value: OrNone) -> Read:
        at, reads = self.leaves(value.assigned), []
        self.context.choose(
            value.assigned, lambda: reads.append(self.value(value.value)), lambda: None
        )
        return lambda ints, *rest: reads[0](ints, *rest) if ints[at] else None

    def text(self, codes: View) -> Read:
        at = self.leaves(codes.selector, codes.offset, *codes.shape, *codes.strides)

        def read(ints: Any, floats: Any, arguments: Mapping[int, Any]) -> str | bytes:
            selector, offset, length, step = ints[at : at + 4].tolist()
            buffer = codes.buffers[selector]
            whole = arguments[buffer.word] if buffer.data is None else buffer.data
            return strings.decoded(whole[offset + step * np.arange(length)])

        return read

    def number(self, number: HostNumber, cls: type) -> Read:
        held = number[SLOT[cls]]
        at = self.leaves(*held.parts)
        if held.kind.is_complex:
            return lambda ints, floats, _: cls(complex(floats[at], floats[at + 1]))
        if held.kind.is_float:
            return lambda ints, floats, _: cls(floats[at])
        if cls is np.uint64:
            return lambda ints, floats, _: cls(ints[at] % 2**64)
        return lambda ints, floats, _: cls(ints[at])

    def view(self, view: View) -> Read:
        words = {n: x.word for n, x in view.buffers.items() if x.space is ir.Space.GLOBAL}
        if len(words) + len(temporaries_of(view)) < len(view.buffers):
            raise not_compiled("a loop that leaves a captured array")
        if not self.context.flattened.isdisjoint(view.buffers.values()):
            raise not_compiled("a loop that leaves one of a list's arrays in a variable")
        if view.is_read_only:
            raise not_compiled("a loop that leaves a diagonal in a variable")
        self.viewed.update(words.values())
        at = self.leaves(view.selector, view.offset, *view.shape, *view.strides)
        rank, unit, dtype = len(view.shape), view.first.type.size, view.dtype
        if temporaries_of(view) and states[self.context.array_values.lessons].has_vectors:
            raise not_compiled("a loop that keeps arrays in a list, and leaves a new array,")
        starts = self.elements(view) if temporaries_of(view) else []
        variable = self.name
        self.makes.update([variable] if starts else ())
        name = replaced.owner(self.context, view)
        given = name and self.leaves(
            arrays.read(self.context, replaced.original(self.context, name)).leaf
        )

        def read(ints: Any, floats: Any, arguments: Mapping[int, Any]) -> Any:
            selector, offset, *rest = ints[at : at + 2 + 2 * rank].tolist()
            shape, strides = tuple(rest[:rank]), tuple(unit * stride for stride in rest[rank:])
            if given and ints[given]:
                return arguments[ints[given]]
            if selector in words:
                return _view_of(arguments[words[selector]], unit * offset, shape, strides, dtype)
            return _made(arguments, variable, starts, shape, dtype)

        return read

    def elements(self, view: View) -> list[int]:
        """Stores an array if the kernel made it. Returns where each part of its numbers starts,
        counting from the end."""
        context, state, made = self.context, self.context.array_values, temporaries_of(view)
        state.escaping |= {x: x.is_own for x in made}
        is_made = either(context, *(context.apply(Prim.EQ, view.selector, x.number) for x in made))
        facts = state.facts
        bound = reduce(facts.mul, map(state.bounds.longest, view.shape))
        if (room := 1 << facts.peek(bound).bit_length()) <= _MOST_ELEMENTS:
            facts.ask(facts.le(bound, room))
        elif state.room and facts.peek(bound) >= UNBOUNDED:
            room = state.room.elements
            check = partial(state.room.check, context, view.shape, context.span)
            context.choose(is_made, check, lambda: None)
        else:
            raise not_compiled("a loop that leaves so large an array")
        starts = [self.at_end + (part + 1) * room for part in range(kind(view.dtype).width)]
        self.at_end = starts[-1]

        def store() -> None:
            strides = shapes.dense_strides(context, view.shape)
            for part, start in enumerate(starts):
                words = elementwise.apply(context, partial(self.part, part), [view])
                first = context.apply(Prim.SUB, self.results.shape[0], start)
                room = self.results.part(first, view.shape, strides)
                elementwise.assign(context, room, words)

        self.keep_apart(view, is_made)
        context.choose(is_made, store, lambda: None)
        return starts

    def part(self, part: int, number: Scalar) -> Scalar:
        return as_word(self.context, number.parts[part])

    def keep_apart(self, view: View, is_made: ir.Value) -> None:
        """Sees to it that `view` shares no memory with the arrays that have been stored."""
        context = self.context
        for other in self.made:
            is_same = context.apply(Prim.EQ, other.selector, view.selector)
            give_up_if(context, both(context, is_same, is_made), "two variables hold one array")
            # The front end refuses a read of a copy after a change to its original.
            for buffer in set(temporaries_of(other)).difference(temporaries_of(view)):
                context.store(buffer, ZERO, ir.Const(buffer.type, 0))
        self.made.append(view)


def _is_in_heap(value: Any) -> bool:
    return is_list(value) or dicts.is_keyed(value)


def _made(
    arguments: Mapping[int, Any], variable: str, starts: list[int], shape: tuple, dtype: np.dtype
) -> Any:
    """An array that the kernel made. It is like an argument of the class that it is to have."""
    words, size = arguments[WORDS], math.prod(shape)
    placed = [x for word, x in arguments.items() if word >= 0 and isinstance(x, Array)]
    is_array = variable in arguments[AS_ARRAYS]
    like = next((x for x in placed if (type(x) is not Resident) == is_array), None)
    device = words.device if isinstance(words, Array) else like is not None and like._memory.device
    new = allocate(shape, dtype, device) if device else np.empty(shape, dtype)
    real = kind(dtype).real.dtype
    numbers = new.reshape(-1).view(real).reshape(size, len(starts))
    for part, start in enumerate(starts):
        own = words[len(words) - start :][:size]
        numbers[:, part] = own if kind(dtype).is_exact else own.view(np.float64)
    return np.array(new, copy=bool(device) or None) if like is None else like._derived(new)


def have_one_layout(array: Any, copy: Array) -> bool:
    """Whether a view has the same offset and strides in both, so that `_view_of` can rebuild it."""
    steps = zip(array.shape, array.strides, copy.strides, strict=True)
    return array.dtype == copy.dtype and all(n < 2 or a == b for n, a, b in steps)


def _view_of(array: Any, offset: int, shape: tuple, strides: tuple, dtype: np.dtype) -> Any:
    """Part of an argument, or the argument itself if that is all of it."""
    own = array._strides if isinstance(array, Array) else array.strides
    is_alike = (offset, shape, dtype) == (0, array.shape, array.dtype)
    if is_alike and all(n < 2 or a == b for n, a, b in zip(shape, strides, own, strict=True)):
        return array
    if isinstance(array, Array):
        return array._view(offset, shape, strides, dtype)
    return numpy_view(
        array, array.ctypes.data + offset, dtype, shape, strides, array.flags.writeable
    )
