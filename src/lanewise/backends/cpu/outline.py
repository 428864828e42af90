"""Cuts a very long LLVM function into several, since LLVM's time grows faster than a function does.

A piece is a run of lines that is entered only at its top. It takes the values that it needs as
arguments, hands on through memory those that later code needs, and returns which label to go to.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

PIECE_LINES = 1000
NAME = re.compile(r"%\w+")


class Piece(NamedTuple):
    lines: list[str | Piece]


def _names(lines: list[str | Piece]) -> Iterator[str]:
    for line in lines:
        yield from _names(line.lines) if isinstance(line, Piece) else NAME.findall(line)


class Outliner:
    """`types` has the type of each value. `functions` gets the header and lines of each piece."""

    def __init__(
        self, stem: str, entry: list[str], lines: list[str | Piece], types: dict[str, str]
    ) -> None:
        self.stem, self.types, self.functions = stem, types, dict[str, tuple[str, list[str]]]()
        self.mentions = Counter(_names([*entry, *lines]))
        self.entry = {line.split()[0]: line for line in entry}
        slots, body, _ = self._flattened(lines)
        self.lines = [*self.entry.values(), *slots, *body]

    def _flattened(self, lines: list[str | Piece]) -> tuple[list[str], list[str], Counter[str]]:
        """The slots and lines that replace these, and how often the old ones mention each name."""
        slots, body, mentions = list[str](), list[str](), Counter[str]()
        for line in lines:
            if isinstance(line, Piece):
                mentions.update(self._call(line, slots, body))
            else:
                body.append(line)
                mentions.update(NAME.findall(line))
        return slots, body, mentions

    def _call(self, piece: Piece, outer_slots: list[str], outer: list[str]) -> Counter[str]:
        slots, lines, mentions = self._flattened(piece.lines)
        for x in mentions:
            # A private array may have to last from one call to the next.
            is_variable = "alloca" in self.entry.get(x, "") and " x i8]" not in self.entry[x]
            if is_variable and self.mentions[x] == mentions[x] + 1:
                slots.append(self.entry.pop(x))
        name, types = f"{self.stem}.{len(self.functions)}", self.types
        defined = {line.split()[0] for line in slots}
        body, outputs = [], {}
        for line in lines:
            body.append(line)
            x = line.split()[0]
            if x.endswith(":"):
                defined.add(f"%{x[:-1]}")
            elif x[0] == "%":
                defined.add(x)
                if self.mentions[x] > mentions[x]:
                    outputs[x] = f"{x}_from{len(self.functions)}"
                    body.append(f"  store {types[x]} {x}, ptr {outputs[x]}, align 1")
        free = [x for x in dict.fromkeys(NAME.findall("\n".join(lines))) if x not in defined]
        inputs = [f"{types[x]} {x}" for x in free if x in types]
        params = ", ".join([*inputs, *(f"ptr {slot}" for slot in outputs.values())])
        exits = dict(enumerate((x for x in free if x not in types), start=1))
        body += ["  ret i32 0", *(f"{label[1:]}:\n  ret i32 {n}" for n, label in exits.items())]
        here = f"piece{len(self.functions)}"
        self.functions[name] = f"internal i32 @{name}({params})", [*slots, *body]

        outer_slots += (f"  {slot} = alloca {types[x]}, align 8" for x, slot in outputs.items())
        outer.append(f"  %{here}_exit = call i32 @{name}({params})")
        outer += (f"  {x} = load {types[x]}, ptr {slot}, align 1" for x, slot in outputs.items())
        cases = " ".join(f"i32 {n}, label {label}" for n, label in exits.items())
        outer += (f"  switch i32 %{here}_exit, label %{here} [{cases}]", f"{here}:")
        return mentions
