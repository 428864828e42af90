"""Loads the few parts of the runtime that are written in LLVM IR, since they run without the GIL.

Their structures are defined with ctypes. Beside plain IR, a file may use upper-case constants,
`SIZEOF_Job`, `PAUSE` for the body of a spin loop, and these three kinds of line:

    %value = load Job.chunk of %job
    %pointer = address Job.chunk of %job
    store %value to Job.chunk of %job
"""

from __future__ import annotations

import ctypes
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from lanewise.backends.native.loader import Library, address_of, identity, load
from lanewise.driver import cache

_FIELD_LINE = (
    r"(?m)^ *(?:(?P<result>%\S+) = (?P<verb>load|address)|store (?P<value>\S+) to) "
    r"(?P<structure>[A-Z]\w+)\.(?P<field>\w+) of (?P<base>\S+)"
)


def python_api(names: str) -> dict[str, int]:
    """The addresses of some of CPython's functions."""
    return {name: address_of(ctypes.pythonapi[name]) for name in names.split()}


def load_for_good(
    package: str,
    files: Sequence[str],
    structures: Sequence[Any],
    constants: Mapping[str, int],
    imports: Mapping[str, int],
) -> Library:
    """The code of some files of a package. It is never freed, since threads run it until exit."""
    sizes = {f"SIZEOF_{each.__name__}": ctypes.sizeof(each) for each in structures}
    numbers = {**constants, **sizes}
    key = f"{package} {files} {identity()} {numbers}"
    binary = cache.load(key)
    if binary is None:
        import pkgutil

        from lanewise.backends.native.machine import generate, host

        text = b"".join(pkgutil.get_data(package, file) or b"" for file in files).decode()
        text = re.sub(r"\b[A-Z]\w+", lambda word: str(numbers.get(word[0], word[0])), text)
        pause = "call void @llvm.x86.sse2.pause()" if host().is_x86 else "fence seq_cst"
        text = _with_fields(text.replace("PAUSE", pause), structures)
        binary = generate(text + "declare void @llvm.x86.sse2.pause()", host(), optimize=False)
        cache.store(key, binary)
    library = load(binary, imports)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(library))
    return library


def _with_fields(text: str, structures: Sequence[Any]) -> str:
    by_name, numbers = {each.__name__: each for each in structures}, itertools.count()

    def expand(line: re.Match[str]) -> str:
        structure = by_name[line["structure"]]
        type = "i64" if dict(structure._fields_)[line["field"]] is ctypes.c_int64 else "ptr"
        offset = getattr(structure, line["field"]).offset
        pointer = line["result"] if line["verb"] == "address" else f"%field{next(numbers)}"
        text = f"{pointer} = getelementptr i8, ptr {line['base']}, i64 {offset}\n"
        if line["verb"] == "load":
            return f"{text}{line['result']} = load {type}, ptr {pointer}"
        return f"{text}store {type} {line['value']}, ptr {pointer}" if line["value"] else text

    return re.sub(_FIELD_LINE, expand, text)
