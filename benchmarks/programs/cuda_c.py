"""Runs plain.cu through CuPy's RawKernel."""

import cupy
import numpy as np

from benchmarks.programs.common import c_source, grid_and_block

module = cupy.RawModule(code=c_source("plain.cu"))
download = cupy.asnumpy


def upload(array):
    on_device = cupy.empty(array.shape, array.dtype)
    on_device.set(array)  # unlike cupy.asarray, this pins no second copy on the host
    return on_device


def bind(step, args):
    kernel, wait = module.get_function(step.kernel), cupy.cuda.Stream.null.synchronize
    grid, block = grid_and_block(step)
    args = (*args, *map(np.int32, step.extents))

    def run():
        kernel(grid, block, args)
        wait()

    return run
