"""Finds whether an array that a host loop makes is an `Array` or a NumPy array to the program.

A kernel has one kind of array. In Python `a + x` is an `Array` if `x` is one, but `a + x[i]` is not
if `x[i]` is a number. So this follows the classes and ranks of the inputs through the loop's
source, in no order of statements. If it cannot tell, the loop stays in Python.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from lanewise.frontend import flow
from lanewise.parallel import on_device
from lanewise.parallel.expressions import is_elementwise
from lanewise.parallel.resident import Resident, arrays_in
from lanewise.parallel.scope import Scope, paired
from lanewise.runtime.array import Array

RETURNED = "#returned"  # stands for a variable that gets all that the loop returns


class Form(NamedTuple):
    """What is known of a value. None means not known."""

    is_array: bool | None  # whether it is an `Array` to the program
    rank: int | None


_NUMBER, _NUMPY, _UNKNOWN = Form(False, 0), Form(False, None), Form(None, None)


def form_of(value: Any) -> Form:
    """The form of an input, as the kernel takes it."""
    if isinstance(value, Array | np.ndarray):
        return Form(isinstance(value, Array) and type(value) is not Resident, value.ndim)
    if isinstance(value, int | float | complex | np.generic):
        return _NUMBER
    if isinstance(value, tuple):
        return _UNKNOWN if any(type(x) is not Resident for x in arrays_in(value)) else _NUMPY
    return _NUMPY


def classes_left(
    loop: ast.stmt, scope: Scope, inputs: Mapping[str, Form], is_on_gpu: bool
) -> dict[str, bool | None]:
    """For each variable, whether the arrays that the loop assigns to it are `Array`s."""
    inference = _Inference(scope, inputs, is_on_gpu)
    count = None
    while count != (count := sum(map(len, inference.assigned.values()))):
        for node in flow.walk(loop):
            inference.statement(node)
    classes = {
        name: {x.is_array for x in forms if x != _NUMBER}
        for name, forms in inference.assigned.items()
    }
    return {name: found.pop() if len(found) == 1 else None for name, found in classes.items()}


class _Inference:
    def __init__(self, scope: Scope, inputs: Mapping[str, Form], is_on_gpu: bool) -> None:
        self.scope, self.inputs, self.is_on_gpu = scope, inputs, is_on_gpu
        self.assigned: dict[str, set[Form]] = defaultdict(set)

    def statement(self, node: ast.AST) -> None:
        match node:
            case ast.Assign() if pairs := paired(node):
                for name, value in pairs:
                    self.assigned[name] |= self.forms(value)
            case ast.Assign(targets, value):
                for target in targets:
                    self.bind(target, self.forms(value))
            case ast.NamedExpr(target, value) | ast.AnnAssign(target, _, ast.expr() as value):
                self.bind(target, self.forms(value))
            case ast.AugAssign(ast.Name(name) as target, _, value):
                for old, new in product(self.forms(target), self.forms(value)):
                    if not old.rank:  # an array is updated in place
                        self.assigned[name].add(_elementwise(old, new))
            case ast.For(target, items) | ast.comprehension(target, items):
                self.bind_items(target, items)
            case ast.Return(ast.expr() as value):
                for part in value.elts if isinstance(value, ast.Tuple) else [value]:
                    self.assigned[RETURNED] |= self.forms(part)

    def bind(self, target: ast.expr, forms: set[Form]) -> None:
        if isinstance(target, ast.Name):
            self.assigned[target.id] |= forms
        for part in getattr(target, "elts", ()):
            self.bind(part, {_indexed(x, 1) for x in forms})

    def bind_items(self, target: ast.expr, items: ast.expr) -> None:
        call: Any = items
        callee = self.scope.callee(call) if isinstance(call, ast.Call) else None
        parts = getattr(target, "elts", [])
        if callee is range or self.scope.is_prange(items):
            self.bind(target, {_NUMBER})
        elif callee is enumerate and len(parts) == 2:
            self.bind(parts[0], {_NUMBER})
            self.bind_items(parts[1], call.args[0])
        elif callee is zip and len(parts) == len(call.args):
            for part, argument in zip(parts, call.args, strict=True):
                self.bind_items(part, argument)
        else:
            self.bind(target, {_indexed(x, 1) for x in self.forms(items)})

    def forms(self, node: ast.expr) -> set[Form]:
        """The forms that the value may have."""
        match node:
            case ast.Constant():
                return {_NUMBER}
            case ast.Name(name) if name in self.inputs:
                return {self.inputs[name], *self.assigned[name]}
            case ast.Name(name) if name in self.scope.literals:
                return {_NUMBER}
            case ast.Name(name) if self.scope.is_variable(name):
                return {*self.assigned[name]}
            case ast.Name():
                is_number = form_of(self.scope.resolve(node)) == _NUMBER
                return {_NUMBER if is_number else _NUMPY}  # a kernel cannot capture an Array
            case ast.BinOp(left, ast.MatMult(), right):
                return {self.matmul(*x) for x in product(self.forms(left), self.forms(right))}
            case ast.BinOp(left, _, right) | ast.Compare(left, [_], [right]):
                return self.elementwise([left, right])
            case ast.UnaryOp(_, value) | ast.NamedExpr(_, value) | ast.Attribute(value, "T"):
                return self.forms(value)
            case ast.IfExp(_, then, otherwise):
                return self.forms(then) | self.forms(otherwise)
            case ast.Attribute(_, "shape"):
                return {Form(False, 1)}
            case ast.Attribute(_, "size" | "ndim"):
                return {_NUMBER}
            case ast.Subscript(holder, index):
                parts = getattr(index, "elts", [index])
                others = [x for x in parts if not isinstance(x, ast.Slice)]
                are_integers = all(
                    self.forms(x) <= {_NUMBER} and getattr(x, "value", 0) not in (None, ...)
                    for x in others
                )
                count = len(others) if are_integers else None
                return {_indexed(x, count) for x in self.forms(holder)}
            case ast.Call():
                return self.call(node)
        return self.opaque(node)

    def call(self, node: ast.Call) -> set[Form]:
        callee, method = self.scope.callee(node), getattr(node.func, "attr", None)
        has_options = bool(node.keywords)
        if callee is None and isinstance(node.func, ast.Attribute):
            if method in ("copy", "astype"):
                return self.forms(node.func.value)
            if method in on_device.REDUCTIONS and not (node.args or has_options):
                return {_NUMPY if method.startswith("cum") else _NUMBER}
        if (callee is abs or is_elementwise(callee)) and not has_options:
            return self.elementwise(node.args)
        if self.scope.is_maker(node):
            return {_NUMPY}
        if (name := on_device.function_name(callee)) and not has_options:
            is_whole = len(node.args) == 1 and name not in on_device.GIVE_ARRAYS
            return {_NUMBER if is_whole else _NUMPY}
        if self.scope.is_pure_call(node) and callee not in (zip, enumerate, reversed, divmod):
            return {_NUMBER}
        if getattr(node.func, "id", None) in self.scope.nested_functions:
            return {_UNKNOWN}  # it may read any variable
        return self.opaque(node)

    def opaque(self, node: ast.expr) -> set[Form]:
        """Any other expression gives no `Array` unless it is given one."""
        parts = [
            getattr(x, "value", x) if isinstance(x, ast.keyword) else x
            for x in ast.iter_child_nodes(node)
        ]
        if any(isinstance(x, ast.comprehension) for x in parts):
            return {_NUMPY}  # a compiled list holds only numbers
        given = {form for x in parts if isinstance(x, ast.expr) for form in self.forms(x)}
        return {_NUMPY if all(x.is_array is False for x in given) else _UNKNOWN}

    def elementwise(self, operands: Sequence[ast.expr]) -> set[Form]:
        forms = {_elementwise(*x) for x in product(*map(self.forms, operands))}
        return {Form(False, x.rank) for x in forms} if self.scope.is_helper else forms

    def matmul(self, left: Form, right: Form) -> Form:
        """On the host, NumPy multiplies unless both are `Array`s."""
        if left.rank == right.rank == 1:
            return _NUMBER
        rank = None
        if left.rank and right.rank:
            rank = max(left.rank, right.rank) - (1 in (left.rank, right.rank))
        classes = {left.is_array, right.is_array}
        is_array = None if None in classes else any(classes) if self.is_on_gpu else all(classes)
        return Form(False if self.scope.is_helper else is_array, rank)


def _elementwise(*operands: Form) -> Form:
    classes = {x.is_array for x in operands}
    ranks = [x.rank for x in operands if x.rank is not None]
    is_array = True if True in classes else None if None in classes else False
    return Form(is_array, max(ranks, default=0) if len(ranks) == len(operands) else None)


def _indexed(form: Form, integers: int | None) -> Form:
    """The form after an index with so many integers, and otherwise only slices."""
    if form.rank is None or integers is None:
        return form if integers == 0 else _NUMPY if form.is_array is False else _UNKNOWN
    return Form(form.is_array, form.rank - integers) if form.rank > integers else _NUMBER
