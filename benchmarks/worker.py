"""One contestant, in a process of its own: reads a command a line and answers in JSON.

This module imports little, so that a first call pays for all that it loads.
"""

import importlib
import json
import os
import sys
import time
from functools import partial

import numpy as np

from benchmarks.workloads import WORKLOADS, Step

BATCH_SECONDS = 1e-3  # shorter runs are timed many at once


class Worker:
    def start(self, program, kernel_options):
        """`kernel_options` is None for a peer. Otherwise lanewise stands in for numba-dpex."""
        if kernel_options is not None:
            import lanewise as lw
            import lanewise.compat

            try:
                lw.empty(1)
            except lw.DeviceError as error:
                raise ModuleNotFoundError(error.message) from None
            lanewise.compat.install()
            dpex = importlib.import_module("numba_dpex")
            dpex.kernel = partial(dpex.kernel, **kernel_options)
        self.program = importlib.import_module(f"benchmarks.programs.{program}")

    def load(self, workload, folder):
        with open(os.path.join(folder, "job.json")) as file:
            inputs, outputs, steps = json.load(file)
        self.workload = WORKLOADS[workload]
        # Copy on write: all contestants share the pages, and none meets a read-only array.
        mapped = {name: np.load(os.path.join(folder, f"{name}.npy"), "c") for name in inputs}
        self.inputs = {name: np.asarray(array)[()] for name, array in mapped.items()}
        self.outputs = {
            name: self.program.upload(np.zeros(*spec)) for name, spec in outputs.items()
        }
        self.values = self.outputs | {
            name: self.program.upload(value) if value.ndim else value
            for name, value in self.inputs.items()
        }
        steps = [Step(*step) for step in steps]
        self.calls = [
            self.program.bind(step, [self.values[name] for name in step.args]) for step in steps
        ]

    def run(self, repeats=1):
        """The mean time of the job."""
        calls = self.calls * repeats
        start = time.perf_counter()
        for call in calls:
            call()
        return (time.perf_counter() - start) / repeats

    def best(self, seconds):
        """The job's best time in a turn of about so many seconds."""
        end = time.perf_counter() + seconds
        best = self.run()
        while time.perf_counter() < end:
            best = min(best, self.run(max(1, int(BATCH_SECONDS / best))))
        return best

    def check(self):
        """Checks the results and frees the arrays."""
        results = {name: self.program.download(array) for name, array in self.outputs.items()}
        self.workload.check(**self.inputs, **results)
        del self.inputs, self.outputs, self.values, self.calls


def main():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a peer prints is no answer
    worker = Worker()
    for line in sys.stdin:
        command, *args = json.loads(line)
        try:
            answer = {"value": getattr(worker, command)(*args)}
        except Exception as error:
            absent = command == "start" and isinstance(error, ModuleNotFoundError)
            answer = {"error": f"{type(error).__name__}: {error}"[:1500], "absent": absent}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
