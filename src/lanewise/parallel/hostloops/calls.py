"""Calls in host code: built-ins, `math`, NumPy, and the user's own functions."""

from __future__ import annotations

import cmath
import math
import operator
import sys
from collections.abc import Sequence
from functools import partial, reduce
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.arraylib import statistics
from lanewise.frontend import intrinsics, operators, strings
from lanewise.frontend.arrayvalues import elementwise, reshaping, shapes
from lanewise.frontend.context import Context, Nested, tested
from lanewise.frontend.intrinsics.table import takes_none
from lanewise.frontend.numba_rules import JittedFunction
from lanewise.frontend.values import (
    FLOAT64,
    WEAK,
    Compound,
    FrozenList,
    Maybe,
    OrNone,
    Scalar,
    View,
    describe,
    has_tag,
    kind,
    retuple,
)
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.parallel import on_device
from lanewise.parallel.callees import function_of, own_rules
from lanewise.parallel.hostloops import (
    arithmetic,
    dicts,
    library,
    lists,
    operations,
    scalars,
    sorting,
)
from lanewise.parallel.hostloops.failures import give_up_if, not_compiled, raise_if
from lanewise.parallel.hostloops.keys import hidden_from
from lanewise.parallel.hostloops.numbers import (
    HostNumber,
    both,
    boxed,
    combinations,
    converted,
    either,
    has_class,
    number,
    split,
    unboxed,
    with_class,
)
from lanewise.parallel.hostloops.operations import (
    LONGEST_BOXED,
    as_python,
    for_numpy,
    from_library,
    operate,
    rule,
    rules_of,
)
from lanewise.parallel.hostloops.records import any_complex
from lanewise.parallel.hostloops.rows import is_list
from lanewise.parallel.hostloops.samples import require_numpys_types

_ROUNDINGS: dict[Any, Prim] = {int: Prim.TRUNC, math.trunc: Prim.TRUNC, round: Prim.RINT}
_ROUNDINGS |= {math.floor: Prim.FLOOR, math.ceil: Prim.CEIL}
#: The functions of floats in `math` that never raise, and those that may.
_TOTAL = "atan atan2 asinh tanh erf erfc cbrt fabs copysign degrees radians hypot nextafter isnan"
_TOTAL += " isinf isfinite"
_PARTIAL = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos sinh cosh acosh atanh"
_PARTIAL += " gamma lgamma pow fmod remainder"
_MAY_RAISE = {
    vars(math).get(name): name in _PARTIAL.split() for name in f"{_TOTAL} {_PARTIAL}".split()
}
_OF_COMPLEX = (
    *(cmath.exp, cmath.sqrt, cmath.log, cmath.phase),
    *(cmath.sin, cmath.cos, cmath.sinh, cmath.cosh, cmath.tanh),
)
#: See "Where it differs from NumPy" in the manual. What `isreal`, `isscalar` and `trim_zeros`
#: give depends on the Python class of their argument.
_DIFFERENT = (
    *("broadcast_arrays", "broadcast_to", "eig", "eigh", "eigvals", "kaiser", "roots", "svd"),
    *("isreal", "isscalar", "trim_zeros"),
)
#: The first argument of these is a shape or a length.
_TAKE_A_SHAPE = (np.zeros, np.ones, np.empty, np.full, np.eye, np.identity)
#: These make an array of each list among their arguments, before they do anything else.
_CONVERT_LISTS = (
    *(np.dot, np.interp, np.percentile, np.quantile, np.searchsorted, np.convolve),
    *(np.sum, np.mean, np.var, np.std, np.min, np.max, np.argsort, np.corrcoef),
)
#: These give NumPy's type even if they get both wide integers and float32: see
#: `operations.require_no_widening`, which the other functions must pass.
_PROMOTE_AS_NUMPY = """
array asarray full full_like fill fill_diagonal copyto where append concatenate stack hstack vstack
column_stack take take_along_axis delete insert roll repeat tile partition argpartition bincount
transpose expand_dims sliding_window_view quantile percentile nanquantile nanpercentile
""".split()  # noqa: SIM905
#: These give Python's own numbers.
_GIVE_PYTHON_NUMBERS = (
    *("shape", "size", "ndim", "item", "allclose", "array_equal"),
    *("iscomplexobj", "isrealobj"),
)
#: The modules of ours that are written as host code.
_HOST_CODE = ("library", "scalars", "sampling")
#: The classes for which this version of Python corrects the rounding errors of `sum`.
_CORRECTED = {cls for cls, minor in ((float, 12), (complex, 14)) if sys.version_info[1] >= minor}
_EMPTY: dict[type, Any] = {list: lists.new, dict: dicts.new_dict, set: dicts.new_set}


@rule
@takes_none
def call(context: Context, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not _is_users(callee := context.not_none(callee)):
        args = tuple(map(context.not_none, args))
        kwargs = {name: context.not_none(x) for name, x in kwargs.items()}
    args, kwargs = boxed(context, args), {name: boxed(context, x) for name, x in kwargs.items()}
    module = str(getattr(callee, "__module__", None)).partition(".")[0]
    if len(args) == 1 and dicts.is_keyed(args[0]) and any(callee is x for x in (sorted, min, max)):
        args = (from_library(context, library.as_list, dicts.in_any_order(keyed := args[0])),)
        if not dicts.is_dict(keyed):
            lists.require_total_order(context, *args)
    if len(args) == 1 and (maker := _found_in(library.MAKERS, callee)):
        if callee is set and dicts.is_keyed(args[0]):
            raise not_compiled("`set` of a dict or a set, which has an order of its own,")
        return from_library(context, maker, *args, **kwargs)
    if not (args or kwargs) and isinstance(callee, type) and callee in _EMPTY:
        return _EMPTY[callee](context)
    is_len = callee is len and len(args) == 1 and not kwargs
    if is_len and dicts.is_keyed(holder := dicts.holder_of_keys(*args)):
        return dicts.length(context, holder)
    if args and dicts.is_iterable(args[0]) and any(callee is x for x in (sum, min, max)):
        args = from_library(context, library.as_list, args[0]), *args[1:]
    is_short = args and type(args[0]) in (tuple, FrozenList) and len(args[0]) <= LONGEST_BOXED
    if is_short and _found_in(library.OF_SEQUENCES, callee):
        args = lists.new(context, *args[0]), *args[1:]
    if callee is library.shift:
        return lists.shift(context, *args)
    if callee is hidden_from:
        return hidden_from(context, *args)
    if callee is scalars.is_one_of:
        return tested(has_class(context, args[0], args[1:]))
    is_of_lists = callee is len or _found_in(library.OF_LISTS, callee)
    if args and is_list(args[0]) and not kwargs and is_of_lists:
        return _on_list(context, callee, *args)
    if type(getattr(callee, "__self__", None)).__module__ in ("random", "numpy.random.mtrand"):
        from lanewise.parallel.hostloops.draws import draw

        return draw(context, callee, args, kwargs)
    if isinstance(callee, Compound) and isinstance(callee.tag, Nested):
        operations.note_needs_host(context, (*args, *kwargs.values()))
        return _result(context, context._invoke(callee, args, kwargs))  # type: ignore[attr-defined]
    methods = (*operations.METHODS, *operations.OF_NUMBERS.values())
    if has_tag(callee, partial) and callee.items[0] in methods:
        return context._invoke(callee, args, kwargs)  # type: ignore[attr-defined]
    if isinstance(callee, Compound | np.ufunc | np.dtype) or module == "numpy":
        return boxed(context, _numpy(context, callee, args, kwargs))
    if callee is operator.index and len(args) == 1 and isinstance(args[0], HostNumber):
        operations.position(context, args[0])  # it refuses what may be no integer
        return arithmetic.to_integer(context, Prim.TRUNC, args[0])
    are_numbers = all(isinstance(x, HostNumber) for x in (*args, *kwargs.values()))
    if callee is round and are_numbers and len(args) == 2 and not kwargs:
        return _rounded(context, *args)
    if are_numbers and (function := _found_in(scalars.FUNCTIONS, callee)):
        return from_library(context, function, *args, **kwargs)
    if module in ("builtins", "math", "cmath") and not kwargs and args:
        return boxed(context, _builtin(context, callee, args))
    if isinstance(callee, JittedFunction):
        operations.note_needs_host(context, args)
        return as_python(context, context.call(callee, *_for_numba(context, args)))
    if isinstance(callee, type) and issubclass(callee, tuple) and "_make" in vars(callee):
        return context.call(callee, *args, **kwargs)
    rules, function = own_rules(callee), function_of(callee)
    if (
        not isinstance(function, FunctionType)
        or (module == "lanewise" and function.__module__.rpartition(".")[2] not in _HOST_CODE)
        or intrinsics.is_host_only(callee)
    ):
        raise not_compiled(f"a call of {describe(callee)}")
    result = _result(context, operations.inline(context, function, rules, *args, **kwargs))
    return as_python(context, result) if rules and rules.returns_python_numbers else result


def _is_users(callee: Any) -> bool:
    """Whether it is a function or a named tuple of the program's, which may be given None."""
    if isinstance(callee, Compound):
        return isinstance(callee.tag, Nested)
    if isinstance(callee, type):
        return "_make" in vars(callee)
    return isinstance(function_of(callee), FunctionType) and not intrinsics.is_host_only(callee)


def _result(context: Context, value: Any) -> Any:
    """What a function gives, which is None where it ends with no `return`."""
    if type(value) is Maybe:
        value = context.choose(value.assigned, lambda: value.value, lambda: None)
    return context.require_value(value, "the result", "is missing")  # type: ignore[attr-defined]


def _for_numba(context: Context, values: Sequence[Any]) -> list[Any]:
    """Numba takes a Python number for one of 64 bits, so only the dtype must be settled."""

    def typed(value: Any) -> Any:
        if isinstance(value, OrNone):
            return context.for_presence(value, typed)
        if isinstance(value, HostNumber) and len({*map(kind, value.classes)}) == 1:
            return converted(context, value, kind(value.classes[0]))
        return for_numpy(context, value)

    return [*map(typed, values)]


def _found_in(table: dict[Any, Any], callee: Any) -> Any:
    """As `table.get`, for a value that may have no hash."""
    return next((own for function, own in table.items() if callee is function), None)


def _on_list(context: Context, callee: Any, items: Any, *rest: Any) -> Any:
    function = library.OF_LISTS.get(callee)
    if rest and callee in (len, min, max, any, all, math.prod):
        raise not_compiled(f"this call of {describe(callee)}")
    if callee is len:
        return lists.length(context, items)
    if callee is sum and _CORRECTED and all(isinstance(x, HostNumber) for x in rest):
        classes = lists.classes_in(context, items).union(*(x.classes for x in rest))
        if classes & _CORRECTED:
            if any_complex(classes):
                raise not_compiled("a `sum` that corrects the rounding errors of complex numbers")
            function = library.corrected_total
    return from_library(context, function, items, *rest)


@rule
def contains(context: Context, item: Any, container: Any) -> Any:
    if dicts.is_keyed(container := dicts.holder_of_keys(container)):
        return dicts.contains(context, container, item)
    if is_list(container):
        found = from_library(context, library.contains, container, item)
        return tested(arithmetic.truth(context, found))
    if strings.is_text(container) or type(container) in (str, bytes):
        part = operations.position(context, boxed(context, item))
        return tested(operators.compare(context, "in", part, container))
    if isinstance(container, View) and isinstance(boxed(context, item), HostNumber):
        found = from_library(context, library.is_in_array, container, item)
        return tested(arithmetic.truth(context, found))
    if not isinstance(container, tuple) or isinstance(container, HostNumber):
        raise not_compiled(f"`in` on {describe(container)}")
    if isinstance(item, View):
        raise not_compiled("`in` with an array")

    def is_nan(x: Any) -> ir.Value:
        x = boxed(context, x)
        may_be = isinstance(x, HostNumber) and not x.is_exact
        return arithmetic.truth(context, operate(context, "NotEq", x, x)) if may_be else FALSE

    if (is_wanted := is_nan(item)) != FALSE:  # Python takes one object to equal itself
        has_nan = either(context, *map(is_nan, container))
        give_up_if(context, both(context, is_wanted, has_nan), "`in` looks for a NaN among NaNs")
    tests = (arithmetic.truth(context, operate(context, "Eq", item, x)) for x in container)
    return tested(either(context, *tests))


def _builtin(context: Context, callee: Any, args: Sequence[Any]) -> Any:
    first, rules = args[0], rules_of(context)
    is_sequence = isinstance(first, View | tuple) and not isinstance(first, HostNumber)
    if isinstance(first, str) and callee in (int, float):
        return context.call(callee, *args)
    if operations.is_flattened(first) and callee in (len, ord, bool):
        return as_python(context, context.call(callee, *args))
    if is_sequence:
        if callee is len:
            return as_python(context, context.call(len, *args))
        if callee is sum and isinstance(first, View):
            return from_library(context, library.total, *args)
        if callee in (min, max) and len(args) == 1 and isinstance(first, tuple) and first:
            return _builtin(context, callee, first) if first[1:] else first[0]
        if callee in (min, max, any, all, abs) and isinstance(first, View) and len(args) == 1:
            operations.note_needs_host(context, () if callee is abs else args)
            return context.call(callee, first)
        raise not_compiled(f"{describe(callee)} of {describe(first)}")
    numbers = [number(context, arg) for arg in args]
    if callee in (min, max) and len(args) > 1:
        return reduce(partial(arithmetic.extreme, context, rules, callee is max), numbers)
    if callee in _ROUNDINGS and len(args) == 1:
        for cls in first.classes:
            arithmetic.result_class(callee, [cls])
        return arithmetic.to_integer(context, _ROUNDINGS[callee], first)
    if callee in _MAY_RAISE or (
        callee in (float, complex) and len(args) == 1 + (callee is complex)
    ):
        return _on_floats(
            context, callee, [converted(context, x, FLOAT64.at(WEAK)) for x in numbers]
        )
    if callee in (math.gcd, math.isqrt) and all(x.is_exact for x in numbers):
        for case in combinations(numbers):
            arithmetic.result_class(callee, case)
        integers = [arithmetic.to_integer(context, Prim.TRUNC, x) for x in numbers]
        sizes = [arithmetic.unary(context, rules, None, x) for x in integers]
        chosen = sizes if callee is math.gcd else integers
        return context.call(callee, *(unboxed(context, x) for x in chosen))
    if len(args) == 1 and callee in _OF_COMPLEX:
        z = converted(context, first, FLOAT64.complex.at(WEAK))
        result = context.call(callee, z)
        give_up_if(context, arithmetic.is_invalid(context, result, z), "a result is not finite")
        return as_python(context, result)
    if len(args) == 1 and callee in (abs, bool):
        is_abs = callee is abs
        return (
            arithmetic.unary(context, rules, None, first)
            if is_abs
            else tested(arithmetic.truth(context, first))
        )
    if len(args) == 3 and callee is pow and all(x.classes == [int] for x in numbers):
        return from_library(context, scalars.modular_power, *numbers)
    if len(args) == 2 and callee in (pow, divmod) and not rules.dialect:
        names = ["Pow"] if callee is pow else ["FloorDiv", "Mod"]
        results = tuple(operate(context, name, *args) for name in names)
        return results[0] if callee is pow else results
    raise not_compiled(f"this call of {describe(callee)}")


def _rounded(context: Context, x: HostNumber, digits: HostNumber) -> Any:
    """`round(x, digits)`, which NumPy's floats do in another way than Python's."""
    if len(x.classes) > 1:
        return split(context, [x], lambda own: _rounded(context, own, digits))
    if x[0] not in (int, float, np.float64) or not digits.is_exact:
        raise not_compiled("this call of `round`")
    return from_library(context, scalars.rounded, x, digits)


def _on_floats(context: Context, callee: Any, floats: Sequence[Any]) -> Any:
    result = context.call(callee, *floats)
    if _MAY_RAISE.get(callee):
        raise_if(context, _fails(context, callee, result, *floats), callee, *floats)
    return as_python(context, result)


def _fails(context: Context, callee: Any, result: Any, x: Any, *others: Any) -> ir.Value:
    """Whether a function of `math` raises. For the commonest, one test of the operand tells."""
    if callee is math.sqrt:
        return context.apply(Prim.LT, x.leaf, 0.0)
    if callee in (math.log, math.log2, math.log10):
        outside = (context.apply(Prim.LE, each.leaf, 0.0) for each in (x, *others))
        return either(context, *outside, *(context.apply(Prim.EQ, b.leaf, 1.0) for b in others))
    if callee in (math.sin, math.cos, math.tan):
        return context.apply(Prim.EQ, context.apply(Prim.ABS, x.leaf), math.inf)
    return arithmetic.is_invalid(context, result, x, *others)


def _numpy(context: Context, callee: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A function of NumPy's, or a method of an array."""
    name = getattr(callee.items[0] if isinstance(callee, Compound) else callee, "__name__", "")
    if name in _DIFFERENT:
        raise not_compiled(f"`{name}`, which differs from NumPy's in a kernel,")
    if _takes_lists_as_arrays(callee, args, kwargs):
        args = [lists.as_array(context, x) if is_list(x) else x for x in args]
    if name in ("reshape", "ravel"):
        source = callee.items[1] if isinstance(callee, Compound) else args[0]
        result = context.call(callee, *operations.position(context, tuple(args)), **kwargs)
        _require_numpys_sharing(context, name, source, result)
        return result
    holder = callee.items[1:] if isinstance(callee, Compound) else ()
    if not (name in on_device.METHODS if holder else on_device.has_function(callee)):
        parts = [x for arg in args if isinstance(arg, tuple) for x in arg]
        operations.note_needs_host(context, (*holder, *args, *parts))
    args = [_as_elements(context, x) for x in args]
    are_numbers = args and not kwargs and all(isinstance(x, HostNumber) for x in args)
    if isinstance(callee, type) and issubclass(callee, np.generic) and are_numbers:
        to = kind(np.dtype(callee))
        if to.is_int:
            arithmetic.check_fit(context, args[0], to, callee)
        return converted(context, *args, to)  # type: ignore[call-arg]
    if are_numbers and (isinstance(callee, np.ufunc) or callee in (np.round, np.clip, np.where)):
        return _on_numbers(context, callee, *args)
    if any(callee is maker for maker in _TAKE_A_SHAPE) and args:
        values = [operations.position(context, args[0]), *for_numpy(context, tuple(args[1:]))]
    else:
        values = for_numpy(context, tuple(args))
    keywords = {name: for_numpy(context, value) for name, value in kwargs.items()}
    is_elementwise = isinstance(callee, np.ufunc) and not callee.signature
    if not (is_elementwise or name in _PROMOTE_AS_NUMPY):
        named = (x for key, x in kwargs.items() if key not in ("axis", "shape", "range"))
        operations.require_no_widening((*holder, *args, *named))
    if name in ("fill", "fill_diagonal") and len(operands := (*holder, *args)) == 2:
        _check_element(context, name, *operands)
    result = _translated(context, name, callee, values, keywords)
    operation = getattr(np.ndarray, name, None) if holder else callee
    if operation is not None and not rules_of(context).dialect:
        require_numpys_types(result, operation, (*holder, *args), kwargs)
    if callee is np.linalg.matrix_power:
        result = _as_matrix_power(context, result, *values, **keywords)
    if callee in (np.full, np.full_like):
        _check_element(context, "full", result, args[1] if args[1:] else kwargs["fill_value"])
    if callee in (np.array, np.asarray) and args:
        _check_element(context, "array", result, args[0])
    return as_python(context, result) if name in _GIVE_PYTHON_NUMBERS else result


def _translated(
    context: Context, name: str, callee: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """The result of NumPy's function, for arguments as the front end holds them."""
    if callee is np.bincount:
        return context.call(statistics.bincount_as_numpy, *args, **kwargs)
    if own := sorting.quicksort_call(name, callee, args, kwargs):
        return context.call(*own)
    if isinstance(callee, np.ufunc) or callee is np.where:
        with operations.array_types(context):
            return context.call(callee, *args, **kwargs)
    return context._invoke(callee, tuple(args), kwargs)  # type: ignore[attr-defined]


def _check_element(context: Context, name: str, array: Any, x: Any) -> None:
    """Follows NumPy's function of this name where `x` does not fit in an array of integers."""
    if not (isinstance(array, View | Scalar) and isinstance(x, HostNumber)):
        return
    dtype = array.dtype if isinstance(array, View) else array.kind.dtype
    casts = {
        "array": lambda number: np.array(number, dtype),
        "full": lambda number: np.full(1, number, dtype),
        "fill": lambda number: np.empty(1, dtype).fill(number),
        "fill_diagonal": lambda number: np.fill_diagonal(np.empty((1, 1), dtype), number),
    }
    if dtype.kind in "iu":
        arithmetic.check_fit(context, x, kind(dtype), casts[name])


def _as_matrix_power(context: Context, power: View, a: Any, n: Any) -> View:
    """NumPy's first power is `a` itself. Python takes over if the program could tell."""
    is_first = context.apply(Prim.EQ, context.integer(n, "the power"), 1)
    if isinstance(a, View) and is_first != FALSE:
        power = elementwise.copy(context, power)
        if not reshaping.may_stand_for(context, power, a):
            give_up_if(context, is_first, "`matrix_power(a, 1)` is `a` itself, not a copy")
    return power


def _takes_lists_as_arrays(callee: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Not where a list may be a shape, or NumPy converts its items one by one to another type."""
    if callee in (np.array, np.asarray) and len(given := [*args[1:], *kwargs.values()]) == 1:
        return given[0] is float or given[0] is np.float64
    if len(args) == 1 and not kwargs:
        return callee not in _TAKE_A_SHAPE
    return "out" not in kwargs and (
        callee in _CONVERT_LISTS or (isinstance(callee, np.ufunc) and len(args) == callee.nin)
    )


def _require_numpys_sharing(context: Context, name: str, source: Any, result: View) -> None:
    """NumPy's `reshape` gives a view more often than a kernel's, and its `ravel` less often."""
    if not isinstance(source, View):
        return
    if result.first is not source.first:
        is_alike = name == "ravel"
    else:
        step = ir.Const(I64, source.first.width)
        is_alike = name == "reshape" or shapes.are_equal(context, result.strides[0], step)
    if not is_alike:
        raise not_compiled(f"`{name}` of an array with gaps")


@rule
def flat(context: Context, array: Any) -> View:
    """`array.flat`, to loop over or to index."""
    if (
        not isinstance(array, View)
        or (line := context.call(np.ravel, array)).first is not array.first
    ):
        raise not_compiled("this `flat`")
    return line


@rule
def flat_index(context: Context, index: Any) -> HostNumber:
    """With a slice or an array, `flat` follows other rules than a vector."""
    index = boxed(context, index)
    if not (isinstance(index, HostNumber) and all(kind(cls).is_int for cls in index.classes)):
        raise not_compiled("this index of `flat`")
    return index


def _as_elements(context: Context, value: Any) -> Any:
    """In a sequence that NumPy makes an array of, a Python float counts as a float64."""
    if isinstance(value, HostNumber) or not isinstance(value, tuple):
        return value

    def strong(x: Any) -> Any:
        if isinstance(x, HostNumber) and {*map(kind, x.classes)} == {FLOAT64}:
            to = FLOAT64.dtype
            return with_class(context, converted(context, x, kind(to)), to.type)
        return _as_elements(context, x)

    return retuple(value, map(strong, value))


def _on_numbers(context: Context, callee: Any, *numbers: HostNumber) -> Any:
    classes = {arithmetic.result_class(callee, case) for case in combinations(numbers)}
    is_settled = all(len({*map(kind, x.classes)}) == 1 for x in numbers) and len(classes) == 1
    if not is_settled:
        return split(context, numbers, partial(_on_numbers, context, callee))
    beside = [x for x in numbers if len(x.classes) == 1]
    result = context.call(callee, *(for_numpy(context, x, beside) for x in numbers))
    (cls,) = classes
    if cls not in (tuple, np.ndarray):
        return with_class(context, operators.number(context, result, "this"), cls)
    raise not_compiled(f"{describe(callee)} of numbers")
