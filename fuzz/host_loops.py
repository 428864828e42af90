"""Compares serial loops with plain Python. They use dicts, sets, lists of lists and recursion, or
have checks that fail in some trips.

    python -m fuzz.host_loops FIRST LAST

Results must agree in their values, classes and order, and so must exceptions and the arguments.
"""

import argparse
import copy
import linecache
import math
import random
import textwrap

import numpy as np

import lanewise as lw

_NUMBERS = ["i % 7", "x[i]", "x[i] // 3", "x[(i + 3) % 60]", "i * i % 23", "-(i % 5)"]
_ODD_NUMBERS = ["x[i] / 2", "i % 2 == 0", "np.uint8(i % 9)", "np.float32(x[i] / 4)", "-0.0"]
_ODD_NUMBERS += [
    "(i % 4 if i % 3 else i % 4 * 1.0)",
    "np.uint64(i % 3) - np.uint64(1)",
    "i % 3 - 1",
]
_ON_DICTS = [
    "{d}[{k}] = {v}",
    "{d}[{k}] = {v}",
    "{d}[{k}] = {d}.get({k}, 0) + {v}",
    "if {k} in {d}: {d}[{k}] += {v}",
    "if {k} in {d}: del {d}[{k}]",
    "total += {d}.pop({k}, -1)",
    "total += {d}.setdefault({k}, {v})",
    "total += len({d}) if {d} else -5",
    "if i % 29 == 11: {d}.clear()",
    "if i == 57 and x[0] < 3: total += {d}[{k}]",
    "for key, value in {d}.items(): total = total // 2 + value; {d}[key] = value // 2",
    "for at, key in enumerate({d}): total += at * (key == {k})",
    "total += sum({d}.values()) % 5",
    "if i == 50 and x[1] < 4:\n for key in {d}: {d}.pop({k}, 0)",
]
_ON_SETS = [
    "{s}.add({k})",
    "{s}.add({k})",
    "total += {k} in {s}",
    "if {k} not in {s}: total += len({s})",
    "{s}.discard({k})",
    "if i % 31 == 7: {s}.clear()",
    "if i == 55 and x[2] < 3: {s}.remove({k})",
    "for at, key in enumerate({s}): total += at * (key == {k})",
]
_REMADE = ["{d} = {{{k}: {v}}}", "{d} = {{{k}: j for j in range(i % 4)}}", "{s} = set()"]
_REMADE += ["{s} = {{{k}, {k}}}", "{s} = set({d}.keys())", "{d} = given"]
_INNER = ["{o}[i % len({o})]", "{o}[-1]", "{o}[0]", "d.setdefault(i % 5, [])", "d.get(i % 7, [])"]
_NEW_LISTS = ["[]", "[{v}]", "[{v}] * (i % 4)", "{row}[:3]", "{row}[-2:] + [{v}]"]
_ON_NESTED = [
    *["{row}.append({v})"] * 3,
    "{o}.append({new})",
    "{o}[i % len({o})] = {new}",
    "d[i % 6] = {new}",
    "d.pop(i % 4, []).append({v})",
    "if len({o}) > 2: {o}.pop(i % 2).append({v})",
    "row = {row}; row.append({v}); {o}.insert(1, {new}); log.append(row.pop(0))",
    "for row in {o}: log[0] += len(row)",
    "{o}[0], {o}[-1] = {o}[-1], {o}[0]",
    "{o}[-1] = {o}[0]",
    "a, b = b, a",
    "{row}.clear()",
    "run.append({v})\nif i % 3 == 0: {o}.append(run); run = []",
    "if i % 9 == 0: {o} = [{new} for _ in range(3)]",
    "if i == 57 and x[0] < 3: log.append({o}[999][0])",
]
#: `n` is a Python integer and `y` a Python float. Each of these fails for some of their values.
_MAY_FAIL = ["math.sqrt(y + {c})", "1 / (n - {c})", "y / float(x[{c}])", "x[n * {c}]", "x[j + {c}]"]
_MAY_FAIL += ["x[i - j - {c}]", "(y * 1e153) ** 2 * 1e-300", "n ** (3 * {c}) % 7", "x[{c} - 2 * j]"]
_MAY_FAIL += ["(n if y < {c} else 1 - n << 59 if n % 2 else n + {c}) % 5", "table[j]", "table[-j]"]
_TARGETS = ["np.zeros(60)", "np.zeros(60)", "given.copy()", "given", "given[::-1]", "given * 2"]
_HANDINGS_ON = ["", "", "", "kept.append(out)", "kept.append(out[3:])", "kept += [out]"]


def _with_checks(rng):
    def value():
        terms = rng.sample(_MAY_FAIL, rng.randint(1, 2))
        return " + ".join(term.format(c=rng.choice([0, 1, 3, 5, 12, 13])) for term in terms)

    bounds = ["9", "n, n + 9", "x[i - 1], 3 * n", "2 * n, -1, -1", "n - 9, n + 30", "i, i + 7"]
    body = ["n = int(x[i]); y = n / 2; j = i % 9; total = 0.0"]
    for _ in range(rng.randint(1, 3)):
        step = rng.choice(["out[i] += {}", "out[i] = {}", "total += {}"]).format(value())
        body += [rng.choice([step, f"for j in range({rng.choice(bounds)}): {step}"])]
        body += rng.choice([[], [], ["out[i] += total"], ["if n > 8: continue"]])
    lines = [f"out = {rng.choice(_TARGETS)}", rng.choice(_HANDINGS_ON), "table = x[:34]"]
    lines += ["for i in range(60):", textwrap.indent("\n".join(body), " "), "return out"]
    return "def main(x, given, kept):\n" + textwrap.indent("\n".join(lines), " "), (np.ones(60), [])


def _with_nested_lists(rng):
    def filled(template):
        parts = {"o": rng.choice("aab"), "v": rng.choice([*_NUMBERS, "0.5"])}
        for name, choices in ("row", _INNER), ("new", _NEW_LISTS):
            parts[name] = rng.choice(choices).format(**parts)
        return template.format(**parts)

    empty = "[[] for _ in range(33)]"
    lines = [f"a = {rng.choice(['given', empty])}", f"b = {empty}", "log = [0]; run = []"]
    lines += [f"d = {rng.choice(['{}', 'groups'])}"]
    for _ in range(rng.randint(1, 3)):
        body = "\n".join(filled(rng.choice(_ON_NESTED)) for _ in range(rng.randint(1, 4)))
        lines += ["for i in range(60):", textwrap.indent(f"a[0].append(i)\n{body}", " ")]
        lines += rng.choice([[], [], ["a.append([])"]])
    lines.append("return a, b, d, log, run, [p is q for p in a[:5] for q in a[-5:]]")
    body = textwrap.indent("\n".join(lines), " ")
    return f"def main(x, given, groups):\n{body}\n", ([[1, 2], [], [3]], {1: [4], 9: []})


def _with_dicts(rng):
    numbers = _NUMBERS + rng.sample(_ODD_NUMBERS, rng.choice([0, 1, 4]))
    rank, remakes = rng.choice([0, 0, 2]), rng.random() < 0.3

    def key():
        return f"({', '.join(rng.choice(numbers) for _ in range(rank or 1))})"

    def statement():
        template = rng.choice(_ON_DICTS + _ON_SETS + _REMADE * remakes)
        value = rng.choice([*_NUMBERS, "x[i] / 2"])
        names = {"d": rng.choice(["d", "d", "given"]), "s": rng.choice(["s", "s", "members"])}
        text = template.format(k=key(), v=value, **names)
        if rng.random() < 0.3 or template in _REMADE:
            return f"if i % {rng.randint(2, 9)} == 1:\n{textwrap.indent(text, ' ')}"
        return text

    start = "(1, 2)" if rank else "3"
    lines = [f"total, d, s = 0, {{{start}: 4}}, set()"]
    for _ in range(rng.randint(1, 2)):
        body = [f"if i == 9: given[{key()}] = i", *(statement() for _ in range(rng.randint(3, 6)))]
        lines += ["for i in range(60):", textwrap.indent("\n".join(body), " ")]
        lines += rng.choice([[], ["total += len(d)"], ["other = d"]])
    lines.append(f"return total, {rng.choice(['d, s', 'd, len(s)', 'd, sorted(s)', 'len(d)'])}")
    keys = [(a, b) if rank else 8 * a + b for a in range(rng.randint(0, 4)) for b in (1, 0)]
    body = textwrap.indent("\n".join(lines), " ")
    return f"def main(x, given, members):\n{body}\n", (dict.fromkeys(keys, 2), set(keys))


def _with_recursion(rng):
    calls = rng.randint(1, 4)

    def call():
        nonlocal calls
        calls -= 1
        array = rng.choice(["x", "x", "x", "x[1:]", "x[::-1]"])
        last = rng.choice(["", f", {value(1)}", f", a={value(1)}"])
        return f"f({array}, log, n - {rng.randint(1, 2)}{last})"

    def value(depth=0):
        if calls > 0 and rng.random() < (0.1 if depth else 0.3):
            return call()
        if depth > 1 or rng.random() < 0.3:
            return rng.choice(["a", "b", "n", "x[n]", "x[0]", "len(log)", "2", "0.5"])
        template = "({} + {})", "({} - {})", "max({}, {})", "({} if {} > 3 else {})", "({} or {})"
        template = rng.choice([*template, "(b := {})", "x[int({}) % 9]", "({} and {})"])
        return template.format(*(value(depth + 1) for _ in range(template.count("{}"))))

    def test():
        template = rng.choice(["{} > 4", "n % 2 and {} < 6", "a > 5 or not {}", "1 < {} < 9"])
        return template.format(value())

    def block(depth, in_loop):
        lines = []
        for _ in range(rng.randint(1, 3)):
            kinds = ["a = {}", "b += {}", "x[n] = int({}) % 11", "x[0] += int({}) % 3"]
            kinds += ["log.append(int({}) % 99)", "return", *["if", "for", "while"] * (depth < 2)]
            match rng.choice(kinds + ["break", "continue"] * in_loop):
                case "return":
                    lines.append(f"if {test()}: return {value()} % 13")
                case "break" | "continue" as word:
                    lines.append(f"if {test()}: {word}")
                case "if":
                    lines += [f"if {test()}:", block(depth + 1, in_loop)]
                    lines += ["else:", block(depth + 1, in_loop)]
                case "for":
                    heads = ["j in range(2)", "j in (1, 2.5)", "j in x[n : n + 2]"]
                    heads += ["j, a in enumerate(x[:2])", "j in range(n, 0, -2)"]
                    lines += [f"for {rng.choice(heads)}:", block(depth + 1, True) + "\n b += j"]
                    lines += ["else:", block(depth + 1, in_loop)] if rng.random() < 0.3 else []
                case "while":
                    head = f"k{depth} = 0\nwhile k{depth} < 2 and ({test()}):\n k{depth} += 1"
                    lines += [head, block(depth + 1, True)]
                case template:
                    lines.append(template.format(value()))
        return textwrap.indent("\n".join(lines), " ")

    helper = "def f(x, log, n, a=1):\n b = n\n if n <= 0: return a % 7\n"
    helper += f"{block(0, False)}\n return ({value()} + {call()}) % 17\n"
    use = ["return f(x, log, 4)", "for i in range(4): x[i] += int(f(x, log, i, x[i]))"]
    return f"{helper}def main(x, log):\n {rng.choice(use)}\n", ([1],)


def _outcome(function, args):
    args = copy.deepcopy(args)
    try:
        with np.errstate(all="ignore"):
            return repr((function(*args), args)), False
    except (LookupError, RuntimeError, ArithmeticError, ValueError) as error:
        return repr((error, args)), True


def check(seed):
    """Raises `AssertionError` if the program differs. Returns why loops stayed in Python."""
    rng, names = random.Random(seed), {"np": np, "math": math}
    source, others = (_with_dicts, _with_recursion, _with_nested_lists, _with_checks)[seed % 4](rng)
    args, file = (np.random.default_rng(seed).integers(0, 12, 60), *others), f"<host loops {seed}>"
    linecache.cache[file] = len(source), None, source.splitlines(True), file
    exec(compile(source, file, "exec"), names)
    ours = lw.parallel(names["main"])
    expected, raises = _outcome(names["main"], args)
    found = _outcome(ours, args)[0]
    assert found == expected, f"seed {seed}\n{source}\n{found}\n{expected}"
    if raises:
        return ["it raises"]
    with np.errstate(all="ignore"):
        notes = ours.explain(*copy.deepcopy(args)).notes
    return [note.text for note in notes if note.kind == "python"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    options = parser.parse_args()
    seeds, compiled = range(options.first, options.last + 1), 0
    for seed in seeds:
        if reasons := check(seed):
            print(f"{seed}: {reasons[0]}", flush=True)
        compiled += not reasons
    print(f"All {len(seeds)} programs agree with Python, and {compiled} were wholly compiled.")


if __name__ == "__main__":
    main()
