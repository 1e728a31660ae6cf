"""Write a file whole or not at all, or add to its end."""

import os
import stat
from pathlib import Path

from sizeguard.errors import SizeguardError


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file in one step, keeping its permissions and any link that leads to it."""
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which cannot be replaced
            path.write_bytes(content)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        return  # a reader that stops early does not change the verdict
    except OSError as error:
        raise SizeguardError(f"{path} cannot be written: {error.strerror or error}") from error


def append(path: Path, content: bytes) -> None:
    try:
        with path.open("ab") as file:
            file.write(content)
    except OSError as error:
        raise SizeguardError(f"{path} cannot be written: {error.strerror}") from error
