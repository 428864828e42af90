import pytest

from lanewise.config import settings


@pytest.fixture
def reference(monkeypatch):
    """For behaviour that ends in the front end: only the interpreter runs it."""
    monkeypatch.setattr(settings, "device", "interp")
