"""A user's function, with its source and the options that belong to it."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from lanewise.errors import CompileError, LaunchError
from lanewise.frontend.pickling import ByValue
from lanewise.frontend.source import Source
from lanewise.language.gradients import detach, with_slope

if TYPE_CHECKING:
    from lanewise.frontend.dialect import Dialect
    from lanewise.ir.signature import Arg

P = ParamSpec("P")
R = TypeVar("R")

FUNCTION_OPTIONS = ("boundscheck", "derivative", "fma", "source")
KERNEL_OPTIONS = ("boundscheck", "fastmath", "fma", "opt", "source")

_VARARGS = 4  # `inspect.CO_VARARGS`


class UserFunction:
    """A Python function that lanewise may compile. It pickles with all that it captures.

    An option that is None is inherited from the caller. A kernel's defaults are checks, fused
    multiply-adds and the native dialect.
    """

    #: The elements of each array whose size depends on the data. With 0, they are refused.
    room = 0

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        source: str | None = None,
        boundscheck: bool | None = None,
        fma: bool | None = None,
        dialect: Dialect | None = None,
    ) -> None:
        if isinstance(function, UserFunction):
            source = source or "".join(function.source.lines).removesuffix("\n")
            function = function.python_function
        if not isinstance(function, FunctionType):
            raise CompileError(
                f"only a Python function can be compiled, and this is a {type(function).__name__}",
                help="decorate a function made by `def` or `lambda`; give options by keyword",
            )
        self.python_function: FunctionType = function
        self.source: Source = Source(function, source)
        self.boundscheck, self.fma, self.dialect = boundscheck, fma, dialect
        self.__name__, self.__qualname__ = function.__name__, function.__qualname__
        self.__module__, self.__doc__ = function.__module__, function.__doc__
        self.__wrapped__ = function

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The names of the parameters: positional, then keyword-only, then `*args`."""
        code = self.python_function.__code__
        count = code.co_argcount + code.co_kwonlyargcount + bool(code.co_flags & _VARARGS)
        return code.co_varnames[:count]

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        """A launch's arguments as one value for each of `parameters`, except the work-item.

        The first parameter receives the work-item, unless the arguments only fit if it does not.
        The length of the result tells which.
        """
        problems = []
        for skipped in self._item_counts:
            try:
                return self._match(skipped, args, kwargs)
            except LaunchError as problem:
                problems.append(problem)
        raise problems[0]

    def call(self, *values: Any) -> Any:
        """Runs the function in plain Python, given one value for each of `parameters`."""
        code = self.python_function.__code__
        count = code.co_argcount
        keywords = dict(zip(self.parameters[count:], values[count:], strict=True))
        rest = keywords.pop(self.parameters[-1]) if code.co_flags & _VARARGS else ()
        return self.python_function(*values[:count], *rest, **keywords)

    @cached_property
    def _item_counts(self) -> tuple[int, ...]:
        """How many parameters may receive the work-item (1 or 0), the likelier count first."""
        if not self.python_function.__code__.co_argcount:
            return (0,)
        definition = self.source.definition
        first = [*definition.args.posonlyargs, *definition.args.args][0]
        if self._is_used_as_item(first):
            return (1,)
        for node in ast.walk(definition):
            match node:
                case ast.Subscript(ast.Name(first.arg)):
                    return (0,)
        if first.arg == "self":
            return (0,)
        return (1, 0) if self.dialect is None or "item" in first.arg else (0, 1)

    def looks_like_item(self, parameter: ast.arg) -> bool:
        return "item" in parameter.arg or self._is_used_as_item(parameter)

    def _is_used_as_item(self, parameter: ast.arg) -> bool:
        if parameter.annotation and "Item" in ast.unparse(parameter.annotation):
            return True
        for node in ast.walk(self.source.definition):
            match node:
                case ast.Attribute(ast.Name(parameter.arg), name) if name.startswith("get_"):
                    return parameter.arg != "self" or name.endswith(("_id", "_range", "_group"))
        return False

    def _match(
        self, skipped: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        function = self.python_function
        code, names = function.__code__, self.parameters[skipped:]
        count = code.co_argcount - skipped
        if count == len(names) and not kwargs:  # a fast path for the usual launches
            if len(args) == count:
                return args
            if 0 < count - len(args) <= len(function.__defaults__ or ()):
                return args + function.__defaults__[len(args) - count :]  # type: ignore[index]

        def mismatch(problem: str) -> LaunchError:
            help = f"its parameters are ({', '.join(names)})" + ", after the work-item" * skipped
            span = self.source.span(self.source.definition)
            return LaunchError(f"kernel `{self.__name__}` {problem}", span, help)

        given = dict(zip(names[:count], args, strict=False))
        if code.co_flags & _VARARGS:
            given[names[-1]] = args[count:]
        elif len(args) > count:
            raise mismatch(f"takes {count} argument{'s' * (count != 1)}, and got {len(args)}")
        for name, value in kwargs.items():
            if name not in names or name in given:
                raise mismatch(f"got {'a second' if name in given else 'an unknown'} `{name}`")
            given[name] = value
        given = self.defaults() | given
        if missing := [f"`{name}`" for name in names if name not in given]:
            raise mismatch(f"got no argument for {', '.join(missing)}")
        return tuple(given[name] for name in names)

    def defaults(self) -> dict[str, Any]:
        function = self.python_function
        positional = self.parameters[: function.__code__.co_argcount]
        pairs = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
        return dict(pairs) | (function.__kwdefaults__ or {})

    def __reduce_ex__(self, protocol: Any) -> Any:
        module = sys.modules.get(self.__module__)
        if self.__module__.startswith("lanewise.") and getattr(module, self.__name__, 0) is self:
            return self.__name__
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        options = {"boundscheck": self.boundscheck, "fma": self.fma, "dialect": self.dialect}
        return {"function": ByValue(self.python_function, self.source, {}), "options": options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        UserFunction.__init__(self, state["function"], **state["options"])


class BindsAsMethod:
    """A callable that is a method when it is defined in a class, as a plain function is."""

    @overload
    def __get__(self: R, instance: None, owner: type | None = None) -> R: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]: ...
    def __get__(self: Any, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


class DeviceFunction(UserFunction, BindsAsMethod, Generic[P, R]):
    """A function that kernels can call. It is inlined, and typed anew at each call.

    Plain Python can call it too.
    """

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.python_function(*args, **kwargs)

    def convert(self, args: Sequence[Arg]) -> tuple[Sequence[Any] | None, Any] | None:
        """The dtypes to which a call casts its positional arguments and its result, if any.

        This is for subclasses that have declared signatures.
        """
        return None

    def __repr__(self) -> str:
        return f"<device function {self.__qualname__}>"


def _with_rule(function: DeviceFunction, derivative: Callable[..., Any]) -> DeviceFunction:
    def with_derivative(*numbers: Any) -> Any:
        fixed = detach(numbers)
        value, found = function(*fixed), derivative(*fixed)
        slopes = found if isinstance(found, tuple) else (found,)
        if len(slopes) != len(numbers):
            raise CompileError(
                "a derivative must give a slope for each argument of its function",
                help="return a tuple, with 0 for an argument that is not a float",
            )
        for number, slope in zip(numbers, slopes, strict=True):
            value = with_slope(value, number, slope)
        return value

    whole: DeviceFunction = DeviceFunction(with_derivative)
    whole.__name__, whole.__qualname__ = function.__name__, function.__qualname__
    whole.__doc__ = function.__doc__
    return whole


def decorate(make: Callable[[Any], Any], function: Any) -> Any:
    """`make(function)`. A static or class method stays one, so decorators can go in any order."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(make(function.__func__))
    return make(function)


def check_options(decorator: str, given: Mapping[str, Any], known: Sequence[str]) -> None:
    if unknown := sorted(given.keys() - known):
        raise CompileError(
            f"{decorator}() has no option `{unknown[0]}`",
            help=f"the options are {', '.join(known)}",
        )


@overload
def device_func(function: Callable[P, R], /, **options: Any) -> DeviceFunction[P, R]: ...
@overload
def device_func(**options: Any) -> Callable[[Callable[P, R]], DeviceFunction[P, R]]: ...
def device_func(function: Any = None, /, **options: Any) -> Any:
    """Marks a function as one that kernels call. Use it bare, or with options.

    Options:
        boundscheck: False drops the index and division checks. The default is the caller's.
        fma: False keeps products and sums apart. The default is the caller's.
        source: The text that defines the function, if Python did not keep it.
        derivative: What gradients use in place of the function's own code. It takes the same
            numbers, and gives the slope in each: one number, or a tuple.
    """
    check_options("device_func", options, FUNCTION_OPTIONS)
    if function is None:
        return partial(device_func, **options)
    if (derivative := options.pop("derivative", None)) is not None:
        return decorate(lambda f: _with_rule(DeviceFunction(f, **options), derivative), function)
    return decorate(lambda plain: DeviceFunction(plain, **options), function)
