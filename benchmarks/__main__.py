"""Times lanewise beside whichever peers are installed, in turns, and checks every result.

Run it from the repository's root, on an otherwise idle machine. A peer that is not installed is
left out. The exit status is 1 if any contestant fails or gives a wrong result.
"""

import argparse
import compileall
import json
import os
import platform
import shutil
import sys
from pathlib import Path

import lanewise
from benchmarks import report
from benchmarks.arena import Arena, scratch_folder
from benchmarks.measures import CORES, GROUPS, MEASURES, Bench
from benchmarks.workloads import ALL


def interpreter(name):
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return os.path.abspath(path)  # a link is not followed: that would leave its environment


def parse():
    listing = "\n".join(
        f"\n{group}:\n" + "\n".join(f"  {name:16}{m.summary}" for name, m in measures.items())
        for group, measures in GROUPS.items()
    )
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=listing,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("measures", nargs="*", default=["cpu"], help="measures or groups, as below (default: cpu)")
    add("--workloads", nargs="+", choices=ALL, default=ALL, metavar="NAME", help=", ".join(ALL))
    add("--scale", type=float, default=1.0, help="multiplies the work; 30 suits a large GPU")
    add("--rounds", type=int, default=5, help="the turns that each contestant gets")
    add("--timeout", type=float, default=120, help="seconds allowed for any one step")
    add("--gpu", default="cuda", metavar="DEVICE", help="lanewise's device for the GPU measures")
    add("--bandwidth", type=float, metavar="GB/S", help="the card's rating (default: ask CUDA)")
    for peer in "dpex", "numba", "taichi", "cupy", "numba-cuda":
        add(
            f"--{peer}",
            type=interpreter,
            default=sys.executable,
            metavar="PYTHON",
            help=f"the interpreter that has {peer}",
        )
    add("--json", type=Path, metavar="FILE", help="save every figure")
    add("--markdown", type=Path, metavar="FILE", help="save the tables")
    add("--chart", type=Path, metavar="FILE", help="save an SVG or PNG (needs matplotlib)")
    options = parser.parse_args()
    if unknown := set(options.measures) - MEASURES.keys() - GROUPS.keys():
        parser.error(f"no such measure: {', '.join(unknown)}; see --help")
    if options.scale <= 0 or options.rounds < 1:
        parser.error("--scale and --rounds must be positive")
    for path in options.json, options.markdown, options.chart:
        if path and not path.parent.is_dir():
            parser.error(f"no such folder: {path.parent}")
    return options


def save(options, arena, bench, comparisons):
    if options.json:
        figures = {
            "machine": {"platform": platform.platform(), "cores": CORES},
            "scale": options.scale,
            "seconds": [[*key, seconds] for key, seconds in bench.times.items()],
            "comparisons": [c._asdict() | {"verdict": c.verdict()} for c in comparisons],
            "absent": arena.absent,
            "failures": arena.failures,
        }
        options.json.write_text(json.dumps(figures, indent=1))
    if options.markdown:
        options.markdown.write_text(report.markdown(comparisons), encoding="utf-8")
    if options.chart and comparisons:
        report.chart(comparisons, options.chart)


def main():
    options = parse()
    measures = {
        name: MEASURES[name] for word in options.measures for name in GROUPS.get(word, [word])
    }
    # An installed package has its bytecode, and a checkout may not.
    compileall.compile_dir(Path(lanewise.__file__).parent, quiet=2)
    comparisons = []
    with scratch_folder(options.scale) as folder:
        arena = Arena(folder, options.rounds, options.timeout)
        bench = Bench(arena, options, measures.values())
        for name, measure in measures.items():
            try:
                found = [comparison for comparison in measure.compare(bench) if comparison.rows]
                text = "\n".join(map(report.text, found))
            except Exception as error:  # the other measures' figures are still worth having
                arena.fail(f"{name}: {error!r}")
                continue
            print(text or f"{measure.summary}: no figures\n", flush=True)
            comparisons += found
    for name, reason in arena.absent.items():
        print(f"left out {name}: {reason}")
    for failure in arena.failures:
        print(f"FAILED {failure.splitlines()[0]}")
    save(options, arena, bench, comparisons)
    return int(bool(arena.failures))


if __name__ == "__main__":
    sys.exit(main())
