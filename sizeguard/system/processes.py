"""Run another program so that nothing of it is left when we are interrupted."""

import errno
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sizeguard.errors import cannot_start

_GRACE_SECONDS = 2


@contextmanager
def running(
    name: str, command: str | Sequence[str], **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """As `Popen`, but an exception in the block ends the program and all that it has started.

    It gets a session of its own, so it has no terminal at which to ask for a password.
    """
    try:
        process = subprocess.Popen(command, start_new_session=True, **options)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE):
            raise cannot_start(name, error) from error
        raise
    with process:
        try:
            yield process
        except BaseException:
            _end_with_helpers(process)
            raise


def _end_with_helpers(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        with suppress(OSError):
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
        process.kill()
        return
    try:
        # Asked first, git removes its lock files, which would block every later fetch.
        # So does Ninja stop its compilers, which are in groups of their own.
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGTERM)
            deadline = time.monotonic() + _GRACE_SECONDS
            while time.monotonic() < deadline:
                process.poll()
                os.killpg(process.pid, 0)  # which raises once all have ended
                time.sleep(0.01)
    finally:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
