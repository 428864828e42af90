"""The sanitizer's reports. Each fault is reported once per pair of lines, with the user's names."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from lanewise.backends.interp.invocation import Invocation
from lanewise.errors import KernelError, LanewiseError, RaceError, Span, UninitializedError
from lanewise.ir import nodes as ir


class ElementUse(NamedTuple):
    """One work-item's use of one element. `place` is as in `AccessEvent`."""

    launch: Invocation
    op: ir.Access
    item: int
    place: int

    @property
    def line(self) -> tuple[str, int]:
        span = _user_spans(self.op.span)[0]
        return span.file, span.line

    @property
    def indices(self) -> tuple[int, ...]:
        buffer = self.op.buffer
        axes, rest = self.launch.axes(buffer), self.place % self.launch.extent(buffer).length
        index = [0] * len(axes)
        for axis in sorted(range(len(axes)), key=lambda axis: -abs(axes[axis][1])):
            size, stride = axes[axis]
            steps = min(size - 1, rest // abs(stride)) if stride else 0
            rest -= steps * abs(stride)
            index[axis] = size - 1 - steps if stride < 0 else steps
        return tuple(index)

    @property
    def element(self) -> str:
        return f"{self.op.buffer.name}[{', '.join(map(str, self.indices)) or '()'}]"

    @property
    def verb(self) -> str:
        if isinstance(self.op, ir.Atomic):
            return "atomically " + ("reads" if self.op.kind is ir.AtomicKind.LOAD else "updates")
        return "reads" if isinstance(self.op, ir.Load) else "writes"


class Findings:
    """Collects errors and notes, and hands each new one to `announce`."""

    def __init__(self) -> None:
        self.errors: list[LanewiseError] = []
        self.failures: list[KernelError] = []
        self.notes: list[str] = []
        self.warnings: list[str] = []  # the notes that suggest a wrong result
        self.announce: Callable[[LanewiseError | str], None] | None = None
        self._seen: set[Hashable] = set()
        self._racy: set[tuple[str, str]] = set()  # kernels and their arrays

    def race(self, first: ElementUse, second: ElementUse, is_contended: bool) -> None:
        """`is_contended` says that several items do the second op on one element together."""
        self._racy.add((first.launch.kernel.name, first.op.buffer.name))
        if self.is_new(RaceError, frozenset({first.line, second.line})):
            missing = "no barrier between" if _is_one_group(first, second) else "nothing to order"
            headline = f"two work-items use {first.element} with {missing} them"
            text = _describe(headline, first, second)
            help = _race_help(first, second, is_contended)
            self.add(RaceError(text, help=help, **_facts(first, second)))

    def same_value(self, first: ElementUse, second: ElementUse) -> None:
        """Call this after the launch, since the note is left out for an array that has a race."""
        is_racy = (first.launch.kernel.name, first.op.buffer.name) in self._racy
        if not is_racy and self.is_new("note", frozenset({first.line, second.line})):
            headline = f"several work-items store the same value in {first.element}"
            help = "this is harmless, but one work-item's store would do"
            self.add(f"{_describe(headline, first, second)}\nhelp: {help}")

    def unwritten(self, use: ElementUse) -> None:
        if self.is_new(UninitializedError, use.line, use.op.buffer.name):
            text = _describe(f"{use.element} is read before anything has written it", use)
            help = _UNWRITTEN_HELP[use.op.buffer.space]
            self.add(UninitializedError(text, help=help, **_facts(use)))

    def wrapped(
        self, launch: Invocation, item: int, cause: ir.Op, use: ir.Op, action: str, *values: Any
    ) -> None:
        """`values` are what `use` gets, and what it would get if `cause` had not wrapped."""
        span, type = _user_spans(cause.span)[0], cause.result.type
        if self.is_new("wrap", span.file, span.line):
            lines = [
                f"{type} arithmetic wraps, and gives {values[0]} in place of {values[1]}",
                describe_groups(launch, item),
                "",
                quote(launch, cause.span, item, f"overflows {type}"),
                quote(launch, use.span, item, action),
                "help: widen an operand first, as in np.int32(a) + b; if it is meant to wrap, mask "
                f"the result with & {-1 if type.is_signed else hex(type.max)}",
            ]
            self.warnings.append("\n".join(lines))
            self.add(self.warnings[-1])

    def raised(self, error: KernelError) -> None:
        """Keeps an error that a launch raises, once per line, in case the program catches it."""
        if self.is_new(type(error).__name__, error.span or vars(error).get("spans", ())[:1]):
            self.failures.append(error)

    def is_new(self, *key: Hashable) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def add(self, finding: LanewiseError | str) -> None:
        if isinstance(finding, str):
            self.notes.append(finding)
        else:
            self.errors.append(finding)
        if self.announce:
            self.announce(finding)


_UNWRITTEN_HELP = {
    ir.Space.GLOBAL: "an `empty` array holds no values; make it with `zeros`, or write it first",
    ir.Space.LOCAL: "local memory starts with no values; write the element, then call a barrier",
    ir.Space.PRIVATE: "it starts with no values; write it, or use np.zeros or fill_zeros=True",
}


def format_finding(finding: LanewiseError | str) -> str:
    label = "note" if isinstance(finding, str) else f"lanewise.{type(finding).__name__}"
    return f"{label}: {finding}"


def describe_groups(launch: Invocation, *items: int) -> str:
    """The line that names the kernel, and the work-groups of some items."""
    where = f"  in kernel `{launch.kernel.name}`"
    if launch.kernel.local_size is None:
        return where
    groups = dict.fromkeys(str(launch.position(item, ir.IdKind.GROUP)) for item in items)
    return f"{where}, work-group{'s' * (len(groups) > 1)} {' and '.join(groups)}"


def quote(launch: Invocation, span: Span | None, item: int, action: str) -> str:
    """The line at which an item does something, and the calls that led there."""
    own, *callers = _user_spans(span)
    lines = [f"  {own.file}:{own.line}, work-item {launch.position(item)} {action}", own.quote()]
    for caller in callers:
        lines += [f"  called from {caller.file}:{caller.line}", caller.quote()]
    return "\n".join(lines)


def _user_spans(span: Span | None) -> list[Span]:
    assert span is not None, "the front end gives every op a position"
    return span.chain()


def _is_one_group(first: ElementUse, second: ElementUse) -> bool:
    return first.item // first.launch.group_size == second.item // first.launch.group_size


def _describe(headline: str, *uses: ElementUse) -> str:
    launch = uses[0].launch
    where = describe_groups(launch, *(use.item for use in uses))
    if uses[0].op.buffer is not uses[-1].op.buffer:
        where += f", where {uses[0].element} and {uses[-1].element} are the same memory"
    quotes = [quote(launch, use.op.span, use.item, use.verb) for use in uses]
    return "\n".join([headline, where, "", *quotes])


def _facts(*uses: ElementUse) -> dict[str, Any]:
    return {
        "kernel": uses[0].launch.kernel.name,
        "array": uses[0].op.buffer.name,
        "index": uses[0].indices,
        "spans": tuple(_user_spans(use.op.span)[0] for use in uses),
        "work_items": tuple(use.launch.position(use.item) for use in uses),
    }


def _race_help(first: ElementUse, second: ElementUse, is_contended: bool) -> str:
    atomics = [use.op for use in (first, second) if isinstance(use.op, ir.Atomic)]
    if len(atomics) == 2:
        return "give both atomics a memory_scope that includes both work-items, such as DEVICE"
    if is_contended and isinstance(second.op, ir.Store):
        help = "update the element with an atomic such as atomic_add, or let one work-item write it"
        if first.line != second.line and _is_one_group(first, second):
            help += f" and {_barrier_help(first, second)}"
        return help
    if _is_one_group(first, second):
        return _barrier_help(first, second) + ", or make both accesses atomic" * len(atomics)
    names = first.op.buffer.name, second.op.buffer.name
    if names[0] != names[1]:
        return f"pass arrays that do not overlap for `{names[0]}` and `{names[1]}`"
    if atomics:
        return "make both accesses atomic, or move one of them to a later launch"
    if isinstance(first.op, ir.Store) and isinstance(second.op, ir.Store):
        return "give each work-item an element of its own, or update it with an atomic"
    return (
        "write to a separate array, or split the kernel into two launches: only atomics with "
        "release and acquire order, or with fences, order items that do not share a work-group"
    )


def _barrier_help(first: ElementUse, second: ElementUse) -> str:
    """Suggests a barrier in the outermost function where the accesses are on different lines."""
    call = "call group_barrier(item.get_group())"
    chains = (reversed(_user_spans(use.op.span)) for use in (first, second))
    for early, late in zip(*chains, strict=False):
        if early.line < late.line:
            return f"{call} between lines {early.line} and {late.line}"
        if early.line > late.line:
            return f"{call} after line {early.line}, before line {late.line} runs"
    if isinstance(first.op, ir.Load):
        return f"read into a variable, {call}, and only then write"
    return f"{call} between the trips of the loop around line {first.line[1]}"
