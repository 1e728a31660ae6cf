"""`pypi:` arguments on the command line, and `sizeguard cache`, which shows what they brought."""

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NoReturn

import click

from sizeguard.cli.output import note, progress_bar, to_stdout
from sizeguard.errors import InputError
from sizeguard.system.files import shown
from sizeguard.system.wording import counted, short_size


def is_published(path: Path) -> bool:
    """A file with such a name stays a file."""
    return str(path).startswith("pypi:") and not os.path.lexists(path)


def downloading(name: str) -> AbstractContextManager[Callable[[int, int], None]]:
    if not sys.stderr.isatty():  # a log gets no bar, and would be silent meanwhile
        note(f"downloading {name}")
    return progress_bar(f"Downloading {name}")


def nothing_before(path: Path) -> NoReturn:
    hint = "name the release, as in pypi:NAME==VERSION, or another --platform"
    raise InputError(f"{shown(path)} has no earlier wheel to compare with", hint)


@click.command()
@click.option("--clear", is_flag=True, help="Delete them.")
def cache(clear: bool) -> None:
    """Show or clear the wheels that were downloaded for pypi: inputs and --with-deps.

    \b
    Examples:
      sizeguard cache
      sizeguard cache --clear

    SIZEGUARD_CACHE_DIR names another folder to keep them in.
    """
    from sizeguard.inputs.index import cache as wheels

    sizes = [file.stat().st_size for file in wheels.folder().glob("*/*/*/*.whl")]
    if clear:
        wheels.clear()
    held = f"{counted(len(sizes), 'wheel')}, {short_size(sum(sizes))}"
    to_stdout(f"{'Deleted ' * clear}{held} in {shown(wheels.folder())}\n".encode())
