"""The generated C: what a reader finds in it, and what a kernel does not pay for."""

import math
import re

import numpy as np
import pytest

import lanewise as lw

pytestmark = pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)


@lw.kernel
def scale(item, prices, rate, out):
    i = item.get_id(0)
    discounted = prices[i] * rate
    out[i] = discounted


def test_source_has_the_users_names_and_lines(device):
    x = lw.zeros(8, np.float32)
    source = scale.inspect(8, x, 0.5, lw.zeros_like(x)).source
    assert re.search(r'#line \d+ ".*test_source.py"', source)
    line = scale.__wrapped__.__code__.co_firstlineno + 3
    assert re.search(rf"#line {line}\b[^#]*discounted_ = ", source)
    assert "prices_[" in source


def test_only_a_launch_that_can_fail_gets_a_report(device):
    x = lw.zeros(8, np.float32)
    assert "report" not in scale.inspect(8, x, 0.5, lw.zeros_like(x)).source
    assert "report" in scale.inspect(9, x, 0.5, lw.zeros_like(x)).source


def test_a_barrier_does_not_promise_that_warps_are_whole(device):
    @lw.kernel
    def after_a_check(item, x):
        if item.get_local_id(0) % 3:
            x[x[item.get_global_id(0)]] = 0
        lw.barrier()

    source = after_a_check.inspect(lw.NdRange(70, 35), lw.zeros(70, np.int32)).source
    assert "barrier" in source.partition("after_a_check_")[2]
    assert "__syncthreads" not in source


def test_only_disjoint_arrays_are_restricted(device):
    x = lw.zeros(9, np.float32)
    assert "restrict" in scale.inspect(8, x, 0.5, lw.zeros_like(x)).source
    assert "restrict" not in scale.inspect(8, x, 0.5, x).source


@pytest.mark.parametrize("order, fastest", [("C", 1), ("F", 0)])
def test_the_contiguous_dimension_is_the_fastest(device, order, fastest):
    @lw.kernel
    def double(item, x):
        x[item.get_id(0), item.get_id(1)] *= 2

    source = double.inspect((64, 64, 1), np.zeros((64, 64), order=order)).source
    assert re.search(rf"global_id{fastest}_ = .*(blockIdx\.x|get_group_id\(0\))", source)


def test_names_and_strings_stay_text(device, capsys):
    source = """
def __global__(int, float, größe, M_PI, launch, item, _1):
    restrict = float[0] + größe + M_PI + launch + item + _1
    print("%s \\\\ */ \\" ??/", restrict)
    float[0] = restrict
"""
    names = {}
    exec(compile(source, 'a "b"\\??/\n#error ü.py', "exec"), names)
    x = np.ones(1, np.int64)
    lw.kernel(names["__global__"], source=source)[1](x, 2, 3, 4, 5, 6)
    assert x[0] == 21
    assert capsys.readouterr().out == '%s \\ */ " ??/ 21\n'


def test_resource_use_is_shown(real_gpu):
    @lw.kernel
    def mirror(item, x):
        tile = lw.local_array(64, np.float32)
        i = item.get_local_id(0)
        tile[i] = x[i]
        lw.barrier()
        x[i] = tile[63 - i]

    inspection = mirror.inspect(lw.NdRange(64, 64), lw.zeros(64, np.float32))
    assert 256 <= inspection.local_memory < 512
    if real_gpu.vendor.startswith("NVIDIA"):
        assert "ld.shared" in inspection.assembly
    if real_gpu.backend == "cuda":
        assert 0 < inspection.registers <= 32


def test_a_device_without_float64_is_never_sent_any(device, monkeypatch):
    monkeypatch.setattr(device, "limits", device.limits._replace(float64=False))

    @lw.kernel
    def soften(item, x, rate):
        i = item.get_id(0)
        x[i] = math.sqrt(x[i]) * 0.5 + rate * i

    x = np.arange(8, dtype=np.float32) ** 2
    body = soften.inspect(8, x, 0.25).source.partition("lw_launch;")[2]
    assert "float" in body and "double" not in body
    soften[8](x, 0.25)
    np.testing.assert_array_equal(x, 0.75 * np.arange(8))
    with pytest.raises(lw.CompileError, match="float64"):
        soften[8](np.ones(8), 0.25)
