"""The functions and attributes that a kernel can use without defining them."""

from __future__ import annotations

import sys
from functools import partial
from types import (
    BuiltinMethodType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
)
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend import arrays, operators, text
from lanewise.frontend.arrayvalues import cells
from lanewise.frontend.context import Context
from lanewise.frontend.function import UserFunction
from lanewise.frontend.intrinsics import (
    gradients,
    ndarray,
    numeric,
    parallel,
    python,
    reductions,
    structs,
    vector_atomics,
)
from lanewise.frontend.intrinsics.parallel import UNNAMED
from lanewise.frontend.intrinsics.table import (
    FUNCTIONS,
    METHODS,
    PROPERTIES,
    Method,
    Rule,
    function,
    takes_none,
)
from lanewise.frontend.values import (
    STRONG,
    Choice,
    Compound,
    Dynamic,
    FrozenList,
    Scalar,
    View,
    describe,
    has_tag,
    is_struct,
    kind_of,
    user_class,
)

__all__ = ["UNNAMED", "attribute", "find", "invoke", "is_host_only", "not_callable"]
#: Importing these adds their rules.
_TABLES = gradients, ndarray, numeric, parallel, python, reductions, structs, vector_atomics
#: The methods of containers that change nothing: those that the immutable containers have.
_READING_METHODS = {
    name for cls in (tuple, frozenset, MappingProxyType) for name in dir(cls) if name[0] != "_"
}


def find(callee: Any) -> Rule | None:
    """The rule for calls of `callee`, if the front end has one."""
    if isinstance(callee, Method):
        return callee.rule
    if isinstance(callee, np.dtype):
        return partial(numeric.cast, callee)
    if isinstance(callee, Dynamic | tuple) or type(callee).__hash__ is None:
        return None
    if rule := FUNCTIONS.get(callee):
        return rule
    if isinstance(callee, type(np.linalg.det)):  # the class of most NumPy functions
        return ndarray.of_linalg(callee)
    if isinstance(callee, type) and issubclass(callee, np.generic):
        return partial(numeric.cast, callee)
    if isinstance(callee, type) and issubclass(callee, tuple) and hasattr(callee, "_fields"):
        return takes_none(partial(python.named_tuple, callee))
    if isinstance(callee, type) and hasattr(callee, "__dataclass_fields__"):
        return partial(structs.construct, callee)
    if (
        isinstance(callee, FunctionType)
        and callee.__name__ == "__new__"
        and "_tuple_new" in callee.__globals__
    ):
        return takes_none(partial(python.new_tuple, callee))
    if isinstance(callee, FunctionType):
        return ndarray.of_polynomial(callee)
    if not isinstance(callee, BuiltinMethodType | MethodType):
        return None
    owner, name = callee.__self__, getattr(callee, "__name__", "")
    if isinstance(owner, operators.CONTAINERS):
        return partial(python.call_in_python, callee) if name in _READING_METHODS else None
    if isinstance(callee, MethodType) or owner is None:
        return None
    if isinstance(owner, str) and name == "format":
        return lambda context, *args: text.formatted(context, callee, *args)
    if isinstance(owner, str | bytes):
        return partial(python.of_constant_text, callee)
    if isinstance(owner, operators.STATIC_TYPES):
        return partial(python.call_in_python, callee)
    return None


def invoke(context: Context, rule: Rule, callee: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    try:
        return ndarray.on_arrays(rule, callee, args, kwargs)(context, *args, **kwargs)
    except TypeError as error:
        if isinstance(error, CompileError) or (error.__traceback__ and error.__traceback__.tb_next):
            raise  # it came from inside the rule, not from binding its parameters
        given = ", ".join([*map(describe, args[isinstance(callee, Method) :]), *kwargs])
        raise CompileError(
            f"in a kernel, {describe(callee)} cannot be called with ({given})",
            help="check the number of arguments and their keywords",
        ) from None


def is_host_only(callee: Any) -> bool:
    """Whether a function is from NumPy, SciPy or the standard library. These are never inlined."""
    package = str(getattr(callee, "__module__", None)).partition(".")[0]
    return package in ("numpy", "scipy") or package in sys.stdlib_module_names


def not_callable(callee: Any) -> CompileError:
    help = "write it as a Python function on numbers, or call it outside the kernel"
    if isinstance(getattr(callee, "_function", None), UserFunction):
        help = "only the host launches a kernel; put the code that kernels share in a `device_func`"
    elif callee is breakpoint:
        help = "to debug, run with LANEWISE_DEVICE=python and LANEWISE_DEBUG_ITEM=<global id>"
    elif "random" in type(getattr(callee, "__self__", None)).__module__:
        help = "use `lanewise.random.Generator(seed, id)`, which gives each work-item its own"
    return CompileError(f"a kernel cannot call {describe(callee)}", help=help)


def attribute(context: Context, value: Any, name: str) -> Any:
    """`value.name`."""
    if isinstance(value, Choice):
        return context.for_option(value, lambda option: attribute(context, option, name))
    if isinstance(value, tuple) and name in (fields := getattr(value, "_fields", ())):
        return value[fields.index(name)]
    if is_struct(value) and name in (fields := structs.field_names(value.tag)):
        return cells.read_field(context, value.items[fields.index(name)])
    is_field = isinstance(value, View) and name in (value.dtype.names or ())
    if is_field and (value.is_record or (View, name) not in PROPERTIES):
        return arrays.read(context, arrays.field(context, value, name))
    owner = value.tag if isinstance(value, Compound) else type(value)
    owner = tuple if isinstance(value, tuple) else Scalar if type(value) in _NUMBERS else owner
    if rule := PROPERTIES.get((owner, name)):
        return rule(context, value)
    if rule := METHODS.get((owner, name)):
        return Compound(partial, Method(name, rule), value)
    if isinstance(value, FrozenList) or has_tag(value, list):
        if name == "copy":
            return Compound(partial, list, value)
        if hasattr(list, name):
            raise CompileError(
                f"a list has no `{name}` in a kernel, where its length is fixed",
                help="fill an array of the largest size, and keep a count",
            )
    elif isinstance(value, tuple) or is_struct(value):
        own = user_class(value)
        context.captures.read(getattr, own, name, None)  # in case it is replaced
        match next((vars(cls)[name] for cls in own.__mro__ if name in vars(cls)), None):
            case property(fget=getter):
                return context.call(getter, value)
            case staticmethod() | classmethod():
                return context.captures.attribute(own, name)
            case method if callable(method):
                return Compound(partial, context.captures.constant(method), value)
            case MemberDescriptorType():  # as in `sys.float_info`
                return context.captures.attribute(value, name)
            case shared if shared is not None and is_struct(value):
                return context.captures.attribute(own, name)
    elif not isinstance(value, Dynamic):
        return context.captures.attribute(value, name)
    names = sorted({n for o, n in (*PROPERTIES, *METHODS) if o is owner and n[0] != "_"})
    names[:0] = (
        structs.field_names(value.tag) if is_struct(value) else getattr(value, "_fields", ())
    )
    raise CompileError(
        f"in a kernel, {describe(value)} has no attribute `{name}`",
        help=f"it has {', '.join(names)}" if names else "leave it out",
    )


_NUMBERS = (bool, int, float, complex)


@function(getattr)
def _getattr(context: Context, value: Any, name: Any, *default: Any) -> Any:
    if isinstance(value, Choice):
        return context.for_option(value, lambda option: _getattr(context, option, name, *default))
    if default and not _hasattr(context, value, name):
        return default[0]
    return attribute(context, value, _name(name))


@function(hasattr)
def _hasattr(context: Context, value: Any, name: Any) -> Any:
    """As in Python, so it is true even of an attribute that a kernel cannot read."""
    name = _name(name)
    if isinstance(value, Choice):
        return context.for_option(value, lambda option: _hasattr(context, option, name))
    if isinstance(value, View) and name in (value.dtype.names or ()):
        return True
    if is_struct(value) and name in structs.field_names(value.tag):
        return True
    if isinstance(value, Scalar) or type(value) in _NUMBERS:
        # An id is an int64 here but an int in Python, so `shape` and the like must not count.
        is_readable = (Scalar, name) in PROPERTIES or (Scalar, name) in METHODS
        if kind_of(value).strength is not STRONG:
            return hasattr(python.python_class(value), name)
        if not is_readable and not hasattr(python.python_class(value), name):
            return False
    if isinstance(value, Dynamic | tuple):
        return python.test_class(
            context, value, lambda cls: hasattr(cls, name) or name in getattr(cls, "_fields", ())
        )
    return context.captures.has(value, name)


def _name(name: Any) -> str:
    if not isinstance(name, str):
        raise CompileError("the name must be a constant string", help="write `value.name`")
    return name
