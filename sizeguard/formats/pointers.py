"""The pointers that an image stores: where each lies, and what it points at."""

from collections.abc import Sequence

import numpy as np

from sizeguard.errors import damaged
from sizeguard.formats.records import ByteOrder
from sizeguard.formats.tables import Column, Pointers, as_column, read_column

LONGEST_IMPORT = 4096  # a name is repeated for each pointer to it, so longer ones are cut
Target = int | str  # an address in this image, or the name of an import


def pointers_to(places: Sequence[int], targets: Sequence[Target]) -> Pointers:
    column = as_column(places)
    is_import = np.fromiter((isinstance(target, str) for target in targets), bool, len(targets))
    own = as_column([target for target in targets if isinstance(target, int)])
    imports = [target for target in targets if isinstance(target, str)]
    return Pointers(column[~is_import], own, column[is_import], imports)


def joined_pointers(parts: Sequence[Pointers]) -> Pointers:
    parts = [Pointers(), *parts]
    return Pointers(
        np.concatenate([part.places for part in parts]),
        np.concatenate([part.targets for part in parts]),
        np.concatenate([part.import_places for part in parts]),
        [name for part in parts for name in part.imports],
    )


def check_room(pointer_count: int, file_size: int) -> None:
    """A few bytes of a table can list any number of pointers, but each takes four of the file's."""
    if pointer_count > file_size // 4:
        raise damaged("it lists more pointers than it has room for")


class Stored:
    """The loaded bytes of an image, as pairs of address and content."""

    def __init__(self, runs: list[tuple[int, memoryview]], size: int, order: ByteOrder) -> None:
        self._runs, self._size, self._order = sorted(runs, key=lambda run: run[0]), size, order
        self._starts = as_column([start for start, _ in self._runs])
        self._ends = as_column([start + len(content) for start, content in self._runs])

    def words_at(self, places: Column) -> Column:
        """0 where the file holds no whole word."""
        words = np.zeros(len(places), np.int64)
        order = np.argsort(places, kind="stable")
        bounds = np.searchsorted(places[order], [self._starts, self._ends - self._size + 1])
        for run in np.flatnonzero(bounds[1] > bounds[0]):
            rows = order[bounds[0, run] : bounds[1, run]]
            view = unaligned(self._runs[run][1], f"u{self._size}", self._order)
            words[rows] = view[places[rows] - self._starts[run]].astype(np.int64)
        return words

    def likely_pointers(self, address: int, content: memoryview) -> Pointers:
        """Every aligned word whose value is the address of a loaded byte."""
        skipped, code = -address % self._size, "Q" if self._size == 8 else "I"
        words = read_column(content[skipped:], self._size, 0, code, self._order)
        rows = np.flatnonzero((words >= self._starts.min()) & (words < self._ends.max()))
        return Pointers(as_column([address + skipped]) + rows * self._size, words[rows])


def unaligned(data: memoryview, code: str, order: ByteOrder = "little") -> Column:
    """A view with the number that starts at each byte."""
    item = np.dtype(code).newbyteorder(order)
    count = len(data) - item.itemsize + 1
    return np.ndarray((count,), item, data, strides=(1,)) if count > 0 else np.zeros(0, item)
