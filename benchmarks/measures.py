"""What is measured, against whom, and the target for each."""

import subprocess
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.contestants import CORES, DPEX_TARGETS, ISPC_TARGETS, contestants
from benchmarks.growth import SHAPES
from benchmarks.kernels.tuned import triad_size
from benchmarks.report import Comparison
from benchmarks.workload import Workload, find

HERE = Path(__file__).parent
CPU, GPU = ("dpex typing", "native typing"), ("GPU, dpex typing", "GPU, native typing")
COMPUTE_BOUND = "black_scholes", "kmeans_assign", "mandelbrot", "nbody", "pairwise_distance"
LAUNCH = Workload("launch", "", str(HERE / "kernels/tuned.py"))


class Bench:
    """The contestants, and the workloads that the command line chose."""

    def __init__(self, arena, options):
        self.arena, self.options, self.field = arena, options, contestants(options)
        self.kernels, self.programs = [], []
        for path in options.path or [HERE / "kernels", HERE / "programs"]:
            kernels, programs = find(path)
            self.kernels += [kernel for kernel in kernels if kernel.name != LAUNCH.name]
            self.programs += programs

    def chosen(self, workloads, usual=()):
        """Those that `--only` names, or else those that `usual` names, or else all."""
        names = set(self.options.only or (() if self.options.path else usual))
        return [w for w in workloads if not names or names & {w.name, w.batch}]

    def race(self, names, workloads, caches=None, needed=()):
        return self.arena.race([self.field[name] for name in names], workloads, caches, needed)


def comparison(title, columns, workloads, results, **targets):
    batches = {workload.name: workload.batch for workload in workloads}
    errors = {
        row: f"{name}: {error}"
        for name, found in results.errors.items()
        for row, error in found.items()
        if row in batches
    }
    return Comparison(title, columns, batches, errors, **targets)


def versus(bench, peer, ours=CPU, usual=(), variants=(), workloads=None, **targets):
    """Run time against a peer, or against the best of its variants."""
    workloads, variants = workloads or bench.chosen(bench.kernels, usual), variants or [peer]
    results = bench.race([*variants, *ours], workloads, needed=variants)
    theirs = {}
    for name in variants:
        theirs |= {row: min(t, theirs.get(row, t)) for row, t in results.best[name].items()}
    columns = {peer: theirs} | {name: results.best[name] for name in ours}
    yield comparison(f"Run time against {peer}", columns, workloads, results, **targets)


def typings(bench):
    yield from versus(bench, CPU[0], CPU[1:])


def checks(bench):
    workloads, names = bench.chosen(bench.kernels), (CPU[0], "unchecked")
    results = bench.race(names, workloads)
    columns = {"checked": results.best[CPU[0]], "unchecked": results.best["unchecked"]}
    targets = {"mean": 1.05, "each": 1.2, "at_most": True}
    yield comparison("Cost of bounds checks", columns, workloads, results, **targets)


def first_call(bench, peer, ours, empty, warm=None, usual=()):
    workloads = bench.chosen(bench.kernels, usual)
    results = bench.race([peer, *ours], workloads, caches=peer, needed=[peer])
    theirs = {peer: results.first_less_best(peer)}
    for state, target in ("empty", empty), ("warm", warm):
        if state == "warm":
            results = bench.race(ours, [w for w in workloads if w.name in theirs[peer]], peer)
        columns = theirs | {name: results.first_less_best(name) for name in ours}
        title = f"First call less the run itself, {state} cache, against {peer}"
        yield comparison(title, columns, workloads, results, mean=target)


def programs(bench):
    workloads, names = bench.chosen(bench.programs), ("Numba", "lanewise")
    results = bench.race(names, workloads, caches="programs")
    for table, mean, each in ("LOOPS", 1, 0.5), ("ARRAYS", 2, 0.9):
        rows = [workload for workload in workloads if workload.batch == table]
        columns = {name: results.best[name] for name in names}
        yield comparison(f"{table}: run time", columns, rows, results, mean=mean, each=each)
    columns = {name: results.first[name] for name in names}
    title = "Programs: the whole first call, with an empty cache"
    yield comparison(title, columns, workloads, results, mean=5)


def growth(bench):
    costs, errors = {10: {}, 1: {}}, {}
    shapes = [name for name in SHAPES if name in (bench.options.only or SHAPES)]
    for name in shapes:
        size = max(1, round(SHAPES[name].size * bench.options.scale))
        for times in 1, 10:
            cache = str(bench.arena.folder / f"growth-{name}-{times}")
            arguments = "-m", "benchmarks.growth", name, str(times * size)
            try:
                costs[times][name] = bench.arena.output(*arguments, LANEWISE_CACHE_DIR=cache)
            except subprocess.SubprocessError as error:
                errors[name] = f"{type(error).__name__} at size {times * size}"
                bench.arena.fail(f"{name}: {error}")
    for at, (what, unit) in enumerate([("Compile time", "s"), ("Memory", "B")]):
        columns = {
            label: {row: cost[at] for row, cost in costs[times].items()}
            for label, times in (("large", 10), ("small", 1))
        }
        title = f"{what} of a kernel 10 times as large"
        rows = dict.fromkeys(shapes, "")
        yield Comparison(title, columns, rows, errors, each=12, at_most=True, unit=unit)


def import_time(bench):
    code = "from time import perf_counter as now; start = now(); import {}; print(now() - start)"
    modules = "lanewise", "numpy"
    turns = [
        [bench.arena.output("-c", code.format(name)) for name in modules]
        for _ in range(2 * bench.options.rounds)
    ]
    columns = {name: {"import": min(turn[at] for turn in turns)} for at, name in enumerate(modules)}
    yield Comparison("Import, against NumPy's", columns, {"import": ""}, {}, 1.5, at_most=True)


def scaling(bench):
    workloads = bench.chosen(bench.kernels, COMPUTE_BOUND)
    results = bench.race(["1 core", CPU[0], "OpenMP, 1 core", "OpenMP"], workloads)

    def speed_up(title, one, many):
        columns = {"1 core": results.best[one], "all cores": results.best[many]}
        return comparison(f"{CORES} cores against 1: {title}", columns, workloads, results)

    openmp = speed_up("OpenMP C", "OpenMP, 1 core", "OpenMP")
    reached = geometric_mean(openmp.ratios()["all cores"].values() or [CORES])
    yield speed_up("lanewise", "1 core", CPU[0])._replace(mean=min(0.75 * CORES, reached))
    yield openmp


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
    workloads = [LAUNCH._replace(name="triad")]
    results = bench.race(GPU[:1], workloads)
    if seconds := results.best[GPU[0]].get("triad"):
        rated = 1e9 * bench.options.bandwidth if bench.options.bandwidth else rated_bandwidth()
        reached = 3 * 4 * triad_size(bench.options.scale) / seconds
        columns = {"reached": {"triad": reached}, "rated": {"triad": rated}}
        title = "Triad, against the rated bandwidth"
        yield comparison(title, columns, workloads, results, mean=0.85, unit="B/s")


class Measure(NamedTuple):
    summary: str
    compare: Callable[[Bench], Iterable[Comparison]]


def against(summary, peer, **options):
    return Measure(summary, partial(versus, peer=peer, **options))


ON_THE_CPU = {
    "dpex": against(
        "Run time against numba-dpex", "numba-dpex", variants=DPEX_TARGETS, mean=2, each=0.95
    ),
    "dpex-known": against(
        "The same for the batches `tuned` and `further`, which have a higher target",
        "numba-dpex",
        variants=DPEX_TARGETS,
        usual=("tuned", "further"),
        mean=2.6,
        each=1,
    ),
    "ispc": against(
        "Against the best of ISPC's targets", "ISPC", variants=ISPC_TARGETS, mean=1, each=0.8
    ),
    "ispc-alike": against(
        "The same where a second ISPC version keeps the kernel's float64s and its order of sums",
        "ISPC, alike",
        ours=CPU[:1],
        variants=[f"{target}, alike" for target in ISPC_TARGETS],
        each=0.8,
    ),
    "numba": against("Against the same loop under Numba's prange", "Numba", each=0.9),
    "taichi": against("Against Taichi", "Taichi", mean=1.5),
    "pocl": against("Against PoCL on our OpenCL output", "PoCL", ours=CPU[:1], mean=2),
    "typings": Measure("numba-dpex's typing against ours; needs no peer", typings),
    "checks": Measure("Cost of bounds checks", checks),
    "first-call": Measure(
        "First call against numba-dpex",
        partial(first_call, peer="numba-dpex", ours=CPU, empty=8, warm=20),
    ),
    "growth": Measure("Compile time and memory of a kernel 10 times as large", growth),
    "programs": Measure("Whole programs against Numba: run time and first call", programs),
    "launch": against(
        "Launch against numba-dpex", "numba-dpex", ours=CPU[:1], workloads=[LAUNCH], mean=20
    ),
    "import": Measure("Import, against NumPy's", import_time),
    "scaling": Measure("All cores against one, beside OpenMP C", scaling),
}
ON_A_GPU = {
    "triton": against("Memory-bound kernels against Triton", "Triton", ours=GPU, mean=1, each=0.9),
    "cuda-c": against("Against plain CUDA C", "CUDA C", ours=GPU, mean=1, each=0.85),
    "numba-cuda": against("Against numba-cuda", "numba-cuda", ours=GPU, mean=1.2),
    "bandwidth": Measure("Triad, against the rated bandwidth", bandwidth),
    "gpu-launch": against(
        "Launch and wait against CuPy", "CUDA C", ours=GPU[:1], workloads=[LAUNCH], mean=1
    ),
    "gpu-first-call": Measure(
        "First call against numba-cuda",
        partial(first_call, peer="numba-cuda", ours=GPU[:1], empty=5, usual=("tuned",)),
    ),
}
MEASURES = ON_THE_CPU | ON_A_GPU
GROUPS = {"cpu": ON_THE_CPU, "gpu": ON_A_GPU}
