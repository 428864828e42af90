"""Dataclasses. An instance is a `Compound` of its class and its fields: see `cells`."""

from __future__ import annotations

import copy
import dataclasses
import inspect
from typing import Any

from lanewise.errors import CompileError
from lanewise.frontend.arrayvalues import cells
from lanewise.frontend.context import Context
from lanewise.frontend.intrinsics.table import function
from lanewise.frontend.values import Compound, describe, is_struct, plain_tuple


def field_names(cls: type) -> list[str]:
    return [field.name for field in dataclasses.fields(cls)]


def construct(cls: Any, context: Context, /, *args: Any, **kwargs: Any) -> Compound:
    captures = context.captures
    if not captures.read(getattr, cls, "__init__").__code__.co_filename.startswith("<string>"):
        raise CompileError(
            f"a kernel cannot run the `__init__` of `{cls.__name__}`",
            help="let `dataclass` write it, and do the rest in `__post_init__`",
        )
    try:
        given = inspect.signature(cls.__init__).bind(None, *args, **kwargs).arguments
    except TypeError as error:
        help = f"its fields are {', '.join(field_names(cls))}"
        raise CompileError(f"`{cls.__name__}`: {error}", help=help) from None

    def first_value(field: dataclasses.Field) -> Any:
        if field.name in given:
            return given[field.name]
        if field.default_factory is not dataclasses.MISSING:
            return context.call(captures.constant(field.default_factory))
        if field.default is dataclasses.MISSING:
            raise CompileError(f"`{field.name}` starts with no value", help="give it a default")
        return captures.constant(field.default, field.name)

    instance = _instance(context, cls, [*map(first_value, dataclasses.fields(cls))])
    if captures.has(cls, "__post_init__"):
        context.call(captures.attribute(cls, "__post_init__"), instance)
    return instance


def _instance(context: Context, cls: type, values: list[Any]) -> Compound:
    pairs = zip(field_names(cls), values, strict=True)
    return plain_tuple(Compound(cls, *(cells.new_field(context, cls, *pair) for pair in pairs)))


def field_target(instance: Compound, name: str, is_replaced: bool = True) -> cells.Field:
    """`instance.name`, as the target of an assignment or of a change in place."""
    cls, names = instance.tag, field_names(instance.tag)
    if name not in names:
        raise CompileError(
            f"{describe(instance)} has no field `{name}`", help=f"it has {', '.join(names)}"
        )
    if is_replaced and cls.__dataclass_params__.frozen:
        raise CompileError(f"`{cls.__name__}` is frozen", help="use `dataclasses.replace`")
    return cells.Field(cls, name, instance.items[names.index(name)])


def _fields_of(context: Context, instance: Any) -> dict[str, Any]:
    if not is_struct(instance):
        raise CompileError(
            f"this needs a dataclass of the kernel's, and got {describe(instance)}",
            help="copy an array with `.copy()`",
        )
    values = (cells.read_field(context, held) for held in instance.items)
    return dict(zip(field_names(instance.tag), values, strict=True))


@function(dataclasses.replace)
def _replace(context: Context, instance: Any, /, **changes: Any) -> Compound:
    old = _fields_of(context, instance)
    kept = {field.name: old[field.name] for field in dataclasses.fields(instance.tag) if field.init}
    return construct(instance.tag, context, **kept | changes)


@function(copy.copy)
def _copy(context: Context, instance: Any, /) -> Compound:
    values = [*_fields_of(context, instance).values()]
    return _instance(context, instance.tag, values)
