"""The short story of one artifact: small enough to save with every check and every commit."""

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.breakdown.files import zip_overhead
from sizeguard.analysis.causes.tree import binary_causes, download_causes, member_rows
from sizeguard.analysis.compare.binaries import dependency_difference
from sizeguard.analysis.compare.files import member_changes
from sizeguard.analysis.compare.result import Cause, largest_change_first
from sizeguard.analysis.pairing.members import pair_binaries, pair_members
from sizeguard.analysis.pairing.names import dependency_key, platform_of, project_of, python_of
from sizeguard.snapshot.metrics import FILE_SIZE
from sizeguard.snapshot.model import Artifact, ArtifactKind, Binary, Count
from sizeguard.symbols.buckets import BucketRules

_MOST = 3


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
    files: list[Cause] = []  # the largest changes among the other files
    kind: ArtifactKind | None = None
    installed_size: Count | None = None
    # What moved `file_size` most, in download bytes. Null unless each side is a zip.
    download: list[Cause] | None = None


def title_of(artifact: Artifact) -> str:
    parts = (project_of(artifact), python_of(artifact), platform_of(artifact))
    return " ".join(filter(None, parts))


def overview(
    old: Artifact | None, new: Artifact, rules: BucketRules, commit: str | None = None
) -> Overview:
    alone = Overview(
        name=new.name,
        title=title_of(new),
        labels=new.labels,
        kind=new.kind,
        file_size=new.metrics.file_size,
        installed_size=new.metrics.installed_size,
        download=None if zip_overhead(new) is None else [],
    )
    if old is None:
        return alone
    moved = new.metrics.file_size - old.metrics.file_size
    members = pair_members(old, new)
    pairs = [
        pair for pair in pair_binaries(old, new, members) if _facts(pair[0]) != _facts(pair[1])
    ]
    pairs.sort(key=lambda pair: -abs(_size(pair[1]) - _size(pair[0])))
    files = [
        m
        for m in member_changes(members)
        if m.kind != "binary" and (m.delta or m.status != "changed")
    ]
    return replace(
        alone,
        baseline_artifact=old.name,
        baseline_commit=commit,
        file_size_delta=moved,
        download=download_causes(old, new, members, shrinking=moved < 0),
        installed_size_delta=new.metrics.installed_size - old.metrics.installed_size,
        changed=bool(pairs or files),
        binaries=[_binary(*pair, rules, explained=rank < _MOST) for rank, pair in enumerate(pairs)],
        files=sorted(member_rows(files), key=largest_change_first)[:_MOST],
    )


def _binary(
    old: Binary | None, new: Binary | None, rules: BucketRules, explained: bool
) -> BinaryOverview:
    latest = new or old
    assert latest is not None
    delta = _size(new) - _size(old)
    causes = []
    if explained and new:
        causes = binary_causes(old, new, FILE_SIZE, rules, shrinking=delta < 0)
    return BinaryOverview(
        path=latest.path,
        arch=latest.arch,
        delta=delta,
        causes=causes,
        new_dependencies=dependency_difference(old, new).added if old else [],
    )


def _size(binary: Binary | None) -> int:
    return binary.metrics.file_size if binary else 0


def _facts(binary: Binary | None) -> object:
    return binary and (
        binary.classes,
        binary.metrics.exports,
        sorted(map(dependency_key, binary.dependencies)),
    )
