"""Finds a function's source, and checks that the function was compiled from it."""

from __future__ import annotations
import __future__

import ast
import linecache
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.util import decode_source
from types import CodeType, FunctionType, ModuleType
from typing import Any
from zipimport import zipimporter

from lanewise.errors import CompileError, Span
from lanewise.frontend.bytecode import (
    all_code,
    global_names,
    inner_code,
    recompiled,
    same_behaviour,
)
from lanewise.support import locks

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Source:
    """The text that holds a function, as it was when this was made. It is parsed on first use."""

    def __init__(self, function: FunctionType, text: str | None = None) -> None:
        self._code, self._globals = function.__code__, function.__globals__
        self.file = self._code.co_filename
        self.lines = _source_lines(function) if text is None else _split(text)

    @cached_property
    def definition(self) -> Definition:
        """The function's syntax tree."""
        code = self._code
        with warnings.catch_warnings():  # Python gave these when it first compiled the text
            warnings.simplefilter("ignore", SyntaxWarning)
            warnings.filterwarnings("ignore", "invalid escape sequence")
            if node := self._find(code):
                return node
            if (current := recompiled(code, "".join(self.lines))) and (node := self._find(current)):
                return node
        where = f"{self.file}:{code.co_firstlineno}"
        if self.lines and not self.file.startswith("<"):
            raise CompileError(
                f"the source of `{code.co_name}` ({where}) is not what Python compiled it from",
                help="if the file was edited, reload its module or start Python again",
            )
        raise CompileError(
            f"Python did not keep the source of `{code.co_name}` ({where})",
            help="define it in a file or a notebook, or pass the text that defines it as `source=`",
        )

    def span(self, node: Any, caller: Span | None = None) -> Span:
        """Where `node` is, cut off at the end of its first line."""
        text = self.lines[node.lineno - 1].rstrip("\n")
        start = node.col_offset
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        if not text.isascii():  # the tree counts bytes
            start, end = (len(text.encode()[:at].decode(errors="ignore")) for at in (start, end))
        end = end or len(text.rstrip())
        return Span(self.file, node.lineno, text, start, end, self._code.co_name, caller)

    def _find(self, code: CodeType) -> Definition | None:
        """The definition that compiles to `code`."""
        for tree in self._trees():
            for node in _candidates(tree, code):
                if any(same_behaviour(made, code) for made in self._compilations(node, tree)):
                    return _with_private_names(node, code)
        return None

    def _trees(self) -> Iterator[ast.Module]:
        """The function's own lines, which are quick to parse, and then the whole text."""
        first = self._code.co_firstlineno - 1
        last = max(line or 0 for code in all_code(self._code) for *_, line in code.co_lines())
        for start, lines in (first, _block(self.lines, first, last)), (0, self.lines):
            text = "".join(lines)
            indented = next((line[0] in " \t" for line in lines if line.strip()), False)
            try:
                tree = locks.parse("\n" * (start - indented) + "if 1:\n" * indented + text)
            except (SyntaxError, ValueError):
                continue
            except (RecursionError, MemoryError):
                raise CompileError(
                    f"`{self._code.co_name}` ({self.file}:{first + 1}) is nested too deeply",
                    help="split long expressions and chains of `elif` into several statements",
                ) from None
            yield ast.increment_lineno(tree, -1) if indented and not start else tree

    def _compilations(self, node: Definition, tree: ast.Module) -> Iterator[CodeType]:
        """What `node` may compile to. Calls differ if the module imported the callee's owner."""
        code = self._code
        names = global_names(code)
        modules = [name for name in names if isinstance(self._globals.get(name), ModuleType)]
        future = code.co_flags & __future__.annotations.compiler_flag
        try:
            yield compile_alone(node, self.file, code.co_freevars, modules, future)
            yield compile_alone(node, self.file, code.co_freevars, (), future)
            if not isinstance(node, ast.Lambda):
                whole = compile(tree, self.file, "exec", future, dont_inherit=True)
                yield from (c for c in all_code(whole) if c.co_firstlineno == _first_line(node))
            else:
                imports = [n for n in names if n in self._globals]
                yield compile_alone(node, self.file, code.co_freevars, imports, future)
        except SyntaxError:
            return
        except RecursionError:
            yield code  # too deep to compile from a tree; translating it will say so or succeed


def compile_alone(
    node: Definition, file: str, free: Sequence[str], imports: Iterable[str] = (), flags: int = 0
) -> CodeType:
    """The code of one function, whose enclosing scope defines the names `free`."""
    header = "".join(f"import {name}\n" for name in imports if name.isidentifier())
    module = locks.parse(f"{header}def _({', '.join(free)}): pass")
    shell = module.body[-1]
    assert isinstance(shell, ast.FunctionDef)
    if isinstance(node, ast.Lambda):
        shell.body = [ast.copy_location(ast.Expr(node), node)]
    else:
        own = [] if node.name in free else [ast.copy_location(ast.Global([node.name]), node)]
        shell.body = [*own, node]
    return inner_code(inner_code(compile(module, file, "exec", flags, dont_inherit=True))[-1])[-1]


def _source_lines(function: FunctionType) -> list[str]:
    """The lines of the file, cell or command that defined `function`, if Python kept them."""
    code = function.__code__
    if lines := function.__dict__.get("_lanewise_lines"):
        return lines  # it came out of a pickle
    if isinstance(archive := function.__globals__.get("__loader__"), zipimporter):
        with suppress(OSError):  # its own `get_source` takes every file for plain UTF-8
            return _split(decode_source(archive.get_data(code.co_filename)))
    linecache.checkcache(code.co_filename)
    if lines := linecache.getlines(code.co_filename, function.__globals__):
        return lines
    if lines := getattr(linecache, "_getlines_from_code", lambda code: [])(code):
        return lines  # the prompt and `-c`, in recent versions
    if code.co_filename == "<string>" and sys.argv[:1] == ["-c"]:
        command = sys.orig_argv[-len(sys.argv) :]
        return _split(command[0]) if command else []
    if code.co_filename == "<stdin>" and (readline := sys.modules.get("readline")):
        count = readline.get_current_history_length()
        typed = [f"{readline.get_history_item(at + 1)}\n" for at in range(count)]
        outermost = function.__qualname__.partition(".")[0]
        starts = [at for at, line in enumerate(typed) if line.startswith(f"def {outermost}(")]
        return _block(typed, starts[-1], starts[-1] + 1) if starts else []
    return []


def _split(text: str) -> list[str]:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return [line + "\n" for line in text.split("\n")]


def _block(lines: list[str], first: int, last: int) -> list[str]:
    """`lines[first:last]`, and those that follow and are indented more than the first."""
    if first >= len(lines):
        return []
    indent = len(lines[first]) - len(lines[first].lstrip())
    while last < len(lines) and (
        not lines[last][: indent + 1].strip() or lines[last].lstrip().startswith("#")
    ):
        last += 1
    return lines[first:last]


def _first_line(node: Definition) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])


def _candidates(tree: ast.Module, code: CodeType) -> Iterator[Definition]:
    """The definitions that have the name of `code`; those on its line come first."""
    elsewhere = []
    for node in ast.walk(tree):
        if isinstance(node, Definition) and getattr(node, "name", "<lambda>") == code.co_name:
            if _first_line(node) == code.co_firstlineno:
                yield node
            else:
                elsewhere.append(node)
    yield from elsewhere


def _with_private_names(node: Definition, code: CodeType) -> Definition:
    """Renames attributes such as `self.__x` to `self._Class__x`, as Python did in `code`."""
    names = global_names(code)
    for part in ast.walk(node) if any("__" in name[1:-1] for name in names) else ():
        if isinstance(part, ast.Attribute) and part.attr[:2] == "__" and part.attr not in names:
            part.attr = next((n for n in names if n[0] == "_" and n.endswith(part.attr)), part.attr)
    return node
