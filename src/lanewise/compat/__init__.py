"""Runs programs written for numba-dpex, dpctl, dpnp and `numba.cuda`, unchanged."""

from __future__ import annotations

__all__ = ["install"]


def install(*, numba_cuda: bool = False) -> None:
    """Makes `numba_dpex`, `dpctl`, `dpctl.tensor` and `dpnp` importable in this process.

    They take the place of any installed packages of those names. If Numba is absent, a small
    `numba` stands in for it too. numba-dpex's environment variables become our settings.
    Calling this again does nothing.

    Args:
        numba_cuda: Whether `numba.cuda` becomes lanewise's too. A real Numba keeps the rest.

    Raises:
        ImportError: If one of the real packages is imported already.
    """
    from lanewise.compat import environment, importer

    if not importer.is_installed():
        importer.refuse_real_packages()
        environment.apply()
        importer.install()
    if numba_cuda:
        importer.install_numba_cuda()
