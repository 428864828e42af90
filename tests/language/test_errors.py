"""What a kernel cannot do is refused, with the place, the cause and a way out."""

import math
import textwrap

import numpy as np
import pytest
from language.support import define

import lanewise as lw

pytestmark = pytest.mark.usefixtures("reference")

#: A kernel's body, the text that the carets must be under, and part of the message.
REFUSALS = [
    ("y = {1: 2}", "{1: 2}", "a dict"),
    ("sum({i, 1})", "{i, 1}", "a set"),
    ("y = x.shape == places", "x.shape == places", "never equal to a tuple"),
    ("def g(): global i\ng()", "global i", "nested function"),
    ("range(2**63 + 1)", "range(2**63 + 1)", "counts in int64"),
    ("y = [k for k in range(len(x))]", "[k for k in range(len(x))]", "must be a constant"),
    ("y = (k for k in range(3))", "(k for k in range(3))", "a generator"),
    ("try: pass\nfinally: pass", "try: pass", "`try`"),
    ("with x: pass", "with x: pass", "`with`"),
    ("raise KeyboardInterrupt", "raise KeyboardInterrupt", "a built-in exception"),
    ("import os", "import os", "import outside"),
    ("if False: yield 1", "yield 1", "`yield`"),
    ("global y; y = 1", "global y", "outer variable"),
    ("del x", "del x", "`del`"),
    ("match i:\n case int(): pass", "int()", "this pattern"),
    ("return 1", "return 1", "cannot return a value"),
    ("x[0] = missing", "missing", "`missing` is not defined"),
    ("x[0] = y; y = 1", "y", "read before it is assigned"),
    ("for k in range(i): y = y + 1", "y", "read before it is assigned"),
    ("y = None\nfor k in range(i):\n  if k: x[0] = y + 1\n  y = x.sise", "x.sise", "sise"),
    ("y = x if i else 1", "x if i else 1", "on one path and an int on another"),
    ("y = i\nif i: y = np.uint64(1)\nx[0] = y", "y", "cast one of them"),
    ("x[i / 2] = 1", "x[i / 2]", "divide with `//`"),
    ("x[i > 0] = 1", "x[i > 0]", "mask"),
    ("x[0, 0] = 1", "x[0, 0]", "too many indices"),
    ("x[x] = 1", "x[x]", "cannot be an index"),
    ("x[0] = x.shape[1]", "x.shape[1]", "a tuple of 1"),
    ("x[0] = 1j", "x[0]", "`.real`"),
    ("x[0] = 'one'", "x[0]", "cannot store a str"),
    ("x[0] = 1 + x * 2", "x[0]", "cannot store a 1-d array"),
    ("if x: pass", "x", "needs a number"),
    ("x.tolist()", "x.tolist", "no attribute `tolist`"),
    ("x[0] = x[0] & 1", "x[0] & 1", "not defined for float32"),
    ("x[0] = 1j < x[0]", "1j < x[0]", "no order"),
    ("x[0] = 10**10**10", "10**10**10", "too large"),
    ("x[0] = i is x[0]", "i is x[0]", "compare numbers with `==`"),
    ("x[0] = math.sqrt(1j)", "math.sqrt(1j)", "cmath"),
    ("x[0] = math.sqrt(1, 2)", "math.sqrt(1, 2)", "takes 1 argument"),
    ("x[0] = abs()", "abs()", "cannot be called with ()"),
    ("np.random.rand()", "np.random.rand()", "lanewise.random"),
    ("x[item] = 1", "x[item]", "get_global_id(0)"),
    ("item.get_global_id()", "item.get_global_id()", "needs a dimension"),
    ("nd_item.get_id(0)", "nd_item", "first parameter"),
    ("breakpoint()", "breakpoint()", "LANEWISE_DEVICE=python"),
    ("i()", "i()", "cannot call an int64"),
    ("(lambda a: a)(1, b=2)", "(lambda a: a)(1, b=2)", "unknown `b`"),
    ("def g(n): return g(n - 1) if n else 0\ng(i)", "g(n - 1)", "recursion"),
    ("a, b = 1, 2, 3", "a, b", "cannot unpack 3 values"),
    ("len(str(i))", "len(str(i))", "can only print text"),
    ("for k in i: pass", "i", "has no items"),
    ("for k in np.ndindex([2, 3]): pass", "np.ndindex([2, 3])", "must be an integer"),
    ("reversed(enumerate(x))", "reversed(enumerate(x))", "cannot be reversed"),
    ("x[0] = np.gcd(x[0], 6)", "np.gcd(x[0], 6)", "needs integers"),
    ("t = 1, 2; t[0] = 3", "t[0]", "arrays that are arguments can change"),
    ("(abs, x)[i]", "(abs, x)[i]", "too different"),
    ("table[0] = 1", "table[0]", "pass it as an argument"),
    ("x[0] = large[i]", "large[i]", "too large to be a constant"),
    ("x[0] = masked[i]", "masked", "its mask"),
    ("print(large)", "print(large)", "cannot print a 1-d array"),
    ("print(f'{x[0]:d}')", "f'{x[0]:d}'", "cannot format"),
    ("item.get_global_id(1)", "item.get_global_id(1)", "no dimension 1"),
    ("lw.local_array(i, x.dtype)", "lw.local_array(i, x.dtype)", "must be known"),
    ("lw.local_array(-1, x.dtype)", "lw.local_array(-1, x.dtype)", "not a valid shape"),
    ("lw.local_array(np.int8, 4)", "lw.local_array(np.int8, 4)", "not a valid shape"),
    ("lw.local_array(1, 'text')", "lw.local_array(1, 'text')", "not a dtype"),
    ("lw.group_barrier(item)", "lw.group_barrier(item)", "needs a group"),
    ("lw.atomic_add(x[0], 0, 1)", "lw.atomic_add(x[0], 0, 1)", "needs an array"),
    ("lw.atomic_or(x, 0, 1)", "lw.atomic_or(x, 0, 1)", "needs integers"),
    ("lw.bitcast(i, np.int8)", "lw.bitcast(i, np.int8)", "of one size"),
    (
        "y = x\nfor k in range(i):\n z = lw.private_array(1, x.dtype); z[0] = y[0]; y = z",
        "y",
        "earlier trip",
    ),
]


@pytest.mark.parametrize(("body", "blamed", "words"), REFUSALS, ids=[row[0] for row in REFUSALS])
def test_refusal(body, blamed, words):
    text = "def f(item, x):\n    i = item.get_global_id(0)\n" + textwrap.indent(body, "    ")
    captured = {"table": np.ones(2), "large": np.ones(10**5), "places": [0]}
    kernel = define(text, "f", lw.kernel, math=math, masked=np.ma.masked_all(2), **captured)
    with pytest.raises(lw.CompileError) as caught:
        kernel[2, 2](np.zeros(2, np.float32))
    span = caught.value.span
    assert span.text[span.start : span.end] == blamed
    assert words in str(caught.value)
    assert caught.value.help


def test_a_read_only_array_cannot_be_written():
    @lw.kernel
    def clear(item, x):
        x[0] = 0

    with pytest.raises(lw.CompileError, match="`x` is read-only"):
        clear[1](np.broadcast_to(1.0, 2))


def test_an_error_quotes_each_call_that_led_to_it():
    inner = define("def inner(größe):\n\treturn 1 + größe.real.area", "inner")
    kernel = define("def outer(item, x):\n  x[0] = inner(x[0])", "outer", lw.kernel, inner=inner)
    with pytest.raises(lw.CompileError) as caught:
        kernel[1](np.zeros(1))
    assert str(caught.value).splitlines()[:-1] == [
        "in a kernel, a float64 has no attribute `area`",
        "  <string>:2, in `inner`",
        "      return 1 + größe.real.area",
        "                 ^^^^^^^^^^^^^^^",
        "  called from <string>:2, in `outer`",
        "      x[0] = inner(x[0])",
        "             ^^^^^^^^^^^",
    ]
