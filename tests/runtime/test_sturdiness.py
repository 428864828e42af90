"""Threads, processes, signals, great sizes and long runs."""

import gc
import multiprocessing
import os
import signal
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from runtime.processes import finish, python, script, start

import lanewise as lw
from lanewise.jit import variants

on_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")


def test_many_threads_compile_launch_and_fail_at_once(device):
    @lw.kernel
    def add(item, data, amount):
        data[item.get_id(0)] += amount

    def work(amount):
        data, queue = lw.zeros(20_000, np.int32), lw.Queue()
        for _ in range(5):
            add[len(data)](data, amount)
            queue.submit(add, len(data), data, amount)
            shared.submit(add, len(data), data, amount)
            with pytest.raises(lw.BoundsError) as caught:
                add[100](data[:amount], 0)
            assert caught.value.work_item == (amount,)
        return np.unique(lw.asnumpy(data)).tolist()

    shared = lw.Queue()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(2, 10))) == [[15 * amount] for amount in range(2, 10)]


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_child_process_launches_after_its_parent_has(tmp_path, method):
    body = f"""
        import multiprocessing, dpnp

        def child(queue):
            out = lw.zeros(3, np.int64)
            queue.submit(squares, 3, out)
            sys.exit(not (works() and out.tolist() == [0, 1, 4]))

        if __name__ == "__main__":
            flag, queue = np.zeros(1, np.int32), lw.Queue()
            assert works()
            queue.submit(spin, 1, flag)
            process = multiprocessing.get_context("{method}").Process(target=child, args=[queue])
            process.start()
            process.join()
            flag[0] = 1
            print(process.exitcode, works())
    """
    assert python("-m", "lanewise", "run", script(tmp_path, body))[:2] == (0, "0 True\n")


@posix_only
def test_a_child_forked_during_another_threads_compile_can_compile(tmp_path):
    body = """
        import os, signal, threading, time
        from lanewise.backends.native import machine
        from lanewise.config import settings
        from llvmlite.binding import ffi

        def slowly(*args, generate=machine.generate, **keywords):
            machine.generate = generate
            with ffi.lib._lock:
                inside_llvm.set()
                time.sleep(0.3)
            return generate(*args, **keywords)

        settings.cache_dir, machine.generate, inside_llvm = None, slowly, threading.Event()
        threading.Thread(target=works).start()
        inside_llvm.wait()
        if not os.fork():
            signal.alarm(30)
            os._exit(not works())
        print(os.wait()[1], works())
    """
    assert python(script(tmp_path, body))[:2] == (0, "0 True\n")


@posix_only
@pytest.mark.parametrize(
    "launch",
    [
        "spin[64](flag)",
        "count[2**62](flag)",
        "lw.Queue().submit(spin, 64, flag).wait()",
        "graph.run(10**15)",
        "event = lw.Queue().submit(spin, 64, flag); time.sleep(0.2); event.wait()",
    ],
)
def test_ctrl_c_stops_a_launch_and_the_next_one_works(tmp_path, launch):
    beforehand, _, launch = launch.rpartition("; ")  # a Ctrl-C in there would stop no launch
    body = f"""
        import signal, threading

        @lw.kernel
        def count(item, flag):
            lw.atomic_xor(flag, 0, item.get_id(0) % 7)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        flag = np.ones(1, np.int64)
        spin[64](flag)
        with lw.Graph() as graph:
            count[1](flag)
        flag[0] = 0
        {beforehand}
        threading.Timer(1, print, ["running"], {{"flush": True}}).start()
        try:
            {launch}
        except KeyboardInterrupt:
            sys.setprofile(lambda *event: None)  # hangs if the interpreter was left interrupted
            print(works())
    """
    process = start(script(tmp_path, body))
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert finish(process) == (0, "True\n", "")


@pytest.mark.parametrize("device", ["interp", "python"], indirect=True)
def test_ctrl_c_stops_an_interpreted_kernel_in_any_thread(tmp_path, device):
    body = """
        import _thread, signal, sys, threading, traceback

        @lw.kernel
        def stuck(item, started):
            started[0] = 1
            while True: pass

        @lw.kernel
        def long_loop(item, started):
            for _ in range(2**62):
                started[0] = 1

        @lw.kernel
        def many(item, started):
            started[0] = 1

        def press_ctrl_c():
            while not started[0]:
                time.sleep(0.001)
            _thread.interrupt_main()

        def press_ctrl_c_in_the_wait():
            main = threading.main_thread().ident
            while not any(
                frame.f_code.co_name == "wait_until"
                for frame, _ in traceback.walk_stack(sys._current_frames()[main])
            ):
                time.sleep(0.001)
            _thread.interrupt_main()

        def on_the_queues_thread(kernel, space, started):
            event = lw.Queue().submit(kernel, space, started)
            while not started[0]:
                time.sleep(0.001)
            threading.Thread(target=press_ctrl_c_in_the_wait).start()
            event.wait()

        def plainly(kernel, space, started):
            threading.Thread(target=press_ctrl_c).start()
            lw.call_kernel(kernel, space, started)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        one, group, huge = lw.Range(1), lw.NdRange(2, 2), lw.Range(2**15, 2**15, 2**15)
        for launch in plainly, on_the_queues_thread:
            for kernel, space in (stuck, one), (stuck, group), (long_loop, one), (many, huge):
                try:
                    launch(kernel, space, started := np.zeros(1))
                except KeyboardInterrupt:
                    print(works(10))
        for thread in set(threading.enumerate()) - {threading.main_thread()}:
            thread.join()
    """
    assert python(script(tmp_path, body), LANEWISE_DEVICE=str(device)) == (0, "True\n" * 8, "")


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
def test_exit_finishes_queued_work_and_shows_its_errors(tmp_path, device):
    body = """
        @lw.kernel
        def greet(item, out):
            print("done", out[9])

        queue, out = lw.Queue(), lw.empty(1_000_000, np.int64)
        for _ in range(20):
            queue.submit(squares, len(out), out)
        queue.submit(greet, 1, out)
        queue.submit(greet, 1, out[:2])
    """
    status, output, errors = python(script(tmp_path, body), LANEWISE_DEVICE=str(device))
    assert (status, output) == (0, "done 81\n")
    assert "nothing waited for it\nBoundsError" in errors and "Traceback" not in errors


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_more_than_two_to_the_31_items_and_bytes(device):
    @lw.kernel
    def mark(item, data):
        i = item.get_id(0)
        if i % 2**30 == 5:
            data[i] = i // 2**30 + 1

    size = 2**31 + 9
    data = lw.empty(size, np.uint8)  # only the pages that are touched take up memory
    data[5 :: 2**30] = 0
    mark[size](data)
    assert data[5 :: 2**30].tolist() == [1, 2, 3]
    with pytest.raises(lw.BoundsError) as caught:
        mark[size](data[:-4])
    assert caught.value.work_item == (2**31 + 5,)


@on_cpu
def test_memory_is_flat_over_a_million_launches(device):
    @lw.kernel
    def count(item, total, data):
        total[0] += 1

    def launch(times):
        for length in range(times // 100):
            view, space = data[:length], lw.Range(1)
            for _ in range(100):
                lw.call_kernel(count, space, total, view)
        gc.collect()
        return sys.getallocatedblocks()

    total, data = lw.zeros(1, np.int64), np.empty(10_000)
    before = launch(200_000)
    assert launch(1_000_000) - before < 1000
    assert total[0] == 1_200_000


@pytest.mark.parametrize("device", ["interp"], indirect=True)
def test_memory_is_flat_over_thousands_of_kernels(device):
    def launch(numbers):
        for number in numbers:

            @lw.kernel
            def store(item, out, value=number):
                out[0] = value

            store[1](out)
        gc.collect()
        return sys.getallocatedblocks()

    out = np.zeros(1, np.int64)
    before = launch(range(200))
    assert launch(range(2000)) - before < 2000
    assert out[0] == 1999


def test_a_kernel_and_its_code_are_freed(device):
    @lw.kernel
    def store(item, out):
        out[0] = 1

    store[1](lw.zeros(1))
    programs = [weakref.ref(variant.program) for variant in {*store._by_key.values()}]
    del store
    gc.collect()
    assert [program() for program in programs] == [None]


@pytest.mark.parametrize("device", ["interp"], indirect=True)
def test_a_kernel_keeps_a_bounded_number_of_variants(device):
    @lw.kernel
    def size(item, out):
        out[0] = item.get_local_range(0)

    out = np.zeros(1, np.int64)
    for local_size in [*range(1, variants.MAX_VARIANTS + 20), 1]:
        size[local_size, local_size](out)
        assert out[0] == local_size
    assert len(size._variants) == variants.MAX_VARIANTS
