"""Choose the wheels that installing one brings, as pip would with `--only-binary :all:`.

pip cannot do this for us, since it evaluates markers for the interpreter that runs it.
"""

import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache as once
from pathlib import Path
from typing import NamedTuple

import resolvelib
from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.metadata import RawMetadata, parse_email
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version
from resolvelib.structs import RequirementInformation

from sizeguard.errors import InputError, UnresolvableError
from sizeguard.inputs.index import cache
from sizeguard.inputs.index.listing import CONFIGURED, Listing, list_files
from sizeguard.inputs.index.machine import Machine
from sizeguard.snapshot.model import PublishedFile, WheelInfo
from sizeguard.system.grouping import grouped

_PYTHON = "<python>"  # stands for a Requires-Python that is not met, and has no candidates
_MOST_RELEASES = 20  # of one project; each is a download
_MOST_ROUNDS = 20_000
_METADATA_BYTES = 4 << 20
_OWN_WHEEL = "make one with `pip wheel --no-deps -w wheels`, and set PIP_FIND_LINKS=wheels"
_NARROW = "narrow the wheel's requirements to versions that go together"


class Index:
    """Each project is listed once, so that all who share this see the same releases."""

    def __init__(self, downloading: cache.Downloading) -> None:
        self.downloading = downloading
        self.files_of: Callable[[str], Listing] = once(list_files)


class Chosen(NamedTuple):
    name: str
    version: str
    path: Path | None  # None for the wheel that was asked for
    requires: list[str]
    passed_over: str = ""  # a newer release that has no wheel for the machine


class _Need(NamedTuple):
    name: str
    extra: str  # each extra is a node of its own, which needs the same release without it
    specifier: SpecifierSet

    def __str__(self) -> str:
        return f"{self.name}{self.specifier}"


class _Pick(NamedTuple):
    name: str
    extra: str
    version: str
    file: PublishedFile | None  # None for the wheel that was asked for


_Key = tuple[str, str]
_Cause = RequirementInformation[_Need, _Pick]


def resolve(
    wheel: WheelInfo,
    extras: Iterable[str],
    machine: Machine,
    preferred: Mapping[str, str],
    index: Index,
) -> list[Chosen]:
    """The wheel itself comes first. A `preferred` version is taken if the requirements allow it.

    Raises UnresolvableError, whose message names the chain to the requirement that cannot be met.
    """
    provider = _Provider(wheel, machine, preferred, index)
    roots = [_Need(wheel.distribution, extra, SpecifierSet()) for extra in ("", *extras)]
    resolver = resolvelib.Resolver(provider, resolvelib.BaseReporter())
    try:
        picks = resolver.resolve(roots, max_rounds=_MOST_ROUNDS).mapping.values()
    except resolvelib.ResolutionImpossible as error:
        raise provider.refusal(list(error.causes)) from None
    except resolvelib.ResolutionTooDeep:
        raise UnresolvableError("no versions were found that go together", _NARROW) from None
    needs = [need for pick in picks for need in provider.get_dependencies(pick)]
    chosen = []
    for name, (first, *others) in grouped(picks, lambda pick: pick.name).items():
        brought = {n.name for pick in (first, *others) for n in provider.get_dependencies(pick)}
        path, newer = None, ""
        if first.file:
            path = cache.path_of(name, first.file)
            newer = provider.newer_without_wheel(first, [n for n in needs if n.name == name])
        chosen.append(Chosen(name, first.version, path, sorted(brought - {name}), newer))
    return sorted(chosen, key=lambda item: (item.path is not None, item.name))


class _Provider(resolvelib.AbstractProvider[_Need, _Pick, _Key]):
    def __init__(
        self,
        wheel: WheelInfo,
        machine: Machine,
        preferred: Mapping[str, str],
        index: Index,
    ) -> None:
        self._wheel, self._machine = wheel, machine
        self._preferred, self._index = preferred, index
        self._needs: dict[_Pick, list[_Need]] = {}
        self._parents: dict[str, _Pick | None] = {wheel.distribution: None}  # the first of each
        self._tried: defaultdict[str, set[str]] = defaultdict(set)  # versions
        self._releases = once(self._releases_of)

    def identify(self, requirement_or_candidate: _Need | _Pick) -> _Key:
        return requirement_or_candidate.name, requirement_or_candidate.extra

    def get_preference(
        self,
        identifier: _Key,
        resolutions: Mapping[_Key, _Pick],
        candidates: Mapping[_Key, Iterator[_Pick]],
        information: Mapping[_Key, Iterator[_Cause]],
        backtrack_causes: Sequence[_Cause],
    ) -> tuple[bool, bool, bool, bool, _Key]:
        """A pick is a download, so those that are least likely to be taken back come first."""
        operators = {s.operator for i in information[identifier] for s in i.requirement.specifier}
        return (
            identifier[0] != self._wheel.distribution,
            operators.isdisjoint(("==", "===")),
            all(cause.requirement.name != identifier[0] for cause in backtrack_causes),
            operators.isdisjoint(("<", "<=", "~=")),
            identifier,
        )

    def find_matches(
        self,
        identifier: _Key,
        requirements: Mapping[_Key, Iterator[_Need]],
        incompatibilities: Mapping[_Key, Iterator[_Pick]],
    ) -> list[_Pick]:
        name, extra = identifier
        needs = [*requirements[identifier], *requirements.get((name, ""), ())]
        refused = set(incompatibilities[identifier])
        return [p for p in self._picks(name, extra, needs) if p not in refused]

    def is_satisfied_by(self, requirement: _Need, candidate: _Pick) -> bool:
        return requirement.specifier.contains(candidate.version, prereleases=True)

    def get_dependencies(self, candidate: _Pick) -> list[_Need]:
        if candidate not in self._needs:
            self._needs[candidate] = list(self._read_needs(candidate))
            for need in self._needs[candidate]:
                self._parents.setdefault(need.name, candidate)
        return self._needs[candidate]

    def _picks(self, name: str, extra: str, needs: Sequence[_Need]) -> list[_Pick]:
        """The best first."""
        if name == _PYTHON:
            return []
        if name == self._wheel.distribution:
            own = _Pick(name, extra, self._wheel.version, None)
            return [own] * all(self.is_satisfied_by(need, own) for need in needs)
        picks, is_superseded = [], False
        for version, file in self._allowed(name, needs):
            # A project's first release is often an empty pure wheel, which nobody installs.
            if file.is_wheel and not (is_superseded and file.name.endswith("-any.whl")):
                picks.append(_Pick(name, extra, version, file))
            is_superseded |= not (picks or file.is_wheel)
        return sorted(picks, key=lambda pick: pick.version != self._preferred.get(name))

    def _allowed(self, name: str, needs: Sequence[_Need]) -> list[tuple[str, PublishedFile]]:
        """The file that pip would take of each release, the newest first. It may be an sdist."""
        specifiers = [item for need in needs for item in need.specifier]
        is_pinned = any(s.operator in ("==", "===") and "*" not in s.version for s in specifiers)
        files = [
            file
            for file in self._releases(name)
            if all(item.contains(file.version, prereleases=True) for item in specifiers)
        ]
        files = [file for file in files if not file.yanked] or files * is_pinned
        if not any(item.prereleases for item in specifiers):
            files = [file for file in files if not Version(file.version).is_prerelease] or files
        return [(version, same[0]) for version, same in grouped(files, lambda f: f.version).items()]

    def _releases_of(self, name: str) -> list[PublishedFile]:
        """The files that suit the machine: the newest first, and the best of each release."""
        files, failures = self._index.files_of(name)
        if failures:  # that index may hold the newest release
            message = f"{name}{self._chain(self._parents[name])}: the index {failures[0]}"
            raise InputError(message, CONFIGURED)

        ranked = []
        for file in files:
            rank = self._machine.rank(file.name) if file.is_wheel else 0
            if rank is not None and self._machine.has_python(file.requires_python):
                build = parse_wheel_filename(file.name)[2] if file.is_wheel else ()
                ranked.append(((Version(file.version), file.is_wheel, -rank, build), file))
        return [file for _, file in sorted(ranked, key=lambda pair: pair[0], reverse=True)]

    def newer_without_wheel(self, pick: _Pick, needs: Sequence[_Need]) -> str:
        """The release that pip would build in its place, if any."""
        allowed = self._allowed(pick.name, [n for n in needs if not _is_same_release(n)])
        return next((version for version, file in allowed[:1] if not file.is_wheel), "")

    def _read_needs(self, pick: _Pick) -> Iterator[_Need]:
        lines = self._wheel.requires or []
        if pick.file:
            metadata = self._metadata(pick, pick.file)
            lines, python = metadata.get("requires_dist", []), metadata.get("requires_python", "")
            if not self._machine.has_python(python):  # which not every index tells
                yield _Need(_PYTHON, "", SpecifierSet(python))
        if pick.extra:
            yield _Need(pick.name, "", SpecifierSet(f"==={pick.version}"))
        for line in lines:
            try:
                found = Requirement(line)
                for item in found.specifier:  # whose numbers are otherwise parsed only on use
                    Version("0" if item.operator == "===" else item.version.removesuffix(".*"))
                markers = {**self._machine.markers, "extra": pick.extra}
                if not (found.marker.evaluate(markers) if found.marker else not pick.extra):
                    continue
            except (
                ValueError,
                KeyError,
                RecursionError,
                UndefinedComparison,
                UndefinedEnvironmentName,
            ):
                # A URL in it may hold a password.
                message = f"{line.partition('@')[0]!r}{self._chain(pick)}, is no valid requirement"
                raise UnresolvableError(message, "correct it, or require another release") from None
            name = canonicalize_name(found.name)
            if found.url:
                raise UnresolvableError(
                    f"{name}{self._chain(pick)}, is named by a URL, and only indexes are read",
                    f"require it by its name; if no index has a wheel, {_OWN_WHEEL}",
                )
            for extra in ("", *sorted(map(canonicalize_name, found.extras))):
                yield _Need(name, extra, found.specifier)

    def _metadata(self, pick: _Pick, file: PublishedFile) -> RawMetadata:
        self._tried[pick.name].add(pick.version)
        if len(self._tried[pick.name]) > _MOST_RELEASES:
            where = f"{pick.name}{self._chain(self._parents[pick.name])}"
            message = f"{where}: none of the {_MOST_RELEASES} releases tried goes with the rest"
            raise UnresolvableError(message, _NARROW)
        path = cache.fetch(pick.name, file, self._index.downloading)
        try:
            with zipfile.ZipFile(path) as archive:
                (member,) = (
                    name
                    for name in archive.namelist()
                    if name.endswith(".dist-info/METADATA") and name.count("/") == 1
                )
                with archive.open(member) as stream:
                    return parse_email(stream.read(_METADATA_BYTES))[0]
        except Exception as error:  # zipfile raises many kinds
            message = (
                f"{file.name}{self._chain(self._parents[pick.name])}, has no readable METADATA"
            )
            raise InputError(
                message, "run `sizeguard cache --clear`, or avoid that release"
            ) from error

    def _chain(self, parent: _Pick | None) -> str:
        if parent is None:
            return ""
        extra = f"[{parent.extra}]" * bool(parent.extra)
        own = f", required by {parent.name}{extra} {parent.version}"
        return own + self._chain(self._parents[parent.name])

    def refusal(self, causes: Sequence[_Cause]) -> InputError:
        """A requirement that cannot be met even alone says more than a conflict."""
        told = [cause for cause in causes if cause.parent]
        told = [cause for cause in told if not _is_same_release(cause.requirement)] or told
        for need, parent in told:
            if need.name == _PYTHON and parent:
                what = f"{parent.name} {parent.version}{self._chain(self._parents[parent.name])}"
                message = f"{what}, needs Python {need.specifier}, so not {self._machine}"
                return UnresolvableError(message, "choose another with --python-version")
            if not self._picks(need.name, "", [need]):
                why, hint = self._why_none(need)
                return UnresolvableError(f"{need}{self._chain(parent)}, {why}", hint)
        # Of a parent that was tried in many releases, only the first.
        sides = grouped(
            told, lambda cause: (cause.requirement.name, cause.parent and cause.parent.name)
        )
        chains = (f"{need}{self._chain(parent)}" for (need, parent), *_ in sides.values())
        return UnresolvableError(f"these conflict: {'; '.join(chains)}", _NARROW)

    def _why_none(self, need: _Need) -> tuple[str, str]:
        if need.name == self._wheel.distribution:
            return f"conflicts with this wheel's version, {self._wheel.version}", _NARROW
        if not (files := self._index.files_of(need.name).files):
            return "is on no index", f"check the name; {CONFIGURED}"
        allowed = [f for f in files if need.specifier.contains(f.version, prereleases=True)]
        if not allowed:
            newest = max((file.version for file in files), key=Version)
            return "matches no release", f"the newest is {newest}"
        if not (allowed := [file for file in allowed if not file.yanked]):
            return "has only yanked releases", "require another, or pin one with =="
        if not any(self._machine.has_python(file.requires_python) for file in allowed):
            return f"has no release for {self._machine}", "choose another with --python-version"
        hint = f"sizeguard builds nothing that it fetches; {_OWN_WHEEL}"
        if not any(file.is_wheel for file in allowed):
            return "is published as source only", hint
        return f"has no current wheel for {self._machine}", hint


def _is_same_release(need: _Need) -> bool:
    """What an extra needs of its own project."""
    return str(need.specifier).startswith("===")
