"""The table of the kinds of evidence. Other code asks a kind for its fields, never for its name."""

from enum import IntEnum, auto

from msgspec import Struct


class Rank(IntEnum):
    """Of a function's clues, only those of the first rank count."""

    EXACT = auto()
    DEFINITION = auto()  # it says what the function is
    MENTION = auto()  # the function holds its own name or place
    PATH = auto()
    USE = auto()  # the function uses something of that owner's
    FEATURE = auto()  # as USE, of a large part of the standard library
    RUNTIME = auto()  # as USE, of the rest of it


class Kind(Struct, frozen=True):
    """The defaults hold for a kind from a later version, which then shows only its owner."""

    name: str  # as snapshots store it
    rank: Rank = Rank.RUNTIME  # of its clues, unless a source knows better for one of them
    sources: tuple[str, ...] = ()  # "module.function" in measuring/inference; each yields clues
    language: str = ""  # of the code that has it, if that is always the same
    component: str = ""  # what its owner is, where a diff lists those that came or went
    is_library: bool = False  # its owner is a row of `--by library`, and may have a version
    is_file: bool = False  # its text is a source path, and its component that file
    is_package: bool = False  # its scope is a package, which the names of symbols start with
    stand_in: "Kind | None" = None  # is stored in its place without inference, for its language

    @property
    def is_exact(self) -> bool:
        return self.rank is Rank.EXACT


KINDS: dict[str, Kind] = {}  # in the order in which their sources are read


def _row(kind: Kind) -> Kind:
    return KINDS.setdefault(kind.name, kind)


EXPORT = _row(Kind("export", Rank.EXACT, ("runtime_names.sizeless_exports",), language="c"))
GO_PACKAGE = _row(
    Kind(
        "go package",
        Rank.EXACT,
        ("runtime_names.go_packages",),
        language="go",
        component="module",
        is_library=True,
        is_package=True,
    )
)
PYTHON_METHOD = _row(
    Kind("python method", Rank.EXACT, ("runtime_names.python_methods",), language="c")
)
TYPE_INFORMATION = _row(
    Kind(
        "type information",
        Rank.DEFINITION,
        ("cpp.virtual_functions", "cpp.users_of_types"),
        language="c++",
        component="namespace",
    )
)
FUNCTION_NAME = _row(
    Kind("function name", Rank.MENTION, ("cpp.function_names",), component="namespace")
)
IMPORT = _row(Kind("import", Rank.FEATURE, ("cpp.library_features",), language="c++"))
CYTHON_FUNCTION = _row(
    Kind("cython function", Rank.DEFINITION, ("runtime_names.cython_functions",), language="c")
)
RUST_RUNTIME = _row(Kind("rust runtime", Rank.EXACT, language="rust"))
PANIC_LOCATION = _row(
    Kind(
        "panic location",
        Rank.MENTION,
        ("rust.panic_locations",),
        language="rust",
        component="crate",
        is_library=True,
        stand_in=RUST_RUNTIME,
    )
)
# These learn from the clues of the others, and so are read after them.
LIBRARY = _row(Kind("library", Rank.PATH, component="library", is_library=True))
SOURCE_PATH = _row(Kind("source path", Rank.PATH, component="source file", is_file=True))
SYMBOL = _row(Kind("symbol", Rank.USE))  # a named neighbour or caller lent its namespace
