"""Runs one launch with all the checks."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lanewise.backends.interp.invocation import Invocation
from lanewise.backends.interp.machine import Machine
from lanewise.debug.sanitizer.divergence import DivergenceFinder
from lanewise.debug.sanitizer.findings import Findings
from lanewise.debug.sanitizer.ordering import Ordering
from lanewise.debug.sanitizer.races import RaceFinder
from lanewise.debug.sanitizer.unwritten import UnwrittenFinder
from lanewise.debug.sanitizer.wraps import WrapFinder, may_wrap
from lanewise.errors import BarrierError
from lanewise.ir import nodes as ir


def sanitize(
    launch: Invocation, findings: Findings, unwritten: Mapping[ir.Buffer, np.ndarray]
) -> None:
    """Adds races, unwritten reads and wraps to `findings`. Raises what any device would raise."""
    ordering, divergence = Ordering(launch), DivergenceFinder(launch)
    races = RaceFinder(launch, ordering, findings)
    reads = UnwrittenFinder(launch, unwritten, findings)
    wraps = [WrapFinder(launch, findings)] if may_wrap(launch.kernel) else []
    try:
        Machine(launch, [ordering, races, reads, divergence, *wraps]).run()
    except BarrierError as error:
        raise divergence.explain(error) from None
    for pair in races.same_values.values():
        findings.same_value(*pair)
