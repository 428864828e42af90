"""Numba's typing rules, which the results of numba-dpex programs depend on."""

from lanewise.frontend.numba_rules import NUMBA, NumbaDialect

__all__ = ["NUMBA", "NumbaDialect"]  # released pickles name this module
