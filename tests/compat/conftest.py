"""The stand-in modules, as fixtures. They are taken away again, so no other test meets them."""

import importlib
import sys

import pytest

import lanewise.compat


@pytest.fixture(scope="module")
def stand_ins():
    finders = list(sys.meta_path)
    lanewise.compat.install()
    yield
    sys.meta_path[:] = finders
    for name, module in list(sys.modules.items()):
        if getattr(getattr(module, "__spec__", None), "origin", None) == "lanewise.compat":
            del sys.modules[name]


def _module(name):
    return pytest.fixture(lambda stand_ins: importlib.import_module(name))


dpex, kapi = _module("numba_dpex"), _module("numba_dpex.kernel_api")
dpctl, dpt, dpnp = _module("dpctl"), _module("dpctl.tensor"), _module("dpnp")
numba = _module("numba")
