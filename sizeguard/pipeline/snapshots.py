"""Make a snapshot of each build: find the artifacts, run their tasks, and gather the errors."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.files import places_in
from sizeguard.analysis.breakdown.summary import summarize, without_inference
from sizeguard.errors import InputError, SizeguardError
from sizeguard.formats import traits_of
from sizeguard.formats.library_paths import stored_names
from sizeguard.inputs.discovery import Discovered, Source, discover_whole, nothing_in
from sizeguard.inputs.members import Batch
from sizeguard.measuring.binary import Need, Options
from sizeguard.pipeline.artifacts import assemble, plan
from sizeguard.pipeline.nested_files import Found
from sizeguard.pipeline.scheduling import Build, Progress, run_batches
from sizeguard.snapshot.model import Artifact, Binary, Problem, Snapshot, Unread
from sizeguard.system.files import shown
from sizeguard.system.grouping import grouped
from sizeguard.system.portable_paths import distinct_names
from sizeguard.system.workers import Workers, attempt

_Outcome = list[Artifact | Unread | SizeguardError]


def snapshots_of(
    builds: Sequence[Build], workers: Workers, progress: Progress | None, keep_going: bool
) -> list[Snapshot]:
    """The tasks of all the builds share the workers."""
    found = [{path: discover_whole(path, b.options.whole) for path in b.paths} for b in builds]
    plans = [_plans(d.values(), b.options) for d, b in zip(found, builds, strict=True)]
    work = [
        (build, source, batch)
        for build, planned in zip(builds, plans, strict=True)
        for source, batches in planned.items()
        if isinstance(batches, list)
        for batch in batches
    ]
    results = iter(run_batches(work, workers, progress))
    return [
        _snapshot(build, discovered, _outcomes(planned, results, build), keep_going)
        for build, discovered, planned in zip(builds, found, plans, strict=True)
    ]


def _snapshot(
    build: Build, found: dict[Path, Discovered], outcomes: dict[Source, _Outcome], keep_going: bool
) -> Snapshot:
    given, options = build.paths, build.options
    artifacts, errors = [], []
    passed_over: list[Unread] = []
    for path, (items, others) in found.items():
        repeated = any(isinstance(item, Source) and item not in outcomes for item in items)
        results = [
            r for i in items for r in (outcomes.get(i, []) if isinstance(i, Source) else [i])
        ]
        if not repeated and all(isinstance(result, Unread) for result in results):
            results.append(nothing_in(path))
        for result in (*results, *others):
            if isinstance(result, Artifact):
                artifacts.append(_finished(result, build))
            elif isinstance(result, Unread):
                passed_over.append(result)
            elif keep_going:
                errors.append(Problem(result.message, result.hint))
            else:
                raise result
    if options.symbols and options.compile_units is Need.REQUIRED and not errors:
        _require_units(given, artifacts)
    if options.symbols and options.source_lines is Need.REQUIRED and not errors:
        is_saved = any(source.kind == "json" for source in outcomes)
        _require_lines(given, artifacts, is_saved)
    grouping = build.grouping or Grouping()
    return Snapshot(
        by=grouping.by,
        filter=grouping.filter,
        artifacts=artifacts,
        errors=errors,
        passed_over=sorted(set(passed_over), key=lambda file: (file.path, file.size)),
    )


def _finished(artifact: Artifact, build: Build) -> Artifact:
    binaries = artifact.binaries
    if build.is_brief and build.grouping:
        # Such a report has the rows of the largest binary, and names an owner of the heaviest.
        paths = {b.path for b in binaries[:1]} | {p.name for p in places_in(artifact)[:1]}
        binaries = [
            summarize(b, build.grouping) if b.path in paths and not b.groups else b
            for b in binaries
        ]
    return replace(
        artifact,
        binaries=binaries,
        labels={**artifact.labels, **build.labels},
        measurements={**artifact.measurements, **build.measurements},
    )


def _require_units(given: Sequence[Path], artifacts: list[Artifact]) -> None:
    binaries = [binary for artifact in artifacts for binary in artifact.binaries]
    if not any(binary.units for binary in binaries):
        hints = {traits_of(binary.format).dwarf_hint for binary in binaries}
        raise InputError(
            f"no linked binary in {', '.join(map(shown, given))} has DWARF, "
            "so there are no compile units to group by",
            "; ".join(sorted(hints)) or None,
        )


def _require_lines(given: Sequence[Path], artifacts: list[Artifact], is_saved: bool) -> None:
    binaries = [binary for artifact in artifacts for binary in artifact.binaries]
    if not any(binary.source_lines for binary in binaries):
        hints = sorted({traits_of(binary.format).dwarf_hint for binary in binaries})
        if is_saved:
            hints = ["a snapshot has one only if it was saved with --by sourcefile"]
        raise InputError(
            f"no linked binary in {', '.join(map(shown, given))} has a line table, "
            "so there are no source files to group by",
            "; ".join(hints) or None,
        )


def _plans(
    found: Iterable[Discovered], options: Options
) -> dict[Source, list[Batch] | SizeguardError]:
    """`lib/*.so*` names one library three times. Keep its real name, if that was given."""
    sources = (item for items, _ in found for item in items if isinstance(item, Source))
    by_file: dict[Path, Source] = {}
    for source in sorted(sources, key=lambda source: source.path.is_symlink()):
        by_file.setdefault(source.path.resolve(), source)
    return {s: attempt(shown(s.path), partial(plan, s, options.opens)) for s in by_file.values()}


def _outcomes(
    plans: dict[Source, list[Batch] | SizeguardError],
    results: Iterator[Found | SizeguardError],
    build: Build,
) -> dict[Source, _Outcome]:
    """`results` has one for each batch, in their order."""
    built = [source for source, plan in plans.items() if plan and isinstance(plan, list)]
    namesakes = [s for same in grouped(built, lambda s: s.name).values() if same[1:] for s in same]
    names = dict(zip(namesakes, distinct_names([s.path for s in namesakes]), strict=True))
    outcomes: dict[Source, _Outcome] = {}
    for source, batches in plans.items():
        if isinstance(batches, SizeguardError):
            outcomes[source] = [batches]
        elif not batches:
            outcomes[source] = _saved(source, build)
        else:
            found = [next(results) for _ in batches]
            outcomes[source] = _outcome(
                source._replace(name=names.get(source, source.name)), found, build.options
            )
    return outcomes


def _outcome(source: Source, results: list[Found | SizeguardError], options: Options) -> _Outcome:
    for result in results:
        if isinstance(result, SizeguardError):
            return [result]
    artifact = assemble(
        source, [result for result in results if isinstance(result, Found)], options.opens
    )
    if artifact.kind == "directory" and not artifact.members:
        return [
            InputError(f"{shown(source.path)} holds no file", "check that the build wrote there")
        ]
    if options.mentions and source.kind in ("zip", "directory"):
        from sizeguard.measuring.waste.mentions import with_mentions

        artifact = with_mentions(artifact, source.path)
    if options.deflate and source.kind == "zip":
        from sizeguard.measuring.waste.recompressing import recompression_gain

        artifact = replace(artifact, recompression_gain=recompression_gain(source.path))
    if artifact.kind != "binary" or artifact.binaries:
        return [artifact]
    if source.in_directory:
        return [Unread(source.name, "debug", artifact.metrics.file_size, "is a debug-only file")]
    return [
        InputError(
            f"{shown(source.path)} is a debug-only file: it has names but no code",
            "measure the library that it belongs to, and pass this one as --debug-file",
        )
    ]


def _saved(source: Source, build: Build) -> _Outcome:
    """A snapshot of a failed measurement stays a failure."""
    from sizeguard.snapshot.validation import read_snapshot

    try:
        snapshot = read_snapshot(source.path)
        outcome: _Outcome = [
            replace(artifact, binaries=[_as_asked(binary, build) for binary in artifact.binaries])
            for artifact in snapshot.artifacts
        ]
    except SizeguardError as error:
        return [error]
    where = f"{shown(source.path)} is incomplete"
    outcome += [InputError(f"{where}: {error.message}", error.hint) for error in snapshot.errors]
    return [*(outcome or [InputError(f"{where}: it holds no artifact")]), *snapshot.passed_over]


def _as_asked(binary: Binary, build: Build) -> Binary:
    binary = replace(binary, units=stored_names(binary.units))  # earlier releases kept them whole
    binary = binary if build.options.infer else without_inference(binary)
    return summarize(binary, build.grouping) if build.grouping else binary
