"""Start the command by forking a Python that has imported it already.

Importing takes most of a short run. The child is still a process of its own, with its own
arguments, environment, working directory and pipes, and runs the package as `python -m` does.
This file is also the server's program.
"""

import atexit
import gc
import importlib
import os
import pickle
import pkgutil
import runpy
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

# What sizeguard imports inside functions.
LATE_IMPORTS = ("ctypes", "isal.isal_zlib", "packaging.tags")
LATE_IMPORTS += ("multiprocessing.popen_fork", "packaging.utils", "rich.console", "statistics")
# Python, the C library and the loader read these only as a process starts.
READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ", "OPENBLAS_")


def start_up_settings(env):
    return {name: value for name, value in env.items() if name.startswith(READ_AT_START)}


class ForkServer:
    """Runs one command at a time. It starts with the first, and ends with this process."""

    def __init__(self, env):
        self._env, self._turn, self._process = env, threading.Lock(), None
        atexit.register(self._stop)

    def run(self, args, cwd, env, timeout):
        """The exit status, stdout and stderr, or None if the run needs a fresh process."""
        if sys.platform != "linux" or start_up_settings(env) != start_up_settings(self._env):
            return None
        if not self._turn.acquire(blocking=False):  # a test's threads want commands to overlap
            return None
        try:
            if not self._process:
                self._start()
            return self._ask(args, os.path.abspath(cwd or os.curdir), env, timeout)
        except BaseException:
            self._stop()  # or its late answer would be taken for the next command's
            raise
        finally:
            self._turn.release()

    def _start(self):
        self._socket, theirs = socket.socketpair()
        self._messages = Connection(os.dup(self._socket.fileno()))
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )

    def _stop(self):
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._socket.close()
            self._messages.close()
            self._process = None

    def _ask(self, args, cwd, env, timeout):
        (out, their_out), (err, their_err) = os.pipe(), os.pipe()
        try:
            try:
                socket.send_fds(self._socket, [b"."], [their_out, their_err])
            finally:
                os.close(their_out)
                os.close(their_err)
            self._messages.send_bytes(pickle.dumps((args, cwd, env)))
            deadline = time.monotonic() + timeout
            output = _read_to_end([out, err], deadline)
            if output is None or not self._messages.poll(max(deadline - time.monotonic(), 0)):
                raise subprocess.TimeoutExpired(["sizeguard", *args], timeout)
            return self._messages.recv(), *output
        finally:
            os.close(out)
            os.close(err)


def _read_to_end(pipes, deadline):
    content = {pipe: bytearray() for pipe in pipes}
    with selectors.DefaultSelector() as waiting:
        for pipe in pipes:
            waiting.register(pipe, selectors.EVENT_READ)
        while waiting.get_map():
            if time.monotonic() > deadline:
                return None
            for key, _ in waiting.select(deadline - time.monotonic()):
                if chunk := os.read(key.fd, 1 << 16):
                    content[key.fd] += chunk
                else:
                    waiting.unregister(key.fd)
    return [bytes(content[pipe]) for pipe in pipes]


def _import_everything():
    import sizeguard

    found = pkgutil.walk_packages(sizeguard.__path__, "sizeguard.", onerror=lambda _name: None)
    for name in [*LATE_IMPORTS, *(module.name for module in found)]:
        if not name.endswith("__main__"):
            with suppress(Exception):  # a command that needs the module then meets the error
                importlib.import_module(name)
    gc.freeze()  # a collection in the child would copy every page


def _serve(handle):
    """Return only in a child, with its request, once its streams are in place."""
    with socket.socket(fileno=handle) as channel, Connection(os.dup(handle)) as messages:
        while streams := socket.recv_fds(channel, 1, 2)[1]:
            request = pickle.loads(messages.recv_bytes())
            child = os.fork()
            for number, stream in enumerate(streams, 1):
                if not child:
                    os.dup2(stream, number)
                os.close(stream)
            if not child:
                return request
            messages.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    sys.exit()


def _run_command(args, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = args
    sys.path.insert(0, cwd)
    try:
        runpy.run_module("sizeguard", run_name="__main__", alter_sys=True)
    except SystemExit as leaving:
        _exit(leaving.code or 0)


def _exit(status):
    """End as Python does, but leave the modules, which take long to free."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    _import_everything()
    _run_command(*_serve(int(sys.argv[1])))
