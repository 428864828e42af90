"""Translates expressions, and assignments to their targets."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lanewise.analysis import queries
from lanewise.errors import CompileError, KernelValueError
from lanewise.frontend import arrays, intrinsics, operators, sequences, text
from lanewise.frontend.arrayvalues import cells, elementwise, indexing, ops
from lanewise.frontend.arrayvalues.shapes import is_array
from lanewise.frontend.context import Context, Nested, tested
from lanewise.frontend.intrinsics import structs
from lanewise.frontend.joins import merge
from lanewise.frontend.values import (
    UNASSIGNED,
    UNREACHED,
    Compound,
    FrozenList,
    Maybe,
    OrNone,
    Scalar,
    Unusable,
    View,
    describe,
    has_tag,
    is_indexed,
    is_known,
    is_number,
    is_struct,
    kind_of,
    overloads,
)
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim

#: How deep branches and loops may nest, counting those of the calling functions.
NESTING_LIMIT = 64

#: What an assignment can store to.
Place = View | indexing.Picked | indexing.Masked | cells.Field | cells.Element | cells.ArrayInList
_UNNAMED = {*intrinsics.UNNAMED, ops.UNNAMED}

SYMBOLS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Pow: "**", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.MatMult: "@"},
    **{ast.LShift: "<<", ast.RShift: ">>", ast.USub: "-", ast.UAdd: "+", ast.Invert: "~"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in"},
}

_COLLECTION = "use a tuple, a list, a dataclass or an array"
_REFUSALS = {
    ("Dict", "DictComp"): ("a dict", _COLLECTION),
    ("Set", "SetComp"): ("a set", _COLLECTION),
    ("GeneratorExp",): ("a generator here", "pass it straight to sum, min, max, any, all or tuple"),
    ("Yield", "YieldFrom"): ("`yield`", "return a tuple, or store the values in an array"),
    ("Await", "AsyncFor", "AsyncWith", "AsyncFunctionDef"): ("`async` code", "use a plain `def`"),
    ("Try", "TryStar"): ("`try`", "test for the problem with `if`; a kernel cannot catch errors"),
    ("Raise",): ("this `raise`", "raise a built-in exception, with no `from`"),
    ("With",): ("`with`", "put it around the launch instead"),
    ("Import", "ImportFrom"): ("`import`", "import outside the function"),
    ("ClassDef",): ("a class definition", "define a NamedTuple outside the function"),
    ("Global", "Nonlocal"): ("assigning to an outer variable", "return it, or use an array"),
    ("Delete",): ("`del`", "leave it out"),
    ("MatchClass", "MatchMapping", "MatchSequence"): ("this pattern", "match on constants"),
    ("Starred",): ("`*` here", "unpack into a call or a tuple"),
}


def unsupported(node: ast.AST) -> CompileError:
    for names, (what, help) in _REFUSALS.items():
        if type(node).__name__ in names:
            return CompileError(f"kernels do not support {what}", help=help)
    return CompileError("kernels do not support this construct", help="do it outside the kernel")


class UnassignedRead(CompileError):
    """A variable has no value yet. In a loop, a later attempt may find that a trip assigns it."""


class ExpressionTranslator(Context):
    """The part of the translator that deals with expressions."""

    depth = 0  # of the branches and loops around the current op
    outcomes: tuple[tuple[ir.Value, bool], ...] = ()  # each such branch's test, and its truth here
    #: Inside a loop, the errors for which the present attempt at it has skipped a block.
    deferred_errors: list[CompileError] | None = None
    #: The errors that may go away once the loop's variables have their types. While a variable is
    #: only known to be None, any error may.
    deferrable: type[CompileError] = UnassignedRead

    def set_span(self, node: ast.AST) -> None:
        self.span = self.frame.function.source.span(node, self.frame.caller)

    def nested_block(
        self, fill: Callable[[], Any], *outcomes: tuple[ir.Value, bool]
    ) -> tuple[list[ir.Op], Any]:
        """The ops and the result of `fill`, for a block one level down that these tests lead to.

        The result is `UNREACHED` if the block raises a `deferrable` error. It is then skipped,
        until the enclosing loop is translated again.
        """
        if self.depth == NESTING_LIMIT:
            raise CompileError(
                f"branches and loops are nested more than {NESTING_LIMIT} deep",
                help="join conditions with `and`, or leave early with `return` or `continue`",
            )
        outside = (
            self.depth,
            self.span,
            self.path,
            self.frame,
            self.frame.carried,
            self.deferred_errors,
        )
        deferrable, outer_outcomes = self.deferrable, self.outcomes
        self.depth += 1
        self.outcomes += outcomes
        try:
            with self.into() as ops:
                result = fill()
        except deferrable as error:
            error.span = error.span or self.span
            if outside[-1] is None:
                raise
            outside[-1].append(error)
            ops, result = [], UNREACHED
        self.depth, self.span, self.path, self.frame, self.frame.carried, self.deferred_errors = (
            outside
        )
        self.deferrable, self.outcomes = deferrable, outer_outcomes
        return ops, result

    def evaluate(self, node: ast.expr, keeps_none: bool = False) -> Any:
        """The value of `node`, which is an `OrNone` only with `keeps_none`."""
        if isinstance(node, ast.Constant):
            return node.value
        outer = self.span
        self.set_span(node)
        rule = getattr(self, f"_evaluate_{type(node).__name__.lower()}", None)
        if rule is None:
            raise unsupported(node)
        value = rule(node)
        if isinstance(value, Unusable):
            value = self.require_value(value, "this")
        elif isinstance(value, OrNone) and self._holds_here(value.assigned):
            value = value.value
        elif isinstance(value, OrNone) and not keeps_none:
            value = self.not_none(value, lambda: f"`{_text(node)}`")
        self.span = outer
        return value

    def _holds_here(self, test: ir.Value) -> bool:
        """Whether the enclosing branches show that `test` is true."""
        return (test, True) in queries.reachable(self.outcomes, _implied)

    def evaluate_or_none(self, node: ast.expr) -> Any:
        """An expression that is only tested or handed on, so that it may be an `OrNone`."""
        return self.evaluate(node, keeps_none=True)

    def evaluate_inline(self, node: ast.expr, keeps_none: bool = False) -> Any:
        """An expression that is used at once, so that it may be a set of constants."""
        if isinstance(node, ast.Set) and is_known(items := self._evaluate_tuple(node)):
            return operators.at_compile_time(self, frozenset, items)
        return self.evaluate(node, keeps_none)

    def condition(self, node: ast.expr) -> ir.Value:
        """`bool(node)`. The operands of `and` and `or` need no common type here."""
        if not isinstance(node, ast.BoolOp):
            value, outer = self.evaluate_or_none(node), self.span
            self.set_span(node)
            result, self.span = operators.test(self, value), outer
            return result
        is_and = isinstance(node.op, ast.And)
        result = self.condition(node.values[0])
        for operand in node.values[1:]:
            arms = partial(self._truth, operand), lambda: not is_and
            result = operators.test(self, self.choose(result, *(arms if is_and else arms[::-1])))
        return result

    def _truth(self, node: ast.expr) -> Any:
        return tested(self.condition(node))

    def choose(self, test: ir.Value, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if isinstance(test, ir.Const):
            return then() if test.value else otherwise()
        frame, before = self.frame, self.frame.variables
        arms, results, states = [], [], []
        for fill, truth in (then, True), (otherwise, False):
            frame.variables = dict(before) if frame.outline.has_walrus else before
            ops, result = self.nested_block(fill, (test, truth))
            arms.append(ops)
            results.append(result)
            states.append(frame.variables)
        if self.deferred_errors and results[0] is results[1] is UNREACHED:
            raise self.deferred_errors.pop()
        names = list(states[0] | states[1]) if frame.outline.has_walrus else []
        pairs = [[state.get(name, UNASSIGNED) for state in states] for name in names]
        result, *values = merge(self, test, arms, [results, *pairs])
        frame.variables.update(zip(names, values, strict=True))
        return result

    def require_value(self, value: Any, name: str, unassigned: str = "") -> Any:
        """The value of a variable or a call. It is an error if that is missing or unusable."""
        if isinstance(value, Unusable):
            raise CompileError(f"{name} {value.problem}", help=value.help)
        help = "give it a value on every path"
        if value is UNASSIGNED:
            raise UnassignedRead(f"{name} {unassigned}", self.span, help)
        if type(value) is Maybe and self.dialect.zeroes_unassigned and is_number(value.value):
            number = self.scalar(value.value)
            return self.select(value.assigned, number, self.convert(0, number.kind))
        if type(value) is Maybe:
            self.fail(
                self.negate(value.assigned),
                lambda: KernelValueError(f"{name} {unassigned}", help=help),
            )
            return value.value
        return value

    def assign(self, target: ast.expr, value: Any) -> None:
        outer = self.span
        self.set_span(target)
        match target:
            case ast.Name(name):
                self.frame.variables[name] = self.as_variable(value, name)
            case ast.Tuple(parts) | ast.List(parts):
                self._unpack(parts, self.not_none(value))
            case _:
                value = self.not_none(value)
                items = sequences.as_sequence(self, value) if isinstance(value, list) else value
                self.store_at(self.locate(target), items)
        self.span = outer

    def store_at(self, place: Place, value: Any) -> None:
        if isinstance(place, View):
            elementwise.assign(self, place, value)
        else:
            place.write(self, value)

    def as_variable(self, value: Any, name: str) -> Any:
        """`value` as a variable holds it: a Python integer is 64-bit, and IR values get `name`."""
        if isinstance(value, OrNone):
            return OrNone(self.as_variable(value.value, name), value.assigned)
        if isinstance(value, Scalar) or (type(value) is int and -(2**63) <= value < 2**64):
            value = self.convert(value, kind_of(value).unbounded)
        if isinstance(value, Scalar):
            for part in value.parts:
                if not (part.name or isinstance(part, ir.Leaf) or name[0] == "#"):
                    part.name = name
        elif isinstance(value, View) and value.first.name in _UNNAMED and not self.frame.in_library:
            value.first.name = name
        return value

    def locate(self, target: ast.expr) -> Place:
        """The memory that an assignment to `target` writes."""
        if not isinstance(target, ast.Subscript | ast.Attribute):
            raise unsupported(target)
        holder = self._changed_in_place(target.value)
        if is_struct(holder) and isinstance(target, ast.Attribute):
            return structs.field_target(holder, target.attr)
        if isinstance(target, ast.Subscript) and (
            isinstance(holder, FrozenList) or has_tag(holder, list) or is_indexed(holder, list)
        ):
            return self._list_item(holder, self.evaluate(target.slice), _text(target.value))
        if isinstance(holder, View):
            if isinstance(target, ast.Attribute):
                return arrays.field(self, holder, target.attr)
            index, name = self.evaluate(target.slice), _text(target.value)
            find = indexing.selection if indexing.is_advanced(index) else arrays.locate
            return find(self, holder, index, name)
        raise CompileError(
            f"cannot assign to a part of `{_text(target.value)}`, which is {describe(holder)}",
            help="only arrays that are arguments can change, and arrays, lists and dataclasses "
            "that the kernel makes",
        )

    def _list_item(self, items: Any, index: Any, name: str) -> Place:
        has_arrays = isinstance(items, FrozenList) and any(map(is_array, items))
        if has_arrays or is_indexed(items, list):
            item = sequences.subscript(self, items, index, name)
            if is_array(item):
                return cells.ArrayInList(item, name)
        return cells.list_item(self, items, index, name)

    def _changed_in_place(self, node: ast.expr) -> Any:
        """The value of `node`. The array in a dataclass's field is not copied."""
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Attribute):
            holder, index = self._changed_in_place(node.value), self.evaluate(node.slice)
            return sequences.subscript(self, holder, index, _text(node.value))
        if not isinstance(node, ast.Attribute):
            return self.evaluate(node)
        owner = self.evaluate(node.value)
        if is_struct(owner) and node.attr in structs.field_names(owner.tag):
            return structs.field_target(owner, node.attr, is_replaced=False).read(self)
        return intrinsics.attribute(self, owner, node.attr)

    def combine(self, op: ast.operator, operands: Sequence[Any], nodes: Sequence[ast.expr]) -> Any:
        """A binary operation. A product that is written as an operand of a sum is fused."""
        symbol = SYMBOLS[type(op)]
        result = operators.binary(self, symbol, *operands)
        if symbol in ("+", "-") and self.frame.fma and not any(map(overloads, operands)):
            left, right = (
                v if _is_product(n) else None for v, n in zip(operands, nodes, strict=True)
            )
            return operators.fuse(self, symbol, result, (left, right))
        return result

    def _unpack(self, targets: list[ast.expr], value: Any) -> None:
        stars = [at for at, target in enumerate(targets) if isinstance(target, ast.Starred)]
        values = list(sequences.items(self, value, None if stars else len(targets)))
        if stars and len(values) >= len(targets) - 1:
            rest = slice(stars[0], stars[0] + len(values) - len(targets) + 1)
            values[rest] = [tuple(values[rest])]
        if len(values) != len(targets):
            raise CompileError(
                f"cannot unpack {len(values)} values into {len(targets)} targets",
                help="give one target for each value",
            )
        for target, item in zip(targets, values, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, item)

    def _evaluate_name(self, node: ast.Name) -> Any:
        frame, name = self.frame, node.id
        while name not in frame.outline.locals and frame.parent:
            frame = frame.parent
        if name not in frame.outline.locals:
            return self.captures.variable(frame.function.python_function, name)
        if frame.has_returned:
            raise CompileError(
                f"`{name}` belongs to a call that has returned", help="pass it as an argument"
            )
        value = frame.variables.get(name, UNASSIGNED)
        return self.require_value(value, f"`{name}`", "is read before it is assigned")

    def _evaluate_namedexpr(self, node: ast.NamedExpr) -> Any:
        self.assign(node.target, value := self.evaluate_or_none(node.value))
        return value

    def _evaluate_list(self, node: ast.List) -> Any:
        return cells.new_list(self, self._evaluate_tuple(node))

    def _evaluate_listcomp(self, node: ast.ListComp) -> Any:
        items = Compound(Nested(node, self.frame), self.evaluate_inline(node.generators[0].iter))
        return cells.new_list(self, self.call(tuple, items))

    def _evaluate_tuple(self, node: ast.Tuple | ast.List | ast.Set) -> tuple:
        return self.evaluate_all(
            node.elts, partial(self.evaluate, keeps_none=isinstance(node, ast.Tuple))
        )

    def evaluate_all(self, nodes: Sequence[ast.expr], evaluate: Callable[[ast.expr], Any]) -> tuple:
        """The values of `nodes`, with each `*items` among them unpacked."""
        values: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += sequences.items(self, self.evaluate(node.value))
            else:
                values.append(evaluate(node))
        return tuple(values)

    def _evaluate_slice(self, node: ast.Slice) -> Compound:
        parts = node.lower, node.upper, node.step
        return Compound(slice, *(part and self.evaluate(part) for part in parts))

    def _evaluate_subscript(self, node: ast.Subscript) -> Any:
        holder, index = self.evaluate_inline(node.value), self.evaluate(node.slice)
        return sequences.subscript(self, holder, index, _text(node.value))

    def _evaluate_attribute(self, node: ast.Attribute) -> Any:
        return intrinsics.attribute(self, self.evaluate(node.value), node.attr)

    def _evaluate_unaryop(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return tested(self.negate(self.condition(node.operand)))
        return operators.unary(self, SYMBOLS[type(node.op)], self.evaluate(node.operand))

    def _evaluate_binop(self, node: ast.BinOp) -> Any:
        chain = [node]  # a long sum nests to the left, too deeply for recursion
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        value = self.evaluate(chain[-1].left)
        for link in reversed(chain):
            right = self.evaluate(link.right)
            self.set_span(link)
            value = self.combine(link.op, (value, right), (link.left, link.right))
        return value

    def _evaluate_boolop(self, node: ast.BoolOp) -> Any:
        value, is_and = self.evaluate_or_none(node.values[0]), isinstance(node.op, ast.And)
        for operand in node.values[1:]:
            kept = value.value if isinstance(value, OrNone) and not is_and else value
            arms = partial(self.evaluate_or_none, operand), partial(lambda same: same, kept)
            arms = arms if is_and else arms[::-1]
            value = self.require_value(self.choose(operators.test(self, value), *arms), "this")
        return value

    def _evaluate_ifexp(self, node: ast.IfExp) -> Any:
        arms = (partial(self.evaluate_or_none, arm) for arm in (node.body, node.orelse))
        return self.choose(self.condition(node.test), *arms)

    def _evaluate_compare(self, node: ast.Compare) -> Any:
        def links(left: Any, at: int) -> Any:
            op = SYMBOLS[type(node.ops[at])]
            operand = node.comparators[at]
            if op.endswith("in") and isinstance(operand, ast.List | ast.Set):
                right = self._evaluate_tuple(operand)
            else:
                right = self.evaluate(operand, keeps_none=not op.endswith("in"))
            if at + 1 == len(node.ops):
                return operators.comparison(self, op, left, right)
            holds = operators.compare(self, op, left, right)
            return self.choose(holds, lambda: links(right, at + 1), lambda: False)

        return links(self.evaluate_or_none(node.left), 0)

    def _evaluate_joinedstr(self, node: ast.JoinedStr) -> Any:
        return text.formatted(
            self, lambda *parts: "".join(parts), *map(self._f_string_part, node.values)
        )

    def _f_string_part(self, node: ast.expr) -> Any:
        if not isinstance(node, ast.FormattedValue):
            return self.evaluate(node)
        conversion = "" if node.conversion < 0 else f"!{chr(node.conversion)}"
        value = self.evaluate(node.value)
        specification = self.evaluate(node.format_spec) if node.format_spec else ""
        return text.formatted(self, f"{{0{conversion}:{{1}}}}".format, value, specification)

    def _evaluate_lambda(self, node: ast.Lambda | ast.FunctionDef) -> Compound:
        defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        return Compound(Nested(node, self.frame), *map(self.evaluate_or_none, defaults))


def _implied(outcome: tuple[ir.Value, bool]) -> list[tuple[ir.Value, bool]]:
    """The outcomes of other tests that follow from this one."""
    test, truth = outcome
    if test.op and (arm := queries.arm_yielding(test, truth)):
        result = arm.results[test.op.results.index(test)]
        return [(test.op.args[0], arm is test.op.blocks[0]), (result, truth)]
    if args := queries.operands(test, Prim.SELECT):
        arms = [at for at in (1, 2) if queries.constant(args[at]) != (not truth)]
        return [(args[0], arms[0] == 1), (args[arms[0]], truth)] if len(arms) == 1 else []
    return [(operand, not truth) for operand in queries.operands(test, Prim.NOT)]


def _text(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else ast.unparse(node)


def _is_product(node: ast.expr) -> bool:
    match node:
        case ast.UnaryOp(ast.USub(), ast.BinOp(op=ast.Mult())) | ast.BinOp(op=ast.Mult()):
            return True
        case ast.BinOp(_, ast.Pow(), ast.Constant(2)):
            return True
    return False
