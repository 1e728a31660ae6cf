"""The result of a diff, as plain data. Field names are the JSON keys."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.breakdown.files import NO_SUFFIX
from sizeguard.snapshot.model import ArtifactKind, By, Format, MemberKind, Problem
from sizeguard.system.grouping import grouped

Status = Literal["changed", "unchanged", "added", "removed"]
# Inside a binary are large data, changes of the build and other parts. What a zip itself takes is
# told among its files.
Kind = Literal["artifact", "distribution", "files", "binary", "slice", "part", "data", "build"]
DOWNLOAD, INSTALLED = "download", "installed"
UNCALLED = "nothing seems to call it"  # the note of a row
NOT_ATTRIBUTABLE = "[not attributable]"
OWN_OBJECTS, UNKNOWN_LIBRARY = "(own objects)", "[unknown library]"
COMPRESSION, PADDING = "[compression]", "[padding]"
_MOST_FILES = 2 / 3
# The rows of bytes that have an owner which we could not find.
UNKNOWN_OWNERS = frozenset(
    [NOT_ATTRIBUTABLE, UNKNOWN_LIBRARY]
    + [f"[unnamed {kind}]" for kind in ("functions", "code", "rodata", "data")]
)


class Change(Struct, frozen=True):
    """What is absent on one side counts as 0. Null means that it was not measured."""

    old: int | float | None
    new: int | float | None
    delta: int | float | None


class Origin(Struct, frozen=True, kw_only=True):
    """The user's own function that pulls a row in."""

    name: str  # demangled; for a function without a symbol, its owner
    inferred: bool = False
    shared: bool = False  # others pull most of it in too


class Sizes(Struct, frozen=True):
    old: int
    new: int
    delta: int

    @classmethod
    def of(cls, old: int, new: int) -> "Sizes":
        return cls(old, new, new - old)


class Cause(Struct, frozen=True, kw_only=True):
    """A named amount in two builds, and what it is made of: an artifact, down to a function."""

    name: str
    kind: Kind = "part"
    unit: str = INSTALLED  # or "download", "memory", "unpacked" or the name of a metric
    old: int
    new: int
    delta: int
    installed: Sizes | None = None  # of files that are counted in download bytes
    old_count: int = 0
    new_count: int = 0
    counts: str = "symbol"  # or "function", "file", "binary", "table", "string" or "kernel"
    inferred: int = 0  # the bytes whose owner is inferred, on the side that has more of them
    certain: bool = False  # that it is new or gone, although its bytes are inferred
    named: bool = True  # else it holds bytes that have no owner
    library: bool = False  # a static library, from a map or PDB
    own_delta: int | None = None  # of a binary's row; the rest of `delta` is overhead
    pulled_in_by: Origin | None = None  # only of a large new row
    required_by: list[str] | None = None  # of a new distribution, as in DistributionChange
    note: str | None = None  # what is certain about it, such as its versions
    hint: str | None = None  # how to get names for it
    details: "list[Cause]" = []  # its largest parts, which need not add up

    @property
    def status(self) -> Status:
        """Finding no trace of an inferred owner does not show that a build lacks it."""
        if not self.named or (self.inferred and not self.certain):
            return "changed"
        if not self.old and not self.old_count and self.new_count:
            return "added"
        if not self.new and not self.new_count and self.old_count:
            return "removed"
        return "changed"

    @property
    def is_several(self) -> bool:
        """Whether it is the sum of binaries that have a cause in common."""
        return self.counts == "binary"

    @property
    def divided(self) -> Sizes:
        """The amount that its details are parts of. No zip tells which bytes compress well."""
        if self.installed and any(part.unit == INSTALLED for part in self.details):
            return self.installed
        return Sizes(self.old, self.new, self.delta)

    def counted_in(self, unit: str) -> "Cause":
        return replace(self, unit=unit, details=[part.counted_in(unit) for part in self.details])


class MemberChange(Struct, frozen=True, kw_only=True):
    path: str
    old_path: str | None  # if it had another
    kind: MemberKind
    status: Status
    old: int
    new: int
    delta: int
    compressed_delta: int | None
    new_compressed: int | None = None
    is_moved: bool = False  # its path differs in more than a version


class DistributionChange(Struct, frozen=True):
    old: str | None  # its version; null if that side lacks it
    new: str | None
    # If it is new: what requires it, what requires that, and so on to one that the user asked for.
    # Empty if the user asked for this one, and null if nothing is known to require it.
    required_by: list[str] | None = None

    @property
    def versions(self) -> str | None:
        """As a note. None if they are the same."""
        if self.old == self.new:
            return None
        if self.old is None or self.new is None:
            return f"version {version}" if (version := self.new or self.old) else None
        return f"{self.old or 'unknown'} → {self.new or 'unknown'}"


class ContentChange(Struct, frozen=True, kw_only=True):
    """A distribution, a binary, a folder of other files, a type of file, or a zip's headers."""

    name: str
    files: Sizes
    installed: Sizes
    download: Sizes | None  # null unless both sides are zips
    types: "list[ContentChange]" = []  # of a folder; they add up to it
    distribution: DistributionChange | None = None
    places: "list[ContentChange]" = []  # of a distribution, or of the files that have none

    @property
    def weight(self) -> Sizes:
        return self.download or self.installed

    def main_type(self, by_count: bool = False) -> str | None:
        """As `*.c`, if files of one type make up most of the change."""
        weights = {t.name: abs((t.files if by_count else t.weight).delta) for t in self.types}
        suffix = max(weights, key=weights.__getitem__, default=NO_SUFFIX)
        if suffix == NO_SUFFIX or weights[suffix] <= _MOST_FILES * sum(weights.values()):
            return None
        return "mostly " * (len(weights) > 1) + f"*{suffix}"


class Difference(Struct, frozen=True):
    added: list[str] = []
    removed: list[str] = []

    @property
    def names(self) -> list[str]:
        return self.added + self.removed


class Component(Struct, frozen=True):
    """A crate, module, namespace, source file or GPU architecture that came, went or changed."""

    kind: str
    name: str
    old: str | None  # its version, or "" if that is unknown; null if the build lacks it
    new: str | None
    inferred: bool = False  # the null only says that the build shows no trace of it


class BinaryDiff(Struct, frozen=True, kw_only=True):
    path: str
    old_path: str | None
    format: Format
    arch: str
    status: Status
    metrics: dict[str, Change]  # by dotted name: sizes, classes and buckets
    groups: list[Cause]  # all that changed, largest change first; they add up to the delta
    exports: Difference
    dependencies: Difference
    components: list[Component] = []
    zero_filled: list[Cause] = []  # by section, with its symbols; this memory is not in the file
    gpu_kernels: list[Cause] = []  # the largest changes, in unpacked bytes


class ArtifactDiff(Struct, frozen=True, kw_only=True):
    name: str
    old_name: str | None
    status: Status
    metrics: dict[str, Change]
    units: dict[str, str]  # of its measurements
    members: list[MemberChange]  # all that changed; they add up to the delta of `installed_size`
    binaries: list[BinaryDiff]
    compression: Cause | None = None  # download bytes of files that only one side stores
    kind: ArtifactKind | None = None
    components: list[Component] = []  # the libraries that the SBOMs of two wheels differ in
    contents: list[ContentChange] = []  # they add up to the deltas of download and installed size
    summary: Cause | None = None  # what leads the change of `file_size`, and what leads that


class Diff(Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    by: By
    filter: str | None
    warnings: list[str]
    artifacts: list[ArtifactDiff]
    errors: list[Problem] = []


def change(old: float | None, new: float | None) -> Change:
    if old is None or new is None:
        return Change(old, new, None)
    delta = new - old
    # So that 0.3 - 0.1 is 0.2.
    return Change(old, new, float(f"{delta:.12g}") if isinstance(delta, float) else delta)


def largest_change_first(row: Cause) -> tuple[int, str]:
    return -abs(row.delta), row.name


def differences(
    old: Mapping[str, int], new: Mapping[str, int], kind: Kind = "part", counted: bool = True
) -> list[Cause]:
    """The amounts that differ, the largest change first. Each is `counted` where it is listed."""
    causes = (
        Cause(
            name=name,
            kind=kind,
            old=old.get(name, 0),
            new=new.get(name, 0),
            delta=new.get(name, 0) - old.get(name, 0),
            old_count=int(counted and name in old),
            new_count=int(counted and name in new),
        )
        for name in {**new, **old}
    )
    return sorted((cause for cause in causes if cause.delta), key=largest_change_first)


def added_up(rows: Sequence[Cause], like: Cause) -> Cause:
    """One row with the bytes of them all. The rest of it is that of `like`."""
    fields = ("old", "new", "delta", "inferred")
    return replace(like, **{field: sum(getattr(row, field) for row in rows) for field in fields})


def summed_by_name(rows: Sequence[Cause]) -> list[Cause]:
    """Of several binaries or slices. They hold the same functions, so the counts are of one."""
    totals = []
    for alike in grouped(rows, lambda row: row.name).values():
        total = added_up(alike, like=min(alike, key=largest_change_first))
        if len({row.status for row in alike}) > 1:
            total = replace(total, old_count=0, new_count=0)
        details = summed_by_name([part for row in alike for part in row.details])
        totals.append(replace(total, own_delta=None, details=details))
    return sorted(totals, key=largest_change_first)
