"""Runs contestants in their own processes: prepared together, timed one at a time."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.workloads import WORKLOADS

ROOT = Path(__file__).parent.parent
TURN_SECONDS = 0.05
SETTLE_SECONDS = 0.02  # for the last contestant's threads to stop spinning
FIRST_CALL_SCALE = 0.02  # small, so that the run hardly blurs the time to compile
BYTES_PER_SCALE = 500e6  # of all the inputs, rounded up


class Contestant(NamedTuple):
    name: str
    program: str  # a module of `programs`
    python: str
    environment: dict[str, str]
    kernel_options: dict | None = None  # None for a peer


class Process:
    """A worker. After a failure it is dead, has told the arena why, and answers None."""

    def __init__(self, arena, contestant, **environment):
        self.arena, self.name, self.task = arena, contestant.name, "start"
        descriptor, self.log = tempfile.mkstemp(dir=arena.folder)
        self.child = subprocess.Popen(
            [contestant.python, "-W", "ignore", "-m", "benchmarks.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=descriptor,
            text=True,
            cwd=ROOT,
            env=os.environ | contestant.environment | environment,
        )
        os.close(descriptor)
        self.ask("start", contestant.program, contestant.kernel_options)

    @property
    def alive(self):
        return self.child.returncode is None

    def ask(self, *command):
        if not self.alive:
            return None
        watchdog = threading.Timer(self.arena.timeout, self.child.kill)
        watchdog.start()
        try:
            print(json.dumps(command), file=self.child.stdin, flush=True)
            answer = json.loads(self.child.stdout.readline())
        except (OSError, ValueError):
            how = "timed out" if watchdog.finished.is_set() else "died"
            log = Path(self.log).read_text(errors="replace")[-1000:]
            answer = {"error": f"{how} in `{command[0]}`\n{log}".strip(), "absent": False}
        finally:
            watchdog.cancel()
        if "error" not in answer:
            return answer["value"]
        self.close()
        if answer["absent"]:
            self.arena.absent[self.name] = " ".join(answer["error"].split()[1:])
        else:
            self.arena.fail(f"{self.name}, {self.task}: {answer['error']}")
        return None

    def load(self, workload, folder):
        self.task = workload
        self.ask("load", workload, str(folder))

    def close(self):
        if self.alive:
            self.child.kill()
            self.child.communicate()


def together(function, items):
    items = list(items)
    with ThreadPoolExecutor(max(1, len(items))) as pool:
        return list(pool.map(function, items))


def progress(text):
    print(text, file=sys.stderr, flush=True)


def scratch_folder(scale):
    """A temporary folder, in memory if the data fits there."""
    memory = "/dev/shm"
    fits = os.path.isdir(memory) and shutil.disk_usage(memory).free > 1e9 + scale * BYTES_PER_SCALE
    return tempfile.TemporaryDirectory(prefix="lanewise-benchmark-", dir=memory if fits else None)


class Arena:
    def __init__(self, folder, rounds, timeout):
        self.folder, self.rounds, self.timeout = Path(folder), rounds, timeout
        self.absent = {}  # why each contestant that is not installed is not
        self.failures = []

    def fail(self, message):
        self.failures.append(message)
        progress(f"FAILED {message}")

    def data(self, workload, scale):
        """The folder that holds a job, made on first use."""
        folder = self.folder / f"{workload}-{scale}"
        if not folder.exists():
            folder.mkdir()
            job = WORKLOADS[workload].make(scale, np.random.default_rng(0))
            for name, value in job.inputs.items():
                np.save(folder / f"{name}.npy", value)
            (folder / "job.json").write_text(json.dumps([list(job.inputs), job.outputs, job.steps]))
        return folder

    def race(self, entries, scale):
        """The best time of each (contestant's name, workload) that gave the right results.

        `entries` lists the contestants of each workload.
        """
        processes, times = {}, {}

        def enter(contestant):
            process = processes.get(contestant.name)
            if not (process and process.alive) and contestant.name not in self.absent:
                process = processes[contestant.name] = Process(self, contestant)
            return process

        try:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                folders = {name: pool.submit(self.data, name, scale) for name in entries}
                together(enter, {c.name: c for field in entries.values() for c in field}.values())
            for workload, contestants in entries.items():
                field = [process for process in together(enter, contestants) if process]
                times |= self._heat(field, workload, folders[workload].result())
        finally:
            together(Process.close, processes.values())
        return times

    def _heat(self, field, workload, folder):
        together(lambda process: (process.load(workload, folder), process.ask("run")), field)
        turns = {process: [] for process in field}
        for _ in range(self.rounds):
            for process in field:
                time.sleep(SETTLE_SECONDS)
                turns[process].append(process.ask("best", TURN_SECONDS))
        together(lambda process: process.ask("check"), field)
        best = {process.name: min(turns[process]) for process in field if process.alive}
        progress(
            f"{workload}: " + ", ".join(f"{name} {1e3 * t:.4g} ms" for name, t in best.items())
        )
        return {(name, workload): seconds for name, seconds in best.items()}

    def first_calls(self, contestant, workloads):
        """Each workload's first call less its second, in a new process.

        Each has a cache of its own, which is empty the first time that this is called.
        """

        def prepare(workload):
            cache = str(self.folder / "caches" / contestant.name / workload)
            process = Process(
                self, contestant, LANEWISE_CACHE_DIR=cache, CUDA_CACHE_PATH=f"{cache}-cuda"
            )
            process.load(workload, self.data(workload, FIRST_CALL_SCALE))
            return process

        if contestant.name in self.absent:
            return {}
        progress(f"first calls: {contestant.name}")
        processes = dict(zip(workloads, together(prepare, workloads), strict=True))
        try:
            runs = {name: (p.ask("run"), p.ask("run")) for name, p in processes.items()}
            together(lambda process: process.ask("check"), processes.values())
            return {name: runs[name][0] - runs[name][1] for name, p in processes.items() if p.alive}
        finally:
            together(Process.close, processes.values())

    def output(self, *arguments, **environment):
        """What a new Python process prints, read as JSON."""
        command = [sys.executable, *arguments]
        return json.loads(
            subprocess.check_output(
                command, cwd=ROOT, env=os.environ | environment, timeout=self.timeout
            )
        )
