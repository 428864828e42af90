"""The CPU back end on processors and systems other than the one at hand."""

import re

import llvmlite.binding as llvm
import numpy as np
import pytest

import lanewise as lw
from lanewise.backends.native import loader, machine
from lanewise.config import Options, settings
from lanewise.errors import InternalError

AVX512 = machine.Processor("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx512f,+avx512bw")
pytestmark = pytest.mark.skipif(not loader.LINKS_ITSELF, reason="needs x86-64 Linux")


def mixed(item, x, flags, out):
    i, lid = item.get_global_id(0), item.get_local_id(0)
    tile = lw.local_array(24, x.dtype)
    tile[lid] = np.floor(x[i] * x[i] + 0.5) if flags[i] else x[-i]
    lw.barrier()
    count = int(tile[23 - lid])
    while count % 5:
        count += 1
    out[2 * i] = count


def check():
    x, flags = np.arange(72, dtype=np.float32), np.arange(72) % 3 == 0
    tiles = np.where(flags, x * x, x[-np.arange(72)]).reshape(3, 24)[:, ::-1]
    out = np.zeros(144, np.int16)
    lw.kernel(mixed)[72, 24](x, flags, out)
    np.testing.assert_array_equal(out[::2], -(-tiles.ravel() // 5) * 5)


@pytest.fixture(autouse=True)
def _uncached(monkeypatch):
    for name, value in {"device": "cpu", "options": Options(), "cache_dir": None}.items():
        monkeypatch.setattr(settings, name, value)
    check()  # so that the pool is built for the real processor
    yield
    machine._machine.cache_clear()


def test_a_processor_with_no_masks_fma_or_rounding_gets_the_same_results(monkeypatch):
    baseline = machine.host()._replace(cpu="x86-64", features="")
    monkeypatch.setattr(machine, "host", lambda: baseline)
    check()


def test_llvm_can_load_the_code_where_we_cannot(monkeypatch):
    monkeypatch.setattr(loader, "LINKS_ITSELF", False)
    monkeypatch.setattr(machine, "_POSITION_INDEPENDENT", {"jit": True})
    machine._machine.cache_clear()
    check()


@pytest.mark.parametrize(
    ("other", "register"),
    [
        (AVX512, "zmm"),
        (machine.Processor("aarch64-unknown-linux-gnu", "neoverse-n1", ""), ".4s"),
    ],
)
def test_other_processors_get_vector_code(monkeypatch, other, register):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    monkeypatch.setattr(machine, "host", lambda: other)
    args = np.ones(72, np.float32), np.ones(72, bool), np.ones(144, np.int16)
    assert register in lw.kernel(mixed).inspect((72, 24), *args).assembly


def test_code_that_calls_an_unlisted_function_is_refused():
    text = "declare float @sinf(float)\ndefine float @f(float %x) {\n"
    text += "%y = call float @sinf(float %x)\nret float %y }"
    with pytest.raises(InternalError, match="`sinf`"):
        loader.load(machine.generate(text, machine.host(), optimize=False), {})


def blend_bits(item, a, b, out):
    i = item.get_id(0)
    x, y = a[i] * 3, b[i] * 3
    out[i] = x & -32 | y & 31 if y < 7 else x


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_select_is_not_merged_into_a_blend_of_bits(monkeypatch, dtype):
    a, b = np.random.default_rng(0).integers(-999, 999, (2, 200), dtype)
    out = np.zeros_like(a)
    lw.kernel(blend_bits)[200](a, b, out)
    np.testing.assert_array_equal(out, np.where(b * 3 < 7, a * 3 & -32 | b * 3 & 31, a * 3))

    monkeypatch.setattr(machine, "host", lambda: AVX512)
    assembly = lw.kernel(blend_bits).inspect(200, a, b, out).assembly
    assert "vpternlog" in assembly
    assert not re.search(r"vpternlog.*\{%k", assembly)


def test_the_stack_is_aligned_for_spills_of_whole_cache_lines(monkeypatch):
    monkeypatch.setattr(machine, "host", lambda: AVX512)
    a = np.zeros(200, np.int32)
    assert re.search(
        r"andq\s+\$-64, %rsp", lw.kernel(blend_bits).inspect(200, a, a, a + 1).assembly
    )
