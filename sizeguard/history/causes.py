"""Why a figure of a track changed between two builds."""

from msgspec.structs import replace

from sizeguard.analysis.breakdown.summary import with_buckets
from sizeguard.analysis.causes.choosing import largest
from sizeguard.analysis.causes.tree import CauseTree, class_changes
from sizeguard.analysis.compare.result import Cause, differences
from sizeguard.history.series import binaries_by_name
from sizeguard.snapshot.metrics import FILE_SIZE, Family, Metric
from sizeguard.snapshot.model import Artifact, Binary
from sizeguard.symbols.buckets import DEFAULT_BUCKETS

MOST_SHOWN = 5


def recorded_cause(old: Artifact, new: Artifact, track: str, metric: Metric, delta: int) -> Cause:
    """What the records tell without their details: the binaries, or the classes of one."""
    root = Cause(name=track, kind="binary" if track else "artifact", old=0, new=0, delta=delta)
    if not track:
        before, after = (_binary_sizes(side, metric) for side in (old, new))
        return replace(root, details=differences(before, after, "binary"))
    sides = (binaries_by_name(side).get(track) for side in (old, new))
    return replace(root, details=class_changes(*sides) if metric == FILE_SIZE else [])


def compared_cause(tree: CauseTree, track: str, metric: Metric) -> Cause | None:
    """From the details of both. `track` names a binary, and is empty for the artifact itself."""
    if metric.is_measurement:
        return None
    if not track:
        root = tree.of_artifact(metric)
        shown = set(map(id, largest(root.details, most=MOST_SHOWN)))
        return replace(
            root, details=[tree.opened(f) if id(f) in shown else f for f in root.details]
        )
    old, new = (
        binaries_by_name(side).get(track) if side else None for side in (tree.old, tree.new)
    )
    if metric.family is Family.BUCKET and not all(_has_default(metric, b) for b in (old, new) if b):
        return None
    return tree.of_binary((old, new), metric)


def _has_default(bucket: Metric, binary: Binary) -> bool:
    """A record has the totals of its buckets but not their rules, so only defaults are known."""
    by_default = with_buckets(binary, DEFAULT_BUCKETS).buckets.get(bucket.subject)
    return by_default is not None and by_default == binary.buckets.get(bucket.subject)


def _binary_sizes(artifact: Artifact, metric: Metric) -> dict[str, int]:
    named = binaries_by_name(artifact)
    if metric.name == "installed_size" or (metric.name, artifact.kind) == ("file_size", "binary"):
        return {name: binary.metrics.file_size for name, binary in named.items()}
    if metric != FILE_SIZE:
        return {}
    # Each slice of a fat file has the compressed size of the whole file.
    files = {b.path: (name.removesuffix(f" ({b.arch})"), b) for name, b in named.items()}
    return {name: size for name, b in files.values() if (size := b.metrics.compressed_size)}
