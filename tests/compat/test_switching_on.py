"""What `install()` changes in a process, and what it leaves alone."""

import os
import subprocess
import sys

import pytest


def output(code, **environment):
    inherited = {
        k: v for k, v in os.environ.items() if k not in ("LANEWISE_OPT", "LANEWISE_DEVICE")
    }
    command = [sys.executable, "-c", f"import sys, lanewise as lw\n{code}"]
    done = subprocess.run(command, env=inherited | environment, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_nothing_is_shadowed_until_install_and_nothing_is_compiled_on_import():
    code = """
import lanewise.compat, importlib.util as u
spec = u.find_spec("dpnp")
print(spec is not None and spec.origin == "lanewise.compat")
lw.compat.install(); lw.compat.install()
import dpnp, dpctl, numba_dpex
print(dpnp.__version__, dpctl.tensor.__version__, numba_dpex.__version__, "llvmlite" in sys.modules)
"""
    assert output(code) == "False\n0.15.0+lanewise 0.17.0+lanewise 0.23.0+lanewise False\n"


def test_an_installed_numba_is_left_alone_and_its_error_catches_ours(tmp_path):
    (tmp_path / "numba/core").mkdir(parents=True)
    (tmp_path / "numba/__init__.py").write_text("from numba.core.errors import TypingError")
    (tmp_path / "numba/core/errors.py").write_text("class TypingError(Exception): pass")
    code = """
lw.compat.install()
import pickle, numba, numba_dpex, dpnp
try:
    numba_dpex.kernel(lambda a: [a[0]].pop())[1](dpnp.zeros(1))
except numba.TypingError as error:
    print(hasattr(numba, "prange"), isinstance(pickle.loads(pickle.dumps(error)), lw.CompileError))
"""
    path = os.pathsep.join([str(tmp_path), *sys.path])
    assert output(code, PYTHONPATH=path) == "False True\n"


def test_the_real_packages_are_not_mixed_with_ours():
    code = "sys.modules['dpctl'] = type(sys)('dpctl')\nlw.compat.install()"
    assert "the real `dpctl` is imported already" in output(code)


@pytest.mark.parametrize(
    "environment, expected",
    [
        ({"NUMBA_OPT": "0", "NUMBA_DPEX_OPT": "1", "NUMBA_DPEX_ENABLE_CACHE": "0"}, "1 False cpu"),
        ({"NUMBA_OPT": "0", "ONEAPI_DEVICE_SELECTOR": "!cuda:*;opencl:cpu"}, "0 True cpu"),
        ({"NUMBA_OPT": "0", "LANEWISE_OPT": "2", "SYCL_DEVICE_FILTER": "interp"}, "2 True interp"),
        ({"SYCL_DEVICE_FILTER": "gpu:99"}, "no device matches the filter 'gpu:99'"),
        ({"SYCL_PI_TRACE": "-1"}, "lanewise: copy"),
    ],
)
def test_environment_variables_become_settings(environment, expected):
    code = """
from lanewise.config import settings
lw.compat.install()
import dpnp
print(settings.options.opt, bool(settings.cache_dir), lw.Array.device.fget(dpnp.ones(1)))
"""
    assert expected in output(code, **environment)


@pytest.mark.parametrize(
    "statement",
    [
        "from numba_dpex import spirv_generator",
        "import numba_dpex.core.descriptor",
        "import dpctl; dpctl.SyclContext",
        "import dpctl; dpctl.SyclQueue().sycl_context",
        "import dpnp; dpnp.no_such_function",
    ],
)
def test_a_missing_name_says_what_to_use(stand_ins, statement):
    with pytest.raises((ImportError, AttributeError), match=r"no stand-in for `.*`\nhelp: "):
        exec(statement, {})
