import itertools
import json

import numpy as np
import pytest

import lanewise as lw
from lanewise.config import settings


def new_kernel():
    @lw.kernel
    def double(item, x):
        x[item.get_id(0)] *= 2

    return double


def test_the_table_counts_what_happened_inside_the_block(device, tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "cache_dir", str(tmp_path))
    double = new_kernel()
    with lw.profile() as profile:
        x = lw.asarray(np.ones(1000, np.float32), copy=True)
        for _ in range(3):
            double[1000](x)
    double[1000](x)

    rows = {row.kind: row for row in profile.rows}
    launch = rows["launch"]
    assert (launch.name, launch.device, launch.calls) == ("double", str(device), 3)
    assert (rows["copy"].calls, rows["copy"].bytes) == (1, 4000)
    assert ("compile" in rows) == (device.backend != "interp")
    assert any(
        line.split()[:4] == ["launch", "double", str(device), "3"]
        for line in str(profile).splitlines()
    )


@pytest.mark.parametrize("tool", [lw.check, lw.verify])
def test_launches_are_counted_under_the_debugging_tools(tool):
    with tool(), lw.profile() as profile:
        new_kernel()[4](np.ones(4))

    assert [row.calls for row in profile.rows if row.kind == "launch"] == [1]


def test_a_failed_launch_still_ends_the_profile():
    double = new_kernel()
    with pytest.raises(lw.BoundsError), lw.profile() as profile:
        double[2](np.ones(1))
    double[1](np.ones(1))

    assert [row.calls for row in profile.rows if row.kind == "launch"] == [1]


def test_the_trace_has_a_slice_for_each_launch_and_none_overlap(device, tmp_path):
    double, x = new_kernel(), lw.ones(100_000, np.float32)
    with lw.profile() as profile, lw.Queue() as queue:
        double[len(x)](x)
        for _ in range(4):
            queue.submit(double, len(x), x)
    profile.save_trace(tmp_path / "trace.json")

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    launches = [event for event in events if event.get("cat") == "launch"]
    assert [tracks[e["tid"]] for e in launches] == ["MainThread", *[f"queues of {device}"] * 4]
    assert launches[0]["args"]["global_size"] == [len(x)]
    for earlier, later in itertools.pairwise(launches):
        assert 0 <= earlier["ts"] <= earlier["ts"] + earlier["dur"] <= later["ts"]
