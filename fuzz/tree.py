"""A generated program: text with typed holes, so that it can be shrunk without breaking it.

Whatever keeps a program free of races is in the templates. So any expression may be replaced by a
constant or by a part of itself with its type, and any statement that is not `ESSENTIAL` may go.
"""

from __future__ import annotations

import re
from textwrap import indent
from typing import NamedTuple

# A node's kind is one of these, or NumPy's name for the type of an expression.
BLOCK = "block"  # statements in a row
STATEMENT = "statement"
COMPOUND = "compound"  # a statement that may be replaced by one of its blocks
ESSENTIAL = "essential"  # a statement that must stay
TEXT = "text"  # a piece of an expression, such as an index, that must keep its form


class Node(NamedTuple):
    """`template` with `parts` in its `{}` holes. The hole `{:in}` indents a block."""

    kind: str
    template: str = ""
    parts: tuple[Node, ...] = ()

    def __format__(self, spec: str) -> str:
        if self.kind != BLOCK:
            return self.template.format(*self.parts)
        text = "\n".join(map(format, self.parts)) or "pass"
        return indent(text, "    ") if spec else text


def node(kind: str, template: str, *parts: Node) -> Node:
    return Node(kind, template, parts)


def statement(template: str, *parts: Node) -> Node:
    return Node(STATEMENT, template, parts)


def block(*statements: Node) -> Node:
    return Node(BLOCK, "", statements)


def names_in(text: str) -> set[str]:
    return set(re.findall(r"(?<![.\w])[A-Za-z]\w*", text))


class Function(NamedTuple):
    """A device function or the kernel.

    Of the names in `captures` it takes those that it uses as its first parameters, so parameters
    disappear as it shrinks. The text `<name>` in a template stands for that list.
    """

    name: str
    captures: tuple[str, ...]
    definition: Node


def render(functions: tuple[Function, ...]) -> tuple[str, tuple[str, ...]]:
    """The source, and the kernel's parameters. Callees come first, and the kernel is last."""
    texts: dict[str, str] = {}
    taken: dict[str, tuple[str, ...]] = {}
    for name, captures, definition in functions:
        text = format(definition)
        used = names_in(text)
        used.update(*(taken[callee] for callee in used & taken.keys()))
        taken[name] = tuple(capture for capture in captures if capture in used)
        texts[name] = re.sub(r"<(\w+)>", lambda m: "".join(f"{n}, " for n in taken[m[1]]), text)
    called = {functions[-1].name}
    for name in reversed(texts):
        if name in called:
            called |= names_in(texts[name])
    source = "\n\n".join(text for name, text in texts.items() if name in called)
    return source + "\n", taken[functions[-1].name]
