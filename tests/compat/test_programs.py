"""Whole numba-dpex programs, each about a way in which kernel compilers have gone wrong."""

import runpy
from pathlib import Path

import pytest

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.py"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_program_passes_its_own_checks(stand_ins, device, program):
    runpy.run_path(str(program), run_name="__main__")
