"""Tables that only give owners to bytes. A damaged one is dropped, and the image still measured."""

import struct
from collections.abc import Callable
from enum import Enum, auto
from typing import TypeVar

from msgspec import Struct

from sizeguard.errors import ContentError
from sizeguard.system.limits import OverLimitError

Result = TypeVar("Result")
BAD_BYTES = (ContentError, struct.error, IndexError, ValueError, OverflowError)
UNWIND_TABLE, RELOCATIONS = "its unwind table", "its table of relocations"


class Loss(Enum):
    """What goes with a table, and might have mattered to a check."""

    CLASSES = auto()  # it tells which class some bytes have
    BOUNDARIES = auto()  # of functions
    NAMES = auto()


class Dropped(Struct):
    """The tables of one image that could not be read."""

    notes: dict[str, str] = {}  # by table, since one may be read in several steps
    losses: set[Loss] = set()

    def attempt(
        self, what: str, read: Callable[[], Result], otherwise: Result, *losses: Loss
    ) -> Result:
        """A table past a limit may be sound, so it still gets the file refused."""
        try:
            return read()
        except OverLimitError:
            raise
        except BAD_BYTES as error:
            is_worded = isinstance(error, ContentError)
            cause = error if is_worded else "is damaged: it points outside itself"
            self.notes.setdefault(what, f"{what} could not be read, and is left out ({cause})")
            self.losses.update(losses)
            return otherwise
