"""Private arrays that are large beside the CPU's memory."""

import sys

import numpy as np
import pytest
from runtime.processes import python, script

import lanewise as lw

on_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)


def hoarder(size, across_barrier):
    @lw.kernel
    def hoard(item, out):
        i = item.get_global_id(0)
        own = lw.private_array(size, np.uint8)
        own[size - 1 - i % 2] = i
        own[0] = 0
        if across_barrier:
            lw.barrier()
        out[i] = np.sin(np.float32(own[size - 1 - i % 2]))

    return hoard


@on_cpu
def test_the_far_end_of_a_large_private_array_is_reached(device):
    out = np.zeros(128, np.float32)
    hoarder(200_000_000, False)[128, 64](out)
    np.testing.assert_allclose(out, np.sin(np.arange(128)), atol=1e-6)


@on_cpu
def test_a_group_whose_private_arrays_do_not_fit_together_is_refused(device):
    limit = device.limits.global_memory
    size = limit // 100
    with pytest.raises(lw.ResourceError, match=f"`own` takes {size:,} bytes") as caught:
        hoarder(size, True)[128, 128](np.zeros(128, np.float32))
    assert caught.value.requested >= 128 * size and caught.value.limit == limit
    assert "private_array" in caught.value.span.text


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_a_private_array_that_cannot_be_allocated_is_named(tmp_path):
    body = """
        import resource

        @lw.kernel
        def hoard(item, out):
            own = lw.private_array(2**30, np.uint8)
            own[out[0]] = 1
            out[1] = own[out[1]]

        hoard[1](out := np.zeros(2, int))
        with open("/proc/self/statm") as file:
            room = int(file.read().split()[0]) * resource.getpagesize() + 2**29
        resource.setrlimit(resource.RLIMIT_AS, (room, room))
        try:
            hoard[1](out)
        except lw.OutOfMemoryError as error:
            print(error.requested >> 30, "`own`" in str(error), works(100))
    """
    assert python(script(tmp_path, body)) == (0, "1 True True\n", "")
