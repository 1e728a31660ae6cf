"""The short story of one artifact: small enough to save with every check and every commit."""

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.causes.choosing import MOST, largest
from sizeguard.analysis.causes.tree import CauseTree
from sizeguard.analysis.compare.binaries import dependency_difference
from sizeguard.analysis.compare.distributions import have_distributions
from sizeguard.analysis.compare.files import member_changes
from sizeguard.analysis.compare.result import Cause
from sizeguard.analysis.pairing.members import Pair, latest_of
from sizeguard.analysis.pairing.names import dependency_key, platform_of, project_of, python_of
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.snapshot.model import Artifact, ArtifactKind, Binary, Count


class BinaryOverview(Struct, frozen=True, kw_only=True):
    path: str
    arch: str
    delta: int
    causes: list[Cause] = []
    new_dependencies: list[str] = []


class Overview(Struct, frozen=True, kw_only=True):
    """The deltas are null without a baseline."""

    name: str
    title: str  # the same in every release: "onnx cp312 linux-x86_64"
    labels: dict[str, str] = {}
    baseline_artifact: str | None = None
    baseline_commit: str | None = None  # null unless the baseline is from a store
    file_size: Count
    file_size_delta: int | None = None
    installed_size_delta: int | None = None
    changed: bool = False  # in more than how well it compressed
    binaries: list[BinaryOverview] = []  # those that changed, the largest change first
    files: list[Cause] = []  # the largest changes among the other files, or the distributions
    kind: ArtifactKind | None = None
    installed_size: Count | None = None
    # What moved `file_size` most, in download bytes. Null unless each side is a zip.
    download: list[Cause] | None = None
    summary: Cause | None = None  # what leads the change of `file_size`, and what leads that


def title_of(artifact: Artifact) -> str:
    parts = (project_of(artifact), python_of(artifact), platform_of(artifact))
    if artifact.kind == "directory":  # whose binaries a check on sizes does not see
        return parts[0]
    return " ".join(filter(None, parts))


def overview(tree: CauseTree, commit: str | None = None) -> Overview:
    old, new = tree.old, tree.new
    assert new is not None
    alone = Overview(
        name=new.name,
        title=title_of(new),
        labels=new.labels,
        kind=new.kind,
        file_size=new.metrics.file_size,
        installed_size=new.metrics.installed_size,
        download=[] if tree.divides_download else None,
    )
    if old is None:
        return alone
    pairs = [pair for pair in tree.binaries if _facts(pair[0]) != _facts(pair[1])]
    pairs.sort(key=lambda pair: -abs(_growth(pair)))
    has_changed_files = any(
        member.path not in tree.slices and (member.delta or member.status != "changed")
        for member in member_changes(tree.members)
    )
    root = tree.of_artifact()
    installed, files, explained = parse_metric("installed_size"), [], MOST
    if have_distributions(old, new):  # which hold the binaries too
        whole, explained = tree.of_artifact(installed), 0
        files = tree.leading(whole, 0)
    elif has_changed_files:
        files = _bare([f for f in tree.of_artifact(installed).details if f.kind == "files"][:MOST])
    return replace(
        alone,
        baseline_artifact=old.name,
        baseline_commit=commit,
        file_size_delta=root.delta,
        download=_bare(largest(root.details, root.delta or 1)) if tree.divides_download else None,
        installed_size_delta=new.metrics.installed_size - old.metrics.installed_size,
        changed=bool(pairs) or has_changed_files,
        binaries=[_binary(tree, pair, rank < explained) for rank, pair in enumerate(pairs)],
        files=files,
        summary=tree.summary(root),
    )


def _binary(tree: CauseTree, pair: Pair[Binary], explained: bool) -> BinaryOverview:
    old, new = pair
    latest, delta = latest_of(pair), _growth(pair)
    return BinaryOverview(
        path=latest.path,
        arch=latest.arch,
        delta=delta,
        causes=tree.leading(tree.of_binary(pair), delta or 1) if explained and new else [],
        new_dependencies=dependency_difference(old, new).added if old else [],
    )


def _bare(causes: list[Cause]) -> list[Cause]:
    return [replace(cause, details=[]) for cause in causes]


def _growth(pair: Pair[Binary]) -> int:
    old, new = (binary.metrics.file_size if binary else 0 for binary in pair)
    return new - old


def _facts(binary: Binary | None) -> object:
    return binary and (
        binary.classes,
        binary.metrics.exports,
        sorted(map(dependency_key, binary.dependencies)),
    )
