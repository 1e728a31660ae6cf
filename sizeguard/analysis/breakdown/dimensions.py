"""What each `--by` is. The rest of the package asks this table, and importing it takes no numpy."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct, field

from sizeguard.analysis.breakdown import labels, source_files
from sizeguard.errors import SizeguardError
from sizeguard.snapshot.model import Binary, By, Group
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, BucketRules

if TYPE_CHECKING:
    from sizeguard.analysis.breakdown.items import Selection


def _sections(selection: "Selection", row: str, size: int) -> Counter[str]:
    return labels.sections_of(selection.items, selection.keys, row, size)


def _by_class(selection: "Selection") -> list[Group]:
    return labels.by_class(selection.chosen_parts())


def _by_section(selection: "Selection") -> list[Group]:
    return labels.by_section(selection.chosen_parts())


class Dimension(NamedTuple):
    title: str
    # Either each symbol and piece gets a label, which is its row, or the rows come straight from
    # the bytes that a filter leaves.
    label: labels.Labeller | None = None
    divide: Callable[["Selection"], list[Group]] | None = None
    compile_units: Literal["none", "if present", "required"] = "none"
    needs_lines: bool = False
    counts: str = ""  # the title of the column of counts, if they are not of symbols

    shows_inferred: bool = False  # code without a name joins the row of its inferred owner
    # A row is a whole namespace, crate or library. It has a version, a report opens it into its
    # scopes, and a treemap can start from it.
    has_owners: bool = False
    # A row is the outermost scope of its symbols. A C prefix that only one symbol has gives way
    # to that name, and in a comparison a static library takes the place of its namespaces.
    is_outer_scope: bool = False

    # How a row opens: into the scopes of its symbols, or else into the sizes that `parts` gives
    # from the selection, and the row's name and size.
    opens_into_scopes: bool = False
    parts: Callable[["Selection", str, int], Counter[str]] | None = _sections

    # In a comparison.
    is_exact: Callable[[Binary], bool] | None = None  # whether an address tells an item's row
    sets_data_apart: bool = False  # a large string or table gets a row of its own
    traces_origins: bool = True  # a large new row says who pulled it in


# Views name these to leave out a table that would repeat the rows.
BY_SYMBOL = Dimension("Symbol", labels.by_symbol, sets_data_apart=True)
BY_BUCKET = Dimension("Bucket", labels.by_bucket, opens_into_scopes=True, traces_origins=False)
BY_CLASS = Dimension("Class", divide=_by_class, parts=None, traces_origins=False)
BY_SECTION = Dimension("Section", divide=_by_section, parts=None, traces_origins=False)
BY_LIBRARY = Dimension(
    "Library",
    labels.by_library,
    compile_units="if present",
    shows_inferred=True,
    has_owners=True,
    opens_into_scopes=True,
    is_exact=lambda binary: binary.has_exact_libraries,
)
DIMENSIONS: dict[By, Dimension] = {
    "namespace": Dimension(
        "Namespace",
        labels.by_namespace,
        shows_inferred=True,
        has_owners=True,
        is_outer_scope=True,
        opens_into_scopes=True,
        sets_data_apart=True,
    ),
    "template": Dimension(
        "Template",
        labels.by_template,
        counts="Instances",
        shows_inferred=True,
        sets_data_apart=True,
    ),
    "symbol": BY_SYMBOL,
    "bucket": BY_BUCKET,
    "class": BY_CLASS,
    "section": BY_SECTION,
    "compileunit": Dimension(
        "Compile unit",
        labels.by_compile_unit,
        compile_units="required",
        opens_into_scopes=True,
        parts=None,
        is_exact=lambda binary: bool(binary.units),
    ),
    "sourcefile": Dimension(
        "Source file",
        divide=source_files.by_source_file,
        needs_lines=True,
        parts=source_files.lines_of,
        traces_origins=False,
    ),
    "library": BY_LIBRARY,
}


def dimension_of(by: By) -> Dimension:
    if by not in DIMENSIONS:
        raise SizeguardError(f"bytes cannot be grouped by {by}", f"use {', '.join(DIMENSIONS)}")
    return DIMENSIONS[by]


def drawn_by(by: By) -> By:
    """The rows that a treemap starts from."""
    return by if dimension_of(by).has_owners else Grouping().by


class Grouping(Struct, frozen=True):
    by: By = "namespace"
    filter: str | None = None  # a regular expression, searched for in demangled names
    buckets: BucketRules = field(default_factory=lambda: DEFAULT_BUCKETS)

    @property
    def dimension(self) -> Dimension:
        return dimension_of(self.by)
