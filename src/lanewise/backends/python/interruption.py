"""Lets Ctrl-C stop a kernel's own loops in a thread other than the main one.

Python runs signal handlers only in the main thread. In any other, a trace function calls
`interrupts.check` before each line of the user's code.
"""

from __future__ import annotations

import dis
import sys
import threading
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from lanewise.support import frames, interrupts


def start_polling() -> None:
    """Polls in the functions that this thread calls from now on, unless a debugger traces it."""
    interrupts.check()
    is_main = threading.current_thread() is threading.main_thread()
    if interrupts.is_cancelled.get() and not is_main and sys.gettrace() is None:
        sys.settrace(_on_call)


def stop_polling() -> None:
    if sys.gettrace() is _on_call:
        sys.settrace(None)


def _on_call(frame: FrameType, event: str, arg: object) -> Any:
    if frames.is_ours(frame):
        return None
    if _jumps_to_itself(frame.f_code):
        frame.f_trace, frame.f_trace_opcodes = _on_line, True
    return _on_line


@lru_cache(256)
def _jumps_to_itself(code: CodeType) -> bool:
    """Python may report no line in such a loop, which is what `while True: pass` compiles to."""
    return any("JUMP" in op.opname and op.argval == op.offset for op in dis.get_instructions(code))


def _on_line(frame: FrameType, event: str, arg: object) -> Any:
    interrupts.check()
    return _on_line
