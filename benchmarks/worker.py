"""One contestant, in a process of its own: reads a command a line and answers in JSON.

This module imports little, so that a first call pays for all that it loads.
"""

import copy
import importlib
import json
import os
import sys
import time

import numpy as np

from benchmarks.runners import Unavailable
from benchmarks.workload import Workload, check_program, load, rebind

BATCH_SECONDS = 1e-3  # shorter runs are timed many at once


class KernelJob:
    def __init__(self, runner, workload, scale):
        make = getattr(load(workload.path), f"bench_{workload.name}")
        self.runner, self.steps = runner, make(scale, np.random.default_rng(0))
        launches = next(self.steps)
        self.launches = launches if isinstance(launches, list) else [launches]
        self.arrays = {}  # by id: the host's array, and the contestant's copy
        self.calls = [runner.bind(launch, self.arguments(launch)) for launch in self.launches]

    def arguments(self, launch):
        for arg in launch.args:
            if isinstance(arg, np.ndarray) and id(arg) not in self.arrays:
                self.arrays[id(arg)] = arg, self.runner.upload(arg)
        return [self.arrays[id(arg)][1] if id(arg) in self.arrays else arg for arg in launch.args]

    def run(self, clock, repeats=1):
        calls = self.calls * repeats
        start = clock()
        for call in calls:
            call()
        return (clock() - start) / repeats

    def check(self):
        for host, uploaded in self.arrays.values():
            host[...] = self.runner.download(uploaded)
        next(self.steps, None)


class ProgramJob:
    def __init__(self, runner, workload, scale):
        table = getattr(load(workload.path), workload.batch)
        (self.source,) = (function for function in table if function.__name__ == workload.name)
        self.function, self.args = runner.parallel(self.source), table[self.source]

    def run(self, clock, repeats=1):
        """Runs just once, since each call needs fresh arguments."""
        args = copy.deepcopy(self.args)
        start = clock()
        self.result = self.function(*args)
        return clock() - start

    def check(self):
        plain = rebind(self.source, lambda helper: helper, prange=range)
        expected = plain(*copy.deepcopy(self.args))
        check_program(self.result, expected)


class Worker:
    def start(self, module, options, one_core):
        if one_core:  # before any library counts the cores
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        self.clock = time.process_time if one_core else time.perf_counter
        self.runner = importlib.import_module(f"benchmarks.runners.{module}").Runner(**options)

    def load(self, workload, scale):
        self.job = None  # frees the last one's arrays
        workload = Workload(*workload)
        kind = ProgramJob if workload.batch in ("LOOPS", "ARRAYS") else KernelJob
        self.job = kind(self.runner, workload, scale)

    def run(self):
        return self.job.run(self.clock)

    def check(self):
        self.job.check()

    def best(self, seconds):
        """The job's best time in a turn of about so many seconds."""
        end = self.clock() + seconds
        best = self.run()
        while self.clock() < end:
            best = min(best, self.job.run(self.clock, max(1, int(BATCH_SECONDS / best))))
        return best


def main():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a peer prints is no answer
    worker = Worker()
    for line in sys.stdin:
        command, *args = json.loads(line)
        try:
            answer = {"value": getattr(worker, command)(*args)}
        except Exception as error:
            missing = command == "start" and isinstance(error, ModuleNotFoundError)
            if missing or isinstance(error, Unavailable):
                answer = {"unavailable": str(error)}
            else:
                answer = {"error": f"{type(error).__name__}: {str(error).strip()}"[:1500]}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
