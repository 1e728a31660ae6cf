"""The snapshot: all that was measured, as plain data. Field names are the JSON keys.

The format grows without a new version. A missing key has its default, a missing class has no bytes,
an unknown key is ignored, and an unknown value is kept and equals none of the known ones.
"""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum, StrEnum
from functools import cached_property
from itertools import compress
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, astuple

from sizeguard.snapshot.evidence import KINDS, Kind

Count = Annotated[int, Meta(ge=0)]
Word = Annotated[int, Meta(ge=0, lt=2**32)]
BINARY_KINDS = ("library", "executable", "object")
Format = Annotated[str, Meta(examples=["elf", "macho", "pe", "wasm", "cuda"])]
BinaryKind = Annotated[str, Meta(examples=[*BINARY_KINDS])]
ArtifactKind = Annotated[
    str,
    Meta(
        examples=[
            "wheel",
            "zip",
            "tar",
            "conda",
            "deb",
            "compressed",
            "static_library",
            "binary",
            "directory",
        ]
    ),
]
# Kinds of artifact with no download size of their own.
NOT_PACKED = ("binary", "static_library", "directory")
NameSource = Annotated[
    str, Meta(examples=["symbols", "debug_file", "partial_debug_file", "partial_map", "exports"])
]
MemberKind = Annotated[str, Meta(examples=["binary", "static_library", "debug", "archive", "data"])]
# What an unread file is, or should be. It decides which rules would have applied.
UnreadKind = Annotated[
    str,
    Meta(
        examples=[
            "archive",
            "static_library",
            "binary",
            "object",
            "debug",
            "gpu",
            "damaged",
            "data",
            "link",
        ]
    ),
]
By = Annotated[str, Meta(examples=["namespace", "template", "symbol", "library"])]
NO_UNIT = -1
GPU_FILE = "cuda"  # the `arch` of a cubin, PTX or fat binary that is a file of its own
INSIDE = "!/"  # between an archive and its member, as in "pkg/native.jar!/libx.so"
# Names that promise an archive of files. A data format may be a zip too, as `.npz` is.
ARCHIVE_NAME = re.compile(r"(?i)\.(zip|[jwa]ar|whl|egg|conda|deb|tar(\.(gz|bz2|xz|zst))?|t[gx]z)$")
GPU_NAME = re.compile(r"(?i)\.(cubin|fatbin|ptx)$")


class ByteClass(StrEnum):
    """What a byte of a binary is for. The same in every format."""

    CODE = "code"
    RODATA = "rodata"
    DATA = "data"
    DYNAMIC_SYMBOLS = "dynamic_symbols"
    LINKAGE = "linkage"
    RELOCATIONS = "relocations"
    UNWIND = "unwind"
    STATIC_SYMBOLS = "static_symbols"
    DEBUG = "debug"
    RESOURCES = "resources"
    HEADERS = "headers"
    PADDING = "padding"
    OTHER = "other"

    @classmethod
    def _missing_(cls, value: object) -> "ByteClass":
        """A class from a later version keeps its name and its bytes."""
        unknown = str.__new__(cls, value)
        unknown._name_ = unknown._value_ = str(value)
        return unknown


class Section(Struct, frozen=True):
    """A section as the file declares it. `class` is that of most of its bytes."""

    name: str
    kind: ByteClass = field(name="class")
    file_size: Count  # 0 for zero-filled sections
    vm_size: Count  # 0 for sections that are not loaded

    @property
    def zero_filled_size(self) -> int:
        return max(0, self.vm_size - self.file_size)


class Part(Struct, frozen=True):
    """The bytes of one class in one section. The parts of a binary add up to its file size."""

    section: str  # in brackets, as "[headers]", for bytes outside every section
    kind: ByteClass = field(name="class")
    size: Count

    @property
    def is_in_section(self) -> bool:
        """The brackets are all that a stored snapshot has to tell it by."""
        return not re.fullmatch(r"\[.*\]", self.section)


class BuildSigns(Struct, frozen=True):
    """What its content shows of how it was built."""

    rust_compiler: str | None = None  # the start of its commit
    rust_checks: list[str] = []  # "debug assertions" and "overflow checks"
    aligned_percent: Count | None = None  # of its functions; x86 code that is built for speed is
    texts: list[Word] = []  # the lowest checksums of its texts, which are a fair sample
    text_count: Count = 0


class Toolchain(Struct, frozen=True):
    """What the file records about its own build; null where it records nothing."""

    compiler: str | None = None
    linker: str | None = None
    build_id: str | None = None  # lower-case hex: GNU build id, Mach-O UUID, or PDB GUID and age
    bits: int | None = None
    byte_order: Literal["little", "big"] | None = None
    flags: list[str] = []  # those that shape the code; DWARF's only where builds may be compared


class _Columns(Struct, frozen=True):
    def overheads(self) -> dict[ByteClass, list[int]]:
        """A column of overhead is named for the class that holds those bytes."""
        return {kind: column for kind in ByteClass if (column := getattr(self, kind, None))}


class Symbols(_Columns, frozen=True, dict=True):
    """Defined symbols, one list per column, because a library can have millions."""

    name: list[str]  # mangled, without Mach-O's extra underscore
    part: list[int]  # index into the binary's parts; -1 for a symbol with no bytes in the file
    size: list[Count]  # its own bytes; 0 for an alias of another symbol
    exported: list[bool]
    # The overhead that a symbol causes, by the class that holds it.
    dynamic_symbols: list[Count]
    static_symbols: list[Count]
    unwind: list[Count]
    relocations: list[Count]
    unit: list[int] = []  # index into the binary's units, or -1; empty if it has no units
    # The rest is empty unless the binary has `pieces`, where these columns are described.
    rodata: list[Count] = []
    data: list[Count] = []
    fingerprint: list[Word] = []
    literals: list[Word] = []

    @cached_property
    def arrays(self) -> dict[str, Any]:
        """The columns that measuring still had as numpy arrays. Neither stored nor compared."""
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker sends along what it has worked out, and arrays in the place of their lists."""
        return _from_columns, (asdict(self) | self.arrays,), vars(self)

    def select(self, wanted: Sequence[bool]) -> "Symbols":
        return Symbols(*(list(compress(column, wanted)) for column in astuple(self)))


def _from_columns(columns: dict[str, Any]) -> Symbols:
    return Symbols(**{k: v if isinstance(v, list) else v.tolist() for k, v in columns.items()})


NO_SYMBOLS = Symbols([], [], [], [], [], [], [], [])


class Basis(IntEnum):
    """Why a piece has its owner. All but EXACT are inferred, also any that is added later."""

    NONE = 0
    EXACT = 1
    EVIDENCE = 2
    NEIGHBOURS = 3
    CALLERS = 4


class Evidence(Struct, frozen=True):
    """Something in the binary that names an owner."""

    kind: str  # the name of a row in evidence.py, or of a later version's
    owner: str  # a namespace, crate, module or library: the row that it joins
    scope: str = ""  # the class, function, file or package within that
    text: str = ""  # what was found, if `scope` does not say it all
    version: str = ""  # of a crate or module

    @property
    def traits(self) -> Kind:
        return KINDS.get(self.kind) or Kind(self.kind)


class Pieces(_Columns, frozen=True):
    """The functions and type information that have no symbol, in columns and in file order."""

    name: list[str]  # "" unless the program itself keeps it, as Go does
    part: list[Count]
    size: list[Count]
    unwind: list[Count]
    relocations: list[Count]
    # The bytes without a symbol that it uses: literals, jump tables and constants.
    rodata: list[Count]
    data: list[Count]
    # To know it again in another build: checksums of its code without the addresses in it, and of
    # the texts and imports that it uses.
    fingerprint: list[Word]
    literals: list[Word]
    evidence: list[int]  # index into the binary's evidence, or -1
    basis: list[Word]  # a value of Basis
    unit: list[int] = []  # as for symbols


class Blob(Struct, frozen=True):
    """Large data, with all that it points at. Its bytes count as its user's."""

    kind: str  # "text", "strings" (a table of them), "pointers" or "bytes"
    begins: str  # for "bytes", in hex
    count: Count  # of strings
    classes: dict[ByteClass, Count]
    user: int  # index into the symbols and then the pieces; -1 if nothing was seen to use it
    # Checksums of samples, which their content chooses, so that a part of it has the same ones.
    marks: list[Word] = []
    holds: str = ""  # for "bytes", what they look like, as "table of doubles" or "PNG image"

    @property
    def size(self) -> int:
        return sum(self.classes.values())

    @property
    def is_in_code(self) -> bool:
        """It may be a function, and is kept only to tell when data moves to another section."""
        return ByteClass.CODE in self.classes

    @property
    def title(self) -> str:
        titles = {
            "text": 'text "{}…"',
            "strings": 'table of strings "{}…"',
            "pointers": "tables of pointers",
        }
        title = titles.get(self.kind)
        return title.format(" ".join(self.begins.split())) if title else self.holds or "table"


class Graph(Struct, frozen=True):
    """What keeps what. The nodes are the symbols, the pieces, data without a symbol, and imports.

    That data stays a node, since joining each user of a table to each entry would be quadratic.
    """

    degrees: list[Count]  # for each node, how many of `targets` are its own
    targets: list[Count]  # nodes
    roots: list[Count]  # entry points, initializers and finalizers; exports are not listed
    data_sizes: list[Count]  # for each node after the pieces, with its relocations; 0 for an import
    data_users: list[int]  # the symbol or piece whose overhead includes those bytes, or -1
    slot_sizes: list[Count]  # for each node, the linker's slots for it, with their relocations
    link_sizes: list[Count]  # for each node, estimated: its stub, and all that an import costs
    # To tell the pieces apart. Each column has an entry for every piece, or is empty.
    addresses: list[Count] = []  # in WebAssembly, file offsets
    texts: list[str] = []  # the start of a string that it uses, or ""
    table: list[Count] = []  # those of `roots` that are in WebAssembly's function table


class SourceLines(Struct, frozen=True):
    """The code that a line table describes. Each entry is a line's code in one symbol."""

    files: list[str]  # each behind as many folders as tell it from the others
    file: list[Count]  # index into `files`
    line: list[Word]  # 0 for code that has no single line
    symbol: list[int]  # index into the symbols, or -1
    size: list[Count]


class GpuCode(Struct, frozen=True):
    """The entries of a binary's CUDA fat binaries that are for one architecture."""

    arch: str  # "sm_90a" is machine code, "compute_90" PTX and "lto_90" LTO code
    size: Count  # in the file, with the entries' headers


class GpuShare(Struct, frozen=True):
    """Where the bytes of an architecture count otherwise."""

    arch: str
    kind: ByteClass = field(name="class")
    size: Count
    symbol: int = -1  # index of the symbol, such as an array, whose own bytes they are too


class GpuKernels(Struct, frozen=True):
    """The kernels whose names could be read, in columns."""

    name: list[str]  # mangled
    sizes: dict[str, list[Count]]  # by architecture: unpacked bytes, or 0 if it lacks the kernel


class Deflated(Struct, frozen=True):
    """What the bytes of a binary take when they are deflated in place."""

    classes: dict[ByteClass, Count]
    gpu: dict[str, Count] = {}  # by architecture; these bytes are in a class too
    # What the deflated file loses without these copies. Null if they are too few to measure.
    identical_code: Count | None = None
    repeated_data: Count | None = None


class UnnamedFunctions(Struct, frozen=True):
    """Functions known only by their boundaries, as in a stripped binary."""

    count: Count = 0
    size: Count = 0
    unwind: Count = 0


class IdenticalCode(Struct, frozen=True):
    """Functions that have the same bytes as an earlier one."""

    rows: list[Count] = []  # of the symbols
    unnamed_count: Count = 0
    unnamed_size: Count = 0


class RepeatedData(Struct, frozen=True):
    """A constant table that the binary holds more than once."""

    size: Count  # of one copy
    copies: Annotated[int, Meta(ge=2)]
    names: list[str]  # demangled, of some copies; empty if they have no symbols
    begins: str  # in hex, after any zeros

    @property
    def wasted(self) -> int:
        return self.size * (self.copies - 1)


class UnoptimizedCode(Struct, frozen=True):
    """The functions that seem to be compiled without optimization, estimated from a sample."""

    count: Count
    size: Count
    overhead: Count  # their unwind records, relocations and export entries


class Group(Struct, frozen=True):
    """One row of a breakdown. `size` is `own` plus `overhead`."""

    name: str
    size: Count
    named: bool  # false for bytes that have no owner
    own: Count
    overhead: Count
    count: Count  # symbols that own bytes; for a template family, its instances
    inferred: Count = 0  # the part of `size` whose owner is inferred


class LargeSymbol(Struct, frozen=True):
    name: str  # demangled
    size: Count
    section: str


class BucketTotals(Struct, frozen=True):
    exports: Count
    bytes: Count  # of the symbols that have names, so in a stripped binary only a part
    export_bytes: Count | None = None


class Forward(Struct, frozen=True):
    """An export that another library defines: a PE forwarder, or a Mach-O re-export."""

    library: str
    name: str = ""  # "" stands for all of that library's exports
    target: str = ""  # its name in that library


class Unknown(StrEnum):
    """What a binary does not tell for sure, because a damaged table was dropped."""

    CLASSES = "classes"
    NAMES = "names"  # other than those of its exports
    SYMBOL_SIZES = "symbol_sizes"  # and so the bytes of its buckets


class BinaryMetrics(Struct, frozen=True):
    """Null means that the format or the container does not tell."""

    file_size: Count
    compressed_size: Count | None
    stripped_size: Count | None
    allocated_size: Count | None
    text_size: Count | None
    exports: Count | None
    dependencies: Count | None
    gpu_size: Count | None = None


class Binary(Struct, frozen=True, kw_only=True):
    """One ELF, Mach-O, PE, WebAssembly or CUDA image. Each slice of a fat Mach-O file is one."""

    path: str  # inside the artifact; for a lone binary, its file name
    format: Format
    arch: str
    kind: BinaryKind
    stripped: bool
    names: NameSource  # "exports" if it has no others
    metrics: BinaryMetrics
    dependencies: list[str]
    classes: dict[ByteClass, Count]
    sections: list[Section]
    parts: list[Part]
    toolchain: Toolchain
    soname: str | None = None
    page_size: Count | None = None  # the alignment of its segments in the file
    gpu: list[GpuCode] | None = None  # null if it was not measured
    loose_gpu_size: Count | None = None  # the part of that which is stored plain or with LZ4
    gpu_fault: str | None = None  # why its GPU code could not be read
    unknown: tuple[str, ...] = ()  # values of Unknown; no rule may pass on these
    # The sign that some code or data has lost its name, although `names` has all of a table's.
    lost_names: str | None = None
    deflated: Deflated | None = None  # measured only for advice, and only in a zip
    # The rest stays empty when only sizes were asked for, which `symbols` being null tells.
    buckets: dict[str, BucketTotals] = {}
    groups: list[Group] = []
    named_size: Count | None = None  # bytes that belong to a named symbol, overhead included
    largest_symbols: list[LargeSymbol] = []
    unnamed_functions: UnnamedFunctions = UnnamedFunctions()
    identical_code: IdenticalCode = IdenticalCode()
    repeated_data: list[RepeatedData] = []
    unoptimized: UnoptimizedCode | None = None  # null if its code was not examined
    imports: dict[str, list[str]] = {}  # by dependency; under "" where the format does not tell
    forwards: list[Forward] = []
    # The exports that other files of its archive name. Null if those were not searched.
    mentioned: list[str] | None = None
    units: list[str] = []  # compile units; empty without DWARF, or if they were not asked for
    # For each unit, its static library, or "" for the program's own objects. Empty if unknown.
    libraries: list[str] = []
    libraries_inferred: bool = False  # from the paths in DWARF, and not from a map or PDB
    source_lines: SourceLines | None = None  # null without a line table, or if it was not asked for
    symbols: Symbols | None = None
    zero_filled: list[LargeSymbol] | None = None  # the larger symbols with no bytes in the file
    inferred_size: Count | None = None  # bytes whose owner is inferred; none is in `named_size`
    inference: bool = False  # whether owners were inferred
    references: str | None = None  # what was followed: "code", or on some machines "relocations"
    pieces: Pieces | None = None  # null for an object file
    part_overheads: list[Count] = []  # for each part, what is in `rodata` and `data` columns
    # By row: the symbol in whose group a compiler's label, such as Rust's `anon.*`, belongs.
    label_users: dict[Count, Count] = {}
    evidence: list[Evidence] = []
    build_signs: BuildSigns | None = None
    # All that it was built from, with their versions. Null unless it or its wheel lists them.
    crates: dict[str, str] | None = None
    blobs: list[Blob] = []
    graph: Graph | None = None  # null unless it was asked for
    # By export: the dependency whose panic locations it holds. Found only with the graph.
    export_crates: dict[str, str] = {}
    gpu_shares: list[GpuShare] = []
    gpu_kernels: GpuKernels | None = None
    notes: list[str] = []  # on tables that could not be used
    # The linker maps that fit its sections, by fingerprint: why each was refused, or null.
    linker_maps: dict[str, str | None] = {}
    # Of its code and data. Made only to pair it with a debug file where neither has a build id.
    loaded_checksum: str | None = None

    def __post_init__(self) -> None:
        for kind in ByteClass:
            self.classes.setdefault(kind, 0)

    @property
    def has_all_names(self) -> bool:
        return self.names in ("symbols", "debug_file")

    @property
    def is_gpu_file(self) -> bool:
        return self.arch == GPU_FILE

    @property
    def has_exact_libraries(self) -> bool:
        return bool(self.libraries) and not self.libraries_inferred

    @property
    def awaits_compiling(self) -> bool:
        """An LTO object holds the compiler's own form of its code and data, until the link."""
        no_code = self.metrics.text_size is None and not self.classes[ByteClass.CODE]
        return self.kind == "object" and no_code


class Member(Struct, frozen=True):
    """A file in an artifact."""

    path: str
    kind: MemberKind
    size: Count
    compressed_size: Count | None
    crc32: Count | None

    @property
    def is_stored(self) -> bool:
        """In a zip, and no smaller there."""
        return self.compressed_size is not None and self.compressed_size >= self.size > 0


class Nested(Struct, frozen=True):
    """What lies in an artifact's own archives and static libraries. It adds to no metric."""

    binaries: list[Binary] = []
    members: list[Member] = []


class Unread(Struct, frozen=True):
    """A file whose content was not measured."""

    path: str
    kind: UnreadKind
    size: Count
    reason: str  # goes on from the path, as "is empty"; "" for plain data and second names
    format: str | None = None  # of the code that it holds or describes, if that is known


class FileGroup(Struct, frozen=True):
    name: str
    size: Count
    compressed_size: Count | None
    file_count: Count


class Contents(Struct, frozen=True):
    """The members that are not binaries, grouped two ways. Each list adds up to their size."""

    directories: list[FileGroup] = []
    types: list[FileGroup] = []


class WheelInfo(Struct, frozen=True):
    distribution: str
    version: str
    tags: list[str]  # as "cp312-cp312-win_amd64"
    generator: str | None = None  # the tool that its WHEEL file names, without the version
    libraries: dict[str, str] = {}  # those in its SBOM other than crates, with their versions
    requires: list[str] | None = None  # its Requires-Dist lines; null if they were not read


class InstallTarget(Struct, frozen=True):
    """The system and Python that a wheel's dependencies were chosen for."""

    platform: str  # as "linux-x86_64"
    tag: str  # the newest platform tag that it takes; "" for a system that is up to date
    implementation: str  # "cp" or "pp"
    python: tuple[Count, Count, Count]  # 99 stands for the latest patch release
    free_threaded: bool


class Distribution(Struct, frozen=True, kw_only=True):
    """One installed package of an artifact that holds several."""

    name: str  # in its canonical form
    version: str
    files: list[Count]  # their places in the artifact's `members`; no file has two owners
    requires: list[str] = []  # the names of the others that it brings along
    is_requested: bool = False  # by the user, and not by another distribution
    download_size: Count | None = None  # of its wheel, if that was measured
    extras: list[str] = []  # those that the user asked for
    target: InstallTarget | None = None  # of the requested wheel


class PublishedFile(Struct, frozen=True):
    """What an index says of one of a release's files. No snapshot holds it."""

    name: str
    version: str
    yanked: bool
    origin: str  # a digest of where it is, to tell it from a namesake on another index
    requires_python: str = ""

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")


class Measurement(Struct, frozen=True):
    """A figure that the user brought, such as a parse time."""

    value: float
    unit: str


class Unused(Struct, frozen=True):
    """The files of a wheel that nothing in it loads, names or offers to others."""

    libraries: dict[str, list[str]] = {}  # each with those among them that it needs or names
    development_files: list[str] = []


class ArtifactMetrics(Struct, frozen=True):
    file_size: Count
    installed_size: Count
    file_count: Count


class Artifact(Struct, frozen=True, kw_only=True):
    """What the user passed or a directory holds: a wheel, an archive, a lone library."""

    name: str
    kind: ArtifactKind
    metrics: ArtifactMetrics
    wheel: WheelInfo | None = None
    labels: dict[str, str] = {}
    measurements: dict[str, Measurement] = {}
    contents: Contents = Contents()
    binaries: list[Binary]
    members: list[Member]
    # Of an installed folder, a zip of one, or a wheel with its dependencies. Otherwise null.
    distributions: list[Distribution] | None = None
    nested: Nested | None = None  # null if its archives were not looked into
    links: list[str] = []  # of folders and tars, nested too; they take no room, so are no members
    unopened: list[Unread] = []  # members, nested ones too, that are neither read nor plain data
    # What each stored member of a zip would take if deflated. Measured only for advice.
    deflated_sizes: dict[str, Count] | None = None
    # What its deflated members would lose to libdeflate, by a sample. Measured only for advice.
    recompression_gain: Count | None = None
    # The modules in a wheel's test folders that its other code imports, if that was searched.
    imported_tests: list[str] = []
    unused: Unused | None = None  # null unless it is a wheel whose files were searched

    @property
    def all_binaries(self) -> list[Binary]:
        """Its own, and then the nested ones."""
        return self.binaries + (self.nested.binaries if self.nested else [])


class Problem(Struct, frozen=True):
    """An input that could not be measured, or a rule that could not be checked."""

    message: str
    hint: str | None = None
    line: int | None = None  # in the budget file, if the problem is there


class Snapshot(Struct, frozen=True, kw_only=True):
    """The result of measuring. One that has `errors` is incomplete, and never passes a check."""

    schema: Literal[1] = 1
    by: str = "namespace"  # how the `groups` of its binaries are keyed
    filter: str | None = None  # if set, `groups` holds only the symbols that match
    artifacts: list[Artifact]
    errors: list[Problem] = []
    passed_over: list[Unread] = []  # the files of a given directory that became no artifact


def arch_order(arch: str) -> tuple[bool, str, int, str]:
    """For GPU architectures: machine code first, and the oldest first."""
    prefix, _, version = arch.partition("_")
    return prefix != "sm", prefix, len(version.rstrip("af")), version


def stand_ins(evidence: Iterable[Evidence]) -> list[Evidence]:
    """What is kept of inferred evidence without inference: no owner, and only the language."""
    kinds = dict.fromkeys(found.traits.stand_in for found in evidence)
    return [Evidence(kind.name, "") for kind in kinds if kind]


def class_sizes(parts: Iterable[Part]) -> dict[ByteClass, int]:
    sizes = dict.fromkeys(ByteClass, 0)
    for part in parts:
        sizes[part.kind] = sizes.get(part.kind, 0) + part.size
    return sizes


def is_bytecode(path: str) -> bool:
    """Python can write it again. A `.pyc` outside `__pycache__` may be all there is of a module."""
    return path.endswith(".pyc") and "/__pycache__/" in f"/{path}"


def largest_binaries_first(binaries: Iterable[Binary]) -> list[Binary]:
    """The order in which an artifact holds them."""
    return sorted(binaries, key=lambda binary: (-binary.metrics.file_size, binary.path))
