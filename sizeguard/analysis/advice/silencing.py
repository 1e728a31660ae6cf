"""Which rules the user switched off, everywhere or for some paths."""

from collections.abc import Collection, Mapping

from sizeguard.analysis.advice import ADVICE_RULES
from sizeguard.errors import SizeguardError
from sizeguard.system.globs import Matcher, path_matcher


class Silence:
    def __init__(self, rules: Collection[str], paths: Mapping[str, Collection[str]]) -> None:
        if unknown := {*rules, *paths} - set(ADVICE_RULES):
            raise SizeguardError(f"there is no advice rule {min(unknown)}")
        self._rules = rules
        self._paths = {rule: path_matcher(globs, folders=True) for rule, globs in paths.items()}

    def __contains__(self, rule: str) -> bool:
        return rule in self._rules

    def paths_of(self, rule: str) -> Matcher:
        return self._paths.get(rule, lambda _: False)
