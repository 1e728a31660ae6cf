"""What history keeps of one build. Field names are the JSON keys."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sizeguard.budgets.model import Raise
from sizeguard.snapshot.model import Artifact


class LimitInForce(Struct, frozen=True, kw_only=True):
    """One `max` limit, as it applied to one artifact or binary."""

    budget: str
    metric: str
    artifact: str
    binary: str | None = None
    arch: str | None = None
    limit: int | float
    raises: list[Raise] = []


class Record(Struct, frozen=True, kw_only=True):
    """One run of `history record`. The jobs of a matrix each add one for the same commit.

    The artifacts have their figures, classes, buckets, toolchains, labels and measurements, but no
    symbols, groups or members: those are in the snapshot that `details` names, which is large and
    read only to explain a change.
    """

    schema: Literal[1] = 1
    commit: str  # for a backfilled release, its version
    date: Annotated[datetime, Meta(tz=True)]
    branch: str | None = None
    title: str | None = None  # the commit's subject
    url: str | None = None  # of the commit's web page
    backfilled: bool = False
    order: int = 0  # breaks ties between equal dates
    date_estimated: bool = False  # set on reading, for a release without a believable date
    recorded_at: Annotated[datetime, Meta(tz=True)] | None = None  # of two runs, the later counts
    labels: dict[str, str] = {}
    artifacts: list[Artifact]
    limits: list[LimitInForce] = []
    details: str
