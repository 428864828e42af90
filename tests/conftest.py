"""The `device` fixture, which runs a test on each of the chosen devices that is present."""

import os
import signal

import pytest
from gpu.cuda_text import cuda_text_compiles  # noqa: F401  (a fixture for every test)

import lanewise as lw
from lanewise.config import settings

#: The devices under test, each with its optimisation level.
TARGETS = {
    "cpu": ("cpu", 3),
    "cpu-O0": ("cpu", 0),
    "interp": ("interp", 3),
    "opencl": ("opencl", 3),
    "cuda": ("cuda", 3),
}


def pytest_addoption(parser):
    parser.addoption(
        "--devices",
        default="cpu,interp,cuda",
        help=f"`all`, or some of {','.join(TARGETS)} (default: %(default)s)",
    )


def pytest_generate_tests(metafunc):
    marks = metafunc.definition.iter_markers("parametrize")
    if "device" in metafunc.fixturenames and not any("device" in mark.args[0] for mark in marks):
        chosen = metafunc.config.getoption("devices")
        names = list(TARGETS) if chosen == "all" else chosen.split(",")
        metafunc.parametrize("device", names, indirect=True)


@pytest.fixture(scope="session", autouse=True)
def _test_settings(tmp_path_factory):
    """Verifies the IR after every pass, and keeps the tests out of the user's cache."""
    settings.verify_ir = True
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    settings.cache_dir = os.environ["LANEWISE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def device(request, monkeypatch):
    """A device, which is the default one during the test."""
    name, opt = TARGETS.get(request.param, (request.param, 3))
    try:
        found = lw.get_device(name)
    except lw.DeviceError as error:
        if name == "opencl" and os.environ.get("CI", "").lower() == "true":
            pytest.fail(f"CI must test OpenCL, through PoCL: {error}")
        pytest.skip(" ".join(error.message.split()))
    monkeypatch.setattr(settings, "device", str(found))
    monkeypatch.setattr(settings, "options", settings.options._replace(opt=opt))
    return found


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Skips a test that needs 64-bit atomics, on a device that lacks them and says so."""
    try:
        return (yield)
    except lw.CompileError as error:
        device = item.funcargs.get("device")
        if device and not device.limits.atomic64 and "has no atomic operations" in error.message:
            pytest.skip(error.message)
        raise
