"""Tell the mangled names that could expand enormously, and demangle those in a process apart.

Each back-reference can double a name, so 200 characters can stand for terabytes. The native
demangler has no limit of its own, and aborts the process when memory runs out.
"""

import os
import sys
from _thread import allocate_lock
from contextlib import suppress
from math import prod
from typing import TYPE_CHECKING

from sizeguard.errors import cannot_start
from sizeguard.system.files import is_closed_pipe
from sizeguard.system.patterns import lazy_pattern

if TYPE_CHECKING:
    from subprocess import Popen

LONGEST_EXPANSION = 1 << 20
_AFFORDABLE = 1 << 28
_DEEPEST = 2048  # the demangler recurses on the C stack, once for each character at worst
_MSVC_REFERENCE = lazy_pattern(r"\d")
# No code is spelled in lower case, so these lie in an identifier, whose digits refer to nothing.
_MSVC_WORD = lazy_pattern(r"(?:[a-z]{3}|(?<=\?A0)x)[^@]*")
_RUST_REFERENCE = lazy_pattern(r"B[0-9A-Za-z]{0,11}_")
_SUBSTITUTION = lazy_pattern(r"S[0-9A-Z]*_")
_PARAMETER = lazy_pattern(r"T[0-9L]*_")
_PACK_EXPANSION = lazy_pattern(
    r"Dp|sp|f[lrLR](?:a[anNS]|cm|d[svV]|e[oOq]|g[et]|l[esSt]|m[iIlL]|ne|o[orR]|p[lLm]|r[mMsS])"
)

# Threads take turns with the helper, which remembers nothing from one name to the next.
_helpers: "dict[int, Popen[bytes]]" = {}  # by our process id: a forked worker needs its own
_turn = allocate_lock()


def may_explode(name: str) -> bool:
    """Whether an upper bound on its demangled length is more than this process can afford."""
    bound = len(name)
    if bound > _DEEPEST:
        return True
    if name[0] == "?":
        return bound << len(_MSVC_REFERENCE.findall(_MSVC_WORD.sub("", name))) > _AFFORDABLE
    if name[1] == "R":
        return bound << len(_RUST_REFERENCE.findall(name)) > _AFFORDABLE
    if "J" in name:  # each expansion repeats its pattern for every element of a pack
        bound **= 1 + len(_PACK_EXPANSION.findall(name))
    if bound << name.count("_") <= _AFFORDABLE:  # the quick way out for nearly every name
        return False
    # No substitution holds itself, so n uses of one multiply the length by n + 1 at most.
    uses = _SUBSTITUTION.findall(name)
    bound *= prod(uses.count(substitution) + 1 for substitution in set(uses))
    return bound << len(_PARAMETER.findall(name)) > _AFFORDABLE


def demangle_apart(name: str) -> str | None:
    """None if the name is not valid, or expands beyond LONGEST_EXPANSION."""
    if "\n" in name:
        return None
    with _turn:
        if os.getpid() not in _helpers:
            _helpers[os.getpid()] = _start()
        helper, answer = _helpers[os.getpid()], b""
        try:
            if helper.stdin and helper.stdout:
                helper.stdin.write(name.encode() + b"\n")
                helper.stdin.flush()
                answer = helper.stdout.readline()
        except OSError as error:
            if not is_closed_pipe(error):
                raise
            raise ChildProcessError("the process that demangles names has died") from None
        finally:
            if not answer.endswith(b"\n"):
                _stop()
    return answer[:-1].decode() or None


def _start() -> "Popen[bytes]":
    import atexit
    from subprocess import DEVNULL, PIPE, Popen

    atexit.unregister(_stop)
    atexit.register(_stop)
    program = os.path.join(os.path.dirname(__file__), "demangling_process.py")
    command = [sys.executable, "-P", program, str(LONGEST_EXPANSION)]
    try:
        # In a session of its own, it outlives a Ctrl-C that the caller's program survives.
        return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)
    except OSError as error:
        raise cannot_start("the process that demangles names", error) from error


def _stop() -> None:
    if helper := _helpers.pop(os.getpid(), None):
        with suppress(OSError), helper:
            helper.kill()
