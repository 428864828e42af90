"""Tests the generator: plants faults in a copy of the compiler, one at a time.

Run `python -m fuzz.faults`. Each fault is a slip that someone could make in a pass or an emitter.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import lanewise


class Fault(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str


# fmt: off
FAULTS = [Fault(*row) for row in (
    ("bounds proof off by one", "analysis/guards.py",
     "self.lt(index.high, extent.low)", "self.le(index.high, extent.low)"),
    ("`<=` learnt as `<`", "analysis/conditions.py",
     "int(prim is Prim.LT)", "1"),
    ("floor fix-up dropped for negatives", "analysis/guards.py",
     "self.both(self.le(0, top.low), self.le(1, bottom.low))", "self.le(1, bottom.low)"),
    ("loop's last trip not counted", "analysis/guards.py",
     "self.sub(high, low), step.low), 1)", "self.sub(high, low), step.low), 0)"),
    ("range of a difference", "analysis/ranges.py",
     "self.sub(a.high, b.low))", "self.sub(a.high, b.high))"),
    ("range ignores a narrowing cast", "analysis/ranges.py",
     "exact = a\n", "return a\n"),
    ("aliases taken to be disjoint", "passes/assume.py",
     "disjoint=DISJOINT in proved", "disjoint=True"),
    ("trip count rounded up", "passes/assume.py",
     "apply(Prim.SUB, distance, 1)", "distance"),
    ("large operands narrowed", "passes/narrow.py",
     "self.common_type(*op.args, result) if prim in", "self.target if prim in"),
    ("load reused across trips", "passes/simplify.py",
     "self.clobber(inner)  # a later", "pass  # a later"),
    ("`not (a < b)` with NaN", "passes/fold.py",
     "if not left.type.is_float:", "if True:"),
    ("stride of a negation", "analysis/lanes.py",
     "_combine(a.stride, -1, int.__mul__)", "a.stride"),
    ("stale flag in a divergent branch", "passes/regions.py",
     "self.in_items(lambda: self.store(flag, None, FALSE))", "pass"),
    ("cell overwritten while needed", "passes/regions.py",
     "if param not in uses(later):", "if True:"),
    ("lockstep shares private loads", "passes/coarsen.py",
     "isinstance(op, ir.Load) and op.buffer not in first.buffers", "isinstance(op, ir.Load)"),
    ("tie of a 16-bit float rounded down", "passes/storage_types.py",
     "return self.apply(Prim.ADD, biased, odd)", "return biased"),
    ("rows that touch taken to be apart", "analysis/overlap.py",
     "self.symbols.less(x, n) for x in gaps", "self.symbols.less(x, n + 1) for x in gaps"),
    ("aliased updates taken to be apart", "analysis/overlap.py",
     "return self.disjoint(a.buffer, b.buffer)", "return True"),
    ("row block runs past the end", "backends/cpu/blocking.py",
     "build.apply(Prim.SUB, rows, count)", "build.apply(Prim.SUB, rows, count - 1)"),
    ("`i % n` test off by one", "backends/cpu/values.py",
     'code.binary("add", place, self.width - 1)', 'code.binary("add", place, self.width - 2)'),
    ("store ignores the mask", "backends/cpu/stores.py",
     "if others_matter and not self.masks.scope.full:", "if False:"),
    ("reversed load not reversed", "backends/cpu/loads.py",
     "return code.shuffle(x, range(width - 1, -1, -1))", "return x"),
    ("lane that left a loop is updated", "backends/cpu/control.py",
     "code.select(masks.test(), values.vector(value), code.get(slot))", "values.vector(value)"),
    ("long shift not clamped", "backends/cpu/arithmetic.py",
     "self.constant(type, type.bits - 1)", "self.constant(type, type.bits - 2)"),
    ("unsigned atomic minimum is signed", "backends/cpu/atomics.py",
     'name = f"u{name}"', "pass"),
    ("shuffle reads lanes that have left", "backends/cpu/shuffles.py",
     "if not masks.scope.full:", "if False:"),
    ("batched loop runs past its end", "backends/gpu/batching.py",
     "unsigned), TRIPS)", "unsigned), TRIPS - 2)"),
    ("C's `%` for Python's", "backends/gpu/scalars.py",
     "({a} ^ {b}) < 0 ? {b} : 0)", "{a} < 0 ? {b} : 0)"),
    ("byte atomic clears its neighbours", "backends/gpu/atomics.py",
     "(seen & ~({type.unsigned.max}U << shift)) | ", ""),
    ("byte sums not wrapped in C", "backends/gpu/scalars.py",
     '"({T})(({W}){a} + ({W}){b})"', '"{a} + {b}"'),
    ("gradient: a store keeps its shadow", "gradients/transform/reverse.py",
     "                self.store(shadow, offset, unused(shadow.type))\n", ""),
    ("gradient: a loop is not run backwards", "gradients/transform/reverse.py",
     "self.apply(Prim.SUB, last, done)", "done"),
    ("gradient: a break is ignored", "gradients/transform/reverse.py",
     "trips if may_break(op) else", "trips if not op.blocks else"),
    ("gradient: barriers are dropped", "gradients/transform/reverse.py",
     "                self.add(op.rebuilt(()))\n", "                pass\n"),
    ("gradient: a shuffle is its own inverse", "gradients/transform/reverse.py",
     "self._unshuffle(op, adjoints[op.result].stored(self))",
     "self.shuffle(adjoints[op.result].stored(self), self.value(op.args[1]))"),
    ("gradient: all items are taken to be apart", "gradients/transform/reverse.py",
     "op in self._alone or op.buffer.space", "bool(op) or op.buffer.space"),
    ("gradient: a later trip's store is missed", "gradients/transform/sweeps.py",
     "isinstance(op, ir.For) and not loops else", "loops is None else"),
    ("gradient: a return in a loop only breaks", "gradients/transform/structure.py",
     "again), stays, *following]", "again), TRUE, *following]"),
    ("gradient: slope of a divisor", "gradients/transform/rules.py",
     "-a * (1 / b) * (1 / b))", "-a * (1 / b))"),
    ("gradient: a loop's test covers all that it carries", "gradients/transform/reverse.py",
     "if is_used and not covered.issuperset(params):", "if False:"),
    ("gradient: a partial pass spares the zeros", "gradients/steps.py",
     "covered_bytes.get(buffer, 0) ==", "covered_bytes.get(buffer, 0) <="),
    ("gradient: a later load does not wait for the cover", "gradients/transform/reverse.py",
     "if op in self._after_cover:", "if False:"),
    ("gradient: a loop is fitted to its longest run", "gradients/transform/bounds.py",
     "0 < least[loop] == most <=", "0 < most <="),
    ("gradient: overwritten values are not saved", "gradients/history.py",
     "for extent in step.writes:\n", "for extent in step.writes[1:]:\n"),
    ("gradient: merged checkpoints lose an input", "gradients/history.py",
     "(x for x in segment.inputs if last.lacks(x.extent))",
     "(x for x in segment.inputs if not last.lacks(x.extent))"),
)]
# fmt: on
_SHOW_ON_GPUS = ("aliases taken to be disjoint",)  # only C has `restrict`
_SHOW_UNDER_CHECK = ("aliased updates taken to be apart",)  # threads too seldom collide there


def try_fault(fault: Fault, seeds: int, gpu: str) -> tuple[bool, str]:
    """Whether the generator notices the fault, and how."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(Path(lanewise.__file__).parent, Path(scratch, "lanewise")))
        text = (copy / fault.file).read_text(encoding="utf-8")
        if text.count(fault.right) != 1:
            return False, "no longer applies"
        (copy / fault.file).write_text(text.replace(fault.right, fault.wrong), encoding="utf-8")
        device = gpu if "gpu" in fault.file or fault.name in _SHOW_ON_GPUS else "cpu"
        device = "check" if fault.name in _SHOW_UNDER_CHECK else device
        options = f"--seeds 0:{seeds} --devices {device} --max-findings 1 --shrink-seconds 0"
        command = ["fuzz", *options.split(), "--folder", scratch]
        if fault.file.startswith("gradients/"):
            command = ["fuzz.gradients", "--seeds", f"0:{seeds}", "--max-findings", "1"]
        run = subprocess.run(
            [sys.executable, "-m", *command],
            env=os.environ | {"PYTHONPATH": scratch},
            capture_output=True,
            text=True,
        )
    if found := re.match(r"seed (\d+): (?:Setup\(.*?\) )?(.*)", run.stdout):
        return True, f"caught at seed {found[1]}: {found[2]}"
    return False, "missed" if run.returncode == 0 else f"did not run: {run.stderr[-200:]}"


def main() -> int:
    parser = argparse.ArgumentParser("python -m fuzz.faults", description=__doc__)
    parser.add_argument("only", nargs="*", type=int, help="the numbers of some faults")
    parser.add_argument("--seeds", type=int, default=1000, help="for each fault; default: 1000")
    parser.add_argument("--gpu", default="opencl", help="for the GPU faults; default: opencl")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    def report(number: int) -> bool:
        caught, how = try_fault(FAULTS[number], options.seeds, options.gpu)
        print(f"{number:2} {FAULTS[number].name}: {how}", flush=True)
        return caught

    with ThreadPoolExecutor(options.jobs) as pool:
        caught = list(pool.map(report, options.only or range(len(FAULTS))))
    print(f"{sum(caught)} of {len(caught)} caught")
    return not all(caught)


if __name__ == "__main__":
    sys.exit(main())
