"""Turns the lists and strings that a loop reads into arrays, so that a kernel can take them.

The arrays of a long list are copied into one. If the loop writes that, they are copied back.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from lanewise.frontend.flattened import Flat, Ragged, ShortList
from lanewise.frontend.strings import encoded
from lanewise.runtime.array import Array
from lanewise.runtime.memory.strided import touch_of
from lanewise.runtime.streams import dispatch

T = TypeVar("T")

#: A list of up to so many items can be passed as they are, and needs separate code for each.
SHORT_LIST = 64
#: A short list is joined if it has more items than this, and its arrays no more bytes in all.
_FEW_ITEMS, _FEW_BYTES = 8, 1 << 18
#: A variable's first few strings of up to this length are constants of the compiled code.
_SHORT_TEXT, _FEW_TEXTS = 32, 4
_BYTES_PER_PART = 2500  # that could be copied in the time that joining takes for each item
_NUMBERS = {bool, int, float, complex, *(np.dtype(code).type for code in "?bhilqBHILQfdFD")}

_form_of = attrgetter("dtype", "ndim")


class Flattener:
    """Chooses the forms of one loop's inputs.

    A string may be a constant, as the name of an option is, or data. A short list may be passed
    item by item, or joined. Data and joined lists compile more quickly and only once, but allow
    less. So if they are refused, the loop is tried in the *literal* way.
    """

    def __init__(self) -> None:
        self._constants: dict[str, set[str]] = {}  # that each variable has had
        self._is_literal = self._has_a_choice = False

    def attempt(self, run: Callable[[bool], T], refusals: Any) -> T:
        """`run(is_literal)`, which may raise one of `refusals` before it has changed anything."""
        try:
            return run(self._is_literal)
        except refusals:
            if self._has_a_choice and not self._is_literal:
                with suppress(refusals):
                    result, self._is_literal = run(True), True
                    return result
            raise

    def text(self, name: str, text: str | bytes, is_literal: bool) -> Any:
        if isinstance(text, str):
            constants = self._constants.setdefault(name, set())
            if len(text) <= _SHORT_TEXT and len(constants) < _FEW_TEXTS:
                constants.add(text)
            if is_literal or text in constants:
                return text
            self._has_a_choice = True
        return Flat(encoded(text), type(text))

    def joins(self, items: Sequence[Any], is_literal: bool) -> bool:
        """Whether to join a list's items, if they allow it."""
        if len(items) > SHORT_LIST:
            return True
        if is_literal or not items:
            return False
        # Strings are always joined, since a choice among constant ones can only be compared.
        if type(items[0]) not in (str, bytes):
            size = sum(x.nbytes for x in items if type(x) is np.ndarray)
            if len(items) <= _FEW_ITEMS or size > _FEW_BYTES:
                return False
        self._has_a_choice = True
        return True

    def for_prange(self, name: str, value: Any, is_literal: bool) -> Any:
        """An input of a `prange` loop. A list that has no such form is left as it is."""
        if type(value) in (str, bytes):
            return self.text(name, value, is_literal)
        if not is_python_or_numba_list(value):
            return value
        items = [*value]
        are_lists = list in (classes := {*map(type, items)})
        with suppress(OverflowError):
            if classes == {list} and (found := _of_numbers([*chain(*items)] or [0])):
                return Ragged(found.elements, *_bounds(items), found.cls)
            if self.joins(items, is_literal) and (
                flat := _of_numbers(items) or joined(name, items)
            ):
                return flat
        return ShortList(tuple(items)) if len(items) <= SHORT_LIST and not are_lists else value


class ArrayCopies(Ragged):
    """A list of arrays, with the variable's `name` and the `originals`."""

    name: str
    originals: list[np.ndarray]
    are_contiguous: bool


def is_python_or_numba_list(value: Any) -> bool:
    return type(value) is list or type(value).__module__ == "numba.typed.typedlist"


def joined(name: str, items: Sequence[Any]) -> Ragged | None:
    """A list of strings, or of arrays that differ only in their first length. Otherwise None."""
    if len(classes := {*map(type, items)}) != 1:
        return None
    if (cls := classes.pop()) in (str, bytes):
        return Ragged(encoded(cls().join(items)), *_bounds(items), cls)
    if cls is not np.ndarray or len({*map(_form_of, items)}) > 1 or not items[0].ndim:
        return None
    is_alike = items[0].ndim == 1 or len({item.shape[1:] for item in items}) == 1
    dtype = items[0].dtype
    if not (is_alike and dtype.type in _NUMBERS and dtype.isnative) or dispatch.recorder.get():
        return None
    flags = [item.flags for item in items]
    are_contiguous = all(x.c_contiguous for x in flags)
    if not (are_contiguous or all(map(_is_in_c_order, items))):
        return None  # NumPy could reshape it to a view where its copy allows none
    if not dispatch.is_unwatched():
        for item in items:
            dispatch.before_host_access(touch_of(item, writes=True))
    elements = np.concatenate(items)
    elements.flags.writeable = all(x.writeable for x in flags)
    copies = ArrayCopies(elements, *_bounds(items), cls)
    copies.name, copies.originals, copies.are_contiguous = name, [*items], are_contiguous
    return copies


def _is_in_c_order(array: np.ndarray) -> bool:
    """Whether it is laid out as a slice of a C-ordered array is, with no axis reversed."""
    steps = [step for step, length in zip(array.strides, array.shape, strict=True) if length > 1]
    return not array.size or all(a >= b for a, b in pairwise([*steps, 0]))


def _of_numbers(items: Sequence[Any]) -> Flat | None:
    if len(classes := {*map(type, items)}) != 1 or (cls := classes.pop()) not in _NUMBERS:
        return None
    return Flat(np.array(items, cls), cls)


def _bounds(items: Sequence[Any]) -> tuple[np.ndarray, int]:
    lengths = np.fromiter(map(len, items), np.int64, len(items))
    return np.column_stack([lengths.cumsum() - lengths, lengths]), int(lengths.max())


def cost(args: Iterable[Any]) -> int:
    """The bytes that could have been copied in the time that it took to flatten these inputs."""
    total = 0
    for x in args:
        if isinstance(x, Ragged):
            total += x.elements.nbytes + _BYTES_PER_PART * len(x.bounds)
        elif isinstance(x, Flat) and x.cls is not bytes:
            total += x.elements.nbytes
    return total


def why_not_copies(
    lists: Sequence[ArrayCopies], arrays: Iterable[Any], written: Sequence[Any]
) -> str:
    """Why the loop could tell the copies from the originals. It is empty if the loop cannot.

    `arrays` are all that the kernel gets, and `written` those of them that it may change.
    """
    on_host = [x for x in arrays if not isinstance(x, Array) or x.device.is_host]
    others = [x for x in on_host if all(x is not own.elements for own in lists)]
    for own in lists:
        is_written = any(own.elements is x for x in written)
        rivals = [x for x in others if is_written or any(x is y for y in written)]
        rivals = [x._numpy() if isinstance(x, Array) else x for x in rivals]
        meets_rival = any(np.may_share_memory(item, x) for x in rivals for item in own.originals)
        if meets_rival or (is_written and _meets_any(own, lists)):
            return f"the arrays in `{own.name}` share memory that the loop writes"
        if is_written and not own.are_contiguous:
            return f"the arrays in `{own.name}` are not contiguous, and the loop writes them"
    return ""


class WriteBack:
    """Updates the originals of a list that a launch writes. Make it before that launch.

    Another thread may be writing other elements of them. If so, only the changed ones are stored.
    """

    def __init__(self, copies: ArrayCopies) -> None:
        self._copies = copies
        self._before = _bits(copies.elements).copy() if threading.active_count() > 1 else None

    def run(self) -> None:
        copies = self._copies
        pairs = zip(copies.originals, copies._in_python(), strict=True)
        if self._before is None:
            for original, copy in pairs:
                original[...] = copy
            return
        changed = (_bits(copies.elements) != self._before).any(axis=-1)
        masks = copies._replace(elements=changed)._in_python()
        for (original, copy), mask in zip(pairs, masks, strict=True):
            np.copyto(original, copy, where=mask)


def _changed(args: Iterable[Any], written: Sequence[Any]) -> list[ArrayCopies]:
    """The lists among `args` whose joined copy a launch writes."""
    lists = (x for x in args if type(x) is ArrayCopies)
    return [own for own in lists if any(own.elements is x for x in written)]


def write_backs(lists: Iterable[ArrayCopies], written: Sequence[Any]) -> list[WriteBack]:
    return [*map(WriteBack, _changed(lists, written))]


def with_originals(args: Iterable[Any], written: Sequence[Any]) -> list[Any]:
    """The arrays that a launch writes, and those in lists that get their contents afterwards."""
    return [*written, *(array for own in _changed(args, written) for array in own.originals)]


def _bits(array: np.ndarray) -> np.ndarray:
    """The elements as unsigned integers, on a further axis, since a complex128 takes two."""
    return array[..., None].view(f"u{min(array.itemsize, 8)}")


def _meets_any(own: ArrayCopies, lists: Sequence[ArrayCopies]) -> bool:
    """Whether an array of `own` overlaps another in these lists, of which `own` is one."""
    ranges = sorted(
        (*np.lib.array_utils.byte_bounds(item), each is own)
        for each in lists
        for item in each.originals
        if item.size
    )
    end = own_end = 0
    for low, high, is_own in ranges:
        if low < (end if is_own else own_end):
            return True
        end, own_end = max(end, high), max(own_end, high * is_own)
    return False
