"""Make the process behave under signals and closed pipes."""

import io
import os
import signal
import sys
from typing import Any, NoReturn, TextIO


class _Forgiving(io.FileIO):
    """A reader that has left must not change the verdict: click would exit with 1."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(content)


def forgive_closed_pipes() -> None:
    sys.stdout, sys.stderr = _forgiving(sys.stdout), _forgiving(sys.stderr)


def unwind_on_termination() -> None:
    """As Ctrl-C does, so that workers are stopped and drafts removed."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # nohup has its say
            signal.signal(number, _exit)


def _exit(number: int, _frame: object) -> NoReturn:
    raise SystemExit(128 + number)


def _forgiving(stream: TextIO | None) -> TextIO:
    if stream is None:  # started with it closed
        return open(os.devnull, "w", encoding="utf-8")
    if stream.isatty() or not isinstance(stream, io.TextIOWrapper):
        return stream
    raw = _Forgiving(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(
        io.BufferedWriter(raw), stream.encoding, stream.errors, line_buffering=True
    )
