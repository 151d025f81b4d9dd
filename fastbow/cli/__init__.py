"""The `fastbow` command. See docs/command.md."""

import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from fastbow.cli import start_up
from fastbow.cli.flags import parse
from fastbow.cli.terminal import collecting_notes, libraries_hushed, say

_SIGNALLED = 128  # plus the signal's number, as shells report it
_PIPE_CLOSED = 141
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def _stop(number: int, frame: object) -> None:
    """Unwind as after Ctrl-C, which removes drafts and ends workers."""
    raise KeyboardInterrupt(number)


def run_as_process() -> int:
    """`main`, with the settings that only the owner of a process may make."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stands
            signal.signal(number, _stop)
    # Pipes hold UTF-8, whatever the console's code page.
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    # Searching the libraries' objects for garbage would take a quarter of a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = main(owns_process=True)
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None, *, owns_process: bool = False) -> int:
    arguments = parse(sys.argv[1:] if argv is None else argv)
    try:
        if owns_process:
            start_up.shorten(arguments)
        with libraries_hushed(), collecting_notes() as arguments.notes:
            # Each command loads its own libraries, so that --help needs none.
            importlib.import_module(f"fastbow.cli.{arguments.command}").run(arguments)
            sys.stdout.flush()
    except BrokenPipeError:
        # As after `| head`. Python would complain again while it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (ValueError, OSError, ImportError) as error:
        say(f"error: {error}")
        return 1
    except KeyboardInterrupt as stop:
        say("Interrupted.")
        return _SIGNALLED + (stop.args[0] if stop.args else signal.SIGINT)
    return 0
