"""What changed between two snapshots, and between two builds of one binary."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from operator import itemgetter

from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import BY_LIBRARY, Grouping, dimension_of
from sizeguard.analysis.breakdown.summary import with_buckets
from sizeguard.analysis.causes.choosing import told_binary
from sizeguard.analysis.causes.tree import CauseTree
from sizeguard.analysis.compare.binaries import (
    Depth,
    changed_in_order,
    changes,
    diff_binary,
    diff_figures,
    largest_first,
    status_of,
    with_hint,
)
from sizeguard.analysis.compare.builds import (
    build_differences,
    label_differences,
    library_note,
    naming_note,
)
from sizeguard.analysis.compare.components import listed_changes, lost_evidence
from sizeguard.analysis.compare.files import member_changes
from sizeguard.analysis.compare.result import ArtifactDiff, BinaryDiff, Diff
from sizeguard.analysis.compare.settings import setting_notes
from sizeguard.analysis.pairing.members import Pair, latest_of, pair_given
from sizeguard.errors import InputError
from sizeguard.snapshot.knowledge import measured_once
from sizeguard.snapshot.metrics import artifact_figures
from sizeguard.snapshot.model import Artifact, Binary, By, Snapshot
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, BucketRules
from sizeguard.system.forks import in_forks
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted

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
    trees = [CauseTree(*pair) for pair in pair_given(old, new)]
    works = [work for tree in trees for work in _works(tree, grouping, buckets, depth)]
    results = iter(in_forks(works, jobs))
    artifacts = [_diff_artifact(tree, results, grouping) for tree in trees]
    return Diff(
        by=grouping.by,
        filter=grouping.filter,
        warnings=warnings_about(trees, by),
        artifacts=sorted(
            artifacts, key=lambda a: (-abs(a.metrics["file_size"].delta or 0), a.name)
        ),
    )


def _works(
    tree: CauseTree, grouping: Grouping, rules: BucketRules | None, depth: Depth
) -> Iterator[_Work]:
    """One for each pair. A binary that is not shown is compared only if its figures are equal."""
    figures = [diff_figures(*_without_buckets(pair)) for pair in tree.binaries]
    ranked = changed_in_order(figures, tree.contents)
    shown = {binary.path for binary in ranked[: depth.binaries]}  # the sentence adds up slices
    shown.update(binary.name for binary in told_binary(tree.files()))
    for pair, found in zip(tree.binaries, figures, strict=True):
        if found.status != "unchanged" and found.path not in shown:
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
    old, new = (with_buckets(b, rules) if b and rules is not None else b for b in pair)
    return diff_binary(old, new, grouping, depth)


def _diff_artifact(
    tree: CauseTree, results: Iterator[BinaryDiff], grouping: Grouping
) -> ArtifactDiff:
    """Takes one of `results` for each of its binaries."""
    old, new = tree.old, tree.new
    latest = latest_of((old, new))
    metrics = changes(
        artifact_figures(old) if old else None, artifact_figures(new) if new else None
    )
    for name in _in_other_units(old, new) if old and new else ():
        del metrics[f"measurements.{name}"]
    binaries = []
    for pair, compared in zip(tree.binaries, results, strict=False):
        groups = with_hint(compared.groups, pair[1], new) if pair[1] else compared.groups
        binaries.append(replace(compared, groups=groups))
        is_compared = groups or grouping != Grouping(buckets=grouping.buckets)
        if grouping.filter or is_compared:  # a part does not explain the whole
            tree.take_rows(pair, [] if grouping.filter else groups)
    members = sorted(member_changes(tree.members), key=lambda m: (-abs(m.delta), m.path))
    differs = any(item.delta for item in metrics.values()) or bool(members)
    return ArtifactDiff(
        name=latest.name,
        old_name=old.name if old and old.name != latest.name else None,
        status=status_of(old, new, differs or any(b.status != "unchanged" for b in binaries)),
        metrics=metrics,
        units={name: figure.unit for name, figure in latest.measurements.items()},
        members=members,
        compression=tree.compression,
        kind=latest.kind,
        components=listed_changes(old.wheel, new.wheel) if old and new else [],
        contents=tree.contents,
        summary=tree.summary(tree.of_artifact()),
        binaries=sorted(binaries, key=largest_first),
    )


def warnings_about(trees: Iterable[CauseTree], by: By = "namespace") -> list[str]:
    """Each text once, with the first file that it is about."""
    said = []
    for text, found in grouped(chain(*(_warnings(t, by) for t in trees)), itemgetter(0)).items():
        others = f" and {counted(len(found) - 1, 'other')}" if found[1:] else ""
        said.append(f"{text} ({found[0][1]}{others})")
    return said


def _warnings(tree: CauseTree, by: By) -> Iterator[tuple[str, str]]:
    old, new = tree.old, tree.new
    if old is None or new is None:
        return
    yield from ((text, new.name) for text in label_differences(old, new))
    for name in _in_other_units(old, new):
        yield f"{name} is not compared, as its unit differs", new.name
    for path in sorted(measured_once(old, new, tree.members)):
        text = "one side did not measure this module, so only its file size is compared"
        yield text, path.rpartition("/")[2]
    for before, after in tree.binaries:
        if before and after:
            differs = (before.classes, before.symbols) != (after.classes, after.symbols)
            note = naming_note(before, after) if differs else None
            unknown = library_note(before, after) if dimension_of(by) is BY_LIBRARY else None
            lost = lost_evidence(before, after) if differs else None
            notes = *setting_notes(before, after), *filter(None, (note, unknown, lost))
            for text in (*build_differences(before, after), *notes):
                yield text, after.path.rpartition("/")[2]


def _in_other_units(old: Artifact, new: Artifact) -> list[str]:
    figures = new.measurements.items()
    return [name for name, now in figures if old.measurements.get(name, now).unit != now.unit]
