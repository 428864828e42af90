"""How a kernel tells the host about failures and prints: both ends of the format.

A launch that can do either gets a *report*, an array of 8-byte words that starts out zero, and an
*alarm*, eight bytes that are cheap for the host to read. The host looks at the report only if the
alarm was set. The report holds:

    the number of prints
    the failure: its site, then its values
    a record for each print: the linear global id, the site, then the values
    the private arrays that are kept in global memory (see `spills`)

Each word of the failure is spread over four. A part is 16 bits of payload under the inverted
48-bit id of the work-item, so an atomic maximum on each part leaves the whole record of the lowest
id, with no lock.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lanewise.ir.nodes import AtomicKind, Kernel, Space
from lanewise.ir.types import U32, U64
from lanewise.runtime import reports
from lanewise.support.frames import warn

if TYPE_CHECKING:
    from lanewise.backends.gpu.scalars import Scalars
    from lanewise.runtime.backend import Memory

MAX_ITEMS = (1 << 48) - 1
PRINT_BYTES = 64 << 20
_PARTS = 4


class Layout(NamedTuple):
    """The sizes of a report's parts. Each is zero if the kernel does not need that part.

    The words of a failure or a print are those of one record, the site included.
    """

    failure_words: int
    print_words: int
    spilled_bytes: int

    @property
    def head(self) -> int:
        """The words before the first print."""
        return 1 + _PARTS * self.failure_words

    @property
    def capacity(self) -> int:
        """The prints that fit."""
        return PRINT_BYTES // (8 * (1 + self.print_words)) if self.print_words else 0

    @property
    def first_spilled_word(self) -> int:
        """Where the spilled arrays start: after the records, at a multiple of 16 bytes."""
        return self.head + self.head % 2 + PRINT_BYTES // 8 * bool(self.print_words)

    @property
    def nbytes(self) -> int:
        return 8 * self.first_spilled_word + self.spilled_bytes

    @property
    def is_large(self) -> bool:
        return bool(self.print_words or self.spilled_bytes)


def failure_function(scalars: Scalars, layout: Layout) -> str:
    """The name of a C function of the report, the alarm, the id, the site and the values."""
    atomics, words = scalars.dialect.atomics, layout.failure_words
    body = [f"const u64 words[] = {{{', '.join(f'word{at}' for at in range(words))}}};"]
    if (AtomicKind.MAX, U64) in atomics:
        keep = atomics[AtomicKind.MAX, U64].format(p="report + 1 + at", a="part")
        # A lower id has failed, or this one did in an earlier run of a graph.
        lowest = f"*(volatile {scalars.dialect.pointers[Space.GLOBAL]}u64 *)(report + 1)"
        body.append(f"if ({lowest} >= ~item << 16) return;")
    else:  # without 64-bit atomics, the first work-item to fail is the one that reports
        keep = "report[1 + at] = part"
        body.append(f"if ({atomics[AtomicKind.OR, U32].format(p='alarm', a='2U')} & 2) return;")
    body += [
        "#pragma unroll",
        f"for (int at = 0; at < {_PARTS * words}; at++) {{",
        f"    const u64 part = ~item << 16 | (u16)(words[at / {_PARTS}] >> at % {_PARTS} * 16);",
        f"    {keep};",
        "}",
        "*alarm = 2;",
    ]
    return scalars.helper("fail", "void", _parameters(scalars, words), *body)


def print_function(scalars: Scalars, layout: Layout) -> str:
    """The name of a C function that is called as the failure function is."""
    dialect, words = scalars.dialect, layout.print_words
    pointer = dialect.pointers[Space.GLOBAL]
    count = f"({pointer}u32 *)report"
    return scalars.helper(
        "print",
        "void",
        _parameters(scalars, words),
        f"if (*(volatile {pointer}u32 *)report > {layout.capacity}) return;",
        f"const u64 ticket = {dialect.atomics[AtomicKind.ADD, U32].format(p=count, a='1U')};",
        f"if (ticket >= {layout.capacity}) return;",
        "if (ticket == 0) alarm[1] = 1;",
        f"{pointer}u64 *record = report + {layout.head} + ticket * {1 + words};",
        "record[0] = item;",
        *(f"record[{1 + at}] = word{at};" for at in range(words)),
    )


def _parameters(scalars: Scalars, words: int) -> list[str]:
    return [*report_parameters(scalars), "u64 item", *(f"u64 word{at}" for at in range(words))]


def report_parameters(scalars: Scalars) -> list[str]:
    pointer = scalars.dialect.pointers[Space.GLOBAL]
    return [f"{pointer}u64 *report", f"{pointer}u32 *alarm"]


def deliver(kernel: Kernel, words: bytes, layout: Layout, report: Memory) -> None:
    """Prints and raises what a report holds."""
    head = np.empty(layout.head, np.uint64)
    report.device.read(report, 0, head.view(np.uint8))
    count = int(head[:1].view(np.uint32)[0])
    if count:
        prints = np.empty((min(count, layout.capacity), 1 + layout.print_words), np.uint64)
        report.device.read(report, head.nbytes, prints.reshape(-1).view(np.uint8))
        # An item takes its tickets in program order, which a stable sort keeps.
        for record in prints[np.argsort(prints[:, 0], kind="stable")]:
            reports.print_record(kernel, *_site_and_values(kernel, record[1:]))
    if count > layout.capacity:
        warn(
            f"kernel `{kernel.name}` called print more than {layout.capacity:,} times in one "
            "launch, and the rest of its output is lost: print from fewer work-items, or store "
            "the values in an array"
        )
    if head[1:].any():
        item = MAX_ITEMS - (int(head[1]) >> 16)
        site, values = _site_and_values(kernel, head[1:].astype(np.uint16))
        raise reports.failure(kernel, words, site, item, values)


def _site_and_values(kernel: Kernel, record: np.ndarray) -> tuple[int, Sequence[object]]:
    site = int(record.view(np.uint64)[0])
    return site, reports.decode(kernel, site, record.tobytes()[8:])
