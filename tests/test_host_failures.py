"""Serial loops whose trips run at once, also if one may fail. Plain Python gives every answer."""

import numpy as np
import pytest
from test_host_loops import define, kinds, outcome

import lanewise as lw
from lanewise.backends.cpu import axis, emitter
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
        axis, "may_run_at_once", lambda *a, **k: verdicts.append(may_run(*a, **k)) or verdicts[-1]
    )
    monkeypatch.setattr(settings, "cache_dir", None)
    for x in GOOD, BAD:
        assert outcome(ours, x, np.ones(200), []) == outcome(function, x, np.ones(200), [])
    assert any(verdicts) == is_at_once


def test_a_handler_sees_what_python_leaves():
    loop = LOOP.replace("\n", "\n    ")
    function, source = define(f"out = np.zeros(len(x))\ntry:{loop}\nexcept ValueError: return out")
    assert outcome(lw.parallel(source=source)(function), BAD) == outcome(function, BAD)


@pytest.fixture
def on_lanes(monkeypatch):
    """The loops that are compiled for the lanes."""
    found, emit = [], emitter.emit_trips
    monkeypatch.setattr(settings, "cache_dir", None)
    monkeypatch.setattr(
        emitter, "emit_trips", lambda loop, outer: emit(loop, outer) or found.append(loop.lanes)
    )
    return found


@pytest.mark.parametrize(
    "step, has_lanes",
    [
        ("x[i] = math.sqrt(x[i] - 20) + 1 / (float(x[i]) - 100)", True),
        ("if i % 3 < 2: x[i] = 1 / (float(x[i]) - 100) + math.sqrt(x[i] - 20)", True),
        ("x[i] += 1; math.sqrt(x[i] - 20)", False),
        ("if i % 3: x[i] = 0\n else: x[i] = math.sqrt(x[i] - 20)", False),
    ],
)
def test_no_trip_stores_after_an_earlier_one_has_failed(step, has_lanes, on_lanes):
    function, source = define(f"for i in range(len(x)):\n {step}")
    ours = lw.parallel(source=source)(function)
    for x in GOOD, BAD, BAD[::-1].copy():
        assert outcome(ours, x) == outcome(function, x)
    assert any(on_lanes) or not has_lanes


@pytest.mark.parametrize(
    "loop",
    [
        "for v in x: total += v",
        "for v in x:\n if v > 99: total ^= v",
        "for v in x:\n if v > total: total = v",
        "for i in range(len(x) - 1, -1, -1):\n if x[i] > 99: total = i",
        "for i in range(len(x)):\n if x[i] > 99: total = 0.5 < 1; x[i] = 9",
        "for k in range(9):\n for v in x: total += int(v) * k",
        "i = 3\nwhile i < len(x): total -= x[i]; i += 1\ntotal = total, i",
        "i = len(x) - 1\nwhile i >= 0: x[i] += 1; i -= 1\ntotal = i",
    ],
)
def test_what_a_loop_carries_keeps_its_class_on_the_lanes(loop, on_lanes):
    start = "False" if "0.5" in loop else "7"
    function, source = define(f"total = {start}\n{loop}\nreturn total")
    ours = lw.parallel(source=source)(function)
    for x in np.arange(300) * 37 % 251, np.ones(300), []:
        assert outcome(ours, np.uint8(x)) == outcome(function, np.uint8(x))
    assert any(on_lanes)


@pytest.mark.parametrize(
    "step",
    [
        "if x[i] < 20: print(f'{i}: {out.sum()}')",
        "if x[i] > 20: pass\n else: print(out[i + 1])",
        "try: out[i] = math.sqrt(x[i] - 20)\n except ValueError: print(out[i + 1])",
    ],
)
def test_python_takes_over_only_if_a_loop_gets_to_code_that_is_not_compiled(step, capsys):
    loop = f"for i in range(len(x)):\n {step}\n out[i] += 1"
    function, source = define(f"out = np.zeros(len(x))\n{loop}\nreturn out")
    ours = lw.parallel(source=source)(function)
    assert kinds(ours, GOOD) == ["compiled"]
    assert (outcome(ours, BAD), capsys.readouterr()) == (
        outcome(function, BAD),
        capsys.readouterr(),
    )


@pytest.mark.parametrize(
    "step",
    [
        "try: np.log(x[i] - 1000)\n except RuntimeWarning: caught += 1",
        "try: np.log(x[i] - 1000)\n except (ValueError, Exception): caught += 1",
        "try: abs(complex(float(x[i]) + 1.7e308, 1.7e308))\n except OverflowError: caught += 1",
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_handler_misses_no_exception(step):
    function, source = define(f"caught = 0\nfor i in range(len(x)):\n {step}\nreturn caught")
    assert lw.parallel(source=source)(function)(GOOD.copy()) == len(GOOD)
