"""Runs one launch with every check watching."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lanewise.backends.interp.invocation import Invocation
from lanewise.backends.interp.machine import Machine
from lanewise.errors import BarrierError
from lanewise.ir import nodes as ir
from lanewise.tools.sanitizer.divergence import DivergenceWitness
from lanewise.tools.sanitizer.findings import Findings
from lanewise.tools.sanitizer.ordering import Ordering
from lanewise.tools.sanitizer.races import RaceFinder
from lanewise.tools.sanitizer.unwritten import UnwrittenFinder


def sanitize(
    launch: Invocation, findings: Findings, unwritten: Mapping[ir.Buffer, np.ndarray]
) -> None:
    """Adds races and unwritten reads to `findings`, and raises what any device would raise."""
    ordering, witness = Ordering(launch), DivergenceWitness(launch)
    races = RaceFinder(launch, ordering, findings)
    reads = UnwrittenFinder(launch, unwritten, findings)
    try:
        Machine(launch, [ordering, races, reads, witness]).run()
    except BarrierError as error:
        raise witness.explain(error) from None
    for pair in races.same_values.values():
        findings.same_value(*pair)
