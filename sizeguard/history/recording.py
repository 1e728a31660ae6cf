"""Turn a measured build into a record, and keep it."""

from collections.abc import Iterator
from datetime import UTC, datetime

from msgspec.structs import replace

from sizeguard.budgets.checking.target import targets
from sizeguard.budgets.model import BudgetFile, MaxRule
from sizeguard.budgets.selectors import select
from sizeguard.errors import InputError
from sizeguard.history.provenance import Provenance
from sizeguard.history.record import LimitInForce, Record
from sizeguard.history.store import Store, digest_of
from sizeguard.snapshot.documents import to_json
from sizeguard.snapshot.model import Artifact, Contents, IdenticalCode, Snapshot


def record_build(
    store: Store, snapshot: Snapshot, provenance: Provenance, budgets: BudgetFile | None = None
) -> bool:
    """Return False if the store had it already."""
    return store.add(*record_of(snapshot, provenance, budgets))


def record_of(
    snapshot: Snapshot, provenance: Provenance, budgets: BudgetFile | None = None
) -> tuple[Record, bytes]:
    """The record, and the JSON of its details."""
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
    details = to_json(replace(snapshot, artifacts=artifacts))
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
        details=digest_of(details),
    )
    return record, details


def _figures_only(artifact: Artifact) -> Artifact:
    binaries = [
        replace(
            binary,
            sections=[],
            parts=[],
            groups=[],
            largest_symbols=[],
            identical_code=IdenticalCode(),
            imports={},
            units=[],
            symbols=None,
        )
        for binary in artifact.binaries
    ]
    return replace(artifact, binaries=binaries, members=[], contents=Contents())


def _limits(budgets: BudgetFile, artifacts: list[Artifact]) -> Iterator[LimitInForce]:
    for budget in budgets.budgets:
        selections = select(budget.selector, artifacts)
        for rule in (rule for rule in budget.rules if isinstance(rule, MaxRule)):
            for target in targets(selections, rule.scope):
                yield LimitInForce(
                    budget=budget.name,
                    metric=rule.metric,
                    artifact=target.artifact.name,
                    binary=target.binary.path if target.binary else None,
                    arch=target.binary.arch if target.binary else None,
                    limit=rule.limit,
                    raises=list(rule.raises),
                )
