"""Find functions whose bytes are the same as an earlier one's."""

from collections.abc import Iterator

import numpy as np

from sizeguard.formats.pointers import unaligned
from sizeguard.formats.tables import Column
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import RangeMap
from sizeguard.measuring.program.table import Reason
from sizeguard.snapshot.model import IdenticalCode
from sizeguard.system.arrays import numbered

_SMALLEST = 8  # below this, alignment takes back what folding saves
_BATCH = 10_000
_SAMPLE_BITS = (1 << 40) - 1  # so few sort quickly


def identical_code(program: Program) -> tuple[IdenticalCode, list[tuple[int, int]]]:
    """Return the copies, and where they lie in the file."""
    image, owned, named = program.image, program.owned, program.is_symbol
    is_code = program.is_function & (named | (program.table.reasons == Reason.BOUNDARY))
    sizes = owned.ends - owned.starts
    code, has_name = is_code[owned.owners] & (sizes >= _SMALLEST), named[owned.owners]
    repeats, unnamed = (
        _repeats(image, owned, np.flatnonzero(code & kind)) for kind in (has_name, ~has_name)
    )
    found = IdenticalCode(owned.owners[repeats].tolist(), len(unnamed), int(sizes[unnamed].sum()))
    copies = repeats + unnamed
    return found, list(zip(owned.starts[copies].tolist(), owned.ends[copies].tolist(), strict=True))


def _repeats(image: Image, owned: RangeMap, ranges: Column) -> list[int]:
    if not len(ranges):
        return []
    data = image.data
    # Most functions differ in their size or in two sampled words, which spares reading the rest.
    words = unaligned(data, "i8")
    samples = []
    for batch in _batches(ranges, image):
        starts, last = owned.starts[batch], owned.ends[batch] - 8
        sample = (words[last] * 31 + words[(starts + last) // 2]) * 31 + last - starts
        samples.append(sample ^ sample >> 32)
    _, group = numbered(np.concatenate(samples) & _SAMPLE_BITS)
    counts = np.bincount(group)
    seen: set[tuple[int, int]] = set()
    repeats = []
    for batch in _batches(ranges[counts[group] > 1], image):
        columns = (batch.tolist(), owned.starts[batch].tolist(), owned.ends[batch].tolist())
        for index, start, end in zip(*columns, strict=True):
            key = (end - start, hash(data[start:end].tobytes()))  # so that no body need be kept
            if key in seen:
                repeats.append(index)
            seen.add(key)
    return repeats


def _batches(ranges: Column, image: Image) -> Iterator[Column]:
    for start in range(0, len(ranges), _BATCH):
        image.release_pages()
        yield ranges[start : start + _BATCH]
