"""Functions of kernels as PyTorch operators, with derived gradients. This module needs PyTorch."""

from __future__ import annotations

import ast
import inspect
import itertools
import math
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial, update_wrapper
from typing import Any
from weakref import WeakKeyDictionary

import torch

from lanewise.errors import GradientError, LaunchError
from lanewise.frontend.flow import walk
from lanewise.frontend.source import Source
from lanewise.gradients import operations
from lanewise.gradients.captures import ForwardCall
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.backend import Device, Memory, memory_numbers, other_allocator
from lanewise.runtime.devices import get_device
from lanewise.runtime.memory.dtypes import as_dtype
from lanewise.runtime.streams import chaining, dispatch
from lanewise.support.frames import public

__all__ = ["op"]

_SCALARS = ("bool", "int", "float", "str")

_library = torch.library.Library("lanewise", "FRAGMENT")
#: By the storage of each call's token, which lives as long as PyTorch may ask for its gradient.
_forward_calls: WeakKeyDictionary[torch.UntypedStorage, ForwardCall] = WeakKeyDictionary()


@public
def op(function: Callable[..., Any], /, *, results: int | None = None) -> Any:
    """Makes a PyTorch custom operator of a function that takes Arrays and returns new ones.

    A parameter takes a tensor, unless its annotation or its default is a bool, int, float or str.
    One whose default is None may be left out.

    Args:
        function: It allocates its results, launches kernels, and returns an Array or a tuple.
        results: How many Arrays it returns, if its `return` statement does not show that.
    """
    operator = _Operator(function, results or _count_results(function))
    name = re.sub(r"\W", "", function.__name__, flags=re.ASCII)
    # PyTorch caches compiled graphs on disk by their operators' names. In the next run anything may
    # have changed the types of the results, which such a graph would then misread.
    name = f"op_{name}_{uuid.uuid4().hex[:12]}"
    define = partial(torch.library.custom_op, mutates_args=())
    returned = ", ".join(["Tensor"] * operator.count)
    schema = f"(bool lw_needs_gradient, {operator.schema}) -> ({returned}, Tensor)"
    operator.forward_op = define(f"lanewise::{name}_forward", operator.forward, schema=schema)
    schema = (
        f"(Tensor lw_token, Tensor?[] lw_seeds, bool[] lw_wanted, {operator.schema}) -> Tensor[]"
    )
    operator.backward_op = define(f"lanewise::{name}_backward", operator.backward, schema=schema)
    operator.forward_op.register_fake(operator.outline)
    operator.forward_op.register_autograd(operator.pull_back, setup_context=operator.save)
    operator.backward_op.register_fake(operator.outline_backward)
    operator.backward_op.register_autograd(_refuse_second_derivative)
    _library.define(f"{name}({operator.schema}) -> ({returned})", tags=torch.Tag.pt2_compliant_tag)
    _library.impl(name, operator.call, "CompositeImplicitAutograd")
    whole = getattr(torch.ops.lanewise, name).default
    return update_wrapper(whole, function, ("__doc__",), ())


def _count_results(function: Any) -> int:
    definition: Any = Source(function, None).definition
    values = [definition.body]
    if not isinstance(definition, ast.Lambda):
        values = [x.value for x in walk(*definition.body) if isinstance(x, ast.Return)]
    return max([1, *(len(x.elts) for x in values if isinstance(x, ast.Tuple | ast.List))])


def _refuse_second_derivative(*_: Any) -> None:
    raise GradientError(
        "a lanewise op has no second derivative",
        help="write this part with PyTorch's own operators",
    )


def _declaration(parameter: inspect.Parameter) -> str:
    """A parameter in PyTorch's schemas. None stands for a default that those cannot spell."""
    annotation, default, name = parameter.annotation, parameter.default, parameter.name
    written = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    bare = re.sub(r"\s*\|\s*None$|^(typing\.)?Optional\[|\]$", "", written)
    kind = next((hint for hint in (bare, type(default).__name__) if hint in _SCALARS), "Tensor")
    if default is parameter.empty:
        return f"{kind}{'?' * (bare != written)} {name}"
    is_plain = type(default) in (bool, int, str) or (
        type(default) is float and math.isfinite(default)
    )
    return f"{kind} {name}={default!r}" if is_plain else f"{kind}? {name}=None"


class _Operator:
    """The forward op gives one more result than the function: a *token*, which is an empty tensor.

    It goes to the backward op, through compiled graphs too, and tells which call that belongs to.
    """

    forward_op: Any
    backward_op: Any

    def __init__(self, function: Callable[..., Any], count: int) -> None:
        self._function, self.count = function, count
        self._backward_pass = operations.BackwardPass()
        parameters = inspect.signature(function).parameters
        self._defaults = [each.default for each in parameters.values()]
        self._keywords = [name for name, x in parameters.items() if x.kind is x.KEYWORD_ONLY]
        self._is_checked = has_default = False
        for parameter in parameters.values():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise LaunchError(f"an op cannot take `{parameter}`", help="name each parameter")
            if has_default and parameter.default is parameter.empty:
                raise LaunchError(
                    f"an op cannot take `{parameter.name}` after a parameter with a default",
                    help="put it first, or give it a default too",
                )
            has_default = parameter.default is not parameter.empty
        self.schema = ", ".join(map(_declaration, parameters.values()))

    def _bind(self, args: Sequence[Any]) -> tuple[operations.Function, list[torch.Tensor]]:
        """PyTorch leaves out the last arguments if they have their defaults."""
        values = [
            default if x is None and default is not inspect.Parameter.empty else x
            for x, default in itertools.zip_longest(args, self._defaults)
        ]
        if not (places := _places(args)):
            raise LaunchError(
                f"the op `{self._function.__name__}` was given no tensor, so it has no device",
                help="pass it one, or call the function itself",
            )

        def bound(*arrays: Array) -> Any:
            given, count = values.copy(), len(values) - len(self._keywords)
            for at, array in zip(places, arrays, strict=True):
                given[at] = array
            keywords = dict(zip(self._keywords, given[count:], strict=True))
            return self._function(*given[:count], **keywords)

        return bound, [values[at] for at in places]

    def _with_token(self, tensors: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        if len(tensors) != self.count:
            raise LaunchError(
                f"`{self._function.__name__}` returned {len(tensors)} Arrays, and its op was made "
                f"for {self.count}",
                help=f"pass results={len(tensors)} to lanewise.torch.op",
            )
        return *tensors, tensors[0].new_empty(0, dtype=torch.uint8)

    def call(self, *args: Any) -> Any:
        needs_gradient = torch.is_grad_enabled() and any(
            args[x].requires_grad for x in _places(args)
        )
        found = self.forward_op(needs_gradient, *args)
        return found[:-1] if self.count > 1 else found[0]

    def forward(self, needs_gradient: bool, *args: Any) -> Any:
        if torch.autograd.forward_ad._current_level >= 0:  # PyTorch would give zeros
            raise GradientError("a lanewise op has no forward mode", help="use `backward`")
        function, tensors = self._bind(args)
        with _on_current_stream(tensors) as arrays:
            start, call = next(memory_numbers), None
            if needs_gradient and not arrays[0].device.is_captured():
                found, call = operations.remember(function, arrays)
            elif self._is_checked or not torch.is_grad_enabled():
                found = operations.results(function, arrays)[0]
            else:  # no argument needs a gradient, so no backward pass will make these checks
                found, self._is_checked = operations.watch(function, arrays).results, True
            if any(x._memory.number < start and not x._memory.is_borrowed for x in found):
                raise LaunchError(
                    f"`{self._function.__name__}` returned an Array that it keeps between calls, "
                    "so its results would share their memory",
                    help="return a new Array, such as `array.copy()`",
                )
            outputs = self._with_token(_tensors(found))
        if call is not None:
            _forward_calls[outputs[-1].untyped_storage()] = call
        return outputs

    def outline(self, needs_gradient: bool, *args: Any) -> Any:
        function, tensors = self._bind([int(x) if type(x) is torch.SymInt else x for x in args])
        arrays = [
            allocate(tuple(map(int, x.shape)), _dtype(x.dtype), _device(x.device)) for x in tensors
        ]
        found = operations.outline(function, [*map(operations.read_only, arrays)])[0]
        make = tensors[0].new_empty
        return self._with_token([make(x.shape, dtype=_torch_dtype(x.dtype)) for x in found])

    def save(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        inputs, ctx.token = inputs[1:], output[-1]
        ctx.places = _places(inputs)
        ctx.save_for_backward(*(inputs[at] for at in ctx.places))
        ctx.others = [None if at in ctx.places else x for at, x in enumerate(inputs)]
        ctx.set_materialize_grads(False)

    def pull_back(self, ctx: Any, *seeds: torch.Tensor | None) -> tuple[Any, ...]:
        given = dict(zip(ctx.places, ctx.saved_tensors, strict=True))
        args = [given.get(at, other) for at, other in enumerate(ctx.others)]
        wanted = [ctx.needs_input_grad[1 + at] for at in ctx.places]
        gradients = iter(self.backward_op(ctx.token, list(seeds[:-1]), wanted, *args))
        return tuple(next(gradients) if needs else None for needs in ctx.needs_input_grad)

    def backward(
        self, token: torch.Tensor, seeds: Sequence[Any], wanted: Sequence[bool], *args: Any
    ) -> list[Any]:
        function, tensors = self._bind(args)
        with _on_current_stream([*tensors, *seeds]) as arrays:
            inputs, weights = arrays[: len(tensors)], arrays[len(tensors) :]
            is_captured = inputs[0].device.is_captured()  # then no checksum can be read
            call = None if is_captured else _forward_calls.get(token.untyped_storage())
            return _tensors(self._backward_pass(function, inputs, wanted, weights, call))

    def outline_backward(
        self, token: Any, seeds: Any, wanted: Sequence[bool], *args: Any
    ) -> list[Any]:
        return [x.new_empty(x.shape) for x in itertools.compress(self._bind(args)[1], wanted)]


def _places(args: Sequence[Any]) -> list[int]:
    return [at for at, x in enumerate(args) if isinstance(x, torch.Tensor)]


@cache
def _dtype(dtype: torch.dtype) -> Any:
    return as_dtype(str(dtype).removeprefix("torch."))


@cache
def _torch_dtype(dtype: Any) -> torch.dtype:
    return getattr(torch, dtype.name)


@cache
def _device(device: torch.device) -> Device:
    return get_device(str(device))


def _array(tensor: torch.Tensor) -> Array:
    if tensor.is_conj() or tensor.is_neg():
        tensor = tensor.resolve_conj().resolve_neg()
    if tensor._is_zerotensor():  # it has no memory. The gradient of `sgn` is one.
        tensor = torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    dtype, device = _dtype(tensor.dtype), _device(tensor.device)
    form = dtype, tuple(tensor.shape), tuple(step * dtype.itemsize for step in tensor.stride())
    return Array._borrow(tensor, None, device, tensor.data_ptr(), *form, writable=False)


def _allocate(device: Device, nbytes: int) -> Memory:
    """A GPU's memory comes from PyTorch, which frees it in the order of its stream."""
    tensor = torch.empty(max(nbytes, 1), dtype=torch.uint8, device=device.index)
    return Memory(device, tensor.data_ptr(), nbytes, tensor)


@contextmanager
def _on_current_stream(tensors: Sequence[Any]) -> Iterator[list[Any]]:
    """Gives the tensors as Arrays. Launches wait only if they have an error to look for."""
    arrays = [None if tensor is None else _array(tensor) for tensor in tensors]
    device = _device(tensors[0].device)
    if device.is_host:
        yield arrays
        return
    tokens = chaining.waits.set(chaining.NEVER), other_allocator.set(_allocate)
    try:
        yield arrays
    finally:
        chaining.waits.reset(tokens[0])
        other_allocator.reset(tokens[1])
        device.lead()


def _tensors(arrays: Sequence[Array]) -> list[torch.Tensor]:
    """An operator's results must be contiguous, and share no memory with anything."""
    tensors, seen = [], set[Memory]()
    for array in arrays:
        memory = array._memory
        is_new = not (memory.is_borrowed or memory in seen) and array._address == memory.address
        is_torchs = array.device.is_host or isinstance(memory.owner, torch.Tensor)
        if not (is_new and is_torchs and array.is_contiguous):
            with dispatch.without_watchers():
                array = array.copy()
        seen.add(array._memory)
        if array.device.is_host:
            tensors.append(torch.from_dlpack(array).contiguous())
        else:
            owner = array._memory.owner
            tensor = owner.new_empty(0, dtype=_torch_dtype(array.dtype))
            tensors.append(tensor.set_(owner.untyped_storage(), 0, array.shape))
    return tensors
