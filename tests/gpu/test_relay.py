"""The thread that hands launches to CUDA, with a Python function in place of the driver."""

import ctypes
import struct
import time

from lanewise.backends.gpu.cuda.relay import Relay
from lanewise.backends.native.loader import address_of

POINTER = ctypes.c_void_p
contexts, launches = [], []


@ctypes.CFUNCTYPE(ctypes.c_int, POINTER)
def set_context(context):
    contexts.append(context)
    return 0


@ctypes.CFUNCTYPE(ctypes.c_int, POINTER, POINTER, POINTER, ctypes.POINTER(POINTER))
def launch(config, function, parameters, extra):
    size = ctypes.c_size_t.from_address(extra[3]).value
    launches.append((ctypes.string_at(config, 1), function, ctypes.string_at(extra[1], size)))
    return {70: 701, 80: 702}.get(function, 0)


@ctypes.CFUNCTYPE(ctypes.c_int, POINTER, POINTER)
def launch_graph(graph, stream):
    launches.append((graph, stream))
    return 703


def new_relay():
    return Relay(123, 456, *map(address_of, (set_context, launch, launch_graph)))


def test_launches_arrive_whole_and_in_order_and_the_first_error_is_kept():
    relay, expected = new_relay(), []
    for start in range(1, 600, 200):  # past the end of the ring
        for number in range(start, start + 200):
            arguments = b"%d" % number
            relay.add(struct.pack("56sPq", b"c", number, len(arguments)) + arguments)
            expected.append((b"c", number, arguments))
        assert relay.flush() == (701 if start == 1 else 0)
        assert launches == expected
        time.sleep(0.02)  # so that the thread ends, and must be started again
    assert set(contexts) == {123}


def test_what_is_sent_at_once_follows_the_launches_in_the_ring():
    relay, earlier = new_relay(), [(b"c", number, b"a") for number in range(1, 50)]
    for send, what, status, arrives in [
        (relay.send, struct.pack("56sPq", b"s", 80, 2) + b"bb", 702, (b"s", 80, b"bb")),
        (relay.send_graph, POINTER(789), 703, (789, 456)),
    ]:
        launches.clear()
        for config, number, arguments in earlier:
            relay.add(struct.pack("56sPq", config, number, 1) + arguments)
        assert send(what) == status
        assert launches == [*earlier, arrives]
        assert relay.flush() == 0
