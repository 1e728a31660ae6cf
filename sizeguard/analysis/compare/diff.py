"""What changed between two snapshots, and between two builds of one binary."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import BY_LIBRARY, Grouping, dimension_of
from sizeguard.analysis.breakdown.summary import with_buckets
from sizeguard.analysis.compare.binaries import (
    changed_in_order,
    changes,
    diff_binary,
    diff_figures,
    largest_first,
    status_of,
)
from sizeguard.analysis.compare.builds import (
    build_differences,
    label_differences,
    library_note,
    naming_note,
    optimization_note,
)
from sizeguard.analysis.compare.compression import compression_cause
from sizeguard.analysis.compare.depth import Depth
from sizeguard.analysis.compare.files import content_changes, member_changes
from sizeguard.analysis.compare.result import ArtifactDiff, BinaryDiff, ContentChange, Diff
from sizeguard.analysis.pairing.members import Pair, pair_binaries, pair_given, pair_members
from sizeguard.errors import InputError
from sizeguard.snapshot.knowledge import measured_once
from sizeguard.snapshot.metrics import artifact_figures
from sizeguard.snapshot.model import Artifact, Binary, By, Member, Snapshot
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, BucketRules
from sizeguard.symbols.names import share_names
from sizeguard.system.forks import in_forks
from sizeguard.system.wording import counted

_Warnings = dict[str, list[str]]  # each text, and the files that it is about
_Work = tuple[int, Callable[[], BinaryDiff]]  # with its weight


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
    return diff_by(old, new, by, filter, buckets, Depth(details))


def diff_by(
    old: Snapshot,
    new: Snapshot,
    by: By,
    filter: str | None,
    buckets: BucketRules | None,
    depth: Depth,
    jobs: int = 1,
) -> Diff:
    """As `diff`. Up to `jobs` processes compare the binaries."""
    for problem in (*old.errors, *new.errors):
        raise InputError(problem.message, problem.hint)
    grouping = Grouping(by, filter, buckets or DEFAULT_BUCKETS)
    pairs = pair_given(old, new)
    members = [pair_members(*pair) for pair in pairs]
    binaries = [pair_binaries(*pair, found) for pair, found in zip(pairs, members, strict=True)]
    contents = [content_changes(*pair, found) for pair, found in zip(pairs, members, strict=True)]
    works = (
        _works(*found, grouping, buckets, depth) for found in zip(binaries, contents, strict=True)
    )
    results = iter(in_forks(list(chain.from_iterable(works)), jobs))
    warnings: _Warnings = defaultdict(list)
    artifacts = [
        _diff_artifact(*pair, member_pairs, rows, zip(found, results, strict=False), by, warnings)
        for pair, member_pairs, rows, found in zip(pairs, members, contents, binaries, strict=True)
    ]
    return Diff(
        by=grouping.by,
        filter=grouping.filter,
        warnings=[_located(text, places) for text, places in warnings.items()],
        artifacts=sorted(
            artifacts, key=lambda a: (-abs(a.metrics["file_size"].delta or 0), a.name)
        ),
    )


def _works(
    pairs: list[Pair[Binary]],
    contents: list[ContentChange],
    grouping: Grouping,
    rules: BucketRules | None,
    depth: Depth,
) -> Iterator[_Work]:
    """One for each pair. A binary that is not shown is compared only if its figures are equal."""
    figures = [diff_figures(*_without_buckets(pair)) for pair in pairs]
    ranked = changed_in_order(figures, contents)
    hidden = set() if depth.binaries is None else set(map(id, ranked[depth.binaries :]))
    for pair, found in zip(pairs, figures, strict=True):
        if id(found) in hidden:
            yield 0, partial(diff_figures, *_without_buckets(pair))
            continue
        old, new = (binary and binary.symbols for binary in pair)
        # A renamed symbol can change nothing but the totals of buckets.
        if depth.bucket_totals or (found.status == "unchanged" and old != new):
            work = partial(_compared, pair, grouping, rules, depth)
        else:
            work = partial(_compared, _without_buckets(pair), grouping, None, depth)
        yield sum(binary.metrics.file_size for binary in pair if binary), work


def _without_buckets(pair: Pair[Binary]) -> Pair[Binary]:
    old, new = (binary and replace(binary, buckets={}) for binary in pair)
    return old, new


def _compared(
    pair: Pair[Binary], grouping: Grouping, rules: BucketRules | None, depth: Depth
) -> BinaryDiff:
    share_names(*pair)
    old, new = (with_buckets(b, rules) if b and rules is not None else b for b in pair)
    return diff_binary(old, new, grouping, depth)


def _diff_artifact(
    old: Artifact | None,
    new: Artifact | None,
    member_pairs: list[Pair[Member]],
    contents: list[ContentChange],
    compared_pairs: Iterator[tuple[Pair[Binary], BinaryDiff]],
    by: By,
    warnings: _Warnings,
) -> ArtifactDiff:
    latest = new or old
    assert latest is not None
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
    for (before, after), compared in compared_pairs:
        binaries.append(compared)
        if before and after:
            note = naming_note(before, after) if compared.status == "changed" else None
            unknown = library_note(before, after) if dimension_of(by) is BY_LIBRARY else None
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
        contents=contents,
        binaries=sorted(binaries, key=largest_first),
    )


def _located(text: str, places: list[str]) -> str:
    others = f" and {counted(len(places) - 1, 'other')}" if len(places) > 1 else ""
    return f"{text} ({places[0]}{others})"
