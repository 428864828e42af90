"""Translates calls. Every function is inlined, and typed anew from its arguments."""

from __future__ import annotations

import ast
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend import intrinsics, library
from lanewise.frontend.context import Frame, Nested, is_in_library
from lanewise.frontend.dialect import NATIVE
from lanewise.frontend.expressions import unsupported
from lanewise.frontend.function import DeviceFunction, UserFunction
from lanewise.frontend.intrinsics.reductions import REDUCTIONS, array_of
from lanewise.frontend.loops import LoopTranslator
from lanewise.frontend.outline import Outline
from lanewise.frontend.source import Definition
from lanewise.frontend.statements import RESULT
from lanewise.frontend.values import (
    STRONG,
    Choice,
    Compound,
    Gap,
    View,
    has_tag,
    has_tile,
    is_number,
    kind,
    kind_of,
    retuple,
)
from lanewise.ir.signature import Arg, ArrayArg, ScalarArg, StaticArg
from lanewise.language import tiles

#: How deep calls may nest.
CALL_DEPTH_LIMIT = 40

_outlines: WeakKeyDictionary[Definition, Outline] = WeakKeyDictionary()


class Translator(LoopTranslator):
    """Translates the body of a function, and all that it calls."""

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = self._invoke(function, args, kwargs)
        return self.require_value(
            result, "the result", "is missing: the function ended with no `return`"
        )

    def evaluate_for_effect(self, node: ast.expr) -> None:
        if isinstance(node, ast.Call):
            self._evaluate_call(node, is_used=False)
        else:
            super().evaluate_for_effect(node)

    def _evaluate_call(self, node: ast.Call, is_used: bool = True) -> Any:
        function, outer = self.evaluate(node.func), self.path
        evaluate: Callable[[ast.expr], Any] = partial(self.evaluate_inline, keeps_none=True)
        if function is np.array or function is np.asarray:
            evaluate = self._array_argument
        elif function is list or any(function is name for name in REDUCTIONS):
            evaluate = partial(self._reduction_argument, function)
        args = self.evaluate_all(node.args, evaluate)
        kwargs = {}
        for keyword in node.keywords:
            value = self.evaluate_inline(keyword.value, keeps_none=True)
            if not (keyword.arg or has_tag(value, dict)):
                raise CompileError(
                    "`**` can only pass on a `**` parameter", help="name each argument"
                )
            for name, item in [(keyword.arg, value)] if keyword.arg else value.items:
                if name in kwargs:
                    raise CompileError(f"`{name}` is given twice", help="leave one out")
                kwargs[name] = item
        self.path, self.node = (*outer, node), node
        result = (
            self.call(function, *args, **kwargs)
            if is_used
            else self._invoke(function, args, kwargs)
        )
        self.path = outer
        return result

    def _array_argument(self, node: ast.expr) -> Any:
        if isinstance(node, ast.ListComp):
            return array_of(self, node, self.evaluate_inline(node.generators[0].iter))
        return self.evaluate_inline(node)

    def _reduction_argument(self, function: Any, node: ast.expr) -> Any:
        """An argument of `sum`, `any` or the like, which may be a generator or a set."""
        if isinstance(node, ast.Set) and function not in (sum, tuple, list):  # of no order
            return self._evaluate_tuple(node)
        if isinstance(node, ast.GeneratorExp | ast.ListComp):
            return Compound(Nested(node, self.frame), self.evaluate_inline(node.generators[0].iter))
        return self.evaluate_inline(node)

    def _invoke(self, function: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
        if (isinstance(function, np.ufunc) or function is np.where) and has_tile(args):
            return self.call(tiles.apply, function, *args, **kwargs)
        if isinstance(function, FunctionType) and function.__globals__ is vars(tiles):
            import lanewise.frontend.tiles.memory  # noqa: F401  (this adds the rules for tiles)
        if intrinsic := intrinsics.find(function):
            if not hasattr(intrinsic, "takes_none"):
                args = tuple(map(self.not_none, args))
                kwargs = {name: self.not_none(value) for name, value in kwargs.items()}
            return intrinsics.invoke(self, intrinsic, function, args, kwargs)
        captures = self.captures
        match function:
            case Choice():
                return self.for_option(function, lambda option: self._invoke(option, args, kwargs))
            case Compound(tag=Nested(ast.Lambda() | ast.FunctionDef() as node, frame, taken)):
                defaults = dict(zip(_optional(node.args), function.items, strict=False))
                if taken:
                    frame = copy(frame)
                    frame.variables = dict(zip(taken, function.items[len(defaults) :], strict=True))
                    frame.has_returned = False
                variables = _bind(node, defaults.__getitem__, args, kwargs)
                return self.inline_nested(node, frame, variables)
            case Compound(tag=tag, items=bound) if tag is partial:
                return self._invoke(bound[0], (*bound[1:], *args), kwargs)
            case partial() if type(function).__call__ is partial.__call__:
                target, first, keywords = (
                    captures.constant(captures.read_immutable(getattr, function, part))
                    for part in ("func", "args", "keywords")
                )
                given = dict(captures.constant(captures.read(_pairs, keywords)))
                return self._invoke(target, (*first, *args), given | kwargs)
            case MethodType() if not intrinsics.is_host_only(function.__func__):
                method, receiver = map(captures.constant, (function.__func__, function.__self__))
                return self._invoke(method, (receiver, *args), kwargs)
            case DeviceFunction():
                return self._inline_converted(function, args, kwargs)
            case FunctionType() if not intrinsics.is_host_only(function):
                # IPython's autoreload replaces a function's code in place.
                plain = _undecorated(function, captures.read(getattr, function, "__code__"))
                return self._inline(plain, args, kwargs, inherits=plain.dialect is None)
            case _ if callable(function):
                method = captures.attribute(function, "__call__")
                if isinstance(method, MethodType) and not (
                    intrinsics.is_host_only(method)
                    or str(method.__module__).startswith("lanewise.")
                ):
                    return self._invoke(method, args, kwargs)
        raise intrinsics.not_callable(function)

    def _inline_converted(
        self, function: DeviceFunction, args: tuple, kwargs: dict[str, Any]
    ) -> Any:
        """Inlines a device function, with the casts that its declared signatures ask for."""
        plain = function.python_function
        if rest := function.parameters[len(args) : plain.__code__.co_argcount]:
            default = partial(self.captures.default, plain)
            given = _bind(function.source.definition, default, args, kwargs)
            args = (*args, *(given[name] for name in rest))
            kwargs = {name: value for name, value in kwargs.items() if name not in rest}
        dtypes, result_dtype = function.convert([_argument(arg) for arg in args]) or (None, None)

        def cast(value: Any, dtype: np.dtype | tuple | None) -> Any:
            if isinstance(dtype, tuple) and isinstance(value, tuple) and len(dtype) == len(value):
                return retuple(value, map(cast, value, dtype))
            value = self.not_none(value) if isinstance(dtype, np.dtype) else value
            if not isinstance(dtype, np.dtype) or not is_number(value):
                return value
            return self.convert(value, self.usable(kind(dtype)))

        args = tuple(map(cast, args, dtypes)) if dtypes else args
        return cast(self._inline(function, args, kwargs), result_dtype)

    def _inline(
        self, function: UserFunction, args: tuple, kwargs: dict[str, Any], inherits: bool = False
    ) -> Any:
        caller, definition = self.frame, function.source.definition
        frame = Frame(
            function,
            outline(definition),
            self.span,
            caller.dialect if inherits else function.dialect or NATIVE,
            caller.boundscheck if function.boundscheck is None else function.boundscheck,
            caller.fma if function.fma is None else function.fma,
        )
        default = partial(self.captures.default, function.python_function)
        frame.variables = _bind(definition, default, args, kwargs)
        frame.receiver = args[0] if args else None
        return self._enter(frame, function, definition)

    def inline_nested(
        self, definition: Definition, parent: Frame, variables: dict[str, Any]
    ) -> Any:
        options = parent.dialect, parent.boundscheck, parent.fma
        frame = Frame(parent.function, outline(definition), self.span, *options, parent)
        frame.variables = variables
        return self._enter(frame, (definition, parent), definition)

    def _enter(self, frame: Frame, function: object, definition: Definition) -> Any:
        # One function may be active twice without recursion, if it is given other functions.
        given = [
            v.tag if isinstance(v, Compound) else v
            for v in frame.variables.values()
            if _is_function(v)
        ]
        caller, span, path = self.frame, self.span, self.path
        if (function, given) in caller.stack and not frame.in_library:
            raise CompileError(
                f"`{getattr(definition, 'name', 'lambda')}` calls itself, and kernels do not "
                "support recursion",
                help="use a loop, with a `private_array` as the stack if it needs one",
            )
        if len(caller.stack) == CALL_DEPTH_LIMIT:
            raise CompileError(
                f"calls are nested more than {CALL_DEPTH_LIMIT} deep", help="merge some functions"
            )
        self.count_copy(frame.outline.size)
        frame.stack, self.path = (*caller.stack, (function, given)), (*path, span)
        result = self.body(frame, definition)
        self.frame, self.span, self.path = caller, span, path
        return result

    def body(self, frame: Frame, definition: Definition) -> Any:
        """Translates a function whose parameters are set, and returns its result."""
        self.frame = frame
        self.set_span(definition)
        if isinstance(definition, ast.AsyncFunctionDef):
            raise unsupported(definition)
        if frame.outline.yields:
            self.set_span(frame.outline.yields)
            raise unsupported(frame.outline.yields)
        jumped = self.run(frame.outline.body, to_end=not frame.is_kernel)
        frame.has_returned = True
        result = jumped.state[RESULT] if jumped else None
        return None if isinstance(result, Gap) else result


def outline(definition: Definition) -> Outline:
    if definition not in _outlines:
        _outlines[definition] = Outline(definition)
    return _outlines[definition]


@lru_cache(maxsize=256)
def _undecorated(function: FunctionType, code: CodeType) -> UserFunction:
    """Wraps an undecorated function. Only those of the library have options of their own."""
    if function.__module__ == library.__name__:
        return UserFunction(function, fma=False, dialect=NATIVE)
    if is_in_library(function):
        return UserFunction(function, boundscheck=False, fma=False, dialect=NATIVE)
    return UserFunction(function)


def _pairs(keywords: dict[str, Any]) -> tuple[tuple[str, Any], ...]:
    return tuple(keywords.items())


def _is_function(value: Any) -> bool:
    return callable(value) or (isinstance(value, Compound) and isinstance(value.tag, Nested))


def _argument(value: Any) -> Arg:
    if is_number(value):
        return ScalarArg(kind_of(value).dtype, kind_of(value).strength is not STRONG)
    return (
        ArrayArg(value.dtype, len(value.shape), None)
        if isinstance(value, View)
        else StaticArg(None)
    )


def _optional(parameters: ast.arguments) -> list[str]:
    """The names of the parameters that have defaults."""
    positional = [*parameters.posonlyargs, *parameters.args]
    keywords = zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
    optional = positional[len(positional) - len(parameters.defaults) :]
    return [arg.arg for arg in (*optional, *(arg for arg, default in keywords if default))]


def _bind(
    definition: Definition, default: Callable[[str], Any], args: tuple, kwargs: dict[str, Any]
) -> dict[str, Any]:
    """Each parameter's value in a call. `default` raises `LookupError` for one that has none."""
    parameters = definition.args
    positional = [arg.arg for arg in (*parameters.posonlyargs, *parameters.args)]
    names = positional + [arg.arg for arg in parameters.kwonlyargs]

    def mismatch(problem: str) -> CompileError:
        name = getattr(definition, "name", "lambda")
        return CompileError(f"`{name}` {problem}", help=f"it takes ({ast.unparse(parameters)})")

    given = dict(zip(positional, args, strict=False))
    keywords = names[len(parameters.posonlyargs) :]
    if parameters.kwarg:
        others = [item for item in kwargs.items() if item[0] not in keywords]
        given[parameters.kwarg.arg] = Compound(dict, *others)
        kwargs = {name: value for name, value in kwargs.items() if name in keywords}
    if parameters.vararg:
        given[parameters.vararg.arg] = args[len(positional) :]
    elif len(args) > len(positional):
        raise mismatch(f"takes at most {len(positional)} arguments, and got {len(args)}")
    for name in kwargs:
        if name in given or name not in keywords:
            raise mismatch(f"got {'a second' if name in given else 'an unknown'} `{name}`")
    given |= kwargs
    for name in names:
        if name not in given:
            with suppress(LookupError):
                given[name] = default(name)
    if missing := [f"`{name}`" for name in names if name not in given]:
        raise mismatch(f"got no argument for {', '.join(missing)}")
    return given
