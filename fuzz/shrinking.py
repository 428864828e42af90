"""Makes a failing case as small as it can while it fails in the same way."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

from fuzz.expressions import constructor
from fuzz.kernels import Case
from fuzz.tree import BLOCK, COMPOUND, ESSENTIAL, STATEMENT, TEXT, Node

Path = tuple[int, ...]
_NOT_VALUES = (BLOCK, STATEMENT, COMPOUND, ESSENTIAL, TEXT)


def shrink(case: Case, still_fails: Callable[[Case], bool], seconds: float) -> Case:
    deadline = time.monotonic() + seconds
    tried = {case.sample().source}

    def is_better(candidate: Case) -> bool:
        source = candidate.sample().source
        if source in tried or time.monotonic() > deadline:
            return False
        tried.add(source)
        return still_fails(candidate)

    singles = (case._replace(launches=(launch,)) for launch in case.launches)
    case = next(filter(still_fails, singles), case)
    # Statements go first: each that goes spares the tries on all its expressions.
    while True:
        before = case
        for simpler in _fewer_statements, _simpler_values:
            for at in reversed(range(len(case.functions))):
                case = _descend(case, (at,), simpler, is_better)
        if case == before or time.monotonic() > deadline:
            return case


def _descend(
    case: Case,
    path: Path,
    simpler: Callable[[Node], Iterator[Node]],
    is_better: Callable[[Case], bool],
) -> Case:
    """Simplifies the node at `path` as far as it goes, and then each of its parts."""
    while better := next(
        filter(is_better, (_put(case, path, n) for n in simpler(_get(case, path)))), None
    ):
        case = better
    for at in reversed(range(len(_get(case, path).parts))):
        case = _descend(case, (*path, at), simpler, is_better)
    return case


def _fewer_statements(node: Node) -> Iterator[Node]:
    if node.kind != BLOCK:
        return
    parts = node.parts
    for length in sorted({len(parts), len(parts) // 2, len(parts) // 4, 1} - {0}, reverse=True):
        for start in reversed(range(0, len(parts), length)):
            kept = tuple(part for part in parts[start : start + length] if part.kind == ESSENTIAL)
            yield node._replace(parts=parts[:start] + kept + parts[start + length :])
    for at, part in enumerate(parts):
        for inner in part.parts if part.kind == COMPOUND else ():
            if inner.kind == BLOCK:
                yield node._replace(parts=parts[:at] + inner.parts + parts[at + 1 :])


def _simpler_values(node: Node) -> Iterator[Node]:
    if node.kind in _NOT_VALUES:
        return
    constants = [Node(node.kind, f"{constructor(node.kind)}({value})") for value in (1, 0)]
    if node not in constants:
        yield from constants
        yield from _inner_values(node, node.kind)


def _inner_values(node: Node, type: str) -> Iterator[Node]:
    for part in node.parts:
        yield from [part] if part.kind == type else _inner_values(part, type)


def _get(case: Case, path: Path) -> Node:
    node = case.functions[path[0]].definition
    for at in path[1:]:
        node = node.parts[at]
    return node


def _put(case: Case, path: Path, new: Node) -> Case:
    def replaced(items: tuple, item: object) -> tuple:
        return (*items[: path[-1]], item, *items[path[-1] + 1 :])

    if len(path) == 1:
        function = case.functions[path[0]]._replace(definition=new)
        return case._replace(functions=replaced(case.functions, function))
    parent = _get(case, path[:-1])
    return _put(case, path[:-1], parent._replace(parts=replaced(parent.parts, new)))
