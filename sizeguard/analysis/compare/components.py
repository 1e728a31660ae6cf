"""The crates, libraries, namespaces and files that only one build shows, or in another version."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter

from sizeguard.analysis.compare.result import Cause, Component
from sizeguard.snapshot.evidence import GO_PACKAGE, PANIC_LOCATION
from sizeguard.snapshot.knowledge import knows
from sizeguard.snapshot.model import Basis, Binary, ByteClass, WheelInfo
from sizeguard.symbols.names import RUNTIMES, names_of
from sizeguard.system.grouping import grouped
from sizeguard.toolchains.languages import STANDARD_CRATES

_CRATE = PANIC_LOCATION.component
# A list also has the crates of other platforms and of build scripts, which are not in the binary.
LISTED_CRATE = "listed crate"
_WELL_LABELLED, _MOSTLY_LOST = 0.3, 0.25  # of the code, and of the other build's share
_Key = tuple[str, str]  # a kind and a name


def component_changes(old: Binary, new: Binary, rows: Sequence[Cause] = ()) -> list[Component]:
    """The certain ones first, and of each kind those with the largest of `rows`."""
    if not knows(old, new).references or old.inference != new.inference:
        return []
    changed = list(_changes(old, new))
    if any(item.inferred for item in changed) and lost_evidence(old, new):
        changed = [item for item in changed if not item.inferred]
    weights = {row.name: abs(row.delta) for row in rows}
    return sorted(changed, key=lambda c: (c.inferred, -weights.get(c.name, 0), c.kind, c.name))


def _changes(old: Binary, new: Binary) -> Iterator[Component]:
    with_files = not (old.has_all_names or new.has_all_names)
    before, after = _components(old, with_files), _components(new, with_files)
    are_listed = old.crates is not None and new.crates is not None
    shown = before.keys() | after.keys()
    before |= _listed(old, shown, are_listed)
    after |= _listed(new, shown, are_listed)
    for key in before.keys() | after.keys():
        was, now = before.get(key), after.get(key)
        if key not in shown:
            yield from [Component(LISTED_CRATE, key[1], was, now)] * (was != now)
        elif was is None or now is None:
            lacking = old if was is None else new
            # A crate without a version is the project's own, which is named for its module.
            is_own = key[0] == _CRATE and not (was or now)
            if not is_own and not _has_scope(lacking, key[1]):
                yield Component(*key, was, now, inferred=not _surely_lacks(lacking, *key))
        elif was != now and (are_listed or _are_apart(was, now)):
            yield Component(*key, was, now)


def _listed(binary: Binary, shown: set[_Key], in_full: bool) -> dict[_Key, str]:
    """Without another list to hold it against, it only settles the crates that either shows."""
    listed = {(_CRATE, name): version for name, version in (binary.crates or {}).items()}
    return {key: version for key, version in listed.items() if in_full or key in shown}


def _are_apart(old: str, new: str) -> bool:
    """A build can hold two versions, and show only one of them."""
    return bool(old and new) and set(old.split(" and ")).isdisjoint(new.split(" and "))


def _surely_lacks(binary: Binary, kind: str, name: str) -> bool:
    if kind == _CRATE and binary.crates is not None:
        return name not in STANDARD_CRATES
    return kind == GO_PACKAGE.component or (binary.has_all_names and kind != "library")


def _has_scope(binary: Binary, name: str) -> bool:
    """Evidence can show an inner scope as the outermost, such as a class in an anonymous one."""
    if not binary.symbols:
        return False
    if name in names_of(binary.symbols).namespaces:
        return True
    plain, in_rust_impl = f"{len(name)}{name}", f"{name}.."
    return binary.has_all_names and any(
        plain in s or in_rust_impl in s for s in binary.symbols.name
    )


def _components(binary: Binary, with_files: bool) -> dict[_Key, str]:
    """The versions of each. Source files are looked for only where there are no symbols."""
    files: dict[_Key, str] = {}
    versions: dict[_Key, set[str]] = defaultdict(set)
    for alike in grouped(binary.evidence, attrgetter("kind")).values():
        kind = alike[0].traits
        if kind.is_file:
            files |= {(kind.component, found.scope): "" for found in alike if with_files}
        elif kind.component:
            for owner, version in {(found.owner, found.version) for found in alike}:
                if version or owner not in RUNTIMES:
                    versions[kind.component, owner].add(version)
    return files | {key: " and ".join(sorted(found - {""})) for key, found in versions.items()}


def listed_changes(old: WheelInfo | None, new: WheelInfo | None) -> list[Component]:
    """Of the libraries in two SBOMs. What only one of them lists may just be newly listed."""
    before, after = (wheel.libraries if wheel else {} for wheel in (old, new))
    both = (name for name in after if before.get(name) and after[name])
    return [Component("library", n, before[n], after[n]) for n in both if before[n] != after[n]]


def versions_of(binary: Binary) -> dict[str, str]:
    """By crate, module or library."""
    shown = {name: found for (_, name), found in _components(binary, False).items() if found}
    return shown | (binary.crates or {})


def lost_evidence(old: Binary, new: Binary) -> str | None:
    """Say so if one build has owners for most of its code, and the other for hardly any."""
    if not (old.inference and new.inference):
        return None
    shares = {"old": _labelled_share(old), "new": _labelled_share(new)}
    poor, rich = sorted(shares, key=shares.__getitem__)
    if shares[rich] < _WELL_LABELLED or shares[poor] >= _MOSTLY_LOST * shares[rich]:
        return None
    code = {"old": old.classes[ByteClass.CODE], "new": new.classes[ByteClass.CODE]}
    if shares[poor] * code[poor] >= _MOSTLY_LOST * shares[rich] * code[rich]:
        return None  # it has only more code without any
    return (
        f"the {poor} build has lost most of its evidence: {shares[poor]:.0%} of its code has an "
        f"owner, against {shares[rich]:.0%}, so its changed code cannot be placed"
    )


def _labelled_share(binary: Binary) -> float:
    pieces, code = binary.pieces, binary.classes[ByteClass.CODE]
    if not pieces or not code:
        return 1
    is_code = [part.kind is ByteClass.CODE for part in binary.parts]
    columns = zip(pieces.part, pieces.size, pieces.basis, strict=True)
    none = int(Basis.NONE)  # looking it up for each piece would take longest
    return 1 - sum([n for part, n, basis in columns if basis == none and is_code[part]]) / code
