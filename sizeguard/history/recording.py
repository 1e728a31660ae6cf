"""Turn a measured build into a record, and find old release wheels to record."""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

from sizeguard.analysis.with_deps import requested_in, wheel_alone
from sizeguard.budgets.checking.accepted import ids_of
from sizeguard.budgets.checking.target import targets
from sizeguard.budgets.model import BudgetFile, GrowthRule, MaxRule, NoNewRule
from sizeguard.budgets.quantities import converted
from sizeguard.errors import ContentError, InputError
from sizeguard.history.chunks import digest_of
from sizeguard.history.details import split_snapshot
from sizeguard.history.ordering import UNDATED
from sizeguard.history.owners import owners_of
from sizeguard.history.provenance import Provenance
from sizeguard.history.record import LimitInForce, Record, owners_path, record_folder
from sizeguard.history.store import Store
from sizeguard.inputs.discovery import walk
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.snapshot.model import Artifact, Binary, Contents, Problem, Snapshot
from sizeguard.symbols.buckets import DEFAULT_BUCKETS
from sizeguard.system.files import shown, unreadable

# The lists and tables of a binary that a record keeps. Any other is only in the details.
_FIGURES = {
    "metrics",
    "dependencies",
    "gpu",
    "classes",
    "toolchain",
    "buckets",
    "unnamed_functions",
    "notes",
}


def record_build(
    store: Store, snapshot: Snapshot, provenance: Provenance, budgets: BudgetFile | None = None
) -> bool:
    """Return False if the store had it already."""
    return store.add(*record_of(snapshot, provenance, budgets))


def record_of(
    snapshot: Snapshot, provenance: Provenance, budgets: BudgetFile | None = None
) -> tuple[Record, bytes, dict[str, bytes]]:
    """The record, the index of its details, and their chunks and owners by path."""
    if snapshot.errors or not snapshot.artifacts:
        raise InputError("nothing was recorded, as not every input could be measured")
    # The order of paths and labels on the command line does not make it another build.
    artifacts = [
        replace(
            artifact,
            labels=dict(sorted(artifact.labels.items())),
            measurements=dict(sorted(artifact.measurements.items())),
        )
        for artifact in sorted(snapshot.artifacts, key=lambda artifact: artifact.name)
    ]
    index, chunks = split_snapshot(replace(snapshot, artifacts=artifacts, passed_over=[]))
    record = Record(
        **provenance._asdict(),
        recorded_at=datetime.now(UTC),
        labels={
            key: value
            for key, value in artifacts[0].labels.items()
            if all(artifact.labels.get(key) == value for artifact in artifacts)
        },
        artifacts=[_figures_only(artifact) for artifact in artifacts],
        limits=list(_limits(budgets, artifacts)) if budgets else [],
        accepted=list(_accepted(budgets)) if budgets else [],
        details=digest_of(index),
    )
    for place, artifact in enumerate(artifacts):
        limited = {limit.metric for limit in record.limits if limit.artifact == artifact.name}
        owners = owners_of(artifact, budgets.buckets if budgets else DEFAULT_BUCKETS, limited)
        chunks[owners_path(record.details, place)] = msgspec.json.encode(owners)
    return record, index, chunks


def _figures_only(artifact: Artifact) -> Artifact:
    binaries = [_binary_figures(binary) for binary in wheel_alone(artifact).binaries]
    artifact = replace(artifact, nested=None, links=[], unopened=[])
    owners = artifact.distributions and [replace(d, files=[]) for d in artifact.distributions]
    artifact = replace(artifact, distributions=owners)
    return replace(artifact, binaries=binaries, members=[], contents=Contents())


def _binary_figures(binary: Binary) -> Binary:
    kept = {
        name: value
        for name, value in asdict(binary).items()
        if name in _FIGURES or not isinstance(value, list | dict | bytes | Struct)
    }
    return Binary(**kept, sections=[], parts=[])


def _accepted(budgets: BudgetFile) -> Iterator[str]:
    for rule in (rule for budget in budgets.budgets for rule in budget.rules):
        if isinstance(rule, GrowthRule | NoNewRule):
            yield from ids_of(rule.accepted)


def _limits(budgets: BudgetFile, artifacts: list[Artifact]) -> Iterator[LimitInForce]:
    alone = list(map(wheel_alone, artifacts))
    joined = {artifact.name for artifact in artifacts if requested_in(artifact)}
    for budget in budgets.budgets:
        for rule in (rule for rule in budget.rules if isinstance(rule, MaxRule)):
            for target in targets(budget.selector, alone, rule.scope):
                if (rule.metric, rule.scope) == ("file_size", "artifact") and target.name in joined:
                    continue  # the record has the download of all, and the limit is on one wheel
                unit = parse_metric(rule.metric).unit(target.artifact)
                limit = converted(rule.limit, rule.unit, unit) if rule.unit else None
                yield LimitInForce(
                    budget=budget.name,
                    metric=rule.metric,
                    artifact=target.artifact.name,
                    binary=target.binary.path if target.binary else None,
                    arch=target.binary.arch if target.binary else None,
                    limit=rule.limit if limit is None else float(limit),
                    raises=list(rule.raises),
                )


def wheels_in(folder: Path) -> list[Path]:
    try:
        wheels = [path for path in walk(folder) if path.suffix == ".whl"]
    except OSError as error:
        raise unreadable(folder, error) from error
    except ContentError as error:
        raise error.about(shown(folder)) from error
    if not wheels:
        raise InputError(f"{shown(folder)} holds no wheels", "download the releases into it")
    return wheels


def as_releases(
    wheels: Iterable[Path], last: int | None
) -> tuple[list[tuple[Path, Provenance]], list[Problem]]:
    """The wheels of the last versions in order, and a problem for each that has no version."""
    found, problems = [], []
    for path in sorted(wheels):
        try:
            version = parse_wheel_filename(path.name)[1]
            record_folder(str(version), backfilled=True)
            found.append((version, path))
        except (InvalidWheelFilename, InvalidVersion, ContentError):
            hint = "give it back its name, NAME-VERSION-PYTHON-ABI-PLATFORM.whl"
            problems.append(Problem(f"{shown(path)} has no version in its name", hint))
    kept = sorted({version for version, _ in found})[-(last or 0) :]
    releases = [
        (path, Provenance(str(version), _built(path), backfilled=True))
        for version, path in sorted(found)
        if version in kept
    ]
    return releases, problems


def _built(wheel: Path) -> datetime:
    """The time of its newest member. A zip has no time zone, and build machines run on UTC."""
    dates = [UNDATED]
    # Measuring says what is wrong with a wheel that does not open.
    with (
        suppress(OSError, ValueError, NotImplementedError, zipfile.BadZipFile),
        zipfile.ZipFile(wheel) as archive,
    ):
        for stamp in {member.date_time for member in archive.infolist()}:
            with suppress(ValueError):
                dates.append(datetime(*stamp, tzinfo=UTC))
    return max(dates)
