"""What `shrink` took off, step by step, and what it left."""

from collections.abc import Iterator, Sequence

from msgspec.structs import astuple

from sizeguard.output.document import (
    Block,
    Heading,
    Line,
    Name,
    Row,
    Sheet,
    Table,
    Toned,
    Words,
    listed,
    message,
)
from sizeguard.shrinking.result import Gains, ShrinkResult, Shrunk
from sizeguard.system.grouping import grouped
from sizeguard.system.portable_paths import shortest_ends
from sizeguard.system.wording import counted, exact, percent, short_size

_SIZES = ("old_size", "new_size", "old_installed_size", "new_installed_size")


def shrink_view(result: ShrinkResult) -> list[Block]:
    items = result.artifacts
    if len(items) == 1:
        return list(_artifact(items[0], 1))
    old, new = (sum(getattr(item, size) for item in items) for size in _SIZES[:2])
    blocks: list[Block] = [Heading(f"{counted(len(items), 'file')} {_went(old, new)}.", 1)]
    return blocks + [block for item in items for block in _artifact(item, 2)]


def shrink_sheet(result: ShrinkResult) -> Sheet:
    rows = [
        (item.name, *(getattr(item, size) for size in _SIZES), *astuple(item.gains))
        for item in result.artifacts
    ]
    return Sheet(("name", *_SIZES, *Gains.__struct_fields__), rows)


def _went(old: int, new: int) -> str:
    if old == new:
        return f"stayed at {short_size(old)}"
    return f"went from {short_size(old)} to {short_size(new)} ({percent(new - old, old)})"


def _artifact(item: Shrunk, level: int) -> Iterator[Block]:
    installed = item.old_installed_size, item.new_installed_size
    is_packed = item.old_size != installed[0]
    also = f"; installed, it {_went(*installed)}" * (is_packed and installed[0] != installed[1])
    yield Heading((Name(item.name), f" {_went(item.old_size, item.new_size)}{also}."), level)
    largest = sorted(item.stripped, key=lambda binary: binary.new_size - binary.old_size)
    binaries, names = counted(len(largest), "binary", "binaries"), [b.path for b in largest]
    steps = (
        (f"Dropping {counted(len(item.dropped), 'file')}", item.gains.dropping, ()),
        (f"Stripping {binaries}", item.gains.stripping, _names(names, 1)),
        ("Recompressing", item.gains.recompressing, ()),
    )
    rows: list[Row] = [
        (step, exact(gain), percent(gain, item.old_size), detail)
        for step, gain, detail in steps
        if gain or detail
    ]
    if rows and (is_packed or item.dropped or largest[1:]):
        yield Table(("Step", "Bytes gained", "Share", ""), "lrrl", rows)
    for reason, alike in grouped(item.left_alone, lambda file: file.reason).items():
        files = _names([file.path for file in alike], 3)
        yield Line((Toned("Not stripped: ", "warn"), *files, ", because ", message(reason), "."))
    for rule in item.droppable:
        gain = f"{short_size(rule.size)} ({percent(rule.size, item.new_size)})"
        count = counted(rule.files, "file")
        yield Line((Name(f"--drop {rule.rule}"), f" would gain {gain} more, in {count}."))


def _names(paths: Sequence[str], most: int) -> Words:
    ends = shortest_ends(paths)
    return listed([ends[path] for path in paths], most)
