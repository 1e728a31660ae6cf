"""What the rules see inside an artifact's own archives and static libraries."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate

from sizeguard.analysis.pairing.names import target_name
from sizeguard.budgets.checking.target import Target
from sizeguard.budgets.model import ListRule, Selector
from sizeguard.snapshot.knowledge import nested_in
from sizeguard.snapshot.model import ARCHIVE_NAME, INSIDE, Artifact
from sizeguard.system.globs import Matcher, path_matcher


def selects_path(selector: Selector) -> Matcher:
    """Selecting an archive selects the binaries in it."""
    matches = path_matcher(selector.binary or ["*"])
    return lambda path: any(map(matches, accumulate(path.split(INSIDE), _joined)))


def nested_targets(selector: Selector, artifacts: Iterable[Artifact]) -> Iterator[Target]:
    is_selected = selects_path(selector)
    for artifact in selector.candidates(artifacts):
        binaries = nested_in(artifact).binaries
        slices = Counter(binary.path for binary in binaries)
        for binary in binaries:
            if is_selected(binary.path) and selector.admits(binary):
                name = target_name(artifact, binary, slices[binary.path] > 1)
                yield Target(name, artifact, binary)


def files_of(artifact: Artifact, rule: ListRule) -> list[str]:
    """A deny list sees every name. An allow list need not spell out the parts of a static library,
    of a data file that happens to be a zip, or of a package's own metadata.
    """
    own = [member.path for member in artifact.members]
    further = [member.path for member in nested_in(artifact).members]
    if rule.mode == "deny":
        # In a directory, such an artifact is one of the files, under the path that it has there.
        if artifact.kind == "binary":
            return [artifact.name]
        is_lone = artifact.kind in ("static_library", "compressed")
        return [*own, *further, *artifact.links, *[artifact.name] * is_lone]
    known = set(own)

    def is_listed(path: str) -> bool:
        *archives, _ = path.split(INSIDE)
        return bool(archives) and archives[0] in known and all(map(ARCHIVE_NAME.search, archives))

    links = [path for path in artifact.links if INSIDE not in path or is_listed(path)]
    return [*own, *links, *filter(is_listed, further)]


def at_any_level(matches: Matcher) -> Matcher:
    """A nested file has a path in the artifact, and one in each archive around it."""

    def matches_somewhere(path: str) -> bool:
        parts = path.split(INSIDE)
        return any(matches(INSIDE.join(parts[start:])) for start in range(len(parts)))

    return matches_somewhere


def _joined(archive: str, member: str) -> str:
    return archive + INSIDE + member
