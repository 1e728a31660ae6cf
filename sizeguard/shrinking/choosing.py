"""Which members go, and which binaries keep their symbols for what lies beside them."""

import posixpath
import re
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.advice import ADVICE_RULES, DROPPABLE_RULES
from sizeguard.errors import ContentError, SizeguardError
from sizeguard.snapshot.model import INSIDE, Artifact, Member
from sizeguard.system.globs import path_matcher, require_path_pattern
from sizeguard.system.grouping import grouped
from sizeguard.system.portable_paths import folders_of

_CHECKSUMS = ("hmac", "chk", "sig", "asc", "md5", "sha1", "sha256", "sha512", "sha256sum")
_FIPS_MODULE = re.compile(r"fips\.(so|dylib|dll)")  # OpenSSL checks it against its configuration
_TEST_DATA = re.compile(r"(?i)(^|/)(test[-_]?data|fixtures|tests?/(.*/)?(data|files|samples))/")
_METADATA = re.compile(r"([^/]+/)*?[^/]+\.dist-info/")
_ESSENTIAL = re.compile(r"([^/]+/)*[^/]+\.dist-info/(METADATA|WHEEL|RECORD)?")


class Survey(NamedTuple):
    artifact: Artifact
    by_rule: dict[str, set[str]]  # the files that each rule would drop


def survey(
    path: Path, hidden: Mapping[str, Collection[str]], _announce: object
) -> list[Survey | SizeguardError]:
    """A worker's task. Its outcome is in a list, so that a damaged binary does not fail it."""
    from sizeguard.analysis.advice.advising import droppable_files
    from sizeguard.pipeline.session import measure

    try:
        (artifact,) = measure(path, whole=True, symbols=False, mentions=True).artifacts
    except SizeguardError as error:
        return [error]
    if artifact.kind == "directory":  # a link goes by its own name
        links = [
            Member(name, "data", 0, None, None) for name in artifact.links if INSIDE not in name
        ]
        artifact = replace(artifact, members=artifact.members + links)
    files, found = (
        {member.path for member in artifact.members},
        droppable_files(artifact, hidden, hidden),
    )
    return [Survey(artifact, {rule: paths & files for rule, paths in found.items()})]


class Choices:
    """The user's --drop and --keep, and the paths that the budget file hides from each rule."""

    def __init__(
        self, drop: Iterable[str], keep: Iterable[str], ignore_paths: Mapping[str, Collection[str]]
    ) -> None:
        self.drop, self.used = list(drop), set[str]()
        self._rules = [item for item in self.drop if item in DROPPABLE_RULES]
        globs, self._keep = [item for item in self.drop if item not in self._rules], list(keep)
        if others := ADVICE_RULES.keys() & globs:
            raise SizeguardError(
                f"--drop cannot take the rule {min(others)}, whose fix is not to leave files out",
                f"it takes a glob or one of {', '.join(DROPPABLE_RULES)}",
            )
        for pattern in (*globs, *self._keep):
            try:
                require_path_pattern(pattern)
            except ContentError as error:
                raise error.about(f"the pattern {pattern!r}") from None
        self._globs = {pattern: path_matcher([pattern], folders=True) for pattern in globs}
        self._is_kept = path_matcher(self._keep, folders=True)
        self.hidden = {rule: [*ignore_paths.get(rule, ()), *self._keep] for rule in DROPPABLE_RULES}
        self.unmatched_keep = self._keep

    def see(self, paths: Collection[str]) -> None:
        """Note the files of an input. A mistyped --keep would otherwise protect nothing, unseen."""
        self.unmatched_keep = [
            pattern
            for pattern in self.unmatched_keep
            if not any(map(path_matcher([pattern], folders=True), paths))
        ]

    def reason_to_leave(self, path: str, others: Container[str]) -> str:
        """Empty if there is none. `others` are the paths of all the files."""
        folder, slash, name = path.rpartition("/")
        stems = name, f".{name}", name.rpartition(".")[0]
        beside = (f"{stem}.{suffix}" for stem in stems for suffix in _CHECKSUMS)
        if self._is_kept(path):
            return "--keep names it"
        if checksum := next((item for item in beside if folder + slash + item in others), None):
            return f"{checksum} holds its checksum"
        if any(f"{folder}_CodeSignature/CodeResources" in others for folder in folders_of(path)):
            return "it is part of a signed bundle"
        if _FIPS_MODULE.fullmatch(name):
            return "OpenSSL checks a FIPS module against a stored checksum"
        return "it is test data" if _TEST_DATA.search(path) else ""

    def chosen(self, survey: Survey | SizeguardError) -> tuple[set[str], dict[str, set[str]]]:
        """The files that go, and those that each rule could still take."""
        if isinstance(survey, SizeguardError):
            if self.drop:  # it is not known what its binaries need
                raise survey
            return set(), {}
        measured, by_rule = survey
        dropped = self._dropped(measured, {rule: by_rule[rule] for rule in self._rules})
        return dropped, {
            rule: files - dropped
            for rule, files in by_rule.items()
            if files - dropped and not any(_needed(measured, files | dropped))
        }

    def _dropped(self, artifact: Artifact, found: dict[str, set[str]]) -> set[str]:
        paths = [m.path for m in artifact.members if not _ESSENTIAL.fullmatch(m.path)]
        for pattern, matches in self._globs.items():
            # `*.txt` is not meant for entry_points.txt or the licence.
            meant = (p for p in paths if "dist-info" in pattern or not _METADATA.match(p))
            found[pattern] = {path for path in meant if matches(path) and not self._is_kept(path)}
        self.used.update(item for item, files in found.items() if files)
        dropped = set[str]().union(*found.values())
        for user, library in _needed(artifact, dropped):
            raise ContentError(
                f"would break: {user} needs {library}, which --drop takes out",
                "name that library with --keep, or drop its user too",
            )
        return dropped


def _needed(artifact: Artifact, dropped: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each binary that stays, with a dropped file that it names as a dependency."""
    by_name = grouped((member.path for member in artifact.members), _file_name)
    by_soname = grouped(artifact.binaries, lambda binary: _file_name(binary.soname or ""))
    for user in (binary for binary in artifact.binaries if binary.path not in dropped):
        forwards = (item.library + suffix for item in user.forwards for suffix in ("", ".dll"))
        for name in map(_file_name, (*user.dependencies, *forwards)):
            # Under another file name it may have been loaded beforehand, with ctypes.
            files = by_name.get(name) or [binary.path for binary in by_soname.get(name, ())]
            nearest = [f for f in files if posixpath.dirname(f) == posixpath.dirname(user.path)]
            yield from ((user.path, file) for file in nearest or files if file in dropped)


def _file_name(path: str) -> str:
    return path.rpartition("/")[2].lower()
