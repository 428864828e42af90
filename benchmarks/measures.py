"""What is measured, against whom, and the target for each."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.arena import Contestant
from benchmarks.report import Comparison
from benchmarks.workloads import ALL, BARRIER_FREE, COMPUTE_BOUND, triad_size

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
STAGES = 30  # of the shorter of the two long kernels; each is six lines


def contestants(options):
    def ours(name, device="cpu", boundscheck=True, **environment):
        environment["LANEWISE_DEVICE"] = device
        return Contestant(
            name, "kernels", sys.executable, environment, {"boundscheck": boundscheck}
        )

    # Intel's wheels put their OpenCL runtime where the loader does not look.
    lib = Path(options.dpex).parent.parent / "lib"
    intel = {"LD_LIBRARY_PATH": str(lib), "OCL_ICD_FILENAMES": str(lib / "libintelocl.so")}
    field = [
        ours("lanewise"),
        ours("unchecked", boundscheck=False),
        ours("lanewise, 1 core", LANEWISE_NUM_THREADS="1"),
        ours("PoCL", "opencl:cpu"),
        ours("lanewise GPU", options.gpu),
        Contestant(
            "numba-dpex",
            "kernels",
            options.dpex,
            intel if (lib / "libintelocl.so").exists() else {},
        ),
        Contestant("Numba", "numba_parallel", options.numba, {}),
        Contestant("Taichi", "taichi_cpu", options.taichi, {}),
        Contestant("OpenMP", "openmp", sys.executable, {"OMP_NUM_THREADS": str(CORES)}),
        Contestant("OpenMP, 1 core", "openmp", sys.executable, {"OMP_NUM_THREADS": "1"}),
        Contestant("CUDA C", "cuda_c", options.cupy, {}),
        Contestant("numba-cuda", "numba_cuda", options.numba_cuda, {}),
    ]
    return {contestant.name: contestant for contestant in field}


class Bench:
    """The times of one race between all whom the chosen measures need."""

    def __init__(self, arena, options, measures):
        self.arena, self.options, self.field = arena, options, contestants(options)
        entries = {}
        for measure in measures:
            for workload in self.chosen(measure.workloads):
                entries.setdefault(workload, {}).update({n: self.field[n] for n in measure.racers})
        self.times = arena.race(
            {w: list(field.values()) for w, field in entries.items()}, options.scale
        )

    def chosen(self, workloads):
        return [name for name in workloads if name in self.options.workloads or name not in ALL]

    def pairs(self, firsts, second, workloads):
        """For each workload, the best time among `firsts`, and the time of `second`."""
        rows = {}
        for workload in workloads:
            times = [
                self.times[name, workload] for name in firsts if (name, workload) in self.times
            ]
            if times and (second, workload) in self.times:
                rows[workload] = min(times), self.times[second, workload]
        return rows

    def first_calls(self, name):
        return self.arena.first_calls(self.field[name], self.chosen(ALL))


class Measure(NamedTuple):
    summary: str
    compare: Callable[[Bench], list[Comparison]]
    racers: tuple[str, ...] = ()
    workloads: tuple[str, ...] = ()


def versus(title, firsts, second, workloads, **targets):
    def compare(bench):
        present = " or ".join(name for name in firsts if name not in bench.arena.absent)
        return [
            Comparison(title, (present, second), bench.pairs(firsts, second, workloads), **targets)
        ]

    return Measure(title, compare, (*firsts, second), workloads)


def first_call(where, peer, ours, cold, warm):
    def compare(bench):
        theirs, comparisons = bench.first_calls(peer), []
        for state, target in ("empty", cold), ("warm", warm):
            times = bench.first_calls(ours) if theirs else {}
            rows = {name: (theirs[name], times[name]) for name in times if name in theirs}
            title = f"First call on the {where}, {state} cache, against {peer}"
            comparisons.append(Comparison(title, (peer, ours), rows, target))
        return comparisons

    return Measure(f"First call less the run itself, against {peer}", compare)


def import_time(bench):
    code = "from time import perf_counter as now; start = now(); import {}; print(now() - start)"
    modules = "lanewise", "numpy"
    turns = [
        [bench.arena.output("-c", code.format(name)) for name in modules]
        for _ in range(2 * bench.arena.rounds)
    ]
    best = tuple(map(min, zip(*turns, strict=True)))
    return [Comparison("Import, against NumPy's", modules, {"import": best}, 1.5, at_most=True)]


def scaling(bench):
    def speed_up(name):
        rows = bench.pairs([f"{name}, 1 core"], name, COMPUTE_BOUND)
        return Comparison(f"{CORES} cores against 1: {name}", ("1 core", f"{CORES} cores"), rows)

    ours, openmp = speed_up("lanewise"), speed_up("OpenMP")
    reached = geometric_mean(openmp.ratios().values()) if openmp.rows else CORES
    return [ours._replace(mean=min(0.75 * CORES, reached)), openmp]


def length(bench):
    def cost(stages):
        cache = str(bench.arena.folder / f"length-{stages}")
        return bench.arena.output(
            "-m", "benchmarks.long_kernel", str(stages), LANEWISE_CACHE_DIR=cache
        )

    costs = zip(cost(10 * STAGES), cost(STAGES), strict=True)
    columns = f"{60 * STAGES} lines", f"{6 * STAGES} lines"
    return [
        Comparison(
            f"A kernel 10 times as long: {what}", columns, {what: pair}, 15, at_most=True, unit=unit
        )
        for what, unit, pair in zip(("compile time", "memory"), "sB", costs, strict=True)
    ]


def rated_bandwidth():
    """The first CUDA device's bytes a second: two transfers a clock, over the whole bus."""
    from cuda.bindings import driver

    driver.cuInit(0)
    _, device = driver.cuDeviceGet(0)
    attributes = driver.CUdevice_attribute
    _, kilohertz = driver.cuDeviceGetAttribute(
        attributes.CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, device
    )
    _, bits = driver.cuDeviceGetAttribute(
        attributes.CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, device
    )
    return 2e3 * kilohertz * bits / 8


def bandwidth(bench):
    rows = {}
    if seconds := bench.times.get(("lanewise GPU", "triad")):
        rated = 1e9 * bench.options.bandwidth if bench.options.bandwidth else rated_bandwidth()
        rows["triad"] = 3 * 4 * triad_size(bench.options.scale) / seconds, rated
    return [
        Comparison(
            "Triad, against the rated bandwidth", ("reached", "rated"), rows, 0.85, unit="B/s"
        )
    ]


CPU = {
    "dpex": versus(
        "Run time against numba-dpex", ["numba-dpex"], "lanewise", ALL, mean=2, each=0.95
    ),
    "natural": versus(
        "Run time against the better of Numba and Taichi",
        ["Numba", "Taichi"],
        "lanewise",
        BARRIER_FREE,
        mean=1.5,
    ),
    "pocl": versus("Run time against PoCL on our OpenCL output", ["PoCL"], "lanewise", ALL, mean=2),
    "checks": versus(
        "Cost of bounds checks", ["lanewise"], "unchecked", ALL, mean=1.05, each=1.2, at_most=True
    ),
    "first-call": first_call("CPU", "numba-dpex", "lanewise", cold=8, warm=20),
    "launch": versus("Launch against numba-dpex", ["numba-dpex"], "lanewise", ["launch"], mean=20),
    "import": Measure("Import, against NumPy's", import_time),
    "scaling": Measure(
        "All cores against one, beside OpenMP C",
        scaling,
        ("lanewise", "lanewise, 1 core", "OpenMP", "OpenMP, 1 core"),
        COMPUTE_BOUND,
    ),
    "length": Measure("Compile time and memory of a kernel 10 times as long", length),
}
GPU = {
    "cuda-c": versus(
        "Run time against plain CUDA C", ["CUDA C"], "lanewise GPU", ALL, mean=1, each=0.85
    ),
    "numba-cuda": versus(
        "Run time against numba-cuda", ["numba-cuda"], "lanewise GPU", ALL, mean=1.2
    ),
    "bandwidth": Measure(
        "Triad, against the rated bandwidth", bandwidth, ("lanewise GPU",), ("triad",)
    ),
    "gpu-launch": versus(
        "Launch and wait against CuPy's RawKernel", ["CUDA C"], "lanewise GPU", ["launch"], mean=1
    ),
    "gpu-first-call": first_call("GPU", "numba-cuda", "lanewise GPU", cold=5, warm=None),
}
MEASURES = CPU | GPU
GROUPS = {"cpu": CPU, "gpu": GPU}
