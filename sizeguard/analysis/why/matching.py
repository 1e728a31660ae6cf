"""The items that a pattern names."""

from functools import cache

from sizeguard.analysis.breakdown.items import Items
from sizeguard.snapshot.model import Basis, Evidence
from sizeguard.symbols.names import RUNTIMES, feature_of, names_of
from sizeguard.symbols.patterns import symbol_matcher
from sizeguard.system.globs import text_matcher


def matching_items(items: Items, pattern: str) -> list[int]:
    """A symbol matches as in a budget, or by a scope that holds it, or by its row in a report."""
    patterns = [pattern.removesuffix("<>"), f"{pattern.removesuffix('<>')}::*"]
    by_symbol, by_text = symbol_matcher(patterns), text_matcher(patterns)
    by_owner = cache(by_text)

    def by_feature(owner: str, name: str) -> bool:
        return owner in RUNTIMES and by_owner(feature_of(name) or owner)

    @cache
    def by_evidence(found: Evidence, is_its_own: bool) -> bool:
        by_scope = is_its_own and bool(found.scope) and by_text(found.scope)
        return by_scope or by_owner(found.owner) or by_feature(found.owner, found.scope)

    owners, bases = names_of(items.symbols).namespaces, items.bases.tolist()

    def matches(item: int, name: str, found: Evidence | None) -> bool:
        if item < len(owners) and (by_owner(owners[item]) or by_feature(owners[item], name)):
            return True
        if found and by_evidence(found, bases[item] <= Basis.EVIDENCE):
            return True
        return bool(name) and by_symbol(name)

    listed = enumerate(zip(items.names, items.evidence, strict=True))
    return [item for item, (name, found) in listed if matches(item, name, found)]
