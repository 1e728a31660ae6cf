"""Run the command without starting Python again, for tests that run it many times."""

import os

from click.testing import CliRunner

from sizeguard import SizeguardError
from sizeguard.cli import sizeguard
from support.command import Result, environment
from support.repositories import NO_IDENTITY


def run(*args) -> Result:
    """In the current directory, and without the host's CI variables."""
    env = dict.fromkeys(os.environ) | environment(NO_IDENTITY)
    done = CliRunner().invoke(sizeguard, list(map(str, args)), env=env, standalone_mode=False)
    if isinstance(error := done.exception, SizeguardError):
        return Result(2, done.stdout, f"{done.stderr}{error.message}\n{error.hint}")
    if error:
        raise error
    return Result(done.return_value or 0, done.stdout, done.stderr)
