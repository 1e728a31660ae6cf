"""Ceilings on what an input may ask for, so that a bad one is refused before it exhausts memory."""

import os
from enum import Enum

from sizeguard.errors import ContentError, SizeguardError

_LEAST_PER_FILE = 4096  # so that countless empty files use up an allowance too
PYPI_RATIO, PYPI_RATIO_FROM = 50, 64 << 20


def is_taken_for_a_bomb(size: int, unpacked: int) -> bool:
    """By PyPI, which then refuses the zip."""
    return unpacked > max(PYPI_RATIO_FROM, PYPI_RATIO * size)


class OverLimitError(ContentError):
    """The input may well be sound. The hint says how to raise the limit."""


class Limit(Enum):
    """Each is raised with the environment variable `SIZEGUARD_MAX_<NAME>`."""

    UNPACKED_BYTES = (32 << 30, "unpacked bytes")
    MEMBERS = (1_000_000, "members")
    HEADER_BYTES = (1 << 20, "bytes of headers for one member")
    NESTING = (64, "levels of nesting")
    ARCHIVE_DEPTH = (8, "levels of archives")
    SEGMENTS = (1_000, "segments")
    MODULE_ENTRIES = (1_000_000, "sections or entries of one section")
    SYMBOLS = (20_000_000, "symbols")
    GPU_ENTRIES = (1_000_000, "entries or kernels")
    NAME_BYTES = (4 << 30, "bytes of names")
    SNAPSHOT_BYTES = (2 << 30, "bytes of JSON")

    @property
    def variable(self) -> str:
        return f"SIZEGUARD_MAX_{self.name}"

    @property
    def ceiling(self) -> int:
        text = os.environ.get(self.variable)
        if not text:
            return self.value[0]
        try:
            return int(text)
        except ValueError:
            raise SizeguardError(f"{self.variable} must be a whole number, not {text!r}") from None

    def enforce(self, amount: int) -> None:
        if amount > self.ceiling:
            raise OverLimitError(
                f"is refused: it has {amount:,} {self.value[1]} or more, "
                f"and the limit is {self.ceiling:,}",
                f"if the file is sound, raise the limit: {self.variable}={amount * 2}",
            )


class Allowance:
    """The bytes that one task may unpack. The shares of an artifact's tasks add up to the limit."""

    def __init__(self, share: float = 1) -> None:
        self._left = self._granted = int(Limit.UNPACKED_BYTES.ceiling * share)

    def take(self, size: int) -> None:
        """Raise ContentError, and take nothing, if less is left."""
        if size > self._left:
            variable = Limit.UNPACKED_BYTES.variable
            raise OverLimitError(
                f"is refused: it unpacks to more than the {self._granted:,} bytes "
                f"that {variable} allows it",
                f"if the file is sound, raise the limit: "
                f"{variable}={Limit.UNPACKED_BYTES.ceiling * 2}",
            )
        self._left -= size

    def take_file(self, size: int) -> None:
        self.take(max(size, _LEAST_PER_FILE))
