"""`pytest --lanewise-check`: runs a test suite under the sanitizer."""

from __future__ import annotations

from collections.abc import Generator

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--lanewise-check",
        action="store_true",
        help="run every lanewise launch under the sanitizer, and fail a test if it finds an error",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("lanewise_check"):
        config.pluginmanager.register(_Sanitizer())


class _Sanitizer:
    """Checks each phase of a test by itself. What is known of `empty` arrays carries over."""

    def __init__(self) -> None:
        from lanewise.debug.sanitizer.empty import EmptyMemory

        self._empty = EmptyMemory()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        from lanewise.debug.check import Check

        __tracebackhide__ = True
        with Check(self._empty):
            return (yield)

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call
