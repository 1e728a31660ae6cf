"""What changed between two snapshots, and between two builds of one binary."""

from collections import defaultdict

from msgspec.structs import replace

from sizeguard.analysis.binaries import changes, diff_binary, status_of
from sizeguard.analysis.changes import ArtifactDiff, Diff
from sizeguard.analysis.compression import compression_cause
from sizeguard.analysis.configuration import (
    build_differences,
    label_differences,
    library_note,
    naming_note,
)
from sizeguard.analysis.content_changes import content_changes
from sizeguard.analysis.content_changes import member_changes as member_changes
from sizeguard.analysis.optimization import optimization_note
from sizeguard.analysis.pairing import measured_once, pair_binaries, pair_given, pair_members
from sizeguard.analysis.summary import Grouping, with_buckets
from sizeguard.errors import InputError
from sizeguard.snapshot.metrics import artifact_figures
from sizeguard.snapshot.model import Artifact, By, Snapshot
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, BucketRules
from sizeguard.system.wording import counted

_Warnings = dict[str, list[str]]  # each text, and the files that it is about


def diff(
    old: Snapshot,
    new: Snapshot,
    *,
    by: By = "namespace",
    filter: str | None = None,
    buckets: BucketRules | None = None,
    details: int = 10,
) -> Diff:
    """Pair what belongs together and say what changed. Two lone artifacts always pair.

    `buckets` replaces the rules that the snapshots were measured with.
    Each binary's `details` largest changes are broken down further. Raises InputError for an
    incomplete snapshot, in which whatever could not be read would look removed.
    """
    for problem in (*old.errors, *new.errors):
        raise InputError(problem.message, problem.hint)
    pairs = pair_given(*(_bucketed(side.artifacts, buckets) for side in (old, new)))
    grouping = Grouping(by, filter, buckets or DEFAULT_BUCKETS)
    warnings: _Warnings = defaultdict(list)
    artifacts = [_diff_artifact(old, new, grouping, details, warnings) for old, new in pairs]
    return Diff(
        by=grouping.by,
        filter=grouping.filter,
        warnings=[_located(text, places) for text, places in warnings.items()],
        artifacts=sorted(
            artifacts, key=lambda a: (-abs(a.metrics["file_size"].delta or 0), a.name)
        ),
    )


def _bucketed(artifacts: list[Artifact], rules: BucketRules | None) -> list[Artifact]:
    if rules is None:
        return artifacts
    return [replace(a, binaries=[with_buckets(b, rules) for b in a.binaries]) for a in artifacts]


def _diff_artifact(
    old: Artifact | None,
    new: Artifact | None,
    grouping: Grouping,
    details: int,
    warnings: _Warnings,
) -> ArtifactDiff:
    latest = new or old
    assert latest is not None
    member_pairs = pair_members(old, new)
    metrics = changes(
        artifact_figures(old) if old else None, artifact_figures(new) if new else None
    )
    for text in label_differences(old, new) if old and new else ():
        warnings[text].append(latest.name)
    for name, figure in new.measurements.items() if old and new else ():
        if old and old.measurements.get(name, figure).unit != figure.unit:
            warnings[f"{name} is not compared, as its unit differs"].append(latest.name)
            del metrics[f"measurements.{name}"]
    for path in sorted(measured_once(old, new, member_pairs)):
        text = "one side did not measure this module, so only its file size is compared"
        warnings[text].append(path.rpartition("/")[2])
    binaries = []
    for before, after in pair_binaries(old, new, member_pairs):
        binaries.append(compared := diff_binary(before, after, grouping, details))
        if before and after:
            note = naming_note(before, after) if compared.status == "changed" else None
            unknown = library_note(before, after) if grouping.by == "library" else None
            notes = filter(None, (optimization_note(before, after), note, unknown))
            for text in (*build_differences(before, after), *notes):
                warnings[text].append(after.path.rpartition("/")[2])
    members = sorted(member_changes(member_pairs), key=lambda m: (-abs(m.delta), m.path))
    differs = any(item.delta for item in metrics.values()) or bool(members)
    return ArtifactDiff(
        name=latest.name,
        old_name=old.name if old and old.name != latest.name else None,
        status=status_of(old, new, differs or any(b.status != "unchanged" for b in binaries)),
        metrics=metrics,
        units={name: figure.unit for name, figure in latest.measurements.items()},
        members=members,
        compression=compression_cause(member_pairs),
        kind=latest.kind,
        contents=content_changes(old, new, member_pairs),
        binaries=sorted(
            binaries, key=lambda b: (-abs(b.metrics["file_size"].delta or 0), b.path, b.arch)
        ),
    )


def _located(text: str, places: list[str]) -> str:
    others = f" and {counted(len(places) - 1, 'other')}" if len(places) > 1 else ""
    return f"{text} ({places[0]}{others})"
