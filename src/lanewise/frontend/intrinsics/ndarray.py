"""NumPy's functions and methods of whole arrays: the few that need the front end, and the rest."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from importlib import import_module
from typing import Any

import numpy as np

from lanewise.analysis.queries import reachable
from lanewise.errors import CompileError
from lanewise.frontend import arrays, sequences
from lanewise.frontend.arrayvalues import elementwise, reshaping, shapes
from lanewise.frontend.arrayvalues.elementwise import as_operand, is_array_like
from lanewise.frontend.arrayvalues.ops import Temporary, is_small, temporaries_of
from lanewise.frontend.arrayvalues.shapes import is_array
from lanewise.frontend.context import Context
from lanewise.frontend.intrinsics.numeric import element_type
from lanewise.frontend.intrinsics.table import (
    FUNCTIONS,
    METHODS,
    Rule,
    constant,
    function,
    getter,
    method,
)
from lanewise.frontend.operators import category
from lanewise.frontend.values import (
    INT64,
    STRONG,
    Compound,
    FrozenList,
    Kind,
    Scalar,
    View,
    describe,
    is_indexed,
    is_known,
    is_number,
    kind,
)
from lanewise.ir import nodes as ir
from lanewise.language import arrays as primitives

_MOST_REUSED = 512  # elements of a work-item's row that are copied to private memory
_MOST_KEPT = 1 << 14  # elements of a computed array that the CPU stores, to read it many times
#: The functions besides ufuncs and casts that work on each element of an array.
_ELEMENTWISE = {
    *(abs, operator.abs, np.where, np.round, np.around, np.isclose, np.nan_to_num, np.angle),
    *(np.sinc, np.fix, np.real, np.imag),
}
#: These compute in the type of `out`, if that is wider than their array's.
_TOTALS = {"mean", "sum", "prod", "cumsum", "cumprod"}
_TOTALS |= {f"nan{name}" for name in _TOTALS}
#: These cast their results to any dtype that `out` has. NumPy's totals also cast partial results.
_CAST_TO_OUT = {"min", "max", "nanmin", "nanmax", "any", "all"}
#: For each module of the library, the functions that have NumPy's name. Starred ones are methods.
_LIBRARY = {
    "reducing": "*sum *prod *min *max *argmin *argmax *any *all *mean *var *std *cumsum *cumprod "
    "ptp nanmin nanmax nansum nanprod nanmean nanargmin nanargmax nancumsum nancumprod "
    "count_nonzero average allclose array_equal",
    "making": "full zeros ones full_like zeros_like ones_like empty_like eye identity arange "
    "linspace logspace meshgrid hanning hamming blackman vander diag triu tril tri triu_indices "
    "tril_indices fill_diagonal geomspace diagflat bartlett kaiser tril_indices_from "
    "triu_indices_from",
    "arranging": "concatenate stack hstack vstack column_stack append delete insert atleast_1d "
    "atleast_2d moveaxis *swapaxes expand_dims *squeeze flip fliplr flipud rot90 diff ediff1d "
    "roll *repeat tile dstack split array_split unwrap hsplit vsplit dsplit atleast_3d resize "
    "trim_zeros",
    "selecting": "*take *nonzero flatnonzero unravel_index argwhere isin take_along_axis "
    "extract select isposinf isneginf iscomplex isreal iscomplexobj isrealobj isscalar",
    "statistics": "bincount histogram unique union1d intersect1d setdiff1d nanvar nanstd "
    "setxor1d cov corrcoef trapezoid",
    "ordering": "sort *argsort partition argpartition *searchsorted digitize interp",
    "quantiles": "median quantile percentile nanmedian nanquantile nanpercentile",
    "products": "matmul *dot vdot inner outer kron cross *trace polyval convolve correlate",
}


def on_arrays(rule: Rule, callee: Any, args: tuple, kwargs: dict[str, Any]) -> Rule:
    """The rule for a call, given the one for numbers."""
    is_ufunc = isinstance(callee, np.ufunc) and callee.signature is None
    is_cast = isinstance(callee, type) and issubclass(callee, np.generic)
    if not (is_ufunc or is_cast or callee in _ELEMENTWISE):
        return rule
    if callee is np.where and len(args) == 1:
        return FUNCTIONS[np.nonzero]
    if not any(is_array_like(x) or type(x) is tuple for x in (*args, *kwargs.values())):
        return rule
    if is_cast:
        return lambda context, items: _asarray(context, items, callee)
    if callee is np.real or callee is np.imag:
        return lambda context, a: context.call(getattr, as_operand(context, a), callee.__name__)

    def each(context: Context, *operands: Any, out: Any = None, **options: Any) -> Any:
        if is_ufunc and len(operands) == callee.nin + 1:
            *operands, out = operands  # type: ignore[assignment]
        named = {name: x for name, x in options.items() if is_array_like(x) or type(x) is tuple}

        def call(*numbers: Any) -> Any:
            elements = dict(zip(named, numbers[len(operands) :], strict=True))
            return context.call(callee, *numbers[: len(operands)], **options | elements)

        return _into(context, out, elementwise.apply(context, call, [*operands, *named.values()]))

    return each


def _from_library(module: str, name: str) -> Rule:
    """The rule that inlines a function of `arraylib`, and imports its module only then."""

    def rule(context: Context, /, *args: Any, **kwargs: Any) -> Any:
        written = getattr(import_module(f"lanewise.arraylib.{module}"), name)
        return _inlined(written, context, *args, **kwargs)

    return rule


def of_linalg(callee: Any) -> Rule | None:
    """The rule for a function of `numpy.linalg`, if the library has it."""
    from lanewise.arraylib import linalg

    names = (name for name in linalg.__all__ if getattr(np.linalg, name) is callee)
    return next((_from_library("linalg", name) for name in names), None)


def of_polynomial(callee: Any) -> Rule | None:
    """The same for `numpy.polynomial`. It goes by name, since NumPy imports that only on demand."""
    is_polyval = (callee.__module__, callee.__name__) == ("numpy.polynomial.polynomial", "polyval")
    return _from_library("products", "rising_polyval") if is_polyval else None


def _inlined(written: Callable[..., Any], context: Context, /, *args: Any, **kwargs: Any) -> Any:
    out = kwargs.pop("out", None)
    is_total = written.__name__ in _TOTALS and 0 < len(args) < 3 and "dtype" not in kwargs
    if is_total and isinstance(out, View) and out.dtype.kind in "fc":
        kwargs["dtype"] = np.result_type(_array(context, args[0]).dtype, out.dtype)
    store = elementwise.assign if written.__name__ in _CAST_TO_OUT else _copyto
    return _into(context, out, context.call(written, *args, **kwargs), store)


@function(np.copyto)
def _copyto(context: Context, dst: Any, src: Any) -> None:
    """Unlike an assignment, this drops no fractions and no imaginary parts."""
    if isinstance(dst, View) and (is_array_like(src) or is_number(src)):
        given = elementwise.common_kind(context, [src := as_operand(context, src)])
        if not dst.dtype.names and category(given) > category(kind(dst.dtype)):
            raise CompileError(
                f"this gives {given}, which does not fit in {describe(dst)}",
                help="assign the result with `x[:] = ...`, or make the array with a wider dtype",
            )
    elementwise.assign(context, dst, src)


def _into(context: Context, out: Any, result: Any, store: Rule = _copyto) -> Any:
    """What a function returns, once its results are stored in `out`, which may be a tuple."""
    if out is None:
        return result
    outs, results = (x if type(x) is tuple else (x,) for x in (out, result))
    if len(outs) != len(results) or not all(x is None or isinstance(x, View) for x in outs):
        raise CompileError(
            f"`out` is {describe(out)}, and the result is {describe(result)}",
            help="pass an array for each result",
        )
    for target, value in zip(outs, results, strict=True):
        if target is not None:
            store(context, target, value)
    stored = tuple(y if x is None else x for x, y in zip(outs, results, strict=True))
    return stored if type(result) is tuple else stored[0]


for _module, _names in _LIBRARY.items():
    for _name in _names.split():
        _rule = _from_library(_module, _name.lstrip("*"))
        FUNCTIONS[getattr(np, _name.lstrip("*"))] = _rule
        if _name[0] == "*":
            METHODS[View, _name[1:]] = _rule
FUNCTIONS[np.linalg.norm] = _from_library("products", "norm")
FUNCTIONS[np.roots] = _from_library("linalg", "roots")
FUNCTIONS[np.amin], FUNCTIONS[np.amax] = FUNCTIONS[np.min], FUNCTIONS[np.max]
FUNCTIONS[operator.matmul] = FUNCTIONS[np.matmul]
METHODS[View, "sort"] = _from_library("ordering", "sort_in_place")
METHODS[View, "flatten"] = _from_library("arranging", "flatten")
for _name in "round", "clip":
    METHODS[View, _name] = partial(_inlined, getattr(np, _name))
_dot = FUNCTIONS[np.dot]  # unlike NumPy's, it takes `out` only by keyword
FUNCTIONS[np.dot] = lambda context, a, b, out=None: _dot(context, a, b, out=out)
_clip_number = FUNCTIONS[np.clip]


@function(np.clip)
def _clip(context: Context, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 3 and all(map(is_number, args)) and not kwargs:
        return _clip_number(context, *args)
    return _from_library("selecting", "clip")(context, *args, **kwargs)


def _array(context: Context, value: Any) -> View:
    if not is_array(array := as_operand(context, value)):
        raise CompileError(f"this needs an array, and got {describe(value)}", help="pass one")
    return array


def _element_kind(context: Context, dtype: Any) -> Kind | None:
    return None if dtype is None else context.usable(kind(element_type(context, dtype)))


def _lengths(context: Context, shape: Any) -> list[ir.Value]:
    lengths = [shape] if is_number(shape) else sequences.items(context, shape)
    return [context.integer(length, "the length of an axis") for length in lengths]


@function(np.empty)
def _empty(context: Context, shape: Any, dtype: Any = None) -> View:
    element = element_type(context, float if dtype is None else dtype)
    return elementwise.allocate(context, shapes.checked(context, _lengths(context, shape)), element)


@function(np.array)
def _new_array(context: Context, object: Any, dtype: Any = None) -> Any:
    to = _element_kind(context, dtype)
    if isinstance(object, tuple) or getattr(object, "tag", None) is range:
        return elementwise.from_items(context, object, to)
    if is_number(value := as_operand(context, object)):
        return context.convert(value, to) if to else context.scalar(value).at(STRONG)
    return elementwise.copy(context, _array(context, value), to)


function(np.copy)(lambda context, a: _new_array(context, a))


@function(np.asarray, np.asanyarray)
def _asarray(context: Context, a: Any, dtype: Any = None) -> Any:
    to = _element_kind(context, dtype)
    if is_array(a) and (to is None or to.dtype == a.dtype):
        return as_operand(context, a)
    return _new_array(context, a, dtype)


@function(np.ascontiguousarray)
def _ascontiguousarray(context: Context, a: Any, dtype: Any = None) -> Any:
    return reshaping.contiguous(context, _array(context, _asarray(context, a, dtype)))


@method(View, "astype")
def _astype(context: Context, view: View, dtype: Any, *, copy: Any = True) -> Any:
    return (_new_array if constant(copy, "`copy`") else _asarray)(context, view, dtype)


@method(View, "copy")
def _copy(context: Context, view: View) -> Any:
    return _new_array(context, view) if view.shape else arrays.snapshot(context, view)


@method(View, "conj")
@method(View, "conjugate")
def _conjugate(context: Context, view: View) -> Any:
    """Unlike `np.conj`, it gives a real array itself."""
    return view if is_array(view) and view.dtype.kind != "c" else context.call(np.conj, view)


@method(View, "item")
def _item(context: Context, view: View) -> Any:
    if not view.shape:
        return arrays.snapshot(context, view)
    return arrays.read(context, reshaping.reshape(context, _array(context, view), []))


method(View, "fill")(elementwise.assign)


@function(np.ndindex)
def _ndindex(context: Context, first: Any, /, *rest: Any) -> Any:
    is_shape = isinstance(first, tuple) and not isinstance(first, FrozenList) and not rest
    shape = shapes.checked(context, _lengths(context, first if is_shape else (first, *rest)))
    indices = Compound(np.ndindex, *(Scalar(INT64, length) for length in shape))
    return context.iterators.make(np.ndindex, indices if shape else ((),))


@function(np.ndim)
def _ndim(context: Context, a: Any) -> int:
    return len(_shape(context, a))


@function(np.shape)
def _shape(context: Context, a: Any) -> tuple:
    if is_indexed(a, list):
        raise CompileError("a kernel cannot make an array of this list", help="use `len`")
    array = a if isinstance(a, View) else as_operand(context, a)
    return tuple(Scalar(INT64, length) for length in getattr(array, "shape", ()))


function(np.size)(
    lambda context, a: 1 if is_number(a) else arrays.size(context, _array(context, a))
)


@function(np.reshape)
@method(View, "reshape")
def _reshape(context: Context, a: Any, *shape: Any) -> Any:
    lengths = _lengths(context, shape[0] if len(shape) == 1 else shape)
    return reshaping.reshape(context, _array(context, a), lengths)


@function(np.ravel)
@method(View, "ravel")
def _ravel(context: Context, a: Any) -> Any:
    return _reshape(context, _ascontiguousarray(context, a), -1)


@function(np.transpose)
@method(View, "transpose")
def _transpose(context: Context, a: Any, *order: Any, axes: Any = None) -> View:
    view = a if isinstance(a, View) else _array(context, a)
    given = axes or (order[0] if len(order) == 1 and not is_number(order[0]) else order)
    rank = len(view.shape)
    numbers = [k + rank * (k < 0) for k in constant(given or (), "each axis")] or range(rank)[::-1]
    if sorted(numbers) != [*range(rank)]:
        raise CompileError(f"these are not the axes of {describe(view)}", help="name each once")
    lengths, strides = ([parts[k] for k in numbers] for parts in (view.shape, view.strides))
    return view.part(view.offset, lengths, strides)


getter(View, "mT")(lambda context, view: context.call(np.swapaxes, view, -1, -2))


@function(np.diagonal)
@method(View, "diagonal")
def _diagonal(context: Context, a: Any, offset: Any = 0) -> View:
    if len((view := _array(context, a)).shape) < 2:
        raise CompileError(f"{describe(view)} has no diagonal", help="pass a matrix")
    return reshaping.diagonal(context, view, context.integer(offset, "the offset"))


@function(np.lib.stride_tricks.sliding_window_view)
def _sliding_window_view(context: Context, x: Any, window_shape: Any) -> View:
    view = _array(context, x)
    return reshaping.windows(
        context, view, shapes.checked(context, _lengths(context, window_shape))
    )


@function(np.broadcast_to)
def _broadcast_to(context: Context, array: Any, shape: Any) -> View:
    lengths = shapes.checked(context, _lengths(context, shape))
    if is_number(array):
        return elementwise.tabulate(context, lengths, lambda *_: array)
    shapes.broadcast_to(context, (view := _array(context, array)).shape, lengths)
    return reshaping.stretched(context, view, lengths)


@function(np.broadcast_arrays)
def _broadcast_arrays(context: Context, *args: Any) -> tuple:
    views = [_array(context, array) for array in args]
    shape = shapes.broadcast(context, [view.shape for view in views])
    return tuple(reshaping.stretched(context, view, shape) for view in views)


@function(primitives.tabulate)
def _tabulate(context: Context, shape: Any, element: Any) -> Any:
    def call(*at: ir.Value) -> Any:
        return context.call(element, *(Scalar(INT64, index) for index in at))

    lengths = shapes.checked(context, _lengths(context, shape))
    return elementwise.tabulate(context, lengths, call) if lengths else call()


@function(primitives.streamed)
def _streamed(context: Context, array: View) -> View:
    """A copy that is always fused, so that the array counts as being read in just one place."""
    if is_small(array.shape) or not temporaries_of(array):
        return array
    copy = elementwise.copy(context, array)
    assert isinstance(copy.first, Temporary)
    copy.first.is_streamed = True
    return copy


@function(primitives.has_at_most)
def _has_at_most(context: Context, array: View, count: int) -> bool:
    state = context.array_values
    longest = reduce(state.facts.mul, map(state.bounds.longest, array.shape))
    return bool(state.facts.ask(state.facts.le(longest, count)))


@function(primitives.reused)
def _reused(context: Context, array: View) -> View:
    """The CPU stores a small computed array. Every device copies a short row that an id selects.

    The rows of neighbouring work-items lie far apart, but their private arrays interleave.
    """
    if temporaries := temporaries_of(array):
        if context.signature.is_cpu and _has_at_most(context, array, _MOST_KEPT):
            for temporary in temporaries:
                temporary.is_kept = True
        return array
    follows_id = any(isinstance(value, ir.Id) for value in reachable([array.offset], _operands))
    if not (follows_id and _has_at_most(context, array, _MOST_REUSED)):
        return array
    copy = elementwise.copy(context, array)
    assert isinstance(copy.first, Temporary)
    copy.first.is_kept = True
    return copy


def _operands(value: ir.Value) -> Sequence[ir.Value]:
    return value.op.args if value.op else ()


@function(primitives.with_short_axes)
def _with_short_axes(context: Context, array: Any) -> View:
    return as_operand(context, _array(context, array), always=True)


function(primitives.is_constant)(lambda context, value: is_known(value))
