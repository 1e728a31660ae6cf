"""The result of a diff, as plain data. Field names are the JSON keys."""

from typing import Literal

from msgspec import Struct

from sizeguard.snapshot.model import ArtifactKind, By, Format, MemberKind, Problem

Status = Literal["changed", "unchanged", "added", "removed"]
NOT_ATTRIBUTABLE = "[not attributable]"
OWN_OBJECTS, UNKNOWN_LIBRARY = "(own objects)", "[unknown library]"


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


class Row(Struct, frozen=True, kw_only=True):
    """A named amount on both sides, with the number of symbols, instances or files behind it."""

    name: str
    old: int
    new: int
    delta: int
    old_count: int = 0
    new_count: int = 0
    inferred: int = 0  # the bytes whose owner is inferred, on the side that has more of them
    pulled_in_by: Origin | None = None  # only of a large new row


class Cause(Row, frozen=True, kw_only=True):
    counts: str = "symbol"  # or "function", "file", "string" or "kernel"
    note: str | None = None  # what is certain about it, such as its versions
    details: list[Row] = []  # its largest parts, which need not add up
    hint: str | None = None  # how to get names for it


class GroupChange(Cause, frozen=True, kw_only=True):
    named: bool
    own_delta: int  # the rest of `delta` is overhead
    library: bool = False  # a static library, from a map or PDB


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


class Sizes(Struct, frozen=True):
    old: int
    new: int
    delta: int


class ContentChange(Struct, frozen=True, kw_only=True):
    """A binary, a whole folder of other files, a type of file, or what a zip itself takes."""

    name: str
    files: Sizes
    installed: Sizes
    download: Sizes | None  # null unless both sides are zips
    types: "list[ContentChange]" = []  # of a folder; they add up to it

    @property
    def weight(self) -> Sizes:
        return self.download or self.installed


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


class BinaryDiff(Struct, frozen=True, kw_only=True):
    path: str
    old_path: str | None
    format: Format
    arch: str
    status: Status
    metrics: dict[str, Change]  # by dotted name: sizes, classes and buckets
    groups: list[GroupChange]  # all that changed, largest change first; they add up to the delta
    exports: Difference
    dependencies: Difference
    components: list[Component] = []
    zero_filled: list[Cause] = []  # by section, with its symbols; this memory is not in the file
    gpu_kernels: list[Row] = []  # the largest changes, in unpacked bytes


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
    contents: list[ContentChange] = []  # they add up to the deltas of download and installed size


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


def largest_change_first(row: Row) -> tuple[int, str]:
    return -abs(row.delta), row.name
