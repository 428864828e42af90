"""The two ways in which a compiled host loop stops early.

Where Python would raise, the loop raises the same exception. Where Python would go on in a way that
compiled code cannot follow, the loop *gives up*: its arrays are restored, and Python runs it.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lanewise.errors import BoundsError, CompileError, KernelError, Span
from lanewise.frontend.context import Context
from lanewise.frontend.values import Scalar
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE

TOO_LARGE = "an integer may outgrow 64 bits"


class PythonRaises:
    """Renders a site by repeating the operation in Python, and keeping its exception."""

    def __init__(
        self, span: Span | None, operation: Callable[..., Any], operands: tuple[Scalar, ...]
    ) -> None:
        self.span, self.operation, self.operands = span, operation, operands

    def __call__(self, *parts: Any) -> KernelError:
        rest = iter(parts)
        numbers = [x.on_host([next(rest) for _ in x.parts]) for x in self.operands]
        try:
            self.operation(*numbers)
            raised: Exception = OverflowError("math range error")  # by less than a rounding error
        except (ArithmeticError, ValueError, IndexError) as error:
            raised = error.with_traceback(None)
        return KernelError(str(raised), self.span, in_python=raised)


def raise_if(
    context: Context, test: ir.Value, operation: Callable[..., Any], *operands: Scalar
) -> None:
    """If `test` holds, the loop raises what `operation(*operands)` raises in Python."""
    if test != FALSE:
        parts = [part for operand in operands for part in operand.parts]
        render = PythonRaises(context.span, operation, operands)
        context.fail_if(test, context.site([part.type for part in parts], render), *parts)


def give_up_if(context: Context, test: ir.Value, reason: str, **facts: Any) -> None:
    context.fail(test, lambda: KernelError(reason, **facts))


def not_compiled(what: str, span: Span | None = None) -> CompileError:
    """The reason for which a loop stays in Python."""
    return CompileError(f"{what} is not compiled in host code", span)


def python_exception(error: KernelError) -> Exception | None:
    """What Python raises in place of `error`. None if only running the loop in Python can tell."""
    facts = vars(error)
    if isinstance(error, BoundsError) and "axis" in facts:
        text = "index {index} is out of bounds for axis {axis} with size {size}"
        return IndexError(text.format_map(facts))
    return facts.get("in_python")


def raised_at(exception: Exception, span: Span) -> Exception:
    """`exception`, with a traceback that ends at `span`, as if Python had run that line."""
    code = compile("\n" * (span.line - 1) + "raise exception", span.file, "exec")
    with suppress(type(exception)):
        exec(code.replace(co_name=span.function), {"exception": exception})
    return exception
