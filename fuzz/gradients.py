"""Checks the gradients of random programs against dual numbers: `python -m fuzz.gradients`.

A program launches one kernel a few times, with its arrays in changing roles. The kernel reads `a`
and `b` anywhere, reads and writes its own row of `own`, and adds atomically to `total`.
"""

from __future__ import annotations

import argparse
import random
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

import lanewise as lw
from fuzz import duals
from lanewise.config import settings
from lanewise.gradients import bands, derived, plans

COLUMNS, DIRECTIONS, ARRAYS = 3, 2, 4
FLOATS = ("x", "y", "z")
VIEWS = (np.s_[:], np.s_[:], np.s_[::-1], np.s_[:, ::-1])


class Writer:
    """Writes a kernel whose values stay small, and whose work-items do not race."""

    def __init__(self, rng):
        self.rng, self.lines, self.counters = rng, [], []
        self.group = rng.choice([None, None, None, 4, 35])
        self.size = self.group * rng.randint(1, 2) if self.group else rng.choice([1, 5, 19])
        self.may_return, self.in_helper = rng.random() < 0.3, True
        #: A last pass over its own row of `b` may spare that gradient's zeros.
        self.has_last_pass = rng.random() < 0.3

    def integer(self):
        choice, leaves = self.rng.choice, ["i", "i", *self.counters, *self.counters, "1", "2"]
        first, second = choice(leaves), choice(leaves)
        return choice([first, first, f"({first} + {second})", f"({first} * 3 - {second})"])

    def element(self, array):
        row = self.rng.choice(["i", "i", "i - 1", "0", f"{self.integer()} % {self.size}"])
        is_own = array == "own" or (array == "b" and self.has_last_pass)
        return f"{array}[{'i' if is_own else row}, {self.integer()} % {COLUMNS}]"

    def number(self, depth=2):
        rng = self.rng
        if depth == 0 or rng.random() < 0.2:
            leaves = [*FLOATS, *FLOATS, self.element("a"), repr(round(rng.uniform(-1, 1), 3))]
            if not self.in_helper:
                leaves += [self.element("b"), self.element("own"), f"kept[{self.integer()} % 4]"]
            return rng.choice(leaves)
        p, q = self.number(depth - 1), self.number(depth - 1)
        forms = [
            *(f"({p} {symbol} {q})" for symbol in "+-**"),
            *(f"math.{name}({p})" for name in ("sin", "cos", "tanh", "atan")),
            f"({p} / (2 + math.cos({q})))",
            f"math.log(1.5 + math.sin({p}))",
            f"math.sqrt(1.5 + math.cos({p}))",
            f"(1.5 + math.sin({p})) ** math.cos({q})",
            f"math.exp(-abs({p} + 0.013))",
            f"{rng.choice(['min', 'max'])}({p}, {q} + 0.017)",
            f"({p} if {self.condition()} else {q})",
            f"(math.sqrt({FLOATS[0]}) if {FLOATS[0]} > 0.1 else {q})",
        ]
        return rng.choice(forms + [f"helper(a, i, {p}, {q}, z)"] * (not self.in_helper))

    def condition(self):
        if self.rng.random() < 0.5:
            return f"{self.integer()} % {self.rng.randint(2, 4)} == 1"
        return f"{self.number(0)} < {self.number(0)} + 0.019"

    def add(self, depth, *lines):
        self.lines += ("    " * depth + line for line in lines)

    def block(self, depth, together, in_loop=False):
        """With `together`, all the work-items of a group that have not returned come here."""
        for _ in range(self.rng.randint(2, 4) if depth == 1 else self.rng.randint(1, 2)):
            self.statement(depth, together, in_loop)

    def statement(self, depth, together, in_loop):
        rng, name = self.rng, self.rng.choice(FLOATS)
        value = f"math.sin({self.number()})" if rng.random() < 0.7 else f"0.3 * {self.number(1)}"
        kinds = ["set", "set", "swap"] + ["if", "for", "for", "while"] * (depth < 4)
        kinds += ["own", "own", "kept", "total"] * (not self.in_helper)
        kinds += ["tile", "collective"] * (together and bool(self.group))
        kinds += ["jump"] * (in_loop and not together) + ["return"] * self.may_return
        match rng.choice(kinds):
            case "set":
                self.add(depth, f"{name} {rng.choice(['=', '=', '+=', '*='])} {value}")
            case "swap":
                self.add(depth, f"x, y, z = {', '.join(rng.choices(FLOATS, k=3))}")
            case "own":
                self.add(depth, f"{self.element('own')} {rng.choice(['=', '+=', '*='])} {value}")
            case "kept":
                self.add(depth, f"kept[{self.integer()} % 4] {rng.choice(['=', '*='])} {value}")
            case "total":
                self.add(depth, f"lw.atomic_add(total, ({self.element('')[1:-1]}), 0.1 * {value})")
            case "tile":
                other = f"tile[({self.integer()} + lane) % {self.group}]"
                self.add(depth, f"tile[lane] = {value}", "lw.barrier()")
                self.add(depth, f"{name} = {other} * {self.number(1)}", "lw.barrier()")
            case "collective":
                source = f", {self.integer()} % {self.group}"
                calls = [("reduce_over", ""), ("inclusive_scan_over", ""), ("select_from", source)]
                which, rest = rng.choice(calls)
                self.add(depth, f"{name} = lw.{which}_group(item.get_group(), 0.1 * {value}{rest})")
            case "jump":
                self.add(
                    depth, f"if {self.condition()}:", f"    {rng.choice(['break', 'continue'])}"
                )
            case "return":
                self.add(depth, f"if {self.condition()}:", "    return" + " x * y" * self.in_helper)
            case "if":
                for head in (f"if {self.condition()}:", "else:")[: rng.randint(1, 2)]:
                    self.add(depth, head)
                    self.block(depth + 1, False, in_loop and not together)
            case kind:
                self.loop(depth, together, kind)

    def loop(self, depth, together, kind):
        rng, counter = self.rng, f"k{depth}"
        together = together and rng.random() < 0.5
        length = rng.choice(["2", "3", "steps"] + [f"{self.integer()} % 5"] * (not together))
        length = "3" if self.in_helper and length == "steps" else length
        if kind == "for":
            bounds = rng.choice([length, length, f"{length}, -1, -1", f"-2, {length}, 2"])
            self.add(depth, f"for {counter} in range({bounds}):")
        else:
            also = f" and ({self.condition()} or {counter} == 0)" * (not together)
            self.add(depth, f"{counter} = 0", f"while {counter} < {length}{also}:")
            self.add(depth + 1, f"{counter} += 1")
        self.counters.append(counter)
        self.block(depth + 1, together, in_loop=True)
        self.counters.pop()

    def source(self):
        self.add(0, "import math", "import lanewise as lw", "def helper(a, i, x, y, z):")
        self.block(2, False)
        self.add(2, "return math.tanh(x + y * z)")
        self.in_helper = False
        self.add(0, "def program(item, a, b, own, total, steps):")
        self.add(1, f"i = item.get_{'global_' * bool(self.group)}id(0)")
        self.add(1, "x, y, z = a[i, 0], b[i, 1], 0.5", "kept = lw.private_array(4, float)")
        self.add(1, "kept[0], kept[1], kept[2], kept[3] = x, y, 0.25, x * y")
        if self.group:
            self.add(1, f"lane, tile = item.get_local_id(0), lw.local_array({self.group}, float)")
            self.add(1, "tile[lane] = y")
        self.block(1, True)
        if self.has_last_pass:
            column = self.rng.choice(["k", "k", "2 - k", "k // 2"])
            self.add(1, f"for k in range({self.rng.choice([2, 3, 3])}):")
            self.add(2, f"z += 0.1 * y * b[i, {column}]")
            if column == "k":  # and then an element that the data chooses
                self.add(1, "z += 0.1 * b[i, int(y < 0.019)]")
        self.add(1, f"own[i, {self.integer()} % {COLUMNS}] = math.sin(x + y * z + kept[i % 4])")
        return "\n".join(self.lines) + "\n"


def check(seed, device, copies=64):
    """Gives None if the gradients are right, "tie" if the oracle cannot tell, or else the fault.

    Half the seeds get a memory limit, with room for that many `copies` of one array.
    """
    rng, values = random.Random(seed), np.random.default_rng(seed)
    writer = Writer(rng)
    source, size, group = writer.source(), writer.size, writer.group
    launches, views = [], rng.choices(VIEWS, k=4)
    for _ in range(rng.choice([1, 1, 1, 1, 1, 2, 64, 12])):
        roles = rng.sample(range(ARRAYS), 4)
        launches.append(([roles[rng.random() < 0.2], *roles[1:]], rng.randint(0, 4)))
    starts = values.uniform(-1, 1, (ARRAYS, size, COLUMNS))
    varied = rng.sample(range(ARRAYS), rng.randint(1, ARRAYS))
    moves = np.zeros((*starts.shape, DIRECTIONS))
    moves[varied] = values.uniform(-1, 1, moves[varied].shape)

    def run(arrays, launch):
        for roles, steps in launches:
            launch(*(arrays[at][view] for at, view in zip(roles, views, strict=True)), steps)

    exact = duals.array_of(starts, moves)
    try:
        with np.errstate(over="raise"):
            run(exact, lambda *args: duals.launch(source, "program", size, group, args))
    except (duals.TooClose, FloatingPointError, OverflowError):
        return "tie"  # a comparison was too close to call, or the oracle's own numbers overflowed
    results, weights = rng.sample(range(ARRAYS), 2), values.uniform(-1, 1, (2, size, COLUMNS))
    terms = [duals.dual(x).slopes * np.ones(DIRECTIONS) for x in (exact[results] * weights).flat]
    if not np.max(np.abs(terms)) < 1e4:  # rounding errors grow as fast as the slopes do
        return "tie"

    # Narrow vectors compile several times sooner, so most seeds get those.
    lanes = rng.choice([None, 1, 1, 4, 4, 8]) if device == "cpu" else None
    settings.options, names = settings.options._replace(lanes=lanes), {}
    derived._MANY_ADDITIONS = rng.choice([1, 1 << 15])  # small launches split their sums too
    plans._LARGE_LAUNCH = 1 if seed % 2 else 1 << 15  # and get fitted kernels
    bands._LANES = lanes or 1  # and run in bands
    settings.verify_ir = rng.random() < 0.2
    exec(source, names)
    names["helper"] = lw.device_func(names["helper"], source=source)
    kernel = lw.kernel(names["program"], source=source, opt=rng.choice([0, 3, 3, 3]))
    arrays = [lw.asarray(start, device=device, copy=True) for start in starts]
    # With this limit the longest programs need checkpoints.
    limit = copies * (starts[0].nbytes + 16) if rng.random() < 0.5 else None
    with lw.Tape(*(arrays[at] for at in varied), memory_limit=limit) as tape:
        run(arrays, kernel[lw.NdRange(size, group) if group else lw.Range(size)])
        outputs = [arrays[at].copy() for at in results]
    gradients = np.array([lw.asnumpy(x) for x in tape.gradient(outputs, list(weights))])
    found, expected = np.einsum("aij,aijd->d", gradients, moves[varied]), np.sum(terms, axis=0)
    if np.allclose(found, expected, 0, 1e-9 * (1 + np.abs(terms).sum())):
        return None
    return f"the tape gives {found}, and dual numbers give {expected}"


def try_seed(seed, device, deadline):
    try:
        try:
            return "late" if time.time() > deadline else check(seed, device)
        except lw.GradientError as error:
            if "memory limit" not in error.message:
                raise
            return check(seed, device, 64 * ARRAYS)  # the manual promises only this much
    except Exception:
        return traceback.format_exc(-3)


def main():
    parser = argparse.ArgumentParser("python -m fuzz.gradients", description=__doc__)
    parser.add_argument("--seeds", default="0:1000", metavar="A:B")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1e9, help="then start no new seed")
    parser.add_argument("--max-findings", type=int, default=20)
    parser.add_argument("--show", action="store_true", help="print the kernels, and run nothing")
    options = parser.parse_args()
    seeds = range(*map(int, options.seeds.split(":")))
    if options.show:
        return print(*(Writer(random.Random(seed)).source() for seed in seeds), sep="\n")
    counts = {None: 0, "tie": 0, "late": 0, "finding": 0}
    job = partial(try_seed, device=options.device, deadline=time.time() + options.seconds)
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for seed, outcome in zip(seeds, pool.map(job, seeds), strict=True):
            counts[outcome if outcome in counts else "finding"] += 1
            if outcome not in counts:
                print(f"seed {seed}: {outcome}", flush=True)
            if counts["finding"] >= options.max_findings:
                pool.shutdown(cancel_futures=True)
                break
    print(f"{counts[None]} right, {counts['finding']} wrong, {counts['tie']} too close to call")
    return counts["finding"] > 0


if __name__ == "__main__":
    sys.exit(main())
