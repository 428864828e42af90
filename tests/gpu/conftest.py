import pytest

import lanewise as lw
from lanewise.config import settings


@pytest.fixture
def coarsened(monkeypatch, device):
    """Makes each thread run four work-items, as it does by itself only in a large launch."""
    monkeypatch.setattr(settings, "options", settings.options._replace(lanes=4))


@pytest.fixture
def real_gpu(device):
    if device.kind != "gpu":
        pytest.skip("this would take too long on a CPU")
    return device


@pytest.fixture
def cuda():
    try:
        return lw.get_device("cuda")
    except lw.DeviceError as error:
        pytest.skip(" ".join(error.message.split()))
