"""Works through a range of seeds, and reports what fails."""

from __future__ import annotations

import ast
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from pprint import pformat
from typing import Any

import numpy as np

from fuzz import arrays, inputs, loops, refusals
from fuzz.fitting import prepare
from fuzz.kernels import Case, Sample, enlarged, generate
from fuzz.running import Setup
from fuzz.shrinking import shrink
from fuzz.verdicts import Finding, judge, targets_of
from fuzz.workers import Worker

_REFUSAL_EVERY, _LOOP_EVERY, _LARGE_EVERY = 8, 4, 8  # seeds
_ARRAYS_EVERY = 4


@dataclass
class Campaign:
    seeds: range
    devices: Sequence[str]
    jobs: int = 1
    seconds: float = float("inf")
    thorough: bool = False
    shrink_seconds: float = 60
    patience: float = 60
    max_findings: int = 20
    folder: Path | None = None  # for the reproducers

    counts: Counter[str] = field(default_factory=Counter)
    reports: list[str] = field(default_factory=list)
    _kinds: set[tuple[str, str]] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def run(self) -> None:
        self._deadline = time.monotonic() + self.seconds
        seeds = iter(self.seeds)
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                for job in [pool.submit(self._work, seeds) for _ in range(self.jobs)]:
                    job.result()
            finally:
                self._deadline = 0

    def _work(self, seeds: Iterator[int]) -> None:
        with Worker(self.patience) as worker:
            while time.monotonic() < self._deadline and len(self.reports) < self.max_findings:
                if (seed := next(seeds, None)) is None:
                    return
                case = worker.call(_prepare, seed)
                if isinstance(case, Finding):
                    self._report(seed, case, generate(seed).sample())
                    continue
                self._compare(worker, seed, case, "kernels")
                if seed % _LOOP_EVERY == 1:
                    self._compare(worker, seed, loops.generate(seed), "parallel functions")
                if seed % _ARRAYS_EVERY == 2:
                    self._compare(worker, seed, arrays.generate(seed), "array kernels")
                if seed % _LARGE_EVERY == 3 and (large := enlarged(seed, case)):
                    self._compare(worker, seed, large, "large kernels")
                if seed % _REFUSAL_EVERY == 0:
                    self._refuse(worker, seed, case.sample())

    def _compare(self, worker: Worker, seed: int, case: Case, what: str) -> None:
        finding = worker.call(judge, case.sample(), targets_of(self.devices, seed, self.thorough))
        with self._lock:
            self.counts.update({what: 1, "launches": len(case.launches)})
        if finding is None or (what == "array kernels" and arrays.REFUSAL in finding.detail):
            return
        if finding.kind.startswith("raises"):  # it says enough to tell that it is the same again
            if (key := (finding.target.device, finding.kind)) in self._kinds:
                self.counts.update(["repeated findings"])
                return
            self._kinds.add(key)
        findings = [finding]

        def still_fails(candidate: Case) -> bool:
            again = worker.call(judge, candidate.sample(), [finding.target])
            findings.extend([again] if again and again[:2] == finding[:2] else [])
            return again is findings[-1]

        if self.shrink_seconds and finding.kind != "hangs":
            case = shrink(case, still_fails, self.shrink_seconds)
        self._report(seed, findings[-1], case.sample())

    def _refuse(self, worker: Worker, seed: int, valid: Sample) -> None:
        for sample, line in refusals.generate(seed, valid):
            with self._lock:
                self.counts.update(["unsupported kernels" if line else "mangled kernels"])
            if finding := worker.call(refusals.judge, sample, line):
                self._report(seed, finding, sample)

    def _report(self, seed: int, finding: Finding, sample: Sample) -> None:
        report = reproducer(seed, finding, sample)
        with self._lock:
            self.reports.append(report)
            print(f"seed {seed}: {finding.target} {finding.kind}", flush=True)
            if self.folder:
                self.folder.mkdir(parents=True, exist_ok=True)
                (self.folder / f"seed_{seed}.py").write_text(report, encoding="utf-8")


def _prepare(seed: int, announce: Any) -> Case:
    return prepare(seed)


def reproducer(seed: int, finding: Finding, sample: Sample) -> str:
    """A file for `replay`. Its kernel may be edited."""
    notes = f"Seed {seed}: {finding.kind}\n{finding.detail}".splitlines()
    return (
        "".join(f"# {note}\n" for note in notes)
        + f'SOURCE = r"""\n{ast.unparse(ast.parse(sample.source))}\n"""\n'
        + f"TARGET = {finding.target!r}\nPARAMETERS = {sample.parameters}\nFMA = {sample.fma}\n"
        + f"LAUNCHES = {pformat(sample.launches, width=100)}\n"
    )


def replay(file: Path) -> Finding | None:
    """Runs a reproducer in this process, where a debugger can follow it."""
    names = {**vars(inputs), "Setup": Setup, "nan": np.nan, "inf": np.inf}
    names |= {"nanj": complex(0, np.nan), "infj": complex(0, np.inf)}
    exec(file.read_text(encoding="utf-8"), names)
    sample = Sample(names["SOURCE"], names["PARAMETERS"], names["FMA"], names["LAUNCHES"])
    return judge(sample, [names["TARGET"]])
