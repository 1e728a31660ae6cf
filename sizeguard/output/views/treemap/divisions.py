"""The terminal's other tables as tiles, so that the page has a place for each row of them."""

from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import DIMENSIONS, Grouping, drawn_by
from sizeguard.analysis.breakdown.files import ZIP_OVERHEAD
from sizeguard.analysis.causes.tree import CauseTree
from sizeguard.analysis.compare.reconcile import Comparison
from sizeguard.analysis.compare.result import Cause, ContentChange
from sizeguard.analysis.compare.row_parts import SizeChange, builds_with
from sizeguard.output.views.treemap.tiles import Kind, Tile, leaf, parent
from sizeguard.snapshot.model import Artifact, Binary, By

_ALWAYS: tuple[By, ...] = ("namespace", "library", "section", "class", "bucket")
# The map has the templates and symbols of a binary with names, and parsing many again is slow.
_FEW_NAMES = 20_000
_MOST_ROWS = 1000  # of a grouping that was not asked for


def with_groupings(tile: Tile, old: Binary | None, new: Binary | None, asked: Grouping) -> Tile:
    """A binary's tile, with the rows of each other `--by`."""
    builds = [binary for binary in (old, new) if binary]
    if not tile.area or not all(binary.symbols for binary in builds):
        return tile
    wanted = {*_ALWAYS, asked.by}
    if all(len(binary.symbols.name) <= _FEW_NAMES for binary in builds if binary.symbols):
        wanted |= {"template"} if all(b.has_all_names for b in builds) else {"template", "symbol"}
    divisions = []
    for by in DIMENSIONS:
        if by in wanted and by != drawn_by(asked.by):
            rows = Comparison(old, new, replace(asked, by=by)).rows()
            tiles = _row_tiles(rows, len(rows) if by == asked.by else _MOST_ROWS)
            title = f"by {DIMENSIONS[by].title.lower()}"
            divisions.append(parent(title, "division", tiles, tile.builds))
    if new and not old and not asked.filter:
        blobs = (leaf(b.title, "data", SizeChange(b.size)) for b in new.blobs if not b.is_in_code)
        divisions.append(parent("large data", "division", blobs, tile.builds))
    return replace(tile, divisions=[division for division in divisions if division.area])


def _row_tiles(rows: list[Cause], most: int) -> list[Tile]:
    tiles = []
    for row in rows[:most]:
        change = SizeChange(row.delta, builds_with(row.old, row.new), bool(row.inferred))
        tiles.append(leaf(row.name, "row" if row.named else "unnamed", change))
    rest = SizeChange(sum(row.delta for row in rows[most:]))
    return [*tiles, leaf(f"[{len(rows[most:]):,} smaller rows]", "row", rest)]


def with_download(tile: Tile, old: Artifact | None, new: Artifact | None) -> Tile:
    """An artifact's tile, with what each of its places takes of the download."""
    tree = CauseTree(old, new)
    if not tree.divides_download:
        return tile

    def place_tile(place: ContentChange) -> Tile:
        kind: Kind = "row" if place.name in tree.slices else "file"
        change = SizeChange(place.weight.delta, builds_with(place.weight.old, place.weight.new))
        return leaf(place.name, "unnamed" if place.name == ZIP_OVERHEAD else kind, change)

    download = parent("download", "download", map(place_tile, tree.contents), tile.builds)
    return replace(tile, divisions=[download] if download.area else [])
