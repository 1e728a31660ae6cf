"""What `shrink` did, as plain data. Field names are the JSON keys."""

from typing import Literal

from msgspec import Struct

from sizeguard.snapshot.model import Problem


class Gains(Struct, frozen=True):
    """Bytes of the file, by step. They add up to the change of its size."""

    dropping: int = 0
    stripping: int = 0
    recompressing: int = 0


class Stripped(Struct, frozen=True):
    path: str
    old_size: int
    new_size: int


class LeftAlone(Struct, frozen=True):
    """A file that has symbols or debug information, and keeps them."""

    path: str
    reason: str


class Droppable(Struct, frozen=True):
    """What `--drop` with this rule would still gain."""

    rule: str
    files: int
    size: int
    installed_size: int


class Shrunk(Struct, frozen=True, kw_only=True):
    name: str  # also of the file that was written, below the output folder
    old_size: int
    new_size: int
    old_installed_size: int
    new_installed_size: int
    gains: Gains
    stripped: list[Stripped] = []
    left_alone: list[LeftAlone] = []
    dropped: list[str] = []
    droppable: list[Droppable] = []


class ShrinkResult(Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    artifacts: list[Shrunk]
    warnings: list[str] = []
    errors: list[Problem] = []  # nothing was written for these inputs
