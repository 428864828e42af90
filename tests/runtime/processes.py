"""Runs small programs in processes of their own."""

import os
import subprocess
import sys
import textwrap

PRELUDE = """\
import os, sys, time
import numpy as np
import lanewise as lw

@lw.kernel
def squares(item, out):
    out[item.get_id(0)] = item.get_id(0) ** 2

@lw.kernel
def spin(item, flag):
    while lw.atomic_load(flag, 0) == 0:
        pass

def works(n=1_000_000):
    out = np.empty(n, np.int64)
    squares[n](out)
    return bool((out == np.arange(n) ** 2).all())

"""


def script(folder, body):
    """A file that holds the prelude and then `body`."""
    path = folder / "program.py"
    path.write_text(PRELUDE + textwrap.dedent(body))
    return path


def start(*arguments, cwd=None, **environment):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, "LANEWISE_DEVICE": "cpu", **environment},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """The exit status, the output and the error output."""
    try:
        output, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    return process.returncode, output, errors


def python(*arguments, **options):
    return finish(start(*arguments, **options))
