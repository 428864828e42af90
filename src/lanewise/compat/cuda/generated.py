"""The source of functions that `exec` made. Numba needs none, since it compiles bytecode.

Python keeps no such text, but shows it to an audit hook on its way to the compiler.
"""

from __future__ import annotations

import sys
from collections import deque
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import Any

from lanewise.errors import CompileError
from lanewise.frontend.source import Source

#: The latest texts that define a function and come from no file.
_texts: deque[bytes] = deque(maxlen=1024)
#: These compile much text, which would push the program's own out.
_NO_KERNELS = frozenset({"ast", "collections", "dataclasses", "lanewise", "typing"})


def _listen(event: str, args: tuple[Any, ...]) -> None:
    if event != "compile" or type(text := args[0]) is not bytes:
        return
    if str(args[1]).startswith("<") and (b"def " in text or b"lambda" in text):
        caller = sys._getframe().f_back
        if not caller or str(caller.f_globals.get("__name__")).split(".")[0] not in _NO_KERNELS:
            _texts.append(text)


@cache
def start_listening() -> None:
    sys.addaudithook(_listen)


def source_of(function: Any) -> str | None:
    """The text that a function was compiled from, if it has no file and was seen."""
    if not isinstance(function, FunctionType) or not function.__code__.co_filename.startswith("<"):
        return None
    name = function.__code__.co_name.strip("<>").encode()
    for text in reversed(dict.fromkeys(tuple(_texts))):
        with suppress(CompileError, UnicodeError):
            if name in text and Source(function, text.decode()).definition:
                return text.decode()
    return None
