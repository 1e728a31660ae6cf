"""Run pip without prompts, and keep credentials out of what it says."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sizeguard.errors import InputError
from sizeguard.system.processes import running

_URL = re.compile(r"\b[a-z]+://\S+")
Progress = Callable[[int, int], None]

# Settings for installing must not narrow the choice, or add something that pip would build.
_IGNORED_SETTINGS = (
    *("constraint", "build-constraint", "requirement", "requirements-from-script", "group"),
    *("only-deps", "require-hashes", "require-virtualenv", "require-venv", "python"),
    *("uploaded-prior-to", "pre", "all-releases", "only-final", "no-binary", "only-binary"),
    *("platform", "abi", "implementation", "python-version"),
)
# No value turns `uploaded-prior-to` off again. But pip passes over a setting, from a file or a
# variable, for which optparse knows no option. Its command line is not looked up this way.
_PIP = f"""
import optparse, runpy
find = optparse.OptionParser.get_option
optparse.OptionParser.get_option = (
    lambda parser, name: None if name[2:] in {_IGNORED_SETTINGS} else find(parser, name)
)
runpy.run_module("pip", run_name="__main__", alter_sys=True)
"""
_OPTIONS = ("--no-input", "--no-cache-dir", "--disable-pip-version-check", "--no-color")
_POLL_SECONDS = 0.1
_SIZE = re.compile(r"Downloading \S+\.whl\S* \(([\d.]+) (kB|MB)\)")
_UNITS = {"kB": 10**3, "MB": 10**6}
# What pip says, and our words for it. Its own words quote paths, which can hold a token.
_CAUSES = (
    (r"(?:^|HTTP error |: )(40[13])\b", r"it refused the credentials, or wants some (HTTP \1)"),
    (r"(?:^|HTTP error |too many )([45]\d\d)\b", r"it answered HTTP \1"),
    (r"ProxyError", "the proxy failed"),
    (r"SSLError|ssl certificate", "its certificate was not accepted"),
    (r"timed out|TimeoutError", "it did not answer in time"),
    (r"\[(?:Errno|WinError) -?\d+\] ([\w ]+)", r"\1"),
    (r"DO NOT MATCH THE HASHES", "the download is cut short or differs from its published hash"),
    (r"IncompleteRead|[Ii]ncomplete.download|Wheel .* is invalid", "the download is cut short"),
    (r"Connection (?:aborted|broken)|connection error", "the connection broke"),
)


class PipError(InputError):
    """pip could not be run, or could not fetch something."""


class Run(NamedTuple):
    status: int
    log: str
    errors: str


def run(*arguments: str, progress: Progress | None = None) -> Run:
    """`progress` is called with the bytes downloaded and expected, once pip knows the size."""
    with tempfile.TemporaryDirectory(prefix="sizeguard-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        log, errors = scratch / "log", scratch / "errors"
        log.touch()
        # -P keeps a pip.py in the working directory from being run.
        command = [sys.executable, "-P", "-c", _PIP, *arguments, *_OPTIONS, f"--log={log}"]
        with (
            errors.open("wb") as stderr,
            running(
                "pip",
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                env={**os.environ, "TMPDIR": name},
            ) as process,
        ):
            _wait(process, scratch, progress)
        return Run(process.returncode, _text(log), _text(errors))


def _wait(process: "subprocess.Popen[bytes]", scratch: Path, progress: Progress | None) -> None:
    size = None
    while progress and process.poll() is None:
        if size := size or _SIZE.search(_text(scratch / "log")):
            with suppress(OSError):  # pip moves the file when it is complete
                done = sum(file.stat().st_size for file in scratch.glob("*/*.whl"))
                progress(done, int(float(size[1]) * _UNITS[size[2]]))
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
    process.wait()


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace")


def cause_in(message: str) -> str:
    """Why pip failed, with no more of any URL than its host."""
    for pattern, words in _CAUSES:
        if found := re.search(pattern, message):
            return found.expand(words)
    lines = [line for line in message.splitlines() if line.strip()] or ["it gave no reason"]
    last = ([line for line in lines if line.lower().startswith("error")] or lines)[-1]
    last = re.sub(r"^(?i:error): | with url: \S+", "", last.strip())
    return _URL.sub(lambda url: host_of(url[0]), last)


def host_of(url: str) -> str:
    scheme, _, rest = url.partition("://")
    place = re.split("[/?#]", rest)[0]
    # With an "@" further on, either side of it could be a secret.
    return f"{scheme}://{'...' if '@' in rest[len(place) :] else place.rpartition('@')[2]}"
