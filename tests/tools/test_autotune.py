import pickle

import numpy as np
import pytest

import lanewise as lw
from lanewise.config import settings


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "cache_dir", str(tmp_path))


@lw.kernel
def add_up(item: lw.NdItem, x, total, tile):
    """Right only if the group fits in the tile, and leaves none of it empty."""
    part = lw.local_array(tile, x.dtype)
    lid = item.get_local_id(0)
    part[lid] = x[item.get_global_id(0)]
    lw.barrier()
    if lid == 0:
        for k in range(min(tile, item.get_local_range(0))):
            lw.atomic_add(total, 0, part[k])


@lw.kernel
def scale(item, x, factor):
    x[item.get_global_id(0)] *= factor


def problems(tuned):
    return [trial.problem for trial in tuned.trials]


def test_the_arguments_see_one_launch_and_unfit_candidates_are_rejected(device, capsys):
    tuned = lw.autotune(local_size=[8, 7, 32, 16], tile=[16])(add_up)
    x, total = np.arange(64, dtype=np.int32), lw.ones(1, np.int32)

    tuned[64](x, total)

    assert total[0] == 1 + x.sum()
    fits, ragged, overruns, also_fits = problems(tuned)
    assert fits is None and also_fits is None
    assert "does not divide" in ragged and "out of" in overruns
    fastest = min((trial for trial in tuned.trials if trial.seconds), key=lambda t: t.seconds)
    assert tuned.choice == fastest.choice
    assert "[2/4] local_size=7, tile=16: rejected" in capsys.readouterr().err


@pytest.mark.parametrize("dtype, near, far", [(np.float32, 2.00001, 2.01), (np.int32, 2, 3)])
def test_a_different_result_is_rejected_but_rounding_is_not(dtype, near, far):
    tuned = lw.autotune(factor=[2, near, far])(scale)
    x = np.arange(8, dtype=dtype)

    tuned[8, 4](x)

    assert problems(tuned) == [None, None, "`x` differs from the first candidate's"]
    np.testing.assert_allclose(x, 2 * np.arange(8), rtol=1e-5)


def test_one_huge_value_or_nan_does_not_hide_a_difference():
    @lw.autotune(last=[3.0, 3.0, 3.5])
    @lw.kernel
    def set_last(item, x, last):
        x[-1] = last

    set_last[1](np.array([1e30, np.nan, np.inf, 1, 2, 0]))

    assert [problem is None for problem in problems(set_last)] == [True, True, False]


def test_the_choice_is_remembered_for_each_shape_and_across_processes(capsys):
    tuned = lw.autotune(local_size=[2, 4])(scale)

    def searches(kernel, size, factor=2):
        kernel[size](np.ones(size), factor)
        return "tuning" in capsys.readouterr().err

    assert searches(tuned, 8)
    assert not searches(tuned, 8, factor=3)
    choice = tuned.choice
    assert searches(tuned, 16)
    elsewhere = pickle.loads(pickle.dumps(tuned))
    assert not searches(elsewhere, 8)
    assert elsewhere.choice == choice


def test_a_change_to_the_winner_alone_starts_a_new_search():
    value, x = 1.0, np.ones(1)

    @lw.autotune(slow=[True, False])
    @lw.kernel
    def fill(item, x, slow):
        if slow:
            for _ in range(1_000_000):
                x[0] = x[0] * 0.5 + 0.5
        else:
            x[0] = value

    fill[1](x)
    assert fill.choice == {"slow": False}
    value = 5.0
    fill[1](x)
    assert (fill.choice, x[0]) == ({"slow": True}, 1)


def test_the_space_may_depend_on_the_candidate():
    @lw.autotune(each=[1, 3])
    @lw.kernel
    def count(item, x, each):
        for k in range(each):
            x[item.get_id(0) * each + k] += 1

    x = np.zeros(12)
    count[lambda each: len(x) // each](x)

    assert problems(count) == [None, None]
    np.testing.assert_array_equal(x, 1)


def test_without_candidates_the_usual_group_shapes_that_fit_are_tried():
    @lw.autotune
    @lw.kernel
    def count(item, x):
        x[item.get_global_id(0), item.get_global_id(1)] += 1

    x = np.zeros((12, 32))
    count[x.shape](x)

    assert [trial.choice["local_size"] for trial in count.trials] == [(4, 8), (4, 16), (4, 32)]
    np.testing.assert_array_equal(x, 1)


def test_sizes_that_nobody_vouched_for_must_agree():
    @lw.autotune
    @lw.kernel
    def number(item, x):
        x[item.get_global_id(0)] = item.get_local_id(0)

    with pytest.raises(lw.LaunchError, match="depends on its local size"):
        number[64](np.zeros(64))


@pytest.mark.parametrize("device", ["cpu", "python"], indirect=True)
def test_call_kernel_takes_a_tuned_kernel(device):
    x = np.ones(8)
    lw.call_kernel(lw.autotune(scale, local_size=[3, 4], factor=[5]), lw.Range(8), x)
    np.testing.assert_array_equal(x, 5)


def test_a_queue_tunes_on_its_own_device(capsys):
    x = np.ones(8)
    with lw.Queue("interp") as queue:
        queue.submit(lw.autotune(scale, local_size=[3, 4], factor=[5]), 8, x)
    np.testing.assert_array_equal(x, 5)
    assert "on interp" in capsys.readouterr().err


def test_inspect_and_explain_show_the_chosen_candidate_and_write_nothing():
    tuned, x = lw.autotune(scale, local_size=[3, 4], factor=[1234.5]), np.ones(8)
    assert "1234.5" in tuned.inspect(8, x).ir
    assert "*= factor" in str(tuned.explain(8, x))
    np.testing.assert_array_equal(x, 1)


def test_if_no_candidate_runs_the_error_is_raised_and_nothing_is_written():
    x = np.ones(4)
    with pytest.raises(lw.BoundsError):
        lw.autotune(local_size=[2, 4])(scale)[8](x, 2)
    np.testing.assert_array_equal(x, 1)


@pytest.mark.parametrize(
    "use, message",
    [
        (lambda: lw.autotune(tile=4), "candidates for `tile`"),
        (lambda: lw.autotune(tile=[]), "candidates for `tile`"),
        (lambda: lw.autotune(tile=[4])(scale), "no parameter `tile`"),
        (lambda: lw.autotune()(scale)[lambda local_size: 4](np.ones(4), 2), "in the brackets"),
        (lambda: lw.autotune()(len), "not a kernel"),
        (lambda: lw.autotune()(scale)[lw.NdRange(4, 2)](np.ones(4), 2), "gives one too"),
        (lambda: lw.autotune(factor=[2])(scale)[4, 2](np.ones(4), 2), "a second `factor`"),
    ],
)
def test_misuse_is_explained(use, message):
    with pytest.raises(lw.LaunchError, match=message):
        use()
