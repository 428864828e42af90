"""`lanewise run`, and the running of a user's program for the other commands."""

from __future__ import annotations

import argparse
import importlib.machinery
import multiprocessing
import os
import runpy
import sys
import threading
import types
import zipimport

from lanewise.config import settings
from lanewise.support.frames import hide_frames


def program_parser(command: str, description: str) -> argparse.ArgumentParser:
    """A parser for `lanewise COMMAND [options] (script.py | -m module) [args]`."""
    parser = argparse.ArgumentParser(
        f"lanewise {command}",
        usage="%(prog)s [options] (script.py | -m module) [args ...]",
        description=description,
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module by name")
    parser.add_argument(
        "--numba-cuda", action="store_true", help="provide numba.cuda too, on any device"
    )
    parser.add_argument("program", nargs=argparse.REMAINDER, help="what to run, and its arguments")
    return parser


def run_program(options: argparse.Namespace) -> int:
    """Runs the program as `python` would, and returns its exit status.

    Unlike with `python`, the status is 1 if a queued launch failed and nothing waited for it.
    """
    argv = options.program[1:] if options.program[:1] == ["--"] else options.program
    if problem := _problem(argv, options.is_module):
        print(f"lanewise: {problem}", file=sys.stderr)
        return 2
    status = _run(argv, options.is_module, options.numba_cuda)
    # Wait for the program's threads. A plain `join` would hang on those of an idle executor.
    threading._shutdown()  # type: ignore[attr-defined]  # what `python` calls
    events = sys.modules.get("lanewise.runtime.streams.events")  # if anything was launched
    return status or int(events is not None and events.drain())


def _run(argv: list[str], is_module: bool, numba_cuda: bool) -> int:
    sys.path[-1] = _install_stand_ins(sys.path[-1], numba_cuda)
    if sys.platform != "win32":
        # A fork server would import the script before it has unpickled anything.
        multiprocessing.set_forkserver_preload([])
    sys.argv[:] = argv
    try:
        if is_module:
            _put_first_on_path(os.getcwd())
            _run_module(argv[0])
        else:
            _run_script(os.path.abspath(argv[0]))
    except SystemExit as request:
        if request.code is None or isinstance(request.code, int):
            return request.code or 0
        print(request.code, file=sys.stderr)
        return 1
    except BaseException as error:
        _show(error)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0


def main(argv: list[str]) -> int:
    description = "Run a Python program, with numba_dpex, dpctl and dpnp provided by lanewise."
    parser = program_parser("run", description)
    parser.add_argument(
        "--no-boundscheck",
        action="store_true",
        help="do not check indices and integer divisors; a bad index may then corrupt memory",
    )
    options = parser.parse_args(argv)
    if options.no_boundscheck:
        settings.boundscheck = False
        os.environ["LANEWISE_BOUNDSCHECK"] = "0"  # for child processes
    return run_program(options)


def _problem(argv: list[str], is_module: bool) -> str | None:
    if not argv:
        return "give a script, or -m and the name of a module"
    if not is_module and not os.path.exists(argv[0]):
        return f"there is no file {argv[0]!r}"
    if not is_module and not os.access(argv[0], os.R_OK):
        return f"cannot read {argv[0]!r}"
    return None


class _PathEntry(str):
    """An entry of `sys.path` that installs the stand-in modules where it is unpickled.

    A child that `multiprocessing` starts unpickles the path before it imports the script.
    """

    numba_cuda = False

    def __reduce__(self) -> tuple[object, ...]:
        return _install_stand_ins, (str(self), self.numba_cuda)


def _install_stand_ins(folder: str, numba_cuda: bool) -> str:
    importlib.import_module("lanewise.compat").install(numba_cuda=numba_cuda)
    entry = _PathEntry(folder)
    entry.numba_cuda = numba_cuda
    return entry


def _put_first_on_path(folder: str) -> None:
    """Replaces the entry that Python made for our own command, if it made one."""
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = folder


def _new_main() -> types.ModuleType:
    """A `__main__` that outlives the program's last line, as its threads and exit handlers need."""
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(module)["__builtins__"] = sys.modules["builtins"]
    return module


def _run_module(name: str, set_argv: bool = True) -> None:
    _new_main()
    runpy._run_module_as_main(name, set_argv)  # type: ignore[attr-defined]  # what `python -m` calls


def _run_script(path: str) -> None:
    if os.path.isdir(path) or _is_zip(path):
        _put_first_on_path(path)
        return _run_module("__main__", set_argv=False)
    _put_first_on_path(os.path.dirname(os.path.realpath(path)))
    with open(path, "rb") as file:  # as bytes, so that Python reads the BOM and the coding line
        code = compile(file.read(), path, "exec", dont_inherit=True)
    module = _new_main()
    module.__file__ = path
    module.__loader__ = importlib.machinery.SourceFileLoader("__main__", path)
    exec(code, vars(module))


def _is_zip(path: str) -> bool:
    try:
        zipimport.zipimporter(path)
    except zipimport.ZipImportError:
        return False
    return True


def _show(error: BaseException) -> None:
    """Prints an error as Python would, without the frames that started the program."""
    from lanewise.errors import LanewiseError

    launchers = (__file__, runpy.__file__, "<frozen runpy>")
    entry = error.__traceback__
    while entry is not None and entry.tb_frame.f_code.co_filename in launchers:
        entry = entry.tb_next
    error.__traceback__ = entry
    if isinstance(error, LanewiseError | KeyboardInterrupt):
        hide_frames(error)
    sys.last_value = error
    sys.excepthook(type(error), error, error.__traceback__)
