"""Demangle each line of the input, within bounds of memory and time.

This runs as a program while a command waits for it, so it imports as little as it can.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would double the time to start
import sys

import pycxxfilt

_MEMORY_CAP, _SECONDS = 128 << 20, 5


def _limit_memory() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_CAP, _MEMORY_CAP))
        except (ValueError, OSError):  # macOS does not take it; there the alarm has to do
            return


def _serve(longest: int) -> None:
    alarm = getattr(_signal, "alarm", lambda _seconds: 0)  # Windows has none
    for line in sys.stdin.buffer:
        alarm(_SECONDS)
        try:
            readable = pycxxfilt.demangle(line[:-1].decode()) or ""
        except ValueError:
            readable = ""
        alarm(0)
        sys.stdout.buffer.write((readable.encode() if len(readable) <= longest else b"") + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _limit_memory()
    _serve(int(sys.argv[1]))
