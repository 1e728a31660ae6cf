"""What the rewriters of all formats share."""

from sizeguard.system.files import windows

# A new file, in order. Views of the old one keep a large file out of memory.
Pieces = list[bytes | memoryview]


class UnsafeError(Exception):
    """Stripping cannot be proved safe. The message says why, as in "it is signed"."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise UnsafeError(otherwise)


def same_bytes(one: memoryview, other: memoryview) -> bool:
    pairs = zip(windows(one), windows(other), strict=True)
    return len(one) == len(other) and all(ours == theirs for ours, theirs in pairs)


def is_blank(data: memoryview) -> bool:
    return all(window.count(0) == len(window) for window in windows(data))
