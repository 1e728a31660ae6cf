"""The paths that `__FILE__` leaves in assertions and log calls, and the owner that each implies."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sizeguard.formats.library_paths import VENDOR_FOLDER, library_of_source
from sizeguard.measuring.inference.clues import Clue
from sizeguard.measuring.program.program import Program
from sizeguard.snapshot.evidence import SOURCE_PATH, Rank
from sizeguard.snapshot.model import Evidence
from sizeguard.symbols.names import RUNTIMES, namespaces_of
from sizeguard.system.patterns import lazy_pattern
from sizeguard.system.portable_paths import shortest_ends

# Headers are left out, since their code is inlined into everyone's.
_SOURCE_FILE = lazy_pattern(r"[\w.:+@/-]*[\w-]\.(?:c|cc|cpp|cxx|cu|mm?)")
# A vector constant that runs into the path after it, and a dotted name such as `module.Class.c`.
_NO_PATH = lazy_pattern(r"(.)\1{7}|[^/]*\.\w+\.[cm]$")
_PLAIN_FOLDER = lazy_pattern(r"\.*|\w:|src|sources?|libs?|cpp|csrc|core|build|tmp|home|io|project")
_RELEASE = lazy_pattern(r"[-_]v?\d+\.\d.*")
_FOLDER_SUFFIX = lazy_pattern(r"[-_](?:src|source|main|master|ep|prefix|v?\d+\.\d)(?![a-z]).*")
_NEARBY = 3  # a file, its folder and the one above


def source_files(program: Program) -> list[tuple[str, list[int]]]:
    """Each path, and the functions that refer to it."""
    return [
        (path, rows)
        for text, rows in program.texts
        if "." in text[-4:]
        and _SOURCE_FILE.fullmatch(path := text.replace("\\", "/"))
        and not _NO_PATH.match(path)
    ]


def source_paths(program: Program, others: Sequence[Clue]) -> list[Clue]:
    files = source_files(program)
    known = {row: c.evidence.owner for c in others if c.rank <= Rank.MENTION for row in c.rows}
    named = [row for _, rows in files for row in rows if program.is_symbol[row]]
    named = [row for row in named if program.table.names[row].startswith(("_Z", "?"))]
    known |= zip(named, namespaces_of(program.table.names[row] for row in named), strict=True)
    # A class outside any namespace speaks for its own file, and not for the folder.
    classes = {
        c.evidence.owner for c in others if c.evidence.scope.rstrip("<>") == c.evidence.owner
    }
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for path, rows in files:
        owners = [known[row] for row in rows if row in known and known[row] not in RUNTIMES]
        for place in _places(path):
            votes[place].update(o for o in owners if place == path or o not in classes)
    majorities = {
        place: owner
        for place, counts in votes.items()
        for owner, count in counts.most_common(1)
        if count * 2 > counts.total()
    }
    namespaces = set(known.values()) - set(RUNTIMES)
    clues, ends = [], shortest_ends(path for path, _ in files)
    for path, rows in files:
        file = path.rpartition("/")[2]
        is_c = file.endswith(".c")
        owner = (not is_c and _namespace(path, majorities, namespaces)) or _library(path)
        # A bare C++ file name says nothing of its namespace, which its neighbours may know.
        evidence = Evidence(SOURCE_PATH.name, owner or file, file, _stored(path, ends[path]))
        clues.append(Clue(rows if owner or is_c else [], evidence, SOURCE_PATH.rank))
    return clues


def _stored(path: str, end: str) -> str:
    """Of a path from the build machine's root, only the `end`, or as much as tells its library."""
    if path.startswith("/") or ":" in path:
        above = path.removesuffix(end).split("/")[:-1]
        while above and library_of_source(end) != library_of_source(path):
            end = f"{above.pop()}/{end}"
        return end
    return path


def _places(path: str) -> list[str]:
    """The file, and the folders above it, as far as the root of a vendored library."""
    parts, places = path.split("/"), []
    while parts and not VENDOR_FOLDER.fullmatch(parts[-1]):
        places.append("/".join(parts))
        parts.pop()
    return places


def _namespace(path: str, majorities: dict[str, str], namespaces: set[str]) -> str | None:
    """The one that the code nearby is in, or that a folder is named for."""
    places = _places(path)
    for place in places[:_NEARBY]:
        if place in majorities:
            return majorities[place]
    folders = (place.rpartition("/")[2] for place in places[1:])
    return next(filter(namespaces.__contains__, folders), None)


def _library(path: str) -> str:
    """The folder that looks most like the root of a library."""
    folders, depth = path.split("/")[:-1], len(_places(path)) - 1
    is_absolute = path.startswith("/") or ":" in path
    likely = [
        *(folders[len(folders) - depth :] if depth < len(folders) else ()),
        *filter(_RELEASE.search, folders[::-1]),
        *(folders[: folders.index("src")][-1:] if "src" in folders else ()),
        *(folders[::-1] if is_absolute else folders),
    ]
    return _FOLDER_SUFFIX.sub("", next((f for f in likely if not _PLAIN_FOLDER.fullmatch(f)), ""))
