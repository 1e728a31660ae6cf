"""Set operations and searches on integer columns, where numpy's own are slow for our sizes."""

import ctypes
import sys
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.int64]
Batch = TypeVar("Batch", bound=tuple[NDArray[Any], ...])
_MANY = 1 << 12  # searches; fewer do not pay for a look at their order
_WORTH_RETURNING = 16 << 20  # bytes; taking pages back from the system is slow


def distinct(*columns: Column) -> Column:
    """Sorted. `np.unique` hashes, which takes ten times as long, and imports masked arrays."""
    values = np.sort(np.concatenate(columns, axis=None))
    return values.compress(_differs_from_last(values))


def joined_batches(batches: list[Batch]) -> Iterator[NDArray[Any]]:
    """Join each column, and empty the list as it goes: they can be hundreds of megabytes."""
    columns = [list(column) for column in zip(*batches, strict=True)]
    batches.clear()
    while columns:
        column = np.concatenate(columns.pop(0))
        return_freed_memory(column.nbytes)
        yield column


def return_freed_memory(working_bytes: int) -> None:
    """glibc holds on to freed batches in its heap, where a large array is never put."""
    is_worth_it = sys.platform == "linux" and working_bytes > _WORTH_RETURNING
    if is_worth_it and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def firsts_of(values: Column) -> Column:
    """The index of the first entry with each distinct value, in order of the values."""
    order, ordered = _in_order(values)
    return order.compress(_differs_from_last(ordered))


def numbered(values: Column) -> tuple[Column, NDArray[np.int32]]:
    """The distinct values, sorted, and the index of each entry among them."""
    order, ordered = _in_order(values)
    is_first, numbers = _differs_from_last(ordered), np.empty(len(values), np.int32)
    numbers[order] = np.cumsum(is_first, dtype=np.int32) - 1
    return ordered.compress(is_first), numbers


def stable_order(values: Column) -> Column:
    """As a stable `np.argsort`."""
    return _in_order(values)[0]


def _in_order(values: Column) -> tuple[Column, Column]:
    """The indexes and values of a stable sort. Packed in one number, they sort much quicker."""
    bits = len(values).bit_length()
    if values.min(initial=0) < 0 or values.max(initial=0) >> 63 - bits:
        order = np.argsort(values, kind="stable")
        return order, values[order]
    packed = values << bits
    packed |= np.arange(len(values))
    packed.sort()
    return packed & (1 << bits) - 1, packed >> bits


def _differs_from_last(values: Column) -> NDArray[np.bool_]:
    differs = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=differs[1:])
    return differs


def among(values: Column, keys: Column) -> NDArray[np.bool_]:
    """As `np.isin`."""
    if not len(keys := distinct(keys)):
        return np.zeros(values.shape, bool)
    found: NDArray[np.bool_] = keys[count_up_to(keys, values) - 1] == values
    return found


def count_up_to(keys: Column, wanted: Column) -> Column:
    """How many of the sorted keys are at most each wanted value.

    If many values are in order too, it is quicker to search for the fewer keys among them.
    """
    if len(wanted) >= _MANY and wanted.ndim == 1 and (wanted[:-1] <= wanted[1:]).all():
        first, last = np.searchsorted(keys, wanted[[0, -1]], "right")
        if last - first <= len(wanted):
            runs = np.diff(np.searchsorted(wanted, keys[first:last]), prepend=0, append=len(wanted))
            return np.repeat(np.arange(first, last + 1), runs)
    return np.searchsorted(keys, wanted, "right")
