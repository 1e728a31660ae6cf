"""What only one of two builds contains. This is certain even where the bytes are not."""

from collections import defaultdict
from collections.abc import Sequence

from sizeguard.analysis.compare.result import Cause, Component
from sizeguard.snapshot.knowledge import knows
from sizeguard.snapshot.model import Binary
from sizeguard.symbols.names import RUNTIMES, names_of


def component_changes(old: Binary, new: Binary, rows: Sequence[Cause] = ()) -> list[Component]:
    """Those with the largest of `rows` first."""
    if not knows(old, new).references or old.inference != new.inference:
        return []
    before, after = (
        _components(binary, not (old.has_all_names or new.has_all_names)) for binary in (old, new)
    )
    # A namespace may have had symbols all along, and only now type information.
    changed = [
        Component(kind, name, before.get((kind, name)), after.get((kind, name)))
        for kind, name in before.keys() | after.keys()
        if before.get((kind, name)) != after.get((kind, name))
        and not (kind == "namespace" and _has_scope(old if (kind, name) in after else new, name))
    ]
    weights = {row.name: abs(row.delta) for row in rows}
    return sorted(changed, key=lambda item: (-weights.get(item.name, 0), item.kind, item.name))


def _has_scope(binary: Binary, name: str) -> bool:
    """Evidence can show an inner scope as the outermost, such as a class in an anonymous one."""
    if not binary.symbols:
        return False
    mangled = f"{len(name)}{name}"
    return name in names_of(binary.symbols).namespaces or (
        binary.has_all_names and any(mangled in symbol for symbol in binary.symbols.name)
    )


def _components(binary: Binary, with_files: bool) -> dict[tuple[str, str], str]:
    """The versions of each. Source files are looked for only where there are no symbols."""
    versions: dict[tuple[str, str], set[str]] = defaultdict(set)
    for found in binary.evidence:
        kind = found.traits
        if kind.is_file:
            if with_files:
                versions[kind.component, found.scope].add("")
        elif kind.component and (found.version or found.owner not in RUNTIMES):
            versions[kind.component, found.owner].add(found.version)
    return {key: " and ".join(sorted(filter(None, found))) for key, found in versions.items()}


def versions_of(binary: Binary) -> dict[str, str]:
    """By crate or module."""
    return {name: found for (_, name), found in _components(binary, False).items() if found}
