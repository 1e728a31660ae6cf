"""The causes of a range of builds in words, chosen from the tree that a diff uses."""

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.causes.choosing import MOST, largest
from sizeguard.analysis.causes.tree import CauseTree
from sizeguard.analysis.compare.result import Cause
from sizeguard.analysis.pairing.names import without_version
from sizeguard.output.document import names_apart
from sizeguard.output.views.common.changes import about_spans, detail_remark, origin_spans
from sizeguard.output.views.common.marks import mark
from sizeguard.output.views.common.row_names import row_name
from sizeguard.output.views.common.sentence import why

SHOWN = 5  # of the causes that go the way of the whole; fewer are shown of the others


class Reason(Struct, frozen=True, omit_defaults=True):
    """The page adds a row for what a list leaves, so that it adds up."""

    name: str
    delta: int
    about: list[str] = []  # here and below, every second text is a name from the build
    origin: list[str] = []
    mark: str = ""
    plain: bool = False  # our own words, and no name from the build
    file: bool = False
    installed: int | None = None  # set where `delta` is of download bytes and the parts are not
    parts: "list[Reason]" = []


class Explanation(Struct, frozen=True, omit_defaults=True):
    reasons: list[Reason]
    why: list[str] = []


def explanation(cause: Cause, tree: CauseTree) -> Explanation:
    reasons = _reasons(cause, tree)
    if cause.divided == cause.installed and reasons:
        packed = "all files, as packed" if cause.kind == "artifact" else "the binary, as packed"
        reasons = [
            Reason(packed, cause.delta, plain=True, installed=cause.divided.delta, parts=reasons)
        ]
    return Explanation(reasons, names_apart(why(tree.summary(cause))))


def _reasons(cause: Cause, tree: CauseTree) -> list[Reason]:
    way = cause.divided.delta or 1
    shown = {id(row) for row in largest(cause.details, most=len(cause.details))}
    chosen = [*largest(cause.details, way, SHOWN), *largest(cause.details, -way, MOST)]
    is_row = cause.kind in ("part", "data")
    return [
        _reason(tree.opened(part), cause if is_row else None, tree)
        for part in chosen
        if id(part) in shown and not (is_row and part.name == cause.name)
    ]


def _reason(cause: Cause, row: Cause | None, tree: CauseTree) -> Reason:
    """`row` is the owner that it is a scope of."""
    words, parts = row_name(cause.name), _reasons(cause, tree)
    name = without_version(cause.name) if cause.kind == "binary" else cause.name
    about = about_spans(replace(cause, pulled_in_by=None, required_by=None), True)
    if row:
        about = (f" ({said})",) if (said := detail_remark(cause, row)) else ()
    return Reason(
        name=words if isinstance(words, str) else name,
        delta=cause.delta,
        about=names_apart(about) if about else [],
        origin=names_apart(origin) if (origin := origin_spans(cause)) else [],
        mark=mark(cause),
        plain=isinstance(words, str) or cause.kind == "build",
        file=cause.kind in ("binary", "files", "distribution"),
        installed=cause.installed.delta if cause.divided == cause.installed and parts else None,
        parts=parts,
    )
