"""Whether a binary looks unoptimized. This is inferred, so it explains and never decides."""

from sizeguard.snapshot.model import Binary, ByteClass

# A Rust program's standard library is optimized in every profile, and can be most of its code.
_TELLING_SHARE = 0.1


def unoptimized_share(binary: Binary) -> float:
    """Of its code. 0 if it was not examined."""
    found = binary.unoptimized
    return found.size / binary.classes[ByteClass.CODE] if found and found.size else 0


def looks_unoptimized(binary: Binary) -> bool:
    return unoptimized_share(binary) >= _TELLING_SHARE


def optimization_note(old: Binary, new: Binary) -> str | None:
    """None unless both were examined, and one has much more of such code."""
    before, after = unoptimized_share(old), unoptimized_share(new)
    if old.unoptimized is None or new.unoptimized is None or abs(after - before) < _TELLING_SHARE:
        return None
    state, direction = ("unoptimized", "up") if after > before else ("optimized", "down")
    return (
        f"the build seems to have become {state}: an estimated {after:.0%} of its code looks "
        f"like -O0 or a debug profile, {direction} from {before:.0%}"
    )
