"""What the C programs and the CUDA programs share."""

from pathlib import Path

import numpy as np

from benchmarks import workloads


def c_source(name):
    """A file of this folder, after the workloads' constants as macros."""
    macros = [
        f"#define {key} ({float(value)!r}f)"
        if isinstance(value, np.float32)
        else f"#define {key} {value}"
        for key, value in vars(workloads).items()
        if key.isupper() and isinstance(value, int | np.float32)
    ]
    return "\n".join([*macros, Path(__file__).with_name(name).read_text()])


def grid_and_block(step):
    """A step's launch in CUDA's order, fastest dimension first, with the customary block sizes."""
    block = step.group or ((min(256, step.size[0]),) if len(step.size) == 1 else (8, 32))
    grid = [workloads.groups(size, threads) for size, threads in zip(step.size, block, strict=True)]
    return tuple(reversed(grid)), tuple(reversed(block))
