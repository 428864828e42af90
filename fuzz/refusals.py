"""Code that a kernel may not contain. The only allowed outcome is our own error, with a line."""

from __future__ import annotations

import ast
import copy
import random
from collections.abc import Callable, Iterator
from textwrap import indent

import lanewise as lw
from fuzz.inputs import Array, Launch
from fuzz.kernels import Sample
from fuzz.running import Setup, aimed_at, loaded
from fuzz.verdicts import Finding, raised
from lanewise.errors import CompileError

# In these `x` is an array of floats, `i` an id and `v` a float. The fault is on the first line.
_EXPRESSIONS = (
    "open('file')",
    "[v] * i",
    "{i: v}[i]",
    "{v, i}",
    "[k for k in range(i)][0]",
    "sum({k for k in x})",
    "str(v)",
    "'text' + v",
    "b'bytes'[i] @ v",
    "v @ v",
    "x @ x @ x",
    "x[v]",
    "x[i, i]",
    "x['name']",
    "x[x]",
    "v[0]",
    "v(1)",
    "v.missing",
    "x.missing",
    "x.sort() + v",
    "x.shape[1]",
    "item.missing()",
    "item.get_id(3)",
    "item.get_id(v)",
    "item + 1",
    "v << 1",
    "~v",
    "v & v",
    "None + v",
    "missing",
    "np.missing(v)",
    "np.sort(np.zeros(int(v)))[0]",
    "np.linalg.inv(x)",
    "np.random.rand()",
    "np.int8(i) + 300",
    "np.uint64(i) + i",
    "i + 2 ** 70",
    "math.sqrt(x)",
    "math.sqrt(v, v)",
    "math.sqrt()",
    "complex(v, v) < v",
    "len(v)",
    "min()",
    "(v, v)[2]",
    "(v if i else x)",
    "(v if i else item)",
    "eval('v')",
    "globals()",
    "id(v)",
    "(yield v)",
    "lw.bitcast(v, np.int8)",
    "lw.popcount(v)",
    "lw.private_array(i, np.int32)[0]",
    "lw.private_array(-1, np.int32)[0]",
    "lw.private_array(4, str)[0]",
    "lw.atomic_xor(x, 0, 1)",
    "lw.atomic_add(v, 0, 1)",
    "lw.atomic_add(x, 0)",
    "lw.Range(i)",
    "kernel(item, x)",
)
_STATEMENTS = (
    "try:\n    v = v\nexcept Exception:\n    pass",
    "with open('file') as file:\n    pass",
    "class Inner:\n    pass",
    "async def inner():\n    pass",
    "del x[0]",
    "global somewhere; somewhere = v",
    "x.shape = (1,)",
    "x.size += 1",
    "v[0] = 1",
    "x[i] = 'text'",
    "x[i] = (v, v)",
    "x[i] = None",
    "x[i] = complex(v, v)",
    "a, b = v",
    "a, b = v, v, v",
    "for k in i:\n    pass",
    "for k in range(v):\n    pass",
    "for k in range():\n    pass",
    "for a, b in range(i):\n    pass",
    "while x:\n    pass",
    "breakpoint()",
)
_USES = ("x[i] = {}", "v += {}", "x[i] = max(v, {})", "x[i] = v if i > 2 else {}", "x[i] = -({})")
_SURROUNDINGS = (
    "if v > i:\n{}",
    "if i % 2:\n    x[i] = v\nelse:\n{}",
    "for step in range(i):\n{}",
    "while v < 0:\n    v += 1\n{}",
)
_MARK = "  # unsupported"


def generate(seed: int, valid: Sample) -> Iterator[tuple[Sample, int | None]]:
    """Samples, each with the line that must be refused, or None if it may happen to be valid."""
    rng = random.Random(seed)
    yield _unsupported(rng)
    yield _mangled(rng, valid), None


def _unsupported(rng: random.Random) -> tuple[Sample, int]:
    code = rng.choice(_STATEMENTS + _EXPRESSIONS)
    if code in _EXPRESSIONS:
        code = rng.choice(_USES).format(code)
    first, newline, rest = code.partition("\n")
    code, helpers = first + _MARK + newline + rest, ""
    for depth in range(rng.randrange(4)):
        if rng.random() < 0.3:
            helpers += f"@lw.device_func\ndef f{depth}(item, x, i, v):\n{indent(code, '    ')}\n"
            code = f"f{depth}(item, x, i, v)"
        else:
            code = rng.choice(_SURROUNDINGS).format(indent(code, "    "))
    code = indent(f"i = item.get_id(0)\nv = x[i]\n{code}", "    ")
    source = f"{helpers}@lw.kernel\ndef kernel(item, x):\n{code}\n"
    launch = Launch((4,), None, {"x": Array("float32", (4,), 0)})
    return Sample(source, ("x",), True, (launch,)), source.partition(_MARK)[0].count("\n") + 1


def _mangled(rng: random.Random, sample: Sample) -> Sample:
    """A valid kernel with some expression put in the place of another, whatever their types."""
    tree = ast.parse(sample.source)
    nodes = [n for function in tree.body for line in function.body for n in ast.walk(line)]
    values = [n for n in nodes if isinstance(n, ast.expr) and not isinstance(n, ast.Slice)]
    values = [n for n in values if isinstance(getattr(n, "ctx", ast.Load()), ast.Load)]
    while True:
        victim, donor = rng.choice(values), copy.deepcopy(rng.choice(values))
        if not any(isinstance(part, ast.Slice) for part in ast.walk(donor)):
            break

    class Swap(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return donor if node is victim else self.generic_visit(node)

    source = ast.unparse(Swap().visit(tree)) + "\n"
    return sample._replace(source=source, launches=sample.launches[:1])


def judge(sample: Sample, line: int | None, announce: Callable[[Setup], None]) -> Finding | None:
    """Compiles a sample without running it, since a mangled one may never end."""
    target, (launch,) = Setup("interp"), sample.launches
    announce(target)
    try:
        with aimed_at(target), loaded(sample.source) as kernel:
            args, _ = launch.build(lw.asarray)
            kernel.inspect(launch.space, *(args[name] for name in sample.parameters))
    except CompileError as error:
        lines = [span.line for span in error.span.chain()] if error.span else []
        if lines and (line is None or line in lines):
            return None
        return Finding(target, "refuses with no line or the wrong one", str(error))
    except Exception as error:
        return raised(target, error)
    return Finding(target, "accepts unsupported code", f"on line {line}") if line else None
