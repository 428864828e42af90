"""Runs the whole programs with their arrays on a device, and counts their copies to the host.

    python -m benchmarks.devices cuda [NAME...] [--path FILE...]

Each result is checked against plain Python's. A program asks for the NumPy arrays that it returns,
and for the few numbers that its host code uses between two launches. Any other copy is unasked, and
so is a flood of small ones. The exit status is 1 if a program fails, is wrong or makes such a copy.
"""

import argparse
import copy
import sys
import time
from pathlib import Path

import numpy as np

import lanewise as lw
from benchmarks.workload import check_program, find, load, rebind
from lanewise.support import trace

PROGRAMS = Path(__file__).parent / "programs"
NUMBERS = 512  # bytes; a copy of up to so many brings what a loop leaves, or its partial totals
MOST_IN_A_ROW, MOST_IN_ALL = 16, 1000  # such copies with no launch between them, and in one call


def run(function, args, device):
    """The result, the seconds that it took, and the sizes of the copies after each launch."""
    args = [lw.asarray(x, device=device, copy=True) if type(x) is np.ndarray else x for x in args]
    sizes = [[]]

    def listen(record):
        if record.kind == "copy" and record.name.endswith(" to host"):
            sizes[-1].append(record.facts["bytes"])
        elif record.kind == "launch":
            sizes.append([])

    trace.listeners.append(listen)
    try:
        start = time.perf_counter()
        return function(*args), time.perf_counter() - start, sizes
    finally:
        trace.listeners.remove(listen)


def measure(source, args, device):
    """The seconds of a second call, and how many copies bring numbers, results and other things."""
    function = lw.parallel(rebind(source, lambda helper: helper, prange=lw.prange))
    expected = rebind(source, lambda helper: helper, prange=range)(*copy.deepcopy(args))
    for _ in range(2):
        result, seconds, sizes = run(function, copy.deepcopy(args), device)
        check_program(result, expected)
    arrays = [size for row in sizes for size in row if size > NUMBERS]
    rows = [[size for size in row if size <= NUMBERS] for row in sizes]
    numbers = [size for row in rows for size in row[:MOST_IN_A_ROW]]
    flood = [size for row in rows for size in row[MOST_IN_A_ROW:]] + numbers[MOST_IN_ALL:]
    counts = [len(numbers[:MOST_IN_ALL]), 0]
    for part in result if type(result) is tuple else (result,):
        if type(part) is np.ndarray:
            whole = part if part.base is None else part.base
            if whole.nbytes in arrays:
                arrays.remove(whole.nbytes)
                counts[1] += 1
    return seconds, *counts, arrays + flood


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("device")
    parser.add_argument("names", nargs="*", help="of programs, or LOOPS or ARRAYS; all by default")
    parser.add_argument("--path", nargs="+", default=[PROGRAMS], help="files or folders of them")
    options = parser.parse_args()
    programs = [
        program
        for path in options.path
        for program in find(path)[1]
        if not options.names or {program.name, program.batch} & {*options.names}
    ]
    if not programs:
        parser.error("no program has such a name")
    right = frugal = 0
    print("| Program | ms | Copies of numbers | Of results | Unasked | Their bytes |")
    print(f"|---|{'--:|' * 5}")
    for name, table, path in programs:
        ((source, args),) = (x for x in getattr(load(path), table).items() if x[0].__name__ == name)
        try:
            seconds, numbers, results, unasked = measure(source, args, options.device)
        except Exception as error:
            print(
                f"| {name} | FAILED: {type(error).__name__}: {' '.join(str(error).split())[:200]} |"
            )
            continue
        right, frugal = right + 1, frugal + (not unasked)
        cells = name, f"{1e3 * seconds:.1f}", numbers, results, len(unasked), sum(unasked)
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print(f"\nOf {len(programs)} programs, {right} are right, and {frugal} make no unasked copy.")
    return int(frugal < len(programs))


if __name__ == "__main__":
    sys.exit(main())
