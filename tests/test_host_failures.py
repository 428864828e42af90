"""Serial loops whose trips run at once although one may fail. Plain Python gives every answer."""

import numpy as np
import pytest
from test_host_loops import define, outcome

import lanewise as lw
from lanewise.backends.cpu import axis
from lanewise.config import settings

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.parametrize("device", ["cpu"], indirect=True),
]

#: A late trip divides by zero at its first step, and an earlier one has a bad root at its last.
LOOP = """
for i in range(len(x)):
    level = float(x[i])
    for j in range(20):
        out[i] += math.sqrt(level - j) + 1 / (level - 100)
"""
GOOD = np.linspace(30, 60, 200)
BAD = np.concatenate([GOOD[:66], [18.5, 100], GOOD[68:]])


@pytest.mark.parametrize(
    "before, is_at_once",
    [
        ("out = np.zeros(len(x))", True),
        ("out = given.copy(); out[0] = out[1] * out.shape[0]; other = np.ones_like(out)", True),
        ("out = given * 2", True),
        ("out = given", False),
        ("out = given[::-1]", False),
        ("out = np.array(given, copy=False)", False),
        ("out = given.astype(float, copy=False)", False),
        ("out = np.zeros(len(x)); kept.append(out)", False),
        ("out = np.zeros(len(x)); part = out[60:]; kept.append(part)", False),
        ("out = same = np.zeros(len(x)); kept.append(same)", False),
        ("out = np.zeros(len(x))\nif len(x): out = given", False),
        ("out = np.zeros(len(x)); [out := given for _ in range(1)]", False),
        ("out = np.zeros(len(x))\ndef take(): nonlocal out; out = given\ntake()", False),
    ],
)
def test_trips_run_at_once_only_if_no_code_can_see_what_they_leave(before, is_at_once, monkeypatch):
    function, source = define(f"{before}{LOOP}return out", "x, given, kept")
    ours, verdicts, may_run = lw.parallel(source=source)(function), [], axis.may_run_at_once
    monkeypatch.setattr(
        axis, "may_run_at_once", lambda *args: verdicts.append(may_run(*args)) or verdicts[-1]
    )
    monkeypatch.setattr(settings, "cache_dir", None)
    for x in GOOD, BAD:
        assert outcome(ours, x, np.ones(200), []) == outcome(function, x, np.ones(200), [])
    assert any(verdicts) == is_at_once


def test_a_handler_sees_what_python_leaves():
    loop = LOOP.replace("\n", "\n    ")
    function, source = define(f"out = np.zeros(len(x))\ntry:{loop}\nexcept ValueError: return out")
    assert outcome(lw.parallel(source=source)(function), BAD) == outcome(function, BAD)
