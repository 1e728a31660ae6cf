"""Where the weight of an artifact's other files lies: by directory and by file type."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sizeguard.snapshot.model import Contents, FileGroup, Member
from sizeguard.system.grouping import grouped

# A directory is opened up while it holds a large share, and so does one of its subdirectories.
_LARGE_SHARE = 0.2
_DEEPEST = 12
_KIND_NAMES = {"static_library": "static libraries", "debug": "debug files"}


def contents_of(members: Sequence[Member]) -> Contents:
    files = [member for member in members if member.kind != "binary"]
    types = grouped(files, lambda member: _KIND_NAMES.get(member.kind) or suffix_of(member.path))
    return Contents(
        directories=_largest_first(_total(*directory) for directory in by_directory(files)),
        types=_largest_first(_total(name, alike) for name, alike in types.items()),
    )


def by_directory(files: list[Member]) -> Iterator[tuple[str, list[Member]]]:
    """`a/` holds all that is below it, and `a/*` only the files directly in it."""
    return _directories("", files, _size(files))


def _directories(
    prefix: str, files: list[Member], total: int
) -> Iterator[tuple[str, list[Member]]]:
    children = defaultdict(list)
    for member in files:
        name, slash, _ = member.path[len(prefix) :].partition("/")
        children[name + slash if slash else ""].append(member)
    size = _size(files)
    largest = max((_size(inside) for name, inside in children.items() if name), default=0)
    spread_out = size <= total * _LARGE_SHARE or largest <= size * _LARGE_SHARE
    if prefix and (spread_out or prefix.count("/") > _DEEPEST):
        yield prefix, files
        return
    for name, inside in children.items():
        if name:
            yield from _directories(prefix + name, inside, total)
        else:
            yield prefix + "*", inside


def suffix_of(path: str) -> str:
    stem, _, suffix = path.rpartition("/")[2].rpartition(".")
    return f".{suffix.lower()}" if stem else "no suffix"


def _size(files: list[Member]) -> int:
    return sum(member.size for member in files)


def _total(name: str, files: list[Member]) -> FileGroup:
    packed = [member.compressed_size for member in files if member.compressed_size is not None]
    return FileGroup(name, _size(files), sum(packed) if packed else None, len(files))


def _largest_first(groups: Iterator[FileGroup]) -> list[FileGroup]:
    return sorted(groups, key=lambda group: (-group.size, group.name))
