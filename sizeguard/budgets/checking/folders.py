"""What budgets ask of a folder that is one artifact."""

import glob
from collections.abc import Sequence

from msgspec.structs import replace

from sizeguard.budgets.model import Budget, GrowthRule, MaxRule, Rule, Selector
from sizeguard.snapshot.model import Artifact
from sizeguard.system.globs import path_matcher

_IN_A_LISTING = ("file_size", "installed_size", "file_count")


def needs_only_listing(budgets: Sequence[Budget], names: Sequence[str]) -> bool:
    """Whether the sizes of their files settle these budgets for the folders with these names."""

    def is_settled(selector: Selector, rules: Sequence[Rule]) -> bool:
        if selector.artifact and not all(map(path_matcher(selector.artifact), names)):
            return all(pattern.endswith(".whl") for pattern in selector.artifact)
        return not (selector.narrows_binaries or selector.platform) and all(
            isinstance(rule, MaxRule | GrowthRule) and rule.metric in _IN_A_LISTING
            for rule in rules
        )

    return all(is_settled(budget.selector, budget.rules) for budget in budgets)


def on_binaries_inside(budget: Budget, artifacts: Sequence[Artifact]) -> Budget | None:
    """`artifact = "*.so"` selects the libraries of a folder, also if that is one artifact."""
    selector = budget.selector
    is_named = path_matcher(selector.artifact or ["*"])
    folders = [a for a in artifacts if a.kind == "directory" and not is_named(a.name)]
    paths = {b.path for a in folders for b in selector.binaries_of(a) if is_named(b.path)}
    if not paths:
        return None
    selector = replace(
        selector,
        artifact=tuple(glob.escape(folder.name) for folder in folders),
        binary=tuple(map(glob.escape, sorted(paths))) if selector.binary else selector.artifact,
    )
    return replace(budget, selector=selector, rules=tuple(map(_on_each_binary, budget.rules)))


def _on_each_binary(rule: Rule) -> Rule:
    if isinstance(rule, MaxRule | GrowthRule) and rule.metric in ("file_size", "installed_size"):
        return replace(rule, metric="file_size", scope="binary")
    return rule
